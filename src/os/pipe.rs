//! Pipes: how much they hold, and waits that leave room to notice a cancellation.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

pub use rustix::event::PollFlags;
use rustix::event::{PollFd, Timespec, poll};
use rustix::io::Errno;

/// How long a wait lasts. Work that goes well never waits it out.
pub const PATIENCE: Duration = Duration::from_millis(50);
/// What a pipe between stages holds: a whole block, and the next.
pub const ROOMY: usize = 1 << 20;

/// Other files, and pipes past the user's quota, stay as they are. macOS sizes its pipes by itself.
pub fn enlarge(pipe: impl AsFd, capacity: usize) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, capacity);
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, capacity);
}

/// The bytes that `pipe` is sure to hold.
pub fn capacity(pipe: impl AsFd) -> usize {
    #[cfg(target_os = "linux")]
    return rustix::pipe::fcntl_getpipe_size(pipe).unwrap_or(0);
    #[cfg(not(target_os = "linux"))]
    (pipe, 16 << 10).1
}

/// Whether `event` came within [`PATIENCE`].
pub fn wait(pipe: impl AsFd, event: PollFlags) -> io::Result<bool> {
    let patience = Timespec { tv_sec: 0, tv_nsec: PATIENCE.subsec_nanos().into() };
    match poll(&mut [PollFd::new(&pipe, event)], Some(&patience)) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}
