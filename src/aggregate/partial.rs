//! Partial states, format 1. Users store these, so every later release must read them.
//!
//! ```text
//! %mr1;count,mean:2;7;7 19.50;0f3a9c1e
//! mark and version; operations; a state for each, as words; CRC-32 of all before it
//! ```
//!
//! A value whose checksum is wrong is ordinary data.

use std::borrow::Cow;
use std::cell::RefCell;

use bstr::ByteSlice;
use itertools::Itertools;

use super::derive::Derivation;
use super::{Function, Operation, Operations};
use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result};
use crate::os::simd::{self, append};
use crate::record::columns::Cells;

const MARK: &[u8] = b"%mr";
/// Starts a state for [`Audience::ThisProcess`]. No input value can start like this, since either LF or NUL ends lines.
const PRIVATE_MARK: &[u8] = b"\n\0";
/// A NUL, which starts no word, and a length.
const BLOCK_HEAD: usize = 5;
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
        Cells::Numbers(_) | Cells::Uniform(..) => false,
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
pub struct Format<'a> {
    operations: &'a Operations,
    /// All that precedes the first operation's state.
    head: Vec<u8>,
    /// The list of operations in the last state that others wrote, and how ours follow from those.
    foreign: RefCell<Option<(Vec<u8>, Derivation<'a>)>>,
}

impl<'a> Format<'a> {
    pub fn new(operations: &'a Operations) -> Self {
        let mut head = [MARK, VERSION].concat();
        for (index, operation) in operations.holders().enumerate() {
            head.push(if index == 0 { b';' } else { b',' });
            escape(operation.to_string().as_bytes(), b',', &mut head);
        }
        head.push(b';');
        Self { operations, head, foreign: RefCell::default() }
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

    /// The states of these operations in `value`, which [`is_state`]; or why they do not follow from it.
    #[inline]
    pub fn read<'v>(&self, value: &'v [u8]) -> Result<Cow<'v, [u8]>, String> {
        let body = &value[..value.len().saturating_sub(9)];
        match value.strip_prefix(PRIVATE_MARK).or_else(|| body.strip_prefix(&self.head[..])) {
            Some(states) => Ok(states.into()),
            None => self.derive(body).map(Into::into),
        }
    }

    #[inline(never)]
    fn derive(&self, body: &[u8]) -> Result<Vec<u8>, String> {
        let mut parts = body.get(MARK.len()..).unwrap_or_default().splitn_str(3, ";");
        let [version, names, states] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        if version != VERSION {
            let version = version.escape_ascii();
            return Err(format!("this partial state has format {version}, which needs a later release of mrtools"));
        }
        let mut foreign = self.foreign.borrow_mut();
        let (_, derivation) = match foreign.take().filter(|(known, _)| known == names) {
            Some(known) => foreign.insert(known),
            None => {
                let held = read_operations(names).ok_or_else(|| damaged().to_string())?;
                foreign.insert((names.to_vec(), Derivation::new(&held, self.operations)?))
            }
        };
        derivation.apply(&Words::each_of(states).collect_vec()).map_err(|error| error.to_string())
    }
}

/// The operations in the head of a state. Those of a table have their fields in the order of their arguments.
fn read_operations(names: &[u8]) -> Option<Vec<Operation>> {
    let mut arguments = Vec::new();
    let read = |escaped| {
        let mut text = Vec::new();
        Words(escaped).text(&mut text).ok()?;
        let text = String::from_utf8(text).ok()?;
        let Some((name, argument)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) else {
            return Operation::parse(&text).ok();
        };
        let argument = argument.to_owned();
        if !arguments.contains(&argument) {
            arguments.push(argument.clone());
        }
        let field = arguments.iter().position(|known| *known == argument).map(|index| index + 1);
        Some(Operation { function: Function::named(name).ok()?, field, argument: Some(argument) })
    };
    names.split_str(",").map(read).collect()
}

