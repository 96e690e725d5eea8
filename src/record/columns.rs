//! A batch of records whose fields have not been put together yet.
//!
//! A group table takes each column as it is, so a number is never printed only to be parsed again. Every other
//! sink gets the records that the columns stand for.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{BATCH, Record};
use crate::decimal::{Decimal, Plain, Scale, Uniform, is_missing};
use crate::error::Result;
use crate::os::simd::{append, are_below, join, widest};

/// Rows in a usual batch of columns.
pub const ROWS: usize = 1024;

/// One field of each row.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    Texts(&'a [&'a [u8]]),
    /// A cell's text is the number as it prints.
    Numbers(&'a [Plain]),
    /// The same, as units at one scale.
    Uniform(&'a [i64], Scale),
    /// Indexes into a dictionary.
    Coded(&'a [u32], &'a Dictionary),
    Constant(&'a [u8]),
}

impl<'a> Cells<'a> {
    /// The text of each cell. Numbers are printed into `buffer`.
    pub fn texts(self, rows: usize, buffer: &'a mut Vec<u8>) -> Cow<'a, [&'a [u8]]> {
        match self {
            Self::Texts(texts) => texts.into(),
            Self::Numbers(numbers) => Plain::print_column(numbers, buffer).into(),
            Self::Uniform(units, scale) => scale.print_column(units, buffer).into(),
            Self::Coded(codes, dictionary) => codes.iter().map(|&code| dictionary.text(code)).collect(),
            Self::Constant(text) => vec![text; rows].into(),
        }
    }

    /// The cells of these `rows`.
    pub fn picked(self, rows: &[usize]) -> OwnedCells<'a> {
        match self {
            Self::Texts(texts) => OwnedCells::Texts(picked(texts, rows)),
            Self::Numbers(numbers) => OwnedCells::Numbers(picked(numbers, rows).into()),
            Self::Uniform(units, scale) => OwnedCells::Uniform(picked(units, rows).into(), scale),
            Self::Coded(codes, dictionary) => OwnedCells::Coded(picked(codes, rows), dictionary),
            Self::Constant(_) => OwnedCells::Borrowed(self),
        }
    }

    /// The number in each cell, if each is a plain number or a missing value.
    pub fn numbers(self, rows: usize) -> Option<Cow<'a, [Plain]>> {
        Some(match self {
            Self::Texts(texts) => parse_numbers(texts)?.into(),
            Self::Numbers(numbers) => numbers.into(),
            Self::Uniform(units, scale) => scale.numbers(units).into(),
            Self::Coded(codes, dictionary) => decoded(codes, dictionary.numbers()?).into(),
            Self::Constant(text) => vec![parse_numbers(&[text])?[0]; rows].into(),
        })
    }

    /// The same numbers, if it is quick to tell that they share a scale.
    pub fn uniform(self, rows: usize) -> Option<Uniform<'a>> {
        match self {
            Self::Texts(texts) => Uniform::of_texts(texts),
            Self::Numbers(_) => None,
            Self::Uniform(units, scale) => Some(Uniform { units: units.into(), scale }),
            Self::Coded(codes, dictionary) => {
                let Uniform { units, scale } = dictionary.uniform()?;
                are_below(codes, units.len() as u32)
                    .then(|| Uniform { units: decoded_units(codes, units).into(), scale: *scale })
            }
            Self::Constant(text) => Plain::parse(text)
                .map(|it| Uniform { units: vec![it.units; rows].into(), scale: Scale::Exactly(it.scale) }),
        }
    }

    /// The same, if they are whole and each cell's text is just what its number prints as.
    pub fn whole_numbers(self) -> Option<Cow<'a, [i64]>> {
        match self {
            Self::Texts(texts) => {
                Uniform::of_texts(texts).filter(|it| it.scale == Scale::Exactly(0)).map(|it| it.units)
            }
            Self::Uniform(units, Scale::Exactly(0)) => Some(units.into()),
            _ => None,
        }
    }

    /// The sum of the texts' lengths, and a length that none exceeds.
    fn lengths(self, rows: usize) -> (usize, usize) {
        let add = |(sum, bits): (usize, usize), length: usize| (sum + length, bits | length);
        match self {
            Self::Texts(texts) => texts.iter().map(|text| text.len()).fold((0, 0), add),
            Self::Numbers(numbers) => numbers.iter().map(|number| number.text_length()).fold((0, 0), add),
            Self::Uniform(units, scale @ Scale::Exactly(_)) => scale.text_lengths(units),
            Self::Uniform(units, scale) => Cells::Numbers(&scale.numbers(units)).lengths(rows),
            Self::Coded(codes, dictionary) => codes.iter().map(|&code| dictionary.text(code).len()).fold((0, 0), add),
            Self::Constant(text) => (rows * text.len(), text.len()),
        }
    }
}

