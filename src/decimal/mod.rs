//! Exact decimal numbers of any size.

mod plain;
mod short;
mod text;
mod uniform;

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};

pub use plain::Plain;
pub use text::{MAX_DIGITS, NotDecimal, is_missing};
pub use uniform::{EXACT_DIGITS, Scale, Uniform, magnitude};

/// With more decimals, no number from 1 on would fit in a word.
pub const MOST_SMALL_DECIMALS: u32 = 18;
const POWERS_OF_TEN: [i64; MOST_SMALL_DECIMALS as usize + 1] = {
    let mut powers = [1; _];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// `units / 10^scale`. The scale is the number of decimals printed: `1.50` equals `1.5` but stays `1.50`.
#[derive(Clone, Debug)]
pub enum Decimal {
    Small { units: i64, scale: u32 },
    Big { units: Box<BigInt>, scale: u32 },
}

use Decimal::{Big, Small};

impl Decimal {
    fn from_wide(units: i128, scale: u32) -> Self {
        i64::try_from(units)
            .map_or_else(|_| Big { units: Box::new(units.into()), scale }, |units| Small { units, scale })
    }

    fn from_big(units: BigInt, scale: u32) -> Self {
        match units.to_i64() {
            Some(units) => Small { units, scale },
            None => Big { units: Box::new(units), scale },
        }
    }

    /// The shortest decimal that reads back as `float`, if that is finite.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::parse(zmij::Buffer::new().format(float).as_bytes()).ok().map(Self::trimmed)
    }

    pub fn scale(&self) -> u32 {
        let (Small { scale, .. } | Big { scale, .. }) = self;
        *scale
    }

    /// Bytes held beyond the value itself.
    pub fn heap_size(&self) -> usize {
        match self {
            Small { .. } => 0,
            Big { units, .. } => 64 + units.bits() as usize / 8,
        }
    }

    /// The units at a `scale` no smaller than this number's, if they are easily had.
    #[inline]
    fn wide_at(&self, scale: u32) -> Option<i128> {
        let Small { units, scale: own } = *self else { return None };
        Some(i128::from(units) * i128::from(*POWERS_OF_TEN.get((scale - own) as usize)?))
    }

    fn big_at(&self, scale: u32) -> BigInt {
        let units = match self {
            Small { units, .. } => BigInt::from(*units),
            Big { units, .. } => BigInt::clone(units),
        };
        if scale == self.scale() { units } else { units * power_of_ten(scale - self.scale()) }
    }

    /// Pads with zeros to at least `scale` decimals.
    #[inline]
    pub fn widen(&mut self, scale: u32) {
        if scale > self.scale() {
            *self += &Small { units: 0, scale };
        }
    }

    /// Without zeros at the end of the fraction.
    pub fn trimmed(self) -> Self {
        if let Small { mut units, mut scale } = self {
            while scale > 0 && units % 10 == 0 {
                (units, scale) = (units / 10, scale - 1);
            }
            return Small { units, scale };
        }
        let zeros = self.to_string().bytes().rev().take_while(|&digit| digit == b'0').count();
        self.round(self.scale().saturating_sub(zeros as u32))
    }

    /// With exactly `decimals` decimals; halves go away from zero.
    pub fn round(&self, decimals: u32) -> Self {
        self.cut(
            decimals,
            |units, step| (units + units.signum() * (step / 2)) / step,
            |units, step| (&units + units.signum() * (&step / 2)) / step,
        )
    }

    /// The greatest whole number that is not above this one.
    pub fn floor(&self) -> Self {
        self.cut(0, i128::div_euclid, |units, step| num_traits::Euclid::div_euclid(&units, &step))
    }

    fn cut(&self, decimals: u32, small: fn(i128, i128) -> i128, big: fn(BigInt, BigInt) -> BigInt) -> Self {
        let scale = self.scale().max(decimals);
        match (self.wide_at(scale), POWERS_OF_TEN.get((scale - decimals) as usize)) {
            (Some(units), Some(&step)) => Self::from_wide(small(units, step.into()), decimals),
            _ => Self::from_big(big(self.big_at(scale), power_of_ten(scale - decimals)), decimals),
        }
    }

    pub fn abs(&self) -> Self {
        if *self < Self::from(0) { -self } else { self.clone() }
    }

    /// What is left after taking away `divisor` a whole number of times, with this number's sign. `None` for zero.
    pub fn remainder(&self, divisor: &Self) -> Option<Self> {
        let scale = self.scale().max(divisor.scale());
        if let (Some(above), Some(below)) = (self.wide_at(scale), divisor.wide_at(scale)) {
            return Some(Self::from_wide(above.checked_rem(below)?, scale));
        }
        let below = divisor.big_at(scale);
        (!below.is_zero()).then(|| Self::from_big(self.big_at(scale) % below, scale))
    }

    /// This number, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.clone().trimmed() {
            Small { units, scale: 0 } => Some(units),
            _ => None,
        }
    }

    pub fn to_f64(&self) -> f64 {
        self.ratio(&Self::from(1))
    }

    /// The `f64` nearest to `self / divisor`; not finite if that is out of range or `divisor` is zero.
    pub fn ratio(&self, divisor: &Self) -> f64 {
        let scale = self.scale().max(divisor.scale());
        let exact = |number: &Self| {
            number.wide_at(scale).filter(|units| units.abs() < 1 << 53).map(|units| units as i64 as f64)
        };
        if let (Some(above), Some(below)) = (exact(self), exact(divisor)) {
            return above / below;
        }
        let (mut above, mut below) = (self.big_at(scale), divisor.big_at(scale));
        if below.is_zero() {
            return f64::NAN;
        }
        // A quotient of some 70 bits, and one more for any remainder, rounds as the true one does.
        let shift = 70 + below.bits() as i64 - above.bits() as i64;
        if shift > 0 {
            above <<= shift
        } else {
            below <<= -shift
        }
        let quotient = (&above / &below).to_i128().unwrap_or_default();
        let rounded = (2 * quotient + quotient.signum() * i128::from(!(above % below).is_zero())) as f64;
        let exponent = (-shift - 1).clamp(-2000, 2000) as i32;
        rounded * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
    }

    /// Adds the units that `units_at` gives for this number's scale, if the sum is small. Returns whether it has.
    #[inline(always)]
    pub fn add_units(&mut self, units_at: impl FnOnce(u32) -> Option<i64>) -> bool {
        let Small { units, scale } = self else { return false };
        units_at(*scale).and_then(|more| units.checked_add(more)).map(|sum| *units = sum).is_some()
    }

    /// Adds `units / 10^scale` without allocating, unless this number has to grow.
    pub fn add_wide(&mut self, units: i128, scale: u32) {
        let factor = self.scale().checked_sub(scale).and_then(|gap| POWERS_OF_TEN.get(gap as usize));
        match (&mut *self, factor.and_then(|&factor| units.checked_mul(factor.into()))) {
            (Big { units: sum, .. }, Some(units)) => **sum += units,
            _ => *self = &*self + &Self::from_wide(units, scale),
        }
    }

    pub fn add_square_of(&mut self, other: &Self) {
        match *other {
            Small { units, scale } => self.add_wide(i128::from(units).pow(2), 2 * scale),
            Big { .. } => *self += &(other * other),
        }
    }

    fn add_slowly(&mut self, other: &Self) {
        match *other {
            Small { units, scale } => self.add_wide(units.into(), scale),
            Big { .. } => *self = &*self + other,
        }
    }

    fn compare_slowly(&self, other: &Self) -> Ordering {
        let scale = self.scale().max(other.scale());
        match (self.wide_at(scale), other.wide_at(scale)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.big_at(scale).cmp(&other.big_at(scale)),
        }
    }
}

