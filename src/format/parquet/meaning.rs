//! What the bytes of a value stand for, and the text of its cell.

use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::{Date, date};
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;

use super::fault::{Decoded, damaged};
use crate::decimal::Decimal;
use crate::os::simd::append;
use crate::record::cell::ColumnKind;

pub const EPOCH: Date = date(1970, 1, 1);
pub const MICROS: i64 = 1_000_000;
pub const NANOS: i64 = 1_000_000_000;
pub const SECONDS_A_DAY: i64 = 86_400;
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
/// After 400 years the calendar repeats.
const DAYS_IN_400_YEARS: i64 = 146_097;
/// Far more decimals than any writer allows.
const GREATEST_SCALE: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Text, or bytes of any other kind.
    Text,
    Json,
    Boolean,
    /// An integer or a decimal of 4 or 8 bytes.
    Scaled(u32),
    Unsigned,
    /// A decimal of any length, with its greatest byte first.
    WideDecimal(u32),
    /// Of 2, 4 or 8 bytes.
    Float,
    Date,
    Time {
        per_second: i64,
    },
    LocalTime {
        per_second: i64,
    },
    Instant {
        per_second: i64,
    },
    /// The INT96 of Impala, Hive and Spark: nanoseconds and a Julian day.
    JulianTime,
    Uuid,
    Interval,
}

impl Meaning {
    /// The crate has checked that each annotation suits its physical type.
    pub fn of(column: &ColumnDescriptor) -> Decoded<Self> {
        use ConvertedType::*;
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1000,
            TimeUnit::MICROS => MICROS,
            TimeUnit::NANOS => NANOS,
        };
        let scale = || {
            let scale = u32::try_from(column.type_scale()).ok().filter(|&scale| scale <= GREATEST_SCALE);
            scale.ok_or_else(|| damaged("a decimal has an impossible scale"))
        };
        Ok(match (column.physical_type(), column.logical_type_ref(), column.converted_type()) {
            (Physical::BOOLEAN, ..) => Self::Boolean,
            (Physical::FLOAT | Physical::DOUBLE, ..) => Self::Float,
            (Physical::INT96, ..) => Self::JulianTime,
            (Physical::INT32 | Physical::INT64, logical, converted) => match (logical, converted) {
                (Some(LogicalType::Timestamp(time)), _) if time.is_adjusted_to_u_t_c => {
                    Self::Instant { per_second: per_second(&time.unit) }
                }
                (Some(LogicalType::Timestamp(time)), _) => Self::LocalTime { per_second: per_second(&time.unit) },
                (Some(LogicalType::Time(time)), _) => Self::Time { per_second: per_second(&time.unit) },
                (_, TIMESTAMP_MILLIS) => Self::Instant { per_second: 1000 },
                (_, TIMESTAMP_MICROS) => Self::Instant { per_second: MICROS },
                (_, TIME_MILLIS) => Self::Time { per_second: 1000 },
                (_, TIME_MICROS) => Self::Time { per_second: MICROS },
                (_, DATE) => Self::Date,
                (_, DECIMAL) => Self::Scaled(scale()?),
                (_, UINT_32 | UINT_64) => Self::Unsigned,
                _ => Self::Scaled(0),
            },
            (_, Some(LogicalType::Float16), _) => Self::Float,
            (_, Some(LogicalType::Uuid), _) => Self::Uuid,
            (.., DECIMAL) => Self::WideDecimal(scale()?),
            (.., JSON) => Self::Json,
            (.., INTERVAL) => Self::Interval,
            _ => Self::Text,
        })
    }

    pub fn kind(self) -> ColumnKind {
        match self {
            Self::Text | Self::Time { .. } | Self::Uuid | Self::Interval => ColumnKind::Text,
            Self::Json => ColumnKind::Json,
            Self::Boolean => ColumnKind::Boolean,
            Self::Scaled(_) | Self::Unsigned | Self::WideDecimal(_) | Self::Float => ColumnKind::Number,
            Self::Date => ColumnKind::Date,
            Self::LocalTime { .. } | Self::JulianTime => ColumnKind::LocalTime,
            Self::Instant { .. } => ColumnKind::Instant,
        }
    }

    /// Appends the text of `value`, which is in the plain encoding.
    pub fn print(self, value: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Text | Self::Json => append(out, value),
            Self::Boolean => append(out, if value == [0] { b"false" } else { b"true" }),
            Self::Scaled(scale) => Decimal::Small { units: signed(value), scale }.write(out),
            Self::Unsigned => append(out, itoa::Buffer::new().format(unsigned(value)).as_bytes()),
            Self::WideDecimal(scale) => match narrowed(value) {
                Some(units) => Decimal::Small { units, scale }.write(out),
                None => Decimal::Big { units: Box::new(BigInt::from_signed_bytes_be(value)), scale }.write(out),
            },
            Self::Float => print_float(value, out),
            Self::Date | Self::LocalTime { .. } | Self::Instant { .. } if is_endless(value) => {
                append(out, if signed(value) < 0 { b"-infinity" } else { b"infinity" });
            }
            Self::Date => print_date(signed(value), out),
            Self::Time { per_second } => print_clock(signed(value).unsigned_abs(), per_second, out),
            Self::LocalTime { per_second } => print_time(0, signed(value), per_second, out),
            Self::Instant { per_second } => {
                print_time(0, signed(value), per_second, out);
                out.push(b'Z');
            }
            Self::JulianTime => print_time(signed(&value[8..]) - JULIAN_DAY_OF_EPOCH, signed(&value[..8]), NANOS, out),
            Self::Uuid => value.iter().enumerate().for_each(|(index, byte)| {
                let _ = write!(out, "{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" });
            }),
            Self::Interval => {
                let [months, days, millis] = [0, 4, 8].map(|at| value.get(at..at + 4).map_or(0, unsigned));
                let seconds = Decimal::Small { units: millis as i64, scale: 3 }.trimmed();
                let _ = write!(out, "P{months}M{days}DT{seconds}S");
            }
        }
    }
}

