//! Whether two outputs are the same answer: the same records in any order, floating-point noise aside.

use std::sync::LazyLock;

use itertools::{EitherOrBoth, Itertools};
use regex::bytes::Regex;

use crate::record::{Record, Records};

/// What adding doubles in another order can change: in proportion, and where they cancel out.
const RELATIVE_NOISE: f64 = 1e-11;
const ABSOLUTE_NOISE: f64 = 1e-9;
/// Numbers printed with this many digits, as awk's are, may also be off by a few in the last.
const ROUNDED_DIGITS: usize = 6;
const ROUNDING: f64 = 2.5;
/// With this many decimals, noise may tip a half the other way: a mean of prices is often such a half.
const ROUNDED_DECIMALS: usize = 2;

/// Takes in all of an address such as `10.0.0.1`, so that no part of it passes for a number.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-?[0-9]+(\.[0-9]+)*([eE][-+]?[0-9]+)?").expect("the pattern is valid"));

#[derive(Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// But for the last digits of fractions, within the [`Tolerance`].
    Close,
    Different(Difference),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// Floating-point noise, which may also change the last digit of a number that was rounded for printing.
    Rounding,
    /// Only differences as small as the noise itself.
    Noise,
}

/// The first record that only one side has, and what the other side has in its place.
#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    pub expected: Option<Vec<u8>>,
    pub found: Option<Vec<u8>>,
}

pub fn compare(expected: &Records, found: &Records, tolerance: Tolerance) -> Likeness {
    if expected.iter().eq(found.iter()) {
        return Likeness::Same;
    }
    let sorted = |records| Records::iter(records).enumerate().sorted_by_key(|(_, it)| (it.key, it.value));
    let (missing, extra) = unmatched(
        sorted(expected).merge_join_by(sorted(found), |(_, a), (_, b)| (a.key, a.value).cmp(&(b.key, b.value))),
    );
    if missing.is_empty() && extra.is_empty() {
        return Likeness::Same;
    }

    let lines = |records: Vec<_>| records.into_iter().map(Line::new).sorted_by(Line::order);
    let (missing, extra) = unmatched(lines(missing).merge_join_by(lines(extra), |a, b| {
        if a.is_close(b, tolerance) { std::cmp::Ordering::Equal } else { a.order(b) }
    }));
    let first = missing.iter().min_by_key(|line| line.place);
    let has_its_key = |line: &Line| first.is_some_and(|first| first.key == line.key);
    // A record under another key stands in for the first only if it does not answer to one of its own.
    let keys: foldhash::HashSet<_> = missing.iter().map(|line| line.key).collect();
    let rivals = extra.iter().filter(|line| has_its_key(line) || !keys.contains(line.key));
    match (first, rivals.min_by_key(|line| (!has_its_key(line), line.place))) {
        (None, None) => Likeness::Close,
        (first, rival) => {
            let text = |line: &Line| line.text.clone();
            Likeness::Different(Difference { expected: first.map(text), found: rival.map(text) })
        }
    }
}

fn unmatched<T>(pairs: impl Iterator<Item = EitherOrBoth<T, T>>) -> (Vec<T>, Vec<T>) {
    let (mut left, mut right) = (Vec::new(), Vec::new());
    for pair in pairs {
        match pair {
            EitherOrBoth::Left(item) => left.push(item),
            EitherOrBoth::Right(item) => right.push(item),
            EitherOrBoth::Both(..) => {}
        }
    }
    (left, right)
}

/// A record that has no exact match.
struct Line<'a> {
    place: usize,
    key: &'a [u8],
    text: Vec<u8>,
    /// The text with every number as `0`.
    frame: Vec<u8>,
    numbers: Vec<Number>,
}

