//! Reads a column of short whole numbers, the commonest kind both among values and among keys.

use super::plain::{EACH, value_of_digits};
use crate::os::simd::{first_8_and_beyond, widest};

const LANES: usize = 64;

/// The number in each text, if each has 1 to 8 digits and is what that number prints as.
pub fn whole_numbers(texts: &[&[u8]]) -> Option<Vec<i64>> {
    if !texts.iter().take(2).all(|text| text.len() <= 8 && text.iter().all(u8::is_ascii_digit)) {
        return None;
    }
    let mut numbers = Vec::with_capacity(texts.len());
    if append_single_digits(texts, &mut numbers, i64::from) {
        return Some(numbers);
    }
    numbers.clear();
    widest(
        #[inline(always)]
        |_| {
            let (mut words, mut lengths) = ([0; LANES], [0; LANES]);
            for texts in texts.chunks(LANES) {
                for ((word, length), text) in words.iter_mut().zip(&mut lengths).zip(texts) {
                    (*word, *length) = (first_8_and_beyond(text), text.len() as u64);
                }
                // This loop has no branch, so that it takes several numbers at a time.
                let mut faults = 0;
                for (word, &length) in words[..texts.len()].iter_mut().zip(&lengths) {
                    let digits = *word ^ (EACH * 0x30);
                    faults |= length.wrapping_sub(1) & !7 | u64::from((digits & 0xff == 0) & (length != 1));
                    let digits = digits << (length.wrapping_mul(8).wrapping_neg() & 63);
                    faults |= (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
                    *word = value_of_digits(digits);
                }
                if faults != 0 {
                    return None;
                }
                numbers.extend(words[..texts.len()].iter().map(|&word| word as i64));
            }
            Some(numbers)
        },
    )
}

/// Returns whether each text is one digit, as counting is the commonest sum of all. If not, it may append anything.
#[inline(always)]
pub(super) fn append_single_digits<T>(texts: &[&[u8]], numbers: &mut Vec<T>, number: impl Fn(u8) -> T) -> bool {
    let mut are_digits = texts.iter().take(8).all(|text| text.len() == 1);
    if are_digits {
        numbers.extend(texts.iter().map(|text| {
            let digit = if let [byte] = text { byte.wrapping_sub(b'0') } else { u8::MAX };
            are_digits &= digit < 10;
            number(digit)
        }));
    }
    are_digits
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn only_texts_that_print_the_same_are_read(
            mut texts in prop::collection::vec("0|[1-9][0-9]{0,7}", 0..150),
            stranger in prop::option::of((0..150usize, "[-0-9./:é]{0,3}|[0-9]{7,10}")),
        ) {
            if let Some((index, text)) = stranger {
                texts.insert(index % (texts.len() + 1), text);
            }
            let number = |text: &String| text.parse().ok().filter(|it: &i64| (0..100_000_000).contains(it) && it.to_string() == *text);
            let expected: Option<Vec<_>> = texts.iter().map(number).collect();
            prop_assert_eq!(whole_numbers(&texts.iter().map(String::as_bytes).collect_vec()), expected);
        }
    }
}
