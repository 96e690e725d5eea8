//! Hadoop's input and output formats, as sources and sinks of records, and how their files are split.
//!
//! A [`WritableType`] says what the bytes of a key or a value mean. Where records leave the engine, a
//! [`Form`] says what they must become; text stays as it is. The formats in which a stage writes rows
//! under named columns are in [`table`].

pub mod binary;
pub mod bzip2;
mod form;
pub mod input;
pub mod java;
mod kind;
pub mod lines;
pub mod parquet;
pub mod sequence;
pub mod split;
pub mod table;
#[cfg(test)]
mod tests;
mod typed;
mod wire;
mod writable;
pub mod xml;

pub use form::{Form, converted};
pub use kind::{RecordTypes, WritableType};
