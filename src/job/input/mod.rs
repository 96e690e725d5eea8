//! Input formats: how files become splits, and a split becomes records.

mod glob;
mod lines;
mod listing;
mod readers;
mod split;

use std::io::Read;
use std::sync::Arc;

pub use glob::{all_matches, pieces};
use itertools::Itertools;
pub use lines::{LineKey, LineParser};
pub use listing::{InputFile, Listing};
use readers::{AUTO, SEQUENCE, SEQUENCE_AS_TEXT, STREAM};
pub use split::{MOST_TASKS, Piece, Split};

use super::{Properties, Request, format_class};
use crate::error::{About, Error, Result};
use crate::format::Kinds;
use crate::format::sequence::SYNC_INTERVAL;
use crate::format::xml::Marks;
use crate::io::codec::Codec;
use crate::io::input::Input;
use crate::record::blocks::{Blocks, ReadOptions, is_utf16_mark};
use crate::record::scan::LineEnd;
use crate::record::{Context, Record, Sink, Source, drain};

const LOCAL_BLOCK: u64 = 32 << 20;

#[derive(Clone, Debug)]
pub struct InputFormat {
    /// The Java class, without its package.
    pub name: &'static str,
    pub splitter: Splitter,
    pub reader: RecordReader,
    /// Files marked as UTF-16 are decoded, and therefore not split.
    pub decodes_utf16: bool,
    /// Lines end as for our stages: at LF, unless the whole file has CR line ends. The mapper gets any other CR.
    pub keeps_cr: bool,
}

/// How files are shared out among map tasks.
#[derive(Clone, Copy, Debug)]
pub enum Splitter {
    /// Aims at `maps` splits of `least` to `block` bytes.
    Size { maps: u64, least: u64, block: u64 },
    /// This many lines each.
    Lines(usize),
    /// Pieces of several files, up to about this many bytes.
    Combined(u64),
}

/// How a split's bytes are cut into records.
#[derive(Clone, Debug)]
pub enum RecordReader {
    Lines(LineParser),
    /// With the kinds of the first file.
    Sequence(Kinds),
    SequenceAsText,
    /// Sequence files or text, with the kinds of the first file.
    Auto(LineParser, Kinds),
    Xml(Marks),
}

