//! The `json` cutter. A row holds the selection's fields, in their order.

mod cell;
mod faults;
mod framing;
mod names;
mod scan;
mod tree;
pub mod value;

use memchr::memchr;

pub use self::cell::{STRING_MARK, is_json_literal, needs_mark};
use self::framing::Records;
pub use self::framing::{Framing, whole_records};
pub use self::names::schema;
use self::scan::{Fault, Scanner, unescape};
use self::tree::{Found, Node};
use super::emit::{Emitter, Fields};
use super::expr::{Field, listed, nearest, same_name};
use crate::error::{Result, quoted};
use crate::os::simd::widest;

pub fn columns(fields: &[Field]) -> Result<Vec<usize>, String> {
    match fields.iter().find(|field| matches!(field, Field::Number(_))) {
        Some(field) => Err(format!(
            "JSON members have names, not numbers such as {field}; write col(\"1\") for a name, or (1) for a constant"
        )),
        None => Ok((0..fields.len()).collect()),
    }
}

pub fn cut(framing: Framing, emitter: &mut Emitter) -> Result<()> {
    // It uses no vectors, but gains from the instructions for bits that come with them.
    widest(
        #[inline(always)]
        |_| cut_records(framing, emitter),
    )
}

#[inline(always)]
fn cut_records(framing: Framing, emitter: &mut Emitter) -> Result<()> {
    names::check_members(emitter.pass, emitter.selection, emitter.text, framing)?;
    let keeps_rows = emitter.selection.keeps_rows();
    let shows_types = emitter.binding.shows_type.contains(&true);
    let text = emitter.text.bytes;
    let fields = &emitter.selection.fields;
    let mut records = Records::new(framing, emitter.text, emitter.pass.line_end());
    let scanner = records.scanner;
    let mut root = Node::new(fields);
    let mut found = Found::new(fields.len());
    let evidence = emitter.pass.context.evidence();
    let side = emitter.selection.side_suffix();
    let subject = |field: usize| format!("the member {}{side}", fields[field]);
    let mut unseen: Vec<_> = (0..fields.len()).filter(|&field| !evidence.is_found(&subject(field))).collect();
    let mut example = None;
    while let Some(start) = records.next().map_err(|fault| faults::stop(emitter, &records, fault))? {
        found.begin(&text[start..]);
        let end = match text[start] {
            b'{' => root.object(scanner, start, 0, &mut found),
            _ => Err(Fault { at: start, expected: &"an object" }),
        };
        emitter.raw_row = match end.and_then(|end| records.end(end)) {
            Ok(record) => record,
            Err(fault) => {
                faults::reject(emitter, &mut records, start, fault)?;
                continue;
            }
        };
        found.end();
        if !unseen.is_empty() {
            unseen.extract_if(.., |field| found.has(*field)).for_each(|field| evidence.found(&subject(field)));
        }
        example.get_or_insert(start);
        let is_string = |value: &[u8]| text[..emitter.text.position_of(value)].ends_with(b"\"");
        if found.is_encoded
            || shows_types && found.row.iter().any(|value| needs_mark(value) && is_string(value))
            || keeps_rows && memchr(b'\n', emitter.raw_row).is_some()
        {
            emitter.quoted_row(start, &found.row, unescape)?;
        } else {
            emitter.row(start, &found.row, Fields::Plain)?;
        }
    }
    if let Some(example) = example {
        for field in unseen {
            evidence.missed(&subject(field), || absent(&fields[field], scanner, example));
        }
    }
    Ok(())
}

/// The message for a member that no record has, which would otherwise pass for empty. An object starts at `example`.
fn absent(field: &Field, scanner: Scanner, example: usize) -> String {
    let name = field.to_string().into_bytes();
    let shown = quoted(&name);
    let members = members(scanner, example);
    let names: Vec<_> = members.iter().map(|(name, _)| name.clone()).collect();
    let remedy = match similar_path(scanner, members, b"", &name) {
        _ if names.contains(&name) => format!("; as one name and not a path, that is col({shown})"),
        Some(path) if path == name => "; that is a path, so write it without col()".to_owned(),
        Some(path) => format!("; JSON names must match exactly, so write {}", quoted(&path)),
        None => nearest(&name, &names),
    };
    let names = if names.is_empty() { "no members".to_owned() } else { listed(&names) };
    format!("no record has the member {shown}; one of them has {names}{remedy}")
}

