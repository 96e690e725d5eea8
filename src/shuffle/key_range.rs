//! One key range of a merge, and how it is put in order.
//!
//! A range is small enough to stay in cache, so the radix kernel orders it faster than a
//! tournament would, however many runs there are and however long their keys' shared prefixes.

use itertools::Itertools;

use super::entry::Entry;
use super::frame::{self, Frame};
use super::kernel::{Kernel, Keys, shared_length};
use super::page::{PAGE_SIZE, Slice};
use crate::error::Result;
use crate::os::simd::prefetch;

/// All the records of a key range: sorted slices, those of earlier runs first.
#[derive(Default)]
pub struct KeyRange {
    pub slices: Vec<Slice>,
    /// How many runs the slices come from.
    pub runs: usize,
    /// The key range is all one key, which the next key range may start with too.
    pub key_goes_on: bool,
    /// It has a record that is too large for several threads to hold one each.
    pub is_large: bool,
}

/// Working space for putting pieces in order.
#[derive(Default)]
pub struct Index {
    entries: Vec<Entry>,
    kernel: Kernel,
}

impl Index {
    /// Visits the frames of `key_range` in order.
    #[inline(always)]
    pub fn visit<'p>(&mut self, key_range: &'p KeyRange, mut visit: impl FnMut(Frame<'p>) -> Result<()>) -> Result<()> {
        let frames = key_range.slices.iter().map(Slice::frames).collect_vec();
        if key_range.runs == 1 || key_range.key_goes_on {
            return frames.iter().try_for_each(|frames| visit_from(frames, Extent::All, &mut visit));
        }
        let entries = self.sort(&key_range.slices, &frames);
        let usual_length = frames.iter().map(|frames| frames.len()).sum::<usize>() / entries.len().max(1);
        for (index, &entry) in entries.iter().enumerate() {
            if let Some(&ahead) = entries.get(index + 16) {
                frames.prefetch_frame(ahead, usual_length);
            }
            visit_from(locate(&frames, entry), Extent::Ties, &mut visit)?;
        }
        Ok(())
    }

    /// Now and then a key range takes a page from every run. Not every thread may keep room for that.
    pub fn shrink_for(&mut self, usual_piece: usize) {
        if size_of_val(&self.entries[..]) > 2 * usual_piece.max(1 << 19) {
            *self = Self::default();
        }
    }

    /// Sorts an entry for each record of `slices`, but for those known to tie with the one before.
    fn sort(&mut self, slices: &[Slice], frames: &[&[u8]]) -> &[Entry] {
        // What the first and last keys of all slices share, every key does.
        let bounds = slices.iter().flat_map(|slice| [slice.first_key(), slice.last_key()]);
        let shared = bounds.reduce(|shared, key| &shared[..shared_length(shared, key)]).map_or(0, <[u8]>::len);
        let least = slices.iter().map(|slice| slice.first_key().get(shared).map_or(0, |&byte| byte)).min().unwrap_or(0);
        assert!(slices.len() * PAGE_SIZE <= u32::MAX as usize, "a key_range has too many slices");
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
                entries[count] =
                    Entry::new(&frame.record.key[shared..], (number * PAGE_SIZE + offset) as u32).counted_from(least);
                count += usize::from(!is_tied);
                (offset, is_tied) = (offset + frame.bytes.len(), frame.ties_next);
            }
        }
        self.kernel.sort(&mut self.entries[..count], shared, frames);
        &self.entries[..count]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    All,
    Ties,
}

/// Visits the first of `frames`, and then all the others or those that tie with it.
#[inline(always)]
fn visit_from<'a>(mut frames: &'a [u8], extent: Extent, visit: &mut impl FnMut(Frame<'a>) -> Result<()>) -> Result<()> {
    loop {
        let frame = frame::read(frames);
        frames = &frames[frame.bytes.len()..];
        let is_last = !((extent == Extent::All) | frame.ties_next) || frames.is_empty();
        visit(frame)?;
        if is_last {
            return Ok(());
        }
    }
}

/// In a key range, an entry's place is the number of a slice and an offset into its frames.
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
