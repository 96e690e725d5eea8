//! A table as one Parquet file.

use super::{Encoder, Style};
use crate::error::Result;
use crate::format::parquet::Writer;
use crate::io::output::Output;
use crate::record::cell::Column;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Sink, Turn};

pub struct Parquet<'a> {
    writer: Writer,
    columns: Vec<Column>,
    layout: Layout,
    output: &'a Output,
}

impl<'a> Parquet<'a> {
    pub fn new(style: &Style, columns: Vec<Column>, layout: &Layout, output: &'a Output) -> Self {
        let layout = if let Layout::Joined(_) = layout { Layout::Joined(b"\t".into()) } else { layout.clone() };
        Self { writer: Writer::new(&style.means), columns, layout, output }
    }
}

impl Encoder for Parquet<'_> {
    fn sink(&self, turn: Turn) -> Box<dyn Sink + '_> {
        Box::new(LineWriter::new(self.writer.lines(), turn, &self.layout, LineEnd::Newline))
    }

    fn finish(&self) -> Result<()> {
        self.writer.typed(&self.columns)?.write(0..self.writer.lines().written(), self.output)
    }
}
