//! The options by which the other stages read a table as `mr-map` does.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use itertools::Itertools;

use super::reading::{CutterName, ReadingArgs, usage};
use crate::error::Result;
use crate::io::codec::Codec;
use crate::io::input::Input;
use crate::io::listing::is_pipe;
use crate::map::{Request, Selection, Values, list_files};
use crate::record::scan::LineEnd;
use crate::stage::MapSpec;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Reading a table")]
pub struct SourceArgs {
    /// Read a table with this cutter [default: by the files' suffix, or else tsv]
    #[arg(long, value_name = "CUTTER")]
    from: Option<CutterName>,
    /// Make a row of each match of REGEX, with its groups for columns; implies --from regex
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Keep only the rows for which EXPR holds
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    conditions: Vec<String>,
    #[command(flatten)]
    reading: ReadingArgs,
}

impl SourceArgs {
    /// Whether `--from` or `--pattern` asks for a table.
    pub fn names_cutter(&self) -> bool {
        self.from.is_some() || self.pattern.is_some()
    }

    /// One of the given options, all of which only a table command can honour.
    pub fn first_given(&self) -> Option<String> {
        let own = [("--from", self.from.is_some()), ("--pattern", self.pattern.is_some())];
        let own = own.into_iter().chain([("--where", !self.conditions.is_empty())]);
        let given = own.filter(|(_, is_given)| *is_given).map(|(option, _)| option);
        given.chain(self.reading.given().into_iter().map(|(option, _)| option)).next().map(Into::into)
    }

    /// The cutter that `--from` names, or else that for the suffix of `files` and of the files in folders among them.
    pub fn cutter_name(&self, files: &[PathBuf]) -> Result<CutterName> {
        match (self.from, &self.pattern) {
            (Some(CutterName::Regex), None) => return Err(usage("--from regex needs a --pattern")),
            (None | Some(CutterName::Regex), Some(_)) => return Ok(CutterName::Regex),
            (Some(_), Some(_)) => return Err(usage("--pattern is an option of --from regex only")),
            (Some(name), None) => return Ok(name),
            (None, None) => {}
        }
        let inputs = list_files(files, &self.reading.subfolders())?;
        // A pipe has no suffix of its own, and so is taken to be like the files beside it.
        let named = inputs.iter().filter_map(Input::path).filter_map(|path| {
            let name = CutterName::of_path(path).or((!is_pipe(path)).then_some(CutterName::Tsv))?;
            Some((name, path))
        });
        match named.dedup_by(|a, b| a.0 == b.0).take(2).collect_vec()[..] {
            [] => Ok(CutterName::Tsv),
            [(first, one), (second, other), ..] => Err(usage(format!(
                "by their names, {} is {first} and {} is {second}; read them apart, or name one format with --from",
                one.display(),
                other.display()
            ))),
            [(name, _)] => Ok(name),
        }
    }

    /// The mapper that makes `keys` and `values`, each a list of expressions, of the rows of `files`.
    pub fn spec(&self, files: &[PathBuf], line_end: LineEnd, keys: Vec<String>, values: Values) -> Result<MapSpec> {
        let name = self.cutter_name(files)?;
        let cutter = self.reading.cutter(name, self.pattern.as_deref(), line_end)?;
        let lookups = self.reading.lookups(name, &cutter)?;
        let request = Request { keys, values, conditions: self.conditions.clone(), lookups };
        let selections = vec![Selection::new(None, request)?];
        Ok(MapSpec { cutter, selections, subfolders: self.reading.subfolders() })
    }

    /// The words after `mr-map` that read `files` in the same way: the cutter, any pattern, and the options.
    pub fn map_arguments(&self, files: &[PathBuf]) -> Result<Vec<OsString>> {
        let mut words = vec![self.cutter_name(files)?.to_string().into()];
        // A pattern must not look like an option.
        words.extend(
            self.pattern
                .iter()
                .map(|text| if text.starts_with('-') { format!("\\{text}") } else { text.clone() }.into()),
        );
        for (option, value) in self.reading.given() {
            words.extend([option.into()].into_iter().chain(value));
        }
        words.extend(self.conditions.iter().flat_map(|condition| ["--where".into(), condition.into()]));
        Ok(words)
    }
}

impl CutterName {
    /// The cutter that the suffix of `path` stands for, before any codec's.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = if Codec::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" => Some(Self::Json),
            suffix @ ("csv" | "tsv" | "json" | "parquet") => Self::from_str(suffix, false).ok(),
            _ => None,
        }
    }
}
