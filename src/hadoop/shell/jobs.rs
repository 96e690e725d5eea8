//! `mapred job` and `yarn application`: what drivers ask about the jobs that they have started.

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use super::{Call, WRONG_USAGE, answer, lacking, word};
use crate::error::{About, Result};
use crate::hadoop::JobId;
use crate::hadoop::site::{History, JobState, JobStatus, refusal};
use crate::record::Counter;

/// Jobs have no web page.
const NO_URL: &str = "N/A";

pub fn job(call: &Call, mut words: &[String]) -> Result<ExitCode> {
    let history = History::of(&call.site(&mut words)?.hdfs);
    let words = words.iter().map(String::as_str).collect_vec();
    let (id, question) = match words[..] {
        ["-list"] => return list_jobs(history.all().into_iter().filter(|job| !job.state.has_ended()).collect()),
        ["-list", "all"] => return list_jobs(history.all()),
        ["-status" | "-kill", id] | ["-counter", id, _, _] => (id, words[0]),
        _ => {
            let command = format!("mapred job {}", words.first().unwrap_or(&""));
            return Err(lacking(&command, "-counter JOB GROUP NAME, -status JOB, -list [all] and -kill JOB"));
        }
    };
    let Some(job) = JobId::parse(id).and_then(|id| history.find(id)) else {
        return answer(WRONG_USAGE, format_args!("Could not find job {id}"));
    };
    match question {
        "-status" => answer(0, describe_job(&job, &history)),
        "-counter" => answer(0, counter(&job, words[2], words[3])?),
        _ if job.state == JobState::Killed => {
            answer(WRONG_USAGE, format_args!("The job {id} has already been killed."))
        }
        _ if job.state.has_ended() => {
            let state = job.state.name().to_lowercase();
            answer(WRONG_USAGE, format_args!("Could not kill the job {id}, as it has already {state}."))
        }
        _ => kill(job.id, &history).and_then(|()| answer(0, format_args!("Killed job {id}"))),
    }
}

