//! Merges sorted runs, a key range at a time and on any number of threads.

use std::sync::{Mutex, MutexGuard, OnceLock};

use super::Shuffle;
use super::key_range::{Index, KeyRange};
use super::read_ahead::ReadAhead;
use super::run::Run;
use super::window::Windows;
use super::wrap::{Packing, unwrap};
use crate::error::{Error, Result, quoted};
use crate::os::lock;
use crate::record::large::{Gate, GateGuard};
use crate::record::{BATCH, Context, Reader, Record, Repeated, Sink, Source};

/// Sorted records, as a [`Source`].
pub struct Merge<'a> {
    windows: Mutex<Windows<'a>>,
    largest_piece: usize,
    packing: Packing,
    unique: bool,
    whole_groups: bool,
    context: Context,
    gate: Option<&'a Gate>,
    /// Taken with the first key range, and kept until the merge is dropped.
    entered: OnceLock<GateGuard<'a>>,
}

impl Shuffle {
    /// Merges sources that are each in order already; where one is not, as if it were.
    pub fn merge<'a>(&self, sources: &'a [&'a dyn Source]) -> Merge<'a> {
        Merge::new(Windows::of_sources(sources, self), Packing::Wrapped, self)
    }
}

impl<'a> Merge<'a> {
    pub(super) fn new(windows: Windows<'a>, packing: Packing, shuffle: &Shuffle) -> Self {
        let (windows, largest_piece) = (Mutex::new(windows), shuffle.largest_piece());
        Self {
            windows,
            largest_piece,
            packing,
            unique: false,
            whole_groups: false,
            context: shuffle.context.clone(),
            gate: None,
            entered: OnceLock::new(),
        }
    }

    pub(super) fn of_runs(runs: &'a [Run], partition: u32, packing: Packing, shuffle: &Shuffle) -> Self {
        Self::new(Windows::of_runs(runs, partition, shuffle), packing, shuffle)
    }

    pub(super) fn behind(self, gate: Option<&'a Gate>) -> Self {
        Self { gate, ..self }
    }

    /// Puts records that tie in one stretch, however many there are.
    pub fn whole_groups(self) -> Self {
        Self { whole_groups: true, ..self }
    }

    /// Gives only the first of records that tie.
    pub fn unique(self) -> Self {
        Self { unique: true, ..self.whole_groups() }
    }

    /// Reports progress to, and can be cancelled through, another context than the shuffle's.
    pub fn watched_by(self, context: &Context) -> Self {
        Self { context: context.clone(), ..self }
    }
}

impl Source for Merge<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(MergeReader {
            merge: self,
            key_range: KeyRange::default(),
            size: 0,
            held: None,
            read_ahead: ReadAhead::default(),
            index: Index::default(),
            last_key: None,
        })
    }
}

struct MergeReader<'m, 'a> {
    merge: &'m Merge<'a>,
    key_range: KeyRange,
    size: usize,
    /// Kept locked while a group goes on past the key range, so that this reader gets the rest too,
    /// and while the key range has a large record, so that no other thread loads one.
    held: Option<MutexGuard<'m, Windows<'a>>>,
    read_ahead: ReadAhead<'a>,
    index: Index,
    /// For `unique`: the sort key of the last record given.
    last_key: Option<Vec<u8>>,
}

impl Reader for MergeReader<'_, '_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let mut windows = self.held.take().unwrap_or_else(|| lock(&self.merge.windows));
        self.merge.context.tick()?;
        if let Some(gate) = self.merge.gate.filter(|_| self.merge.entered.get().is_none()) {
            let _ = self.merge.entered.set(gate.enter(&self.merge.context)?);
        }
        self.size = size;
        let found = windows.next(size, &mut self.key_range)?;
        self.read_ahead = windows.take_read_ahead();
        self.held = (self.group_goes_on() || self.key_range.is_large).then_some(windows);
        Ok(found)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.read_ahead.read();
        self.emit_piece(sink).inspect_err(|_| self.held = None)?;
        while self.group_goes_on() && self.claim(self.size)? {
            self.emit_piece(sink).inspect_err(|_| self.held = None)?;
        }
        self.key_range.slices.clear();
        self.held = None;
        self.index.shrink_for(self.merge.largest_piece);
        Ok(())
    }
}

impl MergeReader<'_, '_> {
    fn group_goes_on(&self) -> bool {
        self.merge.whole_groups && self.key_range.key_goes_on
    }

    fn emit_piece(&mut self, sink: &mut dyn Sink) -> Result<()> {
        // There are counts only up to the last record that repeats.
        let (mut batch, mut counts) = (Vec::with_capacity(BATCH), Vec::new());
        let mut send = |batch: &mut Vec<Record>, counts: &mut Vec<usize>| {
            if self.merge.unique {
                counts.clear();
                drop_ties(batch, &mut self.last_key, self.merge.packing);
            }
            if self.merge.packing.is_wrapped() {
                batch.iter_mut().for_each(|record| *record = unwrap(*record).0);
            }
            let sent = if !counts.is_empty() {
                counts.resize(batch.len(), 1);
                sink.write_repeated(Repeated { records: batch, counts })
            } else if !batch.is_empty() {
                sink.write(batch)
            } else {
                Ok(())
            };
            // Sorted records have no line any more, but their key still finds them.
            let sent = sent.map_err(|error| match error {
                Error::BadRecord { index, problem } => {
                    Error::Data { place: format!("key {}", quoted(batch[index].key)), problem }
                }
                other => other,
            });
            batch.clear();
            counts.clear();
            sent
        };
        self.index.visit(
            &self.key_range,
            #[inline(always)]
            |frame| {
                if frame.count > 1 {
                    counts.resize(batch.len(), 1);
                    counts.push(frame.count);
                }
                batch.push(frame.record);
                if batch.len() == BATCH { send(&mut batch, &mut counts) } else { Ok(()) }
            },
        )?;
        send(&mut batch, &mut counts)
    }
}

fn drop_ties(batch: &mut Vec<Record>, last_key: &mut Option<Vec<u8>>, packing: Packing) {
    let mut previous = last_key.as_deref();
    batch
        .retain(|record| previous.replace(record.key) != Some(record.key) || packing.is_wrapped() && unwrap(*record).1);
    if let Some(last) = batch.last() {
        last.key.clone_into(last_key.get_or_insert_default());
    }
}
