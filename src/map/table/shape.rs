//! Tells a row of names from a row of data, by the shapes of their cells.

use bstr::ByteSlice;
use itertools::Itertools;

use super::SampleRow;
use crate::decimal::{Decimal, is_missing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Missing,
    /// A number, perhaps with a unit or grouped digits, such as `12%`.
    Amount,
    /// A date, a time or an address: digits and marks that are no amount.
    Stamp,
    Text,
}

impl Shape {
    fn of(cell: &[u8]) -> Self {
        let consists_of = |marks: &[u8]| {
            cell.iter().any(u8::is_ascii_digit) && cell.iter().all(|byte| byte.is_ascii_digit() || marks.contains(byte))
        };
        match () {
            () if is_missing(cell) => Self::Missing,
            () if is_number(cell) || consists_of(b" .,%$") => Self::Amount,
            () if consists_of(b" .,+-/:TZ") && cell.trim()[0].is_ascii_digit() => Self::Stamp,
            () => Self::Text,
        }
    }
}

pub fn is_number(cell: &[u8]) -> bool {
    Decimal::parse(cell).is_ok()
}

/// Whether nothing sets `first` apart from the rows `below`, and something makes it like them.
pub fn looks_like_data(first: &[Vec<u8>], below: &[SampleRow]) -> bool {
    let others = below.iter().filter(|other| other.cells != first).collect_vec();
    let cells_below = |column: usize| others.iter().filter_map(move |other| other.cells.get(column));
    let is_label = |column: usize| {
        let shapes =
            cells_below(column).map(|cell| Shape::of(cell)).filter(|&shape| shape != Shape::Missing).collect_vec();
        match Shape::of(&first[column]) {
            _ if shapes.is_empty() => false,
            Shape::Text => !shapes.contains(&Shape::Text),
            Shape::Stamp => shapes.iter().all(|&shape| shape == Shape::Amount),
            Shape::Amount | Shape::Missing => false,
        }
    };
    if (0..first.len()).any(is_label) {
        return false;
    }
    let numeric = first.iter().positions(|cell| matches!(Shape::of(cell), Shape::Amount | Shape::Stamp)).collect_vec();
    if numeric.is_empty() {
        let recurs = |column: usize| cells_below(column).contains(&first[column]);
        return first.len() > 1 && (0..first.len()).all(recurs);
    }
    // Statistics often come with a column for each year.
    let years = numeric.iter().map(|&column| year(&first[column])).collect::<Option<Vec<_>>>().unwrap_or_default();
    let is_series = years.len() > 1 && (years.is_sorted_by(|a, b| a < b) || years.is_sorted_by(|a, b| a > b));
    let heads_other_numbers = numeric.iter().flat_map(|&column| cells_below(column)).any(|cell| year(cell).is_none());
    !(is_series && heads_other_numbers)
}

fn year(cell: &[u8]) -> Option<u16> {
    cell.trim().to_str().ok()?.parse().ok().filter(|year| (1800..=2100).contains(year))
}
