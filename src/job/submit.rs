//! Runs a [`Submission`] on a real cluster.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::plan::Submission;
use super::{Refusal, format_class};
use crate::child::{Exit, findings};
use crate::error::{About, Error, Result};
use crate::hadoop::cluster::fate::{Fate, failure, follow, is_on_cluster, kill};
use crate::hadoop::cluster::{Client, Folder, Replacement};
use crate::os::cleanup::Cleanup;
use crate::os::lock;
use crate::record::evidence::Evidence;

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
    let words = [launcher, submission.arguments(&submission.spec.output)].concat();
    shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Error::Usage(error.to_string()))
}

/// Runs the job to its end. If it fails or we are interrupted, neither it nor a part of its output stays.
pub fn run(submission: &Submission, audience: Audience) -> Result<()> {
    let spec = &submission.spec;
    let notify = audience.notify;
    let client = Arc::new(Client::find(submission.settings()));
    let mut command = client.streaming()?;
    let output = Folder::new(&client, spec.properties.expand(&spec.output)?);
    let refuse = |error| Refusal::Submission.because(error);
    let replacement = spec.overwrite.then(|| Replacement::of(&output)).transpose().map_err(refuse)?;
    let draft = replacement.as_ref().map(Replacement::draft);
    command.args(submission.arguments(draft.as_ref().unwrap_or(&spec.output)));

    let fate = Arc::new(Mutex::new(Fate::default()));
    // These formats refuse a folder that exists, so what is in it after submission is this job's.
    let known = ["TextOutputFormat", "SequenceFileOutputFormat"];
    let owns_output = format_class("-outputformat", spec.output_format.as_deref(), &known).is_ok();
    let abandonment = {
        let (fate, output, replacement) = (fate.clone(), output.clone(), replacement.clone());
        undoing(notify, move || {
            // The lock is free once the client's log has been read to its end.
            let Fate { id, has_ended, .. } = &*lock(&fate);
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
        Some(start) => (audience.log)(&format!("{start}{}", spec.output)),
        None => (audience.log)(line),
    };
    match follow(command.stdout(audience.stdout), &fate, &mut log)? {
        Exit::Status(0) => {}
        exit => return Err(failure(exit, &lock(&fate))),
    }
    let evidence = Evidence::default();
    evidence.absorb(lock(&fate).own_counters.iter().filter_map(|name| findings::parse_counter(name)));
    if let Err(error) = evidence.verdict() {
        if owns_output && replacement.is_none() {
            report(output.remove(), notify);
        }
        return Err(error);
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
