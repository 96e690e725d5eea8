//! Hadoop's log lines, which scripts and launchers such as mrjob parse.

use super::{Display, printable};
use crate::error::Error;
use crate::error::tell;
use crate::hadoop::Side;
use crate::job::Job;
use crate::job::exec::event::{Event, State, Summary};
use crate::os::session::timestamp;

const JOB: &str = "mapreduce.Job";
const STREAMING: &str = "streaming.StreamJob";

pub struct HadoopLog {
    /// As the user gave it.
    output: String,
    /// The last percentages shown for map and reduce.
    shown: Option<[u32; 2]>,
    /// Whether the job's summary has given the reason for its failure.
    explained: bool,
}

fn line(level: &str, logger: &str, message: impl std::fmt::Display) {
    tell(printable(&format!("{} {level} {logger}: {message}", timestamp())));
}

impl HadoopLog {
    pub fn new(output: String) -> Self {
        Self { output, shown: None, explained: false }
    }

    fn progress(&mut self, percentages @ [map, reduce]: [u32; 2]) {
        if self.shown.replace(percentages) != Some(percentages) {
            line("INFO", JOB, format_args!(" map {map}% reduce {reduce}%"));
        }
    }
}

impl Display for HadoopLog {
    fn warn(&mut self, warning: &str) {
        line("WARN", STREAMING, warning);
    }

    fn event(&mut self, job: &Job, event: Event) {
        match event {
            Event::Started => {
                line("INFO", "mapreduce.JobSubmitter", format_args!("number of splits:{}", job.plan.splits.len()));
                line("INFO", JOB, format_args!("Running job: {}", job.id));
                self.progress([0, 0]);
            }
            Event::Progress { side: Side::Map, done, .. } => self.progress([(done * 100.0) as u32, 0]),
            Event::Progress { side: Side::Reduce, done, .. } => self.progress([100, (done * 100.0) as u32]),
            Event::AttemptEnded(attempt) => {
                if let State::Failed(failure) = &attempt.state {
                    line("INFO", JOB, format_args!("Task Id : {}, Status : FAILED\nError: {failure}", attempt.id));
                }
            }
            Event::Warning(warning) => self.warn(warning),
        }
    }

    fn summary(&mut self, job: &Job, summary: &Summary) {
        match &summary.outcome {
            Ok(()) => {
                self.progress([100, if job.plan.reducers > 0 { 100 } else { 0 }]);
                line("INFO", JOB, format_args!("Job {} completed successfully", job.id));
            }
            Err(error) => {
                self.explained = true;
                line("INFO", JOB, format_args!("Job {} failed with state FAILED due to: {error}", job.id));
            }
        }
        line("INFO", JOB, summary.counters.block(&job.plan.shown_counters()));
        if summary.outcome.is_ok() {
            line("INFO", STREAMING, format_args!("Output directory: {}", self.output));
        }
    }

    fn error(&mut self, error: &Error) {
        match self.shown {
            Some(_) if self.explained => line("ERROR", STREAMING, "Job not successful!"),
            Some(_) => line("ERROR", STREAMING, error),
            None => line("ERROR", STREAMING, format_args!("Error launching job: {error}")),
        }
    }
}
