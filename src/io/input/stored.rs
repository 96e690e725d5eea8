//! A regular file that any number of threads read at once, each at a position of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::io::file::InputFile;
use crate::record::{Context, Counter};

/// Positions count from the start of the bytes that are wanted.
pub struct StoredFile {
    file: File,
    wanted: Range<u64>,
    /// For a job's file: what it must still be like.
    listed: Option<Arc<InputFile>>,
    /// Bytes before this count as read, however often they are.
    furthest: AtomicU64,
    context: Context,
}

impl StoredFile {
    pub fn new(file: File, wanted: Range<u64>, listed: Option<Arc<InputFile>>, context: &Context) -> Arc<Self> {
        let wanted = wanted.start..wanted.end.max(wanted.start);
        Arc::new(Self { file, wanted, listed, furthest: AtomicU64::new(0), context: context.clone() })
    }

    /// How many of the wanted bytes the file has now.
    pub fn length(&self) -> io::Result<u64> {
        self.check()?;
        Ok(self.file.metadata()?.len().min(self.wanted.end).saturating_sub(self.wanted.start))
    }

    pub fn reader(self: &Arc<Self>, position: u64) -> StoredReader {
        StoredReader { file: self.clone(), position }
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let start = self.wanted.start + position;
        let room = self.wanted.end.saturating_sub(start).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..room], start)?;
        self.check()?;
        if count > 0 {
            let end = position + count as u64;
            let before = self.furthest.fetch_max(end, Ordering::Relaxed);
            self.context.counters().add(Counter::BytesRead, end.saturating_sub(before));
        }
        Ok(count)
    }

    fn check(&self) -> io::Result<()> {
        self.listed.as_ref().map_or(Ok(()), |listed| listed.check(&self.file))
    }
}

impl Drop for StoredFile {
    /// Whoever reads standard input after us goes on where we have stopped.
    fn drop(&mut self) {
        let _ = self.file.seek(SeekFrom::Start(self.wanted.start + *self.furthest.get_mut()));
    }
}

pub struct StoredReader {
    file: Arc<StoredFile>,
    position: u64,
}

impl Read for StoredReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&count| self.position += count as u64)
    }
}
