//! Lets a pipe fill up between our visits to it.
//!
//! A script reads and writes a few kilobytes at a time. Waking up for each would cost it, and us, a switch of tasks.

use std::thread;
use std::time::Duration;

const SHORTEST: Duration = Duration::from_micros(50);
const LONGEST: Duration = Duration::from_millis(4);

/// Aims at moving a quarter to a half of a pipe's capacity at each visit, so that the child never waits for us.
#[derive(Clone)]
pub struct Naps {
    capacity: usize,
    /// The bytes of this visit, and of all before it.
    moved: usize,
    moved_before: usize,
    length: Duration,
}

impl Naps {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, moved: 0, moved_before: 0, length: Duration::ZERO }
    }

    pub fn note(&mut self, moved: usize) {
        self.moved += moved;
    }

    /// Ends a visit, as the pipe takes or gives no more.
    pub fn take(&mut self) {
        thread::sleep(self.next());
    }

    fn next(&mut self) -> Duration {
        let moved = std::mem::take(&mut self.moved);
        self.moved_before += moved;
        // A short run is not to be delayed, and a silent child is simply waited for.
        if moved == 0 || self.moved_before <= 2 * self.capacity {
            return Duration::ZERO;
        }
        if moved < self.capacity / 4 {
            self.length = (self.length * 3 / 2).clamp(SHORTEST, LONGEST);
        } else if moved > self.capacity / 2 {
            self.length = Some(self.length / 2).filter(|&half| half >= SHORTEST).unwrap_or_default();
        }
        self.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn naps_follow_the_speed_of_the_child() {
        let mut naps = Naps::new(256 << 10);
        let mut after_visits = |bytes| (0..100).map(|_| (naps.note(bytes), naps.next()).1).last();
        assert_eq!(after_visits(100), Some(Duration::ZERO));
        assert_eq!(after_visits(8 << 10), Some(LONGEST));
        assert_eq!(after_visits(256 << 10), Some(Duration::ZERO));
    }
}
