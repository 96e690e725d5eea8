//! A job's input format: how files become splits, and a split becomes records.

use std::sync::Arc;

use itertools::Itertools;

use super::lines::{LineKey, LineParser};
use super::sequence::SequenceReader;
use super::split::{self, FileRange, MOST_TASKS, Split, Splitter};
use super::xml::{Marks, XmlRecords};
use super::{Form, RecordTypes, converted};
use crate::error::{About, Error, Result};
use crate::io::codec::Codec;
use crate::io::content::Content;
use crate::io::file::InputFile;
use crate::io::input::Input;
use crate::io::peek::Peek;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::decode::{Decoding, encoding_of};
use crate::record::scan::LineEnd;
use crate::record::text::KeyedLines;
use crate::record::{Context, Record, Sink, Source, drain};

#[derive(Clone, Debug)]
pub struct InputFormat {
    /// The Java class, without its package.
    pub name: &'static str,
    pub splitter: Splitter,
    pub reader: RecordReader,
    /// A file that has to be decoded is not split.
    pub decoding: Decoding,
    /// Lines end as for our stages: at LF, unless the whole file has CR line ends. The mapper gets any other CR.
    pub keeps_cr: bool,
}

/// How a split's bytes are cut into records.
#[derive(Clone, Debug)]
pub enum RecordReader {
    Lines(LineParser),
    /// With the kinds of the first file.
    Sequence(RecordTypes),
    SequenceAsText,
    /// Sequence files or text, with the kinds of the first file.
    Auto(LineParser, RecordTypes),
    Xml(Marks),
    /// `mr-map parquet` reads the row groups that start in a split, so there are no records to give it.
    Parquet,
}

impl RecordReader {
    pub fn reads_only_sequence_files(&self) -> bool {
        matches!(self, Self::Sequence(_) | Self::SequenceAsText)
    }

    fn reads_as_sequence(&self, file: &InputFile) -> bool {
        self.reads_only_sequence_files() || matches!(self, Self::Auto(..)) && file.content == Content::Sequence
    }

    /// How `file` is cut into lines, if it is.
    fn lines_of(&self, file: &InputFile) -> Option<&LineParser> {
        match self {
            Self::Lines(lines) | Self::Auto(lines, _) if !self.reads_as_sequence(file) => Some(lines),
            _ => None,
        }
    }

    /// What `file` holds, if that can differ from file to file.
    pub fn kinds_of(&self, file: &Arc<InputFile>) -> Result<Option<RecordTypes>> {
        Ok(match self {
            Self::Auto(..) if !self.reads_as_sequence(file) => Some(RecordTypes::LINES),
            Self::Auto(..) | Self::Sequence(_) => Some(SequenceReader::open(file, 0..0, &Context::default())?.kinds()),
            _ => None,
        })
    }
}

impl InputFormat {
    pub fn kinds(&self) -> RecordTypes {
        match &self.reader {
            RecordReader::Lines(LineParser { key: LineKey::Before(_), .. }) => RecordTypes::TEXT,
            RecordReader::Lines(_) => RecordTypes::LINES,
            RecordReader::Sequence(kinds) | RecordReader::Auto(_, kinds) => *kinds,
            RecordReader::SequenceAsText | RecordReader::Xml(_) | RecordReader::Parquet => RecordTypes::TEXT,
        }
    }

    /// Whether a command mapper gets values only, unless the job says otherwise.
    pub fn hides_keys(&self) -> bool {
        self.name == "TextInputFormat"
    }

    /// Saves the work of keys that nobody will see.
    pub fn forgo_keys(&mut self) {
        if let RecordReader::Lines(LineParser { key: key @ LineKey::Offset, .. }) = &mut self.reader {
            *key = LineKey::Unused;
        }
    }

    pub fn reads_parquet(&self) -> bool {
        matches!(self.reader, RecordReader::Parquet)
    }

    pub fn skips_folders(&self) -> bool {
        matches!(self.splitter, Splitter::Combined(_))
    }

    /// The splits of `files`, by task number. A file that this format cannot read is refused.
    pub fn splits(&self, files: &[Arc<InputFile>]) -> Result<Vec<Split>> {
        let total: u64 = files.iter().map(|file| file.length).sum();
        let mut ranges = Vec::new();
        for file in files {
            if !self.reader.reads_as_sequence(file) && !self.reads_parquet() {
                file.content.expect_text(&Input::named(file.name()).name())?;
            }
            let room = MOST_TASKS + 1 - ranges.len();
            let cut = match self.splitter {
                Splitter::Lines(count) => split::at_lines(file, self.every_nth_line(file, count)?).collect_vec(),
                Splitter::Size { maps, least, block } => {
                    split::by_size(file, least.max(block.min(total / maps))).take(room).collect()
                }
                Splitter::Combined(size) => split::evenly(file, size).take(room).collect(),
            };
            let is_cut_by_size = cut.len() > 1 && !matches!(self.splitter, Splitter::Lines(_));
            ranges.extend(if is_cut_by_size && !self.can_split(file)? { vec![FileRange::whole(file)] } else { cut });
            if ranges.len() > MOST_TASKS {
                return Err(split::too_many());
            }
        }
        Ok(Split::numbered(match self.splitter {
            Splitter::Combined(size) => split::combined(ranges, size),
            _ => ranges.into_iter().map(|range| vec![range]).collect(),
        }))
    }

