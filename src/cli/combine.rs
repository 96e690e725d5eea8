//! `mr-combine`.

use std::process::ExitCode;

use bstr::ByteSlice;
use clap::{CommandFactory, Parser};

use super::aggregate::{AggregateArgs, OPERATIONS_HELP};
use super::stage::StageArgs;
use super::task::{MAP_KEY_FIELDS, REDUCE_KEY_FIELDS, Task};
use crate::aggregate::{Aggregation, LinesOf};
use crate::error::{Error, Result};
use crate::record::text::{KeyCut, KeyedLines, Layout, LineWriter};
use crate::record::{Counter, counted, pump};

const EXAMPLES: &str = r"Examples:
  mr-map words book.txt | mr-combine sum | mr-sort | mr-reduce sum
  mr-combine count,mean monday.tsv -o monday.partial &&
      mr-reduce count,mean *.partial
  mr-run -input logs -output out -mapper 'mr-map words' \
      -combiner 'mr-combine sum' -reducer 'mr-reduce sum'";

/// Shrink records to partial results, on which mr-reduce prints what it would on the records
///
/// It takes keys in any order and writes them in the order first seen. It may run any number of
/// times, on any part of the data.
#[derive(Clone, Debug, Parser)]
#[command(name = "mr-combine", version, after_help = format!("{OPERATIONS_HELP}\n\n{EXAMPLES}"))]
pub struct Args {
    #[command(flatten)]
    pub aggregate: AggregateArgs,
    #[command(flatten)]
    pub stage: StageArgs,
}

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    super::exit("mr-combine", Args::parse().run(Task::current().as_ref()))
}

impl Args {
    pub fn plan(&self, task: Option<&Task>) -> Result<(KeyedLines, Aggregation)> {
        let (rows, aggregation) = self.aggregate.plan(&self.stage, task);
        if let Some(task) = task.filter(|task| !task.is_surely_mapper()) {
            check_combiner_cut(&rows.cut, task)?;
        }
        Ok((rows, aggregation))
    }

    fn run(&self, task: Option<&Task>) -> Result<()> {
        let (rows, aggregation) = self.plan(task)?;
        let (memory, layout) = (self.stage.memory(task), Layout::Joined(rows.cut.separator.clone()));
        let [read, written] = [Counter::CombineInputRecords, Counter::CombineOutputRecords];
        self.stage.run("mr-combine", task, &[read, written], |context, output| {
            let source = self.aggregate.source(&rows, self.stage.read_options(task), context)?;
            let source = aggregation.watch_values(&source, LinesOf::Stage, context);
            // One thread, as one table gives one order.
            pump(&counted(&source, read, context), 1, context, |turn| {
                let lines = LineWriter::new(output, turn, &layout, rows.line_end);
                aggregation.combiner(memory, context, Box::new(counted(lines, written, context)))
            })
        })
    }
}

/// Hadoop cuts a combiner's output by the reduce side's settings, and merges it as if the keys were the map's.
pub fn check_combiner_cut(ours: &KeyCut, task: &Task) -> Result<()> {
    let (given, taken) = (task.input_cut(), task.output_cut("reduce"));
    let (problem, setting) = if ours.separator != given.separator {
        let separator = ours.separator.as_bstr();
        (
            "this stage's separator is not the job's",
            format!("stream.map.output.field.separator={separator:?} and likewise for reduce.input and reduce.output"),
        )
    } else if ours.fields < given.fields {
        ("this stage would drop fields from the job's keys", format!("{MAP_KEY_FIELDS}={}", ours.fields))
    } else if taken.separator != given.separator {
        (
            "Hadoop would cut a combiner's output at another separator",
            format!("stream.reduce.output.field.separator={:?}", given.separator.as_bstr()),
        )
    } else if taken.fields != given.fields {
        (
            "Hadoop would cut a combiner's output at another field than the map's",
            format!("{REDUCE_KEY_FIELDS}={}", given.fields),
        )
    } else {
        return Ok(());
    };
    Err(Error::Failed(format!("{problem}, which can split groups; add -D {setting}")))
}
