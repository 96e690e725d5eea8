//! The expressions of `-k`, `-v` and `--where`.

mod ambiguity;
mod compare;
mod eval;
mod field;
mod function;
mod parse;
mod vector;

use std::sync::Arc;

pub(super) use self::ambiguity::Ambiguity;
use self::compare::Comparison;
pub(super) use self::eval::{Evaluator, Problem, Sighting};
pub use self::field::{Field, Step, TypedStep};
pub(super) use self::field::{listed, nearest, same_name};
pub use self::function::Function;
pub(super) use self::parse::{FileWord, Label, Scope, Surroundings, Uses, column_reference};
pub(super) use self::vector::{FieldColumns, JoinedColumns, Partners};
use super::Pattern;
use super::lookup::LookupTable;
use crate::decimal::Decimal;
use crate::record::cell::ColumnKind;
use crate::time;

/// Operators of one rank are kept in a list, so the tree is only as deep as the brackets are.
#[derive(Clone, Debug)]
pub enum Expr {
    /// An index into the selection's fields.
    Field(usize),
    /// The base name of the input.
    File,
    /// The value of a folder that is called `name=value`.
    Folder(Vec<u8>),
    /// The index of an [`Expansion::Lookup`], its table, and a column of that.
    Looked(usize, Arc<LookupTable>, usize),
    /// The item at hand of the [`Expansion`] with this index.
    Item(usize),
    Part(Box<Part>),
    Text(Vec<u8>),
    /// A date that was typed without quotes, with two digits each for its month and day.
    Date(Vec<u8>),
    /// The number and how it is printed.
    Number(Decimal, Vec<u8>),
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>),
    Call(Function, Vec<Expr>),
    Compare(Box<Comparison>),
    Matches(Box<Expr>, Pattern),
    /// This group of the first match.
    Extract(Box<Expr>, Pattern, usize),
    Not(Box<Expr>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
}

/// What lies at a path within JSON text.
#[derive(Clone, Debug)]
pub struct Part {
    whole: Expr,
    path: Vec<TypedStep>,
    /// Among the selection's parts.
    index: usize,
}

/// A loop that makes any number of rows of one.
#[derive(Clone, Debug)]
pub enum Expansion {
    /// The rows of the table with these keys, or else one empty row.
    Lookup(Arc<LookupTable>, Vec<Expr>),
    /// The pieces of a text between its separators.
    Pieces(Expr, Expr),
    /// The elements of a JSON array, and what they are called.
    Elements(Expr, String),
}

