//! Reads a batch of records into the values that operations take, each parsed once, and finds
//! the partial states and the bad data among them.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use memchr::memmem::Finder;

use super::operation::{Function, Operation};
use super::partial::{self, Format};
use super::values::Values;
use super::{Aggregation, join};
use crate::decimal::{Decimal, MAX_DIGITS, NotDecimal, Plain, Uniform, is_missing};
use crate::error::{Error, Result, quoted};
use crate::key::separator;
use crate::os::simd;
use crate::record::columns::{Cells, ColumnBatch, joined};
use crate::record::context::BadData;
use crate::record::tag::Tag;
use crate::record::{Context, Record};
use crate::time::Moment;

/// What `--skip-bad` must leave at least one of.
const GOOD_RECORD: &str = "a good record to reduce";

/// One way to read a record's value, which several operations may share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Reading {
    field: Option<usize>,
    numeric: bool,
    /// Only `min` and `max` want numbers of this field, so a date or a time will do too.
    takes_times: bool,
    /// Without `field`, a value of several fields is taken whole, and is not bad data.
    whole: bool,
    /// It is that of `count`, which does not look at the value.
    is_blind: bool,
}

/// The first record of a batch that has no ordinary value, by its index.
enum Stop {
    State(usize),
    Bad(usize, String),
}

/// Neighbouring records of a batch that are of one kind.
pub enum Portion<'v, 'a> {
    /// Ordinary records, and for each reading their values.
    Values(Range<usize>, &'v [Values<'a>]),
    /// Records that hold partial states.
    States(Range<usize>),
}

impl Portion<'_, '_> {
    pub fn range(&self) -> Range<usize> {
        let (Self::Values(range, _) | Self::States(range)) = self;
        range.clone()
    }
}

pub struct ValueReader<'a> {
    aggregation: &'a Aggregation,
    /// Each with the first operation that needs it.
    readings: Vec<(Reading, &'a Operation)>,
    /// For each operation that keeps a state, the index of its reading.
    reading_of: Vec<usize>,
    pub format: Format<'a>,
    separator: Finder<'a>,
    /// The separator cannot be part of a plain number, so such a value is known to be one field without a search.
    numbers_lack_separator: bool,
    /// Under `--skip-bad`: no good record has come here yet, so it may turn out that all are skipped.
    lacks_good_record: Cell<bool>,
    context: Context,
}

impl<'a> ValueReader<'a> {
    pub fn new(aggregation: &'a Aggregation, context: &Context) -> Self {
        let mut readings: Vec<(Reading, _)> = Vec::new();
        let expects_fields =
            aggregation.key_is_stated || aggregation.operations.iter().any(|operation| operation.field.is_some());
        let reading_of = aggregation.operations.holders().map(|operation| {
            let Operation { function, field, .. } = operation;
            let whole = expects_fields && function.takes_whole_values();
            let mut of_field =
                aggregation.operations.iter().filter(|other| other.field.unwrap_or(1) == field.unwrap_or(1));
            let takes_times = of_field.all(|other| other.function.takes_times() || !other.function.reads_numbers());
            let is_blind = *function == Function::Count && field.is_none();
            let reading = Reading { field: *field, numeric: function.reads_numbers(), takes_times, whole, is_blind };
            readings.iter().position(|(known, _)| *known == reading).unwrap_or_else(|| {
                readings.push((reading, operation));
                readings.len() - 1
            })
        });
        Self {
            aggregation,
            reading_of: reading_of.collect(),
            readings,
            format: Format::new(&aggregation.operations),
            separator: Finder::new(&aggregation.separator),
            numbers_lack_separator: !aggregation.separator.iter().all(|byte| b"0123456789.-".contains(byte)),
            lacks_good_record: Cell::new(aggregation.bad_data == BadData::Skip),
            context: context.clone(),
        }
    }

