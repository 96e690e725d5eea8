//! The unit in which runs are stored, in memory and on disk alike.
//!
//! ```text
//! u32 length of the frames | u16 number of records | u16 offset of the last | frames | signposts
//! ```
//!
//! There is a `u16` signpost for every [`STRIDE`] bytes: the offset of the last frame that starts
//! before their end. With them a merge cuts a page at a key without reading through it.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::frame::{self, Frame};
use crate::os::simd::{append, equal, prefetch};
use crate::record::Record;

/// A page ends with the record that takes its weight to this. Every frame thus starts below it.
pub const PAGE_SIZE: usize = 32 << 10;
pub const HEADER_SIZE: usize = 8;
/// What a record weighs beyond its frame, as short ones take more to sort than to hold.
const RECORD_WEIGHT: usize = 4;
/// No frame stands for more records, so that those of a page can be counted in 16 bits.
pub const MOST_REPEATS: usize = PAGE_SIZE / RECORD_WEIGHT / 2;
const STRIDE: usize = 256;

struct Header {
    length: usize,
    records: usize,
    last: usize,
}

impl Header {
    fn read(page: &[u8]) -> Self {
        let fields = u64::from_le_bytes(*page.first_chunk().expect("a page has a header")) as usize;
        Self { length: fields & 0xffff_ffff, records: fields >> 32 & 0xffff, last: fields >> 48 }
    }

    fn bytes(&self) -> [u8; HEADER_SIZE] {
        (self.length as u64 | (self.records as u64) << 32 | (self.last as u64) << 48).to_le_bytes()
    }
}

/// The whole length of the page that `bytes` start with.
pub fn length(bytes: &[u8]) -> usize {
    let header = Header::read(bytes);
    HEADER_SIZE + header.length + 2 * (header.last / STRIDE + 1)
}

/// The most that `frames` bytes take as the pages of so many separate `sequences`.
pub fn most_length(frames: usize, sequences: usize) -> usize {
    frames + frames / 100 + (HEADER_SIZE + 2) * sequences + 64
}

/// Appends pages to a vector, which must not be emptied while one is open.
pub struct PageBuilder {
    /// Where the open page's frames start.
    start: usize,
    /// None when no page is open.
    records: usize,
    last: usize,
    signposts: [u16; PAGE_SIZE / STRIDE],
    pub largest_page: usize,
}

impl Default for PageBuilder {
    fn default() -> Self {
        Self { start: 0, records: 0, last: 0, signposts: [0; _], largest_page: 0 }
    }
}

impl PageBuilder {
    pub fn is_open(&self) -> bool {
        self.records > 0
    }

    /// Takes `records`, which are in order, until they end or a page does.
    pub fn fill(&mut self, out: &mut Vec<u8>, records: &mut &[Record]) {
        while let [record, rest @ ..] = *records {
            let ties_next = rest.first().is_some_and(|next| equal(next.key, record.key));
            self.add(
                out,
                1,
                #[inline(always)]
                |out| frame::push(out, *record, ties_next),
            );
            *records = rest;
            if !self.is_open() {
                break;
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, out: &mut Vec<u8>, records: usize, write_frame: impl FnOnce(&mut Vec<u8>)) {
        if !self.is_open() {
            out.extend([0; HEADER_SIZE]);
            self.start = out.len();
        }
        let place = out.len();
        (self.last, self.records) = (place - self.start, self.records + records);
        self.signposts[self.last % PAGE_SIZE / STRIDE] = self.last as u16;
        write_frame(out);
        if out.len() - self.start + RECORD_WEIGHT * self.records >= PAGE_SIZE {
            self.close(out);
        }
    }

    pub fn close(&mut self, out: &mut Vec<u8>) {
        if self.is_open() {
            let records = std::mem::take(&mut self.records);
            let header = Header { length: out.len() - self.start, records, last: self.last };
            out[self.start - HEADER_SIZE..self.start].copy_from_slice(&header.bytes());
            // Where a long frame spans a stride, none starts there.
            let mut latest = 0;
            out.extend(self.signposts[..=self.last / STRIDE].iter_mut().flat_map(|signpost| {
                latest = latest.max(std::mem::take(signpost));
                latest.to_le_bytes()
            }));
            self.largest_page = self.largest_page.max(out.len() - self.start);
        }
    }
}

/// Builds pages from frames that come in order. Each waits for the next, which tells whether they tie.
#[derive(Default)]
pub struct Copier<'a> {
    pages: PageBuilder,
    waiting: Option<Frame<'a>>,
}

impl<'a> Copier<'a> {
    pub fn is_open(&self) -> bool {
        self.pages.is_open()
    }

