//! The contract of an operation, and the vector that holds its state for each group.

use std::cell::RefCell;
use std::convert::identity;
use std::ops::Range;

use itertools::Itertools;

use super::lists::{ListUse, SortedRows};
use super::operation::{Operation, Operations};
use super::partial::{WordWriter, Words, damaged};
use super::reader::{Portion, ValueReader};
use super::subtotals::Subtotal;
use super::values::Values;
use super::{Aggregation, ops};
use crate::decimal::{Decimal, Plain, Uniform};
use crate::error::{Error, Result};
use crate::os::simd::prefetch;
use crate::record::Record;
use crate::shuffle::Shuffle;

/// Accumulators of more bytes than this are out of the cache.
pub const CACHED: usize = 512 << 10;
/// Those are asked for a few at a time, this many rows ahead. Some processors drop prefetches that come all at once.
const STEP: usize = 16;
pub const AHEAD: usize = 48;

/// What all groups of one operation share.
pub struct Settings<'a> {
    pub operation: &'a Operation,
    /// All of the command's operations, some of which may share this one's state.
    pub operations: &'a Operations,
    pub list_separator: &'a [u8],
    /// Sorts the values of a group that outgrows memory. A combiner has none, as it writes its table out instead.
    pub overflow: Option<Shuffle>,
    pub tally: RefCell<Option<ops::Tally>>,
    /// Once a shared state has given its first result: those of the other operations, the next one last.
    pub results: RefCell<Vec<Decimal>>,
}

/// How much of a state fitted in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Written {
    All,
    /// The rest stays for another line with the same key.
    Part,
}

/// One group's state for one operation. The default has seen nothing.
pub trait Accumulator: Default + Send {
    /// What [`add_subtotal`](Self::add_subtotal) needs, if that can stand for many calls of [`add`](Self::add).
    const SUBTOTAL: Option<Subtotal> = None;
    /// What [`add_list`](Self::add_list) does, if there is one.
    const LIST_USE: Option<ListUse> = None;

    /// Takes the value at `index`.
    fn add(&mut self, values: &Values, index: usize, settings: &Settings) -> Result<()>;

    /// A short cut for [`add`](Self::add), which may decline: takes a number if that is simple and needs no memory.
    fn add_plain(&mut self, _number: Plain) -> bool {
        false
    }

    /// The same, but it may be quicker by declining a number with other decimals than those so far.
    #[inline(always)]
    fn add_alike(&mut self, number: Plain) -> bool {
        self.add_plain(number)
    }

    fn add_subtotal(&mut self, _sum: &Decimal, _count: u64) {
        unreachable!("this operation has asked for no subtotals");
    }

    /// Takes many numbers. Some of the decimals of their `scale` may be padding.
    fn add_list(&mut self, _units: &[i32], _scale: u32, _: &Settings) -> Result<()> {
        unreachable!("this operation has asked for no lists");
    }

    /// Reads one step of a partial state, such as a count and a sum. It is called until the state is empty.
    fn merge(&mut self, state: &mut Words, settings: &Settings) -> Result<()>;

    /// Moves this state into `out`, as far as that has room.
    fn write_state(&mut self, out: &mut WordWriter) -> Result<Written>;

    /// Appends the result, and leaves this as new. A state that operations share is asked once for each, in order.
    fn finish(&mut self, out: &mut Vec<u8>, settings: &Settings) -> Result<()>;

    /// Bytes held beyond the value itself.
    fn heap_size(&self) -> usize;
}

/// An operation's accumulators, by group number. A virtual call here covers a whole batch.
pub trait Column: Send {
    fn resize(&mut self, groups: usize);
    fn prefetch(&self, groups: &[u32]);
    fn add(&mut self, groups: &[u32], values: &Values) -> Result<()>;
    fn subtotal(&self) -> Option<Subtotal>;
    fn add_subtotal(&mut self, group: usize, sum: &Decimal, count: u64);
    fn list_use(&self) -> Option<ListUse>;
    fn add_lists(&mut self, rows: &SortedRows, groups: Range<usize>) -> Result<()>;
    fn merge(&mut self, group: usize, state: Words) -> Result<()>;
    fn write_state(&mut self, group: usize, out: &mut WordWriter) -> Result<Written>;
    fn finish(&mut self, group: usize, out: &mut Vec<u8>) -> Result<()>;
    /// Gives `group` the number 0, and drops the others.
    fn keep_only(&mut self, group: usize);
    fn size(&self) -> usize;
}