    /// Gives `take` the good parts of `records` in order. Bad records are skipped or stop it.
    pub fn read<'r>(&self, records: &[Record<'r>], mut take: impl FnMut(Portion<'_, 'r>) -> Result<()>) -> Result<()> {
        let mut values: Vec<_> = self.readings.iter().map(|_| Values::default()).collect();
        let mut start = 0;
        while start < records.len() {
            // Each reading stops at the first record that it cannot take, and later ones look no further.
            let mut end = records.len();
            let mut stop = None;
            for (&(reading, operation), values) in self.readings.iter().zip(&mut values) {
                // Among states, this short cut would read the same records again after each.
                if start == 0 && self.fill_with_numbers(reading, &records[..end], values) {
                    continue;
                }
                if let Err(found @ (Stop::State(index) | Stop::Bad(index, _))) =
                    self.fill(reading, operation, &records[start..end], values)
                {
                    end = start + index;
                    stop = Some(found);
                }
            }
            if start < end {
                self.note_good_record();
                take(Portion::Values(start..end, &values))?;
            }
            start = end + 1;
            match stop {
                None => {}
                Some(Stop::Bad(_, problem)) => self.reject(end, problem)?,
                Some(Stop::State(_)) => {
                    start += records[start..].iter().take_while(|record| partial::is_state(record.value)).count();
                    // A foreign state stands for many records and shows a wrong command, so it is never skipped.
                    for (index, record) in (end..start).zip(&records[end..]) {
                        self.format
                            .read(record.value)
                            .map(drop)
                            .map_err(|problem| Error::BadRecord { index, problem })?;
                    }
                    self.note_good_record();
                    take(Portion::States(end..start))?;
                }
            }
        }
        Ok(())
    }

    /// Of the values for each reading, those that an operation's `column` takes.
    pub fn of_column<'v, 'r>(&self, values: &'v [Values<'r>], column: usize) -> &'v Values<'r> {
        &values[self.reading_of[column]]
    }

    pub fn read_alike(&self, column: usize, other: usize) -> bool {
        self.reading_of[column] == self.reading_of[other]
    }

    fn note_good_record(&self) {
        if self.lacks_good_record.replace(false) {
            self.context.evidence().found(GOOD_RECORD);
        }
    }

    fn reject(&self, index: usize, problem: String) -> Result<()> {
        if self.lacks_good_record.get() {
            let message = || format!("--skip-bad skipped every record, for problems like this one: {problem}");
            self.context.evidence().missed(GOOD_RECORD, message);
        }
        let error = || Error::BadRecord { index, problem: problem + " (--skip-bad skips such records)" };
        self.aggregation.bad_data.reject(&self.context, error)
    }

    /// Whether a `number` that was computed would be taken as a value.
    #[inline]
    pub fn accepts_number(&self, number: &[u8]) -> bool {
        // A date may have any separator in it, and a blank in it is escaped.
        if number.get(4) == Some(&b'-') {
            return !number.contains(&b'%') && self.find(number).is_none();
        }
        number.len() <= MAX_DIGITS && (self.numbers_lack_separator || self.find(number).is_none())
    }

    /// Reads the values if all are plain numbers, and so neither states nor several fields. Returns whether they are.
    fn fill_with_numbers<'r>(&self, reading: Reading, records: &[Record<'r>], values: &mut Values<'r>) -> bool {
        let is_first_field = reading.field.unwrap_or(1) == 1 && self.numbers_lack_separator;
        let start_as_numbers = || records.iter().take(4).all(|record| Plain::parse(record.value).is_some());
        if !(reading.numeric && is_first_field && start_as_numbers()) {
            return false;
        }
        let texts = values.texts.to_mut();
        texts.extend(records.iter().map(|record| record.value));
        values.uniform = Uniform::of_texts(texts);
        values.uniform.is_some() || Plain::parse_column(texts, values.plain.to_mut())
    }

    /// Reads the values of `records` up to the first that is bad or a state.
    fn fill<'r>(
        &self,
        reading: Reading,
        operation: &Operation,
        records: &[Record<'r>],
        values: &mut Values<'r>,
    ) -> Result<(), Stop> {
        values.clear();
        if self.aggregation.operations.is_join() {
            let untagged =
                records.iter().position(|record| Tag::read(record.value, &self.aggregation.separator).is_none());
            return untagged.map_or(Ok(()), |index| Err(Stop::Bad(index, join::untagged(records[index].value))));
        }
        let texts = values.texts.to_mut();
        texts.reserve(records.len());
        let read = records
            .iter()
            .enumerate()
            .try_for_each(|(index, record)| self.text(reading, operation, index, record).map(|text| texts.push(text)));
        if reading.numeric { parse_texts(reading, operation, values).and(read) } else { read }
    }

    /// The values of `batch` for each reading, unless it may hold a state or bad data. `printed` gets what must be made.
    pub fn read_columns<'r>(&self, batch: &ColumnBatch<'r>, printed: &'r mut Vec<Vec<u8>>) -> Option<Vec<Values<'r>>> {
        // No state passes for a number.
        let starts_with_number = self.readings.iter().any(|(it, _)| it.numeric && it.field.unwrap_or(1) == 1);
        let may_hold_state = !starts_with_number && batch.values.first().is_some_and(partial::may_hold_state);
        if self.aggregation.separator != b"\t" || may_hold_state {
            return None;
        }
        printed.resize_with(self.readings.len(), Vec::new);
        let read = |(&(reading, operation), printed): (&(Reading, &Operation), &'r mut Vec<u8>)| {
            let columns = match reading.field {
                Some(field) => batch.values.get(field - 1..field)?,
                None if reading.whole || batch.values.len() <= 1 => batch.values,
                None => return None,
            };
            let mut values = Values::default();
            match *columns {
                _ if reading.is_blind => {}
                [cells]
                    if reading.numeric
                        && let uniform @ Some(_) = cells.uniform(batch.rows) =>
                {
                    values.uniform = uniform
                }
                [cells @ (Cells::Numbers(_) | Cells::Coded(..) | Cells::Constant(_))] if reading.numeric => {
                    match cells.numbers(batch.rows) {
                        Some(numbers) => values.plain = numbers,
                        None => values = parsed(reading, operation, cells.texts(batch.rows, printed))?,
                    }
                }
                _ if reading.numeric => values = parsed(reading, operation, joined(columns, batch.rows, printed))?,
                _ => values.texts = joined(columns, batch.rows, printed),
            }
            Some(values)
        };
        let values = self.readings.iter().zip(printed).map(read).collect::<Option<_>>()?;
        self.note_good_record();
        Some(values)
    }

    #[inline(always)]
    fn text<'r>(
        &self,
        reading: Reading,
        operation: &Operation,
        index: usize,
        record: &Record<'r>,
    ) -> Result<&'r [u8], Stop> {
        if partial::is_state(record.value) {
            return Err(Stop::State(index));
        }
        self.field(reading, record.value).ok_or_else(|| Stop::Bad(index, self.wrong_fields(operation, record)))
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
    fn wrong_fields(&self, operation: &Operation, record: &Record) -> String {
        let fields = self.separator.find_iter(record.value).count() + 1;
        let value = quoted(record.value);
        match operation.field {
            Some(field) if record.value.is_empty() => {
                let option = separator::suggest(record.key, self.separator.needle()).unwrap_or("-t");
                let key = quoted(record.key);
                format!(
                    "{operation} reads value field {field}, but no value follows the key {key}; for another separator, add {option}"
                )
            }
            Some(field) => format!("{operation} reads value field {field}, but the value {value} has only {fields}"),
            None => format!(
                "the value {value} has {fields} fields; pick one with :N, as in {operation}:{fields}, \
                 or say where the key ends with --key-fields"
            ),
        }
    }
}

