//! Divides a file into portions that threads load and decompress side by side.
//!
//! Dividing a compressed file is a guess: only the plain decoder knows every way in which a file can be odd or
//! damaged. So wherever a portion is not as expected, that decoder reads the rest.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use super::Stream;
use super::stored::StoredFile;
use crate::io::codec::bzip2_blocks::{Bzip2Blocks, PackedBlock};
use crate::io::codec::{Codec, bgzip};

/// A smaller compressed file is not worth decoding its start twice.
const LEAST_PACKED: u64 = if cfg!(test) { 1 } else { 2 << 20 };
/// The text in a usual bzip2 block.
const BZIP2_BLOCK: usize = 900_000;
/// Long runs of one byte can make a block fifty times as long, which not every thread may hold at once.
const LONGEST_BZIP2_BLOCK: usize = 8 << 20;

/// Hands out the portions of one file in order.
pub struct Divider {
    file: Arc<StoredFile>,
    cursor: Cursor,
}

enum Cursor {
    /// From the next byte to where the file ended when we last looked.
    Plain(Range<u64>),
    /// The next member starts here.
    Bgzip(u64),
    Bzip2(Bzip2Blocks),
}

impl Divider {
    /// For a file that holds text under these layers of compression, if it can be divided.
    pub fn of(file: Arc<StoredFile>, layers: &[Codec]) -> io::Result<Option<Self>> {
        let cursor = match layers {
            [] => Cursor::Plain(0..0),
            _ if file.length()? < LEAST_PACKED => return Ok(None),
            [Codec::Gzip] if bgzip::member(&mut file.reader(0))?.is_some() => Cursor::Bgzip(0),
            [Codec::Bzip2] => Cursor::Bzip2(Bzip2Blocks::new(Box::new(file.reader(0)), 0..u64::MAX)),
            _ => return Ok(None),
        };
        Ok(Some(Self { file, cursor }))
    }

    /// Moves past as much as it can of the first `length` bytes of text, and returns how many are still to come.
    pub fn skip(&mut self, length: u64) -> u64 {
        let Cursor::Plain(unread) = &mut self.cursor else { return length };
        *unread = length..length;
        0
    }

    /// The next portion, with about `size` bytes of text. It is not to be asked again after the last.
    pub fn next(&mut self, size: usize) -> io::Result<Portion> {
        let file = self.file.clone();
        let extent = match &mut self.cursor {
            Cursor::Plain(unread) => next_bytes(&file, unread, size)?,
            Cursor::Bgzip(position) => next_members(&file, position, size).unwrap_or(Extent::Irregular(Codec::Gzip)),
            Cursor::Bzip2(blocks) => next_blocks(blocks, size).unwrap_or(Extent::Irregular(Codec::Bzip2)),
        };
        Ok(Portion { file, extent })
    }
}

fn next_bytes(file: &StoredFile, unread: &mut Range<u64>, size: usize) -> io::Result<Extent> {
    if unread.is_empty() {
        // A log may have grown meanwhile.
        unread.end = Some(file.length()?).filter(|&length| length >= unread.start).ok_or_else(shrunk)?;
    }
    let bytes = unread.start..unread.end.min(unread.start + size.max(1) as u64);
    unread.start = bytes.end;
    Ok(if bytes.is_empty() { Extent::End } else { Extent::Bytes(bytes) })
}

fn next_members(file: &Arc<StoredFile>, position: &mut u64, size: usize) -> io::Result<Extent> {
    let (start, mut packed) = (*position, 0);
    // Only a member's end says how long its text is, and a second read for that would cost as much again.
    for _ in 0..size.div_ceil(bgzip::LONGEST_TEXT).max(1) {
        let Some(length) = bgzip::member(&mut file.reader(start + packed))? else { break };
        packed += length;
    }
    *position += packed;
    Ok(match packed {
        0 if start == file.length()? => Extent::End,
        0 => Extent::Irregular(Codec::Gzip),
        _ => Extent::Members { bytes: start..*position, longest: size + bgzip::LONGEST_TEXT },
    })
}

