//! Numbers at the start of a text, and their [codes](super::code), which are exact at any length.

use super::code::{self, Direction};
use crate::os::simd::first_16;

/// The first byte of the code of zero. Those of positive numbers lie above it, and flipped, below.
pub(super) const ZERO: u8 = 0x80;
/// Whole parts of up to this many digits are coded in binary.
const SHORT_DIGITS: usize = 15;
/// The first byte of the code of a whole part one digit longer. It rises with each further digit.
const LONG: u8 = 0xf0;
/// The first byte of a code in which the number of digits follows.
const LONGEST: u8 = 0xfe;

/// The longest start of a text that has the form `-?digits*(.digits*)?`. Without digits it is zero.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    pub has_minus: bool,
    pub whole: &'a [u8],
    /// The digits after the point, if there is one.
    pub fraction: Option<&'a [u8]>,
    /// What follows the number.
    pub rest: &'a [u8],
    /// The value of `whole`, saturated.
    magnitude: u64,
}

impl<'a> Numeral<'a> {
    #[inline(always)]
    pub fn parse(text: &'a [u8]) -> Self {
        let has_minus = text.first() == Some(&b'-');
        let unsigned = &text[usize::from(has_minus)..];
        let (count, magnitude) = leading_digits(unsigned);
        let (whole, rest) = unsigned.split_at(count);
        let (fraction, rest) = match rest {
            [b'.', after @ ..] => {
                let (fraction, rest) = after.split_at(leading_digits(after).0);
                (Some(fraction), rest)
            }
            _ => (None, rest),
        };
        Self { has_minus, whole, fraction, rest, magnitude }
    }

    pub fn has_digits(&self) -> bool {
        !self.whole.is_empty() || self.fraction.is_some_and(|digits| !digits.is_empty())
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.magnitude == 0 && self.significant_fraction().is_empty()
    }

    pub fn significant_whole(&self) -> &'a [u8] {
        without_leading_zeros(self.whole)
    }

    #[inline(always)]
    pub fn significant_fraction(&self) -> &'a [u8] {
        self.fraction.map_or(&[], without_trailing_zeros)
    }

    /// Appends the code of this number.
    ///
    /// A short whole part takes one to seven bytes: a set bit, three bits that count the further
    /// bytes, the value, and a bit that says whether a fraction follows.
    #[inline(always)]
    pub fn encode(&self, direction: Direction, out: &mut Vec<u8>) {
        // A negative number has the code of its magnitude in the opposite direction.
        let flipped = (direction == Direction::Descending) != (self.has_minus & !self.is_zero());
        let direction = if flipped { Direction::Descending } else { Direction::Ascending };
        if self.magnitude >= 10u64.pow(SHORT_DIGITS as u32) {
            return self.encode_long(direction, out);
        }
        let fraction = self.significant_fraction();
        let payload = self.magnitude << 1 | u64::from(!fraction.is_empty());
        let further = u64::from(u64::BITS - payload.leading_zeros() + 3) / 8;
        let word = (u64::from(ZERO) | further << 4) << 56 | payload << (56 - 8 * further);
        let end = out.len() + 1 + further as usize;
        out.extend_from_slice(&(if flipped { !word } else { word }).to_be_bytes());
        out.truncate(end);
        match fraction.len() {
            0 => {}
            1..=8 => pack_few_digits(fraction, direction, out),
            _ => pack_digits([fraction, &[]], direction, out),
        }
    }

    #[inline(never)]
    fn encode_long(&self, direction: Direction, out: &mut Vec<u8>) {
        let start = out.len();
        let whole = self.significant_whole();
        match whole.len() - (SHORT_DIGITS + 1) {
            extra if extra < usize::from(LONGEST - LONG) => out.push(LONG + extra as u8),
            extra => {
                out.push(LONGEST);
                out.extend_from_slice(&(extra as u32).to_be_bytes());
            }
        }
        if direction == Direction::Descending {
            code::reverse(out, start);
        }
        pack_digits([whole, self.significant_fraction()], direction, out);
    }
}

