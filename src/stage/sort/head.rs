//! `--head`: the first records, of all or of each group, and how to avoid sorting the others.

use std::sync::Mutex;

use itertools::Itertools;

use crate::error::Result;
use crate::os::lock;
use crate::os::simd::{append, compare};
use crate::record::{BATCH, Record, Records, Sink, Source, Turn, relay};
use crate::shuffle::{Front, Shuffle, Sorted, TieOrder};

/// Whether records belong to groups, which their keys are sorted by first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    None,
    /// A key ends with the cells of its group and their length. Keys that tie before that have the same ones.
    ByCells,
}

impl Grouping {
    #[inline]
    pub fn end_key(self, group: &[u8], key: &mut Vec<u8>) {
        if self == Self::ByCells {
            append(key, group);
            key.extend((group.len() as u32).to_le_bytes());
        }
    }

    #[inline]
    pub fn group_of(self, key: &[u8]) -> &[u8] {
        match (self, key.split_last_chunk()) {
            (Self::ByCells, Some((rest, length))) => &rest[rest.len() - u32::from_le_bytes(*length) as usize..],
            _ => &[],
        }
    }
}

/// Lets the first records of each group through, of records in sorted order.
pub struct Head {
    count: usize,
    grouping: Grouping,
    /// The last group, and how many records it has had.
    last: Mutex<(Vec<u8>, usize)>,
}

impl Head {
    pub fn new(count: usize, grouping: Grouping) -> Self {
        Self { count, grouping, last: Mutex::default() }
    }

    pub fn before<'a>(&'a self, sink: impl Sink + 'a, turn: Turn) -> impl Sink + 'a {
        relay(sink, move |records, sink| turn.wait().and_then(|()| sink.write(&self.select(records))))
    }

    fn select<'r>(&self, records: &[Record<'r>]) -> Vec<Record<'r>> {
        let (group, seen) = &mut *lock(&self.last);
        let is_wanted = |record: &&Record| {
            let own = self.grouping.group_of(record.key);
            if own != group {
                own.clone_into(group);
                *seen = 0;
            }
            *seen += 1;
            *seen <= self.count
        };
        records.iter().filter(is_wanted).copied().collect()
    }
}

/// Sorts the first `count` records of `source`, and some others that could not be ruled out in time.
pub fn sort_first(count: usize, source: &dyn Source, shuffle: &Shuffle) -> Result<Sorted> {
    let front = Shortlisting { count, memory: shuffle.memory / 8 / shuffle.threads };
    Shuffle { memory: shuffle.memory / 4 * 3, ..shuffle.clone() }.sort_through(source, TieOrder::AsInInput, &front)
}

#[derive(Clone, Copy)]
struct Shortlisting {
    count: usize,
    /// For one thread.
    memory: usize,
}

impl Front for Shortlisting {
    fn before<'s>(&'s self, sink: Box<dyn Sink + 's>) -> Box<dyn Sink + 's> {
        let to_pass = self.count.saturating_mul(4);
        Box::new(Shortlist { rule: *self, to_pass, held: Records::default(), sent: 0, cutoff: None, sink })
    }
}

/// Holds a thread's least records back until its stretch ends. A thread sees the input in order, so a record that
/// ties with the last of them is too late.
struct Shortlist<'s> {
    rule: Shortlisting,
    /// How many more records go straight on. Among the first, too few could be ruled out to pay for holding them.
    to_pass: usize,
    /// In input order. The first `sent` have gone on already, and only help to find the cutoff.
    held: Records,
    sent: usize,
    cutoff: Option<Vec<u8>>,
    sink: Box<dyn Sink + 's>,
}

impl Shortlist<'_> {
    fn shorten(&mut self) {
        let Some(last) = self.rule.count.checked_sub(1) else { return self.held.clear() };
        if self.held.len() <= last {
            return;
        }
        let mut ranked = self.held.iter().map(|record| record.key).zip(0..).collect_vec();
        self.cutoff = Some(ranked.select_nth_unstable(last).1.0.to_vec());
        let kept = ranked[..=last].iter().map(|&(_, index)| index).sorted_unstable().collect_vec();
        self.sent = kept.partition_point(|&index| index < self.sent);
        self.held = kept.into_iter().map(|index| self.held.get(index)).collect();
    }

    fn send(&mut self) -> Result<()> {
        let unsent = (self.sent..self.held.len()).map(|index| self.held.get(index)).collect_vec();
        self.sent = self.held.len();
        unsent.chunks(BATCH).try_for_each(|batch| self.sink.write(batch))
    }

    /// Whether enough has been added to pay for a look at all that is held.
    fn has_grown(&self, least: usize) -> bool {
        self.held.len().saturating_sub(self.rule.count) >= (self.rule.count / 2).max(least)
    }
}

impl Sink for Shortlist<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        if let Some(to_pass) = self.to_pass.checked_sub(records.len()) {
            self.to_pass = to_pass;
            return self.sink.write(records);
        }
        self.to_pass = 0;
        let is_candidate =
            |record: &&Record| self.cutoff.as_ref().is_none_or(|cutoff| compare(record.key, cutoff).is_lt());
        records.iter().filter(is_candidate).for_each(|&record| self.held.push(record));
        if self.has_grown(4 * BATCH) {
            self.shorten();
        }
        if self.held.size() > self.rule.memory / 2 {
            self.shorten();
            self.send()?;
            self.held.clear();
            self.sent = 0;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.has_grown(1) {
            self.shorten();
        }
        self.send().and_then(|()| self.sink.flush())
    }

    fn finish(&mut self) -> Result<()> {
        self.send().and_then(|()| self.sink.finish())
    }

    fn appetite(&self) -> usize {
        self.sink.appetite()
    }
}
