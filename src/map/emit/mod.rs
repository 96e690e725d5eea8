//! Turns a cutter's rows into records.

mod columns;
mod expand;
mod memo;
mod tally;

use std::cell::Cell;

use bstr::ByteSlice;
use memchr::{memchr, memchr2};

use self::columns::Gathered;
pub use self::columns::RowBatch;
use self::tally::Tally;
use super::expr::{Evaluator, Expr, Problem, Sighting};
use super::json::value::write_on_one_line;
use super::json::{STRING_MARK, needs_mark};
use super::{Binding, Cutter, Escaping, Pass, Selection};
use crate::error::{Result, quoted};
use crate::os::simd::{append, contains_any};
use crate::record::blocks::Text;
use crate::record::cell;
use crate::record::context::BadData;
use crate::record::scan::{LineEnd, has_lone_cr};
use crate::record::{Batcher, Counter, Record, Sink};

/// A whole key or value that needs no building.
#[derive(Clone, Copy)]
enum Direct<'a> {
    Column(usize),
    Constant(&'a [u8]),
}

impl<'a> Direct<'a> {
    fn of(tag: Option<&'a [u8]>, items: &'a [Expr], binding: &'a Binding) -> Option<Self> {
        let constant = match (tag, items) {
            (tag, []) => tag.unwrap_or_default(),
            (None, [Expr::Field(field)]) => return Some(Self::Column(binding.columns[*field])),
            (None, [Expr::Text(text) | Expr::Folder(text) | Expr::Number(_, text)]) => text,
            (None, [Expr::File]) => &binding.file,
            _ => return None,
        };
        is_plain(constant).then_some(Self::Constant(constant))
    }

    #[inline(always)]
    fn get(self, row: &[&'a [u8]]) -> &'a [u8] {
        match self {
            Self::Column(column) => row[column],
            Self::Constant(bytes) => bytes,
        }
    }
}

/// Whether `bytes` need no escape.
#[inline]
pub fn is_plain(bytes: &[u8]) -> bool {
    !contains_any(*b"\t\n\r", bytes)
}

/// What is known of the fields of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fields {
    /// None needs an escape.
    Plain,
    Unchecked,
}

impl Fields {
    pub fn plain_if(holds: bool) -> Self {
        if holds { Self::Plain } else { Self::Unchecked }
    }
}

/// Applies one input's selection to the rows of one text.
///
/// A row comes with its position in the text, and with what is known of its [`Fields`].
pub struct Emitter<'a, 's> {
    pub pass: &'a Pass<'a>,
    pub binding: &'a Binding<'a>,
    pub selection: &'a Selection,
    pub text: &'s Text<'a>,
    /// The row at hand as it came. A cutter sets it before it hands over the fields.
    pub raw_row: &'a [u8],
    direct: Option<[Direct<'a>; 2]>,
    takes_columns: bool,
    gathered: Gathered<'a>,
    memos: Vec<memo::Memo>,
    pub evaluator: Evaluator<'a>,
    batch: Batcher<'a, 's>,
    decoded: DecodedRow,
    /// `--where` has left out a row, which therefore was not bad.
    has_filtered: bool,
    /// `--skip-bad` has skipped a row.
    has_skipped: bool,
}

/// The fields of a row that could not stay slices of the text.
#[derive(Default)]
struct DecodedRow {
    bytes: Vec<u8>,
    /// Where each field starts in `bytes`, and then where the last one ends.
    bounds: Vec<usize>,
}

impl<'a, 's> Emitter<'a, 's> {
    pub fn new(pass: &'a Pass, binding: &'a Binding, text: &'s Text<'a>, sink: &'s mut dyn Sink) -> Self {
        let selection = &*binding.selection;
        let options = &pass.mapper.options;
        let direct =
            match (Direct::of(None, &selection.keys, binding), Direct::of(selection.tag(), &selection.values, binding))
            {
                // A record of two constants has no slice of the text by which a message could find its line.
                (Some(Direct::Constant(_)), Some(Direct::Constant(_))) => None,
                // Each field must be searched for the separator.
                _ if options.separator != b"\t" => None,
                _ if selection.filter.is_some() || selection.keeps_rows() || !selection.expansions.is_empty() => None,
                (key, value) => key.zip(value).map(Into::into),
            };
        let evaluator = Evaluator::new(&selection.fields, &binding.file, options.read.max_record)
            .with_room(selection.expansions.len(), selection.parts.len());
        let batch = Batcher::new(text, sink);
        Self {
            pass,
            binding,
            selection,
            text,
            raw_row: b"",
            direct,
            takes_columns: columns::suit(binding, options),
            gathered: Gathered::default(),
            memos: Vec::new(),
            evaluator,
            batch,
            decoded: DecodedRow::default(),
            has_filtered: false,
            has_skipped: false,
        }
    }

