//! The few operations that need vector instructions, in baseline SSE2, each with a plain twin.
//!
//! Records are mostly short and of uneven length, so `memchr` and `memcpy` spend their time on
//! set-up and mispredicted branches. These work on fixed widths instead.

#[cfg(not(target_arch = "x86_64"))]
pub use plain::*;
#[cfg(target_arch = "x86_64")]
pub use sse2::*;

/// `a == b`, without a call or a branch on the contents for up to 16 bytes.
#[inline(always)]
pub fn equal(a: &[u8], b: &[u8]) -> bool {
    let heads_equal = (a.len() == b.len()) & (first_16(a) == first_16(b));
    if a.len().min(b.len()) > 16 && heads_equal { a[16..] == b[16..] } else { heads_equal }
}

/// `a.cmp(b)`, without a call for up to 16 bytes.
#[inline(always)]
pub fn compare(a: &[u8], b: &[u8]) -> std::cmp::Ordering {
    let [head_a, head_b] = [a, b].map(|bytes| u128::from_be_bytes(first_16(bytes)));
    if a.len().min(b.len()) > 16 && head_a == head_b {
        a[16..].cmp(&b[16..])
    } else {
        (head_a, a.len()).cmp(&(head_b, b.len()))
    }
}

/// `memchr`, without a call for up to 16 bytes.
#[inline(always)]
pub fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    match bytes.len() {
        0 => None,
        length @ ..=16 => Some(matches_16(first_16(bytes), [byte]).trailing_zeros() as usize).filter(|&at| at < length),
        _ => memchr::memchr(byte, bytes),
    }
}

/// A mask with bit `i` set where `chunk[i]` is one of `wanted`.
#[inline(always)]
pub fn matches<const N: usize>(chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
    chunk.as_chunks().0.iter().rev().fold(0, |mask, &lane| mask << 16 | u64::from(matches_16(lane, wanted)))
}

#[cfg_attr(target_arch = "x86_64", allow(dead_code))]
mod plain {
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
}

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::asm;
    use std::arch::x86_64::*;
    use std::mem::transmute;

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

    /// Whether `width` bytes from the start of `bytes` lie in one page, which is then readable.
    #[inline(always)]
    fn may_overread(bytes: &[u8], width: usize) -> bool {
        !bytes.is_empty() && bytes.as_ptr().addr() % 4096 <= 4096 - width
    }

    /// Loads 16 bytes, some of which may lie beyond any Rust object; hence the assembly.
    ///
    /// # Safety
    /// The bytes must be in a readable page, and those beyond the object must be discarded.
    #[inline(always)]
    unsafe fn load(address: *const u8) -> __m128i {
        let lane;
        unsafe {
            asm!("movdqu {}, [{}]", out(xmm_reg) lane, in(reg) address, options(pure, readonly, nostack, preserves_flags));
        }
        lane
    }

    /// The first 16 of `bytes`, padded with zeros.
    #[inline(always)]
    pub fn first_16(bytes: &[u8]) -> [u8; 16] {
        static KEEP: [u128; 17] = {
            let (mut masks, mut length) = ([0; 17], 1);
            while length <= 16 {
                masks[length] = u128::MAX >> (128 - 8 * length);
                length += 1;
            }
            masks
        };
        if !may_overread(bytes, 16) {
            return first_16_at_edge(bytes);
        }
        // Most callers want words, which take longer to get out of a vector than to load.
        let (low, high): (u64, u64);
        // SAFETY: the page is readable, and the mask discards the excess.
        unsafe {
            asm!(
                "mov {0}, [{2}]", "mov {1}, [{2} + 8]", out(reg) low, lateout(reg) high, in(reg) bytes.as_ptr(),
                options(pure, readonly, nostack, preserves_flags)
            );
        }
        ((u128::from(high) << 64 | u128::from(low)) & KEEP[bytes.len().min(16)]).to_le_bytes()
    }

    #[cold]
    fn first_16_at_edge(bytes: &[u8]) -> [u8; 16] {
        super::plain::first_16(bytes)
    }

    /// `extend_from_slice`, without a call or a branch on the length for up to 32 bytes.
    #[inline(always)]
    pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
        let length = buffer.len();
        if bytes.len() <= 32 && may_overread(bytes, 32) && buffer.capacity() - length >= 32 {
            // SAFETY: the page is readable, and the excess lands in spare capacity.
            unsafe {
                let end = buffer.as_mut_ptr().add(length);
                let lanes = [load(bytes.as_ptr()), load(bytes.as_ptr().wrapping_add(16))];
                end.cast::<[__m128i; 2]>().write_unaligned(lanes);
                buffer.set_len(length + bytes.len());
            }
        } else if !bytes.is_empty() {
            super::plain::append(buffer, bytes);
        }
    }

    /// Asks for the cache line at `address`, which need not be valid.
    #[inline(always)]
    pub fn prefetch<T>(address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn masks_equal_the_plain_twin(lane: [u8; 16], a in 0..16usize, b: u8) {
            prop_assert_eq!(matches_16(lane, [lane[a], b]), plain::matches_16(lane, [lane[a], b]));
        }

        #[test]
        fn short_cuts_equal_the_standard_ones(a in "(x{15})?[\0x]{0,4}", b in "(x{15})?[\0x]{0,4}") {
            let (a, b) = (a.as_bytes(), b.as_bytes());
            prop_assert_eq!((equal(a, b), compare(a, b), find(0, a)), (a == b, a.cmp(b), memchr::memchr(0, a)));
        }
    }

    #[test]
    fn no_load_touches_a_guard_page() {
        use rustix::mm::{MprotectFlags, mprotect};
        let page = rustix::param::page_size();
        let mapping = crate::os::Mapping::new(3 * page).unwrap();
        // SAFETY: the pages are ours. Touching the first or the last now kills the test.
        let readable = unsafe {
            mprotect(mapping.start, page, MprotectFlags::empty()).unwrap();
            mprotect(mapping.start.byte_add(2 * page), page, MprotectFlags::empty()).unwrap();
            std::slice::from_raw_parts_mut(mapping.start.cast::<u8>().add(page), page)
        };
        readable.iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
        for (gap, length) in itertools::iproduct!(0..70, 0..70) {
            for slice in [&readable[gap..][..length], &readable[page - gap - length..][..length]] {
                let copy = slice.to_vec();
                assert_eq!(first_16(slice), plain::first_16(&copy));
                assert!(equal(slice, &copy) && compare(&copy, slice).is_eq() && find(0, slice).is_none());
                let mut buffer = Vec::with_capacity(100);
                append(&mut buffer, slice);
                assert_eq!(buffer, copy);
            }
        }
    }

    #[test]
    fn short_loads_equal_the_plain_twin_at_every_place_in_a_page() {
        let bytes: Vec<u8> = (0..4200).map(|index| (index % 251 + 1) as u8).collect();
        for (start, length) in itertools::iproduct!(0..4100, 0..40) {
            let slice = &bytes[start..start + length];
            assert_eq!(first_16(slice), plain::first_16(slice));
            let mut buffer = Vec::with_capacity(start % 70);
            buffer.push(0);
            append(&mut buffer, slice);
            assert_eq!(&buffer[1..], slice);
        }
    }
}
