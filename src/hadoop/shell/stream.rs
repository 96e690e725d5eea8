//! A streaming job: the launcher becomes the `mr-run` that was installed with it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use super::{Call, own_file};
use crate::error::{About, Result, tell};
use crate::hadoop::site::{CONFIG_VARIABLE, Finding, FindingKind, Home};

/// `words` are the last of the call's, and are the job's options.
pub fn run(call: &Call, words: &[String]) -> Result<ExitCode> {
    let options = &call.arguments[call.arguments.len() - words.len()..];
    if !call.config.is_dir() {
        let folder = call.config.display();
        tell(format_args!(
            "mr-hadoop: warning: there is no folder {folder}, so the job has none of the site's settings"
        ));
    }
    if let Some(check_options) = Home::of_script().and_then(|home| home.setup.check) {
        check(call, &check_options, options)?;
    }
    let mut command = mr_run(call, &["--log".to_owned()], options)?;
    Err(command.exec()).about(format_args!("cannot run {}", command.get_program().display()))
}

fn mr_run(call: &Call, own_options: &[String], job: &[OsString]) -> Result<Command> {
    let mut command = Command::new(own_file()?.with_file_name("mr-run"));
    command.args(own_options).arg("--site-home").arg(&call.home.folder).args(job).env(CONFIG_VARIABLE, &call.config);
    Ok(command)
}

/// Checks the job, and leaves the verdict for the end of the script. The job then runs whatever that is.
fn check(call: &Call, check_options: &[String], job: &[OsString]) -> Result<()> {
    let mut command = mr_run(call, check_options, job)?;
    let outcome = command.stdin(Stdio::null()).output().about("cannot run mr-run --check")?;
    let kind = match outcome.status.code() {
        Some(0) => FindingKind::PassedCheck,
        // The job will not be accepted, as when its input is missing, and says so itself.
        Some(2 | 3 | 5) => return Ok(()),
        _ => FindingKind::FailedCheck,
    };
    let verdict = String::from_utf8_lossy(&outcome.stderr);
    let reason = verdict.trim_end().trim_start_matches("mr-run: ").to_owned();
    Finding { kind, command: call.words.clone(), reason }.note();
    Ok(())
}
