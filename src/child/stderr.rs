//! A child's standard error: counters and status by Hadoop's protocol, and a log of the rest.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Mutex, OnceLock};

use bstr::ByteSlice;
use itertools::Itertools;

use super::findings;
use crate::error::{About, Error, Result, tell};
use crate::os::lock;
use crate::record::Counters;
use crate::record::evidence::Evidence;

/// A line is handled in pieces of about this size, so that one without an end cannot fill memory.
const PIECE: usize = 64 << 10;
const TAIL_BYTES: usize = 4 << 10;
const TAIL_LINES: usize = 20;

/// Collects what the children of one task attempt write to standard error.
#[derive(Debug)]
pub struct Log {
    prefix: String,
    max_counters: usize,
    copy: Option<File>,
    /// What stands before each ordinary line on our own standard error, if the lines are shown there.
    mark: Option<String>,
    status: Mutex<Option<String>>,
    malformed: OnceLock<String>,
    last_words: OnceLock<String>,
    stopped_reading: OnceLock<String>,
}

impl Log {
    /// Lines that start with `prefix` are reports, and all others are ordinary.
    pub fn new(prefix: &str, max_counters: usize) -> Self {
        let (copy, mark, status, malformed, last_words, stopped_reading) = Default::default();
        Self { prefix: prefix.to_owned(), max_counters, copy, mark, status, malformed, last_words, stopped_reading }
    }

    /// Writes the ordinary lines to `copy`, as they are.
    pub fn copied_to(self, copy: Option<File>) -> Self {
        Self { copy, ..self }
    }

    /// Shows each ordinary line on our own standard error, behind `mark`.
    pub fn shown_behind(self, mark: Option<String>) -> Self {
        Self { mark, ..self }
    }

    /// A log with Hadoop's defaults, which passes ordinary lines on to our own standard error.
    pub fn passing_on() -> Self {
        use std::os::fd::AsFd;
        Self::new("reporter:", 120).copied_to(io::stderr().as_fd().try_clone_to_owned().ok().map(File::from))
    }

    /// The latest status that a child has reported.
    pub fn status(&self) -> Option<String> {
        lock(&self.status).clone()
    }

    /// The first report that made no sense.
    pub fn malformed(&self) -> Option<&str> {
        self.malformed.get().map(String::as_str)
    }

    /// The first command that left so much of its input unread that Hadoop would fail it.
    pub fn stopped_reading(&self) -> Option<&str> {
        self.stopped_reading.get().map(String::as_str)
    }

    pub(super) fn note_unread_input(&self, command: &str) {
        self.stopped_reading.get_or_init(|| command.to_owned());
    }

    /// The end of what the first child that failed or was stopped wrote.
    pub fn last_words(&self) -> &str {
        self.last_words.get().map_or("", String::as_str)
    }
}

/// Reads one child's standard error.
pub(super) struct StderrReader<'a> {
    log: &'a Log,
    /// Totals by `group,name`.
    counters: HashMap<String, i64>,
    /// Reused for each report, to save an allocation.
    key: String,
    pub evidence: Evidence,
    /// The latest ordinary lines, of which the first `copied` bytes are in the log's copy.
    tail: Vec<u8>,
    copied: usize,
    /// Whether the next piece continues a long line, and so cannot be a report.
    is_mid_line: bool,
}

impl<'a> StderrReader<'a> {
    pub fn new(log: &'a Log) -> Self {
        Self {
            log,
            counters: HashMap::new(),
            key: String::new(),
            evidence: Evidence::default(),
            tail: Vec::new(),
            copied: 0,
            is_mid_line: false,
        }
    }

    pub fn listen(&mut self, mut pipe: impl Read) -> Result<()> {
        let mut chunk = vec![0; PIECE];
        let mut line = Vec::new();
        loop {
            let count = pipe.read(&mut chunk).about("a child's standard error");
            for piece in chunk[..*count.as_ref().unwrap_or(&0)].split_inclusive(|byte| b"\n\r".contains(byte)) {
                line.extend_from_slice(piece);
                let ends = matches!(piece.last(), Some(b'\n' | b'\r'));
                if ends || line.len() >= PIECE {
                    self.take_line(&line)?;
                    self.is_mid_line = !ends;
                    line.clear();
                }
            }
            if !matches!(count, Ok(1..)) {
                self.take_line(&line)?;
                self.pass_on();
                return count.map(drop);
            }
            self.pass_on();
        }
    }

