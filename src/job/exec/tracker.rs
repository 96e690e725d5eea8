//! Runs a job: its map tasks, then its reducers, then the commit.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::attempt::{Attempt, JobRun};
use super::cache::Cache;
use super::commit::Draft;
use super::crash::{Clue, Inquiry, Stakes};
use super::event::{AttemptRecord, Event, Failure, State, Summary};
use super::hot_keys::{HotKey, hot_keys};
use super::reduce::Shares;
use super::slots::{CopySlots, Cores, Slots};
use super::{Interposer, Job};
use crate::child::adopt_strays;
use crate::error::{About, Error, Result};
use crate::hadoop::{AttemptId, Side};
use crate::job::Refusal;
use crate::job::input::Split;
use crate::job::plan::{MapStrategy, ReduceStrategy, Sorting};
use crate::map::Mapper;
use crate::os::threads;
use crate::record::counters::OWN_GROUP;
use crate::record::evidence::Evidence;
use crate::record::{Context, Counter, Counters};
use crate::shuffle::Sorted;
use crate::stage::Operator;

/// How often progress, timeouts and `make`'s tokens are looked at while no attempt ends.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Runs `job`. An error is a refusal; how an accepted job ended is in the summary.
pub fn run(job: &Job, interposer: Option<&dyn Interposer>, observer: &mut dyn FnMut(Event)) -> Result<Summary> {
    let started = Instant::now();
    let refuse = |error| Refusal::Submission.because(error);
    let draft = Draft::new(&job.plan.destination, &job.runtime.scratch).map_err(refuse)?;
    let shipped = job.runtime.shipment.store(&job.runtime.scratch.within(job.id.to_string())).map_err(refuse)?;
    // A signal undoes things in reverse, so with the scratch folder made first, strays die before it goes.
    job.runtime.scratch.folder(0).map_err(refuse)?;
    let cache = job.plan.spec.extras.cache.as_ref().map(|spec| Cache::open(spec, job, &shipped));
    let cache = cache.transpose().map_err(refuse)?;
    let strays = adopt_strays().about("watching over the tasks' processes")?;
    observer(Event::Started);

    let (counters, attempts, partitions, hot_keys) = Default::default();
    let mut tracker = Tracker {
        job,
        run: JobRun { job, draft: &draft, shipped: &shipped, cache: cache.as_ref(), interposer },
        observer,
        started,
        counters,
        evidence: Evidence::default(),
        attempts,
        partitions,
        hot_keys,
        has_warned_of_report: false,
    };
    let outcome = tracker.run_tasks();
    let Tracker { counters, attempts, partitions, hot_keys, .. } = tracker;
    drop(strays);
    let parts = if job.plan.reducers > 0 { job.plan.reducers } else { job.plan.splits.len() };
    let outcome = outcome.and_then(|()| draft.commit((0..parts).map(|task| job.plan.output.part_name(task))));
    Ok(Summary { outcome, counters, attempts, partitions, hot_keys, elapsed: started.elapsed() })
}

struct Tracker<'a, 'o> {
    job: &'a Job,
    run: JobRun<'a>,
    observer: &'o mut dyn FnMut(Event),
    started: Instant,
    counters: Counters,
    evidence: Evidence,
    attempts: Vec<AttemptRecord>,
    partitions: Vec<u64>,
    hot_keys: Vec<HotKey>,
    /// Whether a malformed report has been pointed out; once is enough.
    has_warned_of_report: bool,
}

/// An attempt that is under way.
struct Running<'a> {
    attempt: Arc<Attempt<'a>>,
    started: Duration,
    /// Its latest count of ticks, and when that was first seen.
    last_sign: (u64, Instant),
    timed_out: bool,
}

/// The tasks of one side.
struct Phase<'a, T> {
    side: Side,
    /// Each with what the attempt before it has found out.
    waiting: VecDeque<(AttemptId, Option<Clue>)>,
    running: Vec<Running<'a>>,
    /// By task; a task whose failure the job bears has none.
    results: Vec<Option<T>>,
    settled: usize,
    failed: usize,
    /// What has ended the job. Attempts that still run are being stopped.
    failure: Option<Error>,
}

impl<T> Phase<'_, T> {
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.waiting.clear();
        self.running.iter().for_each(|running| running.attempt.context.cancel());
    }
}

