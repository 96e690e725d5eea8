//! Compression, chosen by an output's suffix or by the name of Hadoop's class. Inputs are told by `content.rs`.

pub mod bgzip;
pub mod bzip2_blocks;
mod framed;
mod members;
mod parallel;

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use flate2::bufread::{GzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use liblzma::bufread::XzDecoder;
use liblzma::write::XzEncoder;

use framed::{Chunks, FramedReader, FramedWriter};
use members::Members;

use super::foreign::Foreign;
use super::gap::Gap;
use crate::error::{Error, Result};

const PACKAGE: &str = "org.apache.hadoop.io.compress.";
/// Hadoop has no xz codec. This is the class of the usual plug-in.
const XZ_CLASS: &str = "io.sensesecure.hadoop.xz.XZCodec";
/// The highest level whose compressor fits in the memory that the budget does not count.
const XZ_LEVEL: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// The zlib format, which is Hadoop's default.
    Deflate,
    Gzip,
    Bzip2,
    Zstd,
    Snappy,
    Lz4,
    Xz,
}

/// A compressed stream that is being written.
pub trait Encoder: Write + Send {
    /// Ends the stream.
    fn finish(self: Box<Self>) -> io::Result<()>;

    /// Passes over the next `length` bytes, if they can be written later. That must happen before the end.
    fn leave_gap(&mut self, _length: usize) -> io::Result<Option<Gap>> {
        Ok(None)
    }
}

macro_rules! encoders {
    ($($encoder:ty),*) => {$(
        impl<W: Write + Send> Encoder for $encoder {
            fn finish(self: Box<Self>) -> io::Result<()> {
                (*self).finish()?.flush()
            }
        }
    )*};
}

encoders!(
    GzEncoder<W>,
    ZlibEncoder<W>,
    bzip2::write::BzEncoder<W>,
    zstd::Encoder<'static, W>,
    FramedWriter<W>,
    XzEncoder<W>
);

impl Codec {
    pub const ALL: [Self; 7] = [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Zstd, Self::Snappy, Self::Lz4, Self::Xz];

    /// The short name, the suffix, and Hadoop's class less its package and `Codec`.
    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Deflate => ["deflate", ".deflate", "Default"],
            Self::Gzip => ["gzip", ".gz", "Gzip"],
            Self::Bzip2 => ["bzip2", ".bz2", "BZip2"],
            Self::Zstd => ["zstd", ".zst", "ZStandard"],
            Self::Snappy => ["snappy", ".snappy", "Snappy"],
            Self::Lz4 => ["lz4", ".lz4", "Lz4"],
            Self::Xz => ["xz", ".xz", "XZ"],
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// With its dot.
    pub fn suffix(self) -> &'static str {
        self.names()[1]
    }

    pub fn class_name(self) -> String {
        if self == Self::Xz { XZ_CLASS.to_owned() } else { format!("{PACKAGE}{}Codec", self.names()[2]) }
    }

    /// The codec that a suffix such as `.gz` or `.gzip` stands for, in any letter case.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let is_suffix = |name: &str| extension.eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(|codec| is_suffix(&codec.suffix()[1..]) || is_suffix(codec.name()))
    }

    /// The codec for an output file. A suffix that promises a format which we do not write is refused.
    pub fn for_output(path: &Path) -> Result<Option<Self>> {
        let codec = Self::of_path(path);
        let inner = if codec.is_some() { path.with_extension("") } else { path.to_owned() };
        let promised = match inner.extension() {
            // We read these as the gzip that they are, but tools such as tabix need their blocks.
            Some(suffix) if suffix.eq_ignore_ascii_case("bgz") || suffix.eq_ignore_ascii_case("bgzf") => {
                Some("a file in the blocks of `bgzip`")
            }
            Some(suffix) if suffix.eq_ignore_ascii_case("parquet") => None,
            suffix => suffix.and_then(Foreign::of_suffix).map(|format| format.name),
        };
        let Some(format) = promised else { return Ok(codec) };
        let suffixes = Self::ALL.map(Self::suffix).join(", ");
        Err(Error::Usage(format!(
            "its suffix stands for {format}, but the output is text; \
             pipe it to a tool that writes that, or compress it as one of {suffixes}"
        )))
    }

    /// Takes Hadoop's class, with or without its package, or a short name such as `gzip`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim();
        if name == XZ_CLASS {
            return Some(Self::Xz);
        }
        let name = name.strip_prefix(PACKAGE).unwrap_or(name).to_ascii_lowercase();
        let name = name.strip_suffix("codec").unwrap_or(&name);
        let is_named = |known: &&str| known.trim_start_matches('.').eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(|codec| codec.names().iter().any(is_named))
    }

    /// Reads every stream in `input`, which may hold none. A stream that is cut short is an error.
    pub fn decoder<'a>(self, input: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Deflate => self.explained(Members::<ZlibDecoder<_>>::new(input)),
            Self::Gzip => self.explained(Members::<GzDecoder<_>>::new(input)),
            Self::Bzip2 => self.explained(Members::<bzip2::bufread::BzDecoder<_>>::new(input)),
            Self::Zstd => self.explained(Members::<zstd::Decoder<_>>::new(input)),
            Self::Snappy => self.explained(FramedReader::new(input, Chunks::Snappy)),
            Self::Lz4 => self.explained(FramedReader::new(input, Chunks::Lz4)),
            Self::Xz => self.explained(Members::<XzDecoder<_>>::new(input)),
        })
    }

    /// Writes a file. The slow codecs, whose readers all take several streams in a row, use several threads.
    pub fn file_encoder<'a>(self, output: impl Write + Send + 'a) -> io::Result<Box<dyn Encoder + 'a>> {
        match self {
            Self::Gzip | Self::Bzip2 => Ok(Box::new(parallel::Parallel::new(self, output))),
            _ => self.encoder(output),
        }
    }

    /// Writes one stream, at the level that Hadoop uses.
    pub fn encoder<'a>(self, output: impl Write + Send + 'a) -> io::Result<Box<dyn Encoder + 'a>> {
        Ok(match self {
            Self::Deflate => Box::new(ZlibEncoder::new(output, flate2::Compression::default())),
            Self::Gzip => Box::new(GzEncoder::new(output, flate2::Compression::default())),
            Self::Bzip2 => Box::new(bzip2::write::BzEncoder::new(output, bzip2::Compression::best())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(output, 3)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Self::Snappy => Box::new(FramedWriter::new(output, Chunks::Snappy)),
            Self::Lz4 => Box::new(FramedWriter::new(output, Chunks::Lz4)),
            Self::Xz => Box::new(XzEncoder::new(output, XZ_LEVEL)),
        })
    }

    /// Appends `bytes` to `output` as one whole stream.
    pub fn compress(self, bytes: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        let mut encoder = self.encoder(output)?;
        encoder.write_all(bytes)?;
        encoder.finish()
    }

    fn explained<'a>(self, decoder: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
        Box::new(Explained { codec: self, decoder })
    }
}

