//! `--lookup`: a left join with a table that is held in memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::expr::{Field, Scope, column_reference, same_name};
use super::{Cutter, Escaping, Mapper, Options, Request, STRING_MARK, Selection, Start, Values};
use crate::error::{Error, Result};
use crate::io::listing::Subfolders;
use crate::os::lock;
use crate::record::blocks::ReadOptions;
use crate::record::cell::{self, Column};
use crate::record::context::BadData;
use crate::record::decode::Stdin;
use crate::record::scan::LineEnd;
use crate::record::{Context, Record, Sink, drain};

/// What a key costs beside its bytes: its place in a hash table that may be half empty, and its allocation.
const KEY_OVERHEAD: usize = 80;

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
        Ok(loader.table.take().unwrap_or_else(|| loader.empty_table()))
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
    /// The first and the last row of each key.
    rows: HashMap<Box<[u8]>, (u32, u32), foldhash::fast::RandomState>,
    key_bytes: usize,
    /// For each row, the next with its key; zero if there is none.
    next: Vec<u32>,
    bytes: Vec<u8>,
    /// Where each cell starts in `bytes`, and then where the last one ends.
    bounds: Vec<usize>,
    /// For each cell, whether it is a JSON string that looks like something else.
    is_marked: Vec<bool>,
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
        self.rows.get(key).map(|&(first, _)| first as usize)
    }

    /// The next row with the same key.
    #[inline]
    pub fn next(&self, row: usize) -> Option<usize> {
        Some(self.next[row] as usize).filter(|&next| next > 0)
    }

    /// Empty where there is no row.
    #[inline]
    pub fn cell(&self, row: Option<usize>, column: usize) -> &[u8] {
        let Some(cell) = row.map(|row| row * self.columns.len() + column) else { return b"" };
        &self.bytes[self.bounds[cell]..self.bounds[cell + 1]]
    }

    pub fn is_marked(&self, row: Option<usize>, column: usize) -> bool {
        row.is_some_and(|row| self.is_marked[row * self.columns.len() + column])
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

    fn add(&mut self, record: &Record) {
        let cells = |bytes| <[u8]>::split(bytes, |&byte| byte == b'\t');
        let text = |cell| cell::unescape(<[u8]>::strip_suffix(cell, &[STRING_MARK]).unwrap_or(cell));
        let mut key = Vec::new();
        for field in cells(record.key).map(text) {
            match &*field {
                // As in SQL, and in the joins of records, such a key matches nothing.
                b"" | b"\\N" | b"NULL" => return,
                _ if self.key_names.len() > 1 => add_to_key(&field, &mut key),
                _ => key = field.into(),
            }
        }
        let row = self.next.len() as u32;
        self.next.push(0);
        match self.rows.entry(key.into()) {
            Entry::Occupied(mut entry) => self.next[std::mem::replace(&mut entry.get_mut().1, row) as usize] = row,
            Entry::Vacant(entry) => {
                self.key_bytes += entry.key().len() + KEY_OVERHEAD;
                entry.insert((row, row));
            }
        }
        for (cell, _) in cells(record.value).zip(&self.is_kept).filter(|(_, is_kept)| **is_kept) {
            self.bytes.extend_from_slice(&text(cell));
            self.bounds.push(self.bytes.len());
            self.is_marked.push(cell.ends_with(&[STRING_MARK]));
        }
    }

    fn size(&self) -> usize {
        self.key_bytes + self.bytes.len() + size_of_val(&*self.next) + size_of_val(&*self.bounds) + self.is_marked.len()
    }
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
        let table =
            LookupTable { name: self.lookup.name.clone(), names, key_names, bounds: vec![0], ..Default::default() };
        let is_used = |column: &Column| {
            let is_name =
                |name: Vec<u8>| same_name(&name, &column.name) || same_name(&name, &table.full_name(&column.name));
            let selections = &self.user.selections;
            selections.iter().any(|selection| selection.has_star)
                || selections.iter().flat_map(|selection| &selection.fields).flat_map(Field::prefixes).any(is_name)
        };
        let is_kept = heading.values.iter().map(is_used).collect();
        let columns = heading.values.iter().filter(|column| is_used(column)).cloned().collect();
        LookupTable { columns, is_kept, ..table }
    }
}

impl Sink for Loader<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut table = self.table.take().unwrap_or_else(|| self.empty_table());
        records.iter().for_each(|record| table.add(record));
        let budget = self.user.options.lookup_memory / self.user.selections[0].lookups().len();
        if table.size() > budget || table.next.len() > i32::MAX as usize {
            return Err(self.lookup.too_large(&table, budget));
        }
        self.table = Some(table);
        Ok(())
    }
}
