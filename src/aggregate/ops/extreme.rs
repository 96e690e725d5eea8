//! `min` and `max`, of numbers or of dates and times.

use std::cmp::Ordering;

use super::running::{self, Running};
use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words, damaged};
use crate::aggregate::values::Values;
use crate::decimal::Plain;
use crate::error::{Error, Result, quoted};
use crate::time;

pub type Min = Extreme<false>;
pub type Max = Extreme<true>;

/// At most one of the two is set.
#[derive(Default)]
pub struct Extreme<const GREATEST: bool> {
    number: Running<running::Extreme<GREATEST>>,
    /// A date or a time as it was written, which also decides between two spellings of one instant.
    time: Option<Box<[u8]>>,
    /// About its second. That settles most comparisons without a look at the text, which is elsewhere in memory.
    second: i64,
}

impl<const GREATEST: bool> Extreme<GREATEST> {
    #[inline]
    fn offer_time(&mut self, instant: i128, text: &[u8]) {
        let second = (instant >> 30) as i64;
        let order = |best: &[u8]| {
            second.cmp(&self.second).then_with(|| (Some(instant), text).cmp(&(time::instant(best), best)))
        };
        match &mut self.time {
            Some(best) if order(best) != if GREATEST { Ordering::Greater } else { Ordering::Less } => return,
            Some(best) if best.len() == text.len() => best.copy_from_slice(text),
            best => *best = Some(text.into()),
        }
        self.second = second;
    }

    fn refuse_mixture(&self, settings: &Settings) -> Result<()> {
        let (Some(time), Some(number)) = (&self.time, self.number.result()) else { return Ok(()) };
        Err(Error::Failed(format!(
            "{} cannot compare the date {} with the number {number}; date(x) and epoch(x) read both",
            settings.operation,
            quoted(time)
        )))
    }
}

impl<const GREATEST: bool> Accumulator for Extreme<GREATEST> {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        match values.instant(index) {
            Some(instant) => self.offer_time(instant, values.texts[index].trim_ascii()),
            None => self.number.add(values, index, settings)?,
        }
        self.refuse_mixture(settings)
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        self.number.add_plain(number)
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        let before = *state;
        if self.number.merge(state, settings).is_err() {
            let mut text = Vec::new();
            *state = before;
            state.text(&mut text)?;
            self.offer_time(time::instant(&text).ok_or_else(damaged)?, &text);
        }
        self.refuse_mixture(settings)
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        self.time.take().inspect(|time| out.text(time));
        self.number.write_state(out)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        self.time.take().inspect(|time| out.extend_from_slice(time));
        self.number.finish(out, settings)
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        self.number.heap_size() + self.time.as_ref().map_or(0, |time| 24 + time.len())
    }
}
