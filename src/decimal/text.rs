//! Reading and printing decimals.

use std::io::Write;

use num_bigint::{BigInt, Sign};

use super::Decimal::{self, Big, Small};
use super::{POWERS_OF_TEN, Plain};
use crate::error::quoted;

/// Wide enough for any `long double`, and small enough that no short text takes long to expand.
const MAX_EXPONENT: u32 = 5000;
pub const MAX_DIGITS: usize = 100_000;
/// A sum may have that many on both sides of its point, and a sum of squares twice as many again.
const MAX_COMPUTED_DIGITS: usize = 5 * MAX_DIGITS;

/// Whether `text`, where a number is wanted, is one of the usual ways to write that there is none.
pub fn is_missing(text: &[u8]) -> bool {
    const SPELLINGS: [&[u8]; 7] = [b"", b"-", b"NA", b"N/A", b"NULL", b"\\N", b"NaN"];
    SPELLINGS.iter().any(|spelling| text.trim_ascii().eq_ignore_ascii_case(spelling))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotDecimal {
    Malformed,
    TooLarge,
}

impl NotDecimal {
    /// Says what is wrong with `text`, and the likely cause.
    pub fn explain(self, text: &[u8]) -> String {
        let is_grouped = |mark| text.contains(&mark) && text.iter().all(|byte| b"0123456789+-,. ".contains(byte));
        let reason = match self {
            Self::TooLarge => format!("is past the limit of {MAX_DIGITS} digits and an exponent of {MAX_EXPONENT}"),
            Self::Malformed if is_grouped(b',') => {
                "is not a number: write a decimal comma as a point, and no thousands separators".to_owned()
            }
            Self::Malformed => "is not a number".to_owned(),
        };
        format!("{} {reason}", quoted(text))
    }
}

impl Decimal {
    /// Reads a sign, digits with or without a point, and an exponent, between optional blanks.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Result<Self, NotDecimal> {
        Self::parse_within(text, MAX_DIGITS)
    }

    /// Reads back what [`write`](Self::write) wrote, which may have more digits than any input.
    pub fn parse_unlimited(text: &[u8]) -> Result<Self, NotDecimal> {
        Self::parse_any(text, usize::MAX)
    }

    /// The same for stored text, where a number longer than any that can be computed would take long to read.
    #[inline(always)]
    pub fn parse_computed(text: &[u8]) -> Result<Self, NotDecimal> {
        Self::parse_within(text, MAX_COMPUTED_DIGITS)
    }

    #[inline(always)]
    fn parse_within(text: &[u8], max_digits: usize) -> Result<Self, NotDecimal> {
        match Plain::parse(text) {
            Some(Plain { units, scale }) => Ok(Small { units, scale }),
            None => Self::parse_any(text, max_digits),
        }
    }

    #[cold]
    fn parse_any(text: &[u8], max_digits: usize) -> Result<Self, NotDecimal> {
        fn split_sign(text: &[u8]) -> (bool, &[u8]) {
            (text.first() == Some(&b'-'), text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text))
        }
        fn split_at<'a>(text: &'a [u8], marks: &[u8]) -> (&'a [u8], Option<&'a [u8]>) {
            let mut parts = text.splitn(2, |byte| marks.contains(byte));
            (parts.next().unwrap_or_default(), parts.next())
        }
        let (negative, unsigned) = split_sign(text.trim_ascii());
        let (significand, exponent) = split_at(unsigned, b"eE");
        let (whole, fraction) = split_at(significand, b".");
        let fraction = fraction.unwrap_or_default();
        let (shrinks, exponent) = split_sign(exponent.unwrap_or(b"0"));
        let count = whole.len() + fraction.len();
        if count == 0
            || exponent.is_empty()
            || ![whole, fraction, exponent].iter().all(|part| part.iter().all(u8::is_ascii_digit))
        {
            return Err(NotDecimal::Malformed);
        }
        let exponent =
            exponent.iter().fold(0u32, |sum, digit| sum.saturating_mul(10).saturating_add(u32::from(digit - b'0')));
        if exponent > MAX_EXPONENT || count > max_digits {
            return Err(NotDecimal::TooLarge);
        }
        let digits = whole.iter().chain(fraction).map(|digit| digit - b'0');
        let scale = fraction.len() as u32 + if shrinks { exponent } else { 0 };
        let number = if count <= 38 {
            Self::from_wide(digits.fold(0, |sum, digit| sum * 10 + i128::from(digit)), scale)
        } else {
            let units = BigInt::from_radix_be(Sign::Plus, &digits.collect::<Vec<_>>(), 10);
            Self::from_big(units.ok_or(NotDecimal::Malformed)?, scale)
        };
        let number = if shrinks { number } else { number.shifted_left(exponent) };
        Ok(if negative { -&number } else { number })
    }

    /// `self * 10^places`, with that many fewer decimals as far as there are any.
    fn shifted_left(mut self, places: u32) -> Self {
        self.widen(places);
        let (Small { scale, .. } | Big { scale, .. }) = &mut self;
        *scale -= places;
        self
    }

    /// Appends the plain digits, with no exponent.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        match self {
            &Small { units, scale: scale @ 1..=8 }
                if units.unsigned_abs() < 100_000_000 * POWERS_OF_TEN[scale as usize] as u64 =>
            {
                return write_with_point(units, scale, out);
            }
            Small { units: units @ 0..10, .. } => out.push(b'0' + *units as u8),
            Small { units: units @ 0..100_000_000, .. } => write_word(*units as u64, out),
            Small { units, .. } => crate::os::simd::append(out, itoa::Buffer::new().format(*units).as_bytes()),
            Big { units, .. } => drop(write!(out, "{units}")),
        }
        let scale = self.scale() as usize;
        if scale > 0 {
            let digits = start + usize::from(out[start] == b'-');
            if let missing @ 1.. = (scale + 1).saturating_sub(out.len() - digits) {
                out.splice(digits..digits, std::iter::repeat_n(b'0', missing));
            }
            out.insert(out.len() - scale, b'.');
        }
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

