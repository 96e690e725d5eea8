//! The sort buffer: records in arrival order, and an index that is sorted in their place.

use super::entry::Entry;
use super::kernel::{Kernel, Keys};
use super::page::{self, Copier, MOST_REPEATS, PAGE_SIZE};
use super::repeats::{Repeats, Take};
use super::run::{BlockWriter, Run, Segment, Spares};
use super::{Shuffle, frame, wrap};
use crate::error::{Error, Result};
use crate::record::{Record, large};

pub struct SortBuffer {
    shuffle: Shuffle,
    /// A frame for each record, whose key is the sort key.
    arena: Vec<u8>,
    /// Each entry's place is its record's offset in the arena.
    index: Vec<Entry>,
    /// Each record's partition, if there are several.
    partitions: Vec<u32>,
    /// Unused under an order of its own, where keys that differ may tie.
    repeats: Repeats,
    kernel: Kernel,
    spares: Spares,
}

impl SortBuffer {
    pub fn new(shuffle: &Shuffle, spares: &Spares) -> Self {
        Self {
            shuffle: shuffle.clone(),
            arena: Vec::new(),
            index: Vec::new(),
            partitions: Vec::new(),
            repeats: Repeats::default(),
            kernel: Kernel::default(),
            spares: spares.clone(),
        }
    }

    /// The memory needed to sort what is here.
    pub fn size(&self) -> usize {
        self.arena.len() + (2 * size_of::<Entry>() + 8) * self.index.len() + self.repeats.size()
    }

    pub fn counts_repeats(&self) -> bool {
        !self.repeats.is_empty()
    }

    /// The counter of repeats, and what enters the records that it gives out.
    fn counter(&mut self) -> (&mut Repeats, impl Take) {
        let Self { shuffle, arena, index, partitions, repeats, .. } = self;
        let enter = |record: Record, mut count: usize| {
            // What a frame stands for stays about as short as a page.
            let most = MOST_REPEATS.min(PAGE_SIZE >> (record.key.len() + record.value.len()).bit_width()).max(1);
            while count > 0 {
                if shuffle.partitions > 1 {
                    partitions.push(shuffle.partitioner.partition(record.key, shuffle.partitions));
                }
                index.push(Entry::new(record.key, arena.len() as u32));
                frame::push_repeated(arena, record, count.min(most));
                count = count.saturating_sub(most);
            }
        };
        (repeats, enter)
    }

    pub fn add(&mut self, mut records: &[Record]) -> Result<()> {
        if self.shuffle.order.is_none() {
            let (repeats, enter) = self.counter();
            records = repeats.count(records, enter);
        }
        let Shuffle { order, partitioner, partitions, .. } = &self.shuffle;
        if *partitions > 1 {
            self.partitions.extend(records.iter().map(|record| partitioner.partition(record.key, *partitions)));
        }
        // A local vector keeps its length in a register.
        let mut arena = std::mem::take(&mut self.arena);
        match order {
            None => self.index.extend(records.iter().map(|record| {
                let place = arena.len() as u32;
                frame::push(&mut arena, *record, false);
                Entry::new(record.key, place)
            })),
            Some(order) => self.index.extend(records.iter().map(|&record| {
                let place = arena.len();
                frame::build(&mut arena, |out| {
                    order.encode(record.key, out);
                    let key_end = out.len();
                    wrap::append_value(out, record, false);
                    key_end
                });
                Entry::new(frame::read(&arena[place..]).record.key, place as u32)
            })),
        }
        self.arena = arena;
        if self.arena.len() > u32::MAX as usize - PAGE_SIZE {
            return Err(Error::Failed("a record and its sort key together are longer than 4 GiB".to_owned()));
        }
        Ok(())
    }

    /// Empties the buffer into a run in memory, if it has any records.
    pub fn sort(&mut self) -> Option<Run> {
        let (repeats, enter) = self.counter();
        repeats.give_all(&mut { enter });
        if self.index.is_empty() {
            return None;
        }
        let shares = self.separate_partitions();
        let (arena, usual_length) = (&self.arena[..], self.arena.len() / self.index.len());
        let mut blocks = BlockWriter::new(page::most_length(arena.len(), shares.len()), usual_length, &self.spares);
        let (mut largest_page, mut segments, mut rest) = (0, Vec::new(), &mut self.index[..]);
        for (partition, frames) in shares {
            let entries = rest.split_off_mut(..frames)?;
            self.kernel.sort(entries, 0, arena);
            let start = blocks.length();
            let (mut copier, mut records) = (Copier::default(), 0);
            for (index, &entry) in entries.iter().enumerate() {
                if let Some(&ahead) = entries.get(index + 24) {
                    arena.prefetch_frame(ahead, usual_length);
                }
                let frame = arena.frame(entry);
                records += frame.count;
                copier.push(&mut blocks.last, frame);
                if !copier.is_open() {
                    blocks.make_room();
                }
            }
            largest_page = largest_page.max(copier.finish(&mut blocks.last));
            segments.push(Segment { partition, bytes: start..blocks.length(), records: records as u64 });
            blocks.make_room();
        }
        let store = blocks.into_store();
        if self.arena.len().max(size_of_val(&self.index[..]))
            > self.shuffle.largest_buffer() + large::allowance(self.shuffle.threads)
        {
            *self = Self::new(&self.shuffle, &self.spares);
        }
        self.arena.clear();
        self.index.clear();
        self.partitions.clear();
        Some(Run { store, segments, largest_page })
    }

    /// Orders the index by partition, and lists the partitions that have frames with their number.
    fn separate_partitions(&mut self) -> Vec<(u32, usize)> {
        if self.partitions.is_empty() {
            return vec![(0, self.index.len())];
        }
        let count = self.shuffle.partitions as usize;
        let ends = self.kernel.radix.distribute(&mut self.index, count, |index, _| self.partitions[index] as usize);
        let starts = std::iter::once(&0).chain(ends);
        (0..)
            .zip(starts.zip(ends).map(|(start, end)| (end - start) as usize))
            .filter(|&(_, records)| records > 0)
            .collect()
    }
}

impl Keys for [u8] {
    #[inline(always)]
    fn frames_from(&self, entry: Entry) -> &[u8] {
        &self[entry.place() as usize..]
    }
}
