//! The report for programs.

use serde_json::{Value, json};

use super::{CombinerEffect, failure_of};
use crate::job::Job;
use crate::job::exec::event::{AttemptRecord, Failure, HotKey, Summary};

pub fn json(job: &Job, summary: &Summary) -> Value {
    let mut counters = json!({});
    for (group, name, value) in summary.counters.rows(&job.plan.shown_counters()) {
        counters[group.trim_end()][name] = value.into();
    }
    let partition = |(number, records)| json!({"partition": number, "records": records});
    let hot_key = |HotKey { key, reducer, records, bytes }: &HotKey| json!({"key": key, "partition": reducer, "records": records, "bytes": bytes});
    let combiner = |effect: CombinerEffect| json!({"records_before": effect.before, "records_after": effect.after, "records_saved": effect.saved()});
    json!({
        "job": job.id.to_string(),
        "state": super::state(summary),
        "error": summary.outcome.as_ref().err().map(ToString::to_string),
        "seconds": summary.elapsed.as_secs_f64(),
        "counters": counters,
        "attempts": Value::from_iter(summary.attempts.iter().map(attempt)),
        "partitions": Value::from_iter(summary.partitions.iter().enumerate().map(partition)),
        "hot_keys": Value::from_iter(summary.hot_keys.iter().map(hot_key)),
        "combiner": CombinerEffect::of(job, summary).map(combiner),
        "failures": Value::from_iter(summary.attempts.iter().filter_map(|it| Some(failure(it, failure_of(it)?)))),
    })
}

fn attempt(record: &AttemptRecord) -> Value {
    json!({
        "id": record.id.to_string(),
        "type": record.id.side.name(),
        "task": record.id.task,
        "split": record.split,
        "state": record.state.name(),
        "cached": record.is_cached,
        "status": record.status,
        "error": failure_of(record).map(ToString::to_string),
        "start": record.started.as_secs_f64(),
        "end": record.ended.as_secs_f64(),
        "seconds": (record.ended - record.started).as_secs_f64(),
    })
}

fn failure(record: &AttemptRecord, failure: &Failure) -> Value {
    let diagnosis = failure.diagnosis.as_ref();
    json!({
        "attempt": record.id.to_string(),
        "reason": failure.reason,
        "stderr": failure.stderr,
        "finding": diagnosis.map(|it| &it.finding),
        "at": diagnosis.map(|it| &it.place),
        "key": diagnosis.map(|it| &it.key),
        "record": diagnosis.map(|it| &it.record),
        "reproduce": diagnosis.map(|it| &it.reproduction),
    })
}
