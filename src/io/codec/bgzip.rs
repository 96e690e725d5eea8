//! The gzip members that `bgzip` writes, whose headers say how long they are.

use std::io::{self, Read};

/// The most text in one member.
pub const LONGEST_TEXT: usize = 64 << 10;

/// The length of the member that `input` starts with, if it is one of these.
pub fn member(input: &mut impl Read) -> io::Result<Option<u64>> {
    let mut header = [0; 18];
    match input.read_exact(&mut header) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    }
    // Gzip's mark with the flag for extra fields, and one such field `BC` of two bytes: the length less one.
    Ok(match header {
        [0x1f, 0x8b, 8, 4, _, _, _, _, _, _, 6, 0, b'B', b'C', 2, 0, low, high] => {
            Some(u64::from(u16::from_le_bytes([low, high])) + 1)
        }
        _ => None,
    })
}
