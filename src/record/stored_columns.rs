//! Rows of batches of columns, copied to be used later. Numbers are not printed until then.

use itertools::Itertools;

use super::Record;
use super::columns::{Cells, ColumnBatch, OwnedCells, picked};
use crate::decimal::{Plain, Scale};
use crate::error::Result;
use crate::os::simd::append;

#[derive(Default)]
pub struct StoredBatches {
    shapes: Vec<Shape>,
    /// Where the first cell of each column is.
    columns: Vec<Start>,
    numbers: Vec<Plain>,
    units: Vec<i64>,
    bytes: Vec<u8>,
    /// For each column of texts, where its first starts in `bytes`, and where each ends.
    borders: Vec<usize>,
}

struct Shape {
    rows: usize,
    keys: usize,
    columns: std::ops::Range<usize>,
}

#[derive(Clone, Copy)]
enum Start {
    Numbers(usize),
    Units(usize, Scale),
    Borders(usize),
}

pub struct StoredBatch<'a> {
    store: &'a StoredBatches,
    shape: &'a Shape,
}

impl StoredBatches {
    /// Copies these `rows` of `batch`.
    pub fn push(&mut self, batch: &ColumnBatch, rows: &[usize]) {
        let first = self.columns.len();
        for &cells in batch.keys.iter().chain(batch.values) {
            let start = match cells {
                Cells::Numbers(numbers) => {
                    self.numbers.extend(rows.iter().map(|&row| numbers[row]));
                    Start::Numbers(self.numbers.len() - rows.len())
                }
                Cells::Uniform(units, scale) => {
                    self.units.extend(rows.iter().map(|&row| units[row]));
                    Start::Units(self.units.len() - rows.len(), scale)
                }
                _ => self.push_texts(&cells.picked(rows).cells().texts(rows.len(), &mut Vec::new())),
            };
            self.columns.push(start);
        }
        self.shapes.push(Shape { rows: rows.len(), keys: batch.keys.len(), columns: first..self.columns.len() });
    }

    fn push_texts(&mut self, texts: &[&[u8]]) -> Start {
        let start = Start::Borders(self.borders.len());
        self.borders.push(self.bytes.len());
        for text in texts {
            append(&mut self.bytes, text);
            self.borders.push(self.bytes.len());
        }
        start
    }

    pub fn size(&self) -> usize {
        let Self { shapes, columns, numbers, units, bytes, borders } = self;
        let cells = size_of_val(&numbers[..]) + size_of_val(&units[..]) + bytes.len() + size_of_val(&borders[..]);
        size_of_val(&shapes[..]) + size_of_val(&columns[..]) + cells
    }

    pub fn iter(&self) -> impl Iterator<Item = StoredBatch<'_>> {
        self.shapes.iter().map(|shape| StoredBatch { store: self, shape })
    }
}

impl StoredBatch<'_> {
    pub fn rows(&self) -> usize {
        self.shape.rows
    }

    /// Gives `write` the records of these `rows`, in batches.
    pub fn write_only(&self, rows: &[usize], write: impl FnMut(&[Record]) -> Result<()>) -> Result<()> {
        let StoredBatches { columns, numbers, units, bytes, borders, .. } = self.store;
        let column = |&start| match start {
            Start::Numbers(first) => OwnedCells::Numbers(picked(&numbers[first..], rows).into()),
            Start::Units(first, scale) => OwnedCells::Uniform(picked(&units[first..], rows).into(), scale),
            Start::Borders(first) => OwnedCells::Texts(
                rows.iter().map(|row| &bytes[borders[first + row]..borders[first + row + 1]]).collect(),
            ),
        };
        let columns = columns[self.shape.columns.clone()].iter().map(column).collect_vec();
        let cells = columns.iter().map(OwnedCells::cells).collect_vec();
        let (keys, values) = cells.split_at(self.shape.keys);
        ColumnBatch { rows: rows.len(), keys, values }.write_records(write)
    }
}