/// Appends the digits of both `parts` two to a byte, whose low bit says whether more follow.
/// There must be at least one.
pub(super) fn pack_digits(parts: [&[u8]; 2], direction: Direction, out: &mut Vec<u8>) {
    let flip = if direction == Direction::Descending { 0xff } else { 0 };
    let count = parts[0].len() + parts[1].len();
    let digit =
        |index: usize| parts[0].get(index).or_else(|| parts[1].get(index - parts[0].len())).map_or(0, |d| d & 15);
    let pair = |first: usize| 2 * (10 * digit(first) + digit(first + 1)) + u8::from(first + 2 < count);
    out.extend((0..count.div_ceil(2)).map(|index| pair(2 * index) ^ flip));
}

/// The same for up to eight digits, all at once.
#[inline(always)]
fn pack_few_digits(digits: &[u8], direction: Direction, out: &mut Vec<u8>) {
    let values = u128::from_le_bytes(first_16(digits)) as u64 & 0x0f0f_0f0f_0f0f_0f0f;
    let pairs = (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff;
    let halves = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    let count = digits.len().div_ceil(2);
    let code = (2 * (halves | halves >> 16) as u32) | 0x0001_0101 >> (8 * (4 - count));
    out.extend_from_slice(&(if direction == Direction::Descending { !code } else { code }).to_le_bytes());
    out.truncate(out.len() - (4 - count));
}

pub(super) fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

pub(super) fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]
}

/// How many digits `text` starts with, and their value, saturated. Up to seven take no branch.
#[inline(always)]
pub(super) fn leading_digits(text: &[u8]) -> (usize, u64) {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let digits = u128::from_le_bytes(first_16(text)) as u64 ^ (EACH * u64::from(b'0'));
    // Adding 0x76 carries into the top bit of a byte above nine.
    let others = (((digits & (EACH * 0x7f)) + EACH * 0x76) | digits) & (EACH * 0x80);
    let mut count = others.trailing_zeros() as usize / 8;
    // Neighbouring digits merge into twos, fours and then all eight.
    let mut value = digits.unbounded_shl(64 - 8 * count as u32);
    value = (value * 10 + (value >> 8)) & 0x00ff_00ff_00ff_00ff;
    value = (value * 100 + (value >> 16)) & 0x0000_ffff_0000_ffff;
    value = (value.wrapping_mul(10_000) + (value >> 32)) & 0xffff_ffff;
    if count == 8 {
        while let Some(digit @ b'0'..=b'9') = text.get(count) {
            value = value.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
            count += 1;
        }
    }
    (count, value)
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;
    use proptest::prelude::*;

    use super::*;

    const NUMBER: &str = "-?0{0,2}(|[0-9]{1,9}|[019]{14,17}|[19]{28,32})(\\.[019]{0,11})?";

    fn scaled(text: &str) -> BigInt {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        format!("{whole}{fraction:0<12}").parse().unwrap()
    }

    proptest! {
        #[test]
        fn codes_compare_as_the_numbers_do(texts in prop::collection::vec(NUMBER, 20), reversed: bool) {
            // What follows a code must not matter unless the numbers are equal.
            let code = |text: &str, next: u8| {
                let mut out = Vec::new();
                Numeral::parse(format!("{text}x9").as_bytes()).encode(if reversed { Direction::Descending } else { Direction::Ascending }, &mut out);
                out.push(next);
                out
            };
            for (a, b) in itertools::iproduct!(&texts, &texts) {
                let order = scaled(a).cmp(&scaled(b));
                let order = if reversed { order.reverse() } else { order };
                prop_assert_eq!(code(a, 0).cmp(&code(b, 0xff)).is_lt(), order.is_le(), "{} {}", a, b);
            }
        }
    }
}
