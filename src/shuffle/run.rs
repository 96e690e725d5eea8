//! A sorted run: pages of records, partition after partition.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use super::page::{self, HEADER_SIZE, PAGE_SIZE, Slice};
use crate::error::{About, Result};
use crate::io::scratch::ScratchFile;
use crate::os::{LEAST_MAPPED, footprint, limits, lock};

pub struct Run {
    pub store: Store,
    /// The partitions that have records, in order.
    pub segments: Vec<Segment>,
    pub largest_page: usize,
}

pub enum Store {
    Memory(Arc<Vec<u8>>),
    Disk(ScratchFile),
}

pub struct Segment {
    pub partition: u32,
    pub bytes: Range<u64>,
    pub records: u64,
}

impl Run {
    pub fn segment(&self, partition: u32) -> Option<&Segment> {
        self.segments
            .binary_search_by_key(&partition, |segment| segment.partition)
            .ok()
            .map(|index| &self.segments[index])
    }

    pub fn size(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.bytes.end)
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(self.store, Store::Disk(_))
    }

    /// The memory that merging this run takes.
    pub fn merging_size(&self) -> usize {
        if self.is_on_disk() { self.largest_page.max(2 * PAGE_SIZE) } else { PAGE_SIZE / 8 }
    }

    /// Reads one or more pages from the start of `unread`, and moves that start past them.
    pub fn read(&self, unread: &mut Unread, pages: &mut impl Extend<Slice>) -> Result<()> {
        unread.bytes.start = match &self.store {
            Store::Memory(bytes) => {
                let (slice, next) = Slice::of_page(bytes.clone(), unread.bytes.start as usize);
                pages.extend([slice]);
                next as u64
            }
            Store::Disk(ScratchFile { path, .. }) => {
                unread.bytes.start + whole_pages(unread.peek(path).about(path.display())?, pages) as u64
            }
        };
        Ok(())
    }
}

/// The rest of a segment.
pub struct Unread {
    pub bytes: Range<u64>,
    /// Kept between reads only if it can be spared, so that any number of runs can be merged.
    file: Option<File>,
}

impl Unread {
    pub fn of(segment: &Segment) -> Self {
        Self { bytes: segment.bytes.clone(), file: None }
    }

    /// The next bytes, with at least one whole page.
    fn peek(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.file.take().map_or_else(|| File::open(path), Ok)?;
        let mut bytes = Vec::new();
        let length = (self.bytes.end - self.bytes.start).min(2 * PAGE_SIZE as u64 + 2048) as usize;
        read_up_to(length, &file, self.bytes.start, &mut bytes)?;
        read_up_to(page::length(&bytes), &file, self.bytes.start, &mut bytes)?;
        self.file = Some(file).filter(limits::can_spare);
        Ok(bytes)
    }
}

/// Fills `bytes`, which are those from `start` in `file`, to `length`. Unlike `read_exact_at`, it zeroes nothing first.
fn read_up_to(length: usize, file: &File, start: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.reserve_exact(length.saturating_sub(bytes.len()));
    while let filled = bytes.len()
        && filled < length
    {
        if retry_on_intr(|| pread(file, spare_capacity(bytes), start + filled as u64))? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        bytes.truncate(length);
    }
    Ok(())
}

/// What `runs` hold of one partition.
pub fn segments_of(runs: &[Run], partition: u32) -> impl Iterator<Item = &Segment> {
    runs.iter().filter_map(move |run| run.segment(partition))
}

/// The memory that `runs` take while they wait.
pub fn resident_size(runs: &[Run]) -> usize {
    let pages = |run: &Run| if let Store::Memory(bytes) = &run.store { footprint(bytes.capacity()) } else { 0 };
    runs.iter().map(|run| pages(run) + size_of_val(&run.segments[..])).sum()
}

/// The memory of the runs that were spilled last. The next runs take it, as fresh memory is slow to touch.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    pub fn keep(&self, runs: Vec<Run>) {
        let memory = |run: Run| if let Store::Memory(bytes) = run.store { Arc::into_inner(bytes) } else { None };
        // The allocator reuses small blocks itself, and to resize them would leave holes in its heap.
        *lock(&self.0) = runs.into_iter().filter_map(memory).filter(|bytes| bytes.capacity() >= LEAST_MAPPED).collect();
    }

    /// An empty vector for `size` bytes. At least as much spare memory goes, so the total does not grow.
    pub fn take(&self, size: usize) -> Vec<u8> {
        let (mut bytes, mut gone) = (Vec::new(), 0);
        while gone < footprint(size)
            && let Some(spare) = lock(&self.0).pop()
        {
            gone += footprint(spare.capacity());
            bytes = spare;
        }
        bytes.clear();
        bytes.shrink_to(size);
        bytes.reserve_exact(size);
        bytes
    }
}

/// Adds the whole pages at the start of `bytes` to `pages`, and returns their length.
pub fn whole_pages(bytes: Vec<u8>, pages: &mut impl Extend<Slice>) -> usize {
    let (bytes, mut start) = (Arc::new(bytes), 0);
    while bytes.len() - start > HEADER_SIZE && page::length(&bytes[start..]) <= bytes.len() - start {
        let (slice, next) = Slice::of_page(bytes.clone(), start);
        pages.extend([slice]);
        start = next;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spare_memory_goes_as_fast_as_it_is_taken() {
        let run = |size| Run { store: Store::Memory(Arc::new(vec![1; size])), segments: Vec::new(), largest_page: 0 };
        let spares = Spares::default();
        spares.keep([600, 9000, 600, 100, 600, 600].map(|kib| run(kib << 10)).into());
        for (kib, left) in [(600, 4), (900, 2), (10, 1), (700, 0), (700, 0)] {
            let bytes = spares.take(kib << 10);
            assert_eq!((bytes.len(), bytes.capacity(), lock(&spares.0).len()), (0, kib << 10, left));
        }
    }
}
