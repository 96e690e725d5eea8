//! Output formats: how a task's records become its part file.

use std::fs::{self, File};
use std::path::Path;

use super::exec::convert::shown;
use super::sequence_output::SequenceOutput;
use super::{JobSpec, format_class};
use crate::error::{About, Result};
use crate::format::{Form, Kind, Kinds, converted};
use crate::hadoop::{Properties, Settings};
use crate::io::codec::Codec;
use crate::io::output::Output;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Context, Counter, Discard, MakeSink};

#[derive(Clone, Debug)]
pub struct OutputFormat {
    /// The Java class, without its package.
    pub name: &'static str,
    pub writer: RecordWriter,
    /// Whether a task without records leaves no part.
    pub lazy: bool,
    kinds: Kinds,
    line_end: LineEnd,
}

#[derive(Clone, Debug)]
pub enum RecordWriter {
    /// Without a layout, records have neither key nor value, and leave no line.
    Text {
        layout: Option<Layout>,
        codec: Option<Codec>,
    },
    Sequence(SequenceOutput),
    Null,
}

impl OutputFormat {
    /// A format for records of `kinds`.
    pub fn new(spec: &JobSpec, properties: &Properties, kinds: Kinds, line_end: LineEnd) -> Result<Self> {
        let known = ["TextOutputFormat", "SequenceFileOutputFormat", "NullOutputFormat"];
        let name = format_class("-outputformat", spec.output_format.as_deref(), &known)?;
        let writer = match name {
            "NullOutputFormat" => RecordWriter::Null,
            "SequenceFileOutputFormat" => RecordWriter::Sequence(SequenceOutput::new(properties, codec(properties)?)?),
            _ => {
                let layout = match (kinds.key, kinds.value) {
                    (Kind::Null, Kind::Null) => None,
                    (Kind::Null, _) => Some(Layout::ValueOnly),
                    (_, Kind::Null) => Some(Layout::KeyOnly),
                    _ => Some(Layout::Joined(properties.separator("mapreduce.output.textoutputformat.separator"))),
                };
                RecordWriter::Text { layout, codec: codec(properties)? }
            }
        };
        Ok(Self { name, writer, lazy: spec.lazy_output, kinds, line_end })
    }

    /// The same format, but nothing is written.
    pub fn discarding(&self) -> Self {
        Self { writer: RecordWriter::Null, ..self.clone() }
    }

    /// How records become lines, if they do.
    pub fn layout(&self) -> Option<&Layout> {
        if let RecordWriter::Text { layout, .. } = &self.writer { layout.as_ref() } else { None }
    }

    pub fn has_parts(&self) -> bool {
        !matches!(self.writer, RecordWriter::Null)
    }

    /// The codec of a part file as a whole.
    pub fn codec(&self) -> Option<Codec> {
        match self.writer {
            RecordWriter::Text { codec, .. } => codec,
            RecordWriter::Sequence(_) | RecordWriter::Null => None,
        }
    }

    pub fn part_name(&self, task: usize) -> String {
        format!("part-{task:05}{}", self.codec().map_or("", Codec::suffix))
    }

    /// Writes the part at `path`. `fill` finishes the sinks that it makes, and counts their records under `records`.
    pub fn write(
        &self,
        path: &Path,
        records: Counter,
        context: &Context,
        fill: impl FnOnce(&MakeSink) -> Result<()>,
    ) -> Result<()> {
        if !self.has_parts() {
            return fill(&|_| Box::new(Discard));
        }
        let name = path.display().to_string();
        let output = Output::new(&name, File::create_new(path).about(&name)?, self.codec())?;
        match &self.writer {
            RecordWriter::Text { layout: Some(layout), .. } => fill(&|turn| {
                let lines = LineWriter::new(&output, turn, layout, self.line_end);
                Box::new(converted(lines, shown(self.kinds, layout), Form::Printed))
            }),
            RecordWriter::Sequence(format) => format.write(&output, self.kinds, fill),
            RecordWriter::Text { layout: None, .. } | RecordWriter::Null => fill(&|_| Box::new(Discard)),
        }?;
        output.finish()?;
        if self.lazy && context.counters().get(records) == 0 {
            return fs::remove_file(path).about(&name);
        }
        context.counters().add(Counter::BytesWritten, fs::metadata(path).about(&name)?.len());
        Ok(())
    }
}

fn codec(properties: &Properties) -> Result<Option<Codec>> {
    const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
    if !properties.flag("mapreduce.output.fileoutputformat.compress", false) {
        return Ok(None);
    }
    let known = || Codec::ALL.map(Codec::name).join(", ");
    let codec = properties.word(CODEC).and_then(|name| Codec::named(&name));
    codec.map(Some).ok_or_else(|| properties.invalid(CODEC, &format!("is not a codec that mr-run has ({})", known())))
}
