//! `median` and the percentiles, by selection among whole numbers wherever the values allow it.

use std::cmp::Reverse;

use itertools::Itertools;

use super::bag::Bag;
use super::{allocated, ordered};
use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::lists::ListUse;
use crate::aggregate::partial::{Audience, LINE_SHARE, WordWriter, Words, damaged};
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, MOST_SMALL_DECIMALS, Plain, magnitude};
use crate::error::Result;

/// A value that a state repeats more often than this goes to the bag, which keeps a count.
const MOST_REPEATS: u64 = 32;

/// Its state is a count and a number, for each distinct number.
#[derive(Default)]
pub struct Percentile {
    /// The usual values, all at one scale.
    units: Vec<i64>,
    scale: u8,
    /// The units are sorted, the least last, and some have gone into a state.
    is_being_written: bool,
    /// The values that do not fit in there.
    bag: Option<Box<Bag>>,
}

impl Percentile {
    fn scale(&self) -> u32 {
        self.scale.into()
    }

    /// Takes units at the scale so far, if that needs no memory.
    #[inline(always)]
    fn add_units(&mut self, units: i64) -> bool {
        let has_room = self.units.len() < self.units.capacity();
        if has_room {
            self.units.push(units);
        }
        has_room
    }

    fn add_number(&mut self, count: u64, number: &Decimal, settings: &Settings) -> Result<()> {
        let plain = Plain::from_decimal(number).filter(|_| count <= MOST_REPEATS);
        match plain.and_then(|plain| self.widen(plain.scale).and(plain.units_at(self.scale()))) {
            Some(units) => self.units.extend(std::iter::repeat_n(units, count as usize)),
            None => self.add_to_bag(count, number, settings)?,
        }
        self.limit_memory(settings)
    }

    /// Brings the units to at least this scale, if they all fit.
    fn widen(&mut self, scale: u32) -> Option<()> {
        if scale > self.scale() {
            // Once a number has been turned away, another search of all the units would make the time quadratic.
            let widened = |&units: &i64| Plain { units, scale: self.scale() }.units_at(scale);
            let is_worth_trying = self.bag.is_none() && scale <= MOST_SMALL_DECIMALS;
            self.units = is_worth_trying.then(|| self.units.iter().map(widened).collect::<Option<_>>())??;
            self.scale = scale as u8;
        }
        Some(())
    }

    fn add_to_bag(&mut self, count: u64, number: &Decimal, settings: &Settings) -> Result<()> {
        self.bag.get_or_insert_default().add(count, settings, |item| {
            ordered::encode(number, item);
            Ok(())
        })
    }

    fn limit_memory(&mut self, settings: &Settings) -> Result<()> {
        let is_too_large = settings.overflow.as_ref().is_some_and(|it| size_of_val(&self.units[..]) > it.memory / 4);
        if is_too_large { self.move_to_bag(settings) } else { Ok(()) }
    }

    fn move_to_bag(&mut self, settings: &Settings) -> Result<()> {
        let mut all = std::mem::take(&mut self.units);
        all.sort_unstable();
        let scale = self.scale();
        let mut counted = all.into_iter().dedup_with_count();
        counted.try_for_each(|(count, units)| self.add_to_bag(count as u64, &Decimal::Small { units, scale }, settings))
    }

    /// Removes all values, and returns those at these `ranks`.
    fn take_at(&mut self, ranks: &[u64], settings: &Settings) -> Result<Vec<Decimal>> {
        let mut values = vec![Decimal::default(); ranks.len()];
        if self.bag.is_some() {
            self.move_to_bag(settings)?;
        }
        if let Some(mut bag) = self.bag.take() {
            let mut seen = 0;
            bag.drain(|item, count| {
                let wanted = ranks.iter().zip(&mut values).filter(|(rank, _)| (seen..seen + count).contains(rank));
                wanted.for_each(|(_, value)| *value = ordered::decode(item));
                seen += count;
            })?;
        } else {
            // Each selection leaves the greater values after it, among which the next one lies.
            let mut placed = 0;
            for (&rank, value) in ranks.iter().zip(&mut values).sorted_by_key(|(rank, _)| **rank) {
                let rank = rank as usize;
                if rank >= placed {
                    self.units[placed..].select_nth_unstable(rank - placed);
                    placed = rank + 1;
                }
                *value = Decimal::Small { units: self.units[rank], scale: self.scale() };
            }
        }
        self.units = Vec::new();
        self.scale = 0;
        Ok(values)
    }

