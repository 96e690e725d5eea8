//! Turns lines into records from which they can be written back unchanged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Result;
use crate::key::gnu::LineOrder;
use crate::record::blocks::{Parser, Text, whole_lines};
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{BATCH, Batcher, Context, Counter, Record, Sink};

/// What the record of a line holds. The CR of a CRLF is no part of any key, and is kept at the end of the value.
#[derive(Clone, Debug)]
pub enum Shape {
    /// The key, and the rest of the line with its separator. Nothing needs encoding.
    Cut(KeyCut),
    /// The line's code in this order, and the line.
    Encoded(Arc<LineOrder>),
    /// The line as the key, for a partitioner or a combiner. The shuffle applies this order.
    Whole(Arc<LineOrder>),
}

impl Shape {
    pub fn layout(&self) -> Layout {
        match self {
            Self::Cut(_) | Self::Whole(_) => Layout::Joined(Vec::new()),
            Self::Encoded(_) => Layout::ValueOnly,
        }
    }
}

#[derive(Clone)]
pub struct Lines {
    pub shape: Shape,
    pub line_end: LineEnd,
    pub bad_data: BadData,
    pub context: Context,
    /// Stays true while every input so far has CR line ends, which the output then gets too.
    pub ends_in_cr: Arc<AtomicBool>,
}

/// `line`, which is a slice of `text`, with the CRs that belong to its line end.
#[inline(always)]
fn with_crs<'a>(line: &[u8], text: &Text<'a>) -> &'a [u8] {
    let rest = &text.bytes[text.position_of(line)..];
    let mut length = line.len();
    while rest.get(length) == Some(&b'\r') {
        length += 1;
    }
    &rest[..length]
}

/// Writes lines with the line ends that they came with.
pub struct AsTheyCame<'a> {
    pub writer: LineWriter<'a>,
    pub ends_in_cr: &'a AtomicBool,
}

impl Sink for AsTheyCame<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        if self.ends_in_cr.load(Ordering::Relaxed) {
            self.writer.line_end = b'\r';
        }
        self.writer.write(records)
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.flush()
    }
}

impl Lines {
    fn cut(&self, cut: &KeyCut, text: &Text, sink: &mut dyn Sink) -> Result<usize> {
        let mut batcher = Batcher::new(text, sink);
        cut.lines(
            text.bytes,
            self.line_end,
            #[inline(always)]
            |line, key_length| {
                let (key, value) = with_crs(line, text).split_at(key_length);
                batcher.push(Record { key, value })
            },
        )?;
        batcher.finish()
    }

    fn whole(&self, order: &LineOrder, text: &Text, sink: &mut dyn Sink) -> Result<usize> {
        let (mut batcher, mut code, can_object) = (Batcher::new(text, sink), Vec::new(), order.can_object());
        for line in self.line_end.lines(text.bytes) {
            code.clear();
            match can_object.then(|| order.encode_checked(line, &mut code)).flatten() {
                Some(objection) => self.reject(text, line, objection)?,
                None => batcher.push(Record { key: line, value: &with_crs(line, text)[line.len()..] })?,
            }
        }
        batcher.finish()
    }

    fn encode(&self, order: &LineOrder, text: &Text, sink: &mut dyn Sink) -> Result<usize> {
        let (mut codes, mut held, mut count) = (Vec::new(), Vec::with_capacity(BATCH), 0);
        let mut lines = self.line_end.lines(text.bytes);
        while lines.position() < text.bytes.len() {
            codes.clear();
            held.clear();
            for line in lines.by_ref().take(BATCH) {
                let start = codes.len();
                match order.encode_checked(line, &mut codes) {
                    Some(objection) => self.reject(text, line, objection)?,
                    None => held.push((start..codes.len(), with_crs(line, text))),
                }
            }
            let batch: Vec<_> =
                held.iter().map(|(code, line)| Record { key: &codes[code.clone()], value: line }).collect();
            sink.write(&batch).map_err(|error| text.locate(error, |index| text.position_of(batch[index].value)))?;
            count += batch.len();
        }
        Ok(count)
    }

    #[cold]
    fn reject(&self, text: &Text, line: &[u8], objection: String) -> Result<()> {
        self.context.count(Counter::MapInputRecords, 1);
        self.bad_data.reject(&self.context, || text.error_at(text.position_of(line), objection))
    }
}

impl Parser for Lines {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        whole_lines(bytes, self.line_end)
    }

    fn prepare(&self, text: &Text, (): &mut ()) -> Result<usize> {
        self.ends_in_cr.fetch_and(text.origin.ends_in_cr, Ordering::Relaxed);
        Ok(0)
    }

    fn parse(&self, text: &Text, (): &(), sink: &mut dyn Sink) -> Result<()> {
        let count = match &self.shape {
            Shape::Cut(cut) => self.cut(cut, text, sink),
            Shape::Encoded(order) => self.encode(order, text, sink),
            Shape::Whole(order) => self.whole(order, text, sink),
        }?;
        self.context.count(Counter::MapInputRecords, count);
        self.context.count(Counter::MapOutputRecords, count);
        Ok(())
    }
}
