//! Applies a selection to many rows at once, a column at a time.
//!
//! Whatever goes wrong here is left to the emitter's work on single rows, which knows what to say.

use std::borrow::Cow;
use std::cell::OnceCell;

use itertools::Itertools;

use super::{Emitter, is_plain};
use crate::decimal::Plain;
use crate::error::Result;
use crate::map::expr::{Evaluator, Expansion, Expr, FieldColumns, JoinedColumns, Kind, Problem};
use crate::map::lookup::{LookupTable, Partners, add_to_key};
use crate::map::{Binding, Options};
use crate::record::columns::{Cells, ColumnBatch, Dictionary, ROWS};
use crate::record::key_table::ABSENT;
use crate::record::scan::LineEnd;

/// Fewer rows than this are quicker one by one.
const FEWEST_ROWS: usize = 8;
/// The most bytes that one expression may make for a batch.
const MOST_BYTES: usize = 4 << 20;

/// Rows of an input, as a column for each of the selection's fields.
#[derive(Clone, Copy)]
pub struct RowBatch<'b, 'a> {
    pub columns: FieldColumns<'b>,
    /// Each row as it came, if the selection keeps rows.
    pub raw_rows: &'b [&'a [u8]],
    /// It is known that no field needs an escape.
    pub plain: bool,
    /// Where in the text a row stands, for a message.
    pub position_of: &'b dyn Fn(usize) -> usize,
}

impl<'b> RowBatch<'b, '_> {
    fn joined(self, partners: &'b [Partners]) -> JoinedColumns<'b> {
        JoinedColumns { rows: self.columns.rows, fields: self.columns.fields, partners }
    }
}

/// Plain rows that came one by one, and wait until they make a batch.
#[derive(Default)]
pub(super) struct Gathered<'a> {
    fields: Vec<Vec<&'a [u8]>>,
    raw_rows: Vec<&'a [u8]>,
    positions: Vec<usize>,
}

/// Whether the records of this binding are just its items with tabs between them.
pub(super) fn suit(binding: &Binding, options: &Options) -> bool {
    let items = binding.selection.keys.iter().chain(&binding.selection.values);
    let may_need_marks = items.zip(&binding.shows_type).any(|(item, &shows)| shows && !matches!(item, Expr::Field(_)));
    options.separator == b"\t"
        && options.read.line_end != LineEnd::Nul
        && !may_need_marks
        && binding.selection.expansions.iter().all(|expansion| matches!(expansion, Expansion::Lookup(..)))
}

