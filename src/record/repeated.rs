//! A batch in which each record stands for several that are the same.

use super::{BATCH, Record};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Repeated<'a> {
    pub records: &'a [Record<'a>],
    /// How often each record comes, which is at least once.
    pub counts: &'a [usize],
}

impl<'a> Repeated<'a> {
    pub fn total(&self) -> usize {
        self.counts.iter().sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Record<'a>, usize)> {
        self.records.iter().copied().zip(self.counts.iter().copied())
    }

    /// Gives `write` every record as often as it comes. An error names a record by its index in this batch.
    pub fn write_records(&self, mut write: impl FnMut(&[Record]) -> Result<()>) -> Result<()> {
        let (mut batch, mut sent) = (Vec::with_capacity(BATCH), 0);
        let mut send = |batch: &mut Vec<Record>| {
            write(batch).map_err(|error| match error {
                Error::BadRecord { index, problem } => Error::BadRecord { index: self.index_of(sent + index), problem },
                other => other,
            })?;
            sent += batch.drain(..).len();
            Ok(())
        };
        for (record, mut count) in self.iter() {
            while batch.len() + count >= BATCH {
                count -= BATCH - batch.len();
                batch.resize(BATCH, record);
                send(&mut batch)?;
            }
            batch.extend(std::iter::repeat_n(record, count));
        }
        if batch.is_empty() { Ok(()) } else { send(&mut batch) }
    }

    /// Which of the records is the one with this `number` once all are repeated.
    fn index_of(&self, number: usize) -> usize {
        let mut passed = 0;
        let is_before = |&&count: &&usize| {
            passed += count;
            passed <= number
        };
        self.counts.iter().take_while(is_before).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_record_that_was_repeated() {
        let records = [b"a", b"b", b"c", b"d"].map(|key| Record { key, value: b"" });
        let batch = Repeated { records: &records, counts: &[1, 2 * BATCH, 1, 3] };
        for (wanted, bad) in records.iter().enumerate() {
            let refuse = |records: &[Record]| match records.iter().position(|record| record == bad) {
                Some(index) => Err(Error::BadRecord { index, problem: "bad".into() }),
                None => Ok(()),
            };
            assert!(matches!(batch.write_records(refuse), Err(Error::BadRecord { index, .. }) if index == wanted));
        }
    }
}
