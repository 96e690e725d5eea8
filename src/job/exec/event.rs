//! What a running job tells whoever reports on it.

use std::fmt;
use std::time::Duration;

pub use super::crash::Diagnosis;
pub use super::hot_keys::HotKey;
use crate::error::Result;
use crate::hadoop::{AttemptId, Side};
use crate::record::Counters;

pub enum Event<'a> {
    Warning(&'a str),
    /// The job is accepted, and its first task is about to start.
    Started,
    /// The share of a side's work that is done, with a running task's status, if one has any.
    Progress {
        side: Side,
        done: f64,
        status: Option<String>,
    },
    AttemptEnded(&'a AttemptRecord),
}

#[derive(Clone, Debug)]
pub struct AttemptRecord {
    pub id: AttemptId,
    /// A map task's split.
    pub split: Option<String>,
    /// From the start of the job.
    pub started: Duration,
    pub ended: Duration,
    pub state: State,
    /// Whether its output came from the cache.
    pub is_cached: bool,
    /// The last status that its children reported.
    pub status: Option<String>,
    /// A command that left so much of its input unread that Hadoop would fail it.
    pub stopped_reading: Option<String>,
}

#[derive(Clone, Debug)]
pub enum State {
    Succeeded,
    Failed(Box<Failure>),
    /// Stopped because the job had failed.
    Killed,
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Succeeded => "SUCCEEDED",
            Self::Failed(_) => "FAILED",
            Self::Killed => "KILLED",
        }
    }
}

/// Why an attempt failed, and what it was doing.
#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: String,
    /// Labelled facts, such as the split and the commands.
    pub setting: Vec<(&'static str, String)>,
    /// The end of the failed child's standard error.
    pub stderr: String,
    /// Only the crash that ends a job is looked into.
    pub diagnosis: Option<Diagnosis>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        let found = self.diagnosis.iter().flat_map(Diagnosis::rows);
        self.setting.iter().cloned().chain(found).try_for_each(|(label, fact)| write!(f, "\n  {label}: {fact}"))?;
        if !self.stderr.is_empty() {
            write!(f, "\n  the end of its standard error:")?;
        }
        // The margin keeps a child's lines from passing for the driver's.
        self.stderr.lines().try_for_each(|line| write!(f, "\n  | {line}"))
    }
}

/// What has become of a job.
#[derive(Debug)]
pub struct Summary {
    pub outcome: Result<()>,
    /// Those of the successful attempts.
    pub counters: Counters,
    pub attempts: Vec<AttemptRecord>,
    /// The records that each reducer was given.
    pub partitions: Vec<u64>,
    /// They are looked for only if the job has a report.
    pub hot_keys: Vec<HotKey>,
    pub elapsed: Duration,
}
