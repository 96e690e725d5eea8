//! The command line of `mr-map`, and the cutter and selections that it describes.

use std::ffi::OsString;

use clap::builder::RangedU64ValueParser;
use clap::{ArgMatches, CommandFactory, FromArgMatches, ValueEnum};
use itertools::Itertools;

use crate::cli::stage::{Separator, StageArgs, separator_parser};
use crate::error::{Error, Result};
use crate::map::{Cutter, Dialect, JoinSide, Pattern, Selection, Table, Words};
use crate::record::tag::Side;

const EXAMPLES: &str = r#"Expressions:
  Fields      name  $3  col("Order Date")  user.name  tags[0]  file
  Operators   + - * / %   == != < <= > >=   ~ !~   not and or
  Functions   lower upper trim len substr split replace concat if
              round floor abs ln
  In a list a bare number is a field, and (1) is a constant.

Examples:
  mr-map words book.txt | mr-reduce sum
  mr-map csv -k city -v 'price*quantity' sales.csv | mr-reduce sum
  mr-map json -k 'lower(path)' --where 'status>=500' logs/ | mr-reduce sum
  mr-map regex 'user=(\w+)' auth.log | mr-reduce sum
  mr-map csv --left users.csv -k id -v name \
      --right orders.csv -k user -v total users.csv orders.csv | mr-reduce join"#;

/// Cut text into keys and values
///
/// Writes one line for each record: its keys and then its values, separated by tabs. A tab or line
/// end within a field is written as \t, \n or \r.
#[derive(Clone, Debug, clap::Parser)]
#[command(name = "mr-map", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// What a record is
    cutter: CutterName,
    /// Files or folders to read [default: standard input]; for regex, the pattern comes first
    #[arg(value_name = "FILE")]
    operands: Vec<OsString>,
    /// The key fields: expressions between commas [default: the first field; none for json]
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    key: Vec<String>,
    /// The value fields; '' for none [default: (1), or none in a join]
    #[arg(short, long, value_name = "LIST", allow_hyphen_values = true)]
    value: Vec<String>,
    /// Keep only the records for which EXPR holds
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    condition: Vec<String>,
    /// Tag the files that match GLOB as a join's left side; the -k, -v and --where that follow are theirs
    #[arg(long, value_name = "GLOB")]
    left: Vec<String>,
    /// The same for the right side
    #[arg(long, value_name = "GLOB")]
    right: Vec<String>,

    /// Take Unicode's words, without the punctuation around them
    #[arg(long, help_heading = "Options of words")]
    letters: bool,
    /// Take each run of N words within a line, joined by spaces
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..), help_heading = "Options of words")]
    ngrams: Option<usize>,

    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    pub stage: StageArgs,

    /// Every `-k`, `-v`, `--where`, `--left` and `--right`, in the order typed.
    #[arg(skip)]
    clauses: Vec<(Clause, String)>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options of fields and csv")]
