//! Reads only some of a source's records.

use std::ops::{ControlFlow, Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Forward, Reader, Record, Relay, Repeated, Sink, Source};
use crate::error::Result;

/// The records of a source that have certain numbers, counted from 0. Only one thread at a time may read it.
pub struct Excerpt<S> {
    source: S,
    choice: Choice,
}

impl<S> Excerpt<S> {
    pub fn new(source: S, wanted: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self { source, choice: Choice { wanted: wanted.into_iter().collect(), passed: AtomicU64::new(0) } }
    }
}

impl<S: Deref<Target: Source> + Sync> Source for Excerpt<S> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(ExcerptReader { inner: self.source.reader(), choice: &self.choice })
    }
}

struct ExcerptReader<'a> {
    inner: Box<dyn Reader + 'a>,
    choice: &'a Choice,
}

impl Reader for ExcerptReader<'_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let wants_more = self.choice.wanted.last().is_some_and(|last| self.choice.next() < last.end);
        Ok(wants_more && self.inner.claim(size)?)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.inner.emit(&mut Relay::new(sink, self.choice))
    }
}

struct Choice {
    /// In ascending order.
    wanted: Vec<Range<u64>>,
    passed: AtomicU64,
}

impl Choice {
    /// The number of the next record.
    fn next(&self) -> u64 {
        self.passed.load(Ordering::Relaxed)
    }
}

impl Forward for Choice {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        let first = self.passed.fetch_add(records.len() as u64, Ordering::Relaxed);
        let index_of = |number: u64| number.saturating_sub(first).min(records.len() as u64) as usize;
        for wanted in &self.wanted {
            let (start, end) = (index_of(wanted.start), index_of(wanted.end));
            if start < end {
                sink.write(&records[start..end]).map_err(|error| error.shifted_by(start))?;
            }
        }
        Ok(())
    }

    fn write_repeated(&self, batch: Repeated, sink: &mut dyn Sink) -> Result<()> {
        let (first, end) = (self.next(), self.next() + batch.total() as u64);
        if self.wanted.iter().any(|wanted| wanted.start <= first && end <= wanted.end) {
            self.passed.store(end, Ordering::Relaxed);
            return sink.write_repeated(batch);
        }
        batch.write_records(|records| self.write(records, sink))
    }
}

/// Shows each record of `source` to `see`, with its number, until that breaks off with a value.
pub fn visit<T>(source: &dyn Source, see: impl FnMut(u64, Record) -> ControlFlow<T>) -> Result<Option<T>> {
    let mut visitor = Visitor { see, seen: 0, found: None };
    let mut reader = source.reader();
    while visitor.found.is_none() && reader.claim(visitor.appetite())? {
        reader.emit(&mut visitor)?;
    }
    Ok(visitor.found)
}

struct Visitor<F, T> {
    see: F,
    seen: u64,
    found: Option<T>,
}

impl<F: FnMut(u64, Record) -> ControlFlow<T>, T> Sink for Visitor<F, T> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        if self.found.is_none() {
            let mut numbered = (self.seen..).zip(records);
            self.found = numbered.try_for_each(|(number, &record)| (self.see)(number, record)).break_value();
            self.seen += records.len() as u64;
        }
        Ok(())
    }
}
