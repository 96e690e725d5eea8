//! Keeps records that dwarf the buffers from multiplying: they are worked on one at a time, and their memory is given back.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Context;
use crate::error::Result;
use crate::os::lock;

/// What all threads together may hold of records that overrun their buffers, before they take turns.
const SHARED_ALLOWANCE: usize = 8 << 20;
/// The tasks of a job take turns with records that are longer than this.
pub const LARGE_FOR_A_TASK: usize = 16 << 20;
/// No buffer in front of an output grows as far as this with ordinary records.
const LARGE_BUFFER: usize = 9 << 20;

/// By how much a record may overrun a buffer while other threads work too.
pub fn allowance(threads: usize) -> usize {
    (SHARED_ALLOWANCE / threads.max(1)).max(256 << 10)
}

/// Frees an empty buffer that a large record has stretched.
pub fn release(buffer: &mut Vec<u8>) {
    if buffer.capacity() > LARGE_BUFFER && buffer.is_empty() {
        *buffer = Vec::new();
    }
}

/// A lock for tasks. Waiting for it counts as progress, and can be cancelled.
#[derive(Default)]
pub struct Gate {
    is_taken: Mutex<bool>,
    freed: Condvar,
}

pub struct GateGuard<'a>(&'a Gate);

impl Gate {
    pub const fn new() -> Self {
        Self { is_taken: Mutex::new(false), freed: Condvar::new() }
    }

    pub fn enter(&self, context: &Context) -> Result<GateGuard<'_>> {
        let mut is_taken = lock(&self.is_taken);
        while *is_taken {
            context.tick()?;
            let waited = self.freed.wait_timeout(is_taken, Duration::from_millis(50));
            is_taken = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        *is_taken = true;
        Ok(GateGuard(self))
    }
}

impl Drop for GateGuard<'_> {
    fn drop(&mut self) {
        *lock(&self.0.is_taken) = false;
        self.0.freed.notify_one();
    }
}
