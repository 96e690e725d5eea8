//! Gives each distinct key a number, in the order first seen.
//!
//! Keys lie in that order too, so the common ones of a skewed input share a few cache lines.
//! A batch is looked up in passes, each of which prefetches for the next.

use std::hash::BuildHasher;
use std::hint::cold_path;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::{BATCH, Record};
use crate::os::release;
use crate::os::simd::{first_16, matches_4, prefetch, widest};

/// A key of up to 15 bytes, padded, with its length in the last byte. For a longer one: its place
/// in the arena in the first word, and its hash under [`LONG`] in the second.
type Packed = [u8; 16];

/// The number of no group.
pub const ABSENT: u32 = u32::MAX;

/// A table of fewer keys stays in the second-level cache.
const CACHED_KEYS: usize = 1 << 12;

/// A long key is asked for while one this many before it is compared.
const KEYS_AHEAD: usize = 12;

const LONG: u64 = 0xff << 56;
/// Equal to no key; what an empty slot leads to, and what a forgotten key becomes.
const NO_KEY: Packed = [0x80; 16];

/// The bits of a slot that hold an index into the keys. The others repeat the top of the key's
/// hash, which spares most looks at keys that only share a neighbourhood.
const INDEX: u32 = (1 << 26) - 1;

/// Slots that are searched at once. They are filled in order, and zero while empty.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
struct Bucket([u32; 4]);

impl Bucket {
    /// A mask of the slots that may lead to a key with this hash.
    #[inline(always)]
    fn candidates(&self, hash: u32) -> u32 {
        matches_4(self.0, !INDEX, hash)
    }

    /// The index in the first such slot, or else in any.
    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.0[(self.candidates(hash) | 8).trailing_zeros() as usize] & INDEX
    }

    #[inline(always)]
    fn first_empty(&self) -> Option<usize> {
        matches_4(self.0, u32::MAX, 0).lowest_one().map(|slot| slot as usize)
    }
}

fn words(packed: Packed) -> (u64, u64) {
    let both = u128::from_le_bytes(packed);
    (both as u64, (both >> 64) as u64)
}

fn from_words(first: u64, second: u64) -> Packed {
    (u128::from(second) << 64 | u128::from(first)).to_le_bytes()
}

#[derive(Clone, Copy, Debug)]
struct Seeds([u64; 3]);

impl Seeds {
    /// The hash of a packed key's words.
    #[inline(always)]
    fn hash(self, first: u64, second: u64) -> u32 {
        let product = u128::from(first ^ self.0[0]) * u128::from(second ^ self.0[1]);
        ((product as u64 ^ (product >> 64) as u64).wrapping_mul(self.0[2]) >> 32) as u32
    }
}

/// Some records of a batch, listed without a branch.
struct Indices {
    indices: [u16; BATCH],
    count: usize,
}

impl Default for Indices {
    fn default() -> Self {
        Self { indices: [0; BATCH], count: 0 }
    }
}

impl Indices {
    #[inline(always)]
    fn push_if(&mut self, wanted: bool, index: usize) {
        self.indices[self.count % BATCH] = index as u16;
        self.count += usize::from(wanted);
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.indices[..self.count].iter().map(|&index| usize::from(index))
    }
}

/// A record, or a key alone.
pub trait Keyed {
    fn key(&self) -> &[u8];
}

impl Keyed for Record<'_> {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        self.key
    }
}

impl Keyed for &[u8] {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        self
    }
}

/// The keys of a batch that a quick look has not found, and what it has worked out for them.
struct Unsettled {
    indices: Indices,
    packed: [Packed; BATCH],
    hashes: [u32; BATCH],
}

impl Default for Unsettled {
    fn default() -> Self {
        Self { indices: Indices::default(), packed: [[0; 16]; BATCH], hashes: [0; BATCH] }
    }
}

#[derive(Debug)]
pub struct KeyTable {
    /// By hash; a key that finds one full goes on to the next. The length is a power of two.
    buckets: Vec<Bucket>,
    /// [`NO_KEY`], then each group's key.
    keys: Vec<Packed>,
    arena: Vec<u8>,
    hasher: RandomState,
    seeds: Seeds,
}

