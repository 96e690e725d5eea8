//! Lets the many threads of a merge read its runs from disk side by side, before a claim has to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::Shuffle;
use super::page::{PAGE_SIZE, Slice};
use super::run::{Run, Unread};
use crate::error::Result;
use crate::record::CROWD;

/// How many reads of one run may be done early.
const DEPTH: usize = 6;

/// The rest of a run's segment.
pub struct RunReader<'a> {
    run: &'a Run,
    unread: Unread,
    /// What each early read has given.
    ready: VecDeque<Vec<Slice>>,
}

/// The runs that a claim has taken pages from.
#[derive(Default)]
pub struct ReadAhead<'a>(pub Vec<Arc<Mutex<RunReader<'a>>>>);

impl<'a> RunReader<'a> {
    pub fn shared(run: &'a Run, unread: Unread) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { run, unread, ready: VecDeque::new() }))
    }

    /// Adds the next pages to `window`; none at the end.
    pub fn load(&mut self, window: &mut VecDeque<Slice>) -> Result<()> {
        match self.ready.pop_front() {
            Some(pages) => window.extend(pages),
            None if self.unread.bytes.is_empty() => {}
            None => self.run.read(&mut self.unread, window)?,
        }
        Ok(())
    }

    /// Returns whether it has read. After a failure, the claim that needs these pages tries again and reports it.
    fn read_early(&mut self) -> bool {
        let has_small_pages = self.run.is_on_disk() && self.run.largest_page <= 2 * PAGE_SIZE;
        let is_due = has_small_pages && self.ready.len() < DEPTH && !self.unread.bytes.is_empty();
        let mut pages = Vec::new();
        is_due && self.run.read(&mut self.unread, &mut pages).map(|()| self.ready.push_back(pages)).is_ok()
    }
}

impl ReadAhead<'_> {
    pub fn is_worthwhile(runs: usize, shuffle: &Shuffle) -> bool {
        shuffle.threads >= CROWD && runs * DEPTH * 2 * PAGE_SIZE <= shuffle.memory / 8
    }

    /// A run that another thread has is left to that one.
    pub fn read(&mut self) {
        for reader in self.0.drain(..) {
            while reader.try_lock().is_ok_and(|mut reader| reader.read_early()) {}
        }
    }
}
