//! Keeps the lines of a table until its types are known: a few in memory, and more in a file without a name.

use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::io::aligned::Aligned;
use crate::io::codec::Encoder;
use crate::io::gap::Gap;
use crate::os::lock;

/// Clones share the lines. Reading starts once all have been written and flushed.
#[derive(Clone)]
pub struct Spool {
    folder: PathBuf,
    most_in_memory: usize,
    store: Arc<Mutex<Store>>,
}

enum Store {
    Memory(Vec<u8>),
    Disk(Aligned),
}

impl Spool {
    pub fn new(folder: PathBuf, most_in_memory: usize) -> Self {
        Self { folder, most_in_memory, store: Arc::new(Mutex::new(Store::Memory(Vec::new()))) }
    }

    /// Fills `bytes` from `offset` on. Threads read a file side by side.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let file = match &*lock(&self.store) {
            Store::Disk(aligned) => aligned.file(),
            Store::Memory(all) => {
                bytes.copy_from_slice(&all[offset as usize..][..bytes.len()]);
                return Ok(());
            }
        };
        file.read_exact_at(bytes, offset)
    }

    /// Takes whole lines from the start of `rest`, until they have at least `size` bytes.
    pub fn take_lines(&self, rest: &mut Range<u64>, size: u64) -> io::Result<Range<u64>> {
        let (mut from, mut probe) = (rest.start + size - 1, [0; 4 << 10]);
        let end = loop {
            let length = rest.end.saturating_sub(from).min(probe.len() as u64);
            if length == 0 {
                break rest.end;
            }
            let probe = &mut probe[..length as usize];
            self.read(from, probe)?;
            if let Some(at) = memchr::memchr(b'\n', probe) {
                break from + at as u64 + 1;
            }
            from += length;
        };
        Ok(std::mem::replace(&mut rest.start, end)..end)
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let store = &mut *lock(&self.store);
        if let Store::Memory(all) = store
            && all.len() + bytes.len() > self.most_in_memory
        {
            let mut aligned = Aligned::new(tempfile::tempfile_in(&self.folder)?);
            aligned.write_all(all)?;
            *store = Store::Disk(aligned);
        }
        match store {
            Store::Memory(all) => all.write(bytes),
            Store::Disk(aligned) => aligned.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Store::Disk(aligned) = &mut *lock(&self.store) { aligned.flush() } else { Ok(()) }
    }
}

impl Encoder for Spool {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }

    fn leave_gap(&mut self, length: usize) -> io::Result<Option<Gap>> {
        if let Store::Disk(aligned) = &mut *lock(&self.store) { aligned.leave_gap(length) } else { Ok(None) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(40))]

        #[test]
        fn pieces_are_the_fewest_whole_lines_of_their_size(
            lengths in prop::collection::vec(prop_oneof![0..9usize, 0..9000usize], 0..20),
            most_in_memory in 0..60_000usize,
            size in prop_oneof![1..9u64, 1..9000u64],
        ) {
            let lines: Vec<_> = lengths.iter().map(|&length| "x".repeat(length) + "\n").collect();
            let mut spool = Spool::new(std::env::temp_dir(), most_in_memory);
            lines.iter().for_each(|line| spool.write_all(line.as_bytes()).unwrap());
            spool.flush().unwrap();
            let (mut rest, mut lines) = (0..lines.concat().len() as u64, lines.iter());
            while !rest.is_empty() {
                let mut expected = String::new();
                while (expected.len() as u64) < size && let Some(line) = lines.next() {
                    expected += line;
                }
                let piece = spool.take_lines(&mut rest, size).unwrap();
                let mut bytes = vec![0; (piece.end - piece.start) as usize];
                spool.read(piece.start, &mut bytes).unwrap();
                prop_assert!(bytes == expected.as_bytes());
            }
            prop_assert_eq!(lines.len(), 0);
        }
    }
}
