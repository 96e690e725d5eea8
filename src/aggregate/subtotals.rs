//! Sums that wait in front of a table's accumulators, as bare words.
//!
//! A group's words lie side by side, so a row misses the cache once for all its sums and means. A whole batch is checked
//! for its scale and for overflow, so the loop that adds it checks for neither.

use std::borrow::Cow;

use super::column::{AHEAD, CACHED, Columns};
use super::partial::Audience;
use super::states::Rows;
use super::values::Values;
use crate::decimal::{Decimal, MOST_SMALL_DECIMALS, Plain, Scale, Uniform, magnitude};
use crate::os::simd::{prefetch, widest};

/// What a word can take before it is moved into its accumulator.
const ROOM: u64 = 1 << 62;

/// What an operation needs to know of many numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subtotal {
    /// Their sum, with the most decimals that any has.
    Sum,
    /// Their count too. The decimals matter only in a state for others, which may be asked for the sum.
    SumAndCount,
}

pub struct Subtotals {
    /// The columns that take subtotals. One that meets a missing or an unusual number leaves for good.
    lanes: Vec<Lane>,
    /// For each group, once one is needed: a word for each lane, and then any count.
    words: Vec<i64>,
    /// The rows that have been added to those.
    rows: usize,
    /// The terms of the count.
    ones: Vec<i64>,
}

struct Lane {
    column: usize,
    kind: Subtotal,
    decimals_matter: bool,
    /// Wide enough for all batches so far.
    form: Option<Form>,
    /// How much more any word can take.
    room: u64,
}

/// The decimals that some numbers have, as far as they matter.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    least: u32,
    most: u32,
}

/// Why a lane cannot take a batch as it is.
enum Misfit {
    Needs(Form),
    Full,
    Unusual,
}

/// A batch's numbers for one lane.
struct Terms<'v> {
    /// With the most decimals of the lane.
    units: Cow<'v, [i64]>,
    own: Form,
    lane: Form,
    room_left: u64,
}

impl Form {
    fn of(values: &Values, rows: usize) -> Self {
        if let Some(Uniform { scale, .. }) = values.uniform {
            return Self { least: scale.decimals(), most: scale.decimals() };
        }
        let scales = values.plain[..rows].iter().map(|number| number.scale);
        let (least, most) = widest(
            #[inline(always)]
            |_| scales.fold((u32::MAX, 0), |(least, most), scale| (least.min(scale), most.max(scale))),
        );
        Self { least, most }
    }

    /// How many low bits of a word mark the decimals that have come. A count makes a lone mark needless.
    fn marks(self, is_counted: bool) -> u32 {
        if is_counted && self.least == self.most { 0 } else { self.most - self.least + 1 }
    }

    /// The sum that a `word` stands for, unless its marks show that it has no number.
    fn sum(self, word: i64, is_counted: bool) -> Option<Decimal> {
        let marks = self.marks(is_counted);
        let sum = Decimal::Small { units: word >> marks, scale: self.most };
        let decimals = if marks == 0 { self.most } else { self.least + (word & !(-1 << marks)).checked_ilog2()? };
        Some(if decimals < self.most { sum.round(decimals) } else { sum })
    }
}

impl Lane {
    fn terms<'v>(&self, values: &'v Values, rows: usize, is_counted: bool) -> Result<Terms<'v>, Misfit> {
        let own = Form::of(values, rows);
        let is_padded = matches!(values.uniform, Some(Uniform { scale: Scale::AtMost(_), .. }));
        if own.most > MOST_SMALL_DECIMALS || is_padded && self.decimals_matter {
            return Err(Misfit::Unusual);
        }
        let so_far = self.form.unwrap_or(own);
        let most = so_far.most.max(own.most);
        let lane = Form { least: if self.decimals_matter { so_far.least.min(own.least) } else { most }, most };
        if self.form != Some(lane) {
            return Err(Misfit::Needs(lane));
        }
        let units: Cow<[i64]> = match &values.uniform {
            Some(Uniform { units, .. }) if own.least == lane.most => units[..].into(),
            Some(Uniform { units, scale }) => units_at(units.iter().map(|&it| scale.padded(it)), lane.most)?.into(),
            None if own.least == lane.most => values.plain[..rows].iter().map(|number| number.units).collect(),
            None => units_at(values.plain[..rows].iter().copied(), lane.most)?.into(),
        };
        let greatest = widest(
            #[inline(always)]
            |_| magnitude(units.iter().copied()) + 1,
        );
        let needed = greatest.saturating_mul((rows as u64) << lane.marks(is_counted));
        Ok(Terms { units, own, lane, room_left: self.room.checked_sub(needed).ok_or(Misfit::Full)? })
    }
}

