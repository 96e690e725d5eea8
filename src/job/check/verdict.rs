//! The outcome of a check, in words.

use itertools::Itertools;

use super::{Agreement, Cause, Choice, Difference, Fault, Lapse, Symptom, Verdict};
use crate::error::quoted;
use crate::hadoop::settings::NO_SPLITS;
use crate::hadoop::settings::REDUCE_KEY_FIELDS;
use crate::job::{Job, plan};

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.fault.is_none() && self.obstacles.is_empty()
    }

    pub fn describe(&self, job: &Job) -> String {
        let mut lines = match (&self.fault, self.obstacles.split_first()) {
            (Some(fault), _) => describe_fault(job, fault),
            (None, Some((first, others))) => {
                let others = others.iter().map(|obstacle| format!("also: {obstacle}"));
                [format!("check failed: {first}")].into_iter().chain(others).collect()
            }
            (None, None) => describe_success(self),
        };
        if self.is_sampled {
            let records = self.input_records;
            lines.push(format!(
                "the input was sampled: {records} records from the start of its files; --sample takes more"
            ));
        }
        let repairs = job.plan.differences.iter().filter_map(|difference| match difference {
            plan::Difference::Repaired(_, note) => Some(format!("  it {note}")),
            plan::Difference::Refused(_) => None,
        });
        let repairs = repairs.collect_vec();
        if !repairs.is_empty() {
            lines.push(
                "note: plain `mapred streaming` differs from mr-run in ways that --engine hadoop repairs:".to_owned(),
            );
            lines.extend(repairs);
        }
        lines.join("\n  ")
    }
}

fn describe_success(verdict: &Verdict) -> Vec<String> {
    let Verdict { input_records, output_records, passed, .. } = verdict;
    let mut lines = vec![format!("check passed: the same answer (records in: {input_records}, out: {output_records})")];
    lines.extend(passed.iter().map(|(choice, _)| setting(*choice).1).dedup());
    if !passed.iter().any(|(choice, _)| matches!(choice, Choice::Splits(_))) {
        lines.push("other splits were not tried, since Hadoop would not cut this input otherwise".into());
    }
    if passed.iter().any(|(_, agreement)| *agreement == Agreement::ButForRounding) {
        lines.push("some fractions differed in their last digits, as floating-point sums do".into());
    }
    if *output_records == 0 {
        lines.push("the job wrote no records from this input, so that says little".into());
    }
    lines
}

fn describe_fault(job: &Job, fault: &Fault) -> Vec<String> {
    let (cause, remedy) = explain(job, fault);
    let (reference, trial) = setting(fault.choice);
    let crashes = |run: &str, failure: &str| {
        let reason = failure.lines().next().unwrap_or_default();
        vec![format!("check failed: the job crashes {run}: {reason}"), format!("the likely cause: {cause}")]
    };
    let mut lines = match &fault.symptom {
        Symptom::TrialFailed(failure) => crashes(&trial, failure),
        Symptom::ReferenceFailed(failure) => crashes(reference, failure),
        Symptom::Output(_) | Symptom::MapOutput(_) => vec![format!("check failed: {cause}")],
    };
    let failed = |run: &str, failure: &str| format!("{run}, the job fails: {}", failure.replace('\n', "\n  "));
    match &fault.symptom {
        Symptom::TrialFailed(failure) => lines.push(failed(&trial, failure)),
        Symptom::ReferenceFailed(failure) => lines.push(failed(reference, failure)),
        Symptom::Output(difference) | Symptom::MapOutput(difference) => {
            let width = reference.len().max(trial.len()) + 1;
            let runs = [reference, &trial].into_iter().zip(excerpts(difference));
            let whose = if matches!(fault.symptom, Symptom::MapOutput(_)) { " from the mapper" } else { "" };
            lines.push(format!("the first differing record{whose}:"));
            lines.extend(runs.map(|(run, record)| format!("  {:width$} {record}", format!("{run}:"))));
        }
    }
    lines.push(format!("remedy: {remedy}"));
    lines
}

/// Both records. Of long ones that begin alike, the start and the place where they part.
fn excerpts(Difference { expected, found }: &Difference) -> [String; 2] {
    const CONTEXT: usize = 30;
    let both = expected.iter().flatten().zip(found.iter().flatten());
    let alike = both.take_while(|(a, b)| a == b).count();
    [expected, found].map(|record| match record {
        None => "(no such record)".to_owned(),
        Some(text) if alike > 2 * CONTEXT => {
            format!("{}…{}", quoted(&text[..CONTEXT]), quoted(&text[alike - CONTEXT..]))
        }
        Some(text) => quoted(text),
    })
}

