//! Shares work among threads in consecutive stretches, and lets them keep the stretches' order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Scope};

use itertools::Itertools;

use super::Context;
use crate::error::{Error, Result};
use crate::os::{self, limits, lock};

/// From this many threads on, it is worth extra work to keep reading and writing out of their turns.
pub const CROWD: usize = 8;

/// One thread's part in the work.
pub trait Lane {
    /// Takes the next stretch, and returns whether there was one. Only one thread at a time is in this call.
    fn claim(&mut self) -> Result<bool>;

    /// Does the claimed stretch, while other threads do theirs.
    fn work(&mut self) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

type MakeLane<'a> = dyn Fn(Turn) -> Box<dyn Lane + 'a> + Sync + 'a;

/// Runs a lane on each of up to `threads` threads.
///
/// Of several failures, that of the earliest stretch is returned. Any cancels `context`.
pub fn run_lanes(threads: usize, context: &Context, make_lane: &MakeLane) -> Result<()> {
    let threads = limits::threads(threads);
    let state = State { working_on: vec![IDLE; threads], failure: None };
    let queue = Arc::new(Queue { state: Mutex::new(state), moved: (0..threads).map(|_| Condvar::new()).collect() });
    let lanes = Lanes { context, make_lane, claimed: Mutex::new(0), stopped: AtomicBool::new(false), queue, threads };
    thread::scope(|scope| lanes.run_lane(scope, 0));
    let failure = lock(&lanes.queue.state).failure.take();
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// Lets a sink keep the source's order in something that all threads share, such as a file.
/// The default never waits, which suits a sink that is alone or whose order does not matter.
#[derive(Clone, Default)]
pub struct Turn(Option<(Arc<Queue>, usize)>);

impl Turn {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn has_come(&self) -> bool {
        self.0.as_ref().is_none_or(|(queue, lane)| lock(&queue.state).is_first(*lane))
    }

    /// How many threads may be taking turns.
    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |(queue, _)| queue.moved.len())
    }

    /// The number of the stretch that the thread is working on.
    pub fn stretch(&self) -> u64 {
        self.0.as_ref().map_or(0, |(queue, lane)| lock(&queue.state).working_on[*lane])
    }

    /// Returns once every earlier stretch is done. The turn lasts until this stretch is.
    pub fn wait(&self) -> Result<()> {
        let Some((queue, lane)) = &self.0 else { return Ok(()) };
        let mut state = lock(&queue.state);
        let mine = state.working_on[*lane];
        loop {
            if state.failure.as_ref().is_some_and(|(stretch, _)| *stretch < mine) {
                return Err(Error::Cancelled);
            }
            if state.is_first(*lane) {
                return Ok(());
            }
            state = queue.moved[*lane].wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

const IDLE: u64 = u64::MAX;

struct Queue {
    state: Mutex<State>,
    /// One for each lane, so that a turn wakes only the thread whose it is.
    moved: Vec<Condvar>,
}

struct State {
    /// For each lane, the number of its stretch.
    working_on: Vec<u64>,
    failure: Option<(u64, Error)>,
}

impl State {
    fn is_first(&self, lane: usize) -> bool {
        self.working_on.iter().all(|&stretch| stretch >= self.working_on[lane])
    }
}

/// A lane's place in the queue. Dropping it gives that up, so that not even a panic leaves others waiting.
struct Place<'a>(&'a Queue, usize);

impl Place<'_> {
    fn set(&self, stretch: u64) {
        let mut state = lock(&self.0.state);
        state.working_on[self.1] = stretch;
        let (first, has_failed) = (state.working_on.iter().position_min(), state.failure.is_some());
        drop(state);
        match first {
            Some(first) if !has_failed => self.0.moved[first].notify_one(),
            _ => self.0.moved.iter().for_each(Condvar::notify_one),
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.set(IDLE);
    }
}

struct Lanes<'l, 'a> {
    context: &'l Context,
    make_lane: &'l MakeLane<'a>,
    /// How many stretches have been claimed; locked while the next one is.
    claimed: Mutex<u64>,
    /// Set by a failure, after which nothing more is claimed.
    stopped: AtomicBool,
    queue: Arc<Queue>,
    threads: usize,
}

impl Lanes<'_, '_> {
    fn run_lane<'s>(&'s self, scope: &'s Scope<'s, '_>, lane: usize) {
        let place = Place(&self.queue, lane);
        if let Err(error) = self.work(scope, lane, &place) {
            self.stop();
            let mut state = lock(&self.queue.state);
            let rank = |stretch, error: &Error| (matches!(error, Error::Cancelled), stretch);
            let mine = state.working_on[lane];
            if state.failure.as_ref().is_none_or(|(stretch, first)| rank(mine, &error) < rank(*stretch, first)) {
                state.failure = Some((mine, error));
            }
            drop(state);
            // Earlier stretches run to their end first, as one of them may hold an earlier failure.
            if self.turn(lane).wait().is_ok() {
                self.context.cancel();
            }
        }
    }

    fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    fn turn(&self, lane: usize) -> Turn {
        Turn(Some((self.queue.clone(), lane)))
    }

    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>, lane: usize, place: &Place) -> Result<()> {
        let mut worker = (self.make_lane)(self.turn(lane));
        let mut next_lane = Some(lane + 1).filter(|&next| next < self.threads);
        loop {
            let mut claimed = lock(&self.claimed);
            place.set(*claimed);
            *claimed += 1;
            self.context.tick()?;
            if self.stopped.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            // A source that has failed must not be asked again: it could go on past the gap.
            if !worker.claim().inspect_err(|_| self.stop())? {
                break;
            }
            drop(claimed);
            // Each lane starts the next once it has found work, so a small input starts few threads.
            if let Some(next) = next_lane.take() {
                // If the system has no thread to give, the lanes that run already do all the work.
                let _ = os::threads::spawn(scope, move || self.run_lane(scope, next));
            }
            worker.work()?;
            place.set(IDLE);
        }
        worker.finish()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::time::Duration;

    use super::*;
    use crate::record::{Discard, Reader, Sink, Source, pump};

    /// Two stretches that both fail, the later one sooner.
    struct Failing {
        claims: Mutex<std::ops::Range<u64>>,
        both_claimed: Barrier,
        context: Context,
    }

    impl Source for Failing {
        fn reader(&self) -> Box<dyn Reader + '_> {
            Box::new((self, None))
        }
    }

    impl Reader for (&Failing, Option<u64>) {
        fn claim(&mut self, _: usize) -> Result<bool> {
            self.1 = lock(&self.0.claims).next();
            Ok(self.1.is_some())
        }

        fn emit(&mut self, _: &mut dyn Sink) -> Result<()> {
            self.0.both_claimed.wait();
            if self.1 == Some(0) {
                thread::sleep(Duration::from_millis(50));
                self.0.context.tick()?;
            }
            Err(Error::Failed(format!("{:?}", self.1)))
        }
    }

    #[test]
    fn the_earliest_failure_wins_even_if_it_is_found_last() {
        let source = Failing { claims: Mutex::new(0..2), both_claimed: Barrier::new(2), context: Context::default() };
        let failure = pump(&source, 3, &source.context, |_| Box::new(Discard)).unwrap_err();
        assert_eq!(failure.to_string(), "Some(0)");
        assert!(source.context.is_cancelled());
    }
}
