//! One attempt at one task: its folders and environment, and the records' way through it.
//!
//! ```text
//! map:     split -> mapper -> sort buffer (+ combiner) -> spills      or, map-only, -> part file
//! reduce:  merge of one partition -> reducer -> part file            (reduce.rs)
//! ```

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cache::Cache;
use super::commit::Draft;
use super::convert::converting;
use super::crash::{CrashReport, Inquiry, WatchedChild};
use super::folder::TaskFolder;
use super::in_process::Combining;
use super::{Interposer, Job};
use crate::aggregate::LinesOf;
use crate::child::{BlankLines, Child, Log, findings};
use crate::error::{About, Error, Result};
use crate::format::parquet::FILE_OF_TASK;
use crate::hadoop::{AttemptId, Properties, Role, Settings, Side};
use crate::io::scratch::Scratch;
use crate::job::input::Split;
use crate::job::plan::{MapStrategy, Sorting, Step, Work};
use crate::job::survey::ShippedCopies;
use crate::os::folder::remove_tree;
use crate::record::decode::{ALREADY_DECODED, Decoding};
use crate::record::evidence::Scope;
use crate::record::{Context, Counter, MakeSink, Sink, Stage, Turn, counted};
use crate::shuffle::{Combiner, Shuffle, Sorted, SpillRule};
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
    pub properties: Properties,
    /// The names of the properties that only this attempt has.
    pub own_properties: Vec<&'static str>,
    pub scratch: Scratch,
    pub shipped: &'a ShippedCopies,
    pub inquiry: Inquiry,
    pub crash: OnceLock<CrashReport>,
    /// Only an attempt that starts children has a folder to run them in.
    folder: Option<TaskFolder>,
    cache: Option<&'a Cache<'a>>,
    is_cached: AtomicBool,
    interposer: Option<&'a dyn Interposer>,
}

/// What all attempts of one run of a job share.
#[derive(Clone, Copy)]
pub struct JobRun<'a> {
    pub job: &'a Job,
    pub draft: &'a Draft,
    pub shipped: &'a ShippedCopies,
    pub cache: Option<&'a Cache<'a>>,
    pub interposer: Option<&'a dyn Interposer>,
}

impl<'a> Attempt<'a> {
    pub fn new(run: JobRun<'a>, id: AttemptId, threads: usize, inquiry: Inquiry) -> Result<Self> {
        let JobRun { job, draft, shipped, cache, interposer } = run;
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
            if job.plan.input.reads_parquet() {
                own.push((
                    FILE_OF_TASK,
                    std::path::absolute(&piece.file.path).about("the input")?.display().to_string(),
                ));
            }
        }
        if id.side == Side::Map && matches!(job.plan.input.decoding, Decoding::Stated(_)) {
            own.push((ALREADY_DECODED, true.to_string()));
        }
        let mut properties = job.plan.properties.clone();
        properties.set(findings::LISTENER, findings::Listener::Driver.name());
        own.iter().for_each(|(name, value)| properties.set(name, value));

