//! A record as the shuffle stores it, in a sort buffer and in a page alike.
//!
//! ```text
//! u32: key length (15 bits), whether the next record ties (1), value length (16) | key | value
//! ```
//!
//! Where a length does not fit, the key's is [`LONG`], and both follow as a `u32` each.

use crate::os::simd::append;
use crate::record::Record;

const HEADER_SIZE: usize = 4;
const LONG: usize = (1 << 15) - 1;
const TIES_NEXT: usize = 1 << 15;

pub struct Frame<'a> {
    pub record: Record<'a>,
    /// The next record has the same key. It may have where this is false, too.
    pub ties_next: bool,
    /// All of the frame.
    pub bytes: &'a [u8],
}

/// The frame that `bytes` start with.
#[inline(always)]
pub fn read(bytes: &[u8]) -> Frame<'_> {
    let number = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("a frame has its lengths")) as usize;
    let header = number(0);
    let (start, key_length, value_length) = if header & LONG == LONG {
        std::hint::cold_path();
        (3 * HEADER_SIZE, number(HEADER_SIZE), number(2 * HEADER_SIZE))
    } else {
        (HEADER_SIZE, header & LONG, header >> 16)
    };
    let bytes = &bytes[..start + key_length + value_length];
    let (key, value) = bytes[start..].split_at(key_length);
    Frame { record: Record { key, value }, ties_next: header & TIES_NEXT != 0, bytes }
}

/// Appends the frame whose key and value `fill` appends. That returns where the key ends.
#[inline(always)]
pub fn build(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> usize) {
    let start = out.len() + HEADER_SIZE;
    out.extend_from_slice(&[0; HEADER_SIZE]);
    let key_end = fill(out);
    let (key_length, value_length) = (key_end - start, out.len() - key_end);
    let mut header = key_length | value_length << 16;
    if key_length | value_length >= LONG {
        header = LONG;
        insert_lengths(out, start, [key_length, value_length]);
    }
    out[start - HEADER_SIZE..start].copy_from_slice(&(header as u32).to_le_bytes());
}

#[cold]
fn insert_lengths(out: &mut Vec<u8>, at: usize, lengths: [usize; 2]) {
    out.splice(at..at, lengths.map(|length| (length as u32).to_le_bytes()).as_flattened().iter().copied());
}

#[inline(always)]
pub fn push(out: &mut Vec<u8>, record: Record) {
    build(
        out,
        #[inline(always)]
        |out| {
            append(out, record.key);
            let key_end = out.len();
            append(out, record.value);
            key_end
        },
    );
}

/// Sets [`Frame::ties_next`] in the frame that `bytes` start with.
#[inline(always)]
pub fn mark(bytes: &mut [u8], ties_next: bool) {
    bytes[1] |= u8::from(ties_next) << 7;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_read_back_on_both_sides_of_each_limit() {
        let (lengths, text) = ([0, 1, LONG - 1, LONG, LONG + 1, 1 << 16], b"abc".repeat(30_000));
        for (key, value, ties_next) in itertools::iproduct!(lengths, lengths, [false, true]) {
            let (record, mut bytes) = (Record { key: &text[..key], value: &text[1..=value] }, Vec::new());
            push(&mut bytes, record);
            mark(&mut bytes, ties_next);
            let frame = read(&bytes);
            assert_eq!((frame.record, frame.ties_next, frame.bytes.len()), (record, ties_next, bytes.len()));
        }
    }
}