fn units_at(numbers: impl Iterator<Item = Plain>, scale: u32) -> Result<Vec<i64>, Misfit> {
    let mut all_fit = true;
    let mut checked = |units: Option<i64>| {
        all_fit &= units.is_some();
        units.unwrap_or(0)
    };
    let units = numbers.map(|number| checked(number.units_at(scale))).collect();
    if all_fit { Ok(units) } else { Err(Misfit::Unusual) }
}

/// The words to which the rows of a batch are added.
struct Targets<'a> {
    words: &'a mut [i64],
    width: usize,
    groups: &'a [u32],
    are_fetched: bool,
}

#[inline(always)]
fn words_at<const N: usize>(words: &mut [i64], start: usize) -> &mut [i64; N] {
    words[start..].first_chunk_mut().expect("a row is whole")
}

impl Targets<'_> {
    /// Gives `add` each row's number, and `N` of its group's words from `offset` on.
    #[inline(always)]
    fn each<const N: usize>(&mut self, offset: usize, add: impl Fn(usize, &mut [i64; N])) {
        let Self { width, groups, .. } = *self;
        let are_fetched = std::mem::replace(&mut self.are_fetched, true);
        if are_fetched && width == N {
            // The usual small table needs so little for a row that the loop itself counts.
            let (rows, mut start) = (self.words.as_chunks_mut().0, 0);
            while start + 3 < groups.len() {
                let four: [_; 4] = std::array::from_fn(|row| groups[start + row] as usize);
                (0..4).for_each(|row| add(start + row, &mut rows[four[row]]));
                start += 4;
            }
            return (start..groups.len()).for_each(|row| add(row, &mut rows[groups[row] as usize]));
        }
        let words = &mut self.words[offset..];
        let early = if are_fetched { 0 } else { groups.len().saturating_sub(AHEAD) };
        for row in 0..early {
            prefetch(words.as_ptr().wrapping_add(groups[row + AHEAD] as usize * width));
            add(row, words_at(words, groups[row] as usize * width));
        }
        for (row, &group) in groups.iter().enumerate().skip(early) {
            add(row, words_at(words, group as usize * width));
        }
    }

    /// Adds several columns in one pass.
    #[inline(never)]
    fn add_together<const N: usize>(&mut self, offset: usize, columns: [&[i64]; N]) {
        let columns = columns.map(|units| &units[..self.groups.len()]);
        self.each(offset, |row, words: &mut [i64; N]| {
            *words = std::array::from_fn(|index| words[index] + columns[index][row]);
        });
    }

    #[inline(never)]
    fn add_marked(&mut self, offset: usize, terms: &Terms, values: &Values, marks: u32) {
        let (units, least) = (&terms.units[..self.groups.len()], terms.lane.least);
        if marks == 1 {
            self.each(offset, |row, [word]| *word = (*word + 2 * units[row]) | 1);
        } else if terms.own.least == terms.own.most {
            let mark = 1 << (terms.own.most - least);
            self.each(offset, |row, [word]| *word = (*word + (units[row] << marks)) | mark);
        } else {
            let numbers = &values.plain[..self.groups.len()];
            self.each(offset, |row, [word]| {
                *word = (*word + (units[row] << marks)) | 1 << (numbers[row].scale - least)
            });
        }
    }
}

