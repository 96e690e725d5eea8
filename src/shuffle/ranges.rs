//! Cuts a sorted partition into ranges of whole groups, which can be merged side by side.
//!
//! A sample of the keys says roughly where to cut, and a short merge from there finds the exact end of the group.
//! No record is copied: a range is a place in each run to start reading from, and a count of records.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::page::Slice;
use super::run::{Run, Segment, Unread};
use super::window::Windows;
use super::{Merge, Sorted, frame, wrap};
use crate::error::Result;
use crate::key::Partitioner;
use crate::record::{Context, Excerpt, Record, Source, visit};

const LEAST_SAMPLES: u64 = 4096;
const SAMPLES_FOR_A_RANGE: u64 = 256;
/// Fewer samples are taken where they would take more memory than this.
const MOST_SAMPLED_BYTES: u64 = 32 << 20;

/// What is needed to cut one partition.
pub struct Cutter<'a> {
    sorted: &'a Sorted,
    /// Neighbouring records are of one group if this gives their keys the same hash.
    grouping: Arc<dyn Partitioner>,
    runs: Vec<IndexedRun<'a>>,
    /// In the order of the records.
    samples: Vec<Sample>,
}

/// Consecutive records of a partition.
#[derive(Clone, Default)]
pub struct SortedRange {
    /// By their numbers in the whole partition.
    records: Range<u64>,
    /// For each run, a place at or before its first record in this range.
    starts: Vec<Place>,
    samples: Range<usize>,
}

struct IndexedRun<'a> {
    run: &'a Run,
    segment: &'a Segment,
    /// Every page or two has one, and so has the first.
    places: Vec<Place>,
}

/// The start of a page in a run.
#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    records_before: u64,
}

struct Sample {
    sort_key: Vec<u8>,
    group: i32,
}

impl SortedRange {
    pub fn records(&self) -> u64 {
        self.records.end - self.records.start
    }
}

impl<'a> Cutter<'a> {
    /// Reads `partition` once, and samples enough of it for about this many `ranges`.
    pub fn new(
        sorted: &'a Sorted,
        partition: u32,
        grouping: Arc<dyn Partitioner>,
        ranges: usize,
        context: &Context,
    ) -> Result<Self> {
        let segments: Vec<_> = sorted.runs.iter().filter_map(|run| Some((run, run.segment(partition)?))).collect();
        let bytes: u64 = segments.iter().map(|(_, segment)| segment.bytes.end - segment.bytes.start).sum();
        let wanted = LEAST_SAMPLES.max(SAMPLES_FOR_A_RANGE * ranges as u64);
        let stride = (sorted.records(partition) / wanted).max(1 + bytes / MOST_SAMPLED_BYTES);

        let mut cutter = Self { sorted, grouping, runs: Vec::new(), samples: Vec::new() };
        let mut until_sample = 0;
        for (run, segment) in segments {
            let (mut unread, mut places, mut records_before) = (Unread::of(segment), Vec::new(), 0);
            while !unread.bytes.is_empty() {
                context.tick()?;
                places.push(Place { offset: unread.bytes.start, records_before });
                let mut pages = Vec::new();
                run.read(&mut unread, &mut pages)?;
                for page in &pages {
                    records_before += page.most_records() as u64;
                    cutter.sample(page, stride, &mut until_sample);
                }
            }
            cutter.runs.push(IndexedRun { run, segment, places });
        }
        cutter.samples.sort_by(|a, b| a.sort_key.cmp(&b.sort_key));
        Ok(cutter)
    }

    /// Takes every `stride`th record. The count goes on from page to page, and from run to run.
    fn sample(&mut self, page: &Slice, stride: u64, until_sample: &mut u64) {
        if let Some(rest) = until_sample.checked_sub(page.most_records() as u64) {
            *until_sample = rest;
            return;
        }
        let mut frames = page.frames();
        while !frames.is_empty() {
            let frame = frame::read(frames);
            frames = &frames[frame.bytes.len()..];
            let mut count = frame.count as u64;
            while count > *until_sample {
                self.samples.push(Sample { sort_key: frame.record.key.to_vec(), group: self.group_of(frame.record) });
                count -= std::mem::replace(until_sample, stride);
            }
            *until_sample -= count;
        }
    }

    fn group_of(&self, stored: Record) -> i32 {
        self.grouping.hash(if self.sorted.packing.is_wrapped() { wrap::unwrap(stored).0.key } else { stored.key })
    }

