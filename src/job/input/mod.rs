//! Reads a job's input format and its files from the job's options and properties.

mod listing;

pub use listing::{Listing, patterns};

use super::{JobSpec, format_class};
use crate::error::{Error, Result};
use crate::format::RecordTypes;
pub use crate::format::input::{InputFormat, RecordReader};
pub use crate::format::lines::{LineKey, LineParser};
use crate::format::sequence::SYNC_INTERVAL;
pub use crate::format::split::{FileRange, MOST_TASKS, Split, Splitter};
use crate::format::xml::Marks;
use crate::hadoop::{Properties, Settings};
use crate::io::file::InputFile;
use crate::io::listing::is_pipe;
use crate::record::decode::Decoding;

const LOCAL_BLOCK: u64 = 32 << 20;
const SEQUENCE: &str = "SequenceFileInputFormat";
const SEQUENCE_AS_TEXT: &str = "SequenceFileAsTextInputFormat";
const AUTO: &str = "AutoInputFormat";
/// The format of a job with `-inputreader`.
const STREAM: &str = "StreamInputFormat";

impl InputFormat {
    pub fn new(spec: &JobSpec, properties: &Properties) -> Result<Self> {
        let known = ["TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat", "CombineTextInputFormat"];
        let known = [known, [SEQUENCE, SEQUENCE_AS_TEXT, AUTO, STREAM]].concat();
        let name = format_class("-inputformat", spec.input_format.as_deref(), &known)?;
        let name = effective_format(spec, name)?;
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
        let lines = LineParser { delimiter, too_long, key };
        let reader = match name {
            SEQUENCE => RecordReader::Sequence(RecordTypes::TEXT),
            SEQUENCE_AS_TEXT => RecordReader::SequenceAsText,
            AUTO => RecordReader::Auto(lines, RecordTypes::LINES),
            STREAM => RecordReader::Xml(xml_marks(properties)?),
            _ => RecordReader::Lines(lines),
        };
        Ok(Self { name, splitter, reader, decoding: Decoding::Hadoop, keeps_cr: false })
    }

    /// Where files say what they hold, takes the word of the first in the listing. A pipe cannot be asked yet.
    pub fn learn_kinds(&mut self, list: impl FnOnce(&Self) -> Result<Listing>) -> Result<()> {
        let format = self.clone();
        if let RecordReader::Sequence(kinds) | RecordReader::Auto(_, kinds) = &mut self.reader
            && let Some(path) = list(&format)?.files.iter().find(|path| !is_pipe(path))
        {
            *kinds = format.reader.kinds_of(&InputFile::new(path)?)?.unwrap_or(*kinds);
        }
        Ok(())
    }
}

/// The format that is really used, if `-inputformat` names `format`.
fn effective_format(spec: &JobSpec, format: &'static str) -> Result<&'static str> {
    let is_replaceable = spec.input_format.is_none() || ["KeyValueTextInputFormat", SEQUENCE, STREAM].contains(&format);
    match &spec.input_reader {
        Some(reader) if is_replaceable => {
            format_class("-inputreader", Some(reader), &["StreamXmlRecordReader"]).map(|_| STREAM)
        }
        None if format == STREAM => Ok("KeyValueTextInputFormat"),
        _ => Ok(format),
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
