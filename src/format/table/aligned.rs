//! A table for people to read, with its columns lined up.

use std::sync::Mutex;

use bstr::ByteSlice;
use unicode_width::UnicodeWidthStr;

use super::{Encoder, cells};
use crate::decimal::{Decimal, is_missing};
use crate::error::Result;
use crate::io::output::Output;
use crate::os::lock;
use crate::record::cell::{self, Column};
use crate::record::text::Layout;
use crate::record::{Record, Sink, Turn};

/// Rows are lined up a page at a time, which bounds the memory. A page ends at this many rows or bytes.
const PAGE_ROWS: usize = 10_000;
const PAGE_BYTES: usize = 4 << 20;
/// A longer cell sticks out, and does not widen its column.
const WIDEST: usize = 80;
const GAP: &str = "  ";

pub struct Aligned<'a> {
    layout: &'a Layout,
    output: &'a Output,
    page: Mutex<Page>,
}

#[derive(Default)]
struct Page {
    /// Empty once it is written.
    header: Vec<String>,
    rows: Vec<Vec<String>>,
    bytes: usize,
    /// Of this page and all before it.
    columns: Vec<Look>,
}

#[derive(Clone, Copy, Default)]
struct Look {
    width: usize,
    /// A column without any is of numbers, which are set to the right.
    has_text: bool,
}

impl<'a> Aligned<'a> {
    pub fn new(columns: Vec<Column>, layout: &'a Layout, output: &'a Output) -> Self {
        let header: Vec<_> = columns.iter().map(|column| harmless(&column.name)).collect();
        let columns = header.iter().map(|name| Look { width: name.width(), has_text: false }).collect();
        Self { layout, output, page: Mutex::new(Page { header, columns, ..Page::default() }) }
    }
}

impl Encoder for Aligned<'_> {
    fn sink(&self, turn: Turn) -> Box<dyn Sink + '_> {
        Box::new(AlignedSink { table: self, turn })
    }

    fn finish(&self) -> Result<()> {
        self.output.write(lock(&self.page).take_text().as_bytes())
    }
}

struct AlignedSink<'a> {
    table: &'a Aligned<'a>,
    turn: Turn,
}

impl Sink for AlignedSink<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.turn.wait()?;
        let mut page = lock(&self.table.page);
        for record in records {
            page.add(cells(self.table.layout, record).map(|cell| harmless(&cell::unescape(cell))).collect());
            if page.rows.len() >= PAGE_ROWS || page.bytes >= PAGE_BYTES {
                self.table.output.write(page.take_text().as_bytes())?;
            }
        }
        Ok(())
    }
}

impl Page {
    fn add(&mut self, row: Vec<String>) {
        self.columns.resize(self.columns.len().max(row.len()), Look::default());
        for (look, text) in self.columns.iter_mut().zip(&row) {
            look.width = look.width.max(text.width().min(WIDEST));
            look.has_text = look.has_text || !is_missing(text.as_bytes()) && Decimal::parse(text.as_bytes()).is_err();
            self.bytes += size_of::<String>() + text.len();
        }
        self.rows.push(row);
    }

    fn take_text(&mut self) -> String {
        let mut lines = std::mem::take(&mut self.rows);
        if !self.header.is_empty() {
            let rule = self.columns.iter().map(|look| "-".repeat(look.width)).collect();
            lines.splice(..0, [std::mem::take(&mut self.header), rule]);
        }
        self.bytes = 0;
        lines.iter().map(|row| self.line(row)).collect()
    }

    fn line(&self, row: &[String]) -> String {
        let mut line = String::new();
        for (text, look) in row.iter().zip(&self.columns) {
            let padding = &" ".repeat(look.width.saturating_sub(text.width()));
            line.extend(if look.has_text { [text, padding, GAP] } else { [padding, text, GAP] });
        }
        line.truncate(line.trim_end_matches(' ').len());
        line + "\n"
    }
}

/// `text` with an escape for each byte or character that a terminal would obey and not show.
fn harmless(text: &[u8]) -> String {
    let mut shown = String::with_capacity(text.len());
    for chunk in ByteSlice::utf8_chunks(text) {
        for letter in chunk.valid().chars() {
            let moves_text = matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            match letter {
                _ if letter.is_ascii_control() => shown.extend((letter as u8).escape_ascii().map(char::from)),
                _ if letter.is_control() || moves_text => shown.extend(letter.escape_unicode()),
                _ => shown.push(letter),
            }
        }
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown
}
