//! The command line of `mr-sort`.

use std::path::PathBuf;

use clap::value_parser;

use crate::cli::map::SourceArgs;
use crate::cli::stage::StageArgs;

const EXAMPLES: &str = r"Examples:
  mr-sort -k price:r -k name --head 10 sales.csv   # the ten dearest rows
  mr-sort --per user -k ts:r --head 1 events.jsonl # each user's latest event
  mr-sort --split-by day --output-dir days log.csv # a folder for each day
  mr-map words book.txt | mr-sort | mr-reduce sum  # lines, by the first field
  mr-sort -k2,2nr -k1,1 counts.tsv                 # by count, then by word
  mr-sort -u -S 100M -o unique.txt.gz big.txt      # distinct lines, in 100 MiB
  mr-sort -m sorted/                               # merge a job's part files
  mr-sort --partitions 4 --output-dir parts \
      --combiner 'mr-combine sum' pairs.tsv";

/// Sort lines, or the rows of a table, in bounded memory
///
/// A command that names a column, or has --from, reads a table. It keeps the header, and puts
/// numbers in order of value, then text, then missing values. Any other command sorts lines by
/// their bytes, with the options of GNU sort. Ties always stay in input order.
#[derive(Debug, clap::Parser)]
#[command(name = "mr-sort", version, after_help = EXAMPLES, args_override_self = true, disable_help_flag = true)]
// These three letters mean what they do to GNU sort.
#[command(disable_version_flag = true)]
#[command(mut_arg("recursive", |arg| arg.short(None)), mut_arg("whitespace", |arg| arg.short(None)))]
pub struct Args {
    /// Files or folders to read [default: standard input]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Sort a table by NAME[:FLAGS], or lines by FIELD[.BYTE][FLAGS][,FIELD[.BYTE][FLAGS]] as GNU sort does; the flags
    /// are b, f, g, h, n, r and V
    #[arg(short, long = "key", value_name = "KEY")]
    pub keys: Vec<String>,
    /// Keep only the first N rows or lines, which is quicker than sorting them all
    #[arg(long, value_name = "N", conflicts_with = "task")]
    pub head: Option<usize>,
    /// Sort by these columns first, and let --head keep N rows of each group
    #[arg(long, value_name = "COLUMNS")]
    pub per: Vec<String>,
    /// Write the rows of each value of COLUMNS in DIR/COLUMN=value/, as Hive does
    #[arg(long, value_name = "COLUMNS", requires = "output_dir")]
    pub split_by: Vec<String>,
    /// Write part files in the new folder DIR; it appears whole or not at all
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "merge"])]
    pub output_dir: Option<PathBuf>,
    /// Write these columns or expressions of a table, and not its whole rows
    #[arg(short, long = "value", value_name = "LIST", allow_hyphen_values = true)]
    pub values: Vec<String>,
    /// End fields at blanks, as GNU sort does without -t
    #[arg(short = 'w', long, conflicts_with_all = ["separator", "partition_key"])]
    pub at_blanks: bool,
    /// Sort even by a key that no line has, or by numbers that would be misread
    #[arg(long)]
    pub lenient: bool,
    /// Compare decimal numbers, such as -1.5
    #[arg(short, long)]
    numeric_sort: bool,
    /// Compare numbers that may have an exponent, such as 9e-05
    #[arg(short, long)]
    general_numeric_sort: bool,
    /// Compare sizes, such as 2K and 1G
    #[arg(short, long)]
    human_numeric_sort: bool,
    /// Compare the numbers within text by value, so that chr2 precedes chr10
    #[arg(short = 'V', long)]
    version_sort: bool,
    /// Compare ASCII letters without their case
    #[arg(short = 'f', long)]
    ignore_case: bool,
    /// Pass over the blanks at the start of a key
    #[arg(short = 'b', long)]
    ignore_leading_blanks: bool,
    /// Put the greatest key first
    #[arg(short, long)]
    reverse: bool,
    /// Keep only the first line of each key; unless a key is stated, that is the whole line
    #[arg(short, long)]
    pub unique: bool,
    /// Keep lines with equal keys in input order, as always
    #[arg(short, long)]
    stable: bool,
    /// Merge inputs that are already sorted
    #[arg(short, long, conflicts_with = "task")]
    pub merge: bool,
    /// Only check the order, and report the first line that breaks it
    #[arg(short = 'c', conflicts_with_all = NOT_WITH_CHECK)]
    check_aloud: bool,
    /// Only check the order, and answer by the exit status alone
    #[arg(short = 'C', conflicts_with_all = NOT_WITH_CHECK)]
    check_quietly: bool,
    /// The same as -c, or with =quiet as -C
    #[arg(long, value_name = "HOW", conflicts_with_all = NOT_WITH_CHECK, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "diagnose-first")]
    check: Option<Check>,
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    /// Print version
    #[arg(long, action = clap::ArgAction::Version)]
    version: Option<bool>,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub task: MapTaskArgs,
    #[command(flatten)]
    pub stage: StageArgs,
}

const NOT_WITH_CHECK: [&str; 5] = ["task", "output", "output_dir", "head", "to"];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options of a map task")]
#[group(id = "task")]
pub struct MapTaskArgs {
    /// Share the lines among N part files by Hadoop's hash of their key
    #[arg(long, value_name = "N", requires = "output_dir", value_parser = value_parser!(u32).range(1..=100_000))]
    pub partitions: Option<u32>,
    /// Hash the fields SPEC, such as 1,1, as Hadoop's KeyFieldBasedPartitioner does
    #[arg(long, value_name = "SPEC", requires = "partitions", allow_hyphen_values = true)]
    pub partition_key: Vec<String>,
    /// Run COMMAND on each partition of each spill, and at the merge of three or more spills
    #[arg(long, value_name = "COMMAND")]
    pub combiner: Option<String>,
    /// Spill when the buffer is this full [default: 0.8]
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    pub spill_percent: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Check {
    DiagnoseFirst,
    #[value(alias = "silent")]
    Quiet,
}

impl Args {
    /// The ordering options, as the flags of a key spec.
    pub fn global_flags(&self) -> String {
        let flags = [
            (self.ignore_leading_blanks, 'b'),
            (self.ignore_case, 'f'),
            (self.general_numeric_sort, 'g'),
            (self.human_numeric_sort, 'h'),
            (self.numeric_sort, 'n'),
            (self.reverse, 'r'),
            (self.version_sort, 'V'),
        ];
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect()
    }

    pub fn check(&self) -> Option<Check> {
        self.check_quietly.then_some(Check::Quiet).or(self.check).or(self.check_aloud.then_some(Check::DiagnoseFirst))
    }
}

fn parse_fraction(text: &str) -> Result<f32, &'static str> {
    let fraction = text.parse().ok().filter(|&fraction| fraction > 0.0 && fraction <= 1.0);
    fraction.ok_or("expected a fraction above 0 and up to 1, such as 0.8")
}
