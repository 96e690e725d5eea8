//! Works out expressions for one row at a time.
//!
//! A function reads a field where it lies, and any other argument from a reused buffer, so nothing
//! is allocated for a row.

mod dates;
mod items;

use std::ops::Range;

use bstr::ByteSlice;

use self::dates::Zones;
use self::items::Cursor;
pub use self::items::Sighting;
use super::compare::{Comparison, Method};
use super::{Expr, Field, Function, Operator, ValueKind};
use crate::decimal::{Decimal, NotDecimal, is_missing};
use crate::map::json::value;
use crate::map::pattern::require_utf8;
use crate::os::simd::append;
use crate::record::cell::ColumnKind;

/// Why a row is bad data.
pub type Problem = String;

/// Why an expression has no value for a row.
enum NoValue {
    /// A number that it needs is missing, and so its result is missing too.
    Missing,
    /// Text stands where a number is needed.
    Text(Problem),
    Bad(Problem),
}

impl From<Problem> for NoValue {
    fn from(problem: Problem) -> Self {
        Self::Bad(problem)
    }
}

impl NoValue {
    /// `for_missing` if the value is only missing, and otherwise the problem.
    fn or<T>(self, for_missing: T) -> Result<T, Problem> {
        match self {
            Self::Missing => Ok(for_missing),
            Self::Text(problem) | Self::Bad(problem) => Err(problem),
        }
    }
}

/// The bytes of each field in a row.
type Row<'f, 'r> = &'f dyn Fn(usize) -> &'r [u8];

pub struct Evaluator<'a> {
    fields: &'a [Field],
    file: &'a [u8],
    /// The most bytes that `replace` may make.
    longest: usize,
    /// Buffers that are not in use.
    spares: Vec<Vec<u8>>,
    /// The fields that are JSON arrays or objects in this row. Their text cannot show it, as a string may look the same.
    pub collections: Vec<usize>,
    /// The fields that are JSON strings in this row. It may lack those whose text shows it.
    pub strings: Vec<usize>,
    /// One for each of the selection's expansions.
    pub cursors: Vec<Cursor>,
    /// One for each of its parts.
    pub sightings: Vec<Sighting>,
    /// Whether a time has been read that is no spreadsheet's number of a day.
    pub times: Sighting,
    zones: Zones,
}

impl<'a> Evaluator<'a> {
    pub fn new(fields: &'a [Field], file: &'a [u8], longest: usize) -> Self {
        let (spares, collections, strings, cursors, sightings, times, zones) = Default::default();
        Self { fields, file, longest, spares, collections, strings, cursors, sightings, times, zones }
    }

    /// Makes room for this many expansions and parts.
    pub fn with_room(mut self, expansions: usize, parts: usize) -> Self {
        self.cursors.resize_with(expansions, Cursor::default);
        self.sightings.resize(parts, Sighting::None);
        self
    }

    /// Whether a condition holds.
    pub fn test(&mut self, expr: &Expr, row: Row) -> Result<bool, Problem> {
        match expr {
            Expr::Compare(comparison) => self.compare(comparison, row),
            Expr::Matches(text, pattern) => {
                self.with_text(text, row, |_, text| pattern.check_encoding(text).map(|()| pattern.is_match(text)))
            }
            Expr::Call(Function::Missing, arguments) => {
                self.with_text(&arguments[0], row, |_, text| Ok(is_missing(text)))
            }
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
            _ => self.number(expr, row).map(|number| number != Decimal::from(0)).or_else(|why| why.or(false)),
        }
    }

    fn compare(&mut self, comparison: &Comparison, row: Row) -> Result<bool, Problem> {
        let [left, right] = &comparison.sides;
        let order = if comparison.method == Method::Numbers {
            match self.number(left, row).and_then(|left| Ok(left.cmp(&self.number(right, row)?))) {
                Ok(order) => Some(order),
                Err(NoValue::Text(problem)) => return Err(comparison.with_remedy(problem)),
                Err(why) => why.or(None)?,
            }
        } else {
            self.with_text(left, row, |this, left| {
                this.with_text(right, row, |_, right| comparison.order(left, right))
            })?
        };
        Ok(comparison.holds(order))
    }