    #[inline(always)]
    pub fn push(&mut self, out: &mut Vec<u8>, frame: Frame<'a>) {
        let key = frame.record.key;
        if let Some(previous) = self.waiting.replace(frame) {
            self.copy(out, &previous, equal(previous.record.key, key));
        }
    }

    /// Ends the last page, and returns the length of the largest.
    #[inline(always)]
    pub fn finish(mut self, out: &mut Vec<u8>) -> usize {
        if let Some(last) = self.waiting.take() {
            self.copy(out, &last, false);
        }
        self.pages.close(out);
        self.pages.largest_page
    }

    #[inline(always)]
    fn copy(&mut self, out: &mut Vec<u8>, frame: &Frame, ties_next: bool) {
        self.pages.add(
            out,
            frame.count,
            #[inline(always)]
            |out| {
                let place = out.len();
                append(out, frame.bytes);
                frame::mark(&mut out[place..], ties_next);
            },
        );
    }
}

/// A key, and a share in the memory that holds it.
pub struct SharedKey {
    bytes: Arc<Vec<u8>>,
    range: Range<usize>,
}

impl SharedKey {
    #[inline]
    pub fn get(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }
}

impl Ord for SharedKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.get().cmp(other.get())
    }
}

impl PartialOrd for SharedKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SharedKey {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for SharedKey {}

/// Some neighbouring records of one page, and a share in the memory that holds them.
#[derive(Clone)]
pub struct Slice {
    bytes: Arc<Vec<u8>>,
    /// Where the page starts in `bytes`.
    page: usize,
    /// These two are offsets among the page's frames.
    frames: Range<usize>,
    last: usize,
}

impl Slice {
    /// All of the page at `start`, and the offset of the next one.
    pub fn of_page(bytes: Arc<Vec<u8>>, start: usize) -> (Self, usize) {
        let (header, next) = (Header::read(&bytes[start..]), start + length(&bytes[start..]));
        (Self { bytes, page: start, frames: 0..header.length, last: header.last }, next)
    }

    /// Not empty.
    #[inline]
    pub fn frames(&self) -> &[u8] {
        &self.bytes[self.page + HEADER_SIZE..][self.frames.clone()]
    }

    /// The records of the whole page.
    pub fn most_records(&self) -> usize {
        Header::read(&self.bytes[self.page..]).records
    }

    /// Even the least page has some, which bounds the number of slices in a piece.
    pub fn weight(&self) -> usize {
        (self.frames.len() + RECORD_WEIGHT * self.most_records()).max(PAGE_SIZE / 16)
    }

    pub fn first_key(&self) -> &[u8] {
        self.frame_at(self.frames.start).record.key
    }

    pub fn last_key(&self) -> &[u8] {
        self.frame_at(self.last).record.key
    }

    /// The last key, without a copy of it.
    pub fn shared_last_key(&self) -> SharedKey {
        let key = self.last_key();
        let start = key.as_ptr().addr() - self.bytes.as_ptr().addr();
        SharedKey { bytes: self.bytes.clone(), range: start..start + key.len() }
    }

    fn frame_at(&self, offset: usize) -> Frame<'_> {
        frame::read(&self.bytes[self.page + HEADER_SIZE + offset..])
    }

    /// Removes and returns the records whose keys are `wanted`. Those come first, and are some but not all.
    pub fn take_front(&mut self, wanted: impl Fn(&[u8]) -> bool) -> Self {
        let page = &self.bytes[self.page..];
        let signposts = page[HEADER_SIZE + Header::read(page).length..length(page)].as_chunks().0;
        let offset = |signpost: &[u8; 2]| usize::from(u16::from_le_bytes(*signpost)).max(self.frames.start);
        let ahead = &signposts[self.frames.start / STRIDE..];
        // Other threads wait for this search. What it asks for in vain is needed soon anyway.
        ahead.iter().for_each(|signpost| prefetch(page.as_ptr().wrapping_add(HEADER_SIZE + offset(signpost))));
        let passed = ahead.partition_point(|signpost| wanted(self.frame_at(offset(signpost)).record.key));
        let mut last = ahead[..passed].last().map_or(self.frames.start, offset);
        let mut end = last;
        while let frame = self.frame_at(end)
            && wanted(frame.record.key)
        {
            (last, end) = (end, end + frame.bytes.len());
        }
        let front = Self { frames: self.frames.start..end, last, ..self.clone() };
        self.frames.start = end;
        front
    }
}
