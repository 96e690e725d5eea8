//! Looks at the first bytes of a stream without taking them from it.

use std::io::{self, Chain, Cursor, Read};

/// A stream that is read only as far as a question about its start requires, so that a slow pipe is not held up.
///
/// A failed read looks like the end, and is reported by [`into_reader`](Self::into_reader).
pub struct Peek<R> {
    arrived: Vec<u8>,
    rest: R,
    /// Set once the stream has ended or failed.
    outcome: Option<io::Result<()>>,
}

impl<R: Read> Peek<R> {
    pub fn new(stream: R) -> Self {
        Self { arrived: Vec::new(), rest: stream, outcome: None }
    }

    /// The first `length` bytes, if the stream has so many.
    pub fn first(&mut self, length: usize) -> Option<&[u8]> {
        while self.arrived.len() < length && self.outcome.is_none() {
            let mut chunk = [0; 4096];
            match self.rest.read(&mut chunk) {
                Ok(0) => self.outcome = Some(Ok(())),
                Ok(count) => self.arrived.extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.outcome = Some(Err(error)),
            }
        }
        self.arrived.get(..length)
    }

    pub fn byte(&mut self, position: usize) -> Option<u8> {
        self.first(position + 1).map(|bytes| bytes[position])
    }

    pub fn has_at(&mut self, position: usize, wanted: &[u8]) -> bool {
        wanted.iter().zip(position..).all(|(&byte, at)| self.byte(at) == Some(byte))
    }

    pub fn starts_with(&mut self, wanted: &[u8]) -> bool {
        self.has_at(0, wanted)
    }

    /// The first `length` bytes, or all if there are fewer.
    pub fn up_to(&mut self, length: usize) -> &[u8] {
        self.first(length);
        &self.arrived[..length.min(self.arrived.len())]
    }

    /// Up to `length` bytes. It waits for them only until a line is complete.
    pub fn glimpse(&mut self, length: usize) -> &[u8] {
        let is_cut_short = (0..length).any(|at| matches!(self.byte(at), None | Some(b'\n' | b'\r')));
        self.up_to(if is_cut_short { length.min(self.arrived.len()) } else { length })
    }

    /// Drops `length` bytes that have been looked at.
    pub fn skip(&mut self, length: usize) {
        self.arrived.drain(..length);
    }

    /// Drops all copies of `byte` at the start, however many, and returns their number.
    pub fn skip_all(&mut self, byte: u8) -> u64 {
        let mut skipped = 0;
        while self.byte(0) == Some(byte) {
            let length = self.arrived.iter().take_while(|&&next| next == byte).count();
            self.skip(length);
            skipped += length as u64;
        }
        skipped
    }

    pub fn into_reader(self) -> io::Result<Chain<Cursor<Vec<u8>>, R>> {
        self.outcome.transpose()?;
        Ok(Cursor::new(self.arrived).chain(self.rest))
    }
}
