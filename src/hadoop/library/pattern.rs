//! `RegexMapper`, and the respelling of a Java regex for the `regex` crate.

use regex::bytes::{CaptureLocations, Regex};

use super::{Emitter, Instance, Property, number};
use crate::error::{Error, Result, quoted};
use crate::record::Record;

const PATTERN: &str = "mapreduce.mapper.regex";
/// The two dots are Hadoop's.
const GROUP: &str = "mapreduce.mapper.regexmapper..group";

#[derive(Clone)]
pub struct Matches {
    regex: Regex,
    group: usize,
    locations: CaptureLocations,
}

impl Matches {
    pub fn new(property: Property) -> Result<Self> {
        let java = property(PATTERN).ok_or_else(|| Error::Failed(format!("RegexMapper needs -D {PATTERN}=PATTERN")))?;
        let regex = respell(&java).and_then(|pattern| Regex::new(&pattern).map_err(|error| error.to_string()));
        let regex = regex.map_err(|problem| Error::Failed(format!("{PATTERN} cannot be used: {problem}")))?;
        let group = number(property, GROUP)?.unwrap_or(0);
        match usize::try_from(group) {
            Ok(group) if group < regex.captures_len() => {
                Ok(Self { locations: regex.capture_locations(), regex, group })
            }
            _ => Err(Error::Failed(format!("{GROUP}: the pattern has no group {group}"))),
        }
    }
}

impl Instance for Matches {
    fn take(&mut self, Record { value: line, .. }: Record, out: &mut Emitter) -> Result<()> {
        // Unlike the crate's iterators, Java finds an empty match right after another match.
        let mut from = 0;
        while from <= line.len() {
            let found = match self.group {
                0 => self.regex.find_at(line, from).map(|whole| (whole, Some((whole.start(), whole.end())))),
                group => {
                    let whole = self.regex.captures_read_at(&mut self.locations, line, from);
                    whole.map(|whole| (whole, self.locations.get(group)))
                }
            };
            let Some((whole, group)) = found else { break };
            let (start, end) = group.ok_or_else(|| {
                Error::Failed(format!("group {} takes no part in the match {}", self.group, quoted(whole.as_bytes())))
            })?;
            out.emit(&line[start..end], b"1")?;
            from = whole.end() + if whole.is_empty() { bstr::decode_utf8(&line[whole.end()..]).1.max(1) } else { 0 };
        }
        Ok(())
    }
}

/// Respells what Java reads otherwise: its classes hold ASCII only, and `\Q…\E` quotes.
fn respell(java: &str) -> Result<String, String> {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
        "Space",
    ];
    let class = |name: &str, letter: char| {
        format!("[[:{}{}:]]", if letter.is_uppercase() { "^" } else { "" }, name.to_lowercase())
    };
    let (mut pattern, mut characters) = (String::new(), java.chars());
    let (mut depth, mut after_repeat) = (0usize, false);
    while let Some(character) = characters.next() {
        if character == '+' && after_repeat {
            return Err("possessive repetition is not supported".to_owned());
        }
        after_repeat = depth == 0 && matches!(character, '*' | '+' | '?' | '}');
        if character != '\\' {
            depth = (depth + usize::from(character == '[')).saturating_sub(usize::from(character == ']'));
            pattern.push(character);
            continue;
        }
        let letter = characters.next().ok_or("it ends in a backslash")?;
        let rest = characters.as_str();
        let (spelling, rest) = match (letter, rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))) {
            ('d' | 'D', _) => (class("digit", letter), rest),
            ('s' | 'S', _) => (class("space", letter), rest),
            ('w' | 'W', _) => (class("word", letter), rest),
            ('<' | '>', _) => (letter.to_string(), rest),
            ('Q', _) => {
                let (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                (regex::escape(literal), rest)
            }
            ('p' | 'P', Some((name, rest))) if POSIX.contains(&name) => (class(name, letter), rest),
            ('p' | 'P' | 'x', Some((name, rest))) => (format!("\\{letter}{{{name}}}"), rest),
            _ => (format!("\\{letter}"), rest),
        };
        pattern += &spelling;
        characters = rest.chars();
    }
    Ok(pattern)
}
