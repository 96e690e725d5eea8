//! The command line of `mr-map`, and the cutter and selections that it describes.

use std::ffi::OsString;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use itertools::Itertools;

use super::reading::{CutterName, ReadingArgs, usage};
use crate::cli::stage::StageArgs;
use crate::error::Result;
use crate::map::{Cutter, JoinSide, Request, Selection, Values};
use crate::record::tag::Side;
use crate::stage::MapSpec;

const EXAMPLES: &str = r#"Expressions:
  Fields      name  $3  col("Order Date")  user.name  tags[0]  tags[]  file()  path()
  Operators   + - * / %   == != < <= > >=   in (a,b)   ~ !~   not and or
  Text        lower upper trim len substr split replace concat extract each
  Numbers     round floor abs sqrt ln
  Times       date year month day weekday hour minute epoch strftime strptime
  Choices     if coalesce missing
  In a list, a bare number is a field, (1) is a constant, * is every column,
  and `EXPR as NAME` names a column.

Examples:
  Count the words of a book:
    mr-map words book.txt | mr-reduce sum
  Add up the sales of each city:
    mr-map csv -k city -v 'price*quantity' sales.csv | mr-reduce sum
  Count the server errors of each day:
    mr-map json -k 'date(time)' --where 'status>=500' logs/ | mr-reduce sum
  Count what a pattern's group matches:
    mr-map regex 'user=(\w+)' auth.log | mr-reduce sum
  Keep some rows, and write them as JSON:
    mr-map csv --where 'city in ("Rome","Oslo")' sales.csv --to json
  Add a column from a small table:
    mr-map csv --lookup users.csv --on id=user -k users.name -v total orders.csv
  Join two large files:
    mr-map csv --left users.csv -k id -v name \
        --right orders.csv -k user -v total | mr-reduce join"#;

/// Cut text into keys and values
///
/// The cutter finds the rows of the input and their fields. For each row, mr-map writes one line:
/// the keys that -k lists and then the values that -v lists, separated by tabs. A tab or line end
/// within a field is written as \t, \n or \r. With --to, it writes a table with named columns instead.
#[derive(Clone, Debug, clap::Parser)]
#[command(name = "mr-map", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// How to find the rows and their fields
    cutter: CutterName,
    /// Files or folders to read [default: standard input]; for regex, the pattern comes first
    #[arg(value_name = "FILE")]
    operands: Vec<OsString>,
    /// The key fields: expressions between commas [default: the first field; none for json]
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    key: Vec<String>,
    /// The value fields; '' for none [default: the constant 1; none in a join or with --to]
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    value: Vec<String>,
    /// Keep only the rows for which EXPR holds
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    condition: Vec<String>,
    /// Tag the files that match GLOB as a join's left side; the -k, -v and --where that follow are theirs
    #[arg(long, value_name = "GLOB")]
    left: Vec<String>,
    /// The same for the right side
    #[arg(long, value_name = "GLOB")]
    right: Vec<String>,

    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    pub stage: StageArgs,

    /// Every `-k`, `-v`, `--where`, `--left` and `--right`, in the order typed.
    #[arg(skip)]
    clauses: Vec<(Clause, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Clause {
    Key,
    Value,
    Where,
    Left,
    Right,
}

/// What `mr-map` writes, which decides what it takes without `-k` and `-v`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Records,
    Table,
}

impl Args {
    /// Parses a command line that starts with the program's name. Unlike clap's own method, this
    /// notes the order of the options, which joins depend on.
    pub fn try_parse_from(argv: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(argv)?;
        let mut args = Self::from_arg_matches(&matches)?;
        args.clauses = args.clauses_in_order(&matches);
        Ok(args)
    }

