//! The options that the four stages share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{OsStringValueParser, RangedU64ValueParser, TypedValueParser};
use encoding_rs::Encoding;

use super::map::SourceArgs;
use super::{parse_bytes, parse_size};
use crate::error::{Error, Result};
use crate::format::table::TableFormat;
use crate::io::codec::Codec;
use crate::os::pipe_mark::OutputPromise;
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::stage::{StageOptions, StageSpec, Tool};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options of every stage")]
#[command(arg = super::manual::option())]
pub struct StageArgs {
    /// Write FILE instead of standard output; it appears whole or not at all, compressed by its suffix
    #[arg(short, long, value_name = "FILE", value_parser = output_parser())]
    pub output: Option<PathBuf>,
    /// Write a table in FORMAT; `table` lines up the columns, and `records` has no header
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub to: Option<TableFormat>,
    /// Separate fields by SEP instead of a tab
    #[arg(short = 't', long = "field-separator", value_name = "SEP", value_parser = separator_parser(), allow_hyphen_values = true)]
    pub separator: Option<Separator>,
    /// The key is the first N fields [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=65_536))]
    pub key_fields: Option<usize>,
    /// End records at NUL instead of at line ends
    #[arg(short, long)]
    pub zero_terminated: bool,
    /// Read text that is not UTF-8, such as latin1, cp1251, shift_jis or utf-16le; the output is UTF-8
    #[arg(long, value_name = "LABEL", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Skip bad records and say how many, instead of stopping at the first
    #[arg(long)]
    pub skip_bad: bool,
    /// Refuse a record longer than SIZE [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub max_record: Option<usize>,
    /// Keep memory within SIZE, such as 100M or 10% [default: a quarter of what is available]
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = parse_size)]
    pub buffer_size: Option<usize>,
    /// Spill to DIR; several are used in turn [default: $TMPDIR]
    #[arg(short = 'T', long, value_name = "DIR")]
    pub temporary_directory: Vec<PathBuf>,
    /// Use N threads [default: the cores]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub parallel: Option<usize>,
    /// Print Hadoop's counters for this stage to standard error
    #[arg(long)]
    pub stats: bool,
}

/// Bytes that separate fields; never empty.
#[derive(Clone, Debug)]
pub struct Separator(pub Vec<u8>);

/// Parses a separator. `\t`, an octal escape such as `\001` and a hex one such as `\x01` each stand for one byte.
pub fn separator_parser() -> impl TypedValueParser<Value = Separator> {
    OsStringValueParser::new().try_map(|text: OsString| match text.to_str().and_then(escaped_byte) {
        Some(byte) => Ok(Separator(vec![byte])),
        None if text.is_empty() => Err("a separator cannot be empty"),
        None => Ok(Separator(text.into_vec())),
    })
}

fn escaped_byte(text: &str) -> Option<u8> {
    let escape = text.strip_prefix('\\').filter(|escape| escape.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    match escape.split_at_checked(1)? {
        ("t", "") => Some(b'\t'),
        ("x", digits) => u8::from_str_radix(digits, 16).ok(),
        ("u", digits) => u8::from_str_radix(digits, 16).ok().filter(u8::is_ascii),
        _ => u8::from_str_radix(escape, 8).ok(),
    }
}

fn output_parser() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|path| Codec::for_output(path.as_ref()).map(|_| path.into()))
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("name an encoding as the web does, such as latin1, cp1252, iso-8859-2, shift_jis, gbk or utf-16le")
}

impl StageArgs {
    pub fn line_end(&self) -> LineEnd {
        if self.zero_terminated { LineEnd::Nul } else { LineEnd::Newline }
    }

    pub fn options(self, files: Vec<PathBuf>) -> StageOptions {
        StageOptions {
            files,
            line_end: self.line_end(),
            output: self.output.filter(|path| path.as_os_str() != "-"),
            to: self.to,
            separator: self.separator.map(|separator| separator.0),
            key_fields: self.key_fields,
            encoding: self.encoding,
            bad_data: if self.skip_bad { BadData::Skip } else { BadData::Stop },
            max_record: self.max_record,
            memory: self.buffer_size,
            scratch_folders: self.temporary_directory,
            threads: self.parallel,
            stats: self.stats,
        }
    }
}

/// Whether a command reads a table: it says how, or it names a column. Options of the other kind of input are refused.
pub fn reads_table(names_columns: bool, source: &SourceArgs, stage: &StageArgs) -> Result<bool> {
    let option = source.first_given();
    let is_table = names_columns || source.names_cutter() || matches!(option.as_deref(), Some("--where" | "--lookup"));
    match option {
        _ if is_table && stage.key_fields.is_some() => {
            Err(Error::Usage("--key-fields is for records; on a table, -k names the key's columns".to_owned()))
        }
        Some(option) if !is_table => Err(Error::Usage(format!(
            "{option} is an option for tables; name a column with -k, or a format with --from"
        ))),
        _ => Ok(is_table),
    }
}

/// The command line of a stage that a job can run in-process.
pub trait StageCommand: Sized {
    const TOOL: Tool;

    /// `words` start with the program's name.
    fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error>;

    fn spec(self) -> Result<StageSpec>;
}

/// Parses a job's command that starts `tool`.
pub fn parse(tool: Tool, words: &[&str]) -> Result<StageSpec> {
    fn parse_as<C: StageCommand>(words: &[&str]) -> Result<StageSpec> {
        let args = C::parse_words(words.iter().map(Into::into).collect()).map_err(|error| {
            let text = error.render().to_string();
            let problem = text.trim_start_matches("error: ").split("\n\nUsage").next().unwrap_or_default();
            Error::Usage(problem.trim_end().to_owned())
        });
        args?.spec()
    }
    match tool {
        Tool::Map => parse_as::<super::map::Args>(words),
        Tool::Combine => parse_as::<super::combine::Args>(words),
        Tool::Reduce => parse_as::<super::reduce::Args>(words),
        Tool::Sort => Err(Error::Usage("mr-sort is a step of no job".to_owned())),
    }
}

pub fn main<C: StageCommand>() -> ExitCode {
    let mut promise = OutputPromise::make();
    let spec = match C::parse_words(std::env::args_os().collect()) {
        Ok(args) => args.spec(),
        Err(error) => return super::exit_after_parsing(&error, promise),
    };
    if spec.as_ref().is_ok_and(|spec| spec.options.writes_to_a_file()) {
        promise.release();
    }
    super::exit_after_writing(C::TOOL.name(), promise, spec.and_then(StageSpec::run))
}
