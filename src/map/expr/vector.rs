//! Works out the commonest expressions for a column of rows at once.
//!
//! These are short cuts. Each gives `None` for any expression or value that it is not sure of, and the
//! [`Evaluator`](super::Evaluator) then decides row by row.

use std::iter::zip;

use super::compare::{Comparison, Method};
use super::{Expr, Operator};
use crate::decimal::{Plain, Scale, Uniform};
use crate::os::simd;
use crate::record::columns::{Cells, OwnedCells, picked};

/// Some rows, as a column for each of the selection's fields.
#[derive(Clone, Copy)]
pub struct FieldColumns<'a> {
    pub rows: usize,
    pub fields: &'a [Cells<'a>],
}

/// What one expansion has given each row.
#[derive(Clone)]
pub enum Partners<'a> {
    /// Its row in a lookup's table, or `ABSENT`; and for each kept column of that, its cell as a code.
    Rows { rows: Vec<u32>, codes: Vec<Vec<u32>> },
    /// Its piece of a text.
    Pieces(Vec<&'a [u8]>),
}

impl Partners<'_> {
    pub fn picked(&self, kept: &[usize]) -> Self {
        match self {
            Self::Rows { rows, codes } => {
                Self::Rows { rows: picked(rows, kept), codes: codes.iter().map(|it| picked(it, kept)).collect() }
            }
            Self::Pieces(pieces) => Self::Pieces(picked(pieces, kept)),
        }
    }
}

/// Such rows, with their partners in the selection's first expansions.
#[derive(Clone, Copy)]
pub struct JoinedColumns<'a> {
    pub rows: usize,
    pub fields: &'a [Cells<'a>],
    pub partners: &'a [Partners<'a>],
}

impl<'a> JoinedColumns<'a> {
    /// For each row, whether `condition` holds.
    pub fn test(self, condition: &Expr) -> Option<Vec<bool>> {
        let fold = |conditions: &[Expr], join: fn(bool, bool) -> bool| {
            let mut outcomes = conditions.iter().map(|condition| self.test(condition));
            let first = outcomes.next()??;
            outcomes.try_fold(first, |all, next| Some(zip(all, next?).map(|(a, b)| join(a, b)).collect()))
        };
        match condition {
            Expr::Compare(comparison) => self.compare(comparison),
            Expr::Not(condition) => Some(self.test(condition)?.into_iter().map(|holds| !holds).collect()),
            Expr::All(conditions) => fold(conditions, |a, b| a & b),
            Expr::Any(conditions) => fold(conditions, |a, b| a | b),
            _ => None,
        }
    }

