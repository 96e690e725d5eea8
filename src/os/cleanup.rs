//! Things that must not outlive the process, whether it returns, fails or is told to stop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::{io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::lock;

type Undo = Box<dyn FnOnce() + Send>;

static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

/// Undoes something when it is dropped or when a signal ends the process, whichever comes first.
#[derive(Debug)]
pub struct Cleanup(u64);

impl Cleanup {
    /// Runs `make`, which returns what it made and how to undo that. No signal falls in between.
    pub fn after<T, U>(make: impl FnOnce() -> io::Result<(T, U)>) -> io::Result<(T, Self)>
    where
        U: FnOnce() + Send + 'static,
    {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        watch_signals();
        let mut pending = lock(&PENDING);
        let (made, undo) = make()?;
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        pending.insert(id, Box::new(undo));
        Ok((made, Self(id)))
    }

    /// Runs `keep`, such as a rename into place, and forgets the undoing if it succeeds.
    pub fn dismiss(self, keep: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut pending = lock(&PENDING);
        keep().map(|()| drop(pending.remove(&self.0)))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // The lock is held throughout, so that a signal cannot end the process halfway.
        let mut pending = lock(&PENDING);
        if let Some(undo) = pending.remove(&self.0) {
            undo();
        }
    }
}

/// Waits for ever if a signal is ending the process, so that failures it causes go unreported.
pub fn yield_to_signal() {
    drop(lock(&PENDING));
}

fn watch_signals() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // With a handler, a write past `ulimit -f` is an error like any other, not sudden death.
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        let Ok(mut signals) = Signals::new(wanted) else { return };
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                let mut pending = lock(&PENDING);
                // Newest first: a child stops before its folder goes.
                while let Some((_, undo)) = pending.pop_last() {
                    undo();
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}

/// Whether our parent, `nohup` for one, asked us to ignore `signal`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: with a null new action, `sigaction` only fills in the plain struct that we own.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
