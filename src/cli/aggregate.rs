//! What `mr-combine` and `mr-reduce` have in common on the command line.

use std::path::PathBuf;

use super::stage::{Separator, StageArgs, separator_parser};
use super::task::Task;
use crate::aggregate::{Aggregation, Operations};
use crate::error::Result;
use crate::io::input::Input;
use crate::record::Context;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::text::{KeyCut, KeyedLines};

pub const OPERATIONS_HELP: &str = "\
Operations (OP:N reads the Nth value field):
  count                     records; count:N counts values that are not empty
  sum, min, max             exact decimals of any size
  mean, var, stddev         from exact sums; sample variance
  median, p95, ...          any percentile, interpolated
  mode, distinct, unique    the commonest value; how many differ; which, in byte order
  first, last, list         in input order
  join, leftjoin, fulljoin  of records that mr-map tagged with --left and --right";

#[derive(Clone, Debug, clap::Args)]
pub struct AggregateArgs {
    /// The operations, such as `sum` or `count,mean:2`
    #[arg(value_name = "OP[,OP...]")]
    pub operations: Operations,
    /// Files or folders to read; none, or `-`, is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Join the items of `list` and `unique` by SEP
    #[arg(long, value_name = "SEP", default_value = ",", value_parser = separator_parser(), allow_hyphen_values = true)]
    pub list_sep: Separator,
    /// Accept an input in which no line has a value, which usually shows a wrong separator
    #[arg(long)]
    pub lenient: bool,
}

impl AggregateArgs {
    /// How input lines are cut, and what is done with them.
    pub fn plan(&self, stage: &StageArgs, task: Option<&Task>) -> (KeyedLines, Aggregation) {
        let cut = stage.key_cut(task.map_or_else(KeyCut::default, Task::input_cut));
        let aggregation = Aggregation {
            operations: self.operations.clone(),
            separator: cut.separator.clone(),
            key_is_stated: stage.key_fields.is_some() || task.is_some_and(Task::states_key_fields),
            list_separator: self.list_sep.0.clone(),
            total: false,
            bad_data: stage.bad_data(),
            lenient: self.lenient,
        };
        (KeyedLines { cut, line_end: stage.line_end(), skip_blank: true, pads_keys: true }, aggregation)
    }

    pub fn source(&self, rows: &KeyedLines, options: ReadOptions, context: &Context) -> Result<Blocks<KeyedLines>> {
        Ok(Blocks::new(Input::list(&self.files)?, rows.clone(), options.without_joined_marks(), context))
    }
}
