//! `distinct`, `unique` and `mode`, by hashing while a group's values fit in memory.

use std::cmp::Reverse;

use itertools::Itertools;

use super::allocated;
use super::bag::Bag;
use crate::aggregate::column::{Accumulator, Settings, Written};
use crate::aggregate::operation::Function;
use crate::aggregate::partial::{Audience, LINE_SHARE, WordWriter, Words, write_count};
use crate::aggregate::values::Values;
use crate::decimal::Decimal;
use crate::error::Result;
use crate::os::simd::{append, compare};
use crate::record::BATCH;
use crate::record::key_table::KeyTable;

/// Stands for the length of an item that is long or counted. Its length and its count follow.
const LONG_FORM: u8 = u8::MAX;
/// Fewer bytes of items are quicker to sort than to hash.
const LEAST_HASHED: usize = 256;
/// Repeats are first removed from this many bytes.
const FIRST_TIDYING: usize = 8 << 10;
/// A group table cannot hold the keys of many more bytes.
const MOST_BYTES: usize = 64 << 20;

/// Its state is a count and a text, for each distinct text.
#[derive(Default)]
pub struct Texts {
    /// Each value's length, perhaps in the long form, and its bytes. A value may be here many times.
    items: Vec<u8>,
    /// The length of `items` at which repeats are next removed.
    next_tidying: usize,
    /// How much of `items` has gone into states.
    written: usize,
    /// The earlier values of a group that has outgrown memory.
    bag: Option<Box<Bag>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequence {
    /// Any, for a visitor that does not look at the counts.
    Uncounted,
    Any,
    ByBytes,
}

/// Each text with its count.
struct Items<'a>(&'a [u8]);

impl<'a> Iterator for Items<'a> {
    type Item = (&'a [u8], u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (&head, mut rest) = self.0.split_first()?;
        let (mut length, mut count) = (usize::from(head), 1);
        if head == LONG_FORM {
            let (long_length, long_count);
            (long_length, rest) = rest.split_first_chunk()?;
            (long_count, rest) = rest.split_first_chunk()?;
            (length, count) = (u32::from_le_bytes(*long_length) as usize, u64::from_le_bytes(*long_count));
        }
        let text;
        (text, self.0) = rest.split_at_checked(length)?;
        Some((text, count))
    }
}

#[inline(always)]
fn push_item(items: &mut Vec<u8>, text: &[u8], count: u64) {
    if count == 1 && text.len() < LONG_FORM.into() {
        items.push(text.len() as u8);
    } else {
        items.push(LONG_FORM);
        items.extend_from_slice(&(text.len() as u32).to_le_bytes());
        items.extend_from_slice(&count.to_le_bytes());
    }
    append(items, text);
}

/// The room in which repeats are found. It serves one group after another, as fresh memory is slow.
#[derive(Default)]
pub struct Tally {
    table: KeyTable,
    sums: Vec<u64>,
}

/// Gives `visit` each distinct text of `items` with the sum of its counts.
fn tally(items: &[u8], sequence: Sequence, Tally { table, sums }: &mut Tally, mut visit: impl FnMut(&[u8], u64)) {
    if !(LEAST_HASHED..=2 * MOST_BYTES).contains(&items.len()) {
        let sorted = Items(items).sorted_unstable_by(|a, b| compare(a.0, b.0));
        let merged = sorted.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1.saturating_add(b.1))) } else { Err((a, b)) });
        return merged.for_each(|(text, count)| visit(text, count));
    }
    table.clear_for(items.len() / 2);
    sums.clear();
    let mut items = Items(items);
    let (mut texts, mut counts, mut numbers) = ([&b""[..]; BATCH], [0; BATCH], [0; BATCH]);
    loop {
        let slots = texts.iter_mut().zip(&mut counts);
        let filled = slots.zip(&mut items).map(|((text, count), item)| (*text, *count) = item).count();
        if filled == 0 {
            break;
        }
        table.number(&texts[..filled], &mut numbers[..filled]);
        if sequence == Sequence::Uncounted {
            continue;
        }
        sums.resize(table.len(), 0);
        for (&number, count) in numbers[..filled].iter().zip(counts) {
            sums[number as usize] = sums[number as usize].saturating_add(count);
        }
    }
    let distinct = sums.iter().enumerate().map(|(number, &sum)| (table.key(number), sum));
    match sequence {
        Sequence::Uncounted => (0..table.len()).for_each(|number| visit(table.key(number), 1)),
        Sequence::Any => distinct.for_each(|(text, sum)| visit(text, sum)),
        Sequence::ByBytes => {
            distinct.sorted_unstable_by(|a, b| compare(a.0, b.0)).for_each(|(text, sum)| visit(text, sum))
        }
    }
}

