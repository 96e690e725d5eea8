//! Applies a selection to many rows at once, a column at a time.
//!
//! Whatever goes wrong here is left to the emitter's work on single rows, which knows what to say.

use std::cell::OnceCell;

use itertools::Itertools;

use super::memo::Memo;
use super::{Emitter, Fields, is_plain};
use crate::error::Result;
use crate::map::expr::{Evaluator, Expansion, Expr, FieldColumns, JoinedColumns, Partners, Problem, ValueKind};
use crate::map::lookup::{LookupTable, add_to_key};
use crate::map::{Binding, Options};
use crate::os::simd;
use crate::record::columns::{Cells, ColumnBatch, Dictionary, OwnedCells, ROWS, picked, rows_where};
use crate::record::key_table::ABSENT;
use crate::record::scan::LineEnd;

/// Fewer rows than this are quicker one by one.
const FEWEST_ROWS: usize = 8;
/// The most rows that `each` may make of a batch.
const MOST_PIECES: usize = 64 * ROWS;
/// The most bytes that one expression may make for a batch.
const MOST_BYTES: usize = 4 << 20;

/// Rows of an input, as a column for each of the selection's fields.
#[derive(Clone, Copy)]
pub struct RowBatch<'b, 'a> {
    pub columns: FieldColumns<'b>,
    /// Each row as it came, if the selection keeps rows.
    pub raw_rows: &'b [&'a [u8]],
    pub known: Fields,
    /// Where in the text a row stands, for a message.
    pub position_of: &'b dyn Fn(usize) -> usize,
}

impl<'b> RowBatch<'b, '_> {
    fn joined(self, partners: &'b [Partners<'b>]) -> JoinedColumns<'b> {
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
        && binding.selection.expansions.iter().all(suits_expansion)
}

fn suits_expansion(expansion: &Expansion) -> bool {
    matches!(expansion, Expansion::Lookup(..)) || piece_separator(expansion).is_some()
}

