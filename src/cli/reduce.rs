//! `mr-reduce`.

use std::process::ExitCode;
use std::sync::Arc;

use bstr::ByteSlice;
use clap::{CommandFactory, Parser};

use super::aggregate::{AggregateArgs, OPERATIONS_HELP};
use super::combine::check_combiner_cut;
use super::stage::StageArgs;
use super::task::{Role, Task};
use crate::aggregate::{Aggregation, LinesOf, Reduction};
use crate::error::{Error, Result};
use crate::key::hadoop::settings::*;
use crate::key::hadoop::{KeyFieldOrder, KeyFieldPartitioner};
use crate::record::blocks::ReadOptions;
use crate::record::text::{KeyCut, KeyedLines, LineWriter};
use crate::record::{Counter, counted};
use crate::shuffle::Shuffle;

const EXAMPLES: &str = "\
Examples:
  mr-map words book.txt | mr-reduce sum --top 10
  mr-map csv -k city -v price sales.csv | mr-reduce count,mean,p95
  mr-reduce --key-fields 2 sum:1,max:2 rows.tsv -o totals.tsv.gz";

/// Write each key once, with one column for each operation on its values
///
/// The input may be in any order and of any size; the output is in the byte order of the keys.
#[derive(Clone, Debug, Parser)]
#[command(name = "mr-reduce", version, after_help = format!("{OPERATIONS_HELP}\n\n{EXAMPLES}"))]
pub struct Args {
    #[command(flatten)]
    pub aggregate: AggregateArgs,
    /// Trust that equal keys are adjacent: stream, and keep their order
    #[arg(long)]
    pub grouped: bool,
    /// Keep the N keys with the largest first result, largest first
    #[arg(long, value_name = "N", conflicts_with = "total")]
    pub top: Option<usize>,
    /// Reduce all records as one group, and write no key
    #[arg(long)]
    pub total: bool,
    #[command(flatten)]
    pub stage: StageArgs,
}

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    super::exit("mr-reduce", Args::parse().run(Task::current().as_ref()))
}

impl Args {
    pub fn plan(&self, task: Option<&Task>) -> Result<(KeyedLines, Reduction)> {
        let (rows, aggregation) = self.aggregate.plan(&self.stage, task);
        let operations = &aggregation.operations;
        if self.top.is_some() && !operations.can_be_ranked() {
            return Err(Error::Usage(format!(
                "--top ranks by the first result, which for {operations} is not a number"
            )));
        }
        if self.total && operations.is_join() {
            return Err(Error::Usage("a join needs its keys, so it has no --total".to_owned()));
        }
        let grouped_by_job = match task.map(|task| (task, task.role())) {
            None | Some((_, Role::Mapper)) => false,
            Some((task, Role::Combiner)) => {
                self.check_as_combiner()?;
                check_combiner_cut(&rows.cut, task)?;
                true
            }
            Some((task, Role::Reducer)) => {
                self.check_partitioning(&rows.cut, task)?;
                // Within a script, an earlier command may have changed the keys or their order.
                task.has_reducer("mr-reduce") && (self.total || order_keeps_groups(&rows.cut, task)?)
            }
        };
        // A reducer that has to sort still writes the job's own keys in the job's order.
        let keyed_as_job = task.filter(|task| task.role() == Role::Reducer && task.input_cut() == rows.cut);
        let order = keyed_as_job.map(comparator).transpose()?.flatten().map(|order| Arc::new(order) as _);
        let aggregation = Aggregation { total: self.total, ..aggregation };
        Ok((rows, Reduction { aggregation, grouped: self.grouped || grouped_by_job, order, top: self.top }))
    }

    fn run(&self, task: Option<&Task>) -> Result<()> {
        let (rows, reduction) = self.plan(task)?;
        let layout = reduction.layout();
        let shown = [Counter::ReduceInputGroups, Counter::ReduceInputRecords, Counter::ReduceOutputRecords];
        self.stage.run("mr-reduce", task, &shown, |context, output| {
            let options = ReadOptions { eager: reduction.grouped, ..self.stage.read_options(task) };
            let source = self.aggregate.source(&rows, options, context)?;
            let source = reduction.aggregation.watch_values(&source, LinesOf::Stage, context);
            let shuffle =
                Shuffle::new(self.stage.memory(task), self.stage.threads(task), self.stage.scratch(), context);
            reduction.run(&source, &shuffle, &|turn| {
                let lines = LineWriter::new(output, turn, &layout, rows.line_end);
                Box::new(counted(lines, Counter::ReduceOutputRecords, context))
            })
        })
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
        let (reducers, job_key) = (task.reducers(), task.input_cut());
        if reducers <= 1 {
            return Ok(());
        }
        if self.total || self.top.is_some() {
            let flag = if self.total { "--total" } else { "--top" };
            return Err(Error::Usage(format!(
                "{flag} needs all keys, but the job has {reducers} reducers; use -numReduceTasks 1"
            )));
        }
        let remedy = if group.separator != job_key.separator {
            let separator = group.separator.as_bstr();
            format!(
                "-D stream.map.output.field.separator={separator:?} -D stream.reduce.input.field.separator={separator:?}"
            )
        } else if group.fields >= task.widest_key() || partitioner_keeps_groups(group, task)? {
            return Ok(());
        } else {
            format!(
                "-D {PARTITIONER_OPTIONS}=-k1,{} -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner",
                group.fields
            )
        };
        Err(Error::Failed(format!(
            "the job's partitioning would spread one group over several of its {reducers} reducers; add {remedy}"
        )))
    }
}

fn partitioner_keeps_groups(group: &KeyCut, task: &Task) -> Result<bool> {
    if !task.get(PARTITIONER).is_some_and(|class| class.ends_with("KeyFieldBasedPartitioner")) {
        return Ok(false);
    }
    let options = partitioner_options(task.number(PARTITIONER_FIELDS), task.get(PARTITIONER_OPTIONS));
    let partitioner = KeyFieldPartitioner::new(&options, &task.separator(KEY_FIELD_SEPARATOR))?;
    Ok(partitioner.keeps_together(group, task.widest_key()))
}

/// Whether the job gives its reducer each group in one piece, so that no sort is needed.
fn order_keeps_groups(group: &KeyCut, task: &Task) -> Result<bool> {
    let job_key = task.input_cut();
    // Hadoop does not sort a combiner's output, and another program may well write it in a hash table's order.
    let combiner_may_split_groups = task.program("combine").is_some_and(|program| {
        task.output_cut("reduce") != job_key || !["mr-combine", "mr-reduce"].iter().any(|tool| program.ends_with(tool))
    });
    if group.separator != job_key.separator || group.fields > job_key.fields || combiner_may_split_groups {
        return Ok(false);
    }
    let is_foreign = task.get(COMPARATOR).is_some_and(|class| !class.ends_with("KeyFieldBasedComparator"));
    Ok(!is_foreign && comparator(task)?.is_none_or(|order| order.keeps_together(group, task.widest_key())))
}

fn comparator(task: &Task) -> Result<Option<KeyFieldOrder>> {
    let is_on = task.get(COMPARATOR).is_some_and(|class| class.ends_with("KeyFieldBasedComparator"));
    let options = task.get(COMPARATOR_OPTIONS).filter(|_| is_on);
    options.map(|options| KeyFieldOrder::new(options, &task.separator(KEY_FIELD_SEPARATOR))).transpose()
}
