//! `mr-sort`: the shuffle as a command, with the options of GNU sort.

mod args;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use itertools::Itertools;

use super::map::CutterName;
use super::stage::reads_table;
use super::{exit_after_parsing, exit_after_writing};
use crate::error::{Error, Result};
use crate::format::table::TableFormat;
use crate::map::{Escaping, Values};
use crate::os::pipe_mark::OutputPromise;
use crate::stage::query::calls::items;
use crate::stage::sort::{ColumnKey, LineSortSpec, MapTaskSpec, Mode, SortInput, SortSpec, TableSortSpec};
use crate::stage::{StageOptions, Tool};
use args::{Args, Check, MapTaskArgs};

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    let mut promise = OutputPromise::make();
    let args = match parse(std::env::args_os().collect()) {
        Ok(args) => args,
        Err(error) => return exit_after_parsing(&error, promise),
    };
    let spec = args.spec();
    if spec.options.writes_to_a_file() || spec.mode == Mode::Check || spec.output_dir.is_some() {
        promise.release();
    }
    let mut found_disorder = false;
    let outcome = args.input(&spec.options).and_then(|input| spec.run(input, &mut found_disorder));
    if found_disorder && args.check() == Some(Check::Quiet) {
        ExitCode::FAILURE
    } else {
        exit_after_writing(Tool::Sort.name(), promise, outcome)
    }
}

/// Parses a command line. On a table, `-t` and `-w` still say how the input is cut, and so stand for the cutter's options.
fn parse(mut words: Vec<OsString>) -> Result<Args, clap::Error> {
    let args = Args::try_parse_from(&words)?;
    let names_columns = args.names_columns();
    let has_groups = !args.per.is_empty() || !args.split_by.is_empty();
    let mut implied: Vec<OsString> = Vec::new();
    if !args.source.names_cutter() && (has_groups && !names_columns || args.at_blanks && names_columns) {
        implied.extend(["--from", "fields"].map(Into::into));
        implied.extend(names_columns.then(|| "--header".into()));
    } else if !reads_table(names_columns, &args.source, &args.stage).unwrap_or(false) {
        return Ok(args);
    }
    implied.extend(args.at_blanks.then(|| "--whitespace".into()));
    implied.extend(args.stage.separator.into_iter().flat_map(|it| ["--delimiter".into(), OsString::from_vec(it.0)]));
    // Options that come later win.
    words.splice(1..1, implied);
    let mut args = Args::try_parse_from(words)?;
    args.stage.separator = None;
    Ok(args)
}

impl Args {
    fn names_columns(&self) -> bool {
        let is_number = |item: &str| item.bytes().all(|byte| byte.is_ascii_digit());
        self.keys.iter().any(|key| !ColumnKey::is_spec(key))
            || !self.per.iter().chain(&self.split_by).flat_map(|list| items(list)).all(is_number)
            || !self.values.is_empty()
    }

    fn spec(&self) -> SortSpec {
        let mode = match self.check() {
            Some(_) => Mode::Check,
            None if self.merge => Mode::Merge,
            None => Mode::Sort,
        };
        SortSpec {
            options: self.stage.clone().options(self.files.clone()),
            mode,
            unique: self.unique,
            lenient: self.lenient,
            head: self.head,
            output_dir: self.output_dir.clone(),
        }
    }

    fn input(&self, options: &StageOptions) -> Result<SortInput> {
        let MapTaskArgs { partitions, partition_key, combiner, spill_percent } = self.task.clone();
        if !reads_table(self.names_columns(), &self.source, &self.stage)? {
            let map_task = MapTaskSpec { partitions, partition_key, combiner, spill_percent };
            let (keys, flags) = (self.keys.clone(), self.global_flags());
            return Ok(SortInput::Lines(LineSortSpec { keys, flags, at_blanks: self.at_blanks, map_task }));
        }
        if partitions.is_some() || combiner.is_some() || spill_percent.is_some() {
            let remedy = "--split-by shares the rows of a table among files";
            return Err(Error::Usage(format!("the options of a map task are for lines; {remedy}")));
        }
        self.table(options).map(|table| SortInput::Table(table.into()))
    }

    fn table(&self, options: &StageOptions) -> Result<TableSortSpec> {
        let flags = self.global_flags();
        let groups = |lists: &[String]| -> Result<Vec<_>> {
            lists.iter().flat_map(|list| items(list)).map(|item| ColumnKey::parse_list(item, "")).flatten_ok().collect()
        };
        let mut keys = groups(&self.split_by)?;
        let split_width = keys.len();
        keys.extend(groups(&self.per)?);
        let group_width = keys.len();
        if keys.iter().any(|key| key.flags.contains(['f', 'b']) || key.expression == "*") {
            return Err(Error::Usage(
                "a group is one exact value of named columns; for any case, use lower(NAME)".into(),
            ));
        }
        let default = if self.unique { Some("*") } else { (group_width == 0).then_some("$1") };
        for list in self.keys.iter().map(String::as_str).chain(default.filter(|_| self.keys.is_empty())) {
            keys.extend(ColumnKey::parse_list(list, &flags)?);
        }

        let own = input_format(self.source.cutter_name(&self.files)?);
        // The end of a pipe is for a person to read.
        let is_shown = matches!(own, Some(TableFormat::Tsv | TableFormat::Parquet))
            && options.writes_to_terminal()
            && self.output_dir.is_none();
        let format = options.stated_format().or(is_shown.then_some(TableFormat::Table)).or(own);
        // `--to` asks for the format as we write it, but only a JSON object as it came has all that it had.
        let is_own_format = format == own && (options.to.is_none() || own == Some(TableFormat::Json));
        let values = match &self.values[..] {
            [] if is_own_format && own != Some(TableFormat::Parquet) && !self.adds_columns(options)? => Values::RawRow,
            [] => Values::Listed(vec!["*".to_owned()]),
            lists => Values::Listed(lists.to_vec()),
        };
        let format = format.or((values != Values::RawRow).then(|| options.table_format()));
        let expressions = keys.iter().map(|key| key.expression.clone()).collect();
        let map = self.source.spec(&self.files, options.line_end, expressions, values)?;
        Ok(TableSortSpec { map, keys, group_width, split_width, format })
    }

    /// Whether rows get columns that their text lacks.
    fn adds_columns(&self, options: &StageOptions) -> Result<bool> {
        let rows = self.source.spec(&self.files, options.line_end, Vec::new(), Values::RawRow)?;
        let mapper = rows.mapper(options, None, b"\t", Escaping::Lossless)?;
        Ok(mapper.adds_columns(&mapper.list_inputs(&self.files)?))
    }
}

/// The format of the rows that `cutter` reads, if it is one that we write.
fn input_format(cutter: CutterName) -> Option<TableFormat> {
    match cutter {
        CutterName::Tsv => Some(TableFormat::Tsv),
        CutterName::Csv => Some(TableFormat::Csv),
        CutterName::Json => Some(TableFormat::Json),
        CutterName::Parquet => Some(TableFormat::Parquet),
        _ => None,
    }
}