impl Default for KeyTable {
    fn default() -> Self {
        let hasher = RandomState::default();
        let seeds = Seeds([1u8, 2, 3].map(|index| hasher.hash_one(index) | 1));
        Self { buckets: vec![Bucket::default(); 256], keys: vec![NO_KEY], arena: Vec::new(), hasher, seeds }
    }
}

impl KeyTable {
    pub fn len(&self) -> usize {
        self.keys.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory held, allowing for the slots that a key may have just after they grow.
    pub fn size(&self) -> usize {
        let slots = if self.has_long_keys() { 12 } else { 8 };
        (size_of::<Packed>() + slots * size_of::<u32>()) * self.keys.len() + self.arena.len()
    }

    #[inline(always)]
    pub fn key(&self, group: usize) -> &[u8] {
        let packed = &self.keys[group + 1];
        match words(*packed) {
            (place, LONG..) => &self.arena[place as u32 as usize..][..(place >> 32) as usize],
            _ => &packed[..usize::from(packed[15])],
        }
    }

    /// Drops the keys of `groups`, all before which are dropped already. No key is added from here on.
    pub fn forget(&mut self, groups: Range<usize>) {
        let keys = &mut self.keys[1..][groups];
        if let Some((place, _)) = keys.iter().map(|&packed| words(packed)).rfind(|&(_, second)| second >= LONG) {
            release(&mut self.arena[..place as u32 as usize]);
        }
        keys.fill(NO_KEY);
    }

    /// Forgets all keys. It keeps its memory, unless that is far too much for this many new ones.
    pub fn clear_for(&mut self, most_keys: usize) {
        if self.buckets.len() > 256 + 4 * most_keys {
            *self = Self::default();
        }
        self.buckets.fill(Bucket::default());
        self.keys.truncate(1);
        self.arena.clear();
    }

    /// Whether the next batch of keys might find no room.
    pub fn is_full(&self) -> bool {
        self.len() > INDEX as usize - 2 * BATCH || self.arena.len() > 1 << 30
    }

    fn has_long_keys(&self) -> bool {
        self.arena.len() > 4 * self.len()
    }

    /// Finds or assigns the number of each key. The table must not be [full](Self::is_full).
    pub fn number(&mut self, records: &[impl Keyed], groups: &mut [u32]) {
        let mut unsettled = Unsettled::default();
        for (records, groups) in records.chunks(BATCH).zip(groups.chunks_mut(BATCH)) {
            // A small table is kept so empty that a key is nearly always in its first bucket.
            // A longer search costs most where keys are long, as each look at one misses the cache twice.
            let slots_for_each = match self.len() {
                ..CACHED_KEYS => 8,
                _ if self.has_long_keys() => 3,
                _ => 2,
            };
            if slots_for_each * self.keys.len() + 3 * records.len() > 4 * self.buckets.len() {
                self.grow();
            }
            self.look_up(records, groups, &mut unsettled);
            for index in unsettled.indices.iter() {
                let (key, packed, hash) = (records[index].key(), unsettled.packed[index], unsettled.hashes[index]);
                groups[index] =
                    self.probe(key, packed, hash).unwrap_or_else(|slot| self.insert(slot, key, packed, hash));
            }
        }
    }

    /// The same, but a key that is not here gets [`ABSENT`].
    pub fn find(&self, records: &[impl Keyed], groups: &mut [u32]) {
        let mut unsettled = Unsettled::default();
        for (records, groups) in records.chunks(BATCH).zip(groups.chunks_mut(BATCH)) {
            self.look_up(records, groups, &mut unsettled);
            for index in unsettled.indices.iter() {
                let found = self.probe(records[index].key(), unsettled.packed[index], unsettled.hashes[index]);
                groups[index] = found.unwrap_or(ABSENT);
            }
        }
    }

    pub fn find_one(&self, key: &[u8]) -> Option<u32> {
        let (first, second) = self.pack(key);
        self.probe(key, from_words(first, second), self.seeds.hash(first, second)).ok()
    }

    /// Gives most keys their numbers, and lists the others.
    #[inline(always)]
    fn look_up(&self, records: &[impl Keyed], groups: &mut [u32], unsettled: &mut Unsettled) {
        unsettled.indices.count = 0;
        widest(
            #[inline(always)]
            |_| match self.len() {
                ..CACHED_KEYS => self.look_up_each(records, groups, unsettled),
                _ => self.look_up_in_passes(records, groups, unsettled),
            },
        );
    }

    /// For a table that is in the cache, where passes would only add work.
    #[inline(always)]
    fn look_up_each(&self, records: &[impl Keyed], groups: &mut [u32], unsettled: &mut Unsettled) {
        let (bucket_of, keys, seeds) = (self.first_bucket(), &self.keys[..], self.seeds);
        for (index, (record, group)) in records.iter().zip(groups).enumerate() {
            let (first, second) = self.pack(record.key());
            let hash = seeds.hash(first, second);
            let found = bucket_of(hash).guess(hash);
            *group = found.wrapping_sub(1);
            if words(keys[found as usize]) != (first, second) {
                cold_path();
                unsettled.indices.push_if(true, index);
                unsettled.packed[index] = from_words(first, second);
                unsettled.hashes[index] = hash;
            }
        }
    }

    #[inline(always)]
    fn look_up_in_passes(&self, records: &[impl Keyed], groups: &mut [u32], unsettled: &mut Unsettled) {
        let Unsettled { indices: unlikely, packed, hashes } = unsettled;
        let (bucket_of, keys, seeds) = (self.first_bucket(), &self.keys[..], self.seeds);
        for ((record, packed), hash) in records.iter().zip(&mut *packed).zip(&mut *hashes) {
            let (first, second) = self.pack(record.key());
            *packed = from_words(first, second);
            *hash = seeds.hash(first, second);
            prefetch(bucket_of(*hash));
        }
        for (group, &hash) in groups.iter_mut().zip(&*hashes) {
            *group = bucket_of(hash).guess(hash);
            prefetch(keys.as_ptr().wrapping_add(*group as usize));
        }
        // Most keys are short and have been guessed. The others are listed without a branch.
        let mut missed = Indices::default();
        for (index, (group, packed)) in groups.iter_mut().zip(&*packed).enumerate() {
            missed.push_if(keys[*group as usize] != *packed, index);
            *group = group.wrapping_sub(1);
        }
        // A long key whose hash is there is all but found. Keeping those apart makes each loop's branches predictable.
        let mut likely = Indices::default();
        for index in missed.iter() {
            let second = words(keys[groups[index].wrapping_add(1) as usize]).1;
            let is_likely = (second >= LONG) & (second == words(packed[index]).1);
            likely.push_if(is_likely, index);
            unlikely.push_if(!is_likely, index);
        }
        let ask_for = |index: usize| {
            let key = self.key(groups[index] as usize);
            [0, key.len() / 2, key.len() - 1]
                .into_iter()
                .for_each(|offset| prefetch(key.as_ptr().wrapping_add(offset)));
        };
        let mut ahead = likely.iter();
        ahead.by_ref().take(KEYS_AHEAD).for_each(ask_for);
        for index in likely.iter() {
            if let Some(later) = ahead.next() {
                ask_for(later);
            }
            if self.key(groups[index] as usize) != records[index].key() {
                unlikely.push_if(true, index);
            }
        }
    }

    /// Whether `key` is the one at `index`.
    #[inline(always)]
    fn holds(&self, index: u32, key: &[u8], packed: Packed) -> bool {
        let known = self.keys[index as usize];
        let second = words(packed).1;
        if second < LONG { known == packed } else { words(known).1 == second && self.key(index as usize - 1) == key }
    }

    /// The words of `key` packed; for a long key, with no place yet.
    #[inline(always)]
    fn pack(&self, key: &[u8]) -> (u64, u64) {
        if key.len() > 15 {
            // This keeps the registers for short keys, and costs little beside hashing a long one.
            cold_path();
            return (0, self.hasher.hash_one(key) | LONG);
        }
        let (first, second) = words(first_16(key));
        (first, second | (key.len() as u64) << 56)
    }

    /// Finds the first bucket for a hash, with nothing to load or check in a loop.
    #[inline(always)]
    fn first_bucket<'a>(&'a self) -> impl Fn(u32) -> &'a Bucket {
        let mask = self.buckets.len() - 1;
        let buckets = &self.buckets[..=mask];
        move |hash| &buckets[hash as usize & mask]
    }

    /// The number of `key`, or else the bucket and the empty slot where it belongs.
    #[inline(always)]
    fn probe(&self, key: &[u8], packed: Packed, hash: u32) -> Result<u32, (usize, usize)> {
        let mut place = hash as usize;
        loop {
            place &= self.buckets.len() - 1;
            let bucket = &self.buckets[place];
            let mut candidates = bucket.candidates(hash);
            while let Some(slot) = candidates.lowest_one() {
                let index = bucket.0[slot as usize % 4] & INDEX;
                if self.holds(index, key, packed) {
                    return Ok(index - 1);
                }
                candidates &= candidates - 1;
            }
            if let Some(slot) = bucket.first_empty() {
                return Err((place, slot));
            }
            place += 1;
        }
    }

    #[inline(always)]
    fn insert(&mut self, (bucket, slot): (usize, usize), key: &[u8], mut packed: Packed, hash: u32) -> u32 {
        let second = words(packed).1;
        if second >= LONG {
            packed = from_words((key.len() as u64) << 32 | self.arena.len() as u64, second);
            self.arena.extend_from_slice(key);
        }
        self.buckets[bucket].0[slot] = hash & !INDEX | self.keys.len() as u32;
        self.keys.push(packed);
        self.len() as u32 - 1
    }

    /// Earlier keys are placed first, so the common ones stay in their first buckets.
    fn grow(&mut self) {
        let most_to_quadruple = if self.has_long_keys() { 1 << 18 } else { 1 << 15 };
        let length = self.buckets.len() * if self.buckets.len() <= most_to_quadruple { 4 } else { 2 };
        self.buckets = Vec::new();
        // Fresh pages that are read before they are written fault twice, and stop the other cores.
        self.buckets.resize(length, Bucket::default());
        for (chunk, keys) in self.keys[1..].chunks(BATCH).enumerate() {
            let mut hashes = [0; BATCH];
            for (hash, &packed) in hashes.iter_mut().zip(keys) {
                let (first, second) = words(packed);
                *hash = self.seeds.hash(if second < LONG { first } else { 0 }, second);
                prefetch(self.buckets.as_ptr().wrapping_add(*hash as usize & (length - 1)));
            }
            for (index, &hash) in hashes[..keys.len()].iter().enumerate() {
                for place in hash as usize.. {
                    let bucket = &mut self.buckets[place & (length - 1)];
                    if let Some(slot) = bucket.first_empty() {
                        bucket.0[slot] = hash & !INDEX | (chunk * BATCH + index + 1) as u32;
                        break;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(12))]

        #[test]
        fn keys_are_numbered_as_first_seen(keys in prop::collection::vec("(.{13})?[\0ab]{0,6}|x{14,17}[0-9]?", 0..2000), filler in prop::sample::select(vec![0, CACHED_KEYS - 100])) {
            let keys = (0..filler).map(|index| format!("filler {index}")).chain(keys).collect_vec();
            let mut table = KeyTable::default();
            let distinct = keys.iter().unique().collect_vec();
            for keys in keys.chunks(BATCH) {
                let records = keys.iter().map(|key| Record { key: key.as_bytes(), value: b"" }).collect_vec();
                let mut groups = vec![0; keys.len()];
                table.number(&records, &mut groups);
                for (key, group) in keys.iter().zip(groups) {
                    prop_assert_eq!(distinct[group as usize], key);
                    prop_assert_eq!(table.key(group as usize), key.as_bytes());
                }
            }
            let forgotten = distinct.len() / 2;
            table.forget(0..forgotten);
            for (group, key) in distinct.iter().enumerate() {
                let unknown = format!("{key}\n");
                let mut found = [0; 2];
                table.find(&[key, &unknown].map(|key| Record { key: key.as_bytes(), value: b"" }), &mut found);
                prop_assert_eq!(found, [if group < forgotten { ABSENT } else { group as u32 }, ABSENT]);
            }
        }
    }
}
