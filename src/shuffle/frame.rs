//! A record as the shuffle stores it, in a sort buffer and in a page alike.
//!
//! ```text
//! u32: key length (15 bits), whether the next record ties (1), value length (16) | key | value
//! ```
//!
//! Where a length does not fit, the key's is [`LONG`], and both follow as a `u32` each. In that form
//! the place of the value's length says how many more times the record comes.

use crate::os::simd::append;
use crate::record::Record;

const HEADER_SIZE: usize = 4;
const LONG: usize = (1 << 15) - 1;
const TIES_NEXT: usize = 1 << 15;

pub struct Frame<'a> {
    pub record: Record<'a>,
    /// The next record has the same key. It may have where this is false, too.
    pub ties_next: bool,
    /// How often the record comes.
    pub count: usize,
    /// All of the frame.
    pub bytes: &'a [u8],
}

/// The frame that `bytes` start with.
#[inline(always)]
pub fn read(bytes: &[u8]) -> Frame<'_> {
    let number = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("a frame has its lengths")) as usize;
    let header = number(0);
    let (start, key_length, value_length, count) = if header & LONG == LONG {
        std::hint::cold_path();
        (3 * HEADER_SIZE, number(HEADER_SIZE), number(2 * HEADER_SIZE), 1 + (header >> 16))
    } else {
        (HEADER_SIZE, header & LONG, header >> 16, 1)
    };
    let bytes = &bytes[..start + key_length + value_length];
    let (key, value) = bytes[start..].split_at(key_length);
    Frame { record: Record { key, value }, ties_next: header & TIES_NEXT != 0, count, bytes }
}

/// Appends the frame whose key and value `fill` appends. That returns where the key ends.
#[inline(always)]
pub fn build(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> usize) {
    let start = out.len() + HEADER_SIZE;
    out.extend_from_slice(&[0; HEADER_SIZE]);
    let key_end = fill(out);
    let lengths = [key_end - start, out.len() - key_end];
    out[start - HEADER_SIZE..start].copy_from_slice(&header(lengths, false));
    insert_if_long(out, start, lengths);
}

#[inline(always)]
pub fn push(out: &mut Vec<u8>, record: Record, ties_next: bool) {
    let lengths = [record.key.len(), record.value.len()];
    out.extend_from_slice(&header(lengths, ties_next));
    insert_if_long(out, out.len(), lengths);
    append(out, record.key);
    append(out, record.value);
}

/// Appends one frame for a record that comes `count` times, which is at most 65,536.
#[inline(always)]
pub fn push_repeated(out: &mut Vec<u8>, record: Record, count: usize) {
    if count == 1 {
        return push(out, record, false);
    }
    let header = [LONG | (count - 1) << 16, record.key.len(), record.value.len()];
    out.extend_from_slice(header.map(|number| (number as u32).to_le_bytes()).as_flattened());
    append(out, record.key);
    append(out, record.value);
}

#[inline(always)]
fn header([key, value]: [usize; 2], ties_next: bool) -> [u8; HEADER_SIZE] {
    let lengths = if key | value >= LONG { LONG } else { key | value << 16 };
    ((lengths | (usize::from(ties_next) * TIES_NEXT)) as u32).to_le_bytes()
}

#[inline(always)]
fn insert_if_long(out: &mut Vec<u8>, at: usize, lengths: [usize; 2]) {
    if lengths[0] | lengths[1] >= LONG {
        *out = with_lengths(std::mem::take(out), at, lengths);
    }
}

#[cold]
fn with_lengths(mut out: Vec<u8>, at: usize, lengths: [usize; 2]) -> Vec<u8> {
    out.splice(at..at, lengths.map(|length| (length as u32).to_le_bytes()).as_flattened().iter().copied());
    out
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
            push(&mut bytes, record, ties_next);
            let frame = read(&bytes);
            assert_eq!((frame.record, frame.ties_next, frame.bytes.len()), (record, ties_next, bytes.len()));
            let mut built = Vec::new();
            build(&mut built, |out| {
                out.extend([record.key, record.value].concat());
                out.len() - value
            });
            mark(&mut built, ties_next);
            assert!(built == bytes);
        }
    }
}
