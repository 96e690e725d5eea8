//! Records as lines of text: a key, a separator and a value.

use std::hint::select_unpredictable;

use memchr::memmem;

use super::blocks::{Parser, Text, whole_lines};
use super::scan::{LineEnd, mask_at};
use super::{Batcher, Record, Sink, Turn, large};
use crate::error::Result;
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::os::simd::append;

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
        // Each line takes the same steps however many separators it has, which keeps branches predictable.
        let (mut start, mut key_end, mut to_pass) = (0, usize::MAX, self.fields - 1);
        for base in (0..text.len()).step_by(64) {
            let (mut ends, mut separators) = (mask_at(text, base, [lf, cr]), mask_at(text, base, [separator]));
            loop {
                // The bits up to the next line end, or all if there is none.
                let in_line = ends ^ ends.wrapping_sub(1);
                while to_pass > 0 && separators & in_line != 0 {
                    (separators, to_pass) = (separators & (separators - 1), to_pass - 1);
                }
                if ends == 0 {
                    let first =
                        select_unpredictable(separators == 0, usize::MAX, base + separators.trailing_zeros() as usize);
                    key_end = key_end.min(first);
                    break;
                }
                let end = base + ends.trailing_zeros() as usize;
                if end > start || !text[..=end].ends_with(b"\r\n") {
                    let line = line_end.trim(&text[start..end]);
                    let key_end = key_end.min(base + (separators | ends).trailing_zeros() as usize);
                    each(line, line.len().min(key_end - start))?;
                }
                (start, key_end, to_pass) = (end + 1, usize::MAX, self.fields - 1);
                (ends, separators) = (ends & !in_line, separators & !in_line);
            }
        }
        let last = line_end.trim(&text[start..]);
        if start < text.len() { each(last, last.len().min(key_end - start)) } else { Ok(()) }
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
    fn write_each(&mut self, records: &[Record], print: impl Fn(&mut Vec<u8>, &Record)) -> Result<()> {
        // A local vector keeps its length in a register.
        let mut buffer = std::mem::take(&mut self.outlet.buffer);
        for record in records {
            print(&mut buffer, record);
            buffer.push(self.line_end);
        }
        self.outlet.buffer = buffer;
        self.outlet.flush_if_full().inspect(|()| large::release(&mut self.outlet.buffer))
    }
}

impl Sink for LineWriter<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        match self.layout {
            Layout::KeyOnly => self.write_each(records, |line, record| append(line, record.key)),
            Layout::ValueOnly => self.write_each(records, |line, record| append(line, record.value)),
            Layout::Joined(separator) => self.write_each(records, |line, record| {
                append(line, record.key);
                append(line, separator);
                append(line, record.value);
            }),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.outlet.flush()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn one_scan_cuts_keys_as_a_search_of_each_line_does(
            text in "([a\t\r\n\0]|\r\n|b{50,70}){0,60}",
            fields in prop::sample::select(vec![1, 2, 3, KeyCut::WHOLE_LINE]),
            line_end in prop::sample::select(vec![LineEnd::Newline, LineEnd::Hadoop, LineEnd::Nul]),
        ) {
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
