//! The one sort kernel: a stable most-significant-digit radix sort of small index entries.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::frame::{self, Frame};
use crate::os::simd::{compare, first_16, prefetch};

/// Key bytes in an entry.
const PREFIX_BYTES: usize = 11;
/// Up to this many entries are sorted by insertion.
const FEW: usize = 20;
const MAX_DIGIT_BITS: u32 = 15;

/// Stands for one record. From the top: a prefix of its key, a byte that says how much of that is
/// real or that more follows, and a place by which its owner finds it. Places rise in input order,
/// so entries compare as their records do, as far as the prefix tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry(u128);

impl Entry {
    /// `key` is what follows the bytes that all keys of the sort share.
    #[inline(always)]
    pub fn new(key: &[u8], place: u32) -> Self {
        let tail = (key.len().min(PREFIX_BYTES + 1) as u64) << 32 | u64::from(place);
        Self(u128::from_be_bytes(first_16(key)) & !0 << 40 | u128::from(tail))
    }

    #[inline(always)]
    pub fn place(self) -> u32 {
        self.0 as u32
    }

    /// All but the place.
    #[inline(always)]
    fn prefix(self) -> u128 {
        self.0 & !0 << 32
    }

    fn key_goes_on(self) -> bool {
        usize::from((self.0 >> 32) as u8) > PREFIX_BYTES
    }
}

/// Working space for sorts, kept between them.
#[derive(Default)]
pub struct Radix {
    spare: Vec<Entry>,
    buckets: Vec<u32>,
    counts: Vec<u32>,
    /// Buckets whose prefixes are still to be sorted.
    pending: Vec<Range<usize>>,
    /// Entries whose prefixes tie, and the depth in their keys at which those prefixes end.
    tied: Vec<(Range<u32>, u32)>,
}

/// Finds the keys that entries stand for.
pub trait Keys {
    /// Starts with the entry's frame. Finding it reads nothing that is likely to be out of cache.
    fn frames_from(&self, entry: Entry) -> &[u8];

    #[inline(always)]
    fn frame(&self, entry: Entry) -> Frame<'_> {
        frame::read(self.frames_from(entry))
    }

    /// Asks for the start of the entry's frame, and for what lies `depth` bytes into its key.
    #[inline(always)]
    fn prefetch(&self, entry: Entry, depth: usize) {
        let address = self.frames_from(entry).as_ptr();
        prefetch(address);
        prefetch(address.wrapping_add(depth + 20));
    }
}

impl Radix {
    /// Sorts `entries`, whose prefixes start `depth` bytes into their keys.
    pub fn sort(&mut self, entries: &mut [Entry], depth: usize, keys: &(impl Keys + ?Sized)) {
        self.sort_prefixes(entries);
        self.list_ties(entries, 0, depth + PREFIX_BYTES);
        while let Some((range, depth)) = self.tied.pop() {
            // Most ties are of a few keys, all of which can be asked for in good time.
            if let Some((ahead, depth)) = self.tied.len().checked_sub(8).map(|index| &self.tied[index]) {
                for index in [ahead.start, ahead.start + 1, ahead.end - 2, ahead.end - 1] {
                    keys.prefetch(entries[index as usize], *depth as usize);
                }
            }
            let (tied, depth) = (&mut entries[range.start as usize..range.end as usize], depth as usize);
            if let [a, b] = tied {
                let is_after =
                    compare(&keys.frame(*a).record.key[depth..], &keys.frame(*b).record.key[depth..]).is_gt();
                (*a, *b) = select_unpredictable(is_after, (*b, *a), (*a, *b));
            } else {
                let depth = load_prefixes(tied, depth, keys);
                self.sort_prefixes(tied);
                self.list_ties(tied, range.start, depth + PREFIX_BYTES);
            }
        }
    }

    /// Notes where neighbours among `entries`, which start at `offset`, tie without their keys having ended.
    #[inline(always)]
    fn list_ties(&mut self, entries: &[Entry], offset: u32, depth: usize) {
        let (mut start, mut is_open) = (0, false);
        for base in (0..entries.len()).step_by(64) {
            // A mask of the entries that tie with the next leaves a branch for each tie, not for each entry.
            let pairs = entries[base..entries.len().min(base + 65)].array_windows();
            let ties =
                pairs.rfold(0, |mask, [a, b]| mask << 1 | u64::from((a.prefix() == b.prefix()) & a.key_goes_on()));
            let mut edges = ties ^ (ties << 1 | u64::from(is_open));
            while edges != 0 {
                let edge = offset + base as u32 + edges.trailing_zeros();
                if is_open {
                    self.tied.push((start..edge + 1, depth as u32));
                }
                (start, is_open, edges) = (edge, !is_open, edges & (edges - 1));
            }
        }
    }

