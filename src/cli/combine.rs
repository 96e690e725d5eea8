//! The command line of `mr-combine`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::aggregate::{AggregateArgs, OPERATIONS_HELP};
use super::map::SourceArgs;
use super::stage::{self, StageArgs, StageCommand};
use crate::error::Result;
use crate::stage::query::QuerySpec;
use crate::stage::{StageSpec, Tool, WorkSpec};

const EXAMPLES: &str = r"Examples:
  mr-combine -k city 'count,mean(price)' monday.csv -o monday.partial &&
      mr-reduce -k city 'count,mean(price)' *.partial
  mr-map words book.txt | mr-combine sum | mr-sort | mr-reduce sum
  mr-run -input logs -output out -mapper 'mr-map words' \
      -combiner 'mr-combine sum' -reducer 'mr-reduce sum'";

/// Shrink a table or records to partial results, from which mr-reduce gets the same answer
///
/// It takes keys in any order and writes them in the order first seen. It may run any number of
/// times, on any part of the data, so you can store its output and add to it later.
#[derive(Clone, Debug, Parser)]
#[command(name = "mr-combine", version, after_help = format!("{OPERATIONS_HELP}\n\n{EXAMPLES}"))]
pub struct Args {
    #[command(flatten)]
    pub aggregate: AggregateArgs,
    #[command(flatten)]
    pub source: SourceArgs,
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
    const TOOL: Tool = Tool::Combine;

    fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(words)
    }

    fn spec(self) -> Result<StageSpec> {
        let work = match self.aggregate.spec(&self.source, &self.stage)? {
            (spec, None) => WorkSpec::Combine(spec),
            (spec, Some(table)) => WorkSpec::Query(QuerySpec::Combine(table, spec).into()),
        };
        Ok(StageSpec { options: self.stage.options(self.aggregate.files), work })
    }
}
