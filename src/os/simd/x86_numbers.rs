//! Reads four short decimals at once. Each goes to the end of 16 bytes of a vector, the digits before its point move up
//! into the point's place, and three rounds of multiplying join neighbouring digits.

use std::arch::asm;
use std::arch::x86_64::*;
use std::hint::select_unpredictable;
use std::mem::transmute;

/// # Safety
/// The processor has AVX-512, and each text has 1 to 16 bytes.
#[inline(always)]
pub unsafe fn by_avx512(texts: &[&[u8]; 4]) -> Option<[[i64; 2]; 4]> {
    // A mask has 16 bits for each text.
    const LOWEST: u64 = 0x0001_0001_0001_0001;
    const HIGHEST: u64 = LOWEST << 15;
    let has_any = |mask: u64| ((((mask & !HIGHEST) + !HIGHEST) | mask) & HIGHEST) >> 15;
    // SAFETY: the caller vouches for the instructions, and a masked load touches only the bytes of its text.
    unsafe {
        // Each text goes to the end of its quarter.
        let mut bytes = _mm512_setzero_si512();
        let (mut filled, mut firsts) = (0, 0);
        for (quarter, text) in texts.iter().enumerate() {
            let start = 16 * (quarter + 1) - text.len();
            let mask = _bzhi_u64(!0, text.len() as u32) << start;
            bytes = _mm512_mask_loadu_epi8(bytes, mask, text.as_ptr().wrapping_sub(start).cast());
            filled |= mask;
            firsts |= 1 << start;
        }
        let values = _mm512_sub_epi8(bytes, _mm512_set1_epi8(b'0' as i8));
        let digits = _mm512_cmplt_epu8_mask(values, _mm512_set1_epi8(10));
        let points = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(b'.' as i8));
        let minuses = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(b'-' as i8)) & firsts;
        let with_point = has_any(points);
        let before_point = points - with_point;
        if (digits | points | minuses) ^ filled | before_point & points | has_any(digits) ^ LOWEST != 0 {
            return None;
        }
        // The digits before a point move up into its place.
        let values = _mm512_maskz_mov_epi8(digits, values);
        let values = _mm512_mask_mov_epi8(values, before_point | points, _mm512_bslli_epi128::<1>(values));
        let pairs = _mm512_maddubs_epi16(values, _mm512_set1_epi16(1 << 8 | 10));
        let fours = _mm512_madd_epi16(pairs, _mm512_set1_epi32(1 << 16 | 100));
        let eights = _mm512_madd_epi16(_mm512_packs_epi32(fours, fours), _mm512_set1_epi32(1 << 16 | 10_000));
        let units =
            _mm512_add_epi64(_mm512_mul_epu32(eights, _mm512_set1_epi64(100_000_000)), _mm512_srli_epi64::<32>(eights));
        let zero = _mm512_setzero_si512();
        let units = _mm512_mask_sub_epi64(units, _pext_u64(has_any(minuses), LOWEST * 3) as u8, zero, units);
        let decimals = (with_point * 0xffff) & !(before_point | points);
        let counts = _mm512_sad_epu8(_mm512_maskz_set1_epi8(decimals, 1), zero);
        let scales = _mm512_add_epi64(counts, _mm512_bslli_epi128::<8>(counts));
        Some(transmute::<__m512i, [[i64; 2]; 4]>(_mm512_mask_mov_epi64(units, 0b1010_1010, scales)))
    }
}

/// # Safety
/// The processor has AVX2, and each text has 1 to 16 bytes.
#[inline(always)]
pub unsafe fn by_avx2(&[a, b, c, d]: &[&[u8]; 4]) -> Option<[[i64; 2]; 4]> {
    unsafe {
        let (first, [of_a, of_b]) = two_by_avx2(a, b)?;
        let (second, [of_c, of_d]) = two_by_avx2(c, d)?;
        let eights = _mm256_madd_epi16(_mm256_packs_epi32(first, second), _mm256_set1_epi32(1 << 16 | 10_000));
        let high = _mm256_mul_epu32(eights, _mm256_set1_epi64x(100_000_000));
        let units = transmute::<__m256i, [i64; 4]>(_mm256_add_epi64(high, _mm256_srli_epi64::<32>(eights)));
        let signed = |text: &[u8], units: i64| select_unpredictable(*text.get_unchecked(0) == b'-', -units, units);
        Some([
            [signed(a, units[0]), of_a],
            [signed(b, units[2]), of_b],
            [signed(c, units[1]), of_c],
            [signed(d, units[3]), of_d],
        ])
    }
}

/// The values of each four digits of two numbers, and their scales.
#[inline(always)]
unsafe fn two_by_avx2(a: &[u8], b: &[u8]) -> Option<(__m256i, [i64; 2])> {
    let [end_a, end_b] = [a.as_ptr_range().end, b.as_ptr_range().end];
    if end_a.addr().wrapping_sub(1) % 4096 < 15 || end_b.addr().wrapping_sub(1) % 4096 < 15 {
        return None;
    }
    // SAFETY: the 16 bytes that end with a text lie in its page, and those before it are discarded.
    unsafe {
        let length_a = a.len() - usize::from(*a.get_unchecked(0) == b'-');
        let length_b = b.len() - usize::from(*b.get_unchecked(0) == b'-');
        let bytes = _mm256_set_m128i(load_before(end_b), load_before(end_a));
        let values = _mm256_and_si256(_mm256_sub_epi8(bytes, _mm256_set1_epi8(b'0' as i8)), last(length_a, length_b));
        let points = _mm256_cmpeq_epi8(values, _mm256_set1_epi8(b'.' as i8 - b'0' as i8));
        let values = _mm256_andnot_si256(points, values);
        let others = _mm256_movemask_epi8(_mm256_adds_epu8(values, _mm256_set1_epi8(127 - 9)));
        let points = _mm256_movemask_epi8(points) as u32;
        let [points_a, points_b] = [points as u16, (points >> 16) as u16];
        let [count_a, count_b] = [points_a.count_ones() as usize, points_b.count_ones() as usize];
        if others != 0 || count_a | count_b > 1 || count_a >= length_a || count_b >= length_b {
            return None;
        }
        // Without a point, all 16 bytes stay where they are.
        let [after_a, after_b] = [points_a.leading_zeros() as usize, points_b.leading_zeros() as usize];
        let values = _mm256_blendv_epi8(_mm256_bslli_epi128::<1>(values), values, last(after_a, after_b));
        let pairs = _mm256_maddubs_epi16(values, _mm256_set1_epi16(1 << 8 | 10));
        Some((_mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100)), [after_a as i64 % 16, after_b as i64 % 16]))
    }
}

/// Selects the last `low` bytes of a vector's lower half, and the last `high` of its upper. Each is at most 16.
#[inline(always)]
unsafe fn last(low: usize, high: usize) -> __m256i {
    static EDGE: [u128; 2] = [0, !0];
    let edge = EDGE.as_ptr().cast::<__m128i>();
    unsafe { _mm256_loadu2_m128i(edge.byte_add(high), edge.byte_add(low)) }
}

/// These bytes may lie before any Rust object; hence the assembly.
#[inline(always)]
unsafe fn load_before(end: *const u8) -> __m128i {
    let lane;
    unsafe {
        asm!("vmovdqu {}, [{} - 16]", out(xmm_reg) lane, in(reg) end, options(pure, readonly, nostack, preserves_flags));
    }
    lane
}
