//! How a table is written, and what follows from that for whole rows and single fields.

use std::collections::VecDeque;
use std::iter;

use bstr::ByteSlice;
use memchr::{memchr3, memrchr};

use super::rows::{Row, Rows};
use crate::map::Escaping;
use crate::os::simd::append;
use crate::record::blocks::whole_lines;
use crate::record::scan::LineEnd;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Cut at these bytes, which are not empty and hold no line end.
    Separated(Vec<u8>),
    /// Cut at runs of spaces and tabs.
    Blanks,
    /// RFC 4180, with these two bytes for its comma and its quote.
    Quoted { separator: u8, quote: u8 },
}

/// How a table is written.
#[derive(Clone, Debug)]
pub struct Syntax {
    pub dialect: Dialect,
    pub line_end: LineEnd,
    /// Makes data of the separator, quote, line end or escape that follows it.
    pub escape: Option<u8>,
    /// What the lines that are not rows start with.
    pub comment: Option<Vec<u8>>,
    /// The spaces after a separator are not part of the next field.
    pub padded: bool,
}

impl Syntax {
    pub fn separator(&self) -> &[u8] {
        match &self.dialect {
            Dialect::Separated(bytes) => bytes,
            Dialect::Blanks => b" ",
            Dialect::Quoted { separator, .. } => std::slice::from_ref(separator),
        }
    }

    pub fn quote(&self) -> Option<u8> {
        if let Dialect::Quoted { quote, .. } = self.dialect { Some(quote) } else { None }
    }

    /// Whether the dialect is all there is to it.
    pub fn is_basic(&self) -> bool {
        self.escape.is_none() && self.comment.is_none() && !self.padded
    }

    /// The length of the whole rows at the start of `bytes`, which start with a row.
    pub fn whole_rows(&self, bytes: &[u8]) -> usize {
        let lines = &bytes[..whole_lines(bytes, self.line_end)];
        if let Dialect::Quoted { separator, quote } = self.dialect
            && self.is_basic()
        {
            return whole_quoted_rows(lines, separator, quote, self.line_end.byte());
        }
        if ![self.quote(), self.escape].into_iter().flatten().any(|byte| lines.contains(&byte)) {
            return lines.len();
        }
        // A row that takes in the last line end as data goes on in what is still to come.
        self.rows(lines).find(|row| row.end == lines.len()).map_or(lines.len(), |unfinished| unfinished.start)
    }

    /// The length of `bytes` without their last `count` rows, which is at least one. Blank rows count only above one that is not.
    pub fn without_last_rows(&self, bytes: &[u8], count: usize, is_blank: impl Fn(&[u8]) -> bool) -> usize {
        let mut last_starts = VecDeque::new();
        let mut length = 0;
        for row in self.rows(bytes) {
            if last_starts.len() == count {
                last_starts.pop_front();
            }
            last_starts.push_back(row.start);
            // Quotes that are never closed may hide any number of rows, so the cutter has to see them.
            if row.quoting.unclosed && bytes[row.start..].trim_end().contains(&self.line_end.byte()) {
                return bytes.len();
            }
            if !is_blank(&bytes[row.start..row.end]) {
                length = last_starts[0];
            }
        }
        length
    }

    fn rows(&self, text: &[u8]) -> impl Iterator<Item = Row> {
        let mut rows = Rows::new(text, self);
        iter::from_fn(move || rows.next::<false>(|_, _| {}))
    }

    /// The rows of `text`, each with all its fields decoded.
    pub fn decoded_rows(&self, text: &[u8]) -> impl Iterator<Item = (Row, Cells)> {
        let mut rows = Rows::new(text, self);
        iter::from_fn(move || {
            let mut cells = Cells::new();
            let row = rows
                .next::<false>(|_, field| self.decode(text, field, Escaping::Backslash, cells.push_mut(Vec::new())))?;
            Some((row, cells))
        })
    }

    /// The decoded fields of the row that `text` starts with.
    pub fn cells(&self, text: &[u8]) -> Cells {
        self.decoded_rows(text).next().unwrap_or_default().1
    }

    /// Whether a space stands after each separator of the row that `text` starts with, and there are `fewest` of them.
    pub fn pads_row(&self, text: &[u8], fewest: usize) -> bool {
        let padded = Self { padded: true, ..self.clone() };
        let mut spaces = Vec::new();
        Rows::new(text, &padded).next::<false>(|index, field| {
            let before = before(text, field);
            let before = before.strip_suffix(self.quote().as_slice()).unwrap_or(before);
            if index > 0 && (!field.is_empty() || before.ends_with(b" ")) {
                spaces.push(before.ends_with(b" "));
            }
        });
        spaces.len() >= fewest && !spaces.contains(&false)
    }

