//! An attempt's work where its steps are this toolkit's own stages; see `plan/strategy.rs`.

use itertools::Itertools;

use super::attempt::Attempt;
use super::reduce::Shares;
use crate::aggregate::{Aggregation, Reduction};
use crate::error::{About, Result};
use crate::io::input::Input;
use crate::job::input::{FileRange, Split};
use crate::job::plan::{ReduceStrategy, Sorting};
use crate::map::{Mapper, Start};
use crate::record::{Context, Counter, MakeSink, Sink, Source, Stage, drain};
use crate::shuffle::{Shuffle, Sorted};

impl Attempt<'_> {
    /// Maps every split in one pass, for [`MapStrategy::OnePass`](crate::job::plan::MapStrategy::OnePass).
    pub fn map_all(&self, mapper: &Mapper, sorting: &Sorting) -> Result<Sorted> {
        let Self { job, context, .. } = self;
        let firsts = job
            .plan
            .splits
            .iter()
            .sorted_by_key(|split| split.rank)
            .map(|split| &split.pieces[0])
            .filter(|piece| piece.start == 0);
        let inputs = firsts.map(|first| self.input_of(&FileRange::whole(&first.file))).try_collect()?;
        let records = mapper.source(inputs, Start::Top, context);
        let source = sorting.spill.metered(&records, context);
        // What is sorted may still be in memory while the reducers work, so each has half the budget.
        let shuffle = job.shuffle(sorting, job.plan.limits.memory / 2, self.threads, &self.scratch, context);
        let ReduceStrategy::InProcess(reduction) = &job.plan.reduce else {
            return shuffle.sort(&source);
        };
        let sorted = reduction.sort(&source, &Shuffle { memory: job.plan.limits.memory, ..shuffle })?;
        if job.plan.steps.combiner.is_some() {
            let counters = context.counters();
            counters.add(Counter::CombineInputRecords, counters.get(Counter::MapOutputRecords));
            counters
                .add(Counter::CombineOutputRecords, (0..job.plan.reducers as u32).map(|it| sorted.records(it)).sum());
        }
        Ok(sorted)
    }

    pub(super) fn map_in_process(&self, mapper: &Mapper, split: &Split, output: &mut dyn Sink) -> Result<()> {
        let piece = &split.pieces[0];
        drain(&mapper.split(self.input_of(piece)?, piece.file.name(), Start::at(piece.start), &self.context), output)
    }

    fn input_of(&self, piece: &FileRange) -> Result<Input> {
        if self.job.plan.input.reads_parquet() {
            return Ok(Input::Range(piece.file.clone(), piece.bytes()));
        }
        let input = self.job.plan.input.lines(piece, &self.context)?;
        let Some(pipe) = piece.file.pipe.as_ref().filter(|_| piece.is_whole()) else { return Ok(input) };
        // Messages name the pipe, and not its copy.
        let name = if pipe.as_os_str() == "-" { Input::Stdin.name() } else { pipe.display().to_string() };
        Ok(Input::Stream { offset: 0, stream: input.open(&self.context).about(&name)?, name })
    }

    pub(super) fn reduce_in_process(&self, reduction: &Reduction, shares: &Shares, part: &MakeSink) -> Result<()> {
        let partition = self.id.task as u32;
        let limits = &self.job.plan.limits;
        let (sorted, records) = (shares.sorted, shares.loads[self.id.task]);
        if records == 0 {
            return part(Default::default()).finish();
        }
        let memory = limits.memory / limits.slots.min(self.job.plan.reducers);
        let shuffle = Shuffle::new(memory, self.threads, self.scratch.clone(), &self.context);
        if !shares.are_partitions() {
            return reduction.run(
                &*shares.records(self.id.task, &self.context),
                &Shuffle { threads: 1, ..shuffle },
                part,
            );
        }
        if sorted.was_disordered() {
            return reduction.run(&sorted.partition(partition).watched_by(&self.context), &shuffle, part);
        }
        reduction.finish(sorted, partition, &shuffle, part)?;
        self.context.counters().add(Counter::ReduceInputRecords, records);
        Ok(())
    }
}

/// `mr-combine` as a combiner at each spill.
pub struct Combining<'a> {
    pub aggregation: &'a Aggregation,
    pub context: &'a Context,
}

impl Stage for Combining<'_> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        // Its input is sorted, so a small table does as well as a large one.
        let mut combiner = self.aggregation.combiner(8 << 20, self.context, Box::new(output));
        drain(input, &mut *combiner)?;
        combiner.finish()
    }
}
