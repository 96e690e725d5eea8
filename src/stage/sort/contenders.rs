//! The rows of a table that `--head` may keep.
//!
//! Most rows that are among the best when they come are overtaken later. So each thread holds them back, and looks at them
//! again at the end. They then reach the sort out of order, and each has its place in the input in its key.

use std::sync::atomic::{AtomicU64, Ordering};

use itertools::Itertools;

use super::cutoffs::{Cutoffs, Rule, Standing};
use crate::error::Result;
use crate::record::columns::ColumnBatch;
use crate::record::stored_columns::StoredBatches;
use crate::record::{Reader, Record, Sink, Source};

/// Rises with the rows of the input: the number of a stretch, and below it a count within that.
pub type Place = u128;

/// Writes records with their keys encoded. The first has the given place, and the others follow it.
pub type Encode<'a> = dyn Fn(&[Record], Place, &mut dyn Sink) -> Result<()> + Sync + 'a;

pub struct Contenders<'a> {
    rows: Box<dyn Source + 'a>,
    rule: Rule<'a>,
    encode: Box<Encode<'a>>,
    stretches: AtomicU64,
}

impl<'a> Contenders<'a> {
    pub fn new(rows: Box<dyn Source + 'a>, rule: Rule<'a>, encode: Box<Encode<'a>>) -> Self {
        Self { rows, rule, encode, stretches: AtomicU64::new(0) }
    }
}

impl Source for Contenders<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        self.reader_with_leeway(0)
    }

    fn reader_with_leeway(&self, leeway: u64) -> Box<dyn Reader + '_> {
        let contest = Contest { source: self, cutoffs: Cutoffs::new(self.rule), held: Held::default(), next_place: 0 };
        Box::new(ContestReader { rows: Some(self.rows.reader_with_leeway(leeway)), contest })
    }
}

struct ContestReader<'a> {
    /// `None` after the last stretch.
    rows: Option<Box<dyn Reader + 'a>>,
    contest: Contest<'a>,
}

impl Reader for ContestReader<'_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let Some(rows) = &mut self.rows else { return Ok(false) };
        if !rows.claim(size)? {
            self.rows = None;
            return Ok(!self.contest.held.standings.is_empty());
        }
        self.contest.next_place = Place::from(self.contest.source.stretches.fetch_add(1, Ordering::Relaxed)) << 64;
        Ok(true)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        match &mut self.rows {
            Some(rows) => rows.emit(&mut Entering { contest: &mut self.contest, sink }),
            None => self.contest.release(sink),
        }
    }
}

/// What one thread has seen.
struct Contest<'a> {
    source: &'a Contenders<'a>,
    cutoffs: Cutoffs<'a>,
    held: Held,
    next_place: Place,
}

#[derive(Default)]
struct Held {
    batches: StoredBatches,
    /// For the first row of each batch.
    places: Vec<Place>,
    /// For each row.
    standings: Vec<Standing>,
}

impl Contest<'_> {
    fn take_places(&mut self, count: usize) -> Place {
        self.next_place += count as Place;
        self.next_place - count as Place
    }

    /// Sends on the held rows that are still in.
    fn release(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Held { batches, places, standings } = std::mem::take(&mut self.held);
        let mut standings = &standings[..];
        for (batch, mut place) in batches.iter().zip_eq(places) {
            let own;
            (own, standings) = standings.split_at(batch.rows());
            batch.write_only(&self.cutoffs.remaining(own), |records| {
                (self.source.encode)(records, place, sink).inspect(|()| place += records.len() as Place)
            })?;
        }
        Ok(())
    }
}

struct Entering<'s, 'a> {
    contest: &'s mut Contest<'a>,
    sink: &'s mut dyn Sink,
}

impl Sink for Entering<'_, '_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let place = self.contest.take_places(records.len());
        (self.contest.source.encode)(records, place, self.sink)
    }

    fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
        let contest = &mut *self.contest;
        let rows = contest.cutoffs.enter(batch, &mut contest.held.standings);
        if !rows.is_empty() {
            let place = contest.take_places(rows.len());
            contest.held.places.push(place);
            contest.held.batches.push(batch, &rows);
        }
        let Held { batches, places, standings } = &contest.held;
        let held = batches.size() + size_of_val(&places[..]) + size_of_val(&standings[..]);
        let rule = contest.source.rule;
        if held > rule.memory || contest.cutoffs.is_full() {
            contest.release(self.sink)?;
        }
        if contest.cutoffs.is_full() {
            contest.cutoffs = Cutoffs::new(rule);
        }
        Ok(())
    }
}
