//! `--lookup`: a left join with a table that is held in memory.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::expr::{Field, Partners, Scope, column_reference, same_name};
use super::{Cutter, Escaping, Mapper, Options, Request, STRING_MARK, Selection, Start, Values};
use crate::error::{Error, Result};
use crate::io::listing::Subfolders;
use crate::os::lock;
use crate::record::blocks::ReadOptions;
use crate::record::cell::{self, Column};
use crate::record::columns::{Cells, Dictionary, ROWS};
use crate::record::context::BadData;
use crate::record::decode::Stdin;
use crate::record::key_table::{ABSENT, KeyTable};
use crate::record::scan::LineEnd;
use crate::record::{Context, Record, Sink, drain};

/// One `--lookup` with its `--on`.
#[derive(Debug)]
pub struct Lookup {
    name: String,
    pub path: PathBuf,
    /// The ways in which the file may be written, the likeliest first.
    cutters: Vec<Cutter>,
    /// Each key column of the file, with the expression that it has to equal.
    pub(super) on: Vec<(String, String)>,
    table: Mutex<Option<Arc<LookupTable>>>,
}

impl Lookup {
    pub fn new(name: String, path: PathBuf, cutters: Vec<Cutter>, on: &str) -> Result<Self> {
        Ok(Self { name, path, cutters, on: Scope::default().key_pairs(on)?, table: Mutex::default() })
    }

    /// The table, which is read on the first call. It has the columns that `mapper` could use.
    pub(super) fn table(&self, mapper: &Mapper) -> Result<Arc<LookupTable>> {
        let mut table = lock(&self.table);
        if let Some(table) = &*table {
            return Ok(table.clone());
        }
        let mut outcome = self.read(&self.cutters[0], mapper);
        for other in &self.cutters[1..] {
            outcome = outcome.or_else(|first| self.read(other, mapper).map_err(|_| first));
        }
        Ok(table.insert(Arc::new(outcome?)).clone())
    }

    fn read(&self, cutter: &Cutter, user: &Mapper) -> Result<LookupTable> {
        let keys = self.on.iter().map(|(key, _)| column_reference(key)).collect();
        let request = Request { keys, values: Values::Listed(vec!["*".into()]), ..Request::default() };
        let read = ReadOptions { eager: false, stdin: Stdin::Unknown, line_end: LineEnd::Newline, ..user.options.read };
        let options = Options {
            read,
            separator: b"\t".into(),
            escaping: Escaping::Lossless,
            subfolders: Subfolders::of_stage(),
            bad_data: BadData::Stop,
            stdin_file: None,
            whole_files_remedy: None,
            ..user.options
        };
        // A job puts the files that it ships into the task's folder.
        let shipped = self.path.file_name().filter(|_| user.options.is_in_task && !self.path.exists());
        let path = shipped.map_or_else(|| self.path.clone(), Into::into);
        let mapper = Mapper::new(cutter.clone(), vec![Selection::new(None, request)?], options)?;
        let context = Context::default();
        let mut loader = Loader { lookup: self, mapper: &mapper, user, table: None };
        drain(&mapper.source(mapper.list_inputs(&[path])?, Start::Top, &context), &mut loader)?;
        context.evidence().verdict()?;
        Ok(loader.table.take().unwrap_or_else(|| loader.empty_table()).sealed())
    }

    fn too_large(&self, table: &LookupTable, budget: usize) -> Error {
        let word = |list: String| shlex::try_quote(&list).map_or(list.clone(), Into::into);
        let (keys, expressions): (Vec<_>, Vec<_>) =
            self.on.iter().map(|(key, text)| (column_reference(key), text)).unzip();
        let columns = table.columns.iter().map(|column| column_reference(&String::from_utf8_lossy(&column.name)));
        Error::Failed(format!(
            "--lookup {path} needs more than its {budget} bytes of memory; raise -S, or join on disk: \
             mr-map FORMAT --left FILE -k {} -v COLUMNS --right {path} -k {} -v {} | mr-reduce leftjoin",
            word(expressions.iter().join(",")),
            word(keys.join(",")),
            word(columns.collect_vec().join(",")),
            path = word(self.path.display().to_string()),
        ))
    }
}

/// The rows of a lookup's file, by key.
#[derive(Debug, Default)]
pub struct LookupTable {
    name: String,
    /// The names of all the file's columns, and of those that make its key.
    names: Vec<Vec<u8>>,
    key_names: Vec<Vec<u8>>,
    /// The columns that are kept, and for each of the file's, whether it is one.
    columns: Vec<Column>,
    is_kept: Vec<bool>,
    keys: KeyTable,
    /// If the keys are small whole numbers, as IDs often are: the key's number for each, and then [`ABSENT`].
    by_value: Vec<u32>,
    /// The first row of each key and, while rows are added, the last.
    first_rows: Vec<u32>,
    last_rows: Vec<u32>,
    /// For each row, the next with its key; zero if there is none.
    next: Vec<u32>,
    cells: Vec<ColumnCells>,
}

