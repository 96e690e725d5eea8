//! Hadoop's names for jobs, tasks and attempts.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Map,
    Reduce,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Reduce => "reduce",
        }
    }

    /// This side's spelling of a property that both have, such as `maxattempts`.
    pub fn property(self, name: &str) -> String {
        format!("mapreduce.{}.{name}", self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobId {
    milliseconds: u64,
    number: u32,
}

impl JobId {
    pub fn fresh() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { milliseconds: now.as_millis() as u64, number: std::process::id() % 9999 + 1 }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (milliseconds, number) = text.strip_prefix("job_")?.split_once('_')?;
        Some(Self { milliseconds: milliseconds.parse().ok()?, number: number.parse().ok()? })
    }

    fn digits(self) -> String {
        format!("{}_{:04}", self.milliseconds, self.number)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "job_{}", self.digits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptId {
    pub job: JobId,
    pub side: Side,
    pub task: usize,
    /// Counts from 0.
    pub number: usize,
}

impl AttemptId {
    pub fn task_id(&self) -> String {
        format!("task_{}", self.digits())
    }

    fn digits(&self) -> String {
        format!("{}_{}_{:06}", self.job.digits(), &self.side.name()[..1], self.task)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "attempt_{}_{}", self.digits(), self.number)
    }
}
