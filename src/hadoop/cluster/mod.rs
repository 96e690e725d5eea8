//! A real cluster, reached through the commands of an installed Hadoop.

mod client;
pub mod fate;
mod folder;
pub mod map_combiner;

pub use client::Client;
pub use folder::{Folder, Replacement};
