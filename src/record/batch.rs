//! Gathers the records of a text into batches, some borrowed from the text and some built.

use super::blocks::Text;
use super::columns::ColumnBatch;
use super::{BATCH, Record, Records, Sink};
use crate::error::Result;

/// Keeps both kinds in order, and says where a record stood that the sink refuses.
pub struct Batcher<'a, 's> {
    text: &'s Text<'a>,
    sink: &'s mut dyn Sink,
    /// The first `held` are in use; those of built records are filled in when they are sent.
    records: [Record<'a>; BATCH],
    held: usize,
    sent: usize,
    pub built: Records,
    /// For each built record, its index in the batch and its position in the text.
    places: Vec<(usize, usize)>,
}

impl<'a, 's> Batcher<'a, 's> {
    pub fn new(text: &'s Text<'a>, sink: &'s mut dyn Sink) -> Self {
        let records = [Record::default(); BATCH];
        Self { text, sink, records, held: 0, sent: 0, built: Records::default(), places: Vec::new() }
    }

    /// Adds a record whose key or value is a slice of the text.
    #[inline(always)]
    pub fn push(&mut self, record: Record<'a>) -> Result<()> {
        self.records[self.held % BATCH] = record;
        self.held += 1;
        if self.held == BATCH { self.send() } else { Ok(()) }
    }

    /// Adds the record that was just ended in [`built`](Self::built), made from the row at `position`.
    #[inline]
    pub fn push_built(&mut self, position: usize) -> Result<()> {
        self.places.push((self.held, position));
        self.held += 1;
        if self.held == BATCH || self.built.is_full() { self.send() } else { Ok(()) }
    }

    /// Adds the records of `batch`, given the position of the row that each was made from.
    pub fn push_columns(&mut self, batch: &ColumnBatch, position_of: &dyn Fn(usize) -> usize) -> Result<()> {
        if self.held > 0 {
            self.send()?;
        }
        self.sent += batch.rows;
        self.sink.write_columns(batch).map_err(|error| self.text.locate(error, position_of))
    }

    /// Sends the rest, and returns how many records there were in all.
    pub fn finish(mut self) -> Result<usize> {
        if self.held > 0 {
            self.send()?;
        }
        Ok(self.sent)
    }

    #[inline(never)]
    fn send(&mut self) -> Result<()> {
        let borrowed = &self.records[..std::mem::take(&mut self.held)];
        self.sent += borrowed.len();
        let sent = if self.places.is_empty() {
            self.sink.write(borrowed)
        } else {
            let mut all = borrowed.to_vec();
            self.places.iter().zip(self.built.iter()).for_each(|(&(index, _), record)| all[index] = record);
            self.sink.write(&all)
        };
        let position_of = |index: usize| match self.places.iter().find(|place| place.0 == index) {
            Some(&(_, position)) => position,
            // A constant lies outside the text, and so counts as its end.
            None => self.text.position_of(borrowed[index].key).min(self.text.position_of(borrowed[index].value)),
        };
        sent.map_err(|error| self.text.locate(error, position_of))?;
        self.built.clear();
        self.places.clear();
        Ok(())
    }
}
