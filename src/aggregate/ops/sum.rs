//! `sum`, whose state is the result so far, with the most decimals seen.

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words};
use crate::aggregate::subtotals::Subtotal;
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, Plain};
use crate::error::Result;

#[derive(Default)]
pub struct Sum(Option<Decimal>);

impl Sum {
    #[inline(always)]
    fn add_number(&mut self, number: &Decimal) {
        match &mut self.0 {
            Some(sum) => *sum += number,
            None => self.0 = Some(number.clone()),
        }
    }
}

impl Accumulator for Sum {
    const SUBTOTAL: Option<Subtotal> = Some(Subtotal::Sum);

    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, _: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.add_number(number);
        }
        Ok(())
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        self.0.as_mut().is_some_and(|sum| sum.add_units(|scale| number.units_at(scale)))
    }

    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        self.0.as_mut().is_some_and(|sum| sum.add_units(|scale| number.units_if_at(scale)))
    }

    fn add_subtotal(&mut self, sum: &Decimal, _: u64) {
        self.add_number(sum);
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        self.add_number(&state.number()?);
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        self.0.take().inspect(|sum| out.number(sum));
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        self.0.take().inspect(|sum| sum.write(out));
        Ok(())
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        self.0.as_ref().map_or(0, Decimal::heap_size)
    }
}
