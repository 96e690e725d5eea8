//! A stable most-significant-digit radix sort of entries, which never looks at their keys.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::entry::Entry;

/// Up to this many entries are sorted by insertion.
const FEW: usize = 20;
const MAX_DIGIT_BITS: u32 = 15;

/// Working space for sorts, kept between them.
#[derive(Default)]
pub struct Radix {
    spare: Vec<Entry>,
    buckets: Vec<u32>,
    counts: Vec<u32>,
    /// Buckets whose prefixes are still to be sorted.
    pending: Vec<Range<usize>>,
}

impl Radix {
    #[inline(always)]
    pub fn sort(&mut self, entries: &mut [Entry]) {
        if entries.len() <= FEW { insertion_sort(entries) } else { self.sort_many(entries) }
    }

    #[inline(never)]
    fn sort_many(&mut self, entries: &mut [Entry]) {
        self.pending.push(0..entries.len());
        while let Some(range) = self.pending.pop() {
            let (start, bucket) = (range.start, &mut entries[range]);
            let differing = differing_bits(bucket);
            if differing == 0 {
                continue;
            }
            let bits = (bucket.len().ilog2() + 1).min(MAX_DIGIT_BITS);
            if let high @ 1.. = (differing >> 64) as u64 {
                let digit = Digit::new(high, bits);
                self.distribute(bucket, digit.values, |_, entry| digit.of((entry.bits() >> 64) as u64));
            } else {
                let digit = Digit::new(differing as u64, bits);
                self.distribute(bucket, digit.values, |_, entry| digit.of(entry.bits() as u64));
            }
            // Neighbouring small buckets share one insertion sort, which saves a branch for each.
            let (mut done, mut from) = (0, 0);
            for end in self.counts.iter().map(|&end| end as usize) {
                if end - from > FEW {
                    insertion_sort(&mut bucket[done..from]);
                    self.pending.push(start + from..start + end);
                    done = end;
                }
                from = end;
            }
            insertion_sort(&mut bucket[done..]);
        }
    }

    /// Orders `entries` stably by a number below `buckets`, and returns where each bucket ends.
    #[inline(always)]
    pub fn distribute(
        &mut self,
        entries: &mut [Entry],
        buckets: usize,
        bucket_of: impl Fn(usize, &Entry) -> usize,
    ) -> &[u32] {
        self.counts.clear();
        self.counts.resize(buckets, 0);
        if self.spare.len() < entries.len() {
            self.spare.resize(entries.len(), Entry::default());
            self.buckets.resize(entries.len(), 0);
        }
        let (counts, spare, buckets) = (&mut self.counts[..], &mut self.spare[..entries.len()], &mut self.buckets[..]);
        for (index, ((entry, copy), bucket)) in entries.iter().zip(&mut *spare).zip(&mut *buckets).enumerate() {
            (*copy, *bucket) = (*entry, bucket_of(index, entry) as u32);
            counts[*bucket as usize] += 1;
        }
        let mut start = 0;
        for count in counts.iter_mut() {
            start += std::mem::replace(count, start);
        }
        for (entry, &bucket) in spare.iter().zip(&*buckets) {
            let count = &mut counts[bucket as usize];
            let next = *count;
            *count = next + 1;
            entries[next as usize] = *entry;
        }
        counts
    }
}

/// Sorts entries none of which is far from its place. A move by one takes no branch.
#[inline(always)]
fn insertion_sort(entries: &mut [Entry]) {
    let Some(&(mut greatest)) = entries.first() else { return };
    for next in 1..entries.len() {
        let entry = entries[next];
        let lesser;
        (lesser, greatest) = select_unpredictable(entry < greatest, (entry, greatest), (greatest, entry));
        let mut hole = next - 1;
        while hole > 0 && entries[hole - 1] > lesser {
            entries[hole] = entries[hole - 1];
            hole -= 1;
        }
        entries[hole] = lesser;
    }
    entries[entries.len() - 1] = greatest;
}

fn differing_bits(entries: &[Entry]) -> u128 {
    entries.iter().fold(0, |bits, entry| bits | (entry.prefix() ^ entries[0].prefix()))
}

/// The leading bits in which prefixes differ, packed together. Text leaves gaps between them:
/// lower-case letters differ in five bits of each byte, and digits in four.
struct Digit {
    /// Each stretch of bits as a shift to the right and a mask.
    fields: [(u32, u64); 3],
    values: usize,
}

impl Digit {
    fn new(mut differing: u64, most_bits: u32) -> Self {
        let mut bits = 0;
        let stretches = [(); 3].map(|()| {
            let above = differing.leading_zeros().min(63);
            let width = (differing << above).leading_ones().min(most_bits - bits);
            let lowest = 64 - above - width;
            differing &= !u64::MAX.unbounded_shl(lowest);
            bits += width;
            (lowest, width, bits)
        });
        let fields = stretches.map(|(lowest, width, bits_so_far)| match width {
            0 => (0, 0),
            _ => (lowest - (bits - bits_so_far), ((1 << width) - 1) << (bits - bits_so_far)),
        });
        Self { fields, values: 1 << bits }
    }

    #[inline(always)]
    fn of(&self, prefix: u64) -> usize {
        self.fields.iter().fold(0, |digit, (shift, mask)| digit | prefix >> shift & mask) as usize
    }
}
