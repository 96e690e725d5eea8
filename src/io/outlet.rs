//! How threads write to one [`Output`] in the order of their stretches, and seldom wait for each other.

use std::collections::VecDeque;
use std::ops::Range;

use super::gap::Gap;
use super::output::Output;
use crate::error::Result;
use crate::os::lock;
use crate::record::{CROWD, Turn};

/// An outlet with this much is emptied if its turn has come.
const WORTH_WRITING: usize = 256 << 10;
/// An outlet with this much waits for its turn.
const FULL: usize = 4 << 20;
/// The memory that the buffers in a backlog may take.
const MOST_BACKLOG: usize = 6 << 20;
/// Fewer bytes are not worth a gap, and more hold a large record, which must not linger in each thread.
const GAPS: Range<usize> = 64 << 10..FULL + FULL / 4;

/// One thread's buffer in front of an [`Output`]. Its bytes are in the output once it has been flushed and dropped.
pub struct Outlet<'a> {
    pub buffer: Vec<u8>,
    output: &'a Output,
    turn: Turn,
    has_used_backlog: bool,
    /// What this thread has still to write. The last were in its own buffer.
    placed: Vec<(Gap, Vec<u8>)>,
}

/// The bytes of stretches that have ended before their turn. The next thread that writes in its turn writes them first.
#[derive(Default)]
pub(super) struct Backlog {
    /// In the order of their stretches.
    waiting: VecDeque<(u64, Vec<u8>)>,
    spare: Vec<Vec<u8>>,
}

impl Backlog {
    /// Swaps `buffer` for an empty one, if there is room for it.
    fn keep(&mut self, stretch: u64, buffer: &mut Vec<u8>) -> bool {
        let held: usize = self.waiting.iter().map(|(_, bytes)| bytes.capacity()).sum();
        let has_room = held + buffer.capacity() <= MOST_BACKLOG;
        if has_room {
            let empty = self.spare.pop().unwrap_or_else(|| Vec::with_capacity(buffer.capacity()));
            let place = self.waiting.partition_point(|&(other, _)| other <= stretch);
            self.waiting.insert(place, (stretch, std::mem::replace(buffer, empty)));
        }
        has_room
    }

    fn keep_spare(&mut self, empty: Vec<u8>) {
        if self.spare.iter().map(Vec::capacity).sum::<usize>() < MOST_BACKLOG {
            self.spare.push(empty);
        }
    }

    fn take_up_to(&mut self, stretch: u64) -> Option<Vec<u8>> {
        self.waiting.pop_front_if(|(other, _)| *other <= stretch).map(|(_, bytes)| bytes)
    }
}

impl<'a> Outlet<'a> {
    pub fn new(output: &'a Output, turn: Turn) -> Self {
        Self { buffer: Vec::new(), output, turn, has_used_backlog: false, placed: Vec::new() }
    }

