//! Applies a selection to many rows at once, a column at a time.
//!
//! Whatever goes wrong here is left to the emitter's work on single rows, which knows what to say.

use std::borrow::Cow;
use std::cell::OnceCell;

use itertools::Itertools;

use super::{Emitter, is_plain};
use crate::decimal::Plain;
use crate::error::Result;
use crate::map::expr::{Expr, FieldColumns, Kind};
use crate::map::{Binding, Options};
use crate::record::columns::{Cells, ColumnBatch, Dictionary, ROWS};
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
        && binding.selection.expansions.is_empty()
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
        let texts = FieldTexts::new(batch.columns);
        for row in 0..batch.columns.rows {
            self.raw_row = batch.raw_rows.get(row).copied().unwrap_or_default();
            self.build((batch.position_of)(row), |field| texts.get(field, row), batch.plain)?;
        }
        Ok(())
    }

    /// `None` if the rows have to be taken one by one, in which case nothing has been done.
    fn try_columns(&mut self, batch: RowBatch<'_, 'a>) -> Option<Result<()>> {
        let Some(filter) = &self.selection.filter else { return self.write_columns(batch) };
        let holds = batch.columns.test(filter).or_else(|| {
            let texts = FieldTexts::new(batch.columns);
            (0..batch.columns.rows)
                .map(|row| self.evaluator.test(filter, &|field| texts.get(field, row)).ok())
                .collect()
        })?;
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
        let fields = batch.columns.fields.iter().map(|&cells| Column::picked(cells, &kept)).collect_vec();
        self.write_columns(RowBatch {
            columns: FieldColumns { rows: count, fields: &fields.iter().map(Column::cells).collect_vec() },
            raw_rows: &if batch.raw_rows.is_empty() { Vec::new() } else { picked(batch.raw_rows, &kept) },
            plain: batch.plain,
            position_of: &|row| (batch.position_of)(kept[row]),
        })
    }

    fn write_columns(&mut self, batch: RowBatch<'_, 'a>) -> Option<Result<()>> {
        let selection = self.selection;
        let items = selection.keys.iter().chain(&selection.values);
        let texts = FieldTexts::new(batch.columns);
        let mut buffers = vec![Vec::new(); selection.keys.len() + selection.values.len()];
        let columns = items.zip(&mut buffers).map(|(item, buffer)| self.evaluate(item, batch, &texts, buffer));
        let columns: Vec<_> = columns.collect::<Option<_>>()?;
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

    /// The cells of one key or value, unless one of them is bad or needs an escape.
    fn evaluate<'c>(
        &mut self,
        item: &'c Expr,
        batch: RowBatch<'c, '_>,
        texts: &FieldTexts,
        buffer: &'c mut Vec<u8>,
    ) -> Option<Column<'c>> {
        if let Some(cells) = batch.columns.cells(item) {
            let is_plain = match cells {
                Cells::Texts(texts) => batch.plain || texts.iter().all(|text| is_plain(text)),
                Cells::Numbers(_) => true,
                Cells::Coded(codes, dictionary) => {
                    dictionary.is_plain() || codes.iter().all(|&code| is_plain(dictionary.text(code)))
                }
                Cells::Constant(text) => is_plain(text),
            };
            return is_plain.then_some(Column::Given(cells));
        }
        if let Some(numbers) = (item.kind() == Kind::Number).then(|| batch.columns.numbers(item)).flatten() {
            return Some(Column::Numbers(numbers));
        }
        let mut ends = Vec::with_capacity(batch.columns.rows + 1);
        ends.push(0);
        for row in 0..batch.columns.rows {
            self.evaluator.write(item, &|field| texts.get(field, row), buffer).ok()?;
            ends.push(Some(buffer.len()).filter(|&length| length <= MOST_BYTES)?);
        }
        let buffer = &buffer[..];
        is_plain(buffer).then(|| Column::Texts(ends.windows(2).map(|bounds| &buffer[bounds[0]..bounds[1]]).collect()))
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
    fn new(columns: FieldColumns<'a>) -> Self {
        Self { fields: columns.fields, printed: vec![OnceCell::new(); columns.fields.len()] }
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
