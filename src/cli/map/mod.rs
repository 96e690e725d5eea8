//! `mr-map`: cuts text into keys and values.

mod args;

use std::process::ExitCode;

use clap::CommandFactory;

pub use self::args::Args;
use super::task::{MAP_KEY_FIELDS, Task};
use crate::error::{Error, Result};
use crate::io::input::Input;
use crate::map::{Mapper, NO_SPLITS, Options, Pass};
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{Context, Counter, Record, Sink, pump};

const TOOL: &str = "mr-map";

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    let args = Args::try_parse_from(std::env::args_os()).unwrap_or_else(|error| error.exit());
    super::exit(TOOL, run(&args, Task::current().as_ref()))
}

/// A validated command line, ready to run as a program or within `mr-run`.
#[derive(Debug)]
pub struct Plan {
    mapper: Mapper,
    /// Standard input is a split that starts after its file's first line.
    stdin_is_mid_file: bool,
}

impl Plan {
    /// `task` gives the output separator, and says which file and split standard input is.
    pub fn new(args: &Args, task: Option<&Task>) -> Result<Self> {
        let side = |task: &Task| task.output_cut(if task.is_map() { "map" } else { "reduce" });
        let map_task = task.filter(|task| task.is_map());
        let options = Options {
            // Lines that trickle in, as from `tail -f`, go out as they come.
            read: ReadOptions { eager: task.is_none() && args.files().is_empty(), ..args.stage.read_options(task) }
                .without_joined_marks(),
            separator: args.stage.key_cut(task.map(side).unwrap_or_default()).separator,
            bad_data: args.stage.bad_data(),
            stdin_file: map_task.and_then(|task| task.get("mapreduce.map.input.file")).map(Into::into),
            in_task: map_task.is_some(),
        };
        let cutter = args.cutter()?;
        let selections = args.selections(&cutter)?;
        let stdin_is_mid_file = map_task.and_then(|task| task.number("mapreduce.map.input.start")).unwrap_or(0) > 0;
        let plan = Self { mapper: Mapper::new(cutter, selections, options)?, stdin_is_mid_file };
        match (args.stage.key_fields, plan.key_cut().fields) {
            (Some(stated), keys) if stated != keys => {
                Err(Error::Usage(format!("--key-fields is {stated}, but -k gives {keys}; here -k alone decides")))
            }
            _ => Ok(plan),
        }
    }

    /// The cut that gives a printed line's record back: the output separator, and the number of `-k` fields.
    pub fn key_cut(&self) -> KeyCut {
        KeyCut { separator: self.mapper.options().separator.clone(), fields: self.mapper.selections()[0].keys.len() }
    }

    pub fn into_mapper(self) -> Mapper {
        self.mapper
    }

    fn source(&self, inputs: Vec<Input>, context: &Context) -> Blocks<Pass<'_>> {
        let mid_file = self.stdin_is_mid_file && inputs.iter().any(|input| matches!(input, Input::Stdin));
        self.mapper.source(inputs, mid_file, context)
    }

    /// Fails where the settings of a map task would silently change the result.
    fn check_task(&self, task: &Task) -> Result<()> {
        let keys = self.key_cut().fields;
        if keys > 1 && task.reducers() > 0 && task.get(MAP_KEY_FIELDS).is_none() {
            let problem = format!("-k gives {keys} key fields, but the job would take only the first");
            return Err(Error::Failed(format!("{problem}; add -D {MAP_KEY_FIELDS}={keys}")));
        }
        let combines_files = task.get("mapred.input.format.class").is_some_and(|class| class.contains("Combine"));
        if combines_files && self.mapper.tells_files_apart() {
            let problem = "this input format hides where each file starts, which headers, joins and `file` depend on";
            return Err(Error::Failed(format!("{problem}; leave out -inputformat, and add {NO_SPLITS}")));
        }
        Ok(())
    }
}

fn run(args: &Args, task: Option<&Task>) -> Result<()> {
    let plan = Plan::new(args, task)?;
    if let Some(task) = task.filter(|task| task.is_map()) {
        plan.check_task(task)?;
    }
    let inputs = Input::list(&args.files())?;
    let separator = plan.key_cut().separator;
    let layout = if plan.mapper.has_values() { Layout::Joined(separator.clone()) } else { Layout::KeyOnly };
    let shown = [Counter::MapInputRecords, Counter::MapOutputRecords];
    args.stage.run(TOOL, task, &shown, |context, output| {
        pump(&plan.source(inputs, context), args.stage.threads(task), context, |turn| {
            let writer = LineWriter::new(output, turn, &layout, args.stage.line_end());
            if plan.mapper.has_values() {
                Box::new(writer)
            } else {
                Box::new(NeverBlank { writer, separator: &separator })
            }
        })?;
        plan.mapper.check_preambles()
    })
}

/// Writes an empty key without a value as a lone separator, since the next stage would skip a blank line.
struct NeverBlank<'a> {
    writer: LineWriter<'a>,
    separator: &'a [u8],
}

impl Sink for NeverBlank<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for (index, filled) in records.split(|record| record.key.is_empty()).enumerate() {
            if index > 0 {
                self.writer.write(&[Record { key: self.separator, value: b"" }])?;
            }
            self.writer.write(filled)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.writer.flush()
    }
}
