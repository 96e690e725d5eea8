//! Records as lines of text: a key, a separator and a value.

use memchr::memmem;

use super::blocks::{Parser, Text, whole_lines};
use super::columns::{Cells, ColumnBatch, joined};
use super::scan::{LineEnd, WINDOW, list};
use super::{Batcher, Record, Repeated, Sink, Turn, large};
use crate::error::Result;
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::os::simd::{Vectors, append_each, append_rows, widest};

/// Where a line's key ends: at its `fields`th separator, or else with the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyCut {
    /// Never empty.
    pub separator: Vec<u8>,
    /// At least one; [`KeyCut::WHOLE_LINE`] for no cut.
    pub fields: usize,
}

impl Default for KeyCut {
    fn default() -> Self {
        Self { separator: b"\t".to_vec(), fields: 1 }
    }
}

impl KeyCut {
    pub const WHOLE_LINE: usize = usize::MAX;

    #[inline(never)]
    pub fn key_length(&self, line: &[u8]) -> usize {
        let end = match self.separator[..] {
            [byte] => memchr::memchr_iter(byte, line).nth(self.fields - 1),
            _ => memmem::find_iter(line, &self.separator).nth(self.fields - 1),
        };
        end.unwrap_or(line.len())
    }

    /// The record of a line whose key has `key_length` bytes.
    #[inline(always)]
    pub fn record<'a>(&self, line: &'a [u8], key_length: usize) -> Record<'a> {
        Record { key: &line[..key_length], value: &line[line.len().min(key_length + self.separator.len())..] }
    }

    /// Calls `each` with every line of `text` and the length of its key.
    #[inline(always)]
    pub fn lines<'a>(
        &self,
        text: &'a [u8],
        line_end: LineEnd,
        mut each: impl FnMut(&'a [u8], usize) -> Result<()>,
    ) -> Result<()> {
        let [lf, cr] = line_end.bytes();
        let separator = match self.separator[..] {
            [byte] if byte != lf && byte != b'\r' => byte,
            _ => return line_end.lines(text).try_for_each(|line| each(line, self.key_length(line))),
        };
        let mut ends = [0; WINDOW + 64];
        widest(
            #[inline(always)]
            move |vectors| {
                let (mut start, mut separators_end, mut is_simple) = (0, 0, self.fields == 1);
                // Line ends are listed first. Each line then takes the same steps, which keeps branches predictable.
                for (base, window) in (0..).step_by(WINDOW).zip(text.chunks(WINDOW)) {
                    let (count, [has_separator, has_cr]) =
                        list(vectors, window, [lf, cr], [separator, b'\r'], &mut ends);
                    if has_separator && self.fields != Self::WHOLE_LINE {
                        separators_end = base + window.len();
                    }
                    is_simple &= !has_cr;
                    let ends = ends[..count].iter().map(|&end| base + usize::from(end));
                    if is_simple && has_separator {
                        for end in ends {
                            let line = &text[start..end];
                            each(line, self.key_length_by(vectors, line, &text[start..], (separator, 1)))?;
                            start = end + 1;
                        }
                        continue;
                    }
                    for end in ends {
                        if end > start || !text[..=end].ends_with(b"\r\n") {
                            let line = line_end.trim(&text[start..end]);
                            let key_length = match start < separators_end {
                                true => self.key_length_by(vectors, line, &text[start..], (separator, self.fields)),
                                false => line.len(),
                            };
                            each(line, key_length)?;
                        }
                        start = end + 1;
                    }
                }
                let last = line_end.trim(&text[start..]);
                if start < text.len() { each(last, self.key_length(last)) } else { Ok(()) }
            },
        )
    }

    /// The same as [`key_length`](Self::key_length) for a `line` that `rest` starts with, and the nth of a separator.
    #[inline(always)]
    fn key_length_by(&self, vectors: Vectors, line: &[u8], rest: &[u8], (separator, nth): (u8, usize)) -> usize {
        if let Some(chunk) = rest.first_chunk() {
            let mut separators = vectors.matches(chunk, [separator]);
            (1..nth.min(65)).for_each(|_| separators &= separators.wrapping_sub(1));
            if let length @ ..64 = line.len().min(separators.trailing_zeros() as usize) {
                return length;
            }
        }
        std::hint::cold_path();
        self.key_length(line)
    }

    /// The key of `line` with all its fields, if it has too few.
    #[cold]
    fn padded_key(&self, line: &[u8]) -> Option<Vec<u8>> {
        let missing = (self.fields - 1).checked_sub(memmem::find_iter(line, &self.separator).count())?;
        (missing > 0).then(|| [line, &self.separator.repeat(missing)].concat())
    }
}

/// Parses each line as one record.
#[derive(Clone, Debug, Default)]
pub struct KeyedLines {
    pub cut: KeyCut,
    pub line_end: LineEnd,
    pub skip_blank: bool,
    /// A key of too few fields gets empty ones, so that `k` and `k→` are one record.
    pub pads_keys: bool,
}

