//! The same jobs, submitted to a real cluster through an installed Hadoop.

mod client;
mod folder;
mod submission;

use std::io::BufReader;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use bstr::io::BufReadExt;
use client::Client;
use folder::{Folder, Replacement};
use itertools::Itertools;
pub use submission::{Submission, ship_stages};

use super::Ground;
use super::request::format_class;
use crate::child::{Exit, Group};
use crate::error::{About, Error, Result};
use crate::os::cleanup::Cleanup;
use crate::os::lock;

/// Whoever started a job, and is told what becomes of it.
pub struct Audience<'a> {
    /// Takes each line of Hadoop's log.
    pub log: &'a mut dyn FnMut(&str),
    /// Where the client's standard output goes.
    pub stdout: Stdio,
    /// Says what goes on while tidying up, which a signal may cause on another thread.
    pub notify: fn(&str),
}

/// The command that submits the job, quoted for a shell. Hadoop need not be installed.
pub fn command_line(submission: &Submission) -> Result<String> {
    let words = |command: Command| {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        words.map(|word| word.to_string_lossy().into_owned()).collect_vec()
    };
    let launcher =
        Client::find(Vec::new()).streaming().map_or_else(|_| vec!["mapred".into(), "streaming".into()], words);
    let words = [launcher, submission.arguments(&submission.request.output)].concat();
    shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Error::Usage(error.to_string()))
}

/// Runs the job to its end. If it fails or we are interrupted, neither it nor a part of its output stays.
pub fn run(submission: &Submission, audience: Audience) -> Result<()> {
    let (request, notify) = (&submission.request, audience.notify);
    let client = Arc::new(Client::find(submission.settings()));
    let mut command = client.streaming()?;
    let output = Folder::new(&client, request.properties.expand(&request.output)?);
    let refuse = |error| Ground::Submission.refuse(error);
    let replacement = submission.overwrite.then(|| Replacement::of(&output)).transpose().map_err(refuse)?;
    let draft = replacement.as_ref().map(Replacement::draft);
    command.args(submission.arguments(draft.as_ref().unwrap_or(&request.output)));

    let fate = Arc::new(Mutex::new(Fate::default()));
    let abandonment = {
        // These formats refuse a folder that exists, so what is in it after submission is this job's.
        let known = ["TextOutputFormat", "SequenceFileOutputFormat"];
        let owns_output = format_class("-outputformat", request.output_format.as_deref(), &known).is_ok();
        let (fate, output, replacement) = (fate.clone(), output.clone(), replacement.clone());
        undoing(notify, move || {
            // The lock is free once the client's log has been read to its end.
            let Fate { id, has_ended } = &*lock(&fate);
            if let Some(id) = id.as_ref().filter(|id| !has_ended && is_on_cluster(id)) {
                notify(&format!("killing {id}"));
                kill(&client, id)?;
            }
            match replacement {
                Some(replacement) => replacement.tidy(),
                None if owns_output && id.is_some() => output.remove_unfinished(),
                None => Ok(()),
            }
        })?
    };
    if let Some(replacement) = &replacement {
        let needed = submission.needed().map_err(refuse)?;
        crate::os::cleanup::uninterrupted(|| replacement.prepare(&needed)).map_err(refuse)?;
    }

    let mut log = |line: &str| match draft.as_ref().and_then(|draft| line.strip_suffix(draft)) {
        Some(start) => (audience.log)(&format!("{start}{}", request.output)),
        None => (audience.log)(line),
    };
    match follow(command.stdout(audience.stdout), &fate, &mut log)? {
        Exit::Status(0) => {}
        exit => return Err(failure(exit, &lock(&fate))),
    }
    let mut committed = Ok(());
    let commit = || {
        if let Some(replacement) = replacement {
            committed = replacement.commit().map(|()| report(replacement.tidy(), notify));
        }
        Ok(())
    };
    abandonment.dismiss(commit).about(&output.path).and(committed)
}

