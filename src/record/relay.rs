//! Stands between records and a sink, to watch them go by or to change them.

use std::ops::Deref;

use super::columns::ColumnBatch;
use super::{Context, Counter, Reader, Record, Repeated, Sink, Source};
use crate::error::Result;

/// A sink, or a pointer to a source, whose every batch goes through `forward`.
pub struct Relay<T, F> {
    inner: T,
    forward: F,
}

/// Takes a batch, and writes what it makes of it.
pub trait Forward {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()>;

    fn write_columns(&self, batch: &ColumnBatch, sink: &mut dyn Sink) -> Result<()> {
        batch.write_records(|records| self.write(records, sink))
    }

    fn write_repeated(&self, batch: Repeated, sink: &mut dyn Sink) -> Result<()> {
        batch.write_records(|records| self.write(records, sink))
    }
}

impl<F: Forward> Forward for &F {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        (**self).write(records, sink)
    }

    fn write_columns(&self, batch: &ColumnBatch, sink: &mut dyn Sink) -> Result<()> {
        (**self).write_columns(batch, sink)
    }

    fn write_repeated(&self, batch: Repeated, sink: &mut dyn Sink) -> Result<()> {
        (**self).write_repeated(batch, sink)
    }
}

impl<T, F: Forward> Relay<T, F> {
    pub fn new(inner: T, forward: F) -> Self {
        Self { inner, forward }
    }
}

struct ByFunction<F>(F);

impl<F: Fn(&[Record], &mut dyn Sink) -> Result<()>> Forward for ByFunction<F> {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        self.0(records, sink)
    }
}

pub fn relay<T, F>(inner: T, forward: F) -> Relay<T, impl Forward + use<T, F>>
where
    F: Fn(&[Record], &mut dyn Sink) -> Result<()>,
{
    Relay::new(inner, ByFunction(forward))
}

/// Shows every batch to `see` first.
pub fn tap<T, F: Fn(&[Record]) -> Result<()>>(inner: T, see: F) -> Relay<T, impl Forward + use<T, F>> {
    relay(inner, move |records, sink| see(records).and_then(|()| sink.write(records)))
}

/// Counts the records of a sink or a source, which also shows that work goes on.
pub fn counted<T>(inner: T, counter: Counter, context: &Context) -> Relay<T, impl Forward + use<T>> {
    Relay::new(inner, Counting { counter, context: context.clone() })
}

struct Counting {
    counter: Counter,
    context: Context,
}

impl Counting {
    fn count(&self, records: usize) -> Result<()> {
        self.context.count(self.counter, records);
        self.context.tick()
    }
}

impl Forward for Counting {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        self.count(records.len()).and_then(|()| sink.write(records))
    }

    fn write_columns(&self, batch: &ColumnBatch, sink: &mut dyn Sink) -> Result<()> {
        self.count(batch.rows).and_then(|()| sink.write_columns(batch))
    }

    fn write_repeated(&self, batch: Repeated, sink: &mut dyn Sink) -> Result<()> {
        self.count(batch.total()).and_then(|()| sink.write_repeated(batch))
    }
}

impl<S: Sink, F: Forward> Sink for Relay<S, F> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.forward.write(records, &mut self.inner)
    }

    fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
        self.forward.write_columns(batch, &mut self.inner)
    }

    fn write_repeated(&mut self, batch: Repeated) -> Result<()> {
        self.forward.write_repeated(batch, &mut self.inner)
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
        Box::new(Relay::new(self.inner.reader(), &self.forward))
    }

    fn reader_with_leeway(&self, leeway: u64) -> Box<dyn Reader + '_> {
        Box::new(Relay::new(self.inner.reader_with_leeway(leeway), &self.forward))
    }
}

impl<F: Forward> Reader for Relay<Box<dyn Reader + '_>, F> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        self.inner.claim(size)
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.inner.emit(&mut Relay::new(sink, &self.forward))
    }
}
