//! Hands the rows of a text to the emitter, and deals with the few that are not plain data.

use std::ops::{Range, RangeInclusive};

use bstr::ByteSlice;
use itertools::Itertools;

use super::grid::{Grid, WINDOW};
use super::hints::{self, ROW_NAMES, USE_COMMENT, USE_CSV, counted};
use super::rows::{Quoting, Row, Rows};
use super::totals::{LastRow, Sums, add_cell};
use super::{Cells, Dialect, Layout, Syntax, Table};
use crate::error::{Result, quoted};
use crate::map::emit::{Emitter, Fields, RowBatch};
use crate::map::expr::{FieldColumns, same_name};
use crate::os::simd::{contains_any, widest};
use crate::record::Counter;
use crate::record::blocks::UTF8_MARK;
use crate::record::columns::Cells::Texts;
use crate::record::scan::{LineEnd, has_lone_cr};

/// The first fields of the rows that may not be data: blank rows, and the top of a file that `cat` has joined on.
///
/// For each first byte there is a bit for each length, so that one look-up clears nearly every row.
pub struct SuspectFirstFields(Box<[u64; 256]>);

impl SuspectFirstFields {
    pub fn new(table: &Table, syntax: &Syntax, header: &Cells) -> Self {
        let mut lengths = Box::new([0; 256]);
        // A quote hides what the field starts with.
        syntax.quote().into_iter().chain([UTF8_MARK[0]]).for_each(|first| lengths[usize::from(first)] = u64::MAX);
        for blank in b" \t".iter().chain(syntax.separator()).filter(|&&byte| table.is_blank(syntax, &[byte])) {
            lengths[usize::from(*blank)] = u64::MAX;
        }
        let names = header.iter().flat_map(|name| [name, name.trim()]);
        let separator_lines =
            [&b"sep="[..], b"sep=;"].into_iter().filter(|_| table.stated_separator(b"sep=;").is_some());
        for field in names.chain(separator_lines).filter(|field| !field.is_empty()) {
            for first in [field[0].to_ascii_lowercase(), field[0].to_ascii_uppercase()] {
                lengths[usize::from(first)] |= 1 << (field.len() % 64);
            }
        }
        Self(lengths)
    }

    #[inline(always)]
    fn may_have_any<'a>(&self, fields: impl Iterator<Item = &'a [u8]>) -> bool {
        widest(
            #[inline(always)]
            move |_| {
                let mut has_suspect = false;
                for field in fields {
                    has_suspect |= self.may_have(field);
                }
                has_suspect
            },
        )
    }

    #[inline(always)]
    fn may_have(&self, field: &[u8]) -> bool {
        field.first().is_none_or(|&first| self.0[usize::from(first)] >> (field.len() % 64) & 1 != 0)
    }
}

/// Some rows of a text that have been cut.
struct Stretch {
    end: usize,
    /// Where the last row that was used starts.
    last_used: Option<usize>,
    /// How many lines they take, if that is known.
    lines: Option<usize>,
}

/// What becomes of an unusual row.
enum Verdict {
    Use,
    Drop,
    /// It starts with a byte-order mark, after which it must be cut again.
    Marked,
}

