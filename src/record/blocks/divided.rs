//! An input that all threads read at once.
//!
//! A thread reserves a portion, loads it, and guesses where its last whole record ends. Only then does it wait for
//! the thread before it, to take over the record that the two portions share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use memchr::memchr;

use super::cut::{More, OpenInput, Part, Progress, Terms};
use super::queue::{Queue, Ticket};
use super::{Blocks, Parser};
use crate::error::{About, Result};
use crate::io::input::{Divider, Loaded, Portion};
use crate::os::lock;

/// The room in front of a portion for the start of its first record.
const GAP: usize = 64 << 10;

pub struct DividedInput<S> {
    divider: Divider,
    name: String,
    /// The parser's state, as far as the borders of records depend on it.
    state: S,
    queue: Queue,
    shared: Arc<Shared<S>>,
}

struct Shared<S> {
    /// Gone once a portion has failed, or its thread has taken on the rest of the input.
    baton: Mutex<Option<Baton<S>>>,
    /// Cleared by the first wrong guess, as the next would probably be wasted too.
    guesses_hold: AtomicBool,
}

/// What each portion's thread hands to the next.
struct Baton<S> {
    progress: Progress<S>,
    /// Bytes that are still to come, but were read before the input was divided.
    repeated: u64,
    /// A long record's end is not searched for again before it has this length.
    next_search: usize,
}

/// A portion that one thread is to read.
pub struct Reservation<S> {
    portion: Portion,
    state: S,
    ticket: Ticket,
    shared: Arc<Shared<S>>,
}

/// What a thread has to do for its portion.
pub enum Work<S> {
    Nothing,
    Parse(Part<S>),
    ReadRest(OpenInput<S>),
}

/// If a record starts at `first`, as most do after a line end, the whole ones end at `end`.
#[derive(Clone, Copy)]
struct Guess {
    first: usize,
    end: usize,
}

impl<S: Clone> DividedInput<S> {
    pub fn new(mut divider: Divider, progress: Progress<S>) -> Self {
        let (name, state) = (progress.next.origin.name.clone(), progress.next.state.clone());
        let baton = Baton { repeated: divider.skip(progress.bytes_read()), progress, next_search: 0 };
        let shared = Shared { baton: Mutex::new(Some(baton)), guesses_hold: AtomicBool::new(true) };
        Self { divider, name, state, queue: Queue::default(), shared: Arc::new(shared) }
    }

    /// The next portion, and the input if any is left of it.
    pub fn reserve(mut self, size: usize) -> Result<(Reservation<S>, Option<Self>)> {
        let portion = self.divider.next(size).about(&self.name)?;
        let goes_on = !portion.is_last();
        let (state, shared) = (self.state.clone(), self.shared.clone());
        Ok((Reservation { portion, state, ticket: self.queue.join(), shared }, goes_on.then_some(self)))
    }
}

impl<P: Parser> Blocks<P> {
    pub(super) fn read_portion(
        &self,
        reservation: Reservation<P::State>,
        buffer: &mut Vec<u8>,
        terms: &Terms,
    ) -> Result<Work<P::State>> {
        let Reservation { portion, state, ticket, shared } = reservation;
        let gap = portion.start_in(buffer, GAP);
        let loaded = portion.load(buffer, gap);
        let may_guess = matches!(loaded, Ok(Loaded::Text)) && shared.guesses_hold.load(Ordering::Relaxed);
        let guess = may_guess.then(|| self.guess(&buffer[gap..], &state)).flatten();

        ticket.wait();
        let Some(mut baton) = lock(&shared.baton).take() else { return Ok(Work::Nothing) };
        let name = &baton.progress.next.origin.name;
        let more = match loaded.about(name)? {
            Loaded::Text => More::MayCome,
            Loaded::End => More::None,
            Loaded::Irregular(codec) => {
                drop(ticket);
                let stream = portion.decode_from(codec, baton.progress.bytes_read()).about(name)?;
                return Ok(Work::ReadRest(OpenInput { stream, progress: baton.progress }));
            }
        };
        let part = self.hand_over(&mut baton, (buffer, gap), more, guess, &shared, terms)?;
        *lock(&shared.baton) = Some(baton);
        Ok(part.map_or(Work::Nothing, Work::Parse))
    }

    fn guess(&self, bytes: &[u8], state: &P::State) -> Option<Guess> {
        let offered = bytes.split_last()?.1;
        let first = memchr(self.options.line_end.byte(), offered)? + 1;
        Some(Guess { first, end: first + self.parser.whole_records(&offered[first..], state) })
    }

    /// Joins the carried bytes to the portion at `buffer[gap..]`, and takes the whole records.
    // Profiles tell the serial share by this name.
    #[inline(never)]
    fn hand_over(
        &self,
        Baton { progress, repeated, next_search }: &mut Baton<P::State>,
        (buffer, gap): (&mut Vec<u8>, usize),
        more: More,
        guess: Option<Guess>,
        shared: &Shared<P::State>,
        terms: &Terms,
    ) -> Result<Option<Part<P::State>>> {
        self.context.tick()?;
        let skipped = (*repeated).min((buffer.len() - gap) as u64) as usize;
        *repeated -= skipped as u64;
        let (new, carried) = (gap + skipped, progress.carried.len());
        let start = if let Some(start) = new.checked_sub(carried) {
            buffer[start..new].copy_from_slice(&progress.carried);
            start
        } else {
            self.admit_record(carried, progress, terms)?;
            progress.carried.extend_from_slice(&buffer[new..]);
            if more == More::MayCome && progress.carried.len() < (*next_search).min(self.options.max_record) {
                return Ok(None);
            }
            std::mem::swap(buffer, &mut progress.carried);
            0
        };

        let known = guess.filter(|_| skipped == 0).and_then(|Guess { first, end }| {
            let head = &buffer[start..][..carried + first];
            let holds = self.parser.whole_records(head, &progress.next.state) == head.len();
            shared.guesses_hold.fetch_and(holds, Ordering::Relaxed);
            holds.then_some(carried + end)
        });
        if self.cut(progress, buffer, start..buffer.len(), more, known)? {
            *next_search = 0;
            return self.prepare(progress, buffer);
        }
        // Searches for the record's end grow by a share of its length, so a long one costs linear time.
        *next_search = (buffer.len() - start) / 8 * 9;
        buffer.drain(..start);
        std::mem::swap(buffer, &mut progress.carried);
        Ok(None)
    }
}
