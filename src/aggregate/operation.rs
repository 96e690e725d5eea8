//! The list of operations, such as `count,sum:2,p95`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use nom::Parser;
use nom::bytes::complete::take_while1;
use nom::character::complete::{char, usize as number};
use nom::combinator::{all_consuming, opt};
use nom::sequence::preceded;

use super::join::JoinKind;
use crate::decimal::{Decimal, Plain};
use crate::record::cell::ColumnKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Var,
    Stddev,
    Median,
    /// From 0 to 100.
    Percentile(Decimal),
    Mode,
    Distinct,
    Unique,
    First,
    Last,
    List,
    Join(JoinKind),
}

const NAMES: [(&str, Function); 20] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("min", Function::Min),
    ("max", Function::Max),
    ("mean", Function::Mean),
    ("avg", Function::Mean),
    ("var", Function::Var),
    ("stddev", Function::Stddev),
    ("median", Function::Median),
    ("mode", Function::Mode),
    ("distinct", Function::Distinct),
    ("unique", Function::Unique),
    ("first", Function::First),
    ("last", Function::Last),
    ("list", Function::List),
    ("join", Function::Join(JoinKind::Inner)),
    ("leftjoin", Function::Join(JoinKind::Left)),
    ("fulljoin", Function::Join(JoinKind::Full)),
    ("semijoin", Function::Join(JoinKind::Semi)),
    ("antijoin", Function::Join(JoinKind::Anti)),
];

