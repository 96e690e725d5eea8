//! Makes numbers out of a batch of values without printing them.

use super::meaning::{Meaning, narrowed, signed};
use crate::decimal::{EXACT_DIGITS, Scale, magnitude};
use crate::os::simd::widest;

/// The units of a [`Plain`](crate::decimal::Plain) have at most 18 digits, and so does its fraction.
const PLAIN_DIGITS: u32 = 18;

#[derive(Default)]
pub struct Numbers {
    pub units: Vec<i64>,
    /// The decimals that were enough for the doubles of the last batch.
    decimals: usize,
}

impl Numbers {
    /// Whether [`read`](Self::read) can succeed for values of this meaning and width.
    pub fn suit(meaning: Meaning, width: Option<usize>) -> bool {
        match meaning {
            Meaning::Scaled(scale) | Meaning::WideDecimal(scale) => scale < PLAIN_DIGITS && width.is_some(),
            other => other == Meaning::Float && width == Some(8),
        }
    }

    /// Makes the units out of `values` and returns their scale, unless one of them is too long.
    pub fn read(&mut self, meaning: Meaning, values: &[u8], width: usize) -> Option<Scale> {
        match (meaning, width) {
            (Meaning::Scaled(scale), 4) => self.fill(values.as_chunks::<4>().0.iter().map(|it| signed(it)), scale),
            (Meaning::Scaled(scale), _) => self.fill(values.as_chunks::<8>().0.iter().map(|it| signed(it)), scale),
            (Meaning::WideDecimal(scale), _) => {
                self.fill(values.chunks_exact(width).map(|value| narrowed(value).unwrap_or(i64::MAX)), scale)
            }
            _ => self.read_doubles(values.as_chunks().0),
        }
    }

    /// Whether many numbers have every decimal of `scale`. A sum soon has as many then, and takes the units as they are.
    pub fn mostly_fill(&self, scale: Scale) -> bool {
        matches!(scale, Scale::Exactly(_)) || self.units.iter().take(16).filter(|&units| units % 10 != 0).count() >= 8
    }

    #[inline(always)]
    fn fill(&mut self, units: impl Iterator<Item = i64>, scale: u32) -> Option<Scale> {
        self.units.clear();
        self.units.extend(units);
        (magnitude(self.units.iter().copied()) < 10u64.pow(PLAIN_DIGITS)).then_some(Scale::Exactly(scale))
    }

    fn read_doubles(&mut self, values: &[[u8; 8]]) -> Option<Scale> {
        self.read_as_before(values).or_else(|| {
            let least = |value| (0..=EXACT_DIGITS).find(|&decimals| Scale::fit(decimals, &[value], &mut [0]).is_some());
            self.decimals = values.iter().try_fold(0, |most, &value| Some(least(value)?.max(most)))?;
            self.read_as_before(values)
        })
    }

    fn read_as_before(&mut self, values: &[[u8; 8]]) -> Option<Scale> {
        self.units.resize(values.len(), 0);
        widest(
            #[inline(always)]
            |_| Scale::fit(self.decimals, values, &mut self.units),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_becomes_the_number_that_it_is_printed_as() {
        let (mut random, mut numbers, mut taken) = (fastrand::Rng::with_seed(1), Numbers::default(), 0);
        for _ in 0..20_000 {
            let mut double = || {
                let (digits, decimals) = (random.u32(0..18), random.usize(0..18));
                format!("{}e-{decimals}", random.i64(..) % 10i64.pow(digits)).parse::<f64>().unwrap()
            };
            let doubles = [double(), double()];
            if let Some(scale) = numbers.read(Meaning::Float, doubles.map(f64::to_le_bytes).as_flattened(), 8) {
                taken += 1;
                for (double, &units) in doubles.iter().zip(&numbers.units) {
                    let mut printed = Vec::new();
                    Meaning::Float.print(&double.to_le_bytes(), &mut printed);
                    assert_eq!(scale.number(units).to_string().as_bytes(), printed, "{double}");
                    assert_eq!(double.to_string().as_bytes(), printed);
                }
            }
        }
        assert!(taken > 5000, "{taken}");
    }
}
