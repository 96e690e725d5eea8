//! SSE2, which every x86-64 has, and AVX2 or AVX-512 where the processor has those.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;

use super::{ByteSet, plain, x86_numbers};

/// Proof that this processor has a set of instructions. The operations are those of [`plain::Vectors`].
#[derive(Clone, Copy, Debug)]
pub struct Vectors(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Sse2,
    Avx2,
    Avx512,
}

/// Defines a test for some features and a function that is compiled with them, from one list.
macro_rules! level {
    ($level:ident, $has:ident, $run:ident, $($feature:tt)*) => {
        fn $has() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }

        $(#[target_feature(enable = $feature)])*
        fn $run<R>(work: impl FnOnce(Vectors) -> R) -> R {
            work(Vectors(Level::$level))
        }
    };
}

level!(Avx2, has_avx2, run_avx2, "avx2" "bmi1" "bmi2" "lzcnt" "popcnt" "pclmulqdq");
level!(
    Avx512, has_avx512, run_avx512,
    "avx2" "bmi1" "bmi2" "lzcnt" "popcnt" "pclmulqdq" "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "avx512vbmi2"
);

impl Vectors {
    pub const BASELINE: Self = Self(Level::Sse2);

    #[inline]
    pub fn detect() -> Self {
        static BEST: LazyLock<Vectors> = LazyLock::new(|| Vectors::available().pop().unwrap_or(Vectors::BASELINE));
        *BEST
    }

    /// The best comes last.
    pub fn available() -> Vec<Self> {
        let levels = [(Level::Sse2, true), (Level::Avx2, has_avx2()), (Level::Avx512, has_avx512())];
        levels.into_iter().filter_map(|(level, is_there)| is_there.then_some(Self(level))).collect()
    }

    /// Each arm hands `work` a constant, so that the matches below cost nothing.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce(Self) -> R) -> R {
        // SAFETY: a level is only ever made for a processor that has its features.
        match self.0 {
            Level::Sse2 => work(Self::BASELINE),
            Level::Avx2 => unsafe { run_avx2(work) },
            Level::Avx512 => unsafe { run_avx512(work) },
        }
    }

    #[inline(always)]
    pub fn matches<const N: usize>(self, chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
        let mut mask = 0;
        // SAFETY: the level proves the instructions, and any bytes are a valid vector.
        match self.0 {
            Level::Sse2 => {
                for &lane in chunk.as_chunks().0.iter().rev() {
                    mask = mask << 16 | u64::from(matches_16(lane, wanted));
                }
            }
            Level::Avx2 => unsafe {
                for lane in transmute::<[u8; 64], [__m256i; 2]>(*chunk).into_iter().rev() {
                    let mut hits = _mm256_setzero_si256();
                    for byte in wanted {
                        hits = _mm256_or_si256(hits, _mm256_cmpeq_epi8(lane, _mm256_set1_epi8(byte as i8)));
                    }
                    mask = mask << 32 | u64::from(_mm256_movemask_epi8(hits) as u32);
                }
            },
            Level::Avx512 => unsafe {
                for byte in wanted {
                    mask |=
                        _mm512_cmpeq_epi8_mask(transmute::<[u8; 64], __m512i>(*chunk), _mm512_set1_epi8(byte as i8));
                }
            },
        }
        mask
    }

    #[inline(always)]
    pub fn members(self, lane: [u8; 32], set: &ByteSet) -> u32 {
        if self.0 == Level::Sse2 {
            return plain::Vectors.members(lane, set);
        }
        // SAFETY: both higher levels have AVX2, and any bytes are a valid vector.
        unsafe {
            let lane: __m256i = transmute(lane);
            let [low, high] = transmute::<[u8; 32], [__m128i; 2]>(set.0);
            // A shuffle gives zero for a byte whose top bit is set.
            let entries = _mm256_or_si256(
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(low), lane),
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(high), _mm256_xor_si256(lane, _mm256_set1_epi8(-128))),
            );
            let upper_halves = _mm256_and_si256(_mm256_srli_epi16::<4>(lane), _mm256_set1_epi8(7));
            let bits = _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64), upper_halves);
            _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(entries, bits), bits)) as u32
        }
    }

    #[inline(always)]
    pub fn prefix_xor(self, mask: u64) -> u64 {
        if self.0 == Level::Sse2 {
            return plain::Vectors.prefix_xor(mask);
        }
        // SAFETY: both higher levels have the carry-less multiply.
        unsafe {
            _mm_cvtsi128_si64(_mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(mask as i64), _mm_set1_epi8(-1))) as u64
        }
    }

    #[inline(always)]
    pub fn positions(self, mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
        const COUNTING: [u8; 64] = {
            let (mut bytes, mut index) = ([0; 64], 0);
            while index < 64 {
                bytes[index] = index as u8;
                index += 1;
            }
            bytes
        };
        if self.0 != Level::Avx512 {
            return positions_by_table(mask, base, out);
        }
        let count = mask.count_ones() as usize;
        // SAFETY: the level proves the instructions, and each store fills one half of `out`.
        unsafe {
            let offsets = _mm512_maskz_compress_epi8(mask, transmute::<[u8; 64], __m512i>(COUNTING));
            let base = _mm512_set1_epi16(base as i16);
            let first = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(offsets));
            _mm512_storeu_si512(out.as_mut_ptr().cast(), _mm512_add_epi16(first, base));
            if count > 32 {
                let second = _mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64::<1>(offsets));
                _mm512_storeu_si512(out[32..].as_mut_ptr().cast(), _mm512_add_epi16(second, base));
            }
        }
        count
    }

    #[inline(always)]
    pub fn four_numbers(self, texts: &[&[u8]; 4]) -> Option<[[i64; 2]; 4]> {
        let [a, b, c, d] = [texts[0].len(), texts[1].len(), texts[2].len(), texts[3].len()];
        // SAFETY: the level proves the instructions, and each text has 1 to 16 bytes.
        match self.0 {
            _ if a.wrapping_sub(1) | b.wrapping_sub(1) | c.wrapping_sub(1) | d.wrapping_sub(1) > 15 => None,
            Level::Sse2 => None,
            Level::Avx2 => unsafe { x86_numbers::by_avx2(texts) },
            Level::Avx512 => unsafe { x86_numbers::by_avx512(texts) },
        }
    }
}

