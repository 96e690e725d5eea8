//! The types that we write, and the value that each has for a cell.

use jiff::civil::{Date, DateTime};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;

use crate::decimal::{Decimal, Plain};
use crate::format::parquet::meaning::{EPOCH, SECONDS_A_DAY};

/// The digits of a decimal in 8 bytes, and in 16.
pub const NARROW_DIGITS: u32 = 18;
pub const WIDE_DIGITS: u32 = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Text,
    /// Text that is not all UTF-8.
    Binary,
    Json,
    Boolean,
    Integer,
    /// With its scale.
    Decimal(u32),
    WideDecimal(u32),
    Double,
    Date,
    Timestamp {
        unit: TimeUnit,
        is_utc: bool,
    },
}

impl Stored {
    pub fn field(self, name: &[u8]) -> Result<Type> {
        let (precision, scale) = match self {
            Self::Decimal(scale) => (NARROW_DIGITS as i32, scale as i32),
            Self::WideDecimal(scale) => (WIDE_DIGITS as i32, scale as i32),
            _ => (-1, -1),
        };
        let (physical, logical) = match self {
            Self::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Binary => (Physical::BYTE_ARRAY, None),
            Self::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
            Self::Boolean => (Physical::BOOLEAN, None),
            Self::Integer => (Physical::INT64, None),
            Self::Decimal(_) => (Physical::INT64, Some(LogicalType::decimal(scale, precision))),
            Self::WideDecimal(_) => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale, precision))),
            Self::Double => (Physical::DOUBLE, None),
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::Timestamp { unit, is_utc } => (Physical::INT64, Some(LogicalType::timestamp(is_utc, unit))),
        };
        Type::primitive_type_builder(&String::from_utf8_lossy(name), physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical)
            .with_length(if physical == Physical::FIXED_LEN_BYTE_ARRAY { size_of::<i128>() as i32 } else { -1 })
            .with_precision(precision)
            .with_scale(scale)
            .build()
    }
}

/// The units of a number at a `scale` no smaller than its own.
#[inline]
pub fn units(cell: &[u8], scale: u32) -> Option<i128> {
    if let Some(units) = Plain::parse(cell).and_then(|number| number.units_at(scale)) {
        return Some(units.into());
    }
    let mut number = Decimal::parse(cell).ok()?;
    number.widen(scale);
    match number {
        Decimal::Small { units, .. } => Some(units.into()),
        Decimal::Big { units, .. } => i128::try_from(*units).ok(),
    }
}

pub fn double(cell: &[u8]) -> Option<f64> {
    str::from_utf8(cell).ok()?.parse().ok()
}

/// The days since 1970 of a cell that is a date and nothing more.
pub fn days(cell: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = cell else { return None };
    let date: Date = str::from_utf8(cell).ok()?.parse().ok()?;
    Some((date.duration_since(EPOCH).as_secs() / SECONDS_A_DAY) as i32)
}

/// The nanoseconds since 1970 of a time to the second or finer, which ends in `Z` exactly if it `is_utc`.
pub fn nanoseconds(cell: &[u8], is_utc: bool) -> Option<i128> {
    let clock = if is_utc { cell.strip_suffix(b"Z")? } else { cell };
    // The library would drop an offset, and take a leap second for the one before.
    let [b'T', _, _, b':', _, _, b':', b'0'..=b'5', _, fraction @ ..] = clock.get(10..)? else { return None };
    fraction.iter().skip(1).all(u8::is_ascii_digit).then_some(())?;
    fraction.first().is_none_or(|&point| point == b'.').then_some(())?;
    let time: DateTime = str::from_utf8(clock).ok()?.parse().ok()?;
    Some(time.duration_since(EPOCH.into()).as_nanos())
}
