//! How records are spelled on a child's pipes.

use crate::error::Result;
use crate::format::binary::{Binary, BinaryWriter};
use crate::io::input::{Input, Stream};
use crate::io::output::{Outlet, Output};
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, KeyedLines, Layout, LineWriter};
use crate::record::{Context, Sink, Turn, drain};

/// What a child reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToChild {
    Lines(Layout, LineEnd),
    /// Records that have been given this protocol's form.
    Binary(Binary),
}

impl ToChild {
    pub(super) fn writer<'a>(&'a self, pipe: &'a Output) -> Box<dyn Sink + 'a> {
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

impl FromChild {
    pub(super) fn read(
        &self,
        name: String,
        pipe: Stream,
        skip_blank: bool,
        options: ReadOptions,
        context: &Context,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        // Only files have byte-order marks, so this must not look like the start of one.
        let offset = u64::from(matches!(self, Self::Lines(..)));
        let inputs = vec![Input::Stream { name, offset, stream: pipe }];
        match self {
            Self::Lines(cut, line_end) => {
                let parser = KeyedLines { cut: cut.clone(), line_end: *line_end, skip_blank, pads_keys: false };
                let options = ReadOptions { line_end: *line_end, ..options };
                drain(&Blocks::new(inputs, parser, options, context), sink)
            }
            Self::Binary(protocol) => drain(&Blocks::new(inputs, *protocol, options, context), sink),
        }
    }
}
