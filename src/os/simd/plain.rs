//! What each vector operation means, in plain Rust. Other processors use these, and tests compare with them.

use super::ByteSet;

/// The places of the set bits of each byte, and then zeros.
pub static SET_BITS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut count) = (byte as u8, 0);
        while rest != 0 {
            table[byte][count] = rest.trailing_zeros() as u16;
            rest &= rest - 1;
            count += 1;
        }
        byte += 1;
    }
    table
};

#[derive(Clone, Copy, Debug)]
pub struct Vectors;

impl Vectors {
    pub const BASELINE: Self = Self;

    pub fn detect() -> Self {
        Self
    }

    pub fn available() -> Vec<Self> {
        vec![Self]
    }

    pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        work(self)
    }

    /// A mask with bit `i` set where `chunk[i]` is one of `wanted`.
    pub fn matches<const N: usize>(self, chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
        chunk.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(wanted.contains(byte)))
    }

    /// A mask with bit `i` set where `lane[i]` is in `set`.
    pub fn members(self, lane: [u8; 32], set: &ByteSet) -> u32 {
        lane.iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(set.contains(byte)))
    }

    /// Sets the bits that have an odd number of set bits at or below them. Of quotes, this gives what they enclose.
    #[inline(always)]
    pub fn prefix_xor(self, mask: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |mask, shift| mask ^ mask << shift)
    }

    /// Lists `base + i` for each set bit `i`, and returns how many there are. The rest of `out` may change too.
    #[inline(always)]
    pub fn positions(self, mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
        // A table lists each byte's bits at once, so the steps are the same for any mask.
        let mut count = 0;
        for index in 0..8 {
            let byte = usize::from((mask >> (8 * index)) as u8);
            let first = base.wrapping_add(8 * index);
            for (position, bit) in out[count.min(56)..][..8].iter_mut().zip(SET_BITS[byte]) {
                *position = first.wrapping_add(bit);
            }
            count += byte.count_ones() as usize;
        }
        count
    }

    /// A short cut that may decline: the units and the scale that `Plain::parse` finds in each text.
    #[inline(always)]
    pub fn four_numbers(self, _: &[&[u8]; 4]) -> Option<[[i64; 2]; 4]> {
        None
    }
}

pub fn matches_16<const N: usize>(lane: [u8; 16], wanted: [u8; N]) -> u16 {
    lane.iter().rev().fold(0, |mask, byte| mask << 1 | u16::from(wanted.contains(byte)))
}

/// A mask with bit `i` set where these `bits` of `words[i]` are those of `wanted`.
pub fn matches_4(words: [u32; 4], bits: u32, wanted: u32) -> u32 {
    words.iter().rev().fold(0, |mask, word| mask << 1 | u32::from((word ^ wanted) & bits == 0))
}

pub fn first_8_and_beyond(bytes: &[u8]) -> u64 {
    u128::from_le_bytes(first_16(bytes)) as u64
}

pub fn first_16(bytes: &[u8]) -> [u8; 16] {
    let mut padded = [0; 16];
    let length = bytes.len().min(16);
    padded[..length].copy_from_slice(&bytes[..length]);
    padded
}

pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.extend_from_slice(bytes);
}

pub fn append_rows<'a, const N: usize>(
    out: &mut Vec<u8>,
    rows: impl Iterator<Item = [&'a [u8]; N]>,
    ends: [Option<u8>; N],
) {
    rows.for_each(|parts| parts.iter().zip(&ends).for_each(|(part, end)| out.extend(part.iter().chain(end))));
}

pub fn append_each(out: &mut Vec<u8>, texts: &[&[u8]], ending: &[u8]) {
    texts.iter().for_each(|text| out.extend(text.iter().chain(ending)));
}

pub fn join<'o>(columns: &[&[&[u8]]], rows: usize, out: &'o mut Vec<u8>) -> Vec<&'o [u8]> {
    let mut places = Vec::new();
    out.clear();
    for row in 0..rows {
        let start = out.len();
        columns.iter().for_each(|texts| out.extend(texts[row].iter().chain(b"\t")));
        places.push(start..out.len() - 1);
    }
    places.into_iter().map(|place| &out[place]).collect()
}

pub fn prefetch<T>(_: *const T) {}
