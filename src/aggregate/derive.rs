//! Makes the states of the wanted operations out of a stored state of others, as a sum follows from a mean's state.

use itertools::Itertools;

use super::partial::{Audience, WordWriter, Words, damaged};
use super::reader::optional_number;
use super::{Function, Operation, Operations};
use crate::decimal::Decimal;
use crate::error::{Error, Result};
use crate::time::Moment;

/// What a state holds of its values, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Holding {
    /// Only its own result.
    Result,
    CountAndSum,
    /// The sum of squares too.
    Squares,
    /// Each distinct number, with its count.
    Numbers,
    /// Each distinct value, with its count.
    Texts,
    /// Every value, in order.
    Sequence,
}

impl Holding {
    fn of(function: &Function) -> Self {
        match function {
            Function::Mean => Self::CountAndSum,
            Function::Var | Function::Stddev => Self::Squares,
            Function::Median | Function::Percentile(_) => Self::Numbers,
            Function::Mode | Function::Distinct | Function::Unique => Self::Texts,
            Function::List => Self::Sequence,
            _ => Self::Result,
        }
    }

    /// The least that another operation's state must hold for `function` to follow from it.
    fn needed_by(function: &Function) -> Self {
        match function {
            Function::Sum => Self::CountAndSum,
            Function::Min | Function::Max => Self::Numbers,
            Function::Count => Self::Texts,
            Function::First | Function::Last => Self::Sequence,
            _ => Self::of(function),
        }
    }
}

/// For each wanted operation that keeps a state: the index of the stored state to use, and how.
pub struct Derivation<'a>(Vec<(&'a Operation, usize, Step)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Copy,
    From(Holding),
}

impl<'a> Derivation<'a> {
    pub fn new(held: &[Operation], wanted: &'a Operations) -> Result<Self, String> {
        let derive = |operation| {
            let steps = held.iter().enumerate().filter_map(|(index, held)| Some((step(held, operation)?, index)));
            // A percentile's state has dropped the zeros that end its numbers, which a sum would show.
            let best = steps.min_by_key(|&(step, _)| (step == Step::From(Holding::Numbers), step));
            best.map(|(step, index)| (operation, index, step)).ok_or_else(|| {
                let held = held.iter().join(",");
                format!("this is a partial state of {held}, not of {operation}; give mr-combine that operation too")
            })
        };
        wanted.holders().map(derive).try_collect().map(Self)
    }

    /// The wanted states, with a `;` between them.
    pub fn apply(&self, stored: &[Words]) -> Result<Vec<u8>> {
        let mut states = Vec::new();
        for &(operation, index, step) in &self.0 {
            let mut words = *stored.get(index).ok_or_else(damaged)?;
            let mut out = WordWriter::new(&mut states, Audience::Anyone);
            match step {
                Step::Copy => out.copy(words),
                Step::From(holding) => {
                    while !words.is_empty() {
                        convert(holding, &mut words, operation, &mut out)?;
                    }
                }
            }
            states.push(b';');
        }
        states.pop();
        Ok(states)
    }
}

fn step(held: &Operation, wanted: &Operation) -> Option<Step> {
    let holding = Holding::of(&held.function);
    if !read_same_values(held, wanted) {
        None
    } else if held.function == wanted.function || holding != Holding::Result && holding == Holding::of(&wanted.function)
    {
        Some(Step::Copy)
    } else {
        // No other state knows how many records had no value.
        let counts_records = wanted.function == Function::Count && wanted.field.is_none();
        (holding >= Holding::needed_by(&wanted.function) && !counts_records).then_some(Step::From(holding))
    }
}

fn read_same_values(held: &Operation, wanted: &Operation) -> bool {
    // Without `:N` most operations take a value of one field, which is then the first.
    let field = |operation: &Operation| operation.field.or((!operation.function.takes_whole_values()).then_some(1));
    match (&held.argument, &wanted.argument) {
        (Some(held), Some(wanted)) => held == wanted,
        _ => held.field == wanted.field || field(held) == field(wanted),
    }
}

/// Reads one step of a state that has `holding`, and writes the same as a step of `wanted`.
fn convert(holding: Holding, words: &mut Words, wanted: &Operation, out: &mut WordWriter) -> Result<()> {
    let count = if holding == Holding::Sequence { 1 } else { words.count()? };
    if holding <= Holding::Squares {
        if wanted.function == Function::Mean {
            out.count(count);
        }
        out.number(&words.number()?);
        return if holding == Holding::Squares { words.number().map(drop) } else { Ok(()) };
    }
    let mut text = Vec::new();
    words.text(&mut text)?;
    match wanted.function {
        Function::Count => out.count(count),
        Function::First | Function::Last => out.text(&text),
        Function::Min | Function::Max if Moment::parse(&text).is_some() => out.text(text.trim_ascii()),
        Function::Mode | Function::Distinct | Function::Unique => {
            out.count(count);
            out.text(&text);
        }
        _ => {
            let number =
                optional_number(&text).map_err(|why| Error::Failed(format!("{wanted}: {}", why.explain(&text))));
            number?.inspect(|number| write_repeated(number, count, &wanted.function, out));
        }
    }
    Ok(())
}

/// Writes the state of `function` after it has seen `number` `count` times.
fn write_repeated(number: &Decimal, count: u64, function: &Function, out: &mut WordWriter) {
    let sum = number * &Decimal::from(count as i64);
    let holding = Holding::of(function);
    if holding != Holding::Result {
        out.count(count);
    }
    out.number(if Holding::needed_by(function) == Holding::Numbers { number } else { &sum });
    if holding == Holding::Squares {
        out.number(&(&sum * number));
    }
}
