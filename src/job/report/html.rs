//! The report for people: one page without scripts or links. The template escapes every value that it shows.

use std::cmp::Reverse;
use std::time::Duration;

use askama::Template;
use indicatif::{BinaryBytes, HumanCount};
use itertools::Itertools;

use super::{CombinerEffect, failure_of};
use crate::hadoop::{Settings, Side};
use crate::job::Job;
use crate::job::exec::event::{AttemptRecord, State, Summary};
use crate::job::plan::MapStrategy;

const MOST_REDUCERS: usize = 32;
const MOST_FAILURES: usize = 200;
const SLOWEST_ATTEMPTS: usize = 5;
/// A reducer with this many times the mean load is pointed out.
const SKEW: f64 = 1.5;

#[derive(Template)]
#[template(
    ext = "html",
    whitespace = "minimize",
    source = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ name }}: {{ state }}</title>
<style>{{ include_str!("page.css")|safe }}</style>
</head>
<body>
<h1>{{ name }} <span class="{{ state }}">{{ state|lower }}</span></h1>
<p>{{ headline }}</p>
<table class="facts">
{% for (label, fact) in facts %}<tr><th>{{ label }}</th><td><code>{{ fact }}</code></td></tr>{% endfor %}
</table>

{% if !failures.is_empty() %}
<h2>Failures</h2>
<p>{{ failures_note }}</p>
{% for failure in failures %}
<section class="failure">
<h3>{{ failure.title }}</h3>
<table class="facts">
{% for (label, fact) in failure.facts %}<tr><th>{{ label }}</th><td><pre>{{ fact }}</pre></td></tr>{% endfor %}
</table>
</section>
{% endfor %}
{% endif %}

{% if !lanes.is_empty() %}
<h2>Timeline</h2>
<p>Each bar is one attempt at a task. Point at a bar to see which.</p>
<div class="{{ density }}">
{% for lane in lanes %}<div class="lane">
{% for span in lane %}<div class="{{ span.class }}" style="left:{{ span.left }}%;width:{{ span.width }}%" title="{{ span.title }}"></div>
{% endfor %}</div>{% endfor %}
</div>
<div class="axis">{% for time in axis %}<span>{{ time }}</span>{% endfor %}</div>
<p class="legend">{% for (class, count) in legend %}<span><i class="{{ class }}"></i>{{ count }} {{ class }}</span> {% endfor %}</p>
<table>
<tr><th>The slowest attempts</th><th>Input</th><th class="number">Time</th></tr>
{% for (attempt, input, time) in slowest %}
<tr><td class="name">{{ attempt }}</td><td><code>{{ input }}</code></td><td class="number">{{ time }}</td></tr>
{% endfor %}
</table>
{% endif %}

{% for chart in charts %}
<h2>{{ chart.title }}</h2>
<p>{{ chart.note }}</p>
{% if !chart.bars.is_empty() %}<table>
<tr><th>{{ chart.heading }}</th><th></th><th class="number">Records</th><th class="number">Share</th><th></th></tr>
{% for bar in chart.bars %}
<tr><td><code>{{ bar.label }}</code></td><td class="name">{{ bar.detail }}</td><td class="number">{{ bar.count }}</td>
<td class="number">{{ bar.share }}</td><td class="chart"><div style="width:{{ bar.width }}%"></div></td></tr>
{% endfor %}
</table>{% endif %}
{% endfor %}

