//! Writes rows of cells as Parquet.
//!
//! A column's type depends on all of its cells, and a footer has one type for all row groups. So the rows are kept
//! as lines, and read twice on all threads: to choose the types, and to encode the row groups.

mod group;
mod spool;
mod stored;
mod survey;
mod texts;

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use self::spool::Spool;
use self::stored::Stored;
use self::survey::Survey;
use crate::error::{About, Error, Result};
use crate::format::table::{unnamed_column, with_distinct_names};
use crate::io::output::Output;
use crate::os::lock;
use crate::record::cell::Column;
use crate::record::{Context, Lane, Turn, run_lanes};

/// The bytes of the lines of one row group. They do not depend on the number of threads, and so neither does the file.
const GROUP: u64 = 8 << 20;
/// What a thread holds while it encodes a row group.
const MEMORY_OF_THREAD: usize = 4 * GROUP as usize;
/// The survey takes lines in pieces that stay in the processor's cache.
const SURVEYED: u64 = crate::record::STRETCH as u64;

/// What a writer may use.
#[derive(Clone, Debug)]
pub struct Means {
    /// Rows beyond one row group wait here, in a file without a name.
    pub folder: PathBuf,
    pub threads: usize,
    pub memory: usize,
}

/// Gathers the rows of one file, or of several that are to have the same types.
pub struct Writer {
    spool: Spool,
    lines: Output,
    name: String,
    threads: usize,
}

impl Writer {
    pub fn new(Means { folder, threads, memory }: &Means) -> Self {
        let spool = Spool::new(folder.clone(), GROUP as usize);
        let name = format!("the rows that wait in {} to become Parquet", folder.display());
        let lines = Output::encoded(name.clone(), Box::new(spool.clone())).with_backlog();
        Self { spool, lines, name, threads: (memory / MEMORY_OF_THREAD).min(*threads).max(1) }
    }

    /// Takes each row as a line of [cells](crate::record::cell) with tabs between them.
    pub fn lines(&self) -> &Output {
        &self.lines
    }

    /// Chooses the types, once all lines are written.
    pub fn typed(&self, columns: &[Column]) -> Result<Typed<'_>> {
        self.lines.flush()?;
        let survey = Mutex::new(Survey::new(columns));
        self.for_each_piece(0..self.lines.written(), SURVEYED, &|lines, _| {
            let mut own = Survey::new(columns);
            own.add_lines(lines);
            lock(&survey).merge(&own);
            Ok(())
        })?;
        let types = lock(&survey).types();
        let column = |index: usize| columns.get(index).cloned().unwrap_or_else(|| unnamed_column(index));
        let columns = with_distinct_names((0..types.len()).map(column).collect());
        let fields = columns.iter().zip(&types).map(|(column, stored)| stored.field(&column.name).map(Arc::new));
        let schema = fields
            .collect::<Result<_, _>>()
            .and_then(|fields| Type::group_type_builder("schema").with_fields(fields).build());
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            // A larger dictionary seldom pays in a row group of this size, and is slow to build.
            .set_dictionary_page_size_limit(64 << 10)
            .set_created_by(concat!("mrtools version ", env!("CARGO_PKG_VERSION")).to_owned());
        let schema = SchemaDescriptor::new(Arc::new(schema.map_err(failure)?));
        Ok(Typed { writer: self, types, schema, properties: Arc::new(properties.build()) })
    }

    /// Does `work` on all threads for consecutive pieces of `range`, each of about `size` bytes of whole lines.
    fn for_each_piece(&self, range: Range<u64>, size: u64, work: &Work) -> Result<()> {
        let rest = &Mutex::new(range);
        run_lanes(self.threads, &Context::default(), &|turn| {
            Box::new(LinesLane { writer: self, rest, size, work, turn, claimed: 0..0, lines: Vec::new() })
        })
    }
}

type Work<'a> = dyn Fn(&[u8], &Turn) -> Result<()> + Sync + 'a;

struct LinesLane<'a> {
    writer: &'a Writer,
    rest: &'a Mutex<Range<u64>>,
    size: u64,
    work: &'a Work<'a>,
    turn: Turn,
    claimed: Range<u64>,
    lines: Vec<u8>,
}

impl Lane for LinesLane<'_> {
    fn claim(&mut self) -> Result<bool> {
        self.claimed = self.writer.spool.take_lines(&mut lock(self.rest), self.size).about(&self.writer.name)?;
        Ok(!self.claimed.is_empty())
    }

    fn work(&mut self) -> Result<()> {
        self.lines.resize((self.claimed.end - self.claimed.start) as usize, 0);
        self.writer.spool.read(self.claimed.start, &mut self.lines).about(&self.writer.name)?;
        (self.work)(&self.lines, &self.turn)
    }
}

/// Rows whose types are known.
pub struct Typed<'a> {
    writer: &'a Writer,
    types: Vec<Stored>,
    schema: SchemaDescriptor,
    properties: WriterPropertiesPtr,
}

impl Typed<'_> {
    /// Writes one whole file. `lines` lie between two values that `written` had for the writer's lines.
    pub fn write(&self, lines: Range<u64>, output: &Output) -> Result<()> {
        let file = SerializedFileWriter::new(ToOutput(output), self.schema.root_schema_ptr(), self.properties.clone());
        let file = Mutex::new(file.map_err(failure)?);
        self.writer.for_each_piece(lines, GROUP, &|lines, turn| {
            let chunks = group::encode(self, lines).map_err(failure)?;
            turn.wait()?;
            let mut file = lock(&file);
            let mut group = file.next_row_group().map_err(failure)?;
            chunks.into_iter().try_for_each(|(pages, closed)| group.append_column(&pages, closed)).map_err(failure)?;
            group.close().map(drop).map_err(failure)
        })?;
        lock(&file).finish().map(drop).map_err(failure)
    }
}

struct ToOutput<'a>(&'a Output);

impl Write for ToOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// An error of the output comes back out of the crate as it was.
fn failure(error: ParquetError) -> Error {
    let cause = match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    };
    cause.downcast().unwrap_or_else(|source| Error::Io { subject: "writing Parquet".to_owned(), source })
}

/// Calls `each` with the column and the text of every cell of `lines`, and with whether it ends its row.
#[inline(always)]
fn each_cell<'a>(lines: &'a [u8], mut each: impl FnMut(usize, &'a [u8], bool)) {
    let (mut start, mut column) = (0, 0);
    for base in (0..lines.len()).step_by(64) {
        let mut ends = crate::record::scan::mask_at(lines, base, *b"\t\n");
        while ends != 0 {
            let end = base + ends.trailing_zeros() as usize;
            let ends_row = lines[end] == b'\n';
            each(column, &lines[start..end], ends_row);
            (start, column, ends) = (end + 1, if ends_row { 0 } else { column + 1 }, ends & (ends - 1));
        }
    }
}
