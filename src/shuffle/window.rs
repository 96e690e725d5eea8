//! Cuts a merge into pieces: consecutive key ranges that threads can put in order independently.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::{Arc, Mutex};

use super::Shuffle;
use super::key_range::KeyRange;
use super::page::{PAGE_SIZE, PageBuilder, SharedKey, Slice};
use super::read_ahead::{ReadAhead, RunReader};
use super::run::{Block, Run, Store, Unread, whole_pages};
use super::wrap::Presorted;
use crate::error::Result;
use crate::os::lock;
use crate::os::simd::compare;
use crate::record::{Record, Sink, Source, large};

/// Where the pages of one sorted sequence come from.
enum Feed<'a> {
    Run(Arc<Mutex<RunReader<'a>>>),
    /// The rest of a run in memory that is not needed again, and the offset of its next page.
    Spent {
        blocks: VecDeque<Block>,
        offset: u64,
    },
    Source {
        source: &'a dyn Source,
        presorted: Box<Presorted>,
    },
}

impl Feed<'_> {
    /// Adds the next pages to `window`; none at the end.
    fn load(&mut self, window: &mut VecDeque<Slice>) -> Result<()> {
        match self {
            Self::Run(reader) => lock(reader).load(window),
            Self::Spent { blocks, offset } => {
                *offset = blocks.front().map_or(*offset, |block| block.read(*offset, window));
                blocks.pop_front_if(|block| block.end() == *offset);
                Ok(())
            }
            Self::Source { source, presorted } => {
                let mut paged = Paged::default();
                let mut reader = source.reader();
                while paged.bytes.is_empty() && reader.claim(2 * PAGE_SIZE)? {
                    reader.emit(&mut Wrapping { presorted, sink: &mut paged })?;
                }
                paged.pages.close(&mut paged.bytes);
                whole_pages(paged.bytes, window);
                Ok(())
            }
        }
    }
}

#[derive(Default)]
struct Paged {
    pages: PageBuilder,
    bytes: Vec<u8>,
}

impl Sink for Paged {
    fn write(&mut self, mut records: &[Record]) -> Result<()> {
        while !records.is_empty() {
            self.pages.fill(&mut self.bytes, &mut records);
        }
        Ok(())
    }
}

/// A [`Presorted`] in front of a sink.
pub struct Wrapping<'a> {
    pub presorted: &'a mut Presorted,
    pub sink: &'a mut dyn Sink,
}

impl Sink for Wrapping<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.presorted.wrap(records, self.sink)
    }
}

/// For each run, the records that are loaded but not yet handed out.
pub struct Windows<'a> {
    runs: Vec<(Feed<'a>, VecDeque<Slice>)>,
    /// The runs that may have more, by the last key loaded. Everything before the least is loaded.
    frontier: BinaryHeap<Reverse<(SharedKey, usize)>>,
    started: bool,
    largest_piece: usize,
    /// A page that weighs more has a large record.
    large_page: usize,
    /// `None` if nothing is read early.
    read_ahead: Option<ReadAhead<'a>>,
}

impl<'a> Windows<'a> {
    pub fn of_runs(runs: &'a [Run], partition: u32, shuffle: &Shuffle) -> Self {
        Self::of_unread(runs.iter().filter_map(|run| Some((run, Unread::of(run.segment(partition)?)))), shuffle)
    }

