//! What `mr-combine` and `mr-reduce` have in common on the command line.

use std::path::PathBuf;

use super::stage::{Separator, separator_parser};
use crate::aggregate::Operations;
use crate::stage::AggregateSpec;

pub const OPERATIONS_HELP: &str = "\
Operations (OP:N reads the Nth value field):
  count                     records; count:N counts values that are not empty
  sum, min, max             exact decimals of any size
  mean, var, stddev         from exact sums; sample variance
  median, p95, ...          any percentile, interpolated
  mode, distinct, unique    the commonest value; how many differ; which, in byte order
  first, last, list         in input order
  join, leftjoin, fulljoin  of records that mr-map tagged with --left and --right
  semijoin, antijoin        the left records that have a partner, or have none";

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
    pub fn spec(&self) -> AggregateSpec {
        AggregateSpec {
            operations: self.operations.clone(),
            list_separator: self.list_sep.0.clone(),
            lenient: self.lenient,
        }
    }
}
