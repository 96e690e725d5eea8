//! The order of a table's cells: numbers by value, and then text by bytes.

mod rank;

pub use rank::Landmark;

use super::code::{self, Direction};
use super::gnu::{Delimiter, Key, LineOrder, Need, Reading, Scrutiny, Sign};
use super::number::Numeral;
use super::{Order, float};
use crate::decimal::{Decimal, is_missing};
use crate::error::Result;
use crate::os::simd::split;

/// The first byte of a cell's [code]. The last one stays last when the others are reversed.
const NUMBER: u8 = 1;
const TEXT: u8 = 2;
const MISSING: u8 = 0xff;

/// Whether cells that differ may tie, as `1` and `1.0` do by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    ByValue,
    /// For groups and for `-u`, where a tie would make two values one.
    OnlyIfSame,
}

/// The order of groups, whose keys are cells between tabs. No key is missing here, as `NA` is also Namibia.
#[derive(Debug)]
pub struct GroupOrder;

impl Order for GroupOrder {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        for cell in split(b'\t', key) {
            if !encode_number(cell, Ties::OnlyIfSame, out) {
                encode_text(TEXT, cell, out);
            }
        }
    }
}

/// How one column is sorted.
#[derive(Clone, Debug)]
pub struct ColumnOrder {
    comparison: Comparison,
    direction: Direction,
    folds_case: bool,
    skips_blanks: bool,
    ties: Ties,
}

#[derive(Clone, Debug)]
enum Comparison {
    Natural,
    /// `n`, which also reads the number in `12 kg`.
    Numeric(Key, LineOrder),
    /// `g` and `h`.
    OtherNumbers(Key, LineOrder),
    Version(LineOrder),
}

impl ColumnOrder {
    /// `flags` are those of a key spec.
    pub fn new(flags: &str, ties: Ties, scrutiny: Scrutiny) -> Result<Self> {
        let key = Key::parse("1", &flags.replace('r', ""))?;
        let order = LineOrder::new(vec![key.clone()], Delimiter::Bytes(b"\t".to_vec()), scrutiny);
        let comparison = match flags.chars().find(|flag| "nghV".contains(*flag)) {
            None => Comparison::Natural,
            Some('n') => Comparison::Numeric(key, order),
            Some('V') => Comparison::Version(order),
            Some(_) => Comparison::OtherNumbers(key, order),
        };
        let direction = if flags.contains('r') { Direction::Descending } else { Direction::Ascending };
        Ok(Self { comparison, direction, folds_case: flags.contains('f'), skips_blanks: flags.contains('b'), ties })
    }

    /// Whether this is the natural order in either direction, which refuses no cell.
    pub fn is_natural(&self) -> bool {
        matches!(self.comparison, Comparison::Natural) && !self.folds_case && !self.skips_blanks
    }

    /// Appends the code of `cell`, or says how its number would be misread.
    #[inline(always)]
    pub fn encode(&self, cell: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        let takes_numbers = matches!(self.comparison, Comparison::Natural | Comparison::Numeric(..));
        if !(takes_numbers && encode_number(cell, self.ties, out)) {
            self.encode_other(if self.skips_blanks { cell.trim_ascii_start() } else { cell }, out)?;
        }
        if self.direction == Direction::Descending && out[start] != MISSING {
            code::reverse(out, start);
        }
        Ok(())
    }

    #[inline]
    fn encode_other(&self, cell: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        match &self.comparison {
            _ if may_be_missing(cell) && is_missing(cell) => {
                encode_text(MISSING, if self.ties == Ties::ByValue { b"" } else { cell }, out);
            }
            Comparison::Natural => {
                encode_text(TEXT, cell, out);
                if self.folds_case {
                    out[start..].make_ascii_uppercase();
                }
            }
            Comparison::Numeric(key, order) | Comparison::OtherNumbers(key, order) => {
                self.encode_by(order, cell, out)?;
                if order.sign(Need::Number(key), cell) != Sign::Met {
                    out.truncate(start);
                    encode_text(MISSING, cell, out);
                }
            }
            Comparison::Version(order) => self.encode_by(order, cell, out)?,
        }
        Ok(())
    }

    fn encode_by(&self, order: &LineOrder, cell: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        out.push(NUMBER);
        if let Reading::Misread(problem) = order.encode_checked(cell, out) {
            return Err(problem);
        }
        if self.ties == Ties::OnlyIfSame {
            encode_text(ABOVE_WHOLE, cell, out);
        }
        Ok(())
    }
}

