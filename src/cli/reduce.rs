//! The command line of `mr-reduce`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::aggregate::{AggregateArgs, OPERATIONS_HELP};
use super::map::SourceArgs;
use super::stage::{self, StageArgs, StageCommand};
use crate::error::{Error, Result};
use crate::stage::query::{Explanation, QuerySpec, Table};
use crate::stage::{ReduceSpec, StageSpec, Tool, WorkSpec};

const EXAMPLES: &str = r"Examples:
  mr-reduce -k city 'count,mean(price),p95(price)' sales.csv
  mr-reduce -k 'month(day) as month' --where 'price>0' \
      'sum(price*n) as sales' sales.parquet -o months.csv
  mr-map words book.txt | mr-reduce sum --top 10
  mr-reduce --key-fields 2 sum:1,max:2 rows.tsv -o totals.tsv.gz";

/// Group rows by a key, and write one row of results for each group
///
/// A command that names a column, or has --from, reads a table and writes one, with its keys in
/// natural order. Any other reads records, which are lines of a key, a tab and a value, and writes
/// them in the byte order of their keys. The input may be in any order and of any size.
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
    /// Print the pipe and the mr-run job that give the same rows as this command on a table
    #[arg(long, conflicts_with = "grouped")]
    pub explain: bool,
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
    const TOOL: Tool = Tool::Reduce;

    fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(words)
    }

    fn spec(self) -> Result<StageSpec> {
        let (aggregate, table) = self.aggregate.spec(&self.source, &self.stage)?;
        let keys = self.aggregate.keys();
        let total = self.total || table.is_some() && keys.is_empty();
        let reduce = ReduceSpec { aggregate, grouped: self.grouped, top: self.top.filter(|_| !total), total };
        let work = match table {
            None if self.explain => {
                return Err(Error::Usage("--explain is for a command on a table; name a column with -k".to_owned()));
            }
            None => WorkSpec::Reduce(reduce),
            Some(_) if self.total && !keys.is_empty() => {
                return Err(Error::Usage("--total has no key; without -k, all rows are one group".to_owned()));
            }
            Some(Table { calls, .. }) if self.explain => {
                let reading = self.source.map_arguments(&self.aggregate.files)?;
                WorkSpec::Query(QuerySpec::Explain(Explanation { reading, keys, calls, reduce }).into())
            }
            Some(table) => WorkSpec::Query(QuerySpec::Reduce(table, reduce).into()),
        };
        Ok(StageSpec { options: self.stage.options(self.aggregate.files), work })
    }
}
