//! Follows a submitted job through the log of Hadoop's client.

use std::io::BufReader;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use bstr::ByteSlice;
use bstr::io::BufReadExt;

use super::Client;
use crate::child::{Exit, Group};
use crate::error::{About, Error, Result};
use crate::os::lock;
use crate::record::counters::OWN_GROUP;

/// What the client's log has shown of the job.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Fate {
    pub id: Option<String>,
    pub has_ended: bool,
    /// The names of the counters in our own group.
    pub own_counters: Vec<String>,
    is_in_own_group: bool,
}

impl Fate {
    fn learn(&mut self, line: &str) {
        // The block of counters has a group's name after one tab, and its counters after two.
        match line.strip_prefix("\t\t").and_then(|counter| counter.rsplit_once('=')) {
            Some((name, _)) if self.is_in_own_group => self.own_counters.push(name.to_owned()),
            Some(_) => {}
            None => self.is_in_own_group = line.strip_prefix('\t') == Some(OWN_GROUP),
        }
        // The first of these comes after the output is checked, and before the cluster has the job.
        let named = |lead| line.split_once(lead).map(|(_, id)| id.trim().to_owned());
        self.id =
            self.id.take().or_else(|| [": Submitting tokens for job: ", ": Running job: "].into_iter().find_map(named));
        let ends = |id| ["completed successfully", "failed with state"].map(|end| format!(": Job {id} {end}"));
        self.has_ended |= self.id.as_ref().is_some_and(|id| ends(id).iter().any(|end| line.contains(end)));
    }
}

/// A Hadoop that knows of no cluster runs the job within its client.
pub fn is_on_cluster(id: &str) -> bool {
    !id.starts_with("job_local")
}

/// Runs the client, which a signal to us ends at once.
pub fn follow(command: &mut Command, fate: &Mutex<Fate>, log: &mut dyn FnMut(&str)) -> Result<Exit> {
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

pub fn failure(exit: Exit, fate: &Fate) -> Error {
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
pub fn kill(client: &Client, id: &str) -> Result<()> {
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
        assert_eq!(fate, Fate { id: Some("job_17_0003".to_owned()), ..Fate::default() });
        fate.learn("2027-01-02 14:32:45,081 INFO mapreduce.Job: Job job_17_0003 failed with state KILLED due to: x");
        assert!(fate.has_ended);
        "\tmrtools\n\t\ta=b=2\n\tother\n\t\tc=1".lines().for_each(|line| fate.learn(line));
        assert_eq!(fate.own_counters, ["a=b"]);
    }
}
