//! Stands between records and a sink, to watch them go by or to change them.

use std::ops::Deref;

use super::{Context, Counter, Reader, Record, Sink, Source};
use crate::error::Result;

/// A sink, or a pointer to a source, whose every batch goes through `forward`.
pub struct Relay<T, F> {
    inner: T,
    forward: F,
}

/// Takes a batch, and writes what it makes of it.
pub trait Forward: Fn(&[Record], &mut dyn Sink) -> Result<()> {}

impl<F: Fn(&[Record], &mut dyn Sink) -> Result<()>> Forward for F {}

pub fn relay<T, F: Fn(&[Record], &mut dyn Sink) -> Result<()>>(inner: T, forward: F) -> Relay<T, F> {
    Relay { inner, forward }
}

/// Shows every batch to `see` first.
pub fn tap<T, F: Fn(&[Record]) -> Result<()>>(inner: T, see: F) -> Relay<T, impl Forward + use<T, F>> {
    relay(inner, move |records, sink| see(records).and_then(|()| sink.write(records)))
}

/// Counts the records of a sink or a source, which also shows that work goes on.
pub fn counted<T>(inner: T, counter: Counter, context: &Context) -> Relay<T, impl Forward + use<T>> {
    let context = context.clone();
    tap(inner, move |records| {
        context.count(counter, records.len());
        context.tick()
    })
}

impl<S: Sink, F: Forward> Sink for Relay<S, F> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        (self.forward)(records, &mut self.inner)
    }

    fn flush(&mut self) -> Result<()> {
        self.inner.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.inner.finish()
    }

    fn appetite(&self) -> usize {
        self.inner.appetite()
    }
}

impl<S: Deref<Target: Source> + Sync, F: Forward + Sync> Source for Relay<S, F> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(relay(self.inner.reader(), &self.forward))
    }
}

impl<F: Forward> Reader for Relay<Box<dyn Reader + '_>, &F> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        self.inner.claim(size)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.inner.emit(&mut relay(sink, self.forward))
    }
}
