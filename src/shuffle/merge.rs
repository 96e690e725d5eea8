//! Merges sorted runs, a key range at a time and on any number of threads.
//!
//! A range is small enough to stay in cache, so the radix kernel puts it in order faster than a
//! tournament would, however many runs there are and however long their keys' shared prefixes.

use std::sync::{Mutex, MutexGuard};

use itertools::Itertools;

use super::entry::Entry;
use super::kernel::{Kernel, Keys, shared_length};
use super::page::{PAGE_SIZE, Slice};
use super::run::Run;
use super::window::{Feed, Piece, Windows};
use super::wrap::{Presorted, unwrap};
use super::{Shuffle, frame};
use crate::error::{Error, Result, quoted};
use crate::os::lock;
use crate::os::simd::prefetch;
use crate::record::{BATCH, Context, Reader, Record, Sink, Source};

/// Sorted records, as a [`Source`].
pub struct Merge<'a> {
    windows: Mutex<Windows<'a>>,
    largest_piece: usize,
    unwrap: bool,
    unique: bool,
    whole_groups: bool,
    context: Context,
}

impl Shuffle {
    /// Merges sources that are each in order already; where one is not, as if it were.
    pub fn merge<'a>(&self, sources: &'a [&'a dyn Source]) -> Merge<'a> {
        let presorted = || Box::new(Presorted::new(self.order.clone(), None));
        Merge::new(sources.iter().map(|&source| Feed::Source { source, presorted: presorted() }), true, self)
    }
}

impl<'a> Merge<'a> {
    fn new(feeds: impl Iterator<Item = Feed<'a>>, unwrap: bool, shuffle: &Shuffle) -> Self {
        // A piece, its index and its output take what a sort buffer and its input did.
        let largest_piece = shuffle.largest_buffer() / 2;
        let windows = Mutex::new(Windows::new(feeds, largest_piece));
        Self { windows, largest_piece, unwrap, unique: false, whole_groups: false, context: shuffle.context.clone() }
    }

    pub(super) fn of_runs(runs: &'a [Run], partition: u32, unwrap: bool, shuffle: &Shuffle) -> Self {
        let feed = |run: &'a Run| Some(Feed::Run { run, unread: run.segment(partition)?.bytes.clone() });
        Self::new(runs.iter().filter_map(feed), unwrap, shuffle)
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
            piece: Piece::default(),
            size: 0,
            held: None,
            index: Index::default(),
            last_key: None,
        })
    }
}

struct MergeReader<'m, 'a> {
    merge: &'m Merge<'a>,
    piece: Piece,
    size: usize,
    /// Kept locked while a group goes on past the piece, so that this reader gets the rest too.
    held: Option<MutexGuard<'m, Windows<'a>>>,
    index: Index,
    /// For `unique`: the sort key of the last record given.
    last_key: Option<Vec<u8>>,
}

impl Reader for MergeReader<'_, '_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let mut windows = self.held.take().unwrap_or_else(|| lock(&self.merge.windows));
        self.merge.context.tick()?;
        self.size = size;
        let found = windows.next(size, &mut self.piece)?;
        self.held = (self.merge.whole_groups && self.piece.key_goes_on).then_some(windows);
        Ok(found)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.emit_piece(sink).inspect_err(|_| self.held = None)?;
        while self.held.is_some() && self.claim(self.size)? {
            self.emit_piece(sink).inspect_err(|_| self.held = None)?;
        }
        // Now and then a piece takes a page from every run. Not every thread may keep room for that.
        if size_of_val(&self.index.entries[..]) > 2 * self.merge.largest_piece.max(1 << 19) {
            self.index = Index::default();
        }
        Ok(())
    }
}

