//! Reads inputs in blocks of whole records, which threads then parse side by side.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use memchr::{memchr, memchr_iter, memmem, memrchr2};

pub use super::decode::UTF8_MARK;
use super::decode::{self, Decoded, Decoding, Stdin};
use super::large::{self, Gate, GateGuard, LARGE_FOR_A_TASK};
use super::scan::LineEnd;
use super::{Context, Reader, Sink, Source};
use crate::error::{About, Error, Result};
use crate::io::input::{Input, Stream};
use crate::os::lock;

/// The longest record that any part of the engine takes, as in Hadoop.
pub const LONGEST_RECORD: usize = i32::MAX as usize;

/// Turns text into records.
pub trait Parser: Sync {
    /// What is known about one input, such as its header. Each input starts from the default.
    type State: Clone + Default + Send;

    /// The length of the whole records at the start of `bytes`, given that more bytes may follow.
    fn whole_records(&self, bytes: &[u8], state: &Self::State) -> usize;

    /// Sees each text in order, on one thread at a time, and returns how many leading bytes to drop.
    fn prepare(&self, _text: &Text, _state: &mut Self::State) -> Result<usize> {
        Ok(0)
    }

    /// Writes the records of `text`. Runs on many threads at once.
    fn parse(&self, text: &Text, state: &Self::State, sink: &mut dyn Sink) -> Result<()>;
}

/// [`Parser::whole_records`] for records that are lines.
pub fn whole_lines(bytes: &[u8], line_end: LineEnd) -> usize {
    // A final CR may be the first half of a CRLF.
    let decided = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let [a, b] = line_end.bytes();
    memrchr2(a, b, decided).map_or(0, |end| end + 1)
}

#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    /// What counts as a line in messages. Under [`LineEnd::Newline`], a file may also have CR line ends throughout.
    pub line_end: LineEnd,
    pub max_record: usize,
    pub decoding: Decoding,
    pub stdin: Stdin,
    pub joined_marks: JoinedMarks,
    /// Pass on the records that have arrived without waiting for a full block.
    pub eager: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            line_end: LineEnd::Hadoop,
            max_record: LONGEST_RECORD,
            decoding: Decoding::Hadoop,
            stdin: Stdin::Unknown,
            joined_marks: JoinedMarks::Keep,
            eager: false,
        }
    }
}

impl ReadOptions {
    /// For a stage that cuts lines into fields, where a mark would become part of a key.
    pub fn without_joined_marks(self) -> Self {
        let joined_marks = if self.stdin == Stdin::Shuffled { JoinedMarks::Keep } else { JoinedMarks::Drop };
        Self { joined_marks, ..self }
    }
}

/// What becomes of a byte-order mark at the start of a later record, where `cat` has joined files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinedMarks {
    Keep,
    Drop,
}

/// The input that a text came from.
#[derive(Debug)]
pub struct Origin {
    pub name: String,
    pub path: Option<PathBuf>,
    /// The offset of the file's first line, if this input starts with it.
    pub first_line: Option<u64>,
    /// Its lines ended in CR, for which its texts have LF.
    pub ends_in_cr: bool,
    /// It is no text, and its positions count rows from 0.
    counts_rows: bool,
    options: ReadOptions,
}

impl Origin {
    /// For an input that has rows but no lines, such as Parquet.
    pub fn of_rows(name: String, path: Option<PathBuf>) -> Self {
        Self { name, path, first_line: None, ends_in_cr: false, counts_rows: true, options: ReadOptions::default() }
    }

    /// Stands in for the text of such an input, so that a message can name a row.
    pub fn empty_text(&self) -> Text<'_> {
        Text { bytes: b"", origin: self, offset: 0, ends_input: false, lines_before: None }
    }
}

/// Whole records of one input. An input without bytes has no texts.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub origin: &'a Origin,
    /// Where `bytes` start in the decoded input; a byte-order mark counts.
    pub offset: u64,
    /// This is the input's last text. It is empty only where eager reading has already passed on the last record.
    pub ends_input: bool,
    /// Lines before `bytes`. They are counted only for inputs that cannot be read again.
    lines_before: Option<usize>,
}

