//! Where bytes come from: files, folders of them, parts of them, and pipes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use super::codec::Codec;
use crate::error::{About, Error, Result};
use crate::os::pipe::{self, PollFlags};
use crate::os::pipe_mark;
use crate::record::{Context, Counter};

pub type Stream = Box<dyn Read + Send>;

pub enum Input {
    Stdin,
    /// A whole file, decompressed by its suffix.
    File(PathBuf),
    /// These bytes of an uncompressed file. Both ends lie between records.
    Range(PathBuf, Range<u64>),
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
        let mut inputs = Vec::new();
        for path in arguments {
            if path.as_os_str() == "-" {
                inputs.push(Self::Stdin);
            } else if fs::metadata(path).about(path.display())?.is_dir() {
                for entry in visible_entries(path)? {
                    if entry.is_dir() {
                        let problem =
                            "is a folder inside an input folder; name it, or the files that you want, yourself";
                        return Err(Error::Failed(format!("{} {problem}", entry.display())));
                    }
                    inputs.push(Self::File(entry));
                }
            } else {
                inputs.push(Self::File(path.clone()));
            }
        }
        if arguments.is_empty() {
            inputs.push(Self::Stdin);
        }
        Ok(inputs)
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) | Self::Range(path, _) => Some(path),
            Self::Stdin | Self::Stream { .. } => None,
        }
    }

    /// What messages call this input.
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "standard input".to_owned(),
            Self::File(path) | Self::Range(path, _) => path.display().to_string(),
            Self::Stream { name, .. } => name.clone(),
        }
    }

    /// The offset of the first byte that [`open`](Self::open) gives.
    pub fn offset(&self) -> u64 {
        match self {
            Self::Stdin | Self::File(_) => 0,
            Self::Range(_, range) => range.start,
            Self::Stream { offset, .. } => *offset,
        }
    }

    /// Gives the decompressed bytes, and counts those read from files and standard input.
    pub fn open(self, context: &Context) -> io::Result<Stream> {
        let decoded = |codec: Option<Codec>, input: BufReader<Watched>| match codec {
            Some(codec) => codec.decoder(input),
            None => Ok(Box::new(input) as Stream),
        };
        let watched = |file| io::Result::Ok(BufReader::with_capacity(64 << 10, Watched::new(file, context)?));
        let recognised = |mut input: BufReader<Watched>| decoded(codec_of_start(input.fill_buf()?), input);
        match self {
            Self::Stdin => recognised(watched(io::stdin().as_fd().try_clone_to_owned()?.into())?),
            Self::File(path) => match (Codec::of_path(&path), watched(File::open(&path)?)?) {
                (None, input) if input.get_ref().may_block || is_descriptor(&path) => recognised(input),
                (codec, input) => decoded(codec, input),
            },
            Self::Range(path, range) => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(range.start))?;
                Ok(Box::new(Watched::new(file, context)?.take(range.end.saturating_sub(range.start))))
            }
            Self::Stream { stream, .. } => Ok(stream),
        }
    }
}

/// The codec of a pipe, which has no suffix to tell, from the bytes that its first read brings.
fn codec_of_start(bytes: &[u8]) -> Option<Codec> {
    match bytes {
        // The first read may bring a single byte; no text starts with that one alone.
        [0x1f] | [0x1f, 0x8b, ..] => Some(Codec::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Codec::Zstd),
        [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] if rest.starts_with(b"1AY&SY") => Some(Codec::Bzip2),
        _ => None,
    }
}

/// Whether `path` is a name, such as `/dev/stdin`, for a file that is open already.
pub fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|place| path.starts_with(place))
}

/// Whether Hadoop passes over a file of this name, such as `_SUCCESS` or `.part-00000.crc`.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
}

/// The entries of a folder that are not hidden, by name.
pub fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.about(folder.display())?;
    entries.retain(|path| !is_hidden(path));
    entries.sort();
    Ok(entries)
}

/// A file whose bytes are counted, and whose reads can be cancelled.
struct Watched {
    file: File,
    may_block: bool,
    /// A terminal would wait for more after its end.
    ended: bool,
    context: Context,
}

impl Watched {
    fn new(file: File, context: &Context) -> io::Result<Self> {
        let may_block = !file.metadata()?.is_file();
        if may_block {
            pipe::enlarge(&file, pipe::ROOMY);
        }
        Ok(Self { file, may_block, ended: false, context: context.clone() })
    }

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

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended || buffer.is_empty() {
            return Ok(0);
        }
        if self.may_block {
            self.wait()?;
        }
        let count = self.file.read(buffer)?;
        self.ended = count == 0;
        if self.ended && self.may_block && pipe_mark::writer_failed(&self.file) {
            return Err(io::Error::other(Error::Failed(
                "a stage before this one in the pipe has failed, so the input is not whole".to_owned(),
            )));
        }
        self.context.count(Counter::BytesRead, count);
        Ok(count)
    }
}
