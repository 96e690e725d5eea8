//! Writes a new file in aligned pieces, from any number of threads. The page cache holds such pieces as large blocks,
//! which are a third quicker to fill, to read and to free.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use rustix::io::{pwritev, retry_on_intr};

use crate::os::lock;

const PIECE: usize = 128 << 10;

pub struct Aligned {
    file: File,
    end: Mutex<End>,
}

/// What follows the last whole piece that has a place.
#[derive(Default)]
struct End {
    offset: u64,
    begun: Vec<u8>,
}

/// The room for some whole pieces. They consist of bytes that were left over, and of `length` new ones.
pub struct Room {
    offset: u64,
    left_over: Vec<u8>,
    length: usize,
}

impl Aligned {
    pub fn new(file: File) -> Self {
        Self { file, end: Mutex::default() }
    }

    /// Gives `bytes` the next place in the file. If they complete any pieces, the caller has to [`fill`](Self::fill) those.
    pub fn reserve(&self, bytes: &[u8]) -> Option<Room> {
        let mut end = lock(&self.end);
        // What does not end a piece waits for the bytes that do.
        let rest = (end.begun.len() + bytes.len()) % PIECE;
        let Some(length) = bytes.len().checked_sub(rest).filter(|&length| length > 0) else {
            end.begun.extend_from_slice(bytes);
            return None;
        };
        let left_over = std::mem::replace(&mut end.begun, bytes[length..].to_vec());
        let offset = end.offset;
        end.offset += (left_over.len() + length) as u64;
        Some(Room { offset, left_over, length })
    }

    /// Writes the `bytes` that `room` was reserved for.
    pub fn fill(&self, room: Room, bytes: &[u8]) -> io::Result<()> {
        let (mut offset, parts) = (room.offset, [&room.left_over[..], &bytes[..room.length]]);
        let mut written = retry_on_intr(|| pwritev(&self.file, &parts.map(IoSlice::new), offset))?;
        for part in parts {
            let done = written.min(part.len());
            self.file.write_all_at(&part[done..], offset + done as u64)?;
            (offset, written) = (offset + part.len() as u64, written - done);
        }
        Ok(())
    }

    /// Writes the last piece as far as it goes.
    pub fn write_end(&self) -> io::Result<()> {
        let end = lock(&self.end);
        self.file.write_all_at(&end.begun, end.offset)
    }
}

impl Write for Aligned {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reserve(bytes).map_or(Ok(()), |room| self.fill(room, bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_end()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(30))]

        #[test]
        fn whole_pieces_can_be_written_in_any_order(sizes in prop::collection::vec((0..6usize, 0..3usize), 0..8)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (aligned, mut all, mut rooms) = (Aligned::new(file.reopen().unwrap()), Vec::new(), Vec::new());
            for (halves, less) in sizes {
                let start = all.len();
                all.extend((start..start + (halves * PIECE / 2).saturating_sub(less)).map(|index| (index % 251) as u8));
                rooms.extend(aligned.reserve(&all[start..]).map(|room| (room, start..all.len())));
            }
            for (room, bytes) in rooms.into_iter().rev() {
                aligned.fill(room, &all[bytes]).unwrap();
            }
            prop_assert_eq!(file.as_file().metadata().unwrap().len() as usize, all.len() / PIECE * PIECE);
            aligned.write_end().unwrap();
            prop_assert!(std::fs::read(&file).unwrap() == all);
        }
    }
}
