//! Reads inputs in blocks of whole records, which threads then parse side by side.
//!
//! Threads take turns to read a pipe or a compressed stream (`cut.rs`). They read a regular file all at once
//! (`divided.rs`), and of several compressed files one each. `claim.rs` chooses among these.

mod claim;
mod cut;
mod divided;
mod queue;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use memchr::{memchr_iter, memrchr2};

pub use super::decode::UTF8_MARK;
use super::decode::{self, Decoded, Decoding, Stdin};
use super::large::GateGuard;
use super::scan::LineEnd;
use super::{Context, Sink};
use crate::error::{Error, Result};
use crate::io::input::Input;
use claim::Position;
use queue::Queue;

/// The longest record that any part of the engine takes, as in Hadoop.
pub const LONGEST_RECORD: usize = i32::MAX as usize;

/// Turns text into records.
pub trait Parser: Sync {
    /// What is known about one input, such as its header. Each input starts from the default.
    type State: Clone + Default + Send;

    /// The length of the whole records at the start of `bytes`, given that more bytes may follow.
    ///
    /// It is also asked, as a guess, about bytes that start within a record. The answer must not depend on what
    /// changes in `state` after [`prepare`](Self::prepare) has first left something of a text.
    fn whole_records(&self, bytes: &[u8], state: &Self::State) -> usize;

    /// Returns how many leading bytes to drop. It sees an input's texts in order, one at a time, and so too the
    /// first texts of all inputs.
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
    crate::record::scan::count(line_end.byte(), bytes) + lone_crs
}

/// The records that a [`Parser`] finds in a list of inputs.
pub struct Blocks<P: Parser> {
    parser: P,
    options: ReadOptions,
    context: Context,
    position: Mutex<Position<P::State>>,
    /// The blocks that are claimed and not yet parsed.
    stretches: Queue,
    /// Each reader holds a clone, and so they are counted.
    readers: Arc<()>,
    /// A map task that has met a large record keeps the others from theirs until it ends.
    large_records: OnceLock<GateGuard<'static>>,
}

impl<P: Parser> Blocks<P> {
    pub fn new(inputs: Vec<Input>, parser: P, options: ReadOptions, context: &Context) -> Self {
        Self {
            parser,
            options,
            context: context.clone(),
            position: Mutex::new(Position::new(inputs)),
            stretches: Queue::default(),
            readers: Arc::default(),
            large_records: OnceLock::new(),
        }
    }

    pub fn parser(&self) -> &P {
        &self.parser
    }
}
