//! The cutters of delimited rows: `fields`, `tsv` and `csv`.
//!
//! A [`Table`] is what the command line says. The top of each input adds to that, and the result is the
//! [`Layout`] by which its rows are cut.

mod aligned;
mod cut;
mod grid;
mod header;
mod hints;
mod rows;
mod shape;
mod syntax;
mod totals;

use std::ops::RangeInclusive;
use std::sync::Arc;

use bstr::ByteSlice;

use self::aligned::Alignment;
use self::cut::SuspectFirstFields;
use self::header::Header;
pub(super) use self::hints::keep_files_whole;
use self::rows::Row;
use self::syntax::Cells;
pub use self::syntax::{Dialect, Syntax};
use self::totals::TotalsCheck;
use super::expr::Field;
use super::heading::Schema;
use super::{Binding, InputState, Pass, Start, selection};
use crate::error::{Error, Result, quoted};
use crate::record::blocks::{Text, whole_lines};
use crate::record::context::BadData;

/// How many rows at the top of an input are looked at to judge its header.
const SAMPLE_ROWS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderRow {
    Absent,
    /// The cutter expects one, so a first row that looks like data is refused.
    Assumed,
    /// The user said that there is one.
    Stated,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub syntax: Syntax,
    /// The user chose the separator, so it is not doubted.
    pub separator_stated: bool,
    pub header: HeaderRow,
    /// Names that stand in for the header's.
    pub names: Option<Vec<String>>,
    /// Lines to drop at the top of each file. Once stated, no title is suspected.
    pub skip: Option<usize>,
    /// Rows to drop at the end of each file. Once stated, no total is suspected.
    pub skip_last: Option<usize>,
    /// Rows need not be as wide as the header.
    pub ragged: bool,
}

/// How the rows of one input are read.
pub(super) struct Layout<'m> {
    table: &'m Table,
    /// The table's syntax, with what the input has said or shown of its own.
    syntax: Syntax,
    /// The cells of the header; none if there is no header, or another piece of the file has it.
    header: Cells,
    /// How many fields the header allows a row.
    width: Option<RangeInclusive<usize>>,
    alignment: Option<Alignment>,
    first_fields: SuspectFirstFields,
    totals_check: Option<TotalsCheck>,
}

/// One of the first rows of an input that are not blank.
struct SampleRow<'a> {
    /// Its place in the text.
    row: Row,
    line: &'a [u8],
    cells: Cells,
}

impl Table {
    fn has_header(&self) -> bool {
        self.header != HeaderRow::Absent
    }

    /// Whether the first or the last lines of a file are not read like the others.
    pub(super) fn has_margins(&self) -> bool {
        self.has_header() || self.skip.unwrap_or(0) > 0 || self.skip_last.unwrap_or(0) > 0
    }

    pub(super) fn needs_whole_files(&self) -> bool {
        self.has_margins() || self.syntax.quote().is_some() || self.syntax.escape.is_some()
    }

    pub(super) fn columns(&self, fields: &[Field]) -> Result<Option<Vec<usize>>, String> {
        let names = self.names.as_deref().unwrap_or_default();
        let known = || match names {
            [] => "without --header or --names, fields have only numbers".to_owned(),
            _ => format!("--names gives {}", names.join(", ")),
        };
        let column = |field: &Field| match field {
            Field::Number(number) => Ok(Some(number - 1)),
            Field::Name(_) if self.has_header() && self.names.is_none() => Ok(None),
            Field::Name(_) => field.column_among(names, known).map(Some),
        };
        fields.iter().map(column).collect()
    }

    fn checks_width(&self) -> bool {
        // The last column of text that is aligned with blanks often has blanks of its own.
        !self.ragged && self.syntax.dialect != Dialect::Blanks
    }

    /// Whether a row has nothing in it. A spreadsheet saves such a row as separators alone.
    fn is_blank(&self, syntax: &Syntax, row: &[u8]) -> bool {
        match syntax.dialect {
            Dialect::Separated(_) if !self.has_header() => row.is_empty(),
            _ => row.iter().all(|byte| b" \t".contains(byte) || syntax.separator().contains(byte)),
        }
    }

    /// The length of `rows` without those that `--skip-last` would drop if no more came.
    fn without_footer(&self, syntax: &Syntax, rows: &[u8]) -> usize {
        match self.skip_last {
            None | Some(0) => rows.len(),
            Some(count) => syntax.without_last_rows(rows, count, |row| self.is_blank(syntax, row)),
        }
    }

    /// The length and the number of the lines at the start of `bytes` that `--skip` has yet to drop.
    fn skipped_lines(&self, pass: &Pass, bytes: &[u8], state: &InputState) -> (usize, usize) {
        let mut lines = self.syntax.line_end.lines(bytes);
        let count = lines.by_ref().take(self.lines_to_skip(pass, state)).count();
        (lines.position(), count)
    }

