//! Hadoop's `LineRecordReader`: the lines of a range of a file, and their keys.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use super::bzip2;
use super::split::FileRange;
use crate::error::{About, Result};
use crate::io::codec::Codec;
use crate::io::file::CheckedFile;
use crate::io::input::Input;
use crate::record::blocks::{Parser, Text, whole_lines};
use crate::record::scan::LineEnd;
use crate::record::{Batcher, Context, Record, Records, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKey {
    /// The mapper ignores keys, so they are left empty.
    Unused,
    /// The line's offset, in decimal.
    Offset,
    /// What stands before this byte; the value is the rest.
    Before(u8),
}

#[derive(Clone, Debug)]
pub struct LineParser {
    /// Ends a record in place of LF, CRLF and CR.
    pub delimiter: Option<Vec<u8>>,
    /// A line of this length or more, with its end, is skipped.
    pub too_long: usize,
    pub key: LineKey,
}

impl LineParser {
    /// The lines that belong to `range`: those that start after its start, and no later than its end.
    pub fn input(&self, range: &FileRange, context: &Context) -> Result<Input> {
        let file = &range.file;
        if range.is_whole() {
            return Ok(Input::Whole(file.clone()));
        }
        if file.content.codec() == Some(Codec::Bzip2) {
            return bzip2::split(file, range.bytes(), self.delimiter.as_deref(), context);
        }
        let records = range.records.clone().map_or_else(|| self.borders(range), Ok).about(file.name().display())?;
        Ok(Input::Range(file.clone(), records))
    }

    fn borders(&self, range: &FileRange) -> io::Result<Range<u64>> {
        let file = &mut range.file.open()?;
        let Range { start, end } = range.bytes();
        let first = if start == 0 { 0 } else { self.start_after(file, start, end)? };
        Ok(first..if first > end { first } else { self.start_after(file, end, u64::MAX)? })
    }

    /// Where the first record after `position` starts, or any place past `limit` if that is later.
    fn start_after(&self, file: &mut CheckedFile, position: u64, limit: u64) -> io::Result<u64> {
        let width = self.delimiter.as_ref().map_or(2, Vec::len);
        let mut from = position;
        // A delimiter such as two line ends can overlap itself, so go back to where none is cut.
        while let Some(delimiter) = &self.delimiter {
            let start = from.saturating_sub(width as u64 - 1);
            match memmem::find(&read_at(file, start, (from - start) as usize + width - 1)?, delimiter) {
                Some(found) => from = start + found as u64,
                None => break,
            }
        }
        let step = 8 << 10;
        while from <= limit {
            let bytes = read_at(file, from, step + width)?;
            let ends = |start: usize| match &self.delimiter {
                Some(delimiter) => memmem::find(&bytes[start..], delimiter).map(|at| (start + at, width)),
                None => memchr2(b'\n', b'\r', &bytes[start..])
                    .map(|at| (start + at, 1 + usize::from(bytes[start + at..].starts_with(b"\r\n")))),
            };
            let mut searched = 0;
            while let Some((at, length)) = ends(searched).filter(|&(at, _)| at < step) {
                searched = at + length;
                if from + searched as u64 > position {
                    return Ok(from + searched as u64);
                }
            }
            if bytes.len() <= step {
                return Ok(from + bytes.len() as u64);
            }
            from += searched.max(step) as u64;
        }
        Ok(from)
    }

    /// Calls `each` with every line of `text` that is not too long.
    #[inline(always)]
    fn lines<'a>(&self, text: &'a [u8], mut each: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
        let mut start = 0;
        let mut take = |line, next: usize| {
            if next - std::mem::replace(&mut start, next) < self.too_long { each(line) } else { Ok(()) }
        };
        let Some(delimiter) = &self.delimiter else {
            let mut lines = LineEnd::Hadoop.lines(text);
            while let Some(line) = lines.next() {
                take(line, lines.position())?;
            }
            return Ok(());
        };
        let mut rest = 0;
        for end in memmem::find_iter(text, delimiter) {
            take(&text[rest..end], end + delimiter.len())?;
            rest = end + delimiter.len();
        }
        if rest < text.len() { take(&text[rest..], text.len()) } else { Ok(()) }
    }

    fn parse_with_offsets(&self, text: &Text, sink: &mut dyn Sink) -> Result<()> {
        let (mut records, mut digits) = (Records::default(), itoa::Buffer::new());
        self.lines(text.bytes, |line| {
            let offset = text.offset + text.position_of(line) as u64;
            // The first line's key is 0 even where a byte-order mark in front of it has been dropped.
            let offset = if Some(offset) == text.origin.first_line { 0 } else { offset };
            records.push(Record { key: digits.format(offset).as_bytes(), value: line });
            if records.is_full() { records.send(sink) } else { Ok(()) }
        })?;
        records.send(sink)
    }
}

fn read_at(file: &mut CheckedFile, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length as u64).read_to_end(&mut bytes).map(|_| bytes)
}

impl Parser for LineParser {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        match &self.delimiter {
            Some(delimiter) => memmem::find_iter(bytes, delimiter).last().map_or(0, |end| end + delimiter.len()),
            None => whole_lines(bytes, LineEnd::Hadoop),
        }
    }

    fn parse(&self, text: &Text, (): &(), sink: &mut dyn Sink) -> Result<()> {
        if self.key == LineKey::Offset {
            return self.parse_with_offsets(text, sink);
        }
        let mut batcher = Batcher::new(text, sink);
        self.lines(text.bytes, |line| {
            batcher.push(match self.key {
                LineKey::Before(separator) => match memchr(separator, line) {
                    Some(end) => Record { key: &line[..end], value: &line[end + 1..] },
                    None => Record { key: line, value: &[] },
                },
                _ => Record { key: &line[..0], value: line },
            })
        })?;
        batcher.finish().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::split;
    use crate::io::file::InputFile;
    use crate::record::blocks::{Blocks, ReadOptions};
    use crate::record::drain;

    fn read(parser: &LineParser, range: &FileRange) -> Vec<(u64, Vec<u8>)> {
        let inputs = vec![parser.input(range, &Context::default()).unwrap()];
        let mut records = Records::default();
        drain(&Blocks::new(inputs, parser.clone(), ReadOptions::default(), &Context::default()), &mut records).unwrap();
        records.iter().map(|it| (str::from_utf8(it.key).unwrap().parse().unwrap(), it.value.to_vec())).collect()
    }

    proptest! {
        #[test]
        fn each_record_belongs_to_one_split(
            text in "\u{feff}?[ab\r\n]{0,30}",
            padding in prop::sample::select(vec![0, 8180]),
            delimiter in prop::option::of("[ab]{1,3}"),
            size in 1..12u64,
        ) {
            let text = text.replacen('\n', &"x".repeat(padding), 1);
            let stored = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&stored, &text).unwrap();
            let file = InputFile::new(stored.path()).unwrap();
            let parser = LineParser { delimiter: delimiter.map(Into::into), too_long: usize::MAX, key: LineKey::Offset };
            let mut joined = Vec::new();
            for range in split::by_size(&file, size + padding as u64) {
                let records = read(&parser, &range);
                let belongs = |offset: u64| (offset > range.start || range.start == 0) && offset <= range.start + range.length;
                prop_assert!(records.iter().all(|(offset, _)| belongs(*offset)));
                joined.extend(records);
            }
            prop_assert_eq!(joined, read(&parser, &FileRange::whole(&file)));
        }
    }
}
