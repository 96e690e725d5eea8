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
use crate::os::{HUGE_PAGE, LEAST_MAPPED, footprint, limits, lock};

pub struct Run {
    pub store: Store,
    /// The partitions that have records, in order.
    pub segments: Vec<Segment>,
    pub largest_page: usize,
}

pub enum Store {
    /// In several blocks of whole pages, so that a last merge can free them as it goes.
    Memory(Vec<Block>),
    Disk(ScratchFile),
}

pub struct Block {
    /// Its offset in the run.
    pub start: u64,
    pub bytes: Arc<Vec<u8>>,
}

pub struct Segment {
    pub partition: u32,
    pub bytes: Range<u64>,
    pub records: u64,
}

impl Block {
    /// Reads the page at `offset` of the run, and returns the offset of the next.
    pub fn read(&self, offset: u64, pages: &mut impl Extend<Slice>) -> u64 {
        let (slice, next) = Slice::of_page(self.bytes.clone(), (offset - self.start) as usize);
        pages.extend([slice]);
        self.start + next as u64
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Run {
    fn blocks(&self) -> &[Block] {
        if let Store::Memory(blocks) = &self.store { blocks } else { &[] }
    }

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
            Store::Memory(blocks) => blocks[blocks.partition_point(|block| block.start <= unread.bytes.start) - 1]
                .read(unread.bytes.start, pages),
            Store::Disk(ScratchFile { path, .. }) => {
                unread.bytes.start + whole_pages(unread.peek(path).about(path.display())?, pages) as u64
            }
        };
        Ok(())
    }
}

/// The blocks of a run that is being written.
pub struct BlockWriter<'a> {
    full: Vec<Block>,
    pub last: Vec<u8>,
    /// No run is longer, unless it has many repeats.
    most_length: usize,
    block_size: usize,
    spares: &'a Spares,
}

impl<'a> BlockWriter<'a> {
    pub fn new(most_length: usize, usual_frame: usize, spares: &'a Spares) -> Self {
        // Long frames would overrun most blocks, and leave the huge page after each nearly empty.
        let block_size = if usual_frame > PAGE_SIZE / 32 { usize::MAX } else { HUGE_PAGE };
        Self { full: Vec::new(), last: spares.take(most_length.min(block_size)), most_length, block_size, spares }
    }

    pub fn length(&self) -> u64 {
        self.full.last().map_or(0, Block::end) + self.last.len() as u64
    }

    /// Between two pages, starts a new block if the next page may not fit.
    #[inline]
    pub fn make_room(&mut self) {
        if self.last.len() + 2 * PAGE_SIZE > self.block_size {
            let room = self.most_length.saturating_sub(self.length() as usize).min(self.block_size);
            self.end_block(self.spares.take(room));
        }
    }

    fn end_block(&mut self, next: Vec<u8>) {
        self.last.shrink_to(self.block_size);
        let start = self.length() - self.last.len() as u64;
        self.full.push(Block { start, bytes: Arc::new(std::mem::replace(&mut self.last, next)) });
    }

    pub fn into_store(mut self) -> Store {
        if !self.last.is_empty() {
            self.end_block(Vec::new());
        }
        Store::Memory(self.full)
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
    let pages = |run: &Run| run.blocks().iter().map(|block| footprint(block.bytes.capacity())).sum::<usize>();
    runs.iter().map(|run| pages(run) + size_of_val(&run.segments[..])).sum()
}

/// The memory of the runs that were spilled last. The next runs take it, as fresh memory is slow to touch.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    pub fn keep(&self, runs: Vec<Run>) {
        let blocks =
            runs.into_iter().flat_map(|run| if let Store::Memory(blocks) = run.store { blocks } else { Vec::new() });
        let memory = blocks.filter_map(|block| Arc::into_inner(block.bytes));
        // The allocator reuses small blocks itself, and to resize them would leave holes in its heap.
        *lock(&self.0) = memory.filter(|bytes| bytes.capacity() >= LEAST_MAPPED).collect();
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
        let block = |size| Block { start: 0, bytes: Arc::new(vec![1; size]) };
        let run = |size| Run { store: Store::Memory(vec![block(size)]), segments: Vec::new(), largest_page: 0 };
        let spares = Spares::default();
        spares.keep([600, 9000, 600, 100, 600, 600].map(|kib| run(kib << 10)).into());
        for (kib, left) in [(600, 4), (900, 2), (10, 1), (700, 0), (700, 0)] {
            let bytes = spares.take(kib << 10);
            assert_eq!((bytes.len(), bytes.capacity(), lock(&spares.0).len()), (0, kib << 10, left));
        }
    }
}
