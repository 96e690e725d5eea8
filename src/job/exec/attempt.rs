//! One attempt at one task: its folders and environment, and the records' way through it.
//!
//! ```text
//! map:     split -> mapper -> sort buffer (+ combiner) -> spills      or, map-only, -> part file
//! reduce:  merge of one partition -> reducer -> part file
//! ```

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Mutex;

use super::commit::Draft;
use super::convert::converting;
use super::in_process::Combining;
use super::{Interposer, Job};
use crate::aggregate::LinesOf;
use crate::child::{Child, Log, Surroundings, findings};
use crate::error::{About, Error, Result};
use crate::hadoop::environment::variable_name;
use crate::hadoop::{AttemptId, Properties, Role, Settings, Side};
use crate::io::scratch::Scratch;
use crate::job::input::Split;
use crate::job::plan::{MapStrategy, ReduceStrategy, Sorting, Step, Work};
use crate::job::survey::Stored;
use crate::os::folder::remove_tree;
use crate::os::lock;
use crate::os::simd::equal;
use crate::record::decode::{ALREADY_DECODED, Decoding};
use crate::record::evidence::Scope;
use crate::record::{Context, Counter, Discard, MakeSink, Record, Sink, Stage, Turn, counted, tap};
use crate::shuffle::{Combiner, Sorted, SpillRule};
use crate::stage::Operator;

pub struct Attempt<'a> {
    pub job: &'a Job,
    pub id: AttemptId,
    /// This attempt's alone, so that only a successful one's counters reach the job.
    pub context: Context,
    pub log: Log,
    /// Its share of the cores.
    pub threads: usize,
    /// What it writes here becomes part of the job's output.
    pub output: PathBuf,
    properties: Properties,
    pub scratch: Scratch,
    /// Only an attempt that starts children has a folder to run them in.
    surroundings: Option<Surroundings>,
    interposer: Option<&'a dyn Interposer>,
}

/// What all attempts of one run of a job share.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub job: &'a Job,
    pub draft: &'a Draft,
    pub shipped: &'a Stored,
    pub interposer: Option<&'a dyn Interposer>,
}

impl<'a> Attempt<'a> {
    pub fn new(Run { job, draft, shipped, interposer }: Run<'a>, id: AttemptId, threads: usize) -> Result<Self> {
        let scratch = job.runtime.scratch.within(id.to_string());
        let output = draft.attempt_folder(&id.to_string());
        fs::create_dir(&output).about(output.display())?;

        let mut own = vec![
            ("mapreduce.job.id", id.job.to_string()),
            ("mapreduce.task.id", id.task_id()),
            ("mapreduce.task.attempt.id", id.to_string()),
            ("mapreduce.task.partition", id.task.to_string()),
            ("mapreduce.task.ismap", (id.side == Side::Map).to_string()),
            ("mapreduce.task.output.dir", job.runtime.options.paths.uri(&output)),
        ];
        if let Some(piece) = job.plan.split_of(&id).map(|split| &split.pieces[0]) {
            own.push(("mapreduce.map.input.file", job.runtime.options.paths.uri(piece.file.name())));
            own.push(("mapreduce.map.input.start", piece.start.to_string()));
            own.push(("mapreduce.map.input.length", piece.length.to_string()));
        }
        if id.side == Side::Map && matches!(job.plan.input.decoding, Decoding::Stated(_)) {
            own.push((ALREADY_DECODED, true.to_string()));
        }
        let mut properties = job.plan.properties.clone();
        properties.set(findings::LISTENER, findings::Listener::Driver.name());
        own.iter().for_each(|(name, value)| properties.set(name, value));

        let (mut surroundings, mut copy) = (None, None);
        if job.plan.steps.start_children(id.side) {
            let folder = scratch.within("work").folder(0)?;
            fs::create_dir(folder.join("tmp")).and_then(|()| shipped.link_into(&folder)).about(folder.display())?;
            if job.runtime.options.keep_scratch {
                let path = folder.with_file_name("stderr");
                copy = Some(File::create_new(&path).about(path.display())?);
            }
            let names: Vec<_> = own.iter().map(|(name, _)| *name).collect();
            let variables = job.runtime.environment.of_task(id.side, &properties, &names, &folder)?;
            surroundings = Some(Surroundings { folder, variables });
        }
        let log = Log::new(&properties.reporter_prefix(), job.plan.limits.max_counters, copy);
        Ok(Self {
            job,
            id,
            context: Context::new(Scope::Share),
            log,
            threads,
            output,
            properties,
            scratch,
            surroundings,
            interposer,
        })
    }

    /// Maps a split into sorted spills.
    pub fn map(&self, split: &Split, sorting: &Sorting) -> Result<Sorted> {
        let Self { context, .. } = self;
        let steps = &self.job.plan.steps;
        let rule = &sorting.spill;
        let run_mapper = |sink: &mut dyn Sink| {
            let mut sink = rule.metered(sink, context);
            // The plan has made sure that an in-process mapper writes values.
            match steps.aggregation.as_ref().filter(|_| steps.mapper.is_child()) {
                Some(aggregation) => {
                    self.run_mapper(split, &mut aggregation.watch_values(sink, LinesOf::Mapper, context))
                }
                None => self.run_mapper(split, &mut sink),
            }
        };
        let shuffle = self.job.shuffle(sorting, rule.buffer, self.threads, &self.scratch, context);
        if let MapStrategy::CombineThenSort(aggregation, _) = &self.job.plan.map {
            // The table and the buffer share the memory.
            return shuffle.collect(&SpillRule { buffer: rule.buffer / 2, ..rule.clone() }, None, |sink| {
                let sink = Box::new(counted(sink, Counter::CombineOutputRecords, context));
                let mut combiner = counted(
                    aggregation.combiner(rule.buffer / 2, context, sink),
                    Counter::CombineInputRecords,
                    context,
                );
                run_mapper(&mut combiner).and_then(|()| combiner.finish())
            });
        }
        let stage = steps.combiner.as_ref().map(|combiner| self.stage(combiner)).transpose()?;
        let combiner = stage.as_deref().map(|stage| Combiner { stage, map_cut: steps.recut.clone() });
        shuffle.collect(rule, combiner, run_mapper)
    }

