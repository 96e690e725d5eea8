//! Numbers that wait in front of a table's accumulators in the order of their rows, to reach each as one list.
//!
//! Appending every number to its group at once would touch scattered memory for each row.

use std::ops::Range;

use super::column::{CACHED, Columns};
use super::partial::Audience;
use super::reader::ValueReader;
use super::states::Rows;
use crate::decimal::{Plain, Uniform};
use crate::error::Result;

/// The ends of fewer groups' lists stay in the cache anyway.
const LEAST_GROUPS: usize = 512;
/// At least this many rows wait, and two for each group.
const LEAST_ROWS: usize = 1 << 19;

/// What an operation does with a list of numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListUse {
    /// Into sums, which keep its padding. A state for others must not, as it may be asked for the sum.
    Folds,
    /// So the lists may as well stay here until the group is needed.
    Keeps,
}

pub struct Lists(Vec<Lane>);

/// The numbers for some columns that read the same values.
#[derive(Default)]
struct Lane {
    columns: Vec<usize>,
    /// A group, and units at the `scale`.
    rows: Vec<(u32, i32)>,
    scale: u32,
    kept: Vec<SortedRows>,
    /// What `kept` takes here, and will take in the accumulators.
    kept_size: usize,
    has_last_batch: bool,
}

/// Units at one scale, in the order of their groups.
pub struct SortedRows {
    units: Vec<i32>,
    pub scale: u32,
    /// Zero, and then the end of each group's units.
    ends: Vec<u32>,
}

impl SortedRows {
    /// Sorts by counting the rows of each of `size` groups.
    fn new(rows: &[(u32, i32)], scale: u32, size: usize) -> Self {
        let (mut units, mut ends) = (vec![0; rows.len()], vec![0u32; size + 1]);
        let places = &mut ends[1..];
        rows.iter().for_each(|&(group, _)| places[group as usize] += 1);
        places.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &(group, own) in rows {
            let place = &mut places[group as usize];
            units[*place as usize] = own;
            *place += 1;
        }
        Self { units, scale, ends }
    }

    pub fn of_group(&self, group: usize) -> &[i32] {
        self.ends.get(group + 1).map_or(&[], |&end| &self.units[self.ends[group] as usize..end as usize])
    }
}

impl Lists {
    pub fn new(columns: &Columns, reader: &ValueReader, audience: Audience) -> Self {
        let is_fit = |it| it == ListUse::Keeps || audience == Audience::ThisProcess;
        let mut lanes: Vec<Lane> = Vec::new();
        for column in (0..columns.0.len()).filter(|&column| columns.0[column].list_use().is_some_and(is_fit)) {
            match lanes.iter_mut().find(|lane| reader.read_alike(lane.columns[0], column)) {
                Some(lane) => lane.columns.push(column),
                None => lanes.push(Lane { columns: vec![column], ..Lane::default() }),
            }
        }
        Self(lanes)
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|lane| 2 * size_of_val(&lane.rows[..]) + lane.kept_size).sum()
    }

    /// Whether the last [`add`](Self::add) has dealt with this column.
    pub fn has_taken(&self, column: usize) -> bool {
        self.0.iter().any(|lane| lane.has_last_batch && lane.columns.contains(&column))
    }

    /// Takes the numbers of `rows` where that is of use and their values allow it.
    pub fn add(&mut self, columns: &mut Columns, rows: Rows) -> Result<()> {
        let Rows { groups, table_size: size, .. } = rows;
        for lane in &mut self.0 {
            let memory: usize = lane.columns.iter().map(|&column| columns.0[column].size()).sum();
            let values = rows.values_of(lane.columns[0]);
            lane.has_last_batch = size >= LEAST_GROUPS
                && memory + lane.kept_size + size_of_val(&lane.rows[..]) > CACHED
                && match values.uniform {
                    Some(Uniform { ref units, scale }) => {
                        lane.add(columns, groups, units.iter().map(|&units| scale.padded(units)), size)?
                    }
                    None => lane.add(columns, groups, values.plain[..groups.len()].iter().copied(), size)?,
                };
        }
        Ok(())
    }

    /// Gives `groups` their last numbers. No group of the table's `size` may be named twice.
    pub fn settle(&mut self, columns: &mut Columns, groups: Range<usize>, size: usize) -> Result<()> {
        for lane in &mut self.0 {
            lane.sort(columns, size)?;
            lane.rows = Vec::new();
            lane.kept.iter().try_for_each(|sorted| lane.hand_over(sorted, columns, groups.clone()))?;
        }
        Ok(())
    }
}

impl Lane {
    /// Takes all `numbers` that are not missing, or none.
    #[inline(always)]
    fn add(
        &mut self,
        columns: &mut Columns,
        groups: &[u32],
        numbers: impl Iterator<Item = Plain> + Clone,
        size: usize,
    ) -> Result<bool> {
        if self.rows.len() + groups.len() > LEAST_ROWS.max(2 * size) {
            self.sort(columns, size)?;
        }
        if self.append(groups, numbers.clone()) {
            return Ok(true);
        }
        let scale = numbers.clone().filter(|number| number.is_number()).map(|number| number.scale).max().unwrap_or(0);
        if scale <= self.scale || !numbers.clone().all(|it| it == Plain::MISSING || short_units(it, scale).is_some()) {
            return Ok(false);
        }
        self.sort(columns, size)?;
        self.scale = scale;
        Ok(self.append(groups, numbers))
    }

    #[inline(always)]
    fn append(&mut self, groups: &[u32], numbers: impl Iterator<Item = Plain>) -> bool {
        let (mut length, scale) = (self.rows.len(), self.scale);
        let before = length;
        self.rows.resize(length + groups.len(), (0, 0));
        let rows = &mut self.rows[..];
        let all_fit = groups.iter().zip(numbers).all(|(&group, number)| match short_units(number, scale) {
            Some(units) => {
                rows[length] = (group, units);
                length += 1;
                true
            }
            None => number == Plain::MISSING,
        });
        self.rows.truncate(if all_fit { length } else { before });
        all_fit
    }

    fn sort(&mut self, columns: &mut Columns, size: usize) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let sorted = SortedRows::new(&self.rows, self.scale, size);
        self.rows.clear();
        if self.columns.iter().all(|&column| columns.0[column].list_use() == Some(ListUse::Folds)) {
            return self.hand_over(&sorted, columns, 0..size);
        }
        self.kept_size += 3 * size_of_val(&sorted.units[..]) + size_of_val(&sorted.ends[..]);
        self.kept.push(sorted);
        Ok(())
    }

    fn hand_over(&self, sorted: &SortedRows, columns: &mut Columns, groups: Range<usize>) -> Result<()> {
        self.columns.iter().try_for_each(|&column| columns.0[column].add_lists(sorted, groups.clone()))
    }
}

#[inline(always)]
fn short_units(number: Plain, scale: u32) -> Option<i32> {
    number.units_at(scale)?.try_into().ok()
}
