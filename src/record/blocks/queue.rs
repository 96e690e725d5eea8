//! Lets threads do something in the order in which they have joined a queue.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use crate::os::lock;

#[derive(Clone, Default)]
pub struct Queue(Arc<Mutex<Places>>);

#[derive(Default)]
struct Places {
    next: u64,
    /// The places that are taken, each with its thread once that waits.
    taken: BTreeMap<u64, Option<Thread>>,
}

/// A place in a [`Queue`]. Dropping it gives that up, so that not even a panic leaves others waiting.
pub struct Ticket {
    queue: Queue,
    number: u64,
}

impl Queue {
    pub fn join(&self) -> Ticket {
        let mut places = lock(&self.0);
        let number = places.next;
        places.next += 1;
        places.taken.insert(number, None);
        Ticket { queue: self.clone(), number }
    }
}

impl Ticket {
    /// Returns once every earlier ticket has been dropped.
    pub fn wait(&self) {
        loop {
            let mut places = lock(&self.queue.0);
            if places.taken.keys().next() == Some(&self.number) {
                return;
            }
            places.taken.insert(self.number, Some(thread::current()));
            drop(places);
            thread::park();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut places = lock(&self.queue.0);
        places.taken.remove(&self.number);
        if let Some(Some(first)) = places.taken.values().next() {
            first.unpark();
        }
    }
}
