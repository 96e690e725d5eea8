//! Where bytes go: a pipe, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rustix::fs::OFlags;

use super::aligned::{Aligned, Room};
use super::codec::{Codec, Encoder};
use super::input::is_descriptor;
use super::publish::DraftFile;
use crate::error::{About, Error, Result};
use crate::os::{lock, pipe};
use crate::record::Turn;

/// After this many bytes, a draft that will have to be synced gives them to the disk.
const SYNC_STEP: u64 = 16 << 20;
/// An outlet with this much is emptied if its turn has come.
const WORTH_WRITING: usize = 256 << 10;
/// An outlet with this much waits for its turn.
const FULL: usize = 4 << 20;

/// A destination that threads share, each through an [`Outlet`] of its own.
pub struct Output {
    name: String,
    writer: Writer,
    written: AtomicU64,
    /// Held while a thread writes to the file. File systems take one write at a time, and would let the others spin.
    filling: Mutex<()>,
    /// The failure of an outlet's last write, which had nobody left to tell.
    late_failure: Mutex<Option<Error>>,
    draft: Option<DraftFile>,
    /// False for a standard output that was never open.
    is_open: bool,
}

enum Writer {
    /// A new file, in which threads reserve room in turn, and fill it in any order.
    File(Aligned),
    Stream(Mutex<Box<dyn Encoder>>),
}

impl Encoder for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    /// Writes a new file, which nobody reads before [`finish`](Self::finish).
    pub fn new(name: impl Into<String>, file: File, codec: Option<Codec>) -> Result<Self> {
        let (name, file) = (name.into(), Aligned::new(file));
        match codec {
            Some(codec) => Self::compressed(name, file, codec),
            None => Ok(Self::with(name, Writer::File(file))),
        }
    }

    fn compressed(name: String, file: impl Write + Send + 'static, codec: Codec) -> Result<Self> {
        let writer = codec.file_encoder(file).about(&name)?;
        Ok(Self::encoded(name, writer))
    }

    pub fn encoded(name: String, writer: Box<dyn Encoder>) -> Self {
        Self::with(name, Writer::Stream(Mutex::new(writer)))
    }

    fn with(name: String, writer: Writer) -> Self {
        Self {
            name,
            writer,
            written: AtomicU64::new(0),
            filling: Mutex::default(),
            late_failure: Mutex::default(),
            draft: None,
            is_open: true,
        }
    }

    pub fn stdout() -> Result<Self> {
        let name = "standard output";
        pipe::enlarge(io::stdout(), pipe::ROOMY);
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().about(name)?);
        let is_open = rustix::fs::fcntl_getfl(&file).about(name)?.intersects(OFlags::WRONLY | OFlags::RDWR);
        Ok(Self { is_open, ..Self::encoded(name.to_owned(), Box::new(file)) })
    }

    /// Fails as a write would if the output was never open, even where there turns out to be nothing to write.
    pub fn check_open(&self) -> Result<()> {
        if self.is_open { Ok(()) } else { Err(rustix::io::Errno::BADF).about(&self.name) }
    }

    /// Writes `path`, compressed by its suffix. A regular file changes only at [`finish`](Self::finish).
    pub fn replacing(path: &Path) -> Result<Self> {
        Self::replacing_with(path, Codec::of_path(path))
    }

    pub fn replacing_with(path: &Path, codec: Option<Codec>) -> Result<Self> {
        let name = path.display().to_string();
        if is_descriptor(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            let file = open_in_place(path).about(&name)?;
            return match codec {
                Some(codec) => Self::compressed(name, file, codec),
                None => Ok(Self::encoded(name, Box::new(file))),
            };
        }
        let (draft, file) = DraftFile::create(path).about(format_args!("cannot write {name}"))?;
        Ok(Self { draft: Some(draft), ..Self::new(name, file, codec)? })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.append(bytes)?.map_or(Ok(()), |room| self.fill(room, bytes))
    }

    /// Puts `bytes` next in order. If that gives room in a file, they have still to be written there.
    fn append(&self, bytes: &[u8]) -> Result<Option<Room>> {
        let before = self.written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        if let Some(draft) = &self.draft
            && before % SYNC_STEP + bytes.len() as u64 >= SYNC_STEP
        {
            draft.start_syncing();
        }
        match &self.writer {
            Writer::File(file) => Ok(file.reserve(bytes)),
            Writer::Stream(stream) => named(lock(stream).write_all(bytes), &self.name).map(|()| None),
        }
    }

    fn fill(&self, room: Room, bytes: &[u8]) -> Result<()> {
        let Writer::File(file) = &self.writer else { unreachable!("only a file has room") };
        let _alone = lock(&self.filling);
        file.fill(room, bytes).about(&self.name)
    }

    /// The bytes written so far, before any compression.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// Ends the stream and puts a file in its place. Dropping the output instead discards the file.
    pub fn finish(self) -> Result<()> {
        lock(&self.late_failure).take().map_or(Ok(()), Err)?;
        let ended = match self.writer {
            Writer::File(file) => file.write_end(),
            Writer::Stream(stream) => stream.into_inner().unwrap_or_else(PoisonError::into_inner).finish(),
        };
        named(ended, &self.name)?;
        self.draft.map_or(Ok(()), DraftFile::publish).about(&self.name)
    }
}

