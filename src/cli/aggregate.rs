//! What `mr-combine` and `mr-reduce` have in common on the command line.

use std::path::{Path, PathBuf};

use super::map::SourceArgs;
use super::stage::{Separator, StageArgs, reads_table, separator_parser};
use crate::aggregate::Operations;
use crate::error::{Error, Result};
use crate::map::Values;
use crate::stage::AggregateSpec;
use crate::stage::query::calls::{items, result_name};
use crate::stage::query::{Calls, Table};

pub const OPERATIONS_HELP: &str = "\
Operations:
  On a table, give each a column or an expression, and a name if you like, as in
  'sum(price*n) as sales'. On records, OP:N reads the Nth field of the value.

  count                     The number of rows, or of values that are not empty
  sum                       The exact sum of decimals of any size
  min, max                  The least or greatest number, or ISO 8601 date or time
  mean (avg), var, stddev   The mean, and the sample's variance and its root
  median, p95, ...          Any percentile, exactly
  mode                      The commonest value
  distinct, unique          How many different values there are, or a list of them
  first, last, list         The first value, the last or all, in input order
  join, leftjoin, fulljoin  Pair the records that mr-map tagged with --left and --right
  semijoin, antijoin        Keep the left records that have a partner, or have none";

#[derive(Clone, Debug, clap::Args)]
pub struct AggregateArgs {
    /// The operations, such as 'count,mean(price)' for a table, or `sum` for records
    #[arg(value_name = "OP[,OP...]")]
    operations: String,
    /// Files or folders to read; none, or `-`, is standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Read a table, and group its rows by these columns or expressions
    #[arg(short, long = "key", value_name = "LIST", allow_hyphen_values = true)]
    keys: Vec<String>,
    /// Give these columns or expressions to the operations that name none
    #[arg(short, long = "value", value_name = "LIST", allow_hyphen_values = true)]
    values: Vec<String>,
    /// Join the items of `list` and `unique` by SEP
    #[arg(long, value_name = "SEP", default_value = ",", value_parser = separator_parser(), allow_hyphen_values = true)]
    list_sep: Separator,
    /// Accept records in which no line has a value, which usually shows a wrong separator
    #[arg(long)]
    lenient: bool,
}

impl AggregateArgs {
    /// Each expression that `-k` lists.
    pub fn keys(&self) -> Vec<String> {
        self.keys.iter().filter(|list| !list.trim().is_empty()).flat_map(|list| items(list)).map(Into::into).collect()
    }

    /// Fails if a file stands where the operations belong, or the other way round.
    fn check_operands(&self) -> Result<()> {
        let is_operation =
            |path: &&PathBuf| path.to_str().is_some_and(|it| result_name(it).is_some()) && !path.exists();
        let problem = if let Some(operation) = self.files.iter().find(is_operation) {
            format!("put commas between the operations, as in '{},{}'", self.operations, operation.display())
        } else if !Calls::name_columns(&self.operations)
            && self.operations.parse::<Operations>().is_err()
            && Path::new(&self.operations).exists()
        {
            format!("name an operation before the files, as in: count {}", self.operations)
        } else {
            return Ok(());
        };
        Err(Error::Usage(problem))
    }

    /// What to compute, and the table that it is computed of, unless the input is records.
    pub fn spec(&self, source: &SourceArgs, stage: &StageArgs) -> Result<(AggregateSpec, Option<Table>)> {
        let spec = |operations: Operations| AggregateSpec {
            operations,
            list_separator: self.list_sep.0.clone(),
            lenient: self.lenient,
        };
        self.check_operands()?;
        let names_columns = !self.keys.is_empty() || !self.values.is_empty() || Calls::name_columns(&self.operations);
        if !reads_table(names_columns, source, stage)? {
            return Ok((spec(self.operations.parse().map_err(Error::Usage)?), None));
        }
        let calls = Calls::parse(&self.operations, &self.values)?;
        let map = source.spec(&self.files, stage.line_end(), self.keys(), Values::Listed(calls.arguments.clone()))?;
        let table = Table::new(map, &self.keys(), calls)?;
        Ok((spec(table.calls.operations.clone()), Some(table)))
    }
}
