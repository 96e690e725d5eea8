//! The usual kind of number, in a form that a loop over a column can use.

use std::hint::select_unpredictable;

use super::{Decimal, POWERS_OF_TEN};
use crate::os::simd::{first_16, widest};

/// A one in each byte of a word.
const EACH: u64 = u64::MAX / 255;
/// How many texts are parsed side by side.
const LANES: usize = 64;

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

    pub fn from_decimal(number: &Decimal) -> Option<Self> {
        if let Decimal::Small { units, scale } = *number { Some(Self { units, scale }) } else { None }
    }

    /// The units at a `scale` no smaller than this number's, if they fit.
    #[inline(always)]
    pub fn units_at(self, scale: u32) -> Option<i64> {
        let gap = u64::from(scale).wrapping_sub(self.scale.into());
        self.units.checked_mul(*POWERS_OF_TEN.get(gap as usize)?)
    }

    /// The length of this number's text.
    #[inline(always)]
    pub fn text_length(self) -> usize {
        let digits = ((self.units.unsigned_abs() | 1).ilog10() + 1).max(self.scale.wrapping_add(1)) as usize;
        if self.is_number() { usize::from(self.units < 0) + digits + usize::from(self.scale > 0) } else { 0 }
    }

    /// Reads up to 18 characters: digits, with at most a minus and a point.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let number = match text.len() {
            ..=8 => Digits::<1>::of(text).value(),
            9..=16 => Digits::<2>::of(text).value(),
            17..=18 => return parse_bytewise(text),
            _ => return None,
        };
        number.is_number().then_some(number)
    }

    /// Appends the number in each text, or [`MISSING`](Self::MISSING) where there is no plain one of up to
    /// 16 characters. Returns whether all were numbers.
    pub fn parse_column(texts: &[&[u8]], numbers: &mut Vec<Self>) -> bool {
        let start = numbers.len();
        numbers.resize(start + texts.len(), Self::MISSING);
        let numbers = &mut numbers[start..];
        widest(
            #[inline(always)]
            |_| {
                let mut are_numbers = true;
                for (texts, numbers) in texts.chunks(LANES).zip(numbers.chunks_mut(LANES)) {
                    are_numbers &= match texts.iter().fold(0, |longest, text| text.len().max(longest)) {
                        ..=1 => parse_single_digits(texts, numbers),
                        2..=8 => parse_lanes::<1>(texts, numbers),
                        _ => parse_lanes::<2>(texts, numbers),
                    };
                }
                are_numbers
            },
        )
    }
}

/// Counting is the commonest sum of all.
#[inline(always)]
fn parse_single_digits(texts: &[&[u8]], numbers: &mut [Plain]) -> bool {
    let mut are_digits = true;
    for (text, number) in texts.iter().zip(&mut *numbers) {
        let digit = text.first().map_or(u8::MAX, |byte| byte.wrapping_sub(b'0'));
        *number = Plain { units: digit.into(), scale: 0 };
        are_digits &= digit < 10;
    }
    are_digits || parse_lanes::<1>(texts, numbers)
}

/// Loads all the texts first, so that the compiler can do the arithmetic in vectors.
#[inline(always)]
fn parse_lanes<const WORDS: usize>(texts: &[&[u8]], numbers: &mut [Plain]) -> bool {
    let mut words = [[0; LANES]; WORDS];
    let mut lengths = [0; LANES];
    for (lane, text) in texts.iter().enumerate().take(LANES) {
        let digits = Digits::<WORDS>::of(text);
        (0..WORDS).for_each(|word| words[word][lane] = digits.words[word]);
        lengths[lane] = digits.length;
    }
    let mut units = [0; LANES];
    let mut scales = [0; LANES];
    for lane in 0..LANES {
        let digits = Digits::<WORDS> { words: std::array::from_fn(|word| words[word][lane]), length: lengths[lane] };
        Plain { units: units[lane], scale: scales[lane] } = digits.value();
    }
    for ((number, units), scale) in numbers.iter_mut().zip(units).zip(scales) {
        *number = Plain { units, scale };
    }
    scales.iter().take(texts.len()).fold(true, |all, &scale| all & (scale != Plain::MISSING.scale))
}

/// The start of a text, as words.
struct Digits<const WORDS: usize> {
    words: [u64; WORDS],
    length: u64,
}

