//! Reads a batch of records into the values that operations take, each parsed once, and finds
//! the partial states and the bad data among them.

use std::ops::Range;

use memchr::memmem::Finder;

use super::operation::Operation;
use super::partial::{self, Format};
use super::values::{Plain, Values};
use super::{Aggregation, join};
use crate::decimal::{Decimal, MAX_DIGITS};
use crate::error::{Error, Result, quoted};
use crate::os::simd;
use crate::record::tag::Tag;
use crate::record::{Context, Record};

/// One way to read a record's value, which several operations may share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Reading {
    field: Option<usize>,
    numeric: bool,
    /// Without `field`: whether the value may have several.
    whole: bool,
}

/// A part of a batch.
pub enum Taken<'v, 'a> {
    /// Ordinary records, and for each reading their values.
    Values(Range<usize>, &'v [Values<'a>]),
    /// Records that hold partial states.
    States(Range<usize>),
}

impl Taken<'_, '_> {
    pub fn range(&self) -> Range<usize> {
        let (Self::Values(range, _) | Self::States(range)) = self;
        range.clone()
    }
}

pub struct Intake<'a> {
    aggregation: &'a Aggregation,
    /// Each with the first operation that needs it.
    readings: Vec<(Reading, &'a Operation)>,
    /// For each operation, the index of its reading.
    pub reading_of: Vec<usize>,
    pub format: Format,
    separator: Finder<'a>,
    /// A value that is a number is then one field, with no search for the separator.
    numbers_lack_separator: bool,
    context: Context,
}

impl<'a> Intake<'a> {
    pub fn new(aggregation: &'a Aggregation, context: &Context) -> Self {
        let mut readings: Vec<(Reading, _)> = Vec::new();
        let reading_of = aggregation.operations.iter().map(|operation| {
            let Operation { kind, field } = operation;
            let whole = aggregation.key_is_stated && kind.takes_whole_values();
            let reading = Reading { field: *field, numeric: kind.reads_numbers(), whole };
            readings.iter().position(|(known, _)| *known == reading).unwrap_or_else(|| {
                readings.push((reading, operation));
                readings.len() - 1
            })
        });
        Self {
            aggregation,
            reading_of: reading_of.collect(),
            readings,
            format: Format::new(&aggregation.operations.to_string()),
            separator: Finder::new(&aggregation.separator),
            numbers_lack_separator: !aggregation.separator.iter().all(|byte| b"0123456789.-".contains(byte)),
            context: context.clone(),
        }
    }

