//! Partial states, format 1. Users store these, so every later release must read them.
//!
//! ```text
//! %mr1;count,mean:2;7;7 19.50;0f3a9c1e
//! mark and version; operations; a state for each, as words; CRC-32 of all before it
//! ```
//!
//! A value whose checksum is wrong is ordinary data.

use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result};
use crate::os::simd::append;
use crate::record::columns::Cells;

const MARK: &[u8] = b"%mr";
/// Starts a state for [`Audience::ThisProcess`]. No input value can start like this, since either LF or NUL ends lines.
const PRIVATE_MARK: &[u8] = b"\n\0";
const VERSION: &[u8] = b"1";
/// An operation that keeps its values goes on in another line once it has written this much.
pub const LINE_SHARE: usize = 16 << 10;

/// Whether `value` is a partial state, of any version and any operations.
#[inline(always)]
pub fn is_state(value: &[u8]) -> bool {
    value.starts_with(PRIVATE_MARK) || value.starts_with(MARK) && is_sealed(value)
}

/// Whether a value that starts with one of these cells could be a state.
pub fn may_hold_state(cells: &Cells) -> bool {
    let is_marked = |text: &[u8]| text.first() == Some(&MARK[0]) && text.starts_with(MARK);
    match *cells {
        Cells::Texts(texts) => texts.iter().any(|text| is_marked(text)),
        Cells::Numbers(_) => false,
        Cells::Coded(codes, dictionary) => codes.iter().any(|&code| is_marked(dictionary.text(code))),
        Cells::Constant(text) => is_marked(text),
    }
}

fn is_sealed(value: &[u8]) -> bool {
    value.split_last_chunk().is_some_and(|(body, sum)| *sum == checksum(body))
}

fn checksum(body: &[u8]) -> [u8; 9] {
    let mut crc = flate2::Crc::new();
    crc.update(body);
    let sum = crc.sum();
    std::array::from_fn(|index| if index == 0 { b';' } else { hex_digit((sum >> (32 - 4 * index)) as u8) })
}

fn hex_digit(nibble: u8) -> u8 {
    b"0123456789abcdef"[usize::from(nibble & 15)]
}

/// Who will read a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The sort within this process, so the state needs no name or checksum.
    ThisProcess,
    Anyone,
}

/// Reads and writes the states of one list of operations.
pub struct Format {
    /// All that precedes the first operation's state.
    head: Vec<u8>,
}

impl Format {
    pub fn new(operations: &str) -> Self {
        Self { head: [MARK, VERSION, b";", operations.as_bytes(), b";"].concat() }
    }

    /// Appends a value whose states, with a `;` between them, `write_states` appends.
    pub fn write(
        &self,
        audience: Audience,
        out: &mut Vec<u8>,
        write_states: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = out.len();
        append(out, if audience == Audience::ThisProcess { PRIVATE_MARK } else { &self.head });
        write_states(out)?;
        if audience == Audience::Anyone {
            out.extend(checksum(&out[start..]));
        }
        Ok(())
    }

    /// Each operation's words in `value`, which [`is_state`]; or why it is not for these operations.
    pub fn read<'a>(&self, value: &'a [u8]) -> Result<impl Iterator<Item = Words<'a>> + use<'a>, String> {
        let body = &value[..value.len().saturating_sub(9)];
        if let Some(states) = value.strip_prefix(PRIVATE_MARK).or_else(|| body.strip_prefix(&self.head[..])) {
            return Ok(states.split(|&byte| byte == b';').map(Words));
        }
        let field = |text: &[u8], index| {
            String::from_utf8_lossy(text[MARK.len()..].split(|&byte| byte == b';').nth(index).unwrap_or_default())
                .escape_debug()
                .to_string()
        };
        Err(match (field(body, 0), field(body, 1), field(&self.head, 1)) {
            (version, ..) if version.as_bytes() != VERSION => {
                format!("this partial state has format {version}, which needs a later release of mrtools")
            }
            (_, theirs, ours) => {
                format!(
                    "this is a partial state of {theirs}, not of {ours}; give mr-combine and mr-reduce the same operations"
                )
            }
        })
    }
}

/// One operation's state: numbers and escaped texts with a space between them. Empty if it has seen no value.
pub struct Words<'a>(&'a [u8]);

pub fn damaged() -> Error {
    Error::Failed("a partial state has a valid checksum but was not written by mr-combine".to_owned())
}

impl<'a> Words<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn word(&mut self) -> &'a [u8] {
        let length = self.0.iter().position(|&byte| byte == b' ').unwrap_or(self.0.len());
        let word = &self.0[..length];
        self.0 = self.0.get(length + 1..).unwrap_or_default();
        word
    }

    pub fn number(&mut self) -> Result<Decimal> {
        Decimal::parse_computed(self.word()).map_err(|_| damaged())
    }

    /// A number of values. The bound keeps any sum of them from overflowing in practice.
    pub fn count(&mut self) -> Result<u64> {
        let count = Plain::parse(self.word()).filter(|count| (1..1 << 48).contains(&count.units) && count.scale == 0);
        count.map(|count| count.units.unsigned_abs()).ok_or_else(damaged)
    }

    /// Appends the next word's text to `out`.
    pub fn text(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let mut parts = self.word().split(|&byte| byte == b'%');
        append(out, parts.next().unwrap_or_default());
        for part in parts {
            let (digits, rest) = part.split_at_checked(2).ok_or_else(damaged)?;
            out.push(
                str::from_utf8(digits)
                    .ok()
                    .and_then(|digits| u8::from_str_radix(digits, 16).ok())
                    .ok_or_else(damaged)?,
            );
            append(out, rest);
        }
        Ok(())
    }
}

/// Appends the words of one operation's state.
pub struct WordWriter<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> WordWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { start: out.len(), out }
    }

    pub fn has_room(&self) -> bool {
        self.out.len() - self.start < LINE_SHARE
    }

    fn begin_word(&mut self) -> &mut Vec<u8> {
        if self.out.len() > self.start {
            self.out.push(b' ');
        }
        self.out
    }

    pub fn number(&mut self, number: &Decimal) {
        number.write(self.begin_word());
    }

    pub fn count(&mut self, count: u64) {
        write_count(count, self.begin_word());
    }

    pub fn text(&mut self, text: &[u8]) {
        let out = self.begin_word();
        for &byte in text {
            if byte <= b' ' || byte == b'%' || byte == b';' {
                out.extend([b'%', hex_digit(byte >> 4), hex_digit(byte)]);
            } else {
                out.push(byte);
            }
        }
    }
}

pub fn write_count(count: u64, out: &mut Vec<u8>) {
    Decimal::from(count.min(i64::MAX as u64) as i64).write(out);
}