/// [`Cells`] that may own their list.
pub enum OwnedCells<'a> {
    Borrowed(Cells<'a>),
    Texts(Vec<&'a [u8]>),
    Numbers(Cow<'a, [Plain]>),
    Uniform(Cow<'a, [i64]>, Scale),
    Coded(Vec<u32>, &'a Dictionary),
}

impl OwnedCells<'_> {
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Self::Borrowed(cells) => *cells,
            Self::Texts(texts) => Cells::Texts(texts),
            Self::Numbers(numbers) => Cells::Numbers(numbers),
            Self::Uniform(units, scale) => Cells::Uniform(units, *scale),
            Self::Coded(codes, dictionary) => Cells::Coded(codes, dictionary),
        }
    }
}

pub fn picked<T: Copy>(all: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| all[row]).collect()
}

/// The entry of `all` for each code.
pub fn decoded<T: Copy>(codes: &[u32], all: &[T]) -> Vec<T> {
    codes.iter().map(|&code| all[code as usize]).collect()
}

/// The same for codes that are known to be in range. A few small numbers stay in two words, which vectors can shift.
fn decoded_units(codes: &[u32], all: &[i64]) -> Vec<i64> {
    if all.len() > 16 || !all.iter().all(|units| (0..256).contains(units)) {
        return decoded(codes, all);
    }
    let bytes = all.iter().rfold(0, |bytes, &units| bytes << 8 | units as u128);
    let (low, change) = (bytes as u64, (bytes ^ bytes >> 64) as u64);
    let decode = move |code: u64| (low ^ change & (code / 8).wrapping_neg()) >> (code % 8 * 8) & 255;
    let mut units = vec![0; codes.len()];
    widest(
        #[inline(always)]
        |_| units.iter_mut().zip(codes).for_each(move |(units, &code)| *units = decode(code.into()) as i64),
    );
    units
}

/// The rows that are wanted, listed without a branch.
#[inline(always)]
pub fn rows_where(is_wanted: impl ExactSizeIterator<Item = bool>) -> Vec<usize> {
    let mut rows = vec![0; is_wanted.len()];
    let mut count = 0;
    for (row, is_wanted) in is_wanted.enumerate() {
        rows[count] = row;
        count += usize::from(is_wanted);
    }
    rows.truncate(count);
    rows
}

fn parse_numbers(texts: &[&[u8]]) -> Option<Vec<Plain>> {
    let mut numbers = Vec::new();
    if !Plain::parse_column(texts, &mut numbers) {
        for (number, text) in numbers.iter_mut().zip(texts) {
            if !number.is_number() && !is_missing(text) {
                *number = Plain::from_decimal(&Decimal::parse(text).ok()?)?;
            }
        }
    }
    Some(numbers)
}

/// For each row, the texts of `columns` with a tab between them. What has to be made goes into `buffer`.
pub fn joined<'a>(columns: &[Cells<'a>], rows: usize, buffer: &'a mut Vec<u8>) -> Cow<'a, [&'a [u8]]> {
    match *columns {
        [] => vec![&b""[..]; rows].into(),
        [cells] => cells.texts(rows, buffer),
        _ => {
            let mut printed = vec![Vec::new(); columns.len()];
            let texts: Vec<_> =
                columns.iter().zip(&mut printed).map(|(cells, printed)| cells.texts(rows, printed)).collect();
            match &texts[..] {
                // The commonest case gets a loop of its own.
                [first, second] => join(&[first, second], rows, buffer).into(),
                all => join(&all.iter().map(|texts| &**texts).collect::<Vec<_>>(), rows, buffer).into(),
            }
        }
    }
}

