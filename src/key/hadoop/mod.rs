//! Hadoop's comparators and partitioners, other than the defaults for text.

mod options;
mod order;
mod partitioner;

pub use order::{KeyFieldOrder, LongOrder};
pub use partitioner::{KeyFieldPartitioner, LongPartitioner};
