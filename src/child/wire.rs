//! How records are spelled on a child's pipes.

use crate::error::Result;
use crate::format::binary::{Binary, BinaryWriter};
use crate::io::input::{Input, Stream};
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, KeyedLines, Layout, LineWriter};
use crate::record::{Context, Record, Sink, Source, Turn, drain};

/// What a child reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToChild {
    Lines(Layout, LineEnd),
    /// Records that have been given this protocol's form.
    Binary(Binary),
}

impl ToChild {
    pub fn write_all(&self, records: &dyn Source, output: &Output) -> Result<()> {
        let mut writer = self.writer(output);
        drain(records, &mut writer)?;
        writer.finish()
    }

    /// The bytes that stand for `record`, and the byte that ends them.
    fn parts<'a>(&'a self, Record { key, value }: Record<'a>) -> ([&'a [u8]; 3], Option<u8>) {
        match self {
            Self::Lines(Layout::Joined(separator), end) => ([key, separator, value], Some(end.byte())),
            Self::Lines(Layout::KeyOnly, end) => ([key, &[], &[]], Some(end.byte())),
            Self::Lines(Layout::ValueOnly, end) => ([&[], &[], value], Some(end.byte())),
            Self::Binary(_) => ([key, &[], value], None),
        }
    }

    pub fn length_of(&self, record: Record) -> usize {
        let (parts, end) = self.parts(record);
        parts.map(<[u8]>::len).iter().sum::<usize>() + usize::from(end.is_some())
    }

    pub fn spell(&self, record: Record) -> Vec<u8> {
        let (parts, end) = self.parts(record);
        parts.concat().into_iter().chain(end).collect()
    }

    pub fn spell_without_end(&self, record: Record) -> Vec<u8> {
        self.parts(record).0.concat()
    }

    fn writer<'a>(&'a self, pipe: &'a Output) -> Box<dyn Sink + 'a> {
        match self {
            Self::Lines(layout, line_end) => Box::new(LineWriter::new(pipe, Turn::default(), layout, *line_end)),
            Self::Binary(_) => Box::new(BinaryWriter(Outlet::new(pipe, Turn::default()))),
        }
    }
}

/// What a child writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FromChild {
    Lines(KeyCut, LineEnd),
    Binary(Binary),
}

/// What the blank lines that a child writes are taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlankLines {
    /// As in Hadoop.
    AreRecords,
    /// As in a pipe between stages.
    AreSkipped,
}

impl FromChild {
    pub(super) fn read(
        &self,
        name: String,
        pipe: Stream,
        blank_lines: BlankLines,
        options: ReadOptions,
        context: &Context,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        // Only files have byte-order marks, so this must not look like the start of one.
        let offset = u64::from(matches!(self, Self::Lines(..)));
        let inputs = vec![Input::Stream { name, offset, stream: pipe }];
        match self {
            Self::Lines(cut, line_end) => {
                let skip_blank = blank_lines == BlankLines::AreSkipped;
                let parser = KeyedLines { cut: cut.clone(), line_end: *line_end, skip_blank, pads_keys: false };
                let options = ReadOptions { line_end: *line_end, ..options };
                drain(&Blocks::new(inputs, parser, options, context), sink)
            }
            Self::Binary(protocol) => drain(&Blocks::new(inputs, *protocol, options, context), sink),
        }
    }
}
