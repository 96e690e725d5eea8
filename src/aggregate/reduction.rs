//! All that `mr-reduce` does between its input's records and its output's.

use std::sync::Arc;

use super::Aggregation;
use super::combine::BeforeSort;
use super::join::{Joiner, Widths};
use super::reduce::{Reducer, Stretches};
use super::top::Top;
use crate::error::Result;
use crate::key::Order;
use crate::os::limits;
use crate::record::text::Layout;
use crate::record::{Counter, MakeSink, Record, Sink, Source, Turn, counted, pump, tap};
use crate::shuffle::{Merge, Shuffle, Sorted, TieOrder};

#[derive(Clone, Debug)]
pub struct Reduction {
    pub aggregation: Aggregation,
    /// Equal keys are adjacent already, and their order is kept.
    pub grouped: bool,
    /// The order of the results where they are sorted, if it is not that of the keys' bytes.
    pub order: Option<Arc<dyn Order>>,
    pub top: Option<usize>,
}

impl Reduction {
    /// How a result is printed. A total's first result takes the key's place.
    pub fn layout(&self) -> Layout {
        let Aggregation { total, operations, separator, .. } = &self.aggregation;
        if *total && operations.len() == 1 { Layout::KeyOnly } else { Layout::Joined(separator.clone()) }
    }

    /// Writes the results for `source`, within the memory and threads of `shuffle`.
    pub fn run(&self, source: &dyn Source, shuffle: &Shuffle, output: &MakeSink) -> Result<()> {
        let source = &counted(source, Counter::ReduceInputRecords, &shuffle.context);
        if self.grouped {
            return self.reduce(source, Stretches::Consecutive, None, shuffle, output);
        }
        let Aggregation { operations, separator, .. } = &self.aggregation;
        let widths = Widths::default();
        let learning = tap(source, |records: &[Record]| {
            widths.learn(records, separator);
            Ok(())
        });
        let source: &dyn Source = if operations.is_join() { &learning } else { source };
        let mut sorted = self.sort(source, &Shuffle { order: self.order.clone(), ..shuffle.clone() })?;
        shuffle.context.evidence().verdict()?;
        self.reduce_sorted(sorted.spend(), Some(&widths), shuffle, output)
    }

    /// Checks the records of `source` and sorts them, combining them first where that saves work.
    /// Half the memory is left for group tables and, later, for large groups.
    pub fn sort(&self, source: &dyn Source, shuffle: &Shuffle) -> Result<Sorted> {
        let aggregation = &self.aggregation;
        let threads = limits::threads_with_tables(shuffle.threads);
        let half = Shuffle { memory: shuffle.memory / 2, threads, ..shuffle.clone() };
        let front = BeforeSort::new(aggregation, &half);
        let ties = if aggregation.operations.depend_on_order() { TieOrder::AsInInput } else { TieOrder::Any };
        half.sort_through(source, ties, &front)
    }

    /// Writes the results for one partition of what [`sort`](Self::sort) gave.
    pub fn finish(&self, sorted: &Sorted, partition: u32, shuffle: &Shuffle, output: &MakeSink) -> Result<()> {
        self.reduce_sorted(sorted.partition(partition), None, shuffle, output)
    }

    fn reduce_sorted(&self, merge: Merge, widths: Option<&Widths>, shuffle: &Shuffle, output: &MakeSink) -> Result<()> {
        let merge = merge.watched_by(&shuffle.context);
        if self.aggregation.total {
            self.reduce(&merge, Stretches::Consecutive, widths, shuffle, output)
        } else {
            self.reduce(&merge.whole_groups(), Stretches::OfWholeGroups, widths, shuffle, output)
        }
    }

    fn reduce(
        &self,
        source: &dyn Source,
        stretches: Stretches,
        widths: Option<&Widths>,
        shuffle: &Shuffle,
        output: &MakeSink,
    ) -> Result<()> {
        let aggregation = &self.aggregation;
        let context = &shuffle.context;
        let threads = if stretches == Stretches::Consecutive { 1 } else { shuffle.threads };
        // Each operation, or side of a join, may hold a large group on each thread.
        let memory = shuffle.memory / 2 / threads / aggregation.operations.len().max(2);
        let overflow = Shuffle::new(memory, 1, shuffle.scratch.clone(), context);
        let top = self.top.map(|count| Top::new(count, &aggregation.separator));
        pump(source, threads, context, |turn| {
            let results: Box<dyn Sink> = match &top {
                Some(top) => Box::new(top),
                None => output(turn),
            };
            match aggregation.operations.join() {
                Some(kind) => Box::new(Joiner::new(aggregation, kind, stretches, widths, overflow.clone(), results)),
                None => Box::new(Reducer::new(aggregation, stretches, overflow.clone(), results)),
            }
        })?;
        top.map_or(Ok(()), |top| top.write_to(&mut *output(Turn::default())))
    }
}