        let mut attempt = Self {
            job,
            id,
            context: Context::new(Scope::Share),
            log: Self::log(job, id, &scratch)?,
            threads,
            output,
            properties,
            own_properties: own.iter().map(|(name, _)| *name).collect(),
            scratch,
            shipped,
            inquiry,
            crash: OnceLock::new(),
            folder: None,
            cache,
            is_cached: AtomicBool::new(false),
            interposer,
        };
        attempt.folder = job.plan.steps.start_children(id.side).then(|| attempt.new_folder("work")).transpose()?;
        Ok(attempt)
    }

    fn log(job: &Job, id: AttemptId, scratch: &Scratch) -> Result<Log> {
        let mut copy = None;
        if job.runtime.options.keep_scratch && job.plan.steps.start_children(id.side) {
            let path = scratch.folder(0)?.join("stderr");
            copy = Some(File::create_new(&path).about(path.display())?);
        }
        let mark = || format!("[{}_{:06}_{}] ", &id.side.name()[..1], id.task, id.number);
        let log = Log::new(&job.plan.properties.reporter_prefix(), job.plan.limits.max_counters);
        Ok(log.copied_to(copy).shown_behind(job.plan.spec.extras.show_stderr.then(mark)))
    }

    /// Whether its output came from the cache, so that no mapper ran.
    pub fn is_cached(&self) -> bool {
        self.is_cached.load(Ordering::Relaxed)
    }

    pub(super) fn note_cache_hit(&self) {
        self.is_cached.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_interposed(&self) -> bool {
        self.interposer.is_some()
    }

    /// Maps this attempt's split into sorted spills or, in a map-only job, into a part file.
    pub fn map(&self) -> Result<Option<Sorted>> {
        let split = &self.job.plan.splits[self.id.task];
        let map = || match &self.job.plan.sorting {
            Some(sorting) => self.map_and_sort(split, sorting).map(Some),
            None => self.map_into_part(split).map(|()| None),
        };
        match self.cache {
            Some(cache) => cache.serve(self, split, map),
            None => map(),
        }
    }

    pub(super) fn map_shuffle(&self, sorting: &Sorting) -> Shuffle {
        self.job.shuffle(sorting, sorting.spill.buffer, self.threads, &self.scratch, &self.context)
    }

    fn map_and_sort(&self, split: &Split, sorting: &Sorting) -> Result<Sorted> {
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
        let shuffle = self.map_shuffle(sorting);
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

    fn map_into_part(&self, split: &Split) -> Result<()> {
        self.write_part(Counter::MapOutputRecords, |make_sink| {
            let mut part = make_sink(Turn::default());
            self.run_mapper(split, &mut part).and_then(|()| part.finish())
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

    pub(super) fn write_part(&self, records: Counter, fill: impl FnOnce(&MakeSink) -> Result<()>) -> Result<()> {
        self.job.plan.output.write(
            &self.output.join(self.job.plan.output.part_name(self.id.task)),
            records,
            &self.context,
            fill,
        )
    }

    pub(super) fn stage<'s>(&'s self, step: &'s Step) -> Result<Box<dyn Stage + 's>> {
        self.stage_in(step, self.folder.as_ref(), 0)
    }

    /// A command runs in `folder`, and its runs within this attempt are numbered from `first_run`.
    pub(super) fn stage_in<'s>(
        &'s self,
        step: &'s Step,
        folder: Option<&TaskFolder>,
        first_run: usize,
    ) -> Result<Box<dyn Stage + 's>> {
        let stage: Box<dyn Stage> = match &step.work {
            Work::Class(class) => class.stage(step.role, &|name| self.properties.get(name), step.takes)?,
            Work::InProcess { command, operator } => match operator.aggregation() {
                Some(aggregation) => Box::new(Combining { aggregation, context: &self.context }),
                None => return Err(Error::Failed(format!("`{command}` cannot be the {}", step.role.name()))),
            },
            Work::Child { program, input, output, .. } => {
                let skips_blank_lines = step.role == Role::Mapper && self.job.plan.steps.skips_blank_lines;
                let child = Child {
                    surroundings: folder.map(|folder| folder.surroundings(step.role)),
                    checks_status: self.properties.flag("stream.non.zero.exit.is.failure", true),
                    counts_when_idle: step.role == Role::Mapper,
                    blank_lines: if skips_blank_lines { BlankLines::AreSkipped } else { BlankLines::AreRecords },
                    pipe_capacity: self.job.plan.limits.pipe_capacity,
                    max_record: self.job.runtime.options.max_record,
                    ..Child::new(program, input.clone(), output.clone(), &self.log, &self.context)
                };
                // An interposer gives a command other records than the job's, so their places would mislead.
                match self.interposer {
                    Some(_) => Box::new(child),
                    None => Box::new(WatchedChild::new(self, step.role, child, first_run)),
                }
            }
        };
        let stage = converting(self.job, &self.id, step, stage)?;
        Ok(match self.interposer {
            Some(interposer) => interposer.around(&self.id, step.role, stage),
            None => stage,
        })
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        remove_tree(&self.output);
    }
}