    /// A crowd would queue to write, so it only takes its places in turn, and fills those later.
    fn is_in_crowd(&self) -> bool {
        self.turn.threads() >= CROWD && self.output.backlog().is_some()
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        self.fill_gaps()?;
        // A thread whose turn has not come would have to wait, so it lets its buffer grow further first.
        let may_write_early = || !self.is_in_crowd() && self.turn.has_come();
        let is_due = self.buffer.len() >= FULL || self.buffer.len() >= WORTH_WRITING && may_write_early();
        if is_due { self.write_in_turn() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.output.check_open()?;
        if self.buffer.is_empty() {
            return Ok(());
        }
        self.fill_gaps()?;
        if let Some(backlog) = self.output.backlog()
            && !self.turn.has_come()
            && lock(backlog).keep(self.turn.stretch(), &mut self.buffer)
        {
            self.has_used_backlog = true;
            return Ok(());
        }
        self.write_in_turn()
    }

    fn write_in_turn(&mut self) -> Result<()> {
        self.catch_up()?;
        let own = std::mem::take(&mut self.buffer);
        self.buffer = self.write_or_place(own)?.unwrap_or_default();
        Ok(())
    }

    /// Waits for the turn, and deals with all that comes before the buffer.
    fn catch_up(&mut self) -> Result<()> {
        self.turn.wait()?;
        let (Some(backlog), stretch) = (self.output.backlog(), self.turn.stretch()) else { return Ok(()) };
        let next = || lock(backlog).take_up_to(stretch);
        while let Some(bytes) = next() {
            if let Some(emptied) = self.write_or_place(bytes)? {
                self.recycle(emptied);
            }
        }
        Ok(())
    }

    /// Returns the emptied buffer if it is written already.
    fn write_or_place(&mut self, mut bytes: Vec<u8>) -> Result<Option<Vec<u8>>> {
        if self.is_in_crowd()
            && GAPS.contains(&bytes.len())
            && let Some(gap) = self.output.leave_gap(bytes.len())?
        {
            self.placed.push((gap, bytes));
            return Ok(None);
        }
        self.output.write(&bytes)?;
        bytes.clear();
        Ok(Some(bytes))
    }

    fn recycle(&self, emptied: Vec<u8>) {
        self.output.backlog().inspect(|backlog| lock(backlog).keep_spare(emptied));
    }

    /// The thread gets its buffer back, and moves into that what it has collected since.
    fn fill_gaps(&mut self) -> Result<()> {
        for (later, (gap, mut bytes)) in std::mem::take(&mut self.placed).into_iter().rev().enumerate() {
            self.output.fill(gap, &bytes)?;
            bytes.clear();
            if later == 0 && bytes.capacity() > self.buffer.capacity() {
                bytes.extend_from_slice(&self.buffer);
                self.buffer = bytes;
            } else {
                self.recycle(bytes);
            }
        }
        Ok(())
    }
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        let caught_up = if self.has_used_backlog { self.catch_up() } else { Ok(()) };
        if let Err(error) = caught_up.and_then(|()| self.fill_gaps()) {
            self.output.fail_later(error);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::sync::{Barrier, Mutex};

    use super::*;
    use crate::record::{Context, Lane, run_lanes};

    /// Writes what `fill` makes of each stretch's number.
    struct Writing<'a, F> {
        numbers: &'a Mutex<Range<u8>>,
        number: Option<u8>,
        outlet: Outlet<'a>,
        fill: &'a F,
    }

    impl<F: Fn(u8, &mut Outlet) -> Result<()>> Lane for Writing<'_, F> {
        fn claim(&mut self) -> Result<bool> {
            self.number = lock(self.numbers).next();
            Ok(self.number.is_some())
        }

        fn work(&mut self) -> Result<()> {
            (self.fill)(self.number.unwrap(), &mut self.outlet)
        }
    }

    fn write(output: &Output, threads: usize, stretches: u8, fill: impl Fn(u8, &mut Outlet) -> Result<()> + Sync) {
        let (numbers, fill) = (&Mutex::new(0..stretches), &fill);
        let lane = |turn| Box::new(Writing { numbers, number: None, outlet: Outlet::new(output, turn), fill }) as _;
        run_lanes(threads, &Context::default(), &lane).unwrap();
    }

    #[test]
    fn bytes_keep_the_order_of_their_stretches_whenever_those_end() {
        let batches = |number: u8| {
            let mut random = fastrand::Rng::with_seed(number.into());
            (0..random.u8(..4)).map(move |batch| vec![number * 4 + batch; 1 << random.u8(..23)])
        };
        for threads in [CROWD - 1, 2 * CROWD] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let output = Output::new("test", file.reopen().unwrap(), None).unwrap();
            write(&output, threads, 60, |number, outlet| {
                for batch in batches(number) {
                    outlet.buffer.extend_from_slice(&batch);
                    outlet.flush_if_full()?;
                }
                outlet.flush()
            });
            output.finish().unwrap();
            assert!(fs::read(&file).unwrap() == (0..60).flat_map(batches).collect::<Vec<_>>().concat());
        }
    }

    #[test]
    fn a_write_that_was_put_off_and_fails_keeps_the_output_from_finishing() {
        for threads in [CROWD - 1, CROWD] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let output = Output::new("read-only", File::open(&file).unwrap(), None).unwrap();
            let second_has_ended = Barrier::new(2);
            write(&output, threads, 2, |number, outlet| {
                outlet.buffer = vec![0; usize::from(number) * WORTH_WRITING];
                outlet.flush().inspect(|()| _ = second_has_ended.wait())
            });
            assert!(output.finish().unwrap_err().to_string().contains("read-only"));
        }
    }
}
