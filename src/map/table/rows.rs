//! Cuts delimited text into rows of fields, in one scan.

use memchr::memchr;

use super::{Dialect, Syntax};
use crate::record::scan::{LineEnd, Marks};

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
    /// A field holds a doubled quote or an escape.
    pub escaped: bool,
    /// A quoted field holds a line end.
    pub multiline: bool,
    /// A field that does not start with a quote holds one, which is then an ordinary byte.
    pub stray: bool,
    /// A field goes on after its closing quote.
    pub overrun: bool,
    /// The text ended within quotes.
    pub unclosed: bool,
}

pub struct Rows<'a, 's> {
    text: &'a [u8],
    syntax: &'s Syntax,
    line_end: LineEnd,
    /// The first byte of a separator.
    separator: u8,
    /// The quote, or the second kind of blank, or else the separator again.
    other: u8,
    /// Line ends, separators and the `other` byte.
    marks: Marks<'a, 3>,
    position: usize,
    /// After this many fields, the rest of a line is passed over uncounted.
    enough: usize,
}

impl<'a, 's> Rows<'a, 's> {
    #[inline(always)]
    pub fn new(text: &'a [u8], syntax: &'s Syntax) -> Self {
        let (separator, other) = match &syntax.dialect {
            Dialect::Separated(bytes) => (bytes[0], bytes[0]),
            Dialect::Blanks => (b' ', b'\t'),
            Dialect::Quoted { separator, quote } => (*separator, *quote),
        };
        let line_end = syntax.line_end;
        let marks = Marks::new(text, [line_end.byte(), separator, other]);
        Self { text, syntax, line_end, separator, other, marks, position: 0, enough: usize::MAX }
    }

    /// Allows rows to be counted only as far as `needed` fields, where no quote can hide a line end.
    pub fn stop_after(&mut self, needed: usize) {
        if self.syntax.quote().is_none() {
            // Popping a few more marks is cheaper than starting a search for the line's end.
            self.enough = needed + 4;
        }
    }

    /// Where the next row starts.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Goes on with a row that starts at `position`.
    #[inline(always)]
    pub fn skip_to(&mut self, position: usize) {
        self.position = position;
        self.marks.skip_to(position);
    }

    /// Calls `field` with the index and bytes of each field of the next row; a quoted one lacks its outer quotes.
    /// `BASIC` promises that the syntax [`is_basic`](Syntax::is_basic), which saves the checks for all else.
    #[inline(always)]
    pub fn next<const BASIC: bool>(&mut self, mut field: impl FnMut(usize, &'a [u8])) -> Option<Row> {
        let text = self.text;
        let lf = self.line_end.byte();
        if !BASIC {
            self.pass_comments();
        }
        if self.position >= text.len() {
            return None;
        }
        let mut row = Row { start: self.position, ..Row::default() };
        let mut start = if BASIC { row.start } else { self.after_padding(row.start) };
        // Where the field's quotes close, if it has any.
        let mut closing = None;
        loop {
            let (mark, byte) = self.marks.next().map_or((text.len(), lf), |mark| (mark, text[mark]));
            if !BASIC && self.is_escaped(mark) {
                continue;
            }
            let is_last = byte == lf;
            let mut next_start = mark + 1;
            match &self.syntax.dialect {
                Dialect::Quoted { .. } if byte != self.separator && !is_last => {
                    if mark == start {
                        closing = Some(self.pass_quoted::<BASIC>(&mut row.quoting));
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
            } else if !matches!(self.syntax.dialect, Dialect::Blanks) || end > start {
                field(row.fields, &text[start..end]);
                row.fields += 1;
            }
            if is_last {
                row.end = end;
                self.position = text.len().min(mark + 1);
                if !BASIC && let Some(escape) = self.syntax.escape {
                    row.quoting.escaped |= text[row.start..end].contains(&escape);
                }
                return Some(row);
            }
            start = if BASIC { next_start } else { self.after_padding(next_start) };
            if BASIC && row.fields == self.enough {
                self.marks.skip_to(memchr(lf, &text[start..]).map_or(text.len(), |length| start + length));
            }
        }
    }

    /// The position of the quote that closes a field, or else the end of the text.
    #[inline(always)]
    fn pass_quoted<const BASIC: bool>(&mut self, quoting: &mut Quoting) -> usize {
        let quote = self.other;
        while let Some(mark) = self.marks.next() {
            if self.text[mark] != quote {
                quoting.multiline |= self.text[mark] != self.separator;
            } else if !BASIC && self.is_escaped(mark) {
                continue;
            } else if self.text.get(mark + 1) == Some(&quote) {
                quoting.escaped = true;
                self.marks.next();
            } else {
                return mark;
            }
        }
        quoting.unclosed = true;
        self.text.len()
    }

    fn pass_comments(&mut self) {
        let Some(comment) = &self.syntax.comment else { return };
        let is_indent = |byte: &&u8| self.syntax.dialect == Dialect::Blanks && b" \t".contains(byte);
        loop {
            let rest = &self.text[self.position..];
            if !rest[rest.iter().take_while(is_indent).count()..].starts_with(comment) {
                return;
            }
            self.skip_to(self.position + memchr(self.line_end.byte(), rest).map_or(rest.len(), |end| end + 1));
        }
    }

    fn after_padding(&self, start: usize) -> usize {
        start + self.text[start..].iter().take_while(|&&byte| self.syntax.padded && byte == b' ').count()
    }

    fn is_escaped(&self, mark: usize) -> bool {
        let escapes = self.text[..mark].iter().rev().take_while(|&&byte| Some(byte) == self.syntax.escape);
        mark < self.text.len() && escapes.count() % 2 == 1
    }
}
