//! Cuts the bytes of one input into texts of whole records.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memchr::{memchr, memmem};

use super::queue::Ticket;
use super::{Blocks, JoinedMarks, LONGEST_RECORD, Origin, Parser, Text, UTF8_MARK, count_line_ends};
use crate::error::{About, Result};
use crate::io::input::{Division, Input, Stream};
use crate::record::Sink;
use crate::record::decode::{self, Decoded};
use crate::record::large::{Gate, LARGE_FOR_A_TASK};

/// An input that is read from start to end, by one thread at a time.
pub struct OpenInput<S> {
    pub stream: Stream,
    pub progress: Progress<S>,
}

impl<S> OpenInput<S> {
    pub fn has_ended(&self) -> bool {
        self.progress.next.ends_input
    }
}

/// How far an input has been cut.
pub struct Progress<S> {
    /// What the next part will be known by.
    pub next: Part<S>,
    /// The start of a record that the last block ended in.
    pub carried: Vec<u8>,
    /// Whatever stands above the records has been dropped.
    pub has_rows: bool,
    /// The offset of the input's first byte.
    start: u64,
    is_job_file: bool,
}

impl<S> Progress<S> {
    pub fn bytes_read(&self) -> u64 {
        self.next.offset + self.carried.len() as u64 - self.start
    }
}

/// The terms on which a thread reads its block.
pub struct Terms {
    pub size: usize,
    /// A record that is longer than this waits until all earlier blocks are done, so that threads do not hold one each.
    pub allowance: usize,
    pub ticket: Ticket,
}

/// Whether an input has bytes after those at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum More {
    MayCome,
    None,
}

/// The share of one input in a block.
#[derive(Clone)]
pub struct Part<S> {
    pub range: Range<usize>,
    pub origin: Arc<Origin>,
    offset: u64,
    ends_input: bool,
    lines_before: Option<usize>,
    pub state: S,
}

impl<S> Part<S> {
    fn text<'a>(&'a self, buffer: &'a [u8]) -> Text<'a> {
        let Self { offset, ends_input, lines_before, .. } = *self;
        Text { bytes: &buffer[self.range.clone()], origin: &self.origin, offset, ends_input, lines_before }
    }

    fn skip(&mut self, length: usize, buffer: &[u8]) {
        if let Some(lines) = &mut self.lines_before {
            *lines += count_line_ends(&buffer[self.range.start..][..length], self.origin.options.line_end);
        }
        self.range.start += length;
        self.offset += length as u64;
    }
}

impl<P: Parser> Blocks<P> {
    pub(super) fn open(&self, input: Input) -> Result<(OpenInput<P::State>, Division)> {
        let (name, start) = (input.name(), input.offset());
        let is_job_file = matches!(input, Input::Whole(_) | Input::Range(..));
        let path = input.path().map(Path::to_owned);
        let lines_before = (!path.as_ref().is_some_and(|path| path.is_file())).then_some(0);
        let Decoded { stream, division, offset, starts_file, ends_in_cr } =
            decode::open(input, &self.options, &self.context).about(&name)?;
        let origin = Origin {
            name,
            path,
            first_line: starts_file.then_some(offset),
            ends_in_cr,
            counts_rows: false,
            options: self.options,
        };
        let next = Part {
            range: 0..0,
            origin: Arc::new(origin),
            offset,
            ends_input: false,
            lines_before,
            state: P::State::default(),
        };
        let progress = Progress { next, carried: Vec::new(), has_rows: false, start, is_job_file };
        Ok((OpenInput { stream, progress }, division))
    }

    /// Reads about `size` bytes of whole records to `buffer[start..]`. Only an input that has ended gives none.
    pub(super) fn read(
        &self,
        OpenInput { stream, progress }: &mut OpenInput<P::State>,
        buffer: &mut Vec<u8>,
        start: usize,
        size: usize,
        terms: &Terms,
    ) -> Result<Option<Part<P::State>>> {
        let mut end = start + progress.carried.len();
        let mut goal = (start + size).max(end + 1);
        grow(buffer, goal);
        buffer[start..end].copy_from_slice(&progress.carried);
        let mut next_search = if self.options.eager { 0 } else { goal };
        loop {
            let count = match stream.read(&mut buffer[end..goal]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                count => count.about(&progress.next.origin.name)?,
            };
            self.context.tick()?;
            end += count;
            let length = end - start;
            if count > 0 && end < next_search && length <= self.options.max_record {
                continue;
            }
            if self.cut(progress, buffer, start..end, if count == 0 { More::None } else { More::MayCome }, None)? {
                return self.prepare(progress, buffer);
            }
            self.admit_record(length, progress, terms)?;
            // Searches for the record's end grow by a share of its length, so a long one costs linear time.
            // That share is also the most that is read beyond it.
            let step = length.min(1 << 20).max(length / 8);
            next_search = if length < 4096 { 0 } else { end + step };
            goal = goal.max(end + step.min(self.options.max_record.saturating_sub(length)) + 8);
            next_search = next_search.min(goal);
            grow(buffer, goal);
        }
    }

