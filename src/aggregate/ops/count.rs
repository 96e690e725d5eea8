//! `count`: records, or with `:N` the values that are not empty.

use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::partial::{WordWriter, Words, write_count};
use crate::aggregate::values::Values;
use crate::error::Result;

#[derive(Default)]
pub struct Count(u64);

impl Accumulator for Count {
    #[inline]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        self.0 += u64::from(settings.operation.field.is_none() || !values.texts[index].is_empty());
        Ok(())
    }

    fn merge(&mut self, state: &mut Words, _: &Settings) -> Result<()> {
        self.0 = self.0.saturating_add(state.count()?);
        Ok(())
    }

    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        if self.0 > 0 {
            out.count(std::mem::take(&mut self.0));
        }
        Ok(Written::All)
    }

    fn finish(&mut self, out: &mut Vec<u8>, _: &Settings) -> Result<()> {
        write_count(std::mem::take(&mut self.0), out);
        Ok(())
    }

    fn heap_size(&self) -> usize {
        0
    }
}