    fn lines_to_skip(&self, pass: &Pass, state: &InputState) -> usize {
        if pass.start == Start::Top { self.skip.unwrap_or(0) - state.skipped_lines } else { 0 }
    }

    /// The syntax of an input whose rows start at `start` of `bytes`, and where they start after any `sep=` line.
    fn own_syntax(&self, bytes: &[u8], mut start: usize) -> (Syntax, usize) {
        let mut syntax = self.syntax.clone();
        let mut lines = syntax.line_end.lines(&bytes[start..]);
        if let Some(stated) = lines.next().and_then(|line| self.stated_separator(line)) {
            start += lines.position();
            match &mut syntax.dialect {
                _ if self.separator_stated => {}
                Dialect::Quoted { separator, .. } => *separator = stated,
                dialect => *dialect = Dialect::Separated(vec![stated]),
            }
        }
        if syntax.quote().is_some() && syntax.separator() != b" " {
            // Below a header without such spaces, a single one is more likely data.
            let fewest_spaces = if self.has_header() { &[1, 2][..] } else { &[1] };
            let mut first_rows = self.sample(&syntax, bytes, start).zip(fewest_spaces);
            let is_padded = first_rows.any(|(first, &fewest)| syntax.pads_row(&bytes[first.row.start..], fewest));
            drop(first_rows);
            syntax.padded |= is_padded;
        }
        (syntax, start)
    }

    /// The separator, if `line` is the `sep=;` that Excel reads at the top of a file.
    fn stated_separator(&self, line: &[u8]) -> Option<u8> {
        let ([b'"', line @ .., b'"'] | line) = line;
        let (&separator, word) = line.split_last()?;
        let is_usable =
            !separator.is_ascii_alphanumeric() && ![self.syntax.quote(), self.syntax.escape].contains(&Some(separator));
        let is_export = self.has_header() || self.syntax.quote().is_some();
        (word.eq_ignore_ascii_case(b"sep=") && is_usable && is_export).then_some(separator)
    }