/// The texts that the codes of a column stand for. They need not be distinct.
#[derive(Debug)]
pub struct Dictionary {
    id: u64,
    bytes: Vec<u8>,
    /// Zero, then the end of each text.
    ends: Vec<usize>,
    numbers: OnceLock<Option<Vec<Plain>>>,
    uniform: OnceLock<Option<Uniform<'static>>>,
    is_plain: OnceLock<bool>,
}

impl<T: AsRef<[u8]>> FromIterator<T> for Dictionary {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let mut bytes = Vec::new();
        let mut ends = vec![0];
        for text in texts {
            append(&mut bytes, text.as_ref());
            ends.push(bytes.len());
        }
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        Self { id, bytes, ends, numbers: OnceLock::new(), uniform: OnceLock::new(), is_plain: OnceLock::new() }
    }
}

impl Default for Dictionary {
    fn default() -> Self {
        std::iter::empty::<&[u8]>().collect()
    }
}

impl Dictionary {
    /// No other dictionary of this process has the same, so what is known of each code can be kept under it.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn codes(&self) -> usize {
        self.ends.len() - 1
    }

    #[inline(always)]
    pub fn text(&self, code: u32) -> &[u8] {
        &self.bytes[self.ends[code as usize]..self.ends[code as usize + 1]]
    }

    /// Whether no text has a tab or a line end.
    pub fn is_plain(&self) -> bool {
        *self.is_plain.get_or_init(|| memchr::memchr3(b'\t', b'\n', b'\r', &self.bytes).is_none())
    }

    fn numbers(&self) -> Option<&[Plain]> {
        let texts = || (0..self.codes() as u32).map(|code| self.text(code)).collect::<Vec<_>>();
        self.numbers.get_or_init(|| parse_numbers(&texts())).as_deref()
    }

    /// The first numbers, as far as they share a scale. The empty text of a null usually comes last.
    fn uniform(&self) -> Option<&Uniform<'static>> {
        let find = || {
            let numbers = self.numbers()?;
            let scale = numbers.first().filter(|first| first.is_number())?.scale;
            let units = numbers.iter().map_while(|number| number.units_if_at(scale)).collect();
            Some(Uniform { units, scale: Scale::Exactly(scale) })
        };
        self.uniform.get_or_init(find).as_ref()
    }
}

/// Records whose key and value are these columns, joined by tabs. No cell holds a tab, unless it is a whole row for a sort.
#[derive(Clone, Copy)]
pub struct ColumnBatch<'a> {
    pub rows: usize,
    pub keys: &'a [Cells<'a>],
    pub values: &'a [Cells<'a>],
}

impl ColumnBatch<'_> {
    /// Puts the records together, and gives them to `write` in batches.
    pub fn write_records(&self, mut write: impl FnMut(&[Record]) -> Result<()>) -> Result<()> {
        let [mut key_bytes, mut value_bytes] = [Vec::new(), Vec::new()];
        let keys = joined(self.keys, self.rows, &mut key_bytes);
        let values = joined(self.values, self.rows, &mut value_bytes);
        let mut records = Vec::with_capacity(BATCH);
        for (index, (keys, values)) in keys.chunks(BATCH).zip(values.chunks(BATCH)).enumerate() {
            records.clear();
            records.extend(keys.iter().zip(values).map(|(key, value)| Record { key, value }));
            write(&records).map_err(|error| error.shifted_by(index * BATCH))?;
        }
        Ok(())
    }

    /// The bytes in all keys and values, and a length that none of them exceeds.
    pub fn lengths(&self) -> (usize, usize) {
        let [keys, values] = [self.keys, self.values].map(|columns| {
            let tabs = columns.len().saturating_sub(1);
            let lengths = columns.iter().map(|cells| cells.lengths(self.rows));
            lengths.fold((tabs * self.rows, tabs), |(sum, longest), (more, longer)| (sum + more, longest + longer))
        });
        (keys.0 + values.0, keys.1.max(values.1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn few_small_numbers_are_decoded_as_any_are(all in prop::collection::vec(-2..260i64, 1..19), codes: Vec<u32>) {
            let codes: Vec<_> = codes.iter().map(|code| code % all.len() as u32).collect();
            prop_assert_eq!(decoded_units(&codes, &all), decoded(&codes, &all));
        }
    }
}