impl Parser for KeyedLines {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        whole_lines(bytes, self.line_end)
    }

    fn parse(&self, text: &Text, (): &(), sink: &mut dyn Sink) -> Result<()> {
        let (mut batcher, pads_keys) = (Batcher::new(text, sink), self.pads_keys && self.cut.fields > 1);
        self.cut.lines(
            text.bytes,
            self.line_end,
            #[inline(always)]
            |line, key_length| {
                if key_length == line.len() {
                    if line.is_empty() && self.skip_blank {
                        return Ok(());
                    }
                    if pads_keys && let Some(key) = self.cut.padded_key(line) {
                        batcher.built.push(Record { key: &key, value: b"" });
                        return batcher.push_built(text.position_of(line));
                    }
                }
                batcher.push(self.cut.record(line, key_length))
            },
        )?;
        batcher.finish().map(drop)
    }
}

/// Which parts of a record make its line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The key, these bytes and the value, even if either is empty.
    Joined(Vec<u8>),
    KeyOnly,
    ValueOnly,
}

/// Writes each record as one line.
pub struct LineWriter<'a> {
    outlet: Outlet<'a>,
    layout: &'a Layout,
    pub line_end: u8,
}

impl<'a> LineWriter<'a> {
    pub fn new(output: &'a Output, turn: Turn, layout: &'a Layout, line_end: LineEnd) -> Self {
        Self { outlet: Outlet::new(output, turn), layout, line_end: line_end.byte() }
    }

    #[inline(always)]
    fn write_each<'r>(&mut self, records: impl Iterator<Item = [&'r [u8]; 2]>) -> Result<()> {
        self.append(records);
        self.end_batch()
    }

    fn end_batch(&mut self) -> Result<()> {
        self.outlet.flush_if_full().inspect(|()| large::release(&mut self.outlet.buffer))
    }

    #[inline(always)]
    fn append<'r>(&mut self, records: impl Iterator<Item = [&'r [u8]; 2]>) {
        let (out, end) = (&mut self.outlet.buffer, Some(self.line_end));
        match self.layout {
            Layout::KeyOnly => append_rows(out, records.map(|[key, _]| [key]), [end]),
            Layout::ValueOnly => append_rows(out, records.map(|[_, value]| [value]), [end]),
            Layout::Joined(separator) if separator.len() <= 1 => {
                append_rows(out, records, [separator.first().copied(), end])
            }
            Layout::Joined(separator) => {
                append_rows(out, records.map(|[key, value]| [key, separator, value]), [None, None, end]);
            }
        }
    }
}

impl Sink for LineWriter<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.write_each(records.iter().map(|record| [record.key, record.value]))
    }

    fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
        let [mut key_bytes, mut value_bytes] = [Vec::new(), Vec::new()];
        let keys = joined(batch.keys, batch.rows, &mut key_bytes);
        if let ([Cells::Constant(value)], Layout::Joined(separator)) = (batch.values, self.layout)
            && let ending = [separator, *value, &[self.line_end]].concat()
            && ending.len() <= 16
        {
            append_each(&mut self.outlet.buffer, &keys, &ending);
            return self.end_batch();
        }
        let values = joined(batch.values, batch.rows, &mut value_bytes);
        self.write_each(keys.iter().zip(&*values).map(|(&key, &value)| [key, value]))
    }

    fn write_repeated(&mut self, batch: Repeated) -> Result<()> {
        batch.iter().try_for_each(|(record, count)| {
            let start = self.outlet.buffer.len();
            self.append(std::iter::once([record.key, record.value]));
            repeat_end(&mut self.outlet.buffer, start, count);
            self.outlet.flush_if_full()
        })?;
        self.end_batch()
    }

    fn flush(&mut self) -> Result<()> {
        self.outlet.flush()
    }
}

/// Makes the bytes from `start` on come `count` times.
#[inline(always)]
fn repeat_end(bytes: &mut Vec<u8>, start: usize, count: usize) {
    let end = start + count * (bytes.len() - start);
    while bytes.len() < end {
        bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn one_scan_cuts_keys_as_a_search_of_each_line_does(
            text in "([a\t\r\n\0]|\r\n|b{50,70}){0,60}|([a\t\n]|b{50,70}){0,60}\r?\n?",
            padding in prop_oneof![Just(0), WINDOW - 100..WINDOW],
            fields in prop::sample::select(vec![1, 2, 3, KeyCut::WHOLE_LINE]),
            line_end in prop::sample::select(vec![LineEnd::Newline, LineEnd::Hadoop, LineEnd::Nul]),
        ) {
            let text = text.replacen('a', &"a".repeat(padding), 1);
            let (cut, mut found) = (KeyCut { fields, ..KeyCut::default() }, Vec::new());
            let keep = |line, key_length| {
                found.push((line, key_length));
                Ok(())
            };
            cut.lines(text.as_bytes(), line_end, keep).unwrap();
            let expected = line_end.lines(text.as_bytes()).map(|line| (line, cut.key_length(line)));
            prop_assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
