//! What is sorted in a record's place.

use crate::os::simd::first_16;

/// Key bytes in an entry.
pub const PREFIX_BYTES: usize = 11;

/// Stands for one record. From the top: a prefix of its key, a byte that says how much of that is
/// real or that more follows, and a place by which its owner finds it. Places rise in input order,
/// so entries compare as their records do, as far as the prefix tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u128);

impl Entry {
    /// `key` is what follows the bytes that all keys of the sort share.
    #[inline(always)]
    pub fn new(key: &[u8], place: u32) -> Self {
        let tail = (key.len().min(PREFIX_BYTES + 1) as u64) << 32 | u64::from(place);
        Self(u128::from_be_bytes(first_16(key)) & !0 << 40 | u128::from(tail))
    }

    /// Counts the first byte from `least`. Neighbouring bytes may differ in many bits, and small numbers do in few.
    #[inline(always)]
    pub fn counted_from(self, least: u8) -> Self {
        Self(self.0 - (u128::from(least) << 120))
    }

    #[inline(always)]
    pub fn place(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.0
    }

    /// All but the place.
    #[inline(always)]
    pub fn prefix(self) -> u128 {
        self.0 & !0 << 32
    }

    pub fn key_goes_on(self) -> bool {
        usize::from((self.0 >> 32) as u8) > PREFIX_BYTES
    }
}
