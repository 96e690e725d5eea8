//! The values of neighbouring records, parsed once for all the operations that read them.

use std::borrow::Cow;

use crate::decimal::Decimal;

/// The usual kind of number, `units / 10^scale`, in a form that a tight loop can use.
#[derive(Clone, Copy)]
pub struct Plain {
    pub units: i64,
    pub scale: u32,
}

impl Plain {
    /// Stands in for any other value. No number has this scale, so no short cut takes it.
    pub const UNUSUAL: Self = Self { units: 0, scale: u32::MAX };
}

/// Either texts or numbers.
#[derive(Default)]
pub struct Values<'a> {
    pub texts: Vec<&'a [u8]>,
    pub plain: Vec<Plain>,
    /// The numbers that are not plain, by the units of their stand-ins; `None` for a missing value.
    unusual: Vec<Option<Decimal>>,
}

impl Values<'_> {
    pub fn clear(&mut self) {
        self.texts.clear();
        self.plain.clear();
        self.unusual.clear();
    }

    pub fn push_unusual(&mut self, number: Option<Decimal>) {
        self.plain.push(Plain { units: self.unusual.len() as i64, ..Plain::UNUSUAL });
        self.unusual.push(number);
    }

    /// `None` for a missing value.
    #[inline(always)]
    pub fn number(&self, index: usize) -> Option<Cow<'_, Decimal>> {
        match self.plain[index] {
            Plain { units, scale: u32::MAX } => self.unusual[units as usize].as_ref().map(Cow::Borrowed),
            Plain { units, scale } => Some(Cow::Owned(Decimal::Small { units, scale })),
        }
    }
}
