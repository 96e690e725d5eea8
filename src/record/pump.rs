//! Moves a source's records into sinks, on one thread or on several.

use super::lanes::{Lane, Turn, run_lanes};
use super::{Context, Reader, Sink, Source};
use crate::error::Result;

/// Makes one thread's sink.
pub type MakeSink<'a> = dyn Fn(Turn) -> Box<dyn Sink + 'a> + Sync + 'a;

/// Writes all of `source` to `sink` in order, on this thread. The caller finishes the sink.
pub fn drain(source: &dyn Source, sink: &mut dyn Sink) -> Result<()> {
    let mut reader = source.reader();
    while reader.claim(sink.appetite())? {
        reader.emit(sink)?;
    }
    Ok(())
}

/// Writes all of `source` on up to `threads` threads, each to a sink of its own from `make_sink`,
/// which is flushed after each stretch and finished at the end. It fails as [`run_lanes`] does.
pub fn pump<'a>(
    source: &dyn Source,
    threads: usize,
    context: &Context,
    make_sink: impl Fn(Turn) -> Box<dyn Sink + 'a> + Sync,
) -> Result<()> {
    run_lanes(threads, context, &|turn| Box::new(Pumping { reader: source.reader(), sink: make_sink(turn) }))
}

struct Pumping<'a> {
    reader: Box<dyn Reader + 'a>,
    sink: Box<dyn Sink + 'a>,
}

impl Lane for Pumping<'_> {
    fn claim(&mut self) -> Result<bool> {
        self.reader.claim(self.sink.appetite())
    }

    fn work(&mut self) -> Result<()> {
        self.reader.emit(&mut *self.sink)?;
        self.sink.flush()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { reader, mut sink } = *self;
        drop(reader);
        sink.finish()
    }
}