impl Texts {
    fn remove_repeats(&mut self, sequence: Sequence) {
        let mut distinct = Vec::new();
        tally(&self.items, sequence, &mut Tally::default(), |text, count| push_item(&mut distinct, text, count));
        self.items.clone_from(&distinct);
    }

    #[inline(always)]
    fn limit_memory(&mut self, settings: &Settings) -> Result<()> {
        if self.items.len() < self.next_tidying.max(FIRST_TIDYING) { Ok(()) } else { self.tidy(settings) }
    }

    #[cold]
    fn tidy(&mut self, settings: &Settings) -> Result<()> {
        let before = self.items.len();
        self.remove_repeats(Sequence::Any);
        // Where that has gained little, it is left for a long time.
        let growth = if self.items.len() < before / 2 { 4 } else { 256 };
        self.next_tidying = self.items.len().saturating_mul(growth);
        if let Some(overflow) = &settings.overflow {
            let limit = MOST_BYTES.min(overflow.memory / 12);
            self.next_tidying = self.next_tidying.min(limit);
            if self.items.len() > limit / 2 {
                self.move_to_bag(settings)?;
            }
        }
        Ok(())
    }

    fn move_to_bag(&mut self, settings: &Settings) -> Result<()> {
        let bag = self.bag.get_or_insert_default();
        Items(&std::mem::take(&mut self.items)).try_for_each(|(text, count)| {
            bag.add(count, settings, |item| {
                append(item, text);
                Ok(())
            })
        })
    }

    /// Empties this into `visit`: each distinct text with its count.
    fn drain(&mut self, sequence: Sequence, settings: &Settings, visit: impl FnMut(&[u8], u64)) -> Result<()> {
        if self.bag.is_some() {
            self.move_to_bag(settings)?;
        }
        match std::mem::take(self) {
            Self { bag: Some(mut bag), .. } => bag.drain(visit)?,
            Self { items, .. } => tally(&items, sequence, settings.tally.borrow_mut().get_or_insert_default(), visit),
        }
        Ok(())
    }
}

impl Accumulator for Texts {
    #[inline(always)]
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()> {
        let text = values.texts[index];
        if !text.is_empty() {
            push_item(&mut self.items, text, 1);
        }
        self.limit_memory(settings)
    }

    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()> {
        if let Some(block) = state.block() {
            self.items.extend_from_slice(block);
        } else {
            let count = state.count()?;
            let mut text = Vec::new();
            state.text(&mut text)?;
            push_item(&mut self.items, &text, count);
        }
        self.limit_memory(settings)
    }

    /// Only a combiner writes states, and that has no bag.
    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written> {
        if out.audience == Audience::Anyone && self.written == 0 {
            self.remove_repeats(Sequence::ByBytes);
        }
        let unwritten = &self.items[self.written..];
        let mut items = Items(unwritten);
        if out.audience == Audience::Anyone {
            while out.has_room()
                && let Some((text, count)) = items.next()
            {
                out.count(count);
                out.text(text);
            }
        } else if !unwritten.is_empty() {
            while unwritten.len() - items.0.len() < LINE_SHARE && items.next().is_some() {}
            out.block(|block| block.extend_from_slice(&unwritten[..unwritten.len() - items.0.len()]));
        }
        if items.0.is_empty() {
            *self = Self::default();
            return Ok(Written::All);
        }
        self.written = self.items.len() - items.0.len();
        Ok(Written::Part)
    }

    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()> {
        let start = out.len();
        match settings.operation.function {
            Function::Distinct => {
                let mut distinct = 0;
                self.drain(Sequence::Uncounted, settings, |_, _| distinct += 1).map(|()| write_count(distinct, out))
            }
            Function::Unique => self.drain(Sequence::ByBytes, settings, |text, _| {
                if out.len() > start {
                    append(out, settings.list_separator);
                }
                append(out, text);
            }),
            _ => {
                // Of equally common values the least number wins, or else the first in byte order.
                let mut best = None;
                self.drain(Sequence::Any, settings, |text, count| {
                    if best.as_ref().is_none_or(|(most, _)| count >= *most) {
                        let rank = Some((count, Decimal::parse(text).ok().map(Reverse)));
                        if (&rank, &out[start..]) > (&best, text) {
                            best = rank;
                            out.truncate(start);
                            append(out, text);
                        }
                    }
                })
            }
        }
    }

    /// With room for the table that removes repeats.
    #[inline(always)]
    fn heap_size(&self) -> usize {
        4 * allocated(&self.items)
    }
}
