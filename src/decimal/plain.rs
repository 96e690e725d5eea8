//! The usual kind of number, in a form that a loop over a column can use.

use super::short::{self, append_single_digits};
use super::text::eight_digits;
use super::{Decimal, POWERS_OF_TEN};
use crate::os::simd::{first_16, widest};

/// A one in each byte.
pub(super) const EACH: u64 = u64::MAX / 255;
/// What becomes of a point where digits become their values.
pub(super) const POINT: u64 = (b'.' ^ b'0') as u64;

/// `units / 10^scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plain {
    pub units: i64,
    pub scale: u32,
}

impl Plain {
    /// No number has this scale. Its text is empty.
    pub const MISSING: Self = Self { units: 0, scale: u32::MAX };

    #[inline(always)]
    pub fn is_number(self) -> bool {
        self.scale != Self::MISSING.scale
    }

    #[inline(always)]
    pub fn to_decimal(self) -> Option<Decimal> {
        self.is_number().then_some(Decimal::Small { units: self.units, scale: self.scale })
    }

    /// The nearest float.
    #[inline(always)]
    pub fn to_f64(self) -> Option<f64> {
        match POWERS_OF_TEN.get(self.scale as usize) {
            Some(&power) if self.units.unsigned_abs() < 1 << 53 => Some(self.units as f64 / power as f64),
            _ => self.to_decimal().map(|number| number.to_f64()),
        }
    }

    pub fn from_decimal(number: &Decimal) -> Option<Self> {
        if let Decimal::Small { units, scale } = *number { Some(Self { units, scale }) } else { None }
    }

    /// The units at a `scale` no smaller than this number's, if they fit.
    #[inline(always)]
    pub fn units_at(self, scale: u32) -> Option<i64> {
        let gap = u64::from(scale).wrapping_sub(self.scale.into());
        self.units.checked_mul(*POWERS_OF_TEN.get(gap as usize)?)
    }

    /// The units, if this number has just this `scale`.
    #[inline(always)]
    pub fn units_if_at(self, scale: u32) -> Option<i64> {
        (scale == self.scale).then_some(self.units)
    }

    /// The length of this number's text.
    #[inline(always)]
    pub fn text_length(self) -> usize {
        let digits = ((self.units.unsigned_abs() | 1).ilog10() + 1).max(self.scale.wrapping_add(1)) as usize;
        if self.is_number() { usize::from(self.units < 0) + digits + usize::from(self.scale > 0) } else { 0 }
    }

    /// The text of each number, which is printed into `buffer`.
    pub fn print_column<'b>(numbers: &[Self], buffer: &'b mut Vec<u8>) -> Vec<&'b [u8]> {
        if let Some(&Self { scale, .. }) = numbers.first()
            && numbers.iter().all(|number| number.scale == scale)
            && let Some(point) = short::print(numbers.iter().map(|number| number.units), scale, buffer)
        {
            return short::printed(buffer, point);
        }
        Self::print_uneven(numbers, buffer)
    }

    /// The same for numbers that differ in their decimals, or are long.
    pub(super) fn print_uneven<'b>(numbers: &[Self], buffer: &'b mut Vec<u8>) -> Vec<&'b [u8]> {
        buffer.clear();
        if numbers.iter().fold(true, |all, it| all & (it.scale < 8) & (it.units.unsigned_abs() < 100_000_000)) {
            buffer.resize(16 * numbers.len(), 0);
            buffer.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(slot, number)| number.print_short(slot));
            return buffer.as_chunks::<16>().0.iter().map(|slot| &slot[slot[0].into()..slot[1].into()]).collect();
        }
        let print = |number: &Self| {
            let start = buffer.len();
            number.to_decimal().inspect(|number| number.write(buffer));
            start..buffer.len()
        };
        let ranges: Vec<_> = numbers.iter().map(print).collect();
        ranges.into_iter().map(|range| &buffer[range]).collect()
    }

    /// Prints up to 8 digits and 7 decimals without a branch. The first two bytes say where the text starts and ends.
    #[inline(always)]
    fn print_short(self, slot: &mut [u8; 16]) {
        let (digits, scale) = (eight_digits(self.units.unsigned_abs()), self.scale as usize % 8);
        let zeros = ((digits ^ 0x3030_3030_3030_3030) | 1 << (8 * (7 - scale))).trailing_zeros() as usize / 8;
        slot[8..].copy_from_slice(&digits.to_le_bytes());
        slot[7 - scale..15 - scale].copy_from_slice(&(digits << (8 * scale)).to_le_bytes());
        slot[15 - scale] = b'.';
        slot[6 + zeros] = b'-';
        (slot[0], slot[1]) = (7 + zeros as u8 - u8::from(self.units < 0), 15 + u8::from(scale > 0));
    }

    /// Reads up to 18 characters: digits, with at most a minus and a point.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let negative = *text.first()? == b'-';
        let (units, scale) = match text.len() {
            ..=8 => parse_word(text, negative)?,
            9..=18 => parse_bytes(&text[usize::from(negative)..])?,
            _ => return None,
        };
        Some(Self { units: if negative { -units } else { units }, scale })
    }

    /// Appends what [`parse`](Self::parse) makes of each text, or else [`MISSING`](Self::MISSING).
    /// Returns whether all were numbers.
    pub fn parse_column(texts: &[&[u8]], numbers: &mut Vec<Self>) -> bool {
        let start = numbers.len();
        if append_single_digits(texts, numbers, |digit| Self { units: digit.into(), scale: 0 }) {
            return true;
        }
        numbers.resize(start + texts.len(), Self::MISSING);
        let (quads, last_texts) = texts.as_chunks();
        let (results, last_results) = numbers[start..].as_chunks_mut::<4>();
        let are_numbers = widest(
            #[inline(always)]
            move |vectors| {
                let mut are_numbers = true;
                for (texts, results) in quads.iter().zip(results) {
                    let Some(four) = vectors.four_numbers(texts) else {
                        are_numbers &= parse_each(texts, results);
                        continue;
                    };
                    for (result, [units, scale]) in results.iter_mut().zip(four) {
                        *result = Self { units, scale: scale as u32 };
                    }
                }
                are_numbers
            },
        );
        parse_each(last_texts, last_results) && are_numbers
    }
}