impl InputFormat {
    pub fn new(request: &Request, properties: &Properties) -> Result<Self> {
        let known = ["TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat", "CombineTextInputFormat"];
        let known = [known, [SEQUENCE, SEQUENCE_AS_TEXT, AUTO, STREAM]].concat();
        let name = format_class("-inputformat", request.input_format.as_deref(), &known)?;
        let name = readers::effective_format(request, name)?;
        let smallest = if [SEQUENCE, SEQUENCE_AS_TEXT].contains(&name) { SYNC_INTERVAL } else { 1 };
        let positive = |name| properties.positive(name);
        let splitter = match name {
            "NLineInputFormat" => {
                Splitter::Lines(properties.number_in("mapreduce.input.lineinputformat.linespermap", 1..=usize::MAX)?)
            }
            "CombineTextInputFormat" => {
                Splitter::Combined(positive("mapreduce.input.fileinputformat.split.maxsize")?.unwrap_or(u64::MAX))
            }
            _ => Splitter::Size {
                maps: positive("mapreduce.job.maps")?.unwrap_or(1),
                least: positive("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(1).max(smallest),
                block: positive("fs.local.block.size")?.unwrap_or(LOCAL_BLOCK),
            },
        };
        let key = match name {
            "KeyValueTextInputFormat" => {
                // Hadoop narrows the first UTF-16 unit to a byte.
                let separator = properties.get("mapreduce.input.keyvaluelinerecordreader.key.value.separator");
                LineKey::Before(separator.and_then(|text| text.encode_utf16().next()).map_or(b'\t', |unit| unit as u8))
            }
            _ => LineKey::Offset,
        };
        let delimiter = properties.get("textinputformat.record.delimiter").map(String::into_bytes);
        let too_long =
            positive("mapreduce.input.linerecordreader.line.maxlength")?.map_or(usize::MAX, |it| it as usize);
        Ok(Self {
            name,
            splitter,
            decodes_utf16: false,
            keeps_cr: false,
            reader: RecordReader::new(name, LineParser { delimiter, too_long, key }, properties)?,
        })
    }

    pub fn kinds(&self) -> Kinds {
        match &self.reader {
            RecordReader::Lines(LineParser { key: LineKey::Before(_), .. }) => Kinds::TEXT,
            RecordReader::Lines(_) => Kinds::LINES,
            RecordReader::Sequence(kinds) | RecordReader::Auto(_, kinds) => *kinds,
            RecordReader::SequenceAsText | RecordReader::Xml(_) => Kinds::TEXT,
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

    pub fn skips_folders(&self) -> bool {
        matches!(self.splitter, Splitter::Combined(_))
    }

    /// The splits of `files`, by task number.
    pub fn splits(&self, files: &[Arc<InputFile>]) -> Result<Vec<Split>> {
        let total: u64 = files.iter().map(|file| file.length).sum();
        let mut pieces = Vec::new();
        for file in files {
            let room = MOST_TASKS + 1 - pieces.len();
            match self.splitter {
                Splitter::Lines(count) => pieces.extend(split::at_lines(file, self.every_nth_line(file, count)?)),
                _ if !self.reader.can_split(file)? || self.decodes_utf16 && is_utf16(file)? => {
                    pieces.push(Piece::whole(file))
                }
                Splitter::Size { maps, least, block } => {
                    pieces.extend(split::by_size(file, least.max(block.min(total / maps))).take(room));
                }
                Splitter::Combined(size) => pieces.extend(split::evenly(file, size).take(room)),
            }
            if pieces.len() > MOST_TASKS {
                return Err(split::too_many());
            }
        }
        Ok(Split::numbered(match self.splitter {
            Splitter::Combined(size) => split::combined(pieces, size),
            _ => pieces.into_iter().map(|piece| vec![piece]).collect(),
        }))
    }

    /// The offsets of the first line and of every `count`th after it.
    fn every_nth_line(&self, file: &InputFile, count: usize) -> Result<Vec<u64>> {
        if Codec::of_path(&file.path).is_some() {
            let name = file.name().display();
            return Err(Error::Failed(format!("NLineInputFormat cannot split the compressed {name}; decompress it")));
        }
        let Some(parser) = self.reader.lines_of(file)? else { return Ok(Vec::new()) };
        let parser = LineParser { too_long: usize::MAX, key: LineKey::Offset, ..parser.clone() };
        let lines =
            Blocks::new(vec![Input::File(file.path.clone())], parser, ReadOptions::default(), &Context::default());
        let mut starts = EveryNth { count, seen: 0, offsets: Vec::new() };
        drain(&lines, &mut starts).map(|()| starts.offsets)
    }

    pub fn open(&self, split: &Split, context: &Context) -> Result<Box<dyn Source>> {
        let first = &split.pieces[0];
        let Some(parser) = self.line_parser(&first.file)? else {
            return self.reader.open(first, context);
        };
        let inputs = split.pieces.iter().map(|piece| parser.input(piece, context)).try_collect()?;
        let line_end = if self.keeps_cr { LineEnd::Newline } else { LineEnd::Hadoop };
        let options = ReadOptions { line_end, utf16: self.decodes_utf16, ..ReadOptions::default() };
        Ok(Box::new(Blocks::new(inputs, parser, options, context)))
    }

    /// The bytes of the lines that belong to `piece`, for a mapper that parses them itself.
    pub fn lines(&self, piece: &Piece, context: &Context) -> Result<Input> {
        self.line_parser(&piece.file)?
            .ok_or_else(|| Error::Failed(format!("{} is not text", piece.file.name().display())))?
            .input(piece, context)
    }

    fn line_parser(&self, file: &InputFile) -> Result<Option<LineParser>> {
        let mut parser = self.reader.lines_of(file)?.cloned();
        if let Some(parser) = parser.as_mut().filter(|_| self.keeps_cr) {
            parser.delimiter = Some(vec![b'\n']);
        }
        Ok(parser)
    }
}

fn is_utf16(file: &InputFile) -> Result<bool> {
    let mut mark = Vec::new();
    let read =
        Input::File(file.path.clone()).open(&Context::default()).and_then(|text| text.take(2).read_to_end(&mut mark));
    read.about(file.name().display()).map(|_| is_utf16_mark(&mark))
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
