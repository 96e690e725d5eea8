//! The grammar, from the loosest rule to the tightest:
//!
//! ```text
//! any        = all {("or" | "||") all}
//! all        = negation {("and" | "&&") negation}
//! negation   = ("not" | "!") negation | comparison
//! comparison = sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum | ("~" | "!~") regex]
//! sum        = product {("+" | "-") product}
//! product    = operand {("*" | "/" | "%") operand}
//! operand    = "-" operand | "(" any ")" | date | number | string | "$" digits | name "(" arguments ")" | path
//! ```

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while, take_while1};
use nom::character::complete::{anychar, char, digit1, multispace0, none_of, one_of, satisfy};
use nom::combinator::{all_consuming, eof, not, opt, peek, recognize, value, verify};
use nom::error::{ErrorKind, ParseError};
use nom::multi::{many0, many0_count, separated_list1};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::{Comparison, Doubt, Expr, Field, Function, Kind, Operator, Step};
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

/// A year, a month and a day, perhaps with a time. Nobody means that as a subtraction or a division.
fn date(text: &str) -> Parsed<'_, Expr> {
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
fn name_with_blanks(text: &str) -> Option<(&str, &str)> {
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

fn string(text: &str) -> Parsed<'_, String> {
    enclosed(text, "\"'")
}

/// The `as NAME` that may end an item.
fn alias(text: &str) -> Parsed<'_, String> {
    let word = preceded(multispace0, take_while1(is_in_name)).map(Into::into);
    preceded(keyword("as", "as "), expect("a name, in quotes if it has blanks or marks", alt((word, string))))
        .parse(text)
}

fn field_number(text: &str) -> Parsed<'_, usize> {
    let (rest, digits) = preceded(multispace0, digit1).parse(text)?;
    match digits.parse() {
        Ok(0) => Err(fault(text, "fields count from 1; the constant is (0)")),
        Ok(number @ ..=LAST_FIELD) => Ok((rest, number)),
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

/// What the bare word `file` stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileWord {
    #[default]
    InputName,
    Column,
}

/// What an item of a list is called.
#[derive(Clone, Debug)]
pub struct Label {
    /// As it was typed.
    pub text: String,
    /// By `as` or by `*`.
    pub name: Option<Vec<u8>>,
}

/// What the expressions of a selection can see of one input.
pub struct Surroundings {
    /// What `*` stands for: each column's name, and how to read it.
    pub every: Vec<(Vec<u8>, Field)>,
}

/// What the expressions of one selection use.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// What [`Expr::Field`] indexes.
    pub fields: Vec<Field>,
    /// The index of the field at each place that reads one.
    pub reads: Vec<usize>,
    /// How many places read the input's name.
    pub file_reads: usize,
    pub has_file_word: bool,
    pub has_star: bool,
    /// One for each item of the lists.
    pub labels: Vec<Label>,
    /// The fields that are compared with `""`.
    pub may_be_empty: Vec<usize>,
    pub doubts: Vec<Doubt>,
    /// Quoted texts and numbers that are not in parentheses of their own.
    constants: Vec<String>,
}

/// Parses the expressions of one selection, and gathers what they use.
#[derive(Default)]
pub struct Scope<'s> {
    /// `None` until an input is at hand.
    surroundings: Option<&'s Surroundings>,
    file_word: FileWord,
    uses: RefCell<Uses>,
    depth: Cell<usize>,
}

impl<'s> Scope<'s> {
    pub fn new(file_word: FileWord, surroundings: Option<&'s Surroundings>) -> Self {
        Self { file_word, surroundings, ..Self::default() }
    }

    /// The argument of `option`: items between commas, or nothing.
    pub fn list(&self, option: &str, text: &str) -> Result<Vec<Expr>> {
        if text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let items = separated_list1(symbol(","), |text| self.labelled_items(text)).map(|items| items.concat());
        let parsed = terminated(items, expect("an operator or a comma", (multispace0, eof))).parse(text);
        conclude(option, text, parsed)
    }

