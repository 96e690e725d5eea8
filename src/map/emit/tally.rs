//! Sends keys that all have one value, such as the words of a word count, as a column beside a constant.

use crate::error::Result;
use crate::record::Batcher;
use crate::record::blocks::Text;
use crate::record::columns::{Cells, ColumnBatch};

/// The keys in a batch, whose slices take a quarter of a usual first-level cache.
const KEYS: usize = 512;

pub struct Tally<'t, 'a, 's> {
    /// The first `held` are in use.
    keys: [&'a [u8]; KEYS],
    held: usize,
    value: &'a [u8],
    text: &'s Text<'a>,
    batch: &'t mut Batcher<'a, 's>,
}

impl<'t, 'a, 's> Tally<'t, 'a, 's> {
    pub(super) fn new(value: &'a [u8], text: &'s Text<'a>, batch: &'t mut Batcher<'a, 's>) -> Self {
        Self { keys: [b""; _], held: 0, value, text, batch }
    }

    /// `key` is a slice of the text, and needs no escape.
    #[inline(always)]
    pub fn push(&mut self, key: &'a [u8]) -> Result<()> {
        self.keys[self.held % KEYS] = key;
        self.held += 1;
        if self.held == KEYS { self.send() } else { Ok(()) }
    }

    #[inline(never)]
    pub fn send(&mut self) -> Result<()> {
        let keys = &self.keys[..std::mem::take(&mut self.held)];
        let columns =
            ColumnBatch { rows: keys.len(), keys: &[Cells::Texts(keys)], values: &[Cells::Constant(self.value)] };
        if keys.is_empty() {
            Ok(())
        } else {
            self.batch.push_columns(&columns, &|row| self.text.position_of(keys[row]))
        }
    }
}
