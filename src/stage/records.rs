//! Writes a stage's records: as lines, or as a table where `--to` asks for one.

use bstr::ByteSlice;

use super::StageOptions;
use crate::error::Result;
use crate::format::table::{Rows, TableFormat, unnamed_column};
use crate::io::output::Output;
use crate::record::cell::{self, Column, ColumnKind};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{MakeSink, Record, Records, Sink, relay};

/// What the lines of a stage's records are made of.
pub struct Fields<'a> {
    pub layout: &'a Layout,
    pub separator: &'a [u8],
    /// The first fields of a line. Any others are named by their numbers.
    pub columns: &'a (dyn Fn() -> Vec<Column> + Sync),
}

/// The columns of a key: `key`, or `key1`, `key2` and so on.
pub fn key_columns(cut: &KeyCut) -> impl Iterator<Item = Column> {
    let name = |number| if cut.fields == 1 { "key".to_owned() } else { format!("key{number}") };
    (1..=cut.fields).map(move |number| Column { name: name(number).into(), kind: ColumnKind::Text })
}

impl StageOptions {
    /// The format in which records are to be written, unless they stay the lines that they are.
    pub(super) fn format_for_records(&self) -> Option<TableFormat> {
        self.asked_format().filter(|&format| format != TableFormat::Records)
    }

    /// Lets `fill` write records that have these `fields` to `output`.
    pub(super) fn write_records(
        &self,
        fields: &Fields,
        output: &Output,
        fill: impl FnOnce(&MakeSink) -> Result<()>,
    ) -> Result<()> {
        let Some(format) = self.format_for_records() else {
            return fill(&|turn| Box::new(LineWriter::new(output, turn, fields.layout, self.line_end)));
        };
        let heading = |width| {
            let mut columns = (fields.columns)();
            columns.extend((columns.len()..width).map(unnamed_column));
            columns
        };
        let rows = Rows { layout: Layout::ValueOnly, heading: &heading };
        // Here -t and -z describe the input.
        let options = Self { separator: None, line_end: LineEnd::Newline, ..self.clone() };
        options.write_table(format, rows, output, |table| {
            fill(&|turn| {
                Box::new(relay(table(turn), |records, sink| fields.write_as_cells(records, self.line_end, sink)))
            })
        })
    }
}

impl Fields<'_> {
    fn write_as_cells(&self, records: &[Record], line_end: LineEnd, sink: &mut dyn Sink) -> Result<()> {
        let mut rows = Records::default();
        for Record { key, value } in records {
            let line = match self.layout {
                Layout::Joined(separator) => [key, &separator[..], value].concat(),
                Layout::KeyOnly => key.to_vec(),
                Layout::ValueOnly => value.to_vec(),
            };
            rows.end_key();
            for field in line_end.trim(&line).split_str(self.separator) {
                cell::escape(field, &mut rows.bytes);
                rows.bytes.push(b'\t');
            }
            rows.bytes.pop();
            rows.end_value();
        }
        rows.send(sink)
    }
}
