//! Hadoop's binary formats, as sources and sinks of records.
//!
//! A [`Kind`] says what the bytes of a key or a value mean. Where records leave the engine, a
//! [`Form`] says what they must become; text stays as it is, and never enters this module.

pub mod binary;
pub mod bzip2;
mod form;
pub mod java;
mod kind;
pub mod sequence;
#[cfg(test)]
mod tests;
mod typed;
mod wire;
mod writable;
pub mod xml;

pub use form::{Form, converted};
pub use kind::{Kind, Kinds};
