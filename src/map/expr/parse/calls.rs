//! Calls of functions.

use nom::Parser;
use nom::branch::alt;
use nom::character::complete::{multispace0, usize};
use nom::combinator::opt;
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};

use super::tokens::{Parsed, expect, fault, field_number, path, regex, string, symbol};
use super::{Scope, as_condition};
use crate::map::expr::{Expansion, Expr, Field, Function, nearest};

/// The functions that have a grammar of their own.
const SPECIAL: [&str; 4] = ["col", "extract", "file", "path"];

impl Scope<'_> {
    /// The call that begins at `start`, whose arguments begin at `text`.
    pub(super) fn call<'t>(&self, start: &'t str, name: &str, text: &'t str) -> Parsed<'t, Expr> {
        match name.to_ascii_lowercase().as_str() {
            "col" => self.column(text),
            "extract" => self.extract(text),
            "file" => expect("), as file() takes nothing", symbol(")")).map(|_| self.input_name()).parse(text),
            "path" => expect("), as path() takes nothing", symbol(")")).map(|_| self.input_path()).parse(text),
            name => self.plain_call(start, name, text),
        }
    }

    fn column<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let close = || expect(")", symbol(")"));
        let numbered = terminated(field_number, close()).map(|number| self.field(Field::Number(number)));
        let named = |start| {
            let (rest, name) = terminated(string, close()).parse(start)?;
            let (rest, typed_steps) = path(rest)?;
            Ok((rest, self.named_value(start, name, typed_steps)?))
        };
        expect("a field number, or a name in quotes", alt((numbered, named)))(text)
    }

    fn extract<'t>(&self, text: &'t str) -> Parsed<'t, Expr> {
        let (rest, source) = self.deeper(text, Self::any)?;
        let (after_regex, pattern) =
            preceded(expect("the form extract(text, regex[, group])", symbol(",")), regex).parse(rest)?;
        let number = preceded(multispace0, usize).map(|number| pattern.has_group(number).then_some(number));
        let group = expect(
            "a group's number, or its name in quotes",
            alt((number, string.map(|name| pattern.group_named(&name)))),
        );
        let (rest, group) =
            terminated(opt(preceded(symbol(","), group)), expect("a comma or )", symbol(")"))).parse(after_regex)?;
        let group = group.unwrap_or(Some(pattern.has_groups().into()));
        let group = group.ok_or_else(|| fault(after_regex, "the regex has no such group"))?;
        Ok((rest, Expr::Extract(Box::new(source), pattern, group)))
    }

    fn plain_call<'t>(&self, start: &'t str, name: &str, text: &'t str) -> Parsed<'t, Expr> {
        let name_in = |usage: &'static str| usage.split('(').next().unwrap_or_default();
        let Some((function, usage, fewest, most)) = Function::ALL.into_iter().find(|known| name_in(known.1) == name)
        else {
            let mut names = [&SPECIAL[..], &Function::ALL.map(|(_, usage, ..)| name_in(usage))].concat();
            names.sort_unstable();
            let guess = nearest(name.as_bytes(), &names);
            return Err(fault(start, format!("there is no function {name}{guess}; there are {}", names.join(", "))));
        };
        let placed = |start| self.deeper(start, Self::any).map(|(rest, expr)| (rest, (start, expr)));
        let (rest, placed) =
            terminated(separated_list1(symbol(","), placed), expect("a comma or )", symbol(")"))).parse(text)?;
        if !(fewest..=most).contains(&placed.len()) {
            return Err(fault(start, format!("expected the form {usage}")));
        }
        let checked = |(index, (start, argument)): (usize, (&'t str, Expr))| match &argument {
            _ if index == 0 && function == Function::If => as_condition(start, argument),
            Expr::Number(number, text) if index == 0 && looks_like_a_field(function, usage, text) => {
                Err(fault(start, format!("here {number} is a number; a field is written ${number}")))
            }
            _ => function.check(index, &argument).map_err(|problem| fault(start, problem)).map(|()| argument),
        };
        let arguments: Vec<_> = placed.into_iter().enumerate().map(checked).collect::<Result<_, _>>()?;
        match (function, &arguments[..]) {
            (Function::Each, [text, separator]) => {
                let typed = start[..start.len() - rest.len()].to_owned();
                Ok((rest, self.item_of(start, typed, Expansion::Pieces(text.clone(), separator.clone()))?))
            }
            _ => Ok((rest, Expr::Call(function, arguments))),
        }
    }
}

/// Whether a number that is typed as the first argument was surely meant as a field's.
fn looks_like_a_field(function: Function, usage: &str, typed: &[u8]) -> bool {
    usage.contains("(text") && function != Function::Concat
        || usage.contains("(time") && matches!(typed, [b'1'..=b'9'] | [_, _])
}
