//! Reads short slices at a fixed width, which goes past their end wherever that cannot fault.

use super::native::{load_32, load_words};
use super::plain;

/// Whether `width` bytes from the start of `bytes` lie in one page, which is then readable. No page is smaller than this.
#[inline(always)]
fn may_overread(bytes: &[u8], width: usize) -> bool {
    !bytes.is_empty() && bytes.as_ptr().addr() % 4096 <= 4096 - width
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

/// Appends the texts of each row with a tab after each, and notes in `ends` where each row ends.
pub fn join(columns: &[&[&[u8]]], ends: &mut [usize], out: &mut Vec<u8>) {
    assert!(columns.iter().all(|texts| texts.len() == ends.len()));
    let length_of = |texts: &&[&[u8]]| texts.iter().map(|text| text.len() + 1).sum::<usize>();
    out.reserve(columns.iter().map(length_of).sum::<usize>() + 32);
    let start = out.as_mut_ptr();
    let mut length = out.len();
    // SAFETY: there is room for all texts and tabs and the excess of the last, and the pages that are read are readable.
    unsafe {
        for (row, end) in ends.iter_mut().enumerate() {
            for texts in columns {
                let text = *texts.get_unchecked(row);
                if text.len() <= 32 && may_overread(text, 32) {
                    std::ptr::write_unaligned(start.add(length).cast(), load_32(text.as_ptr()));
                } else {
                    std::ptr::copy_nonoverlapping(text.as_ptr(), start.add(length), text.len());
                }
                start.add(length + text.len()).write(b'\t');
                length += text.len() + 1;
            }
            *end = length;
        }
        out.set_len(length);
    }
}