    fn take_line(&mut self, line: &[u8]) -> Result<()> {
        let Some(report) = line.strip_prefix(self.log.prefix.as_bytes()).filter(|_| !self.is_mid_line) else {
            self.tail.extend_from_slice(line);
            return Ok(());
        };
        let report = String::from_utf8_lossy(report);
        if let Some(status) = report.strip_prefix("status:") {
            *lock(&self.log.status) = Some(trim(status).to_owned());
        } else if let Some((group, name, amount)) = report.strip_prefix("counter:").and_then(parse_counter) {
            self.key.clear();
            self.key.extend([shorten(group, 128), ",", shorten(name, 64)]);
            match self.counters.get_mut(&self.key) {
                Some(total) => *total = total.wrapping_add(amount),
                None => drop(self.counters.insert(self.key.clone(), amount)),
            }
            self.check_limit(self.counters.len())?;
        } else if let Some(finding) = findings::parse_report(&report) {
            self.evidence.absorb([finding]);
        } else {
            self.log.malformed.get_or_init(|| trim(&line.to_str_lossy()).to_owned());
            self.tail.extend_from_slice(line);
        }
        Ok(())
    }

    fn pass_on(&mut self) {
        if let Some(mut copy) = self.log.copy.as_ref() {
            // A log that cannot be written is no reason to lose the work.
            let _ = copy.write_all(&self.tail[self.copied..]);
        }
        let fresh = &self.tail[self.copied..];
        if let Some(mark) = self.log.mark.as_ref().filter(|_| !fresh.is_empty()) {
            // A progress bar ends its lines with a CR alone. One write keeps the lines of two tasks apart.
            let text = fresh.to_str_lossy();
            let lines = text.lines().flat_map(|line| line.trim_matches('\r').split('\r'));
            tell(printable(&lines.map(|line| format!("{mark}{line}")).join("\n")));
        }
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.copied = self.tail.len();
    }

    fn check_limit(&self, counters: usize) -> Result<()> {
        let limit = self.log.max_counters;
        if counters > limit {
            return Err(Error::Failed(format!("more than {limit} counters; raise mapreduce.job.counters.max")));
        }
        Ok(())
    }

    pub fn add_counters_to(&self, counters: &Counters) -> Result<()> {
        let named = self.counters.iter().filter_map(|(key, &amount)| Some((key.split_once(',')?, amount)));
        self.check_limit(
            named.map(|((group, name), amount)| counters.add_named(group, name, amount)).max().unwrap_or(0),
        )
    }

    /// Returns the end of what this child wrote, which the log keeps unless another child failed before.
    pub fn keep_last_words(&self) -> String {
        let text = self.tail.to_str_lossy();
        let last_words = text.split(['\n', '\r']).filter(|line| !line.is_empty()).tail(TAIL_LINES).join("\n");
        self.log.last_words.get_or_init(|| last_words.clone());
        last_words
    }
}

/// Keeps what tasks and file names say from steering a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Java's `trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn parse_counter(text: &str) -> Option<(&str, &str, i64)> {
    let (group, name, amount) = trim(text).trim_end_matches(',').split(',').collect_tuple()?;
    Some((group, name, amount.parse().ok()?))
}

/// Hadoop cuts a name that is over its limit to one character less than the limit.
fn shorten(name: &str, limit: usize) -> &str {
    match name.char_indices().skip(limit - 1).next_tuple() {
        Some(((end, _), _)) => &name[..end],
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_told_from_ordinary_lines() {
        let log = Log::new("reporter:", 2);
        let mut listener = StderrReader::new(&log);
        let long = "n".repeat(65);
        let text = format!(
            "a\r\nreporter:counter: g,n,+2,,\rreporter:counter:g,n, 1\nreporter:status: busy\n\
             reporter:counter:g,{long},1\n reporter:counter:g,n,5\nreporter:counter:g,n,-7"
        );
        listener.listen(text.as_bytes()).unwrap();
        let counters = Counters::default();
        listener.add_counters_to(&counters).unwrap();
        listener.keep_last_words();
        let named = counters.named().into_iter().map(|((_, name), amount)| (name.len(), amount)).collect_vec();
        assert_eq!(named, [(1, -5), (63, 1)]);
        assert_eq!(log.status().unwrap(), "busy");
        assert_eq!(log.malformed(), Some("reporter:counter:g,n, 1"));
        assert_eq!(log.last_words(), "a\nreporter:counter:g,n, 1\n reporter:counter:g,n,5");
        assert!(listener.listen(&b"reporter:counter:g,third,1"[..]).is_err());
    }
}
