//! Where bytes go: a pipe, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::aligned::Aligned;
use super::codec::{Codec, Encoder};
use super::input::is_descriptor;
use crate::error::{About, Error, Result};
use crate::os::cleanup::Cleanup;
use crate::os::{lock, pipe};
use crate::record::Turn;

/// A destination that threads share, each through an [`Outlet`] of its own.
pub struct Output {
    name: String,
    writer: Mutex<Box<dyn Encoder>>,
    written: AtomicU64,
    draft: Option<Draft>,
}

/// A hidden file that takes the place of `target` once it is whole.
struct Draft {
    path: PathBuf,
    target: PathBuf,
    cleanup: Cleanup,
}

impl Encoder for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    /// Writes a new file, which nobody reads before [`finish`](Self::finish).
    pub fn new(name: impl Into<String>, file: File, codec: Option<Codec>) -> Result<Self> {
        Self::through(name.into(), Aligned::new(file), codec)
    }

    fn through(name: String, file: impl Encoder + 'static, codec: Option<Codec>) -> Result<Self> {
        let writer = match codec {
            Some(codec) => codec.file_encoder(file).about(&name)?,
            None => Box::new(file),
        };
        Ok(Self::encoded(name, writer))
    }

    pub fn encoded(name: String, writer: Box<dyn Encoder>) -> Self {
        Self { name, writer: Mutex::new(writer), written: AtomicU64::new(0), draft: None }
    }

    pub fn stdout() -> Result<Self> {
        let name = "standard output";
        pipe::enlarge(io::stdout(), pipe::ROOMY);
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().about(name)?);
        Ok(Self::encoded(name.to_owned(), Box::new(file)))
    }

    /// Writes `path`, compressed by its suffix. A regular file changes only at [`finish`](Self::finish).
    pub fn replacing(path: &Path) -> Result<Self> {
        Self::replacing_with(path, Codec::of_path(path))
    }

    pub fn replacing_with(path: &Path, codec: Option<Codec>) -> Result<Self> {
        let name = path.display().to_string();
        let existing = fs::metadata(path).ok();
        if is_descriptor(path) || existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Self::through(name.clone(), open_in_place(path).about(&name)?, codec);
        }
        let target = follow_links(path).about(&name)?;
        let ((file, path), cleanup) = Cleanup::after(|| {
            let folder = target.parent().unwrap_or(Path::new("."));
            // Until it has the permissions of the file that it replaces, the draft is private.
            let mode = if existing.is_some() { 0o600 } else { 0o666 };
            let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
            let (file, path) = tempfile::Builder::new().prefix(".mr-").make_in(folder, create)?.keep()?;
            Ok(((file, path.clone()), move || drop(fs::remove_file(path))))
        })
        .about(format_args!("cannot write {name}"))?;
        if let Some(metadata) = existing {
            file.set_permissions(metadata.permissions()).about(&name)?;
        }
        Ok(Self { draft: Some(Draft { path, target, cleanup }), ..Self::new(name, file, codec)? })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.written.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        named(lock(&self.writer).write_all(bytes), &self.name)
    }

    /// The bytes written so far, before any compression.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// Ends the stream and puts a file in its place. Dropping the output instead discards the file.
    pub fn finish(self) -> Result<()> {
        let writer = self.writer.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
        named(writer.finish(), &self.name)?;
        let Some(Draft { path, target, cleanup }) = self.draft else { return Ok(()) };
        cleanup.dismiss(|| fs::rename(path, target)).about(&self.name)
    }
}

fn named(result: io::Result<()>, name: &str) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Error::OutputClosed),
        other => other.about(name),
    }
}

/// Standard output may be a file that others write to next. Opened anew, it would not move their position.
fn open_in_place(path: &Path) -> io::Result<File> {
    match path.to_str() {
        Some("/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") => Ok(io::stdout().as_fd().try_clone_to_owned()?.into()),
        Some("/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2") => Ok(io::stderr().as_fd().try_clone_to_owned()?.into()),
        _ => File::options().append(true).open(path),
    }
}

/// The file that writing to `path` would change, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.set_file_name(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// One thread's buffer in front of an [`Output`], which it empties only in its turn.
pub struct Outlet<'a> {
    pub buffer: Vec<u8>,
    output: &'a Output,
    turn: Turn,
}

impl<'a> Outlet<'a> {
    pub fn new(output: &'a Output, turn: Turn) -> Self {
        Self { buffer: Vec::new(), output, turn }
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        // Waiting for the turn in mid-stretch idles a core, so that is put off for longer.
        let full = self.buffer.len() >= 4 << 20 || self.buffer.len() >= 256 << 10 && self.turn.has_come();
        if full { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.turn.wait()?;
            self.output.write(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }
}
