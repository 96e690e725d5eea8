//! Dates and times, in the spellings that leave no doubt which number is the day and which the month.

use bstr::ByteSlice;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::decimal::Decimal;
use crate::error::quoted;

const NANOSECONDS: i64 = 1_000_000_000;
/// As seconds, a larger number is after the year 5000. It is far more likely to count milliseconds.
const MOST_SECONDS: i64 = 100_000_000_000;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A date or a time, by the clock as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub date: Date,
    pub time: Option<Time>,
    pub offset: Option<Offset>,
}

/// The nanoseconds since 1970 of ISO 8601 text. A date is its midnight, and a time without a zone is in UTC.
#[inline]
pub fn instant(text: &[u8]) -> Option<i128> {
    Stamp::parse_iso(text.trim_ascii()).map(|stamp| stamp.since_epoch().as_nanos())
}

/// The zone of a name such as `Asia/Tokyo`, or of an offset such as `+09:00`.
pub fn zone(name: &[u8]) -> Result<TimeZone, String> {
    DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        format!("{} is no time zone on this machine; write it as Europe/Paris, UTC or +02:00", quoted(name))
    })
}

impl Stamp {
    /// Reads ISO 8601, seconds since 1970, or the stamp of a web server's log.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        Self::parse_iso(text).or_else(|| Self::parse_number(text)).or_else(|| Self::parse_log(text))
    }

    /// Why [`parse`](Self::parse) refuses `text`, with the remedy.
    pub fn explain(text: &[u8]) -> String {
        let shown = quoted(text);
        match Decimal::parse(text) {
            Ok(_) => {
                format!("{shown} is too large for seconds since 1970; divide milliseconds by 1000, or use strptime")
            }
            Err(_) if matches!(text.trim_ascii(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..]) => {
                format!("{shown} is not a valid date or time; strptime reads other forms than ISO 8601")
            }
            Err(_) => format!(
                "{shown} is not a date in ISO 8601, and the order of day and month is never guessed; \
                 state the form, as in strptime(text, \"%d/%m/%Y\")"
            ),
        }
    }

    #[inline]
    fn parse_iso(text: &[u8]) -> Option<Self> {
        match text.get(4)? {
            b'-' | b'/' => Self::parse_usual(text).or_else(|| Self::parse_unusual(text)),
            _ if text.get(8) == Some(&b'T') => Self::parse_unusual(text),
            _ => None,
        }
    }

    /// Reads `2026-03-01`, perhaps with `T09:30:00` and a `Z`.
    #[inline]
    fn parse_usual(text: &[u8]) -> Option<Self> {
        let pair = |tens: u8, ones: u8| {
            (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
        };
        let [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = *text else { return None };
        let year = i16::from(pair(c0, c1)?) * 100 + i16::from(pair(y0, y1)?);
        let date = Date::new(year, pair(m0, m1)?, pair(d0, d1)?).ok()?;
        match *rest {
            [] => Some(Self { date, time: None, offset: None }),
            [b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, ref zone @ ..] if matches!(zone, [] | [b'Z']) => {
                let time = Time::new(pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?, 0).ok()?;
                Some(Self { date, time: Some(time), offset: (!zone.is_empty()).then_some(Offset::UTC) })
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn parse_unusual(text: &[u8]) -> Option<Self> {
        let of_pieces = |text: &[u8]| {
            let pieces = Pieces::parse(text).ok()?;
            let mut stamp = Self { date: pieces.date(), time: pieces.time(), offset: pieces.to_numeric_offset() };
            if let (None, Some(zone)) = (stamp.offset, pieces.to_time_zone().ok()?) {
                stamp.offset = Some(zone.to_zoned_datetime(stamp.clock()).ok()?.offset());
            }
            Some(stamp)
        };
        // Databases and loggers also write slashes, or a blank before the zone.
        let respelled = || {
            let (date, time) = text.split_at_checked(10)?;
            let time = time.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-");
            of_pieces(&[date.replace("/", "-"), time].concat())
        };
        of_pieces(text).or_else(respelled)
    }

    /// Reads seconds since 1970, or a date such as `20260301`, which as seconds would lie in that same year.
    #[inline]
    fn parse_number(text: &[u8]) -> Option<Self> {
        let (seconds, nanoseconds) = match Decimal::parse(text).ok()? {
            Decimal::Small { units: 19_000_101..=20_991_231, scale: 0 }
                if let Some(date) = Self::parse_unusual(text) =>
            {
                return Some(date);
            }
            Decimal::Small { units, scale: 0 } => (units, 0),
            number => {
                let seconds = number.floor();
                (seconds.to_i64()?, (&(&number - &seconds) * &Decimal::from(NANOSECONDS)).floor().to_i64()?)
            }
        };
        let timestamp =
            Timestamp::new(Some(seconds).filter(|it| it.unsigned_abs() < MOST_SECONDS as u64)?, nanoseconds as i32);
        Some(Self::at(timestamp.ok()?, Offset::UTC))
    }

    /// Reads `01/Mar/2026:09:12:01 +0000`. It may lack its offset, and have either of its brackets.
    #[inline(never)]
    fn parse_log(text: &[u8]) -> Option<Self> {
        let text = text.strip_prefix(b"[").unwrap_or(text);
        let text = text.strip_suffix(b"]").unwrap_or(text);
        let format = if text.contains(&b' ') { "%d/%b/%Y:%H:%M:%S %z" } else { "%d/%b/%Y:%H:%M:%S" };
        Self::parse_as(text, format.as_bytes()).ok()
    }

    /// Reads `text` as C's `strptime` does. What the format leaves out is taken from 1900-01-01.
    pub fn parse_as(text: &[u8], format: &[u8]) -> Result<Self, jiff::Error> {
        let mut parts = strtime::parse(format, text)?;
        if let Some(timestamp) = parts.timestamp() {
            return Ok(Self::at(timestamp, parts.offset().unwrap_or(Offset::UTC)));
        }
        let weeks = [parts.iso_week(), parts.sunday_based_week(), parts.monday_based_week()];
        if parts.day_of_year().is_none() && weeks == [None; 3] {
            parts.set_year(parts.year().or(Some(1900)))?;
            parts.set_month(parts.month().or(Some(1)))?;
            parts.set_day(parts.day().or(Some(1)))?;
        }
        let has_time = parts.hour().or(parts.minute()).or(parts.second()).is_some();
        let offset = match parts.iana_time_zone() {
            Some(_) => Some(parts.to_zoned_datetime()?.offset()),
            None => parts.offset(),
        };
        let time = (has_time || offset.is_some()).then(|| parts.to_time()).transpose()?;
        Ok(Self { date: parts.to_date()?, time, offset })
    }

    fn at(timestamp: Timestamp, offset: Offset) -> Self {
        let clock = offset.to_datetime(timestamp);
        Self { date: clock.date(), time: Some(clock.time()), offset: Some(offset) }
    }

    pub fn clock(self) -> DateTime {
        self.date.to_datetime(self.time.unwrap_or_default())
    }

    #[inline]
    fn since_epoch(self) -> SignedDuration {
        self.clock().duration_since(EPOCH) - SignedDuration::from_secs(self.offset.map_or(0, Offset::seconds).into())
    }

    /// The seconds since 1970, with any fraction.
    pub fn epoch(self) -> Decimal {
        let since = self.since_epoch();
        match since.subsec_nanos() {
            0 => since.as_secs().into(),
            fraction => (&since.as_secs().into() + &Decimal::Small { units: fraction.into(), scale: 9 }).trimmed(),
        }
    }

    /// The same instant by the clock of `zone`. A date without a time is the same day everywhere.
    pub fn in_zone(self, zone: &TimeZone) -> Result<Self, jiff::Error> {
        let Some(_) = self.time else { return Ok(self) };
        let timestamp = Timestamp::from_duration(self.since_epoch())?;
        Ok(Self::at(timestamp, zone.to_offset(timestamp)))
    }

    /// Appends this as C's `strftime` does, by the clock of `zone` or else as it was written.
    pub fn format(self, format: &[u8], zone: Option<&TimeZone>, out: &mut Vec<u8>) -> Result<(), jiff::Error> {
        let own = TimeZone::fixed(self.offset.unwrap_or(Offset::UTC));
        let parts = match (zone, self.time) {
            (Some(zone), Some(_)) => {
                BrokenDownTime::from(&own.to_zoned_datetime(self.clock())?.with_time_zone(zone.clone()))
            }
            _ => BrokenDownTime::from(&zone.unwrap_or(&own).to_zoned_datetime(self.clock())?),
        };
        parts.format_with_config(&Config::new().custom(PosixCustom::new()), format, out)
    }

    /// Appends this in ISO 8601.
    pub fn write(self, out: &mut Vec<u8>) {
        use std::io::Write;
        if let (year @ 0.., None) = (self.date.year(), self.time) {
            let digit = |number: i16, place: i16| b'0' + (number / place % 10) as u8;
            let [month, day] = [self.date.month(), self.date.day()].map(i16::from);
            out.extend([1000, 100, 10, 1].map(|place| digit(year, place)));
            out.extend([b'-', digit(month, 10), digit(month, 1), b'-', digit(day, 10), digit(day, 1)]);
            return;
        }
        let pieces = self.time.into_iter().fold(Pieces::from(self.date), Pieces::with_time);
        // A vector takes all that is written to it.
        let _ = match self.offset {
            None => write!(out, "{pieces}"),
            Some(Offset::UTC) => write!(out, "{pieces}Z"),
            Some(offset) => write!(out, "{}", pieces.with_offset(offset)),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn respelled(text: &str) -> Option<String> {
        let mut out = Vec::new();
        Stamp::parse(text.as_bytes())?.write(&mut out);
        String::from_utf8(out).ok()
    }

    #[test]
    fn each_spelling_keeps_its_clock() {
        for (text, iso) in [
            ("2026-03-01 23:30", "2026-03-01T23:30:00"),
            ("2026/03/01 23:30:00.5 -0500", "2026-03-01T23:30:00.5-05:00"),
            ("2026-03-01 23:30:00 UTC", "2026-03-01T23:30:00Z"),
            ("2026-07-01T12:00:00[Europe/Paris]", "2026-07-01T12:00:00+02:00"),
            ("20260301T093000Z", "2026-03-01T09:30:00Z"),
            ("20260301", "2026-03-01"),
            ("1772323200", "2026-03-01T00:00:00Z"),
            ("-0.25", "1969-12-31T23:59:59.75Z"),
            ("[01/Mar/2026:09:12:01 +0100]", "2026-03-01T09:12:01+01:00"),
        ] {
            assert_eq!(respelled(text).as_deref(), Some(iso));
        }
        for text in ["03/04/2026", "2026-02-30", "1772323200000", "2026-03-01x", "", "-9223372036854775808"] {
            assert_eq!(respelled(text), None);
        }
        assert_eq!(instant(b"20260301"), None);
        assert_eq!(instant(b"1970-01-01T01:00:01+01:00"), Some(NANOSECONDS.into()));
    }

    proptest! {
        #[test]
        fn the_short_way_agrees_with_jiff(text in "[0-9]{4}-[01][0-9]-[0-3][0-9]([T ][0-2][0-9]:[0-5][0-9]:[0-5][0-9]Z?)?") {
            prop_assert_eq!(Stamp::parse_usual(text.as_bytes()), Stamp::parse_unusual(text.as_bytes()));
        }
    }
}
