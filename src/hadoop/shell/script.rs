//! Runs one command with a Hadoop home that lasts as long as it does.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::{env, io};

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{install, verdict};
use crate::error::{About, Result, tell};
use crate::hadoop::site::{CONFIG_VARIABLE, Finding, FindingKind, HOME_VARIABLE, Home, Setup};
use crate::os::cleanup::is_ignored;
use crate::os::folder::temporary;

/// Scripts find Hadoop by any of these, and must not find a real one.
const HOME_VARIABLES: [&str; 7] = [
    "HADOOP_HOME",
    "HADOOP_PREFIX",
    "HADOOP_INSTALL",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_MAPRED_HOME",
    "HADOOP_YARN_HOME",
];

/// A refused command fails the run, unless it has the words of one of `allowed`.
pub fn run(setup: &Setup, command: &[OsString], allowed: &[String]) -> Result<ExitCode> {
    let relayed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(relayed.chain([SIGCHLD])).about("watching for signals")?;
    let home = tempfile::Builder::new().prefix("mr-hadoop-").tempdir_in(temporary()).about(temporary().display())?;
    let folder = home.path().canonicalize().about(home.path().display())?;
    install::furnish(&folder, setup)?;
    let mut search_path = OsString::new();
    for programs in ["bin:", "sbin:"] {
        search_path.push(folder.join(programs));
    }
    search_path.push(env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
    let spawned = Command::new(&command[0])
        .args(&command[1..])
        .env("PATH", search_path)
        .env(HOME_VARIABLE, &folder)
        .env(CONFIG_VARIABLE, setup.config.clone().unwrap_or_else(|| folder.join(Home::CONFIG)))
        .envs(HOME_VARIABLES.map(|name| (name, &folder)))
        .spawn();
    let is_missing = spawned.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
    let mut child = match spawned.about(format_args!("cannot run {}", command[0].display())) {
        Ok(child) => child,
        Err(error) => {
            tell(format_args!("mr-hadoop: {error}"));
            return Ok(ExitCode::from(if is_missing { 127 } else { 126 }));
        }
    };
    let status = wait(&mut child, &mut signals).about("waiting for the command")?;
    let findings = Finding::all_in(&folder);
    drop(home);
    if setup.check.is_some() && findings.iter().all(|finding| finding.kind == FindingKind::Refusal) {
        tell("mr-hadoop: no job was checked, as none was accepted");
    }
    if verdict::tell_all(&findings, command, allowed) && status.success() {
        return Ok(ExitCode::FAILURE);
    }
    // A shell stops its loop only if the interrupt was what ended us.
    if status.signal() == Some(SIGINT) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

/// Passes on the signals that only we have been sent.
fn wait(child: &mut Child, signals: &mut Signals) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD && !is_from_keyboard(signal)) {
            if let Some(signal) = Signal::from_named_raw(signal) {
                kill_process(Pid::from_child(child), signal)?;
            }
        }
    }
}

/// The terminal sends these to the command as well.
fn is_from_keyboard(signal: i32) -> bool {
    let foreground = || rustix::termios::tcgetpgrp(File::open("/dev/tty").ok()?).ok();
    [SIGINT, SIGQUIT].contains(&signal) && foreground() == Some(getpgrp())
}