fn next_blocks(blocks: &mut Bzip2Blocks, size: usize) -> io::Result<Extent> {
    let packed = std::iter::from_fn(|| blocks.next_packed().transpose()).take((size / BZIP2_BLOCK).max(1));
    let packed: Vec<_> = packed.collect::<io::Result<_>>()?;
    Ok(if packed.is_empty() { Extent::End } else { Extent::Blocks(packed) })
}

fn shrunk() -> io::Error {
    io::Error::other("the file was made shorter while it was being read; try again, or read a copy")
}

/// A part of a file's text, which has not been loaded yet.
pub struct Portion {
    file: Arc<StoredFile>,
    extent: Extent,
}

enum Extent {
    Bytes(Range<u64>),
    Members {
        bytes: Range<u64>,
        longest: usize,
    },
    Blocks(Vec<PackedBlock>),
    /// All the rest, which only the plain decoder can read.
    Irregular(Codec),
    End,
}

/// What came of loading a portion.
pub enum Loaded {
    Text,
    /// The text has ended before this portion.
    End,
    /// The portion could not be decoded on its own, and [`Portion::decode_from`] has to go on.
    Irregular(Codec),
}

impl Portion {
    pub fn is_last(&self) -> bool {
        matches!(self.extent, Extent::End | Extent::Irregular(_))
    }

    /// Where in `buffer` to [load](Self::load) this portion, after at least `gap` bytes. Some processors copy five
    /// times as slowly to an address just past the source's within a page, which is where an allocator puts a block.
    pub fn start_in(&self, buffer: &mut Vec<u8>, gap: usize) -> usize {
        const LINE: usize = 64;
        let Extent::Bytes(bytes) = &self.extent else { return gap };
        buffer.reserve((gap + LINE + (bytes.end - bytes.start) as usize).saturating_sub(buffer.len()));
        gap + (bytes.start as usize).wrapping_sub(buffer.as_ptr().addr() + gap) % LINE
    }

    /// Makes `buffer[start..]` the portion's text.
    pub fn load(&self, buffer: &mut Vec<u8>, start: usize) -> io::Result<Loaded> {
        let stored = |bytes: &Range<u64>| (self.file.reader(bytes.start), (bytes.end - bytes.start) as usize);
        if !matches!(self.extent, Extent::Bytes(_)) {
            buffer.resize(start, 0);
        }
        let (codec, decoded) = match &self.extent {
            Extent::End => return Ok(Loaded::End),
            Extent::Irregular(codec) => return Ok(Loaded::Irregular(*codec)),
            Extent::Bytes(bytes) => {
                let (mut reader, length) = stored(bytes);
                buffer.resize(start + length, 0);
                return match reader.read_exact(&mut buffer[start..]) {
                    Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(shrunk()),
                    read => read.map(|()| Loaded::Text),
                };
            }
            Extent::Members { bytes, longest } => {
                let (reader, length) = stored(bytes);
                let members = BufReader::with_capacity(64 << 10, reader.take(length as u64));
                (Codec::Gzip, append_up_to(*longest, Codec::Gzip.decoder(members)?, buffer))
            }
            Extent::Blocks(blocks) => {
                (Codec::Bzip2, blocks.iter().all(|block| append_up_to(LONGEST_BZIP2_BLOCK, block.decoder(), buffer)))
            }
        };
        Ok(if decoded { Loaded::Text } else { Loaded::Irregular(codec) })
    }

    /// The file's text from `offset` on. It decodes all that comes before once more.
    pub fn decode_from(&self, codec: Codec, offset: u64) -> io::Result<Stream> {
        let mut text = codec.decoder(BufReader::with_capacity(64 << 10, self.file.reader(0)))?;
        let skipped = io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        if skipped == offset { Ok(text) } else { Err(shrunk()) }
    }
}

/// Whether all of `text` could be appended, and was no longer than `longest`.
fn append_up_to(longest: usize, text: impl Read, buffer: &mut Vec<u8>) -> bool {
    text.take(longest as u64 + 1).read_to_end(buffer).is_ok_and(|length| length <= longest)
}
