//! The pieces of an expression that can be read without knowing the rest, and the faults in them.

use std::ops::RangeInclusive;

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, multispace0, none_of, one_of, satisfy};
use nom::combinator::{not, opt, peek, recognize, value, verify};
use nom::error::{ErrorKind, ParseError};
use nom::multi::{many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::error::{Error, Result};
use crate::map::Pattern;
use crate::map::expr::{Expr, Step, TypedStep};

/// Bounds the stack, here and in all that walks an expression or a path.
pub const DEEPEST: usize = 64;
/// Bounds the room that a row takes.
const LAST_FIELD: usize = 1_000_000;

pub type Failure<'t> = nom::Err<Fault<'t>>;
pub type Parsed<'t, T> = IResult<&'t str, T, Fault<'t>>;

/// What is wrong at the start of `rest`.
pub struct Fault<'t> {
    rest: &'t str,
    pub problem: String,
}

impl<'t> ParseError<&'t str> for Fault<'t> {
    fn from_error_kind(rest: &'t str, _: ErrorKind) -> Self {
        Self { rest, problem: String::new() }
    }

    fn append(_: &'t str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

pub fn fault(rest: &str, problem: impl Into<String>) -> Failure<'_> {
    nom::Err::Failure(Fault { rest: rest.trim_start(), problem: problem.into() })
}

/// Makes it final if `parser` does not match.
pub fn expect<'t, T>(
    what: &'static str,
    mut parser: impl Parser<&'t str, Output = T, Error = Fault<'t>>,
) -> impl FnMut(&'t str) -> Parsed<'t, T> {
    move |text| match parser.parse(text) {
        Err(nom::Err::Error(_)) => Err(fault(text, format!("expected {what}"))),
        other => other,
    }
}

pub fn symbol<'t>(symbol: &'static str) -> impl Parser<&'t str, Output = &'t str, Error = Fault<'t>> {
    preceded(multispace0, tag(symbol))
}

/// A word or the symbol that means the same.
pub fn keyword<'t>(
    word: &'static str,
    sign: &'static str,
) -> impl Parser<&'t str, Output = &'t str, Error = Fault<'t>> {
    preceded(multispace0, alt((terminated(tag_no_case(word), not(satisfy(is_in_name))), tag(sign))))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '@') || !letter.is_ascii() && !letter.is_whitespace()
}

pub fn name(text: &str) -> Parsed<'_, &str> {
    recognize((satisfy(|first| is_in_name(first) && !first.is_ascii_digit()), take_while(is_in_name))).parse(text)
}

pub fn numeral(text: &str) -> Parsed<'_, &str> {
    // Not `digit0`: at the end of the text, nom 8.0's `recognize` loses what that has read.
    let significand = alt((recognize((digit1, opt((char('.'), opt(digit1))))), recognize((char('.'), digit1))));
    recognize((significand, opt((one_of("eE"), opt(one_of("+-")), digit1)))).parse(text)
}

/// A year, a month and a day, perhaps with a time. Nobody means that as a subtraction or a division.
pub fn date(text: &str) -> Parsed<'_, Expr> {
    let part = |digits: RangeInclusive<usize>, values: RangeInclusive<u32>| {
        let is_valid = move |part: &str| digits.contains(&part.len()) && values.contains(&part.parse().unwrap_or(0));
        verify(digit1, is_valid)
    };
    let (rest, (year, mark)) = (part(4..=4, 0..=9999), one_of("-/")).parse(text)?;
    let (rest, (month, _, day)) = (part(1..=2, 1..=12), char(mark), part(1..=2, 1..=31)).parse(rest)?;
    let seconds = (char(':'), digit1, opt((char('.'), digit1)));
    let time = (one_of("T "), part(2..=2, 0..=24), char(':'), digit1, opt(seconds), opt(char('Z')));
    let (rest, time) = opt(recognize(time)).parse(rest)?;
    let date = format!("{year}{mark}{month:0>2}{mark}{day:0>2}{}", time.unwrap_or_default());
    Ok((rest, Expr::Date(date.into_bytes())))
}

