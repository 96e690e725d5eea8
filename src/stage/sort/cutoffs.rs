//! Tells which rows of a table `--head` cannot keep, before their keys are encoded or their cells joined.
//!
//! A row's rank is a number that follows the order of its first sort key, although keys that differ may share it. A
//! row is out once enough rows of its group have had a strictly better rank.

use std::hint::select_unpredictable;

use crate::key::natural::{ColumnOrder, Landmark};
use crate::os::simd::touch;
use crate::record::columns::{ColumnBatch, rows_where};
use crate::record::key_columns::KeyColumns;
use crate::record::key_table::KeyTable;

/// With more rows for each group, keeping their ranks in order would take too long.
pub const MOST_KEPT: usize = 128;

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    /// From 1 to [`MOST_KEPT`].
    pub count: usize,
    /// How many of the keys make a group. The next one has this `order`.
    pub group_width: usize,
    pub order: &'a ColumnOrder,
    /// What one thread has for its cutoffs, and again for the rows that it holds back.
    pub memory: usize,
}

/// A row's group and its rank in that.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Standing {
    group: u32,
    rank: u64,
}

/// The best ranks that one thread has seen.
pub struct Cutoffs<'a> {
    rule: Rule<'a>,
    table: KeyTable,
    key_columns: KeyColumns,
    landmark: Landmark,
    /// Those of each group in order, as many as are to be kept.
    best: Vec<u64>,
    /// The first bits of the last of those. They rule out most rows, and stay in the cache.
    rough: Vec<u32>,
}

fn rough(rank: u64) -> u32 {
    (rank >> 32) as u32
}

impl<'a> Cutoffs<'a> {
    pub fn new(rule: Rule<'a>) -> Self {
        Self {
            rule,
            table: KeyTable::default(),
            key_columns: KeyColumns::default(),
            landmark: Landmark::default(),
            best: Vec::new(),
            rough: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.table.size() + size_of_val(&self.best[..]) > self.rule.memory || self.table.is_full()
    }

    /// Takes note of `batch`. Returns the rows that are not out yet, and appends how they stand to `standings`.
    pub fn enter(&mut self, batch: &ColumnBatch, standings: &mut Vec<Standing>) -> Vec<usize> {
        let Rule { count, group_width, order, .. } = self.rule;
        let groups = self.key_columns.number(&batch.keys[..group_width], batch.rows, &mut self.table);
        self.best.resize(self.table.len() * count, u64::MAX);
        self.rough.resize(self.table.len(), u32::MAX);
        let ranks = order.ranks(batch.keys[group_width], batch.rows, &mut self.landmark);
        let standing = |row: usize| Standing { group: groups[row], rank: ranks[row] };
        let mut rows = self.near_enough(batch.rows, standing);
        rows.retain(|&row| {
            let (group, rank) = (groups[row] as usize, ranks[row]);
            let best = &mut self.best[group * count..][..count];
            let cutoff = best[count - 1];
            if (1..cutoff).contains(&rank) {
                // Each place passes the worse of two ranks on, which needs no branch.
                best.iter_mut().fold(rank, |rank, place| {
                    let (better, worse) = select_unpredictable(rank < *place, (rank, *place), (*place, rank));
                    *place = better;
                    worse
                });
                self.rough[group] = rough(best[count - 1]);
            }
            rank <= cutoff
        });
        standings.extend(rows.iter().map(|&row| standing(row)));
        rows
    }

    /// Which of some rows that have been entered are still not out.
    pub fn remaining(&self, standings: &[Standing]) -> Vec<usize> {
        let mut rows = self.near_enough(standings.len(), |row| standings[row]);
        let cutoff = |group: u32| self.best[(group as usize + 1) * self.rule.count - 1];
        rows.retain(|&row| { standings[row].rank } <= cutoff(standings[row].group));
        rows
    }

    /// The rows that the rough cutoffs leave. The exact ones are fetched for them.
    #[inline(always)]
    fn near_enough(&self, count: usize, standing: impl Fn(usize) -> Standing) -> Vec<usize> {
        let rows = rows_where((0..count).map(&standing).map(|it| rough(it.rank) <= self.rough[it.group as usize]));
        let groups = rows.iter().map(|&row| standing(row).group as usize);
        groups.for_each(|group| touch(&self.best[(group + 1) * self.rule.count - 1]));
        rows
    }
}
