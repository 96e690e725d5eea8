//! Remembers what an expression makes of each value of one field, as dates and the like often repeat.

use std::cell::Cell;
use std::ops::Range;

use crate::map::expr::{Evaluator, Expr, JoinedColumns};
use crate::os::simd::append;
use crate::record::columns::ROWS;
use crate::record::key_table::KeyTable;
use crate::time::UsualTime;

/// A memo that holds more than this many bytes is given up.
const MOST_BYTES: usize = 1 << 20;

pub struct Memo {
    /// The address of the expression.
    owner: usize,
    /// The one field that the expression reads. `None` if there is no such field, or its values seldom repeat.
    field: Option<usize>,
    /// Only the dates of the field's times matter, and those repeat far more often.
    is_by_day: bool,
    values: KeyTable,
    /// Where the result for each of the values lies in `bytes`.
    results: Vec<Range<usize>>,
    bytes: Vec<u8>,
    rows: usize,
    /// Where the results of the last batch end.
    ends: Vec<usize>,
}

impl Memo {
    pub fn new(expr: &Expr) -> Self {
        let owner = std::ptr::from_ref(expr).addr();
        let (values, results, bytes, ends) = Default::default();
        let day_field = expr.day_field();
        let (field, is_by_day) = (day_field.or_else(|| expr.costly_field()), day_field.is_some());
        Self { owner, field, is_by_day, values, results, bytes, rows: 0, ends }
    }

    pub fn is_for(&self, expr: &Expr) -> bool {
        self.owner == std::ptr::from_ref(expr).addr()
    }

    /// Fills `buffer` with the result for each row, and returns whether it could.
    pub fn recall(
        &mut self,
        expr: &Expr,
        columns: JoinedColumns,
        evaluator: &mut Evaluator,
        buffer: &mut Vec<u8>,
    ) -> bool {
        let Some(field) = self.field.take() else { return false };
        let mut numbers = vec![0; columns.rows];
        let mut printed = Vec::new();
        let mut texts = columns.fields[field].texts(columns.rows, &mut printed);
        if self.is_by_day {
            texts = texts.iter().map(|text| UsualTime::day_of(text)).collect();
        }
        self.values.number(&texts, &mut numbers);
        self.rows += columns.rows;
        if self.rows >= ROWS / 4 && self.values.len() > self.rows / 8 * 7 {
            return false;
        }
        let reads_others = Cell::new(false);
        for number in self.results.len()..self.values.len() {
            let start = self.bytes.len();
            let value = |asked| {
                reads_others.update(|reads| reads || asked != field);
                self.values.key(number)
            };
            let written = evaluator.write(expr, &value, &mut self.bytes);
            if written.is_err() || reads_others.get() || self.bytes.len() + self.values.size() > MOST_BYTES {
                return false;
            }
            self.results.push(start..self.bytes.len());
        }
        self.ends.clear();
        for number in numbers {
            append(buffer, &self.bytes[self.results[number as usize].clone()]);
            self.ends.push(buffer.len());
        }
        self.field = Some(field);
        true
    }

    /// The results that [`recall`](Self::recall) has put into `buffer`.
    pub fn texts_in<'b>(&self, buffer: &'b [u8]) -> Vec<&'b [u8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &buffer[std::mem::replace(&mut start, end)..end]).collect()
    }
}