    /// Interpolates, exactly, between the two values around rank `(n - 1) * p`, as datamash does.
    fn compute_results(&mut self, settings: &Settings) -> Result<()> {
        let count = self.bag.as_ref().map_or(0, |bag| bag.total).saturating_add(self.units.len() as u64);
        let Some(last_rank) = count.checked_sub(1) else { return Ok(()) };
        let hundredths = Decimal::Small { units: last_rank.try_into().map_err(|_| damaged())?, scale: 2 };
        let sharing = settings.operations.iter().filter(|other| other.shares_state_with(settings.operation));
        let mut weights = Vec::new();
        // The ranks below and above each percentile.
        let mut ranks = Vec::new();
        for percent in sharing.rev().filter_map(|operation| operation.function.percent()) {
            let rank = &hundredths * &percent;
            let below = rank.floor();
            weights.push(&rank - &below);
            let below = below.to_i64().ok_or_else(damaged)?.unsigned_abs();
            ranks.extend([below, last_rank.min(below + 1)]);
        }
        for (weight, [low, high]) in weights.iter().zip(self.take_at(&ranks, settings)?.as_chunks().0) {
            settings.results.borrow_mut().push((low + &(weight * &(high - low))).trimmed());
        }
        Ok(())
    }

    /// Writes the scale, the bytes of each unit, and as many units as fit.
    fn write_block(&mut self, out: &mut WordWriter) {
        let written = self.units.drain(self.units.len().saturating_sub(LINE_SHARE / 8)..);
        let units = written.as_slice().iter().copied();
        out.block(|block| {
            if magnitude(units.clone()) <= i32::MAX as u64 {
                block.extend([self.scale, 4]);
                block.extend(units.flat_map(|units| (units as i32).to_le_bytes()));
            } else {
                block.extend([self.scale, 8]);
                block.extend(units.flat_map(i64::to_le_bytes));
            }
        });
    }

    fn merge_block(&mut self, block: &[u8], settings: &Settings) -> Result<()> {
        match *block {
            [scale, 4, ref units @ ..] => self.add_all(
                units.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it).into()),
                scale.into(),
                settings,
            ),
            [scale, 8, ref units @ ..] => {
                self.add_all(units.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)), scale.into(), settings)
            }
            _ => Err(damaged()),
        }
    }

    fn add_all(&mut self, mut all: impl Iterator<Item = i64>, scale: u32, settings: &Settings) -> Result<()> {
        if self.widen(scale).is_some() && scale == self.scale() {
            self.units.extend(all);
            return self.limit_memory(settings);
        }
        all.try_for_each(|units| self.add_number(1, &Decimal::Small { units, scale }, settings))
    }

    /// Writes the least numbers, as far as they fit.
    fn write_words(&mut self, out: &mut WordWriter) {
        if !std::mem::replace(&mut self.is_being_written, true) {
            self.units.sort_unstable_by_key(|&units| Reverse(units));
        }
        while out.has_room()
            && let Some(&units) = self.units.last()
        {
            let count = self.units.iter().rev().take_while(|&&other| other == units).count();
            self.units.truncate(self.units.len() - count);
            out.count(count as u64);
            out.number(&Decimal::Small { units, scale: self.scale() }.trimmed());
        }
    }
}

impl Accumulator for Percentile {
    const LIST_USE: Option<ListUse> = Some(ListUse::Keeps);

    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        values.number(index).as_ref().map_or(Ok(()), |number| self.add_number(1, number, settings))
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        number.units_at(self.scale()).is_some_and(|units| self.add_units(units))
    }

    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        number.units_if_at(self.scale()).is_some_and(|units| self.add_units(units))
    }

    fn add_list(&mut self, units: &[i32], scale: u32, settings: &Settings) -> Result<()> {
        self.add_all(units.iter().map(|&units| units.into()), scale, settings)
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        match state.block() {
            Some(block) => self.merge_block(block, settings),
            None => self.add_number(state.count()?, &state.number()?, settings),
        }
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        match (out.audience, &mut self.bag) {
            (Audience::ThisProcess, _) if !self.units.is_empty() => self.write_block(out),
            (_, _) if !self.units.is_empty() => self.write_words(out),
            (_, Some(bag)) => return bag.write_state(out, |out, item| out.number(&ordered::decode(item))),
            (_, None) => {}
        }
        if !self.units.is_empty() {
            return Ok(Written::Part);
        }
        self.units = Vec::new();
        Ok(if self.bag.is_some() { Written::Part } else { Written::All })
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        self.compute_results(settings)?;
        settings.results.borrow_mut().pop().inspect(|result| result.write(out));
        Ok(())
    }

    #[inline]
    fn heap_size(&self) -> usize {
        allocated(&self.units) + self.bag.as_ref().map_or(0, |bag| bag.heap_size())
    }
}