impl Layout<'_> {
    pub fn cut(&self, emitter: &mut Emitter) -> Result<()> {
        let (pass, text) = (emitter.pass, emitter.text);
        let length =
            if text.ends_input { self.table.without_footer(&self.syntax, text.bytes) } else { text.bytes.len() };
        let rows = &text.bytes[..length];
        let mut sums =
            self.totals_check.as_ref().map(|totals_check| totals_check.blank_sums(pass, text)).unwrap_or_default();
        let mut grid = self.grid();
        let mut start = 0;
        let mut last = None;
        while start < rows.len() {
            let stretch = match &mut grid {
                Some(grid) => match self.cut_grid(grid, rows, start, emitter, &mut sums)? {
                    Some(stretch) => stretch,
                    None => self.cut_rows(rows, start..rows.len().min(start + WINDOW), emitter, &mut sums)?,
                },
                None => self.cut_rows(rows, 0..rows.len(), emitter, &mut sums)?,
            };
            match stretch.lines {
                Some(lines) => pass.context.count(Counter::MapInputRecords, lines),
                None => pass.count_lines(&rows[start..stretch.end.min(length)]),
            }
            start = stretch.end;
            last = stretch.last_used.or(last);
        }
        pass.count_lines(&text.bytes[length..]);
        if last.is_some() && emitter.selection.filter.is_some() {
            pass.context.evidence().found(&whole_row(emitter));
        }
        let Some(totals_check) = &self.totals_check else { return Ok(()) };
        let last = last.map(|start| {
            let (row, cells) = self.syntax.decoded_rows(&rows[start..]).next()?;
            let row = LastRow { line: rows[start..][..row.end].to_vec(), cells };
            (row.is_labelled_total() && !emitter.excludes(&row.cells)).then_some(row)
        });
        totals_check.enter(pass, text, sums, last)
    }

    /// A grid for this table, if its syntax is simple enough.
    fn grid<'a>(&self) -> Option<Grid<'a>> {
        let is_simple = self.syntax.is_basic() && self.syntax.line_end == LineEnd::Newline;
        match (self.syntax.separator(), &self.syntax.dialect) {
            (_, Dialect::Blanks) => None,
            (&[separator], _) if is_simple => Some(Grid::new(separator, self.syntax.quote())),
            _ => None,
        }
    }

    /// Hands over the rows from `start` of `text` as columns, unless one of them needs a closer look.
    fn cut_grid<'a>(
        &self,
        grid: &mut Grid<'a>,
        text: &'a [u8],
        start: usize,
        emitter: &mut Emitter<'a, '_>,
        sums: &mut Sums,
    ) -> Result<Option<Stretch>> {
        if !grid.read(&text[start..]) || !self.allowed_width(needed_fields(emitter)).contains(&grid.width()) {
            return Ok(None);
        }
        if self.has_doubtful_row(grid) {
            return Ok(None);
        }
        let fields = emitter.binding.columns.iter().map(|&column| grid.column(column)).collect_vec();
        let specials = [self.syntax.quote().unwrap_or(b'\t'), b'\t', b'\n'];
        let suspects = fields.iter().filter(|column| column.may_have_specials);
        if suspects.flat_map(|column| &column.cells).any(|cell| contains_any(specials, cell)) {
            return Ok(None);
        }
        let rows = grid.rows();
        let raw_rows = (0..if emitter.selection.keeps_rows() { rows } else { 0 }).map(|row| grid.line(row));
        emitter.columns(RowBatch {
            columns: FieldColumns { rows, fields: &fields.iter().map(|it| Texts(&it.cells)).collect_vec() },
            raw_rows: &raw_rows.collect_vec(),
            known: Fields::Plain,
            position_of: &|row| start + grid.start(row),
        })?;
        for (column, sum) in sums.iter_mut().filter(|(column, _)| *column < grid.width()) {
            grid.column(*column).cells.into_iter().for_each(|cell| add_cell(sum, cell));
        }
        let lines = grid.has_a_line_for_each_row().then_some(rows);
        Ok(Some(Stretch { end: start + grid.start(rows), last_used: Some(start + grid.start(rows - 1)), lines }))
    }

    /// Whether a row of `grid` may be no data.
    fn has_doubtful_row(&self, grid: &Grid) -> bool {
        // Most first fields are cleared as they stand. Only a last field can end in a CR.
        if grid.width() > 1 && !self.first_fields.may_have_any(grid.raw_column(0)) {
            return false;
        }
        grid.column(0).cells.into_iter().enumerate().any(|(row, field)| {
            self.first_fields.may_have(field) && (self.may_be_header(field) || !self.is_row(grid.line(row)))
        })
    }

    /// Hands over, one by one, the rows of `text` that start within `range`.
    fn cut_rows<'a>(
        &self,
        text: &'a [u8],
        range: Range<usize>,
        emitter: &mut Emitter<'a, '_>,
        sums: &mut Sums,
    ) -> Result<Stretch> {
        // A copy of the loop for the usual kind of table, so that it does not pay for the others' rules.
        match self.syntax.is_basic() {
            true => self.cut_each_row::<true>(text, range, emitter, sums),
            false => self.cut_each_row::<false>(text, range, emitter, sums),
        }
    }

    fn cut_each_row<'a, const BASIC: bool>(
        &self,
        text: &'a [u8],
        range: Range<usize>,
        emitter: &mut Emitter<'a, '_>,
        sums: &mut Sums,
    ) -> Result<Stretch> {
        let needed = needed_fields(emitter);
        let (fewest, most) = match &self.alignment {
            Some(alignment) => (alignment.width().max(needed), alignment.width()),
            None => self.allowed_width(needed).into_inner(),
        };
        let cuts_at_tabs =
            self.syntax.dialect == Dialect::Blanks || self.syntax.dialect == Dialect::Separated(vec![b'\t']);
        let plain = if cuts_at_tabs && self.syntax.line_end == LineEnd::Newline {
            !has_lone_cr(&text[range.clone()])
        } else {
            emitter.is_plain(&text[range.clone()])
        };

        let kept = sums.iter().map(|(column, _)| column + 1).fold(needed.max(1), usize::max);
        let mut rows = Rows::new(text, &self.syntax);
        rows.skip_to(range.start);
        if most == usize::MAX {
            rows.stop_after(kept);
        }
        // The last place takes all the fields that are not kept.
        let fields = &mut vec![&text[..0]; kept + 1][..];
        let mut last = usize::MAX;
        while rows.position() < range.end
            && let Some(row) = rows.next::<BASIC>(|index, field| fields[index.min(kept)] = field)
        {
            let is_usual = row.quoting == Quoting::default()
                && (fewest..=most).contains(&row.fields)
                && !self.first_fields.may_have(fields[0]);
            emitter.raw_row = &text[row.start..row.end];
            if is_usual {
                emitter.row(row.start, fields, Fields::plain_if(plain && row.end <= range.end))?;
            } else {
                match self.examine(emitter, row, fields[0])? {
                    Verdict::Use => self.emit_unusual(emitter, row, fields)?,
                    Verdict::Drop => continue,
                    Verdict::Marked => {
                        rows.skip_to(row.start + UTF8_MARK.len());
                        continue;
                    }
                }
            }
            for (column, sum) in sums.iter_mut().filter(|(column, _)| *column < row.fields) {
                add_cell(sum, fields[*column]);
            }
            last = row.start;
        }
        Ok(Stretch { end: rows.position(), last_used: (last != usize::MAX).then_some(last), lines: None })
    }

    /// Whether a short row is filled up with empty fields.
    fn pads_rows(&self, emitter: &Emitter) -> bool {
        self.table.ragged && emitter.selection.has_star
    }

    fn allowed_width(&self, needed: usize) -> RangeInclusive<usize> {
        let (fewest, most) = self.width.clone().map_or((1, usize::MAX), RangeInclusive::into_inner);
        fewest.max(needed)..=most
    }

    #[inline(never)]
    fn emit_unusual<'a>(&self, emitter: &mut Emitter<'a, '_>, row: Row, fields: &mut [&'a [u8]]) -> Result<()> {
        let text = emitter.text;
        fields.iter_mut().skip(row.fields).for_each(|field| *field = &text.bytes[row.end..row.end]);
        if let Some(alignment) = self.alignment.as_ref().filter(|alignment| alignment.takes_rest) {
            let last = &mut fields[alignment.width() - 1];
            *last = text.bytes[text.position_of(last)..row.end].trim_ascii_end();
        }
        if row.quoting.escaped || row.quoting.multiline {
            let escaping = emitter.pass.mapper.options.escaping;
            emitter.encoded_row(row.start, fields, |field, out| self.syntax.decode(text.bytes, field, escaping, out))
        } else {
            emitter.row(row.start, fields, Fields::Unchecked)
        }
    }

    /// Decides on a row that may not be plain data, and rejects it if it is bad.
    #[inline(never)]
    fn examine(&self, emitter: &mut Emitter, row: Row, first_field: &[u8]) -> Result<Verdict> {
        let text = emitter.text;
        let line = &text.bytes[row.start..row.end];
        if line.starts_with(&UTF8_MARK) {
            return Ok(Verdict::Marked);
        }
        if !self.is_row(line) {
            return Ok(Verdict::Drop);
        }
        hints::check_quotes(emitter.pass, text, row)?;
        if self.may_be_header(first_field) && self.repeats_header(emitter, row)? {
            return Ok(Verdict::Drop);
        }
        if row.quoting.overrun {
            return emitter.reject(row.start, || hints::overrun(line)).map(|()| Verdict::Drop);
        }
        let needed = if self.pads_rows(emitter) { 1 } else { needed_fields(emitter) };
        let width = self.allowed_width(needed);
        let misalignment = match &self.alignment {
            Some(alignment) if !self.table.ragged && row.fields != alignment.width() => {
                alignment.check(line, needed).err()
            }
            _ => None,
        };
        if misalignment.is_none()
            && row.fields >= *width.start()
            && self.ends_in_empty_fields(line, row.fields.saturating_sub(*width.end()))
        {
            return Ok(Verdict::Use);
        }
        let is_short = misalignment.is_none() && row.fields < *width.start();
        let problem = || misalignment.unwrap_or_else(|| self.wrong_width(line, row.fields, needed));
        // In a row that is too wide, any field but the first may have moved.
        let known_fields = if is_short { row.fields } else { 1 };
        if emitter.selection.filter.is_none() || !emitter.excludes(&self.syntax.cells(line)[..known_fields]) {
            emitter.reject(row.start, problem)?;
        } else if hints::other_separator(&self.syntax, line, row.fields).is_some() {
            // With the wrong separator, `--where` would leave out every row in silence.
            emitter
                .pass
                .context
                .evidence()
                .missed(&whole_row(emitter), || text.error_at(row.start, problem()).to_string());
        }
        Ok(Verdict::Drop)
    }

    /// Whether `line` is neither blank nor the top of a file that `cat` has joined on, apart from its header.
    fn is_row(&self, line: &[u8]) -> bool {
        !line.starts_with(&UTF8_MARK)
            && !self.table.is_blank(&self.syntax, line)
            && self.table.stated_separator(line).is_none()
    }

    fn may_be_header(&self, first_field: &[u8]) -> bool {
        match first_field {
            [] => self.header.first().is_some_and(Vec::is_empty),
            _ => self.first_fields.may_have(first_field) && self.header.iter().any(|name| same_name(name, first_field)),
        }
    }

    fn ends_in_empty_fields(&self, line: &[u8], count: usize) -> bool {
        let without_field = |line, _| {
            let line: &[u8] = if self.syntax.padded { <[u8]>::trim_ascii_end(line) } else { line };
            line.strip_suffix(self.syntax.separator())
        };
        (0..count).try_fold(line, without_field).is_some()
    }

    /// Whether `row` is the header of another file with the same columns. Fails if it is one with other columns.
    fn repeats_header(&self, emitter: &mut Emitter, row: Row) -> Result<bool> {
        let text = emitter.text;
        let line = &text.bytes[row.start..row.end];
        let cells = self.syntax.cells(line);
        let [own, header] = [&cells, &self.header].map(|cells| {
            let named = cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
            cells[..named].iter().map(|cell| cell.trim()).collect_vec()
        });
        let is_marked = text.bytes[..row.start].ends_with(&UTF8_MARK);
        let is_same = own == header
            || is_marked && own.len() == header.len() && own.iter().zip(&header).all(|(a, b)| same_name(a, b));
        if is_same && (is_marked || header.len() > 1) {
            return Ok(true);
        }
        // Single letters are as likely to be data as names.
        let has_all_names = own.len() > 1
            && header.iter().any(|name| name.len() > 1)
            && header.iter().all(|name| own.iter().any(|cell| same_name(cell, name)));
        let problem = if is_same && !emitter.excludes(&cells) {
            format!(
                "this row, {0}, may be data or the header of a joined file; --where '$1!={0}' drops it",
                quoted(own[0])
            )
        } else if !is_same && (is_marked || has_all_names) {
            format!(
                "the row {} seems to be the header of a joined file, but differs from the first; give mr-map the files themselves",
                quoted(line)
            )
        } else {
            return Ok(false);
        };
        let remedy = "if it is data, use --no-header --skip 1, with numbers or --names";
        Err(text.error_at(row.start, format!("{problem}; {remedy}")))
    }

    fn wrong_width(&self, line: &[u8], fields: usize, needed: usize) -> String {
        let (fewest, most) = self.allowed_width(needed).into_inner();
        let cause = match hints::other_separator(&self.syntax, line, fields) {
            _ if line.starts_with(b"#") => USE_COMMENT.into(),
            Some(hint) => hint,
            None if self.syntax.quote().is_none() && line.contains(&b'"') => USE_CSV.into(),
            None if fields > most && (self.header.is_empty() || self.table.ragged) => {
                let has = format!("the row {} has {}", quoted(line), counted(fields, "field"));
                return format!("{has}, but there are columns for only {most}; name them all with --names");
            }
            None if fields > most && most == 1 => {
                format!("if a title stands above the header, add --skip 1; {ROW_NAMES}")
            }
            None if fields > most => {
                let comma = "a comma in a value, such as a decimal comma, needs quotes";
                let causes =
                    [(self.syntax.separator() == b",").then_some(comma), (fields == most + 1).then_some(ROW_NAMES)];
                causes.into_iter().flatten().chain(["--ragged allows any width"]).join("; ")
            }
            None if fields < needed => "--where can leave out such rows, and --skip-last a footer".into(),
            None => "--ragged allows any width, and --skip-last drops a footer".into(),
        };
        let has = format!("the row {} has {}", quoted(line), counted(fields, "field"));
        if fields < needed {
            format!("{has}, too few for field {needed}; {cause}")
        } else {
            format!("{has}, but the header has {}; {cause}", if fields > most { most } else { fewest })
        }
    }
}

/// How many fields a row must have for the selection.
fn needed_fields(emitter: &Emitter) -> usize {
    emitter.binding.columns.iter().max().map_or(0, |column| column + 1)
}

/// The subject of evidence that the separator is right.
fn whole_row(emitter: &Emitter) -> String {
    format!("a row with all its fields{}", emitter.selection.side_suffix())
}