    /// Appends what `field`, a slice of `text`, stands for. In a record, CRLF becomes LF, as it does on its way through Hadoop.
    pub fn decode(&self, text: &[u8], mut field: &[u8], escaping: Escaping, out: &mut Vec<u8>) {
        let quote = self.quote().filter(|&quote| before(text, field).ends_with(&[quote]));
        let is_special = |byte: u8| {
            [self.quote(), self.escape].contains(&Some(byte))
                || byte == self.separator()[0]
                || byte == self.line_end.byte()
        };
        let is_prefix = |first: u8, second: u8| match (first, second) {
            (b'\r', b'\n') => quote.is_some() && escaping != Escaping::Lossless,
            _ if Some(first) == self.escape => is_special(second),
            _ => Some(first) == quote && second == first,
        };
        while let Some(found) = memchr3(quote.unwrap_or(b'\r'), self.escape.unwrap_or(b'\r'), b'\r', field) {
            let kept = found + usize::from(field.get(found + 1).is_some_and(|&next| is_prefix(field[found], next)));
            append(out, &field[..found]);
            out.push(field[kept]);
            field = &field[kept + 1..];
        }
        append(out, field);
    }
}

/// What precedes `field` in `text`, of which it is a slice.
fn before<'a>(text: &'a [u8], field: &[u8]) -> &'a [u8] {
    &text[..field.as_ptr().addr() - text.as_ptr().addr()]
}

/// The fields of a row, decoded.
pub type Cells = Vec<Vec<u8>>;

/// The length of the whole CSV rows at the start of `lines`, which start with a row.
///
/// Threads wait for this, so it reads only from the last place that is sure to lie outside quotes.
fn whole_quoted_rows(lines: &[u8], separator: u8, quote_mark: u8, lf: u8) -> usize {
    let starts_field = |position: usize| position == 0 || [separator, lf].contains(&lines[position - 1]);
    let last_row_end = |from: usize| {
        let mut end = None;
        // Where the unquoted stretch under way began, or `None` within quotes.
        let mut outside = Some(from);
        let mut quotes = memchr::memchr_iter(quote_mark, &lines[from..]).map(|quote| from + quote).peekable();
        while let Some(quote) = quotes.next() {
            match outside {
                Some(start) if starts_field(quote) => {
                    end = memrchr(lf, &lines[start..quote]).map(|mark| start + mark + 1).or(end);
                    outside = None;
                }
                None if quotes.next_if_eq(&(quote + 1)).is_none() => outside = Some(quote + 1),
                _ => {}
            }
        }
        if outside.is_some() { Some(lines.len()) } else { end }
    };

    // An odd run of quotes in the middle of a field either closes it or is stray: outside, either way.
    let mut before = lines.len();
    while let Some(last) = memrchr(quote_mark, &lines[..before]) {
        before = last - lines[..last].iter().rev().take_while(|&&byte| byte == quote_mark).count();
        if (last - before).is_multiple_of(2) && !starts_field(before) {
            return last_row_end(last + 1).or_else(|| last_row_end(0)).unwrap_or(0);
        }
    }
    last_row_end(before).or_else(|| last_row_end(0)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CSV: Dialect = Dialect::Quoted { separator: b',', quote: b'"' };

    fn syntax(dialect: Dialect) -> Syntax {
        Syntax { dialect, line_end: LineEnd::Newline, escape: None, comment: None, padded: false }
    }

    fn any_csv() -> impl Strategy<Value = Syntax> {
        any::<[bool; 3]>().prop_map(|[escapes, comments, padded]| Syntax {
            escape: escapes.then_some(b'\\'),
            comment: comments.then(|| "#".into()),
            padded,
            ..syntax(CSV)
        })
    }

    fn rows(text: &str, syntax: &Syntax) -> Vec<(Row, Cells)> {
        syntax.decoded_rows(text.as_bytes()).collect()
    }

    proptest! {
        #[test]
        fn written_csv_reads_back(
            table in prop::collection::vec(prop::collection::vec("[a,\"\n #\\\\]{0,30}", 2..5), 0..9),
            syntax in any_csv(),
        ) {
            let write = |field: &String| match field.contains([',', '"', '\n', '#', '\\']) || field.starts_with(' ') {
                true if syntax.escape.is_some() => format!("\"{}\"", field.replace('\\', "\\\\").replace('"', "\\\"")),
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field.clone(),
            };
            let separator = if syntax.padded { ", " } else { "," };
            let end = if syntax.comment.is_some() { "\r\n# a,\"b\\\n" } else { "\r\n" };
            let text: String = table.iter().map(|row| row.iter().map(write).collect::<Vec<_>>().join(separator) + end).collect();
            let read = rows(&text, &syntax);
            let text_of = |fields: Vec<Vec<u8>>| fields.into_iter().map(|field| String::from_utf8(field).unwrap()).collect();
            prop_assert_eq!(read.into_iter().map(|(_, fields)| text_of(fields)).collect::<Vec<Vec<_>>>(), table);
        }

        #[test]
        fn a_block_ends_after_the_last_whole_row(text in "[a,\"\"\n\r \\\\]{0,40}", syntax in any_csv()) {
            // One more byte makes a row of whatever is unfinished.
            let unfinished = rows(&format!("{text}a"), &syntax).last().unwrap().0;
            prop_assert_eq!(syntax.whole_rows(text.as_bytes()), unfinished.start);
        }

        #[test]
        fn unquoted_dialects_split_as_the_standard_library_does(line in "[a: \t]{1,150}") {
            let fields = |dialect| rows(&line, &syntax(dialect)).remove(0).1;
            prop_assert_eq!(fields(Dialect::Separated("::".into())), line.split("::").map(Vec::from).collect::<Vec<_>>());
            prop_assert_eq!(fields(Dialect::Blanks), line.split_whitespace().map(Vec::from).collect::<Vec<_>>());
        }
    }
}