/// One kept column of a table.
#[derive(Debug, Default)]
struct ColumnCells {
    /// For each row, the number of its text. A last one, of the empty text, stands for no row.
    codes: Vec<u32>,
    /// The texts are here while rows are added, and then in the dictionary.
    distinct: KeyTable,
    dictionary: Dictionary,
    /// For each row, whether it has a JSON string that looks like something else.
    is_marked: Vec<bool>,
}

impl ColumnCells {
    fn add(&mut self, texts: &[Cow<[u8]>]) {
        let start = self.codes.len();
        self.codes.resize(start + texts.len(), 0);
        self.distinct.number(&texts.iter().map(|text| &**text).collect_vec(), &mut self.codes[start..]);
    }
}

/// Adds one field to a key that has several.
pub fn add_to_key(field: &[u8], key: &mut Vec<u8>) {
    key.extend_from_slice(field);
    key.extend((field.len() as u32).to_le_bytes());
}

impl LookupTable {
    /// The first row with this key. One of several fields is made by [`add_to_key`].
    #[inline]
    pub fn first(&self, key: &[u8]) -> Option<usize> {
        self.keys.find_one(key).map(|number| self.first_rows[number as usize] as usize)
    }

    /// The row with each of these keys, unless one has several.
    pub fn partners(&self, keys: Cells, count: usize) -> Option<Partners<'static>> {
        let mut rows = self.numbers(keys, count);
        // Where no key repeats, a key's number is its row.
        if self.next.len() > self.first_rows.len() {
            for row in rows.iter_mut().filter(|row| **row != ABSENT) {
                *row = Some(self.first_rows[*row as usize]).filter(|&first| self.next[first as usize] == 0)?;
            }
        }
        let no_row = self.next.len();
        let codes = |cells: &ColumnCells| rows.iter().map(|&row| cells.codes[no_row.min(row as usize)]).collect();
        Some(Partners::Rows { codes: self.cells.iter().map(codes).collect(), rows })
    }

    /// The number of each of these keys, or [`ABSENT`].
    fn numbers(&self, keys: Cells, count: usize) -> Vec<u32> {
        if let Some(last) = self.by_value.len().checked_sub(1)
            && let Some(values) = keys.whole_numbers()
        {
            return values.iter().map(|&value| self.by_value[last.min(value as usize)]).collect();
        }
        let mut numbers = vec![0; count];
        self.keys.find(&keys.texts(count, &mut Vec::new()), &mut numbers);
        numbers
    }

    pub fn dictionary(&self, column: usize) -> &Dictionary {
        &self.cells[column].dictionary
    }

    /// The next row with the same key.
    #[inline]
    pub fn next(&self, row: usize) -> Option<usize> {
        Some(self.next[row] as usize).filter(|&next| next > 0)
    }

    /// Empty where there is no row.
    #[inline]
    pub fn cell(&self, row: Option<usize>, column: usize) -> &[u8] {
        let ColumnCells { codes, dictionary, .. } = &self.cells[column];
        row.map_or(b"", |row| dictionary.text(codes[row]))
    }

    pub fn is_marked(&self, row: Option<usize>, column: usize) -> bool {
        row.is_some_and(|row| self.cells[column].is_marked[row])
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn is_key(&self, column: &Column) -> bool {
        self.key_names.contains(&column.name)
    }

    pub fn full_name(&self, column: &[u8]) -> Vec<u8> {
        [self.name.as_bytes(), b".", column].concat()
    }

    /// The bare names of all the file's columns.
    pub fn names(&self) -> &[Vec<u8>] {
        &self.names
    }

    fn add(&mut self, records: &[Record]) {
        let (keys, values): (Vec<_>, Vec<_>) =
            records.iter().filter_map(|record| Some((self.key_of(record)?, record.value))).unzip();
        let mut numbers = vec![0; keys.len()];
        self.keys.number(&keys.iter().map(|key| &**key).collect_vec(), &mut numbers);
        self.first_rows.resize(self.keys.len(), ABSENT);
        self.last_rows.resize(self.keys.len(), ABSENT);
        for number in numbers {
            let row = self.next.len() as u32;
            self.next.push(0);
            match std::mem::replace(&mut self.last_rows[number as usize], row) {
                ABSENT => self.first_rows[number as usize] = row,
                last => self.next[last as usize] = row,
            }
        }
        let mut rows = values.into_iter().map(cells_of).collect_vec();
        let mut kept = self.cells.iter_mut();
        for &is_kept in &self.is_kept {
            let column = rows.iter_mut().map(|row| row.next().unwrap_or_default()).collect_vec();
            let Some(cells) = is_kept.then(|| kept.next()).flatten() else { continue };
            cells.is_marked.extend(column.iter().map(|cell| cell.ends_with(&[STRING_MARK])));
            cells.add(&column.into_iter().map(text_of).collect_vec());
        }
    }

    /// `None` for a key that matches nothing, as in SQL and in the joins of records.
    fn key_of<'r>(&self, record: &Record<'r>) -> Option<Cow<'r, [u8]>> {
        let mut key = Vec::new();
        for field in cells_of(record.key).map(text_of) {
            match &*field {
                b"" | b"\\N" | b"NULL" => return None,
                _ if self.key_names.len() > 1 => add_to_key(&field, &mut key),
                _ => return Some(field),
            }
        }
        Some(key.into())
    }

    /// Makes the table ready for use, once it has all its rows.
    fn sealed(mut self) -> Self {
        self.last_rows = Vec::new();
        self.by_value = index_by_value(&self.keys).unwrap_or_default();
        for cells in &mut self.cells {
            cells.add(&[Cow::default()]);
            let distinct = std::mem::take(&mut cells.distinct);
            cells.dictionary = (0..distinct.len()).map(|code| distinct.key(code)).collect();
        }
        self
    }

    fn size(&self) -> usize {
        let of_cells = self.cells.iter().map(|cells| cells.distinct.size() + 5 * cells.codes.len());
        self.keys.size() + 8 * self.keys.len() + size_of_val(&*self.next) + of_cells.sum::<usize>()
    }

    fn is_full(&self) -> bool {
        self.next.len() > i32::MAX as usize || self.keys.is_full() || self.cells.iter().any(|it| it.distinct.is_full())
    }
}

