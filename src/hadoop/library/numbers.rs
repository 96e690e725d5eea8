//! Numbers as `Long.parseLong` and `Double.parseDouble` read them.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::quoted;
use crate::key::float::hex_to_decimal;

pub fn long(bytes: &[u8]) -> Result<i64, String> {
    let parse = |text: &str| text.parse().or_else(|_| text.chars().map(ascii_digit).collect::<String>().parse()).ok();
    let number = str::from_utf8(bytes).ok().and_then(parse);
    number.ok_or_else(|| format!("{} is not a whole number that fits 64 bits", quoted(bytes)))
}

/// Turns a digit of any script into its ASCII form. Java sees only those of one UTF-16 unit.
fn ascii_digit(character: char) -> char {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\d&&\x{80}-\x{ffff}]").expect("it is valid"));
    // Each script has its digits in a row, from zero.
    let run = ('\0'..=character).rev().take_while(|below| DIGIT.is_match(below.encode_utf8(&mut [0; 4]))).count();
    run.checked_sub(1).map_or(character, |value| char::from(b'0' + (value % 10) as u8))
}

pub fn double(bytes: &[u8]) -> Result<f64, String> {
    let number = str::from_utf8(bytes).ok().and_then(|text| {
        let text = text.trim_matches(|character| character <= ' ');
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let digits = unsigned.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(unsigned);
        let magnitude: f64 = match hex_to_decimal(digits.as_bytes()) {
            Some((decimal, [])) if digits.contains(['p', 'P']) => decimal.parse().ok()?,
            None if matches!(unsigned, "NaN" | "Infinity") => unsigned.parse().ok()?,
            None if matches!(digits.as_bytes(), [b'0'..=b'9' | b'.', ..]) => digits.parse().ok()?,
            _ => return None,
        };
        Some(if text.starts_with('-') { -magnitude } else { magnitude })
    });
    number.ok_or_else(|| format!("{} is not a number", quoted(bytes)))
}

/// An exact sum as a `long`. Only the end result must fit, so the order of values cannot matter.
pub fn fit(sum: i128) -> Result<i64, String> {
    sum.try_into().map_err(|_| format!("the sum {sum} does not fit 64 bits; mr-reduce sum has no such limit"))
}
