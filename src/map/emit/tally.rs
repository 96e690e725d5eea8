//! Sends keys that all have one value, such as the words of a word count, as a column beside a constant.

use crate::error::Result;
use crate::record::Batcher;
use crate::record::blocks::Text;
use crate::record::columns::{Cells, ColumnBatch};

/// The keys in a batch, whose slices take a quarter of a usual first-level cache.
const KEYS: usize = 512;

pub struct Tally<'t, 'a, 's> {
    keys: Vec<&'a [u8]>,
    value: &'a [u8],
    text: &'s Text<'a>,
    batch: &'t mut Batcher<'a, 's>,
}

impl<'t, 'a, 's> Tally<'t, 'a, 's> {
    pub(super) fn new(value: &'a [u8], text: &'s Text<'a>, batch: &'t mut Batcher<'a, 's>) -> Self {
        Self { keys: Vec::new(), value, text, batch }
    }

    /// `key` is a slice of the text, and needs no escape.
    #[inline(always)]
    pub fn push(&mut self, key: &'a [u8]) -> Result<()> {
        self.keys.push(key);
        if self.keys.len() == KEYS { self.send() } else { Ok(()) }
    }

    #[inline(never)]
    pub fn send(&mut self) -> Result<()> {
        let keys = std::mem::take(&mut self.keys);
        self.send_these(&keys)?;
        self.keys = keys;
        self.keys.clear();
        Ok(())
    }

    /// Sends `keys` at once, ahead of any that have been pushed.
    pub fn send_these(&mut self, keys: &[&'a [u8]]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let columns =
            ColumnBatch { rows: keys.len(), keys: &[Cells::Texts(keys)], values: &[Cells::Constant(self.value)] };
        self.batch.push_columns(&columns, &|row| self.text.position_of(keys[row]))
    }
}
