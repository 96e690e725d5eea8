//! Turns lines into records from which they can be written back unchanged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::Result;
use crate::key::gnu::{LineOrder, Reading, Sign};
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

    pub fn order(&self) -> Option<&LineOrder> {
        match self {
            Self::Cut(_) => None,
            Self::Encoded(order) | Self::Whole(order) => Some(order),
        }
    }

    /// The line of `record`, without its end.
    pub fn line(&self, record: &Record) -> Vec<u8> {
        let start = if matches!(self, Self::Encoded(_)) { &[] } else { record.key };
        LineEnd::Newline.trim(&[start, record.value].concat()).to_vec()
    }
}

pub struct Lines<'a> {
    pub shape: Shape,
    pub line_end: LineEnd,
    pub bad_data: BadData,
    pub context: Context,
    pub seen: &'a Seen,
}

/// What the lines that were read mean for writing them.
#[derive(Default)]
pub struct Seen {
    /// Some input does not have CR line ends. If all do, the output gets them too.
    line_feeds: AtomicBool,
    /// Some numeric key holds more than its number.
    partial_numbers: AtomicBool,
}

impl Seen {
    pub fn has_partial_numbers(&self) -> bool {
        self.partial_numbers.load(Ordering::Relaxed)
    }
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
    pub seen: &'a Seen,
}

impl Sink for AsTheyCame<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        if !self.seen.line_feeds.load(Ordering::Relaxed) {
            self.writer.line_end = b'\r';
        }
        self.writer.write(records)
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.flush()
    }
}

impl Lines<'_> {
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
        let mut batcher = Batcher::new(text, sink);
        let mut code = Vec::new();
        let checks_numbers = order.checks_numbers();
        for line in self.line_end.lines(text.bytes) {
            code.clear();
            match if checks_numbers { order.encode_checked(line, &mut code) } else { Reading::Whole } {
                Reading::Whole => {}
                Reading::Partial => self.note_partial_number(),
                Reading::Misread(problem) => {
                    self.reject(text, line, problem)?;
                    continue;
                }
            }
            batcher.push(Record { key: line, value: &with_crs(line, text)[line.len()..] })?;
        }
        batcher.finish()
    }

    fn encode(&self, order: &LineOrder, text: &Text, sink: &mut dyn Sink) -> Result<usize> {
        let mut codes = Vec::new();
        let mut held = Vec::with_capacity(BATCH);
        let mut count = 0;
        let mut lines = self.line_end.lines(text.bytes);
        while lines.position() < text.bytes.len() {
            codes.clear();
            held.clear();
            for line in lines.by_ref().take(BATCH) {
                let start = codes.len();
                match order.encode_checked(line, &mut codes) {
                    Reading::Whole => {}
                    Reading::Partial => self.note_partial_number(),
                    Reading::Misread(problem) => {
                        self.reject(text, line, problem)?;
                        continue;
                    }
                }
                held.push((start..codes.len(), with_crs(line, text)));
            }
            let batch: Vec<_> =
                held.iter().map(|(code, line)| Record { key: &codes[code.clone()], value: line }).collect();
            sink.write(&batch).map_err(|error| text.locate(error, |index| text.position_of(batch[index].value)))?;
            count += batch.len();
        }
        Ok(count)
    }

    /// Notes what the whole input must hold for `order` to make sense. The first line usually settles it.
    fn survey(&self, order: &LineOrder, text: &Text) {
        for need in order.needs() {
            self.look_for(&need.subject(), text, |line| order.sign(need, line), |line| order.unmet(need, line));
        }
        if self.bad_data == BadData::Skip && order.checks_numbers() {
            let problem = |line: &[u8]| match order.encode_checked(line, &mut Vec::new()) {
                Reading::Misread(problem) => Some(problem),
                _ => None,
            };
            let sign = |line: &[u8]| if problem(line).is_none() { Sign::Met } else { Sign::Unmet };
            let message = |line: &[u8]| {
                format!(
                    "--skip-bad skipped every line, for problems like this one: {}",
                    problem(line).unwrap_or_default()
                )
            };
            self.look_for("a good line to sort", text, sign, message);
        }
    }

    fn look_for(&self, subject: &str, text: &Text, sign: impl Fn(&[u8]) -> Sign, message: impl Fn(&[u8]) -> String) {
        let evidence = self.context.evidence();
        if evidence.is_found(subject) {
            return;
        }
        let mut example = None;
        for line in self.line_end.lines(text.bytes).filter(|line| !line.trim_ascii().is_empty()) {
            match sign(line) {
                Sign::Met => return evidence.found(subject),
                // The last line makes a better example than the first, which may be a header.
                Sign::Unmet => example = Some(line),
                Sign::Neither => {}
            }
        }
        if let Some(line) = example {
            evidence.missed(subject, || message(line));
        }
    }

    fn note_partial_number(&self) {
        // Threads that only read the flag can share its cache line.
        if !self.seen.has_partial_numbers() {
            self.seen.partial_numbers.store(true, Ordering::Relaxed);
        }
    }

    #[cold]
    fn reject(&self, text: &Text, line: &[u8], problem: String) -> Result<()> {
        self.context.count(Counter::MapInputRecords, 1);
        self.bad_data.reject(&self.context, || text.error_at(text.position_of(line), problem))
    }
}

impl Parser for Lines<'_> {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        whole_lines(bytes, self.line_end)
    }

    fn prepare(&self, text: &Text, (): &mut ()) -> Result<usize> {
        self.seen.line_feeds.fetch_or(!text.origin.ends_in_cr, Ordering::Relaxed);
        Ok(0)
    }

    fn parse(&self, text: &Text, (): &(), sink: &mut dyn Sink) -> Result<()> {
        if let Some(order) = self.shape.order() {
            self.survey(order, text);
        }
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
