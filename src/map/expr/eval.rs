//! Works out expressions for one row at a time.
//!
//! A function reads a field where it lies, and any other argument from a reused buffer, so nothing
//! is allocated for a row.

use std::cmp::Ordering;
use std::ops::Range;

use bstr::ByteSlice;

use super::{Expr, Field, Function, Kind, Operator};
use crate::decimal::{Decimal, NotDecimal};
use crate::os::simd::append;

/// Why a row is bad data.
pub type Problem = String;

/// The bytes of each field in a row.
type Row<'f, 'r> = &'f dyn Fn(usize) -> &'r [u8];

pub struct Evaluator<'a> {
    fields: &'a [Field],
    file: &'a [u8],
    /// The most bytes that `replace` may make.
    longest: usize,
    /// Buffers that are not in use.
    spares: Vec<Vec<u8>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(fields: &'a [Field], file: &'a [u8], longest: usize) -> Self {
        Self { fields, file, longest, spares: Vec::new() }
    }

    /// Whether a condition holds.
    pub fn test(&mut self, expr: &Expr, row: Row) -> Result<bool, Problem> {
        match expr {
            Expr::Compare(sides, holds, kind) => Ok(holds[(self.compare(sides, *kind, row)? as isize + 1) as usize]),
            Expr::Matches(text, pattern) => self.with_text(text, row, |_, text| Ok(pattern.is_match(text))),
            Expr::Not(condition) => Ok(!self.test(condition, row)?),
            Expr::All(conditions) | Expr::Any(conditions) => {
                let decisive = matches!(expr, Expr::Any(_));
                for condition in conditions {
                    if self.test(condition, row)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            _ => Ok(self.number(expr, row)? != Decimal::from(0)),
        }
    }

    fn compare(&mut self, [left, right]: &[Expr; 2], kind: Kind, row: Row) -> Result<Ordering, Problem> {
        if kind == Kind::Number {
            return Ok(self.number(left, row)?.cmp(&self.number(right, row)?));
        }
        self.with_text(left, row, |this, left| {
            this.with_text(right, row, |_, right| {
                let numbers = || Some(Decimal::parse(left).ok()?.cmp(&Decimal::parse(right).ok()?));
                Ok((kind == Kind::Data).then(numbers).flatten().unwrap_or_else(|| left.cmp(right)))
            })
        })
    }

    /// Appends the text of a value to `out`.
    pub fn write(&mut self, expr: &Expr, row: Row, out: &mut Vec<u8>) -> Result<(), Problem> {
        use Function::*;
        match expr {
            Expr::Field(field) => append(out, row(*field)),
            Expr::File => append(out, self.file),
            Expr::Text(text) | Expr::Number(_, text) => append(out, text),
            Expr::Call(If, arguments) => {
                let chosen = self.choose(arguments, row)?;
                self.write(chosen, row, out)?;
            }
            Expr::Call(Concat, parts) => parts.iter().try_for_each(|part| self.write(part, row, out))?,
            Expr::Call(function @ (Lower | Upper | Trim | Substr | Split | Replace), arguments) => {
                self.with_text(&arguments[0], row, |this, text| this.edit(*function, text, arguments, row, out))?;
            }
            _ => self.number(expr, row)?.write(out),
        }
        Ok(())
    }

    /// Appends what a function makes of `text`, its first argument.
    fn edit(
        &mut self,
        function: Function,
        text: &[u8],
        arguments: &[Expr],
        row: Row,
        out: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        let start = out.len();
        match function {
            Function::Lower | Function::Upper if text.is_ascii() => {
                append(out, text);
                let added = &mut out[start..];
                if function == Function::Lower { added.make_ascii_lowercase() } else { added.make_ascii_uppercase() }
            }
            Function::Lower => text.to_lowercase_into(out),
            Function::Upper => text.to_uppercase_into(out),
            Function::Substr => {
                let skipped = self.whole(function, arguments, 1, row)?.unwrap_or(1) - 1;
                let length = self.whole(function, arguments, 2, row)?.unwrap_or(usize::MAX);
                append(out, &text[characters(text, skipped, length)]);
            }
            Function::Split => {
                let skipped = self.whole(function, arguments, 2, row)?.unwrap_or(1) - 1;
                self.with_text(&arguments[1], row, |_, separator| {
                    let piece = match separator {
                        [] => return Err("the separator of split is empty".into()),
                        [byte] => text.split(|other| other == byte).nth(skipped),
                        _ => text.split_str(separator).nth(skipped),
                    };
                    append(out, piece.unwrap_or_default());
                    Ok(())
                })?;
            }
            Function::Replace => self.with_text(&arguments[1], row, |this, old| {
                this.with_text(&arguments[2], row, |this, new| replace(text, old, new, this.longest, out))
            })?,
            _ => append(out, text.trim()),
        }
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self, expr: &Expr, row: Row) -> Result<Decimal, Problem> {
        match expr {
            Expr::Number(number, _) => Ok(number.clone()),
            Expr::Field(field) => {
                let text = row(*field);
                Decimal::parse(text).map_err(|why| not_a_number(text, why, Some(&self.fields[*field])))
            }
            _ => self.compute(expr, row),
        }
    }

    fn compute(&mut self, expr: &Expr, row: Row) -> Result<Decimal, Problem> {
        match expr {
            Expr::Arithmetic(first, others) => {
                let first = self.number(first, row)?;
                others
                    .iter()
                    .try_fold(first, |left, (operator, right)| apply(*operator, &left, &self.number(right, row)?))
            }
            Expr::Call(Function::If, arguments) => {
                let chosen = self.choose(arguments, row)?;
                self.number(chosen, row)
            }
            Expr::Call(Function::Abs, arguments) => Ok(abs(&self.number(&arguments[0], row)?)),
            Expr::Call(Function::Floor, arguments) => Ok(self.number(&arguments[0], row)?.floor()),
            Expr::Call(Function::Round, arguments) => {
                let decimals = self.whole(Function::Round, arguments, 1, row)?.unwrap_or(0);
                Ok(self.number(&arguments[0], row)?.round(decimals as u32))
            }
            Expr::Call(Function::Ln, arguments) => {
                let number = self.number(&arguments[0], row)?;
                let problem = || format!("ln needs a number from 1e-323 to 1e308, not {}", brief(&number));
                Decimal::from_f64(number.to_f64().ln()).ok_or_else(problem)
            }
            Expr::Call(Function::Len, arguments) => self.with_text(&arguments[0], row, |_, text| {
                Ok(Decimal::from(if text.is_ascii() { text.len() } else { text.chars().count() } as i64))
            }),
            _ if expr.kind() == Kind::Condition => Ok(Decimal::from(i64::from(self.test(expr, row)?))),
            _ => self.with_text(expr, row, |_, text| Decimal::parse(text).map_err(|why| not_a_number(text, why, None))),
        }
    }

    fn choose<'e>(&mut self, arguments: &'e [Expr], row: Row) -> Result<&'e Expr, Problem> {
        Ok(&arguments[if self.test(&arguments[0], row)? { 1 } else { 2 }])
    }

    /// An argument that has [`Function::bounds`], if it was given.
    fn whole(
        &mut self,
        function: Function,
        arguments: &[Expr],
        index: usize,
        row: Row,
    ) -> Result<Option<usize>, Problem> {
        let Some((argument, bounds)) = arguments.get(index).zip(function.bounds(index)) else { return Ok(None) };
        bounds.check(&self.number(argument, row)?).map(Some)
    }

    /// Lends `use_text` the text of a value, which is copied only if it has to be made.
    #[inline(always)]
    fn with_text<T>(
        &mut self,
        expr: &Expr,
        row: Row,
        use_text: impl FnOnce(&mut Self, &[u8]) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut spare = None;
        let text = match expr {
            Expr::Field(field) => row(*field),
            Expr::Text(text) => text,
            _ => {
                let buffer = spare.insert(self.spares.pop().unwrap_or_default());
                buffer.clear();
                self.write(expr, row, buffer)?;
                buffer
            }
        };
        let outcome = use_text(self, text);
        self.spares.extend(spare);
        outcome
    }
}