    #[inline(always)]
    fn sort_prefixes(&mut self, entries: &mut [Entry]) {
        if entries.len() <= FEW { insertion_sort(entries) } else { self.sort_many_prefixes(entries) }
    }

    #[inline(never)]
    fn sort_many_prefixes(&mut self, entries: &mut [Entry]) {
        self.pending.push(0..entries.len());
        while let Some(range) = self.pending.pop() {
            let (start, bucket) = (range.start, &mut entries[range]);
            let differing = differing_bits(bucket);
            if differing == 0 {
                continue;
            }
            let bits = (bucket.len().ilog2() + 2).min(MAX_DIGIT_BITS);
            if let high @ 1.. = (differing >> 64) as u64 {
                let digit = Digit::new(high, bits);
                self.distribute(bucket, digit.values, |_, entry| digit.of((entry.0 >> 64) as u64));
            } else {
                let digit = Digit::new(differing as u64, bits);
                self.distribute(bucket, digit.values, |_, entry| digit.of(entry.0 as u64));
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

/// Gives entries whose keys agree up to `depth` their next prefixes, and returns where those start.
#[inline(always)]
fn load_prefixes(entries: &mut [Entry], depth: usize, keys: &(impl Keys + ?Sized)) -> usize {
    // What three keys share, the others nearly always do. The look is bounded, so it is cheap where they do not.
    let first = &keys.frame(entries[0]).record.key[depth..];
    let mut shared = &first[..if first.len() > PREFIX_BYTES { first.len().min(256 + 4 * depth) } else { 0 }];
    let narrow = |shared: &mut &[u8], entry: Entry| {
        *shared = &shared[..shared_length(shared, &keys.frame(entry).record.key[depth..])];
    };
    if !shared.is_empty() {
        [entries[entries.len() / 2], entries[entries.len() - 1]]
            .into_iter()
            .for_each(|entry| narrow(&mut shared, entry));
    }
    let mut index = 0;
    while let Some(&entry) = entries.get(index) {
        if let Some(&ahead) = entries.get(index + 16) {
            keys.prefetch(ahead, depth + shared.len());
        }
        let rest = &keys.frame(entry).record.key[depth..];
        if shared.len() > shared_length(shared, rest) {
            entries[index..].iter().for_each(|&entry| narrow(&mut shared, entry));
            index = 0;
            continue;
        }
        entries[index] = Entry::new(&rest[shared.len()..], entry.place());
        index += 1;
    }
    depth + shared.len()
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
    Entry(entries.iter().fold(0, |bits, entry| bits | (entry.0 ^ entries[0].0))).prefix()
}

/// How many leading bytes `a` and `b` have in common.
pub fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let length = a.len().min(b.len());
    for start in (0..length).step_by(16) {
        let differing = u128::from_le_bytes(first_16(&a[start..])) ^ u128::from_le_bytes(first_16(&b[start..]));
        if differing != 0 {
            return length.min(start + differing.trailing_zeros() as usize / 8);
        }
    }
    length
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::Record;

    proptest! {
        #[test]
        fn sorts_as_a_stable_comparison_sort_does(
            keys in prop::collection::vec("(x{6}|x{11}|x{40}|x{300})?[\0ab\u{ff}]{0,9}|[0-9]{1,3}", 0..300),
        ) {
            let mut arena = Vec::new();
            let mut entries: Vec<_> = keys.iter().map(|key| {
                let entry = Entry::new(key.as_bytes(), arena.len() as u32);
                frame::push(&mut arena, Record { key: key.as_bytes(), value: b"" });
                entry
            }).collect();
            let mut expected: Vec<_> = keys.iter().zip(entries.iter().map(|entry| entry.place())).collect();
            expected.sort();
            Radix::default().sort(&mut entries, 0, &arena[..]);
            prop_assert!(entries.iter().map(|entry| entry.place()).eq(expected.iter().map(|(_, place)| *place)));
        }
    }
}
