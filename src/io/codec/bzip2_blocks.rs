//! Single bzip2 blocks, which start at any bit. Each is decoded as a stream of its own.
//!
//! ```text
//! stream   "BZh", level, blocks, END mark, checksum, padding to a byte
//! block    BLOCK mark, checksum, data
//! ```

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use bzip2::bufread::BzDecoder;
use memchr::memmem::Finder;

use crate::io::input::Stream;

const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
const MARK_BITS: u64 = 48;
const CHECKSUM_BITS: u64 = 32;
/// More than the 900,000 symbols of a block can take at 20 bits each.
const LONGEST_BLOCK_BITS: u64 = 24_000_000;

/// Positions are in bits from the start of the file.
pub struct Bzip2Blocks {
    input: Stream,
    split: Range<u64>,
    /// The file's bytes from `base` on.
    window: Vec<u8>,
    base: u64,
    next: Next,
    /// What the checksums of the stream's blocks come to so far, if all of them have been seen.
    checksum: Option<u32>,
}

#[derive(Clone, Copy)]
enum Next {
    /// The split's first block is yet to be found.
    Unknown,
    Stream(u64),
    Mark(u64),
    Nothing,
}

impl Bzip2Blocks {
    /// `input` starts where `split` does.
    pub fn new(input: Stream, split: Range<u64>) -> Self {
        let split = split.start * 8..split.end.saturating_mul(8);
        let next = if split.start == 0 { Next::Stream(0) } else { Next::Unknown };
        Self { input, base: split.start, split, window: Vec::new(), next, checksum: None }
    }

    /// Appends the next block to `text`, and says whether it starts within the split.
    pub fn next(&mut self, text: &mut Vec<u8>) -> io::Result<Option<bool>> {
        if matches!(self.next, Next::Unknown) {
            return self.first(text);
        }
        match self.next_start()? {
            Some(at) if self.decode(at, text)? => Ok(Some(at < self.split.end)),
            Some(at) => Err(damaged_at(at)),
            None => Ok(None),
        }
    }

    /// The bits from the next block's start to the next mark. They are the block unless its own data holds a mark.
    pub fn next_packed(&mut self) -> io::Result<Option<PackedBlock>> {
        let Some(start) = self.next_start()? else { return Ok(None) };
        self.forget(start);
        let end = self.find_mark(start + MARK_BITS + CHECKSUM_BITS + 1..start + LONGEST_BLOCK_BITS)?;
        let block = self.packed(start..end.ok_or_else(|| damaged_at(start))?);
        self.pass(&block);
        Ok(Some(block))
    }

    /// Moves past the ends and starts of streams, to the next block.
    fn next_start(&mut self) -> io::Result<Option<u64>> {
        loop {
            self.next = match self.next {
                Next::Nothing | Next::Unknown => return Ok(None),
                Next::Stream(at) => match self.bits(at, 8)? {
                    None => Next::Nothing,
                    Some(0) if at > 0 => Next::Stream(at + 8),
                    _ if matches!(self.bits(at, 32)?, Some(0x425a_6831..=0x425a_6839)) => {
                        self.checksum = Some(0);
                        Next::Mark(at + 32)
                    }
                    _ => return Err(damaged_at(at)),
                },
                Next::Mark(at) => match (self.bits(at, MARK_BITS)?, self.bits(at + MARK_BITS, CHECKSUM_BITS)?) {
                    (Some(BLOCK), _) => return Ok(Some(at)),
                    (Some(END), Some(stated)) if self.checksum.is_none_or(|own| u64::from(own) == stated) => {
                        Next::Stream((at + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8))
                    }
                    _ => return Err(damaged_at(at)),
                },
            }
        }
    }

    fn pass(&mut self, block: &PackedBlock) {
        self.checksum = self.checksum.map(|sum| sum.rotate_left(1) ^ block.checksum());
        self.next = Next::Mark(self.base + block.bits.end);
    }

    /// What looks like a block but is none is passed over, as data may hold a mark by chance. If it
    /// is a damaged block, the split before this one reads on into it and fails.
    fn first(&mut self, text: &mut Vec<u8>) -> io::Result<Option<bool>> {
        const STEP: u64 = 8 << 20;
        let mut from = self.split.start;
        while from < self.split.end && self.bits(from, 1)?.is_some() {
            self.forget(from);
            let until = self.split.end.min(from + STEP);
            match self.find_mark(from..until)? {
                Some(at) if self.bits(at, MARK_BITS)? == Some(BLOCK) && self.decode(at, text)? => {
                    return Ok(Some(true));
                }
                found => from = found.map_or(until, |at| at + 1),
            }
        }
        self.next = Next::Nothing;
        Ok(None)
    }

