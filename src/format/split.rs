//! Hadoop's rules for cutting files into the shares of map tasks.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::error::Error;
use crate::io::file::InputFile;

/// The most map tasks, and the most reducers, of one job.
pub const MOST_TASKS: usize = 1_000_000;

/// How files are shared out among map tasks.
#[derive(Clone, Copy, Debug)]
pub enum Splitter {
    /// Aims at `maps` splits of `least` to `block` bytes.
    Size { maps: u64, least: u64, block: u64 },
    /// This many lines each.
    Lines(usize),
    /// Ranges of several files, up to about this many bytes.
    Combined(u64),
}

/// Bytes of one file, as a task's environment describes them.
#[derive(Clone, Debug)]
pub struct FileRange {
    pub file: Arc<InputFile>,
    pub start: u64,
    pub length: u64,
    /// Exactly where its records lie, if that is known without looking for the borders.
    pub records: Option<Range<u64>>,
}

impl FileRange {
    pub fn new(file: &Arc<InputFile>, start: u64, length: u64) -> Self {
        Self { file: file.clone(), start, length, records: None }
    }

    pub fn whole(file: &Arc<InputFile>) -> Self {
        Self::new(file, 0, file.length)
    }

    pub fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.length
    }

    pub fn is_whole(&self) -> bool {
        self.start == 0 && self.length == self.file.length && self.records.is_none()
    }
}

/// The input of one map task.
#[derive(Clone, Debug)]
pub struct Split {
    /// At least one.
    pub pieces: Vec<FileRange>,
    /// Its place in the order of the input, which is not its task's number.
    pub rank: usize,
}

impl Split {
    pub fn length(&self) -> u64 {
        self.pieces.iter().map(|range| range.length).sum()
    }

    /// Takes the pieces of each split in input order, and gives the splits in the order of their tasks.
    pub fn numbered(splits: Vec<Vec<FileRange>>) -> Vec<Self> {
        let mut splits: Vec<_> = splits.into_iter().enumerate().map(|(rank, pieces)| Self { pieces, rank }).collect();
        // Hadoop has no pipes, and whoever filters one expects its order back.
        if splits.iter().all(|split| split.pieces[0].file.pipe.is_none()) {
            splits.sort_by_cached_key(|split| std::cmp::Reverse(split.length()));
        }
        splits
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let FileRange { file, start, length, .. } = &self.pieces[0];
        write!(f, "{}:{start}+{length}", file.name().display())?;
        match self.pieces.len() - 1 {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

pub fn too_many() -> Error {
    Error::Failed(format!("the input makes more than {MOST_TASKS} splits; ask for larger ones"))
}

/// Cuts a file at the lengths that `next_length` gives for what is left of it.
fn cut(file: &Arc<InputFile>, next_length: impl Fn(u64) -> u64) -> impl Iterator<Item = FileRange> {
    let first = FileRange::new(file, 0, next_length(file.length));
    std::iter::successors(Some(first), move |last| {
        let start = last.start + last.length;
        (start < file.length).then(|| FileRange::new(file, start, next_length(file.length - start)))
    })
}

/// `FileInputFormat`: a last range may be a tenth longer than `size`.
pub fn by_size(file: &Arc<InputFile>, size: u64) -> impl Iterator<Item = FileRange> {
    cut(file, move |left| if left as f64 / size as f64 > 1.1 { size } else { left })
}

/// `CombineFileInputFormat`: a rest of less than twice `size` is halved.
pub fn evenly(file: &Arc<InputFile>, size: u64) -> impl Iterator<Item = FileRange> {
    cut(file, move |left| if left > size && left / 2 < size { left / 2 } else { left.min(size) })
}

/// Fills each split until it has `size` bytes.
pub fn combined(pieces: Vec<FileRange>, size: u64) -> Vec<Vec<FileRange>> {
    let (mut splits, mut filled) = (Vec::<Vec<_>>::new(), 0);
    for range in pieces {
        let length = range.length;
        match splits.last_mut().filter(|_| filled < size) {
            Some(split) => split.push(range),
            None => {
                splits.push(vec![range]);
                filled = 0;
            }
        }
        filled += length;
    }
    splits
}

/// `NLineInputFormat`: one range from each of `starts`, which are those of lines, to the next.
pub fn at_lines(file: &Arc<InputFile>, starts: Vec<u64>) -> impl Iterator<Item = FileRange> {
    starts.into_iter().chain([file.length]).tuple_windows().map(move |(start, end): (u64, u64)| {
        let described = start.saturating_sub(1);
        FileRange { records: Some(start..end), ..FileRange::new(file, described, end.saturating_sub(described + 1)) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(length: u64) -> Arc<InputFile> {
        let stored = tempfile::NamedTempFile::new().unwrap();
        stored.as_file().set_len(length).unwrap();
        InputFile::new(stored.path()).unwrap()
    }

    fn lengths(pieces: impl Iterator<Item = FileRange>) -> Vec<u64> {
        pieces.map(|range| range.length).collect()
    }

    #[test]
    fn files_are_cut_as_in_hadoop() {
        assert_eq!(lengths(by_size(&file(210), 100)), [100, 110]);
        assert_eq!(lengths(by_size(&file(211), 100)), [100, 100, 11]);
        assert_eq!(lengths(by_size(&file(0), 1)), [0]);
        assert_eq!(lengths(evenly(&file(251), 100)), [100, 75, 76]);
        assert_eq!(lengths(evenly(&file(200), 100)), [100, 100]);
        let splits = combined([60, 40, 10, 0].map(|length| FileRange::whole(&file(length))).to_vec(), 100);
        assert_eq!(splits.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2]);
    }
}
