//! Finds the keys that cannot be meant as they would be read: numbers that would be cut short,
//! and keys that no line has or has a number in.

use bstr::ByteSlice;
use itertools::Itertools;

use super::delimiter::{Delimiter, blanks, is_blank};
use super::{Comparison, Key, LineOrder, parse_numeral};
use crate::decimal::is_missing;
use crate::error::quoted;
use crate::key::{float, separator};

/// Which numbers are refused as misread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scrutiny {
    #[default]
    Lenient,
    /// Those that would be put in the wrong place, such as `1,5`.
    Order,
    /// Also those that would pass for equal, such as `10.4.0.7` and `10.4.9.1`, since `-u` would drop a line.
    Identity,
}

/// How well the numeric keys of a line were read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    Whole,
    /// Some text was passed over, such as a unit, so lines that differ may tie.
    Partial,
    /// This is what would go wrong, with the remedy.
    Misread(String),
}

/// What at least one line of the input must have for a key to make sense.
#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    Field(&'a Key),
    Number(&'a Key),
}

/// What one line says about a [`Need`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Met,
    Unmet,
    /// Its number is a missing value.
    Neither,
}

impl Need<'_> {
    pub fn subject(self) -> String {
        match self {
            Self::Field(key) => format!("field {} to sort by", key.start.field + 1),
            Self::Number(key) => format!("a number in field {} to sort by", key.start.field + 1),
        }
    }
}

impl Key {
    /// What follows the number that `text` starts with, if it starts with one.
    fn after_number<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        if self.comparison == Comparison::General {
            return float::encode(text, &mut Vec::new());
        }
        Some(parse_numeral(text)).filter(|number| number.has_digits()).map(|number| number.rest)
    }
}

impl LineOrder {
    /// Whether [`encode_checked`](Self::encode_checked) can find fault with a line.
    pub fn checks_numbers(&self) -> bool {
        self.scrutiny != Scrutiny::Lenient && self.numeric_keys().next().is_some()
    }

