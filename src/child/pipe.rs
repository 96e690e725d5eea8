//! Pipes that stop waiting once a child's run is over, whoever still holds their other end.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use rustix::io::{ioctl_fionbio, ioctl_fionread};

use super::Pace;
use super::nap::Naps;
use crate::error::Error;
use crate::io::codec::Encoder;
use crate::os::pipe::{self, PollFlags};
use crate::record::Context;

/// Room for whole blocks, yet little enough that a slow reader still shows its progress.
pub const PIPE_CAPACITY: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    Failed,
}

/// What the pipes of one child share.
#[derive(Clone)]
pub struct SharedByPipes {
    context: Context,
    ending: Arc<OnceLock<Ending>>,
    dropped_input: Arc<AtomicBool>,
    pace: Option<Pace>,
    /// The bytes that have gone into the child's input.
    written: Arc<AtomicU64>,
}

impl SharedByPipes {
    pub fn new(context: &Context, pace: Option<Pace>) -> Self {
        let (ending, dropped_input, written) = Default::default();
        Self { context: context.clone(), ending, dropped_input, pace, written }
    }

    /// Only the first ending counts.
    pub fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
    }

    /// Whether the child went away before all of its input was written.
    pub fn dropped_input(&self) -> bool {
        self.dropped_input.load(Ordering::Relaxed)
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.get().copied().or(self.context.is_cancelled().then_some(Ending::Failed))
    }

    pub fn pipe(&self, end: impl Into<OwnedFd>, capacity: usize) -> io::Result<Pipe> {
        let file = File::from(end.into());
        ioctl_fionbio(&file, true)?;
        pipe::enlarge(&file, capacity);
        Ok(Pipe { naps: Naps::new(pipe::capacity(&file)), file: Arc::new(file), watch: self.clone(), left: None })
    }
}

/// Our end of a pipe. Every byte that moves counts as progress.
#[derive(Clone)]
pub struct Pipe {
    file: Arc<File>,
    watch: SharedByPipes,
    naps: Naps,
    /// Once the run is over, how much of what had been written by then is still to be read.
    left: Option<usize>,
}

impl Pipe {
    fn moved(&mut self, count: usize) -> usize {
        let _ = self.watch.context.tick();
        self.naps.note(count);
        count
    }

    fn wait(&mut self, event: PollFlags) -> io::Result<()> {
        self.naps.take();
        pipe::wait(&self.file, event).map(drop)
    }

    fn written(&self) -> u64 {
        self.watch.written.load(Ordering::Relaxed)
    }

    /// A system that does not tell this at the writing end says 0, which only makes the lockstep less exact.
    fn unread(&self) -> u64 {
        ioctl_fionread(&self.file).unwrap_or(0)
    }

    /// Waits for the child to read what it has been given. No event tells when it has.
    fn wait_until_read(&self) {
        let mut pause = Duration::from_micros(20);
        while self.unread() > 0 && self.watch.ending().is_none() {
            thread::sleep(pause);
            pause = (pause * 3 / 2).min(pipe::PATIENCE);
        }
    }

    /// Ends the child's input, and returns the most that it has read or still can.
    pub fn close(self) -> u64 {
        let reads_on = self.watch.ending().is_none() && !self.watch.dropped_input();
        self.written().saturating_sub(if reads_on { 0 } else { self.unread() })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let ending = self.watch.ending();
            if ending.is_some() && self.left.is_none() {
                self.left = Some(ioctl_fionread(&self.file)? as usize);
            }
            match (self.left, ending) {
                (Some(0), Some(Ending::Failed)) => return Err(io::Error::other(Error::Cancelled)),
                (Some(0), _) => return Ok(0),
                _ => {}
            }
            match self.file.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(PollFlags::IN)?,
                count => {
                    let count = count?;
                    self.left = self.left.map(|left| left.saturating_sub(count));
                    return Ok(self.moved(count));
                }
            }
        }
    }
}

impl Write for Pipe {
    /// What a child no longer reads is dropped: its exit status alone decides whether it failed.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let pace = self.watch.pace.as_ref();
        if pace.is_some_and(|pace| pace.waits_at(self.written())) {
            self.wait_until_read();
        }
        let step = pace.map_or(bytes, |pace| pace.next(self.written(), bytes));
        loop {
            match self.watch.ending() {
                Some(Ending::Failed) => return Err(io::Error::other(Error::Cancelled)),
                Some(Ending::Succeeded) => break,
                None => {}
            }
            match self.file.write(step) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(PollFlags::OUT)?,
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                count => {
                    let count = count?;
                    self.watch.written.fetch_add(count as u64, Ordering::Relaxed);
                    return Ok(self.moved(count));
                }
            }
        }
        self.watch.dropped_input.store(true, Ordering::Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder for Pipe {
    fn finish(self: Box<Self>) -> io::Result<()> {
        // Once the pipe is closed, nothing shows how much of it the child has read.
        if self.watch.pace.is_some() {
            self.wait_until_read();
        }
        Ok(())
    }
}