/// Returns once the job has ended.
fn kill(id: JobId, history: &History) -> Result<()> {
    let mut is_told = false;
    while let Some(job) = history.find(id).filter(|job| !job.state.has_ended()) {
        if let (JobState::Running, false, Some(process)) = (job.state, is_told, Pid::from_raw(job.process as i32)) {
            kill_process(process, Signal::TERM).about(format_args!("cannot kill {id}"))?;
            is_told = true;
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// A counter that was never raised is 0. Hadoop's own go by the names of Java's constants, not by those in the log.
fn counter(job: &JobStatus, group: &str, name: &str) -> Result<i64> {
    if job.counters.is_empty() && job.state != JobState::Succeeded {
        return Err(refusal(job.id, "mr-hadoop knows the counters of a job only once it has run to its end"));
    }
    let value = |group: &str, name: &str| {
        let found = job.counters.iter().find(|row| row.0.trim_end() == group.trim_end() && row.1 == name);
        found.map_or(0, |row| row.2)
    };
    if !group.starts_with("org.apache.hadoop.") && group != "FileSystemCounters" {
        return Ok(value(group, name));
    }
    let constant = |shown: &str| shown.to_uppercase().replace(' ', "_");
    if let Some((_, group, shown)) = Counter::ALL.into_iter().find(|(.., shown)| constant(shown) == name) {
        return Ok(value(group, shown));
    }
    let kinds = [("TOTAL_LAUNCHED", "Launched"), ("NUM_FAILED", "Failed"), ("NUM_KILLED", "Killed")];
    let mut tasks = kinds.into_iter().cartesian_product(["map", "reduce"]);
    match tasks.find(|((start, _), side)| name == format!("{start}_{}S", constant(side))) {
        Some(((_, what), side)) => Ok(value("Job Counters", &format!("{what} {side} tasks"))),
        None => Err(refusal(name, "mr-hadoop does not keep this counter of Hadoop's")),
    }
}

fn describe_job(job: &JobStatus, history: &History) -> String {
    let completion = if job.state == JobState::Succeeded { "1.0" } else { "0.0" };
    let mut lines = vec![
        format!("\nJob: {}", job.id),
        format!("Job File: file:{}", history.file(job.id).display()),
        format!("Job Tracking URL : {NO_URL}"),
        "Uber job : false".to_owned(),
        format!("Number of maps: {}", job.maps),
        format!("Number of reduces: {}", job.reducers),
        format!("map() completion: {completion}"),
        format!("reduce() completion: {completion}"),
        format!("Job state: {}", job.state.name()),
        "retired: false".to_owned(),
        format!("reason for failure: {}", one_line(&job.error)),
        format!("Counters: {}", job.counters.len()),
    ];
    for group in job.counters.chunk_by(|a, b| a.0 == b.0) {
        lines.push(format!("\t{}", group[0].0));
        lines.extend(group.iter().map(|(_, name, value)| format!("\t\t{name}={value}")));
    }
    lines.join("\n")
}

/// Keeps a job's name or message from adding lines or columns.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Hadoop's tables have tabs between cells that are aligned to the right.
fn row<const N: usize>(widths: [usize; N], cells: [&str; N]) -> String {
    cells.into_iter().zip(widths).map(|(cell, width)| format!("{:>width$}", one_line(cell))).join("\t")
}

#[rustfmt::skip]
fn list_jobs(jobs: Vec<JobStatus>) -> Result<ExitCode> {
    const WIDTHS: [usize; 13] = [23, 40, 10, 14, 12, 12, 10, 15, 15, 8, 8, 10, 10];
    let headings = row(WIDTHS, [
        "JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority",
        "UsedContainers", "RsvdContainers", "UsedMem", "RsvdMem", "NeededMem", "AM info",
    ]);
    let rows = jobs.iter().map(|job| row(WIDTHS, [
        &job.id.to_string(), &job.name, job.state.name(), &job.started.to_string(), &job.user, &job.queue, "DEFAULT",
        "N/A", "N/A", "N/A", "N/A", "N/A", NO_URL,
    ]));
    answer(0, [format!("Total jobs:{}", jobs.len()), headings].into_iter().chain(rows).join("\n"))
}

/// A job as YARN sees it.
struct Application {
    id: String,
    state: &'static str,
    final_state: &'static str,
    progress: &'static str,
}

impl Application {
    const STATES: [&str; 8] = ["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"];

    fn of(job: &JobStatus) -> Self {
        let (state, final_state, progress) = match job.state {
            JobState::Preparing => ("ACCEPTED", "UNDEFINED", "0%"),
            JobState::Running => ("RUNNING", "UNDEFINED", "0%"),
            JobState::Succeeded | JobState::Failed => ("FINISHED", job.state.name(), "100%"),
            JobState::Killed => ("KILLED", "KILLED", "100%"),
        };
        Self { id: job.id.to_string().replace("job", "application"), state, final_state, progress }
    }
}

pub fn application(call: &Call, mut words: &[String]) -> Result<ExitCode> {
    let history = History::of(&call.site(&mut words)?.hdfs);
    let (question, id) = match (word(words, 0).map(|option| option.trim_start_matches('-')), word(words, 1)) {
        _ if words.iter().any(|word| word.trim_start_matches('-') == "list") => {
            return list_applications(&history, words);
        }
        (Some(question @ ("status" | "kill")), Some(id)) if words.len() == 2 => (question, id),
        (option, _) => {
            let command = format!("yarn application -{}", option.unwrap_or_default());
            return Err(lacking(&command, "-list, -status ID and -kill ID"));
        }
    };
    let Some(job) = JobId::parse(&id.replacen("application", "job", 1)).and_then(|id| history.find(id)) else {
        return answer(WRONG_USAGE, format_args!("Application with id '{id}' doesn't exist in RM or Timeline Server."));
    };
    match question {
        "status" => answer(0, describe_application(&job)),
        _ if job.state.has_ended() => answer(0, format_args!("Application {id} has already finished ")),
        _ => kill(job.id, &history).and_then(|()| answer(0, format_args!("Killing application {id}"))),
    }
}

fn describe_application(job: &JobStatus) -> String {
    let Application { id, state, final_state, progress } = Application::of(job);
    let facts = [
        ("Application-Id", &*id),
        ("Application-Name", &job.name),
        ("Application-Type", "MAPREDUCE"),
        ("User", &job.user),
        ("Queue", &job.queue),
        ("Application Priority", "0"),
        ("Start-Time", &job.started.to_string()),
        ("Finish-Time", &job.ended.to_string()),
        ("Progress", progress),
        ("State", state),
        ("Final-State", final_state),
        ("Tracking-URL", NO_URL),
        ("Diagnostics", &job.error),
    ];
    format!(
        "Application Report : \n{}",
        facts.map(|(name, value)| format!("\t{name} : {}\n", one_line(value))).concat()
    )
}

#[rustfmt::skip]
fn list_applications(history: &History, words: &[String]) -> Result<ExitCode> {
    const WIDTHS: [usize; 9] = [30, 20, 20, 10, 10, 18, 18, 15, 35];
    let values = |option: &str| {
        let after = words.iter().skip_while(|word| word.trim_start_matches('-') != option).skip(1);
        let lists = after.take_while(|word| !word.starts_with('-'));
        lists.flat_map(|list| list.split(',')).map(|value| value.trim().to_uppercase()).collect_vec()
    };
    let (asked, kinds, tags) = (values("appStates"), values("appTypes"), values("appTags"));
    if let Some(unknown) = asked.iter().find(|state| *state != "ALL" && !Application::STATES.contains(&state.as_str())) {
        return answer(WRONG_USAGE, format_args!("The application state {unknown} is invalid."));
    }
    let is_asked = |state: &&str| asked.iter().any(|asked| asked == "ALL" || asked == state);
    let states = if asked.is_empty() { Application::STATES[2..5].to_vec() } else { Application::STATES.into_iter().filter(is_asked).collect() };
    let could_match = tags.is_empty() && (kinds.is_empty() || kinds.iter().any(|kind| kind == "MAPREDUCE"));
    let jobs = history.all().into_iter().map(|job| (Application::of(&job), job));
    let rows = jobs.filter(|(it, _)| could_match && states.contains(&it.state)).map(|(it, job)| {
        row(WIDTHS, [&it.id, &job.name, "MAPREDUCE", &job.user, &job.queue, it.state, it.final_state, it.progress, NO_URL])
    });
    let rows = rows.collect_vec();
    let filter = format!("application-types: [{}], states: [{}] and tags: [{}]", kinds.join(", "), states.join(", "), tags.join(", "));
    let headings = row(WIDTHS, [
        "Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State", "Final-State", "Progress", "Tracking-URL",
    ]);
    answer(0, [format!("Total number of applications ({filter}):{}", rows.len()), headings].into_iter().chain(rows).join("\n"))
}
