//! Feeds a child in lockstep near the place where an earlier run of it crashed.
//!
//! A child gets its next few lines only once it has read the last ones. If it works line by line, the lines that it
//! has read last when it crashes are therefore the ones that it failed on.

use std::ops::Range;

use memchr::memchr;

/// How far ahead of its work a program may have read: more than a pipe and a usual input buffer hold together.
const FIRST_REACH: u64 = 512 << 10;
/// Each step takes a round trip to the child, so a run takes only this many, and the next run takes finer ones.
const STEPS: u64 = 256;

/// Which bytes of a child's input are given to it in steps, and how long a step is at least.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pace {
    slow: Range<u64>,
    step: u64,
}

impl Pace {
    /// The pace for the run after one that crashed when it had read `bytes_read`, and that went at `previous`.
    pub fn after_crash(bytes_read: u64, previous: Option<&Self>) -> Self {
        let reach = match previous {
            Some(previous) if (previous.slow.start..=previous.slow.end).contains(&bytes_read) => 2 * previous.step,
            _ => FIRST_REACH,
        };
        let slow = bytes_read.saturating_sub(reach)..bytes_read;
        Self { step: ((slow.end - slow.start) / STEPS).max(1), slow }
    }

    /// Whether the child must have read all `written` bytes before it gets more.
    pub fn waits_at(&self, written: u64) -> bool {
        (self.slow.start..=self.slow.end).contains(&written)
    }

    /// As much of `bytes` as may follow the `written` ones at once.
    pub fn next<'a>(&self, written: u64, bytes: &'a [u8]) -> &'a [u8] {
        let length = if written < self.slow.start {
            (self.slow.start - written) as usize
        } else if written < self.slow.end {
            let least = bytes.len().min(self.step as usize - 1);
            let lines = memchr(b'\n', &bytes[least..]).map_or(bytes.len(), |end| least + end + 1);
            lines.min((self.slow.end - written) as usize)
        } else {
            bytes.len()
        };
        &bytes[..length.min(bytes.len())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_retries_come_down_to_single_lines() {
        let first = Pace::after_crash(1 << 30, None);
        let second = Pace::after_crash((1 << 30) - 5000, Some(&first));
        let third = Pace::after_crash((1 << 30) - 6000, Some(&second));
        assert_eq!([first.step, second.step, third.step], [2048, 16, 1]);
        assert_eq!(third.next(third.slow.start - 2, b"a\nb\nc\n"), b"a\n");
        assert_eq!(third.next(third.slow.start, b"bb\nc\n"), b"bb\n");
        assert_eq!(second.next(second.slow.end - 2, b"b\nc\n"), b"b\n");
        assert_eq!(third.next(third.slow.end, b"b\nc\n"), b"b\nc\n");
    }
}
