//! Sums that wait in front of a table's accumulators, as bare words.
//!
//! A group's words lie side by side, so a row misses the cache once for all its sums and means. A whole batch is checked
//! for its scale and for overflow, so the loop that adds it checks for neither.

use super::column::{AHEAD, CACHED, Columns};
use super::reader::ValueReader;
use super::values::Values;
use crate::decimal::{Decimal, Plain, Scale, Uniform, magnitude};
use crate::error::Result;
use crate::os::simd::{prefetch, widest};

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
    /// Whether the rows for this batch are in the cache.
    are_fetched: bool,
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

/// The words of all rows, from a lane's first on.
struct LaneWords<'a> {
    words: &'a mut [i64],
    width: usize,
}

impl LaneWords<'_> {
    /// While it adds the first `units`, it asks for the rows of the `later` groups.
    #[inline(always)]
    fn add<const N: usize>(
        self,
        groups: &[u32],
        units: impl Iterator<Item = i64> + Clone,
        later: &[u32],
        add: impl Fn([i64; N], i64) -> [i64; N],
    ) {
        let Self { words, width } = self;
        let first_word = words.as_ptr();
        let mut add_one = |(&group, units): (&u32, i64)| {
            let words = words[group as usize * width..].first_chunk_mut().expect("a row is whole");
            *words = add(*words, units);
        };
        for (&later, row) in later.iter().zip(groups.iter().zip(units.clone())) {
            prefetch(first_word.wrapping_add(later as usize * width));
            add_one(row);
        }
        groups[later.len()..].iter().zip(units.skip(later.len())).for_each(add_one);
    }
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
        Self { lanes, words: Vec::new(), groups: 0, width, are_fetched: false }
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
        self.are_fetched = self.size() <= CACHED;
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
        let greatest = widest(
            #[inline(always)]
            |_| magnitude(units.clone()) + 1,
        );
        let Some(room) = lane.room.checked_sub(greatest.saturating_mul(groups.len() as u64)) else { return false };
        lane.room = room;
        self.words.resize(self.groups * self.width, 0);
        let lane_words = LaneWords { words: &mut self.words[lane.offset..], width: self.width };
        let are_fetched = std::mem::replace(&mut self.are_fetched, true);
        let later = if are_fetched { &[] } else { groups.get(AHEAD..).unwrap_or_default() };
        match lane.kind {
            Subtotal::Sum => lane_words.add(groups, units, later, |[sum], units| [(sum + 2 * units) | 1]),
            Subtotal::SumAndCount => {
                lane_words.add(groups, units, later, |[sum, count], units| [sum + units, count + 1])
            }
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
