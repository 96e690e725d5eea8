//! The grammar, from the loosest rule to the tightest:
//!
//! ```text
//! any        = all {("or" | "||") all}
//! all        = negation {("and" | "&&") negation}
//! negation   = ("not" | "!") negation | comparison
//! comparison = sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum | ("~" | "!~") regex]
//! sum        = product {("+" | "-") product}
//! product    = operand {("*" | "/" | "%") operand}
//! operand    = "-" operand | "(" any ")" | number | string | "$" digits | name "(" arguments ")" | path
//! ```

use std::cell::{Cell, RefCell};

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, multispace0, none_of, one_of, satisfy};
use nom::combinator::{all_consuming, eof, not, opt, peek, recognize, value};
use nom::error::{ErrorKind, ParseError};
use nom::multi::{many0, many0_count, separated_list1};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::{Expr, Field, Function, Kind, Operator, Step};
use crate::decimal::Decimal;
use crate::error::{Error, Result};
use crate::map::Pattern;

/// Bounds the stack, here and in all that walks an expression or a path.
const DEEPEST: usize = 64;
/// Bounds the room that a row takes.
const LAST_FIELD: usize = 1_000_000;

type Parsed<'t, T> = IResult<&'t str, T, Fault<'t>>;

/// What is wrong at the start of `rest`.
struct Fault<'t> {
    rest: &'t str,
    problem: String,
}

impl<'t> ParseError<&'t str> for Fault<'t> {
    fn from_error_kind(rest: &'t str, _: ErrorKind) -> Self {
        Self { rest, problem: String::new() }
    }

    fn append(_: &'t str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

fn fault(rest: &str, problem: impl Into<String>) -> nom::Err<Fault<'_>> {
    nom::Err::Failure(Fault { rest: rest.trim_start(), problem: problem.into() })
}

/// Makes it final if `parser` does not match.
fn expect<'t, T>(
    what: &'static str,
    mut parser: impl Parser<&'t str, Output = T, Error = Fault<'t>>,
) -> impl FnMut(&'t str) -> Parsed<'t, T> {
    move |text| match parser.parse(text) {
        Err(nom::Err::Error(_)) => Err(fault(text, format!("expected {what}"))),
        other => other,
    }
}

fn symbol<'t>(symbol: &'static str) -> impl Parser<&'t str, Output = &'t str, Error = Fault<'t>> {
    preceded(multispace0, tag(symbol))
}

/// A word or the symbol that means the same.
fn keyword<'t>(word: &'static str, sign: &'static str) -> impl Parser<&'t str, Output = &'t str, Error = Fault<'t>> {
    preceded(multispace0, alt((terminated(tag_no_case(word), not(satisfy(is_in_name))), tag(sign))))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '@') || !letter.is_ascii() && !letter.is_whitespace()
}

fn name(text: &str) -> Parsed<'_, &str> {
    recognize((satisfy(|first| is_in_name(first) && !first.is_ascii_digit()), take_while(is_in_name))).parse(text)
}

fn numeral(text: &str) -> Parsed<'_, &str> {
    // Not `digit0`: at the end of the text, nom 8.0's `recognize` loses what that has read.
    let significand = alt((recognize((digit1, opt((char('.'), opt(digit1))))), recognize((char('.'), digit1))));
    recognize((significand, opt((one_of("eE"), opt(one_of("+-")), digit1)))).parse(text)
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

fn string(text: &str) -> Parsed<'_, String> {
    enclosed(text, "\"'")
}

fn field_number(text: &str) -> Parsed<'_, Field> {
    let (rest, digits) = preceded(multispace0, digit1).parse(text)?;
    match digits.parse() {
        Ok(0) => Err(fault(text, "fields count from 1; the constant is (0)")),
        Ok(number @ ..=LAST_FIELD) => Ok((rest, Field::Number(number))),
        _ => Err(fault(text, format!("field numbers end at {LAST_FIELD}; put a constant in parentheses"))),
    }
}

/// The rest of a path whose `first` name has been read.
fn path(text: &str, first: String) -> Parsed<'_, Field> {
    let member = expect("a name", take_while1(is_in_name)).map(|name: &str| Step::Member(name.into()));
    let index = alt((nom::character::complete::usize.map(Step::Index), string.map(Step::Member)));
    let index = delimited(char('['), expect("an index from 0, or a name in quotes", index), expect("]", char(']')));
    let (rest, mut steps) = many0(alt((preceded(char('.'), member), index))).parse(text)?;
    steps.insert(0, Step::Member(first));
    if steps.len() > DEEPEST {
        return Err(fault(text, format!("a path may have at most {DEEPEST} steps")));
    }
    Ok((rest, Field::Name(steps)))
}

fn as_condition(start: &str, expr: Expr) -> Result<Expr, nom::Err<Fault<'_>>> {
    match expr.kind() {
        Kind::Condition => Ok(expr),
        _ => Err(fault(start, "expected a condition, such as size>0, name!=\"\" or active==true")),
    }
}

