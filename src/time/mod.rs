//! Dates and times, in the spellings that leave no doubt which number is the day and which the month.

mod usual;

use bstr::ByteSlice;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime, Config, PosixCustom};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub use self::usual::UsualTime;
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

/// A date or a time in ISO 8601, to be compared with others.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Usual(UsualTime),
    Other(Stamp),
}

impl Moment {
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        UsualTime::parse(text).map(Self::Usual).or_else(|| Stamp::parse_iso(text).map(Self::Other))
    }

    /// The nanoseconds since 1970. A date is its midnight, and a time without a zone is in UTC.
    pub fn instant(self) -> i128 {
        match self {
            Self::Usual(usual) => usual.stamp().since_epoch().as_nanos(),
            Self::Other(stamp) => stamp.since_epoch().as_nanos(),
        }
    }
}

/// The zone of a name such as `Asia/Tokyo`, or of an offset such as `+09:00`.
pub fn zone(name: &[u8]) -> Result<TimeZone, String> {
    DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        format!("{} is no time zone on this machine; write it as Europe/Paris, UTC or +02:00", quoted(name))
    })
}

/// Timestamps end a day before dates do, but `9999-12-31` is common, as it stands for "never".
fn offset_at(since_epoch: SignedDuration, zone: &TimeZone) -> Result<Offset, jiff::Error> {
    let nearest = since_epoch.clamp(Timestamp::MIN.as_duration(), Timestamp::MAX.as_duration());
    Ok(zone.to_offset(Timestamp::from_duration(nearest)?))
}

/// Whether a format of `strftime` is sure to show nothing of a time but its date.
pub fn shows_only_date(format: &[u8]) -> bool {
    let is_of_date = |directive: &[u8]| {
        directive
            .iter()
            .find(|byte| !b"-_0^#".contains(byte))
            .is_some_and(|letter| b"AaBbCDdeFGghjmqUuVWwYy".contains(letter))
    };
    format.split(|&byte| byte == b'%').skip(1).all(is_of_date)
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
            b'-' | b'/' => UsualTime::parse(text).map(UsualTime::stamp).or_else(|| Self::parse_unusual(text)),
            _ if text.get(8) == Some(&b'T') => Self::parse_unusual(text),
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
        let since_epoch = self.since_epoch();
        let offset = offset_at(since_epoch, zone)?;
        let clock = EPOCH.checked_add(since_epoch + SignedDuration::from_secs(offset.seconds().into()))?;
        Ok(Self { date: clock.date(), time: Some(clock.time()), offset: Some(offset) })
    }

    /// Appends this as C's `strftime` does, by the clock of `zone` or else as it was written.
    pub fn format(self, format: &[u8], zone: Option<&TimeZone>, out: &mut Vec<u8>) -> Result<(), jiff::Error> {
        let own = TimeZone::fixed(self.offset.unwrap_or(Offset::UTC));
        let shown = zone.unwrap_or(&own);
        let zoned = match (zone, self.time) {
            (Some(zone), Some(_)) => own.to_zoned_datetime(self.clock()).map(|it| it.with_time_zone(zone.clone())),
            _ => shown.to_zoned_datetime(self.clock()),
        };
        let parts = match zoned {
            Ok(zoned) => BrokenDownTime::from(&zoned),
            Err(_) => {
                let mut parts = BrokenDownTime::from(self.in_zone(shown)?.clock());
                parts.set_offset(Some(offset_at(self.since_epoch(), shown)?));
                parts
            }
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
    use super::*;

    fn respelled(text: &str) -> Option<String> {
        let mut out = Vec::new();
        Stamp::parse(text.as_bytes())?.write(&mut out);
        String::from_utf8(out).ok()
    }

    #[test]
    fn the_last_day_of_all_can_be_shown_in_a_zone() {
        for (text, name, expected) in [
            ("9999-12-31", None, Some("9999-12-31 00:00 +0000")),
            ("9999-12-31T23:59:59-05:00", None, Some("9999-12-31 23:59 -0500")),
            ("9999-12-31", Some("+09:00"), Some("9999-12-31 00:00 +0900")),
            ("9999-12-31T23:59:59", Some("America/New_York"), Some("9999-12-31 18:59 -0500")),
            ("9999-12-31T23:59:59", Some("+09:00"), None),
        ] {
            let (zone, mut out) = (name.map(|name| zone(name.as_bytes()).unwrap()), Vec::new());
            let formatted = Stamp::parse(text.as_bytes()).unwrap().format(b"%F %R %z", zone.as_ref(), &mut out);
            assert_eq!(formatted.ok().map(|()| &out[..]), expected.map(str::as_bytes), "{text} {name:?}");
        }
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
        assert!(Moment::parse(b"20260301").is_none());
        assert_eq!(Moment::parse(b"1970-01-01T01:00:01+01:00").map(Moment::instant), Some(NANOSECONDS.into()));
    }
}