impl Subtotals {
    pub fn new(columns: &Columns, audience: Audience) -> Self {
        let lane = |column: usize| {
            let kind = columns.0[column].subtotal()?;
            let decimals_matter = kind == Subtotal::Sum || audience == Audience::Anyone;
            Some(Lane { column, kind, decimals_matter, form: None, room: ROOM })
        };
        Self { lanes: (0..columns.0.len()).filter_map(lane).collect(), words: Vec::new(), rows: 0, ones: Vec::new() }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// All lanes share one count, which a lone sum does without.
    fn is_counted(&self) -> bool {
        !matches!(self.lanes[..], [] | [Lane { kind: Subtotal::Sum, .. }])
    }

    fn width(&self) -> usize {
        self.lanes.len() + usize::from(self.is_counted())
    }

    /// Whether the last [`add`](Self::add) has dealt with this column.
    pub fn has_taken(&self, column: usize) -> bool {
        self.lanes.iter().any(|lane| lane.column == column)
    }

    /// Takes the numbers of `rows` for those columns whose values allow it.
    pub fn add(&mut self, columns: &mut Columns, rows: Rows) {
        let groups = rows.groups;
        if groups.is_empty() || self.lanes.is_empty() {
            return;
        }
        let all_terms = self.make_fit(columns, rows);
        let (is_counted, width) = (self.is_counted(), self.width());
        self.rows += groups.len();
        self.words.resize(rows.table_size * width, 0);
        self.ones.resize(self.ones.len().max(groups.len()), 1);
        let are_fetched = self.size() <= CACHED;
        let mut targets = Targets { words: &mut self.words, width, groups, are_fetched };

        // For each word of a row, its terms if it has no marks.
        let mut bare = Vec::with_capacity(width);
        for (offset, (lane, terms)) in self.lanes.iter_mut().zip(&all_terms).enumerate() {
            lane.room = terms.room_left;
            let marks = terms.lane.marks(is_counted);
            if marks > 0 {
                targets.add_marked(offset, terms, rows.values_of(lane.column), marks);
            }
            bare.push((marks == 0).then_some(&terms.units[..]));
        }
        bare.push(is_counted.then_some(&self.ones[..]));
        let mut offset = 0;
        while offset < width {
            let (taken, ()) = match bare[offset..] {
                [Some(a), Some(b), Some(c), Some(d), ..] => (4, targets.add_together(offset, [a, b, c, d])),
                [Some(a), Some(b), Some(c), ..] => (3, targets.add_together(offset, [a, b, c])),
                [Some(a), Some(b), ..] => (2, targets.add_together(offset, [a, b])),
                [Some(a), ..] => (1, targets.add_together(offset, [a])),
                _ => (1, ()),
            };
            offset += taken;
        }
    }

    /// Widens, empties or drops lanes until all can take a batch, and returns their terms.
    fn make_fit<'v>(&mut self, columns: &mut Columns, rows: Rows<'v, '_>) -> Vec<Terms<'v>> {
        let mut all_terms = Vec::with_capacity(self.lanes.len());
        while let Some(lane) = self.lanes.get(all_terms.len()) {
            match lane.terms(rows.values_of(lane.column), rows.groups.len(), self.is_counted()) {
                Ok(terms) => all_terms.push(terms),
                Err(misfit) => {
                    // Words that fill up sooner than this cost more to settle than they save.
                    let have_paid = self.rows > self.words.len();
                    self.settle(columns);
                    match misfit {
                        Misfit::Needs(form) => self.lanes[all_terms.len()].form = Some(form),
                        Misfit::Full if have_paid => {}
                        Misfit::Full | Misfit::Unusual => _ = self.lanes.remove(all_terms.len()),
                    }
                    all_terms.clear();
                }
            }
        }
        all_terms
    }

    /// Moves all into the accumulators.
    pub fn settle(&mut self, columns: &mut Columns) {
        let (words, is_counted, width) = (std::mem::take(&mut self.words), self.is_counted(), self.width());
        self.rows = 0;
        for (offset, lane) in self.lanes.iter_mut().enumerate() {
            lane.room = ROOM;
            let Some(form) = lane.form else { continue };
            for (group, row) in words.chunks_exact(width).enumerate() {
                let count = if is_counted { row[width - 1] as u64 } else { 1 };
                if let Some(sum) = form.sum(row[offset], is_counted).filter(|_| count > 0) {
                    columns.0[lane.column].add_subtotal(group, &sum, count);
                }
            }
        }
    }
}