    /// Makes the whole records in `range` the next part, and carries the rest; false if it takes more bytes for that.
    /// Their length is searched for unless it is `known`.
    pub(super) fn cut(
        &self,
        Progress { next: part, carried, .. }: &mut Progress<P::State>,
        buffer: &[u8],
        range: Range<usize>,
        more: More,
        known: Option<usize>,
    ) -> Result<bool> {
        part.range = range;
        let text = part.text(buffer);
        self.refuse_long_records(&text, &part.state)?;
        // Holding a byte back keeps the last record for the text that is known to be the last.
        let offered = &text.bytes[..text.bytes.len().saturating_sub(usize::from(!self.options.eager))];
        let whole = match more {
            More::None => text.bytes.len(),
            More::MayCome => known.unwrap_or_else(|| self.parser.whole_records(offered, &part.state)),
        };
        if whole == 0 && more == More::MayCome {
            return Ok(false);
        }
        carried.clear();
        carried.extend_from_slice(&text.bytes[whole..]);
        part.range.end = part.range.start + whole;
        part.ends_input = more == More::None;
        Ok(true)
    }

    /// Shows the next part to the parser, moves past it, and returns what is to be parsed of it.
    pub(super) fn prepare(&self, progress: &mut Progress<P::State>, buffer: &[u8]) -> Result<Option<Part<P::State>>> {
        let part = &mut progress.next;
        if part.range.is_empty() && !(self.options.eager && part.lines_before.is_some_and(|lines| lines > 0)) {
            return Ok(None);
        }
        let mut state = std::mem::take(&mut part.state);
        let dropped = self.parser.prepare(&part.text(buffer), &mut state)?;
        part.state = state;
        part.skip(dropped, buffer);
        progress.has_rows |= !part.range.is_empty();
        let prepared = part.clone();
        if !part.ends_input {
            part.skip(part.range.len(), buffer);
        }
        Ok(Some(prepared))
    }

    /// Waits until this thread may hold a record that is `length` bytes long so far.
    pub(super) fn admit_record(&self, length: usize, progress: &Progress<P::State>, terms: &Terms) -> Result<()> {
        if length > terms.allowance {
            terms.ticket.wait();
        }
        if length > LARGE_FOR_A_TASK && progress.is_job_file && self.large_records.get().is_none() {
            static MAP_TASKS: Gate = Gate::new();
            let _ = self.large_records.set(MAP_TASKS.enter(&self.context)?);
        }
        Ok(())
    }

    /// Parses `part` as one text or, where byte-order marks are to be dropped, as the texts between them.
    pub(super) fn parse(&self, part: &Part<P::State>, buffer: &[u8], sink: &mut dyn Sink) -> Result<()> {
        let mut rest = part.clone();
        while let Some(mark) = self.next_joined_mark(rest.text(buffer).bytes, &part.state) {
            let before = rest.clone();
            let whole = before.text(buffer);
            rest.skip(mark + UTF8_MARK.len(), buffer);
            let ends_input = whole.ends_input && rest.range.is_empty();
            if mark > 0 {
                self.parser.parse(&Text { bytes: &whole.bytes[..mark], ends_input, ..whole }, &part.state, sink)?;
            }
            if rest.range.is_empty() {
                return Ok(());
            }
        }
        self.parser.parse(&rest.text(buffer), &part.state, sink)
    }

    fn next_joined_mark(&self, bytes: &[u8], state: &P::State) -> Option<usize> {
        if self.options.joined_marks == JoinedMarks::Keep {
            return None;
        }
        // Most texts lack even the first byte, and the search for one byte is the quickest.
        let first = memchr(UTF8_MARK[0], bytes)?;
        let follows_line_end = |at: usize| bytes[at - 1] == self.options.line_end.byte();
        let starts_record = |at: usize| follows_line_end(at) && self.parser.whole_records(&bytes[..at], state) == at;
        memmem::find_iter(&bytes[first..], &UTF8_MARK).map(|at| first + at).find(|&at| at == 0 || starts_record(at))
    }

    fn refuse_long_records(&self, text: &Text, state: &P::State) -> Result<()> {
        let limit = self.options.max_record;
        let mut start = 0;
        while text.bytes.len() - start > limit {
            // Room for a record of the greatest length and its line end.
            let room = limit + 1 + usize::from(text.bytes[start + limit] == b'\r');
            let Some(window) = text.bytes[start..].get(..room) else { break };
            match self.parser.whole_records(window, state) {
                0 => {
                    let remedy = if limit < LONGEST_RECORD {
                        "; check the line ends and quotes, or raise --max-record"
                    } else {
                        ""
                    };
                    return Err(text.error_at(start, format!("a record is longer than {limit} bytes{remedy}")));
                }
                whole => start += whole,
            }
        }
        Ok(())
    }
}

fn grow(buffer: &mut Vec<u8>, length: usize) {
    if buffer.is_empty() {
        // Fresh zeroed memory is not touched until it is used, which a small input never does.
        *buffer = vec![0; length];
    } else if buffer.len() < length {
        buffer.resize(length, 0);
    }
}
