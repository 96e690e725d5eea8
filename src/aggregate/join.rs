//! Joins: for each key, every left record with every right one.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use memchr::memmem;

use super::Aggregation;
use super::buffer::GroupBuffer;
use super::reader::ValueReader;
use super::reduce::Stretches;
use crate::error::{Error, Result, quoted};
use crate::os::simd::append;
use crate::record::tag::{Side, Tag};
use crate::record::{Counter, Record, Records, Sink};
use crate::shuffle::Shuffle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// The left records that have a partner.
    Semi,
    /// The left records that have none.
    Anti,
}

pub fn untagged(value: &[u8]) -> String {
    format!("a join needs records that mr-map has tagged with --left or --right, but the value is {}", quoted(value))
}

fn unknown_padding() -> Error {
    let remedy = "give each mr-map both --left and --right, even if it reads only one side";
    Error::Failed(format!("a record has no partner, and its tag does not say how many fields to pad it with; {remedy}"))
}

/// Whether a field of `key` is empty, or is a null as databases export it. As in SQL, such a key matches nothing.
/// The other spellings of a missing number are real keys: `NA` is Namibia.
fn is_null(key: &[u8], separator: &[u8]) -> bool {
    key.split_str(separator).any(|field| matches!(field, b"" | b"\\N" | b"NULL"))
}

/// How many value fields each side has, as learnt from a whole input for the tags that do not say.
#[derive(Default)]
pub struct Widths([AtomicUsize; 2]);

impl Widths {
    pub fn learn(&self, records: &[Record], separator: &[u8]) {
        for (tag, fields) in records.iter().filter_map(|record| Tag::read(record.value, separator)) {
            let width = &self.0[tag.side as usize];
            if width.load(Relaxed) == 0 && !fields.is_empty() {
                width.fetch_max(memmem::find_iter(fields, separator).count(), Relaxed);
            }
        }
    }

    fn opposite(&self, side: Side) -> usize {
        self.0[1 - side as usize].load(Relaxed)
    }
}

pub struct Joiner<'a> {
    aggregation: &'a Aggregation,
    reader: ValueReader<'a>,
    stretches: Stretches,
    key: Vec<u8>,
    /// Each side's fields under `key`, every field behind a separator.
    left: GroupBuffer,
    right: GroupBuffer,
    /// For each side, how many empty fields stand for a partner that its records lack.
    padding: [Option<usize>; 2],
    widths: Option<&'a Widths>,
    kind: JoinKind,
    overflow: Shuffle,
    pairs: Records,
    output: Box<dyn Sink + 'a>,
}

impl<'a> Joiner<'a> {
    pub fn new(
        aggregation: &'a Aggregation,
        kind: JoinKind,
        stretches: Stretches,
        widths: Option<&'a Widths>,
        overflow: Shuffle,
        output: Box<dyn Sink + 'a>,
    ) -> Self {
        Self {
            aggregation,
            reader: ValueReader::new(aggregation, &overflow.context),
            stretches,
            key: Vec::new(),
            left: GroupBuffer::default(),
            right: GroupBuffer::default(),
            padding: [None; 2],
            widths,
            kind,
            overflow,
            pairs: Records::default(),
            output,
        }
    }

    fn add(&mut self, record: Record) -> Result<()> {
        let Some((tag, fields)) = Tag::read(record.value, &self.aggregation.separator) else { return Ok(()) };
        if record.key != self.key {
            self.close_group()?;
            record.key.clone_into(&mut self.key);
        }
        self.padding[tag.side as usize] =
            tag.other_fields.or_else(|| self.widths.map(|widths| widths.opposite(tag.side)));
        let buffer = if tag.side == Side::Left { &mut self.left } else { &mut self.right };
        let only_marks_key = tag.side == Side::Right && matches!(self.kind, JoinKind::Semi | JoinKind::Anti);
        if only_marks_key && !buffer.is_empty() {
            return Ok(());
        }
        buffer.push(|_| Ok(()), fields, Some(&self.overflow))
    }

    fn close_group(&mut self) -> Result<()> {
        if self.left.is_empty() && self.right.is_empty() {
            return Ok(());
        }
        let Self { key, left, right, pairs, output, overflow, .. } = self;
        let separator = &self.aggregation.separator;
        let mut write = |left: &[u8], right: &[u8]| {
            append(&mut pairs.bytes, key);
            pairs.end_key();
            // The first field's separator is the one between key and value.
            let (first, second) = if left.is_empty() { (right, left) } else { (left, right) };
            append(&mut pairs.bytes, first.get(separator.len()..).unwrap_or_default());
            append(&mut pairs.bytes, second);
            pairs.end_value();
            if pairs.is_full() { overflow.context.tick().and_then(|()| pairs.send(&mut **output)) } else { Ok(()) }
        };
        let no_partner =
            |side: Side| self.padding[side as usize].map(|fields| separator.repeat(fields)).ok_or_else(unknown_padding);
        let is_matched = !(left.is_empty() || right.is_empty() || is_null(key, separator));
        match (self.kind, is_matched) {
            (JoinKind::Semi, true) | (JoinKind::Anti, false) => left.read(|left| write(left.value, b""))?,
            (JoinKind::Inner | JoinKind::Semi, false) | (JoinKind::Anti, true) => {}
            (_, true) => left.read(|left| right.read(|right| write(left.value, right.value)))?,
            (JoinKind::Left | JoinKind::Full, false) => {
                left.read(|left| write(left.value, &no_partner(Side::Left)?))?;
                if self.kind == JoinKind::Full {
                    right.read(|right| write(&no_partner(Side::Right)?, right.value))?;
                }
            }
        }
        overflow.context.count(Counter::ReduceInputGroups, 1);
        left.clear();
        right.clear();
        Ok(())
    }
}

impl Sink for Joiner<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut good = Vec::new();
        self.reader.read(records, |portion| {
            good.push(portion.range());
            Ok(())
        })?;
        good.into_iter().flatten().try_for_each(|index| self.add(records[index]))
    }

    fn flush(&mut self) -> Result<()> {
        if self.stretches == Stretches::OfWholeGroups {
            self.close_group()?;
        }
        self.pairs.send(&mut *self.output)?;
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.close_group()?;
        self.pairs.send(&mut *self.output)?;
        self.output.finish()
    }
}
