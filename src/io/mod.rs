//! Files and pipes as bytes: finding and opening inputs, compression, scratch space, and writing outputs.

pub mod aligned;
pub mod codec;
pub mod content;
pub mod file;
mod foreign;
pub mod gap;
pub mod glob;
pub mod input;
pub mod listing;
pub mod outlet;
pub mod output;
pub mod peek;
pub mod publish;
pub mod scratch;
