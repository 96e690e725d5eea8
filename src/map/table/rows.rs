//! Cuts delimited text into rows of fields, in one scan.

use memchr::{memchr, memchr2, memrchr};

use super::Dialect;
use crate::os::simd::append;
use crate::record::blocks::whole_lines;
use crate::record::scan::{LineEnd, Marks};

const QUOTE: u8 = b'"';

/// Where a row lies, and what was met in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    pub start: usize,
    /// Before its line end.
    pub end: usize,
    pub fields: usize,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quoting {
    /// A quoted field holds a doubled quote.
    pub doubled: bool,
    /// A quoted field holds a line end.
    pub multiline: bool,
    /// A field that does not start with a quote holds one, which is then an ordinary byte.
    pub stray: bool,
    /// A field goes on after its closing quote.
    pub overrun: bool,
    /// The text ended within quotes.
    pub unclosed: bool,
}

pub struct Rows<'a, 'd> {
    text: &'a [u8],
    dialect: &'d Dialect,
    line_end: LineEnd,
    /// The first byte of a separator.
    separator: u8,
    /// Line ends, separators, and a dialect's other byte: the quote, or the second kind of blank.
    marks: Marks<'a, 3>,
    position: usize,
    /// After this many fields, the rest of a line is passed over uncounted.
    enough: usize,
}

impl<'a, 'd> Rows<'a, 'd> {
    pub fn new(text: &'a [u8], dialect: &'d Dialect, line_end: LineEnd) -> Self {
        let (separator, other) = match dialect {
            Dialect::Separated(bytes) => (bytes[0], bytes[0]),
            Dialect::Blanks => (b' ', b'\t'),
            Dialect::Quoted(byte) => (*byte, QUOTE),
        };
        let marks = Marks::new(text, [line_end.byte(), separator, other]);
        Self { text, dialect, line_end, separator, marks, position: 0, enough: usize::MAX }
    }

    /// Allows rows to be counted only as far as `needed` fields, where no quote can hide a line end.
    pub fn stop_after(&mut self, needed: usize) {
        if !matches!(self.dialect, Dialect::Quoted(_)) {
            // Popping a few more marks is cheaper than starting a search for the line's end.
            self.enough = needed + 4;
        }
    }

