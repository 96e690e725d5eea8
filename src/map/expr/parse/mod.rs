//! The grammar, from the loosest rule to the tightest:
//!
//! ```text
//! any        = all {("or" | "||") all}
//! all        = negation {("and" | "&&") negation}
//! negation   = ("not" | "!") negation | comparison
//! comparison = sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum | ("~" | "!~") regex | ["not"] "in" "(" sum {"," sum} ")"]
//! sum        = product {("+" | "-") product}
//! product    = operand {("*" | "/" | "%") operand}
//! operand    = "-" operand | "(" any ")" | date | number | string | "$" digits | name "(" arguments ")" | path
//! ```

mod calls;
mod names;
mod tokens;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::character::complete::{char, multispace0, one_of};
use nom::combinator::{all_consuming, consumed, eof, opt, peek, recognize};
use nom::multi::{many0, separated_list1};
use nom::sequence::{delimited, preceded, terminated};

pub use self::names::Surroundings;
pub use self::tokens::column_reference;
use self::tokens::{
    DEEPEST, Failure, Fault, Parsed, alias, conclude, date, expect, fault, field_number, keyword, name,
    name_with_blanks, numeral, path, regex, string, symbol,
};
use super::{Ambiguity, Comparison, Expansion, Expr, Field, Operator, ValueKind};
use crate::decimal::Decimal;
use crate::error::Result;
use crate::map::lookup::LookupTable;

fn as_condition(start: &str, expr: Expr) -> Result<Expr, Failure<'_>> {
    match expr.kind() {
        ValueKind::Condition => Ok(expr),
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
    pub has_path: bool,
    /// Each with how it was typed.
    pub expansions: Vec<(String, Expansion)>,
    /// How many places read what an expansion gives.
    pub expanded_reads: usize,
    /// The name of each [`Part`](super::Part).
    pub parts: Vec<String>,
    /// The lookups so far, each with its index among the expansions.
    joined: Vec<(usize, Arc<LookupTable>)>,
    /// The items that have been named by `as`.
    aliases: Vec<(Vec<u8>, Expr)>,
    /// One for each item of the lists.
    pub labels: Vec<Label>,
    /// The fields that are compared with `""`.
    pub may_be_empty: Vec<usize>,
    pub ambiguities: Vec<Ambiguity>,
    /// Quoted texts and numbers that are not in parentheses of their own.
    constants: Vec<String>,
}

/// Parses the expressions of one selection, and gathers what they use.
#[derive(Default)]
pub struct Scope<'s> {
    /// `None` until an input is at hand.
    surroundings: Option<&'s Surroundings<'s>>,
    file_word: FileWord,
    uses: RefCell<Uses>,
    depth: Cell<usize>,
    is_in_condition: Cell<bool>,
}

