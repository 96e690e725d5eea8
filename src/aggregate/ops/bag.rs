//! Operations that need every value, in order: percentiles, `mode`, `distinct` and `unique`.

use std::cmp::Reverse;

use super::ordered;
use crate::aggregate::buffer::GroupBuffer;
use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::operation::Function;
use crate::aggregate::partial::{WordWriter, Words, damaged, write_count};
use crate::aggregate::values::Values;
use crate::decimal::Decimal;
use crate::error::Result;
use crate::os::simd::append;

/// Byte strings, each with a number of occurrences. Its state is a count and an item, for each item.
#[derive(Default)]
struct Bag {
    /// A record's value is its count; empty for one.
    buffer: GroupBuffer,
    total: u64,
    /// Once a state is being written: the items that it still lacks, the next one last.
    unwritten: Vec<(Vec<u8>, u64)>,
}

impl Bag {
    #[inline]
    fn add(
        &mut self,
        count: u64,
        settings: &Settings,
        write_item: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.total = self.total.saturating_add(count);
        self.buffer.push(write_item, &count.to_le_bytes()[..if count == 1 { 0 } else { 8 }], settings.overflow.as_ref())
    }

    /// Empties the bag into `visit`: each distinct item in byte order, with its count.
    fn drain(&mut self, mut visit: impl FnMut(&[u8], u64)) -> Result<()> {
        let mut item = Vec::new();
        let mut count = 0u64;
        self.buffer.read(|record| {
            if count == 0 || record.key != item {
                if count > 0 {
                    visit(&item, std::mem::take(&mut count));
                }
                record.key.clone_into(&mut item);
            }
            count = count.saturating_add(record.value.try_into().map_or(1, u64::from_le_bytes));
            Ok(())
        })?;
        if count > 0 {
            visit(&item, count);
        }
        self.buffer.clear();
        self.total = 0;
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter, write_item: impl Fn(&mut WordWriter, &[u8])) -> Result<Written> {
        let mut unwritten = std::mem::take(&mut self.unwritten);
        let mut write = |item: &[u8], count| {
            let fits = out.has_room();
            if fits {
                out.count(count);
                write_item(out, item);
            }
            fits
        };
        if unwritten.is_empty() {
            self.drain(|item, count| unwritten.extend((!write(item, count)).then(|| (item.to_vec(), count))))?;
            unwritten.reverse();
        }
        while unwritten.pop_if(|(item, count)| write(item, *count)).is_some() {}
        self.unwritten = unwritten;
        Ok(if self.unwritten.is_empty() { Written::All } else { Written::Part })
    }
}

/// Values as text.
#[derive(Default)]
pub struct Texts(Bag);

impl Accumulator for Texts {
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        let text = values.texts[index];
        if text.is_empty() {
            return Ok(());
        }
        self.0.add(1, settings, |item| {
            append(item, text);
            Ok(())
        })
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        self.0.add(state.count()?, settings, |item| state.text(item))
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        self.0.write_state(out, |out, item| out.text(item))
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        let start = out.len();
        match settings.operation.function {
            Function::Distinct => {
                let mut distinct = 0;
                self.0.drain(|_, _| distinct += 1).map(|()| write_count(distinct, out))
            }
            Function::Unique => self.0.drain(|item, _| {
                if out.len() > start {
                    append(out, settings.list_separator);
                }
                append(out, item);
            }),
            _ => {
                // Of equally common values the least number wins, or else the first in byte order.
                let mut best = None;
                self.0.drain(|item, count| {
                    if best.as_ref().is_none_or(|(most, _)| count >= *most) {
                        let rank = Some((count, Decimal::parse(item).ok().map(Reverse)));
                        if rank > best {
                            best = rank;
                            out.truncate(start);
                            append(out, item);
                        }
                    }
                })
            }
        }
    }

    fn heap_size(&self) -> usize {
        self.0.buffer.heap_size()
    }
}

/// Values as numbers.
#[derive(Default)]
pub struct Percentile {
    bag: Bag,
    /// Once the first result is asked for: those of the other percentiles of these values, the next one last.
    results: Vec<Decimal>,
}

impl Percentile {
    fn add_number(&mut self, count: u64, number: &Decimal, settings: &Settings) -> Result<()> {
        self.bag.add(count, settings, |item| {
            ordered::encode(number, item);
            Ok(())
        })
    }

    /// Interpolates, exactly, between the two values around rank `(n - 1) * p`, as datamash does.
    fn compute_results(&mut self, settings: &Settings) -> Result<()> {
        let Some(last_rank) = self.bag.total.checked_sub(1) else { return Ok(()) };
        let hundredths = Decimal::Small { units: last_rank.try_into().map_err(|_| damaged())?, scale: 2 };
        let sharing = settings.operations.iter().filter(|other| other.shares_state_with(settings.operation));
        let mut weights = Vec::new();
        // The ranks below and above each percentile, with their values.
        let mut around = Vec::new();
        for percent in sharing.rev().filter_map(|operation| operation.function.percent()) {
            let rank = &hundredths * &percent;
            let below = rank.floor();
            weights.push(&rank - &below);
            let below = below.to_i64().ok_or_else(damaged)?.unsigned_abs();
            around.extend([below, last_rank.min(below + 1)].map(|rank| (rank, Decimal::default())));
        }
        let mut seen = 0;
        self.bag.drain(|item, count| {
            for (rank, value) in &mut around {
                if (seen..seen + count).contains(rank) {
                    *value = ordered::decode(item);
                }
            }
            seen += count;
        })?;
        for (weight, [(_, low), (_, high)]) in weights.iter().zip(around.as_chunks().0) {
            self.results.push((low + &(weight * &(high - low))).trimmed());
        }
        Ok(())
    }
}

impl Accumulator for Percentile {
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        values.number(index).as_ref().map_or(Ok(()), |number| self.add_number(1, number, settings))
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        self.add_number(state.count()?, &state.number()?, settings)
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        self.bag.write_state(out, |out, item| out.number(&ordered::decode(item)))
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        self.compute_results(settings)?;
        self.results.pop().inspect(|result| result.write(out));
        Ok(())
    }

    fn heap_size(&self) -> usize {
        self.bag.buffer.heap_size()
    }
}
