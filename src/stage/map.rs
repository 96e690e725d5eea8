//! The work of `mr-map`.

use std::sync::Arc;

use super::{BoundStage, Operator, StageOptions, Tool};
use crate::error::{Error, Result};
use crate::format::parquet;
use crate::format::table::Rows;
use crate::hadoop::cluster::map_combiner::MapCombiner;
use crate::hadoop::settings::{MAP_KEY_FIELDS, NO_SPLITS};
use crate::hadoop::{Settings, Side, Task};
use crate::io::input::Input;
use crate::io::listing::Subfolders;
use crate::map::{Cutter, Escaping, Mapper, Options, Selection, Start};
use crate::record::blocks::ReadOptions;
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{Counter, Record, Sink, pump};

#[derive(Debug)]
pub struct MapSpec {
    pub cutter: Cutter,
    /// One for each side of a join, or else one for all input.
    pub selections: Vec<Selection>,
    pub subfolders: Subfolders,
}

impl MapSpec {
    /// `task` says which file standard input is. `separator` joins the fields of a key or a value.
    pub fn mapper(
        self,
        stage: &StageOptions,
        task: Option<&Task>,
        separator: &[u8],
        escaping: Escaping,
    ) -> Result<Mapper> {
        let map_task = task.filter(|task| task.side() == Side::Map);
        let options = Options {
            // Lines that trickle in, as from `tail -f`, go out as they come.
            read: ReadOptions { eager: task.is_none() && stage.files.is_empty(), ..stage.read_options(task) }
                .without_joined_marks(),
            separator: separator.to_vec(),
            escaping,
            subfolders: self.subfolders,
            bad_data: stage.bad_data,
            // The other half is for the work on the records.
            lookup_memory: stage.memory(None) / 2,
            is_in_task: task.is_some(),
            stdin_file: map_task.and_then(|task| task.get("mapreduce.map.input.file")).map(Into::into),
            whole_files_remedy: map_task.map(|_| NO_SPLITS),
        };
        Mapper::new(self.cutter, self.selections, options)
    }

    /// `task` gives the output separator too.
    pub(super) fn bind(self, stage: &StageOptions, task: Option<&Task>) -> Result<(KeyCut, Operator)> {
        let job_cut = task.map(|task| task.output_cut(task.side())).transpose()?;
        let separator = stage.key_cut(job_cut.unwrap_or_default()).separator;
        let mapper = match stage.asked_format() {
            None => self.mapper(stage, task, &separator, Escaping::Backslash)?,
            Some(_) if self.selections[0].side.is_some() => {
                return Err(Error::Usage("the sides of a join are records for mr-reduce, so leave out --to".into()));
            }
            Some(_) => self.mapper(stage, task, b"\t", Escaping::Lossless)?,
        };
        if task.is_some() && mapper.selections()[0].has_star_key() {
            return Err(Error::Usage("a job must know how many fields its key has, so -k cannot be *".into()));
        }
        let fields = mapper.selections()[0].keys.len().max(1);
        if let Some(stated) = stage.key_fields.filter(|&stated| stated != fields) {
            return Err(Error::Usage(format!(
                "--key-fields is {stated}, but -k gives {fields}; here -k alone decides"
            )));
        }
        Ok((KeyCut { separator, fields }, Operator::Map(Arc::new(mapper))))
    }
}

pub(super) fn run(stage: &BoundStage, mapper: &Mapper, task: Option<&Task>) -> Result<()> {
    if let Some(task) = task.filter(|task| task.side() == Side::Map) {
        check_task(mapper, &stage.cut, task)?;
    }
    let BoundStage { options, cut: KeyCut { separator, .. }, .. } = stage;
    // A task is given its input by the job, whatever files lie in its folder.
    let inputs = match task {
        Some(task) if matches!(mapper.cutter(), Cutter::Parquet) => parquet::inputs_of(task, &options.files)?,
        Some(_) => Input::list(&options.files)?,
        None => mapper.list_inputs(&options.files)?,
    };
    let mid_file = task.is_some_and(Task::is_later_split) && inputs.iter().any(|input| matches!(input, Input::Stdin));
    let start = if mid_file { Start::MidFile } else { Start::Top };
    let layout = if mapper.has_values() { Layout::Joined(separator.clone()) } else { Layout::KeyOnly };
    let shown = [Counter::MapInputRecords, Counter::MapOutputRecords];
    if let Some(format) = options.asked_format() {
        let heading = |_| mapper.final_heading().columns();
        let layout = match mapper.selections()[0].has_keys() {
            true if mapper.has_values() => Layout::Joined(b"\t".into()),
            true => Layout::KeyOnly,
            false => Layout::ValueOnly,
        };
        return options.run(Tool::Map, task, &shown, |context, output| {
            options.write_table(format, Rows { layout, heading: &heading }, output, |sink| {
                pump(&mapper.source(inputs, start, context), options.threads(task), context, sink)
            })
        });
    }
    let combiner = MapCombiner::of_task(task, separator)?;
    options.run(Tool::Map, task, &shown, |context, output| {
        if let Some(combiner) = &combiner {
            return combiner.run(&mapper.source(inputs, start, context), context, output);
        }
        pump(&mapper.source(inputs, start, context), options.threads(task), context, |turn| {
            let writer = LineWriter::new(output, turn, &layout, options.line_end);
            if mapper.has_values() { Box::new(writer) } else { Box::new(NeverBlank { writer, separator }) }
        })
    })
}

/// Fails where the settings of a map task would silently change the result.
fn check_task(mapper: &Mapper, cut: &KeyCut, task: &Task) -> Result<()> {
    let keys = cut.fields;
    if keys > 1 && task.reducers()? > 0 && !task.states_key_fields() {
        let problem = format!("-k gives {keys} key fields, but the job would take only the first");
        return Err(Error::Failed(format!("{problem}; add -D {MAP_KEY_FIELDS}={keys}")));
    }
    let combines_files = task.get("mapred.input.format.class").is_some_and(|class| class.contains("Combine"));
    if combines_files && mapper.tells_files_apart() {
        let problem = "this input format hides where each file starts, which headers, joins and `file` depend on";
        return Err(Error::Failed(format!("{problem}; leave out -inputformat, and add {NO_SPLITS}")));
    }
    Ok(())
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