#[cold]
fn not_a_number(text: &[u8], why: NotDecimal, field: Option<&Field>) -> Problem {
    let name = field.map_or("the field".to_owned(), Field::to_string);
    let remedy = match text.trim_ascii() {
        [] => format!("; test first that {name} is not \"\""),
        text if text.contains(&b',') => "; replace(text, \",\", \".\") reads a decimal comma".to_owned(),
        _ => String::new(),
    };
    format!("{}{}{remedy}", field.map_or(String::new(), |_| format!("in {name}, ")), why.explain(text))
}

fn brief(number: &Decimal) -> String {
    crate::error::quoted(number.to_string().as_bytes())
}

/// The bytes of up to `length` characters after the first `skipped`.
fn characters(text: &[u8], skipped: usize, length: usize) -> Range<usize> {
    let is_ascii = text.is_ascii();
    let offset = |index: usize| match is_ascii {
        true => index.min(text.len()),
        false => text.char_indices().nth(index).map_or(text.len(), |(start, ..)| start),
    };
    offset(skipped)..offset(skipped.saturating_add(length))
}

fn replace(text: &[u8], old: &[u8], new: &[u8], longest: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
    if old.is_empty() {
        return Err("the text for replace to look for is empty".into());
    }
    let start = out.len();
    for (index, piece) in text.split_str(old).enumerate() {
        append(out, if index > 0 { new } else { b"" });
        append(out, piece);
        if out.len() - start > longest {
            return Err(format!("replace makes more than {longest} bytes; raise --max-record"));
        }
    }
    Ok(())
}

fn abs(number: &Decimal) -> Decimal {
    if *number < Decimal::from(0) { -number } else { number.clone() }
}

fn apply(operator: Operator, left: &Decimal, right: &Decimal) -> Result<Decimal, Problem> {
    let zero = Decimal::from(0);
    let divide = |left: &Decimal, right: &Decimal| {
        let problem = || match right == &zero {
            true => format!("{} is divided by zero; guard the division with if or --where", brief(left)),
            false => format!("{} divided by {} is beyond 1e308", brief(left), brief(right)),
        };
        Decimal::from_f64(left.ratio(right)).ok_or_else(problem)
    };
    Ok(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => divide(left, right)?,
        Operator::Remainder => {
            // A quotient has only 16 digits, so each round takes away what the last one missed.
            let (mut rest, step) = (abs(left), &abs(right));
            while rest >= *step || rest < zero {
                let times =
                    if rest < zero && -&rest <= *step { Decimal::from(-1) } else { divide(&rest, step)?.floor() };
                rest = &rest - &(&times * step);
            }
            if *left < zero { -&rest } else { rest }
        }
    })
}