impl<const WORDS: usize> Digits<WORDS> {
    #[inline(always)]
    fn of(text: &[u8]) -> Self {
        let bytes = u128::from_le_bytes(first_16(text));
        Self { words: std::array::from_fn(|word| (bytes >> (64 * word)) as u64), length: text.len() as u64 }
    }

    /// The number, or [`Plain::MISSING`] if the text is none or is longer than the words. There is no branch.
    #[inline(always)]
    fn value(self) -> Plain {
        const POINT: u64 = (b'.' ^ b'0') as u64;
        let is_negative = self.words[0] as u8 == b'-';
        // Each digit's value, with a zero for the minus.
        let mut words = self.words.map(|word| word ^ (EACH * 0x30));
        words[0] &= select_unpredictable(is_negative, !0xff, !0);
        let words = shifted_up(words, (8 * WORDS as u64).wrapping_sub(self.length));

        let mut is_valid = self.length <= 8 * WORDS as u64;
        let mut has_point = false;
        let mut scale = 0;
        let mut before_point = [0; WORDS];
        let mut after_point = [0; WORDS];
        for index in (0..WORDS).rev() {
            let word = words[index];
            let others = (word | ((word & (EACH * 0x7f)) + EACH * 0x76)) & (EACH * 0x80);
            let point = others >> 7;
            let point_byte = (point << 8).wrapping_sub(point);
            let is_here = others != 0;
            is_valid &= (others & others.wrapping_sub(1) == 0) & ((word ^ (EACH * POINT)) & point_byte == 0);
            is_valid &= !(is_here & has_point);
            let before = select_unpredictable(is_here, point.wrapping_sub(1), select_unpredictable(has_point, !0, 0));
            before_point[index] = word & before;
            after_point[index] = word & !(before | point_byte);
            scale = select_unpredictable(is_here, 8 * (WORDS - 1 - index) as u32 + others.leading_zeros() / 8, scale);
            has_point |= is_here;
        }
        is_valid &= self.length > u64::from(is_negative) + u64::from(has_point);

        // The digits before the point move up into its place.
        let before_point = shifted_up(before_point, 1);
        let units = (0..WORDS).fold(0u64, |units, index| {
            units.wrapping_mul(100_000_000).wrapping_add(eight_digits(before_point[index] | after_point[index]))
        });
        let units = select_unpredictable(is_negative, units.wrapping_neg(), units) as i64;
        Plain {
            units: select_unpredictable(is_valid, units, Plain::MISSING.units),
            scale: select_unpredictable(is_valid, scale, Plain::MISSING.scale),
        }
    }
}

/// One or two words, with their bytes moved towards the end by fewer `places` than they have.
#[inline(always)]
fn shifted_up<const WORDS: usize>(words: [u64; WORDS], places: u64) -> [u64; WORDS] {
    let bits = places.wrapping_mul(8) % 64;
    let first = words[0] << bits;
    let last = words[WORDS - 1] << bits | (words[0] >> 1) >> (63 - bits);
    std::array::from_fn(|index| match (WORDS, index) {
        (1, _) => first,
        (_, 0) => select_unpredictable(places >= 8, 0, first),
        _ => select_unpredictable(places >= 8, first, last),
    })
}

/// The number whose digits are the bytes of `word`, the first in the lowest.
#[inline(always)]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

fn parse_bytewise(text: &[u8]) -> Option<Plain> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut units = 0;
    let mut scale = None;
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((digits.len() - index - 1) as u32),
            _ => return None,
        }
    }
    Some(Plain { units: if digits.len() < text.len() { -units } else { units }, scale: scale.unwrap_or(0) })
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
            prop::collection::vec("[-0-9]", 0..9),
        ]) {
            let expected = texts.iter().map(|text| {
                let is_plain = text.len() <= 16 && !text.starts_with('+');
                let number = Decimal::parse_unlimited(text.as_bytes()).ok().filter(|_| is_plain);
                number.as_ref().and_then(Plain::from_decimal).unwrap_or(Plain::MISSING)
            });
            let mut numbers = Vec::new();
            let are_numbers = Plain::parse_column(&texts.iter().map(String::as_bytes).collect_vec(), &mut numbers);
            prop_assert_eq!(&numbers, &expected.collect_vec());
            prop_assert_eq!(are_numbers, numbers.iter().all(|number| number.is_number()));
            for number in numbers {
                prop_assert_eq!(number.text_length(), number.to_decimal().map_or(0, |number| number.to_string().len()));
            }
        }
    }
}
