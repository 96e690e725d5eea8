//! Hadoop's framing of snappy and LZ4, which is not the frame format of either.
//!
//! ```text
//! stream   blocks
//! block    u32 plain length, then chunks until that length is reached
//! chunk    u32 packed length, one raw snappy or LZ4 block
//! ```

use std::io::{self, BufRead, Read, Write};

use lz4_flex::block::DecompressError;

/// The buffer that Hadoop decodes a chunk in, unless it is told otherwise.
const HADOOP_BUFFER: usize = 256 << 10;

#[derive(Clone, Copy)]
pub enum Chunks {
    Snappy,
    Lz4,
}

impl Chunks {
    /// The most bytes that are sure to fit Hadoop's buffer once packed.
    fn plain_limit(self) -> usize {
        match self {
            Self::Snappy => HADOOP_BUFFER - (HADOOP_BUFFER / 6 + 32),
            Self::Lz4 => HADOOP_BUFFER - (HADOOP_BUFFER / 255 + 16),
        }
    }

    fn pack(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::Lz4 => Ok(lz4_flex::block::compress(plain)),
        }
    }

    /// Unpacks at most `limit` bytes to the start of `plain`, and returns their number.
    fn unpack(self, packed: &[u8], limit: usize, plain: &mut Vec<u8>) -> io::Result<usize> {
        // Neither format expands further than this, so a damaged length cannot ask for much memory.
        let limit = limit.min(packed.len().saturating_mul(255));
        let mut room = match self {
            Self::Snappy => snap::raw::decompress_len(packed)?,
            Self::Lz4 => HADOOP_BUFFER,
        };
        loop {
            room = room.min(limit);
            plain.resize(plain.len().max(room), 0);
            return match self {
                Self::Snappy => Ok(snap::raw::Decoder::new().decompress(packed, &mut plain[..room])?),
                Self::Lz4 => match lz4_flex::block::decompress_into(packed, &mut plain[..room]) {
                    Err(DecompressError::OutputTooSmall { .. }) if room < limit => {
                        room *= 2;
                        continue;
                    }
                    length => length.map_err(io::Error::other),
                },
            };
        }
    }
}

pub struct FramedReader<R> {
    input: R,
    chunks: Chunks,
    /// Plain bytes that the current block's later chunks must bring.
    owed: usize,
    packed: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> FramedReader<R> {
    pub fn new(input: R, chunks: Chunks) -> Self {
        Self { input, chunks, owed: 0, packed: Vec::new(), plain: Vec::new(), unread: 0..0 }
    }

    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn next_chunk(&mut self) -> io::Result<bool> {
        // Hadoop stops at an empty block, which loses the rest of parts that were joined by `cat`.
        while self.owed == 0 {
            if self.input.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.owed = self.length()?;
        }
        let length = self.length()?;
        if length == 0 || length > self.owed + self.owed / 6 + 32 {
            return Err(io::Error::other("a chunk's length does not fit its block"));
        }
        self.packed.clear();
        if self.input.by_ref().take(length as u64).read_to_end(&mut self.packed)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unread = 0..self.chunks.unpack(&self.packed, self.owed, &mut self.plain)?;
        self.owed -= self.unread.len();
        Ok(true)
    }
}

impl<R: BufRead> Read for FramedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && self.next_chunk()? {}
        let count = (&self.plain[self.unread.clone()]).read(buffer)?;
        self.unread.start += count;
        Ok(count)
    }
}

/// Writes one chunk to a block.
pub struct FramedWriter<W> {
    output: W,
    chunks: Chunks,
    started: bool,
    plain: Vec<u8>,
}

impl<W: Write> FramedWriter<W> {
    pub fn new(output: W, chunks: Chunks) -> Self {
        Self { output, chunks, started: false, plain: Vec::new() }
    }

    fn write_block(&mut self) -> io::Result<()> {
        if !self.plain.is_empty() {
            let packed = self.chunks.pack(&self.plain)?;
            let lengths = [self.plain.len(), packed.len()].map(|length| (length as u32).to_be_bytes());
            self.output.write_all(lengths.as_flattened())?;
            self.output.write_all(&packed)?;
            self.plain.clear();
            self.started = true;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        if !self.started {
            self.output.write_all(&[0; 4])?;
        }
        Ok(self.output)
    }
}

impl<W: Write> Write for FramedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let limit = self.chunks.plain_limit();
        if self.plain.len() == limit {
            self.write_block()?;
        }
        self.plain.write(&bytes[..bytes.len().min(limit - self.plain.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.output.flush()
    }
}