/// Parses the expressions of one selection, and gathers the fields that they use.
#[derive(Default)]
pub struct Scope {
    fields: RefCell<Vec<Field>>,
    uses_file: Cell<bool>,
    depth: Cell<usize>,
}

impl Scope {
    /// The argument of `option`: items between commas, or nothing.
    pub fn list(&self, option: &str, text: &str) -> Result<Vec<Expr>> {
        if text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let items = separated_list1(symbol(","), |text| self.item(text));
        let parsed = terminated(items, expect("an operator or a comma", (multispace0, eof))).parse(text);
        conclude(option, text, parsed)
    }

    /// The argument of `--where`.
    pub fn condition(&self, text: &str) -> Result<Expr> {
        let parsed = terminated(|text| self.any(text), expect("an operator", (multispace0, eof))).parse(text);
        conclude("--where", text, parsed.and_then(|(rest, expr)| Ok((rest, as_condition(text, expr)?))))
    }

    /// The fields, and whether `file` was used.
    pub fn finish(self) -> (Vec<Field>, bool) {
        (self.fields.into_inner(), self.uses_file.get())
    }

    fn field(&self, field: Field) -> Expr {
        let mut fields = self.fields.borrow_mut();
        Expr::Field(fields.iter().position(|known| *known == field).unwrap_or_else(|| {
            fields.push(field);
            fields.len() - 1
        }))
    }

