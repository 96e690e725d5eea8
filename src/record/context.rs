//! What the threads of one stage or task attempt share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::evidence::{Evidence, Scope};
use super::tallies::Tallies;
use super::{Counter, Counters};
use crate::error::{Error, Result};

/// Counters, evidence about the input, a sign of life and a request to stop. Clones share them all.
#[derive(Clone, Debug, Default)]
pub struct Context(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    counters: Counters,
    evidence: Evidence,
    ticks: Tallies<1>,
    cancelled: AtomicBool,
}

impl Context {
    pub fn new(scope: Scope) -> Self {
        Self(Arc::new(Shared { evidence: Evidence::new(scope), ..Shared::default() }))
    }

    pub fn evidence(&self) -> &Evidence {
        &self.0.evidence
    }

    pub fn counters(&self) -> &Counters {
        &self.0.counters
    }

    pub fn count(&self, counter: Counter, amount: usize) {
        self.0.counters.add(counter, amount as u64);
    }

    /// Notes that work is going on, or fails if it should stop.
    pub fn tick(&self) -> Result<()> {
        self.0.ticks.add(0, 1);
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// A number that grows for as long as work goes on.
    pub fn ticks(&self) -> u64 {
        self.0.ticks.get(0)
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed)
    }
}

/// What a stage does with a record that it cannot use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadData {
    #[default]
    Stop,
    Skip,
}

impl BadData {
    /// Counts a skipped record, or fails with `error`, which is worked out only then.
    pub fn reject(self, context: &Context, error: impl FnOnce() -> Error) -> Result<()> {
        match self {
            Self::Stop => return Err(error()),
            Self::Skip => context.count(Counter::BadRecordsSkipped, 1),
        }
        Ok(())
    }
}
