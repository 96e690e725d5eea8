//! What each vector operation means, in plain Rust. Other processors use these, and tests compare with them.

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

    /// Sets the bits that have an odd number of set bits at or below them. Of quotes, this gives what they enclose.
    #[inline(always)]
    pub fn prefix_xor(self, mask: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(mask, |mask, shift| mask ^ mask << shift)
    }

    /// Lists `base + i` for each set bit `i`, and returns how many there are. The rest of `out` may change too.
    #[inline(always)]
    pub fn positions(self, mut mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
        let count = mask.count_ones() as usize;
        // A few too many cost less than a branch for each.
        for group in out.as_chunks_mut::<8>().0 {
            for position in group {
                *position = base.wrapping_add(mask.trailing_zeros() as u16);
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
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

pub fn first_16(bytes: &[u8]) -> [u8; 16] {
    let mut padded = [0; 16];
    let length = bytes.len().min(16);
    padded[..length].copy_from_slice(&bytes[..length]);
    padded
}

pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.extend_from_slice(bytes);
}

pub fn prefetch<T>(_: *const T) {}
