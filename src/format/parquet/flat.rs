//! The cells of a leaf that is in no list, and so has one entry for each row.

use super::chunk::{Chunk, too_few_values};
use super::column::{Batch, Printed};
use super::fault::Decoded;
use super::file::ParquetFile;
use super::meaning::Meaning;
use super::numbers::Numbers;
use super::schema::Leaf;
use crate::decimal::Plain;
use crate::record::columns::{Cells, Dictionary, OwnedCells};

/// A dictionary of numbers is worth printing only if each entry stands for about this many rows.
const ROWS_FOR_AN_ENTRY: usize = 64;

pub struct Flat {
    pub chunk: Chunk,
    rows_in_group: usize,
    /// The texts of the chunk's dictionary, and then the empty one of a null.
    dictionary: Option<Dictionary>,
    levels: Vec<u32>,
    numbers: Numbers,
    printed: Printed,
}

impl Flat {
    pub fn new(leaf: &Leaf) -> Self {
        Self {
            chunk: Chunk::new(leaf),
            rows_in_group: 0,
            dictionary: None,
            levels: Vec::new(),
            numbers: Numbers::default(),
            printed: Printed::default(),
        }
    }

    pub fn open(&mut self, file: &ParquetFile, group: usize) -> Decoded<()> {
        self.rows_in_group = file.metadata.row_group(group).num_rows() as usize;
        self.dictionary = None;
        self.chunk.open(file, group)
    }

    #[inline]
    pub fn available(&mut self) -> Decoded<usize> {
        Some(self.chunk.available()?).filter(|&rows| rows > 0).ok_or_else(too_few_values)
    }

    pub fn read(&mut self, rows: usize) -> Decoded<Batch<'_>> {
        let Self { chunk, dictionary, levels, numbers, printed, .. } = self;
        let Leaf { meaning, width, .. } = chunk.leaf;
        let count = chunk.read_definitions(rows, levels)?;
        let nulls = Nulls { levels: if count < rows { levels } else { &[] }, defined: chunk.defined };
        let number_width = width.filter(|_| Numbers::suit(meaning, width));
        let entries = chunk.dictionary.values().len();
        if chunk.is_coded() && (number_width.is_none() || entries <= self.rows_in_group / ROWS_FOR_AN_ENTRY) {
            let dictionary = dictionary.get_or_insert_with(|| texts_of(chunk, printed));
            let codes = chunk.read_codes(count)?;
            nulls.insert(codes, entries as u32);
            return Ok(Batch {
                cells: OwnedCells::Borrowed(Cells::Coded(codes, dictionary)),
                is_plain: dictionary.is_plain(),
            });
        }
        printed.clear();
        let (mut texts, mut is_plain) = (Vec::new(), false);
        if let Some(width) = number_width {
            let values = chunk.read_fixed(count, width)?;
            if let Some(scale) = numbers.read(meaning, values, width) {
                let cells = if count == rows && numbers.mostly_fill(scale) {
                    OwnedCells::Borrowed(Cells::Uniform(&numbers.units, scale))
                } else {
                    let mut numbers = scale.numbers(&numbers.units);
                    nulls.insert(&mut numbers, Plain::MISSING);
                    OwnedCells::Numbers(numbers.into())
                };
                return Ok(Batch { cells, is_plain: true });
            }
            values.chunks_exact(width).for_each(|value| printed.push(meaning, value));
        } else {
            texts = vec![&[][..]; count];
            let bytes = chunk.read_values(&mut texts)?;
            if matches!(meaning, Meaning::Text | Meaning::Json) {
                // The lengths between the texts may pass for line ends, which only costs a closer look.
                is_plain = memchr::memchr3(b'\t', b'\n', b'\r', bytes).is_none();
            } else {
                texts.drain(..).for_each(|value| printed.push(meaning, value));
            }
        }
        texts.extend(printed.texts());
        nulls.insert(&mut texts, b"");
        Ok(Batch { cells: OwnedCells::Texts(texts), is_plain })
    }
}

fn texts_of(chunk: &Chunk, printed: &mut Printed) -> Dictionary {
    printed.clear();
    chunk.dictionary.values().for_each(|value| printed.push(chunk.leaf.meaning, value));
    printed.end_text();
    printed.texts().collect()
}

/// Where a batch has no values.
struct Nulls<'a> {
    /// Empty if there are no nulls.
    levels: &'a [u32],
    defined: u32,
}

impl Nulls<'_> {
    /// Moves `values` to their rows, from the back, and fills the gaps with `null`.
    #[inline]
    fn insert<T: Copy>(&self, values: &mut Vec<T>, null: T) {
        let mut unplaced = values.len();
        values.resize(unplaced.max(self.levels.len()), null);
        for (row, &level) in self.levels.iter().enumerate().rev() {
            let has_value = level == self.defined;
            unplaced -= usize::from(has_value);
            values[row] = std::hint::select_unpredictable(has_value, values[unplaced], null);
        }
    }
}