/// Words the complaints of all decoders alike.
struct Explained<R> {
    codec: Codec,
    decoder: R,
}

/// Passes unchanged through the decoders of any inner layers.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Explanation(String);

impl<R: Read> Read for Explained<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            let name = self.codec.name();
            let is_ours = error.get_ref().is_some_and(|inner| inner.is::<Error>() || inner.is::<Explanation>());
            let problem = match error.kind() {
                _ if is_ours || error.raw_os_error().is_some() => return error,
                io::ErrorKind::UnexpectedEof => {
                    format!("the {name} data ends too soon: it is truncated, or not {name}")
                }
                _ => format!("the {name} data is damaged, or not {name} ({error})"),
            };
            io::Error::new(error.kind(), Explanation(problem))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(codec: Codec, text: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        codec.compress(text, &mut packed).unwrap();
        packed
    }

    fn unpacked(codec: Codec, packed: &[u8]) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        codec.decoder(packed)?.read_to_end(&mut text).map(|_| text)
    }

    #[test]
    fn codecs_are_known_by_suffix_class_and_short_name() {
        for codec in Codec::ALL {
            assert_eq!(Codec::named(&codec.class_name()), Some(codec));
            assert_eq!(Codec::named(codec.name()), Some(codec));
            assert_eq!(Codec::of_path(Path::new(&format!("a{}", codec.suffix().to_uppercase()))), Some(codec));
        }
        let named = ["DeflateCodec", "ZStandardCodec", "com.hadoop.compression.lzo.LzoCodec", ""].map(Codec::named);
        assert_eq!(named, [Some(Codec::Deflate), Some(Codec::Zstd), None, None]);
    }

    #[test]
    fn every_stream_of_a_file_is_read() {
        let long = b"a line of some length\n".repeat(30_000);
        for codec in Codec::ALL {
            let file = [packed(codec, b"one"), packed(codec, b""), packed(codec, &long), vec![0; 512]].concat();
            assert!(unpacked(codec, &file).unwrap() == [b"one", &long[..]].concat(), "{codec:?}");
            assert_eq!(unpacked(codec, b"").unwrap(), b"");
        }
    }

    #[test]
    fn a_stream_that_is_cut_anywhere_or_followed_by_text_is_an_error() {
        for codec in Codec::ALL {
            let whole = packed(codec, b"the quick brown fox jumps over the quick brown dog");
            for length in 1..whole.len() {
                let error = unpacked(codec, &whole[..length]).unwrap_err().to_string();
                assert!(error.contains("truncated") && error.contains(codec.name()), "{codec:?} at {length}: {error}");
            }
            assert!(unpacked(codec, &[&whole[..], b"some plain text\n"].concat()).is_err(), "{codec:?}");
        }
    }

    #[test]
    fn a_file_of_no_or_many_blocks_reads_back() {
        for (codec, lines) in itertools::iproduct!([Codec::Gzip, Codec::Bzip2], [0, 300_000]) {
            let (text, mut file) =
                ((0..lines).flat_map(|line| format!("{line}\n").into_bytes()).collect::<Vec<_>>(), Vec::new());
            let mut encoder = codec.file_encoder(&mut file).unwrap();
            encoder.write_all(&text).and_then(|()| encoder.finish()).unwrap();
            assert!(!file.is_empty() && unpacked(codec, &file).unwrap() == text);
        }
    }

    #[test]
    fn chunks_may_be_larger_than_hadoop_writes_by_default() {
        let text = vec![b'x'; 1 << 20];
        let chunk = lz4_flex::block::compress(&text);
        let file = [&(1u32 << 20).to_be_bytes()[..], &(chunk.len() as u32).to_be_bytes(), &chunk].concat();
        assert!(unpacked(Codec::Lz4, &file).unwrap() == text);
    }
}