    fn numeric_keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| !matches!(key.comparison, Comparison::Text | Comparison::Version))
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        if self.scrutiny == Scrutiny::Lenient {
            return Vec::new();
        }
        let fields = self.keys.iter().filter(|key| key.start.field > 0).map(Need::Field);
        fields.chain(self.numeric_keys().map(Need::Number)).collect()
    }

    pub fn sign(&self, need: Need, line: &[u8]) -> Sign {
        match need {
            Need::Field(key) if self.has_field(key.start.field, line) => Sign::Met,
            Need::Field(_) => Sign::Unmet,
            Need::Number(key) => {
                let text = self.number_text(key, line);
                match key.after_number(text).map(|rest| self.word(rest)) {
                    _ if is_missing(self.field(text)) => Sign::Neither,
                    // The zero that a time or a hexadecimal number starts with is not its value.
                    Some([b':' | b'x' | b'X', next, ..])
                        if next.is_ascii_hexdigit() && parse_numeral(text).is_zero() =>
                    {
                        Sign::Unmet
                    }
                    Some(_) => Sign::Met,
                    None => Sign::Unmet,
                }
            }
        }
    }

    /// The message for an input in which `line`, like every other, does not meet `need`.
    pub fn unmet(&self, need: Need, line: &[u8]) -> String {
        let problem = match need {
            Need::Field(key) => {
                let number = key.start.field + 1;
                let count = (1..).take_while(|&field| self.has_field(field, line)).count() + 1;
                let fields = if count == 1 { "1 field".to_owned() } else { format!("{count} fields") };
                let (ends, remedy) = self.other_delimiter(line);
                format!(
                    "no line has field {number} to sort by: fields end at {ends}, so {} has {fields}; {remedy}",
                    quoted(line)
                )
            }
            Need::Number(key) => {
                let number = key.start.field + 1;
                let text = self.field(self.number_text(key, line));
                let remedy = match text {
                    [b'0', b'x' | b'X', ..] => "use -g, or the flag g, for hexadecimal numbers",
                    _ => "name another field, start after a prefix as -k2.2,2n does, or compare it as text",
                };
                format!("no line has a number in field {number}, so all would tie: one has {}; {remedy}", quoted(text))
            }
        };
        problem + " (--lenient sorts all the same)"
    }

    /// Where fields end now, and what would cut `line` into more of them.
    fn other_delimiter(&self, line: &[u8]) -> (String, String) {
        let Delimiter::Bytes(in_use) = &self.delimiter else {
            let option = separator::suggest(line, b"\t").unwrap_or("-t");
            return ("blanks".to_owned(), format!("for another separator, use {option} in place of -w"));
        };
        let option = separator::suggest(line, in_use).unwrap_or("-t");
        (
            separator::name(in_use),
            format!("use {option} for another separator, or -w to cut at blanks as GNU sort does"),
        )
    }

    /// Judges the numeric `key` whose `text` is not simply a number. `rest` follows the number, if there is one.
    #[inline(never)]
    pub(super) fn judge(&self, key: &Key, text: &[u8], rest: Option<&[u8]>) -> Reading {
        if self.scrutiny == Scrutiny::Lenient || self.passed_over(text, rest).is_empty() {
            return Reading::Whole;
        }
        let field = || quoted(self.field(text));
        let option = key.comparison.option();
        let problem = match rest {
            None if let Some(remedy) = why_overlooked(self.word(text)) => {
                format!("{option} would not read {} as a number; {remedy}", field())
            }
            None if key.is_implied && key.comparison == Comparison::Numeric => {
                format!("the key {} is not a number; name the field to sort by, as in -k2,2n", field())
            }
            None => return Reading::Partial,
            Some(rest) => {
                let Some(remedy) = self.why_cut_short(self.word(rest)) else { return Reading::Partial };
                let read = quoted(&text[..text.len() - rest.len()]);
                format!("{option} would read {} as {read}; {remedy}", field())
            }
        };
        Reading::Misread(problem + " (--lenient sorts all the same)")
    }

    /// The remedy, if `rest` belongs to the number that it follows.
    fn why_cut_short(&self, rest: &[u8]) -> Option<&'static str> {
        let is_exponent = |(_, after): (i64, &[u8])| !after.first().is_some_and(u8::is_ascii_alphanumeric);
        if continues_number(rest) {
            Some("remove thousands separators and write a decimal comma as a point, or add -t , if commas end fields")
        } else if rest == b"-" {
            Some("write the minus sign first")
        } else if float::exponent(rest, b'e').is_some_and(is_exponent) {
            Some("use -g, or the flag g, for numbers with an exponent")
        } else if self.scrutiny == Scrutiny::Identity && matches!(rest, [b'.' | b'-' | b'/' | b':', b'0'..=b'9', ..]) {
            Some("-u would then drop lines that differ, so compare it as text, or by parts as in -t . -k1,1n -k2,2n")
        } else {
            None
        }
    }

    /// The message for two lines that tie, if their numeric keys differ in what was passed over.
    pub fn false_tie(&self, lines: [&[u8]; 2]) -> Option<String> {
        self.numeric_keys().find_map(|key| {
            let texts = lines.map(|line| self.number_text(key, line));
            let passed_over = texts.map(|text| match key.after_number(text) {
                // A size's suffix is part of its value.
                Some(_) if key.comparison == Comparison::Human => &[],
                rest => self.passed_over(text, rest),
            });
            (passed_over[0] != passed_over[1]).then(|| {
                let keys = texts.iter().map(|text| quoted(self.field(text))).join(" and ");
                let option = key.comparison.option();
                format!(
                    "{option} reads {keys} as the same number, so -u would drop one of them; \
                     add the same field as a text key, as in -k1,1n -k1,1 (--lenient drops it all the same)"
                )
            })
        })
    }

    /// The part of a numeric key's `text` that does not count. A missing value has none.
    fn passed_over<'a>(&self, text: &'a [u8], rest: Option<&'a [u8]>) -> &'a [u8] {
        match rest {
            Some(rest) => self.word(rest),
            None if is_missing(self.field(text)) => &[],
            None => self.field(text),
        }
    }

    fn number_text<'a>(&self, key: &Key, line: &'a [u8]) -> &'a [u8] {
        let text = self.slice(key, line);
        &text[blanks(text)..]
    }

    /// The start of `text`, up to the end of a field.
    fn field<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        let end = match &self.delimiter {
            Delimiter::Bytes(separator) => text.find(separator),
            Delimiter::Blanks => text.iter().position(is_blank),
        };
        &text[..end.unwrap_or(text.len())]
    }

    /// The start of `text`, up to the end of a field or a blank.
    fn word<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        self.field(&text[..text.iter().position(is_blank).unwrap_or(text.len())])
    }
}

/// The remedy, if `word` is a number in a form that is not read, such as `"5"`, `$5` or `(5)`.
fn why_overlooked(word: &[u8]) -> Option<&'static str> {
    if float::encode(word, &mut Vec::new()).is_some_and(<[u8]>::is_empty) {
        return Some("use -g, or the flag g");
    }
    if !word.chars().any(char::is_numeric) || word.chars().any(char::is_alphabetic) {
        return None;
    }
    Some(match word {
        [b'"' | b'\'', ..] => "remove the quotes first, as `mr-map csv` does",
        _ => "write it with ASCII digits and signs only, or start the key after a prefix as -k2.2,2n does",
    })
}

/// Whether `rest` goes on like `,5`, `,000,000` or `'000`, and not like a list.
fn continues_number(rest: &[u8]) -> bool {
    let [mark @ (b',' | b'\''), b'0'..=b'9', ..] = *rest else { return false };
    let length = rest.iter().take_while(|&&byte| byte == mark || byte.is_ascii_digit()).count();
    let mut groups = rest[1..length].split(|&byte| byte == mark);
    mark == b',' && groups.clone().count() == 1 || groups.all(|group| group.len() == 3)
}
