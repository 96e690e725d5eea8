//! Finds the record on which a command crashes.
//!
//! ```text
//! first attempt   runs as usual, and only notes how much the command had read when it crashed
//! retries         feed it in ever finer steps near that place (child/pace.rs); the last also keeps its input
//! afterwards      short runs on parts of that input prove which record it is (search.rs)
//! ```

mod reproduce;
mod search;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::attempt::Attempt;
use super::record_file::RecordFile;
use crate::child::{Child, Crash, Pace};
use crate::error::Result;
use crate::hadoop::Role;
use crate::os::lock;
use crate::record::{Record, Sink, Source, Stage, tap};

/// What a crash tells the next attempt at the same task.
#[derive(Clone, Debug)]
pub struct Clue {
    role: Role,
    /// Which run of the command crashed. A combiner has many in one attempt, and so has a reducer with copies.
    run: usize,
    pace: Pace,
}

/// What an attempt is to do about a crash.
#[derive(Clone, Debug, Default)]
pub struct Inquiry {
    pub clue: Option<Clue>,
    pub stakes: Stakes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stakes {
    /// The job goes on if this attempt fails.
    #[default]
    Bearable,
    Fatal,
}

/// The first crash of an attempt.
pub struct CrashReport {
    pub crash: Crash,
    pub clue: Clue,
    pub diagnosis: Option<Diagnosis>,
}

/// What is to blame for a crash, worded for the user.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    pub finding: String,
    /// For a mapper, the file and line of the record.
    pub place: Option<String>,
    /// For a combiner or a reducer, the key of the record.
    pub key: Option<String>,
    pub record: Option<String>,
    /// A shell command that crashes in the same way.
    pub reproduction: Option<String>,
}

impl Diagnosis {
    fn without_record(finding: impl Into<String>) -> Self {
        Self { finding: finding.into(), ..Self::default() }
    }

    /// The facts that are known, with their labels.
    pub fn rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let quoted = |text: &Option<String>| text.as_ref().map(|text| format!("{text:?}"));
        let rows = [
            ("at", self.place.clone()),
            ("key", quoted(&self.key)),
            ("record", quoted(&self.record)),
            ("finding", Some(self.finding.clone())),
            ("reproduce", self.reproduction.clone()),
        ];
        rows.into_iter().filter_map(|(label, fact)| Some((label, fact?)))
    }
}

/// A command of an attempt, whose crash is looked into.
pub struct WatchedChild<'a> {
    attempt: &'a Attempt<'a>,
    role: Role,
    child: Child<'a>,
    next_run: AtomicUsize,
}

impl<'a> WatchedChild<'a> {
    pub fn new(attempt: &'a Attempt<'a>, role: Role, child: Child<'a>, first_run: usize) -> Self {
        Self { attempt, role, child, next_run: AtomicUsize::new(first_run) }
    }

    fn diagnose(&self, crash: &Crash, input: Option<RecordFile>, started: Instant) -> Option<Diagnosis> {
        let Attempt { inquiry, id, .. } = self.attempt;
        if inquiry.stakes == Stakes::Fatal && id.number == 0 {
            let property = id.side.property("maxattempts");
            let finding = format!("the record was not looked for, since that takes retries and {property} is 1");
            return Some(Diagnosis::without_record(finding));
        }
        let diagnosis = search::diagnose(self, crash, &input?, started.elapsed());
        Some(diagnosis.unwrap_or_else(|error| Diagnosis::without_record(format!("the search failed: {error}"))))
    }
}

impl Stage for WatchedChild<'_> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        let (run, started) = (self.next_run.fetch_add(1, Ordering::Relaxed), Instant::now());
        let Inquiry { clue, stakes } = &self.attempt.inquiry;
        let clue = clue.as_ref().filter(|clue| clue.role == self.role);
        let pace = clue.filter(|clue| clue.run == run).map(|clue| &clue.pace);

        // The attempt may yet succeed, so it does not fail for want of room for this copy.
        let keeps_input = clue.is_some() && *stakes == Stakes::Fatal;
        let copy = Mutex::new(keeps_input.then(|| RecordFile::create(&self.attempt.scratch).ok()).flatten());
        let keep = |records: &[Record]| {
            lock(&copy).take_if(|copy| copy.write(records).is_err());
            Ok(())
        };
        let crash = if keeps_input {
            self.child.try_run(&tap(input, keep), output, pace)?
        } else {
            self.child.try_run(input, output, pace)?
        };
        let Some(crash) = crash else { return Ok(()) };

        // Any other command of the attempt that crashes waits here, so that its failure cannot cut the search short.
        let report = self.attempt.crash.get_or_init(|| {
            let copy = lock(&copy).take().and_then(|copy| copy.close().ok());
            let clue = Clue { role: self.role, run, pace: Pace::after_crash(crash.bytes_read, pace) };
            CrashReport { diagnosis: self.diagnose(&crash, copy, started), clue, crash }
        });
        Err(report.crash.error())
    }
}