    /// Appends the block at `start` to `text` and moves past it; false if it cannot be decoded.
    fn decode(&mut self, start: u64, text: &mut Vec<u8>) -> io::Result<bool> {
        self.forget(start);
        let (mut end, before) = (start + MARK_BITS + CHECKSUM_BITS, text.len());
        // The block ends at the next mark, or at the one after if its own data holds one.
        for _ in 0..2 {
            let Some(mark) = self.find_mark(end + 1..start + LONGEST_BLOCK_BITS)? else { break };
            end = mark;
            let block = self.packed(start..end);
            if block.decoder().read_to_end(text).is_ok() {
                self.pass(&block);
                return Ok(true);
            }
            text.truncate(before);
        }
        Ok(false)
    }

    /// `bits` start in the window's first byte.
    fn packed(&self, bits: Range<u64>) -> PackedBlock {
        let bits = bits.start - self.base..bits.end - self.base;
        PackedBlock { bytes: self.window[..bits.end.div_ceil(8) as usize].to_vec(), bits }
    }

    fn find_mark(&mut self, range: Range<u64>) -> io::Result<Option<u64>> {
        // However a mark is shifted, it fills the five bytes after the one that it starts in.
        static MIDDLES: LazyLock<Vec<(u64, Finder)>> = LazyLock::new(|| {
            let middle = |(mark, shift): (u64, u64)| {
                (shift, Finder::new(&(mark << (16 - shift)).to_be_bytes()[1..6]).into_owned())
            };
            itertools::iproduct!([BLOCK, END], 0..8).map(middle).collect()
        });
        const STEP: u64 = 8 * (16 << 10);
        for from in (range.start / 8 * 8..range.end).step_by(STEP as usize) {
            let goes_on = self.load(from + STEP + 56)?;
            let rest = self.window.get(((from - self.base) / 8) as usize + 1..).unwrap_or_default();
            let bytes = &rest[..rest.len().min(STEP as usize / 8 + 4)];
            let loaded = self.base + 8 * self.window.len() as u64;
            let is_mark = |&at: &u64| {
                range.contains(&at)
                    && at + MARK_BITS <= loaded
                    && matches!(peek(&self.window, at - self.base, MARK_BITS), BLOCK | END)
            };
            let first_of = |(shift, middle): &(u64, Finder)| {
                middle.find_iter(bytes).map(|byte| from + 8 * byte as u64 + shift).find(is_mark)
            };
            let first = MIDDLES.iter().filter_map(first_of).min();
            if first.is_some() || !goes_on && from + STEP >= loaded {
                return Ok(first);
            }
        }
        Ok(None)
    }

    /// Up to 56 bits as a number, if the file has them.
    fn bits(&mut self, at: u64, count: u64) -> io::Result<Option<u64>> {
        Ok(self.load(at + count)?.then(|| peek(&self.window, at - self.base, count)))
    }

    fn load(&mut self, end: u64) -> io::Result<bool> {
        while self.base + 8 * (self.window.len() as u64) < end {
            if (&mut self.input).take(64 << 10).read_to_end(&mut self.window)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn forget(&mut self, before: u64) {
        let bytes = (before - self.base) / 8;
        self.window.drain(..bytes as usize);
        self.base += 8 * bytes;
    }
}

/// One block's bits.
pub struct PackedBlock {
    bytes: Vec<u8>,
    bits: Range<u64>,
}

impl PackedBlock {
    fn checksum(&self) -> u32 {
        peek(&self.bytes, self.bits.start + MARK_BITS, CHECKSUM_BITS) as u32
    }

    /// Reads the block as a stream of its own, whose checksum is that of the block.
    pub fn decoder(&self) -> impl Read + use<> {
        let Self { bytes, bits } = self;
        let mut stream = b"BZh9".to_vec();
        let odd = (bits.end - bits.start) % 8;
        stream.extend((bits.start..bits.end - odd).step_by(8).map(|at| peek(bytes, at, 8) as u8));
        let last = u128::from(peek(bytes, bits.end - odd, odd));
        let tail = (last << MARK_BITS | u128::from(END)) << CHECKSUM_BITS | u128::from(self.checksum());
        stream.extend((tail << (128 - odd - MARK_BITS - CHECKSUM_BITS)).to_be_bytes());
        BzDecoder::new(io::Cursor::new(stream))
    }
}

/// Up to 56 bits of `bytes` as a number, with zeros past their end.
fn peek(bytes: &[u8], at: u64, count: u64) -> u64 {
    let rest = &bytes[(at / 8) as usize..];
    let word = rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|i| *rest.get(i).unwrap_or(&0)));
    (u64::from_be_bytes(word) << (at % 8)).unbounded_shr(64 - count as u32)
}

fn damaged_at(bit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the bzip2 data is damaged or truncated after byte {}", bit / 8))
}
