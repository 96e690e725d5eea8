//! The input formats whose records are not lines: sequence files, and XML.

use super::{InputFile, InputFormat, LineParser, Listing, Piece, RecordReader};
use crate::error::{Error, Result};
use crate::format::sequence::{SequenceReader, is_sequence_file};
use crate::format::xml::{Marks, XmlRecords};
use crate::format::{Form, Kinds, converted};
use crate::io::codec::Codec;
use crate::job::{Properties, Request, format_class};
use crate::record::{Context, Source};

pub const SEQUENCE: &str = "SequenceFileInputFormat";
pub const SEQUENCE_AS_TEXT: &str = "SequenceFileAsTextInputFormat";
pub const AUTO: &str = "AutoInputFormat";
/// The format of a job with `-inputreader`.
pub const STREAM: &str = "StreamInputFormat";

/// The format that is really used, if `-inputformat` names `format`.
pub fn effective_format(request: &Request, format: &'static str) -> Result<&'static str> {
    let is_replaceable =
        request.input_format.is_none() || ["KeyValueTextInputFormat", SEQUENCE, STREAM].contains(&format);
    match &request.input_reader {
        Some(reader) if is_replaceable => {
            format_class("-inputreader", Some(reader), &["StreamXmlRecordReader"]).map(|_| STREAM)
        }
        None if format == STREAM => Ok("KeyValueTextInputFormat"),
        _ => Ok(format),
    }
}

impl InputFormat {
    pub(super) fn reads_sequence_files(&self) -> bool {
        matches!(self.reader, RecordReader::Sequence(_) | RecordReader::SequenceAsText)
    }

    /// Where files say what they hold, takes the word of the first in the listing. A pipe cannot be asked yet.
    pub fn learn_kinds(&mut self, list: impl FnOnce(&Self) -> Result<Listing>) -> Result<()> {
        let format = self.clone();
        if let RecordReader::Sequence(kinds) | RecordReader::Auto(_, kinds) = &mut self.reader
            && let Some(file) = list(&format)?.files.iter().find(|file| file.pipe.is_none())
        {
            *kinds = format.reader.kinds_of(file)?.unwrap_or(*kinds);
        }
        Ok(())
    }
}

impl RecordReader {
    /// The reader of `format`, which reads any text with `lines`.
    pub(super) fn new(format: &str, lines: LineParser, properties: &Properties) -> Result<Self> {
        Ok(match format {
            SEQUENCE => Self::Sequence(Kinds::TEXT),
            SEQUENCE_AS_TEXT => Self::SequenceAsText,
            AUTO => Self::Auto(lines, Kinds::LINES),
            STREAM => Self::Xml(xml_marks(properties)?),
            _ => Self::Lines(lines),
        })
    }

    /// How `file` is cut into lines, if it is.
    pub(super) fn lines_of(&self, file: &InputFile) -> Result<Option<&LineParser>> {
        Ok(match self {
            Self::Lines(lines) => Some(lines),
            Self::Auto(lines, _) if !is_sequence_file(&file.path)? => Some(lines),
            _ => None,
        })
    }

    pub(super) fn can_split(&self, file: &InputFile) -> Result<bool> {
        let Some(codec) = Codec::of_path(&file.path) else { return Ok(true) };
        // Where a delimiter can overlap itself, only reading from the start tells which match counts.
        let overlaps = |bytes: &[u8]| (1..bytes.len()).any(|shift| bytes.starts_with(&bytes[shift..]));
        Ok(match self.lines_of(file)? {
            Some(lines) => codec == Codec::Bzip2 && !lines.delimiter.as_deref().is_some_and(overlaps),
            None => !matches!(self, Self::Xml(_)),
        })
    }

    /// What `file` holds, if that can differ from file to file.
    pub fn kinds_of(&self, file: &InputFile) -> Result<Option<Kinds>> {
        Ok(match self {
            Self::Auto(..) if self.lines_of(file)?.is_some() => Some(Kinds::LINES),
            Self::Auto(..) | Self::Sequence(_) => {
                Some(SequenceReader::open(&file.path, 0..0, &Context::default())?.kinds())
            }
            _ => None,
        })
    }

    /// Reads a piece of a file that is not cut into lines.
    pub(super) fn open(&self, piece: &Piece, context: &Context) -> Result<Box<dyn Source>> {
        let (path, range) = (&piece.file.path, piece.start..piece.start + piece.length);
        if let Self::Xml(marks) = self {
            return Ok(Box::new(XmlRecords::open(path, range, marks.clone(), context)?));
        }
        let records = Box::new(SequenceReader::open(path, range, context)?);
        Ok(match self {
            Self::SequenceAsText => {
                let kinds = records.kinds();
                Box::new(converted(records, kinds, Form::Printed))
            }
            _ => records,
        })
    }
}

fn xml_marks(properties: &Properties) -> Result<Marks> {
    let name = |setting| format!("stream.recordreader.{setting}");
    let (Some(begin), Some(end)) = (properties.get(&name("begin")), properties.get(&name("end"))) else {
        let example = "-inputreader 'StreamXmlRecordReader,begin=<page>,end=</page>'";
        return Err(Error::Usage(format!("StreamXmlRecordReader needs both begin and end, as in {example}")));
    };
    if !properties.flag(&name("slowmatch"), false) {
        return Marks::literal(&begin, &end);
    }
    let longest = properties.positive(&name("maxrec"))?.unwrap_or(50_000);
    let lookahead = properties.positive(&name("lookahead"))?.unwrap_or(longest.saturating_mul(2));
    Marks::patterns(&begin, &end, lookahead.max(longest) as usize)
}
