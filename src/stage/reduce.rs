//! The work of `mr-reduce`.

use std::sync::Arc;

use bstr::ByteSlice;

use super::combine::check_combiner_cut;
use super::records::{Fields, key_columns};
use super::{AggregateSpec, BoundStage, Feed, Operator, Place, StageOptions, Tool};
use crate::aggregate::{Aggregation, LinesOf, Operation, Reduction};
use crate::error::{Error, Result};
use crate::hadoop::settings::{COMPARATOR, LIBRARY, PARTITIONER, PARTITIONER_OPTIONS};
use crate::hadoop::{Role, Settings, Side, Task};
use crate::record::blocks::ReadOptions;
use crate::record::cell::{Column, ColumnKind};
use crate::record::text::KeyCut;
use crate::record::{Counter, MakeSink, Source, counted};
use crate::shuffle::Shuffle;

pub(super) const COUNTERS: [Counter; 3] =
    [Counter::ReduceInputGroups, Counter::ReduceInputRecords, Counter::ReduceOutputRecords];

#[derive(Clone, Debug)]
pub struct ReduceSpec {
    pub aggregate: AggregateSpec,
    pub grouped: bool,
    pub top: Option<usize>,
    pub total: bool,
}

impl ReduceSpec {
    pub(super) fn bind(self, options: &StageOptions, place: Place) -> Result<(KeyCut, Operator)> {
        let (cut, aggregation) = self.aggregate.clone().bind(options, place.task())?;
        let mut reduction = self.reduction(aggregation)?;
        match place {
            Place::Task(task, _) if task.role() == Role::Combiner => {
                self.check_as_combiner()?;
                check_combiner_cut(&cut, task)?;
                reduction.grouped |= options.files.is_empty();
            }
            Place::Task(task, feed) if task.role() == Role::Reducer => {
                self.check_partitioning(&cut, task)?;
                reduction.grouped |= feed == Feed::Shuffle && (self.total || order_keeps_groups(&cut, task)?);
                // A reducer that has to sort still writes the job's own keys in the job's order.
                if task.input_cut()? == cut {
                    reduction.order = task.key_field_order()?.map(|order| Arc::new(order) as _);
                }
            }
            _ => {}
        }
        Ok((cut, Operator::Reduce(reduction)))
    }

    pub(super) fn reduction(&self, aggregation: Aggregation) -> Result<Reduction> {
        let operations = &aggregation.operations;
        if self.top.is_some() && !operations.can_be_ranked() {
            return Err(Error::Usage(format!(
                "--top ranks by the first result, which for {operations} is not a number"
            )));
        }
        if self.total && operations.is_join() {
            return Err(Error::Usage("a join needs its keys, so it has no --total".to_owned()));
        }
        let aggregation = Aggregation { total: self.total, ..aggregation };
        Ok(Reduction { aggregation, grouped: self.grouped, order: None, top: self.top })
    }

    fn check_as_combiner(&self) -> Result<()> {
        let operations = &self.aggregate.operations;
        if operations.combine_to_numbers() && self.top.is_none() && !self.total {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "as a combiner, this mr-reduce would change the job's result, since it may run on any part of the data; \
             use -combiner 'mr-combine {operations}'"
        )))
    }

    /// Fails where several reducers would each see a part of one group.
    fn check_partitioning(&self, group: &KeyCut, task: &Task) -> Result<()> {
        let reducers = task.reducers()?;
        if reducers <= 1 {
            return Ok(());
        }
        if self.total || self.top.is_some() {
            let flag = if self.total { "--total" } else { "--top" };
            return Err(Error::Usage(format!(
                "{flag} needs all keys, but the job has {reducers} reducers; use -numReduceTasks 1"
            )));
        }
        let remedy = if group.separator != task.input_cut()?.separator {
            let separator = group.separator.as_bstr();
            format!(
                "-D stream.map.output.field.separator={separator:?} -D stream.reduce.input.field.separator={separator:?}"
            )
        } else if partitioning_keeps_groups(group, task)? {
            return Ok(());
        } else {
            format!("-D {PARTITIONER_OPTIONS}=-k1,{} -partitioner {LIBRARY}KeyFieldBasedPartitioner", group.fields)
        };
        Err(Error::Failed(format!(
            "the job's partitioning would spread one group over several of its {reducers} reducers; add {remedy}"
        )))
    }
}

pub(super) fn run(stage: &BoundStage, reduction: &Reduction, task: Option<&Task>) -> Result<()> {
    let options = &stage.options;
    let layout = reduction.layout();
    let Aggregation { operations, total, .. } = &reduction.aggregation;
    options.run(Tool::Reduce, task, &COUNTERS, |context, output| {
        let read = ReadOptions { eager: reduction.grouped, ..options.read_options(task) };
        let source = stage.records(read, task, context)?;
        let source = reduction.aggregation.watch_values(&source, LinesOf::Stage, context);
        let result = |operation: &Operation| Column {
            name: operation.to_string().replace(':', "_").into(),
            kind: operation.result_kind(ColumnKind::Text),
        };
        let columns = || {
            let results = operations.iter().filter(|_| !operations.is_join()).map(result);
            key_columns(&stage.cut).filter(|_| !total).chain(results).collect()
        };
        let fields = Fields { layout: &layout, separator: &stage.cut.separator, columns: &columns };
        let shuffle = options.shuffle(task, context);
        options.write_records(&fields, output, |sink| reduce(reduction, &source, &shuffle, sink))
    })
}

pub(super) fn reduce(reduction: &Reduction, source: &dyn Source, shuffle: &Shuffle, output: &MakeSink) -> Result<()> {
    let context = &shuffle.context;
    reduction.run(source, shuffle, &|turn| Box::new(counted(output(turn), Counter::ReduceOutputRecords, context)))
}

fn partitioning_keeps_groups(group: &KeyCut, task: &Task) -> Result<bool> {
    let widest = task.widest_key()?;
    Ok(group.fields >= widest
        || task.names_class(PARTITIONER, "KeyFieldBasedPartitioner")
            && task.key_field_partitioner()?.keeps_together(group, widest))
}

/// Whether the job gives its reducer each group in one piece, so that no sort is needed.
fn order_keeps_groups(group: &KeyCut, task: &Task) -> Result<bool> {
    let job_key = task.input_cut()?;
    let combiner_changes_keys = task.command(Role::Combiner).is_some() && task.output_cut(Side::Reduce)? != job_key;
    let is_unknown_order = task.get(COMPARATOR).is_some() && !task.names_class(COMPARATOR, "KeyFieldBasedComparator");
    if group.separator != job_key.separator
        || group.fields > job_key.fields
        || combiner_changes_keys
        || is_unknown_order
    {
        return Ok(false);
    }
    let widest = task.widest_key()?;
    Ok(task.key_field_order()?.is_none_or(|order| order.keeps_together(group, widest)))
}
