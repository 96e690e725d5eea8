//! `mean`, `var` and `stddev`, from exact sums, so that they are the same in any order.

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::operation::Function;
use crate::aggregate::partial::{WordWriter, Words};
use crate::aggregate::values::Values;
use crate::decimal::Decimal;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Mean {
    count: u64,
    sum: Decimal,
}

impl Mean {
    fn count(&self) -> Decimal {
        Decimal::from(self.count as i64)
    }
}

impl Accumulator for Mean {
    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, _: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.count += 1;
            self.sum += number;
        }
        Ok(())
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        self.count = self.count.saturating_add(state.count()?);
        self.sum += &state.number()?;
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
pub struct Spread {
    mean: Mean,
    squares: Decimal,
}

impl Accumulator for Spread {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        if let Some(number) = &values.number(index) {
            self.squares.add_square_of(number);
        }
        self.mean.add(values, index, settings)
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        self.mean.merge(state, settings)?;
        self.squares += &state.number()?;
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        if self.mean.count > 0 {
            self.mean.write_state(out)?;
            out.number(&std::mem::take(&mut self.squares));
        }
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        let Self { mean, squares } = std::mem::take(self);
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
