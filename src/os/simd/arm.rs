//! NEON, which every 64-bit ARM processor has.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use super::{ByteSet, plain};

/// The operations are those of [`plain::Vectors`].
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

    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        work(self)
    }

    #[inline(always)]
    pub fn matches<const N: usize>(self, chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
        let lanes = chunk.as_chunks().0;
        gather([hits(lanes[0], wanted), hits(lanes[1], wanted), hits(lanes[2], wanted), hits(lanes[3], wanted)])
    }

    #[inline(always)]
    pub fn members(self, lane: [u8; 32], set: &ByteSet) -> u32 {
        // SAFETY: NEON is always there, and any bytes are valid vectors.
        let [first, second] = unsafe {
            let table = transmute::<[u8; 32], uint8x16x2_t>(set.0);
            transmute::<[u8; 32], [uint8x16_t; 2]>(lane).map(|bytes| {
                let entries =
                    vqtbl2q_u8(table, vsliq_n_u8::<4>(vandq_u8(bytes, vdupq_n_u8(15)), vshrq_n_u8::<7>(bytes)));
                vandq_u8(vtstq_u8(entries, vqtbl1q_u8(place_bits(), vshrq_n_u8::<4>(bytes))), place_bits())
            })
        };
        gather([first, second, first, second]) as u32
    }

    #[inline(always)]
    pub fn prefix_xor(self, mask: u64) -> u64 {
        plain::Vectors.prefix_xor(mask)
    }

    #[inline(always)]
    pub fn positions(self, mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
        plain::Vectors.positions(mask, base, out)
    }

    #[inline(always)]
    pub fn four_numbers(self, _: &[&[u8]; 4]) -> Option<[[i64; 2]; 4]> {
        None
    }
}

/// For each byte that is one of `wanted`, the bit that it has in its byte of a mask.
#[inline(always)]
fn hits<const N: usize>(lane: [u8; 16], wanted: [u8; N]) -> uint8x16_t {
    // SAFETY: NEON is always there, and any 16 bytes are a valid vector.
    unsafe {
        let lane: uint8x16_t = transmute(lane);
        let mut hits = vdupq_n_u8(0);
        for byte in wanted {
            hits = vorrq_u8(hits, vceqq_u8(lane, vdupq_n_u8(byte)));
        }
        vandq_u8(hits, place_bits())
    }
}

/// The eight bits of a byte in turn, twice.
#[inline(always)]
fn place_bits() -> uint8x16_t {
    // SAFETY: NEON is always there.
    unsafe { vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)) }
}

/// NEON has no instruction for a mask, so three rounds of adding neighbours bring each eight bits together.
#[inline(always)]
fn gather([a, b, c, d]: [uint8x16_t; 4]) -> u64 {
    // SAFETY: NEON is always there.
    unsafe {
        let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
    }
}

#[inline(always)]
pub fn matches_16<const N: usize>(lane: [u8; 16], wanted: [u8; N]) -> u16 {
    gather([hits(lane, wanted); 4]) as u16
}

#[inline(always)]
pub fn matches_4(words: [u32; 4], bits: u32, wanted: u32) -> u32 {
    // SAFETY: every such processor has NEON, and any 16 bytes are a valid vector.
    unsafe {
        let [words, weights] = transmute::<[[u32; 4]; 2], [uint32x4_t; 2]>([words, [1, 2, 4, 8]]);
        vaddvq_u32(vbicq_u32(weights, vtstq_u32(veorq_u32(words, vdupq_n_u32(wanted)), vdupq_n_u32(bits))))
    }
}

/// Loads 32 bytes, some of which may lie beyond any Rust object; hence the assembly.
///
/// # Safety
/// The bytes must be in a readable page, and those beyond the object must be discarded.
#[inline(always)]
pub unsafe fn load_32(address: *const u8) -> [uint8x16_t; 2] {
    let (first, second);
    unsafe {
        asm!(
            "ldp {0:q}, {1:q}, [{2}]", out(vreg) first, out(vreg) second, in(reg) address,
            options(pure, readonly, nostack, preserves_flags)
        );
    }
    [first, second]
}

/// Loads 16 bytes as words.
///
/// # Safety
/// As for [`load_32`].
#[inline(always)]
pub unsafe fn load_words(address: *const u8) -> (u64, u64) {
    let (low, high);
    unsafe {
        asm!(
            "ldp {0}, {1}, [{2}]", out(reg) low, out(reg) high, in(reg) address,
            options(pure, readonly, nostack, preserves_flags)
        );
    }
    (low, high)
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags)) }
}