    /// Whether each of these `lines` can be written as it is.
    pub fn is_plain(&self, lines: &[u8]) -> bool {
        match self.pass.line_end() {
            LineEnd::Nul => is_plain(lines),
            _ => memchr2(b'\t', b'\r', lines)
                .is_none_or(|first| memchr(b'\t', &lines[first..]).is_none() && !has_lone_cr(&lines[first..])),
        }
    }

    /// If each plain row makes a record of its first field and a constant: the constant, and where to put those.
    pub fn tally(&mut self) -> Option<Tally<'_, 'a, 's>> {
        match self.direct {
            Some([Direct::Column(0), Direct::Constant(value)]) => Some(Tally::new(value, self.text, &mut self.batch)),
            _ => None,
        }
    }

    /// Takes a row whose fields are slices of the text.
    #[inline(always)]
    pub fn row(&mut self, position: usize, row: &[&'a [u8]], known: Fields) -> Result<()> {
        let columns = &self.binding.columns;
        let field = |field: usize| row[columns[field]];
        if let Some([key, value]) = self.direct {
            let record = Record { key: key.get(row), value: value.get(row) };
            if known == Fields::Plain || is_plain(record.key) && is_plain(record.value) {
                return self.batch.push(record);
            }
        } else if self.takes_columns && (known == Fields::Plain || columns.iter().all(|&column| is_plain(row[column])))
        {
            return self.gather(position, row);
        }
        self.build(position, field, known)
    }

    /// Takes a row of JSON values. Those that follow a `"` are strings, and are first passed through `decode`.
    pub fn quoted_row(&mut self, position: usize, row: &[&[u8]], decode: fn(&[u8], &mut Vec<u8>)) -> Result<()> {
        let text = self.text;
        let is_string = |value: &[u8]| text.bytes[..text.position_of(value)].ends_with(b"\"");
        let is_collection = |&field: &usize| matches!(row[field], [b'[' | b'{', ..]) && !is_string(row[field]);
        self.evaluator.collections.extend((0..self.binding.columns.len()).filter(is_collection));
        self.evaluator.strings.extend((0..self.binding.columns.len()).filter(|&field| is_string(row[field])));
        self.encoded_row(position, row, |value, out| {
            if is_string(value) { decode(value, out) } else { write_on_one_line(value, out) }
        })?;
        self.evaluator.collections.clear();
        self.evaluator.strings.clear();
        Ok(())
    }

    /// Takes a row whose fields are what `decode` appends for each.
    pub fn encoded_row(&mut self, position: usize, row: &[&[u8]], decode: impl Fn(&[u8], &mut Vec<u8>)) -> Result<()> {
        let DecodedRow { mut bytes, mut bounds } = std::mem::take(&mut self.decoded);
        bytes.clear();
        bounds.clear();
        bounds.push(0);
        for &column in &self.binding.columns {
            decode(row[column], &mut bytes);
            bounds.push(bytes.len());
        }
        self.build(position, |field| &bytes[bounds[field]..bounds[field + 1]], Fields::Unchecked)?;
        self.decoded = DecodedRow { bytes, bounds };
        Ok(())
    }

    /// Whether `--where` leaves out a row of which only the first `cells` are known, whatever the others are.
    pub fn excludes(&mut self, cells: &[Vec<u8>]) -> bool {
        let Selection { filter: Some(filter), may_be_empty, .. } = self.selection else { return false };
        let columns = &self.binding.columns;
        let needs_others = Cell::new(false);
        let field = |field: usize| {
            let cell = cells.get(columns[field]);
            needs_others.update(|needs| needs || cell.is_none() && !may_be_empty.contains(&field));
            cell.map_or(&[][..], Vec::as_slice)
        };
        self.evaluator.test(filter, &field) == Ok(false) && !needs_others.get()
    }

    /// Takes a row that lives anywhere, as a function from the selection's fields to their bytes.
    #[inline(never)]
    pub fn build<'r>(&mut self, position: usize, field: impl Fn(usize) -> &'r [u8], known: Fields) -> Result<()> {
        self.send_gathered()?;
        if !self.passes(&self.selection.filter, position, &field)? {
            Ok(())
        } else if self.selection.expansions.is_empty() {
            self.write(position, &field, known)
        } else {
            self.expand(0, position, &field, known)
        }
    }

