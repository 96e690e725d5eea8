//! The input that a check works on, and the ways in which Hadoop may share it out.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::memory::BoundedRecords;
use super::trial::MapTask;
use crate::error::Result;
use crate::job::Job;
use crate::job::input::{FileRange, InputFormat, Split, Splitter};
use crate::record::{Context, Records, drain};

/// Each file costs a process in every trial that runs the mapper.
const MOST_FILES: usize = 64;

/// The start of each file, which keeps headers, and lines that belong together, as they are.
pub struct Sample {
    /// In input order. The splits of `NLineInputFormat` are fixed, so each of those counts as a file.
    files: Vec<File>,
    /// Whether any input was left out.
    pub is_partial: bool,
}

struct File {
    task: MapTask,
    may_split: bool,
}

/// Which splits begin with the first record of their file, which may be a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstRecord {
    InFirstSplit,
    InEverySplit,
}

impl Sample {
    /// Reads about `size` bytes of the job's input.
    pub fn read(job: &Job, size: usize) -> Result<Self> {
        let pieces = job.plan.splits.iter().sorted_by_key(|split| split.rank).flat_map(|split| &split.pieces);
        let all = match job.plan.input.splitter {
            Splitter::Lines(_) => pieces.cloned().collect_vec(),
            _ => pieces.filter(|piece| piece.start == 0).map(|piece| FileRange::whole(&piece.file)).collect(),
        };
        let count = all.len().min(MOST_FILES);
        let chosen = (0..count).map(|rank| (rank, &all[rank * (all.len() - 1) / (count - 1).max(1)]));

        let (mut files, mut room, mut is_partial) = (Vec::new(), size, count < all.len());
        // The smallest go first, and leave what they do not need to the others.
        for (rank, piece) in chosen.sorted_by_key(|(_, piece)| piece.length) {
            let split = Split { pieces: vec![piece.clone()], rank };
            let mut kept = BoundedRecords::new(room / (count - files.len()));
            let read = drain(&*job.plan.input.open(&split, &Context::default())?, &mut kept);
            read.or_else(|error| if kept.overflowed { Ok(()) } else { Err(error) })?;
            room = room.saturating_sub(kept.size());
            is_partial |= kept.overflowed;
            let records = Arc::new(if kept.overflowed { whole_rows(&kept.records) } else { kept.records });
            files.push(File { task: MapTask { split, records }, may_split: may_split(&job.plan.input, piece)? });
        }
        files.sort_by_key(|file| file.task.split.rank);
        Ok(Self { files, is_partial })
    }

    pub fn records(&self) -> usize {
        self.files.iter().map(|file| file.task.records.len()).sum()
    }

    /// One task for each file.
    pub fn unsplit(&self) -> Vec<MapTask> {
        self.files.iter().map(|file| file.task.clone()).collect()
    }

    /// One task for all files, if there are several.
    pub fn joined(&self) -> Option<MapTask> {
        let [first, _, ..] = &self.files[..] else { return None };
        let records = self.files.iter().flat_map(|file| file.task.records.iter()).collect();
        Some(MapTask { split: first.task.split.clone(), records: Arc::new(records) })
    }

    /// Cuts the files that Hadoop may split into the ranges that `cut` gives for their numbers of
    /// records.
    pub fn split(&self, mut cut: impl FnMut(usize) -> Vec<Range<usize>>, first: FirstRecord) -> Vec<MapTask> {
        let mut tasks = Vec::new();
        for File { task, may_split } in &self.files {
            if !may_split || task.records.len() < 2 {
                tasks.push(task.clone());
                continue;
            }
            let (file, mut start) = (&task.split.pieces[0].file, 0);
            for range in cut(task.records.len()) {
                let header = (first == FirstRecord::InEverySplit && range.start > 0).then(|| task.records.get(0));
                let own = range.map(|index| task.records.get(index));
                // Exact for plain text; elsewhere it matters only that no later split starts at zero.
                let length: u64 = own.clone().map(|record| record.value.len() as u64 + 1).sum();
                let piece = FileRange::new(file, start.min(file.length - 1), length);
                let records = Arc::new(header.into_iter().chain(own).collect());
                tasks.push(MapTask { split: Split { pieces: vec![piece], rank: tasks.len() }, records });
                start += length;
            }
        }
        tasks
    }
}

/// Whether any block size and number of maps would cut the file of `piece`.
fn may_split(input: &InputFormat, piece: &FileRange) -> Result<bool> {
    let least = match input.splitter {
        Splitter::Lines(_) => return Ok(false),
        Splitter::Size { least, .. } => least,
        Splitter::Combined(_) => 1,
    };
    let halving = InputFormat { splitter: Splitter::Size { maps: 2, least, block: u64::MAX }, ..input.clone() };
    Ok(halving.splits(std::slice::from_ref(&piece.file))?.len() > 1)
}

/// Drops the last lines if they look like the start of a quoted CSV row, which a mapper might refuse.
fn whole_rows(lines: &Records) -> Records {
    let (mut quotes, mut whole) = (0, 0);
    for (index, line) in lines.iter().enumerate() {
        quotes += memchr::memchr_iter(b'"', line.value).count();
        if quotes % 2 == 0 {
            whole = index + 1;
        }
    }
    // A quote that stays open for most of the sample is just a character.
    lines.iter().take(if 2 * whole > lines.len() { whole } else { lines.len() }).collect()
}
