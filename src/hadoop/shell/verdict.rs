//! What `mr-hadoop` says once its script has ended.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use itertools::Itertools;

use crate::error::tell;
use crate::hadoop::site::{Finding, FindingKind};

const MOST_SHOWN: usize = 20;
const LONGEST_COMMAND: usize = 300;

/// Tells of the `findings`, and returns whether they make the run a failure.
pub fn tell_all(findings: &[Finding], command: &[OsString], allowed: &[String]) -> bool {
    let counts = |finding: &&Finding| !is_interactive_shell(command) && !allowed.iter().any(|it| finding.mentions(it));
    let (refusals, checks): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.kind == FindingKind::Refusal);
    let refusals = refusals.into_iter().filter(counts).unique().collect_vec();
    for (check, number) in checks.iter().zip(1..) {
        tell(format_args!("mr-hadoop: job {number} of {}: {}", checks.len(), describe(check)));
    }
    let failed_checks = checks.iter().filter(|check| check.kind == FindingKind::FailedCheck).collect_vec();
    if !failed_checks.is_empty() {
        tell(format_args!("mr-hadoop: the check failed for {} of {} jobs", failed_checks.len(), checks.len()));
    }
    for refusal in refusals.iter().take(MOST_SHOWN) {
        tell(format_args!("mr-hadoop: refused: {}", describe(refusal)));
    }
    if refusals.len() > MOST_SHOWN {
        tell(format_args!("mr-hadoop: and {} more commands were refused", refusals.len() - MOST_SHOWN));
    }
    if !refusals.is_empty() {
        tell("mr-hadoop: the results may be wrong; if the script can do without a command, name it with --allow");
    }
    // We may ourselves be part of a script under mr-hadoop.
    refusals.iter().chain(failed_checks.iter().copied()).for_each(|finding| finding.note());
    !refusals.is_empty() || !failed_checks.is_empty()
}

fn describe(finding: &Finding) -> String {
    let quote = |word: &String| match word.is_empty() || word.contains(char::is_whitespace) {
        true => format!("'{word}'"),
        false => word.clone(),
    };
    let printable = |text: &str| text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
    let command = printable(&finding.command.iter().map(quote).join(" "));
    let shown = &command[..command.floor_char_boundary(LONGEST_COMMAND)];
    let ellipsis = if shown.len() < command.len() { "…" } else { "" };
    format!("{shown}{ellipsis}{}", finding.reason.lines().map(|line| format!("\n    {}", printable(line))).join(""))
}

/// A person at a shell has seen each message.
fn is_interactive_shell(command: &[OsString]) -> bool {
    const SHELLS: [&str; 9] = ["sh", "ash", "bash", "dash", "ksh", "zsh", "fish", "csh", "tcsh"];
    let words = command[1..].iter().map(|word| word.to_string_lossy()).collect_vec();
    let has_flag = |letter| words.iter().any(|word| !word.starts_with("--") && word.contains(letter));
    SHELLS.iter().any(|shell| Path::new(&command[0]).ends_with(shell))
        && words.iter().all(|word| word.starts_with('-'))
        && (has_flag('i') || io::stdin().is_terminal())
}