    #[inline(always)]
    fn write<'r>(&mut self, position: usize, field: &impl Fn(usize) -> &'r [u8], known: Fields) -> Result<()> {
        match self.write_record(field, known) {
            Ok(()) => self.batch.push_built(position),
            Err(problem) => {
                self.batch.built.abandon();
                self.reject(position, || problem)
            }
        }
    }

    /// Stops at bad data, or counts it under `--skip-bad`.
    #[cold]
    pub fn reject(&mut self, position: usize, problem: impl FnOnce() -> String) -> Result<()> {
        if self.pass.mapper.options.bad_data == BadData::Stop {
            // An earlier row may be bad too.
            self.send_gathered()?;
            return Err(self.text.error_at(position, format!("{} (--skip-bad skips such records)", problem())));
        }
        self.pass.context.count(Counter::BadRecordsSkipped, 1);
        if !std::mem::replace(&mut self.has_skipped, true) {
            self.pass.context.evidence().missed(&good_row(self.selection), || {
                let first = self.text.error_at(position, problem());
                format!("--skip-bad skipped every record{}, such as {first}", self.selection.side_suffix())
            });
        }
        Ok(())
    }

    /// Returns how many records were written.
    pub fn finish(mut self) -> Result<usize> {
        self.send_gathered()?;
        self.report_sightings();
        let written = self.batch.finish()?;
        if self.pass.mapper.options.bad_data == BadData::Skip && (written > 0 || self.has_filtered) {
            self.pass.context.evidence().found(&good_row(self.selection));
        }
        Ok(written)
    }

    /// Notes what has turned up, since what never does shows a mistake in the command.
    fn report_sightings(&self) {
        let evidence = self.pass.context.evidence();
        let report = |sighting: &Sighting, subject: &str, problem: &dyn Fn(String) -> String| {
            let subject = || format!("{subject}{}", self.selection.side_suffix());
            match sighting {
                Sighting::None => {}
                Sighting::Found => evidence.found(&subject()),
                Sighting::MissedIn(text) => evidence.missed(&subject(), || problem(quoted(text))),
            }
        };
        for (name, sighting) in self.selection.parts.iter().zip(&self.evaluator.sightings) {
            let problem = |json| format!("no record has the member {name:?}; it was looked for in {json}");
            report(sighting, &format!("the member {name}"), &problem);
        }
        report(&self.evaluator.times, "a time that is no number of a day", &|number| {
            format!(
                "all times, such as {number}, look like a spreadsheet's numbers of days; \
                 write (time-25569)*86400 for those, or time+0 for seconds since 1970"
            )
        });
    }

