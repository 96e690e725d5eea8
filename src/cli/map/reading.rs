//! The options that say how an input is cut, which `mr-map` and the table commands share.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;

use clap::ValueEnum;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use itertools::Itertools;

use crate::cli::stage::{Separator, separator_parser};
use crate::error::{Error, Result};
use crate::io::listing::Subfolders;
use crate::map::{Cutter, Dialect, HeaderRow, Pattern, Syntax, Table, Words};
use crate::record::scan::LineEnd;

#[derive(Clone, Debug, clap::Args)]
pub struct ReadingArgs {
    /// Enter every folder within a folder, and not only those named NAME=VALUE
    #[arg(short, long)]
    recursive: bool,

    /// Take Unicode's words, without the punctuation around them
    #[arg(long, help_heading = "Options of words")]
    letters: bool,
    /// Take each run of N words within a line, joined by spaces
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..), help_heading = "Options of words")]
    ngrams: Option<usize>,

    #[command(flatten)]
    table: TableArgs,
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
pub enum CutterName {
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

impl fmt::Display for CutterName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().iter().try_for_each(|value| formatter.write_str(value.get_name()))
    }
}

impl ReadingArgs {
    /// The options that were given, each with its value if it takes one.
    pub fn given(&self) -> Vec<(&'static str, Option<OsString>)> {
        fn valued(value: &Option<impl ToString>) -> Option<Option<OsString>> {
            value.as_ref().map(|value| Some(value.to_string().into()))
        }
        let flag = |is_given: bool| is_given.then_some(None);
        let table = &self.table;
        let delimiter = table.delimiter.as_ref().map(|separator| match separator.0[..] {
            [byte] if !byte.is_ascii_graphic() => Some(format!("\\x{byte:02x}").into()),
            _ => Some(OsString::from_vec(separator.0.clone())),
        });
        let options = [
            ("--recursive", flag(self.recursive)),
            ("--letters", flag(self.letters)),
            ("--ngrams", valued(&self.ngrams)),
            ("-w", flag(table.whitespace)),
            ("-d", delimiter),
            ("--header", flag(table.header)),
            ("--no-header", flag(table.no_header)),
            ("--names", valued(&table.names.as_ref().map(|names| names.join(",")))),
            ("--skip", valued(&table.skip)),
            ("--skip-last", valued(&table.skip_last)),
            ("--comment", valued(&table.comment)),
            ("--quote", valued(&table.quote)),
            ("--escape", valued(&table.escape)),
            ("--ragged", flag(table.ragged)),
        ];
        options.into_iter().filter_map(|(option, value)| Some((option, value?))).collect()
    }

    pub fn subfolders(&self) -> Subfolders {
        if self.recursive { Subfolders::Read } else { Subfolders::of_stage() }
    }

    pub fn cutter(&self, name: CutterName, pattern: Option<&str>, line_end: LineEnd) -> Result<Cutter> {
        self.refuse_foreign_options(name)?;
        Ok(match name {
            CutterName::Words => Cutter::Words(Words { letters: self.letters, ngrams: self.ngrams.unwrap_or(1) }),
            CutterName::Lines => Cutter::Lines,
            CutterName::Fields | CutterName::Tsv | CutterName::Csv => Cutter::Table(self.table(name, line_end)?),
            CutterName::Regex => {
                let pattern =
                    pattern.ok_or_else(|| usage("regex needs a pattern in UTF-8: mr-map regex PATTERN [FILE…]"))?;
                Cutter::Regex(Pattern::new(pattern).map_err(|error| Error::Usage(error.to_string()))?)
            }
            CutterName::Json => Cutter::Json,
        })
    }

    fn refuse_foreign_options(&self, name: CutterName) -> Result<()> {
        use CutterName::{Csv, Fields, Tsv, Words};
        for (option, _) in self.given() {
            let (owners, listed) = match option {
                "--recursive" | "--lookup" | "--on" => continue,
                "--letters" | "--ngrams" => (&[Words][..], "words"),
                "-w" => (&[Fields][..], "fields"),
                _ => (&[Fields, Tsv, Csv][..], "fields, tsv and csv"),
            };
            if !owners.contains(&name) {
                return Err(usage(format!("{option} is an option of {listed} only")));
            }
        }
        Ok(())
    }

    fn table(&self, name: CutterName, line_end: LineEnd) -> Result<Table> {
        let TableArgs { delimiter, whitespace, header, no_header, names, skip, skip_last, ragged, .. } =
            self.table.clone();
        let header = match name {
            _ if header => HeaderRow::Stated,
            CutterName::Tsv | CutterName::Csv if !no_header => HeaderRow::Assumed,
            _ => HeaderRow::Absent,
        };
        let separator_stated = delimiter.is_some() || whitespace;
        Ok(Table { syntax: self.syntax(name, line_end)?, separator_stated, header, names, skip, skip_last, ragged })
    }

    fn syntax(&self, name: CutterName, line_end: LineEnd) -> Result<Syntax> {
        let TableArgs { delimiter, whitespace, comment, quote, escape, .. } = &self.table;
        let (usual_separator, usual_quote) = if name == CutterName::Csv { (b",", "\"") } else { (b"\t", "") };
        let separator = delimiter.as_ref().map_or(&usual_separator[..], |separator| &separator.0);
        let quote = one_byte("--quote", quote.as_deref().unwrap_or(usual_quote))?;
        // A quote that escapes a quote is the usual doubling.
        let escape =
            one_byte("--escape", escape.as_deref().unwrap_or_default())?.filter(|&escape| Some(escape) != quote);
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
}

fn one_byte(option: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        [] => Ok(None),
        [byte] if *byte != b' ' => Ok(Some(*byte)),
        _ => Err(usage(format!("{option} takes one ASCII character other than a space, or '' for none"))),
    }
}

pub fn usage(problem: impl Into<String>) -> Error {
    Error::Usage(problem.into())
}