    /// Maps a split into a part file.
    pub fn map_only(&self, split: &Split) -> Result<()> {
        self.write_part(Counter::MapOutputRecords, |make_sink| {
            let mut part = make_sink(Turn::default());
            self.run_mapper(split, &mut part).and_then(|()| part.finish())
        })
    }

    pub fn reduce(&self, sorted: &Sorted) -> Result<()> {
        let partition = self.id.task as u32;
        let context = &self.context;
        self.write_part(Counter::ReduceOutputRecords, |make_sink| {
            let make_sink = |turn| Box::new(counted(make_sink(turn), Counter::ReduceOutputRecords, context)) as _;
            let reducer = match &self.job.plan.reduce {
                ReduceStrategy::None => return Ok(()),
                ReduceStrategy::InProcess(reduction) => return self.reduce_in_process(reduction, sorted, &make_sink),
                ReduceStrategy::Streamed(reducer) => reducer,
            };
            let merge = sorted.partition(partition).watched_by(context);
            let records = counted(&merge, Counter::ReduceInputRecords, context);
            let mut part: Box<dyn Sink> = make_sink(Turn::default());
            // Hadoop starts a reducer that has no input, and throws away what it writes.
            let output: &mut dyn Sink = if sorted.records(partition) == 0 { &mut Discard } else { &mut part };
            self.stage(reducer)?.run(&tap(&records, group_counter(context)), output)?;
            part.finish()
        })
    }

    fn run_mapper(&self, split: &Split, output: &mut dyn Sink) -> Result<()> {
        let mapper = &self.job.plan.steps.mapper;
        let context = &self.context;
        if let Some(Operator::Map(mapper)) = mapper.in_process() {
            return self.map_in_process(mapper, split, output);
        }
        let source = self.job.plan.input.open(split, context)?;
        let input = counted(&*source, Counter::MapInputRecords, context);
        self.stage(mapper)?.run(&input, &mut counted(output, Counter::MapOutputRecords, context))
    }

    fn write_part(&self, records: Counter, fill: impl FnOnce(&MakeSink) -> Result<()>) -> Result<()> {
        self.job.plan.output.write(
            &self.output.join(self.job.plan.output.part_name(self.id.task)),
            records,
            &self.context,
            fill,
        )
    }

    fn stage<'s>(&'s self, step: &'s Step) -> Result<Box<dyn Stage + 's>> {
        let stage: Box<dyn Stage> = match &step.work {
            Work::Class(class) => class.stage(step.role, &|name| self.properties.get(name), step.takes)?,
            Work::InProcess { command, operator } => match operator.aggregation() {
                Some(aggregation) => Box::new(Combining { aggregation, context: &self.context }),
                None => return Err(Error::Failed(format!("`{command}` cannot be the {}", step.role.name()))),
            },
            Work::Child { program, input, output, .. } => Box::new(Child {
                surroundings: self.surroundings.clone().map(|mut surroundings| {
                    surroundings
                        .variables
                        .extend(step.role.mark().map(|(name, value)| (variable_name(name).into(), value.into())));
                    surroundings
                }),
                checks_status: self.properties.flag("stream.non.zero.exit.is.failure", true),
                counts_when_idle: step.role == Role::Mapper,
                skips_blank_lines: step.role == Role::Mapper && self.job.plan.steps.skips_blank_lines,
                pipe_capacity: self.job.plan.limits.pipe_capacity,
                max_record: self.job.runtime.options.max_record,
                ..Child::new(program, input.clone(), output.clone(), &self.log, &self.context)
            }),
        };
        let stage = converting(self.job, &self.id, step, stage)?;
        Ok(match self.interposer {
            Some(interposer) => interposer.around(&self.id, step.role, stage),
            None => stage,
        })
    }
}

/// Makes the function for a [`tap`] that counts runs of equal keys.
fn group_counter(context: &Context) -> impl Fn(&[Record]) -> Result<()> {
    let last_key = Mutex::new(None::<Vec<u8>>);
    move |records| {
        if let (Some(first), Some(last), mut last_key) = (records.first(), records.last(), lock(&last_key)) {
            let changes = records.windows(2).filter(|pair| !equal(pair[0].key, pair[1].key)).count();
            context.count(Counter::ReduceInputGroups, changes + usize::from(last_key.as_deref() != Some(first.key)));
            last.key.clone_into(last_key.get_or_insert_default());
        }
        Ok(())
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        remove_tree(&self.output);
        if let Some(surroundings) = self.surroundings.as_ref().filter(|_| !self.job.runtime.options.keep_scratch) {
            remove_tree(&surroundings.folder);
        }
    }
}
