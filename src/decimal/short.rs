//! Reads and prints a column of numbers that have the same decimals and at most eight characters, such as counts and
//! prices. Each text is one word, and the loops have no branch, so that they take several numbers at a time.

use super::plain::{EACH, POINT, value_of_digits};
use super::text::eight_digits;
use super::{Scale, Uniform};
use crate::os::simd::{first_8_and_beyond, widest};

const LANES: usize = 64;
const ZEROS: u64 = EACH * b'0' as u64;
const MINUS: u64 = (b'-' ^ b'0') as u64;

/// Where the point stands in a word whose top byte is a number's last digit.
#[derive(Clone, Copy)]
pub(super) struct Point {
    /// The point and the decimals take this many bytes.
    width: u64,
    /// Masks of its own byte and of those before it, which are empty for whole numbers.
    own: u64,
    before: u64,
}

impl Point {
    fn new(decimals: u32) -> Option<Self> {
        match decimals {
            0 => Some(Self { width: 0, own: 0, before: 0 }),
            1..=6 => {
                let place = 1 << (8 * (7 - decimals));
                Some(Self { width: u64::from(decimals) + 1, own: 0xff * place, before: place - 1 })
            }
            _ => None,
        }
    }

    /// The units of the first `length` bytes of `word`, and a number that is zero if they print as just those bytes.
    #[inline(always)]
    fn read(self, word: u64, length: u64) -> (u64, u64) {
        let values = word ^ ZEROS;
        let minus = u64::from(values & 0xff == MINUS);
        let (sign, whole_digits) = (minus.wrapping_neg(), length.wrapping_sub(minus + self.width));
        let has_needless_zero = (values >> (8 * minus) & 0xff == 0) & (whole_digits != 1);
        let values =
            (values ^ MINUS & sign) << (length.wrapping_mul(8).wrapping_neg() & 63) ^ (EACH * POINT) & self.own;
        let size = value_of_digits(values & !self.before | (values & self.before) << 8);
        let faults = (length.wrapping_sub(1) | whole_digits.wrapping_sub(1)) & !7
            | (values | values.wrapping_add(EACH * 0x76)) & (EACH * 0x80)
            | values & self.own
            | u64::from(has_needless_zero)
            | u64::from(size == 0) & minus;
        ((size ^ sign).wrapping_add(minus), faults)
    }

    /// The text of `units` that fit, after leading zeros.
    #[inline(always)]
    fn print(self, units: i64) -> u64 {
        let digits = eight_digits((units as i32).unsigned_abs().into());
        let text = digits & !(self.before | self.own) | digits >> 8 & self.before | (EACH * b'.' as u64) & self.own;
        let marks = self.significant(text).wrapping_add(EACH * 0x7f) & (EACH * 0x80);
        let before_first = marks.isolate_lowest_one() >> 15;
        text ^ (before_first * MINUS) & (units >> 63) as u64
    }

    /// A word whose bytes are zero for just the leading zeros of `text`, and perhaps for some later ones.
    #[inline(always)]
    fn significant(self, text: u64) -> u64 {
        text ^ ZEROS | 1 << (8 * (7 - self.width))
    }
}

impl Uniform<'static> {
    /// `None` unless all `texts` are such numbers, and each is what its number prints as.
    pub fn of_texts(texts: &[&[u8]]) -> Option<Self> {
        let first = texts.first().filter(|first| first.len() <= 8)?;
        let decimals = first.iter().rev().position(|&byte| byte == b'.').unwrap_or(0) as u32;
        let (point, scale) = (Point::new(decimals)?, Scale::Exactly(decimals));
        if texts.iter().take(2).any(|text| point.read(first_8_and_beyond(text), text.len() as u64).1 != 0) {
            return None;
        }
        let mut units = Vec::with_capacity(texts.len());
        if append_single_digits(texts, &mut units, i64::from) {
            return Some(Self { units: units.into(), scale });
        }
        units.clear();
        widest(
            #[inline(always)]
            move |_| {
                let (mut words, mut lengths) = ([0; LANES], [0; LANES]);
                for texts in texts.chunks(LANES) {
                    for ((word, length), text) in words.iter_mut().zip(&mut lengths).zip(texts) {
                        (*word, *length) = (first_8_and_beyond(text), text.len() as u64);
                    }
                    let mut all_faults = 0;
                    for (word, &length) in words[..texts.len()].iter_mut().zip(&lengths) {
                        let (units, faults) = point.read(*word, length);
                        (*word, all_faults) = (units, all_faults | faults);
                    }
                    if all_faults != 0 {
                        return None;
                    }
                    units.extend(words[..texts.len()].iter().map(|&word| word as i64));
                }
                Some(Self { units: units.into(), scale })
            },
        )
    }
}

