//! The `json` cutter. A row holds the selection's fields, in their order.

mod cell;
mod names;
mod scan;
mod tree;

use memchr::memchr;

pub use self::cell::{STRING_MARK, is_json_literal, needs_mark};
pub use self::names::schema;
use self::scan::{Fault, Scanner, unescape};
use self::tree::{Found, Node};
use super::emit::Emitter;
use super::expr::{Field, listed, same_name};
use crate::error::{Result, quoted};
use crate::record::blocks::whole_lines;
use crate::record::scan::LineEnd;

pub fn columns(fields: &[Field]) -> Result<Vec<usize>, String> {
    match fields.iter().find(|field| matches!(field, Field::Number(_))) {
        Some(field) => Err(format!(
            "JSON members have names, not numbers such as {field}; write col(\"1\") for a name, or (1) for a constant"
        )),
        None => Ok((0..fields.len()).collect()),
    }
}

fn whole_records(bytes: &[u8], line_end: LineEnd) -> usize {
    whole_lines(bytes, line_end)
}

pub fn cut(emitter: &mut Emitter) -> Result<()> {
    names::check_members(emitter.pass, emitter.text)?;
    let shows_types = emitter.binding.shows_type.contains(&true);
    let text = emitter.text.bytes;
    let fields = &emitter.selection.fields;
    let scanner = Scanner { text, line_end: emitter.pass.line_end() };
    let lf = scanner.line_end.byte();
    let mut root = Node::new(fields);
    let mut found = Found::new(fields.len());
    let evidence = emitter.pass.context.evidence();
    let side = emitter.selection.side.as_ref().map(|side| format!(" for {}", side.label)).unwrap_or_default();
    let subject = |field: usize| format!("the member {}{side}", fields[field]);
    let mut unseen: Vec<_> = (0..fields.len()).filter(|&field| !evidence.is_found(&subject(field))).collect();
    let mut example = None;
    let mut start = 0;
    while start < text.len() {
        let first = scanner.space(start);
        let ends_line = |at: usize| text.get(at).is_none_or(|&byte| byte == lf);
        if ends_line(first) {
            start = first + 1;
            continue;
        }
        found.begin(&text[start..]);
        let end = match text[first] {
            b'{' => root.object(scanner, first, 0, &mut found).map(|end| scanner.space(end)),
            _ => Err(Fault { at: first, expected: &"an object" }),
        };
        let end =
            end.and_then(|at| if ends_line(at) { Ok(at) } else { Err(Fault { at, expected: &"the end of the line" }) });
        let end = match end {
            Ok(end) => {
                found.end();
                if !unseen.is_empty() {
                    unseen.extract_if(.., |field| found.has(*field)).for_each(|field| evidence.found(&subject(field)));
                }
                example.get_or_insert(first);
                emitter.raw_row = scanner.line_end.trim(&text[start..end]);
                let is_string = |value: &[u8]| text[..emitter.text.position_of(value)].ends_with(b"\"");
                if found.is_encoded
                    || shows_types && found.row.iter().any(|value| is_string(value) && needs_mark(value))
                {
                    emitter.quoted_row(start, &found.row, unescape)?;
                } else {
                    emitter.row(start, &found.row, true)?;
                }
                end
            }
            Err(fault) => {
                let end = memchr(lf, &text[start..]).map_or(text.len(), |length| start + length);
                emitter.reject(start, || {
                    describe(scanner.line_end.trim(&text[start..end]), fault.at - start, fault.expected)
                })?;
                end
            }
        };
        start = end + 1;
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
        None => String::new(),
    };
    let names = if names.is_empty() { "no members".to_owned() } else { listed(&names) };
    format!("no record has the member {shown}; one of them has {names}{remedy}")
}

/// The name of each member of a checked value, and where the member's value starts. Only an object has any.
fn members(scanner: Scanner, at: usize) -> Vec<(Vec<u8>, usize)> {
    let mut members = Vec::new();
    if scanner.byte(at) == b'{' {
        let listed = scanner.members(at, |escaped, value| {
            let mut name = Vec::new();
            unescape(escaped, &mut name);
            members.push((name, value));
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

fn describe(line: &[u8], at: usize, expected: &str) -> String {
    let found = if at < line.len() { quoted(&line[at..]) } else { "the end of the line".to_owned() };
    let cause = match line.trim_ascii() {
        bytes if bytes.contains(&0) => "if the file is UTF-16 without a byte-order mark, save it as UTF-8",
        [b'[', ..] => "JSON Lines has one object on each line, and `jq -c '.[]'` turns an array into that",
        [b'{', ..] if at >= line.len() => "the line is cut off, or the object spans lines, which `jq -c .` joins",
        _ => "JSON Lines has one object on each line",
    };
    format!("bad JSON at column {} of {}: expected {expected}, found {found}; {cause}", at + 1, quoted(line))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;
    use crate::map::expr::Step;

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
