//! How threads write to one [`Output`] in the order of their stretches, and seldom wait for each other.

use std::collections::VecDeque;

use super::output::Output;
use crate::error::Result;
use crate::os::lock;
use crate::record::Turn;

/// An outlet with this much is emptied if its turn has come.
const WORTH_WRITING: usize = 256 << 10;
/// An outlet with this much waits for its turn.
const FULL: usize = 4 << 20;
/// The memory that the buffers in a backlog may take.
const MOST_BACKLOG: usize = 6 << 20;

/// One thread's buffer in front of an [`Output`]. Its bytes are in the output once it has been flushed and dropped.
pub struct Outlet<'a> {
    pub buffer: Vec<u8>,
    output: &'a Output,
    turn: Turn,
    has_used_backlog: bool,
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

    fn take_up_to(&mut self, stretch: u64) -> Option<Vec<u8>> {
        self.waiting.pop_front_if(|(other, _)| *other <= stretch).map(|(_, bytes)| bytes)
    }
}

impl<'a> Outlet<'a> {
    pub fn new(output: &'a Output, turn: Turn) -> Self {
        Self { buffer: Vec::new(), output, turn, has_used_backlog: false }
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        // A thread whose turn has not come would have to wait, so it lets its buffer grow further first.
        let is_due = self.buffer.len() >= FULL || self.buffer.len() >= WORTH_WRITING && self.turn.has_come();
        if is_due { self.write_in_turn() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.output.check_open()?;
        if self.buffer.is_empty() {
            return Ok(());
        }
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
        self.output.write(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Waits for the turn, and writes all that comes before the buffer.
    fn catch_up(&self) -> Result<()> {
        self.turn.wait()?;
        let Some(backlog) = self.output.backlog() else { return Ok(()) };
        let next = || lock(backlog).take_up_to(self.turn.stretch());
        while let Some(mut bytes) = next() {
            self.output.write(&bytes)?;
            bytes.clear();
            lock(backlog).spare.push(bytes);
        }
        Ok(())
    }
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        if self.has_used_backlog
            && let Err(error) = self.catch_up()
        {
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
        numbers: &'a Mutex<std::ops::Range<u8>>,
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

    fn write(output: &Output, stretches: u8, fill: impl Fn(u8, &mut Outlet) -> Result<()> + Sync) {
        let (numbers, fill) = (&Mutex::new(0..stretches), &fill);
        let lane = |turn| Box::new(Writing { numbers, number: None, outlet: Outlet::new(output, turn), fill }) as _;
        run_lanes(4, &Context::default(), &lane).unwrap();
    }

    #[test]
    fn bytes_keep_the_order_of_their_stretches_whenever_those_end() {
        let batches = |number: u8| {
            let mut random = fastrand::Rng::with_seed(number.into());
            (0..random.u8(..4)).map(move |batch| vec![number * 4 + batch; 1 << random.u8(..23)])
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = Output::new("test", file.reopen().unwrap(), None).unwrap();
        write(&output, 60, |number, outlet| {
            for batch in batches(number) {
                outlet.buffer.extend_from_slice(&batch);
                outlet.flush_if_full()?;
            }
            outlet.flush()
        });
        output.finish().unwrap();
        assert!(fs::read(&file).unwrap() == (0..60).flat_map(batches).collect::<Vec<_>>().concat());
    }

    #[test]
    fn a_write_that_was_put_off_and_fails_keeps_the_output_from_finishing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = Output::new("read-only", File::open(&file).unwrap(), None).unwrap();
        let second_has_ended = Barrier::new(2);
        write(&output, 2, |number, outlet| {
            outlet.buffer = vec![0; usize::from(number) * WORTH_WRITING];
            outlet.flush().inspect(|()| _ = second_has_ended.wait())
        });
        assert!(output.finish().unwrap_err().to_string().contains("read-only"));
    }
}