    fn clauses_in_order(&self, matches: &ArgMatches) -> Vec<(Clause, String)> {
        let options = [
            (Clause::Key, "key", &self.key),
            (Clause::Value, "value", &self.value),
            (Clause::Where, "condition", &self.condition),
            (Clause::Left, "left", &self.left),
            (Clause::Right, "right", &self.right),
        ];
        let placed = options.into_iter().flat_map(|(clause, id, texts)| {
            matches
                .indices_of(id)
                .into_iter()
                .flatten()
                .zip(texts)
                .map(move |(index, text)| (index, (clause, text.clone())))
        });
        placed.sorted_by_key(|(index, _)| *index).map(|(_, clause)| clause).collect()
    }

    /// The files and folders that the command line names.
    pub fn files(&self) -> Vec<std::path::PathBuf> {
        self.operands.iter().skip(usize::from(self.cutter == CutterName::Regex)).map(Into::into).collect()
    }

    /// What to make of the input, given what the output is.
    pub(super) fn map_spec(&self, output: Rows) -> Result<MapSpec> {
        let pattern = self.operands.first().and_then(|pattern| pattern.to_str());
        let cutter = self.reading.cutter(self.cutter, pattern, self.stage.line_end())?;
        let selections = self.selections(&cutter, output)?;
        Ok(MapSpec { cutter, selections, subfolders: self.reading.subfolders() })
    }

    /// One selection for each side of a join, or else one for all input. What comes before the first
    /// side holds for every side: as a default for `-k` and `-v`, and as a further `--where`.
    fn selections(&self, cutter: &Cutter, output: Rows) -> Result<Vec<Selection>> {
        let is_side = |(clause, _): &(Clause, String)| matches!(clause, Clause::Left | Clause::Right);
        let (common, sides) =
            self.clauses.split_at(self.clauses.iter().position(is_side).unwrap_or(self.clauses.len()));
        let default_key = match cutter {
            Cutter::Json => None,
            Cutter::Regex(pattern) if !pattern.has_groups() => Some("match"),
            _ => Some("$1"),
        };
        let lookups = self.reading.lookups(self.cutter, cutter)?;
        let select = |side: Option<JoinSide>, own: &[(Clause, String)]| {
            let stated =
                |kind| [own, common].into_iter().map(|clauses| texts(clauses, kind)).find(|all| !all.is_empty());
            let (keys, values) = (stated(Clause::Key), stated(Clause::Value));
            let (keys, values) = if output == Rows::Table && side.is_none() {
                let every_column = keys.is_none().then(|| vec!["*".to_owned()]);
                let (keys, values) = (keys.unwrap_or_default(), values.or(every_column).unwrap_or_default());
                if keys.iter().chain(&values).all(|list| list.trim().is_empty()) {
                    return Err(usage("a table needs at least one column in -k or -v"));
                }
                (keys, values)
            } else {
                let no_key = || usage("json has no default key; name a member with -k, as in -k user.name");
                let keys = keys.or(default_key.map(|key| vec![key.into()])).ok_or_else(no_key)?;
                if keys.iter().all(|list| list.trim().is_empty()) {
                    return Err(usage("-k needs at least one field"));
                }
                (keys, values.unwrap_or_else(|| vec![if side.is_some() { "" } else { "(1)" }.into()]))
            };
            let conditions = [texts(common, Clause::Where), texts(own, Clause::Where)].concat();
            Selection::new(side, Request { keys, values: Values::Listed(values), conditions, lookups: lookups.clone() })
        };
        if sides.is_empty() {
            return Ok(vec![select(None, &[])?]);
        }
        let select_side = |own: &[(Clause, String)]| {
            let (clause, glob) = &own[0];
            select(Some(JoinSide::new(if *clause == Clause::Left { Side::Left } else { Side::Right }, glob)?), own)
        };
        sides.chunk_by(|_, next| !is_side(next)).map(select_side).collect()
    }
}

fn texts(clauses: &[(Clause, String)], kind: Clause) -> Vec<String> {
    clauses.iter().filter(|(clause, _)| *clause == kind).map(|(_, text)| text.clone()).collect()
}
