//! A job's input file, which its tasks open at different times and must all find the same.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::content::Content;
use super::input::Input;
use super::peek::Peek;
use super::scratch::Scratch;
use crate::error::{About, Error, Result};
use crate::record::Context;

/// Bytes in each of the three samples by which a file that was written anew is told from one that has grown.
const SAMPLE: u64 = 4096;

/// A file as it was when it was listed. It holds no descriptor, so a job can have any number.
#[derive(Clone, Debug)]
pub struct InputFile {
    pub path: PathBuf,
    pub length: u64,
    pub content: Content,
    /// Set for standard input (`-`) or another pipe, of which `path` is a copy.
    pub pipe: Option<PathBuf>,
    stamp: Stamp,
    samples: u64,
}

/// What the file system says about a file's identity and its last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    changed: [i64; 2],
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), changed: [metadata.ctime(), metadata.ctime_nsec()] }
    }
}

impl InputFile {
    pub fn new(path: &Path) -> Result<Arc<Self>> {
        Self::inspect(path).map(Arc::new).about(path.display())
    }

    /// Copies a pipe to scratch space, decompressed. There it can be split, and read again by a retry.
    pub fn of_pipe(pipe: &Path, number: usize, scratch: &Scratch) -> Result<Arc<Self>> {
        let input = Input::named(pipe);
        let name = input.name();
        let path = scratch.within("input").folder(0)?.join(number.to_string());
        let mut copy = File::create_new(&path).about(path.display())?;
        let (stream, _) = input.decompress(&Context::default()).about(&name)?;
        io::copy(&mut BufReader::with_capacity(1 << 20, stream), &mut copy)
            .about(format!("copying {name} to {}", path.display()))?;
        Ok(Arc::new(Self { pipe: Some(pipe.to_owned()), ..Self::inspect(&path).about(path.display())? }))
    }

    fn inspect(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut start = Peek::new(&file);
        let content = Content::of(&mut start, Some(path));
        start.into_reader()?;
        let length = metadata.len();
        let samples = hash_of_samples(&file, length)?;
        Ok(Self { path: path.to_owned(), length, content, pipe: None, stamp: Stamp::of(&metadata), samples })
    }

    /// The path that the user knows this file by.
    pub fn name(&self) -> &Path {
        self.pipe.as_ref().unwrap_or(&self.path)
    }

    pub fn open(self: &Arc<Self>) -> io::Result<CheckedFile> {
        Ok(CheckedFile { file: self.reopen()?, listed: self.clone() })
    }

    /// The bare file, which whoever reads it has to [`check`](Self::check) after each read.
    pub(super) fn reopen(&self) -> io::Result<File> {
        let file = File::open(&self.path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.changed("removed or renamed"),
            _ => error,
        })?;
        self.check(&file).map(|()| file)
    }

    /// Fails unless `file` still starts with the bytes that were listed. It may have grown, as a log does.
    pub(super) fn check(&self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let stamp = Stamp::of(&metadata);
        if stamp.inode != self.stamp.inode {
            Err(self.changed("replaced by another file"))
        } else if metadata.len() < self.length {
            Err(self.changed("made shorter"))
        } else if stamp != self.stamp && hash_of_samples(file, self.length)? != self.samples {
            Err(self.changed("overwritten"))
        } else {
            Ok(())
        }
    }

    fn changed(&self, how: &str) -> io::Error {
        let problem = format!("the input changed during the job: it was {how}; run the job again, or on a copy");
        io::Error::other(Error::Data { place: self.name().display().to_string(), problem })
    }
}

/// Hashes the start, the middle and the end of the first `length` bytes.
fn hash_of_samples(file: &File, length: u64) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    let mut sample = vec![0; length.min(SAMPLE) as usize];
    let last = length.saturating_sub(SAMPLE);
    for start in itertools::Itertools::dedup([0, last / 2, last].into_iter()) {
        let count = file.read_at(&mut sample, start)?;
        hasher.write(&sample[..count]);
    }
    Ok(hasher.finish())
}

/// An open [`InputFile`]. A read fails if the file has changed, so no byte of its successor is ever used.
pub struct CheckedFile {
    file: File,
    listed: Arc<InputFile>,
}

impl Read for CheckedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.listed.check(&self.file).map(|()| count)
    }
}

impl Seek for CheckedFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