/// The name of each member of a checked value, and where the member's value starts. Only an object has any.
fn members(scanner: Scanner, at: usize) -> Vec<(Vec<u8>, usize)> {
    let mut members = Vec::new();
    if scanner.byte(at) == b'{' {
        let listed = scanner.members(at, |escaped, value| {
            members.push((value::decoded(escaped), value));
            scanner.value(value, 1)
        });
        debug_assert!(listed.is_ok());
    }
    members
}

/// A path through `candidates`, which lie at `prefix`, that differs from `wanted` at most in case and outer blanks.
fn similar_path(scanner: Scanner, candidates: Vec<(Vec<u8>, usize)>, prefix: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
    candidates.into_iter().find_map(|(name, value)| match [prefix, &name].concat() {
        path if same_name(&path, wanted) => Some(path),
        path if path.len() < wanted.len() => {
            similar_path(scanner, members(scanner, value), &[&path[..], b"."].concat(), wanted)
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::map::expr::Step;
    use crate::record::scan::LineEnd;

    fn object_of(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let member =
            (" ?\"(a|b|a very long name [12]|\\\\u0061)\" ?: ?", value).prop_map(|(lead, value)| lead + &value);
        prop::collection::vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(",")))
    }

    /// Mostly objects, some with one byte changed.
    fn line() -> impl Strategy<Value = String> {
        let string = r#""([a-z ]{0,12}|\\[nt"\\/]|\\u00e9|\\ud83d\\ude00){0,3}""#;
        let value = prop_oneof![string, "-?(0|[1-9][0-9]{0,17})(\\.5)?", "1[eE]-[12]|true|false|null"];
        let value = value.prop_recursive(3, 12, 3, |inner| {
            let array = prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", ")));
            prop_oneof![array, object_of(inner)]
        });
        (object_of(value), 0..120usize, "[\",:{}\\[\\]0. \t\\\\]?").prop_map(|(mut line, at, typo)| {
            if at < line.len() && !line.contains("\\ud") {
                line.replace_range(at..=at, &typo);
            }
            line
        })
    }

    proptest! {
        #[test]
        fn lines_are_read_as_serde_json_reads_them(lines in prop::collection::vec(line(), 1..12)) {
            let [a, b] = ["a", "b"].map(|name| Step::Member(name.into()));
            let paths = [vec![a.clone()], vec![b.clone(), a.clone()], vec![a, Step::Index(1)]];
            let mut root = Node::new(&paths.map(Field::Name));
            for line in lines.iter().filter(|line| line.starts_with('{')) {
                let scanner = Scanner { text: line.as_bytes(), line_end: LineEnd::Newline };
                let mut found = Found::new(3);
                found.begin(scanner.text);
                let is_valid = root.object(scanner, 0, 0, &mut found).is_ok_and(|end| scanner.space(end) == line.len());
                let expected = serde_json::from_str::<Value>(line);
                prop_assert_eq!(is_valid, expected.is_ok(), "{}", line);
                let Ok(expected) = expected else { continue };
                for (field, pointer) in ["/a", "/b/a", "/a/1"].into_iter().enumerate() {
                    let bytes = found.row[field];
                    match expected.pointer(pointer) {
                        None => prop_assert!(!found.has(field), "{}", line),
                        Some(Value::Null) => prop_assert!(found.has(field) && bytes.is_empty()),
                        Some(Value::String(string)) => {
                            let mut decoded = Vec::new();
                            unescape(bytes, &mut decoded);
                            prop_assert_eq!(decoded, string.as_bytes());
                        }
                        Some(other) => prop_assert_eq!(&serde_json::from_slice::<Value>(bytes).unwrap(), other),
                    }
                }
            }
        }
    }
}
