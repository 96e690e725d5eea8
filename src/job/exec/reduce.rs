//! A reduce attempt: its share of the sorted records, and the ways in which a reducer runs on that.

use std::collections::BTreeMap;
use std::sync::{Mutex, mpsc};
use std::thread;

use super::attempt::Attempt;
use super::record_file::RecordFile;
use super::slots::CopySlots;
use crate::error::{Result, both};
use crate::job::plan::{ReduceStrategy, Sharing, Sorting, Step};
use crate::os::simd::equal;
use crate::os::{lock, threads};
use crate::record::{
    Context, Counter, Discard, Forward, Record, Relay, Repeated, Sink, Source, Stage, Turn, counted, drain,
};
use crate::shuffle::Sorted;
use crate::shuffle::ranges::{Cutter, SortedRange};

/// With several ranges for each slot, no slot stays idle for long because one range is slow.
const MOST_RANGES_FOR_A_SLOT: u64 = 5;
/// A slot gets a further range only if each has this many records, beside which starting a script costs little.
const LEAST_RECORDS_IN_A_RANGE: u64 = 1_000_000;

/// Which of the sorted records each reducer gets.
pub struct Shares<'a> {
    pub sorted: &'a Sorted,
    sorting: &'a Sorting,
    /// Under `--total-order` there is one partition, and each reducer gets a range of it.
    ranges: Option<(Cutter<'a>, Vec<SortedRange>)>,
    /// The number of records for each reducer.
    pub loads: Vec<u64>,
}

impl<'a> Shares<'a> {
    pub fn new(sorted: &'a Sorted, sorting: &'a Sorting, reducers: usize, context: &Context) -> Result<Self> {
        if sorting.sharing == Sharing::ByHash {
            let loads = (0..reducers as u32).map(|partition| sorted.records(partition)).collect();
            return Ok(Self { sorted, sorting, ranges: None, loads });
        }
        let cutter = Cutter::new(sorted, 0, sorting.partitioning.partitioner(), reducers, context)?;
        let mut ranges: Vec<_> = cutter.cut(cutter.whole(), reducers, reducers, context).collect::<Result<_>>()?;
        ranges.resize(reducers, SortedRange::default());
        let loads = ranges.iter().map(SortedRange::records).collect();
        Ok(Self { sorted, sorting, ranges: Some((cutter, ranges)), loads })
    }

    /// Whether each reducer's share is the partition of its number.
    pub fn are_partitions(&self) -> bool {
        self.ranges.is_none()
    }

    /// The records of one reducer, for one thread to read.
    pub fn records(&self, reducer: usize, context: &Context) -> Box<dyn Source + 'a> {
        match &self.ranges {
            Some((cutter, ranges)) => Box::new(cutter.merge(&ranges[reducer], context)),
            None => Box::new(self.sorted.partition(reducer as u32).watched_by(context)),
        }
    }

    /// Into how many ranges a reducer's share is cut. It gets the slots in proportion to its load.
    fn ranges_for(&self, reducer: usize, slots: usize) -> usize {
        let (load, total) = (self.loads[reducer], self.loads.iter().sum::<u64>().max(1));
        let slots = (load * slots as u64).div_ceil(total).max(1);
        (slots * (load / slots / LEAST_RECORDS_IN_A_RANGE).clamp(1, MOST_RANGES_FOR_A_SLOT)) as usize
    }
}

