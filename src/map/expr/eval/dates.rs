//! The functions of dates and times.

use jiff::tz::TimeZone;

use super::{Evaluator, NoValue, Row, Sighting};
use crate::decimal::{Decimal, is_missing};
use crate::error::quoted;
use crate::map::expr::function::bad_format;
use crate::map::expr::{Expr, Function};
use crate::time::{self, Stamp};

impl Evaluator<'_> {
    /// The result of a function that makes a number of a time.
    pub(super) fn time_part(&mut self, function: Function, arguments: &[Expr], row: Row) -> Result<Decimal, NoValue> {
        let stamp = self.local_stamp(function, arguments, row)?;
        let part = match function {
            Function::Year => return Ok(i64::from(stamp.date.year()).into()),
            Function::Month => stamp.date.month(),
            Function::Day => stamp.date.day(),
            Function::Weekday => stamp.date.weekday().to_monday_one_offset(),
            Function::Hour => stamp.clock().hour(),
            Function::Minute => stamp.clock().minute(),
            _ => return Ok(stamp.epoch()),
        };
        Ok(i64::from(part).into())
    }

    /// Appends the result of `date`, `strftime` or `strptime`.
    pub(super) fn write_time(
        &mut self,
        function: Function,
        arguments: &[Expr],
        row: Row,
        out: &mut Vec<u8>,
    ) -> Result<(), NoValue> {
        match function {
            Function::Strftime => {
                let stamp = self.stamp(&arguments[0], row)?;
                let zone = self.zone(function, arguments, row)?;
                self.with_text(&arguments[1], row, |this, format| {
                    let zone = zone.map(|zone| &this.zones[zone].1);
                    stamp.format(format, zone, out).map_err(|error| bad_format(format, &error))
                })?;
            }
            Function::Strptime => self
                .with_text(&arguments[0], row, |this, text| {
                    this.with_text(&arguments[1], row, |_, format| match Stamp::parse_as(text.trim_ascii(), format) {
                        Ok(stamp) => Ok(stamp),
                        Err(_) if is_missing(text) => Err(NoValue::Missing),
                        Err(error) => {
                            Err(format!("{} does not fit the format {}: {error}", quoted(text), quoted(format)).into())
                        }
                    })
                })?
                .write(out),
            _ => Stamp { time: None, ..self.local_stamp(function, arguments, row)? }.write(out),
        }
        Ok(())
    }

    /// The first argument, by the clock of the zone if one is given.
    #[inline]
    fn local_stamp(&mut self, function: Function, arguments: &[Expr], row: Row) -> Result<Stamp, NoValue> {
        let stamp = self.stamp(&arguments[0], row)?;
        match self.zone(function, arguments, row)? {
            Some(zone) => Ok(stamp.in_zone(&self.zones[zone].1).map_err(|error| error.to_string())?),
            None => Ok(stamp),
        }
    }

    #[inline]
    fn stamp(&mut self, expr: &Expr, row: Row) -> Result<Stamp, NoValue> {
        self.with_text(expr, row, |this, text| {
            let stamp = Stamp::parse(text).ok_or_else(|| match is_missing(text) {
                true => NoValue::Missing,
                false => NoValue::Bad(this.place_of(expr) + &Stamp::explain(text)),
            })?;
            match this.times {
                Sighting::Found => {}
                _ if !matches!(expr, Expr::Field(_)) || !is_day_number(text) => this.times = Sighting::Found,
                _ => this.times = Sighting::MissedIn(text.to_vec()),
            }
            Ok(stamp)
        })
    }

    /// The index among `zones` of the zone that the arguments name, if they do.
    #[inline]
    fn zone(&mut self, function: Function, arguments: &[Expr], row: Row) -> Result<Option<usize>, NoValue> {
        let Some(argument) = function.zone_index().and_then(|index| arguments.get(index)) else { return Ok(None) };
        self.with_text(argument, row, |this, name| match this.zones.iter().position(|(known, _)| known == name) {
            None if name.is_empty() => Err(NoValue::Missing),
            None => {
                this.zones.push((name.to_vec(), time::zone(name)?));
                Ok(Some(this.zones.len() - 1))
            }
            known => Ok(known),
        })
    }
}

/// Whether `text` is how a spreadsheet counts a day from 1970 to 2079. As seconds, all those are on the first of 1970.
fn is_day_number(text: &[u8]) -> bool {
    Decimal::parse(text).is_ok_and(|number| (Decimal::from(25_569)..Decimal::from(65_380)).contains(&number))
}

/// The zones that have been looked up, with their names.
pub(super) type Zones = Vec<(Vec<u8>, TimeZone)>;