    fn compare(self, comparison: &Comparison) -> Option<Vec<bool>> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let outcomes = [Some(Less), Some(Equal), Some(Greater), None].map(|order| comparison.holds(order));
        let outcome = |order: std::cmp::Ordering| outcomes[(order as isize + 1) as usize];
        let [left, right] = &comparison.sides;
        match comparison.method {
            Method::Numbers => {
                let sides = [self.numbers(left)?, self.numbers(right)?];
                self.pair(sides.each_ref().map(OwnedCells::cells), outcomes[3], |left, right| {
                    let (left, right, _) = aligned(left, right)?;
                    Some(outcome(left.cmp(&right)))
                })
            }
            Method::Bytes => {
                let [mut left_bytes, mut right_bytes] = [Vec::new(), Vec::new()];
                let left = self.cells(left)?.texts(self.rows, &mut left_bytes);
                let right = self.cells(right)?.texts(self.rows, &mut right_bytes);
                Some(zip(&*left, &*right).map(|(left, right)| outcome(simd::compare(left, right))).collect())
            }
            _ => None,
        }
    }

    /// The value of an expression that needs no work.
    pub fn cells(self, expr: &'a Expr) -> Option<Cells<'a>> {
        match expr {
            Expr::Field(field) => Some(self.fields[*field]),
            Expr::Looked(index, table, column) if let Partners::Rows { codes, .. } = &self.partners[*index] => {
                Some(Cells::Coded(&codes[*column], table.dictionary(*column)))
            }
            Expr::Item(index) if let Partners::Pieces(pieces) = &self.partners[*index] => Some(Cells::Texts(pieces)),
            Expr::Text(text) | Expr::Folder(text) | Expr::Date(text) | Expr::Number(_, text) => {
                Some(Cells::Constant(text))
            }
            _ => None,
        }
    }

    /// The value of `expr` as numbers, which are uniform wherever that is known.
    pub fn numbers(self, expr: &'a Expr) -> Option<OwnedCells<'a>> {
        match expr {
            Expr::Field(_) | Expr::Looked(..) | Expr::Item(_) => {
                let cells = self.cells(expr)?;
                match cells.uniform(self.rows) {
                    Some(Uniform { units, scale }) => Some(OwnedCells::Uniform(units, scale)),
                    None => cells.numbers(self.rows).map(OwnedCells::Numbers),
                }
            }
            Expr::Number(number, _) => Plain::from_decimal(number)
                .map(|it| OwnedCells::Uniform(vec![it.units; self.rows].into(), Scale::Exactly(it.scale))),
            Expr::Arithmetic(first, others) => {
                others.iter().try_fold(self.numbers(first)?, |left, (operator, right)| {
                    self.apply(*operator, [left.cells(), self.numbers(right)?.cells()])
                })
            }
            _ => None,
        }
    }

    fn apply(self, operator: Operator, sides: [Cells; 2]) -> Option<OwnedCells<'static>> {
        match operator {
            Operator::Add => self.calculate(sides, at_one_scale(i64::checked_add)),
            Operator::Subtract => self.calculate(sides, at_one_scale(i64::checked_sub)),
            Operator::Remainder => self.calculate(sides, at_one_scale(i64::checked_rem)),
            Operator::Multiply => self.calculate(sides, |left, right| {
                Some(Plain { units: left.units.checked_mul(right.units)?, scale: left.scale + right.scale })
            }),
            Operator::Divide => None,
        }
    }

    /// The scale of what `apply` gives depends only on the scales that it is given.
    #[inline(always)]
    fn calculate(
        self,
        sides: [Cells; 2],
        apply: impl Fn(Plain, Plain) -> Option<Plain>,
    ) -> Option<OwnedCells<'static>> {
        let [Some((_, left)), Some((_, right))] = sides.map(exact_units) else {
            return Some(OwnedCells::Numbers(self.pair(sides, Plain::MISSING, apply)?.into()));
        };
        let scale = apply(Plain { units: 1, scale: left }, Plain { units: 1, scale: right })?.scale;
        let units = self.pair(sides, 0, |left, right| Some(apply(left, right)?.units))?;
        Some(OwnedCells::Uniform(units.into(), Scale::Exactly(scale)))
    }

    /// What `apply` makes of each pair of numbers, or `for_missing` where one of them is missing.
    #[inline(always)]
    fn pair<T: Copy>(
        self,
        sides: [Cells; 2],
        for_missing: T,
        apply: impl Fn(Plain, Plain) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut results = vec![for_missing; self.rows];
        if let [Some(left), Some(right)] = sides.map(exact_units) {
            // Here the work on the scales is done once, outside the loop.
            let [left, right] = [left, right].map(|(all, scale)| all.iter().map(move |&units| Plain { units, scale }));
            for (result, (left, right)) in zip(&mut results, zip(left, right)) {
                *result = apply(left, right)?;
            }
            return Some(results);
        }
        let [left, right] = sides.map(|cells| cells.numbers(self.rows));
        for (result, (&left, &right)) in zip(&mut results, zip(&*left?, &*right?)) {
            if left.is_number() & right.is_number() {
                *result = apply(left, right)?;
            }
        }
        Some(results)
    }
}

/// The units of numbers that all have the same decimals, and how many those are.
fn exact_units(cells: Cells<'_>) -> Option<(&[i64], u32)> {
    if let Cells::Uniform(units, Scale::Exactly(scale)) = cells { Some((units, scale)) } else { None }
}

fn at_one_scale(apply: impl Fn(i64, i64) -> Option<i64>) -> impl Fn(Plain, Plain) -> Option<Plain> {
    move |left, right| {
        let (left, right, scale) = aligned(left, right)?;
        Some(Plain { units: apply(left, right)?, scale })
    }
}

/// The units of both numbers at the greater of their scales, and that scale.
#[inline(always)]
fn aligned(left: Plain, right: Plain) -> Option<(i64, i64, u32)> {
    let scale = left.scale.max(right.scale);
    Some((left.units_at(scale)?, right.units_at(scale)?, scale))
}