impl<'a> Emitter<'a, '_> {
    #[inline(always)]
    pub(super) fn gather(&mut self, position: usize, row: &[&'a [u8]]) -> Result<()> {
        let Gathered { fields, raw_rows, positions } = &mut self.gathered;
        fields.resize_with(self.binding.columns.len(), Vec::new);
        fields.iter_mut().zip(&self.binding.columns).for_each(|(cells, &column)| cells.push(row[column]));
        raw_rows.push(self.raw_row);
        positions.push(position);
        if positions.len() == ROWS { self.send_gathered() } else { Ok(()) }
    }

    /// Keeps the rows in order: it comes before any other way to deal with a row.
    #[inline]
    pub(super) fn send_gathered(&mut self) -> Result<()> {
        if self.gathered.positions.is_empty() {
            return Ok(());
        }
        let mut gathered = std::mem::take(&mut self.gathered);
        let Gathered { fields, raw_rows, positions } = &mut gathered;
        let cells = fields.iter().map(|texts| Cells::Texts(texts)).collect_vec();
        let columns = FieldColumns { rows: positions.len(), fields: &cells };
        // The row at hand is not among these, and what is known of it must not be taken for theirs.
        let at_hand = (
            self.raw_row,
            std::mem::take(&mut self.evaluator.collections),
            std::mem::take(&mut self.evaluator.strings),
        );
        self.columns(RowBatch { columns, raw_rows, plain: true, position_of: &|row| positions[row] })?;
        (self.raw_row, self.evaluator.collections, self.evaluator.strings) = at_hand;
        fields.iter_mut().chain([raw_rows]).for_each(Vec::clear);
        positions.clear();
        self.gathered = gathered;
        Ok(())
    }

    /// Takes a batch of rows, usually about [`ROWS`].
    pub fn columns(&mut self, batch: RowBatch<'_, 'a>) -> Result<()> {
        self.send_gathered()?;
        if self.takes_columns
            && batch.columns.rows >= FEWEST_ROWS
            && let Some(written) = self.try_columns(batch)
        {
            return written;
        }
        let texts = FieldTexts::new(batch.columns.fields);
        for row in 0..batch.columns.rows {
            self.raw_row = batch.raw_rows.get(row).copied().unwrap_or_default();
            self.build((batch.position_of)(row), |field| texts.get(field, row), batch.plain)?;
        }
        Ok(())
    }

    /// `None` if the rows have to be taken one by one, in which case nothing has been done.
    fn try_columns(&mut self, batch: RowBatch<'_, 'a>) -> Option<Result<()>> {
        let selection = self.selection;
        self.filter(&selection.filter, batch, &[], |this, batch, _| {
            let mut partners = Vec::new();
            for expansion in &selection.expansions {
                let Expansion::Lookup(table, keys) = expansion else { return None };
                partners.push(this.find_partners(table, keys, batch.joined(&partners))?);
            }
            this.filter(&selection.late_filter, batch, &partners, Self::write_columns)
        })
    }

    /// Goes on with the rows for which `filter` holds.
    fn filter(
        &mut self,
        filter: &Option<Expr>,
        batch: RowBatch<'_, 'a>,
        partners: &[Partners],
        go_on: impl FnOnce(&mut Self, RowBatch<'_, 'a>, &[Partners]) -> Option<Result<()>>,
    ) -> Option<Result<()>> {
        let Some(filter) = filter else { return go_on(self, batch, partners) };
        let columns = batch.joined(partners);
        let holds = columns.test(filter).or_else(|| self.each_row(columns, |it, row| it.test(filter, row)))?;
        let mut kept = vec![0; holds.len()];
        let mut count = 0;
        for (row, holds) in holds.into_iter().enumerate() {
            kept[count] = row;
            count += usize::from(holds);
        }
        self.has_filtered |= count < kept.len();
        kept.truncate(count);
        if kept.is_empty() {
            return Some(Ok(()));
        }
        let fields = columns.fields.iter().map(|&cells| Column::picked(cells, &kept)).collect_vec();
        let partners = partners.iter().map(|Partners { rows, codes }| Partners {
            rows: picked(rows, &kept),
            codes: codes.iter().map(|codes| picked(codes, &kept)).collect(),
        });
        let batch = RowBatch {
            columns: FieldColumns { rows: count, fields: &fields.iter().map(Column::cells).collect_vec() },
            raw_rows: &if batch.raw_rows.is_empty() { Vec::new() } else { picked(batch.raw_rows, &kept) },
            plain: batch.plain,
            position_of: &|row| (batch.position_of)(kept[row]),
        };
        go_on(self, batch, &partners.collect_vec())
    }

    fn find_partners(&mut self, table: &LookupTable, keys: &[Expr], columns: JoinedColumns) -> Option<Partners> {
        let [mut computed, mut printed] = [Vec::new(), Vec::new()];
        if let [key] = keys {
            let key = self.evaluate(key, columns, &mut computed)?;
            return table.partners(&key.cells().texts(columns.rows, &mut printed));
        }
        let keys = self.texts(columns, &mut computed, |evaluator, row, out| {
            keys.iter().try_for_each(|key| {
                printed.clear();
                evaluator.write(key, row, &mut printed).map(|()| add_to_key(&printed, out))
            })
        });
        table.partners(&keys?)
    }

    fn write_columns(&mut self, batch: RowBatch<'_, 'a>, partners: &[Partners]) -> Option<Result<()>> {
        let selection = self.selection;
        let mut buffers = vec![Vec::new(); selection.keys.len() + selection.values.len()];
        let mut columns = Vec::new();
        for (item, buffer) in selection.keys.iter().chain(&selection.values).zip(&mut buffers) {
            let column = self.evaluate(item, batch.joined(partners), buffer)?;
            if !(batch.plain && matches!(item, Expr::Field(_)) || needs_no_escape(column.cells())) {
                return None;
            }
            columns.push(column);
        }
        let mut cells = columns.iter().map(Column::cells).collect_vec();
        if let Some(tag) = selection.tag() {
            cells.insert(selection.keys.len(), Cells::Constant(tag));
        }
        if selection.keeps_rows() {
            cells.push(Cells::Texts(batch.raw_rows));
        }
        let (keys, values) = cells.split_at(selection.keys.len());
        Some(self.batch.push_columns(&ColumnBatch { rows: batch.columns.rows, keys, values }, batch.position_of))
    }

    /// The value of `expr` in each row, unless one is bad.
    fn evaluate<'c>(
        &mut self,
        expr: &'c Expr,
        columns: JoinedColumns<'c>,
        buffer: &'c mut Vec<u8>,
    ) -> Option<Column<'c>> {
        if let Some(cells) = columns.cells(expr) {
            return Some(Column::Given(cells));
        }
        if let Some(numbers) = (expr.kind() == Kind::Number).then(|| columns.numbers(expr)).flatten() {
            return Some(Column::Numbers(numbers));
        }
        self.texts(columns, buffer, |evaluator, row, out| evaluator.write(expr, row, out)).map(Column::Texts)
    }

    /// What `write` appends to `buffer` for each row.
    fn texts<'c>(
        &mut self,
        columns: JoinedColumns,
        buffer: &'c mut Vec<u8>,
        mut write: impl for<'r> FnMut(&mut Evaluator, &dyn Fn(usize) -> &'r [u8], &mut Vec<u8>) -> Result<(), Problem>,
    ) -> Option<Vec<&'c [u8]>> {
        let ends = self.each_row(columns, |evaluator, row| {
            write(evaluator, row, buffer)?;
            if buffer.len() <= MOST_BYTES { Ok(buffer.len()) } else { Err(Problem::new()) }
        })?;
        let buffer = &buffer[..];
        let mut start = 0;
        Some(ends.into_iter().map(|end| &buffer[std::mem::replace(&mut start, end)..end]).collect())
    }

    /// What `work` makes of each row, unless it has a problem with one.
    fn each_row<T>(
        &mut self,
        columns: JoinedColumns,
        mut work: impl for<'r> FnMut(&mut Evaluator, &dyn Fn(usize) -> &'r [u8]) -> Result<T, Problem>,
    ) -> Option<Vec<T>> {
        let texts = FieldTexts::new(columns.fields);
        let mut results = Vec::with_capacity(columns.rows);
        for row in 0..columns.rows {
            for (cursor, partners) in self.evaluator.cursors.iter_mut().zip(columns.partners) {
                cursor.partner = Some(partners.rows[row]).filter(|&partner| partner != ABSENT).map(|it| it as usize);
            }
            results.push(work(&mut self.evaluator, &|field| texts.get(field, row)).ok()?);
        }
        Some(results)
    }
}

