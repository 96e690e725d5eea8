//! The one sort kernel. It orders entries by their prefixes, and then reads on in the keys that tie.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::entry::{Entry, PREFIX_BYTES};
use super::frame::{self, Frame};
use super::radix::Radix;
use crate::os::simd::{compare, first_16, prefetch};

/// Finds the keys that entries stand for.
pub trait Keys {
    /// Starts with the entry's frame. Finding it reads nothing that is likely to be out of cache.
    fn frames_from(&self, entry: Entry) -> &[u8];

    #[inline(always)]
    fn frame(&self, entry: Entry) -> Frame<'_> {
        frame::read(self.frames_from(entry))
    }

    /// Asks for the start of the entry's frame, and for the prefix that would start `depth` bytes into its key.
    #[inline(always)]
    fn prefetch(&self, entry: Entry, depth: usize) {
        let address = self.frames_from(entry).as_ptr();
        prefetch(address);
        prefetch(address.wrapping_add(depth + 20));
    }

    /// Asks for the entry's frame, or the start of a long one, where frames have about `length` bytes.
    #[inline(always)]
    fn prefetch_frame(&self, entry: Entry, length: usize) {
        let (address, length) = (self.frames_from(entry).as_ptr(), length.clamp(64, 512));
        let ask = |offset| prefetch(address.wrapping_add(offset));
        [0, length].into_iter().for_each(ask);
        (1..length.div_ceil(64)).for_each(|line| ask(64 * line));
    }
}

/// Working space for sorts, kept between them.
#[derive(Default)]
pub struct Kernel {
    pub radix: Radix,
    /// Entries whose prefixes tie, and the depth in their keys at which those prefixes end.
    tied: Vec<(Range<u32>, u32)>,
}

impl Kernel {
    /// Sorts `entries`, whose prefixes start `depth` bytes into their keys.
    pub fn sort(&mut self, entries: &mut [Entry], depth: usize, keys: &(impl Keys + ?Sized)) {
        self.radix.sort(entries);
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
                self.radix.sort(tied);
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
            // This happens once at most, as what remains is shared by all.
            entries[index..].iter().for_each(|&entry| narrow(&mut shared, entry));
            index = 0;
            continue;
        }
        entries[index] = Entry::new(&rest[shared.len()..], entry.place());
        index += 1;
    }
    depth + shared.len()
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::Record;

    proptest! {
        #[test]
        fn sorts_as_a_stable_comparison_sort_does(
            keys in prop::collection::vec("(x{6}|x{11}|x{40}|x{300})?[\0ab\u{ff}]{0,9}|y{30}(y{20}|[ay]{20})[ab]?|[0-9]{1,3}", 0..300),
        ) {
            let mut arena = Vec::new();
            let mut entries: Vec<_> = keys.iter().map(|key| {
                let entry = Entry::new(key.as_bytes(), arena.len() as u32);
                frame::push(&mut arena, Record { key: key.as_bytes(), value: b"" }, false);
                entry
            }).collect();
            let mut expected: Vec<_> = keys.iter().zip(entries.iter().map(|entry| entry.place())).collect();
            expected.sort();
            Kernel::default().sort(&mut entries, 0, &arena[..]);
            prop_assert!(entries.iter().map(|entry| entry.place()).eq(expected.iter().map(|(_, place)| *place)));
        }
    }
}
