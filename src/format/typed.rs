//! Typed bytes: values that each start with a code for their type.

use std::cmp::Ordering;
use std::io;

use bstr::ByteSlice;
use itertools::Itertools;

use super::WritableType;
use super::wire::{self, damaged, read_byte, read_length, take_counted};

const BYTES: u8 = 0;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
const WRITABLE: u8 = 50;
const LIST_END: u8 = 255;

/// The writables that codes 1 to 6 are serialized like, with their sizes.
const SCALARS: [(WritableType, usize); 6] = [
    (WritableType::Byte, 1),
    (WritableType::Boolean, 1),
    (WritableType::Int, 4),
    (WritableType::Long, 8),
    (WritableType::Float, 4),
    (WritableType::Double, 8),
];

/// How deep containers may nest, which bounds the stack.
pub const DEEPEST: usize = 200;

fn deeper(depth: usize) -> io::Result<usize> {
    if depth < DEEPEST { Ok(depth + 1) } else { Err(damaged(format!("values are nested more than {DEEPEST} deep"))) }
}

/// Takes one whole value, code included.
pub fn take<'a>(input: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    take_at(input, 0)
}

fn take_at<'a>(input: &mut &'a [u8], depth: usize) -> io::Result<&'a [u8]> {
    let start = *input;
    match read_byte(input)? {
        code @ 1..=6 => _ = wire::take(input, SCALARS[usize::from(code) - 1].1)?,
        BYTES | STRING | WRITABLE..=200 => _ = take_counted(input)?,
        code @ (VECTOR | LIST | MAP) => each_item(code, input, deeper(depth)?, |_| {})?,
        code => return Err(damaged(format!("{code} is not the code of a type"))),
    }
    Ok(&start[..start.len() - input.len()])
}

/// Takes the items of a container whose code has been read. A map's keys and values take turns.
fn each_item<'a>(code: u8, input: &mut &'a [u8], depth: usize, mut each: impl FnMut(&'a [u8])) -> io::Result<()> {
    if code == LIST {
        while input.first() != Some(&LIST_END) {
            each(take_at(input, depth)?);
        }
        return read_byte(input).map(drop);
    }
    let count = read_length(input)? * if code == MAP { 2 } else { 1 };
    (0..count).try_for_each(|_| take_at(input, depth).map(&mut each))
}

/// Appends a value as Java prints it.
pub fn print(mut value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut payload = take(&mut value)?;
    match read_byte(&mut payload)? {
        code @ 1..=6 => SCALARS[usize::from(code) - 1].0.deserialize(&mut payload, out)?,
        STRING => out.extend_from_slice(take_counted(&mut payload)?),
        code @ (VECTOR | LIST | MAP) => {
            let mut items = Vec::new();
            each_item(code, &mut payload, 0, |item| items.push(item))?;
            let (items, width, [open, close]) =
                if code == MAP { (sorted(items), 2, *b"{}") } else { (items, 1, *b"[]") };
            out.push(open);
            for (index, item) in items.into_iter().enumerate() {
                out.extend_from_slice(match index {
                    0 => b"",
                    _ if index % width == 0 => b", ",
                    _ => b"=",
                });
                print(item, out)?;
            }
            out.push(close);
        }
        _ => wire::write_hex(out, take_counted(&mut payload)?, b""),
    }
    Ok(())
}

/// A map's items as Java's `TreeMap` holds them, or as given where Java cannot compare the keys.
fn sorted(items: Vec<&[u8]>) -> Vec<&[u8]> {
    let classes = || items.iter().step_by(2).map(|key| if key[0] >= WRITABLE { BYTES } else { key[0] });
    if !classes().all_equal() || classes().any(|class| class > STRING) {
        return items;
    }
    // Reversed, so that the last value of a repeated key is the one that is kept.
    let mut pairs: Vec<_> = items.chunks(2).rev().collect();
    pairs.sort_by(|a, b| compare(a[0], b[0]));
    pairs.dedup_by(|a, b| compare(a[0], b[0]).is_eq());
    pairs.concat()
}

/// Compares two whole values of one type that is no container.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let signed = |value: &[u8]| value[2..].iter().fold(i64::from(value[1] as i8), |n, &byte| n << 8 | i64::from(byte));
    // The bits of negative floats run backwards.
    let float = |value| if signed(value) < 0 { signed(value) ^ i64::MAX } else { signed(value) };
    match a[0] {
        1..=4 => signed(a).cmp(&signed(b)),
        5 | 6 => float(a).cmp(&float(b)),
        STRING => {
            let (x, y) = (a[5..].to_str_lossy(), b[5..].to_str_lossy());
            x.encode_utf16().cmp(y.encode_utf16()).then_with(|| a.cmp(b))
        }
        _ => a[5..].cmp(&b[5..]),
    }
}

/// Appends the typed value that a writable becomes.
pub fn write(kind: WritableType, value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let kind = match kind {
        WritableType::VInt => WritableType::Int,
        WritableType::VLong => WritableType::Long,
        other => other,
    };
    if let Some(index) = SCALARS.iter().position(|&(scalar, _)| scalar == kind) {
        out.push(index as u8 + 1);
        return kind.serialize(value, out);
    }
    match kind {
        WritableType::Typed => io::Write::write_all(out, take(&mut { value })?),
        WritableType::Text | WritableType::Bytes => {
            out.push(if kind == WritableType::Text { STRING } else { BYTES });
            wire::write_bytes(out, value)
        }
        WritableType::Other("org.apache.hadoop.io.MapWritable" | "org.apache.hadoop.io.SortedMapWritable") => {
            write_map(&mut { value }, out, 0)
        }
        _ => {
            out.push(WRITABLE);
            wire::write_counted(out, |out| {
                wire::write_bytes(out, kind.class_name().as_bytes())?;
                kind.serialize(value, out)
            })
        }
    }
}

/// Turns a serialized `MapWritable` into a typed map. Each of its items starts with the number of
/// its class, which is either fixed or declared at the start.
fn write_map(input: &mut &[u8], out: &mut Vec<u8>, depth: usize) -> io::Result<()> {
    let mut declared = Vec::new();
    for _ in 0..read_byte(input)? {
        let (id, length) = (read_byte(input)? as i8, u16::from_be_bytes(wire::read_array(input)?));
        declared.push((id, wire::take(input, length.into())?.to_str_lossy()));
    }
    let count = read_length(input)?;
    out.push(MAP);
    out.extend((count as u32).to_be_bytes());
    let mut item = Vec::new();
    for _ in 0..2 * count {
        let kind = match read_byte(input)? as i8 {
            -121 | -117 => {
                write_map(input, out, deeper(depth)?)?;
                continue;
            }
            -126 => WritableType::Boolean,
            -125 => WritableType::Bytes,
            -124 => WritableType::Float,
            -123 => WritableType::Int,
            -122 => WritableType::Long,
            -119 => WritableType::Null,
            -116 => WritableType::Text,
            -114 => WritableType::VInt,
            -113 => WritableType::VLong,
            id => (declared.iter().find(|(known, _)| *known == id).and_then(|(_, class)| WritableType::named(class)))
                .ok_or_else(|| damaged("a MapWritable holds a class that only Java can read"))?,
        };
        item.clear();
        kind.deserialize(input, &mut item)?;
        write(kind, &item, out)?;
    }
    Ok(())
}
