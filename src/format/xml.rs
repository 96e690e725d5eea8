//! `StreamXmlRecordReader`: a record is the bytes from a begin mark through the next end mark.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use regex::bytes::{Regex, RegexBuilder};

use crate::error::{About, Error, Result};
use crate::io::file::InputFile;
use crate::io::input::{Input, Stream};
use crate::os::lock;
use crate::record::blocks::LONGEST_RECORD;
use crate::record::{Context, Reader, Record, Records, Sink, Source};

const CDATA_START: &[u8] = b"CDATA[";
static CDATA_END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\]\]>").expect("a valid pattern"));

#[derive(Clone, Debug)]
pub struct Marks {
    begin: Regex,
    end: Regex,
    /// The most bytes that a match is taken to have.
    longest: usize,
    /// Whether the patterns also match [`CDATA_START`], so that those sections can be passed over.
    skips_cdata: bool,
}

impl Marks {
    pub fn literal(begin: &str, end: &str) -> Result<Self> {
        let [begin_pattern, end_pattern] = [begin, end].map(|mark| compile(mark, &regex::escape(mark)));
        Ok(Self { begin: begin_pattern?, end: end_pattern?, longest: begin.len().max(end.len()), skips_cdata: false })
    }

    /// The marks of `slowmatch`: regular expressions that do not count within CDATA.
    pub fn patterns(begin: &str, end: &str, lookahead: usize) -> Result<Self> {
        let [begin, end] = [begin, end].map(|mark| {
            compile(mark, mark)?;
            compile(mark, &format!(r"CDATA\[|(?:{mark})"))
        });
        Ok(Self { begin: begin?, end: end?, longest: lookahead.max(CDATA_START.len()), skips_cdata: true })
    }
}

fn compile(mark: &str, pattern: &str) -> Result<Regex> {
    // Java's classes such as `\w` are ASCII, and only without Unicode does `.` match any byte.
    let problem = match RegexBuilder::new(pattern).unicode(!pattern.is_ascii()).build() {
        Ok(regex) if !regex.is_match(b"") => return Ok(regex),
        Ok(_) => "it matches the empty text".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::Usage(format!("StreamXmlRecordReader cannot use the mark {mark:?}: {problem}")))
}

/// The records whose begin mark starts in a split, as keys with empty values.
pub struct XmlRecords {
    marks: Marks,
    window: Mutex<Window>,
}

impl XmlRecords {
    /// A compressed file is decompressed, and belongs wholly to its first split.
    pub fn open(file: &Arc<InputFile>, split: Range<u64>, marks: Marks, context: &Context) -> Result<Self> {
        let (input, split) = match file.content.codec() {
            Some(_) => (Input::Whole(file.clone()), 0..if split.start == 0 { u64::MAX } else { 0 }),
            None => (Input::Range(file.clone(), split.start..u64::MAX), split),
        };
        let name = input.name();
        let stream = input.open(context).about(&name)?;
        let (bytes, context) = (Vec::new(), context.clone());
        let mut window =
            Window { name, stream, context, bytes, base: split.start, ended: false, at: split.start, end: split.end };
        if marks.skips_cdata && split.start > 0 {
            window.leave_cdata(marks.longest)?;
        }
        Ok(Self { marks, window: Mutex::new(window) })
    }
}

/// The part of the file that is being searched. All positions are offsets in the file.
struct Window {
    name: String,
    stream: Stream,
    context: Context,
    bytes: Vec<u8>,
    /// Where `bytes` start.
    base: u64,
    ended: bool,
    /// Where the next search starts.
    at: u64,
    /// The end of the split.
    end: u64,
}

impl Window {
    fn get(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[(range.start - self.base) as usize..(range.end - self.base) as usize]
    }

    /// Forgets the bytes before `keep`, and reads at least `more` if there are so many.
    fn advance(&mut self, keep: u64, more: usize) -> Result<()> {
        self.context.tick()?;
        // One byte more stays, so that `^` and `\b` see what came before.
        let forgotten = (keep - self.base).saturating_sub(1);
        self.bytes.drain(..forgotten as usize);
        self.base += forgotten;
        if self.bytes.len() > LONGEST_RECORD {
            let problem = "a record is longer than 2 GiB; check the end mark".to_owned();
            return Err(Error::Data { place: format!("{}, byte {keep}", self.name), problem });
        }
        let more = more.max(64 << 10);
        self.ended = (&mut self.stream).take(more as u64).read_to_end(&mut self.bytes).about(&self.name)? < more;
        Ok(())
    }

    /// A split that starts within CDATA sees the end of a section before the start of any.
    fn leave_cdata(&mut self, lookahead: usize) -> Result<()> {
        self.advance(self.at, lookahead)?;
        if let Some(end) = CDATA_END.find(&self.bytes)
            && memchr::memmem::find(&self.bytes[..end.start()], CDATA_START).is_none()
        {
            self.at += end.end() as u64;
        }
        Ok(())
    }

    /// Moves past the next match of `pattern`. Within a record, whose start is `record`, that may
    /// be anywhere; between records it must start in the split.
    fn find(&mut self, pattern: &Regex, longest: usize, record: Option<u64>) -> Result<Option<Range<u64>>> {
        let limit = if record.is_some() { u64::MAX } else { self.end };
        while self.at < limit {
            // A match that starts after this might look different with more bytes.
            let settled = if self.ended { self.bytes.len() } else { self.bytes.len().saturating_sub(longest) };
            match pattern.find_at(&self.bytes, (self.at - self.base) as usize) {
                Some(found) if found.start() < settled => {
                    let range = self.base + found.start() as u64..self.base + found.end() as u64;
                    self.at = range.end;
                    return Ok(Some(range).filter(|range| range.start < limit));
                }
                _ if self.ended => break,
                _ => self.at = self.at.max(self.base + settled as u64),
            }
            self.advance(record.unwrap_or(self.at), longest)?;
        }
        self.end = 0;
        Ok(None)
    }

    fn find_mark(&mut self, marks: &Marks, record: Option<u64>) -> Result<Option<Range<u64>>> {
        let pattern = if record.is_some() { &marks.end } else { &marks.begin };
        loop {
            match self.find(pattern, marks.longest, record)? {
                Some(found) if marks.skips_cdata && self.get(found.clone()) == CDATA_START => {
                    if self.find(&CDATA_END, marks.longest, record)?.is_none() {
                        return Ok(None);
                    }
                }
                found => return Ok(found),
            }
        }
    }

    fn next_record(&mut self, marks: &Marks) -> Result<Option<&[u8]>> {
        let Some(begin) = self.find_mark(marks, None)? else { return Ok(None) };
        match self.find_mark(marks, Some(begin.start))? {
            Some(end) if end.end == begin.start => {
                Err(Error::Failed(format!("{}: both marks match an empty text", self.name)))
            }
            end => Ok(end.map(|end| self.get(begin.start..end.end))),
        }
    }
}

impl Source for XmlRecords {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(Stretch { source: self, records: Records::default() })
    }
}

struct Stretch<'a> {
    source: &'a XmlRecords,
    records: Records,
}

impl Reader for Stretch<'_> {
    fn claim(&mut self, _size: usize) -> Result<bool> {
        let mut window = lock(&self.source.window);
        while !self.records.is_full()
            && let Some(key) = window.next_record(&self.source.marks)?
        {
            self.records.push(Record { key, value: b"" });
        }
        Ok(!self.records.is_empty())
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.records.send(sink)
    }
}