/// The integer in 4 or 8 bytes.
#[inline(always)]
pub fn signed(value: &[u8]) -> i64 {
    if value.len() == 4 { i64::from(unsigned(value) as i32) } else { unsigned(value) as i64 }
}

#[inline(always)]
fn unsigned(value: &[u8]) -> u64 {
    match *value {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => value.first_chunk().copied().map_or(0, u64::from_le_bytes),
    }
}

/// The units of a wide decimal, if they are few.
#[inline]
pub fn narrowed(value: &[u8]) -> Option<i64> {
    let sign = if value.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let (high, low) = value.split_at(value.len().saturating_sub(8));
    let units = low.iter().fold(i64::from(sign as i8), |units, &byte| units << 8 | i64::from(byte));
    (high.iter().all(|&byte| byte == sign) && (units < 0) == (sign != 0)).then_some(units)
}

/// DuckDB and PostgreSQL take the greatest integer, and its negative, for a time without end.
fn is_endless(value: &[u8]) -> bool {
    signed(value).unsigned_abs() == if value.len() == 4 { i32::MAX as u64 } else { i64::MAX as u64 }
}

fn print_float(value: &[u8], out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let shortest = match *value {
        [low, high] => buffer.format(widened(u16::from_le_bytes([low, high]))),
        [_, _, _, _] => buffer.format(f32::from_bits(unsigned(value) as u32)),
        _ => buffer.format(f64::from_bits(unsigned(value))),
    };
    let is_awkward = shortest.contains('e') || shortest == "-0.0";
    match is_awkward.then(|| Decimal::parse(shortest.as_bytes())) {
        Some(Ok(number)) => number.trimmed().write(out),
        _ => append(out, shortest.strip_suffix(".0").unwrap_or(shortest).as_bytes()),
    }
}

/// The value of a float of 16 bits.
fn widened(half: u16) -> f32 {
    let (sign, rest) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    let is_finite = half & 0x7c00 != 0x7c00;
    if is_finite {
        f32::from_bits(sign | rest) * 2f32.powi(127 - 15)
    } else {
        f32::from_bits(sign | rest | 0x7f80_0000)
    }
}

fn two_digits(number: u64) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}

fn print_date(days: i64, out: &mut Vec<u8>) {
    let day = EPOCH.saturating_add(SignedDuration::from_hours(24 * days.rem_euclid(DAYS_IN_400_YEARS)));
    match i64::from(day.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS) {
        year @ 0..=9999 => {
            out.extend_from_slice([two_digits(year as u64 / 100), two_digits(year as u64)].as_flattened())
        }
        year => drop(write!(out, "{year:+07}")),
    }
    let ([m, mm], [d, dd]) = (two_digits(day.month() as u64), two_digits(day.day() as u64));
    out.extend_from_slice(&[b'-', m, mm, b'-', d, dd]);
}

fn print_clock(ticks: u64, per_second: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (ticks / per_second as u64, ticks % per_second as u64);
    let [[h, hh], [m, mm], [s, ss]] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(two_digits);
    out.extend_from_slice(&[h, hh, b':', m, mm, b':', s, ss]);
    if fraction > 0 {
        out.push(b'.');
        // The leading 1 keeps the zeros that follow it.
        append(out, itoa::Buffer::new().format(per_second as u64 + fraction)[1..].trim_end_matches('0').as_bytes());
    }
}

fn print_time(days: i64, ticks: i64, per_second: i64, out: &mut Vec<u8>) {
    let per_day = per_second * SECONDS_A_DAY;
    print_date(days + ticks.div_euclid(per_day), out);
    out.push(b'T');
    print_clock(ticks.rem_euclid(per_day) as u64, per_second, out);
}
