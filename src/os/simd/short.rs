//! Reads short slices at a fixed width, which goes past their end wherever that cannot fault.

use super::native::{load_32, load_words};
use super::plain;

/// Whether `width` bytes from the start of `bytes` lie in one page, which is then readable. No page is smaller than this.
#[inline(always)]
fn may_overread(bytes: &[u8], width: usize) -> bool {
    // Two branches take fewer instructions than one on both conditions.
    if bytes.is_empty() {
        std::hint::cold_path();
        return false;
    }
    bytes.as_ptr().addr() % 4096 <= 4096 - width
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
    // SAFETY: the page is readable, and the mask discards the excess.
    let (low, high) = unsafe { load_words(bytes.as_ptr()) };
    ((u128::from(high) << 64 | u128::from(low)) & KEEP[bytes.len().min(16)]).to_le_bytes()
}

/// The first 8 of `bytes`, the first one lowest. If there are fewer, the rest of the word is anything.
#[inline(always)]
pub fn first_8_and_beyond(bytes: &[u8]) -> u64 {
    if !may_overread(bytes, 16) {
        return u128::from_le_bytes(first_16_at_edge(bytes)) as u64;
    }
    // SAFETY: the page is readable.
    unsafe { load_words(bytes.as_ptr()).0 }
}

#[cold]
fn first_16_at_edge(bytes: &[u8]) -> [u8; 16] {
    plain::first_16(bytes)
}

/// `extend_from_slice`, without a call or a branch on the length for up to 32 bytes.
#[inline(always)]
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) {
    let length = buffer.len();
    if bytes.len() <= 32 && may_overread(bytes, 32) && buffer.capacity() - length >= 32 {
        // SAFETY: the page is readable, and the excess lands in spare capacity.
        unsafe {
            let lanes = load_32(bytes.as_ptr());
            std::ptr::write_unaligned(buffer.as_mut_ptr().add(length).cast(), lanes);
            buffer.set_len(length + bytes.len());
        }
    } else if !bytes.is_empty() {
        plain::append(buffer, bytes);
    }
}

/// # Safety
/// `to` has room for `bytes`, and for at least 32.
#[inline(always)]
unsafe fn copy(bytes: &[u8], to: *mut u8) {
    // SAFETY: the page that is read is readable, and the caller vouches for the room.
    unsafe {
        if bytes.len() <= 32 && may_overread(bytes, 32) {
            std::ptr::write_unaligned(to.cast(), load_32(bytes.as_ptr()));
        } else if !bytes.is_empty() {
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len());
        }
    }
}

/// Appends the parts of each row. Each part is followed by its byte of `ends`, if it has one.
#[inline(always)]
pub fn append_rows<'a, const N: usize>(
    out: &mut Vec<u8>,
    rows: impl Iterator<Item = [&'a [u8]; N]>,
    ends: [Option<u8>; N],
) {
    let (mut start, mut length, mut capacity) = (out.as_mut_ptr(), out.len(), out.capacity());
    // SAFETY: before each row, there is room for its parts and ends and the excess of the last. All before `length` is written.
    unsafe {
        for parts in rows {
            let room = parts.iter().fold(N + 32, |sum, part| sum + part.len());
            if capacity - length < room {
                std::hint::cold_path();
                out.set_len(length);
                out.reserve(room);
                (start, capacity) = (out.as_mut_ptr(), out.capacity());
            }
            for index in 0..N {
                copy(parts[index], start.add(length));
                length += parts[index].len();
                start.add(length).write(ends[index].unwrap_or(0));
                length += usize::from(ends[index].is_some());
            }
        }
        out.set_len(length);
    }
}

/// Appends each text with the same `ending` of up to 16 bytes.
pub fn append_each(out: &mut Vec<u8>, texts: &[&[u8]], ending: &[u8]) {
    assert!(ending.len() <= 16);
    out.reserve(texts.iter().map(|text| text.len()).sum::<usize>() + texts.len() * ending.len() + 32);
    let (start, mut length, padded) = (out.as_mut_ptr(), out.len(), plain::first_16(ending));
    // SAFETY: there is room for all texts and endings and the excess of the last.
    unsafe {
        for text in texts {
            copy(text, start.add(length));
            start.add(length + text.len()).cast::<[u8; 16]>().write(padded);
            length += text.len() + ending.len();
        }
        out.set_len(length);
    }
}

/// For each row, its texts with a tab between them. They lie in the memory of `out`.
#[inline(always)]
pub fn join<'o>(columns: &[&[&[u8]]], rows: usize, out: &'o mut Vec<u8>) -> Vec<&'o [u8]> {
    assert!(!columns.is_empty() && columns.iter().all(|texts| texts.len() == rows));
    let length_of = |texts: &&[&[u8]]| texts.iter().map(|text| text.len() + 1).sum::<usize>();
    out.clear();
    out.reserve(columns.iter().map(length_of).sum::<usize>() + 32);
    let (mut next, mut joined) = (out.as_mut_ptr(), Vec::with_capacity(rows));
    // SAFETY: there is room for all texts and tabs and the excess of the last. A row is not written again once it is whole.
    unsafe {
        for (row, place) in joined.spare_capacity_mut()[..rows].iter_mut().enumerate() {
            let start = next;
            for texts in columns {
                let text = *texts.get_unchecked(row);
                copy(text, next);
                next.add(text.len()).write(b'\t');
                next = next.add(text.len() + 1);
            }
            place.write(std::slice::from_raw_parts(start, next.offset_from_unsigned(start) - 1));
        }
        joined.set_len(rows);
    }
    joined
}
