//! The command line of `mr-reduce`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::aggregate::{AggregateArgs, OPERATIONS_HELP};
use super::stage::{self, StageArgs, StageCommand};
use crate::error::Result;
use crate::stage::{ReduceSpec, StageSpec, Tool, WorkSpec};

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
    stage::main::<Args>()
}

impl StageCommand for Args {
    const TOOL: Tool = Tool::Reduce;

    fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(words)
    }

    fn spec(self) -> Result<StageSpec> {
        let work = WorkSpec::Reduce(ReduceSpec {
            aggregate: self.aggregate.spec(),
            grouped: self.grouped,
            top: self.top,
            total: self.total,
        });
        Ok(StageSpec { options: self.stage.options(self.aggregate.files), work })
    }
}