<h2>Counters</h2>
<table>
{% for (group, rows) in counters %}
<tr class="group"><th colspan="2">{{ group }}</th></tr>
{% for (name, value) in rows %}<tr><td>{{ name }}</td><td class="number">{{ value }}</td></tr>{% endfor %}
{% endfor %}
</table>
</body>
</html>
"#
)]
struct Page {
    name: String,
    state: &'static str,
    headline: String,
    facts: Facts,
    failures: Vec<FailureCard>,
    failures_note: String,
    lanes: Vec<Vec<Span>>,
    /// A class of the style sheet.
    density: &'static str,
    axis: [String; 5],
    legend: Vec<(&'static str, HumanCount)>,
    slowest: Vec<(String, String, String)>,
    charts: Vec<Chart>,
    counters: Vec<(String, Vec<(String, String)>)>,
}

type Facts = Vec<(&'static str, String)>;

struct FailureCard {
    title: String,
    facts: Facts,
}

/// An attempt on the timeline. Its place is in percent.
struct Span {
    class: &'static str,
    left: String,
    width: String,
    title: String,
}

struct Chart {
    title: &'static str,
    note: String,
    heading: &'static str,
    bars: Vec<Bar>,
}

struct Bar {
    label: String,
    detail: String,
    count: HumanCount,
    share: String,
    width: String,
}

pub fn html(job: &Job, summary: &Summary) -> String {
    let plan = &job.plan;
    // One pass is entered as an attempt for each split, but it ran once.
    let is_entered_only =
        |it: &&AttemptRecord| matches!(plan.map, MapStrategy::OnePass) && it.id.side == Side::Map && it.id.task > 0;
    let attempts =
        summary.attempts.iter().filter(|it| !is_entered_only(it)).sorted_by_key(|it| it.started).collect_vec();
    let lanes = lanes(&attempts, summary.elapsed);
    let (failures, failures_note) = failures(summary);
    let slowest = attempts.iter().sorted_by_key(|it| Reverse(duration(it))).take(SLOWEST_ATTEMPTS);
    let tasks = [counted(plan.splits.len(), "map task"), counted(plan.reducers, "reducer")].join(" and ");
    let page = Page {
        name: plan.properties.get("mapreduce.job.name").unwrap_or_default(),
        state: super::state(summary),
        headline: format!("{} took {}, with {tasks}.", job.id, seconds(summary.elapsed)),
        facts: facts(job, summary),
        failures,
        failures_note,
        density: match (lanes.len(), attempts.len() / lanes.len().max(1)) {
            (25.., _) => "crowded",
            (_, ..150) => "roomy",
            _ => "",
        },
        lanes,
        axis: [0, 1, 2, 3, 4].map(|quarter| seconds(summary.elapsed * quarter / 4)),
        legend: legend(&attempts),
        slowest: slowest.map(|it| (name_of(it), input_of(job, it), seconds(duration(it)))).collect(),
        charts: [load_chart(summary), hot_key_chart(summary), combiner_chart(job, summary)]
            .into_iter()
            .flatten()
            .collect(),
        counters: counters(job, summary),
    };
    page.to_string()
}

fn facts(job: &Job, summary: &Summary) -> Facts {
    let spec = &job.plan.spec;
    let mut facts = vec![("input", spec.inputs.join(" ")), ("output", spec.output.clone())];
    facts.extend(job.plan.steps.iter().map(|step| (step.role.name(), step.to_string())));
    let error = summary.outcome.as_ref().err().map(ToString::to_string);
    facts.extend(error.map(|error| ("error", error.lines().next().unwrap_or_default().to_owned())));
    facts
}

/// A card for the last failure of each task and of each cause, the latest first, and a note on them.
fn failures(summary: &Summary) -> (Vec<FailureCard>, String) {
    let failed = summary.attempts.iter().rev().filter_map(|it| Some((it, failure_of(it)?))).collect_vec();
    let distinct =
        failed.iter().unique_by(|(it, failure)| (it.id.side.name(), it.id.task, &failure.reason, &failure.stderr));
    let card = |(attempt, failure): &(&AttemptRecord, &super::Failure)| {
        let found = failure.diagnosis.iter().flat_map(|diagnosis| diagnosis.rows());
        let stderr = Some(("standard error", failure.stderr.clone())).filter(|(_, text)| !text.is_empty());
        FailureCard {
            title: format!("{}: {}", name_of(attempt), failure.reason),
            facts: found.chain(stderr).chain(failure.setting.iter().cloned()).collect(),
        }
    };
    let cards = distinct.take(MOST_FAILURES).map(card).collect_vec();
    let mut note = format!("{} failed.", counted(failed.len(), "attempt"));
    if cards.len() == MOST_FAILURES {
        note += &format!(" The last {MOST_FAILURES} failures are shown, and the JSON report has them all.");
    } else if cards.len() < failed.len() {
        note += " Where a task failed in the same way again, only its last failure is shown.";
    }
    (cards, note)
}

/// Puts each of `attempts`, which are in the order of their starts, in the first lane that is free.
fn lanes(attempts: &[&AttemptRecord], elapsed: Duration) -> Vec<Vec<Span>> {
    let percent = |time: Duration| format!("{:.3}", 100.0 * time.div_duration_f64(elapsed));
    let mut lanes: Vec<(Duration, Vec<Span>)> = Vec::new();
    for attempt in attempts {
        let split = attempt.split.as_ref().map(|split| format!("\n{split}")).unwrap_or_default();
        let span = Span {
            class: class_of(attempt),
            left: percent(attempt.started),
            width: percent(duration(attempt)),
            title: format!("{}: {}{split}", name_of(attempt), seconds(duration(attempt))),
        };
        match lanes.iter_mut().find(|(free_from, _)| *free_from <= attempt.started) {
            Some((free_from, spans)) => {
                *free_from = attempt.ended;
                spans.push(span);
            }
            None => lanes.push((attempt.ended, vec![span])),
        }
    }
    lanes.into_iter().map(|(_, spans)| spans).collect()
}

fn class_of(attempt: &AttemptRecord) -> &'static str {
    match attempt.state {
        State::Succeeded if attempt.is_cached => "cached",
        State::Succeeded => attempt.id.side.name(),
        State::Failed(_) => "failed",
        State::Killed => "killed",
    }
}

fn legend(attempts: &[&AttemptRecord]) -> Vec<(&'static str, HumanCount)> {
    let counts = attempts.iter().counts_by(|attempt| class_of(attempt));
    let classes = ["map", "cached", "reduce", "failed", "killed"].into_iter();
    classes.filter_map(|class| Some((class, HumanCount(*counts.get(class)? as u64)))).collect()
}

fn load_chart(summary: &Summary) -> Option<Chart> {
    let loads = &summary.partitions;
    let (total, most) = (loads.iter().sum::<u64>(), *loads.iter().max()?);
    let times_the_mean = most as f64 * loads.len() as f64 / total.max(1) as f64;
    let mut note = match loads.len() {
        1 => "One reducer gets all the records.".to_owned(),
        _ if times_the_mean < SKEW => "The records are spread evenly over the reducers.".to_owned(),
        _ => format!("The load is skewed: the busiest reducer gets {times_the_mean:.1} times the mean."),
    };
    if loads.len() > MOST_REDUCERS {
        note += &format!(" These are the busiest {MOST_REDUCERS} of {}.", HumanCount(loads.len() as u64));
    }
    let succeeded =
        summary.attempts.iter().filter(|it| it.id.side == Side::Reduce && matches!(it.state, State::Succeeded));
    let time_of = |reducer| succeeded.clone().find(|it| it.id.task == reducer).map(|it| seconds(duration(it)));
    let busiest = loads.iter().copied().enumerate().sorted_by_key(|&(_, load)| Reverse(load)).take(MOST_REDUCERS);
    let rows = busiest.sorted().map(|(it, load)| (format!("part-{it:05}"), time_of(it).unwrap_or_default(), load));
    Some(Chart { title: "Load of each reducer", note, heading: "Reducer", bars: bars(rows.collect(), total) })
}

fn hot_key_chart(summary: &Summary) -> Option<Chart> {
    let note = match summary.hot_keys.first()?.records {
        1 => "No key reaches a reducer with more than one record.",
        _ => "These keys reach the reducers with the most records, after any combining.",
    };
    let rows =
        summary.hot_keys.iter().filter(|hot| hot.records > 1).map(|hot| {
            (visible(&hot.key), format!("{} for part-{:05}", BinaryBytes(hot.bytes), hot.reducer), hot.records)
        });
    let bars = bars(rows.collect(), summary.partitions.iter().sum());
    Some(Chart { title: "Hottest keys", note: note.to_owned(), heading: "Key", bars })
}

fn combiner_chart(job: &Job, summary: &Summary) -> Option<Chart> {
    let effect = CombinerEffect::of(job, summary)?;
    let note = format!("The combiner spared the reducers {} of the records.", share(effect.saved(), effect.before));
    let rows = [("from the mappers", effect.before), ("to the reducers", effect.after)];
    let rows = rows.map(|(label, records)| (label.to_owned(), String::new(), records));
    Some(Chart { title: "What the combiner saved", note, heading: "", bars: bars(rows.into(), effect.before) })
}

/// Each row is a label, a detail and a count.
fn bars(rows: Vec<(String, String, u64)>, total: u64) -> Vec<Bar> {
    let most = rows.iter().map(|(.., count)| *count).max().unwrap_or(0).max(1);
    let bar = |(label, detail, count)| {
        let width = format!("{:.2}", 100.0 * count as f64 / most as f64);
        Bar { label, detail, count: HumanCount(count), share: share(count, total), width }
    };
    rows.into_iter().map(bar).collect()
}

fn counters(job: &Job, summary: &Summary) -> Vec<(String, Vec<(String, String)>)> {
    let rows = summary.counters.rows(&job.plan.shown_counters());
    let row = |(_, name, value): &(String, String, i64)| (name.clone(), super::with_separators(*value));
    rows.chunk_by(|a, b| a.0 == b.0).map(|group| (group[0].0.clone(), group.iter().map(row).collect())).collect()
}

fn name_of(attempt: &AttemptRecord) -> String {
    format!("{} {}, attempt {}", attempt.id.side.name(), attempt.id.task, attempt.id.number + 1)
}

fn input_of(job: &Job, attempt: &AttemptRecord) -> String {
    match &attempt.split {
        Some(_) if matches!(job.plan.map, MapStrategy::OnePass) => "all splits, in one pass".to_owned(),
        Some(split) => split.clone(),
        None => format!("partition {}", attempt.id.task),
    }
}

fn duration(attempt: &AttemptRecord) -> Duration {
    attempt.ended - attempt.started
}

fn seconds(time: Duration) -> String {
    format!("{:.*} s", if time.as_secs() < 10 { 3 } else { 1 }, time.as_secs_f64())
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// A key with its tabs and other control characters spelled out.
fn visible(key: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    if key.is_empty() { "(the empty key)".to_owned() } else { key.chars().map(spell).collect() }
}
