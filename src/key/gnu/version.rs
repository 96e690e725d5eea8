//! GNU's version order, in which `chr2` precedes `chr10` and `1.0~rc1` precedes `1.0`.

use crate::key::code::Direction;
use crate::key::number::Numeral;

/// A tilde sorts before even the end of a text. Letters follow the end, and other bytes follow the letters.
const TILDE: u8 = 1;
const END: u8 = 2;
const OTHER: u8 = 0x80;

/// Appends the [code](crate::key::code) of `name`. Suffixes such as `.tar.gz` only break ties.
pub fn encode(name: &[u8], out: &mut Vec<u8>) {
    out.push(match name {
        [] => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    });
    encode_runs(without_suffixes(name), out);
    encode_runs(name, out);
}

/// Encodes each run of bytes that are no digits, and the number after it.
fn encode_runs(mut text: &[u8], out: &mut Vec<u8>) {
    loop {
        let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_digit).unwrap_or(text.len()));
        for &byte in word {
            match byte {
                b'~' => out.push(TILDE),
                _ if byte.is_ascii_alphabetic() => out.push(byte),
                _ => out.extend([OTHER, byte]),
            }
        }
        out.push(END);
        let (digits, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        Numeral::parse(digits).encode(Direction::Ascending, out);
        if rest.is_empty() {
            return out.push(END);
        }
        text = rest;
    }
}

/// `name` without the longest end that matches `(\.[A-Za-z~][A-Za-z0-9~]*)*`.
fn without_suffixes(mut name: &[u8]) -> &[u8] {
    while let Some(point) = name.iter().rposition(|&byte| !byte.is_ascii_alphanumeric() && byte != b'~')
        && matches!(name[point..], [b'.', first, ..] if !first.is_ascii_digit())
    {
        name = &name[..point];
    }
    name
}
