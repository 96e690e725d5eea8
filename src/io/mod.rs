//! Files and pipes as bytes: finding and opening inputs, compression, scratch space, and writing outputs.

mod aligned;
pub mod codec;
pub mod input;
pub mod output;
pub mod publish;
pub mod scratch;