impl<'a> Line<'a> {
    fn new((place, Record { key, value }): (usize, Record<'a>)) -> Self {
        let text = if value.is_empty() { key.to_vec() } else { [key, b"\t", value].concat() };
        let numbers = NUMBER.find_iter(&text).map(|found| Number::new(found.as_bytes())).collect();
        Self { place, key, frame: NUMBER.replace_all(&text, b"0").into_owned(), numbers, text }
    }

    fn order(&self, other: &Self) -> std::cmp::Ordering {
        let by_number = |(a, b): (&Number, &Number)| a.value.total_cmp(&b.value).then_with(|| a.text.cmp(&b.text));
        let mut numbers = self.numbers.iter().zip(&other.numbers).map(by_number);
        self.frame.cmp(&other.frame).then_with(|| numbers.find(|it| it.is_ne()).unwrap_or(std::cmp::Ordering::Equal))
    }

    fn is_close(&self, other: &Self, tolerance: Tolerance) -> bool {
        self.frame == other.frame && self.numbers.iter().zip(&other.numbers).all(|(a, b)| a.is_close(b, tolerance))
    }
}

struct Number {
    text: String,
    /// Not a number, if the text is none.
    value: f64,
}

impl Number {
    fn new(digits: &[u8]) -> Self {
        let text = String::from_utf8_lossy(digits).into_owned();
        Self { value: text.parse().ok().filter(|value: &f64| value.is_finite()).unwrap_or(f64::NAN), text }
    }

    fn significant_digits(&self) -> usize {
        let mantissa = self.text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        mantissa.filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count()
    }

    fn decimals(&self) -> usize {
        self.text.split_once('.').map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count())
    }

    fn is_close(&self, other: &Self, tolerance: Tolerance) -> bool {
        let is_float = |number: &Self| number.text.contains('.') || number.text.contains("e-");
        if self.text == other.text || !(is_float(self) || is_float(other)) {
            return self.text == other.text;
        }
        let (size, digits) =
            (self.value.abs().max(other.value.abs()), self.significant_digits().max(other.significant_digits()));
        let last_place = 10f64.powf(size.log10().floor() + 1.0 - digits as f64);
        let places = match () {
            () if tolerance == Tolerance::Noise => 0.0,
            () if digits >= ROUNDED_DIGITS => ROUNDING,
            () if self.decimals().max(other.decimals()) >= ROUNDED_DECIMALS => 1.5,
            () => 0.0,
        };
        (self.value - other.value).abs() <= (places * last_place).max(size * RELATIVE_NOISE).max(ABSOLUTE_NOISE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn likeness(expected: &str, found: &str) -> Likeness {
        let records = |text: &str| {
            let pairs = text.split(';').filter_map(|line| line.split_once(' '));
            pairs.map(|(key, value)| Record { key: key.as_bytes(), value: value.as_bytes() }).collect::<Records>()
        };
        compare(&records(expected), &records(found), Tolerance::Rounding)
    }

    fn different(expected: Option<&str>, found: Option<&str>) -> Likeness {
        Likeness::Different(Difference { expected: expected.map(Into::into), found: found.map(Into::into) })
    }

    #[test]
    fn order_does_not_count_but_repeats_do() {
        assert_eq!(likeness("a 1;a 2;b 1", "a 2;a 1;b 1"), Likeness::Same);
        assert_eq!(likeness("a 1;a 1", "a 1"), different(Some("a\t1"), None));
        assert_eq!(likeness("a 1", "a 1;a 1"), different(None, Some("a\t1")));
    }

    #[test]
    fn the_first_difference_is_shown_with_its_counterpart() {
        assert_eq!(likeness("z 1;a 2", "a 3;z 4"), different(Some("z\t1"), Some("z\t4")));
        assert_eq!(likeness("a 1;b 2", "b 3"), different(Some("a\t1"), None));
        assert_eq!(likeness("a 1", "A 1"), different(Some("a\t1"), Some("A\t1")));
    }

    #[test]
    fn only_the_last_digits_of_fractions_are_noise() {
        let noise = [
            ("0.6", "0.6000000000000001"),
            ("1", "0.9999999999999999"),
            ("0", "-5.5e-17"),
            ("1234.5", "1234.51"),
            ("2.67", "2.68"),
        ];
        for (a, b) in noise {
            assert_eq!(likeness(&format!("k [{a}]"), &format!("k [{b}]")), Likeness::Close, "{a} {b}");
        }
        let faults = [
            ("2.5", "2.6"),
            ("12.34", "12.36"),
            ("9.99", "10.05"),
            ("1234.56", "1234.66"),
            ("9007199254740992", "9007199254740993"),
            ("10.0.100.101", "10.0.100.102"),
            ("1700000000.125", "1700000000.875"),
        ];
        for (a, b) in faults {
            assert!(matches!(likeness(&format!("k {a}"), &format!("k {b}")), Likeness::Different(_)), "{a} {b}");
        }
    }
}