impl Text<'_> {
    /// The offset in this text of `part`, which is a slice of it.
    pub fn position_of(&self, part: &[u8]) -> usize {
        part.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr()).min(self.bytes.len())
    }

    /// Bad data at `position` of this text. Finding the line number can take a pass over the file.
    #[cold]
    pub fn error_at(&self, position: usize, problem: impl Into<String>) -> Error {
        let Origin { name, options, counts_rows, .. } = self.origin;
        if *counts_rows {
            return Error::Data { place: format!("{name}, row {}", position + 1), problem: problem.into() };
        }
        let within = count_line_ends(&self.bytes[..position], options.line_end);
        let place = match self.lines_before.or_else(|| self.recount().ok()) {
            Some(before) => format!("{name}:{}", before + within + 1),
            None => format!("{name}, byte {}", self.offset + position as u64),
        };
        Error::Data { place, problem: problem.into() }
    }

    /// Gives a sink's [`Error::BadRecord`] its place, from the position of the batch's nth record.
    pub fn locate(&self, error: Error, position_of_record: impl FnOnce(usize) -> usize) -> Error {
        match error {
            Error::BadRecord { index, problem } => self.error_at(position_of_record(index), problem),
            other => other,
        }
    }

    fn recount(&self) -> io::Result<usize> {
        let Origin { path, options, .. } = self.origin;
        let input = Input::File(path.clone().ok_or(io::ErrorKind::NotFound)?);
        let line_end = options.line_end;
        let Decoded { stream, offset, .. } = decode::open(input, options, &Context::default())?;
        let mut before = stream.take(self.offset.saturating_sub(offset));
        let (mut lines, mut chunk, mut after_cr) = (0, Vec::new(), false);
        while before.by_ref().take(1 << 20).read_to_end(&mut chunk)? > 0 {
            lines += count_line_ends(&chunk, line_end) - usize::from(after_cr && chunk[0] == b'\n');
            after_cr = line_end == LineEnd::Hadoop && chunk.ends_with(b"\r");
            chunk.clear();
        }
        Ok(lines)
    }
}

pub fn count_line_ends(bytes: &[u8], line_end: LineEnd) -> usize {
    let is_lone = |&cr: &usize| bytes.get(cr + 1) != Some(&b'\n');
    let lone_crs = if line_end == LineEnd::Hadoop { memchr_iter(b'\r', bytes).filter(is_lone).count() } else { 0 };
    memchr_iter(line_end.byte(), bytes).count() + lone_crs
}

/// The records that a [`Parser`] finds in a list of inputs.
pub struct Blocks<P: Parser> {
    parser: P,
    options: ReadOptions,
    context: Context,
    position: Mutex<Position<P::State>>,
    /// Each reader holds a clone, and so they are counted.
    readers: Arc<()>,
    /// A map task that has met a large record keeps the others from theirs until it ends.
    large_records: OnceLock<GateGuard<'static>>,
}

struct Position<S> {
    waiting: std::vec::IntoIter<Input>,
    current: Option<OpenInput<S>>,
}

struct OpenInput<S> {
    stream: Stream,
    /// What the next part will be known by.
    next: Part<S>,
    /// The start of a record that the last block ended in.
    carried: Vec<u8>,
    is_job_file: bool,
}

/// The share of one input in a block.
#[derive(Clone)]
struct Part<S> {
    range: Range<usize>,
    origin: Arc<Origin>,
    offset: u64,
    ends_input: bool,
    lines_before: Option<usize>,
    state: S,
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
    pub fn new(inputs: Vec<Input>, parser: P, options: ReadOptions, context: &Context) -> Self {
        let position = Mutex::new(Position { waiting: inputs.into_iter(), current: None });
        Self {
            parser,
            options,
            context: context.clone(),
            position,
            readers: Arc::default(),
            large_records: OnceLock::new(),
        }
    }

    pub fn parser(&self) -> &P {
        &self.parser
    }

    fn open(&self, input: Input) -> Result<OpenInput<P::State>> {
        let name = input.name();
        let is_job_file = matches!(input, Input::Whole(_) | Input::Range(..));
        let path = input.path().map(Path::to_owned);
        let lines_before = (!path.as_ref().is_some_and(|path| path.is_file())).then_some(0);
        let Decoded { stream, offset, starts_file, ends_in_cr } =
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
        Ok(OpenInput { stream, next, carried: Vec::new(), is_job_file })
    }

