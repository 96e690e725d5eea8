//! `--report`: a job's outcome as JSON.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::io::publish::ownership::{EntryKind, is_hadoops};
use crate::io::publish::would_change;
use crate::job::exec::Destination;
use crate::job::exec::event::{AttemptRecord, State, Summary};
use crate::job::plan::Work;
use crate::job::{Job, Refusal};

/// Refuses a report that would replace one of the job's `inputs`, its output or one of its parts.
pub fn check_place(report: &Path, inputs: &[PathBuf], destination: &Destination) -> Result<()> {
    let refusal = |victim: &str| {
        let message = format!("--report {} would replace {victim}; name another file", report.display());
        Err(Refusal::Submission.because(Error::Failed(message)))
    };
    if inputs.iter().any(|input| would_change(report, input)) {
        return refusal("an input of this job");
    }
    if let Destination::Folder { path, .. } = destination
        && let Ok(inner) = resolved(report).strip_prefix(resolved(path))
        && (inner == "" || is_hadoops(&inner.to_string_lossy(), EntryKind::File))
    {
        return refusal("the job's output");
    }
    Ok(())
}

/// `path` without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let from = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(from).unwrap_or_default()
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

pub fn json(job: &Job, summary: &Summary) -> Value {
    let mut counters = json!({});
    for (group, name, value) in summary.counters.rows(&job.plan.shown_counters()) {
        counters[group.trim_end()][name] = value.into();
    }
    let partitions = summary.partitions.iter().enumerate();
    json!({
        "job": job.id.to_string(),
        "state": if summary.outcome.is_ok() { "SUCCEEDED" } else { "FAILED" },
        "error": summary.outcome.as_ref().err().map(ToString::to_string),
        "seconds": summary.elapsed.as_secs_f64(),
        "counters": counters,
        "attempts": Value::from_iter(summary.attempts.iter().map(attempt)),
        "partitions": Value::from_iter(partitions.map(|(number, records)| json!({"partition": number, "records": records}))),
    })
}

fn attempt(record: &AttemptRecord) -> Value {
    json!({
        "id": record.id.to_string(),
        "type": record.id.side.name(),
        "task": record.id.task,
        "split": record.split,
        "state": record.state.name(),
        "status": record.status,
        "error": if let State::Failed(failure) = &record.state { Some(failure.to_string()) } else { None },
        "start": record.started.as_secs_f64(),
        "end": record.ended.as_secs_f64(),
        "seconds": (record.ended - record.started).as_secs_f64(),
    })
}