impl Function {
    pub fn named(name: &str) -> Result<Self, String> {
        if let Some((_, function)) = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok(function.clone());
        }
        match name.strip_prefix(['p', 'P']).and_then(|percent| Plain::parse(percent.as_bytes())) {
            Some(Plain { units, scale }) => match (Decimal::Small { units, scale }).trimmed() {
                percent if percent <= Decimal::from(100) => Ok(Self::Percentile(percent)),
                _ => Err(format!("there is no percentile {name}: they run from p0 to p100")),
            },
            None => {
                let known = NAMES.iter().map(|(name, _)| name).join(", ");
                Err(format!("unknown operation {name:?}; there are {known}, and percentiles such as p95"))
            }
        }
    }

    pub fn reads_numbers(&self) -> bool {
        self.has_small_state() && *self != Self::Count || self.percent().is_some()
    }

    pub fn takes_times(&self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    /// Which percentile this is, if it is one.
    pub fn percent(&self) -> Option<Decimal> {
        match self {
            Self::Median => Some(Decimal::from(50)),
            Self::Percentile(percent) => Some(percent.clone()),
            _ => None,
        }
    }

    /// Whether a value of several fields makes sense as one.
    pub fn takes_whole_values(&self) -> bool {
        matches!(self, Self::Count | Self::First | Self::Last | Self::List)
    }

    /// Whether the state stays small, and is the same in whatever order values come.
    fn has_small_state(&self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::Min | Self::Max | Self::Mean | Self::Var | Self::Stddev)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Percentile(percent) = self {
            return write!(formatter, "p{percent}");
        }
        NAMES.iter().find(|(_, function)| function == self).map_or(Ok(()), |(name, _)| formatter.write_str(name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub function: Function,
    /// The value field to read, from 1.
    pub field: Option<usize>,
    /// For a table, the expression that fills that field.
    pub argument: Option<String>,
}

impl Operation {
    /// Whether this and `other` need the very same values, and so keep them only once.
    pub(super) fn shares_state_with(&self, other: &Self) -> bool {
        self.field == other.field && self.function.percent().is_some() && other.function.percent().is_some()
    }

    /// What the results are, for values of kind `input`. The extremes of text are taken for numbers, and may be dates.
    pub fn result_kind(&self, input: ColumnKind) -> ColumnKind {
        match self.function {
            Function::First | Function::Last | Function::Mode => input,
            Function::Min | Function::Max if !matches!(input, ColumnKind::Text | ColumnKind::Json) => input,
            Function::List | Function::Unique | Function::Join(_) => ColumnKind::Text,
            _ => ColumnKind::Number,
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let name = take_while1(|c: char| c.is_ascii_alphanumeric() || c == '.');
        let parsed: nom::IResult<_, _> = all_consuming((name, opt(preceded(char(':'), number)))).parse(text.trim());
        match parsed {
            Ok((_, (_, Some(0)))) => Err(format!("in {text:?}: value fields count from 1")),
            Ok((_, (name, field))) => Ok(Self { function: Function::named(name)?, field, argument: None }),
            Err(_) => Err(format!(
                "{text:?} is not an operation: expected a name such as sum, sum:2 for the second value field, \
                 or sum(price) for a column"
            )),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.argument, self.field) {
            (Some(argument), _) => write!(formatter, "{}({argument})", self.function),
            (None, Some(field)) => write!(formatter, "{}:{field}", self.function),
            (None, None) => self.function.fmt(formatter),
        }
    }
}

/// One or more operations; a join stands alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operations(Vec<Operation>);

impl Operations {
    /// There is at least one of `operations`.
    pub fn new(operations: Vec<Operation>) -> Result<Self, String> {
        let join = operations.iter().find(|operation| matches!(operation.function, Function::Join(_)));
        match join {
            Some(join) if operations.len() > 1 || join.field.is_some() => {
                Err("a join takes no :N and no other operation; reduce its output in a second step".to_owned())
            }
            _ => Ok(Self(operations)),
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Operation> {
        self.0.iter()
    }

    /// The operations that keep a state: all but the later percentiles of a field.
    pub(super) fn holders(&self) -> impl Iterator<Item = &Operation> {
        let is_first = |&(index, operation): &(usize, &Operation)| {
            !self.0[..index].iter().any(|earlier| earlier.shares_state_with(operation))
        };
        self.iter().enumerate().filter(is_first).map(|(_, operation)| operation)
    }

    /// For each operation, which of the [`holders`](Self::holders) has its result.
    pub(super) fn holder_of_each(&self) -> Vec<usize> {
        let holder_of = |operation: &Operation| {
            self.holders().position(|holder| std::ptr::eq(holder, operation) || holder.shares_state_with(operation))
        };
        self.iter().filter_map(holder_of).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn join(&self) -> Option<JoinKind> {
        if let Function::Join(function) = self.0[0].function { Some(function) } else { None }
    }

    pub fn is_join(&self) -> bool {
        self.join().is_some()
    }

    /// Whether any operation folds values, as all do but a join and a count of records.
    pub(super) fn read_values(&self) -> bool {
        !self.is_join()
            && self.iter().any(|operation| operation.function != Function::Count || operation.field.is_some())
    }

    /// Whether partial results are plain numbers, so that the reducer is its own combiner.
    pub fn combine_to_numbers(&self) -> bool {
        matches!(self.0[..], [Operation { function: Function::Sum | Function::Min | Function::Max, field: None, .. }])
    }

    /// Whether combining by these leaves the results of `reducer` as they are, where that takes
    /// the last `extra_key_fields` of the combiner's key for values.
    pub fn may_precede(&self, reducer: &Self, extra_key_fields: usize) -> bool {
        let reads_result = |operation: &Operation| {
            operation.function == self.0[0].function && operation.field.unwrap_or(1) == extra_key_fields + 1
        };
        self.is_join()
            || self == reducer && extra_key_fields == 0
            || self.combine_to_numbers() && reducer.iter().all(reads_result)
    }

    pub fn depend_on_order(&self) -> bool {
        self.iter().any(|operation| {
            matches!(operation.function, Function::First | Function::Last | Function::List | Function::Join(_))
        })
    }

    /// Whether the first result can be a number, by which keys can be ranked.
    pub fn can_be_ranked(&self) -> bool {
        !matches!(self.0[0].function, Function::Unique | Function::List | Function::Join(_))
    }
}

impl FromStr for Operations {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::new(text.split(',').map(Operation::parse).try_collect()?)
    }
}

impl fmt::Display for Operations {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.iter().format(",").fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_have_one_canonical_form() {
        assert_eq!("COUNT, p99.90:02,avg".parse::<Operations>().unwrap().to_string(), "count,p99.9:2,mean");
    }

    proptest! {
        #[test]
        fn any_text_is_refused_or_reads_back(text in "((sum|p|join|list|é)[0-9.e]{0,22}(:[0-9]{0,22})?,?){0,3}") {
            if let Ok(operations) = text.parse::<Operations>() {
                prop_assert_eq!(operations.to_string().parse(), Ok(operations));
            }
        }
    }
}