/// The plain way, in half of the instructions that the compiler finds for it.
#[inline(always)]
fn positions_by_table(mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
    let mut count = 0;
    // SAFETY: every x86-64 has SSE2. Seven bytes have at most 56 set bits, so each store ends within `out`.
    unsafe {
        let mut first = _mm_set1_epi16(base as i16);
        for byte in mask.to_le_bytes() {
            let bits = transmute::<[u16; 8], __m128i>(plain::SET_BITS[usize::from(byte)]);
            _mm_storeu_si128(out.as_mut_ptr().add(count).cast(), _mm_add_epi16(first, bits));
            first = _mm_add_epi16(first, _mm_set1_epi16(8));
            count += u32::from(byte).count_ones() as usize;
        }
    }
    count
}

#[inline(always)]
pub fn matches_16<const N: usize>(lane: [u8; 16], wanted: [u8; N]) -> u16 {
    // SAFETY: every x86-64 has SSE2, and any 16 bytes are a valid vector.
    unsafe {
        let lane: __m128i = transmute(lane);
        let mut hits = _mm_setzero_si128();
        for byte in wanted {
            hits = _mm_or_si128(hits, _mm_cmpeq_epi8(lane, _mm_set1_epi8(byte as i8)));
        }
        _mm_movemask_epi8(hits) as u16
    }
}

#[inline(always)]
pub fn matches_4(words: [u32; 4], bits: u32, wanted: u32) -> u32 {
    // SAFETY: every x86-64 has SSE2, and any 16 bytes are a valid vector.
    unsafe {
        let differences = _mm_xor_si128(transmute::<[u32; 4], __m128i>(words), _mm_set1_epi32(wanted as i32));
        let hits = _mm_cmpeq_epi32(_mm_and_si128(differences, _mm_set1_epi32(bits as i32)), _mm_setzero_si128());
        _mm_movemask_ps(_mm_castsi128_ps(hits)) as u32
    }
}

/// Loads 16 bytes, some of which may lie beyond any Rust object; hence the assembly.
///
/// # Safety
/// The bytes must be in a readable page, and those beyond the object must be discarded.
#[inline(always)]
unsafe fn load_16(address: *const u8) -> __m128i {
    let lane;
    unsafe {
        asm!("movdqu {}, [{}]", out(xmm_reg) lane, in(reg) address, options(pure, readonly, nostack, preserves_flags));
    }
    lane
}

/// # Safety
/// As for [`load_16`].
#[inline(always)]
pub unsafe fn load_32(address: *const u8) -> [__m128i; 2] {
    unsafe { [load_16(address), load_16(address.wrapping_add(16))] }
}

/// Loads 16 bytes as words, which take longer to get out of a vector than to load.
///
/// # Safety
/// As for [`load_16`].
#[inline(always)]
pub unsafe fn load_words(address: *const u8) -> (u64, u64) {
    let (low, high);
    unsafe {
        asm!(
            "mov {0}, [{2}]", "mov {1}, [{2} + 8]", out(reg) low, lateout(reg) high, in(reg) address,
            options(pure, readonly, nostack, preserves_flags)
        );
    }
    (low, high)
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
