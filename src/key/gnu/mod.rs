//! The order that GNU `sort -s` gives lines in the C locale.

mod delimiter;
mod doubts;
mod version;

use std::ops::Range;

use bstr::ByteSlice;

pub use self::delimiter::Delimiter;
use self::delimiter::{FieldBounds, Words, blanks};
pub use self::doubts::{Need, Reading, Scrutiny, Sign};
use super::code::Direction;
use super::fields::Fields;
use super::number::{Numeral, ZERO};
use super::spec::Spec;
use super::{Order, code, float};
use crate::error::{Error, Result, quoted};
use crate::os::simd::append;

/// Compares the slices of a line that its keys name, in turn.
#[derive(Clone, Debug)]
pub struct LineOrder {
    /// Never empty.
    keys: Vec<Key>,
    delimiter: Delimiter,
    scrutiny: Scrutiny,
}

/// The place that lies some `bytes` into a `field`, which counts from 0.
#[derive(Clone, Copy, Debug, Default)]
struct Bound {
    field: usize,
    bytes: usize,
    /// The field's leading blanks are passed before bytes are counted.
    skips_blanks: bool,
}

impl Bound {
    #[inline(always)]
    fn find(self, fields: &impl FieldBounds, line: &[u8]) -> usize {
        let start = fields.start_of(self.field).unwrap_or(line.len());
        let blanks = if self.skips_blanks { blanks(&line[start..]) } else { 0 };
        line.len().min(start + blanks + self.bytes)
    }
}

/// What one `-k` names.
#[derive(Clone, Debug, Default)]
pub struct Key {
    start: Bound,
    /// `None` runs to the end of the line, and a bound of no bytes to the end of its field.
    end: Option<Bound>,
    comparison: Comparison,
    folds_case: bool,
    direction: Direction,
    /// The user did not choose this key, so under `-n` text in it is a sign of the wrong column.
    is_implied: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Comparison {
    #[default]
    Text,
    Numeric,
    General,
    Human,
    Version,
}

impl Comparison {
    fn option(self) -> &'static str {
        match self {
            Self::Text => "",
            Self::Numeric => "-n",
            Self::General => "-g",
            Self::Human => "-h",
            Self::Version => "-V",
        }
    }
}

impl Key {
    /// Parses a spec, which takes `global_flags` if it has none of its own.
    pub fn parse(text: &str, global_flags: &str) -> Result<Self> {
        let invalid = |problem: &str| Error::Usage(format!("invalid key {}: {problem}", quoted(text.as_bytes())));
        let spec = Spec::parse(text).ok_or_else(|| invalid("expected FIELD[.BYTE][,FIELD[.BYTE]], such as 2,2nr"))?;
        let from_zero = |number: usize| number.checked_sub(1).ok_or_else(|| invalid("fields and bytes count from 1"));
        let flags = match [spec.start.flags, spec.end.map_or("", |end| end.flags)] {
            ["", ""] => [global_flags; 2],
            own => own,
        };
        let bound = |field, bytes, flags: &str| {
            from_zero(field).map(|field| Bound { field, bytes, skips_blanks: flags.contains('b') })
        };
        let start = bound(spec.start.field, from_zero(spec.start.byte.unwrap_or(1))?, flags[0])?;
        let end = spec.end.map(|end| bound(end.field, end.byte.unwrap_or(0), flags[1])).transpose()?;
        let mut key = Self { start, end, ..Self::default() };
        for flag in flags.concat().chars() {
            match flag {
                'b' => {}
                'f' => key.folds_case = true,
                'r' => key.direction = Direction::Descending,
                'n' => key.compare_as(Comparison::Numeric)?,
                'g' => key.compare_as(Comparison::General)?,
                'h' => key.compare_as(Comparison::Human)?,
                'V' => key.compare_as(Comparison::Version)?,
                _ => {
                    return Err(invalid(&format!(
                        "the flag {flag} is not supported; there are b, f, g, h, n, r and V"
                    )));
                }
            }
        }
        Ok(key)
    }

    pub fn implied(self) -> Self {
        Self { is_implied: true, ..self }
    }

    fn compare_as(&mut self, comparison: Comparison) -> Result<()> {
        match std::mem::replace(&mut self.comparison, comparison) {
            earlier if earlier == Comparison::Text || earlier == comparison => Ok(()),
            _ => Err(Error::Usage("a key can have only one of -n, -g, -h and -V".to_owned())),
        }
    }

    #[inline(always)]
    fn find(&self, fields: &impl FieldBounds, line: &[u8]) -> Range<usize> {
        let start = self.start.find(fields, line);
        let end = match self.end {
            None => line.len(),
            Some(Bound { field, bytes: 0, .. }) => fields.end_of(field),
            Some(end) => end.find(fields, line),
        };
        start..end.max(start)
    }

    fn unit_rank(&self, number: &Numeral) -> u8 {
        let unit = number.rest.first().map(|&unit| match unit {
            unit if unit == b'k' || self.folds_case => unit.to_ascii_uppercase(),
            unit => unit,
        });
        match unit.and_then(|unit| b"KMGTPEZYRQ".find_byte(unit)).filter(|_| !number.is_zero()) {
            Some(power) if number.has_minus => ZERO - 1 - power as u8,
            Some(power) => ZERO + 1 + power as u8,
            None => ZERO,
        }
    }
}

