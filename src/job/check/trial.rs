//! One run of the job on records in memory, with the choices that Hadoop leaves open made for it.
//!
//! A trial goes through the tracker and the shuffle like any job. It only stands around each stage,
//! to give a map task its records, to repeat or skip a combiner, and to keep what comes out.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::held::{Held, Replay};
use crate::error::Result;
use crate::job::event::State;
use crate::job::output::RecordWriter;
use crate::job::{self, AttemptId, Destination, Existing, Job, Role, Split, Steps};
use crate::os::folder::remove_tree;
use crate::os::lock;
use crate::record::{Record, Records, Sink, Source, Stage, drain};
use crate::shuffle::METADATA;

/// The records of one map task.
#[derive(Clone, Debug)]
pub struct Task {
    /// What the task's environment says that it reads.
    pub split: Split,
    pub records: Arc<Records>,
}

/// How often the combiner runs on a map task's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passes {
    None,
    Once,
    Twice,
    /// Once in every other task.
    Alternate,
    /// At each of several spills, and again when they are merged.
    Spills,
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// In input order.
    pub tasks: Vec<Task>,
    /// Whether the tasks' records are map output already, so that the mapper need not run.
    pub mapped: bool,
    pub passes: Passes,
}

/// What a combiner did that Hadoop does not expect of one, the gravest last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lapse {
    Disorder,
    /// It kept this key, but its output is cut elsewhere.
    Recut(Vec<u8>),
    NewKey(Vec<u8>),
}

pub struct Outcome {
    pub mapped: Records,
    /// A digest of all that the combiner wrote.
    pub combined: u64,
    /// The job's output, or why it failed.
    pub output: Result<Records, String>,
    pub lapse: Option<Lapse>,
}

/// A plan that is being carried out.
#[derive(Debug)]
pub struct Trial {
    plan: Plan,
    /// By task, so that a retry replaces what came before.
    mapped: Mutex<BTreeMap<usize, Records>>,
    reduced: Mutex<BTreeMap<usize, Records>>,
    combined: AtomicU64,
    lapse: Mutex<Option<Lapse>>,
}

impl Plan {
    pub fn run(&self, job: &Job) -> Result<Outcome> {
        let (mapped, reduced, combined, lapse) = Default::default();
        let trial = Arc::new(Trial { plan: self.clone(), mapped, reduced, combined, lapse });
        let name = job.scratch.unique_name("trial");
        let mut job = Job { trial: Some(trial.clone()), scratch: job.scratch.within(&name), ..job.clone() };
        self.arrange(&mut job)?;
        let summary = job::run(&job, &mut |_| {})?;
        if !job.options.keep_scratch {
            job.scratch.roots().iter().for_each(|root| remove_tree(&root.join(&name)));
        }

        let failure = summary.attempts.iter().rev().find_map(|attempt| match &attempt.state {
            State::Failed(failure) => Some(failure.to_string()),
            _ => None,
        });
        let joined = |tasks: &Mutex<BTreeMap<_, _>>| lock(tasks).values().flat_map(Records::iter).collect();
        let output = match (summary.outcome, failure) {
            (Ok(()), _) => Ok(joined(if job.reducers > 0 { &trial.reduced } else { &trial.mapped })),
            (Err(_), Some(failure)) => Err(failure),
            (Err(error), None) => return Err(error),
        };
        Ok(Outcome {
            mapped: joined(&trial.mapped),
            combined: trial.combined.load(Relaxed),
            output,
            lapse: lock(&trial.lapse).take(),
        })
    }