impl<'s> Scope<'s> {
    pub fn new(file_word: FileWord, surroundings: Option<&'s Surroundings<'s>>) -> Self {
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

    /// The argument of `--where`, and whether it reads what an expansion gives. It comes after all lists.
    pub fn condition(&self, text: &str) -> Result<(Expr, bool)> {
        self.is_in_condition.set(true);
        let before = self.uses.borrow().expanded_reads;
        let parsed = terminated(|text| self.any(text), expect("an operator", (multispace0, eof))).parse(text);
        let condition =
            conclude("--where", text, parsed.and_then(|(rest, expr)| Ok((rest, as_condition(text, expr)?))));
        Ok((condition?, self.uses.borrow().expanded_reads > before))
    }

    /// The argument of `--on`: each column of the lookup, with the text of the item that it has to equal.
    pub fn key_pairs(&self, text: &str) -> Result<Vec<(String, String)>> {
        let key = expect("a column of the lookup", alt((string, is_not("=,").map(|key: &str| key.trim().into()))));
        let item = preceded(alt((symbol("=="), symbol("="))), consumed(|text| self.item(text)));
        let pair = (key, opt(item)).map(|(key, item): (String, Option<(&str, _)>)| {
            let is_path = matches!((name, path).parse(&key), Ok(("", (_, typed_steps))) if !typed_steps.is_empty());
            let same = if is_path { key.clone() } else { column_reference(&key) };
            (key, item.map_or(same, |(typed, _)| typed.trim().to_owned()))
        });
        let end = expect("an operator or a comma", (multispace0, eof));
        conclude("--on", text, terminated(separated_list1(symbol(","), pair), end).parse(text))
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

    fn input_path(&self) -> Expr {
        self.input_name();
        self.uses.borrow_mut().has_path = true;
        Expr::Text(self.surroundings.map(|surroundings| surroundings.path.into()).unwrap_or_default())
    }

    fn constant(&self, typed: &str, expr: Expr) -> Expr {
        self.uses.borrow_mut().constants.push(typed.to_owned());
        expr
    }

    /// Parses by `rule`. If that gives an expression of the `suspect` shape which reads nothing from the input,
    /// its constants may have been meant as columns.
    fn noting_ambiguity<'t>(
        &self,
        text: &'t str,
        rule: fn(&Self, &'t str) -> Parsed<'t, Expr>,
        suspect: fn(&Expr) -> bool,
    ) -> Parsed<'t, Expr> {
        let reads = || self.reads() + self.uses.borrow().file_reads + self.uses.borrow().expanded_reads;
        let reads_before = reads();
        let constants_before = self.uses.borrow().constants.len();
        let (rest, expr) = rule(self, text)?;
        if suspect(&expr) && reads() == reads_before {
            let Uses { constants, ambiguities, .. } = &mut *self.uses.borrow_mut();
            ambiguities.extend(constants.drain(constants_before..).map(Ambiguity::Constant));
        }
        Ok((rest, expr))
    }

    /// One item with its name, or all those that `*` stands for.
    fn labelled_items<'t>(&self, text: &'t str) -> Parsed<'t, Vec<Expr>> {
        let label = |text: &str, name| self.uses.borrow_mut().labels.push(Label { text: text.trim().into(), name });
        if let Ok((rest, _)) = symbol("*").parse(text) {
            self.uses.borrow_mut().has_star = true;
            let every = self.every_column();
            every.iter().for_each(|(name, _)| label("*", Some(name.clone())));
            return Ok((rest, every.into_iter().map(|(_, item)| item).collect()));
        }
        let (after, item) = self.item(text)?;
        let (rest, name) = opt(alias).parse(after)?;
        let name = name.map(String::into_bytes);
        self.uses.borrow_mut().aliases.extend(name.clone().map(|name| (name, item.clone())));
        label(&text[..text.len() - after.len()], name);
        Ok((rest, vec![item]))
    }

    fn item<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let Some((after_name, name)) = name_with_blanks(text) else { return self.number_or_expression(text) };
        let before = self.uses.borrow().clone();
        match self.number_or_expression(text) {
            Ok((rest, expr)) if rest.trim_start().len() <= after_name.len() => Ok((rest, expr)),
            _ => {
                self.uses.replace(before);
                Ok((after_name, self.named_value(text, name.to_owned(), Vec::new())?))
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
            return self
                .noting_ambiguity(text, Self::any, |expr| matches!(expr, Expr::Arithmetic(..) | Expr::Call(..)));
        };
        match all_consuming(field_number).parse(bare) {
            Ok((_, number)) => {
                self.uses.borrow_mut().ambiguities.push(Ambiguity::FieldNumber(bare.to_owned(), number));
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
            return self.noting_ambiguity(text, Self::comparison, |expr| expr.kind() == ValueKind::Condition);
        };
        let (rest, expr) = self.deeper(start, Self::negation)?;
        Ok((rest, Expr::Not(Box::new(as_condition(start, expr)?))))
    }

    fn comparison<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let (rest, left) = self.sum(text)?;
        if let Ok((start, sign)) = alt((symbol("~"), symbol("!~"))).parse(rest) {
            let (rest, pattern) = regex(start)?;
            let matches = Expr::Matches(Box::new(left), pattern);
            return Ok((rest, if sign == "~" { matches } else { Expr::Not(Box::new(matches)) }));
        }
        let typed_left = &text[..text.len() - rest.len()];
        if let Ok((start, (negation, ..))) = (opt(keyword("not", "!")), keyword("in", "in "), symbol("(")).parse(rest) {
            let choice = consumed(|text| self.deeper(text, Self::sum)).map(|(typed, right)| {
                Expr::Compare(Box::new(Comparison::new([left.clone(), right], "==", [typed_left, typed])))
            });
            let (rest, choices) =
                terminated(separated_list1(symbol(","), choice), expect("a comma or )", symbol(")"))).parse(start)?;
            let any = Expr::Any(choices);
            return Ok((rest, if negation.is_some() { Expr::Not(Box::new(any)) } else { any }));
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
        let typed = [typed_left, &start[..start.len() - end.len()]];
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
            return self.call(text, name, rest);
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
        let (rest, typed_steps) = path(rest)?;
        Ok((rest, self.named_value(text, name.into(), typed_steps)?))
    }
}
