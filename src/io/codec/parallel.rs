//! Compresses on several threads, as one stream for each block.
//!
//! The blocks have a fixed size, so the bytes do not depend on the number of threads.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use super::{Codec, Encoder};
use crate::os::limits;

/// Just short of a bzip2 block, and long enough that starting afresh costs gzip little.
const BLOCK: usize = 880_000;
/// Each thread holds a block and a compressor, which the memory budget does not count.
const MOST_THREADS: usize = 8;

pub struct Parallel<W> {
    codec: Codec,
    output: W,
    block: Vec<u8>,
    compressing: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
    threads: usize,
}

impl<W: Write> Parallel<W> {
    pub fn new(codec: Codec, output: W) -> Self {
        Self {
            codec,
            output,
            block: Vec::new(),
            compressing: VecDeque::new(),
            threads: limits::cores().min(MOST_THREADS),
        }
    }

    fn start_block(&mut self) -> io::Result<()> {
        let (codec, block) = (self.codec, std::mem::take(&mut self.block));
        let compress = move || {
            let mut stream = Vec::new();
            codec.compress(&block, &mut stream).map(|()| stream)
        };
        self.compressing.push_back(thread::Builder::new().spawn(compress)?);
        self.write_all_but(self.threads)
    }

    fn write_all_but(&mut self, pending: usize) -> io::Result<()> {
        for thread in self.compressing.drain(..self.compressing.len().saturating_sub(pending)) {
            self.output.write_all(&thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)?;
        }
        Ok(())
    }
}

impl<W: Write> Write for Parallel<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK && !bytes.is_empty() {
            self.start_block()?;
        }
        let taken = bytes.len().min(BLOCK - self.block.len());
        self.block.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl<W: Write + Send> Encoder for Parallel<W> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.start_block()?;
        self.write_all_but(0)?;
        self.flush()
    }
}