    fn arrange(&self, job: &mut Job) -> Result<()> {
        job.splits = self.tasks.iter().enumerate().map(|(rank, task)| Split { rank, ..task.split.clone() }).collect();
        job.properties.set("mapreduce.job.maps", job.splits.len());

        // Tasks may write files of their own beside the parts.
        let path = job.scratch.folder(0)?.join("output");
        job.properties.set("mapreduce.output.fileoutputformat.outputdir", job.options.paths.uri(&path));
        job.destination = Destination::Folder { path, existing: Existing::Join, marked: false };
        job.output.writer = RecordWriter::Null;

        // A cluster does not mend a combiner's keys.
        job.steps.recut = None;
        job.steps.combiner.take_if(|_| self.passes == Passes::None);
        if let Some(spill) = job.sorting.as_mut().map(|sorting| &mut sorting.spill) {
            let records = self.tasks.iter().flat_map(|task| task.records.iter());
            let cost: usize = records.map(|record| METADATA + spill.size_of(&record)).sum();
            if self.passes == Passes::Spills {
                spill.percent = spill.percent.min((cost / 4).max(2 * METADATA) as f32 / spill.buffer as f32);
                spill.min_spills_to_combine = 2;
            } else if self.mapped {
                // One spill, so that the passes are those of the plan.
                (spill.buffer, spill.percent) = (spill.buffer.max(2 * cost), 1.0);
            }
        }
        Ok(())
    }
}

/// Puts the trial that `job` is, if it is one, around a stage of `attempt`.
pub fn around<'s>(job: &'s Job, attempt: &AttemptId, role: Role, stage: Box<dyn Stage + 's>) -> Box<dyn Stage + 's> {
    match &job.trial {
        Some(trial) => Box::new(Watched { job, trial, task: attempt.task, role, stage }),
        None => stage,
    }
}

struct Watched<'s> {
    job: &'s Job,
    trial: &'s Trial,
    task: usize,
    role: Role,
    stage: Box<dyn Stage + 's>,
}

impl Stage for Watched<'_> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        let Trial { plan, mapped, reduced, .. } = self.trial;
        match self.role {
            Role::Mapper if plan.mapped => drain(&Replay::new(&plan.tasks[self.task].records), output),
            Role::Mapper => {
                let records = self.pass(&plan.tasks[self.task].records)?;
                drain(&Replay::new(&records), output)?;
                lock(mapped).insert(self.task, records);
                Ok(())
            }
            Role::Combiner => drain(&Replay::new(&self.combine(self.hold(|sink| drain(input, sink))?)?), output),
            Role::Reducer => {
                let given = self.hold(|sink| drain(input, sink))?;
                let records = self.pass(&given)?;
                // Hadoop throws away what a reducer without input writes.
                if !given.is_empty() {
                    lock(reduced).insert(self.task, records);
                }
                Ok(())
            }
        }
    }
}

impl Watched<'_> {
    fn hold(&self, fill: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<Records> {
        let mut held = Held::new(self.job.limits.memory);
        fill(&mut held).map(|()| held.records)
    }

    fn pass(&self, records: &Records) -> Result<Records> {
        self.hold(|sink| self.stage.run(&Replay::new(records), sink))
    }

    fn combine(&self, records: Records) -> Result<Records> {
        let passes = match self.trial.plan.passes {
            Passes::None => 0,
            Passes::Once | Passes::Spills => 1,
            Passes::Twice => 2,
            Passes::Alternate => self.task % 2,
        };
        (0..passes).try_fold(records, |given, pass| {
            let written = self.pass(&given)?;
            self.trial.combined.fetch_add(FixedState::default().hash_one(&written.bytes), Relaxed);
            if pass == 0 && !given.is_empty() {
                let mut gravest = lock(&self.trial.lapse);
                *gravest = gravest.take().max(lapse(&self.job.steps, &given, &written));
            }
            Ok(written)
        })
    }
}

fn lapse(steps: &Steps, given: &Records, written: &Records) -> Option<Lapse> {
    let places: HashMap<_, _> = given.iter().enumerate().map(|(place, record)| (record.key, place)).collect();
    let Some(Record { key, value }) = written.iter().find(|record| !places.contains_key(record.key)) else {
        return (!written.iter().map(|record| places[record.key]).is_sorted()).then_some(Lapse::Disorder);
    };
    let cuts = steps.mapper.cut().zip(steps.combiner.as_ref().and_then(|combiner| combiner.cut()));
    let kept = cuts.filter(|(map_cut, combiner_cut)| map_cut != combiner_cut).and_then(|(map_cut, combiner_cut)| {
        let line = [key, &combiner_cut.separator, value].concat();
        places.get_key_value(&line[..map_cut.key_length(&line)]).map(|(key, _)| key.to_vec())
    });
    Some(kept.map_or_else(|| Lapse::NewKey(key.to_vec()), Lapse::Recut))
}
