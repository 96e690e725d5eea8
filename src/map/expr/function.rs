//! The functions of expressions, and what their arguments may be.

use super::{Expr, Problem, ValueKind};
use crate::decimal::Decimal;
use crate::error::quoted;
use crate::time::{self, Stamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Abs,
    Coalesce,
    Concat,
    Date,
    Day,
    Each,
    Epoch,
    Floor,
    Hour,
    If,
    Len,
    Ln,
    Lower,
    Minute,
    Missing,
    Month,
    Replace,
    Round,
    Split,
    Sqrt,
    Strftime,
    Strptime,
    Substr,
    Trim,
    Upper,
    Weekday,
    Year,
}

impl Function {
    /// Each function with how it is called, and the fewest and most arguments that it takes.
    pub const ALL: [(Self, &str, usize, usize); 27] = [
        (Self::Abs, "abs(number)", 1, 1),
        (Self::Coalesce, "coalesce(value, …)", 1, usize::MAX),
        (Self::Concat, "concat(text, …)", 1, usize::MAX),
        (Self::Date, "date(time[, zone])", 1, 2),
        (Self::Day, "day(time[, zone])", 1, 2),
        (Self::Each, "each(text, separator)", 2, 2),
        (Self::Epoch, "epoch(time)", 1, 1),
        (Self::Floor, "floor(number)", 1, 1),
        (Self::Hour, "hour(time[, zone])", 1, 2),
        (Self::If, "if(condition, then, otherwise)", 3, 3),
        (Self::Len, "len(text)", 1, 1),
        (Self::Ln, "ln(number)", 1, 1),
        (Self::Lower, "lower(text)", 1, 1),
        (Self::Minute, "minute(time[, zone])", 1, 2),
        (Self::Missing, "missing(text)", 1, 1),
        (Self::Month, "month(time[, zone])", 1, 2),
        (Self::Replace, "replace(text, old, new)", 3, 3),
        (Self::Round, "round(number[, decimals])", 1, 2),
        (Self::Split, "split(text, separator, position)", 3, 3),
        (Self::Sqrt, "sqrt(number)", 1, 1),
        (Self::Strftime, "strftime(time, format[, zone])", 2, 3),
        (Self::Strptime, "strptime(text, format)", 2, 2),
        (Self::Substr, "substr(text, position[, length])", 2, 3),
        (Self::Trim, "trim(text)", 1, 1),
        (Self::Upper, "upper(text)", 1, 1),
        (Self::Weekday, "weekday(time[, zone])", 1, 2),
        (Self::Year, "year(time[, zone])", 1, 2),
    ];

    pub(super) fn kind(self, arguments: &[Expr]) -> ValueKind {
        use Function::*;
        match self {
            Date | Each | Replace | Split | Strftime | Strptime | Substr | Trim => ValueKind::Data,
            Concat | Lower | Upper => ValueKind::Text,
            Abs | Day | Epoch | Floor | Hour | Len | Ln | Minute | Month | Round | Sqrt | Weekday | Year => {
                ValueKind::Number
            }
            Missing => ValueKind::Condition,
            Coalesce | If => {
                let mut kinds = self.choices(arguments).iter().map(Expr::kind);
                kinds.next().filter(|&first| kinds.all(|kind| kind == first)).unwrap_or(ValueKind::Data)
            }
        }
    }

    /// The arguments of which this function gives one.
    pub(super) fn choices(self, arguments: &[Expr]) -> &[Expr] {
        match self {
            Self::Coalesce => arguments,
            Self::If => &arguments[1..],
            _ => &[],
        }
    }

    /// The bounds of the argument at `index`, if it must be a whole number.
    pub(super) fn bounds(self, index: usize) -> Option<Bounds> {
        match (self, index) {
            (Self::Substr, 1) | (Self::Split, 2) => Some(Bounds::Position),
            (Self::Substr, 2) => Some(Bounds::Length),
            (Self::Round, 1) => Some(Bounds::Decimals),
            _ => None,
        }
    }

    /// The index of the argument that names a time zone.
    pub(super) fn zone_index(self) -> Option<usize> {
        use Function::*;
        match self {
            Date | Day | Hour | Minute | Month | Weekday | Year => Some(1),
            Strftime => Some(2),
            _ => None,
        }
    }

    /// Fails if the argument at `index` is a constant that can never do.
    pub(super) fn check(self, index: usize, argument: &Expr) -> Result<(), Problem> {
        match (argument, self.bounds(index)) {
            (Expr::Number(number, _), Some(bounds)) => bounds.check(number).map(drop),
            (Expr::Text(name), _) if self.zone_index() == Some(index) => time::zone(name).map(drop),
            (Expr::Text(format), _) if (self, index) == (Self::Strftime, 1) => {
                let any = Stamp { date: Default::default(), time: None, offset: None };
                any.format(format, None, &mut Vec::new()).map_err(|error| bad_format(format, &error))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn bad_format(format: &[u8], error: &jiff::Error) -> Problem {
    format!("the format {} cannot be used: {error}", quoted(format))
}

/// What a whole number among the arguments stands for.
#[derive(Clone, Copy)]
pub(super) enum Bounds {
    Position,
    Length,
    Decimals,
}

impl Bounds {
    pub fn check(self, number: &Decimal) -> Result<i64, Problem> {
        let (allowed, name) = match self {
            Self::Position => (-i64::MAX..=i64::MAX, "a position, which counts from 1, or from -1 at the end"),
            Self::Length => (0..=i64::MAX, "a length"),
            Self::Decimals => (0..=1000, "a number of decimals from 0 to 1000"),
        };
        let is_allowed = |whole: &i64| allowed.contains(whole) && !matches!((self, whole), (Self::Position, 0));
        number.to_i64().filter(is_allowed).ok_or_else(|| format!("{number} is not {name}"))
    }
}