struct TableArgs {
    /// Cut the input at SEP [default: a tab for fields, a comma for csv]
    #[arg(short, long, value_name = "SEP", value_parser = separator_parser(), allow_hyphen_values = true)]
    delimiter: Option<Separator>,
    /// Cut at runs of spaces and tabs (fields only)
    #[arg(short, long, conflicts_with = "delimiter")]
    whitespace: bool,
    /// Each file starts with a row of names [default for csv]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data [default for fields]
    #[arg(long)]
    no_header: bool,
    /// Name the columns; a header is still dropped, but its names are not used
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    names: Option<Vec<String>>,
    /// Drop the first N lines of each file, such as a title above the header
    #[arg(long, value_name = "N")]
    skip: Option<usize>,
    /// Allow rows with more or fewer fields than the header
    #[arg(long)]
    ragged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum CutterName {
    /// Each run of bytes between white space; its field is `word`
    Words,
    /// Each line; its field is `line`
    Lines,
    /// Each line, cut at tabs; fields have numbers from 1
    Fields,
    /// Each row under a header; fields have names and numbers
    Csv,
    /// Each match of a pattern; fields are its groups, `match` and `line`
    Regex,
    /// Each object of JSON Lines; fields are paths such as user.name
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Clause {
    Key,
    Value,
    Where,
    Left,
    Right,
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

    pub(super) fn cutter(&self) -> Result<Cutter> {
        self.refuse_foreign_options()?;
        Ok(match self.cutter {
            CutterName::Words => Cutter::Words(Words { letters: self.letters, ngrams: self.ngrams.unwrap_or(1) }),
            CutterName::Lines => Cutter::Lines,
            CutterName::Fields | CutterName::Csv => Cutter::Table(self.table()?),
            CutterName::Regex => {
                let pattern = self.operands.first().and_then(|pattern| pattern.to_str());
                let pattern =
                    pattern.ok_or_else(|| usage("regex needs a pattern in UTF-8: mr-map regex PATTERN [FILE…]"))?;
                Cutter::Regex(Pattern::new(pattern).map_err(|error| Error::Usage(error.to_string()))?)
            }
            CutterName::Json => Cutter::Json,
        })
    }

    fn refuse_foreign_options(&self) -> Result<()> {
        let TableArgs { delimiter, whitespace, header, no_header, names, skip, ragged } = &self.table;
        let (words, fields) = (self.cutter == CutterName::Words, self.cutter == CutterName::Fields);
        let tables = (fields || self.cutter == CutterName::Csv, "fields and csv");
        let options = [
            ("--letters", self.letters, (words, "words")),
            ("--ngrams", self.ngrams.is_some(), (words, "words")),
            ("-w", *whitespace, (fields, "fields")),
            ("-d", delimiter.is_some(), tables),
            ("--header", *header, tables),
            ("--no-header", *no_header, tables),
            ("--names", names.is_some(), tables),
            ("--skip", skip.is_some(), tables),
            ("--ragged", *ragged, tables),
        ];
        let foreign = options.into_iter().find(|&(_, is_given, (applies, _))| is_given && !applies);
        foreign.map_or(Ok(()), |(option, _, (_, owners))| Err(usage(format!("{option} is an option of {owners} only"))))
    }

    fn table(&self) -> Result<Table> {
        let TableArgs { delimiter, whitespace, header, no_header, names, skip, ragged } = self.table.clone();
        let is_csv = self.cutter == CutterName::Csv;
        let separator_stated = delimiter.is_some() || whitespace;
        let separator = delimiter.map_or_else(|| vec![if is_csv { b',' } else { b'\t' }], |separator| separator.0);
        let dialect = match separator[..] {
            _ if separator.contains(if self.stage.zero_terminated { &0 } else { &b'\n' }) => {
                return Err(usage("-d cannot hold a line end"));
            }
            _ if whitespace => Dialect::Blanks,
            _ if !is_csv => Dialect::Separated(separator),
            [byte] if byte != b'"' => Dialect::Quoted(byte),
            _ => return Err(usage("for csv, -d is one byte other than the quote; fields takes any separator")),
        };
        let has_header = header || is_csv && !no_header;
        Ok(Table { dialect, separator_stated, header: has_header, header_stated: header, names, skip, ragged })
    }

    /// One selection for each side of a join, or else one for all input. What comes before the first
    /// side holds for every side: as a default for `-k` and `-v`, and as a further `--where`.
    pub(super) fn selections(&self, cutter: &Cutter) -> Result<Vec<Selection>> {
        let is_side = |(clause, _): &(Clause, String)| matches!(clause, Clause::Left | Clause::Right);
        let (common, sides) =
            self.clauses.split_at(self.clauses.iter().position(is_side).unwrap_or(self.clauses.len()));
        let default_key = match cutter {
            Cutter::Json => None,
            Cutter::Regex(pattern) if !pattern.has_groups() => Some("match"),
            _ => Some("1"),
        };
        let select = |side: Option<JoinSide>, own: &[(Clause, String)]| {
            let stated =
                |kind| [own, common].into_iter().map(|clauses| texts(clauses, kind)).find(|all| !all.is_empty());
            let keys = stated(Clause::Key).or(default_key.map(|key| vec![key]));
            let keys =
                keys.ok_or_else(|| usage("json has no default key; name a member with -k, as in -k user.name"))?;
            let values = stated(Clause::Value).unwrap_or_else(|| vec![if side.is_some() { "" } else { "(1)" }]);
            Selection::parse(side, &keys, &values, &[texts(common, Clause::Where), texts(own, Clause::Where)].concat())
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

fn texts(clauses: &[(Clause, String)], kind: Clause) -> Vec<&str> {
    clauses.iter().filter(|(clause, _)| *clause == kind).map(|(_, text)| text.as_str()).collect()
}

fn usage(problem: impl Into<String>) -> Error {
    Error::Usage(problem.into())
}
