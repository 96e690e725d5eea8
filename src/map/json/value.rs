//! Looks into one JSON value that a cutter has given as text.

use std::ops::Range;

use super::scan::{Scanner, unescape};
use crate::map::expr::{Step, TypedStep};
use crate::os::simd::append;
use crate::record::scan::LineEnd;

fn scanner(text: &[u8]) -> Scanner<'_> {
    Scanner { text, line_end: LineEnd::Nul }
}

/// Adds where each element of an array lies. `None` if `json` is no array.
pub fn elements(json: &[u8], found: &mut Vec<Range<usize>>) -> Option<()> {
    let scanner = scanner(json);
    let start = Some(scanner.space(0)).filter(|&start| scanner.byte(start) == b'[')?;
    let end = scanner.elements(start, |_, at| scanner.value(at, 1).inspect(|&end| found.push(at..end))).ok()?;
    (scanner.space(end) == json.len()).then_some(())
}

/// The number of elements or members, if `json` is an array or an object.
pub fn length(json: &[u8]) -> Option<usize> {
    let scanner = scanner(json);
    let mut count = 0;
    let mut pass = |at| scanner.value(at, 1).inspect(|_| count += 1);
    match scanner.byte(0) {
        b'[' => scanner.elements(0, |_, at| pass(at)).ok()?,
        b'{' => scanner.members(0, |_, at| pass(at)).ok()?,
        _ => return None,
    };
    Some(count)
}

/// The JSON text at `path`, if there is any. The outer `None` is for text that is not JSON.
pub fn find<'a>(json: &'a [u8], path: &[TypedStep]) -> Option<Option<&'a [u8]>> {
    let json = json.trim_ascii();
    let Some((typed_step, rest)) = path.split_first() else { return Some(Some(json)) };
    let mut found = None;
    match (typed_step, json.first()) {
        (TypedStep::Step(Step::Member(wanted)), Some(b'{')) => {
            let scanner = scanner(json);
            let is_wanted = |name: &[u8]| match name.contains(&b'\\') {
                true => decoded(name) == wanted.as_bytes(),
                false => name == wanted.as_bytes(),
            };
            let member = |name: &[u8], at| {
                scanner.value(at, 1).inspect(|&end| found = is_wanted(name).then_some(at..end).or(found.take()))
            };
            scanner.members(0, member).ok()?;
        }
        (TypedStep::Step(Step::Index(index)) | TypedStep::FromEnd(index), Some(b'[')) => {
            let mut all = Vec::new();
            elements(json, &mut all)?;
            let index =
                if matches!(typed_step, TypedStep::FromEnd(_)) { all.len().checked_sub(*index) } else { Some(*index) };
            found = index.and_then(|index| all.get(index).cloned());
        }
        _ => {}
    }
    found.map_or(Some(None), |range| find(&json[range], rest))
}

/// Whether `json`, in which `path` leads nowhere, shows that a name in it may be wrong.
pub fn has_other_members(json: &[u8], path: &[TypedStep]) -> bool {
    let Some((TypedStep::Step(Step::Member(_)), above)) = path.split_last() else { return false };
    matches!(find(json, above), Some(Some([b'{', ..])))
}

pub fn decoded(string: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    unescape(string, &mut text);
    text
}

/// Appends the field that a checked value becomes.
pub fn write_field(json: &[u8], out: &mut Vec<u8>) {
    match json {
        [b'"', string @ .., b'"'] => unescape(string, out),
        b"null" => {}
        _ => write_on_one_line(json, out),
    }
}

/// Appends a checked value. If it spans lines, all space between its tokens is left out.
pub fn write_on_one_line(json: &[u8], out: &mut Vec<u8>) {
    if !json.contains(&b'\n') {
        return append(out, json);
    }
    let scanner = scanner(json);
    let mut at = scanner.space(0);
    while at < json.len() {
        let end = if json[at] == b'"' { scanner.string(at).map_or(json.len(), |(end, _)| end) } else { at + 1 };
        append(out, &json[at..end]);
        at = scanner.space(end);
    }
}