/// `None` unless all keys are whole numbers, with so few gaps between them that the index takes little memory.
fn index_by_value(keys: &KeyTable) -> Option<Vec<u32>> {
    let (mut index, most) = (Vec::new(), 2 * keys.len() + (16 << 10));
    for first in (0..keys.len()).step_by(ROWS) {
        let texts = (first..keys.len().min(first + ROWS)).map(|number| keys.key(number)).collect_vec();
        for (number, &value) in (first as u32..).zip(&*Cells::Texts(&texts).whole_numbers()?) {
            let value = usize::try_from(value).ok().filter(|&value| value < most)?;
            index.resize(index.len().max(value + 2), ABSENT);
            index[value] = number;
        }
    }
    Some(index)
}

fn cells_of(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\t')
}

fn text_of(cell: &[u8]) -> Cow<'_, [u8]> {
    cell::unescape(cell.strip_suffix(&[STRING_MARK]).unwrap_or(cell))
}

/// Fills a table with the records of `mapper`, for the selections of `user`.
struct Loader<'a> {
    lookup: &'a Lookup,
    mapper: &'a Mapper,
    user: &'a Mapper,
    table: Option<LookupTable>,
}

impl Loader<'_> {
    fn empty_table(&self) -> LookupTable {
        let heading = self.mapper.final_heading();
        let names = |columns: &[Column]| columns.iter().map(|column| column.name.clone()).collect();
        let (key_names, names) = (names(&heading.keys), names(&heading.values));
        let table = LookupTable { name: self.lookup.name.clone(), names, key_names, ..Default::default() };
        let is_used = |column: &Column| {
            let is_name =
                |name: Vec<u8>| same_name(&name, &column.name) || same_name(&name, &table.full_name(&column.name));
            let selections = &self.user.selections;
            selections.iter().any(|selection| selection.has_star)
                || selections.iter().flat_map(|selection| &selection.fields).flat_map(Field::prefixes).any(is_name)
        };
        let is_kept = heading.values.iter().map(is_used).collect();
        let columns = heading.values.iter().filter(|column| is_used(column)).cloned().collect_vec();
        let cells = columns.iter().map(|_| ColumnCells::default()).collect();
        LookupTable { columns, cells, is_kept, ..table }
    }
}

impl Sink for Loader<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut table = self.table.take().unwrap_or_else(|| self.empty_table());
        table.add(records);
        let budget = self.user.options.lookup_memory / self.user.selections[0].lookups().len();
        if table.size() > budget || table.is_full() {
            return Err(self.lookup.too_large(&table, budget));
        }
        self.table = Some(table);
        Ok(())
    }
}
