//! Numbers as C's `strtold` reads them, and their [codes](super::code), which keep every digit.

use num_bigint::BigUint;

use super::code::{self, Direction};
use super::number::{Numeral, ZERO, leading_digits, pack_digits, without_leading_zeros, without_trailing_zeros};

const NOT_NUMERIC: u8 = 0;
const NAN: u8 = 1;
const TINY: u8 = ZERO + 1;
/// The first byte of the code of a number from 0.1 up to 1. It moves with exponents that are `NEAR`.
const MIDDLE: u8 = 0xc0;
const NEAR: i64 = 50;
const HUGE: u8 = 0xfc;
const INFINITE: u8 = 0xfd;

/// Appends the code of the number that `text` starts with, and returns what follows it.
/// Text without a number sorts first, then NaN, and for those it returns `None`.
pub(super) fn encode<'a>(text: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let blanks = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    let (is_negative, text) = signed(&text[blanks..]);
    let hex = hex_to_decimal(text);
    let number = Numeral::parse(hex.as_ref().map_or(text, |(decimal, _)| decimal.as_bytes()));
    let starts_with = |word: &[u8]| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let start = out.len();
    let unread = if number.has_minus || !number.has_digits() {
        let Some(word) = [&b"infinity"[..], b"inf"].into_iter().find(|word| starts_with(word)) else {
            out.push(if starts_with(b"nan") { NAN } else { NOT_NUMERIC });
            return None;
        };
        out.push(INFINITE);
        text.len() - word.len()
    } else {
        let (power, after) = exponent(number.rest, b'e').unwrap_or((0, number.rest));
        encode_magnitude(&number, power, out);
        hex.as_ref().map_or(after, |(_, after)| after).len()
    };
    if is_negative && out[start] != ZERO {
        code::reverse(out, start);
    }
    Some(&text[text.len() - unread..])
}

fn encode_magnitude(number: &Numeral, exponent: i64, out: &mut Vec<u8>) {
    if number.is_zero() {
        return out.push(ZERO);
    }
    let (digits, point) = match (number.significant_whole(), number.significant_fraction()) {
        ([], fraction) => {
            let digits = without_leading_zeros(fraction);
            ([digits, &[]], digits.len() as i64 - fraction.len() as i64)
        }
        (whole, []) => ([without_trailing_zeros(whole), &[]], whole.len() as i64),
        (whole, fraction) => ([whole, fraction], whole.len() as i64),
    };
    let power = point + exponent;
    if power.abs() <= NEAR {
        out.push(MIDDLE.wrapping_add_signed(power as i8));
    } else {
        out.push(if power < 0 { TINY } else { HUGE });
        out.extend_from_slice(&power.to_be_bytes());
    }
    pack_digits(digits, Direction::Ascending, out);
}

fn signed(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// The exponent that `text` starts with, after `letter` in either case, and what follows it.
pub fn exponent(text: &[u8], letter: u8) -> Option<(i64, &[u8])> {
    let (_, rest) = text.split_first().filter(|(first, _)| first.to_ascii_lowercase() == letter)?;
    let (is_negative, digits) = signed(rest);
    let (count, value) = leading_digits(digits);
    let value = value.min(1 << 60) as i64;
    (count > 0).then(|| (if is_negative { -value } else { value }, &digits[count..]))
}

/// Respells in decimal the unsigned hexadecimal number, such as `0x1.8p3`, that `text` starts with,
/// and returns what follows it too. The result is as exact and as wide as any hardware's floats.
pub fn hex_to_decimal(text: &[u8]) -> Option<(String, &[u8])> {
    let [b'0', b'x' | b'X', digits @ ..] = text else { return None };
    let mut mantissa = 0u128;
    let mut power = 0i64;
    let mut has_point = false;
    let mut length = 0;
    for &byte in digits {
        match char::from(byte).to_digit(16) {
            Some(digit) if mantissa >> 124 == 0 => {
                mantissa = mantissa << 4 | u128::from(digit);
                power -= 4 * i64::from(has_point);
            }
            // Digits that do not fit leave a trace for rounding.
            Some(digit) => {
                mantissa |= u128::from(digit != 0);
                power += 4 * i64::from(!has_point);
            }
            None if byte == b'.' && !has_point => has_point = true,
            None => break,
        }
        length += 1;
    }
    if length == usize::from(has_point) {
        return None;
    }
    let (stated, rest) = exponent(&digits[length..], b'p').unwrap_or((0, &digits[length..]));
    let decimal = match (power + stated).clamp(-17_000, 17_000) as i32 {
        power @ 0.. => (BigUint::from(mantissa) << power).to_string(),
        power => format!("{}e{power}", BigUint::from(5u8).pow(power.unsigned_abs()) * mantissa),
    };
    Some((decimal, rest))
}
