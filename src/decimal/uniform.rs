//! Columns of numbers that share one scale, so that a loop sees only their units.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::{Decimal, POWERS_OF_TEN, Plain, short};
use crate::os::simd::widest;

/// Any decimal of this many digits is the shortest one for the double that is nearest to it.
pub const EXACT_DIGITS: usize = 15;
const POWERS: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// Adding this rounds a smaller number to a whole one, and leaves that in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// No number of the column is missing.
#[derive(Debug)]
pub struct Uniform<'a> {
    pub units: Cow<'a, [i64]>,
    pub scale: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Each number has just this many decimals.
    Exactly(u32),
    /// Zeros at the end are no part of a number. The units have at most [`EXACT_DIGITS`].
    AtMost(u32),
}

impl Scale {
    #[inline(always)]
    pub fn decimals(self) -> u32 {
        let (Self::Exactly(decimals) | Self::AtMost(decimals)) = self;
        decimals
    }

    /// The number with all the decimals that the column has room for.
    #[inline(always)]
    pub fn padded(self, units: i64) -> Plain {
        Plain { units, scale: self.decimals() }
    }

    pub fn number(self, units: i64) -> Decimal {
        match self {
            Self::Exactly(scale) => Decimal::Small { units, scale },
            Self::AtMost(scale) => Decimal::Small { units, scale }.trimmed(),
        }
    }

    /// Each [`number`](Self::number).
    pub fn numbers(self, units: &[i64]) -> Vec<Plain> {
        match self {
            Self::Exactly(_) => units.iter().map(|&units| self.padded(units)).collect(),
            Self::AtMost(scale) => widest(
                #[inline(always)]
                |_| if scale < 8 { trimmed(units, scale, [4, 2, 1]) } else { trimmed(units, scale, [8, 4, 2, 1]) },
            ),
        }
    }

    /// The text of each number, which is printed into `buffer`.
    pub fn print_column<'b>(self, units: &[i64], buffer: &'b mut Vec<u8>) -> Vec<&'b [u8]> {
        match self {
            Self::Exactly(scale) if let Some(point) = short::print(units.iter().copied(), scale, buffer) => {
                short::printed(buffer, point)
            }
            _ => Plain::print_uneven(&self.numbers(units), buffer),
        }
    }

    /// The sum of the lengths of the [`padded`](Self::padded) numbers' texts, and a length that none exceeds.
    pub fn text_lengths(self, units: &[i64]) -> (usize, usize) {
        widest(
            #[inline(always)]
            |_| {
                let greatest = magnitude(units.iter().copied()) + 1;
                let (shortest, minuses) = (self.padded(0).text_length(), units.iter().filter(|&&it| it < 0).count());
                let (mut sum, mut longest) = (units.len() * shortest + minuses, shortest + 1);
                for &power in POWERS_OF_TEN.iter().skip(self.decimals() as usize + 1) {
                    if power as u64 <= greatest {
                        sum += units.iter().map(|it| usize::from(it.unsigned_abs() >= power as u64)).sum::<usize>();
                        longest += 1;
                    }
                }
                (sum, longest)
            },
        )
    }

    /// The float nearest to each number, if they are short enough for one division to give that.
    #[inline(always)]
    pub fn floats(self, units: &[i64]) -> Option<impl Iterator<Item = f64>> {
        let power = *POWERS.get(self.decimals() as usize)?;
        (magnitude(units.iter().copied()) < 1 << 51).then(|| units.iter().map(move |&units| float(units) / power))
    }

    /// Fills `units` with those of the shortest decimals that stand for `doubles`, if all are at most this long.
    #[inline(always)]
    pub fn fit(decimals: usize, doubles: &[[u8; 8]], units: &mut [i64]) -> Option<Self> {
        let (power, mut inexact) = (POWERS[decimals], 0);
        for (units, &double) in units.iter_mut().zip(doubles) {
            let double = f64::from_le_bytes(double);
            let scaled = rounded(double * power);
            inexact |= u64::from(!((scaled / power == double) & (scaled.abs() < POWERS[EXACT_DIGITS])));
            *units = whole(scaled);
        }
        (inexact == 0).then_some(if decimals == 0 { Self::Exactly(0) } else { Self::AtMost(decimals as u32) })
    }
}

/// None of the `units` is further from zero than one more than this.
#[inline(always)]
pub fn magnitude(units: impl Iterator<Item = i64>) -> u64 {
    // Bits of a negative number that differ from its sign are those that differ from a neighbour, or lower ones.
    let changes = units.fold(0, |bits, units| bits | (units ^ units << 1) as u64);
    (u64::MAX >> 1).checked_shr(changes.leading_zeros()).unwrap_or(0)
}

/// Drops up to the sum of `steps` zeros from each number. The loop works on doubles alone and has no branch, so that it
/// takes several values at a time.
#[inline(always)]
fn trimmed<const STEPS: usize>(units: &[i64], scale: u32, steps: [usize; STEPS]) -> Vec<Plain> {
    const LANES: usize = 64;
    let (mut numbers, full_scale) = (Vec::with_capacity(units.len()), f64::from(scale));
    let (mut all_units, mut scales) = ([0; LANES], [0; LANES]);
    for padded in units.chunks(LANES) {
        for ((whole_units, whole_scale), &units) in all_units.iter_mut().zip(&mut scales).zip(padded) {
            let (mut units, mut scale) = (float(units), full_scale);
            for zeros in steps {
                let fewer = rounded(units * POWERS[zeros].recip());
                let has_zeros = (fewer * POWERS[zeros] == units) & (scale >= zeros as f64);
                units = select_unpredictable(has_zeros, fewer, units);
                scale = select_unpredictable(has_zeros, scale - zeros as f64, scale);
            }
            (*whole_units, *whole_scale) = (whole(units), whole(scale));
        }
        let plain = |(&units, &scale): (&i64, &i64)| Plain { units, scale: scale as u32 };
        numbers.extend(all_units[..padded.len()].iter().zip(&scales).map(plain));
    }
    numbers
}

#[inline(always)]
fn rounded(number: f64) -> f64 {
    number + ROUNDER - ROUNDER
}

#[inline(always)]
fn whole(number: f64) -> i64 {
    (number + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

#[inline(always)]
fn float(whole: i64) -> f64 {
    f64::from_bits(ROUNDER.to_bits().wrapping_add(whole as u64)) - ROUNDER
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_column_gives_what_each_number_does(parts in prop::collection::vec((-999..999i64, 0..13u32), 0..150), decimals in 0..=15u32) {
            let units: Vec<_> = parts.iter().map(|&(digits, zeros)| digits * 10i64.pow(zeros)).collect();
            for scale in [Scale::Exactly(decimals), Scale::AtMost(decimals)] {
                let numbers = units.iter().map(|&units| Plain::from_decimal(&scale.number(units)).unwrap());
                prop_assert!(numbers.clone().eq(scale.numbers(&units)));
                prop_assert!(numbers.map(Plain::to_f64).eq(scale.floats(&units).unwrap().map(Some)));
            }
        }

        #[test]
        fn the_magnitude_is_a_close_bound(units: [i64; 2], shifts in [0..64u32, 0..64u32]) {
            let units = [units[0] >> shifts[0], units[1] >> shifts[1]];
            let greatest = u128::from(units[0].unsigned_abs().max(units[1].unsigned_abs()));
            prop_assert!((greatest..=2 * greatest + 1).contains(&(u128::from(magnitude(units.into_iter())) + 1)));
        }
    }
}
