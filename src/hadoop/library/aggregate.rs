//! `LongSumReducer`, and the reducer and combiner of `-reducer aggregate`.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::numbers::{double, fit, long};
use super::{Emitter, Property, Reducer, key_error, number};
use crate::error::Result;
use crate::format::java::write_double;
use crate::hadoop::Role;

#[derive(Clone, Default)]
pub struct LongSum(i128);

impl Reducer for LongSum {
    fn begin(&mut self, _: &[u8]) -> Result<(), String> {
        self.0 = 0;
        Ok(())
    }

    fn add(&mut self, value: &[u8]) -> Result<(), String> {
        long(value).map(|value| self.0 += i128::from(value))
    }

    fn report(&mut self, key: &[u8], out: &mut Emitter) -> Result<()> {
        let sum = fit(self.0).map_err(|problem| key_error(key, problem))?;
        out.emit(key, itoa::Buffer::new().format(sum).as_bytes())
    }
}

#[derive(Clone, Copy)]
enum State {
    LongSum(i128),
    LongMax(i64),
    LongMin(i64),
    DoubleSum(f64),
    /// The value so far is in [`Aggregate::text`], if `any` has come.
    Text {
        wanted: std::cmp::Ordering,
        any: bool,
    },
    Unique,
    Histogram,
}

const TYPES: [(&str, State); 8] = [
    ("LongValueSum", State::LongSum(0)),
    ("LongValueMax", State::LongMax(i64::MIN)),
    ("LongValueMin", State::LongMin(i64::MAX)),
    ("DoubleValueSum", State::DoubleSum(0.0)),
    ("StringValueMax", State::Text { wanted: std::cmp::Ordering::Greater, any: false }),
    ("StringValueMin", State::Text { wanted: std::cmp::Ordering::Less, any: false }),
    ("UniqValueCount", State::Unique),
    ("ValueHistogram", State::Histogram),
];

/// Reduces the values of a key `Type:name` as its type says.
#[derive(Clone)]
pub struct Aggregate {
    role: Role,
    most_unique: usize,
    /// Where the name starts in the key.
    name: usize,
    state: State,
    text: Vec<u8>,
    /// The distinct values, or a histogram's items with their totals.
    items: BTreeMap<Vec<u8>, i128>,
}

impl Aggregate {
    pub fn new(role: Role, property: Property) -> Result<Self> {
        let limit = number(property, "aggregate.max.num.unique.values")?.filter(|&limit| limit > 0);
        // Hadoop lets in one value more than the limit.
        let most_unique = limit.map_or(usize::MAX, |limit| limit as usize + 1);
        Ok(Self { role, most_unique, name: 0, state: State::Unique, text: Vec::new(), items: BTreeMap::new() })
    }

    fn count(&mut self, item: &[u8], count: i64) {
        match self.items.get_mut(item) {
            Some(total) => *total += i128::from(count),
            None => drop(self.items.insert(item.to_vec(), count.into())),
        }
    }

    /// Leaves the result in `text`.
    fn finish(&mut self) -> Result<(), String> {
        match self.state {
            State::LongSum(sum) => write_long(&mut self.text, fit(sum)?),
            State::LongMax(value) | State::LongMin(value) => write_long(&mut self.text, value),
            State::DoubleSum(sum) => write_double(&mut self.text, sum),
            State::Text { .. } => {}
            State::Unique => write_long(&mut self.text, self.items.len() as i64),
            State::Histogram => {
                let mut totals = self.items.values().map(|&total| fit(total)).collect::<Result<Vec<_>, _>>()?;
                totals.sort_unstable();
                let count = totals.len();
                let mean = self.items.values().sum::<i128>() as f64 / count as f64;
                let squares: f64 = totals.iter().map(|&total| (total as f64 - mean).powi(2)).sum();
                for value in [count as i64, totals[0], totals[count / 2], totals[count - 1]] {
                    write_long(&mut self.text, value);
                    self.text.push(b'\t');
                }
                write_double(&mut self.text, mean);
                self.text.push(b'\t');
                write_double(&mut self.text, (squares / count as f64).sqrt());
            }
        }
        Ok(())
    }
}

impl Reducer for Aggregate {
    fn begin(&mut self, key: &[u8]) -> Result<(), String> {
        let is_type =
            |name: &str| key.get(name.len()) == Some(&b':') && key[..name.len()].eq_ignore_ascii_case(name.as_bytes());
        let (name, state) = TYPES.into_iter().find(|(name, _)| is_type(name)).ok_or_else(|| {
            format!(
                "aggregate needs keys of the form TYPE:name, with one of {}",
                TYPES.map(|(name, _)| name).join(", ")
            )
        })?;
        (self.name, self.state) = (name.len() + 1, state);
        self.text.clear();
        self.items.clear();
        Ok(())
    }

    fn add(&mut self, value: &[u8]) -> Result<(), String> {
        match &mut self.state {
            State::LongSum(sum) => *sum += i128::from(long(value)?),
            State::LongMax(max) => *max = long(value)?.max(*max),
            State::LongMin(min) => *min = long(value)?.min(*min),
            State::DoubleSum(sum) => *sum += double(value)?,
            State::Text { wanted, any } => {
                if !std::mem::replace(any, true) || utf16_ranks(value).cmp(utf16_ranks(&self.text)) == *wanted {
                    value.clone_into(&mut self.text);
                }
            }
            State::Unique if self.items.len() >= self.most_unique => {}
            State::Unique => self.count(value, 0),
            State::Histogram => match value.rsplit_once_str("\t") {
                Some((item, count)) => self.count(item, long(count)?),
                None => self.count(value, 1),
            },
        }
        Ok(())
    }

    fn report(&mut self, key: &[u8], out: &mut Emitter) -> Result<()> {
        let failed = |problem| key_error(key, problem);
        match self.state {
            State::Unique if self.role == Role::Combiner => self.items.keys().try_for_each(|item| out.emit(key, item)),
            State::Histogram if self.role == Role::Combiner => self.items.iter().try_for_each(|(item, &total)| {
                self.text.clone_from(item);
                self.text.push(b'\t');
                write_long(&mut self.text, fit(total).map_err(failed)?);
                out.emit(key, &self.text)
            }),
            _ => {
                self.finish().map_err(failed)?;
                out.emit(if self.role == Role::Combiner { key } else { &key[self.name..] }, &self.text)
            }
        }
    }
}

fn write_long(text: &mut Vec<u8>, value: i64) {
    text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Makes UTF-8 compare as UTF-16 does, in which U+E000 to U+FFFF follow the characters of four bytes.
fn utf16_ranks(text: &[u8]) -> impl Iterator<Item = u16> {
    text.iter().map(|&byte| u16::from(byte) | u16::from(matches!(byte, 0xee | 0xef | 0xf5..)) << 8)
}
