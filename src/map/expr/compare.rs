//! How the two sides of a comparison are ordered.

use std::cmp::Ordering;

use super::{Expr, Problem, ValueKind};
use crate::decimal::{Decimal, is_missing};
use crate::error::quoted;
use crate::map::pattern::require_utf8;

/// The length of a date such as `2024-02-01`.
const DATE_LENGTH: usize = 10;

#[derive(Clone, Debug)]
pub struct Comparison {
    pub sides: [Expr; 2],
    pub method: Method,
    /// The operator as it was typed.
    sign: String,
    /// Whether it holds if the left side is less than, equal to, or greater than the right.
    outcomes: [bool; 3],
    /// How to write it so that both sides are compared as text.
    as_text: String,
}

/// What the sides are compared as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Numbers,
    Dates,
    Bytes,
    /// Bytes, of which the command gives some that are not ASCII. Only UTF-8 can equal those.
    Characters,
    /// Both sides come from the input, so each row shows whether they are numbers.
    Discovered,
}

impl Comparison {
    /// `typed` is the source text of each side.
    pub fn new(sides: [Expr; 2], sign: &str, typed: [&str; 2]) -> Self {
        let kinds = sides.each_ref().map(Expr::kind);
        let method = match kinds {
            _ if kinds.contains(&ValueKind::Number) || kinds.contains(&ValueKind::Condition) => Method::Numbers,
            _ if kinds.contains(&ValueKind::Date) => Method::Dates,
            [ValueKind::Data, ValueKind::Data] => Method::Discovered,
            _ if sides.iter().any(Expr::is_non_ascii_text) => Method::Characters,
            _ => Method::Bytes,
        };
        let as_text = |side: usize| match &sides[side] {
            Expr::Number(..) | Expr::Date(_) => format!("\"{}\"", typed[side].trim()),
            Expr::Text(_) => typed[side].trim().to_owned(),
            _ => format!("concat({})", typed[side].trim()),
        };
        let as_text = format!("{}{sign}{}", as_text(0), as_text(1));
        let outcomes = ['<', '=', '>'].map(|outcome| sign.contains(outcome) != sign.contains('!'));
        Self { sides, method, sign: sign.to_owned(), outcomes, as_text }
    }

    /// Whether it holds for sides in this order. Sides without an order, such as a missing number and any other, only differ.
    #[inline]
    pub fn holds(&self, order: Option<Ordering>) -> bool {
        match order {
            Some(order) => self.outcomes[(order as isize + 1) as usize],
            None => self.sign == "!=",
        }
    }

    /// Adds to a problem with one of the sides how to compare them as text.
    #[cold]
    pub fn with_remedy(&self, problem: Problem) -> Problem {
        format!("{problem}; to compare both as text, write {}", self.as_text)
    }

    /// The order of the sides' texts, by any method but [`Method::Numbers`].
    #[inline]
    pub fn order(&self, left: &[u8], right: &[u8]) -> Result<Option<Ordering>, Problem> {
        match self.method {
            Method::Discovered => return self.order_discovered(left, right),
            Method::Dates => return self.order_dates(left, right),
            Method::Characters => [left, right].into_iter().try_for_each(require_utf8)?,
            Method::Bytes | Method::Numbers => {}
        }
        Ok(Some(left.cmp(right)))
    }

    fn order_discovered(&self, left: &[u8], right: &[u8]) -> Result<Option<Ordering>, Problem> {
        let (number, text) = match (Decimal::parse(left), Decimal::parse(right)) {
            (Ok(left), Ok(right)) => return Ok(Some(left.cmp(&right))),
            _ if !self.sign.contains(['<', '>']) => return Ok(Some(left.cmp(right))),
            (Ok(_), Err(_)) => (left, right),
            (Err(_), Ok(_)) => (right, left),
            (Err(_), Err(_)) => {
                // Beside other text, NA is text too.
                let is_gap = |one, other| is_missing(one) && (is_missing(other) || starts_with_date(other));
                return Ok((!is_gap(left, right) && !is_gap(right, left)).then(|| left.cmp(right)));
            }
        };
        if is_missing(text) {
            return Ok(None);
        }
        Err(self.with_remedy(format!(
            "{} is not a number, so it has no order against {}",
            quoted(text),
            quoted(number)
        )))
    }

    fn order_dates(&self, left: &[u8], right: &[u8]) -> Result<Option<Ordering>, Problem> {
        let sides = [left, right].map(<[u8]>::trim_ascii);
        if let Some(other) = sides.into_iter().find(|side| !starts_with_date(side)) {
            let problem = || format!("{} is not a date of the form 2024-01-31", quoted(other));
            return if is_missing(other) { Ok(None) } else { Err(self.with_remedy(problem())) };
        }
        // The marks within a date, and the T or blank before its time, have no part in its order.
        let [left, right] =
            sides.map(|side| [&side[..4], &side[5..7], &side[8..10], side.get(11..).unwrap_or_default()]);
        Ok(Some(left.cmp(&right)))
    }
}

/// Whether `text` starts with a year, a month and a day, with `-` or `/` between them.
fn starts_with_date(text: &[u8]) -> bool {
    let fits = |(index, byte): (usize, &u8)| match index {
        4 | 7 => b"-/".contains(byte),
        _ => byte.is_ascii_digit(),
    };
    text.get(..DATE_LENGTH).is_some_and(|date| date.iter().enumerate().all(fits))
}