struct Accumulators<'a, A> {
    groups: Vec<A>,
    heap_size: usize,
    settings: Settings<'a>,
}

pub fn column<'a, A: Accumulator + 'a>(settings: Settings<'a>) -> Box<dyn Column + 'a> {
    Box::new(Accumulators::<A> { groups: Vec::new(), heap_size: 0, settings })
}

/// Returns by how many bytes the accumulator has grown.
#[inline(always)]
fn add_one(accumulator: &mut impl Accumulator, values: &Values, index: usize, settings: &Settings) -> Result<usize> {
    let before = accumulator.heap_size();
    accumulator.add(values, index, settings)?;
    Ok(accumulator.heap_size().saturating_sub(before))
}

#[inline(always)]
fn fetch<A>(accumulators: &[A], groups: &[u32]) {
    if size_of_val(accumulators) > CACHED {
        groups.iter().for_each(|&group| prefetch(accumulators.as_ptr().wrapping_add(group as usize)));
    }
}

impl<A: Accumulator> Accumulators<'_, A> {
    /// Calls `add_rows` for all rows, and asks for their accumulators in good time.
    #[inline(always)]
    fn in_steps(&mut self, groups: &[u32], add_rows: impl Fn(&mut Self, Range<usize>) -> Result<()>) -> Result<()> {
        let step = if size_of_val(&self.groups[..]) <= CACHED { groups.len().max(1) } else { STEP };
        for start in (0..groups.len()).step_by(step) {
            fetch(&self.groups, &groups[groups.len().min(start + AHEAD)..groups.len().min(start + AHEAD + STEP)]);
            add_rows(self, start..groups.len().min(start + step))?;
        }
        Ok(())
    }

    /// Offers each of the `numbers` to a `short_cut` first.
    #[inline(always)]
    fn add_numbers<N: Copy>(
        &mut self,
        groups: &[u32],
        values: &Values,
        numbers: &[N],
        plain: impl Fn(N) -> Plain,
        short_cut: impl Fn(&mut A, Plain) -> bool,
    ) -> Result<()> {
        self.in_steps(
            groups,
            #[inline(always)]
            |Self { groups: accumulators, heap_size, settings }, Range { start: mut index, end }| loop {
                let accumulators = &mut accumulators[..];
                // This loop has no call in it, and so keeps everything in registers.
                let rest = groups[index..end].iter().zip(&numbers[index..]);
                index +=
                    rest.take_while(|&(&group, &it)| short_cut(&mut accumulators[group as usize], plain(it))).count();
                if index == end {
                    return Ok(());
                }
                let accumulator = &mut accumulators[groups[index] as usize];
                if !accumulator.add_plain(plain(numbers[index])) {
                    *heap_size += add_one(accumulator, values, index, settings)?;
                }
                index += 1;
            },
        )
    }
}

impl<A> Drop for Accumulators<'_, A> {
    /// Where no accumulator has ever held memory, a look at each would only miss the cache.
    fn drop(&mut self) {
        if self.heap_size == 0 {
            std::mem::take(&mut self.groups).into_iter().for_each(std::mem::forget);
        }
    }
}