fn named(result: io::Result<()>, name: &str) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Error::OutputClosed),
        other => other.about(name),
    }
}

/// Opens a device, a pipe or a descriptor. The standard streams are shared instead of opened anew, since the
/// commands that write to the same file after us must start where we ended.
fn open_in_place(path: &Path) -> io::Result<File> {
    match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") => Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
        Some("/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2") => Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
        _ => File::options().append(true).open(path),
    }
}

/// One thread's buffer in front of an [`Output`], whose bytes take their place only in the thread's turn.
pub struct Outlet<'a> {
    pub buffer: Vec<u8>,
    output: &'a Output,
    turn: Turn,
    /// A turn lasts until the end of its stretch. So that others need not wait for it, the stretch's last write to a
    /// file is put off until the next stretch has begun. This is its room, and `owed` has its bytes.
    room: Option<Room>,
    owed: Vec<u8>,
}

impl<'a> Outlet<'a> {
    pub fn new(output: &'a Output, turn: Turn) -> Self {
        Self { buffer: Vec::new(), output, turn, room: None, owed: Vec::new() }
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        self.write_owed_unless_busy()?;
        // A thread whose turn has not come would have to wait, so it lets its buffer grow further first.
        if self.buffer.len() >= FULL || self.buffer.len() >= WORTH_WRITING && self.turn.has_come() {
            self.flush()?;
        }
        self.write_owed_unless_busy()
    }

    /// While another thread writes, this one goes on with its work.
    fn write_owed_unless_busy(&mut self) -> Result<()> {
        if self.room.is_some() && self.output.filling.try_lock().is_ok() { self.write_owed() } else { Ok(()) }
    }

    /// Gives the buffer's bytes their place. They are in the output once the outlet has been dropped.
    pub fn flush(&mut self) -> Result<()> {
        self.output.check_open()?;
        self.write_owed()?;
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.turn.wait()?;
        self.room = self.output.append(&self.buffer)?;
        if self.room.is_some() {
            std::mem::swap(&mut self.buffer, &mut self.owed);
        }
        self.buffer.clear();
        // A large record is not kept any longer than it has to be.
        if self.owed.len() >= FULL { self.write_owed() } else { Ok(()) }
    }

    fn write_owed(&mut self) -> Result<()> {
        let Some(room) = self.room.take() else { return Ok(()) };
        self.output.fill(room, &self.owed)?;
        self.owed.clear();
        // The old buffer is used again, as it is in the cache, unless that would take a long copy.
        if self.buffer.len() < WORTH_WRITING / 4 {
            self.owed.append(&mut self.buffer);
            std::mem::swap(&mut self.buffer, &mut self.owed);
        }
        Ok(())
    }
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.write_owed() {
            lock(&self.output.late_failure).get_or_insert(error);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_keep_the_order_of_their_flushes_whenever_they_are_written() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = Output::new("test", file.reopen().unwrap(), None).unwrap();
        let mut outlets = [(); 3].map(|()| Outlet::new(&output, Turn::default()));
        let (mut random, mut expected) = (fastrand::Rng::with_seed(1), Vec::new());
        for stretch in 0..40 {
            let outlet = &mut outlets[random.usize(..3)];
            for _ in 0..random.usize(..4) {
                let batch = vec![stretch; random.usize(..200_000)];
                outlet.buffer.extend_from_slice(&batch);
                expected.extend_from_slice(&batch);
                outlet.flush_if_full().unwrap();
            }
            outlet.flush().unwrap();
        }
        drop(outlets);
        output.finish().unwrap();
        assert!(fs::read(&file).unwrap() == expected);
    }

    #[test]
    fn a_write_that_was_put_off_and_fails_keeps_the_output_from_finishing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = Output::new("read-only", File::open(&file).unwrap(), None).unwrap();
        let mut outlet = Outlet::new(&output, Turn::default());
        outlet.buffer = vec![0; WORTH_WRITING];
        outlet.flush().unwrap();
        drop(outlet);
        assert!(output.finish().unwrap_err().to_string().contains("read-only"));
    }
}
