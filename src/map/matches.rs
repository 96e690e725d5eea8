//! The `regex` cutter. A row holds the match, its groups, and then the line.

use std::ops::Range;

use bstr::ByteSlice;
use regex::bytes::{CaptureLocations, Regex};

use super::Pattern;
use super::backtrack::Backtracker;
use super::emit::{Emitter, Fields};
use super::expr::Field;
use super::heading::Schema;
use crate::error::Result;
use crate::os::simd::{Padded, Vectors, widest};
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
    widest(
        #[inline(always)]
        |vectors| cut_with(vectors, pattern, bytes, emitter),
    )
}

#[inline(always)]
fn cut_with<'a>(vectors: Vectors, pattern: &Pattern, bytes: &'a [u8], emitter: &mut Emitter<'a, '_>) -> Result<()> {
    let line_column = pattern.variants[0].captures_len();
    let mut rows = Rows {
        groups: emitter.binding.columns.iter().copied().filter(|column| (1..line_column).contains(column)).collect(),
        row: vec![&bytes[..0]; line_column + 1],
        known: Fields::plain_if(emitter.is_plain(bytes)),
        emitter,
    };
    let mut general = General::new(pattern);
    let mut backtracker = Backtracker::default();
    let line_end = rows.emitter.pass.line_end();
    let mut skipper = (line_end == LineEnd::Newline).then(|| pattern.skipper(bytes)).flatten();
    let (mut lines, mut ascii_end, mut spare) = (line_end.lines(bytes), 0, Vec::new());
    while let (start, Some(line)) = (lines.position(), lines.next()) {
        if ascii_end <= start {
            ascii_end = start + bytes[start..].find_non_ascii_byte().unwrap_or(bytes.len());
        }
        let variant = if start + line.len() <= ascii_end { pattern.ascii_variant } else { pattern.variant_for(line) };
        let (mut from, mut is_done) = (0, false);
        if let Some(program) = &pattern.programs[variant]
            && let Some(padded) = Padded::new(vectors, &bytes[start..], line.len(), &mut spare)
        {
            while !is_done && let Ok(found) = backtracker.find(program, padded, from) {
                is_done = found.is_none();
                if let Some(found) = found {
                    from = rows.add(line, found, |group| backtracker.group(program, group))?;
                }
            }
        }
        if !is_done {
            from = general.cut(variant, line, from, &mut rows)?;
        }
        // Where most lines match, the skipper would only search them twice.
        if let (0, Some(skipper)) = (from, &mut skipper) {
            lines.skip_to(skipper.next_line(lines.position()));
        }
    }
    Ok(())
}

/// Makes a row of each match.
struct Rows<'e, 'a, 's> {
    emitter: &'e mut Emitter<'a, 's>,
    /// Those that are in use.
    groups: Vec<usize>,
    row: Vec<&'a [u8]>,
    known: Fields,
}

impl<'a> Rows<'_, 'a, '_> {
    /// Returns the place from which to search on.
    #[inline(always)]
    fn add(
        &mut self,
        line: &'a [u8],
        found: Range<usize>,
        group: impl Fn(usize) -> Option<Range<usize>>,
    ) -> Result<usize> {
        // As in `grep -o`, a match of nothing is no record.
        if found.is_empty() {
            return Ok(found.end + 1);
        }
        if let [first, .., last] = &mut self.row[..] {
            (*first, *last) = (&line[found.clone()], line);
        }
        for &number in &self.groups {
            self.row[number] = &line[group(number).unwrap_or_default()];
        }
        self.emitter.raw_row = line;
        self.emitter.row(self.emitter.text.position_of(line), &self.row, self.known)?;
        Ok(found.end)
    }
}

/// The engine that takes any pattern and any line.
struct General<'p> {
    pattern: &'p Pattern,
    /// A copy has working space of its own, which threads would otherwise take turns at.
    variants: [(CaptureLocations, Regex); 2],
}

impl<'p> General<'p> {
    fn new(pattern: &'p Pattern) -> Self {
        Self { pattern, variants: pattern.variants.clone().map(|regex| (regex.capture_locations(), regex)) }
    }

    /// Adds the matches in `line` from a place on, and returns the place after the last one.
    #[inline(never)]
    fn cut<'a>(
        &mut self,
        variant: usize,
        line: &'a [u8],
        mut from: usize,
        rows: &mut Rows<'_, 'a, '_>,
    ) -> Result<usize> {
        if let Err(problem) = self.pattern.check_encoding(line) {
            return rows.emitter.reject(rows.emitter.text.position_of(line), || problem).map(|()| line.len());
        }
        let (locations, regex) = &mut self.variants[variant];
        while from < line.len() {
            // Finding groups costs several times as much as finding the match.
            let found = match rows.groups[..] {
                [] => regex.find_at(line, from),
                _ => regex.captures_read_at(locations, line, from),
            };
            let Some(found) = found else { break };
            from = rows.add(line, found.range(), |group| locations.get(group).map(|(start, end)| start..end))?;
        }
        Ok(from)
    }
}