/// The values of `texts`, unless one is bad.
fn parsed<'r>(reading: Reading, operation: &Operation, texts: Cow<'r, [&'r [u8]]>) -> Option<Values<'r>> {
    let mut values = Values::default();
    values.texts = texts;
    parse_texts(reading, operation, &mut values).ok().map(|()| values)
}

/// Gives `values` the numbers of its texts, up to the first that is none.
fn parse_texts(reading: Reading, operation: &Operation, values: &mut Values) -> Result<(), Stop> {
    if Plain::parse_column(&values.texts, values.plain.to_mut()) {
        return Ok(());
    }
    for index in 0..values.texts.len() {
        let text = values.texts[index];
        if values.plain[index].is_number() {
            continue;
        }
        let bad = |why| Stop::Bad(index, no_number(operation, text, why));
        if let Some(moment) = reading.takes_times.then(|| Moment::parse(text)).flatten() {
            values.set_moment(index, moment);
        } else if let Some(number) = optional_number(text).map_err(bad)? {
            values.set(index, number);
        }
    }
    Ok(())
}

#[cold]
fn no_number(operation: &Operation, text: &[u8], why: NotDecimal) -> String {
    let problem = format!("{operation}: {}", why.explain(text));
    if Moment::parse(text).is_some() {
        problem + "; of the operations on numbers only min and max take dates, and epoch(x) gives a date's seconds"
    } else if operation.function.takes_times() && problem.ends_with("number") {
        problem + ", or a date or time in ISO 8601; strptime reads other dates"
    } else {
        problem
    }
}

/// The number that `text` is, or `None` for a missing value such as `NA`.
#[inline(never)]
pub fn optional_number(text: &[u8]) -> Result<Option<Decimal>, NotDecimal> {
    if is_missing(text) { Ok(None) } else { Decimal::parse(text).map(Some) }
}
