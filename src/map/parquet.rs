//! The `parquet` cutter. Threads take stretches of rows, and read only the columns that the selection uses.
//!
//! A member of a struct is a column by itself. Expressions follow the rest of a path in the JSON text of a list or a map.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use itertools::{Itertools, izip};

use super::Pass;
use super::bind::Binding;
use super::emit::{Emitter, Fields, RowBatch};
use super::expr::{Field, FieldColumns, listed};
use super::heading::Schema;
use super::json::value::write_field;
use crate::error::{Error, Result};
use crate::format::parquet::{Batch, ColumnReader, MOST_ROWS, Member, ParquetFile, RowGroup};
use crate::io::input::Input;
use crate::os::lock;
use crate::record::blocks::Origin;
use crate::record::cell::{Column, ColumnKind};
use crate::record::columns::Cells;
use crate::record::{Counter, Reader, Sink, Source};

/// A row group of twice this many rows, or more, is shared among threads.
const PIECE_ROWS: usize = 128 << 10;
/// A guess at the bytes of a field, by which a sink's appetite becomes a number of rows.
const FIELD_BYTES: usize = 16;

/// The records of Parquet files. Of a range of a file, they are those of the row groups that start in it.
pub struct ParquetRows<'m> {
    pass: Pass<'m>,
    position: Mutex<Position<'m>>,
}

struct Position<'m> {
    waiting: std::vec::IntoIter<Input>,
    open: Option<Arc<BoundFile<'m>>>,
    /// What is left of the open file.
    pieces: VecDeque<Piece>,
}

struct BoundFile<'m> {
    file: Arc<ParquetFile>,
    origin: Origin,
    binding: Binding<'m>,
    /// What each of the selection's fields reads.
    fields: Vec<Member>,
}

/// Rows of one group, by their numbers in the file.
struct Piece {
    group: RowGroup,
    rows: Range<usize>,
}

impl<'m> ParquetRows<'m> {
    pub fn new(pass: Pass<'m>, inputs: Vec<Input>) -> Self {
        let position = Position { waiting: inputs.into_iter(), open: None, pieces: VecDeque::new() };
        Self { pass, position: Mutex::new(position) }
    }

    fn open(&self, input: Input, position: &mut Position<'m>) -> Result<()> {
        let share = match &input {
            // A file that is compressed as a whole is not split, and its row groups may lie beyond its own length.
            Input::Range(file, bytes) if *bytes != (0..file.length) => bytes.clone(),
            _ => 0..u64::MAX,
        };
        let origin = Origin::of_rows(input.name(), input.path().map(Path::to_owned));
        let file = ParquetFile::open(input)?;
        let groups = file.row_groups().filter(|group| share.contains(&group.start) && !group.rows.is_empty());
        position.pieces = groups.map(|group| Piece { rows: group.rows.clone(), group }).collect();
        position.open = Some(Arc::new(self.bind(file, origin)?));
        Ok(())
    }

    fn bind(&self, file: ParquetFile, origin: Origin) -> Result<BoundFile<'m>> {
        let columns = file.columns_and_members();
        let names = columns.iter().map(|column| column.name.clone().into_bytes()).collect_vec();
        let kinds = columns.iter().map(|column| column.node.kind());
        let schema = Schema {
            columns: izip!(&names, kinds).map(|(name, kind)| Column { name: name.clone(), kind }).collect(),
            ..Schema::numbered(&names, file.columns.len())
        };
        let known = || format!("the columns are {}", listed(&names));
        let column_of = |field: &Field| match field {
            Field::Number(number) if *number <= file.columns.len() => Ok(number - 1),
            Field::Number(_) => Err(format!("there is no field {field}; {}", known())),
            Field::Name(_) => field.column_among(&names, known),
        };
        let path = self.pass.file.unwrap_or_else(|| self.pass.mapper.path_of(&origin));
        let binding = self.pass.bind((path, &origin.name), &schema, |selection| {
            let found = selection.fields.iter().map(column_of).try_collect();
            found.map_err(|problem| Error::Data { place: file.name.clone(), problem })
        })?;
        let fields = binding.columns.iter().map(|&column| columns[column].clone()).collect();
        Ok(BoundFile { file: Arc::new(file), origin, binding, fields })
    }
}

impl Position<'_> {
    fn next_piece(&mut self) -> Option<Piece> {
        let Piece { group, rows } = self.pieces.front_mut()?;
        if rows.len() < 2 * PIECE_ROWS {
            return self.pieces.pop_front();
        }
        rows.start += PIECE_ROWS;
        Some(Piece { group: group.clone(), rows: rows.start - PIECE_ROWS..rows.start })
    }
}

impl Source for ParquetRows<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(Stretch { source: self, file: None, pieces: Vec::new(), columns: Vec::new() })
    }
}

/// One thread's pieces, which are of one file.
struct Stretch<'s, 'm> {
    source: &'s ParquetRows<'m>,
    file: Option<Arc<BoundFile<'m>>>,
    pieces: Vec<Piece>,
    /// For each field, once the file is being read.
    columns: Vec<ColumnReader>,
}

