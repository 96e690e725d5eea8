//! Reads a header, and explains one that is not what it should be.

use std::ops::RangeInclusive;

use bstr::ByteSlice;

use super::hints::{self, USE_COMMENT, USE_CSV, USUAL_SEPARATORS, counted, other_separator};
use super::shape::{is_number, looks_like_data};
use super::{HeaderRow, SampleRow, Syntax, Table};
use crate::error::{Result, quoted};
use crate::map::expr::{Field, listed, same_name};
use crate::map::heading::Schema;
use crate::map::pattern::require_utf8;
use crate::map::{Binding, Pass, Selection};
use crate::record::blocks::{Text, count_line_ends};
use crate::record::scan::LineEnd;

const UNMARKED_UTF16: &str =
    "the file looks like UTF-16 without a byte-order mark; add --encoding utf-16le or utf-16be";

/// The row that is taken for the header, with the first rows below it.
pub struct Header<'a> {
    pub table: &'a Table,
    pub syntax: &'a Syntax,
    pub text: &'a Text<'a>,
    /// How many lines `--skip` has dropped before `text`.
    pub lines_above: usize,
    pub row: &'a SampleRow<'a>,
    pub below: &'a [SampleRow<'a>],
}

impl Header<'_> {
    /// Checks this header, and finds the columns of the input's selection.
    pub fn bind<'m>(&self, pass: &Pass<'m>, schema: &Schema) -> Result<Binding<'m>> {
        let SampleRow { row, line, .. } = self.row;
        let fail = |problem| self.text.error_at(row.start, problem);
        hints::check_quotes(pass, self.text, *row)?;
        if row.quoting.overrun {
            return Err(fail(hints::overrun(line)));
        }
        self.check_line_ends().map_err(fail)?;
        if self.table.names.is_some() {
            self.check_unread().map_err(fail)?;
            return pass.bind_by_cutter(self.text, schema);
        }
        pass.bind((pass.path_of(self.text), &self.text.origin.name), schema, |selection| {
            self.columns(selection).map_err(fail)
        })
    }

    /// Fails for a CR outside quotes, which may be the line end of rows that would be lost within the header.
    fn check_line_ends(&self) -> Result<(), String> {
        let line = self.row.line;
        let mut unquoted = line.split(|&byte| Some(byte) == self.syntax.quote()).step_by(2);
        if self.syntax.line_end != LineEnd::Newline || !unquoted.any(|part| part.contains(&b'\r')) {
            return Ok(());
        }
        Err(format!(
            "the header {} holds a CR, so the file seems to mix line ends; pass it through tr '\\r' '\\n' if CR ends \
             lines, or else through tr -d '\\r'",
            quoted(line)
        ))
    }

    /// How many fields a row may have.
    pub fn width(&self) -> RangeInclusive<usize> {
        let columns = self.row.cells.len();
        match &self.table.names {
            // R writes no name for its column of row names.
            Some(names) if names.len() == columns + 1 => names.len()..=names.len(),
            _ => self.named_width()..=columns,
        }
    }

    /// The number of columns, less those at the end that have neither a name nor anything in the first rows.
    pub fn filled_width(&self) -> usize {
        let is_filled =
            |lower: &SampleRow, column| lower.cells.get(column).is_some_and(|cell: &Vec<u8>| !cell.is_empty());
        let mut unnamed = self.named_width()..self.row.cells.len();
        unnamed
            .rfind(|&column| self.below.iter().any(|lower| is_filled(lower, column)))
            .map_or(self.named_width(), |last| last + 1)
    }

    /// The number of columns, less those without a name at the end.
    fn named_width(&self) -> usize {
        self.row.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn columns(&self, selection: &Selection) -> Result<Vec<usize>, String> {
        if !selection.uses_names() {
            self.check_unread()?;
        }
        let cells = &self.row.cells;
        let column = |field: &Field| match field {
            Field::Number(number) => Ok(number - 1),
            Field::Name(_) => field.column_among(cells, || {
                let cause = self.why_missing(field.to_string().as_bytes(), selection).map(|cause| format!("; {cause}"));
                format!("the columns are {}{}", listed(cells), cause.unwrap_or_default())
            }),
        };
        selection.fields.iter().map(column).collect()
    }

    fn why_missing(&self, name: &[u8], selection: &Selection) -> Option<String> {
        let SampleRow { line, cells, .. } = self.row;
        let is_found =
            |field: &Field| matches!(field, Field::Name(_)) && field.column_among(cells, String::new).is_ok();
        let holds_name =
            |cell: &Vec<u8>| cell.split(|byte| USUAL_SEPARATORS.contains(byte)).any(|part| same_name(part, name));
        let is_quoted_name =
            |quote: char| cells.iter().any(|cell| same_name(cell.trim_with(|other| other == quote), name));
        let starts_with_name = |cell: &&Vec<u8>| {
            let mut words = cell.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
            words.next().is_some_and(|word| same_name(word, name))
        };
        if line.contains(&0) {
            Some(UNMARKED_UTF16.into())
        } else if let Some(lower) = self.below.iter().find(|lower| lower.cells.iter().any(holds_name)) {
            let is_surely_header = selection.fields.iter().any(is_found);
            Some(if is_surely_header {
                format!("text needs quotes, as in {}", quoted(name))
            } else {
                self.suggest_skip(lower)
            })
        } else if let Some(hint) = other_separator(self.syntax, line, cells.len()) {
            Some(hint)
        } else if is_quoted_name('"') {
            Some(USE_CSV.into())
        } else if is_quoted_name('\'') {
            Some("if ' encloses fields, add --quote \"'\"".into())
        } else if let Some(cell) = cells.iter().find(starts_with_name) {
            Some(format!("write a name with blanks or marks as col({})", quoted(cell.trim())))
        } else if let Some(problem) = require_utf8(line).err().filter(|_| !name.is_ascii()) {
            Some(problem)
        } else if line.starts_with(b"#") {
            Some(USE_COMMENT.into())
        } else if cells.iter().any(|cell| is_number(cell)) {
            Some("if the file has no header, use --no-header with numbers or --names".into())
        } else {
            None
        }
    }

    /// Where no name is looked up, nothing else would show that this row is not the header that it is taken for.
    fn check_unread(&self) -> Result<(), String> {
        let table = self.table;
        let SampleRow { line, cells, .. } = self.row;
        let shown = quoted(line);
        let columns = counted(cells.len(), "column");
        let is_wide = |lower: &&SampleRow| lower.cells.iter().filter(|cell| !cell.trim().is_empty()).count() > 1;
        if cells.iter().any(|cell| cell.contains(&0)) {
            return Err(format!("the header {shown} holds NUL; {UNMARKED_UTF16}"));
        }
        if let Some(hint) = other_separator(self.syntax, line, cells.len())
            && !table.separator_stated
            && self.syntax.separator() == table.syntax.separator()
        {
            return Err(format!(
                "the header {shown} has {columns}; {hint}; if that is meant, state the separator with -d"
            ));
        }
        if table.skip.is_none()
            && self.width().start() == &1
            && table.checks_width()
            && let Some(lower) = self.below.iter().find(is_wide)
        {
            return Err(format!("the header {shown} names one column; {}, or else --skip 0", self.suggest_skip(lower)));
        }
        if table.header == HeaderRow::Assumed && self.is_data() {
            return Err(format!(
                "the first row, {shown}, looks like data; say --no-header to keep it, or --header to drop it"
            ));
        }
        match &table.names {
            Some(names) if table.checks_width() && !self.width().contains(&names.len()) => {
                Err(format!("--names gives {}, but the header {shown} has {columns}", counted(names.len(), "name")))
            }
            _ => Ok(()),
        }
    }

    fn is_data(&self) -> bool {
        let cells = &self.row.cells;
        let is_named = |name: &String| cells.iter().any(|cell| same_name(name.as_bytes(), cell));
        !self.table.names.iter().flatten().any(is_named) && looks_like_data(cells, self.below)
    }

    /// The remedy if `lower` is the real header.
    fn suggest_skip(&self, lower: &SampleRow) -> String {
        if self.row.line.starts_with(b"#") {
            return USE_COMMENT.into();
        }
        let between = &self.text.bytes[..lower.row.start];
        let lines = self.lines_above + count_line_ends(between, self.syntax.line_end);
        format!("the header seems to be on line {}, below a title: add --skip {lines}", lines + 1)
    }
}