/// Appends a number with up to 8 digits on each side of its point.
#[inline(always)]
fn write_with_point(units: i64, scale: u32, out: &mut Vec<u8>) {
    let (magnitude, power) = (units.unsigned_abs(), POWERS_OF_TEN[scale as usize] as u64);
    out.push(b'-');
    out.truncate(out.len() - usize::from(units >= 0));
    write_word(magnitude / power, out);
    out.push(b'.');
    let unused = 8 - scale as usize;
    out.extend_from_slice(&(eight_digits(magnitude % power) >> (8 * unused)).to_le_bytes());
    out.truncate(out.len() - unused);
}

/// Appends up to 8 digits at once.
#[inline(always)]
fn write_word(number: u64, out: &mut Vec<u8>) {
    // Counted apart from the digits, so that what is appended next need not wait for them.
    let zeros = 7 - (number as u32 | 1).ilog10();
    out.extend_from_slice(&(eight_digits(number) >> (8 * zeros)).to_le_bytes());
    out.truncate(out.len() - zeros as usize);
}

/// The characters of a number under 100,000,000 with zeros before it, the first in the lowest byte.
#[inline(always)]
pub(super) fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = (fours - 100 * hundreds) << 16 | hundreds;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    (pairs - 10 * tens) << 8 | tens | 0x3030_3030_3030_3030
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::tests::number;
    use super::*;

    #[test]
    fn spellings_read_as_their_value() {
        let cases = [
            ("010", "10"),
            ("-.5", "-0.5"),
            ("+5.", "5"),
            ("1e-3", "0.001"),
            ("1.50E1", "15.0"),
            (" 2e3 ", "2000"),
            ("-0", "0"),
        ];
        for (text, plain) in cases {
            assert_eq!(number(text).to_string(), plain);
        }
        for text in ["", ".", "-", "1,5", "NaN", "inf", "1e", "e1", "1.2.3", "--1", "0x10", "1 2"] {
            assert_eq!(Decimal::parse(text.as_bytes()), Err(NotDecimal::Malformed), "{text}");
        }
        assert_eq!(Decimal::parse(b"1e99999999999"), Err(NotDecimal::TooLarge));
    }

    proptest! {
        #[test]
        fn the_quick_parser_agrees_with_the_general_one(text in "[-+]?[0-9./:]{0,20}|-?[0-9]{0,5}\\.?[0-9]{0,5}") {
            let printed = |parsed: Result<Decimal, _>| parsed.map(|number| number.to_string());
            prop_assert_eq!(printed(Decimal::parse(text.as_bytes())), printed(Decimal::parse_unlimited(text.as_bytes())));
        }

        #[test]
        fn whole_numbers_print_as_they_read(text in "0|-?[1-9][0-9]{0,9}") {
            prop_assert_eq!(number(&text).to_string(), text);
        }
    }
}
