//! The order that GNU `sort -s` gives lines in the C locale.

mod doubts;

use std::ops::Range;

use bstr::ByteSlice;

pub use self::doubts::{Need, Reading, Scrutiny, Sign};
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

/// What ends a field.
#[derive(Clone, Debug)]
pub enum Delimiter {
    Bytes(Vec<u8>),
    /// The first blank after other bytes. As in GNU sort, a field starts with the blanks before it.
    Blanks,
}

/// Where the fields of one line start and end. A field that the line lacks lies at its end.
trait FieldBounds {
    fn start_of(&self, field: usize) -> Option<usize>;
    fn end_of(&self, field: usize) -> usize;
}

impl FieldBounds for Fields<'_> {
    #[inline(always)]
    fn start_of(&self, field: usize) -> Option<usize> {
        self.start(field)
    }

    #[inline(always)]
    fn end_of(&self, field: usize) -> usize {
        self.end(field)
    }
}

/// A line whose fields end at [`Delimiter::Blanks`].
struct Words<'a>(&'a [u8]);

impl Words<'_> {
    fn ends(&self) -> impl Iterator<Item = usize> {
        let ends_word = |&at: &usize| !is_blank(&self.0[at - 1]) && self.0.get(at).is_none_or(is_blank);
        (1..=self.0.len()).filter(ends_word)
    }
}

impl FieldBounds for Words<'_> {
    fn start_of(&self, field: usize) -> Option<usize> {
        field.checked_sub(1).map_or(Some(0), |previous| self.ends().nth(previous))
    }

    fn end_of(&self, field: usize) -> usize {
        self.ends().nth(field).unwrap_or(self.0.len())
    }
}

/// What one `-k` names. Fields count from 0.
#[derive(Clone, Debug, Default)]
pub struct Key {
    first_field: usize,
    skipped_bytes: usize,
    /// `None` runs to the end of the line.
    last_field: Option<usize>,
    /// How many bytes of the last field count; 0 for all.
    last_bytes: usize,
    /// Whether blanks are passed before bytes are counted, in the first field and in the last.
    skips_blanks: [bool; 2],
    comparison: Comparison,
    folds_case: bool,
    reversed: bool,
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
}

impl Comparison {
    fn option(self) -> &'static str {
        match self {
            Self::Text => "",
            Self::Numeric => "-n",
            Self::General => "-g",
            Self::Human => "-h",
        }
    }
}

impl Key {
    /// Parses a spec, which takes `global_flags` if it has none of its own.
    pub fn parse(text: &str, global_flags: &str) -> Result<Self> {
        let invalid = |problem: &str| Error::Usage(format!("invalid key {}: {problem}", quoted(text.as_bytes())));
        let spec = Spec::parse(text).ok_or_else(|| invalid("expected FIELD[.BYTE][,FIELD[.BYTE]], such as 2,2nr"))?;
        let from_zero = |number: usize| number.checked_sub(1).ok_or_else(|| invalid("fields and bytes count from 1"));
        let mut key = Self {
            first_field: from_zero(spec.start.field)?,
            skipped_bytes: from_zero(spec.start.byte.unwrap_or(1))?,
            last_field: spec.end.map(|end| from_zero(end.field)).transpose()?,
            last_bytes: spec.end.and_then(|end| end.byte).unwrap_or(0),
            ..Self::default()
        };
        let flags = match [spec.start.flags, spec.end.map_or("", |end| end.flags)] {
            ["", ""] => [global_flags; 2],
            own => own,
        };
        key.skips_blanks = flags.map(|flags| flags.contains('b'));
        for flag in flags.concat().chars() {
            match flag {
                'b' => {}
                'f' => key.folds_case = true,
                'r' => key.reversed = true,
                'n' => key.compare_as(Comparison::Numeric)?,
                'g' => key.compare_as(Comparison::General)?,
                'h' => key.compare_as(Comparison::Human)?,
                _ => return Err(invalid(&format!("the flag {flag} is not supported; there are b, f, g, h, n and r"))),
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
            _ => Err(Error::Usage("a key can have only one of -n, -g and -h".to_owned())),
        }
    }

    #[inline(always)]
    fn find(&self, fields: &impl FieldBounds, line: &[u8]) -> Range<usize> {
        let place = |field: usize, skips_blanks: bool, bytes: usize| {
            let start = fields.start_of(field).unwrap_or(line.len());
            line.len().min(start + if skips_blanks { blanks(&line[start..]) } else { 0 } + bytes)
        };
        let start = place(self.first_field, self.skips_blanks[0], self.skipped_bytes);
        let end = match self.last_field {
            None => line.len(),
            Some(field) if self.last_bytes == 0 => fields.end_of(field),
            Some(field) => place(field, self.skips_blanks[1], self.last_bytes),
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

/// Under `-z` a line feed is a blank too.
#[inline(always)]
fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// How many blanks `text` starts with.
#[inline(always)]
fn blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| is_blank(byte)).count()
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
                        number.encode(key.reversed, out);
                        continue;
                    }
                    reading = reading.max(self.encode_number(key, text, out));
                }
                Comparison::General | Comparison::Human => {
                    reading = reading.max(self.encode_number(key, &text[blanks(text)..], out));
                }
                // No code follows, so this one needs no end.
                Comparison::Text if index + 1 == self.keys.len() && !key.reversed => append(out, text),
                Comparison::Text => code::text(text, out),
            }
            if key.folds_case && key.comparison == Comparison::Text {
                out[start..].make_ascii_uppercase();
            }
            if key.reversed {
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
            number.encode(false, out);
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
