//! MapReduce as Unix tools. The binaries in `bin/` are thin shells around [`cli`].
//!
//! `ARCHITECTURE.md` shows the layers, and how a record travels through them.

pub mod aggregate;
pub mod child;
pub mod cli;
pub mod decimal;
pub mod error;
pub mod format;
pub mod hadoop;
pub mod io;
pub mod job;
pub mod key;
pub mod map;
#[allow(unsafe_code)]
pub mod os;
pub mod record;
pub mod shuffle;
pub mod stage;
pub mod time;