fn power_of_ten(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

impl Default for Decimal {
    fn default() -> Self {
        Self::from(0)
    }
}

impl From<i64> for Decimal {
    fn from(units: i64) -> Self {
        Small { units, scale: 0 }
    }
}

impl AddAssign<&Self> for Decimal {
    #[inline(always)]
    fn add_assign(&mut self, other: &Self) {
        if let (Small { units: sum, scale }, Small { units, scale: other_scale }) = (&mut *self, other)
            && scale == other_scale
            && let Some(total) = sum.checked_add(*units)
        {
            *sum = total;
        } else {
            self.add_slowly(other);
        }
    }
}

impl Add for &Decimal {
    type Output = Decimal;

    fn add(self, other: Self) -> Decimal {
        let scale = self.scale().max(other.scale());
        match (self.wide_at(scale), other.wide_at(scale)) {
            (Some(a), Some(b)) => Decimal::from_wide(a + b, scale),
            _ => Decimal::from_big(self.big_at(scale) + other.big_at(scale), scale),
        }
    }
}

impl Neg for &Decimal {
    type Output = Decimal;

    fn neg(self) -> Decimal {
        self * &Decimal::from(-1)
    }
}

impl Sub for &Decimal {
    type Output = Decimal;

    fn sub(self, other: Self) -> Decimal {
        self + &-other
    }
}

impl Mul for &Decimal {
    type Output = Decimal;

    fn mul(self, other: Self) -> Decimal {
        let scale = self.scale() + other.scale();
        match (self, other) {
            (Small { units: a, .. }, Small { units: b, .. }) => {
                Decimal::from_wide(i128::from(*a) * i128::from(*b), scale)
            }
            _ => Decimal::from_big(self.big_at(self.scale()) * other.big_at(other.scale()), scale),
        }
    }
}

impl Ord for Decimal {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Small { units: a, scale }, Small { units: b, scale: other_scale }) if scale == other_scale => a.cmp(b),
            _ => self.compare_slowly(other),
        }
    }
}

