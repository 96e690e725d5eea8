//! Compressed streams that follow one another in a file, as `cat a.gz b.gz` leaves them.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::{GzDecoder, ZlibDecoder};
use liblzma::bufread::XzDecoder;

/// A decoder that reads one stream, and not a byte more.
pub trait Member: Read + Sized {
    type Input: BufRead;

    fn start(input: Self::Input) -> io::Result<Self>;
    fn end(self) -> Self::Input;
}

macro_rules! members {
    ($($decoder:ident),*) => {$(
        impl<R: BufRead> Member for $decoder<R> {
            type Input = R;

            fn start(input: R) -> io::Result<Self> {
                Ok(Self::new(input))
            }

            fn end(self) -> R {
                self.into_inner()
            }
        }
    )*};
}

members!(GzDecoder, ZlibDecoder, BzDecoder, XzDecoder);

impl<R: BufRead> Member for zstd::Decoder<'static, R> {
    type Input = R;

    fn start(input: R) -> io::Result<Self> {
        let mut decoder = Self::with_buffer(input)?.single_frame();
        // The longest window that `zstd --long` writes. Only as much of it is touched as the data fills.
        decoder.window_log_max(31)?;
        Ok(decoder)
    }

    fn end(self) -> R {
        self.finish()
    }
}

/// Reads any number of members. Zeros after one are padding, as tapes and some archivers add.
pub enum Members<M: Member> {
    Between { input: M::Input, after_member: bool },
    Within(M),
    Ended,
}

impl<M: Member> Members<M> {
    pub fn new(input: M::Input) -> Self {
        Self::Between { input, after_member: false }
    }
}

impl<M: Member> Read for Members<M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Self::Within(member) = self {
                let count = member.read(buffer)?;
                if count > 0 || buffer.is_empty() {
                    return Ok(count);
                }
            }
            match std::mem::replace(self, Self::Ended) {
                Self::Ended => return Ok(0),
                Self::Within(member) => *self = Self::Between { input: member.end(), after_member: true },
                Self::Between { mut input, after_member } => {
                    while after_member && let zeros @ 1.. = input.fill_buf()?.iter().take_while(|&&b| b == 0).count() {
                        input.consume(zeros);
                    }
                    if !input.fill_buf()?.is_empty() {
                        *self = Self::Within(M::start(input)?);
                    }
                }
            }
        }
    }
}
