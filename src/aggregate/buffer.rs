//! The records of one group, which may outgrow memory.

use crate::error::Result;
use crate::os::simd::first_16;
use crate::record::{Record, Records, Sink, drain};
use crate::shuffle::{Shuffle, Sorted, Sorter};

/// Records that are added one by one and then read in key order, ties as they came.
#[derive(Default)]
pub struct GroupBuffer {
    recent: Records,
    /// Takes the recent records whenever they become many.
    sorter: Option<Box<Sorter>>,
    sorted: Option<Box<Sorted>>,
}

impl GroupBuffer {
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.sorter.is_none() && self.sorted.is_none()
    }

    /// Adds a record whose key `write_key` appends. Without `overflow`, all stay in memory.
    #[inline]
    pub fn push(
        &mut self,
        write_key: impl FnOnce(&mut Vec<u8>) -> Result<()>,
        value: &[u8],
        overflow: Option<&Shuffle>,
    ) -> Result<()> {
        write_key(&mut self.recent.bytes)?;
        self.recent.end_key();
        self.recent.bytes.extend_from_slice(value);
        self.recent.end_value();
        match overflow {
            Some(shuffle) if self.recent.size() > (shuffle.memory / 16).min(256 << 10) => {
                self.recent.send(&mut **self.sorter.get_or_insert_with(|| Box::new(Sorter::new(shuffle.clone()))))
            }
            _ => Ok(()),
        }
    }

    /// Visits the records in order. After this, none may be added until [`clear`](Self::clear).
    pub fn read(&mut self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        if let Some(mut sorter) = self.sorter.take() {
            self.recent.send(&mut *sorter)?;
            self.sorted = Some(Box::new(sorter.into_sorted()?));
        }
        if let Some(sorted) = &self.sorted {
            return drain(&sorted.partition(0), &mut Visitor(visit));
        }
        if self.recent.iter().map(|record| record.key).is_sorted() {
            return self.recent.iter().try_for_each(visit);
        }
        let prefixed = self
            .recent
            .iter()
            .enumerate()
            .map(|(index, record)| (u128::from_be_bytes(first_16(record.key)), record.key, index));
        let mut index: Vec<_> = prefixed.collect();
        index.sort_unstable();
        index.into_iter().try_for_each(|(.., index)| visit(self.recent.get(index)))
    }

    pub fn clear(&mut self) {
        self.recent.clear();
        self.sorter = None;
        self.sorted = None;
    }

    /// The memory held, and that needed to sort it and to write it as states.
    pub fn heap_size(&self) -> usize {
        2 * self.recent.size() + 112 * self.recent.len()
    }
}

struct Visitor<F>(F);

impl<F: FnMut(Record) -> Result<()>> Sink for Visitor<F> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        records.iter().try_for_each(|&record| (self.0)(record))
    }
}
