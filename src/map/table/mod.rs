//! The cutters of delimited rows: `fields` and `csv`.

mod header;
mod rows;

use bstr::ByteSlice;

use self::rows::{Quoting, Row, Rows, unquote, whole_quoted_rows};
use super::emit::Emitter;
use super::expr::Field;
use super::{Binding, InputState, NO_SPLITS, Pass};
use crate::error::{Error, Result, quoted};
use crate::os::lock;
use crate::record::blocks::{Text, whole_lines};
use crate::record::context::BadData;
use crate::record::scan::{LineEnd, has_lone_cr};

const USE_CSV: &str = "the csv cutter understands quotes, and takes -d too";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Cut at these bytes, which are not empty and hold no line end.
    Separated(Vec<u8>),
    /// Cut at runs of spaces and tabs.
    Blanks,
    /// RFC 4180, with this separator.
    Quoted(u8),
}

impl Dialect {
    fn separator(&self) -> &[u8] {
        match self {
            Self::Separated(bytes) => bytes,
            Self::Blanks => b" ",
            Self::Quoted(byte) => std::slice::from_ref(byte),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub dialect: Dialect,
    /// The user chose the separator, so it is not doubted.
    pub separator_stated: bool,
    pub header: bool,
    /// The user said that there is a header, so that is not doubted.
    pub header_stated: bool,
    /// Names that stand in for the header's.
    pub names: Option<Vec<String>>,
    /// Lines to drop at the top of each file. Once stated, no title is suspected.
    pub skip: Option<usize>,
    /// Rows need not be as wide as the header.
    pub ragged: bool,
}

impl Table {
    pub(super) fn has_preamble(&self) -> bool {
        self.header || self.skip.is_some_and(|lines| lines > 0)
    }

    pub(super) fn needs_whole_files(&self) -> bool {
        self.has_preamble() || matches!(self.dialect, Dialect::Quoted(_))
    }

    pub(super) fn columns(&self, fields: &[Field]) -> Result<Option<Vec<usize>>, String> {
        let names = self.names.as_deref().unwrap_or_default();
        let known = || match names {
            [] => "without --header or --names, fields have only numbers".to_owned(),
            _ => format!("--names gives {}", names.join(", ")),
        };
        let column = |field: &Field| match field {
            Field::Number(number) => Ok(Some(number - 1)),
            Field::Name(_) if self.header && self.names.is_none() => Ok(None),
            Field::Name(_) => field.column_among(names, known).map(Some),
        };
        fields.iter().map(column).collect()
    }

    fn lines_to_skip(&self, pass: &Pass, skipped: usize) -> usize {
        if pass.mid_file { 0 } else { self.skip.unwrap_or(0) - skipped }
    }

    pub(super) fn whole_records(&self, pass: &Pass, bytes: &[u8], state: &InputState) -> usize {
        let line_end = pass.line_end();
        match (&self.dialect, self.lines_to_skip(pass, state.skipped_lines)) {
            (Dialect::Quoted(separator), 0) => whole_quoted_rows(bytes, *separator, line_end),
            // A title's quotes mean nothing, so it is kept apart from the rows.
            (Dialect::Quoted(_), lines) => first_lines(&bytes[..whole_lines(bytes, line_end)], lines, line_end).0,
            _ => whole_lines(bytes, line_end),
        }
    }

    /// Reads what `text` has of the skipped lines and the header, and completes `binding` from them.
    /// Returns their length, and whether rows come next.
    pub(super) fn read_preamble(
        &self,
        pass: &Pass,
        text: &Text,
        skipped: &mut usize,
        binding: &mut Binding,
    ) -> Result<(usize, bool)> {
        if pass.mid_file {
            return self.continue_file(pass, binding).map(|()| (0, true));
        }
        let (mut length, lines) = first_lines(text.bytes, self.lines_to_skip(pass, *skipped), pass.line_end());
        *skipped += lines;
        let mut is_complete = self.lines_to_skip(pass, *skipped) == 0;
        if is_complete {
            let header = header::read(self, pass, text, length, binding)?;
            is_complete = header.is_some();
            length = header.unwrap_or(text.bytes.len());
        }
        let mut within_preamble = lock(&pass.mapper.within_preamble);
        if is_complete {
            within_preamble.remove(&text.origin.name);
        } else if *skipped > 0 {
            within_preamble.insert(text.origin.name.clone());
        }
        Ok((length, is_complete))
    }

    /// Checks that rows can be read without the header, which another split has.
    fn continue_file(&self, pass: &Pass, binding: &mut Binding) -> Result<()> {
        if !self.header {
            return Ok(());
        }
        let fields = &pass.mapper.selections[binding.selection].fields;
        let loss = match &self.names {
            Some(names) => {
                binding.width = self.checks_width().then_some((names.len(), names.len()));
                return Ok(());
            }
            None if fields.iter().any(|field| matches!(field, Field::Name(_))) => "the names of the columns",
            None if self.checks_width() && pass.mapper.options.bad_data == BadData::Skip => "which rows are bad",
            None => return Ok(()),
        };
        Err(Error::Failed(format!(
            "this split starts after the header, so it cannot tell {loss}; \
             list all columns with --names, or keep each file in one split with {NO_SPLITS}"
        )))
    }

    fn checks_width(&self) -> bool {
        // The last column of text that is aligned with blanks often has blanks of its own.
        !self.ragged && self.dialect != Dialect::Blanks
    }

    /// Whether a row has nothing in it. A spreadsheet saves such a row as separators alone.
    #[inline(always)]
    fn is_blank(&self, row: &[u8]) -> bool {
        let separator = self.dialect.separator();
        match self.dialect {
            Dialect::Separated(_) if !self.header => row.is_empty(),
            _ => row.iter().all(|byte| matches!(byte, b' ' | b'\t') || separator.iter().any(|part| part == byte)),
        }
    }

    pub(super) fn cut(&self, emitter: &mut Emitter) -> Result<()> {
        // One copy of the loop for each dialect, so that none pays for the others' rules.
        match self.dialect {
            Dialect::Separated(ref bytes) if bytes.len() == 1 => self.cut_rows(emitter),
            Dialect::Quoted(_) => self.cut_rows(emitter),
            _ => self.cut_rows(emitter),
        }
    }

    #[inline(always)]
    fn cut_rows(&self, emitter: &mut Emitter) -> Result<()> {
        let (text, line_end) = (emitter.text.bytes, emitter.pass.line_end());
        let needed = emitter.binding.columns.iter().max().map_or(0, |column| column + 1);
        let (fewest, most) = emitter.binding.width.unwrap_or((0, usize::MAX));
        let fewest = fewest.max(needed);
        let tabs_separate = matches!(&self.dialect, Dialect::Separated(bytes) if bytes == b"\t");
        let plain = if (tabs_separate || self.dialect == Dialect::Blanks) && line_end == LineEnd::Newline {
            !has_lone_cr(text)
        } else {
            emitter.lines_are_plain()
        };

        let mut rows = Rows::new(text, &self.dialect, line_end);
        if emitter.binding.width.is_none() {
            rows.stop_after(needed);
        }
        // The last place takes all the fields that are not needed.
        let fields = &mut vec![&text[..0]; needed + 1][..];
        while let Some(row) = rows.next(|index, field| fields[index.min(needed)] = field) {
            let bytes = &text[row.start..row.end];
            if self.is_blank(bytes) {
                continue;
            }
            let is_regular = row.quoting == Quoting::default() && (fewest..=most).contains(&row.fields);
            if !is_regular && !self.accept(emitter, row, fewest, most)? {
                continue;
            }
            if row.quoting.doubled || row.quoting.multiline {
                emitter.quoted_row(row.start, fields, unquote)?;
            } else {
                emitter.row(row.start, fields, plain)?;
            }
        }
        Ok(())
    }

    /// Whether an unusual row can be used; if not, it is rejected.
    #[inline(never)]
    fn accept(&self, emitter: &Emitter, row: Row, fewest: usize, most: usize) -> Result<bool> {
        let bytes = &emitter.text.bytes[row.start..row.end];
        check_quotes(emitter.pass, emitter.text, row)?;
        let surplus = row.fields.saturating_sub(most);
        let separator = self.dialect.separator();
        let surplus_is_empty = bytes.rchunks(separator.len()).take_while(|&end| end == separator).count() >= surplus;
        if !row.quoting.overrun && row.fields >= fewest && surplus_is_empty {
            return Ok(true);
        }
        let problem = || {
            if row.quoting.overrun {
                return overrun(bytes);
            }
            let has =
                format!("the row {} has {} field{}", quoted(bytes), row.fields, if row.fields == 1 { "" } else { "s" });
            let needed = emitter.binding.columns.iter().max().map_or(0, |column| column + 1);
            let cause = match header::other_separator(self, bytes, row.fields) {
                Some(hint) => hint,
                None if !matches!(self.dialect, Dialect::Quoted(_)) && bytes.contains(&b'"') => USE_CSV.into(),
                None if surplus > 0 && most == 1 => "if a title stands above the header, add --skip 1".into(),
                None if surplus > 0 && separator == b"," => {
                    "a comma in a value, such as a decimal comma, needs quotes; --ragged allows any width".into()
                }
                None if row.fields < needed => "every row needs the fields that are used".into(),
                None => "--ragged allows any width".into(),
            };
            match surplus {
                _ if row.fields < needed => format!("{has}, too few for field {needed}; {cause}"),
                0 => format!("{has}, but the header has {fewest}; {cause}"),
                _ => format!("{has}, but the header has {most}; {cause}"),
            }
        };
        emitter.reject(row.start, problem).map(|()| false)
    }
}

/// Fails where quotes leave it unclear which lines are rows, as skipping could then lose any number of them.
fn check_quotes(pass: &Pass, text: &Text, row: Row) -> Result<()> {
    let bytes = &text.bytes[row.start..row.end];
    let Quoting { multiline, stray, overrun: is_overrun, unclosed, .. } = row.quoting;
    let keep_whole = || format!("keep each file in one split with {NO_SPLITS}");
    let problem = if pass.mid_file && (stray || is_overrun || unclosed) {
        format!("this split may start or end inside a quoted row, at {}; {}", quoted(bytes), keep_whole())
    } else if unclosed && pass.mapper.options.in_task {
        format!("a quote in {} is not closed within this split; close it, or {}", quoted(bytes), keep_whole())
    } else if unclosed {
        format!(
            "a quote in {} is never closed; close it, or use the fields cutter, which ignores quotes",
            quoted(bytes)
        )
    } else if is_overrun && multiline {
        overrun(bytes)
    } else {
        return Ok(());
    };
    Err(text.error_at(row.start, problem))
}

fn overrun(row: &[u8]) -> String {
    let remedy = match [b';', b'\t', b'|', b','].into_iter().find(|&byte| row.contains_str([b'"', byte])) {
        Some(byte) if byte != b',' => header::suggest_separator(byte),
        _ => "a quote within quotes must be doubled".into(),
    };
    format!("text follows a closing quote in {}; {remedy}", quoted(row))
}

/// The length and the number of the first `count` lines of `bytes`, or of all if there are fewer.
fn first_lines(bytes: &[u8], count: usize, line_end: LineEnd) -> (usize, usize) {
    let mut lines = line_end.lines(bytes);
    let found = lines.by_ref().take(count).count();
    (lines.position(), found)
}
