//! Finds for each column the type that holds all of its cells without loss.

use parquet::basic::TimeUnit;

use super::each_cell;
use super::stored::{self, NARROW_DIGITS, Stored, WIDE_DIGITS};
use crate::decimal::{Decimal, Plain};
use crate::map::is_json_literal;
use crate::record::cell::{Column, ColumnKind};

/// A number with more decimals than this has most likely come out of a division, or out of a double.
const MOST_EXACT_DECIMALS: u32 = 9;
/// The units of the greatest decimal that a double is sure to hold.
const MOST_UNITS_OF_DOUBLE: u64 = 999_999_999_999_999;

pub struct Survey(Vec<Seen>);

/// What the cells of one column have shown.
#[derive(Clone, Copy)]
struct Seen {
    kind: ColumnKind,
    /// A bit for each [`Trait`] that some cell has.
    traits: u16,
    whole_digits: u32,
    scale: u32,
}

#[derive(Clone, Copy)]
enum Trait {
    /// Text, or a cell that is not of its column's kind.
    Text,
    Number,
    Boolean,
    Collection,
    NotUtf8,
    /// NaN or an infinity.
    NotFinite,
    /// A number that is not the shortest decimal of a double.
    NotDouble,
    BeyondInteger,
    FinerThanMicros,
    BeyondNanos,
}

impl Survey {
    pub fn new(columns: &[Column]) -> Self {
        let mut survey = Self(columns.iter().map(|column| Seen::new(column.kind)).collect());
        // Other readers refuse a file without a column.
        survey.widen(1);
        survey
    }

    fn widen(&mut self, columns: usize) {
        self.0.resize(self.0.len().max(columns), Seen::new(ColumnKind::Text));
    }

    pub fn add_lines(&mut self, lines: &[u8]) {
        let is_all_utf8 = str::from_utf8(lines).is_ok();
        if is_all_utf8 && self.0.iter().all(|seen| seen.kind == ColumnKind::Text) {
            let mut last = 0;
            each_cell(lines, |column, _, _| last = last.max(column));
            return self.widen(last + 1);
        }
        each_cell(lines, |column, cell, _| {
            if column >= self.0.len() {
                self.widen(column + 1);
            }
            let seen = &mut self.0[column];
            seen.note_if(!is_all_utf8 && str::from_utf8(cell).is_err(), Trait::NotUtf8);
            if seen.kind != ColumnKind::Text && !cell.is_empty() {
                seen.add(cell);
            }
        });
    }

    pub fn merge(&mut self, other: &Self) {
        self.widen(other.0.len());
        for (seen, other) in self.0.iter_mut().zip(&other.0) {
            seen.traits |= other.traits;
            seen.add_digits(other.whole_digits, other.scale);
        }
    }

    pub fn types(&self) -> Vec<Stored> {
        self.0.iter().map(Seen::stored).collect()
    }
}

impl Seen {
    fn new(kind: ColumnKind) -> Self {
        Self { kind, traits: 0, whole_digits: 0, scale: 0 }
    }

    #[inline]
    fn note_if(&mut self, holds: bool, which: Trait) {
        self.traits |= u16::from(holds) << which as u16;
    }

    fn has(&self, which: Trait) -> bool {
        self.traits >> which as u16 & 1 == 1
    }

    #[inline]
    fn add(&mut self, cell: &[u8]) {
        use ColumnKind::*;
        let kind = self.kind;
        let sort = match kind {
            Number | Json if self.add_number(cell) => Trait::Number,
            Boolean | Json if matches!(cell, b"true" | b"false") => Trait::Boolean,
            Json if is_json_literal(cell) => Trait::Collection,
            Date if stored::days(cell).is_some() => return,
            LocalTime | Instant if let Some(nanos) = stored::nanoseconds(cell, kind == Instant) => {
                self.note_if(nanos % 1000 != 0, Trait::FinerThanMicros);
                return self.note_if(i64::try_from(nanos).is_err(), Trait::BeyondNanos);
            }
            _ => Trait::Text,
        };
        self.note_if(true, sort);
    }

