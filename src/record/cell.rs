//! How the cells of a table travel in records, within one process.
//!
//! Tabs part the cells of a key or a value. A tab, LF or CR in a cell is written as a CR and a digit, so nothing is
//! lost, and a cell without those three bytes, which is nearly every one, stays a slice of the input.

use std::borrow::Cow;

use memchr::memchr;

const ESCAPE: u8 = b'\r';
/// Each is written as the digit of its position, which keeps their order.
const ESCAPED: [u8; 3] = *b"\t\n\r";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: Vec<u8>,
    pub kind: ColumnKind,
}

/// What the cells of a column spell, for the formats that have types. An empty cell is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Text,
    Number,
    /// `true` or `false`.
    Boolean,
    /// As in `2026-03-01`.
    Date,
    /// As in `2026-03-01T09:30:00`, by some clock.
    LocalTime,
    /// As in `2026-03-01T09:30:00Z`.
    Instant,
    /// JSON text, such as an array or an object.
    Json,
}

pub fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match ESCAPED.iter().position(|&escaped| escaped == byte) {
            Some(position) => out.extend([ESCAPE, b'0' + position as u8]),
            None => out.push(byte),
        }
    }
}

pub fn has_escapes(cells: &[u8]) -> bool {
    memchr(ESCAPE, cells).is_some()
}

pub fn unescape(cell: &[u8]) -> Cow<'_, [u8]> {
    if !has_escapes(cell) {
        return cell.into();
    }
    let mut parts = cell.split(|&byte| byte == ESCAPE);
    let mut text = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        match part {
            [digit @ b'0'..=b'2', rest @ ..] => text.extend([ESCAPED[usize::from(digit - b'0')]].iter().chain(rest)),
            // A CR that no digit follows only marks a JSON string.
            _ => text.extend(part),
        }
    }
    text.into()
}
