//! Counts records that repeat, such as the `word→1` of a mapper, so that each is sorted once.
//!
//! A record is a repeat if the last one with its key had the same short value. Records with one key thus keep their order.

use crate::os::simd::{first_16, prefetch};
use crate::record::key_table::KeyTable;
use crate::record::{BATCH, Record};

const LONGEST_VALUE: usize = 5;
const LONGEST_KEY: usize = 4 << 10;
/// After this many records, counting must have saved a quarter of them.
const TRIAL: usize = 16 << 10;
/// If it has not, this many are let by before it is tried again.
const PAUSE: usize = 64 * TRIAL;

/// Takes a record and how often it has come.
pub trait Take: FnMut(Record, usize) {}

impl<F: FnMut(Record, usize)> Take for F {}

#[derive(Default)]
pub struct Repeats {
    keys: KeyTable,
    /// For each key, the records that have not been given out yet.
    held: Vec<Held>,
    /// Since the trial began: the records that have come, and those that were repeats.
    seen: usize,
    saved: usize,
    pause: usize,
}

/// From the lowest byte: a value, its length, and a count in the top two.
#[derive(Clone, Copy, Default)]
struct Held(u64);

impl Held {
    const ONE: u64 = 1 << 48;

    /// With a count of zero.
    #[inline(always)]
    fn of(value: &[u8]) -> Self {
        Self(u128::from_le_bytes(first_16(value)) as u64 | (value.len() as u64) << (8 * LONGEST_VALUE))
    }

    fn give(self, key: &[u8], take: &mut impl Take) {
        if let count @ 1.. = self.0 / Self::ONE {
            let bytes = self.0.to_le_bytes();
            take(Record { key, value: &bytes[..usize::from(bytes[LONGEST_VALUE])] }, count as usize);
        }
    }
}

impl Repeats {
    /// The memory held, and that which the keys will take once they are given out.
    pub fn size(&self) -> usize {
        if self.is_empty() { 0 } else { 2 * self.keys.size() }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Counts the first of `records`, as far as that pays, and returns the others. If there are any, nothing is held.
    pub fn count<'r, 'a>(&mut self, mut records: &'r [Record<'a>], mut take: impl Take) -> &'r [Record<'a>] {
        while self.pause == 0 && !records.is_empty() {
            let batch = &records[..records.len().min(BATCH)];
            let is_in_vain = self.seen >= TRIAL && self.saved < self.seen / 4;
            let are_long = |record: &Record| record.value.len() > LONGEST_VALUE || record.key.len() > LONGEST_KEY;
            if is_in_vain || self.keys.is_full() || batch.iter().any(are_long) {
                self.give_all(&mut take);
                self.pause = PAUSE;
            } else {
                self.count_batch(batch, &mut take);
                records = &records[batch.len()..];
            }
        }
        self.pause = self.pause.saturating_sub(records.len());
        records
    }

    fn count_batch(&mut self, records: &[Record], take: &mut impl Take) {
        let numbers = &mut [0; BATCH][..records.len()];
        self.keys.number(records, numbers);
        let mut kept_apart = self.keys.len() - self.held.len();
        // A new key most likely has the value of the others.
        self.held.resize(self.keys.len(), Held::of(records[0].value));
        numbers.iter().for_each(|&number| prefetch(&raw const self.held[number as usize]));
        for (record, &number) in records.iter().zip(&*numbers) {
            let (held, new) = (&mut self.held[number as usize], Held::of(record.value));
            if held.0 % Held::ONE != new.0 || held.0 > u64::MAX - Held::ONE {
                kept_apart += usize::from(held.0 >= Held::ONE);
                std::mem::replace(held, new).give(record.key, take);
            }
            held.0 += Held::ONE;
        }
        self.seen += records.len();
        self.saved += records.len() - kept_apart;
    }

    pub fn give_all(&mut self, take: &mut impl Take) {
        if !self.is_empty() {
            self.held.iter().enumerate().for_each(|(number, held)| held.give(self.keys.key(number), take));
            self.keys.clear_for(self.held.len());
            self.held.clear();
        }
        // Small buffers never see a whole trial, so that goes on in the next.
        if self.seen >= TRIAL {
            (self.seen, self.saved) = (0, 0);
        }
    }
}
