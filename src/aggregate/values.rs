//! The values of neighbouring records, parsed once for all the operations that read them.

use std::borrow::Cow;

use crate::decimal::{Decimal, Plain};

/// Either texts or numbers.
#[derive(Default)]
pub struct Values<'a> {
    pub texts: Cow<'a, [&'a [u8]]>,
    pub plain: Cow<'a, [Plain]>,
    /// The numbers that are not plain. Each stands in `plain` as a missing one, whose units count from 1 into this.
    unusual: Vec<Decimal>,
    /// For the texts that are dates or times, which stand in `plain` as missing numbers. Empty if none is.
    instants: Vec<Option<i128>>,
}

impl Values<'_> {
    pub fn clear(&mut self) {
        self.texts.to_mut().clear();
        self.plain.to_mut().clear();
        self.unusual.clear();
        self.instants.clear();
    }

    pub fn set_instant(&mut self, index: usize, instant: i128) {
        self.instants.resize(self.texts.len(), None);
        self.instants[index] = Some(instant);
    }

    #[inline(always)]
    pub fn instant(&self, index: usize) -> Option<i128> {
        *self.instants.get(index)?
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
        let plain = self.plain[index];
        let unusual = || self.unusual.get((plain.units as usize).checked_sub(1)?).map(Cow::Borrowed);
        plain.to_decimal().map(Cow::Owned).or_else(unusual)
    }
}