/// Fills `buffer` with a word for each of `units` if all are short, and returns where their point is.
#[inline(always)]
pub(super) fn print(
    units: impl ExactSizeIterator<Item = i64> + Clone,
    decimals: u32,
    buffer: &mut Vec<u8>,
) -> Option<Point> {
    let point = Point::new(decimals)?;
    let bound = if decimals == 0 { 100_000_000 } else { 10_000_000 };
    // A minus takes the place of a digit.
    let short = if point.width < 7 { 1 - bound / 10 } else { 0 }..bound;
    widest(
        #[inline(always)]
        move |_| {
            if !units.clone().fold(true, |all, units| all & short.contains(&units)) {
                return None;
            }
            buffer.resize(8 * units.len(), 0);
            for (word, units) in buffer.as_chunks_mut().0.iter_mut().zip(units) {
                *word = point.print(units).to_le_bytes();
            }
            Some(point)
        },
    )
}

/// The texts that [`print`] has left in `buffer`.
pub(super) fn printed(buffer: &[u8], point: Point) -> Vec<&[u8]> {
    let zeros = |word: &[u8; 8]| point.significant(u64::from_le_bytes(*word)).trailing_zeros() / 8;
    buffer.as_chunks().0.iter().map(|word| &word[zeros(word) as usize..]).collect()
}

/// Returns whether each text is one digit, as counting is the commonest sum of all. If not, it may append anything.
#[inline(always)]
pub(super) fn append_single_digits<T>(texts: &[&[u8]], numbers: &mut Vec<T>, number: impl Fn(u8) -> T) -> bool {
    if texts.iter().take(32).any(|text| text.len() != 1) {
        return false;
    }
    let mut carries = 0;
    numbers.extend(texts.iter().map(|text| {
        let digit = if let [byte] = text { byte ^ b'0' } else { u8::MAX };
        carries |= u32::from(digit) + (256 - 10);
        number(digit)
    }));
    carries < 256
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::super::Plain;
    use super::*;

    proptest! {
        #[test]
        fn only_texts_that_print_the_same_are_read(
            decimals in 0..7u32,
            units in prop::collection::vec((-99_999..1_000_000i64, 0..6u32), 1..150),
            stranger in prop::option::of((0..150usize, "[-0-9./:é]{0,3}|-?[01]{0,2}\\.[01]{0,3}|[0-9]{7,10}")),
        ) {
            let text_of = |number: Plain| number.to_decimal().unwrap().to_string();
            let numbers = units.iter().map(|&(units, cut)| Plain { units: units / 10i64.pow(cut), scale: decimals });
            let mut texts = numbers.map(text_of).collect_vec();
            if let Some((index, text)) = stranger {
                texts.insert(index % (texts.len() + 1), text);
            }
            let number = |text: &String| Plain::parse(text.as_bytes()).filter(|&it| text.len() <= 8 && text_of(it) == *text);
            let expected: Option<Vec<_>> = texts.iter().map(number).collect();
            let found = Uniform::of_texts(&texts.iter().map(String::as_bytes).collect_vec());
            prop_assert_eq!(
                found.map(|Uniform { units, scale }| scale.numbers(&units)),
                expected.filter(|numbers| numbers.iter().map(|number| number.scale).all_equal())
            );
        }

        #[test]
        fn a_column_prints_as_each_number_does(
            decimals in 0..9u32,
            parts in prop::collection::vec((-120..999i64, 0..7u32), 0..6),
        ) {
            let units = parts.iter().map(|&(digits, zeros)| digits * 10i64.pow(zeros)).collect_vec();
            let scale = Scale::Exactly(decimals);
            let expected = units.iter().map(|&units| scale.number(units).to_string().into_bytes()).collect_vec();
            let [mut first, mut second] = [vec![1; 99], vec![1; 99]];
            prop_assert_eq!(scale.text_lengths(&units).0, expected.iter().map(Vec::len).sum::<usize>());
            prop_assert!(expected.iter().all(|text| text.len() <= scale.text_lengths(&units).1));
            prop_assert_eq!(&scale.print_column(&units, &mut first), &expected);
            prop_assert_eq!(&Plain::print_column(&scale.numbers(&units), &mut second), &expected);
        }
    }
}
