//! The values of neighbouring records, parsed once for all the operations that read them.

use std::borrow::Cow;

use crate::decimal::{Decimal, Plain, Uniform};
use crate::time::Moment;

/// Either texts or numbers.
#[derive(Default)]
pub struct Values<'a> {
    pub texts: Cow<'a, [&'a [u8]]>,
    pub plain: Cow<'a, [Plain]>,
    /// In place of `plain`.
    pub uniform: Option<Uniform<'a>>,
    /// The numbers that are not plain. Each stands in `plain` as a missing one, whose units count from 1 into this.
    unusual: Vec<Decimal>,
    /// For the texts that are dates or times, which stand in `plain` as missing numbers. Empty if none is.
    moments: Vec<Option<Moment>>,
}

impl Values<'_> {
    pub fn clear(&mut self) {
        self.texts.to_mut().clear();
        self.plain.to_mut().clear();
        self.uniform = None;
        self.unusual.clear();
        self.moments.clear();
    }

    #[inline(always)]
    pub fn set_moment(&mut self, index: usize, moment: Moment) {
        self.moments.resize(self.texts.len(), None);
        self.moments[index] = Some(moment);
    }

    #[inline(always)]
    pub fn moment(&self, index: usize) -> Option<Moment> {
        *self.moments.get(index)?
    }

    /// Replaces the missing number at `index`.
    pub fn set(&mut self, index: usize, number: Decimal) {
        self.plain.to_mut()[index] = Plain::from_decimal(&number).unwrap_or_else(|| {
            self.unusual.push(number);
            Plain { units: self.unusual.len() as i64, ..Plain::MISSING }
        });
    }

    /// `None` for a missing value.
    #[inline(always)]
    pub fn number(&self, index: usize) -> Option<Cow<'_, Decimal>> {
        if let Some(Uniform { units, scale }) = &self.uniform {
            return Some(Cow::Owned(scale.number(units[index])));
        }
        let plain = self.plain[index];
        let unusual = || self.unusual.get((plain.units as usize).checked_sub(1)?).map(Cow::Borrowed);
        plain.to_decimal().map(Cow::Owned).or_else(unusual)
    }
}