/// The number that `text` starts with. Unlike GNU sort, this takes a plus sign.
#[inline(always)]
fn parse_numeral(text: &[u8]) -> Numeral<'_> {
    Numeral::parse(match text {
        [b'+', b'0'..=b'9' | b'.', ..] => &text[1..],
        _ => text,
    })
}

impl LineOrder {
    /// Without `keys`, whole lines are compared.
    pub fn new(mut keys: Vec<Key>, delimiter: Delimiter, scrutiny: Scrutiny) -> Self {
        keys.resize_with(keys.len().max(1), Key::default);
        Self { keys, delimiter, scrutiny }
    }

    /// The slice of `line` that is compared first.
    pub fn first_key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        self.slice(&self.keys[0], line)
    }

    fn slice<'a>(&self, key: &Key, line: &'a [u8]) -> &'a [u8] {
        &line[match &self.delimiter {
            Delimiter::Bytes(separator) => key.find(&Fields::new(line, separator), line),
            Delimiter::Blanks => key.find(&Words(line), line),
        }]
    }

    fn has_field(&self, field: usize, line: &[u8]) -> bool {
        match &self.delimiter {
            Delimiter::Bytes(separator) => Fields::new(line, separator).start(field).is_some(),
            Delimiter::Blanks => Words(line).ends().nth(field).is_some(),
        }
    }

    /// Encodes `line`, and says how well its numbers were read.
    #[inline(always)]
    pub fn encode_checked(&self, line: &[u8], out: &mut Vec<u8>) -> Reading {
        match &self.delimiter {
            Delimiter::Bytes(separator) => self.encode_fields(&Fields::new(line, separator), line, out),
            Delimiter::Blanks => self.encode_words(line, out),
        }
    }

    #[inline(never)]
    fn encode_words(&self, line: &[u8], out: &mut Vec<u8>) -> Reading {
        self.encode_fields(&Words(line), line, out)
    }

    #[inline(always)]
    fn encode_fields(&self, fields: &impl FieldBounds, line: &[u8], out: &mut Vec<u8>) -> Reading {
        let mut reading = Reading::Whole;
        for (index, key) in self.keys.iter().enumerate() {
            let text = &line[key.find(fields, line)];
            let start = out.len();
            match key.comparison {
                Comparison::Numeric => {
                    let text = &text[blanks(text)..];
                    let number = Numeral::parse(text);
                    // Nearly every key is a number and no more, and needs no second look.
                    if number.rest.is_empty() {
                        number.encode(key.direction, out);
                        continue;
                    }
                    reading = reading.max(self.encode_number(key, text, out));
                }
                Comparison::General | Comparison::Human => {
                    reading = reading.max(self.encode_number(key, &text[blanks(text)..], out));
                }
                Comparison::Version if key.folds_case => version::encode(&text.to_ascii_uppercase(), out),
                Comparison::Version => version::encode(text, out),
                // No code follows, so this one needs no end.
                Comparison::Text if index + 1 == self.keys.len() && key.direction == Direction::Ascending => {
                    append(out, text)
                }
                Comparison::Text => code::text(text, out),
            }
            if key.folds_case && key.comparison == Comparison::Text {
                out[start..].make_ascii_uppercase();
            }
            if key.direction == Direction::Descending {
                code::reverse(out, start);
            }
        }
        reading
    }

    /// Encodes any numeric key, in ascending order.
    #[inline(never)]
    fn encode_number(&self, key: &Key, text: &[u8], out: &mut Vec<u8>) -> Reading {
        let rest = if key.comparison == Comparison::General {
            float::encode(text, out)
        } else {
            let number = parse_numeral(text);
            if key.comparison == Comparison::Human {
                out.push(key.unit_rank(&number));
            }
            number.encode(Direction::Ascending, out);
            number.has_digits().then_some(number.rest)
        };
        if rest.is_some_and(<[u8]>::is_empty) { Reading::Whole } else { self.judge(key, text, rest) }
    }
}

impl Order for LineOrder {
    fn encode(&self, line: &[u8], out: &mut Vec<u8>) {
        self.encode_checked(line, out);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_spec_is_refused_or_orders_any_line(
            spec in "([0-3]|9{20})(\\.[0-9])?[bfghnr]?([.,bfghnrMé0-3]|9{20}){0,4}",
            line in "([-+.,: \0eEkpx019]|0x|9{20}|inf){0,10}",
            at_blanks: bool,
        ) {
            match Key::parse(&spec, "") {
                Ok(key) => {
                    let mut out = Vec::new();
                    let delimiter = if at_blanks { Delimiter::Blanks } else { Delimiter::Bytes(b":".to_vec()) };
                    let order = LineOrder::new(vec![key.implied(), Key::default()], delimiter, Scrutiny::Identity);
                    order.encode(line.as_bytes(), &mut out);
                    order.needs().into_iter().for_each(|need| drop((order.sign(need, line.as_bytes()), order.unmet(need, line.as_bytes()))));
                    prop_assert_eq!(order.false_tie([line.as_bytes(); 2]), None);
                    prop_assert!(out.len() > line.len() && out.ends_with(line.as_bytes()));
                }
                Err(error) => prop_assert!(matches!(error, Error::Usage(_))),
            }
        }
    }
}
