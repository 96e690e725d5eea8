//! Drops the rows of a table that `--head` cannot keep, before their keys are encoded or their cells joined.
//!
//! A row's rank is a number that follows the order of its first sort key, although keys that differ may share it. A
//! row is dropped once enough rows of its group have had a strictly better rank.

use std::cell::RefCell;

use crate::error::Result;
use crate::key::natural::ColumnOrder;
use crate::os::simd::prefetch;
use crate::record::columns::{ColumnBatch, rows_where};
use crate::record::key_columns::KeyColumns;
use crate::record::key_table::KeyTable;
use crate::record::{Forward, Reader, Record, Relay, Sink, Source};

/// With more rows for each group, keeping their ranks in order would take too long.
pub const MOST_KEPT: usize = 128;

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    /// From 1 to [`MOST_KEPT`].
    pub count: usize,
    /// How many of the keys make a group. The next one has this `order`.
    pub group_width: usize,
    pub order: &'a ColumnOrder,
    /// For one thread.
    pub memory: usize,
}

/// The rows of a source, less some that are not among the first of their group.
pub struct Contenders<'a> {
    pub rows: Box<dyn Source + 'a>,
    pub rule: Rule<'a>,
}

impl Source for Contenders<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        self.reader_with_leeway(0)
    }

    fn reader_with_leeway(&self, leeway: u64) -> Box<dyn Reader + '_> {
        let cutoffs = Cutoffs { rule: self.rule, groups: RefCell::default() };
        Box::new(Relay::new(self.rows.reader_with_leeway(leeway), cutoffs))
    }
}

/// What one thread has seen.
struct Cutoffs<'a> {
    rule: Rule<'a>,
    groups: RefCell<Groups>,
}

#[derive(Default)]
struct Groups {
    table: KeyTable,
    key_columns: KeyColumns,
    /// The best ranks of each group in order, as many as are to be kept.
    best: Vec<u128>,
    /// The first bits of the last of those. They rule out most rows, and stay in the cache.
    rough_cutoffs: Vec<u32>,
}

impl Forward for Cutoffs<'_> {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        sink.write(records)
    }

    fn write_columns(&self, batch: &ColumnBatch, sink: &mut dyn Sink) -> Result<()> {
        let Rule { count, group_width, order, memory } = self.rule;
        let groups = &mut *self.groups.borrow_mut();
        if groups.table.size() + size_of_val(&groups.best[..]) > memory || groups.table.is_full() {
            *groups = Groups::default();
        }
        let numbers = groups.key_columns.number(&batch.keys[..group_width], batch.rows, &mut groups.table);
        groups.best.resize(groups.table.len() * count, u128::MAX);
        groups.rough_cutoffs.resize(groups.table.len(), u32::MAX);
        let ranks = order.ranks(batch.keys[group_width], batch.rows);
        let rough = |rank: u128| (rank >> 96) as u32;
        let is_near = numbers.iter().zip(&ranks).map(|(&it, &rank)| rough(rank) <= groups.rough_cutoffs[it as usize]);
        let mut rows = rows_where(is_near);
        rows.iter().for_each(|&row| prefetch(groups.best.as_ptr().wrapping_add(numbers[row] as usize * count)));
        rows.retain(|&row| {
            let (group, rank) = (numbers[row] as usize, ranks[row]);
            let best = &mut groups.best[group * count..][..count];
            let cutoff = best[count - 1];
            if (1..cutoff).contains(&rank) {
                // Each place passes the worse of two ranks on, which needs no branch.
                best.iter_mut().fold(rank, |rank, place| std::mem::replace(place, rank.min(*place)).max(rank));
                groups.rough_cutoffs[group] = rough(best[count - 1]);
            }
            rank <= cutoff
        });
        batch.write_only(&rows, |contenders| sink.write_columns(contenders))
    }
}