    /// For `runs` of one partition. Those in memory are left empty.
    pub fn spending(runs: &'a mut [Run], shuffle: &Shuffle) -> Self {
        let feed = |run: &'a mut Run| match &mut run.store {
            Store::Memory(blocks) => {
                run.segments.clear();
                Some(Feed::Spent { blocks: std::mem::take(blocks).into(), offset: 0 })
            }
            Store::Disk(_) => Some(Feed::Run(RunReader::shared(run, Unread::of(run.segment(0)?)))),
        };
        Self::new(runs.iter_mut().filter_map(feed), shuffle)
    }

    pub fn of_unread(rests: impl Iterator<Item = (&'a Run, Unread)>, shuffle: &Shuffle) -> Self {
        Self::new(rests.map(|(run, unread)| Feed::Run(RunReader::shared(run, unread))), shuffle)
    }

    pub fn of_sources(sources: &'a [&'a dyn Source], shuffle: &Shuffle) -> Self {
        let presorted = || Box::new(Presorted::new(shuffle.order.clone(), None));
        Self::new(sources.iter().map(|&source| Feed::Source { source, presorted: presorted() }), shuffle)
    }

    fn new(feeds: impl Iterator<Item = Feed<'a>>, shuffle: &Shuffle) -> Self {
        let runs: Vec<_> = feeds.map(|feed| (feed, VecDeque::new())).collect();
        Self {
            read_ahead: ReadAhead::is_worthwhile(runs.len(), shuffle).then(ReadAhead::default),
            runs,
            frontier: BinaryHeap::new(),
            started: false,
            largest_piece: shuffle.largest_piece(),
            large_page: large::allowance(shuffle.threads),
        }
    }

    /// Fills `key_range` with the next records, about `size` bytes of them; false at the end.
    pub fn next(&mut self, size: usize, key_range: &mut KeyRange) -> Result<bool> {
        key_range.slices.clear();
        key_range.runs = 0;
        key_range.key_goes_on = false;
        // A cut searches every run, so more runs need larger pieces to pay for it.
        self.load_more(size.max(self.runs.len() * PAGE_SIZE).min(self.largest_piece))?;
        self.cut(key_range);
        key_range.is_large = key_range.slices.iter().any(|slice| self.is_large(slice));
        Ok(!self.frontier.is_empty() || key_range.runs > 0)
    }

    /// What the thread that has claimed a key range should read, once it has let go of these windows.
    pub fn take_read_ahead(&mut self) -> ReadAhead<'a> {
        self.read_ahead.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn is_large(&self, slice: &Slice) -> bool {
        slice.frames().len() > self.large_page
    }

    /// Moves the frontier on by about `size` bytes. A run hands out a large record before it loads another.
    fn load_more(&mut self, size: usize) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            (0..self.runs.len()).try_for_each(|run| self.load(run).map(drop))?;
        }
        let mut loaded = 0;
        while loaded < size
            && let Some(&Reverse((_, run))) = self.frontier.peek()
            && !self.runs[run].1.back().is_some_and(|slice| self.is_large(slice))
        {
            self.frontier.pop();
            loaded += self.load(run)?;
        }
        Ok(())
    }

    /// Moves to `key_range` the records that nothing which is still to be loaded can precede.
    fn cut(&mut self, key_range: &mut KeyRange) {
        let Some(Reverse((bound, bounding_run))) = self.frontier.peek() else {
            return self.runs.iter_mut().for_each(|(_, window)| key_range.take(window, |_| true));
        };
        let bound = bound.get();
        self.runs.iter_mut().for_each(|(_, window)| key_range.take(window, |key| compare(key, bound).is_lt()));
        if key_range.runs == 0 {
            // One key fills the key range. Later runs keep theirs until the bounding run has no more of it.
            key_range.key_goes_on = true;
            self.runs[..=*bounding_run].iter_mut().for_each(|(_, window)| key_range.take(window, |key| key == bound));
        }
    }

    /// Loads more of a run and returns how many bytes.
    fn load(&mut self, run: usize) -> Result<usize> {
        let (feed, window) = &mut self.runs[run];
        let held = window.len();
        feed.load(window)?;
        if let (Feed::Run(reader), Some(read_ahead)) = (feed, &mut self.read_ahead) {
            read_ahead.0.push(reader.clone());
        }
        if let Some(last) = window.range(held..).next_back() {
            self.frontier.push(Reverse((last.shared_last_key(), run)));
        }
        Ok(window.range(held..).map(Slice::weight).sum())
    }
}

impl KeyRange {
    /// Moves the `wanted` records, which come first, out of one run's window.
    fn take(&mut self, window: &mut VecDeque<Slice>, wanted: impl Fn(&[u8]) -> bool) {
        let held = self.slices.len();
        while let Some(slice) = window.pop_front_if(|slice| wanted(slice.last_key())) {
            self.slices.push(slice);
        }
        if let Some(slice) = window.front_mut()
            && wanted(slice.first_key())
        {
            self.slices.push(slice.take_front(&wanted));
        }
        self.runs += usize::from(self.slices.len() > held);
    }
}