    pub fn whole(&self) -> SortedRange {
        SortedRange {
            records: 0..self.runs.iter().map(|run| run.segment.records).sum(),
            starts: self.runs.iter().map(|run| run.places[0]).collect(),
            samples: 0..self.samples.len(),
        }
    }

    /// Cuts `range` into `count` ranges, or into fewer if it has too few groups. Each is one of at most so many equal
    /// `shares` of what is left, so with fewer shares than ranges they get smaller towards the end.
    /// A cut is only made when its range is asked for.
    pub fn cut(
        &self,
        range: SortedRange,
        count: usize,
        shares: usize,
        context: &Context,
    ) -> impl Iterator<Item = Result<SortedRange>> {
        let mut uncut = Some(range);
        (1..=count).rev().map_while(move |left| {
            let mut first = uncut.take()?;
            let after = if left > 1 { self.after_first_share(&first, left.min(shares), context) } else { Ok(None) };
            Some(after.map(|after| {
                uncut = after.inspect(|after| {
                    (first.records.end, first.samples.end) = (after.records.start, after.samples.start)
                });
                first
            }))
        })
    }

    /// What is left of `range` without the first of so many `shares`.
    fn after_first_share(&self, range: &SortedRange, shares: usize, context: &Context) -> Result<Option<SortedRange>> {
        let Some(sample) = self.first_sample_of_a_group(&range.samples, shares) else { return Ok(None) };
        let key_before = &self.samples[sample - 1].sort_key[..];
        let starts = self.places_before(key_before)?;
        let skipped = records_before(&starts);
        let mut group = None;
        let stored = Merge::new(self.windows(&starts), wrap::Packing::Bare, &self.sorted.shuffle).watched_by(context);
        let border = visit(&stored, |number, record| {
            if group.is_some() || record.key >= key_before {
                let current = self.group_of(record);
                let is_new = group.replace(current).is_some_and(|previous| previous != current);
                if is_new && skipped + number > range.records.start {
                    return ControlFlow::Break((skipped + number, record.key.to_vec()));
                }
            }
            ControlFlow::Continue(())
        })?;
        let Some((first, key)) = border.filter(|(first, _)| *first < range.records.end) else { return Ok(None) };
        let starts = self.places_before(&key)?;
        Ok(Some(SortedRange { records: first..range.records.end, starts, samples: sample..range.samples.end }))
    }

    /// Of the `samples` that start a new group, the one nearest to the end of the first share.
    fn first_sample_of_a_group(&self, samples: &Range<usize>, shares: usize) -> Option<usize> {
        let target = samples.start + (samples.len() + shares / 2) / shares;
        let starts_group = |&index: &usize| self.samples[index - 1].group != self.samples[index].group;
        let earlier = (samples.start + 1..target).rev().find(starts_group);
        let later = (target.max(samples.start + 1)..samples.end).find(starts_group);
        later.into_iter().chain(earlier).min_by_key(|index| index.abs_diff(target))
    }

    /// For each run, a late place before which all records sort before `key`.
    fn places_before(&self, key: &[u8]) -> Result<Vec<Place>> {
        self.runs.iter().map(|run| run.place_before(key)).collect()
    }

    fn windows(&self, starts: &[Place]) -> Windows<'a> {
        let rests = self.runs.iter().zip(starts).map(|(run, &start)| (run.run, run.rest_from(start)));
        Windows::of_unread(rests, &self.sorted.shuffle)
    }

    /// The records of `range`, for one thread to read.
    pub fn merge(&self, range: &SortedRange, context: &Context) -> impl Source + use<'a> {
        let Sorted { packing, shuffle, large_records, .. } = self.sorted;
        let merge = Merge::new(self.windows(&range.starts), *packing, shuffle).behind(large_records.as_ref());
        let skipped = records_before(&range.starts);
        let wanted = range.records.start - skipped..range.records.end - skipped;
        Excerpt::new(Box::new(merge.watched_by(context)), Some(wanted))
    }
}

fn records_before(places: &[Place]) -> u64 {
    places.iter().map(|place| place.records_before).sum()
}

impl IndexedRun<'_> {
    fn rest_from(&self, place: Place) -> Unread {
        let mut unread = Unread::of(self.segment);
        unread.bytes.start = place.offset;
        unread
    }

    fn place_before(&self, key: &[u8]) -> Result<Place> {
        let (mut found, mut end) = (0, self.places.len());
        while found + 1 < end {
            let middle = found.midpoint(end);
            let mut pages = Vec::new();
            self.run.read(&mut self.rest_from(self.places[middle]), &mut pages)?;
            if pages[0].first_key() < key { found = middle } else { end = middle }
        }
        Ok(self.places[found])
    }
}