    fn can_split(&self, file: &Arc<InputFile>) -> Result<bool> {
        // Only a file's start can say that a stated encoding is not its own.
        if matches!(self.decoding, Decoding::Stated(_)) {
            return Ok(false);
        }
        let codec = file.content.codec();
        let Some(lines) = self.reader.lines_of(file) else { return Ok(codec.is_none()) };
        // Where a delimiter can overlap itself, only reading from the start tells which match counts.
        let overlaps = |bytes: &[u8]| (1..bytes.len()).any(|shift| bytes.starts_with(&bytes[shift..]));
        let stream = file.open().about(file.name().display())?;
        let mut start = Peek::new(match codec {
            None => Box::new(stream),
            Some(Codec::Bzip2) if !lines.delimiter.as_deref().is_some_and(overlaps) => {
                Codec::Bzip2.decoder(std::io::BufReader::new(stream)).about(file.name().display())?
            }
            Some(_) => return Ok(false),
        });
        // One task reads whatever else is inside, or says what is wrong with it.
        Ok(Content::of(&mut start, None) == Content::Text && encoding_of(&mut start, self.decoding).is_none())
    }

    /// The offsets of the first line and of every `count`th after it.
    fn every_nth_line(&self, file: &Arc<InputFile>, count: usize) -> Result<Vec<u64>> {
        if file.content.codec().is_some() {
            let name = file.name().display();
            return Err(Error::Failed(format!("NLineInputFormat cannot split the compressed {name}; decompress it")));
        }
        let Some(parser) = self.reader.lines_of(file) else { return Ok(Vec::new()) };
        let parser = LineParser { too_long: usize::MAX, key: LineKey::Offset, ..parser.clone() };
        let lines = Blocks::new(vec![Input::Whole(file.clone())], parser, ReadOptions::default(), &Context::default());
        let mut starts = EveryNth { count, seen: 0, offsets: Vec::new() };
        drain(&lines, &mut starts).map(|()| starts.offsets)
    }

    pub fn open(&self, split: &Split, context: &Context) -> Result<Box<dyn Source>> {
        let first = &split.pieces[0];
        if self.reads_parquet() {
            return Ok(Box::new(Blocks::new(Vec::new(), KeyedLines::default(), ReadOptions::default(), context)));
        }
        if let Some(parser) = self.line_parser(&first.file) {
            let inputs = split.pieces.iter().map(|range| parser.input(range, context)).try_collect()?;
            let line_end = match parser.delimiter.as_deref() {
                _ if self.keeps_cr => LineEnd::Newline,
                Some([0]) => LineEnd::Nul,
                _ => LineEnd::Hadoop,
            };
            let options = ReadOptions { line_end, decoding: self.decoding, ..ReadOptions::default() };
            return Ok(Box::new(Blocks::new(inputs, parser, options, context)));
        }
        if let RecordReader::Xml(marks) = &self.reader {
            return Ok(Box::new(XmlRecords::open(&first.file, first.bytes(), marks.clone(), context)?));
        }
        let records = Box::new(SequenceReader::open(&first.file, first.bytes(), context)?);
        let kinds = records.kinds();
        Ok(match self.reader {
            RecordReader::SequenceAsText => Box::new(converted(records, kinds, Form::Printed)),
            _ => records,
        })
    }

    /// The bytes of the lines that belong to `range`, for a mapper that parses them itself.
    pub fn lines(&self, range: &FileRange, context: &Context) -> Result<Input> {
        self.line_parser(&range.file)
            .ok_or_else(|| Error::Failed(format!("{} is not text", range.file.name().display())))?
            .input(range, context)
    }

    fn line_parser(&self, file: &InputFile) -> Option<LineParser> {
        let mut parser = self.reader.lines_of(file)?.clone();
        if self.keeps_cr {
            parser.delimiter = Some(vec![b'\n']);
        }
        Some(parser)
    }
}

struct EveryNth {
    count: usize,
    seen: usize,
    offsets: Vec<u64>,
}

impl Sink for EveryNth {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let chosen = records.iter().zip(self.seen..).filter(|(_, number)| number % self.count == 0);
        self.offsets.extend(chosen.filter_map(|(record, _)| str::from_utf8(record.key).ok()?.parse::<u64>().ok()));
        self.seen += records.len();
        if self.offsets.len() > MOST_TASKS { Err(split::too_many()) } else { Ok(()) }
    }
}
