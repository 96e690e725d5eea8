//! `min` and `max`, of numbers or of dates and times.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words, damaged};
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result, quoted};
use crate::os::simd::append;
use crate::time::{Moment, UsualTime};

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
    UsualTime(UsualTime),
    /// The rough time settles most comparisons without a look at the rest, which is elsewhere in memory.
    Time {
        rough: i32,
        time: Box<Time>,
    },
}

/// An instant and its text, which also decides between two spellings of it.
type Time = (i128, Vec<u8>);

impl<const GREATEST: bool> Extreme<GREATEST> {
    const WINS: Ordering = if GREATEST { Ordering::Greater } else { Ordering::Less };

    #[inline(always)]
    fn offer_moment(&mut self, moment: Moment, text: &[u8], settings: &Settings) -> Result<()> {
        match (&mut *self, moment) {
            (Self::UsualTime(known), Moment::Usual(time)) if let Some(order) = time.order(known) => {
                *known = select_unpredictable(order == Self::WINS, time, *known);
            }
            (Self::Empty, Moment::Usual(time)) => *self = Self::UsualTime(time),
            _ => return self.offer_time(moment.instant(), text.trim_ascii(), settings),
        }
        Ok(())
    }

    #[inline(never)]
    fn offer_time(&mut self, instant: i128, text: &[u8], settings: &Settings) -> Result<()> {
        let minute = (instant >> 36).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        match self {
            Self::Time { rough, time } => {
                if minute.cmp(rough).then_with(|| (instant, text).cmp(&(time.0, &time.1))) == Self::WINS {
                    (*rough, time.0) = (minute, instant);
                    text.clone_into(&mut time.1);
                }
            }
            &mut Self::UsualTime(known) => {
                *self = Self::Empty;
                known.with_text(|text| self.offer_time(Moment::Usual(known).instant(), text, settings))?;
                self.offer_time(instant, text, settings)?;
            }
            _ if let Some(number) = self.number() => return Err(mixture(text, &number, settings)),
            _ => *self = Self::Time { rough: minute, time: Box::new((instant, text.to_vec())) },
        }
        Ok(())
    }

    /// Gives `take` the text, if this is a date or a time.
    fn with_time<T>(&self, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
        match self {
            Self::UsualTime(time) => Some(time.with_text(take)),
            Self::Time { time, .. } => Some(take(&time.1)),
            Self::Empty | Self::Plain { .. } | Self::Big(_) => None,
        }
    }

    #[inline]
    fn offer_number(&mut self, number: &Decimal, settings: &Settings) -> Result<()> {
        self.with_time(|time| mixture(time, number, settings)).map_or(Ok(()), Err)?;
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
            Self::Empty | Self::UsualTime(_) | Self::Time { .. } => None,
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
    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        match values.moment(index) {
            Some(moment) => self.offer_moment(moment, values.texts[index], settings),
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
        if state.starts_with_date() {
            let text = state.borrowed_text()?;
            return self.offer_moment(Moment::parse(&text).ok_or_else(damaged)?, &text, settings);
        }
        self.offer_number(&state.number()?, settings)
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        let best = std::mem::take(self);
        best.with_time(|text| out.text(text));
        best.number().inspect(|number| out.number(number));
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        let best = std::mem::take(self);
        best.with_time(|text| append(out, text));
        best.number().inspect(|number| number.write(out));
        Ok(())
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        match self {
            Self::Empty | Self::Plain { .. } | Self::UsualTime(_) => 0,
            Self::Big(number) => 32 + number.heap_size(),
            Self::Time { time, .. } => 96 + time.1.capacity(),
        }
    }
}

const _: () = assert!(size_of::<Min>() == size_of::<Decimal>());
