//! Everything that can go wrong, worded for the person who ran the command.

use std::fmt::Display;
use std::io::{self, Write};

use bstr::ByteSlice;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line or the settings ask for something impossible.
    #[error("{0}")]
    Usage(String),
    #[error("{subject}: {}", reason(source))]
    Io { subject: String, source: io::Error },
    /// Bad data at a known place, such as `sales.csv:12`.
    #[error("{place}: {problem}")]
    Data { place: String, problem: String },
    /// A sink refused the record at `index` of a batch. The source knows where that record came
    /// from, and turns this into [`Error::Data`].
    #[error("{problem}")]
    BadRecord { index: usize, problem: String },
    /// The work as a whole cannot be done, and no single record is to blame.
    #[error("{0}")]
    Failed(String),
    /// A job is not accepted; `status` is Hadoop's for the cause.
    #[error("{cause}")]
    Refused { status: u8, cause: Box<Error> },
    /// The reader of our output has gone.
    #[error("the output was closed")]
    OutputClosed,
    /// Work was abandoned because of another failure, which is the one to report.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Whether another attempt at the same work could end otherwise. Bad data and wrong settings stay as they are.
    pub fn retry_can_help(&self) -> bool {
        !matches!(self, Self::Usage(_) | Self::Data { .. } | Self::BadRecord { .. } | Self::Refused { .. })
    }

    /// The error for a whole batch, given that for the part of it that starts at `start`.
    pub fn shifted_by(self, start: usize) -> Self {
        match self {
            Self::BadRecord { index, problem } => Self::BadRecord { index: start + index, problem },
            other => other,
        }
    }
}

/// The outcome of two things that ran side by side. A failure wins over the cancellation it caused.
pub fn both<T>(first: Result<T>, second: Result<()>) -> Result<T> {
    match (first, second) {
        (Ok(_) | Err(Error::Cancelled), Err(error)) => Err(error),
        (first, _) => first,
    }
}

/// Names the file or action that an I/O error is about.
pub trait About<T> {
    fn about(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> About<T> for Result<T, E> {
    fn about(self, subject: impl Display) -> Result<T> {
        // One of our own errors may have travelled through a `Read` or `Write` adapter.
        self.map_err(|error| {
            error.into().downcast().unwrap_or_else(|source| Error::Io { subject: subject.to_string(), source })
        })
    }
}

fn reason(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}

/// Writes a line to standard error. If that is closed there is nobody left to tell.
pub fn tell(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Quotes a user's bytes for a message: on one line, without control characters, and shortened.
pub fn quoted(bytes: &[u8]) -> String {
    const SHOWN: usize = 80;
    let ellipsis = if bytes.len() > SHOWN { "…" } else { "" };
    format!("{:?}{ellipsis}", bytes[..bytes.len().min(SHOWN)].as_bstr())
}
