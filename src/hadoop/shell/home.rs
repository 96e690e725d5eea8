//! A `HADOOP_HOME` that lasts for as long as one command runs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::{env, io};

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{HADOOP_VERSION, LAUNCHERS, ROOT_VARIABLE};
use crate::error::tell;
use crate::error::{About, Result};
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

pub fn run(root: &Path, command: &[OsString]) -> Result<ExitCode> {
    let relayed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = Signals::new(relayed.chain([SIGCHLD])).about("watching for signals")?;
    let home = tempfile::Builder::new().prefix("mr-hadoop-").tempdir_in(temporary()).about(temporary().display())?;
    furnish(home.path()).about(home.path().display())?;
    let mut search_path = home.path().join("bin").into_os_string();
    search_path.push(":");
    search_path.push(env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
    let spawned = Command::new(&command[0])
        .args(&command[1..])
        .env("PATH", search_path)
        .env(ROOT_VARIABLE, path::absolute(root).about("--root")?)
        .envs(HOME_VARIABLES.map(|name| (name, home.path())))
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
    drop(home);
    // A shell stops its loop only if the interrupt was what ended us.
    if status.signal() == Some(SIGINT) {
        let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
    }
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

fn furnish(home: &Path) -> io::Result<()> {
    let (programs, jars) = (home.join("bin"), home.join("share/hadoop/tools/lib"));
    fs::create_dir_all(&jars)?;
    File::create(jars.join(format!("hadoop-streaming-{HADOOP_VERSION}.jar")))?;
    fs::create_dir(&programs)?;
    LAUNCHERS.iter().try_for_each(|name| symlink(env::current_exe()?, programs.join(name)))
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
