//! Tells from its first bytes what an input holds, for files and pipes alike.

use std::io::{self, Read};
use std::path::Path;

use super::codec::Codec;
use super::foreign::{self, Foreign};
use super::peek::Peek;
use crate::error::{Error, Result};

/// Hadoop writes no longer snappy or LZ4 chunk unless it is told to.
const LONGEST_CHUNK: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Any bytes that are none of the others.
    Text,
    Compressed(Codec),
    Sequence,
    Foreign(&'static Foreign),
}

impl Content {
    /// The suffix of `path` counts only where the bytes have no signature.
    pub fn of(start: &mut Peek<impl Read>, path: Option<&Path>) -> Self {
        let signed = Self::by_signature(start);
        signed.or_else(|| Self::by_suffix(start, path?)).or_else(|| Self::by_trial(start)).unwrap_or(Self::Text)
    }

    pub fn codec(self) -> Option<Codec> {
        if let Self::Compressed(codec) = self { Some(codec) } else { None }
    }

    /// Fails, with the name of the format, unless this is text or may be once it is decompressed.
    pub fn expect_text(self, name: &str) -> Result<()> {
        let (format, remedy) = match self {
            Self::Text | Self::Compressed(_) => return Ok(()),
            Self::Sequence => (
                "a Hadoop sequence file",
                "read it with `mr-run -inputformat SequenceFileInputFormat` or `mr-hadoop hadoop fs -text`",
            ),
            Self::Foreign(format) => (format.name, format.remedy),
        };
        Err(Error::Data { place: name.to_owned(), problem: format!("this is not text but {format}; {remedy}") })
    }

    fn by_signature(start: &mut Peek<impl Read>) -> Option<Self> {
        Some(if start.starts_with(b"\x1f\x8b\x08") && start.byte(3).is_none_or(|flags| flags < 0x20) {
            Self::Compressed(Codec::Gzip)
        } else if is_zstd(start) {
            Self::Compressed(Codec::Zstd)
        } else if start.starts_with(b"\xfd7zXZ\0") {
            Self::Compressed(Codec::Xz)
        } else if is_bzip2(start) {
            Self::Compressed(Codec::Bzip2)
        } else if start.starts_with(b"SEQ") && matches!(start.byte(3), Some(4..=6)) {
            Self::Sequence
        } else if is_tar(start) {
            Self::Foreign(&foreign::TAR)
        } else {
            let is_signed =
                |format: &&Foreign| format.signatures.iter().any(|signature| has_signature(start, signature));
            Self::Foreign(foreign::ALL.iter().find(is_signed)?)
        })
    }

    /// A `.gz` file that is plainly text has been unpacked on its way here. Any other is damaged, as its decoder will say.
    fn by_suffix(start: &mut Peek<impl Read>, path: &Path) -> Option<Self> {
        let foreign = || Foreign::of_suffix(path.extension()?).map(Self::Foreign);
        let claimed = Codec::of_path(path).map(Self::Compressed).or_else(foreign)?;
        let bytes = start.glimpse(512);
        let is_plainly_text = !is_binary(bytes) && (bytes.len() == 512 || bytes.contains(&b'\n'));
        // The zlib format has no byte that text cannot have.
        (!is_plainly_text || claimed == Self::Compressed(Codec::Deflate)).then_some(claimed)
    }

    /// Hadoop's own codecs have no signature, so they count only if a likely start really decompresses.
    fn by_trial(start: &mut Peek<impl Read>) -> Option<Self> {
        let (codecs, length): (&[Codec], _) = if start.starts_with(b"x\x9c") || start.starts_with(b"x\xda") {
            (&[Codec::Deflate], 1024)
        } else {
            (&[Codec::Snappy, Codec::Lz4], first_chunk_end(start)?)
        };
        let is_cut = start.byte(length).is_some();
        let sample = start.up_to(length);
        let decompresses = |codec: &&Codec| {
            let Ok(mut decoder) = codec.decoder(sample) else { return false };
            let mut plain = Vec::new();
            match decoder.read_to_end(&mut plain) {
                Ok(_) => true,
                Err(error) => is_cut && error.kind() == io::ErrorKind::UnexpectedEof && !plain.is_empty(),
            }
        };
        codecs.iter().find(decompresses).map(|&codec| Self::Compressed(codec))
    }
}