/// A quick look that spares most texts a comparison with each spelling.
#[inline(always)]
fn may_be_missing(cell: &[u8]) -> bool {
    cell.trim_ascii().len() <= 4
}

#[inline(always)]
fn encode_text(class: u8, cell: &[u8], out: &mut Vec<u8>) {
    out.push(class);
    code::text(cell, out);
}

/// The spellings of one number are ordered by their bytes. Its plain whole part, the usual one, needs only this mark.
const PLAIN_WHOLE: u8 = 2;
const ABOVE_WHOLE: u8 = PLAIN_WHOLE + 1;

/// Appends the code of `cell` if all of it is a number, and returns whether it is.
#[inline(always)]
fn encode_number(cell: &[u8], ties: Ties, out: &mut Vec<u8>) -> bool {
    if cell.first().is_none_or(|&first| first > b'9') {
        return false;
    }
    let number = Numeral::parse(cell);
    if !number.rest.is_empty() || !number.has_digits() {
        let may_be_number =
            matches!(number.rest, [b'+' | b' ' | b'\r', ..]) || float::exponent(number.rest, b'e').is_some();
        return may_be_number && encode_unusual_number(cell, ties, out);
    }
    out.push(NUMBER);
    number.encode(Direction::Ascending, out);
    match ties {
        Ties::ByValue => {}
        Ties::OnlyIfSame if number.fraction.is_none() && number.whole[0] != b'0' => out.push(PLAIN_WHOLE),
        Ties::OnlyIfSame => encode_spelling(cell, &number, out),
    }
    true
}

/// The same for a number with a plus sign, an exponent or blanks around it.
#[cold]
fn encode_unusual_number(cell: &[u8], ties: Ties, out: &mut Vec<u8>) -> bool {
    let Ok(decimal) = Decimal::parse(cell) else { return false };
    let digits = decimal.to_string();
    let number = Numeral::parse(digits.as_bytes());
    out.push(NUMBER);
    number.encode(Direction::Ascending, out);
    if ties == Ties::OnlyIfSame {
        encode_spelling(cell, &number, out);
    }
    true
}

fn encode_spelling(cell: &[u8], number: &Numeral, out: &mut Vec<u8>) {
    let sign = (number.has_minus && !number.is_zero()).then_some(&b'-');
    let plain_whole = sign.into_iter().chain(number.significant_whole());
    encode_text(PLAIN_WHOLE.wrapping_add_signed(cell.iter().cmp(plain_whole) as i8), cell, out);
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use proptest::prelude::*;

    use super::*;

    pub const CELL: &str = "[-+ ]?[01]{0,2}(\\.[05]{0,2})?(e-?1)?|NA|[aé\0 ]{1,2}";

    fn by_value(a: &str, b: &str) -> Ordering {
        let rank = |cell: &str| Decimal::parse(cell.as_bytes()).map_err(|_| cell.to_owned());
        rank(a).cmp(&rank(b))
    }

    proptest! {
        #[test]
        fn groups_are_ordered_by_value_and_never_tie(cells in prop::collection::vec([CELL; 2], 20)) {
            let code = |cells: &[String; 2]| {
                let mut out = Vec::new();
                GroupOrder.encode(cells.join("\t").as_bytes(), &mut out);
                out
            };
            for (a, b) in itertools::iproduct!(&cells, &cells) {
                let [first, second] = [0, 1].map(|index| by_value(&a[index], &b[index]).then(a[index].cmp(&b[index])));
                prop_assert_eq!(code(a).cmp(&code(b)), first.then(second), "{:?} {:?}", a, b);
            }
        }

        #[test]
        fn missing_values_are_last_in_either_direction(cells in prop::collection::vec(CELL, 20), reversed: bool) {
            let order = ColumnOrder::new(if reversed { "r" } else { "" }, Ties::ByValue, Scrutiny::Order).unwrap();
            let code = |cell: &str| {
                let mut out = Vec::new();
                order.encode(cell.as_bytes(), &mut out).map(|()| out).unwrap()
            };
            for (a, b) in itertools::iproduct!(&cells, &cells) {
                let expected = match [a, b].map(|cell| is_missing(cell.as_bytes())) {
                    [false, false] if reversed => by_value(b, a),
                    [false, false] => by_value(a, b),
                    [a, b] => a.cmp(&b),
                };
                prop_assert_eq!(code(a).cmp(&code(b)), expected, "{:?} {:?}", a, b);
            }
        }
    }
}
