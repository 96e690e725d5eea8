//! Writes a new file in aligned pieces. The page cache holds such pieces as large blocks, which are a third quicker to
//! fill, to read and to free.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::io::{pwritev, retry_on_intr};

use super::codec::Encoder;
use super::gap::Gap;
use crate::os::{FileWindow, reserve};

const PIECE: usize = 128 << 10;
/// A file that has grown to the first size is given disk space ahead of its writes: as much again, up to the second size.
const RESERVED: [u64; 2] = [4 << 20, 32 << 20];

pub struct Aligned {
    file: Arc<File>,
    /// The end of the last whole piece or gap, and the bytes that follow it.
    offset: u64,
    begun: Vec<u8>,
    /// Where the space ends that has been found for it.
    reserved: u64,
    for_gaps: Space,
}

/// The part of a file that is ready for gaps.
#[derive(Default)]
struct Space {
    end: u64,
    window: Option<Arc<FileWindow>>,
}

impl Aligned {
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(file), offset: 0, begun: Vec::new(), reserved: 0, for_gaps: Space::default() }
    }

    /// It has all bytes after a flush.
    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    /// Asks for the space up to `end` and beyond, and returns whether the file has it.
    fn reserve_past(&mut self, end: u64) -> bool {
        self.reserved = end + end.min(RESERVED[1]);
        reserve(&self.file, self.offset..self.reserved)
    }
}

impl Write for Aligned {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // What does not end a piece waits for the bytes that do.
        let excess = (self.offset as usize + self.begun.len() + bytes.len()) % PIECE;
        let (whole, rest) = bytes.split_at(bytes.len().saturating_sub(excess));
        if !whole.is_empty() {
            let end = self.offset + (self.begun.len() + whole.len()) as u64;
            if end > self.reserved.max(RESERVED[0]) {
                self.reserve_past(end);
            }
            let parts = [&self.begun[..], whole];
            let mut written = retry_on_intr(|| pwritev(&self.file, &parts.map(IoSlice::new), self.offset))?;
            for part in parts {
                let done = written.min(part.len());
                self.file.write_all_at(&part[done..], self.offset + done as u64)?;
                (self.offset, written) = (self.offset + part.len() as u64, written - done);
            }
            self.begun.clear();
        }
        self.begun.extend_from_slice(rest);
        Ok(bytes.len())
    }

    /// Writes the last piece as far as it goes, and gives back the space after it.
    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.begun, self.offset)?;
        self.for_gaps = Space::default();
        if std::mem::take(&mut self.reserved) > 0 {
            self.file.set_len(self.offset + self.begun.len() as u64)
        } else {
            Ok(())
        }
    }
}

impl Encoder for Aligned {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }

    fn leave_gap(&mut self, length: usize) -> io::Result<Option<Gap>> {
        self.file.write_all_at(&self.begun, self.offset)?;
        let offset = self.offset + self.begun.len() as u64;
        let end = offset + length as u64;
        if end > self.for_gaps.end {
            let has_space = self.reserve_past(end) && self.file.set_len(self.reserved).is_ok();
            let window = has_space.then(|| FileWindow::new(&self.file, offset..self.reserved)).flatten();
            self.for_gaps = Space { end: self.reserved, window: window.map(Arc::new) };
        }
        self.begun.clear();
        self.offset = end;
        Ok(Some(Gap { file: self.file.clone(), offset, window: self.for_gaps.window.clone() }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_large_file_keeps_no_more_space_than_it_needs() {
        let file = tempfile::tempfile().unwrap();
        let mut aligned = Box::new(Aligned::new(file.try_clone().unwrap()));
        (0..5).for_each(|_| aligned.write_all(&vec![1; 1_000_000]).unwrap());
        aligned.finish().unwrap();
        let metadata = file.metadata().unwrap();
        assert_eq!(metadata.len(), 5_000_000);
        assert!(std::os::unix::fs::MetadataExt::blocks(&metadata) * 512 < 5_500_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(30))]

        #[test]
        fn gaps_are_filled_in_any_order(pieces in prop::collection::vec((1..700_000usize, any::<bool>()), 0..16)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (mut aligned, mut all, mut gaps) = (Aligned::new(file.reopen().unwrap()), Vec::new(), Vec::new());
            for (index, (length, is_gap)) in pieces.into_iter().enumerate() {
                let bytes = vec![index as u8 + 1; length];
                all.extend_from_slice(&bytes);
                match is_gap {
                    true => gaps.push((aligned.leave_gap(length).unwrap().unwrap(), bytes)),
                    false => aligned.write_all(&bytes).unwrap(),
                }
            }
            gaps.into_iter().rev().for_each(|(gap, bytes)| gap.fill(&bytes).unwrap());
            aligned.flush().unwrap();
            prop_assert!(std::fs::read(&file).unwrap() == all);
        }

        #[test]
        fn only_whole_pieces_are_written_until_the_end(sizes in prop::collection::vec((0..6usize, 0..3usize), 0..8)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (mut aligned, mut all) = (Aligned::new(file.reopen().unwrap()), Vec::new());
            for (halves, less) in sizes {
                let start = all.len();
                all.extend((start..start + (halves * PIECE / 2).saturating_sub(less)).map(|index| (index % 251) as u8));
                aligned.write_all(&all[start..]).unwrap();
            }
            prop_assert_eq!(file.as_file().metadata().unwrap().len() as usize, all.len() / PIECE * PIECE);
            aligned.flush().unwrap();
            prop_assert!(std::fs::read(&file).unwrap() == all);
        }
    }
}