    fn passes<'r>(
        &mut self,
        filter: &Option<Expr>,
        position: usize,
        field: &dyn Fn(usize) -> &'r [u8],
    ) -> Result<bool> {
        let Some(filter) = filter else { return Ok(true) };
        match self.evaluator.test(filter, field) {
            Ok(is_wanted) => {
                self.has_filtered |= !is_wanted;
                Ok(is_wanted)
            }
            Err(problem) => self.reject(position, || problem).map(|()| false),
        }
    }

    #[inline(always)]
    fn write_record<'r>(&mut self, field: &impl Fn(usize) -> &'r [u8], known: Fields) -> Result<(), Problem> {
        let Selection { keys, values, .. } = self.selection;
        let (key_types, value_types) = self.binding.shows_type.split_at(keys.len());
        self.write_items(None, keys, key_types, field, known)?;
        self.batch.built.end_key();
        self.write_items(self.selection.tag(), values, value_types, field, known)?;
        if self.selection.keeps_rows() {
            let write = if matches!(self.pass.mapper.cutter, Cutter::Json) { write_on_one_line } else { write_as_is };
            write(self.raw_row, &mut self.batch.built.bytes);
        }
        self.batch.built.end_value();
        Ok(())
    }

    #[inline(always)]
    fn write_items<'r>(
        &mut self,
        tag: Option<&[u8]>,
        items: &[Expr],
        shows_type: &[bool],
        field: &impl Fn(usize) -> &'r [u8],
        known: Fields,
    ) -> Result<(), Problem> {
        let options = &self.pass.mapper.options;
        let out = &mut self.batch.built.bytes;
        if let Some(tag) = tag {
            append(out, tag);
        }
        for (index, item) in items.iter().enumerate() {
            if index > 0 || tag.is_some() {
                append(out, &options.separator);
            }
            let start = out.len();
            match item {
                Expr::Field(index) => append(out, field(*index)),
                Expr::Number(_, text) => append(out, text),
                _ => self.evaluator.write(item, field, out)?,
            }
            if !(known == Fields::Plain && matches!(item, Expr::Field(_) | Expr::Number(..)) || is_plain(&out[start..]))
            {
                escape(out, start, options.escaping);
            }
            if options.escaping == Escaping::Lossless {
                if shows_type[index] && needs_mark(&out[start..]) && self.evaluator.is_string(item, field)? {
                    out.push(STRING_MARK);
                }
            } else if options.separator != b"\t" || options.read.line_end == LineEnd::Nul {
                refuse_separators(out, start, &options.separator, options.read.line_end)?;
            }
        }
        Ok(())
    }
}

fn write_as_is(bytes: &[u8], out: &mut Vec<u8>) {
    append(out, bytes);
}

/// The subject of evidence that `--skip-bad` has left something.
fn good_row(selection: &Selection) -> String {
    format!("a record that mr-map could use{}", selection.side_suffix())
}

/// Escapes the tabs and line ends in `out[start..]`.
fn escape(out: &mut Vec<u8>, start: usize, escaping: Escaping) {
    match escaping {
        Escaping::Backslash => spell_out(out, start),
        Escaping::Lossless => cell::escape(&out.split_off(start), out),
    }
}

/// Works from the back, so that nothing is allocated.
fn spell_out(out: &mut Vec<u8>, start: usize) {
    let letter = |byte| match byte {
        b'\t' => Some(b't'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        _ => None,
    };
    let old_end = out.len();
    let mut end = old_end + out[start..].iter().filter(|&&byte| letter(byte).is_some()).count();
    out.resize(end, 0);
    for index in (start..old_end).rev() {
        let byte = out[index];
        end -= 1;
        out[end] = letter(byte).unwrap_or(byte);
        if letter(byte).is_some() {
            end -= 1;
            out[end] = b'\\';
        }
    }
}

/// Fails if the field at `out[start..]` would not be read back as one field. Only a tab has an escape.
fn refuse_separators(out: &mut Vec<u8>, start: usize, separator: &[u8], line_end: LineEnd) -> Result<(), Problem> {
    let length = out.len() - start;
    // The end of the field and the start of the next separator may spell a separator too.
    out.extend_from_slice(separator);
    let is_cut_short = out[start..].find(separator) != Some(length);
    out.truncate(start + length);
    let field = &out[start..];
    if is_cut_short {
        let cause = format!("the output separator is {}", quoted(separator));
        Err(format!("{} cannot be one field, as {cause}; choose another with -t", quoted(field)))
    } else if line_end == LineEnd::Nul && field.contains(&0) {
        Err(format!("{} holds a NUL, which would end the record; leave out -z", quoted(field)))
    } else {
        Ok(())
    }
}
