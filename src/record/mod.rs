//! Records, and how they move: a [`Source`] sends batches of them to a [`Sink`].
//!
//! Everything between a file and a file is one or the other. Cutters and merges are sources;
//! sort buffers, aggregators and writers are sinks; [`pump`] connects them on several threads.

mod batch;
pub mod blocks;
pub mod cell;
pub mod columns;
pub mod context;
pub mod counters;
mod cr_lines;
pub mod decode;
pub mod evidence;
mod excerpt;
pub mod key_columns;
pub mod key_table;
mod lanes;
pub mod large;
mod owned;
mod pump;
mod relay;
mod repeated;
pub mod scan;
pub mod stored_columns;
pub mod tag;
mod tallies;
pub mod text;

pub use batch::Batcher;
pub use context::Context;
pub use counters::{Counter, Counters};
pub use excerpt::{Excerpt, visit};
pub use lanes::{CROWD, Lane, Turn, run_lanes};
pub use owned::Records;
pub use pump::{MakeSink, drain, pump};
pub use relay::{Forward, Relay, counted, relay, tap};
pub use repeated::Repeated;

use self::columns::ColumnBatch;
use crate::error::Result;

/// Records in a batch: enough to hide a virtual call, few enough to stay in the first-level cache.
pub const BATCH: usize = 256;
/// Bytes in a usual stretch of a source, which stays in the second-level cache.
pub const STRETCH: usize = 512 << 10;

/// A key and a value, borrowed from a buffer that holds many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
}

/// Takes batches of records. A sink that wraps another passes all these calls on.
pub trait Sink {
    fn write(&mut self, records: &[Record]) -> Result<()>;

    /// The same as writing the records that `batch` stands for, which a sink may do more quickly.
    fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
        batch.write_records(|records| self.write(records))
    }

    /// The same as writing each record as often as it comes.
    fn write_repeated(&mut self, batch: Repeated) -> Result<()> {
        batch.write_records(|records| self.write(records))
    }

    /// A stretch of the source has ended, and the next one written here may not be its neighbour.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// No more records will come.
    fn finish(&mut self) -> Result<()> {
        self.flush()
    }

    /// How many bytes of input this sink would like in its next stretch.
    fn appetite(&self) -> usize {
        STRETCH
    }
}

macro_rules! forward_sink {
    ($($pointer:ty),*) => {$(
        impl<S: Sink + ?Sized> Sink for $pointer {
            fn write(&mut self, records: &[Record]) -> Result<()> {
                (**self).write(records)
            }

            fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
                (**self).write_columns(batch)
            }

            fn write_repeated(&mut self, batch: Repeated) -> Result<()> {
                (**self).write_repeated(batch)
            }

            fn flush(&mut self) -> Result<()> {
                (**self).flush()
            }

            fn finish(&mut self) -> Result<()> {
                (**self).finish()
            }

            fn appetite(&self) -> usize {
                (**self).appetite()
            }
        }
    )*};
}

forward_sink!(&mut S, Box<S>);

/// The sink for records that nobody wants.
pub struct Discard;

impl Sink for Discard {
    fn write(&mut self, _: &[Record]) -> Result<()> {
        Ok(())
    }
}

/// A sequence of records, which threads read in consecutive stretches.
pub trait Source: Sync {
    /// Makes one thread's reader. All readers advance the same position.
    fn reader(&self) -> Box<dyn Reader + '_>;

    /// A reader for a sink that can take `leeway` bytes ahead of its turn, so that a stretch may be that long.
    fn reader_with_leeway(&self, _leeway: u64) -> Box<dyn Reader + '_> {
        self.reader()
    }
}

impl<S: Source + ?Sized> Source for Box<S> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        (**self).reader()
    }
}

/// One thread's access to a [`Source`].
pub trait Reader {
    /// Takes the next stretch, of about `size` bytes; false at the end. Threads take turns here,
    /// so this does as little as it can.
    fn claim(&mut self, size: usize) -> Result<bool>;

    /// Writes the records of the claimed stretch, while other threads do the same with theirs.
    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()>;
}

/// Turns one sequence of records into another: a mapper, a combiner or a reducer, in this process
/// or in a child. The caller finishes `output`.
pub trait Stage: Sync {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()>;
}