    /// Appends the text of a value to `out`. A missing result has no text.
    pub fn write(&mut self, expr: &Expr, row: Row, out: &mut Vec<u8>) -> Result<(), Problem> {
        use Function::*;
        match expr {
            Expr::Field(field) => append(out, row(*field)),
            Expr::File => append(out, self.file),
            Expr::Text(text) | Expr::Folder(text) | Expr::Date(text) | Expr::Number(_, text) => append(out, text),
            Expr::Looked(expansion, table, column) => {
                append(out, table.cell(self.cursors[*expansion].partner, *column))
            }
            Expr::Item(expansion) => append(out, self.cursors[*expansion].item()),
            Expr::Part(part) => self.with_part(part, row, |json| value::write_field(json, out))?,
            Expr::Extract(text, pattern, group) => self.with_text(text, row, |_, text| {
                pattern.check_encoding(text).map(|()| append(out, pattern.extract(text, *group)))
            })?,
            Expr::Call(function @ (Date | Strftime | Strptime), arguments) => {
                self.write_time(*function, arguments, row, out).or_else(|why| why.or(()))?;
            }
            Expr::Call(function @ (If | Coalesce), arguments) => {
                let chosen = self.choose(*function, arguments, ValueKind::Text, row)?;
                self.write(chosen, row, out)?;
            }
            Expr::Call(Concat, parts) => parts.iter().try_for_each(|part| self.write(part, row, out))?,
            Expr::Call(function @ (Lower | Upper | Trim | Substr | Split | Replace), arguments) => self
                .with_text(&arguments[0], row, |this, text| this.edit(*function, text, arguments, row, out))
                .or_else(|why| why.or(()))?,
            _ => match self.number(expr, row) {
                Ok(number) => number.write(out),
                Err(why) => why.or(())?,
            },
        }
        Ok(())
    }

    /// Whether a value is text, in a column of JSON.
    pub fn is_string(&mut self, expr: &Expr, row: Row) -> Result<bool, Problem> {
        match expr {
            Expr::Field(field) => Ok(self.strings.contains(field)),
            Expr::Looked(expansion, table, column) if table.columns()[*column].kind == ColumnKind::Json => {
                Ok(table.is_marked(self.cursors[*expansion].partner, *column))
            }
            Expr::Part(part) => self.with_part(part, row, |json| json.starts_with(b"\"")),
            Expr::Call(function @ (Function::If | Function::Coalesce), arguments) => {
                let chosen = self.choose(*function, arguments, ValueKind::Text, row)?;
                self.is_string(chosen, row)
            }
            _ => Ok(!matches!(expr.column_kind(&|_| ColumnKind::Json), ColumnKind::Number | ColumnKind::Boolean)),
        }
    }