/// Whether `bytes` have control characters that text does not. Hive's separators, ASCII's own, and a NUL between
/// two records do not count.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| matches!(byte, 0x04..=0x08 | 0x0e..=0x1a))
        || bytes.windows(2).any(|pair| matches!(pair, [0, 0..=3]))
}

/// A signature such as `ORC` may also start a text, so it counts only with binary bytes in or close after it.
fn has_signature(start: &mut Peek<impl Read>, signature: &[u8]) -> bool {
    start.starts_with(signature) && (!signature.is_ascii() || is_binary(start.glimpse(32)))
}

/// A frame, or a skippable one, such as `pzstd` puts first.
fn is_zstd(start: &mut Peek<impl Read>) -> bool {
    start.starts_with(b"\x28\xb5\x2f\xfd")
        || matches!(start.byte(0), Some(0x50..=0x5f)) && start.has_at(1, b"\x2a\x4d\x18")
}

/// The signatures are printable, but the first block's 15th byte, which starts an offset into the block, is not.
fn is_bzip2(start: &mut Peek<impl Read>) -> bool {
    start.starts_with(b"BZh")
        && matches!(start.byte(3), Some(b'1'..=b'9'))
        && (start.has_at(4, b"\x17rE8P\x90") || start.has_at(4, b"1AY&SY") && matches!(start.byte(14), Some(0..=6)))
}

/// A header has a name that is padded with NULs, an octal mode after 100 bytes, and a checksum.
fn is_tar(start: &mut Peek<impl Read>) -> bool {
    let Some(name_end) = (0..108).find(|&at| matches!(start.byte(at), None | Some(0 | b'\n' | b'\r'))) else {
        return false;
    };
    let is_padded = name_end > 0 && (name_end..name_end.max(99) + 1).all(|at| start.byte(at) == Some(0));
    let Some(bytes) = is_padded.then(|| start.first(512)).flatten() else { return false };
    let mut header = tar::Header::from_byte_slice(bytes).clone();
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok()
}

/// Where the first chunk ends, if the input starts with two lengths as Hadoop's snappy and LZ4 streams do.
fn first_chunk_end(start: &mut Peek<impl Read>) -> Option<usize> {
    let mut length_at = |at: usize| {
        let bytes = start.has_at(at, &[0]).then(|| start.first(at + 4))??;
        Some(u32::from_be_bytes(*bytes.last_chunk()?) as usize).filter(|length| (1..=LONGEST_CHUNK).contains(length))
    };
    length_at(0)?;
    Some(8 + length_at(4)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives one byte at a time, and fails if it is asked for more than it has, where a pipe would wait.
    struct Trickle<'a>(&'a [u8]);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.0.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { self.0.read(&mut buffer[..1]) }
        }
    }

    #[test]
    fn every_codec_is_known_without_a_name_from_bytes_that_trickle_in() {
        let mut random = fastrand::Rng::with_seed(1);
        for (codec, length) in itertools::iproduct!(Codec::ALL, [1, 100, 5000, 300_000]) {
            let text: Vec<u8> = std::iter::repeat_with(|| random.lowercase() as u8).take(length).collect();
            let mut packed = Vec::new();
            codec.compress(&text, &mut packed).unwrap();
            let content = Content::of(&mut Peek::new(Trickle(&packed)), None);
            assert_eq!(content, Content::Compressed(codec), "{length} bytes");
        }
    }

    #[test]
    fn a_line_of_text_is_known_without_waiting_for_the_next() {
        let lines =
            ["", "a", "P", "PK", "BZh9", "ORC", "ORCHID", "PAR1", "Obj\x01a\x02b", "SEQ", "SEQ\x011", "x^2", "]"];
        for line in lines.map(|line| format!("{line}\n")) {
            let mut start = Peek::new(Trickle(line.as_bytes()));
            assert_eq!(Content::of(&mut start, None), Content::Text, "{line:?}");
            assert!(start.into_reader().is_ok(), "{line:?}");
        }
    }
}
