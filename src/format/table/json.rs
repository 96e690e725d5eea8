//! JSON Lines: one object for each row.

use super::lines::LineFormat;
use super::{halves, unnamed_column, with_distinct_names};
use crate::error::quoted;
use crate::map::is_json_literal;
use crate::os::simd::{append, split};
use crate::record::Record;
use crate::record::cell::{self, Column, ColumnKind};
use crate::record::text::Layout;

pub struct Json {
    /// For each column, its name as it precedes a value, and its kind.
    members: Result<Vec<(Vec<u8>, ColumnKind)>, String>,
}

impl Json {
    pub fn new(columns: &[Column]) -> Self {
        Self { members: with_distinct_names(columns.to_vec()).iter().map(member).collect() }
    }
}

fn member(column: &Column) -> Result<(Vec<u8>, ColumnKind), String> {
    let mut name = Vec::new();
    write_string(&column.name, &mut name)?;
    name.push(b':');
    Ok((name, column.kind))
}

impl LineFormat for Json {
    fn header(&self) -> Result<Option<Vec<u8>>, String> {
        Ok(None)
    }

    fn write_row(&self, layout: &Layout, record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
        let members = self.members.as_ref()?;
        let mut index = 0;
        for half in halves(layout, record) {
            let is_plain = is_plain(half);
            for cell in split(b'\t', half) {
                out.push(if index == 0 { b'{' } else { b',' });
                let (name, kind) = match members.get(index) {
                    Some(known) => known,
                    None => &member(&unnamed_column(index))?,
                };
                append(out, name);
                match kind {
                    ColumnKind::Text if is_plain && !cell.is_empty() => write_plain(cell, out),
                    _ => write_value(cell, *kind, out)?,
                }
                index += 1;
            }
        }
        out.push(b'}');
        Ok(())
    }
}

/// A cell that is not of its column's kind is written as a string, which loses nothing.
#[inline]
fn write_value(cell: &[u8], kind: ColumnKind, out: &mut Vec<u8>) -> Result<(), String> {
    match kind {
        _ if cell.is_empty() => append(out, b"null"),
        ColumnKind::Number if is_number(cell) => append(out, cell),
        ColumnKind::Boolean if matches!(cell, b"true" | b"false") => append(out, cell),
        // Outside its strings, where they cannot be, tabs and line ends mean nothing to JSON.
        ColumnKind::Json if is_json_literal(cell) => {
            out.extend(cell::unescape(cell).iter().map(|&byte| byte.max(b' ')))
        }
        _ if is_plain(cell) => write_plain(cell, out),
        _ => write_string(&cell::unescape(cell), out)?,
    }
    Ok(())
}

/// Whether `cells` are ASCII that needs no escape. Without an early exit, the loop takes many bytes at a time.
#[inline(always)]
fn is_plain(cells: &[u8]) -> bool {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\') | (byte == b'\t');
    let are_plain = |bytes: &[u8]| bytes.iter().fold(true, |all, &byte| all & is_plain(byte));
    match cells.last_chunk::<16>() {
        Some(last) => cells.as_chunks::<16>().0.iter().chain([last]).all(|chunk| are_plain(chunk)),
        None => are_plain(cells),
    }
}

#[inline(always)]
fn write_plain(cell: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    append(out, cell);
    out.push(b'"');
}

fn write_string(text: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let not_text = |_| {
        format!("{} is not UTF-8, as JSON must be; name the input's encoding, as in --encoding latin1", quoted(text))
    };
    serde_json::to_writer(out, str::from_utf8(text).map_err(not_text)?).map_err(|error| error.to_string())
}

/// Whether `text` is a number as JSON spells them.
fn is_number(text: &[u8]) -> bool {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &text[count..])
    }
    let rest = match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', rest @ ..] => Some(rest),
        whole => after_digits(whole),
    };
    let rest = rest.and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), after_digits));
    match rest {
        Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) => after_digits(exponent),
        rest => rest,
    }
    .is_some_and(<[u8]>::is_empty)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cell_reads_back_as_its_text_or_as_its_number(text in "[-+.eE01]{1,5}|[\t\r\n\"\\\\é\0a]{1,4}") {
            let (mut escaped, mut out) = (Vec::new(), Vec::new());
            cell::escape(text.as_bytes(), &mut escaped);
            write_value(&escaped, ColumnKind::Number, &mut out).unwrap();
            let expected = serde_json::from_str(&text).ok().filter(serde_json::Value::is_number);
            prop_assert_eq!(serde_json::from_slice::<serde_json::Value>(&out).unwrap(), expected.unwrap_or(text.into()));
        }
    }
}
