//! `--split-by`: a folder for each value of a column, named as Hive names them.
//!
//! The rows come sorted by that column, so only one file is open at a time.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use itertools::Itertools;

use super::Ordered;
use super::head::Grouping;
use crate::error::{Error, Result, quoted};
use crate::record::cell::{self, Column};
use crate::record::{BATCH, Reader, Records, STRETCH, Sink, Source, Turn};

/// Hive's name for an empty value.
const EMPTY: &[u8] = b"__HIVE_DEFAULT_PARTITION__";
/// The longest name that the usual file systems take.
const LONGEST_NAME: usize = 255;

/// Hands out sorted rows one value at a time.
pub struct Splitter<'a, 'm> {
    ordered: &'a Ordered<'m>,
    reader: Box<dyn Reader + 'a>,
    /// How many of a group's cells make the value.
    width: usize,
    stretch: Records,
    /// The first row of `stretch` that is not written yet.
    next: usize,
}

impl<'a, 'm> Splitter<'a, 'm> {
    pub fn new(ordered: &'a Ordered<'m>, width: usize) -> Self {
        Self { ordered, reader: ordered.merge.reader(), width, stretch: Records::default(), next: 0 }
    }

    /// The cells of the next row's value, if there is a row left.
    pub fn next_value(&mut self) -> Result<Option<Vec<u8>>> {
        while self.next == self.stretch.len() {
            self.stretch.clear();
            self.next = 0;
            if !self.reader.claim(STRETCH)? {
                return Ok(None);
            }
            match &self.ordered.head {
                Some(head) => self.reader.emit(&mut head.before(&mut self.stretch, Turn::default()))?,
                None => self.reader.emit(&mut self.stretch)?,
            }
        }
        Ok(Some(self.value_at(self.next).to_vec()))
    }

    /// Writes the rows that have `value` to `sink`, and finishes that.
    pub fn write_rows(&mut self, value: &[u8], sink: &mut dyn Sink) -> Result<()> {
        while self.next_value()?.as_deref() == Some(value) {
            let indexes =
                (self.next..self.stretch.len()).take(BATCH).take_while(|&index| self.value_at(index) == value);
            let batch = indexes.map(|index| self.stretch.get(index)).collect_vec();
            self.next += batch.len();
            sink.write(&batch)?;
        }
        sink.finish()
    }

    fn value_at(&self, index: usize) -> &[u8] {
        first_cells(Grouping::ByCells.group_of(self.stretch.get(index).key), self.width)
    }
}

/// The first `count` of `cells`, which is at least one.
#[inline]
pub fn first_cells(cells: &[u8], count: usize) -> &[u8] {
    &cells[..cells.iter().positions(|&byte| byte == b'\t').nth(count - 1).unwrap_or(cells.len())]
}

/// The folders for a `value`, one within the other for each of its cells. No name has a slash, or is `.` or `..`.
pub fn folder_for(columns: &[Column], value: &[u8]) -> Result<PathBuf> {
    let folder = |(column, cell): (&Column, &[u8])| {
        let text = cell::unescape(cell);
        let name = [escaped(&column.name), if text.is_empty() { EMPTY.to_vec() } else { escaped(&text) }].join(&b'=');
        if name.len() > LONGEST_NAME {
            return Err(Error::Failed(format!(
                "the value {} is too long for the name of a folder; split by a part of it, as in 'substr(x,1,20) as start'",
                quoted(&text)
            )));
        }
        Ok(OsString::from_vec(name))
    };
    columns.iter().zip(value.split(|&byte| byte == b'\t')).map(folder).collect()
}

fn escaped(text: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    for &byte in text {
        if byte.is_ascii_control() || b"\"#%'*/:=?\\{[]^".contains(&byte) {
            name.extend(format!("%{byte:02X}").bytes());
        } else {
            name.push(byte);
        }
    }
    name
}