    fn item<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        use nom::character::complete::u32;
        let end = || peek(alt((symbol(","), preceded(multispace0, eof))));
        if let Ok((_, (_, first, _, last, _))) = (multispace0, u32, char('-'), u32, end()).parse(text)
            && first < last
        {
            return Err(fault(text, "there are no ranges: list each field, or put a constant in parentheses"));
        }
        let Ok((rest, bare)) = delimited(multispace0, recognize((opt(char('-')), numeral)), end()).parse(text) else {
            return self.any(text);
        };
        match all_consuming(field_number).parse(bare) {
            Ok((_, field)) => Ok((rest, self.field(field))),
            Err(nom::Err::Failure(Fault { problem, .. })) => Err(fault(text, problem)),
            Err(_) => Err(fault(text, format!("a bare number is a field; the constant is ({bare})"))),
        }
    }

    fn deeper<'t>(&self, text: &'t str, rule: fn(&Self, &'t str) -> Parsed<'t, Expr>) -> Parsed<'t, Expr> {
        if self.depth.get() == DEEPEST {
            return Err(fault(text, format!("the expression is nested more than {DEEPEST} deep")));
        }
        self.depth.update(|depth| depth + 1);
        let parsed = rule(self, text);
        self.depth.update(|depth| depth - 1);
        parsed
    }

    fn any<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        self.logic(text, ("or", "||"), Self::all, Expr::Any)
    }

    fn all<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        self.logic(text, ("and", "&&"), Self::negation, Expr::All)
    }

    fn logic<'t>(
        &self,
        text: &'t str,
        (word, sign): (&'static str, &'static str),
        part: fn(&Self, &'t str) -> Parsed<'t, Expr>,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Parsed<'t, Expr> {
        let placed = |start| part(self, start).map(|(rest, expr)| (rest, (start, expr)));
        let (rest, mut parts) = separated_list1(keyword(word, sign), placed).parse(text)?;
        if parts.len() == 1 {
            return Ok((rest, parts.remove(0).1));
        }
        Ok((rest, join(parts.into_iter().map(|(start, expr)| as_condition(start, expr)).collect::<Result<_, _>>()?)))
    }

    fn negation<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let Ok((start, _)) = keyword("not", "!").parse(text) else { return self.comparison(text) };
        let (rest, expr) = self.deeper(start, Self::negation)?;
        Ok((rest, Expr::Not(Box::new(as_condition(start, expr)?))))
    }

    fn comparison<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let (rest, left) = self.sum(text)?;
        if let Ok((start, sign)) = alt((symbol("~"), symbol("!~"))).parse(rest) {
            let (rest, pattern) = expect("a regex between quotes or slashes", |text| enclosed(text, "\"'/"))(start)?;
            let pattern = Pattern::new(&pattern).map_err(|error| {
                let error = error.to_string();
                fault(start, format!("bad regex: {}", error.rsplit("error: ").next().unwrap_or_default()))
            })?;
            let matches = Expr::Matches(Box::new(left), pattern);
            return Ok((rest, if sign == "~" { matches } else { Expr::Not(Box::new(matches)) }));
        }
        let mut signs =
            alt((symbol("=="), symbol("="), symbol("!="), symbol("<="), symbol("<"), symbol(">="), symbol(">")));
        let Ok((rest, sign)) = signs.parse(rest) else { return Ok((rest, left)) };
        let (rest, right) = self.sum(rest)?;
        let holds = ['<', '=', '>'].map(|outcome| sign.contains(outcome) != sign.contains('!'));
        let kind = match [left.kind(), right.kind()] {
            [Kind::Data, Kind::Data] => Kind::Data,
            [Kind::Data | Kind::Text, Kind::Data | Kind::Text] => Kind::Text,
            _ => Kind::Number,
        };
        Ok((rest, Expr::Compare(Box::new([left, right]), holds, kind)))
    }

    fn sum<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        self.arithmetic(text, "+-", Self::product)
    }

    fn product<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        self.arithmetic(text, "*/%", Self::operand)
    }

    fn arithmetic<'t>(
        &self,
        text: &'t str,
        signs: &'static str,
        part: fn(&Self, &'t str) -> Parsed<'t, Expr>,
    ) -> Parsed<'t, Expr> {
        let operator = preceded(multispace0, one_of(signs)).map(|sign| match sign {
            '+' => Operator::Add,
            '-' => Operator::Subtract,
            '*' => Operator::Multiply,
            '/' => Operator::Divide,
            _ => Operator::Remainder,
        });
        let (rest, first) = part(self, text)?;
        let (rest, others) = many0((operator, |text| part(self, text))).parse(rest)?;
        Ok((rest, if others.is_empty() { first } else { Expr::Arithmetic(Box::new(first), others) }))
    }

    fn operand<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let text = text.trim_start();
        let negative = preceded(char('-'), |text| self.deeper(text, Self::operand)).map(|expr| match expr {
            Expr::Number(number, _) => Expr::number(-&number),
            _ => Expr::Arithmetic(Box::new(Expr::number(0.into())), vec![(Operator::Subtract, expr)]),
        });
        let bracketed =
            delimited(char('('), |text| self.deeper(text, Self::any), expect("an operator or )", symbol(")")));
        let number = |text| {
            let (rest, numeral) = numeral(text)?;
            let number =
                Decimal::parse(numeral.as_bytes()).map_err(|why| fault(text, why.explain(numeral.as_bytes())))?;
            Ok((rest, Expr::number(number)))
        };
        let numbered = preceded(char('$'), expect("a field number", field_number)).map(|field| self.field(field));
        let literal = string.map(|text| Expr::Text(text.into_bytes()));
        let any = alt((negative, bracketed, number, numbered, literal, |text| self.named(text)));
        expect("a field, a number, or text in quotes", any)(text)
    }

    fn named<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let (rest, name) = name(text)?;
        if let Ok((rest, _)) = symbol("(").parse(rest) {
            return if name.eq_ignore_ascii_case("col") { self.column(rest) } else { self.call(text, name, rest) };
        }
        match name {
            _ if rest.starts_with(['.', '[']) => {}
            "file" => {
                self.uses_file.set(true);
                return Ok((rest, Expr::File));
            }
            "true" | "false" => return Ok((rest, Expr::Text(name.into()))),
            _ => {}
        }
        path(rest, name.into()).map(|(rest, field)| (rest, self.field(field)))
    }

    fn column<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let close = || expect(")", symbol(")"));
        let named = |text| terminated(string, close()).parse(text).and_then(|(rest, name)| path(rest, name));
        let field = alt((terminated(field_number, close()), named));
        expect("a field number, or a name in quotes", field)(text).map(|(rest, field)| (rest, self.field(field)))
    }

    fn call<'t>(&self, start: &'t str, name: &str, text: &'t str) -> Parsed<'t, Expr> {
        let name_in = |usage: &'static str| usage.split('(').next().unwrap_or_default();
        let known = Function::ALL.into_iter().find(|(_, usage, ..)| name_in(usage).eq_ignore_ascii_case(name));
        let Some((function, usage, fewest, most)) = known else {
            let names = Function::ALL.map(|(_, usage, ..)| name_in(usage)).join(", ");
            return Err(fault(start, format!("there is no function {name}; there are col, {names}")));
        };
        let placed = |start| self.deeper(start, Self::any).map(|(rest, expr)| (rest, (start, expr)));
        let (rest, placed) =
            terminated(separated_list1(symbol(","), placed), expect("a comma or )", symbol(")"))).parse(text)?;
        if !(fewest..=most).contains(&placed.len()) {
            return Err(fault(start, format!("expected the form {usage}")));
        }
        let checked = |(index, (start, argument)): (usize, (&'t str, Expr))| match (&argument, function.bounds(index)) {
            _ if index == 0 && function == Function::If => as_condition(start, argument),
            (Expr::Number(number, _), Some(bounds)) => {
                bounds.check(number).map_err(|problem| fault(start, problem)).map(|_| argument)
            }
            (Expr::Number(number, _), _) if index == 0 && function != Function::Concat && usage.contains("(text") => {
                Err(fault(start, format!("here {number} is a number; a field is written ${number}")))
            }
            _ => Ok(argument),
        };
        Ok((rest, Expr::Call(function, placed.into_iter().enumerate().map(checked).collect::<Result<_, _>>()?)))
    }
}

/// Turns a fault into a message that points at its column.
fn conclude<T>(option: &str, text: &str, parsed: Parsed<T>) -> Result<T> {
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