    /// The rows from `start` of `bytes` on that are not blank.
    fn sample<'a>(&self, syntax: &Syntax, bytes: &'a [u8], start: usize) -> impl Iterator<Item = SampleRow<'a>> {
        let rows = syntax.decoded_rows(&bytes[start..]).map(move |(row, cells)| {
            let row = Row { start: start + row.start, end: start + row.end, ..row };
            SampleRow { row, line: &bytes[row.start..row.end], cells }
        });
        rows.filter(|sample| !self.is_blank(syntax, sample.line))
    }

    pub(super) fn whole_records(&self, pass: &Pass, bytes: &[u8], state: &InputState) -> usize {
        let whole_rows = |syntax: &Syntax, rows: &[u8]| self.without_footer(syntax, &rows[..syntax.whole_rows(rows)]);
        if let Some(layout) = state.binding.as_ref().and_then(|binding| binding.layout.as_ref()) {
            return whole_rows(&layout.syntax, bytes);
        }
        let lines = &bytes[..whole_lines(bytes, self.syntax.line_end)];
        if self.lines_to_skip(pass, state) > 0 {
            // A title's quotes mean nothing, so it is kept apart from the rows.
            return self.skipped_lines(pass, lines, state).0;
        }
        let (syntax, start) = self.own_syntax(lines, 0);
        let length = start + whole_rows(&syntax, &lines[start..]);
        // A header is judged together with the row below it, which a pipe may not have brought yet.
        let has_first_row = self.sample(&syntax, &lines[..length], start).nth(self.has_header().into()).is_some();
        if has_first_row || bytes.len() > pass.mapper.options.read.max_record { length } else { 0 }
    }

    /// Reads what `text` has of the skipped lines and the header, and returns their length.
    pub(super) fn prepare<'m>(&'m self, pass: &Pass<'m>, text: &Text, state: &mut InputState<'m>) -> Result<usize> {
        let mut length = 0;
        if state.binding.is_none() {
            let (skipped, lines) = self.skipped_lines(pass, text.bytes, state);
            state.skipped_lines += lines;
            let top = if self.lines_to_skip(pass, state) == 0 {
                self.read_top(pass, text, skipped, state.skipped_lines - lines)?
            } else {
                None
            };
            length = top.as_ref().map_or(text.bytes.len(), |(_, length)| *length);
            state.binding = top.map(|(binding, _)| Arc::new(binding));
            pass.count_lines(&text.bytes[..length]);
        }
        if let Some(totals_check) =
            state.binding.as_ref().and_then(|binding| binding.layout.as_ref()?.totals_check.as_ref())
        {
            totals_check.expect(text);
        }
        if state.binding.is_none()
            && text.ends_input
            && state.skipped_lines > 0
            && (self.has_header() || self.lines_to_skip(pass, state) > 0)
        {
            let remedy =
                pass.mapper.options.whole_files_remedy.map(|remedy| format!("; if the file was split, add {remedy}"));
            let problem = "the input ends before the rows that --skip should lead to";
            return Err(Error::Failed(format!("{}: {problem}{}", text.origin.name, remedy.unwrap_or_default())));
        }
        Ok(length)
    }

    /// Works out the layout from the rows at `start` of `text`, and where the data begins. `None` if no row has come yet.
    fn read_top<'m>(
        &'m self,
        pass: &Pass<'m>,
        text: &Text,
        start: usize,
        lines_above: usize,
    ) -> Result<Option<(Binding<'m>, usize)>> {
        let top = start;
        let (syntax, mut start) = self.own_syntax(text.bytes, top);
        let reads_header = self.has_header() && pass.start == Start::Top;
        let end =
            if text.ends_input { start + self.without_footer(&syntax, &text.bytes[start..]) } else { text.bytes.len() };
        let sample: Vec<_> =
            self.sample(&syntax, &text.bytes[..end], start).take(if reads_header { SAMPLE_ROWS } else { 1 }).collect();
        let Some((first, below)) = sample.split_first() else { return Ok(None) };
        let mut width = None;
        let mut alignment = None;
        let names = self.names.as_deref().unwrap_or_default();
        let mut schema = Schema::numbered(names, if names.is_empty() { first.cells.len() } else { names.len() });
        let mut binding = if reads_header {
            let header = Header { table: self, syntax: &syntax, text, lines_above, row: first, below };
            if names.is_empty() {
                schema = Schema::numbered(&first.cells, header.filled_width());
            }
            let rest = &text.bytes[first.row.end..];
            let end = first.row.end + rest.find_byte(syntax.line_end.byte()).map_or(rest.len(), |end| end + 1);
            schema.header = [&text.bytes[top..start], &text.bytes[first.row.start..end]].concat();
            if !schema.header.ends_with(&[syntax.line_end.byte()]) {
                schema.header.push(syntax.line_end.byte());
            }
            start = end;
            let binding = header.bind(pass, &schema)?;
            width = self.checks_width().then(|| header.width());
            alignment = Alignment::of(&header, &binding).map_err(|problem| text.error_at(first.row.start, problem))?;
            binding
        } else if pass.start == Start::MidFile {
            self.check_piece(pass, text)?;
            width = self
                .names
                .as_ref()
                .filter(|_| self.has_header() && self.checks_width())
                .map(|names| names.len()..=names.len());
            pass.bind_by_cutter(text, &schema)?
        } else {
            self.check_separator(&syntax, text, first)?;
            pass.bind_by_cutter(text, &schema)?
        };
        if binding.selection.has_star && alignment.is_none() {
            // A field beyond those that `*` stands for would be lost.
            width = Some(width.map_or(1, |width| *width.start()).min(schema.every.len())..=schema.every.len());
        }
        let header = if reads_header { first.cells.clone() } else { Cells::new() };
        let first_fields = SuspectFirstFields::new(self, &syntax, &header);
        let totals_check =
            self.skip_last.is_none().then(|| TotalsCheck::new(pass, text, &binding, first.cells.len())).flatten();
        binding.layout = Some(Layout { table: self, syntax, header, width, alignment, first_fields, totals_check });
        Ok(Some((binding, start)))
    }

    /// Fails if the first row of a CSV file without a header has only another separator than ours.
    fn check_separator(&self, syntax: &Syntax, text: &Text, first: &SampleRow) -> Result<()> {
        if syntax.quote().is_some()
            && !self.separator_stated
            && first.cells.len() == 1
            && let Some(hint) = hints::other_separator(syntax, first.line, 1)
        {
            return Err(text.error_at(first.row.start, format!("the row {} is one field; {hint}", quoted(first.line))));
        }
        Ok(())
    }

    /// Fails if the rows of a piece from the middle of a file cannot be read without the rest.
    fn check_piece(&self, pass: &Pass, text: &Text) -> Result<()> {
        let options = &pass.mapper.options;
        let selection = selection::choose(&pass.mapper.selections, pass.path_of(text))?;
        let loss = match () {
            () if self.skip_last.unwrap_or(0) > 0 => "the file is split, so --skip-last cannot tell where it ends; ",
            () if !self.has_header() || self.names.is_some() => return Ok(()),
            () if selection.uses_names()
                || selection.has_star
                || self.checks_width() && options.bad_data == BadData::Skip =>
            {
                "this split starts after the header, so it cannot tell the columns; list them all with --names, or "
            }
            () if selection.with_file_column.is_some() => {
                "this split starts after the header, so it cannot tell whether file is a column; write file(), or "
            }
            () => return Ok(()),
        };
        Err(Error::Failed(format!("{loss}{}", hints::keep_files_whole(options))))
    }
}
