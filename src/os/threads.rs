//! Threads that the system may refuse, under a limit on processes or on address space.
//!
//! `thread::spawn` and `Scope::spawn` panic then, so every thread starts here.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use super::{limits, lock};

/// What must be free for a thread to start: its stack and first buffers, and some room for the others to go on.
/// A thread that starts with nothing to spare aborts the process before it runs any code of ours.
const HEADROOM: usize = 8 << 20;

/// The means to start one thread, unless memory is too short for it.
pub fn builder() -> io::Result<Builder> {
    if limits::has_room(HEADROOM) { Ok(Builder::new()) } else { Err(io::ErrorKind::OutOfMemory.into()) }
}

pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, T>> {
    builder()?.spawn_scoped(scope, work)
}

/// Work that is under way on another thread, or that is done already.
pub enum Started<'scope, T> {
    Running(ScopedJoinHandle<'scope, Option<T>>),
    Done(Option<T>),
}

/// Starts `work` on a thread of its own or, if there is none to be had, does it on this one.
pub fn spawn_or_run<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Started<'scope, T> {
    // A failed spawn drops its closure, so both hold the work, and whichever runs takes it.
    let work = Arc::new(Mutex::new(Some(work)));
    let run = move || lock(&work).take().map(|work| work());
    spawn(scope, run.clone()).map_or_else(|_| Started::Done(run()), Started::Running)
}

impl<T> Started<'_, T> {
    /// Waits for the result. A panic of the work goes on here.
    pub fn join(self) -> T {
        let result = match self {
            Self::Running(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Self::Done(result) => result,
        };
        result.expect("the work runs exactly once")
    }
}
