//! Where the records of a JSON input lie: one after another, each starting a line, or in an array.

use memchr::{memchr, memrchr_iter};

use super::scan::{Fault, Scanner};
use crate::record::blocks::{Text, whole_lines};
use crate::record::scan::{LineEnd, Marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// JSON Lines, or objects that span lines.
    Lines,
    Array,
}

impl Framing {
    /// That of the input whose first text this is.
    pub fn of_text(text: &Text) -> Self {
        Self::of(text.bytes).unwrap_or(Self::Lines)
    }

    /// That of the input which starts with `bytes`. `None` if they are too few to tell.
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes.trim_ascii_start() {
            [b'[', rest @ ..] if matches!(rest.trim_ascii_start().first()?, b'{' | b']') => Some(Self::Array),
            [] => None,
            _ => Some(Self::Lines),
        }
    }
}

/// The length of the whole records at the start of `bytes`. `known` is the framing, once a text has shown it.
pub fn whole_records(known: Option<Framing>, bytes: &[u8], line_end: LineEnd) -> usize {
    match known.or_else(|| Framing::of(bytes)) {
        Some(Framing::Array) => whole_elements(bytes.trim_ascii_end()),
        Some(Framing::Lines) if line_end == LineEnd::Nul => whole_lines(bytes, line_end),
        Some(Framing::Lines) => whole_objects(&bytes[..whole_lines(bytes, line_end)]),
        None => 0,
    }
}

/// Within a value, every line end has punctuation on one side that demands more. So the last lines alone tell.
fn whole_objects(lines: &[u8]) -> usize {
    let filled = lines.trim_ascii_end();
    let mut start = 0;
    let mut undecided = filled.len();
    for end in memrchr_iter(b'\n', filled) {
        if end >= undecided {
            continue;
        }
        let before = filled[..end].trim_ascii_end();
        undecided = before.len();
        let is_open = matches!(before.last(), Some(b'{' | b'[' | b',' | b':'));
        if !is_open && !matches!(filled[end..].trim_ascii_start(), [b'}' | b']' | b',' | b':', ..]) {
            start = end + 1;
            break;
        }
    }
    let last = Scanner { text: filled[start..].trim_ascii_start(), line_end: LineEnd::Nul };
    let is_unfinished = last.byte(0) == b'{' && last.value(0, 0).is_err_and(|fault| fault.at >= last.text.len());
    if is_unfinished { start } else { lines.len() }
}

/// The end of the last object that something follows, so that the closing bracket is never left without a text.
fn whole_elements(bytes: &[u8]) -> usize {
    let (mut whole, mut depth, mut in_string) = (0, 0usize, false);
    for at in Marks::new(bytes, *b"\"{}") {
        let is_escaped = || bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        match bytes[at] {
            b'"' => in_string = !in_string || is_escaped(),
            _ if in_string => {}
            b'{' => depth += 1,
            _ => {
                depth = depth.saturating_sub(1);
                whole = if depth == 0 && at + 1 < bytes.len() { at + 1 } else { whole };
            }
        }
    }
    whole
}

/// What has last been read of an array of records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    Opening,
    Element,
    Comma,
}

/// Goes through the records of one text. Each [`next`](Self::next) is followed by [`end`](Self::end).
pub struct Records<'a> {
    /// For what lies within a record, where a line end is a blank.
    pub scanner: Scanner<'a>,
    /// For what lies between records.
    between: Scanner<'a>,
    pub framing: Framing,
    ends_input: bool,
    place: Place,
    /// Where the record at hand starts, with its indent; after its end, where the search goes on.
    pub position: usize,
}

impl<'a> Records<'a> {
    pub fn new(framing: Framing, text: &Text<'a>, line_end: LineEnd) -> Self {
        let scanner = Scanner { text: text.bytes, line_end: LineEnd::Nul };
        let place = if scanner.byte(scanner.space(0)) == b'[' { Place::Outside } else { Place::Element };
        let between = Scanner { line_end, ..scanner };
        Self { scanner, between, framing, ends_input: text.ends_input, place, position: 0 }
    }

