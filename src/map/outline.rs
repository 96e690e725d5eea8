//! The outermost level of a JSON array or object, for the few questions that expressions ask about it.

use std::iter;

use regex::bytes::Regex;

use crate::record::scan::LineEnd;

/// The elements of an array or the members of an object, each as its text.
pub fn parts(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let json = json.trim_ascii();
    let inner = json.get(1..json.len().saturating_sub(1)).unwrap_or_default();
    let mut rest = inner.trim_ascii();
    iter::from_fn(move || {
        let (part, after) = rest.split_at(part_length(rest));
        rest = after.get(1..).unwrap_or_default();
        (!part.is_empty()).then(|| part.trim_ascii())
    })
}

/// The distance to the first comma that is outside all strings and brackets.
fn part_length(json: &[u8]) -> usize {
    let mut depth = 0;
    let mut in_string = false;
    let mut bytes = json.iter().enumerate();
    while let Some((position, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b',' if depth == 0 => return position,
            _ => {}
        }
    }
    json.len()
}

/// The first of `lines` whose object has a member of this name, in any letter case.
pub fn line_with_member<'a>(lines: &'a [u8], line_end: LineEnd, name: &str) -> Option<&'a [u8]> {
    let member = Regex::new(&format!(r#"(?i)"{}"\s*:"#, regex::escape(name))).ok()?;
    let is_member = |part: &[u8]| member.find(part).is_some_and(|found| found.start() == 0);
    line_end.lines(lines).find(|line| member.is_match(line) && parts(line).any(is_member))
}
