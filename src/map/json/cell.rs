//! How a cell of a column of JSON shows its type.
//!
//! A string is its decoded text, so that it is read, grouped and ordered like any other text. Only a string that
//! could be taken for other JSON, such as `"5"`, `"true"` or `""`, ends in a mark.

use super::scan::Scanner;
use crate::record::scan::LineEnd;

/// No escaped text ends in this, and to a number or a date it is a blank.
pub const STRING_MARK: u8 = b'\r';

/// Whether `cell`, which is still escaped, is JSON to be written as it is: a number, a boolean, an array or an object.
#[inline]
pub fn is_json_literal(cell: &[u8]) -> bool {
    match cell {
        [] | [.., STRING_MARK] => false,
        [b'[', .., b']'] | [b'{', .., b'}'] | b"true" | b"false" | b"NaN" | b"Infinity" => true,
        [b'-' | b'0'..=b'9', ..] => {
            Scanner { text: cell, line_end: LineEnd::Newline }.value(0, 0).is_ok_and(|end| end == cell.len())
        }
        _ => false,
    }
}

/// Whether a string that is escaped as `cell` needs the mark.
#[inline]
pub fn needs_mark(cell: &[u8]) -> bool {
    cell.is_empty() || is_json_literal(cell)
}