    /// Whether `cell` is a number, and spelled without anything that a type would lose, such as a leading zero.
    #[inline]
    fn add_number(&mut self, cell: &[u8]) -> bool {
        if let Some(number @ Plain { units, scale }) = Plain::parse(cell)
            && number.text_length() == cell.len()
            && units.unsigned_abs() <= MOST_UNITS_OF_DOUBLE
        {
            let signs = u32::from(units < 0) + u32::from(scale > 0);
            self.add_digits(cell.len() as u32 - signs - scale, scale);
            self.note_if(scale > 0 && units % 10 == 0, Trait::NotDouble);
            return true;
        }
        // In a column of JSON, a bare `inf` is a string.
        if matches!(cell, b"NaN" | b"Infinity") || self.kind == ColumnKind::Number && matches!(cell, b"inf" | b"-inf") {
            self.note_if(true, Trait::NotFinite);
            return true;
        }
        let Some(number) = is_json_literal(cell).then(|| Decimal::parse(cell).ok()).flatten() else { return false };
        let shortest = stored::double(cell).and_then(Decimal::from_f64);
        self.note_if(!shortest.is_some_and(|it| it == number && it.scale() == number.scale()), Trait::NotDouble);
        self.note_if(number.to_i64().is_none(), Trait::BeyondInteger);
        let digits = match &number {
            Decimal::Small { units, .. } => (units.unsigned_abs() | 1).ilog10() + 1,
            Decimal::Big { units, .. } => units.magnitude().to_string().len() as u32,
        };
        self.add_digits(digits.saturating_sub(number.scale()), number.scale());
        true
    }

    #[inline]
    fn add_digits(&mut self, whole_digits: u32, scale: u32) {
        (self.whole_digits, self.scale) = (self.whole_digits.max(whole_digits), self.scale.max(scale));
    }

    fn stored(&self) -> Stored {
        let sorts = [Trait::Text, Trait::Number, Trait::Boolean, Trait::Collection].map(|sort| self.has(sort));
        let typed = match (self.kind, sorts) {
            _ if self.has(Trait::NotUtf8) => Some(Stored::Binary),
            (ColumnKind::Text, _) | (ColumnKind::Json, [_, false, false, false]) => None,
            (ColumnKind::Json, [false, true, false, false]) => self.number().or(Some(Stored::Json)),
            (ColumnKind::Json, [false, false, true, false]) => Some(Stored::Boolean),
            (ColumnKind::Json, _) => Some(Stored::Json),
            (_, [true, ..]) => None,
            (ColumnKind::Number, _) => self.number(),
            (ColumnKind::Boolean, _) => Some(Stored::Boolean),
            (ColumnKind::Date, _) => Some(Stored::Date),
            (ColumnKind::LocalTime | ColumnKind::Instant, _) => self.timestamp(),
        };
        typed.unwrap_or(Stored::Text)
    }

    fn number(&self) -> Option<Stored> {
        let double = (!self.has(Trait::NotDouble)).then_some(Stored::Double);
        match self.whole_digits + self.scale {
            _ if self.has(Trait::NotFinite) => double,
            _ if self.scale == 0 && !self.has(Trait::BeyondInteger) => Some(Stored::Integer),
            _ if self.scale > MOST_EXACT_DECIMALS && double.is_some() => double,
            ..=NARROW_DIGITS => Some(Stored::Decimal(self.scale)),
            digits if digits <= WIDE_DIGITS => Some(Stored::WideDecimal(self.scale)),
            _ => double,
        }
    }

    fn timestamp(&self) -> Option<Stored> {
        let unit = match (self.has(Trait::FinerThanMicros), self.has(Trait::BeyondNanos)) {
            (false, _) => TimeUnit::MICROS,
            (true, false) => TimeUnit::NANOS,
            (true, true) => return None,
        };
        Some(Stored::Timestamp { unit, is_utc: self.kind == ColumnKind::Instant })
    }
}