    /// The offset of the next row.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Calls `field` with the index and bytes of each field of the next row; a quoted one lacks its outer quotes.
    #[inline(always)]
    pub fn next(&mut self, mut field: impl FnMut(usize, &'a [u8])) -> Option<Row> {
        let text = self.text;
        let lf = self.line_end.byte();
        if self.position >= text.len() {
            return None;
        }
        let mut row = Row { start: self.position, ..Row::default() };
        // Where the field starts, and where its quotes close if it has any.
        let (mut start, mut closing) = (row.start, None);
        loop {
            let (mark, byte) = self.marks.next().map_or((text.len(), lf), |mark| (mark, text[mark]));
            let is_last = byte == lf;
            let mut next_start = mark + 1;
            match self.dialect {
                Dialect::Quoted(_) if byte != self.separator && !is_last => {
                    if mark == start {
                        closing = Some(self.pass_quoted(&mut row.quoting));
                    } else {
                        row.quoting.stray = true;
                    }
                    continue;
                }
                Dialect::Separated(bytes) if bytes.len() > 1 && !is_last => {
                    if mark < start || !text[mark..].starts_with(bytes) {
                        continue;
                    }
                    next_start = mark + bytes.len();
                }
                _ => {}
            }
            let end = if is_last { start + self.line_end.trim(&text[start..mark]).len() } else { mark };
            if let Some(closing) = closing.take() {
                row.quoting.overrun |= closing + 1 < end;
                field(row.fields, &text[start + 1..closing]);
                row.fields += 1;
            } else if !matches!(self.dialect, Dialect::Blanks) || end > start {
                field(row.fields, &text[start..end]);
                row.fields += 1;
            }
            start = next_start;
            if is_last {
                row.end = end;
                self.position = text.len().min(mark + 1);
                return Some(row);
            }
            if row.fields == self.enough {
                self.marks.skip_to(memchr(lf, &text[start..]).map_or(text.len(), |length| start + length));
            }
        }
    }

    /// The position of the quote that closes a field, or else the end of the text.
    #[inline(always)]
    fn pass_quoted(&mut self, quoting: &mut Quoting) -> usize {
        while let Some(mark) = self.marks.next() {
            if self.text[mark] != QUOTE {
                quoting.multiline |= self.text[mark] != self.separator;
            } else if self.text.get(mark + 1) == Some(&QUOTE) {
                quoting.doubled = true;
                self.marks.next();
            } else {
                return mark;
            }
        }
        quoting.unclosed = true;
        self.text.len()
    }

    /// The next row with all its fields, decoded.
    pub fn next_owned(&mut self) -> Option<(Row, Vec<Vec<u8>>)> {
        let (text, is_quoted) = (self.text, matches!(self.dialect, Dialect::Quoted(_)));
        let mut fields = Vec::new();
        let row = self.next(|_, field| {
            let mut bytes = Vec::new();
            if is_quoted && text[..field.as_ptr().addr() - text.as_ptr().addr()].ends_with(&[QUOTE]) {
                unquote(field, &mut bytes);
            } else {
                bytes.extend_from_slice(field);
            }
            fields.push(bytes);
        })?;
        Some((row, fields))
    }
}

/// Decodes what stood between a field's quotes. CRLF becomes LF, as it does on its way through Hadoop.
pub fn unquote(mut field: &[u8], out: &mut Vec<u8>) {
    while let Some(found) = memchr2(QUOTE, b'\r', field) {
        let is_pair = matches!(field[found..], [QUOTE, QUOTE, ..] | [b'\r', b'\n', ..]);
        let kept = found + usize::from(is_pair);
        append(out, &field[..found]);
        out.push(field[kept]);
        field = &field[kept + 1..];
    }
    append(out, field);
}

/// The length of the whole CSV rows at the start of `bytes`, which start with a row.
///
/// Threads wait for this, so it reads only from the last place that is sure to lie outside quotes.
pub fn whole_quoted_rows(bytes: &[u8], separator: u8, line_end: LineEnd) -> usize {
    let lines = &bytes[..whole_lines(bytes, line_end)];
    let lf = line_end.byte();
    let starts_field = |position: usize| position == 0 || [separator, lf].contains(&lines[position - 1]);
    let last_row_end = |from: usize| {
        let mut end = None;
        // Where the unquoted stretch under way began, or `None` within quotes.
        let mut outside = Some(from);
        let mut quotes = memchr::memchr_iter(QUOTE, &lines[from..]).map(|quote| from + quote).peekable();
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
    while let Some(last) = memrchr(QUOTE, &lines[..before]) {
        before = last - lines[..last].iter().rev().take_while(|&&byte| byte == QUOTE).count();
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

    fn rows(text: &str, dialect: &Dialect) -> Vec<(Row, Vec<Vec<u8>>)> {
        let mut rows = Rows::new(text.as_bytes(), dialect, LineEnd::Newline);
        std::iter::from_fn(|| rows.next_owned()).collect()
    }

    proptest! {
        #[test]
        fn written_csv_reads_back(table in prop::collection::vec(prop::collection::vec("[a,\"\n ]{0,30}", 2..5), 0..9)) {
            let write = |field: &String| match field.contains([',', '"', '\n']) {
                true => format!("\"{}\"", field.replace('"', "\"\"")),
                false => field.clone(),
            };
            let text: String = table.iter().map(|row| row.iter().map(write).collect::<Vec<_>>().join(",") + "\r\n").collect();
            let read = rows(&text, &Dialect::Quoted(b','));
            let text_of = |fields: Vec<Vec<u8>>| fields.into_iter().map(|field| String::from_utf8(field).unwrap()).collect();
            prop_assert_eq!(read.into_iter().map(|(_, fields)| text_of(fields)).collect::<Vec<Vec<_>>>(), table);
        }

        #[test]
        fn a_block_ends_after_the_last_whole_row(text in "[a,\"\"\n\r]{0,40}") {
            // One more byte makes a row of whatever is unfinished.
            let extended = format!("{text}a");
            let unfinished = rows(&extended, &Dialect::Quoted(b',')).last().unwrap().0;
            prop_assert_eq!(whole_quoted_rows(text.as_bytes(), b',', LineEnd::Newline), unfinished.start);
        }

        #[test]
        fn unquoted_dialects_split_as_the_standard_library_does(line in "[a: \t]{1,150}") {
            let fields = |dialect| rows(&line, &dialect).remove(0).1;
            prop_assert_eq!(fields(Dialect::Separated("::".into())), line.split("::").map(Vec::from).collect::<Vec<_>>());
            prop_assert_eq!(fields(Dialect::Blanks), line.split_whitespace().map(Vec::from).collect::<Vec<_>>());
        }
    }
}
