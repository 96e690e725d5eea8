//! Where bytes go: a pipe, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rustix::fs::OFlags;

use super::aligned::Aligned;
use super::codec::{Codec, Encoder};
use super::gap::Gap;
use super::input::is_descriptor;
use super::outlet::Backlog;
use super::publish::DraftFile;
use crate::error::{About, Error, Result};
use crate::os::{lock, pipe};

/// After this many bytes, a draft that will have to be synced gives them to the disk.
const SYNC_STEP: u64 = 16 << 20;

/// A destination that threads share, each through an [`Outlet`](super::outlet::Outlet) of its own.
pub struct Output {
    name: String,
    writer: Mutex<Box<dyn Encoder>>,
    written: AtomicU64,
    /// A stream has none, as its reader would wait for those bytes for as long as the input does not go on.
    backlog: Option<Mutex<Backlog>>,
    /// The failure of an outlet's last write, which had nobody left to tell.
    late_failure: Mutex<Option<Error>>,
    draft: Option<DraftFile>,
    /// False for a standard output that was never open.
    is_open: bool,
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
        Ok(Self::of_file(name, file, codec)?.with_backlog())
    }

    fn of_file(name: String, file: impl Encoder + 'static, codec: Option<Codec>) -> Result<Self> {
        let writer = match codec {
            Some(codec) => codec.file_encoder(file).about(&name)?,
            None => Box::new(file),
        };
        Ok(Self::encoded(name, writer))
    }

    pub fn encoded(name: String, writer: Box<dyn Encoder>) -> Self {
        Self {
            name,
            writer: Mutex::new(writer),
            written: AtomicU64::new(0),
            backlog: None,
            late_failure: Mutex::default(),
            draft: None,
            is_open: true,
        }
    }

    /// For an output that nobody reads while its outlets exist.
    pub fn with_backlog(self) -> Self {
        Self { backlog: Some(Mutex::default()), ..self }
    }

    pub(super) fn backlog(&self) -> Option<&Mutex<Backlog>> {
        self.backlog.as_ref()
    }

    pub(super) fn fail_later(&self, error: Error) {
        lock(&self.late_failure).get_or_insert(error);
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
            return Self::of_file(name, file, codec);
        }
        let (draft, file) = DraftFile::create(path).about(format_args!("cannot write {name}"))?;
        Ok(Self { draft: Some(draft), ..Self::new(name, file, codec)? })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.count(bytes);
        named(lock(&self.writer).write_all(bytes), &self.name)
    }

    /// Takes the place of the next `length` bytes, if this is a plain file.
    pub(super) fn leave_gap(&self, length: usize) -> Result<Option<Gap>> {
        lock(&self.writer).leave_gap(length).about(&self.name)
    }

    pub(super) fn fill(&self, gap: Gap, bytes: &[u8]) -> Result<()> {
        self.count(bytes);
        gap.fill(bytes).about(&self.name)
    }

    fn count(&self, bytes: &[u8]) {
        let before = self.written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        if let Some(draft) = &self.draft
            && before % SYNC_STEP + bytes.len() as u64 >= SYNC_STEP
        {
            draft.start_syncing();
        }
    }

    /// The bytes written so far, before any compression.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// Passes on all bytes, once no outlet is left.
    pub fn flush(&self) -> Result<()> {
        self.check_outlets()?;
        named(lock(&self.writer).flush(), &self.name)
    }

    fn check_outlets(&self) -> Result<()> {
        lock(&self.late_failure).take().map_or(Ok(()), Err)
    }

    /// Ends the stream and puts a file in its place. Dropping the output instead discards the file.
    pub fn finish(self) -> Result<()> {
        self.check_outlets()?;
        named(self.writer.into_inner().unwrap_or_else(PoisonError::into_inner).finish(), &self.name)?;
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
