//! Where bytes come from: files, folders of them, parts of them, and pipes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::content::{self, Content};
use super::file::InputFile;
pub use super::listing::is_descriptor;
use super::listing::{Lister, Subfolders};
use crate::error::{Error, Result};
use crate::os::pipe::{self, PollFlags};
use crate::os::pipe_mark;
use crate::record::{Context, Counter};

pub type Stream = Box<dyn Read + Send>;

pub enum Input {
    Stdin,
    /// A file or a named pipe that a stage was given.
    File(PathBuf),
    /// All of a job's file.
    Whole(Arc<InputFile>),
    /// These bytes of a job's file, as they are stored.
    Range(Arc<InputFile>, Range<u64>),
    /// Bytes from anywhere else, such as a child's output. `offset` is that of the first.
    Stream {
        name: String,
        offset: u64,
        stream: Stream,
    },
}

impl Input {
    /// The inputs that a stage's arguments name. None, or `-`, is standard input.
    pub fn list(arguments: &[PathBuf]) -> Result<Vec<Self>> {
        if arguments.is_empty() {
            return Ok(vec![Self::Stdin]);
        }
        let remedy = "name it, or the files that you want, yourself".to_owned();
        let lister = Lister { subfolders: Subfolders::Refuse { remedy }, stand_in: None };
        let mut inputs = Vec::new();
        for path in arguments {
            match Self::named(path) {
                Self::Stdin => inputs.push(Self::Stdin),
                _ => inputs.extend(lister.files(path)?.into_iter().map(Self::File)),
            }
        }
        Ok(inputs)
    }

    pub fn named(path: &Path) -> Self {
        if path.as_os_str() == "-" { Self::Stdin } else { Self::File(path.to_owned()) }
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Whole(file) | Self::Range(file, _) => Some(&file.path),
            Self::Stdin | Self::Stream { .. } => None,
        }
    }

    /// What messages call this input.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "standard input".to_owned(),
            Self::File(path) => path.display().to_string(),
            Self::Whole(file) | Self::Range(file, _) => Self::named(file.name()).name(),
            Self::Stream { name, .. } => name.clone(),
        }
    }

    /// Whether this is standard input, under any name, and that is no file. Only so can a task's records arrive.
    pub fn is_piped_stdin(&self) -> bool {
        let is_stdin = match self {
            Self::File(path) => ["/dev/stdin", "/dev/fd/0"].map(Path::new).contains(&path.as_path()),
            other => matches!(other, Self::Stdin),
        };
        is_stdin && !stdin().and_then(|file| file.metadata()).is_ok_and(|metadata| metadata.is_file())
    }

    /// The offset of the first byte that [`open`](Self::open) gives.
    pub fn offset(&self) -> u64 {
        match self {
            Self::Stdin | Self::File(_) | Self::Whole(_) => 0,
            Self::Range(_, range) => range.start,
            Self::Stream { offset, .. } => *offset,
        }
    }

    /// Gives the decompressed bytes, and refuses a format that is not text.
    pub fn open(self, context: &Context) -> io::Result<Stream> {
        let name = self.name();
        let (stream, content) = self.decompress(context)?;
        content.expect_text(&name).map_err(io::Error::other)?;
        Ok(stream)
    }

    /// Gives the decompressed bytes, and says what they are. A range or a stream is taken as it is.
    pub fn decompress(self, context: &Context) -> io::Result<(Stream, Content)> {
        if matches!(self, Self::Range(..) | Self::Stream { .. }) {
            return Ok((self.open_as_is(context)?, Content::Text));
        }
        let path = self.path().map(Path::to_owned);
        content::decompress(self.open_as_is(context)?, path.as_deref())
    }

    /// Gives the bytes as they are stored, and counts those read from files and standard input.
    pub fn open_as_is(self, context: &Context) -> io::Result<Stream> {
        let stream = match self {
            Self::Stdin => watched(stdin()?, context)?,
            Self::File(path) => watched(File::open(path)?, context)?,
            Self::Whole(file) => Box::new(file.open()?),
            Self::Range(file, range) => {
                let mut file = file.open()?;
                file.seek(SeekFrom::Start(range.start))?;
                Box::new(file.take(range.end.saturating_sub(range.start)))
            }
            Self::Stream { stream, .. } => return Ok(stream),
        };
        Ok(Box::new(Counted { stream, context: context.clone() }))
    }
}

fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

struct Counted {
    stream: Stream,
    context: Context,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).inspect(|&count| self.context.count(Counter::BytesRead, count))
    }
}

fn watched(file: File, context: &Context) -> io::Result<Stream> {
    if file.metadata()?.is_file() {
        return Ok(Box::new(file));
    }
    pipe::enlarge(&file, pipe::ROOMY);
    Ok(Box::new(WatchedPipe { file, ended: false, context: context.clone() }))
}

/// A pipe or a terminal, whose reads can be cancelled.
struct WatchedPipe {
    file: File,
    /// A terminal would wait for more after its end.
    ended: bool,
    context: Context,
}

impl WatchedPipe {
    /// Fails once the work is cancelled, so that a silent writer cannot keep it waiting.
    fn wait(&self) -> io::Result<()> {
        while !self.context.is_cancelled() {
            if pipe::wait(&self.file, PollFlags::IN)? {
                return Ok(());
            }
        }
        Err(io::Error::other(Error::Cancelled))
    }
}

impl Read for WatchedPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended || buffer.is_empty() {
            return Ok(0);
        }
        self.wait()?;
        let count = self.file.read(buffer)?;
        self.ended = count == 0;
        if self.ended && pipe_mark::writer_failed(&self.file) {
            return Err(io::Error::other(Error::Failed(
                "a stage before this one in the pipe has failed, so the input is not whole".to_owned(),
            )));
        }
        Ok(count)
    }
}
