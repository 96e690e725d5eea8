//! `min` and `max`, of numbers or of dates and times.

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words, damaged};
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result, quoted};
use crate::time;

pub type Min = Extreme<false>;
pub type Max = Extreme<true>;

/// It is no larger than a number, so that the usual case keeps as many groups in the cache.
#[derive(Default)]
pub enum Extreme<const GREATEST: bool> {
    #[default]
    Empty,
    /// A number has the most decimals seen.
    Plain {
        units: i64,
        scale: u32,
    },
    Big(Box<Decimal>),
    /// The rough time settles most comparisons without a look at the rest, which is elsewhere in memory.
    Time {
        rough: i32,
        time: Box<Time>,
    },
}

/// An instant and its text, which also decides between two spellings of it.
type Time = (i128, Vec<u8>);

impl<const GREATEST: bool> Extreme<GREATEST> {
    #[inline]
    fn offer_time(&mut self, instant: i128, text: &[u8], settings: &Settings) -> Result<()> {
        let minute = (instant >> 36).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        match self {
            Self::Time { rough, time } => {
                let order = minute.cmp(rough).then_with(|| (instant, text).cmp(&(time.0, &time.1)));
                if if GREATEST { order.is_gt() } else { order.is_lt() } {
                    (*rough, time.0) = (minute, instant);
                    text.clone_into(&mut time.1);
                }
            }
            _ if let Some(number) = self.number() => return Err(mixture(text, &number, settings)),
            _ => *self = Self::Time { rough: minute, time: Box::new((instant, text.to_vec())) },
        }
        Ok(())
    }

    #[inline]
    fn offer_number(&mut self, number: &Decimal, settings: &Settings) -> Result<()> {
        if let Self::Time { time, .. } = self {
            return Err(mixture(&time.1, number, settings));
        }
        let known = self.number().unwrap_or_else(|| number.clone());
        let mut best = if GREATEST { number.max(&known) } else { number.min(&known) }.clone();
        best.widen(known.scale().max(number.scale()));
        *self = if let Decimal::Small { units, scale } = best {
            Self::Plain { units, scale }
        } else {
            Self::Big(best.into())
        };
        Ok(())
    }

    fn number(&self) -> Option<Decimal> {
        match *self {
            Self::Plain { units, scale } => Some(Decimal::Small { units, scale }),
            Self::Big(ref number) => Some(Decimal::clone(number)),
            Self::Empty | Self::Time { .. } => None,
        }
    }

    /// Takes the units that `units_at` gives for the scale so far.
    #[inline(always)]
    fn offer_units(&mut self, units_at: impl FnOnce(u32) -> Option<i64>) -> bool {
        let Self::Plain { units, scale } = self else { return false };
        units_at(*scale).map(|other| *units = if GREATEST { other.max(*units) } else { other.min(*units) }).is_some()
    }
}

#[cold]
fn mixture(time: &[u8], number: &Decimal, settings: &Settings) -> Error {
    let (operation, time) = (settings.operation, quoted(time));
    Error::Failed(format!(
        "{operation} cannot compare the date {time} with the number {number}; date(x) and epoch(x) read both"
    ))
}

impl<const GREATEST: bool> Accumulator for Extreme<GREATEST> {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        match values.instant(index) {
            Some(instant) => self.offer_time(instant, values.texts[index].trim_ascii(), settings),
            None => values.number(index).map_or(Ok(()), |number| self.offer_number(&number, settings)),
        }
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        self.offer_units(|scale| number.units_at(scale))
    }

    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        self.offer_units(|scale| number.units_if_at(scale))
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        let mut text = Vec::new();
        if state.starts_with_date() {
            state.text(&mut text)?;
            return self.offer_time(time::instant(&text).ok_or_else(damaged)?, &text, settings);
        }
        self.offer_number(&state.number()?, settings)
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        match std::mem::take(self) {
            Self::Time { time, .. } => out.text(&time.1),
            other => other.number().iter().for_each(|number| out.number(number)),
        }
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        match std::mem::take(self) {
            Self::Time { time, .. } => out.extend_from_slice(&time.1),
            other => other.number().iter().for_each(|number| number.write(out)),
        }
        Ok(())
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        match self {
            Self::Empty | Self::Plain { .. } => 0,
            Self::Big(number) => 32 + number.heap_size(),
            Self::Time { time, .. } => 96 + time.1.capacity(),
        }
    }
}

const _: () = assert!(size_of::<Min>() == size_of::<Decimal>());
