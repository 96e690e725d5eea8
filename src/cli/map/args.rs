//! The command line of `mr-map`, and the cutter and selections that it describes.

use std::ffi::OsString;

use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use clap::{ArgMatches, CommandFactory, FromArgMatches, ValueEnum};
use itertools::Itertools;

use crate::cli::stage::{Separator, StageArgs, separator_parser};
use crate::error::{Error, Result};
use crate::map::{Cutter, Dialect, HeaderRow, JoinSide, Pattern, Selection, Syntax, Table, Words};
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
#[command(next_help_heading = "Options of fields, tsv and csv")]
struct TableArgs {
    /// Cut the input at SEP [default: a comma for csv, otherwise a tab]
    #[arg(short, long, value_name = "SEP", value_parser = separator_parser(), allow_hyphen_values = true)]
    delimiter: Option<Separator>,
    /// Cut at runs of spaces and tabs (fields only)
    #[arg(short, long, conflicts_with_all = ["delimiter", "quote", "escape"])]
    whitespace: bool,
    /// Take the first row of each file for the names of the columns [default for csv and tsv]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// Take the first row for data [default for fields]
    #[arg(long)]
    no_header: bool,
    /// Name the columns yourself; a header is still dropped
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    names: Option<Vec<String>>,
    /// Drop the first N lines of each file, such as a title above the header
    #[arg(long, value_name = "N")]
    skip: Option<usize>,
    /// Drop the last N rows of each file, such as a row of totals
    #[arg(long, value_name = "N")]
    skip_last: Option<usize>,
    /// Drop every line that starts with TEXT, such as '#'
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
    comment: Option<String>,
    /// Let CHAR enclose fields, or nothing if it is '' [default: " for csv, otherwise nothing]
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// Take a quote, separator or line end for data if CHAR, such as '\', stands before it
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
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
    /// Each line under a header, cut at tabs; fields have names and numbers
    Tsv,
    /// Each row under a header, cut at commas outside quotes; fields have names and numbers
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
            CutterName::Fields | CutterName::Tsv | CutterName::Csv => Cutter::Table(self.table()?),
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
        use CutterName::{Csv, Fields, Tsv, Words};
        let table = &self.table;
        let words = (&[Words][..], "words");
        let tables = (&[Fields, Tsv, Csv][..], "fields, tsv and csv");
        let options = [
            ("--letters", self.letters, words),
            ("--ngrams", self.ngrams.is_some(), words),
            ("-w", table.whitespace, (&[Fields], "fields")),
            ("-d", table.delimiter.is_some(), tables),
            ("--header", table.header, tables),
            ("--no-header", table.no_header, tables),
            ("--names", table.names.is_some(), tables),
            ("--skip", table.skip.is_some(), tables),
            ("--skip-last", table.skip_last.is_some(), tables),
            ("--comment", table.comment.is_some(), tables),
            ("--quote", table.quote.is_some(), tables),
            ("--escape", table.escape.is_some(), tables),
            ("--ragged", table.ragged, tables),
        ];
        match options.into_iter().find(|(_, is_given, (owners, _))| *is_given && !owners.contains(&self.cutter)) {
            Some((option, _, (_, owners))) => Err(usage(format!("{option} is an option of {owners} only"))),
            None => Ok(()),
        }
    }

    fn table(&self) -> Result<Table> {
        let TableArgs { delimiter, whitespace, header, no_header, names, skip, skip_last, ragged, .. } =
            self.table.clone();
        let header = match self.cutter {
            _ if header => HeaderRow::Stated,
            CutterName::Tsv | CutterName::Csv if !no_header => HeaderRow::Assumed,
            _ => HeaderRow::Absent,
        };
        let separator_stated = delimiter.is_some() || whitespace;
        Ok(Table { syntax: self.syntax()?, separator_stated, header, names, skip, skip_last, ragged })
    }

    fn syntax(&self) -> Result<Syntax> {
        let TableArgs { delimiter, whitespace, comment, quote, escape, .. } = &self.table;
        let (usual_separator, usual_quote) = if self.cutter == CutterName::Csv { (b",", "\"") } else { (b"\t", "") };
        let separator = delimiter.as_ref().map_or(&usual_separator[..], |separator| &separator.0);
        let quote = one_byte("--quote", quote.as_deref().unwrap_or(usual_quote))?;
        // A quote that escapes a quote is the usual doubling.
        let escape =
            one_byte("--escape", escape.as_deref().unwrap_or_default())?.filter(|&escape| Some(escape) != quote);
        let line_end = self.stage.line_end();
        let marks = [quote, escape].into_iter().flatten().collect_vec();
        if line_end.bytes().iter().any(|end| separator.contains(end) || marks.contains(end)) {
            return Err(usage("-d, --quote and --escape cannot hold a line end"));
        }
        let (dialect, padded) = match (separator, quote) {
            _ if *whitespace => (Dialect::Blanks, false),
            _ if marks.is_empty() => (Dialect::Separated(separator.to_vec()), false),
            ([byte], None) if !marks.contains(byte) => (Dialect::Separated(separator.to_vec()), false),
            (&[byte], Some(quote)) if !marks.contains(&byte) => (Dialect::Quoted { separator: byte, quote }, false),
            (&[byte, b' '], Some(quote)) if byte != b' ' && !marks.contains(&byte) => {
                (Dialect::Quoted { separator: byte, quote }, true)
            }
            _ => {
                return Err(usage(
                    "with quotes or an escape, -d is one byte other than those; fields takes any separator",
                ));
            }
        };
        Ok(Syntax { dialect, line_end, escape, comment: comment.clone().map(Into::into), padded })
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
            _ => Some("$1"),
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

fn one_byte(option: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] => Ok(None),
        [byte] if *byte != b' ' => Ok(Some(*byte)),
        _ => Err(usage(format!("{option} takes one ASCII character other than a space, or '' for none"))),
    }
}

fn usage(problem: impl Into<String>) -> Error {
    Error::Usage(problem.into())
}
