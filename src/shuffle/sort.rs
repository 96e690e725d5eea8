//! Sorting on all cores within a memory budget.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::buffer::SortBuffer;
use super::run::{Run, resident_size};
use super::spill::{Pass, Spiller};
use super::{Shuffle, Sorted};
use crate::error::Result;
use crate::os::lock;
use crate::record::{Reader, Record, Sink, Source, Turn, large, pump};

/// The share of the room for runs at which a spill starts. Collecting goes on in the rest.
const SPILL_SHARE: f64 = 0.8;
/// More runs than this are spilled as one even if they fit, as merging them would be slow.
const MOST_HELD_RUNS: usize = 1000;
/// What a record counts for where repeats have left it no bytes of its own.
const SHORT_RECORD: u64 = 12;

/// Puts a sink in front of each thread's way into a sort. `()` puts none.
pub trait Front: Sync {
    fn before<'s>(&'s self, sink: Box<dyn Sink + 's>) -> Box<dyn Sink + 's>;
}

impl Front for () {
    fn before<'s>(&'s self, sink: Box<dyn Sink + 's>) -> Box<dyn Sink + 's> {
        sink
    }
}

/// The order of records with equal keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TieOrder {
    AsInInput,
    /// Threads never wait for each other.
    Any,
}

impl Shuffle {
    /// Sorts `source`. It is spilled only if it does not fit in memory.
    pub fn sort(&self, source: &dyn Source) -> Result<Sorted> {
        self.sort_through(source, TieOrder::AsInInput, &())
    }

    /// Sorts what `front` makes of `source`.
    pub fn sort_through(&self, source: &dyn Source, ties: TieOrder, front: &dyn Front) -> Result<Sorted> {
        let stable = ties == TieOrder::AsInInput;
        let sorted = Spiller::with(self, self.packing(), |spiller| {
            let spares = spiller.spares.clone();
            let shared = Shared { shuffle: self, spiller: Mutex::new(spiller), collected: AtomicUsize::new(0) };
            let leeway = if stable { self.largest_buffer() as u64 } else { u64::MAX };
            pump(&WithLeeway { source, leeway }, self.threads, &self.context, |turn| {
                let turn = stable.then_some(turn);
                front.before(Box::new(Collector {
                    shared: &shared,
                    buffer: SortBuffer::new(self, &spares),
                    sorted: Vec::new(),
                    turn,
                }))
            })
        })?;
        self.gather(vec![sorted])
    }

    /// The most that one thread's sort buffer may take. Its block of input and the runs that it
    /// has not handed in yet take about twice as much again, and a thread of a spill as much as all three.
    pub(super) fn largest_buffer(&self) -> usize {
        (self.memory / 16 / self.threads).clamp(4 << 10, 256 << 20)
    }

    /// A piece of a merge, its index and its output take what a sort buffer and its input did.
    pub(super) fn largest_piece(&self) -> usize {
        self.largest_buffer() / 2
    }

    /// Buffers are quickest while they fit in cache, and grow so that runs do not become too many.
    pub(super) fn buffer_size(&self, collected: usize) -> usize {
        (collected / 8).clamp(4 << 20, 16 << 20).max(collected / 32).min(self.largest_buffer())
    }
}

/// A source whose sinks can run ahead of their turn.
struct WithLeeway<'a> {
    source: &'a dyn Source,
    leeway: u64,
}

impl Source for WithLeeway<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        self.source.reader_with_leeway(self.leeway)
    }
}

struct Shared<'a, 'scope, 'env> {
    shuffle: &'a Shuffle,
    spiller: Mutex<&'a mut Spiller<'scope, 'env>>,
    /// Bytes in all runs so far.
    collected: AtomicUsize,
}

impl Shared<'_, '_, '_> {
    fn buffer_size(&self) -> usize {
        self.shuffle.buffer_size(self.collected.load(Ordering::Relaxed))
    }

    fn hold(&self, run: Run) -> Result<()> {
        let Shuffle { memory, threads, .. } = *self.shuffle;
        let room = memory.saturating_sub(6 * threads * self.shuffle.largest_buffer()).max(16 << 10) as f64;
        let records: u64 = run.segments.iter().map(|segment| segment.records).sum();
        self.collected.fetch_add(run.size().max(SHORT_RECORD * records) as usize, Ordering::Relaxed);
        let mut spiller = lock(&self.spiller);
        spiller.held.push(run);
        let held = resident_size(&spiller.held) as f64;
        if held > room + large::allowance(threads) as f64 {
            // A large record has left no room in which to collect more.
            spiller.spill_and_wait(Pass::Copy)
        } else if held >= room * SPILL_SHARE || spiller.held.len() >= MOST_HELD_RUNS {
            spiller.spill(Pass::Copy)
        } else if held >= room * (1.0 - SPILL_SHARE) {
            spiller.wait()
        } else {
            Ok(())
        }
    }
}

/// One thread's way into a sort.
struct Collector<'s, 'a, 'scope, 'env> {
    shared: &'s Shared<'a, 'scope, 'env>,
    buffer: SortBuffer,
    /// Runs that wait for this stretch's turn.
    sorted: Vec<Run>,
    /// `None` if the order of ties does not matter.
    turn: Option<Turn>,
}

impl Collector<'_, '_, '_, '_> {
    fn hand_in(&mut self) -> Result<()> {
        if let Some(turn) = &self.turn
            && !self.sorted.is_empty()
        {
            turn.wait()?;
        }
        self.sorted.drain(..).try_for_each(|run| self.shared.hold(run))
    }
}

impl Sink for Collector<'_, '_, '_, '_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.buffer.add(records)?;
        if self.buffer.size() >= self.shared.buffer_size() {
            self.sorted.extend(self.buffer.sort());
            if self.turn.is_none() || resident_size(&self.sorted) >= self.shared.shuffle.largest_buffer() {
                self.hand_in()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.turn.is_some() { self.finish() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        self.sorted.extend(self.buffer.sort());
        self.hand_in()
    }

    fn appetite(&self) -> usize {
        // A stable sort makes a run of each stretch, so stretches must be long.
        let size = self.shared.buffer_size() / 2;
        if self.turn.is_some() { size } else { size.min(256 << 10) }
    }
}
