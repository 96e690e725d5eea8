//! The order that GNU `sort -s -t SEP` gives lines in the C locale.

use std::ops::Range;

use bstr::ByteSlice;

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
    separator: Vec<u8>,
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
    fn find(&self, fields: &Fields, line: &[u8]) -> Range<usize> {
        let place = |field: usize, skips_blanks: bool, bytes: usize| {
            let start = fields.start(field).unwrap_or(line.len());
            line.len().min(start + if skips_blanks { blanks(&line[start..]) } else { 0 } + bytes)
        };
        let start = place(self.first_field, self.skips_blanks[0], self.skipped_bytes);
        let end = match self.last_field {
            None => line.len(),
            Some(field) if self.last_bytes == 0 => fields.end(field),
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

/// How many blanks `text` starts with. Under `-z` a line feed is one.
#[inline(always)]
fn blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n')).count()
}

impl LineOrder {
    /// Without `keys`, whole lines are compared.
    pub fn new(mut keys: Vec<Key>, separator: &[u8]) -> Self {
        keys.resize_with(keys.len().max(1), Key::default);
        Self { keys, separator: separator.to_vec() }
    }

    /// Whether [`encode_checked`](Self::encode_checked) can object to a line.
    pub fn can_object(&self) -> bool {
        self.keys.iter().any(|key| key.comparison == Comparison::Numeric)
    }

    /// The slice of `line` that is compared first.
    pub fn first_key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        &line[self.keys[0].find(&Fields::new(line, &self.separator), line)]
    }

    /// Encodes `line`, and returns the objection, if any, to a number that `-n` would misread.
    #[inline(always)]
    pub fn encode_checked(&self, line: &[u8], out: &mut Vec<u8>) -> Option<String> {
        let fields = Fields::new(line, &self.separator);
        let mut objection = None;
        for (index, key) in self.keys.iter().enumerate() {
            let (text, start) = (&line[key.find(&fields, line)], out.len());
            match key.comparison {
                Comparison::Numeric => {
                    let text = &text[blanks(text)..];
                    let number = Numeral::parse(text);
                    if (!number.rest.is_empty() || key.is_implied && !number.has_digits()) && !line.is_empty() {
                        objection = objection.or_else(|| self.object(key, text, &number));
                    }
                    number.encode(key.reversed, out);
                    continue;
                }
                // No code follows, so this one needs no end.
                Comparison::Text if index + 1 == self.keys.len() && !key.reversed => append(out, text),
                Comparison::Text => code::text(text, out),
                Comparison::General => float::encode(text, out),
                Comparison::Human => {
                    let number = Numeral::parse(&text[blanks(text)..]);
                    out.push(key.unit_rank(&number));
                    number.encode(false, out);
                }
            }
            if key.folds_case && key.comparison == Comparison::Text {
                out[start..].make_ascii_uppercase();
            }
            if key.reversed {
                code::reverse(out, start);
            }
        }
        objection
    }

    #[inline(never)]
    fn object(&self, key: &Key, text: &[u8], number: &Numeral) -> Option<String> {
        let field = || text.split_once_str(&self.separator).map_or(text, |(field, _)| field);
        let remedy = match number.rest {
            _ if !number.has_digits() => {
                let remedy = "name the field to sort by, as in -k2,2n";
                return key.is_implied.then(|| format!("the key {} is not a number; {remedy}", quoted(text)));
            }
            rest if rest.starts_with(&self.separator) => return None,
            rest @ [b',', b'0'..=b'9', ..] if has_numeric_commas(rest) => {
                "neither -n nor -g reads a decimal comma or a thousands separator"
            }
            rest => {
                float::exponent(rest, b'e')
                    .filter(|(_, after)| !after.first().is_some_and(u8::is_ascii_alphanumeric))?;
                "use -g, or the flag g, for numbers with an exponent"
            }
        };
        let read = &text[..text.len() - number.rest.len()];
        Some(format!("-n would read {} as {}; {remedy}", quoted(field()), quoted(read)))
    }
}

/// Whether `rest`, which starts at a comma, goes on like `,5` or `,000,000` and not like a list.
fn has_numeric_commas(rest: &[u8]) -> bool {
    let length = rest.iter().take_while(|&&byte| byte == b',' || byte.is_ascii_digit()).count();
    let mut groups = rest[1..length].split_str(",");
    groups.clone().count() == 1 || groups.all(|group| group.len() == 3)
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
        ) {
            match Key::parse(&spec, "") {
                Ok(key) => {
                    let mut out = Vec::new();
                    LineOrder::new(vec![key.implied(), Key::default()], b":").encode(line.as_bytes(), &mut out);
                    prop_assert!(out.len() > line.len() && out.ends_with(line.as_bytes()));
                }
                Err(error) => prop_assert!(matches!(error, Error::Usage(_))),
            }
        }
    }
}
