//! Makes numbers out of a batch of values without printing them.

use std::hint::select_unpredictable;

use super::meaning::{Meaning, narrowed, signed};
use crate::decimal::Plain;
use crate::os::simd::widest;

/// Any decimal of this many digits is the shortest one for the double that is nearest to it.
const EXACT_DIGITS: usize = 15;
const POWERS: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
/// Adding this rounds a smaller number to a whole one, and leaves that in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// The units of a [`Plain`] have at most 18 digits, and so does its fraction.
const PLAIN_DIGITS: u32 = 18;

#[derive(Default)]
pub struct Numbers {
    pub batch: Vec<Plain>,
    /// The decimals that were enough for the doubles of the last batch.
    scale: usize,
}

impl Numbers {
    /// Whether [`read`](Self::read) can succeed for values of this meaning and width.
    pub fn suit(meaning: Meaning, width: Option<usize>) -> bool {
        match meaning {
            Meaning::Scaled(scale) | Meaning::WideDecimal(scale) => scale < PLAIN_DIGITS && width.is_some(),
            other => other == Meaning::Float && width == Some(8),
        }
    }

    /// Makes the batch out of `values`, unless one of them is no [`Plain`].
    pub fn read(&mut self, meaning: Meaning, values: &[u8], width: usize) -> bool {
        self.batch.clear();
        match (meaning, width) {
            (Meaning::Scaled(scale), 4) => self.extend(values.as_chunks::<4>().0.iter().map(|it| signed(it)), scale),
            (Meaning::Scaled(scale), _) => self.extend(values.as_chunks::<8>().0.iter().map(|it| signed(it)), scale),
            (Meaning::WideDecimal(scale), _) => {
                self.extend(values.chunks_exact(width).map(|value| narrowed(value).unwrap_or(i64::MAX)), scale)
            }
            _ => self.read_doubles(values.as_chunks().0),
        }
    }

    #[inline(always)]
    fn extend(&mut self, units: impl Iterator<Item = i64>, scale: u32) -> bool {
        let mut bits = 0;
        self.batch.extend(units.map(|units| {
            bits |= units.unsigned_abs();
            Plain { units, scale }
        }));
        bits < 10u64.pow(PLAIN_DIGITS)
    }

    fn read_doubles(&mut self, values: &[[u8; 8]]) -> bool {
        if self.read_at_scale(values) {
            return true;
        }
        let least_scale = |value| (0..=EXACT_DIGITS).find(|&scale| scaled(f64::from_le_bytes(value), POWERS[scale]).1);
        let Some(scale) = values.iter().try_fold(0, |scale, &value| Some(least_scale(value)?.max(scale))) else {
            return false;
        };
        self.scale = scale;
        self.read_at_scale(values)
    }

    fn read_at_scale(&mut self, values: &[[u8; 8]]) -> bool {
        widest(
            #[inline(always)]
            |_| {
                if self.scale < 8 {
                    self.scale_and_trim(values, [4, 2, 1])
                } else {
                    self.scale_and_trim(values, [8, 4, 2, 1])
                }
            },
        )
    }

    /// Drops up to the sum of `steps` zeros from each number. The loop works on doubles alone and has no branch, so that
    /// it takes several values at a time.
    #[inline(always)]
    fn scale_and_trim<const STEPS: usize>(&mut self, values: &[[u8; 8]], steps: [usize; STEPS]) -> bool {
        const LANES: usize = 64;
        let (power, full_scale) = (POWERS[self.scale], self.scale as f64);
        let (mut all_units, mut scales) = ([0; LANES], [0; LANES]);
        for values in values.chunks(LANES) {
            let mut inexact = 0u64;
            for ((whole_units, whole_scale), &value) in all_units.iter_mut().zip(&mut scales).zip(values) {
                let (mut units, is_exact) = scaled(f64::from_le_bytes(value), power);
                let mut scale = full_scale;
                inexact |= u64::from(!is_exact);
                for zeros in steps {
                    let fewer = rounded(units * POWERS[zeros].recip());
                    let has_zeros = (fewer * POWERS[zeros] == units) & (scale >= zeros as f64);
                    units = select_unpredictable(has_zeros, fewer, units);
                    scale = select_unpredictable(has_zeros, scale - zeros as f64, scale);
                }
                (*whole_units, *whole_scale) = (whole(units), whole(scale));
            }
            if inexact != 0 {
                self.batch.clear();
                return false;
            }
            let plain = |(&units, &scale): (&i64, &i64)| Plain { units, scale: scale as u32 };
            self.batch.extend(all_units[..values.len()].iter().zip(&scales).map(plain));
        }
        true
    }
}

#[inline(always)]
fn rounded(number: f64) -> f64 {
    number + ROUNDER - ROUNDER
}

#[inline(always)]
fn whole(number: f64) -> i64 {
    (number + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// The units of `value` at the scale of `power`, and whether they are a short decimal that stands for it.
#[inline(always)]
fn scaled(value: f64, power: f64) -> (f64, bool) {
    let units = rounded(value * power);
    (units, (units / power == value) & (units.abs() < POWERS[EXACT_DIGITS]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decimal::Decimal;

    #[test]
    fn a_double_becomes_the_number_that_it_is_printed_as() {
        let (mut random, mut numbers, mut taken) = (fastrand::Rng::with_seed(1), Numbers::default(), 0);
        for _ in 0..20_000 {
            let mut double = || {
                let (digits, decimals) = (random.u32(0..18), random.usize(0..18));
                format!("{}e-{decimals}", random.i64(..) % 10i64.pow(digits)).parse::<f64>().unwrap()
            };
            let doubles = [double(), double()];
            if numbers.read(Meaning::Float, doubles.map(f64::to_le_bytes).as_flattened(), 8) {
                taken += 1;
                for (double, &Plain { units, scale }) in doubles.iter().zip(&numbers.batch) {
                    let mut printed = Vec::new();
                    Meaning::Float.print(&double.to_le_bytes(), &mut printed);
                    assert_eq!(Decimal::Small { units, scale }.to_string().as_bytes(), printed, "{double}");
                    assert_eq!(double.to_string().as_bytes(), printed);
                }
            }
        }
        assert!(taken > 5000, "{taken}");
    }
}
