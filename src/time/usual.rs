//! The few spellings that nearly all dates and times have. They are read without a parser, and kept without their text.

use std::cmp::Ordering;

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::Stamp;

/// What may follow a time. The first leaves its zone open, and the others say UTC.
const ZONES: [&[u8]; 4] = [b"", b"Z", b"+00", b"+00:00"];
const DATE_LENGTH: u8 = 10;
const SECONDS_END: u8 = 19;

/// Stands for `2026-03-01`, perhaps with `T09:30:00`, a fraction and one of the [`ZONES`].
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed)]
pub struct UsualTime {
    /// Each pair of digits is a byte, the seconds the lowest.
    pairs: u64,
    nanoseconds: i32,
    spelling: Spelling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Spelling {
    /// Up to the zone.
    length: u8,
    /// The time follows a `T`, and not a blank.
    has_t: bool,
    zone: u8,
}

impl UsualTime {
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let pair = |tens: u8, ones: u8| {
            (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
        };
        let [c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = *text else { return None };
        let date = u64::from_be_bytes([0, pair(c0, c1)?, pair(y0, y1)?, pair(m0, m1)?, pair(d0, d1)?, 0, 0, 0]);
        let usual = match *rest {
            [] => {
                Self { pairs: date, nanoseconds: 0, spelling: Spelling { length: DATE_LENGTH, has_t: false, zone: 0 } }
            }
            [mark @ (b'T' | b' '), h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] => {
                let time = u64::from_be_bytes([0, 0, 0, 0, 0, pair(h0, h1)?, pair(m0, m1)?, pair(s0, s1)?]);
                let (nanoseconds, zone) = if let [b'.', digits @ ..] = rest { fraction(digits)? } else { (0, rest) };
                let length = (text.len() - zone.len()) as u8;
                let zone = ZONES.iter().position(|known| known.iter().eq(zone))? as u8;
                Self { pairs: date | time, nanoseconds, spelling: Spelling { length, has_t: mark == b'T', zone } }
            }
            _ => return None,
        };
        usual.checked_stamp().map(|_| usual)
    }

    /// The date that `text` starts with if it is such a time, and otherwise all of it.
    #[inline(always)]
    pub fn day_of(text: &[u8]) -> &[u8] {
        Self::parse(text).map_or(text, |_| &text[..DATE_LENGTH.into()])
    }

    #[inline(always)]
    pub fn stamp(self) -> Stamp {
        self.checked_stamp().expect("it was checked when it was read")
    }

    #[inline(always)]
    fn checked_stamp(self) -> Option<Stamp> {
        let Self { pairs, nanoseconds, spelling: Spelling { length, zone, .. } } = self;
        let [_, century, year, month, day, hour, minute, second] = pairs.to_be_bytes().map(u8::cast_signed);
        let date = Date::new(i16::from(century) * 100 + i16::from(year), month, day).ok()?;
        let time = (length > DATE_LENGTH).then_some(Time::new(hour, minute, second, nanoseconds).ok()?);
        Some(Stamp { date, time, offset: (zone > 0).then_some(Offset::UTC) })
    }

    /// The order of the instants, unless these are two spellings of one.
    #[inline(always)]
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        let [own, others] = [self, other].map(|it| u128::from(it.pairs) << 64 | it.nanoseconds as u128);
        (own != others || self.spelling == other.spelling).then(|| own.cmp(&others))
    }

    /// Gives `take` the text that this was read from.
    #[inline]
    pub fn with_text<T>(self, take: impl FnOnce(&[u8]) -> T) -> T {
        let Self { pairs, nanoseconds, spelling: Spelling { length, has_t, zone } } = self;
        let mut text = *b"0000-00-00 00:00:00.000000000+00:00";
        for (&pair, start) in pairs.to_be_bytes()[1..].iter().zip([0, 2, 5, 8, 11, 14, 17]) {
            (text[start], text[start + 1]) = (b'0' + pair / 10, b'0' + pair % 10);
        }
        text[usize::from(DATE_LENGTH)] = if has_t { b'T' } else { b' ' };
        if length > SECONDS_END {
            text[20..29].iter_mut().rev().fold(nanoseconds, |rest, digit| {
                *digit += (rest % 10) as u8;
                rest / 10
            });
        }
        let (length, zone) = (usize::from(length), ZONES[usize::from(zone)]);
        text[length..].iter_mut().zip(zone).for_each(|(place, byte)| *place = *byte);
        take(&text[..length + zone.len()])
    }
}

/// The nanoseconds that the one to nine digits at the start of `text` stand for, and what follows them.
fn fraction(text: &[u8]) -> Option<(i32, &[u8])> {
    let count = text.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
    let number = text[..count].iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0'));
    (count > 0).then(|| (number * 10i32.pow(9 - count as u32), &text[count..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_jiff_and_gives_its_text_back(
            text in "[0-9]{4}-[01][0-9]-[0-3][0-9]([T ][0-2][0-9]:[0-5][0-9]:[0-5][0-9](\\.[019]{0,10})?(Z|\\+00|\\+00:00)?)?",
        ) {
            let usual = UsualTime::parse(text.as_bytes());
            prop_assert_eq!(usual.map(UsualTime::stamp), Stamp::parse_unusual(text.as_bytes()));
            prop_assert!(usual.is_none_or(|usual| usual.with_text(|again| again == text.as_bytes())));
        }
    }
}
