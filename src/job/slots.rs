//! How many attempts of one side may run, and on how many threads, given what `make` lends.

use super::{Job, Side};
use crate::os::cleanup::Cleanup;
use crate::os::limits;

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
    pub fn new(job: &'a Job, side: Side, tasks: usize) -> Self {
        let (jobserver, most) = (job.limits.jobserver.as_ref(), job.limits.slots.min(job.limits.of(side).running));
        // Attempts without children spread over the cores that no other task needs, for as long as they run.
        let spare = if job.steps.start_children(side) { 0 } else { most.min(limits::cores()).saturating_sub(tasks) };
        let spare_tokens: Vec<_> = (0..spare).map_while(|_| take_token(jobserver?)).collect();
        let threads = ((job.limits.sure_cores().min(most) + spare_tokens.len()) / tasks.max(1)).max(1);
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

/// Even a signal gives the token back.
fn take_token(jobserver: &jobserver::Client) -> Option<Cleanup> {
    let taken = Cleanup::after(|| {
        let token = jobserver.try_acquire()?.ok_or(std::io::ErrorKind::WouldBlock)?;
        Ok(((), move || drop(token)))
    });
    taken.ok().map(|((), token)| token)
}