#[inline(always)]
fn parse_each(texts: &[&[u8]], numbers: &mut [Plain]) -> bool {
    let mut are_numbers = true;
    for (text, number) in texts.iter().zip(numbers) {
        *number = Plain::parse(text).unwrap_or(Plain::MISSING);
        are_numbers &= number.is_number();
    }
    are_numbers
}

/// Reads up to 8 digits and a point at once, with no branch on their number.
#[inline(always)]
fn parse_word(text: &[u8], negative: bool) -> Option<(i64, u32)> {
    let word = u128::from_le_bytes(first_16(text)) as u64;
    // Digit values, the last one in the top byte, with zeros before them and for a minus.
    let mut digits = (word ^ (EACH * 0x30) ^ (u64::from(negative) * u64::from(b'-' ^ b'0'))) << (64 - 8 * text.len());
    let others = (digits | ((digits & (EACH * 0x7f)) + EACH * 0x76)) & (EACH * 0x80);
    let mut scale = 0;
    if others != 0 {
        let point = others >> 7;
        if !others.is_power_of_two() || (digits ^ (EACH * POINT)) & (others | (others - point)) != 0 {
            return None;
        }
        // The digits before the point move up into its place.
        digits = digits.wrapping_add((digits & (point - 1)).wrapping_mul(255)).wrapping_sub(point * POINT);
        scale = 7 - others.trailing_zeros() / 8;
    }
    if text.len() == usize::from(negative) + usize::from(others != 0) {
        return None;
    }
    Some((value_of_digits(digits) as i64, scale))
}

/// Joins a digit from each byte, of which the top one is the last.
#[inline(always)]
pub(super) fn value_of_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

fn parse_bytes(text: &[u8]) -> Option<(i64, u32)> {
    let (mut units, mut scale) = (0, None);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((text.len() - index - 1) as u32),
            _ => return None,
        }
    }
    Some((units, scale.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_column_reads_as_the_general_parser_reads_each_text(texts in prop_oneof![
            prop::collection::vec("[-+]?[0-9./:é]{0,20}|-?[0-9]{0,9}\\.?[0-9]{0,9}", 0..150),
            prop::collection::vec("-?[0-9]{1,3}\\.?[0-9]{0,3}", 0..150),
            prop::collection::vec("[-.0-9]{1,4}|-?[0-9]{0,8}\\.[0-9]{1,8}", 0..150),
            prop::collection::vec("[0-9]{1,8}", 0..150),
            prop::collection::vec("-?(0\\.[0-9]{1,7}|[0-9]\\.[09]{7}|[0-9]{1,8}|[0-9]{1,4}\\.[0-9]{0,4})", 0..150),
            prop::collection::vec("[-0-9]", 0..9),
        ]) {
            let expected = texts.iter().map(|text| {
                let is_plain = text.len() <= 18 && !text.starts_with('+');
                let number = Decimal::parse_unlimited(text.as_bytes()).ok().filter(|_| is_plain);
                number.as_ref().and_then(Plain::from_decimal).unwrap_or(Plain::MISSING)
            });
            let mut numbers = Vec::new();
            let are_numbers = Plain::parse_column(&texts.iter().map(String::as_bytes).collect_vec(), &mut numbers);
            prop_assert_eq!(&numbers, &expected.collect_vec());
            prop_assert_eq!(are_numbers, numbers.iter().all(|number| number.is_number()));
            for (number, text) in numbers.iter().zip(Plain::print_column(&numbers, &mut Vec::new())) {
                let expected = number.to_decimal().map(|number| number.to_string()).unwrap_or_default();
                prop_assert_eq!((number.text_length(), text), (expected.len(), expected.as_bytes()));
            }
        }
    }
}