impl PartialOrd for Decimal {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn number(text: &str) -> Decimal {
        Decimal::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn arithmetic_is_exact() {
        assert_eq!((&number("0.1") + &number("0.2")).to_string(), "0.3");
        assert_eq!((&number("9223372036854775807") + &number("1")).to_string(), "9223372036854775808");
        assert_eq!((&number("1.5") * &number("-0.02")).to_string(), "-0.030");
        assert_eq!(
            [number("-2.5").round(0), number("2.345").round(2), number("-0.1").floor()].map(|n| n.to_string()),
            ["-3", "2.35", "-1"]
        );
        assert_eq!(number("100000000000000000000000.500").trimmed().to_string(), "100000000000000000000000.5");
    }

    proptest! {
        #[test]
        fn floats_are_correctly_rounded(text in "-?[0-9]{1,30}\\.[0-9]{0,30}e-?[0-9]{1,2}") {
            prop_assert_eq!(number(&text).to_f64(), text.parse::<f64>().unwrap());
        }

        #[test]
        fn a_remainder_is_what_whole_multiples_leave(
            times in "[0-9]{1,30}(e[0-9]{1,3})?",
            divisor in "[1-9][0-9]{0,22}\\.[0-9]{0,22}",
            rest in "0\\.[0-9]{0,25}",
        ) {
            let whole = &(&number(&times) * &number(&divisor)) + &number(&rest);
            prop_assert_eq!(whole.remainder(&number(&divisor)), Some(number(&rest)));
            prop_assert_eq!((-&whole).remainder(&number(&divisor)), Some(-&number(&rest)));
            prop_assert_eq!(whole.remainder(&number("0")), None);
        }

        #[test]
        fn subtraction_undoes_addition(a in "-?[0-9]{1,22}\\.[0-9]{0,22}", b in "-?[0-9]{1,9}\\.[0-9]{0,9}") {
            let mut sum = number(&a);
            sum += &number(&b);
            prop_assert_eq!(&sum - &number(&b), number(&a));
        }
    }
}