impl MergeReader<'_, '_> {
    fn emit_piece<'p>(&'p mut self, sink: &mut dyn Sink) -> Result<()> {
        let frames = self.piece.slices.iter().map(Slice::frames).collect_vec();
        let mut batch = Vec::with_capacity(BATCH);
        let mut send = |batch: &mut Vec<Record>| {
            if self.merge.unique {
                drop_ties(batch, &mut self.last_key, self.merge.unwrap);
            }
            if self.merge.unwrap {
                batch.iter_mut().for_each(|record| *record = unwrap(*record).0);
            }
            let sent = if batch.is_empty() { Ok(()) } else { sink.write(batch) };
            // Sorted records have no line any more, but their key still finds them.
            let sent = sent.map_err(|error| match error {
                Error::BadRecord { index, problem } => {
                    Error::Data { place: format!("key {}", quoted(batch[index].key)), problem }
                }
                other => other,
            });
            batch.clear();
            sent
        };
        // Adds the first of `frames`, and then all the others or those that tie with it.
        let mut add = |mut frames: &'p [u8], all: bool| loop {
            let frame = frame::read(frames);
            batch.push(frame.record);
            if batch.len() == BATCH {
                send(&mut batch)?;
            }
            frames = &frames[frame.bytes.len()..];
            if !(all | frame.ties_next) || frames.is_empty() {
                return Ok::<_, Error>(());
            }
        };
        if self.piece.runs == 1 || self.piece.key_goes_on {
            frames.iter().try_for_each(|frames| add(frames, true))?;
        } else {
            let entries = self.index.sort(&self.piece.slices, &frames);
            let usual_length = frames.iter().map(|frames| frames.len()).sum::<usize>() / entries.len().max(1);
            for (index, &entry) in entries.iter().enumerate() {
                if let Some(&ahead) = entries.get(index + 16) {
                    frames.prefetch_frame(ahead, usual_length);
                }
                add(locate(&frames, entry), false)?;
            }
        }
        send(&mut batch)
    }
}

/// In a piece, an entry's place is the number of a slice and an offset into its frames.
#[inline(always)]
fn locate<'a>(frames: &[&'a [u8]], entry: Entry) -> &'a [u8] {
    &frames[entry.place() as usize / PAGE_SIZE][entry.place() as usize % PAGE_SIZE..]
}

impl Keys for [&[u8]] {
    #[inline(always)]
    fn frames_from(&self, entry: Entry) -> &[u8] {
        locate(self, entry)
    }
}

/// Working space for putting pieces in order.
#[derive(Default)]
struct Index {
    entries: Vec<Entry>,
    kernel: Kernel,
}

impl Index {
    /// Sorts an entry for each record of `slices`, but for those known to tie with the one before.
    fn sort(&mut self, slices: &[Slice], frames: &[&[u8]]) -> &[Entry] {
        // What the first and last keys of all slices share, every key does.
        let bounds = slices.iter().flat_map(|slice| [slice.first_key(), slice.last_key()]);
        let shared = bounds.reduce(|shared, key| &shared[..shared_length(shared, key)]).map_or(0, <[u8]>::len);
        assert!(slices.len() * PAGE_SIZE <= u32::MAX as usize, "a piece has too many slices");
        let mut count = 0;
        for (number, (slice, &bytes)) in slices.iter().zip(frames).enumerate() {
            self.entries.resize(self.entries.len().max(count + slice.most_records()), Entry::default());
            let (entries, mut offset, mut is_tied) = (&mut self.entries[..], 0, false);
            let next = frames.get(number + 1).unwrap_or(&bytes);
            while offset < bytes.len() {
                let ahead = offset + 3072;
                prefetch(match ahead.checked_sub(bytes.len()) {
                    None => bytes.as_ptr().wrapping_add(ahead),
                    Some(beyond) => next.as_ptr().wrapping_add(beyond),
                });
                // Each record is entered, and overwritten if it ties; that needs no branch.
                let frame = frame::read(&bytes[offset..]);
                entries[count] = Entry::new(&frame.record.key[shared..], (number * PAGE_SIZE + offset) as u32);
                count += usize::from(!is_tied);
                (offset, is_tied) = (offset + frame.bytes.len(), frame.ties_next);
            }
        }
        self.kernel.sort(&mut self.entries[..count], shared, frames);
        &self.entries[..count]
    }
}

fn drop_ties(batch: &mut Vec<Record>, last_key: &mut Option<Vec<u8>>, wrapped: bool) {
    let mut previous = last_key.as_deref();
    batch.retain(|record| previous.replace(record.key) != Some(record.key) || wrapped && unwrap(*record).1);
    if let Some(last) = batch.last() {
        last.key.clone_into(last_key.get_or_insert_default());
    }
}