/// A list item that can only be a name with blanks, such as `Ship Mode` or `Price (USD)`, and the text after it.
pub fn name_with_blanks(text: &str) -> Option<(&str, &str)> {
    let (item, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
    let (item, rest) = match item.to_ascii_lowercase().rfind(" as ") {
        Some(end) => text.split_at(end),
        None => (item, rest),
    };
    let item = item.trim();
    let (first_word, _) = item.split_once(' ')?;
    let is_name = first_word.starts_with(is_in_name)
        && !first_word.contains('(')
        && item.split_whitespace().count() <= DEEPEST
        && !item.contains(['"', '=', '<', '>', '~', '*', '+'])
        && item.matches('(').count() == item.matches(')').count();
    is_name.then_some((rest, item))
}

/// Text between two of one of the `marks`. A backslash that starts no known escape stays, for a regex to read.
fn enclosed<'t>(text: &'t str, marks: &'static str) -> Parsed<'t, String> {
    let (rest, mark) = preceded(multispace0, one_of(marks)).parse(text)?;
    let ends = String::from_iter([mark, '\\']);
    let (rest, raw) = recognize(many0_count(alt((none_of(&*ends), preceded(char('\\'), anychar))))).parse(rest)?;
    let rest = rest.strip_prefix(mark).ok_or_else(|| fault(text, format!("this {mark} is never closed")))?;
    if mark == '/' {
        return Ok((rest, raw.to_owned()));
    }
    let escape = alt((value('\t', char('t')), value('\n', char('n')), value('\r', char('r')), one_of("\\\"'")));
    let (_, letters) = many0(alt((preceded(char('\\'), escape), anychar))).parse(raw)?;
    Ok((rest, letters.into_iter().collect()))
}

pub fn string(text: &str) -> Parsed<'_, String> {
    enclosed(text, "\"'")
}

/// The `as NAME` that may end an item.
pub fn alias(text: &str) -> Parsed<'_, String> {
    let word = preceded(multispace0, take_while1(is_in_name)).map(Into::into);
    preceded(keyword("as", "as "), expect("a name, in quotes if it has blanks or marks", alt((word, string))))
        .parse(text)
}

pub fn field_number(text: &str) -> Parsed<'_, usize> {
    let (rest, digits) = preceded(multispace0, digit1).parse(text)?;
    match digits.parse() {
        Ok(0) => Err(fault(text, "fields count from 1; the constant is (0)")),
        Ok(number @ ..=LAST_FIELD) => Ok((rest, number)),
        _ => Err(fault(text, format!("field numbers end at {LAST_FIELD}; put a constant in parentheses"))),
    }
}

/// What follows the first name of a path.
pub fn path(text: &str) -> Parsed<'_, Vec<TypedStep>> {
    use nom::character::complete::usize;
    let member = expect("a name", take_while1(is_in_name)).map(|name: &str| TypedStep::Step(Step::Member(name.into())));
    let step = alt((usize.map(Step::Index), string.map(Step::Member))).map(TypedStep::Step);
    let from_end = preceded(char('-'), verify(usize, |&count| count > 0)).map(TypedStep::FromEnd);
    let index = alt((step, from_end, value(TypedStep::Every, peek(char(']')))));
    let index = delimited(char('['), expect("an index from 0, or a name in quotes", index), expect("]", char(']')));
    let (rest, typed_steps) = many0(alt((preceded(char('.'), member), index))).parse(text)?;
    if typed_steps.len() >= DEEPEST {
        return Err(fault(text, format!("a path may have at most {DEEPEST} steps")));
    }
    Ok((rest, typed_steps))
}

pub fn regex(text: &str) -> Parsed<'_, Pattern> {
    let (rest, pattern) = expect("a regex between quotes or slashes", |text| enclosed(text, "\"'/"))(text)?;
    let pattern = Pattern::new(&pattern).map_err(|error| {
        let error = error.to_string();
        fault(text, format!("bad regex: {}", error.rsplit("error: ").next().unwrap_or_default()))
    })?;
    Ok((rest, pattern))
}

/// How an expression refers to the column that is called `column`.
pub fn column_reference(column: &str) -> String {
    match name(column) {
        Ok(("", _)) if !["file", "true", "false", "not"].contains(&&*column.to_ascii_lowercase()) => column.to_owned(),
        _ => format!("col(\"{}\")", column.replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

/// Turns a fault into a message that points at its column.
pub fn conclude<T>(option: &str, text: &str, parsed: Parsed<T>) -> Result<T> {
    const CONTEXT: usize = 60;
    let (rest, problem) = match parsed {
        Ok((_, parsed)) => return Ok(parsed),
        Err(nom::Err::Error(fault) | nom::Err::Failure(fault)) => (fault.rest, fault.problem),
        Err(nom::Err::Incomplete(_)) => ("", "the expression is incomplete".to_owned()),
    };
    let before = text[..text.len() - rest.len()].chars().count();
    let hidden = before.saturating_sub(CONTEXT);
    let shown: String =
        text.chars().skip(hidden).take(2 * CONTEXT).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let indent = " ".repeat(before - hidden);
    Err(Error::Usage(format!("{option}: at column {}: {problem}\n  {shown}\n  {indent}^", before + 1)))
}
