//! `sum`, `min` and `max`, whose state is the result so far, with the most decimals seen.

use std::marker::PhantomData;

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words};
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, Plain};
use crate::error::Result;

pub trait Fold: Default + Send {
    fn fold(result: &mut Decimal, number: &Decimal);

    /// The same for the units of two numbers of one scale, unless they overflow.
    fn fold_units(result: i64, units: i64) -> Option<i64>;
}

#[derive(Default)]
pub struct Sum;

impl Fold for Sum {
    #[inline(always)]
    fn fold(sum: &mut Decimal, number: &Decimal) {
        *sum += number;
    }

    #[inline(always)]
    fn fold_units(sum: i64, units: i64) -> Option<i64> {
        sum.checked_add(units)
    }
}

#[derive(Default)]
pub struct Extreme<const GREATEST: bool>;

impl<const GREATEST: bool> Fold for Extreme<GREATEST> {
    #[inline(always)]
    fn fold(extreme: &mut Decimal, number: &Decimal) {
        let scale = extreme.scale().max(number.scale());
        if if GREATEST { number > extreme } else { number < extreme } {
            extreme.clone_from(number);
        }
        extreme.widen(scale);
    }

    #[inline(always)]
    fn fold_units(extreme: i64, units: i64) -> Option<i64> {
        Some(if GREATEST { extreme.max(units) } else { extreme.min(units) })
    }
}

#[derive(Default)]
pub struct Running<F>(Option<Decimal>, PhantomData<F>);

impl<F: Fold> Running<F> {
    pub fn result(&self) -> Option<&Decimal> {
        self.0.as_ref()
    }

    #[inline(always)]
    fn fold(&mut self, number: &Decimal) {
        match &mut self.0 {
            Some(result) => F::fold(result, number),
            None => self.0 = Some(number.clone()),
        }
    }
}

impl<F: Fold> Accumulator for Running<F> {
    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, _: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.fold(number);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        let Some(Decimal::Small { units, scale }) = &mut self.0 else { return false };
        number.units_at(*scale).and_then(|more| F::fold_units(*units, more)).map(|folded| *units = folded).is_some()
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        self.fold(&state.number()?);
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        self.0.take().inspect(|result| out.number(result));
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        self.0.take().inspect(|result| result.write(out));
        Ok(())
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, Decimal::heap_size)
    }
}
