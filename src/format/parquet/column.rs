//! One thread's reader of one column.

use std::sync::Arc;

use super::fault::{Decoded, Fault, damaged};
use super::file::ParquetFile;
use super::flat::Flat;
use super::meaning::Meaning;
use super::nested::Nested;
use super::schema::{Member, Shape};
use crate::error::{Error, Result, quoted};
use crate::record::columns::{self, OwnedCells};

/// Rows in a batch. They take so little work that the usual number would not pay for setting one up.
pub const MOST_ROWS: usize = 2 * columns::ROWS;

/// Reads a column forwards, and keeps its place and its buffers from one stretch of rows to the next.
pub struct ColumnReader {
    place: Place,
    decoder: Decoder,
    /// The row group that is open, and the next row within it.
    position: Option<(usize, usize)>,
}

struct Place {
    file: Arc<ParquetFile>,
    column: String,
}

enum Decoder {
    Flat(Box<Flat>),
    Nested(Box<Nested>),
}

/// The cells of some rows of one column.
pub struct Batch<'a> {
    pub cells: OwnedCells<'a>,
    /// It is known that no cell has a tab or a line end.
    pub is_plain: bool,
}

impl ColumnReader {
    pub fn new(file: &Arc<ParquetFile>, Member { name, node }: &Member) -> Self {
        let decoder = match &node.shape {
            Shape::Leaf(leaf) => Decoder::Flat(Box::new(Flat::new(leaf))),
            _ => Decoder::Nested(Box::new(Nested::new(node))),
        };
        Self { place: Place { file: file.clone(), column: name.clone() }, decoder, position: None }
    }

    /// Goes to a row within a row group.
    pub fn seek(&mut self, group: usize, row: usize) -> Result<()> {
        let from = self.position.filter(|&(open, next)| open == group && next <= row).map(|(_, next)| next);
        self.position = Some((group, row));
        self.decoder.seek(&self.place.file, group, from, row).map_err(|fault| self.place.error(fault))
    }

    /// How many rows can be read at once: at least one, and at most a batch.
    #[inline]
    pub fn available(&mut self) -> Result<usize> {
        match &mut self.decoder {
            Decoder::Flat(flat) => Ok(flat.available().map_err(|fault| self.place.error(fault))?.min(MOST_ROWS)),
            Decoder::Nested(_) => Ok(MOST_ROWS),
        }
    }

    pub fn read(&mut self, rows: usize) -> Result<Batch<'_>> {
        self.position = self.position.map(|(group, row)| (group, row + rows));
        let batch = match &mut self.decoder {
            Decoder::Flat(flat) => flat.read(rows),
            Decoder::Nested(nested) => nested.read(rows),
        };
        batch.map_err(|fault| self.place.error(fault))
    }

    /// Checks that no value is left after the last row of a group.
    pub fn end_group(&self) -> Result<()> {
        let is_at_end = match &self.decoder {
            Decoder::Flat(flat) => flat.chunk.is_at_end(),
            Decoder::Nested(nested) => nested.is_at_end(),
        };
        if is_at_end { Ok(()) } else { Err(self.place.error(damaged("a column has more values than rows"))) }
    }
}

impl Decoder {
    /// `from` is the next row, if the group is open.
    fn seek(&mut self, file: &ParquetFile, group: usize, from: Option<usize>, row: usize) -> Decoded<()> {
        match (&mut *self, from) {
            (_, Some(_)) => {}
            (Self::Flat(flat), None) => flat.open(file, group)?,
            (Self::Nested(nested), None) => nested.open(file, group)?,
        }
        let rows = row - from.unwrap_or(0);
        match self {
            Self::Flat(flat) => flat.chunk.skip(rows),
            Self::Nested(nested) => nested.skip(rows),
        }
    }
}

impl Place {
    #[cold]
    fn error(&self, fault: Fault) -> Error {
        fault.at(format!("{}, column {}", self.file.name, quoted(self.column.as_bytes())))
    }
}

/// Texts, one after the other.
#[derive(Default)]
pub struct Printed {
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Printed {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    pub fn push(&mut self, meaning: Meaning, value: &[u8]) {
        meaning.print(value, &mut self.bytes);
        self.end_text();
    }

    #[inline]
    pub fn end_text(&mut self) {
        self.ends.push(self.bytes.len());
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }
}