impl Attempt<'_> {
    pub fn reduce(&self, shares: &Shares, slots: &CopySlots) -> Result<()> {
        let context = &self.context;
        self.write_part(Counter::ReduceOutputRecords, |make_sink| {
            let make_sink = |turn| Box::new(counted(make_sink(turn), Counter::ReduceOutputRecords, context)) as _;
            let reducer = match &self.job.plan.reduce {
                ReduceStrategy::None => return Ok(()),
                ReduceStrategy::InProcess(reduction) => return self.reduce_in_process(reduction, shares, &make_sink),
                ReduceStrategy::Streamed(reducer) | ReduceStrategy::Parallel(reducer) => reducer,
            };
            let mut part: Box<dyn Sink> = make_sink(Turn::default());
            // Whoever stands around the reducer expects to see its whole share.
            let is_parallel = matches!(self.job.plan.reduce, ReduceStrategy::Parallel(_)) && !self.is_interposed();
            if shares.loads[self.id.task] == 0 {
                // Hadoop starts a reducer that has no input, and throws away what it writes.
                let _slot = is_parallel.then(|| slots.take(context)).transpose()?;
                self.run_reducer(&*self.stage(reducer)?, &*shares.records(self.id.task, context), &mut Discard)?;
            } else if is_parallel {
                self.reduce_in_copies(reducer, shares, slots, &mut part)?;
            } else {
                self.run_reducer(&*self.stage(reducer)?, &*shares.records(self.id.task, context), &mut part)?;
            }
            part.finish()
        })
    }

    fn run_reducer(&self, reducer: &dyn Stage, records: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        let records = counted(records, Counter::ReduceInputRecords, &self.context);
        let groups = GroupCounter { context: &self.context, last_key: Mutex::default() };
        reducer.run(&Relay::new(&records, groups), output)
    }

    /// Runs a copy of `reducer` on each range of this attempt's share, and joins their outputs in order.
    /// Each copy merges its own range, and writes to a file of its own, so that none waits for another.
    fn reduce_in_copies(&self, reducer: &Step, shares: &Shares, slots: &CopySlots, part: &mut dyn Sink) -> Result<()> {
        let (task, context) = (self.id.task, &self.context);
        let most_copies = slots.for_an_attempt(self.threads);
        let count = shares.ranges_for(task, most_copies);
        let own_cutter;
        let (cutter, share) = match &shares.ranges {
            Some((cutter, ranges)) => (cutter, ranges[task].clone()),
            None => {
                let grouping = shares.sorting.partitioning.partitioner();
                own_cutter = Cutter::new(shares.sorted, task as u32, grouping, count, context)?;
                (&own_cutter, own_cutter.whole())
            }
        };
        // With the short ranges last, all copies end at about the same time.
        let ranges = Mutex::new(cutter.cut(share, count, 2 * most_copies, context).enumerate());
        let next_range = || lock(&ranges).next();

        let run_copy = |number: usize, range: SortedRange| {
            let _slot = slots.take(context)?;
            let folder = self.new_folder(&format!("work{number}"))?;
            let mut output = RecordFile::create(&self.scratch)?;
            let copy = self.stage_in(reducer, Some(&folder), number)?;
            self.run_reducer(&*copy, &cutter.merge(&range, context), &mut output)?;
            output.close()
        };
        thread::scope(|scope| {
            let (sender, outputs) = mpsc::channel();
            for _ in 0..most_copies.min(count) {
                let (sender, next_range, run_copy) = (sender.clone(), &next_range, &run_copy);
                threads::spawn_or_run(scope, move || {
                    while let Some((number, range)) = next_range() {
                        let output = range.and_then(|range| run_copy(number, range));
                        let _ = sender.send((number, output.inspect_err(|_| context.cancel())));
                    }
                });
            }
            drop(sender);
            join_in_order(outputs, part, context)
        })
    }
}

/// Writes numbered outputs to `part`, each as soon as those before it have come.
fn join_in_order(
    outputs: mpsc::Receiver<(usize, Result<RecordFile>)>,
    part: &mut dyn Sink,
    context: &Context,
) -> Result<()> {
    let (mut waiting, mut joined, mut outcome) = (BTreeMap::new(), 0, Ok(()));
    for (number, output) in outputs {
        outcome = both(outcome, output.map(|file| drop(waiting.insert(number, file))));
        while outcome.is_ok()
            && let Some(file) = waiting.remove(&joined)
        {
            outcome = file.read(context).and_then(|records| drain(&*records, part)).inspect_err(|_| context.cancel());
            joined += 1;
        }
    }
    outcome
}

/// Counts runs of equal keys.
struct GroupCounter<'a> {
    context: &'a Context,
    last_key: Mutex<Option<Vec<u8>>>,
}

impl GroupCounter<'_> {
    fn count(&self, records: &[Record]) {
        if let (Some(first), Some(last), mut last_key) = (records.first(), records.last(), lock(&self.last_key)) {
            let changes = records.array_windows().filter(|[a, b]| !equal(a.key, b.key)).count();
            let is_new = last_key.as_deref() != Some(first.key);
            self.context.count(Counter::ReduceInputGroups, changes + usize::from(is_new));
            last.key.clone_into(last_key.get_or_insert_default());
        }
    }
}

impl Forward for GroupCounter<'_> {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        self.count(records);
        sink.write(records)
    }

    fn write_repeated(&self, batch: Repeated, sink: &mut dyn Sink) -> Result<()> {
        self.count(batch.records);
        sink.write_repeated(batch)
    }
}
