//! Writes rows under named columns.
//!
//! A row is a record of [cells](crate::record::cell). Every thread formats its own rows, and their turns keep the order.

mod aligned;
mod delimited;
mod json;
mod lines;
mod parquet;

use std::path::Path;
use std::sync::OnceLock;

use self::aligned::Aligned;
use self::delimited::Delimited;
use self::json::Json;
use self::lines::{LineEncoder, Verbatim};
use self::parquet::Parquet;
use super::parquet::Means;
use crate::error::Result;
use crate::io::codec::Codec;
use crate::io::output::Output;
use crate::os::simd::split;
use crate::record::cell::{Column, ColumnKind};
use crate::record::scan::LineEnd;
use crate::record::text::Layout;
use crate::record::{MakeSink, Record, Sink, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TableFormat {
    Tsv,
    Csv,
    #[value(aliases = ["jsonl", "ndjson"])]
    Json,
    Parquet,
    Table,
    Records,
}

impl TableFormat {
    /// The format that the suffix of `path` names, before any codec's.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = if Codec::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "tsv" => Some(Self::Tsv),
            "csv" => Some(Self::Csv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Tsv => "tsv",
            Self::Csv => "csv",
            Self::Json => "jsonl",
            Self::Parquet => "parquet",
            Self::Table | Self::Records => "txt",
        }
    }
}

/// How a table is written.
#[derive(Clone, Debug)]
pub struct Style {
    pub format: TableFormat,
    /// Takes the place of the tab or the comma.
    pub separator: Option<Vec<u8>>,
    pub line_end: LineEnd,
    /// For Parquet, which is encoded once all rows are known.
    pub means: Means,
}

/// Describes the records that are written as a table.
pub struct Rows<'a> {
    /// Which halves of a record hold cells. A row that has both has a tab between them.
    pub layout: Layout,
    /// Gives the columns. It is asked once, with the number of cells in the first row, or with 0 if there is no row.
    pub heading: &'a (dyn Fn(usize) -> Vec<Column> + Sync),
}

/// One format at work on one output.
trait Encoder: Send + Sync {
    /// Makes one thread's sink, which keeps the rows in order by its `turn`.
    fn sink(&self, turn: Turn) -> Box<dyn Sink + '_>;

    /// Ends the table, once every sink has finished.
    fn finish(&self) -> Result<()>;
}

/// Starts a format, given the number of cells in the first row.
type MakeEncoder<'a> = dyn Fn(usize) -> Box<dyn Encoder + 'a> + Sync + 'a;

/// A table on its way to an output.
pub struct TableWriter<'a> {
    layout: &'a Layout,
    output: &'a Output,
    make_encoder: Box<MakeEncoder<'a>>,
    /// Made for the first row, since the columns may not be known before.
    encoder: OnceLock<Box<dyn Encoder + 'a>>,
}

impl<'a> TableWriter<'a> {
    pub fn new(style: &'a Style, Rows { layout, heading }: &'a Rows<'a>, output: &'a Output) -> Self {
        let make_encoder = move |width| -> Box<dyn Encoder> {
            let columns = heading(width);
            match style.format {
                TableFormat::Tsv | TableFormat::Csv | TableFormat::Records => {
                    Box::new(LineEncoder::new(Delimited::new(style, columns), layout, style.line_end, output))
                }
                TableFormat::Json => Box::new(LineEncoder::new(Json::new(&columns), layout, style.line_end, output)),
                TableFormat::Parquet => Box::new(Parquet::new(style, columns, layout, output)),
                TableFormat::Table => Box::new(Aligned::new(columns, layout, output)),
            }
        };
        Self { layout, output, make_encoder: Box::new(make_encoder), encoder: OnceLock::new() }
    }

    /// Writes each record's value as it is, under the `header` of the input that it came from.
    pub fn verbatim(header: impl Fn() -> &'a [u8] + Sync + 'a, line_end: LineEnd, output: &'a Output) -> Self {
        let layout = &Layout::ValueOnly;
        let make_encoder = move |_| -> Box<dyn Encoder> {
            let (format, line_end) = Verbatim::under(header(), line_end);
            Box::new(LineEncoder::ending_in(format, layout, line_end, output))
        };
        Self { layout, output, make_encoder: Box::new(make_encoder), encoder: OnceLock::new() }
    }

    /// Lets `fill` write all rows, on any number of threads, and ends the table.
    pub fn write(self, fill: impl FnOnce(&MakeSink) -> Result<()>) -> Result<()> {
        fill(&|turn| self.sink(turn))?;
        self.finish()
    }

    fn sink(&self, turn: Turn) -> Box<dyn Sink + '_> {
        Box::new(LateSink { writer: self, turn, sink: None })
    }

    fn finish(&self) -> Result<()> {
        self.output.check_open()?;
        self.encoder(0).finish()
    }

    fn encoder(&self, width: usize) -> &dyn Encoder {
        &**self.encoder.get_or_init(|| (self.make_encoder)(width))
    }
}

/// Becomes the encoder's sink at its first row.
struct LateSink<'w, 'a> {
    writer: &'w TableWriter<'a>,
    turn: Turn,
    sink: Option<Box<dyn Sink + 'w>>,
}

impl Sink for LateSink<'_, '_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let sink = match &mut self.sink {
            Some(sink) => sink,
            None => {
                if self.writer.encoder.get().is_none() {
                    // Only the very first row may decide the columns.
                    self.turn.wait()?;
                }
                let width = cells(self.writer.layout, first).count();
                self.sink.insert(self.writer.encoder(width).sink(self.turn.clone()))
            }
        };
        sink.write(records)
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.as_mut().map_or(Ok(()), |sink| sink.flush())
    }

    fn finish(&mut self) -> Result<()> {
        self.sink.as_mut().map_or(Ok(()), |sink| sink.finish())
    }
}

/// The halves of `record` that hold cells.
#[inline(always)]
fn halves<'r>(layout: &Layout, record: &Record<'r>) -> impl Iterator<Item = &'r [u8]> + use<'r> {
    let (first, second) = match layout {
        Layout::Joined(_) => (record.key, Some(record.value)),
        Layout::KeyOnly => (record.key, None),
        Layout::ValueOnly => (record.value, None),
    };
    std::iter::once(first).chain(second)
}

/// The cells of a row, still escaped.
#[inline(always)]
pub fn cells<'r>(layout: &Layout, record: &Record<'r>) -> impl Iterator<Item = &'r [u8]> + use<'r> {
    halves(layout, record).flat_map(|half| split(b'\t', half))
}

/// The column at `index` of a row whose fields have no names.
pub fn unnamed_column(index: usize) -> Column {
    Column { name: format!("column{}", index + 1).into_bytes(), kind: ColumnKind::Text }
}

/// Gives each repeated name a number, as in `count_2`, so that every column can be told apart.
pub fn with_distinct_names(mut columns: Vec<Column>) -> Vec<Column> {
    let mut taken: foldhash::HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
    let mut seen = foldhash::HashSet::default();
    for Column { name, .. } in &mut columns {
        if !seen.insert(name.clone()) {
            let numbered = (2u64..).map(|number| [name, format!("_{number}").as_bytes()].concat());
            *name = { numbered }.find(|numbered| taken.insert(numbered.clone())).unwrap_or_default();
        }
    }
    columns
}
