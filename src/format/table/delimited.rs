//! CSV, which quotes what needs it, and TSV and records, which spell out tabs and line ends.

use bstr::ByteSlice;

use super::lines::LineFormat;
use super::{Style, TableFormat, halves};
use crate::error::quoted;
use crate::os::simd::append;
use crate::record::Record;
use crate::record::blocks::UTF8_MARK;
use crate::record::cell::{self, Column};
use crate::record::scan::leading_matches;
use crate::record::text::Layout;

pub struct Delimited {
    format: TableFormat,
    separator: Vec<u8>,
    line_end: u8,
    /// A row that has none of these bytes needs no look at its cells.
    special: [u8; 4],
    columns: Vec<Column>,
}

impl Delimited {
    pub fn new(style: &Style, columns: Vec<Column>) -> Self {
        let is_csv = style.format == TableFormat::Csv;
        let separator = style.separator.clone().unwrap_or_else(|| vec![if is_csv { b',' } else { b'\t' }]);
        let line_end = style.line_end.byte();
        let unless_tab = if separator == b"\t" { b'\r' } else { separator[0] };
        let special = [b'\r', line_end, unless_tab, if is_csv { b'"' } else { b'\r' }];
        Self { format: style.format, separator, line_end, special, columns }
    }

    fn write_texts(&self, texts: impl Iterator<Item = impl AsRef<[u8]>>, out: &mut Vec<u8>) -> Result<(), String> {
        for (index, text) in texts.enumerate() {
            if index > 0 {
                append(out, &self.separator);
            }
            if self.format == TableFormat::Csv {
                self.write_quoted(text.as_ref(), out);
            } else {
                self.write_spelled_out(text.as_ref(), out)?;
            }
        }
        Ok(())
    }

    fn write_quoted(&self, text: &[u8], out: &mut Vec<u8>) {
        let is_special = |byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || *byte == self.line_end;
        // A reader drops a byte-order mark at the start of a line.
        if !text.iter().any(|byte| is_special(byte) || self.separator.contains(byte)) && !text.starts_with(&UTF8_MARK) {
            return append(out, text);
        }
        out.push(b'"');
        for part in text.split_inclusive(|&byte| byte == b'"') {
            append(out, part);
            out.extend(part.last().filter(|&&byte| byte == b'"'));
        }
        out.push(b'"');
    }

    fn write_spelled_out(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        for &byte in text {
            match byte {
                b'\t' => out.extend(b"\\t"),
                b'\n' => out.extend(b"\\n"),
                b'\r' => out.extend(b"\\r"),
                _ => out.push(byte),
            }
        }
        let written = &out[start..];
        if written.contains_str(&self.separator) || written.contains(&self.line_end) {
            return Err(format!("{} holds the separator or the end of a record; --to csv can quote it", quoted(text)));
        }
        Ok(())
    }

    /// Readers skip a blank line, so in CSV a row of one empty cell is a pair of quotes.
    fn fill_blank(&self, out: &mut Vec<u8>, start: usize) {
        if out.len() == start && self.format == TableFormat::Csv {
            out.extend(b"\"\"");
        }
    }
}

/// Appends `cells` with a `separator` in place of each tab.
#[inline(always)]
fn append_separated(out: &mut Vec<u8>, cells: &[u8], separator: u8) {
    let start = out.len();
    append(out, cells);
    if separator != b'\t' {
        for (chunk, copy) in cells.chunks(64).zip(out[start..].chunks_mut(64)) {
            let mut tabs = leading_matches(chunk, *b"\t");
            while let Some(tab) = tabs.lowest_one() {
                copy[tab as usize] = separator;
                tabs &= tabs - 1;
            }
        }
    }
}

impl LineFormat for Delimited {
    fn header(&self) -> Result<Option<Vec<u8>>, String> {
        if self.format == TableFormat::Records || self.columns.is_empty() {
            return Ok(None);
        }
        let mut header = Vec::new();
        self.write_texts(self.columns.iter().map(|column| &column.name), &mut header)?;
        self.fill_blank(&mut header, 0);
        Ok(Some(header))
    }

    #[inline(always)]
    fn write_row(&self, layout: &Layout, record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        for (index, half) in halves(layout, record).enumerate() {
            if index > 0 {
                append(out, &self.separator);
            }
            let is_special = half.chunks(64).any(|chunk| leading_matches(chunk, self.special) != 0);
            match self.separator[..] {
                [separator] if !is_special && !half.starts_with(&UTF8_MARK) => append_separated(out, half, separator),
                _ => self.write_texts(half.split(|&byte| byte == b'\t').map(cell::unescape), out)?,
            }
        }
        self.fill_blank(out, start);
        Ok(())
    }
}
