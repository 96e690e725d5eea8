//! Things that must not outlive the process, whether it returns, fails or is told to stop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, mpsc};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::{lock, threads};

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

/// Runs `work` to its end, even if a signal comes meanwhile. It must neither make nor drop a [`Cleanup`].
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _pending = lock(&PENDING);
    work()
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
        // The thread comes first: without one, signals must keep their usual effect.
        let (sender, receiver) = mpsc::channel::<Signals>();
        let watch = move || {
            if let Some(signal) = receiver.recv().ok().and_then(|mut signals| signals.forever().next()) {
                let mut pending = lock(&PENDING);
                undo_all(&mut pending);
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        };
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        if threads::builder().and_then(|thread| thread.spawn(watch)).is_ok()
            && let Ok(signals) = Signals::new(wanted)
        {
            let _ = sender.send(signals);
        }
    });
}

/// Newest first, so that a child stops before its folder goes.
fn undo_all(pending: &mut BTreeMap<u64, Undo>) {
    while let Some((_, undo)) = pending.pop_last() {
        undo();
    }
}

/// Undoes everything and ends the process with status 1, from the middle of any work.
pub(super) fn fail_now() -> ! {
    // The lock may never come free, since this thread or another that is stuck may hold it.
    for _ in 0..200 {
        if let Ok(mut pending) = PENDING.try_lock() {
            undo_all(&mut pending);
            signal_hook::low_level::exit(1);
        }
        thread::sleep(Duration::from_millis(10));
    }
    signal_hook::low_level::exit(1)
}

/// Whether our parent, `nohup` for one, asked us to ignore `signal`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: with a null new action, `sigaction` only fills in the plain struct that we own.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
