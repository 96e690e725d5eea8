//! `mean`, `var` and `stddev`, from exact sums, so that they are the same in any order.

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::lists::ListUse;
use crate::aggregate::operation::Function;
use crate::aggregate::partial::{WordWriter, Words};
use crate::aggregate::subtotals::Subtotal;
use crate::aggregate::values::Values;
use crate::decimal::{Decimal, Plain};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Mean {
    count: u64,
    sum: Decimal,
}

impl Mean {
    #[inline(always)]
    fn add_units(&mut self, units_at: impl FnOnce(u32) -> Option<i64>) -> bool {
        let is_added = self.sum.add_units(units_at);
        self.count += u64::from(is_added);
        is_added
    }

    fn count(&self) -> Decimal {
        Decimal::from(self.count as i64)
    }
}

impl Accumulator for Mean {
    const SUBTOTAL: Option<Subtotal> = Some(Subtotal::SumAndCount);

    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, _: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.count += 1;
            self.sum += number;
        }
        Ok(())
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        self.add_units(|scale| number.units_at(scale))
    }

    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        self.add_units(|scale| number.units_if_at(scale))
    }

    fn add_subtotal(&mut self, sum: &Decimal, count: u64) {
        self.count = self.count.saturating_add(count);
        self.sum += sum;
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        let count = state.count()?;
        self.add_subtotal(&state.number()?, count);
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        if let Self { count: count @ 1.., sum } = std::mem::take(self) {
            out.count(count);
            out.number(&sum);
        }
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        let mean = std::mem::take(self);
        if mean.count == 0 { Ok(()) } else { write_float(mean.sum.ratio(&mean.count()), out, settings) }
    }

    #[inline(always)]
    fn heap_size(&self) -> usize {
        self.sum.heap_size()
    }
}

/// The sample variance or its root, which are empty for fewer than two values.
#[derive(Default)]
#[repr(align(64))]
pub struct Spread {
    mean: Mean,
    squares: Decimal,
    /// More squares, of units at the scale that the sum has now. They soon outgrow a small decimal.
    recent_squares: u128,
}

impl Spread {
    /// Takes units at the scale of the sum, if they fit.
    #[inline(always)]
    fn add_units(&mut self, units: i64) -> bool {
        let squares = self.recent_squares + i128::from(units).pow(2) as u128;
        let is_added = squares <= i128::MAX as u128 && self.mean.add_units(|_| Some(units));
        if is_added {
            self.recent_squares = squares;
        }
        is_added
    }

    /// Must precede any change to the sum's scale.
    fn settle(&mut self) {
        if self.recent_squares > 0 {
            self.squares.add_wide(std::mem::take(&mut self.recent_squares) as i128, 2 * self.mean.sum.scale());
        }
    }
}

impl Accumulator for Spread {
    const LIST_USE: Option<ListUse> = Some(ListUse::Folds);

    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.settle();
            self.squares.add_square_of(number);
        }
        self.mean.add(values, index, settings)
    }

    #[inline(always)]
    fn add_plain(&mut self, number: Plain) -> bool {
        number.units_at(self.mean.sum.scale()).is_some_and(|units| self.add_units(units))
    }

    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        number.units_if_at(self.mean.sum.scale()).is_some_and(|units| self.add_units(units))
    }

    fn add_list(&mut self, units: &[i32], scale: u32, _: &Settings) -> Result<()> {
        let units = units.iter().map(|&units| i64::from(units));
        let squares: u128 = units.clone().map(|units| units.pow(2) as u128).sum();
        if scale > self.mean.sum.scale() {
            self.settle();
        }
        self.mean.add_subtotal(&Decimal::Small { units: units.clone().sum(), scale }, units.len() as u64);
        match self.recent_squares + squares {
            all if all <= i128::MAX as u128 && scale == self.mean.sum.scale() => self.recent_squares = all,
            _ => self.squares.add_wide(squares as i128, 2 * scale),
        }
        Ok(())
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        self.settle();
        self.mean.merge(state, settings)?;
        self.squares += &state.number()?;
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        if self.mean.count > 0 {
            self.settle();
            self.mean.write_state(out)?;
            out.number(&std::mem::take(&mut self.squares));
        }
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        self.settle();
        let Self { mean, squares, .. } = std::mem::take(self);
        if mean.count < 2 {
            return Ok(());
        }
        let count = mean.count();
        let pairs = &count * &(&count - &Decimal::from(1));
        let variance = (&(&count * &squares) - &(&mean.sum * &mean.sum)).ratio(&pairs);
        write_float(
            if settings.operation.function == Function::Var { variance } else { variance.sqrt() },
            out,
            settings,
        )
    }

    fn heap_size(&self) -> usize {
        self.mean.heap_size() + self.squares.heap_size()
    }
}

fn write_float(float: f64, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
    let too_large = || {
        Error::Failed(format!("{} is beyond the range of a 64-bit float; scale the values down", settings.operation))
    };
    Decimal::from_f64(float).ok_or_else(too_large)?.write(out);
    Ok(())
}