/// What the reference and a trial each did about `choice`.
fn setting(choice: Choice) -> (&'static str, String) {
    let combined = |how: &str| ("without the combiner", format!("with the combiner run {how}"));
    let ordered = |how: &str| ("with values in input order", format!("with values {how}"));
    match choice {
        Choice::Again => ("in one run", "in a second, identical run".into()),
        Choice::CombineOnce => combined("once"),
        Choice::CombineTwice => combined("twice"),
        Choice::CombineParts => combined("on parts"),
        Choice::CombineSomeParts => combined("on some parts only"),
        Choice::CombineSpills => combined("at each spill and at their merge"),
        Choice::ReversedValues => ordered("reversed"),
        Choice::ShuffledValues => ordered("shuffled"),
        Choice::Splits(count) => ("with one split for each file", format!("with {count} splits")),
        Choice::JoinedFiles => ("with one split for each file", "with all files in one split".into()),
    }
}

/// The cause of a fault, and its remedy.
fn explain(job: &Job, fault: &Fault) -> (String, String) {
    let plain = |cause: &str, remedy: &str| (cause.to_owned(), remedy.to_owned());
    match (&fault.cause, fault.choice) {
        (Cause::Chance(role), _) => (
            format!("the {} is not deterministic: the same input gave two answers", role.name()),
            "seed its random numbers, and keep the time, process ids and hash seeds out of what it writes".into(),
        ),
        (Cause::Lapse(Lapse::NewKey(key)), _) => (
            format!("the combiner changes keys: it wrote the key {}, which it was not given", quoted(key)),
            "Hadoop neither sorts nor partitions a combiner's output, so change keys in the mapper or reducer".into(),
        ),
        (Cause::Lapse(Lapse::Recut(key)), _) => (
            format!("Hadoop cuts the combiner's output at another key field, so the key {} is lost", quoted(key)),
            same_cut(job),
        ),
        (Cause::Lapse(Lapse::Disorder), Choice::CombineParts | Choice::CombineSomeParts | Choice::CombineSpills) => {
            plain(
                "the combiner writes its keys out of order, so the reducer may see one key as several groups",
                "Hadoop does not sort a combiner's output, so write the keys in the order in which they came",
            )
        }
        (Cause::FirstLine, _) => (
            "the mapper drops the first line of every split as a header, but only a file's first split has one".into(),
            format!(
                "know the header by its text or by $mapreduce_map_input_start being 0, or keep files whole with {NO_SPLITS}"
            ),
        ),
        (_, Choice::CombineOnce) => plain(
            "the reducer is right only if the combiner ran, or only if it did not; Hadoop may do either",
            "make the combiner write what the mapper writes, and the reducer do the whole reduction by itself",
        ),
        (_, Choice::CombineTwice) => plain(
            "the combiner changes the result when it runs again on its own output",
            "make it write records of the kind that it reads: to count, sum ones",
        ),
        (_, Choice::CombineParts | Choice::CombineSomeParts | Choice::CombineSpills) => plain(
            "the combiner changes the result when it sees only part of a key's values, as a mean of means does",
            "pass on what can be merged, such as a sum and a count, and finish in the reducer; or drop -combiner",
        ),
        (_, Choice::ReversedValues | Choice::ShuffledValues) => plain(
            "the reducer relies on the order of values, which Hadoop leaves open",
            "sort each key's values in the reducer, or move what orders them into the key (secondary sort)",
        ),
        (_, Choice::JoinedFiles) => plain(
            "the mapper's output depends on which files share a split",
            "treat each line by itself, or use an input format that does not combine files",
        ),
        (_, Choice::Splits(_) | Choice::Again) => (
            "the mapper's output depends on where the input is split".into(),
            format!(
                "carry nothing from line to line that the reducer cannot merge, or keep files whole with {NO_SPLITS}"
            ),
        ),
    }
}

/// The settings that cut a combiner's output as the mapper's is.
fn same_cut(job: &Job) -> String {
    let cuts = job.plan.steps.mapper.cut().zip(job.plan.steps.combiner.as_ref().and_then(|combiner| combiner.cut()));
    match cuts {
        Some((map, combiner)) if map.separator == combiner.separator => {
            format!("add -D {REDUCE_KEY_FIELDS}={}", map.fields)
        }
        _ => format!("set stream.reduce.output.field.separator and {REDUCE_KEY_FIELDS} as for the map"),
    }
}