    /// Gives `take` the good parts of `records` in order. Bad records are skipped or stop it.
    pub fn read<'r>(&self, records: &[Record<'r>], mut take: impl FnMut(Taken<'_, 'r>) -> Result<()>) -> Result<()> {
        let mut values: Vec<_> = self.readings.iter().map(|_| Values::default()).collect();
        let mut start = 0;
        while start < records.len() {
            // Each reading stops at the first record that it cannot take, and later ones look no further.
            let (mut end, mut problem) = (records.len(), None);
            for (&(reading, operation), values) in self.readings.iter().zip(&mut values) {
                if let Err((index, found)) = self.fill(reading, operation, &records[start..end], values) {
                    (end, problem) = (start + index, found);
                }
            }
            if start < end {
                take(Taken::Values(start..end, &values))?;
            }
            start = end + 1;
            if let Some(problem) = problem {
                let problem = problem + " (--skip-bad skips such records)";
                self.aggregation.bad_data.reject(&self.context, || Error::BadRecord { index: end, problem })?;
            } else if end < records.len() {
                start += records[start..].iter().take_while(|record| partial::is_state(record.value)).count();
                // A foreign state stands for many records and shows a wrong command, so it is never skipped.
                let check = |index: usize| {
                    self.format
                        .read(records[index].value)
                        .map(drop)
                        .map_err(|problem| Error::BadRecord { index, problem })
                };
                (end..start).try_for_each(check)?;
                take(Taken::States(end..start))?;
            }
        }
        Ok(())
    }

    /// Whether a `number` that was computed would be taken as a value.
    #[inline]
    pub fn takes(&self, number: &[u8]) -> bool {
        number.len() <= MAX_DIGITS && (self.numbers_lack_separator || self.find(number).is_none())
    }

    /// Reads records up to the first that is bad or a state, whose index and problem it then returns.
    fn fill<'r>(
        &self,
        reading: Reading,
        operation: &Operation,
        records: &[Record<'r>],
        values: &mut Values<'r>,
    ) -> Result<(), (usize, Option<String>)> {
        values.clear();
        if self.aggregation.operations.is_join() {
            let untagged =
                records.iter().position(|record| Tag::read(record.value, &self.aggregation.separator).is_none());
            return untagged.map_or(Ok(()), |index| Err((index, Some(join::untagged(records[index].value)))));
        }
        if !reading.numeric {
            values.texts.reserve(records.len());
            for (index, record) in records.iter().enumerate() {
                values.texts.push(self.text(reading, operation, record.value).map_err(|problem| (index, problem))?);
            }
            return Ok(());
        }
        // A value that is a plain number is neither a state nor several fields.
        let is_first_field = reading.field.unwrap_or(1) == 1 && self.numbers_lack_separator;
        if is_first_field && records.iter().all(|record| matches!(record.value, [b'0'..=b'9'])) {
            // Counting is the commonest sum of all.
            values
                .plain
                .extend(records.iter().map(|record| Plain { units: i64::from(record.value[0] - b'0'), scale: 0 }));
            return Ok(());
        }
        if is_first_field && reading.field.is_none() {
            values.plain.resize(records.len(), Plain::UNUSUAL);
            let parsed = records.iter().zip(&mut values.plain).map_while(|(record, plain)| {
                Decimal::parse_plain(record.value).map(|(units, scale)| *plain = Plain { units, scale })
            });
            let count = parsed.count();
            values.plain.truncate(count);
        }
        for (index, record) in records.iter().enumerate().skip(values.plain.len()) {
            let text = self.text(reading, operation, record.value).map_err(|problem| (index, problem))?;
            match Decimal::parse_plain(text) {
                Some((units, scale)) => values.plain.push(Plain { units, scale }),
                None => values.push_unusual(unusual_number(operation, text).map_err(|problem| (index, Some(problem)))?),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn text<'r>(&self, reading: Reading, operation: &Operation, value: &'r [u8]) -> Result<&'r [u8], Option<String>> {
        if partial::is_state(value) {
            return Err(None);
        }
        self.field(reading, value).ok_or_else(|| Some(self.wrong_fields(operation, value)))
    }

    #[inline(always)]
    fn field<'r>(&self, reading: Reading, value: &'r [u8]) -> Option<&'r [u8]> {
        let Some(field) = reading.field else {
            return (reading.whole || self.find(value).is_none()).then_some(value);
        };
        let mut rest = value;
        for _ in 1..field {
            rest = &rest[self.find(rest)? + self.separator.needle().len()..];
        }
        Some(&rest[..self.find(rest).unwrap_or(rest.len())])
    }

    #[inline(always)]
    fn find(&self, text: &[u8]) -> Option<usize> {
        match *self.separator.needle() {
            [separator] => simd::find(separator, text),
            _ => self.separator.find(text),
        }
    }

    #[cold]
    fn wrong_fields(&self, operation: &Operation, value: &[u8]) -> String {
        let (fields, value) = (self.separator.find_iter(value).count() + 1, quoted(value));
        match operation.field {
            Some(field) => format!("{operation} reads value field {field}, but the value {value} has only {fields}"),
            None => format!(
                "the value {value} has {fields} fields; pick one with :N, as in {operation}:{fields}, \
                 or say where the key ends with --key-fields"
            ),
        }
    }
}

#[cold]
fn unusual_number(operation: &Operation, text: &[u8]) -> Result<Option<Decimal>, String> {
    let number = (!text.is_empty()).then(|| Decimal::parse(text)).transpose();
    number.map_err(|why| format!("{operation}: {}", why.explain(text)))
}