fn needs_no_escape(cells: Cells) -> bool {
    match cells {
        Cells::Texts(texts) => texts.iter().all(|text| is_plain(text)),
        Cells::Numbers(_) => true,
        Cells::Coded(codes, dictionary) => {
            dictionary.is_plain() || codes.iter().all(|&code| is_plain(dictionary.text(code)))
        }
        Cells::Constant(text) => is_plain(text),
    }
}

/// [`Cells`] that may own their list.
enum Column<'a> {
    Given(Cells<'a>),
    Texts(Vec<&'a [u8]>),
    Numbers(Cow<'a, [Plain]>),
    Coded(Vec<u32>, &'a Dictionary),
}

impl<'a> Column<'a> {
    fn picked(cells: Cells<'a>, rows: &[usize]) -> Self {
        match cells {
            Cells::Texts(texts) => Self::Texts(picked(texts, rows)),
            Cells::Numbers(numbers) => Self::Numbers(picked(numbers, rows).into()),
            Cells::Coded(codes, dictionary) => Self::Coded(picked(codes, rows), dictionary),
            Cells::Constant(_) => Self::Given(cells),
        }
    }

    fn cells(&self) -> Cells<'_> {
        match self {
            Self::Given(cells) => *cells,
            Self::Texts(texts) => Cells::Texts(texts),
            Self::Numbers(numbers) => Cells::Numbers(numbers),
            Self::Coded(codes, dictionary) => Cells::Coded(codes, dictionary),
        }
    }
}

fn picked<T: Copy>(all: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| all[row]).collect()
}

/// The text of any field in any row. A column of numbers is printed when it is first asked for.
struct FieldTexts<'a> {
    fields: &'a [Cells<'a>],
    printed: Vec<OnceCell<(Vec<u8>, Vec<usize>)>>,
}

impl<'a> FieldTexts<'a> {
    fn new(fields: &'a [Cells<'a>]) -> Self {
        Self { fields, printed: vec![OnceCell::new(); fields.len()] }
    }

    #[inline]
    fn get(&self, field: usize, row: usize) -> &[u8] {
        match self.fields[field] {
            Cells::Texts(texts) => texts[row],
            Cells::Coded(codes, dictionary) => dictionary.text(codes[row]),
            Cells::Constant(text) => text,
            cells @ Cells::Numbers(numbers) => {
                let (bytes, ends) = self.printed[field].get_or_init(|| {
                    let mut bytes = Vec::new();
                    let ends = (0..numbers.len()).map(|row| {
                        cells.write(row, &mut bytes);
                        bytes.len()
                    });
                    let ends = [0].into_iter().chain(ends).collect();
                    (bytes, ends)
                });
                &bytes[ends[row]..ends[row + 1]]
            }
        }
    }
}
