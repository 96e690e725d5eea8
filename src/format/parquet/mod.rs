//! Parquet files, as columns of cells.
//!
//! ```text
//! file -> pages (decompressed) -> chunk (levels and values) -> flat or nested column -> cells
//! ```
//!
//! The `parquet` crate reads the footer, the page headers and the rarer encodings, and writes all but texts.
//! The rest is done here, since the crate takes a reference count for each string.

mod chunk;
mod column;
mod fault;
mod file;
mod flat;
mod hybrid;
mod meaning;
mod nested;
mod numbers;
mod pages;
mod rare;
mod schema;
mod share;
mod write;

pub use column::{Batch, ColumnReader, MOST_ROWS};
pub use file::{ParquetFile, RowGroup};
pub use schema::Member;
pub use share::{FILE_OF_TASK, inputs_of};
pub use write::{Means, Typed, Writer};
