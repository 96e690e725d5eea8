//! One run of the job on records in memory, with the choices that Hadoop leaves open made for it.
//!
//! A trial goes through the tracker and the shuffle like any job. It only stands around each stage,
//! to give a map task its records, to repeat or skip a combiner, and to keep what comes out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::memory::{BoundedRecords, Replay};
use crate::error::Result;
use crate::hadoop::settings::{MAPS, OUTPUT};
use crate::hadoop::{AttemptId, Role};
use crate::io::publish::Existing;
use crate::job::Job;
use crate::job::exec::event::State;
use crate::job::exec::{self, Destination, Interposer, Runtime};
use crate::job::input::Split;
use crate::job::plan::{Limits, LocalPlan, Sorting, Steps};
use crate::os::folder::remove_tree;
use crate::os::lock;
use crate::record::{Record, Records, Sink, Source, Stage, drain};
use crate::shuffle::{METADATA, SpillRule, Timing};

/// The records of one map task.
#[derive(Clone, Debug)]
pub struct MapTask {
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
pub struct Variation {
    /// In input order.
    pub tasks: Vec<MapTask>,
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
    /// All that the combiner wrote.
    pub combined: Records,
    /// The job's output, or why it failed.
    pub output: Result<Records, String>,
    pub lapse: Option<Lapse>,
    /// A command that left so much of its input unread that Hadoop would fail it.
    pub stopped_reading: Option<String>,
}

/// A variation that is being carried out.
struct Trial<'a> {
    variation: &'a Variation,
    plan: &'a LocalPlan,
    /// By task, so that a retry replaces what came before.
    mapped: Mutex<BTreeMap<usize, Records>>,
    reduced: Mutex<BTreeMap<usize, Records>>,
    combined: Mutex<BTreeMap<usize, Records>>,
    lapse: Mutex<Option<Lapse>>,
}

impl Variation {
    pub fn run(&self, job: &Job) -> Result<Outcome> {
        let name = job.runtime.scratch.unique_name("trial");
        let runtime = Runtime { scratch: job.runtime.scratch.within(&name), ..job.runtime.clone() };
        let job = Job { id: job.id, plan: self.applied_to(&job.plan, &runtime)?, runtime };
        let (mapped, reduced, combined, lapse) = Default::default();
        let trial = Trial { variation: self, plan: &job.plan, mapped, reduced, combined, lapse };
        let summary = exec::run(&job, Some(&trial), &mut |_| {})?;
        if !job.runtime.options.keep_scratch {
            job.runtime.scratch.roots().iter().for_each(|root| remove_tree(&root.join(&name)));
        }

        let failure = summary.attempts.iter().rev().find_map(|attempt| match &attempt.state {
            State::Failed(failure) => Some(failure.to_string()),
            _ => None,
        });
        let joined = |tasks: &Mutex<BTreeMap<_, _>>| lock(tasks).values().flat_map(Records::iter).collect();
        let output = match (summary.outcome, failure) {
            (Ok(()), _) => Ok(joined(if job.plan.reducers > 0 { &trial.reduced } else { &trial.mapped })),
            (Err(_), Some(failure)) => Err(failure),
            (Err(error), None) => return Err(error),
        };
        Ok(Outcome {
            mapped: joined(&trial.mapped),
            combined: joined(&trial.combined),
            stopped_reading: summary.attempts.iter().find_map(|attempt| attempt.stopped_reading.clone()),
            output,
            lapse: lock(&trial.lapse).take(),
        })
    }

    /// The plan of a run that makes these choices, and writes nothing but to the scratch space of `runtime`.
    fn applied_to(&self, plan: &LocalPlan, runtime: &Runtime) -> Result<LocalPlan> {
        // Tasks may write files of their own beside the parts.
        let path = runtime.scratch.folder(0)?.join("output");
        let mut properties = plan.properties.clone();
        properties.set(MAPS, self.tasks.len());
        properties.set(OUTPUT, runtime.options.paths.uri(&path));
        let combiner = plan.steps.combiner.clone().filter(|_| self.passes != Passes::None);
        Ok(LocalPlan {
            properties,
            splits: self.tasks.iter().enumerate().map(|(rank, task)| Split { rank, ..task.split.clone() }).collect(),
            // A cluster neither mends a combiner's keys nor skips blank lines.
            steps: Steps { combiner, recut: None, skips_blank_lines: false, ..plan.steps.clone() },
            sorting: plan.sorting.clone().map(|sorting| Sorting { spill: self.spill_rule(&sorting.spill), ..sorting }),
            // With the pipes that Hadoop has, it shows as soon as there that a command stops reading.
            limits: Limits { pipe_capacity: 64 << 10, ..plan.limits.clone() },
            output: plan.output.discarding(),
            destination: Destination::Folder { path, existing: Existing::Join, marked: false },
            ..plan.clone()
        })
    }

    fn spill_rule(&self, rule: &SpillRule) -> SpillRule {
        let records = self.tasks.iter().flat_map(|task| task.records.iter());
        let cost: usize = records.map(|record| METADATA + rule.size_of(&record)).sum();
        if self.passes == Passes::Spills {
            let percent = rule.percent.min((cost / 4).max(2 * METADATA) as f32 / rule.buffer as f32);
            SpillRule { percent, min_spills_to_combine: 2, timing: Timing::Hadoops, ..rule.clone() }
        } else if self.mapped {
            // One spill, so that the passes are those of the variation.
            SpillRule { buffer: rule.buffer.max(2 * cost), percent: 1.0, ..rule.clone() }
        } else {
            rule.clone()
        }
    }
}

impl Interposer for Trial<'_> {
    fn around<'s>(&'s self, attempt: &AttemptId, role: Role, stage: Box<dyn Stage + 's>) -> Box<dyn Stage + 's> {
        Box::new(Watched { trial: self, task: attempt.task, role, stage })
    }
}

struct Watched<'s> {
    trial: &'s Trial<'s>,
    task: usize,
    role: Role,
    stage: Box<dyn Stage + 's>,
}

impl Stage for Watched<'_> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        let Trial { variation, mapped, reduced, .. } = self.trial;
        match self.role {
            Role::Mapper if variation.mapped => drain(&Replay::new(&variation.tasks[self.task].records), output),
            Role::Mapper => {
                let records = self.pass(&variation.tasks[self.task].records)?;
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
        let mut kept = BoundedRecords::new(self.trial.plan.limits.memory);
        fill(&mut kept).map(|()| kept.records)
    }

    fn pass(&self, records: &Records) -> Result<Records> {
        self.hold(|sink| self.stage.run(&Replay::new(records), sink))
    }

    fn combine(&self, records: Records) -> Result<Records> {
        let passes = match self.trial.variation.passes {
            Passes::None => 0,
            Passes::Once | Passes::Spills => 1,
            Passes::Twice => 2,
            Passes::Alternate => self.task % 2,
        };
        (0..passes).try_fold(records, |given, pass| {
            let written = self.pass(&given)?;
            written.iter().for_each(|record| lock(&self.trial.combined).entry(self.task).or_default().push(record));
            if pass == 0 && !given.is_empty() {
                let mut gravest = lock(&self.trial.lapse);
                *gravest = gravest.take().max(lapse(&self.trial.plan.steps, &given, &written));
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