/// One operation's state: numbers and escaped texts with a space between them. Empty if it has seen no value.
#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [u8]);

pub fn damaged() -> Error {
    Error::Failed("a partial state has a valid checksum but was not written by mr-combine".to_owned())
}

impl<'a> Words<'a> {
    /// Each operation's words in what [`Format::read`] gave.
    pub fn each_of(states: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut rest = Some(states);
        std::iter::from_fn(move || {
            let states = rest?;
            let start = Self(states).block().map_or(0, |block| BLOCK_HEAD + block.len());
            let length = simd::find(b';', &states[start..]).map_or(states.len(), |end| start + end);
            rest = states.get(length + 1..);
            Some(Self(&states[..length]))
        })
    }

    /// Takes the bytes that [`WordWriter::block`] wrote, if those are next.
    pub fn block(&mut self) -> Option<&'a [u8]> {
        let (&[0, ref length @ ..], rest) = self.0.split_first_chunk::<BLOCK_HEAD>()? else { return None };
        let block;
        (block, self.0) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(block)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn word(&mut self) -> &'a [u8] {
        let length = simd::find(b' ', self.0).unwrap_or(self.0.len());
        let word = &self.0[..length];
        self.0 = self.0.get(length + 1..).unwrap_or_default();
        word
    }

    /// Whether the next word has the mark that follows a date's year, or its `T`. No number has those.
    pub fn starts_with_date(&self) -> bool {
        let mut rest = *self;
        matches!(rest.word(), [_, _, _, _, b'-' | b'/', ..] | [_, _, _, _, _, _, _, _, b'T', ..])
    }

    pub fn number(&mut self) -> Result<Decimal> {
        Decimal::parse_computed(self.word()).map_err(|_| damaged())
    }

    /// A number of values. The bound keeps any sum of them from overflowing in practice.
    pub fn count(&mut self) -> Result<u64> {
        let count = Plain::parse(self.word()).filter(|count| (1..1 << 48).contains(&count.units) && count.scale == 0);
        count.map(|count| count.units.unsigned_abs()).ok_or_else(damaged)
    }

    /// The next word's text, which is copied only if it has escapes.
    pub fn borrowed_text(&mut self) -> Result<Cow<'a, [u8]>> {
        let (mut before, word) = (*self, self.word());
        let mut text = Vec::new();
        if simd::find(b'%', word).is_some() { before.text(&mut text).map(|()| text.into()) } else { Ok(word.into()) }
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
    pub audience: Audience,
}

impl<'a> WordWriter<'a> {
    pub fn new(out: &'a mut Vec<u8>, audience: Audience) -> Self {
        Self { start: out.len(), out, audience }
    }

    /// For [`Audience::ThisProcess`], writes any bytes that `write` appends as the whole state.
    pub fn block(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.out.extend([0; BLOCK_HEAD]);
        write(self.out);
        let length = (self.out.len() - self.start - BLOCK_HEAD) as u32;
        self.out[self.start + 1..][..4].copy_from_slice(&length.to_le_bytes());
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
        escape(text, b';', self.begin_word());
    }

    pub fn copy(&mut self, words: Words) {
        append(self.begin_word(), words.0);
    }
}

/// Spells in hex the bytes that have a meaning in a state, and `also`.
fn escape(text: &[u8], also: u8, out: &mut Vec<u8>) {
    let is_special = |byte: u8| (byte <= b' ') | (byte == b'%') | (byte == b';') | (byte == also);
    if !text.iter().fold(false, |any, &byte| any | is_special(byte)) {
        return append(out, text);
    }
    for &byte in text {
        if is_special(byte) {
            out.extend([b'%', hex_digit(byte >> 4), hex_digit(byte)]);
        } else {
            out.push(byte);
        }
    }
}

pub fn write_count(count: u64, out: &mut Vec<u8>) {
    Decimal::from(count.min(i64::MAX as u64) as i64).write(out);
}
