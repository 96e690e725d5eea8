//! Records that own their bytes.

use super::{BATCH, Record, Sink, large};
use crate::error::Result;
use crate::os::simd::append;

/// Records laid end to end in one reusable buffer, for those who compute keys or values.
///
/// Either [`push`](Self::push) a record, or append its key to [`bytes`](Self::bytes), call
/// [`end_key`](Self::end_key), append its value and call [`end_value`](Self::end_value).
#[derive(Debug)]
pub struct Records {
    pub bytes: Vec<u8>,
    /// Zero, then the end of each key and each value in turn.
    ends: Vec<usize>,
}

impl Default for Records {
    fn default() -> Self {
        Self { bytes: Vec::new(), ends: vec![0] }
    }
}

impl Records {
    #[inline]
    pub fn end_key(&mut self) {
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn end_value(&mut self) {
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn push(&mut self, record: Record) {
        append(&mut self.bytes, record.key);
        self.end_key();
        append(&mut self.bytes, record.value);
        self.end_value();
    }

    /// Forgets a record that was begun but not ended.
    pub fn abandon(&mut self) {
        self.ends.truncate(2 * self.len() + 1);
        self.bytes.truncate(self.ends[self.ends.len() - 1]);
    }

    pub fn len(&self) -> usize {
        (self.ends.len() - 1) / 2
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether these make a batch, by number or by size.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.ends.len() > 2 * BATCH || self.bytes.len() >= 256 << 10
    }

    /// The bytes in use.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }

    #[inline]
    pub fn get(&self, index: usize) -> Record<'_> {
        let ends = &self.ends[2 * index..2 * index + 3];
        Record { key: &self.bytes[ends[0]..ends[1]], value: &self.bytes[ends[1]..ends[2]] }
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        large::release(&mut self.bytes);
        self.ends.truncate(1);
    }

    /// Writes these records as one batch and forgets them.
    pub fn send(&mut self, sink: &mut (impl Sink + ?Sized)) -> Result<()> {
        let sent = if self.is_empty() { Ok(()) } else { sink.write(&self.iter().collect::<Vec<_>>()) };
        self.clear();
        sent
    }
}

impl<'a> FromIterator<Record<'a>> for Records {
    fn from_iter<I: IntoIterator<Item = Record<'a>>>(records: I) -> Self {
        let mut all = Self::default();
        records.into_iter().for_each(|record| all.push(record));
        all
    }
}

impl Sink for Records {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        records.iter().for_each(|&record| self.push(record));
        Ok(())
    }
}