    /// Where the next record starts. Nothing can be read after a fault.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<usize>, Fault> {
        if self.framing == Framing::Array {
            return self.next_element();
        }
        while self.position < self.scanner.text.len() {
            let first = self.between.space(self.position);
            if !self.ends_line(first) {
                return Ok(Some(first));
            }
            self.position = first + 1;
        }
        Ok(None)
    }

    fn next_element(&mut self) -> Result<Option<usize>, Fault> {
        loop {
            let at = self.scanner.space(self.position);
            self.position = at;
            self.place = match (self.place, self.scanner.text.get(at)) {
                (place, None) if place == Place::Outside || !self.ends_input => return Ok(None),
                (_, None) => return Err(Fault { at, expected: &"the ] that ends the array" }),
                (Place::Outside, Some(b'[')) => Place::Opening,
                (Place::Outside, _) => return Err(Fault { at, expected: &"the end of the input" }),
                (Place::Opening | Place::Element, Some(b']')) => Place::Outside,
                (Place::Element, Some(b',')) => Place::Comma,
                (Place::Element, _) => return Err(Fault { at, expected: &"a comma or ]" }),
                (Place::Opening | Place::Comma, _) => {
                    self.place = Place::Element;
                    return Ok(Some(at));
                }
            };
            self.position += 1;
        }
    }

    /// Goes past the record at hand, whose object ends at `end`, and returns its text.
    #[inline(always)]
    pub fn end(&mut self, end: usize) -> Result<&'a [u8], Fault> {
        let (text, start) = (self.scanner.text, self.position);
        if self.framing == Framing::Array {
            self.position = end;
            return Ok(&text[start..end]);
        }
        let end = self.between.space(end);
        if !self.ends_line(end) {
            return Err(Fault { at: end, expected: &"the end of the line" });
        }
        self.position = end + 1;
        Ok(self.between.line_end.trim(&text[start..end]))
    }

    /// Goes past the bad record at `start`. Fails if it is unclear where the next one is.
    pub fn skip(&mut self, start: usize, fault: Fault) -> Result<(), Fault> {
        if self.framing == Framing::Array {
            self.position = self.scanner.value(start, 0).map_err(|_| fault)?;
            return Ok(());
        }
        let spans_lines = self.spans_lines(start, fault);
        self.position = self.line_end_after(start) + 1;
        while spans_lines && matches!(self.scanner.byte(self.position), b' ' | b'\t' | b'"' | b'}' | b']' | b',') {
            self.position = self.line_end_after(self.position) + 1;
        }
        Ok(())
    }

    /// Whether the bad record at `start` is an object over several lines, and not a line that was cut off.
    pub fn spans_lines(&self, start: usize, fault: Fault) -> bool {
        let next_line = self.line_end_after(start) + 1;
        fault.at >= next_line && !matches!(self.scanner.byte(self.scanner.space(next_line)), b'{' | 0)
    }

    pub fn line_end(&self) -> LineEnd {
        self.between.line_end
    }

    pub fn line_end_after(&self, start: usize) -> usize {
        let text = self.scanner.text;
        memchr(self.between.line_end.byte(), &text[start..]).map_or(text.len(), |length| start + length)
    }

    #[inline(always)]
    fn ends_line(&self, at: usize) -> bool {
        self.scanner.text.get(at).is_none_or(|&byte| byte == self.between.line_end.byte())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Objects with a line end between any two of their tokens.
    fn object() -> impl Strategy<Value = String> {
        let value = r#"1|null|"[{}\[\],a]{0,3}(\\"|\\\\)?""#.prop_recursive(3, 9, 3, |inner| {
            (prop::collection::vec((inner, "\n?", "\n? ?"), 0..3), any::<bool>(), "\n?").prop_map(
                |(items, is_array, end)| {
                    let name = if is_array { "" } else { "\"a\"\n:" };
                    let items: Vec<_> =
                        items.iter().map(|(item, before, after)| format!("{name}{before}{item}{after}")).collect();
                    if is_array {
                        format!("[{}{end}]", items.join(","))
                    } else {
                        format!("{{{}{end}}}", items.join(","))
                    }
                },
            )
        });
        (value, "\n?", "\n?").prop_map(|(value, before, after)| format!("{{\"a\":{before}{value}{after}}}"))
    }

    proptest! {
        #[test]
        fn a_block_ends_after_the_last_whole_object(objects in prop::collection::vec(object(), 1..5)) {
            for (framing, between, lookahead) in [(Framing::Lines, "\n", 0), (Framing::Array, ",", 1)] {
                let text = objects.join(between) + between;
                let ends = objects.iter().scan(0, |end, object| {
                    *end += object.len() + 1;
                    Some(*end)
                });
                for length in 0..=text.len() {
                    let expected = ends.clone().take_while(|&end| end <= length).last().map_or(0, |end| end - lookahead);
                    prop_assert_eq!(whole_records(Some(framing), &text.as_bytes()[..length], LineEnd::Newline), expected);
                }
            }
        }
    }
}