fn undoing(notify: fn(&str), undo: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Cleanup> {
    Cleanup::after(|| Ok(((), move || report(undo(), notify)))).map(|((), cleanup)| cleanup).about("tidying up")
}

fn report(tidied: Result<()>, notify: fn(&str)) {
    if let Err(error) = tidied {
        notify(&format!("cannot tidy up: {error}"));
    }
}

/// What the client's log has shown of the job.
#[derive(Debug, Default, PartialEq, Eq)]
struct Fate {
    id: Option<String>,
    has_ended: bool,
}

impl Fate {
    fn learn(&mut self, line: &str) {
        // The first of these comes after the output is checked, and before the cluster has the job.
        let named = |lead| line.split_once(lead).map(|(_, id)| id.trim().to_owned());
        self.id =
            self.id.take().or_else(|| [": Submitting tokens for job: ", ": Running job: "].into_iter().find_map(named));
        let ends = |id| ["completed successfully", "failed with state"].map(|end| format!(": Job {id} {end}"));
        self.has_ended |= self.id.as_ref().is_some_and(|id| ends(id).iter().any(|end| line.contains(end)));
    }
}

/// A Hadoop that knows of no cluster runs the job within its client.
fn is_on_cluster(id: &str) -> bool {
    !id.starts_with("job_local")
}

/// Runs the client, which a signal to us ends at once.
fn follow(command: &mut Command, fate: &Mutex<Fate>, log: &mut dyn FnMut(&str)) -> Result<Exit> {
    let program = command.get_program().display().to_string();
    // A quieter log would not say which job there is to kill.
    let (group, mut process) =
        Group::spawn(command.env("HADOOP_ROOT_LOGGER", "INFO,console").stderr(Stdio::piped())).about(&program)?;
    if let Some(stderr) = process.stderr.take() {
        let mut fate = lock(fate);
        let relay = |line: &[u8]| {
            let line = line.to_str_lossy();
            fate.learn(&line);
            log(&line);
            Ok(true)
        };
        BufReader::new(stderr).for_byte_line(relay).about(&program)?;
    }
    group.wait().about(&program)
}

fn failure(exit: Exit, fate: &Fate) -> Error {
    let cause = Error::Failed(match &fate.id {
        Some(id) if !is_on_cluster(id) => format!("{id} did not succeed"),
        Some(id) if fate.has_ended => {
            let application = id.replace("job", "application");
            format!("{id} did not succeed; `yarn logs -applicationId {application}` shows what its commands said")
        }
        Some(id) => format!("Hadoop's client ended with {exit} before {id} did"),
        None => format!("Hadoop did not accept the job ({exit})"),
    });
    let status = if let Exit::Status(status) = exit { status as u8 } else { 1 };
    Error::Refused { status, cause: Box::new(cause) }
}

/// Returns once the job has stopped. A second interrupt from the keyboard gives up on that.
fn kill(client: &Client, id: &str) -> Result<()> {
    let output = client.jobs()?.args(["-kill", id]).output().about("mapred job")?;
    let is_gone = ["Could not find job", "has already"].iter().any(|phrase| output.stdout.contains_str(phrase));
    if output.status.success() || is_gone {
        return Ok(());
    }
    Err(Error::Failed(format!("{id} may still be running; stop it with `mapred job -kill {id}`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_shows_which_job_is_ours_and_when_it_ends() {
        let mut fate = Fate::default();
        fate.learn("2027-01-02 14:32:43,081 INFO mapreduce.JobSubmitter: Submitting tokens for job: job_17_0003");
        fate.learn("2027-01-02 14:32:44,081 INFO mapreduce.Job: Job job_17_0002 completed successfully");
        assert_eq!(fate, Fate { id: Some("job_17_0003".to_owned()), has_ended: false });
        fate.learn("2027-01-02 14:32:45,081 INFO mapreduce.Job: Job job_17_0003 failed with state KILLED due to: x");
        assert!(fate.has_ended);
    }
}