impl<A: Accumulator> Column for Accumulators<'_, A> {
    fn resize(&mut self, groups: usize) {
        self.groups.resize_with(groups, A::default);
    }

    fn prefetch(&self, groups: &[u32]) {
        fetch(&self.groups, groups);
    }

    fn add(&mut self, groups: &[u32], values: &Values) -> Result<()> {
        self.prefetch(&groups[..groups.len().min(AHEAD)]);
        let plain = &values.plain[..];
        // A short cut never adds decimals, so it does not matter that a uniform column's may be only padding.
        if let Some(Uniform { ref units, scale }) = values.uniform {
            self.add_numbers(groups, values, units, |units| scale.padded(units), A::add_alike)
        } else if plain.is_empty() || values.moment(0).is_some() {
            self.in_steps(groups, |Self { groups: accumulators, heap_size, settings }, rows| {
                for index in rows {
                    *heap_size += add_one(&mut accumulators[groups[index] as usize], values, index, settings)?;
                }
                Ok(())
            })
        } else if plain.iter().take(32).map(|number| number.scale).all_equal() {
            self.add_numbers(groups, values, plain, identity, A::add_alike)
        } else {
            self.add_numbers(groups, values, plain, identity, A::add_plain)
        }
    }

    fn subtotal(&self) -> Option<Subtotal> {
        A::SUBTOTAL
    }

    fn add_subtotal(&mut self, group: usize, sum: &Decimal, count: u64) {
        self.groups[group].add_subtotal(sum, count);
        self.heap_size += self.groups[group].heap_size();
    }

    fn list_use(&self) -> Option<ListUse> {
        A::LIST_USE
    }

    fn add_lists(&mut self, rows: &SortedRows, groups: Range<usize>) -> Result<()> {
        for group in groups {
            let (accumulator, list) = (&mut self.groups[group], rows.of_group(group));
            if !list.is_empty() {
                let before = accumulator.heap_size();
                accumulator.add_list(list, rows.scale, &self.settings)?;
                self.heap_size += accumulator.heap_size().saturating_sub(before);
            }
        }
        Ok(())
    }

    fn merge(&mut self, group: usize, mut state: Words) -> Result<()> {
        let accumulator = &mut self.groups[group];
        let before = accumulator.heap_size();
        while !state.is_empty() {
            accumulator.merge(&mut state, &self.settings)?;
        }
        self.heap_size += accumulator.heap_size().saturating_sub(before);
        Ok(())
    }

    fn write_state(&mut self, group: usize, out: &mut WordWriter) -> Result<Written> {
        self.groups[group].write_state(out)
    }

    fn finish(&mut self, group: usize, out: &mut Vec<u8>) -> Result<()> {
        self.groups[group].finish(out, &self.settings)
    }

    fn keep_only(&mut self, group: usize) {
        self.groups.swap(0, group);
        self.groups.truncate(1);
    }

    fn size(&self) -> usize {
        size_of_val(&self.groups[..]) + self.heap_size
    }
}

/// The columns of all operations that keep a state.
pub struct Columns<'a>(pub Vec<Box<dyn Column + 'a>>);

impl<'a> Columns<'a> {
    pub fn new(aggregation: &'a Aggregation, overflow: Option<Shuffle>) -> Self {
        let Aggregation { operations, list_separator, .. } = aggregation;
        let settings = |operation| Settings {
            operation,
            operations,
            list_separator,
            overflow: overflow.clone(),
            tally: None.into(),
            results: Vec::new().into(),
        };
        Self(operations.holders().filter_map(|operation| ops::column_for(settings(operation))).collect())
    }

    pub fn resize(&mut self, groups: usize) {
        self.0.iter_mut().for_each(|column| column.resize(groups));
    }

    /// Adds to each column the values that there are for it.
    pub fn add<'v, 'r: 'v>(
        &mut self,
        groups: &[u32],
        values_of: impl Fn(usize) -> Option<&'v Values<'r>>,
    ) -> Result<()> {
        let mut columns = self.0.iter_mut().enumerate();
        columns.try_for_each(|(index, column)| values_of(index).map_or(Ok(()), |values| column.add(groups, values)))
    }

    /// Adds a `portion` of `records`, whose group numbers are `groups`.
    pub fn absorb(
        &mut self,
        reader: &ValueReader,
        portion: &Portion,
        records: &[Record],
        groups: &[u32],
    ) -> Result<()> {
        if let Portion::States(_) = portion {
            self.0.iter().for_each(|column| column.prefetch(groups));
        }
        match *portion {
            Portion::Values(_, values) => self.add(groups, |column| Some(reader.of_column(values, column))),
            Portion::States(ref range) => records[range.clone()].iter().zip(groups).try_for_each(|(record, &group)| {
                let states = reader.format.read(record.value).map_err(Error::Failed)?;
                let mut states = Words::each_of(&states);
                self.0
                    .iter_mut()
                    .try_for_each(|column| column.merge(group as usize, states.next().ok_or_else(damaged)?))
            }),
        }
    }
}
