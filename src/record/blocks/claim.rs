//! Shares the inputs out among threads, a block at a time.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use super::cut::{OpenInput, Part, Terms};
use super::divided::{DividedInput, Reservation, Work};
use super::{Blocks, Parser};
use crate::error::Result;
use crate::io::input::{Division, Input};
use crate::os::{limits, lock};
use crate::record::{Reader, Sink, Source, large};

/// Of a file that one thread is to read alone, this much is read while the others wait: enough for its header.
const FIRST_BYTES: usize = 32 << 10;
/// About how many times as long as a compressed file its text is.
const EXPANSION: u64 = 6;

/// How far the claims have got.
pub struct Position<S> {
    waiting: VecDeque<Input>,
    current: Option<Current<S>>,
}

enum Current<S> {
    /// Threads read it in turn.
    Open(OpenInput<S>, Division),
    Divided(DividedInput<S>),
}

impl<S> Position<S> {
    pub fn new(inputs: Vec<Input>) -> Self {
        Self { waiting: inputs.into(), current: None }
    }

    /// Whether the other threads have work for as long as one alone takes over a compressed file of `length` bytes.
    /// Threads that share such a file are at most about four times as fast as one.
    fn has_work_beside(&self, length: u64) -> bool {
        static OTHERS: LazyLock<u64> = LazyLock::new(|| limits::cores().clamp(2, 4) as u64 - 1);
        let mut later = 0;
        self.waiting.iter().take(1000).any(|input| {
            later += input.stored_length().unwrap_or(0);
            later >= length * *OTHERS
        })
    }
}

impl<P: Parser> Source for Blocks<P> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        self.reader_with_leeway(0)
    }

    fn reader_with_leeway(&self, leeway: u64) -> Box<dyn Reader + '_> {
        let readers = self.readers.clone();
        Box::new(Block { source: self, buffer: Vec::new(), claim: None, leeway, readers })
    }
}

/// One thread's block. Small inputs share one.
struct Block<'a, P: Parser> {
    source: &'a Blocks<P>,
    buffer: Vec<u8>,
    claim: Option<Claim<P::State>>,
    leeway: u64,
    readers: Arc<()>,
}

struct Claim<S> {
    terms: Terms,
    /// What has been read to the buffer.
    parts: Vec<Part<S>>,
    remainder: Option<Remainder<S>>,
}

/// What a thread reads once the others no longer wait for it.
enum Remainder<S> {
    Portion(Reservation<S>),
    RestOf(OpenInput<S>),
}

impl<P: Parser> Block<'_, P> {
    fn threads(&self) -> usize {
        Arc::strong_count(&self.readers) - 1
    }

    /// The input to go on with, divided as soon as that is possible and of use.
    fn resume(&self, current: Current<P::State>) -> Current<P::State> {
        match current {
            Current::Open(input, Division::Portions(divider)) if input.progress.has_rows && self.threads() > 1 => {
                Current::Divided(DividedInput::new(divider, input.progress))
            }
            current => current,
        }
    }

    /// Reads the rest of an input a block at a time, with no other thread.
    fn read_alone(&mut self, mut input: OpenInput<P::State>, terms: &Terms, sink: &mut dyn Sink) -> Result<()> {
        while !input.has_ended() {
            if let Some(part) = self.source.read(&mut input, &mut self.buffer, 0, terms.size, terms)? {
                self.source.parse(&part, &self.buffer, sink)?;
            }
        }
        Ok(())
    }
}

impl<P: Parser> Reader for Block<'_, P> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let source = self.source;
        self.claim = None;
        let mut position = lock(&source.position);
        let terms = Terms { size, allowance: large::allowance(self.threads()), ticket: source.stretches.join() };
        let (mut parts, mut remainder, mut filled) = (Vec::new(), None, 0);
        while filled <= size / 2 {
            let (mut input, division, is_new) = match position.current.take().map(|current| self.resume(current)) {
                Some(Current::Divided(input)) => {
                    let (reservation, rest) = input.reserve(size)?;
                    (remainder, position.current) = (Some(Remainder::Portion(reservation)), rest.map(Current::Divided));
                    break;
                }
                Some(Current::Open(input, division)) => (input, division, false),
                None => match position.waiting.pop_front() {
                    Some(input) => source.open(input).map(|(input, division)| (input, division, true))?,
                    None => break,
                },
            };
            let longest_alone = (self.leeway / EXPANSION).max(size as u64);
            let is_mine = is_new
                && matches!(division, Division::Compressed { length }
                    if length <= longest_alone && position.has_work_beside(length));
            let wanted = if is_mine { FIRST_BYTES.min(size - filled) } else { size - filled };
            parts.extend(source.read(&mut input, &mut self.buffer, filled, wanted, &terms)?);
            filled = input.progress.next.range.end;
            if !input.has_ended() {
                if is_mine && input.progress.has_rows {
                    remainder = Some(Remainder::RestOf(input));
                } else {
                    position.current = Some(Current::Open(input, division));
                }
                break;
            }
            if source.options.eager && !parts.is_empty() {
                break;
            }
        }
        self.claim = (!parts.is_empty() || remainder.is_some()).then_some(Claim { terms, parts, remainder });
        Ok(self.claim.is_some())
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some(Claim { terms, parts, remainder }) = self.claim.take() else { return Ok(()) };
        let source = self.source;
        parts.iter().try_for_each(|part| source.parse(part, &self.buffer, sink))?;
        match remainder {
            None => {}
            Some(Remainder::RestOf(input)) => self.read_alone(input, &terms, sink)?,
            Some(Remainder::Portion(reservation)) => {
                match source.read_portion(reservation, &mut self.buffer, &terms)? {
                    Work::Nothing => {}
                    Work::Parse(part) => source.parse(&part, &self.buffer, sink)?,
                    Work::ReadRest(input) => self.read_alone(input, &terms, sink)?,
                }
            }
        }
        if self.buffer.len() > terms.size + terms.allowance {
            self.buffer = Vec::new();
        }
        Ok(())
    }
}
