//! Output formats: how a task's records become its part file.

mod key_folders;
mod sequence;

use std::fs::{self, File};
use std::path::Path;
use std::sync::Mutex;

use key_folders::KeyFolders;
use sequence::SequenceOutput;

use super::exec::convert::shown;
use super::{JobSpec, format_class};
use crate::error::{About, Result};
use crate::format::{Form, RecordTypes, WritableType, converted};
use crate::hadoop::{Properties, Settings};
use crate::io::codec::Codec;
use crate::io::output::Output;
use crate::os::lock;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Context, Counter, Discard, MakeSink, Record, Sink, Turn};

#[derive(Clone, Debug)]
pub struct OutputFormat {
    /// The Java class, without its package if it is one of Hadoop's.
    pub name: &'static str,
    pub writer: RecordWriter,
    /// Whether a task without records leaves no part.
    pub lazy: bool,
    kinds: RecordTypes,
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
    /// The values as lines, in a folder for each key.
    KeyFolders {
        codec: Option<Codec>,
    },
    Null,
}

impl OutputFormat {
    /// A format for records of `kinds`.
    pub fn new(spec: &JobSpec, properties: &Properties, kinds: RecordTypes, line_end: LineEnd) -> Result<Self> {
        let known = ["TextOutputFormat", "SequenceFileOutputFormat", "NullOutputFormat"];
        let known = [&known[..], &key_folders::CLASSES].concat();
        let name = format_class("-outputformat", spec.output_format.as_deref(), &known)?;
        let writer = match name {
            "NullOutputFormat" => RecordWriter::Null,
            "SequenceFileOutputFormat" => RecordWriter::Sequence(SequenceOutput::new(properties, codec(properties)?)?),
            _ if key_folders::CLASSES.contains(&name) => RecordWriter::KeyFolders { codec: codec(properties)? },
            _ => {
                let layout = match (kinds.key, kinds.value) {
                    (WritableType::Null, WritableType::Null) => None,
                    (WritableType::Null, _) => Some(Layout::ValueOnly),
                    (_, WritableType::Null) => Some(Layout::KeyOnly),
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

    pub fn has_folders(&self) -> bool {
        matches!(self.writer, RecordWriter::KeyFolders { .. })
    }

    /// The codec of a part file as a whole.
    pub fn codec(&self) -> Option<Codec> {
        match self.writer {
            RecordWriter::Text { codec, .. } | RecordWriter::KeyFolders { codec } => codec,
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
        if self.has_folders() {
            return self.write_in_folders(path, context, fill);
        }
        let name = path.display().to_string();
        let output = Output::new(&name, File::create_new(path).about(&name)?, self.codec())?;
        match &self.writer {
            RecordWriter::Text { layout: Some(layout), .. } => fill(&|turn| {
                let lines = LineWriter::new(&output, turn, layout, self.line_end);
                Box::new(converted(lines, shown(self.kinds, layout), Form::Printed))
            }),
            RecordWriter::Sequence(format) => format.write(&output, self.kinds, fill),
            _ => fill(&|_| Box::new(Discard)),
        }?;
        output.finish()?;
        if self.lazy && context.counters().get(records) == 0 {
            return fs::remove_file(path).about(&name);
        }
        context.counters().add(Counter::BytesWritten, fs::metadata(path).about(&name)?.len());
        Ok(())
    }

    fn write_in_folders(
        &self,
        path: &Path,
        context: &Context,
        fill: impl FnOnce(&MakeSink) -> Result<()>,
    ) -> Result<()> {
        let has_values = self.kinds.value != WritableType::Null;
        let folders = Mutex::new(KeyFolders::new(path, has_values.then_some(self.line_end.byte()), context));
        fill(&|turn| Box::new(converted(InTurn { shared: &folders, turn }, self.kinds, Form::Printed)))?;
        context.counters().add(Counter::BytesWritten, lock(&folders).close(self.codec())?);
        Ok(())
    }
}

/// One thread's way into a sink that all threads share, in the order of their records. Its owner finishes that sink.
struct InTurn<'a, S> {
    shared: &'a Mutex<S>,
    turn: Turn,
}

impl<S: Sink> Sink for InTurn<'_, S> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.turn.wait()?;
        lock(self.shared).write(records)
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