    /// Appends what a function makes of `text`, its first argument.
    fn edit(
        &mut self,
        function: Function,
        text: &[u8],
        arguments: &[Expr],
        row: Row,
        out: &mut Vec<u8>,
    ) -> Result<(), NoValue> {
        let start = out.len();
        match function {
            Function::Lower | Function::Upper if text.is_ascii() => {
                append(out, text);
                let added = &mut out[start..];
                if function == Function::Lower { added.make_ascii_lowercase() } else { added.make_ascii_uppercase() }
            }
            Function::Lower | Function::Upper => {
                require_utf8(text)?;
                if function == Function::Lower { text.to_lowercase_into(out) } else { text.to_uppercase_into(out) }
            }
            Function::Substr => {
                let position = self.whole(function, arguments, 1, row)?.unwrap_or(1);
                let length = self.whole(function, arguments, 2, row)?.unwrap_or(i64::MAX);
                append(out, &text[characters(text, position, length)]);
            }
            Function::Split => {
                let position = self.whole(function, arguments, 2, row)?.unwrap_or(1);
                let skipped = position.unsigned_abs() as usize - 1;
                self.with_text(&arguments[1], row, |_, separator| {
                    let piece = match separator {
                        [] => return Err("the separator of split is empty".to_owned()),
                        [byte] if position > 0 => text.split(|other| other == byte).nth(skipped),
                        [byte] => text.rsplit(|other| other == byte).nth(skipped),
                        _ if position > 0 => pieces(text, separator)?.nth(skipped),
                        _ => pieces(text, separator)?.collect::<Vec<_>>().into_iter().nth_back(skipped),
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
    fn number(&mut self, expr: &Expr, row: Row) -> Result<Decimal, NoValue> {
        match expr {
            Expr::Number(number, _) => Ok(number.clone()),
            Expr::Field(field) => {
                let text = row(*field);
                Decimal::parse(text).map_err(|why| self.not_a_number(text, why, expr))
            }
            _ => self.compute(expr, row),
        }
    }

    fn compute(&mut self, expr: &Expr, row: Row) -> Result<Decimal, NoValue> {
        use Function::{Day, Epoch, Hour, Minute, Month, Weekday, Year};
        match expr {
            Expr::Arithmetic(first, others) => {
                let mut result = self.number(first, row)?;
                for (operator, right) in others {
                    result = apply(*operator, &result, &self.number(right, row)?)?;
                }
                Ok(result)
            }
            Expr::Call(function @ (Function::If | Function::Coalesce), arguments) => {
                let chosen = self.choose(*function, arguments, ValueKind::Number, row)?;
                self.number(chosen, row)
            }
            Expr::Call(function @ (Year | Month | Day | Weekday | Hour | Minute | Epoch), arguments) => {
                self.time_part(*function, arguments, row)
            }
            Expr::Call(Function::Sqrt, arguments) => {
                let number = self.number(&arguments[0], row)?;
                let problem = || format!("sqrt needs a number from 0 to 1e308, not {}", brief(&number));
                Ok(Decimal::from_f64(number.to_f64().sqrt()).ok_or_else(problem)?)
            }
            Expr::Call(Function::Abs, arguments) => Ok(self.number(&arguments[0], row)?.abs()),
            Expr::Call(Function::Floor, arguments) => Ok(self.number(&arguments[0], row)?.floor()),
            Expr::Call(Function::Round, arguments) => {
                let decimals = self.whole(Function::Round, arguments, 1, row)?.unwrap_or(0);
                Ok(self.number(&arguments[0], row)?.round(decimals as u32))
            }
            Expr::Call(Function::Ln, arguments) => {
                let number = self.number(&arguments[0], row)?;
                let problem = || format!("ln needs a number from 1e-323 to 1e308, not {}", brief(&number));
                Ok(Decimal::from_f64(number.to_f64().ln()).ok_or_else(problem)?)
            }
            Expr::Call(Function::Len, arguments) => Ok(Decimal::from(self.length(&arguments[0], row)? as i64)),
            _ if expr.kind() == ValueKind::Condition => Ok(Decimal::from(i64::from(self.test(expr, row)?))),
            _ => self.with_text(expr, row, |this, text| {
                Decimal::parse(text).map_err(|why| this.not_a_number(text, why, expr))
            }),
        }
    }

    fn length(&mut self, expr: &Expr, row: Row) -> Result<usize, Problem> {
        let of_collection = match expr {
            Expr::Field(field) if self.collections.contains(field) => value::length(row(*field)),
            Expr::Part(part) => self.with_part(part, row, value::length)?,
            Expr::Looked(expansion, table, column) if !self.is_string(expr, row)? => {
                value::length(table.cell(self.cursors[*expansion].partner, *column))
            }
            _ => None,
        };
        of_collection.map_or_else(|| self.with_text(expr, row, |_, text| Ok(character_count(text))), Ok)
    }

    /// The argument that `if` or `coalesce` gives, where a value of the `wanted` kind is needed.
    fn choose<'e>(
        &mut self,
        function: Function,
        arguments: &'e [Expr],
        wanted: ValueKind,
        row: Row,
    ) -> Result<&'e Expr, Problem> {
        if function == Function::If {
            return Ok(&arguments[if self.test(&arguments[0], row)? { 1 } else { 2 }]);
        }
        // As text, NA is a value like any other.
        let mut kinds = arguments.iter().map(Expr::kind).chain([wanted]);
        let is_text = !kinds.any(|kind| matches!(kind, ValueKind::Number | ValueKind::Date));
        let last = arguments.len() - 1;
        for argument in &arguments[..last] {
            let is_gap =
                |_: &mut Self, text: &[u8]| Ok::<_, Problem>(if is_text { text.is_empty() } else { is_missing(text) });
            if !self.with_text(argument, row, is_gap)? {
                return Ok(argument);
            }
        }
        Ok(&arguments[last])
    }

    /// Words that say which column a bad value is in, if `expr` is one.
    fn place_of(&self, expr: &Expr) -> String {
        match expr {
            Expr::Field(field) => format!("in {}, ", self.fields[*field]),
            Expr::Looked(_, table, column) => {
                format!("in {}, ", table.full_name(&table.columns()[*column].name).as_bstr())
            }
            _ => String::new(),
        }
    }

    #[cold]
    fn not_a_number(&self, text: &[u8], why: NotDecimal, expr: &Expr) -> NoValue {
        if is_missing(text) {
            return NoValue::Missing;
        }
        let remedy = if text.contains(&b',') { "; replace(text, \",\", \".\") reads a decimal comma" } else { "" };
        NoValue::Text(format!("{}{}{remedy}", self.place_of(expr), why.explain(text)))
    }

    /// An argument that has [`Function::bounds`], if it was given.
    fn whole(
        &mut self,
        function: Function,
        arguments: &[Expr],
        index: usize,
        row: Row,
    ) -> Result<Option<i64>, NoValue> {
        let Some((argument, bounds)) = arguments.get(index).zip(function.bounds(index)) else { return Ok(None) };
        Ok(Some(bounds.check(&self.number(argument, row)?)?))
    }

    /// Lends `use_text` the text of a value, which is copied only if it has to be made.
    #[inline(always)]
    fn with_text<T, E: From<Problem>>(
        &mut self,
        expr: &Expr,
        row: Row,
        use_text: impl FnOnce(&mut Self, &[u8]) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut spare = None;
        let text = match expr {
            Expr::Field(field) => row(*field),
            Expr::Text(text) | Expr::Folder(text) | Expr::Date(text) => text,
            Expr::Looked(expansion, table, column) => table.cell(self.cursors[*expansion].partner, *column),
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

fn brief(number: &Decimal) -> String {
    crate::error::quoted(number.to_string().as_bytes())
}

fn character_count(text: &[u8]) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The bytes of up to `length` characters from `position`, which counts from the end if it is negative.
fn characters(text: &[u8], position: i64, length: i64) -> Range<usize> {
    let skipped = if position > 0 { position - 1 } else { character_count(text) as i64 + position };
    let is_ascii = text.is_ascii();
    let offset = |index: usize| match is_ascii {
        true => index.min(text.len()),
        false => text.char_indices().nth(index).map_or(text.len(), |(start, ..)| start),
    };
    offset(skipped.max(0) as usize)..offset(skipped.saturating_add(length).max(0) as usize)
}

/// The pieces of `text` between occurrences of `mark`.
fn pieces<'a>(text: &'a [u8], mark: &'a [u8]) -> Result<impl Iterator<Item = &'a [u8]>, Problem> {
    if mark.is_empty() {
        return Err("the separator is empty".into());
    }
    if !mark.is_ascii() && mark.is_utf8() {
        require_utf8(text)?;
    }
    Ok(text.split_str(mark))
}

fn replace(text: &[u8], old: &[u8], new: &[u8], longest: usize, out: &mut Vec<u8>) -> Result<(), Problem> {
    if old.is_empty() {
        return Err("the text for replace to look for is empty".into());
    }
    let start = out.len();
    for (index, piece) in pieces(text, old)?.enumerate() {
        append(out, if index > 0 { new } else { b"" });
        append(out, piece);
        if out.len() - start > longest {
            return Err(format!("replace makes more than {longest} bytes; raise --max-record"));
        }
    }
    Ok(())
}

fn apply(operator: Operator, left: &Decimal, right: &Decimal) -> Result<Decimal, Problem> {
    let result = match operator {
        Operator::Add => Some(left + right),
        Operator::Subtract => Some(left - right),
        Operator::Multiply => Some(left * right),
        Operator::Divide => Decimal::from_f64(left.ratio(right)),
        Operator::Remainder => left.remainder(right),
    };
    result.ok_or_else(|| match *right == Decimal::from(0) {
        true => format!("{} is divided by zero; guard the division with if or --where", brief(left)),
        false => format!("{} divided by {} is beyond 1e308", brief(left), brief(right)),
    })
}