impl Reader for Stretch<'_, '_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let mut position = lock(&self.source.position);
        while position.pieces.is_empty() {
            let Some(input) = position.waiting.next() else { return Ok(false) };
            self.source.open(input, &mut position)?;
        }
        if self.file.as_ref().map(Arc::as_ptr) != position.open.as_ref().map(Arc::as_ptr) {
            self.file = position.open.clone();
            self.columns.clear();
        }
        let fields = self.file.as_ref().map_or(0, |file| file.fields.len());
        let mut wanted = (size / FIELD_BYTES / fields.max(1)).max(1);
        self.pieces.clear();
        while wanted > 0
            && let Some(piece) = position.next_piece()
        {
            wanted = wanted.saturating_sub(piece.rows.len());
            self.pieces.push(piece);
        }
        Ok(true)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some(BoundFile { file, origin, binding, fields }) = self.file.as_deref() else { return Ok(()) };
        let (pass, columns) = (&self.source.pass, &mut self.columns);
        if columns.is_empty() {
            columns.extend(fields.iter().map(|field| ColumnReader::new(file, field)));
        }
        let text = origin.empty_text();
        let mut emitter = Emitter::new(pass, binding, &text, sink);
        for Piece { group, rows } in &self.pieces {
            columns.iter_mut().try_for_each(|column| column.seek(group.index, rows.start - group.rows.start))?;
            let mut first = rows.start;
            while first < rows.end {
                pass.context.tick()?;
                let most = MOST_ROWS.min(rows.end - first);
                let count =
                    columns.iter_mut().try_fold(most, |most, column| column.available().map(|it| it.min(most)))?;
                let batches: Vec<_> = columns.iter_mut().map(|column| column.read(count)).try_collect()?;
                emit_rows(fields, &batches, first..first + count, &mut emitter)?;
                first += count;
            }
            if rows.end == group.rows.end {
                columns.iter().try_for_each(ColumnReader::end_group)?;
            }
            pass.context.count(Counter::MapInputRecords, rows.len());
            pass.context.count(Counter::BytesRead, file.bytes_before(rows.end) - file.bytes_before(rows.start));
        }
        pass.context.count(Counter::MapOutputRecords, emitter.finish()?);
        Ok(())
    }
}

fn emit_rows(fields: &[Member], batches: &[Batch], rows: Range<usize>, emitter: &mut Emitter) -> Result<()> {
    let json_fields = fields.iter().positions(|field| field.node.kind() == ColumnKind::Json);
    let json = json_fields.map(|field| JsonCells::new(field, batches[field].cells.cells(), rows.len())).collect_vec();
    let texts = json.iter().map(JsonCells::texts).collect_vec();
    let mut cells = batches.iter().map(|batch| batch.cells.cells()).collect_vec();
    let known = Fields::plain_if(json.is_empty() && batches.iter().all(|batch| batch.is_plain));
    izip!(&json, &texts).for_each(|(json, texts)| cells[json.field] = Cells::Texts(texts));
    // The emitter is told which fields are arrays or strings, so a batch ends wherever that changes.
    let mut start = 0;
    while start < rows.len() {
        let differs = |&row: &usize| json.iter().any(|json| json.sorts[row] != json.sorts[start]);
        let end = if json.is_empty() { None } else { (start..rows.len()).find(differs) }.unwrap_or(rows.len());
        let of_sort = |sort| json.iter().filter(|json| json.sorts[start] == sort).map(|json| json.field).collect();
        emitter.evaluator.collections = of_sort(Sort::Collection);
        emitter.evaluator.strings = of_sort(Sort::String);
        let fields = cells.iter().map(|&cells| part(cells, start..end)).collect_vec();
        let columns = FieldColumns { rows: end - start, fields: &fields };
        let position_of = &|row| rows.start + start + row;
        emitter.columns(RowBatch { columns, raw_rows: &[], known, position_of })?;
        start = end;
    }
    Ok(())
}

fn part(cells: Cells<'_>, rows: Range<usize>) -> Cells<'_> {
    match cells {
        Cells::Texts(texts) => Cells::Texts(&texts[rows]),
        Cells::Numbers(numbers) => Cells::Numbers(&numbers[rows]),
        Cells::Uniform(units, scale) => Cells::Uniform(&units[rows], scale),
        Cells::Coded(codes, dictionary) => Cells::Coded(&codes[rows], dictionary),
        Cells::Constant(_) => cells,
    }
}

/// The fields that some rows of JSON text become, as the `json` cutter would give them.
struct JsonCells {
    field: usize,
    bytes: Vec<u8>,
    /// Zero, and then the end of each field.
    ends: Vec<usize>,
    sorts: Vec<Sort>,
}

/// What the text of such a field does not show.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Collection,
    String,
    Other,
}

impl JsonCells {
    fn new(field: usize, cells: Cells, rows: usize) -> Self {
        let (mut bytes, mut ends, mut sorts) = (Vec::new(), vec![0], Vec::new());
        for json in cells.texts(rows, &mut Vec::new()).iter().map(|json| json.trim_ascii()) {
            write_field(json, &mut bytes);
            ends.push(bytes.len());
            sorts.push(match json.first() {
                // A null passes for an empty collection, which keeps the batches of a list whole.
                Some(b'[' | b'{') | None => Sort::Collection,
                Some(b'"') => Sort::String,
                Some(_) => Sort::Other,
            });
        }
        Self { field, bytes, ends, sorts }
    }

    fn texts(&self) -> Vec<&[u8]> {
        self.ends.iter().tuple_windows().map(|(&start, &end)| &self.bytes[start..end]).collect()
    }
}
