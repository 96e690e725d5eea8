//! The `regex` cutter. A row holds the match, its groups, and then the line.

use super::Pattern;
use super::emit::{Emitter, Fields};
use super::expr::Field;
use super::heading::Schema;
use crate::error::Result;
use crate::record::scan::LineEnd;

/// The name of each column of a row, or nothing for a group that has only a number.
fn names(pattern: &Pattern) -> Vec<&str> {
    let mut names: Vec<&str> = pattern.variants[0].capture_names().map(Option::unwrap_or_default).collect();
    names.push("");
    for (column, name) in [(0, "match"), (names.len() - 1, "line")] {
        if !names.contains(&name) {
            names[column] = name;
        }
    }
    names
}

/// `*` stands for the groups or, if there are none, for the match.
pub fn schema(pattern: &Pattern) -> Schema {
    let mut names = names(pattern);
    names.rotate_left(1);
    let mut schema = Schema::numbered(&names, 0);
    let named =
        |(name, field): (Vec<u8>, _), own: &&str| (if own.is_empty() { name } else { own.as_bytes().into() }, field);
    schema.every = match names.len() - 2 {
        0 => vec![(b"match".into(), Field::named(b"match"))],
        groups => Schema::numbered(&[""; 0], groups).every.into_iter().zip(&names).map(|(a, b)| named(a, b)).collect(),
    };
    schema
}

pub fn columns(pattern: &Pattern, fields: &[Field]) -> Result<Vec<usize>, String> {
    let names = names(pattern);
    let groups = names.len() - 2;
    let known = || {
        let named: Vec<_> = names.iter().copied().filter(|name| !name.is_empty()).collect();
        let plural = if groups == 1 { "" } else { "s" };
        format!("the pattern has {groups} group{plural}, and the names are {}", named.join(", "))
    };
    let column = |field: &Field| match *field {
        Field::Number(group) if group <= groups => Ok(group),
        _ => field.column_among(&names, known),
    };
    fields.iter().map(column).collect()
}

pub fn cut<'a>(pattern: &Pattern, bytes: &'a [u8], emitter: &mut Emitter<'a, '_>) -> Result<()> {
    let text = emitter.text;
    let plain = emitter.is_plain(bytes);
    let line_column = pattern.variants[0].captures_len();
    let groups: Vec<usize> = emitter.binding.columns.iter().copied().filter(|c| (1..line_column).contains(c)).collect();
    // A copy has working space of its own, which threads would otherwise take turns at.
    let mut variants = pattern.variants.clone().map(|regex| (regex.capture_locations(), regex));
    let mut backtracker = pattern.backtracker.clone().filter(|_| !groups.is_empty());
    let is_ascii = bytes.is_ascii();
    let line_end = emitter.pass.line_end();
    let mut skipper = (line_end == LineEnd::Newline).then(|| pattern.skipper(bytes)).flatten();
    let mut row = vec![&bytes[..0]; line_column + 1];
    let mut lines = line_end.lines(bytes);
    while let Some(line) = lines.next() {
        if let Err(problem) = pattern.check_encoding(line) {
            emitter.reject(text.position_of(line), || problem)?;
            continue;
        }
        let variant = if is_ascii { 1 } else { Pattern::variant_for(line) };
        let (locations, regex) = &mut variants[variant];
        let mut backtracker = backtracker.as_mut().filter(|_| variant == 1);
        row[line_column] = line;
        emitter.raw_row = line;
        let mut from = 0;
        while from < line.len() {
            let tried = backtracker.as_mut().and_then(|it| it.find(line, from, line_column - 1).ok());
            backtracker.take_if(|_| tried.is_none());
            // Finding groups costs the general engine several times as much as finding the match.
            let found = tried.unwrap_or_else(|| match groups[..] {
                [] => regex.find_at(line, from).map(|found| found.range()),
                _ => regex.captures_read_at(locations, line, from).map(|found| found.range()),
            });
            let Some(found) = found else { break };
            from = found.end + usize::from(found.is_empty());
            // As in `grep -o`, a match of nothing is no record.
            if !found.is_empty() {
                row[0] = &line[found];
                for &group in &groups {
                    let range = match &backtracker {
                        Some(backtracker) => backtracker.group(group),
                        None => locations.get(group).map(|(start, end)| start..end),
                    };
                    row[group] = &line[range.unwrap_or_default()];
                }
                emitter.row(text.position_of(line), &row, Fields::plain_if(plain))?;
            }
        }
        // Where most lines match, the skipper would only search them twice.
        if let (0, Some(skipper)) = (from, &mut skipper) {
            lines.skip_to(skipper.next_line(lines.position()));
        }
    }
    Ok(())
}
