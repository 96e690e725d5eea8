//! Reads a header, and explains one that is not what it should be.

use bstr::ByteSlice;
use itertools::Itertools;

use super::rows::Rows;
use super::{Dialect, Table, USE_CSV, check_quotes, overrun};
use crate::decimal::Decimal;
use crate::error::{Result, quoted};
use crate::map::expr::{Field, listed, same_name};
use crate::map::{Binding, Pass};
use crate::record::blocks::{Text, count_line_ends};

/// How many rows below a doubtful header are searched for the real one.
const TITLE_ROWS: usize = 30;
const UNMARKED_UTF16: &str = "the file looks like UTF-16 without a byte-order mark; save it as UTF-8";

/// Reads the header at `start` of `text` into `binding`. Returns where the rows begin, or `None`
/// if the header is still to come.
pub fn read(table: &Table, pass: &Pass, text: &Text, start: usize, binding: &mut Binding) -> Result<Option<usize>> {
    if !table.header && !matches!(table.dialect, Dialect::Quoted(_)) {
        return Ok(Some(start));
    }
    let rest = &text.bytes[start..];
    let mut rows = Rows::new(rest, &table.dialect, pass.line_end());
    let first = std::iter::from_fn(|| rows.next_owned()).find(|(row, _)| !table.is_blank(&rest[row.start..row.end]));
    let Some((mut row, cells)) = first else { return Ok(if table.header { None } else { Some(start) }) };
    let length = rows.position();
    let line = &rest[row.start..row.end];
    let below = std::iter::from_fn(|| rows.next_owned()).take(TITLE_ROWS).map(|(lower, cells)| {
        (table.skip.unwrap_or(0) + count_line_ends(&rest[..lower.start], pass.line_end()), cells)
    });
    (row.start, row.end) = (start + row.start, start + row.end);
    let fail = |problem| text.error_at(row.start, problem);

    if !table.header {
        let doubt = other_separator(table, line, cells.len()).filter(|_| cells.len() == 1 && !table.separator_stated);
        return doubt
            .map_or(Ok(Some(start)), |hint| Err(fail(format!("the row {} is one field; {hint}", quoted(line)))));
    }
    check_quotes(pass, text, row)?;
    if row.quoting.overrun {
        return Err(fail(overrun(line)));
    }
    let fields = &pass.mapper.selections[binding.selection].fields;
    let header = Header { table, line, cells };
    if table.names.is_some() || !fields.iter().any(|field| matches!(field, Field::Name(_))) {
        header.check_unread(below).map_err(fail)?;
    } else {
        binding.columns = header.columns(fields, below).map_err(fail)?;
    }
    binding.width = table.checks_width().then_some((header.named_width(), header.cells.len()));
    Ok(Some(start + length))
}

/// A row below the header: how many lines stand above it, and its cells.
type Lower = (usize, Vec<Vec<u8>>);

struct Header<'a> {
    table: &'a Table,
    line: &'a [u8],
    cells: Vec<Vec<u8>>,
}

