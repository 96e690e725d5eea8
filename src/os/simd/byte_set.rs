//! Sets of bytes, which are searched for 32 bytes at a time.

use std::ops::{BitOr, Range};

use super::Vectors;

/// A bit for each byte, laid out as vector shuffles need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteSet(pub(super) [u8; 32]);

impl ByteSet {
    pub const ALL: Self = Self([!0; 32]);

    /// The low half of a byte and its top bit choose an entry, and the other three a bit of that.
    fn place(byte: u8) -> (usize, u8) {
        (usize::from(byte & 15 | byte >> 7 << 4), 1 << (byte >> 4 & 7))
    }

    pub fn contains(&self, byte: u8) -> bool {
        let (entry, bit) = Self::place(byte);
        self.0[entry] & bit != 0
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|entry| !entry))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(ours, theirs)| ours & theirs != 0)
    }
}

/// A text that is followed by at least 32 more bytes, so that a whole vector can be loaded from any place in it.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    bytes: &'a [u8],
    length: usize,
    vectors: Vectors,
}

impl<'a> Padded<'a> {
    /// The first `length` of `bytes`. If too few follow them, they are copied to `spare`, unless they are too many.
    #[inline(always)]
    pub fn new(vectors: Vectors, mut bytes: &'a [u8], length: usize, spare: &'a mut Vec<u8>) -> Option<Self> {
        const LONGEST_COPY: usize = 1 << 20;
        if bytes[length..].len() < 32 {
            (length <= LONGEST_COPY).then_some(bytes)?.clone_into(spare);
            spare.extend([0; 32]);
            bytes = spare;
        }
        Some(Self { bytes, length, vectors })
    }

    pub fn end(self) -> usize {
        self.length
    }

    /// The bytes from a place in the text, or from its end. Those beyond the end are anything.
    #[inline(always)]
    pub fn load<const N: usize>(self, at: usize) -> [u8; N] {
        assert!(N <= 32 && at <= self.length);
        // SAFETY: 32 bytes follow the end.
        unsafe { self.bytes.as_ptr().add(at).cast::<[u8; N]>().read() }
    }

    /// A mask of the members of `set` among the 32 bytes that [`load`](Self::load) gives.
    #[inline(always)]
    pub fn members(self, set: &ByteSet, at: usize) -> u32 {
        self.vectors.members(self.load(at), set)
    }

    /// The first of these `places` that has a member of `set`, or else their end.
    #[inline(always)]
    pub fn first_of(self, set: &ByteSet, places: Range<usize>) -> usize {
        let mut at = places.start;
        loop {
            let offset = self.members(set, at).trailing_zeros() as usize;
            at += offset;
            if offset < 32 || at >= places.end {
                return at.min(places.end);
            }
        }
    }

    /// The last of these `places` that has a member of `set`.
    #[inline(always)]
    pub fn last_of(self, set: &ByteSet, mut places: Range<usize>) -> Option<usize> {
        while !places.is_empty() {
            let width = places.len().min(32);
            places.end -= width;
            if let Some(offset) = (self.members(set, places.end) & !0 >> (32 - width)).highest_one() {
                return Some(places.end + offset as usize);
            }
        }
        None
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::default();
        bytes.into_iter().map(Self::place).for_each(|(entry, bit)| set.0[entry] |= bit);
        set
    }
}

impl BitOr for ByteSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|entry| self.0[entry] | other.0[entry]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn searches_equal_those_of_a_list(members in prop::collection::vec(any::<u8>(), 0..30), bytes: Vec<u8>, cuts: [usize; 2]) {
            let set: ByteSet = members.iter().copied().collect();
            let end = cuts[0] % (bytes.len() + 1);
            let places = cuts[1] % (end + 1)..end;
            let is_member = |&place: &usize| members.contains(&bytes[place]);
            let expected = (places.clone().find(is_member).unwrap_or(end), places.clone().rfind(is_member));
            for vectors in Vectors::available() {
                let mut spare = Vec::new();
                let text = Padded::new(vectors, &bytes, end, &mut spare).unwrap();
                prop_assert_eq!((text.first_of(&set, places.clone()), text.last_of(&set, places.clone())), expected);
            }
        }
    }
}
