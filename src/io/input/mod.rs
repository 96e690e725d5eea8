//! Where bytes come from: files, folders of them, parts of them, and pipes.

mod portions;
mod stored;

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::codec::Codec;
use super::content::Content;
use super::file::InputFile;
pub use super::listing::is_descriptor;
use super::listing::{Lister, Subfolders};
use super::peek::Peek;
use crate::error::{Error, Result};
use crate::os::pipe::{self, PollFlags};
use crate::os::pipe_mark;
use crate::record::{Context, Counter};
pub use portions::{Divider, Loaded, Portion};
use stored::StoredFile;

/// A file may be compressed several times over, but one that unpacks to itself must not keep us busy.
const MOST_LAYERS: usize = 8;
/// A stage reads a shorter file as a stream. Those of `/proc` and `/sys`, whose lengths mean nothing, are shorter.
const LEAST_STORED: u64 = 128 << 10;

pub type Stream = Box<dyn Read + Send>;

/// How several threads can share the reading of an input.
pub enum Division {
    /// They can only take turns.
    None,
    /// The same, but it is a file of this length that takes long to decode, so they had better have one each.
    Compressed {
        length: u64,
    },
    Portions(Divider),
}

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

    /// The bytes that a regular file takes on the disk.
    pub fn stored_length(&self) -> Option<u64> {
        match self {
            Self::File(path) => fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|metadata| metadata.len()),
            Self::Whole(file) => Some(file.length),
            Self::Stdin | Self::Range(..) | Self::Stream { .. } => None,
        }
    }

    /// Gives the decompressed bytes, and refuses a format that is not text.
    pub fn open(self, context: &Context) -> io::Result<Stream> {
        self.open_for_threads(context).map(|(stream, _)| stream)
    }

    /// Like [`open`](Self::open), and says how else the same bytes can be had.
    pub fn open_for_threads(self, context: &Context) -> io::Result<(Stream, Division)> {
        let name = self.name();
        let Unpacked { stream, content, layers, stored } = self.unpack(context)?;
        content.expect_text(&name).map_err(io::Error::other)?;
        let length = stored.length;
        let divider = stored.file.map(|file| Divider::of(file, &layers)).transpose()?.flatten();
        let compressed = length.filter(|_| !layers.is_empty()).map(|length| Division::Compressed { length });
        Ok((stream, divider.map(Division::Portions).or(compressed).unwrap_or(Division::None)))
    }

    /// Gives the decompressed bytes, and says what they are. A range or a stream is taken as it is.
    pub fn decompress(self, context: &Context) -> io::Result<(Stream, Content)> {
        self.unpack(context).map(|unpacked| (unpacked.stream, unpacked.content))
    }

    /// Gives the bytes as they are stored, and counts those read from files and standard input.
    pub fn open_as_is(self, context: &Context) -> io::Result<Stream> {
        self.open_stored(context).map(|(stream, _)| stream)
    }

    /// Takes off every layer of compression.
    fn unpack(self, context: &Context) -> io::Result<Unpacked> {
        let is_bare = matches!(self, Self::Range(..) | Self::Stream { .. });
        let mut path = self.path().map(Path::to_owned);
        let (mut stream, stored) = self.open_stored(context)?;
        let mut layers = Vec::new();
        if is_bare {
            return Ok(Unpacked { stream, content: Content::Text, layers, stored });
        }
        while layers.len() < MOST_LAYERS {
            let mut start = Peek::new(stream);
            let content = Content::of(&mut start, path.take().as_deref());
            let whole = start.into_reader()?;
            let Some(codec) = content.codec() else {
                return Ok(Unpacked { stream: Box::new(whole), content, layers, stored });
            };
            stream = codec.decoder(BufReader::with_capacity(64 << 10, whole))?;
            layers.push(codec);
        }
        Err(io::Error::other(format!("this is compressed {MOST_LAYERS} times over, or more")))
    }

    fn open_stored(self, context: &Context) -> io::Result<(Stream, Storage)> {
        let of_job = |listed: Arc<InputFile>, wanted| {
            let length = listed.length;
            listed.reopen().map(|file| Storage::of(StoredFile::new(file, wanted, Some(listed), context), length))
        };
        match self {
            Self::Stdin => of_stage(stdin()?, context),
            Self::File(path) => of_stage(File::open(path)?, context),
            Self::Whole(file) => of_job(file, 0..u64::MAX),
            Self::Range(file, range) => of_job(file, range),
            Self::Stream { stream, .. } => Ok((stream, Storage::default())),
        }
    }
}

struct Unpacked {
    stream: Stream,
    content: Content,
    /// The outermost first.
    layers: Vec<Codec>,
    stored: Storage,
}

/// What is known of an input that is a regular file.
#[derive(Default)]
struct Storage {
    length: Option<u64>,
    file: Option<Arc<StoredFile>>,
}

impl Storage {
    fn of(file: Arc<StoredFile>, length: u64) -> (Stream, Self) {
        (Box::new(file.reader(0)), Self { length: Some(length), file: Some(file) })
    }
}

fn of_stage(mut file: File, context: &Context) -> io::Result<(Stream, Storage)> {
    let length = Some(file.metadata()?).filter(fs::Metadata::is_file).map(|metadata| metadata.len());
    let stream: Stream = match length {
        Some(length @ LEAST_STORED..) if let Ok(start) = file.stream_position() => {
            return Ok(Storage::of(StoredFile::new(file, start..u64::MAX, None, context), length));
        }
        Some(_) => Box::new(file),
        None => {
            pipe::enlarge(&file, pipe::ROOMY);
            Box::new(WatchedPipe { file, ended: false, context: context.clone() })
        }
    };
    Ok((Box::new(Counted { stream, context: context.clone() }), Storage { length, file: None }))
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