impl Header<'_> {
    /// The number of columns, less those without a name at the end.
    fn named_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn columns(&self, fields: &[Field], mut below: impl Iterator<Item = Lower>) -> Result<Vec<usize>, String> {
        let has_name =
            |field: &Field| matches!(field, Field::Name(_)) && field.column_among(&self.cells, String::new).is_ok();
        let is_surely_header = fields.iter().any(has_name);
        let mut column = |field: &Field| match field {
            Field::Number(number) => Ok(number - 1),
            Field::Name(_) => field.column_among(&self.cells, || {
                let known = format!("the columns are {}", listed(&self.cells));
                let cause = self.why_missing(field.to_string().as_bytes(), is_surely_header, &mut below);
                cause.map_or(known.clone(), |cause| format!("{known}; {cause}"))
            }),
        };
        fields.iter().map(&mut column).collect()
    }

    fn why_missing(
        &self,
        name: &[u8],
        is_surely_header: bool,
        mut below: impl Iterator<Item = Lower>,
    ) -> Option<String> {
        let holds_name = |cell: &[u8]| cell.split(|byte| b",;\t|".contains(byte)).any(|part| same_name(part, name));
        let starts_with_name = |cell: &&Vec<u8>| {
            cell.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
                .next()
                .is_some_and(|s| same_name(s, name))
        };
        if self.line.contains(&0) {
            Some(UNMARKED_UTF16.into())
        } else if let Some((above, _)) = below.find(|(_, cells)| cells.iter().any(|cell| holds_name(cell))) {
            Some(if is_surely_header {
                format!("text needs quotes, as in {}", quoted(name))
            } else {
                suggest_skip(above)
            })
        } else if let Some(hint) = other_separator(self.table, self.line, self.cells.len()) {
            Some(hint)
        } else if self.cells.iter().any(|cell| cell.starts_with(b"\"") && same_name(cell.trim_with(|c| c == '"'), name))
        {
            Some(USE_CSV.into())
        } else if let Some(cell) = self.cells.iter().find(starts_with_name) {
            Some(format!("write a name with blanks or marks as col({})", quoted(cell.trim())))
        } else if self.cells.iter().any(|cell| is_number(cell)) {
            Some("if the file has no header, use --no-header with numbers or --names".into())
        } else {
            None
        }
    }

    /// Where no name is looked up, nothing else would show that this row is not the header that it is taken for.
    fn check_unread(&self, mut below: impl Iterator<Item = Lower>) -> Result<(), String> {
        let Self { table, line, cells } = self;
        let filled = |cells: &[Vec<u8>]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        let shown = quoted(line);
        if cells.iter().any(|cell| cell.contains(&0)) {
            return Err(format!("the header {shown} holds NUL; {UNMARKED_UTF16}"));
        }
        if let Some(hint) = other_separator(table, line, cells.len()).filter(|_| !table.separator_stated) {
            let plural = if cells.len() == 1 { "" } else { "s" };
            let remedy = "if that is meant, state the separator with -d";
            return Err(format!("the header {shown} has {} column{plural}; {hint}; {remedy}", cells.len()));
        }
        if table.skip.is_none()
            && self.named_width() == 1
            && table.checks_width()
            && let Some((above, _)) = below.find(|(_, cells)| filled(cells) > 1)
        {
            return Err(format!("the header {shown} names one column; {}, or else --skip 0", suggest_skip(above)));
        }
        let Some(names) = &table.names else { return Ok(()) };
        let is_named = names.iter().zip(cells).any(|(name, cell)| same_name(name.as_bytes(), cell));
        if !table.header_stated && !is_named && cells.iter().any(|cell| is_number(cell)) {
            Err(format!("the first row, {shown}, looks like data; say --no-header to keep it, or --header to drop it"))
        } else if table.checks_width() && !(self.named_width()..=cells.len()).contains(&names.len()) {
            Err(format!("--names gives {} names, but the header {shown} has {} columns", names.len(), cells.len()))
        } else {
            Ok(())
        }
    }
}

fn is_number(cell: &[u8]) -> bool {
    Decimal::parse(cell).is_ok()
}

fn suggest_skip(lines: usize) -> String {
    format!("the header seems to be on line {}, below a title: add --skip {lines}", lines + 1)
}

pub fn suggest_separator(byte: u8) -> String {
    format!("the separator seems to be {}: add -d '{}'", quoted(&[byte]), byte.escape_ascii())
}

/// A hint at the usual separator that would cut `line` into most fields, if that is more than `fields`.
pub fn other_separator(table: &Table, line: &[u8], fields: usize) -> Option<String> {
    let counts = line.split_str("\"").step_by(2).flatten().copied().filter(|byte| b",;\t|".contains(byte)).counts();
    let is_other = |byte: &u8| match &table.dialect {
        Dialect::Blanks => *byte != b'\t',
        dialect => !dialect.separator().contains(byte),
    };
    let (byte, count) =
        counts.into_iter().filter(|(byte, _)| is_other(byte)).max_by_key(|&(byte, count)| (count, byte))?;
    (count >= fields).then(|| suggest_separator(byte))
}
