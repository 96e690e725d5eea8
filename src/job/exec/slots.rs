//! How many attempts of one side may run, and on how many threads, given what `make` lends.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::error::Result;
use crate::hadoop::Side;
use crate::job::plan::Limits;
use crate::os;
use crate::os::cleanup::Cleanup;
use crate::os::lock;
use crate::os::pipe::PATIENCE;
use crate::record::Context;

/// How many cores one attempt can keep busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cores {
    /// It waits for a child.
    One,
    /// It does its work in-process, or runs copies of its command.
    Many,
}

pub struct Slots<'a> {
    jobserver: Option<&'a jobserver::Client>,
    most: usize,
    /// One for each running attempt but the first.
    tokens: Vec<Cleanup>,
    /// Each attempt's share of the cores.
    pub threads: usize,
    /// For the cores that attempts use beyond one each.
    _spare_tokens: Vec<Cleanup>,
}

impl<'a> Slots<'a> {
    pub fn new(limits: &'a Limits, side: Side, tasks: usize, cores: Cores) -> Self {
        let jobserver = limits.jobserver.as_ref();
        let most = limits.slots.min(limits.of(side).running);
        // Attempts spread over the cores that no other task needs, for as long as they run.
        let spare = match cores {
            Cores::One => 0,
            Cores::Many => most.min(os::limits::cores()).saturating_sub(tasks),
        };
        let spare_tokens: Vec<_> = (0..spare).map_while(|_| take_token(jobserver?)).collect();
        let threads = ((limits.sure_cores().min(most) + spare_tokens.len()) / tasks.max(1)).max(1);
        Self { jobserver, most, tokens: Vec::new(), threads, _spare_tokens: spare_tokens }
    }

    /// Whether one more attempt may start beside those `running`.
    pub fn admit(&mut self, running: usize) -> bool {
        match self.jobserver {
            Some(jobserver) if running < self.most && running > self.tokens.len() => {
                take_token(jobserver).map(|token| self.tokens.push(token)).is_some()
            }
            _ => running < self.most,
        }
    }

    /// Gives back the tokens that those `running` do not need.
    pub fn release(&mut self, running: usize) {
        self.tokens.truncate(running.saturating_sub(1));
    }
}

/// The slots that the copies of a reducer share, across all attempts. A busy partition thus gets those that the
/// others have left.
pub struct CopySlots {
    count: usize,
    has_jobserver: bool,
    free: Mutex<usize>,
    freed: Condvar,
}

pub struct CopySlot<'a>(&'a CopySlots);

impl CopySlots {
    pub fn new(limits: &Limits) -> Self {
        let count = limits.slots.min(limits.reduce.running);
        Self { count, has_jobserver: limits.jobserver.is_some(), free: Mutex::new(count), freed: Condvar::new() }
    }

    /// The most copies that one attempt may run. Under `make`, its `threads` are all that it has tokens for.
    pub fn for_an_attempt(&self, threads: usize) -> usize {
        if self.has_jobserver { threads } else { self.count }
    }

    /// Waiting counts as progress, and can be cancelled.
    pub fn take(&self, context: &Context) -> Result<CopySlot<'_>> {
        let mut free = lock(&self.free);
        loop {
            context.tick()?;
            if *free > 0 {
                *free -= 1;
                return Ok(CopySlot(self));
            }
            free = self.freed.wait_timeout(free, PATIENCE).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Drop for CopySlot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}

/// Takes one of `make`'s tokens, if one is free. It is given back on a signal too.
fn take_token(jobserver: &jobserver::Client) -> Option<Cleanup> {
    let taken = Cleanup::after(|| {
        let token = jobserver.try_acquire()?.ok_or(std::io::ErrorKind::WouldBlock)?;
        Ok(((), move || drop(token)))
    });
    taken.ok().map(|((), token)| token)
}
