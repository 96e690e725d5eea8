//! `min` and `max`, of numbers or of dates and times.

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
    /// An instant and its text, which also decides between two spellings of it.
    time: Option<Box<(i128, Vec<u8>)>>,
}

impl<const GREATEST: bool> Extreme<GREATEST> {
    fn offer_time(&mut self, instant: i128, text: &[u8]) {
        let (best, best_text) = &mut **self.time.get_or_insert_with(|| Box::new((instant, text.to_vec())));
        let order = (instant, text).cmp(&(*best, best_text));
        if if GREATEST { order.is_gt() } else { order.is_lt() } {
            *best = instant;
            text.clone_into(best_text);
        }
    }

    fn refuse_mixture(&self, settings: &Settings) -> Result<()> {
        let (Some(time), Some(number)) = (&self.time, self.number.result()) else { return Ok(()) };
        Err(Error::Failed(format!(
            "{} cannot compare the date {} with the number {number}; date(x) and epoch(x) read both",
            settings.operation,
            quoted(&time.1)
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
        self.time.take().inspect(|time| out.text(&time.1));
        self.number.write_state(out)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        out.extend(self.time.take().into_iter().flat_map(|time| time.1));
        self.number.finish(out, settings)
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        self.number.heap_size() + self.time.as_ref().map_or(0, |time| 96 + time.1.capacity())
    }
}
