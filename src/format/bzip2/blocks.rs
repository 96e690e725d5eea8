//! Single bzip2 blocks, which start at any bit. Each is decoded as a stream of its own.
//!
//! ```text
//! stream   "BZh", level, blocks, END mark, checksum, padding to a byte
//! block    BLOCK mark, checksum, data
//! ```

use std::io::{self, Read};
use std::ops::Range;

use bzip2::bufread::BzDecoder;

use crate::format::wire::damaged;
use crate::io::input::Stream;

const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
const MARK_BITS: u64 = 48;
const CHECKSUM_BITS: u64 = 32;
/// More than the 900,000 symbols of a block can take at 20 bits each.
const LONGEST_BLOCK_BITS: u64 = 24_000_000;

/// Positions are in bits from the start of the file.
pub struct Blocks {
    input: Stream,
    split: Range<u64>,
    /// The file's bytes from `base` on.
    window: Vec<u8>,
    base: u64,
    next: Next,
}

#[derive(Clone, Copy)]
enum Next {
    /// The split's first block is yet to be found.
    Unknown,
    Stream(u64),
    Mark(u64),
    Nothing,
}

impl Blocks {
    /// `input` starts where `split` does.
    pub fn new(input: Stream, split: Range<u64>) -> Self {
        let split = split.start * 8..split.end.saturating_mul(8);
        let next = if split.start == 0 { Next::Stream(0) } else { Next::Unknown };
        Self { input, base: split.start, split, window: Vec::new(), next }
    }

    /// Appends the next block to `text`, and says whether it starts within the split.
    pub fn next(&mut self, text: &mut Vec<u8>) -> io::Result<Option<bool>> {
        loop {
            self.next = match self.next {
                Next::Nothing => return Ok(None),
                Next::Unknown => return self.first(text),
                Next::Stream(at) => match self.bits(at, 8)? {
                    None => Next::Nothing,
                    Some(0) if at > 0 => Next::Stream(at + 8),
                    _ if matches!(self.bits(at, 32)?, Some(0x425a_6831..=0x425a_6839)) => Next::Mark(at + 32),
                    _ => return Err(damaged_at(at)),
                },
                Next::Mark(at) => match self.bits(at, MARK_BITS)? {
                    Some(BLOCK) if self.decode(at, text)? => return Ok(Some(at < self.split.end)),
                    Some(END) if self.bits(at + MARK_BITS, CHECKSUM_BITS)?.is_some() => {
                        Next::Stream((at + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8))
                    }
                    _ => return Err(damaged_at(at)),
                },
            }
        }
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
            if BzDecoder::new(&self.as_stream(start..end)[..]).read_to_end(text).is_ok() {
                self.next = Next::Mark(end);
                return Ok(true);
            }
            text.truncate(before);
        }
        Ok(false)
    }

    /// The checksum of a stream with one block is that of the block.
    fn as_stream(&self, block: Range<u64>) -> Vec<u8> {
        let mut stream = b"BZh9".to_vec();
        let odd = (block.end - block.start) % 8;
        stream.extend((block.start..block.end - odd).step_by(8).map(|at| self.peek(at, 8) as u8));
        let [last, checksum] = [self.peek(block.end - odd, odd), self.peek(block.start + MARK_BITS, CHECKSUM_BITS)];
        let tail = (u128::from(last) << MARK_BITS | u128::from(END)) << CHECKSUM_BITS | u128::from(checksum);
        stream.extend((tail << (128 - odd - MARK_BITS - CHECKSUM_BITS)).to_be_bytes());
        stream
    }

    fn find_mark(&mut self, range: Range<u64>) -> io::Result<Option<u64>> {
        for byte in (range.start / 8 * 8..range.end).step_by(8) {
            if self.bits(byte, MARK_BITS)?.is_none() {
                break;
            }
            self.load(byte + 56)?;
            let bits = self.peek(byte, 56);
            for shift in 0..8 {
                if matches!(bits >> (8 - shift) & ((1 << MARK_BITS) - 1), BLOCK | END)
                    && range.contains(&(byte + shift))
                {
                    return Ok(Some(byte + shift));
                }
            }
        }
        Ok(None)
    }

    /// Up to 56 bits as a number, if the file has them.
    fn bits(&mut self, at: u64, count: u64) -> io::Result<Option<u64>> {
        Ok(self.load(at + count)?.then(|| self.peek(at, count)))
    }

    /// Like [`bits`](Self::bits), with zeros past the window.
    fn peek(&self, at: u64, count: u64) -> u64 {
        let rest = &self.window[((at - self.base) / 8) as usize..];
        let word = rest.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|i| *rest.get(i).unwrap_or(&0)));
        (u64::from_be_bytes(word) << (at % 8)).unbounded_shr(64 - count as u32)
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

fn damaged_at(bit: u64) -> io::Error {
    damaged(format!("the bzip2 data is damaged or truncated after byte {}", bit / 8))
}