    /// The argument of `--where`.
    pub fn condition(&self, text: &str) -> Result<Expr> {
        let parsed = terminated(|text| self.any(text), expect("an operator", (multispace0, eof))).parse(text);
        conclude("--where", text, parsed.and_then(|(rest, expr)| Ok((rest, as_condition(text, expr)?))))
    }

    /// How many places have read a field so far.
    pub fn reads(&self) -> usize {
        self.uses.borrow().reads.len()
    }

    pub fn has_star(&self) -> bool {
        self.uses.borrow().has_star
    }

    pub fn finish(self) -> Uses {
        self.uses.into_inner()
    }

    fn field(&self, field: Field) -> Expr {
        let Uses { fields, reads, .. } = &mut *self.uses.borrow_mut();
        let index = fields.iter().position(|known| *known == field).unwrap_or(fields.len());
        if index == fields.len() {
            fields.push(field);
        }
        reads.push(index);
        Expr::Field(index)
    }

    fn input_name(&self) -> Expr {
        self.uses.borrow_mut().file_reads += 1;
        Expr::File
    }

    fn constant(&self, typed: &str, expr: Expr) -> Expr {
        self.uses.borrow_mut().constants.push(typed.to_owned());
        expr
    }

    /// Parses by `rule`. If that gives an expression of the `suspect` shape which reads nothing from the input,
    /// its constants may have been meant as columns.
    fn doubting<'t>(
        &self,
        text: &'t str,
        rule: fn(&Self, &'t str) -> Parsed<'t, Expr>,
        suspect: fn(&Expr) -> bool,
    ) -> Parsed<'t, Expr> {
        let reads = || self.reads() + self.uses.borrow().file_reads;
        let reads_before = reads();
        let constants_before = self.uses.borrow().constants.len();
        let (rest, expr) = rule(self, text)?;
        if suspect(&expr) && reads() == reads_before {
            let Uses { constants, doubts, .. } = &mut *self.uses.borrow_mut();
            doubts.extend(constants.drain(constants_before..).map(Doubt::Constant));
        }
        Ok((rest, expr))
    }

    /// One item with its name, or all those that `*` stands for.
    fn labelled_items<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Expr>> {
        let label = |text: &str, name| self.uses.borrow_mut().labels.push(Label { text: text.trim().into(), name });
        if let Ok((rest, _)) = symbol("*").parse(text) {
            self.uses.borrow_mut().has_star = true;
            let every = self.surroundings.iter().flat_map(|surroundings| &surroundings.every);
            let items = every.inspect(|(name, _)| label("*", Some(name.clone())));
            return Ok((rest, items.map(|(_, field)| self.field(field.clone())).collect()));
        }
        let (after, item) = self.item(text)?;
        let (rest, name) = opt(alias).parse(after)?;
        label(&text[..text.len() - after.len()], name.map(Into::into));
        Ok((rest, vec![item]))
    }

    fn item<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let Some((after_name, name)) = name_with_blanks(text) else { return self.number_or_expression(text) };
        let before = self.uses.borrow().clone();
        match self.number_or_expression(text) {
            Ok((rest, expr)) if rest.trim_start().len() <= after_name.len() => Ok((rest, expr)),
            _ => {
                self.uses.replace(before);
                Ok((after_name, self.field(Field::Name(vec![Step::Member(name.to_owned())]))))
            }
        }
    }

    fn number_or_expression<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        use nom::character::complete::u32;
        let end = || peek(alt((symbol(","), keyword("as", "as "), preceded(multispace0, eof))));
        if let Ok((_, (_, first, _, last, _))) = (multispace0, u32, char('-'), u32, end()).parse(text)
            && first < last
        {
            return Err(fault(text, "there are no ranges: list each field, or put a constant in parentheses"));
        }
        let Ok((rest, bare)) = delimited(multispace0, recognize((opt(char('-')), numeral)), end()).parse(text) else {
            return self.doubting(text, Self::any, |expr| matches!(expr, Expr::Arithmetic(..) | Expr::Call(..)));
        };
        match all_consuming(field_number).parse(bare) {
            Ok((_, number)) => {
                self.uses.borrow_mut().doubts.push(Doubt::FieldNumber(bare.to_owned(), number));
                Ok((rest, self.field(Field::Number(number))))
            }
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
        let Ok((start, _)) = keyword("not", "!").parse(text) else {
            return self.doubting(text, Self::comparison, |expr| expr.kind() == Kind::Condition);
        };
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
        let Ok((start, sign)) = signs.parse(rest) else { return Ok((rest, left)) };
        let (end, right) = self.sum(start)?;
        if let (Expr::Field(field), Expr::Text(other)) | (Expr::Text(other), Expr::Field(field)) = (&left, &right)
            && other.is_empty()
        {
            self.uses.borrow_mut().may_be_empty.push(*field);
        }
        let typed = [&text[..text.len() - rest.len()], &start[..start.len() - end.len()]];
        Ok((end, Expr::Compare(Box::new(Comparison::new([left, right], sign, typed)))))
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
        let constants_before = self.uses.borrow().constants.len();
        let bracketed = bracketed.map(|expr| {
            if matches!(expr, Expr::Text(_) | Expr::Number(..)) {
                self.uses.borrow_mut().constants.truncate(constants_before);
            }
            expr
        });
        let number = |text| {
            let (rest, numeral) = numeral(text)?;
            let number =
                Decimal::parse(numeral.as_bytes()).map_err(|why| fault(text, why.explain(numeral.as_bytes())))?;
            Ok((rest, self.constant(numeral, Expr::number(number))))
        };
        let numbered =
            preceded(char('$'), expect("a field number", field_number)).map(|number| self.field(Field::Number(number)));
        let literal = string.map(|text| self.constant(&text, Expr::Text(text.as_bytes().into())));
        let any = alt((negative, bracketed, date, number, numbered, literal, |text| self.named(text)));
        expect("a field, a number, or text in quotes", any)(text)
    }

    fn named<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let (rest, name) = name(text)?;
        if let Ok((rest, _)) = symbol("(").parse(rest) {
            return match name.to_ascii_lowercase().as_str() {
                "col" => self.column(rest),
                "file" => expect("), as file() takes nothing", symbol(")")).map(|_| self.input_name()).parse(rest),
                _ => self.call(text, name, rest),
            };
        }
        match name {
            _ if rest.starts_with(['.', '[']) => {}
            "file" if self.file_word == FileWord::InputName => {
                self.uses.borrow_mut().has_file_word = true;
                return Ok((rest, self.input_name()));
            }
            "true" | "false" => return Ok((rest, Expr::Text(name.into()))),
            _ => {}
        }
        path(rest, name.into()).map(|(rest, field)| (rest, self.field(field)))
    }

    fn column<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let close = || expect(")", symbol(")"));
        let named = |text| terminated(string, close()).parse(text).and_then(|(rest, name)| path(rest, name));
        let field = alt((terminated(field_number, close()).map(Field::Number), named));
        expect("a field number, or a name in quotes", field)(text).map(|(rest, field)| (rest, self.field(field)))
    }

    fn call<'t>(&self, start: &'t str, name: &str, text: &'t str) -> Parsed<'t, Expr> {
        let name_in = |usage: &'static str| usage.split('(').next().unwrap_or_default();
        let known = Function::ALL.into_iter().find(|(_, usage, ..)| name_in(usage).eq_ignore_ascii_case(name));
        let Some((function, usage, fewest, most)) = known else {
            let names = Function::ALL.map(|(_, usage, ..)| name_in(usage)).join(", ");
            return Err(fault(start, format!("there is no function {name}; there are col, file, {names}")));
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
