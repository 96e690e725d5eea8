//! Sums that wait in front of a table's accumulators, as bare words.
//!
//! A group's words lie side by side, so a row misses the cache once for all its sums and means. A whole batch is checked
//! for its scale and for overflow, so the loop that adds it checks for neither.

use super::column::{CACHED, Columns};
use super::reader::ValueReader;
use super::values::Values;
use crate::decimal::{Decimal, Plain, Scale, Uniform, magnitude};
use crate::error::Result;
use crate::os::simd::touch;

/// What an operation needs to know of many numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subtotal {
    /// Their sum, with the most decimals that any has. Its word is twice the units, plus one once there is a number.
    Sum,
    /// Their sum, whatever its decimals, and in a second word their count.
    SumAndCount,
}

pub struct Subtotals {
    /// For each column, if its operation takes subtotals.
    lanes: Vec<Option<Lane>>,
    /// A row of `width` for each of the `groups`, once one is needed.
    words: Vec<i64>,
    groups: usize,
    width: usize,
}

struct Lane {
    kind: Subtotal,
    /// Of its first word in a row.
    offset: usize,
    /// That of the first batch.
    scale: Option<Scale>,
    /// How much more any word can take.
    room: u64,
}

impl Subtotals {
    pub fn new(columns: &Columns) -> Self {
        let mut width = 0;
        let mut lane = |kind| {
            let offset = width;
            width += if kind == Subtotal::Sum { 1 } else { 2 };
            Lane { kind, offset, scale: None, room: 1 << 61 }
        };
        let lanes = columns.0.iter().map(|column| column.subtotal().map(&mut lane)).collect();
        Self { lanes, words: Vec::new(), groups: 0, width }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.words[..])
    }

    pub fn resize(&mut self, groups: usize) {
        self.groups = groups;
    }

    /// Adds the `values` of each reading, here if it can and else to the accumulators.
    pub fn add(
        &mut self,
        columns: &mut Columns,
        reader: &ValueReader,
        values: &[Values],
        groups: &[u32],
    ) -> Result<()> {
        if self.size() > CACHED {
            groups.iter().filter_map(|&group| self.words.get(group as usize * self.width)).for_each(touch);
        }
        for (index, (column, &reading)) in columns.0.iter_mut().zip(&reader.reading_of).enumerate() {
            if !self.take(index, &values[reading], groups) {
                column.add(groups, &values[reading])?;
            }
        }
        Ok(())
    }

    fn take(&mut self, column: usize, values: &Values, groups: &[u32]) -> bool {
        if let Some(Uniform { ref units, scale }) = values.uniform {
            return self.take_units(column, units.iter().copied(), scale, groups);
        }
        let Some(first) = values.plain.first().filter(|first| first.is_number()) else { return false };
        let are_alike = |numbers: &[Plain]| numbers.iter().fold(0, |bits, it| bits | (it.scale ^ first.scale)) == 0;
        self.lanes[column].is_some()
            && values.plain.chunks(64).all(are_alike)
            && self.take_units(column, values.plain.iter().map(|it| it.units), Scale::Exactly(first.scale), groups)
    }

    #[inline(always)]
    fn take_units(
        &mut self,
        column: usize,
        units: impl Iterator<Item = i64> + Clone,
        scale: Scale,
        groups: &[u32],
    ) -> bool {
        let Some(lane) = &mut self.lanes[column] else { return false };
        let hides_decimals = lane.kind == Subtotal::Sum && matches!(scale, Scale::AtMost(_));
        if hides_decimals || *lane.scale.get_or_insert(scale) != scale {
            return false;
        }
        let most = (magnitude(units.clone()) + 1).saturating_mul(groups.len() as u64);
        let Some(room) = lane.room.checked_sub(most) else { return false };
        lane.room = room;
        self.words.resize(self.groups * self.width, 0);
        let (words, width) = (&mut self.words[lane.offset..], self.width);
        let rows = groups.iter().map(|&group| group as usize * width).zip(units);
        match lane.kind {
            Subtotal::Sum => rows.for_each(|(row, units)| words[row] = (words[row] + 2 * units) | 1),
            Subtotal::SumAndCount => rows.for_each(|(row, units)| {
                let Some([sum, count]) = words[row..].first_chunk_mut() else { unreachable!("the lane is in the row") };
                (*sum, *count) = (*sum + units, *count + 1);
            }),
        }
        true
    }

    /// Moves all into the accumulators.
    pub fn settle(&mut self, columns: &mut Columns) {
        let words = std::mem::take(&mut self.words);
        for (lane, column) in self.lanes.iter().zip(&mut columns.0) {
            let Some(Lane { kind, offset, scale: Some(scale), .. }) = *lane else { continue };
            let sum_and_count = |row: &[i64]| -> (Decimal, u64) {
                match kind {
                    Subtotal::Sum => (scale.number(row[offset] >> 1), row[offset] as u64 & 1),
                    Subtotal::SumAndCount => (scale.number(row[offset]), row[offset + 1] as u64),
                }
            };
            let subtotals = words.chunks_exact(self.width).map(sum_and_count).enumerate();
            subtotals
                .filter(|(_, (_, count))| *count > 0)
                .for_each(|(group, (sum, count))| column.add_subtotal(group, &sum, count));
        }
    }
}