impl<'a> Tracker<'a, '_> {
    fn run_tasks(&mut self) -> Result<()> {
        let job = self.job;
        let plan = &job.plan;
        let outputs = match (&plan.map, plan.steps.mapper.in_process(), &plan.sorting) {
            (MapStrategy::OnePass, Some(Operator::Map(mapper)), Some(sorting)) => self.map_in_one_pass(mapper, sorting),
            _ => self.run_phase(Side::Map, plan.splits.len(), |attempt| attempt.map()),
        };
        if let Some(warning) = self.run.cache.and_then(Cache::close) {
            (self.observer)(Event::Warning(warning));
        }
        let outputs = outputs?;
        self.evidence.verdict()?;
        let Some(sorting) = &plan.sorting else { return Ok(()) };
        let outputs = outputs.into_iter().zip(&job.plan.splits).sorted_by_key(|(_, split)| split.rank);
        let outputs: Vec<Sorted> = outputs.filter_map(|(output, _)| output.flatten()).collect();

        let context = Context::default();
        let cores = plan.limits.sure_cores();
        let most_merges = if matches!(plan.reduce, ReduceStrategy::Parallel(_)) { usize::MAX } else { plan.reducers };
        let memory = plan.limits.memory / plan.limits.slots.min(most_merges);
        let sorted = job
            .shuffle(sorting, memory, cores, &job.runtime.scratch.within(job.id.to_string()), &context)
            .gather(outputs)?;
        self.counters.absorb(context.counters());
        if sorted.was_disordered() {
            let warning = "the combiner wrote its records out of order; Hadoop does not sort them again, so a \
                           reducer may see one key as several groups";
            (self.observer)(Event::Warning(warning));
        }
        self.reduce(&Shares::new(&sorted, sorting, plan.reducers, &context)?)?;
        self.evidence.verdict()
    }

    fn reduce(&mut self, shares: &Shares) -> Result<()> {
        let plan = &self.job.plan;
        self.partitions.clone_from(&shares.loads);
        let slots = CopySlots::new(&plan.limits);
        thread::scope(|scope| {
            let count_keys = || threads::spawn_or_run(scope, || hot_keys(shares, &Context::default()));
            let counting = plan.spec.extras.report.is_some().then(count_keys);
            let reduced = self.run_phase(Side::Reduce, plan.reducers, |attempt| attempt.reduce(shares, &slots));
            // A report without the hottest keys is better than a job that fails for their sake.
            self.hot_keys = counting.and_then(|counting| counting.join().ok()).unwrap_or_default();
            reduced.map(drop)
        })
    }

    /// One attempt does the work of all map tasks, and is then entered for each.
    fn map_in_one_pass(&mut self, mapper: &Mapper, sorting: &Sorting) -> Result<Vec<Option<Option<Sorted>>>> {
        let output = self.run_phase(Side::Map, 1, |attempt| attempt.map_all(mapper, sorting).map(Some))?;
        let Some(pass) = self.attempts.last().cloned() else { return Ok(output) };
        for (task, split) in self.job.plan.splits.iter().enumerate().skip(1) {
            self.count_task("Launched", Side::Map);
            self.attempts.push(AttemptRecord {
                id: AttemptId { task, ..pass.id },
                split: Some(split.to_string()),
                ..pass.clone()
            });
        }
        Ok(output)
    }

    /// Whether one attempt of `side` reads the whole input.
    fn is_one_pass(&self, side: Side) -> bool {
        side == Side::Map && matches!(self.job.plan.map, MapStrategy::OnePass)
    }

    /// Does `work` for each of `tasks`, each attempt on a thread of its own, and again where it fails.
    fn run_phase<T: Send>(
        &mut self,
        side: Side,
        tasks: usize,
        work: impl Fn(&Attempt) -> Result<T> + Sync,
    ) -> Result<Vec<Option<T>>> {
        let job = self.job;
        let waiting = (0..tasks).map(|task| (AttemptId { job: job.id, side, task, number: 0 }, None)).collect();
        let results = (0..tasks).map(|_| None).collect();
        let mut phase = Phase { side, waiting, running: Vec::new(), results, settled: 0, failed: 0, failure: None };
        let has_copies = side == Side::Reduce && matches!(job.plan.reduce, ReduceStrategy::Parallel(_));
        let cores = if job.plan.steps.start_children(side) && !has_copies { Cores::One } else { Cores::Many };
        let mut slots = Slots::new(&job.plan.limits, side, tasks, cores);
        let (sender, ended) = mpsc::channel();
        thread::scope(|scope| {
            while !phase.running.is_empty() || !phase.waiting.is_empty() {
                while let Some((id, clue)) = phase.waiting.pop_front_if(|_| slots.admit(phase.running.len())) {
                    let (sender, work) = (sender.clone(), &work);
                    let inquiry = Inquiry { clue, stakes: self.stakes(&phase, id) };
                    let launched = Attempt::new(self.run, id, slots.threads, inquiry).map(|attempt| {
                        let attempt = Arc::new(attempt);
                        let own = attempt.clone();
                        let body = move || {
                            let result = catch_unwind(AssertUnwindSafe(move || work(&own)));
                            let _ = sender.send((id, result.unwrap_or(Err(Error::Failed("internal error".into())))));
                        };
                        threads::spawn_or_run(scope, body);
                        attempt
                    });
                    match launched {
                        Ok(attempt) => {
                            self.count_task("Launched", side);
                            let (started, last_sign) = (self.started.elapsed(), (0, Instant::now()));
                            phase.running.push(Running { attempt, started, last_sign, timed_out: false });
                        }
                        Err(error) => phase.fail(error),
                    }
                }
                slots.release(phase.running.len());
                if !phase.running.is_empty()
                    && let Ok((id, result)) = ended.recv_timeout(HEARTBEAT)
                    && let Some(index) = phase.running.iter().position(|running| running.attempt.id == id)
                {
                    let running = phase.running.swap_remove(index);
                    self.settle(&mut phase, &running, result);
                }
                self.watch(&mut phase);
            }
        });
        phase.failure.map_or(Ok(phase.results), Err)
    }

    fn stakes<T>(&self, phase: &Phase<T>, id: AttemptId) -> Stakes {
        let is_last = id.number + 1 >= self.job.plan.limits.of(id.side).attempts;
        // The tasks that are running may fail first.
        let is_bearable = self.bears(phase, phase.failed + phase.running.len() + 1);
        if is_last && !is_bearable { Stakes::Fatal } else { Stakes::Bearable }
    }

    /// Whether the job goes on with so many `failures` among the tasks of `phase`.
    fn bears<T>(&self, phase: &Phase<T>, failures: usize) -> bool {
        failures * 100 <= self.job.plan.limits.of(phase.side).failures_percent * phase.results.len()
    }

    /// Keeps the work of an attempt that has ended, or decides what follows from its failure.
    fn settle<T>(&mut self, phase: &mut Phase<T>, running: &Running, result: Result<T>) {
        let (attempt, id) = (&running.attempt, running.attempt.id);
        if let Some(line) = attempt.log.malformed().filter(|_| !self.has_warned_of_report) {
            self.has_warned_of_report = true;
            let line = crate::error::quoted(line.as_bytes());
            let forms = "expected counter:GROUP,NAME,AMOUNT or status:TEXT";
            (self.observer)(Event::Warning(&format!("cannot parse the reporter line {line} of {id}; {forms}")));
        }
        // One pass over all the input is not repeated for the sake of one split.
        let may_retry = result.as_ref().is_err_and(Error::retry_can_help) && !self.is_one_pass(id.side);
        let state = match result {
            _ if phase.failure.is_some() => State::Killed,
            Ok(result) => {
                // Part of the output may have moved by the time that this fails, so there is no retry.
                self.run.draft.accept(&attempt.output).unwrap_or_else(|error| phase.fail(error));
                self.counters.absorb(attempt.context.counters());
                self.evidence.absorb(attempt.context.evidence().findings());
                if attempt.is_cached() {
                    self.counters.add_named(OWN_GROUP, "Map tasks taken from the cache", 1);
                }
                phase.results[id.task] = Some(result);
                phase.settled += 1;
                State::Succeeded
            }
            Err(error) => State::Failed(Box::new(self.describe(running, &error))),
        };
        let record = AttemptRecord {
            id,
            split: self.job.plan.split_of(&id).map(ToString::to_string),
            started: running.started,
            ended: self.started.elapsed(),
            state,
            is_cached: attempt.is_cached(),
            status: attempt.log.status(),
            stopped_reading: attempt.log.stopped_reading().map(str::to_owned),
        };
        (self.observer)(Event::AttemptEnded(&record));
        match &record.state {
            State::Succeeded => {}
            State::Killed => self.count_task("Killed", id.side),
            State::Failed(failure) => {
                self.count_task("Failed", id.side);
                if may_retry && id.number + 1 < self.job.plan.limits.of(id.side).attempts {
                    let clue = attempt.crash.get().map(|report| &report.clue).or(attempt.inquiry.clue.as_ref());
                    phase.waiting.push_front((AttemptId { number: id.number + 1, ..id }, clue.cloned()));
                } else {
                    self.give_up(phase, id, failure);
                }
            }
        }
        self.attempts.push(record);
    }

    fn give_up<T>(&mut self, phase: &mut Phase<T>, id: AttemptId, failure: &Failure) {
        let tries = id.number + 1;
        phase.settled += 1;
        phase.failed += 1;
        if !self.bears(phase, phase.failed) {
            let plural = if tries == 1 { "" } else { "s" };
            phase.fail(Error::Failed(format!("Task failed {} after {tries} attempt{plural}: {failure}", id.task_id())));
        } else {
            let task = id.task_id();
            let property = id.side.property("failures.maxpercent");
            (self.observer)(Event::Warning(&format!("{task} failed and its output is missing, as {property} allows")));
        }
    }

    fn describe(&self, running: &Running, error: &Error) -> Failure {
        let id = running.attempt.id;
        let reason = match self.job.plan.limits.timeout.filter(|_| running.timed_out) {
            Some(timeout) => format!("timed out after {timeout:?} without progress (mapreduce.task.timeout)"),
            None => error.to_string(),
        };
        let input =
            self.job.plan.split_of(&id).map_or(("partition", id.task.to_string()), |it| ("split", it.to_string()));
        let input = (!self.is_one_pass(id.side)).then_some(input);
        let steps = self.job.plan.steps.iter().filter(|step| step.role.side() == id.side);
        let setting = input.into_iter().chain(steps.map(|step| (step.role.name(), step.to_string())));
        let setting = setting.chain(running.attempt.log.status().map(|status| ("status", status))).collect();
        let report = running.attempt.crash.get();
        let stderr = report.map_or(running.attempt.log.last_words(), |report| &report.crash.last_words).to_owned();
        Failure { reason, setting, stderr, diagnosis: report.and_then(|report| report.diagnosis.clone()) }
    }

    /// Stops the attempts that have stalled, and reports progress.
    fn watch<T>(&mut self, phase: &mut Phase<T>) {
        let mut done = phase.settled as f64;
        for Running { attempt, last_sign, timed_out, .. } in &mut phase.running {
            let (ticks, counters) = (attempt.context.ticks(), attempt.context.counters());
            if ticks != last_sign.0 {
                *last_sign = (ticks, Instant::now());
            } else if self.job.plan.limits.timeout.is_some_and(|timeout| last_sign.1.elapsed() > timeout) {
                *timed_out = true;
                attempt.context.cancel();
            }
            let (read, whole) = match self.job.plan.split_of(&attempt.id) {
                Some(_) if phase.results.len() == 1 => {
                    (counters.get(Counter::BytesRead), self.job.plan.splits.iter().map(Split::length).sum())
                }
                Some(split) => (counters.get(Counter::BytesRead), split.length()),
                None => (counters.get(Counter::ReduceInputRecords), self.partitions[attempt.id.task]),
            };
            // Having read everything is not yet having finished.
            done += 0.9 * (read as f64 / whole.max(1) as f64).min(1.0);
        }
        if phase.failure.is_none() {
            let status = phase.running.iter().find_map(|running| running.attempt.log.status());
            (self.observer)(Event::Progress { side: phase.side, done: done / phase.results.len() as f64, status });
        }
    }

    fn count_task(&self, what: &str, side: Side) {
        self.counters.add_named("Job Counters ", &format!("{what} {} tasks", side.name()), 1);
    }
}
