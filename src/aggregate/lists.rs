//! Numbers that wait in front of a table's accumulators in the order of their rows, to reach each as one list.
//!
//! Appending every number to its group at once would touch scattered memory for each row.

use super::column::{CACHED, Columns};
use super::reader::ValueReader;
use super::values::Values;
use crate::decimal::{Plain, Uniform};
use crate::error::Result;

/// The ends of fewer groups' lists stay in the cache anyway.
const LEAST_GROUPS: usize = 512;
/// At least this many rows wait, and two for each group.
const LEAST_ROWS: usize = 1 << 19;

pub struct Lists(Vec<Lane>);

/// The numbers for some columns that read the same values.
#[derive(Default)]
struct Lane {
    columns: Vec<usize>,
    /// A group, and units at the `scale`.
    rows: Vec<(u32, i32)>,
    scale: u32,
    /// The same units in the order of their groups.
    sorted: Vec<i32>,
    has_last_batch: bool,
}

impl Lists {
    pub fn new(columns: &Columns, reader: &ValueReader) -> Self {
        let mut lanes: Vec<Lane> = Vec::new();
        for column in (0..columns.0.len()).filter(|&column| columns.0[column].takes_lists()) {
            match lanes.iter_mut().find(|lane| reader.read_alike(lane.columns[0], column)) {
                Some(lane) => lane.columns.push(column),
                None => lanes.push(Lane { columns: vec![column], ..Lane::default() }),
            }
        }
        Self(lanes)
    }

    pub fn size(&self) -> usize {
        let most_rows = |lane: &Lane| lane.rows.len().max(lane.sorted.len());
        self.0.iter().map(|lane| most_rows(lane) * (size_of::<(u32, i32)>() + size_of::<i32>())).sum()
    }

    /// Whether the last [`add`](Self::add) has dealt with this column.
    pub fn has_taken(&self, column: usize) -> bool {
        self.0.iter().any(|lane| lane.has_last_batch && lane.columns.contains(&column))
    }

    /// Adds rows to some of a table's `size` groups, where that is of use and their values allow it.
    pub fn add<'v, 'r: 'v>(
        &mut self,
        columns: &mut Columns,
        values_of: impl Fn(usize) -> &'v Values<'r>,
        groups: &[u32],
        size: usize,
    ) -> Result<()> {
        for lane in &mut self.0 {
            let memory: usize = lane.columns.iter().map(|&column| columns.0[column].size()).sum();
            let values = values_of(lane.columns[0]);
            lane.has_last_batch = size >= LEAST_GROUPS
                && memory + size_of_val(&lane.rows[..]) > CACHED
                && match values.uniform {
                    Some(Uniform { ref units, scale }) => {
                        lane.add(columns, groups, units.iter().map(|&units| scale.padded(units)), size)?
                    }
                    None => lane.add(columns, groups, values.plain[..groups.len()].iter().copied(), size)?,
                };
        }
        Ok(())
    }

    /// Moves all into the accumulators.
    pub fn settle(&mut self, columns: &mut Columns, size: usize) -> Result<()> {
        for lane in &mut self.0 {
            lane.settle(columns, size)?;
            (lane.rows, lane.sorted) = Default::default();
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
            self.settle(columns, size)?;
        }
        if self.append(groups, numbers.clone()) {
            return Ok(true);
        }
        let scale = numbers.clone().filter(|number| number.is_number()).map(|number| number.scale).max().unwrap_or(0);
        if scale <= self.scale || !numbers.clone().all(|it| it == Plain::MISSING || short_units(it, scale).is_some()) {
            return Ok(false);
        }
        self.settle(columns, size)?;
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

    /// Sorts the rows by counting those of each group.
    fn settle(&mut self, columns: &mut Columns, size: usize) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut ends = vec![0u32; size];
        self.rows.iter().for_each(|&(group, _)| ends[group as usize] += 1);
        ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.sorted.resize(self.rows.len(), 0);
        let sorted = &mut self.sorted[..];
        for (group, units) in self.rows.drain(..) {
            let end = &mut ends[group as usize];
            sorted[*end as usize] = units;
            *end += 1;
        }
        self.columns.iter().try_for_each(|&column| columns.0[column].add_lists(sorted, &ends, self.scale))
    }
}

#[inline(always)]
fn short_units(number: Plain, scale: u32) -> Option<i32> {
    number.units_at(scale)?.try_into().ok()
}
