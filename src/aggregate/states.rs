//! The states of a table's groups: the accumulators, and what waits in front of them.

use super::Aggregation;
use super::column::Columns;
use super::lists::Lists;
use super::partial::Audience;
use super::reader::ValueReader;
use super::subtotals::Subtotals;
use super::values::Values;
use crate::error::Result;

/// Groups get their lists this many at a time, so that each can take the memory of those that have been written.
const SETTLED_AT_ONCE: usize = 32;

/// Rows on their way into a table.
#[derive(Clone, Copy)]
pub struct Rows<'v, 'r> {
    by_column: &'v dyn Fn(usize) -> &'v Values<'r>,
    /// The group of each row.
    pub groups: &'v [u32],
    /// How many groups the table has.
    pub table_size: usize,
}

impl<'v, 'r> Rows<'v, 'r> {
    pub fn values_of(self, column: usize) -> &'v Values<'r> {
        (self.by_column)(column)
    }
}

pub struct States<'a> {
    /// A group's are whole only after [`settle`](Self::settle).
    pub columns: Columns<'a>,
    subtotals: Subtotals,
    lists: Lists,
    groups: usize,
    /// The groups before this one have all their numbers.
    settled: usize,
}

impl<'a> States<'a> {
    pub fn new(aggregation: &'a Aggregation, reader: &ValueReader, audience: Audience) -> Self {
        let columns = Columns::new(aggregation, None);
        let (subtotals, lists) = (Subtotals::new(&columns, audience), Lists::new(&columns, reader, audience));
        Self { columns, subtotals, lists, groups: 0, settled: 0 }
    }

    pub fn size(&self) -> usize {
        self.subtotals.size() + self.lists.size() + self.columns.0.iter().map(|column| column.size()).sum::<usize>()
    }

    pub fn resize(&mut self, groups: usize) {
        self.groups = groups;
        self.columns.resize(groups);
    }

    /// Adds the `values` of each reading to the rows' `groups`.
    pub fn add(&mut self, reader: &ValueReader, values: &[Values], groups: &[u32]) -> Result<()> {
        let rows = Rows { by_column: &|column| reader.of_column(values, column), groups, table_size: self.groups };
        let Self { columns, subtotals, lists, .. } = self;
        subtotals.add(columns, rows);
        lists.add(columns, rows)?;
        columns.add(groups, |it| (!subtotals.has_taken(it) && !lists.has_taken(it)).then(|| rows.values_of(it)))
    }

    /// Completes the accumulators up to those of `group`. No rows are added from here on.
    #[inline]
    pub fn settle(&mut self, group: usize) -> Result<()> {
        if group < self.settled {
            return Ok(());
        }
        if self.settled == 0 {
            self.subtotals.settle(&mut self.columns);
        }
        let groups = self.settled..self.groups.min(group + SETTLED_AT_ONCE);
        self.settled = groups.end;
        self.lists.settle(&mut self.columns, groups, self.groups)
    }
}