    /// Reads about `size` bytes of whole records to `buffer[start..]` and sets `input.next.range`
    /// to them. Returns whether the input has ended.
    fn fill(&self, input: &mut OpenInput<P::State>, buffer: &mut Vec<u8>, start: usize, size: usize) -> Result<bool> {
        let mut end = start + input.carried.len();
        let mut goal = (start + size).max(end + 1);
        grow(buffer, goal);
        buffer[start..end].copy_from_slice(&input.carried);
        let mut next_search = if self.options.eager { 0 } else { goal };
        let part = &mut input.next;
        part.range = start..start;
        loop {
            let count = match input.stream.read(&mut buffer[end..goal]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                count => count.about(&part.origin.name)?,
            };
            self.context.tick()?;
            end += count;
            let length = end - start;
            if count > 0 && end < next_search && length <= self.options.max_record {
                continue;
            }
            part.range.end = end;
            let text = part.text(buffer);
            self.refuse_long_records(&text, &part.state)?;
            // Holding a byte back keeps the last record for the text that is known to be the last.
            let offered = &text.bytes[..text.bytes.len().saturating_sub(usize::from(!self.options.eager))];
            let whole = if count == 0 { text.bytes.len() } else { self.parser.whole_records(offered, &part.state) };
            if whole > 0 || count == 0 {
                input.carried.clear();
                input.carried.extend_from_slice(&text.bytes[whole..]);
                part.range.end = part.range.start + whole;
                part.ends_input = count == 0;
                return Ok(part.ends_input);
            }
            if length > LARGE_FOR_A_TASK && input.is_job_file && self.large_records.get().is_none() {
                static MAP_TASKS: Gate = Gate::new();
                let _ = self.large_records.set(MAP_TASKS.enter(&self.context)?);
            }
            // Searches for the record's end grow by a share of its length, so a long one costs linear time.
            // That share is also the most that is read beyond it.
            let step = length.min(1 << 20).max(length / 8);
            next_search = if length < 4096 { 0 } else { end + step };
            goal = goal.max(end + step.min(self.options.max_record.saturating_sub(length)) + 8);
            next_search = next_search.min(goal);
            grow(buffer, goal);
        }
    }

    /// Parses `part` as one text or, where byte-order marks are to be dropped, as the texts between them.
    fn parse(&self, part: &Part<P::State>, buffer: &[u8], sink: &mut dyn Sink) -> Result<()> {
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

impl<P: Parser> Source for Blocks<P> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(Block {
            source: self,
            buffer: Vec::new(),
            parts: Vec::new(),
            exclusive: None,
            readers: self.readers.clone(),
        })
    }
}

/// One thread's block. Small inputs share one.
struct Block<'a, P: Parser> {
    source: &'a Blocks<P>,
    buffer: Vec<u8>,
    parts: Vec<Part<P::State>>,
    /// Kept locked while the block holds a large record, so that no other thread reads one meanwhile.
    exclusive: Option<MutexGuard<'a, Position<P::State>>>,
    readers: Arc<()>,
}

impl<P: Parser> Reader for Block<'_, P> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let source = self.source;
        let mut position = self.exclusive.take().unwrap_or_else(|| lock(&source.position));
        self.parts.clear();
        let mut filled = 0;
        while filled <= size / 2 {
            let mut input = match position.current.take() {
                Some(input) => input,
                None => match position.waiting.next() {
                    Some(input) => source.open(input)?,
                    None => break,
                },
            };
            let ended = source.fill(&mut input, &mut self.buffer, filled, size - filled)?;
            let part = &mut input.next;
            filled = part.range.end;
            if !part.range.is_empty() || source.options.eager && part.lines_before.is_some_and(|lines| lines > 0) {
                let mut state = std::mem::take(&mut part.state);
                let dropped = source.parser.prepare(&part.text(&self.buffer), &mut state)?;
                part.state = state;
                part.skip(dropped, &self.buffer);
                self.parts.push(part.clone());
            }
            if !ended {
                part.skip(part.range.len(), &self.buffer);
                position.current = Some(input);
                break;
            }
            if source.options.eager && !self.parts.is_empty() {
                break;
            }
        }
        let allowance = large::allowance(Arc::strong_count(&self.readers) - 1);
        self.exclusive = (filled > size + allowance).then_some(position);
        Ok(!self.parts.is_empty() || filled > 0)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let exclusive = self.exclusive.take();
        self.parts.iter().try_for_each(|part| self.source.parse(part, &self.buffer, sink))?;
        if exclusive.is_some() {
            self.buffer = Vec::new();
        }
        Ok(())
    }
}
