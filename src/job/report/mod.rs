//! `--report`: a job's outcome as a page for people, or as JSON.

mod html;
mod json;

use std::path::{Path, PathBuf};

use indicatif::HumanCount;
use itertools::Itertools;

use crate::error::{Error, Result};
use crate::io::codec::Codec;
use crate::io::publish::ownership::{EntryKind, is_hadoops};
use crate::io::publish::would_change;
use crate::job::exec::Destination;
use crate::job::exec::event::{AttemptRecord, Failure, State, Summary};
use crate::job::plan::Work;
use crate::job::{Job, Refusal};
use crate::record::Counter;

/// Refuses a report that would replace one of the job's `inputs`, its output or one of its parts.
pub fn check_place(report: &Path, inputs: &[PathBuf], destination: &Destination) -> Result<()> {
    let refusal = |victim: &str| {
        let message = format!("--report {} would replace {victim}; name another file", report.display());
        Err(Refusal::Submission.because(Error::Failed(message)))
    };
    if inputs.iter().any(|input| would_change(report, input)) {
        return refusal("an input of this job");
    }
    if let Some(inner) = destination.path_within(report)
        && (inner.as_os_str().is_empty() || is_hadoops(&inner.to_string_lossy(), EntryKind::File))
    {
        return refusal("the job's output");
    }
    Ok(())
}

/// All that the job reads: its data, shipped files, programs and `-conf` files.
pub fn inputs(job: &Job, conf_files: &[String]) -> Vec<PathBuf> {
    let data = job.plan.splits.iter().flat_map(|split| &split.pieces).map(|piece| piece.file.name());
    let data = data.map(|path| if path == "-" { Path::new("/dev/stdin") } else { path });
    let shipped = job.runtime.shipment.items.iter().map(|item| item.source.as_path());
    let programs = job.plan.steps.iter().filter_map(|step| match &step.work {
        Work::Child { program, .. } => Some(program.path.as_path()),
        _ => None,
    });
    let settings = conf_files.iter().filter_map(|file| job.runtime.options.paths.local(file).ok());
    data.chain(shipped).chain(programs).dedup().map(Path::to_owned).chain(settings).collect()
}

/// The report that belongs in the file at `path`: a page if its name ends in `.html`, and otherwise JSON.
pub fn render(path: &Path, job: &Job, summary: &Summary) -> String {
    let plain = if Codec::of_path(path).is_some() { path.with_extension("") } else { path.to_owned() };
    match plain.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm")) {
        true => html::html(job, summary),
        false => format!("{:#}\n", json::json(job, summary)),
    }
}

fn state(summary: &Summary) -> &'static str {
    if summary.outcome.is_ok() { "SUCCEEDED" } else { "FAILED" }
}

fn failure_of(attempt: &AttemptRecord) -> Option<&Failure> {
    if let State::Failed(failure) = &attempt.state { Some(failure) } else { None }
}

/// The records that the mappers wrote, and those that reached the reducers.
struct CombinerEffect {
    before: u64,
    after: u64,
}

impl CombinerEffect {
    fn of(job: &Job, summary: &Summary) -> Option<Self> {
        let is_known = job.plan.steps.combiner.is_some() && !summary.partitions.is_empty();
        let before = summary.counters.get(Counter::MapOutputRecords);
        is_known.then(|| Self { before, after: summary.partitions.iter().sum() })
    }

    fn saved(&self) -> u64 {
        self.before.saturating_sub(self.after)
    }
}

/// A counter's value with its thousands set apart.
pub fn with_separators(value: i64) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, HumanCount(value.unsigned_abs()))
}
