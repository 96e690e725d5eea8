//! Sorting on the caller's thread, for records that are pushed and not pulled from a source.

use super::buffer::SortBuffer;
use super::run::{Run, Spares, resident_size};
use super::{Shuffle, Sorted};
use crate::error::Result;
use crate::record::{Record, Sink};

pub struct Sorter {
    shuffle: Shuffle,
    buffer: SortBuffer,
    runs: Vec<Run>,
}

impl Sorter {
    pub fn new(shuffle: Shuffle) -> Self {
        Self { buffer: SortBuffer::new(&shuffle, &Spares::default()), shuffle, runs: Vec::new() }
    }

    pub fn into_sorted(mut self) -> Result<Sorted> {
        let runs = self.runs.into_iter().chain(self.buffer.sort()).collect();
        self.shuffle.gather(vec![Sorted::new(runs, self.shuffle.packing(), false, &self.shuffle)])
    }
}

impl Sink for Sorter {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.buffer.add(records)?;
        let held = resident_size(&self.runs);
        if self.buffer.size() >= self.shuffle.buffer_size(held) {
            self.runs.extend(self.buffer.sort());
            if held >= (self.shuffle.memory / 2).max(256 << 10) {
                self.shuffle.park(&mut self.runs)?;
            }
        }
        Ok(())
    }
}