/// What is known of a value before any data is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// Text from the input, which may spell a number.
    Data,
    Text,
    Date,
    Number,
    /// As a value, one or zero.
    Condition,
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Expr {
    fn number(number: Decimal) -> Self {
        let mut text = Vec::new();
        number.write(&mut text);
        Self::Number(number, text)
    }

    /// The field that a slow function, such as one of dates or a regex, works on at the start of this expression.
    pub(super) fn costly_field(&self) -> Option<usize> {
        use Function::*;
        let (argument, is_costly) = match self {
            Self::Call(function, arguments) => (arguments.first()?, matches!(function, Strptime | Strftime)),
            Self::Extract(text, ..) => (&**text, true),
            _ => return None,
        };
        match argument {
            Self::Field(field) => is_costly.then_some(*field),
            _ => argument.costly_field(),
        }
    }

    /// The field with a time, if this depends on nothing but the date that is written there.
    pub(super) fn day_field(&self) -> Option<usize> {
        use Function::*;
        let Self::Call(function, arguments) = self else { return None };
        match (function, &arguments[..]) {
            (Date | Day | Month | Weekday | Year, [Self::Field(field)]) => Some(*field),
            (Strftime, [Self::Field(field), Self::Text(format)]) if time::shows_only_date(format) => Some(*field),
            _ => None,
        }
    }

    /// Whether this is quoted text with a character that other encodings than UTF-8 spell differently.
    fn is_non_ascii_text(&self) -> bool {
        match self {
            Self::Text(text) => !text.is_ascii(),
            Self::Call(_, arguments) => arguments.iter().any(Self::is_non_ascii_text),
            _ => false,
        }
    }

    /// The kind of a column of this expression, given that of each field.
    pub(super) fn column_kind(&self, of_field: &dyn Fn(usize) -> ColumnKind) -> ColumnKind {
        match self {
            Self::Field(field) => of_field(*field),
            Self::Looked(_, table, column) => table.columns()[*column].kind,
            Self::Part(_) => ColumnKind::Json,
            Self::Call(Function::Date, _) => ColumnKind::Date,
            Self::Call(function @ (Function::If | Function::Coalesce), arguments) => {
                // An empty cell is null in a column of any kind.
                let filled = function
                    .choices(arguments)
                    .iter()
                    .filter(|choice| !matches!(choice, Self::Text(text) if text.is_empty()));
                let kinds: Vec<_> = filled.map(|choice| choice.column_kind(of_field)).collect();
                match kinds[..] {
                    _ if kinds.contains(&ColumnKind::Json) => ColumnKind::Json,
                    [first, ..] if kinds.iter().all(|&kind| kind == first) => first,
                    _ => ColumnKind::Text,
                }
            }
            _ if matches!(self.kind(), ValueKind::Number | ValueKind::Condition) => ColumnKind::Number,
            _ => ColumnKind::Text,
        }
    }

    pub(super) fn kind(&self) -> ValueKind {
        match self {
            Self::Field(_) | Self::Folder(_) | Self::Looked(..) | Self::Item(_) | Self::Part(_) | Self::Extract(..) => {
                ValueKind::Data
            }
            Self::File | Self::Text(_) => ValueKind::Text,
            Self::Date(_) => ValueKind::Date,
            Self::Number(..) | Self::Arithmetic(..) => ValueKind::Number,
            Self::Call(function, arguments) => function.kind(arguments),
            Self::Compare(..) | Self::Matches(..) | Self::Not(_) | Self::All(_) | Self::Any(_) => ValueKind::Condition,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Evaluates a list in which every field is `data`.
    fn evaluate(list: &str, data: &[u8]) -> Result<Vec<Vec<u8>>, String> {
        let scope = Scope::default();
        let items = scope.list("-v", list).map_err(|error| error.to_string())?;
        let Uses { fields, expansions, parts, .. } = scope.finish();
        if !expansions.is_empty() {
            return Ok(Vec::new());
        }
        let mut evaluator = Evaluator::new(&fields, b"name", 1 << 20).with_room(0, parts.len());
        let value = |item| {
            let mut out = Vec::new();
            evaluator.write(item, &|_| data, &mut out).map(|()| out)
        };
        items.iter().map(value).collect()
    }

    fn well_formed() -> impl Strategy<Value = String> {
        r#"a|\$2|file|[0-3]|0\.5|1e400|9223372036854775807|"[é,a]{0,2}""#.prop_recursive(5, 30, 3, |inner| {
            let three = [inner.clone(), inner.clone(), inner];
            (
                three,
                "[-+*/%<]|==",
                "abs|floor|len|ln|lower|upper|trim|round|sqrt|date|epoch|weekday|missing",
                "substr|split|replace|concat|coalesce|strftime",
                0..6u8,
            )
                .prop_map(|([a, b, c], operator, unary, ternary, shape)| match shape {
                    0 => format!("{unary}({a})"),
                    1 => format!("{ternary}({a},{b},{c})"),
                    2 => format!("if(not {a}>{b} or {c}~/a/,{b},-{c})"),
                    3 => format!("round({a},{b})"),
                    _ => format!("({a}{operator}{b})"),
                })
        })
    }

    proptest! {
        #[test]
        fn any_text_is_evaluated_or_refused_with_a_column(
            list in r#"([-+*/%<>=!~(),.$"'\\\[\] é0-2e]|a|and|or|not|col\(|if\(|substr\(|\PC){0,14}"#,
        ) {
            if let Err(error) = Scope::default().list("-v", &list) {
                prop_assert!(error.to_string().contains("at column "), "{}", error);
            }
            let _ = evaluate(&list, b"1");
        }

        #[test]
        fn whatever_evaluates_keeps_utf8_whole(item in well_formed(), data in "-?[0-9]{1,25}(\\.[0-9]{1,3})?|[İßé a,]{0,6}") {
            for value in evaluate(&format!("({item})"), data.as_bytes()).unwrap_or_default() {
                prop_assert!(str::from_utf8(&value).is_ok());
            }
            let _ = evaluate(&item, b"\xff\xe2\x82 ");
        }

        #[test]
        fn a_number_at_the_end_is_read_whole(number in "[0-9]{1,4}(\\.[0-9]{0,4})?(e-?[0-9]{1,2})?|\\.[0-9]{1,4}") {
            prop_assert_eq!(evaluate(&format!("a=={number}"), number.as_bytes()).unwrap(), [b"1"]);
        }

        #[test]
        fn whole_numbers_behave_as_in_rust(a: i64, b: i32, c in 1..i64::MAX) {
            let values = evaluate(&format!("a+{b}*{c}-a*2, a%{c}, a<{b}"), a.to_string().as_bytes()).unwrap();
            let (a, b, c) = (i128::from(a), i128::from(b), i128::from(c));
            prop_assert_eq!(values, [a + b * c - a * 2, a % c, (a < b).into()].map(|n| n.to_string().into_bytes()));
        }
    }
}
