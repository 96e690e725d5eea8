//! The few operations that need vector instructions, for x86-64 and ARM, each with a plain twin.
//!
//! Records are mostly short and of uneven length, so `memchr` and `memcpy` spend their time on
//! set-up and mispredicted branches. These work on fixed widths instead.

#[cfg(target_arch = "aarch64")]
mod arm;
mod byte_set;
#[cfg_attr(any(target_arch = "x86_64", target_arch = "aarch64"), allow(dead_code))]
mod plain;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod short;
#[cfg(target_arch = "x86_64")]
mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_numbers;

#[cfg(target_arch = "aarch64")]
use arm as native;
pub use byte_set::{ByteSet, Padded};
pub use native::{Vectors, matches_4, matches_16, prefetch};
pub use short::{append, append_each, append_rows, first_8_and_beyond, first_16, join};
#[cfg(target_arch = "x86_64")]
use x86 as native;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
use {plain as native, plain as short};

/// Runs `work` as compiled for the best instructions that this processor has. Only inlined code gains,
/// so the closure and what it calls are marked `#[inline(always)]`.
#[inline(always)]
pub fn widest<R>(work: impl FnOnce(Vectors) -> R) -> R {
    Vectors::detect().run(work)
}

/// Whether all `numbers` are less than `bound`.
pub fn are_below(numbers: &[u32], bound: u32) -> bool {
    numbers.is_empty()
        || widest(
            #[inline(always)]
            |_| numbers.iter().fold(0, |most, &number| most.max(number)),
        ) < bound
}

/// Loads the start of `item` into the cache. Where nearly every item of a loop misses it, this beats [`prefetch`],
/// as some processors drop prefetches that come all at once.
#[inline(always)]
pub fn touch<T>(item: &T) {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the byte belongs to `item`, and may be padding.
    unsafe { std::ptr::from_ref(item).cast::<std::mem::MaybeUninit<u8>>().read_volatile() };
}

/// A mask with bit `i` set where `chunk[i]` is one of `wanted`, by the instructions that every such processor has.
#[inline(always)]
pub fn matches<const N: usize>(chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
    Vectors::BASELINE.matches(chunk, wanted)
}

/// Whether `bytes` hold any of `wanted`, without a call for up to 16 bytes.
#[inline(always)]
pub fn contains_any(wanted: [u8; 3], bytes: &[u8]) -> bool {
    match bytes.len() {
        length @ ..=16 => u32::from(matches_16(first_16(bytes), wanted)) & ((1 << length) - 1) != 0,
        _ => memchr::memchr3(wanted[0], wanted[1], wanted[2], bytes).is_some(),
    }
}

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

/// `bytes.split` at one byte, which looks at 16 at a time.
#[inline(always)]
pub fn split(byte: u8, bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(bytes);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let bytes = rest?;
            let mut end = 0;
            loop {
                let step = matches_16(first_16(&bytes[end..]), [byte]).trailing_zeros() as usize;
                end = bytes.len().min(end + step);
                if step < 16 || end == bytes.len() {
                    break;
                }
            }
            rest = bytes.get(end + 1..);
            Some(&bytes[..end])
        },
    )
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
        fn masks_of_words_equal_the_plain_twin(words: [u32; 4], wanted: u32, shift in 0..32u32) {
            let bits = 3 << shift;
            prop_assert_eq!(matches_4(words, bits, wanted), plain::matches_4(words, bits, wanted));
        }

        #[test]
        fn every_instruction_set_equals_the_plain_twin(chunk: [u8; 64], a in 0..64usize, b: u8, bits: [u64; 2], base in 0..65_000u16) {
            for (vectors, mask) in itertools::iproduct!(Vectors::available(), [0, !0, bits[0], bits[0] & bits[1], bits[0] >> a]) {
                let mut positions = [[0; 64]; 2];
                let wanted = [chunk[a], b];
                let found = vectors.run(|it| (it.matches(&chunk, wanted), it.prefix_xor(mask), it.positions(mask, base, &mut positions[0])));
                let twin = plain::Vectors;
                prop_assert_eq!(found, (twin.matches(&chunk, wanted), twin.prefix_xor(mask), twin.positions(mask, base, &mut positions[1])));
                prop_assert_eq!(&positions[0][..found.2], &positions[1][..found.2]);
                let set_bits = (0..64).filter(|bit| mask >> bit & 1 == 1).map(|bit| base + bit);
                prop_assert!(set_bits.eq(positions[0][..found.2].iter().copied()));
            }
        }

        #[test]
        fn four_numbers_are_those_of_the_plain_parser(texts in prop::array::uniform4("-?[0-9]{0,8}\\.?[0-9]{1,7}|[-./0-9]{1,3}")) {
            let texts = texts.each_ref().map(|text| text.as_bytes());
            let parse = |text| crate::decimal::Plain::parse(text).map(|number| [number.units, number.scale.into()]);
            for found in Vectors::available().into_iter().filter_map(|it| it.run(|it| it.four_numbers(&texts))) {
                prop_assert_eq!(found.map(Some), texts.map(parse));
            }
        }

        #[test]
        fn short_cuts_equal_the_standard_ones(a in "(x{15})?[\0x]{0,4}", b in "(x{15})?[\0x]{0,4}") {
            let (a, b) = (a.as_bytes(), b.as_bytes());
            prop_assert_eq!((equal(a, b), compare(a, b), find(0, a)), (a == b, a.cmp(b), memchr::memchr(0, a)));
            prop_assert!(split(0, &[a, b].concat()).eq([a, b].concat().split(|&byte| byte == 0)));
            prop_assert_eq!(contains_any([0, 1, 2], a), a.contains(&0));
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
                Vectors::available().into_iter().for_each(|it| _ = it.run(|it| it.four_numbers(&[slice; 4])));
                let mut buffer = Vec::with_capacity(100);
                append(&mut buffer, slice);
                assert_eq!(buffer, copy);
                let [mut joined, mut twin] = [Vec::new(), Vec::new()];
                let columns: [&[_]; 2] = [&[slice, b"a"], &[b"", slice]];
                assert_eq!(join(&columns, 2, &mut Vec::new()), plain::join(&columns, 2, &mut Vec::new()));
                append_rows(&mut joined, [[slice, b""], [b"a", slice]].into_iter(), [None, Some(b'|')]);
                plain::append_rows(&mut twin, [[slice, b""], [b"a", slice]].into_iter(), [None, Some(b'|')]);
                append_each(&mut joined, &[slice, b"", slice], &slice[..length.min(16)]);
                plain::append_each(&mut twin, &[slice, b"", slice], &slice[..length.min(16)]);
                assert_eq!(joined, twin);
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