/// The text that an expansion cuts, if it cuts at one fixed byte, and that byte.
fn piece_separator(expansion: &Expansion) -> Option<(&Expr, u8)> {
    let Expansion::Pieces(text, Expr::Text(separator)) = expansion else { return None };
    separator.first().filter(|_| separator.len() == 1).map(|&byte| (text, byte))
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
        self.columns(RowBatch { columns, raw_rows, known: Fields::Plain, position_of: &|row| positions[row] })?;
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
            self.build((batch.position_of)(row), |field| texts.get(field, row), batch.known)?;
        }
        Ok(())
    }

    /// `None` if the rows have to be taken one by one, in which case nothing has been done.
    fn try_columns(&mut self, batch: RowBatch<'_, 'a>) -> Option<Result<()>> {
        self.filter(&self.selection.filter, batch, &[], Self::expand_columns)
    }

    /// Goes on with rows for which the first expansions have given `partners`.
    fn expand_columns(&mut self, batch: RowBatch<'_, 'a>, partners: &[Partners]) -> Option<Result<()>> {
        let columns = batch.joined(partners);
        let (text, separator) = match self.selection.expansions.get(partners.len()) {
            None => return self.filter(&self.selection.late_filter, batch, partners, Self::write_columns),
            Some(Expansion::Lookup(table, keys)) => {
                let found = self.find_partners(table, keys, columns)?;
                return self.expand_columns(batch, &partners.iter().cloned().chain([found]).collect_vec());
            }
            Some(expansion) => piece_separator(expansion)?,
        };
        let [mut computed, mut printed] = [Vec::new(), Vec::new()];
        let texts = self.evaluate(text, columns, &mut computed)?;
        let (mut rows, mut pieces) = (Vec::new(), Vec::new());
        for (row, mut text) in texts.cells().texts(columns.rows, &mut printed).iter().copied().enumerate() {
            let mut has_more = !text.is_empty();
            self.has_filtered |= !has_more;
            while has_more && rows.len() <= MOST_PIECES {
                let end = simd::find(separator, text);
                rows.push(row);
                pieces.push(&text[..end.unwrap_or(text.len())]);
                has_more = end.inspect(|end| text = &text[end + 1..]).is_some();
            }
        }
        if rows.len() > MOST_PIECES {
            return None;
        }
        self.with_rows(&rows, batch, partners, |this, batch, partners| {
            let partners = partners.iter().cloned().chain([Partners::Pieces(pieces)]);
            this.expand_columns(batch, &partners.collect_vec())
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
        let kept = rows_where(holds.into_iter());
        self.has_filtered |= kept.len() < columns.rows;
        self.with_rows(&kept, batch, partners, go_on)
    }

    /// Goes on with the `kept` rows, each as often as it is listed.
    fn with_rows(
        &mut self,
        kept: &[usize],
        batch: RowBatch<'_, 'a>,
        partners: &[Partners],
        go_on: impl FnOnce(&mut Self, RowBatch<'_, 'a>, &[Partners]) -> Option<Result<()>>,
    ) -> Option<Result<()>> {
        if kept.is_empty() {
            return Some(Ok(()));
        }
        let fields = batch.columns.fields.iter().map(|&cells| cells.picked(kept)).collect_vec();
        let partners = partners.iter().map(|partners| partners.picked(kept));
        let batch = RowBatch {
            columns: FieldColumns { rows: kept.len(), fields: &fields.iter().map(OwnedCells::cells).collect_vec() },
            raw_rows: &if batch.raw_rows.is_empty() { Vec::new() } else { picked(batch.raw_rows, kept) },
            known: batch.known,
            position_of: &|row| (batch.position_of)(kept[row]),
        };
        go_on(self, batch, &partners.collect_vec())
    }

    fn find_partners(
        &mut self,
        table: &LookupTable,
        keys: &[Expr],
        columns: JoinedColumns,
    ) -> Option<Partners<'static>> {
        let [mut computed, mut printed] = [Vec::new(), Vec::new()];
        if let [key] = keys {
            let key = self.evaluate(key, columns, &mut computed)?;
            return table.partners(key.cells(), columns.rows);
        }
        let keys = self.texts(columns, &mut computed, |evaluator, row, out| {
            keys.iter().try_for_each(|key| {
                printed.clear();
                evaluator.write(key, row, &mut printed).map(|()| add_to_key(&printed, out))
            })
        });
        table.partners(Cells::Texts(&keys?), columns.rows)
    }

    fn write_columns(&mut self, batch: RowBatch<'_, 'a>, partners: &[Partners]) -> Option<Result<()>> {
        let selection = self.selection;
        let mut buffers = vec![Vec::new(); selection.keys.len() + selection.values.len()];
        let mut columns = Vec::new();
        for (item, buffer) in selection.keys.iter().chain(&selection.values).zip(&mut buffers) {
            let column = self.evaluate(item, batch.joined(partners), buffer)?;
            if !(batch.known == Fields::Plain && matches!(item, Expr::Field(_)) || needs_no_escape(column.cells())) {
                return None;
            }
            columns.push(column);
        }
        let mut cells = columns.iter().map(OwnedCells::cells).collect_vec();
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
    ) -> Option<OwnedCells<'c>> {
        if let Some(cells) = columns.cells(expr) {
            return Some(OwnedCells::Borrowed(cells));
        }
        if let Some(numbers) = (expr.kind() == ValueKind::Number).then(|| columns.numbers(expr)).flatten() {
            return Some(numbers);
        }
        let index = self.memos.iter().position(|memo| memo.is_for(expr)).unwrap_or_else(|| {
            self.memos.push(Memo::new(expr));
            self.memos.len() - 1
        });
        if columns.partners.is_empty() && self.memos[index].recall(expr, columns, &mut self.evaluator, buffer) {
            return Some(OwnedCells::Texts(self.memos[index].texts_in(buffer)));
        }
        self.texts(columns, buffer, |evaluator, row, out| evaluator.write(expr, row, out)).map(OwnedCells::Texts)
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
                match partners {
                    Partners::Rows { rows, .. } => cursor.partner = (rows[row] != ABSENT).then_some(rows[row] as usize),
                    Partners::Pieces(pieces) => cursor.set_item(pieces[row]),
                }
            }
            results.push(work(&mut self.evaluator, &|field| texts.get(field, row)).ok()?);
        }
        Some(results)
    }
}

fn needs_no_escape(cells: Cells) -> bool {
    match cells {
        Cells::Texts(texts) => texts.iter().all(|text| is_plain(text)),
        Cells::Numbers(_) | Cells::Uniform(..) => true,
        Cells::Coded(codes, dictionary) => {
            dictionary.is_plain() || codes.iter().all(|&code| is_plain(dictionary.text(code)))
        }
        Cells::Constant(text) => is_plain(text),
    }
}

/// The text of any field in any row. A column of numbers is printed when it is first asked for.
struct FieldTexts<'a> {
    fields: &'a [Cells<'a>],
    printed: Vec<OnceCell<Dictionary>>,
}

impl<'a> FieldTexts<'a> {
    fn new(fields: &'a [Cells<'a>]) -> Self {
        Self { fields, printed: fields.iter().map(|_| OnceCell::new()).collect() }
    }

    #[inline]
    fn get(&self, field: usize, row: usize) -> &[u8] {
        match self.fields[field] {
            Cells::Texts(texts) => texts[row],
            Cells::Coded(codes, dictionary) => dictionary.text(codes[row]),
            Cells::Constant(text) => text,
            cells @ (Cells::Numbers(_) | Cells::Uniform(..)) => {
                let print = || cells.texts(0, &mut Vec::new()).iter().collect();
                self.printed[field].get_or_init(print).text(row as u32)
            }
        }
    }
}
