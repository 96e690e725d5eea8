//! `--top N`: the keys with the largest first result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Mutex;

use bstr::ByteSlice;

use super::reader::optional_number;
use crate::decimal::{Decimal, NotDecimal};
use crate::error::{Error, Result, quoted};
use crate::os::lock;
use crate::record::{Record, Sink};

/// Compares as the output is ordered: the largest result first, a missing one last, ties by key.
type Ranked = (Reverse<Option<Decimal>>, Vec<u8>, Vec<u8>);

/// The best results so far. A reference to it is a sink, for any number of threads.
pub struct Top<'a> {
    count: usize,
    separator: &'a [u8],
    /// The worst is at the top of the heap.
    best: Mutex<BinaryHeap<Ranked>>,
}

impl<'a> Top<'a> {
    pub fn new(count: usize, separator: &'a [u8]) -> Self {
        Self { count, separator, best: Mutex::default() }
    }

    pub fn write_to(self, output: &mut dyn Sink) -> Result<()> {
        let best = std::mem::take(&mut *lock(&self.best)).into_sorted_vec();
        best.iter().try_for_each(|(_, key, value)| output.write(&[Record { key, value }]))?;
        output.finish()
    }

    fn rank(&self, record: &Record) -> Result<Reverse<Option<Decimal>>> {
        let first = &record.value[..record.value.find(self.separator).unwrap_or(record.value.len())];
        let unranked = |why: NotDecimal| {
            Error::Failed(format!("--top cannot rank the key {}: {}", quoted(record.key), why.explain(first)))
        };
        optional_number(first).map(Reverse).map_err(unranked)
    }
}

impl Sink for &Top<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let ranks = records.iter().map(|record| self.rank(record)).collect::<Result<Vec<_>>>()?;
        let mut best = lock(&self.best);
        for (rank, record) in ranks.into_iter().zip(records) {
            if best.len() < self.count || best.peek().is_some_and(|(worst, key, _)| (&rank, record.key) < (worst, key))
            {
                best.push((rank, record.key.to_vec(), record.value.to_vec()));
                if best.len() > self.count {
                    best.pop();
                }
            }
        }
        Ok(())
    }
}
