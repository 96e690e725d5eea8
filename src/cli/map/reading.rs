//! The options that say how an input is cut, which `mr-map` and the table commands share.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use itertools::Itertools;

use crate::cli::stage::{Separator, separator_parser};
use crate::error::{Error, Result};
use crate::io::listing::Subfolders;
use crate::map::{Cutter, Dialect, HeaderRow, Lookup, Pattern, Syntax, Table, Words, list_files};
use crate::record::scan::LineEnd;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReadingArgs {
    /// Enter every folder within a folder, and not only those named NAME=VALUE
    #[arg(short, long)]
    recursive: bool,
    /// Add the columns of the matching row of FILE, as NAME.column [default NAME: the file's stem]
    #[arg(long, value_name = "[NAME=]FILE", requires = "on")]
    lookup: Vec<String>,
    /// Match the lookup's column KEY with EXPR [default EXPR: the column of the same name]
    #[arg(long, value_name = "KEY[=EXPR],…", requires = "lookup")]
    on: Vec<String>,

    /// Take Unicode's words, without the punctuation around them
    #[arg(long, help_heading = "Options of words")]
    letters: bool,
    /// Take each run of N words within a line, joined by spaces
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..), help_heading = "Options of words")]
    ngrams: Option<usize>,

    #[command(flatten)]
    table: TableArgs,
}

#[derive(Clone, Debug, Default, clap::Args)]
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
    /// Each object of JSON Lines or of a JSON array; fields are paths such as user.name
    Json,
    /// Each row of a Parquet file; fields have names and numbers, and paths lead into structs, lists and maps
    Parquet,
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
        let lookups = self.lookup.iter().zip(&self.on).flat_map(|(file, on)| [("--lookup", file), ("--on", on)]);
        let options = options.into_iter().filter_map(|(option, value)| Some((option, value?)));
        options.chain(lookups.map(|(option, value)| (option, Some(value.into())))).collect()
    }

    /// The lookups of an input that is read as `name`, with `cutter`.
    pub fn lookups(&self, name: CutterName, cutter: &Cutter) -> Result<Vec<Arc<Lookup>>> {
        if self.lookup.len() != self.on.len() {
            return Err(usage("each --lookup takes one --on; put several keys in one, as in --on year,month"));
        }
        let lookup = |(argument, on): (&String, &String)| {
            let stated =
                argument.split_once('=').filter(|(name, _)| !name.contains('/') && !Path::new(argument).exists());
            let path = Path::new(stated.map_or(argument.as_str(), |(_, path)| path));
            let stem = path.file_prefix().unwrap_or_default().to_string_lossy();
            let cutters = lookup_cutters(path, name, cutter)?;
            Lookup::new(stated.map_or(stem.into(), |(name, _)| name.into()), path.into(), cutters, on).map(Arc::new)
        };
        self.lookup.iter().zip(&self.on).map(lookup).collect()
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
            CutterName::Parquet => Cutter::Parquet,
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

/// The ways to try on a lookup's file: as its suffix says, and then as the input is read, with `cutter`.
fn lookup_cutters(path: &Path, input: CutterName, cutter: &Cutter) -> Result<Vec<Cutter>> {
    let first_file = || list_files(&[path.into()], &Subfolders::of_stage()).ok()?.first()?.path().map(Path::to_owned);
    let by_suffix = CutterName::of_path(path).or_else(|| CutterName::of_path(&first_file()?));
    let like_input = [CutterName::Csv, CutterName::Json].contains(&input).then_some(input);
    let names = match by_suffix {
        Some(name) => vec![name],
        None => like_input.into_iter().chain([CutterName::Tsv]).collect(),
    };
    let plain = |name| ReadingArgs::default().cutter(name, None, LineEnd::Newline);
    let mut cutters: Vec<_> = names.into_iter().map(plain).try_collect()?;
    if let (Cutter::Table(first), Cutter::Table(table)) = (&cutters[0], cutter) {
        cutters.push(Cutter::Table(Table { syntax: table.syntax.clone(), ..first.clone() }));
    }
    for cutter in &mut cutters {
        if let Cutter::Table(table) = cutter {
            // Nothing is added up, so a row of totals does no harm.
            table.skip_last = Some(0);
        }
    }
    // A pipe can be read only once.
    cutters.truncate(if path.is_file() || path.is_dir() || !path.exists() { usize::MAX } else { 1 });
    Ok(cutters)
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
