//! Tables whose columns are lined up with blanks, as `ps` and `df` print them.
//!
//! A blank within a cell, or an empty cell, moves the later fields of its row to other columns. Where each
//! field stands below the header shows whether that has happened.

use std::ops::Range;

use bstr::ByteSlice;

use super::header::Header;
use super::hints::{ROW_NAMES, counted};
use super::shape::is_number;
use super::{Dialect, SampleRow};
use crate::error::quoted;
use crate::map::Binding;
use crate::map::expr::Field;

/// The distance between tab stops where each tab starts one column, however long its cells are.
const COLUMN_TAB: usize = 1 << 32;
const REMEDY: &str =
    "cut at the real separator with -d, or use the regex cutter; --ragged takes the fields as they come";

pub struct Alignment {
    /// The screen columns that each name of the header covers.
    names: Vec<Range<usize>>,
    tab_stops: usize,
    is_header_padded: bool,
    /// The last column holds numbers, so it cannot be the one with blanks.
    ends_in_numbers: bool,
    /// The last column is used by its name, and so stands for all the rest of its line.
    pub takes_rest: bool,
}

impl Alignment {
    /// `None` unless fields are cut at blanks, and each word of the header stands for a column.
    pub fn of(header: &Header, binding: &Binding) -> Result<Option<Self>, String> {
        let Header { table, row: SampleRow { line, cells, .. }, below, .. } = *header;
        let width = cells.len();
        if table.syntax.dialect != Dialect::Blanks || table.names.as_ref().is_some_and(|names| names.len() != width) {
            return Ok(None);
        }
        if !table.ragged
            && table.names.is_none()
            && !below.is_empty()
            && below.iter().all(|row| has_row_name(header.row, row))
        {
            return Err(format!(
                "the header {} has {}, but its rows have one field more; {ROW_NAMES}, \
                 and if the last one holds blanks, add --ragged",
                quoted(line),
                counted(width, "name")
            ));
        }
        let mut last_cells =
            below.iter().filter(|row| row.cells.len() == width).map(|row| &row.cells[width - 1]).peekable();
        let ends_in_numbers = last_cells.peek().is_some() && last_cells.all(|cell| is_number(cell));
        let fields = binding.selection.fields.iter().zip(&binding.columns);
        let mut from_last = fields.filter(|(_, column)| **column >= width - 1).peekable();
        let takes_rest = binding.selection.has_star
            || from_last.peek().is_some() && from_last.all(|(field, _)| matches!(field, Field::Name(_)));
        let tab_stops = if line.contains_str("\t\t") { 8 } else { COLUMN_TAB };
        Ok(Some(Self {
            names: spans(line, tab_stops),
            tab_stops,
            is_header_padded: is_padded(line),
            ends_in_numbers,
            takes_rest,
        }))
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// Fails if one of the first `used` fields of `line`, which is wider or narrower than the header, is out of place.
    pub fn check(&self, line: &[u8], used: usize) -> Result<(), String> {
        let fields = spans(line, self.tab_stops);
        let names = &self.names;
        let meets = |field: &Range<usize>, name: &Range<usize>| field.start == name.start || field.end == name.end;
        let is_padded = self.is_header_padded || is_padded(line);
        // A field that ends before its name belongs to the column before it, whose cell is then cut short too.
        let is_early = |&column: &usize| {
            fields[column].end <= names[column].start
                && fields[column + 1..].iter().any(|later| meets(later, &names[column]))
        };
        // A value that overflows its column pushes the next ones right as well, but leaves no gap before them.
        let is_late = |&column: &usize| {
            let gap_start = column.checked_sub(1).map_or(0, |before| fields[before].end + 1);
            fields[column].start > gap_start.max(names[column].end)
                && names[column + 1..].iter().any(|later| meets(&fields[column], later))
        };
        let shared = fields.len().min(names.len());
        let is_shifted = is_padded
            && ((0..shared.min(used + 1)).any(|column| is_early(&column))
                || (0..shared.min(used)).any(|column| is_late(&column)));
        let is_lined_up = is_padded && fields.iter().zip(names).take(used + 1).all(|(field, name)| meets(field, name));
        let has_blank_inside = fields.len() > names.len() && self.ends_in_numbers && !is_lined_up && !is_padded;
        if !is_shifted && !has_blank_inside {
            return Ok(());
        }
        let cause = match fields.len() > names.len() {
            true => format!("a cell holds a blank, or a column has no name; {ROW_NAMES}"),
            false => "a cell is empty, or a name holds a blank, in which case --names can name the columns".to_owned(),
        };
        Err(format!("the row {} does not line up with the header: {cause}; otherwise {REMEDY}", quoted(line)))
    }
}

/// Whether `row` is as R writes it: with a first field that has no name in `header`.
fn has_row_name(header: &SampleRow, row: &SampleRow) -> bool {
    let [first, .., last] = &row.cells[..] else { return false };
    let tabs = |line: &[u8]| line.iter().filter(|&&byte| byte == b'\t').count();
    let shows_columns = header.line.contains_str("  ") || tabs(header.line) > 0 && tabs(header.line) == tabs(row.line);
    let is_like_r = is_number(first) || first.starts_with(b"\"") || is_number(last);
    row.cells.len() == header.cells.len() + 1 && is_like_r && !shows_columns
}

/// Whether more than single spaces stand between the words of `line`.
fn is_padded(line: &[u8]) -> bool {
    line.contains(&b'\t') || line.trim_end().contains_str("  ")
}

/// The screen columns that each word of `line` covers.
fn spans(line: &[u8], tab_stops: usize) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut column = 0;
    for letter in line.chars() {
        match (letter, spans.last_mut()) {
            ('\t', _) => column += tab_stops - 1 - column % tab_stops,
            (' ', _) => {}
            (_, Some(word)) if word.end == column => word.end += 1,
            _ => spans.push(column..column + 1),
        }
        column += 1;
    }
    spans
}
