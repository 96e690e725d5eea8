//! `hadoop fs`, with the output, messages and exit statuses that scripts rely on.
//!
//! `fixtures/shell` holds what Hadoop does with several hundred command lines, and the tests replay them.

mod attributes;
mod change;
mod commands;
mod copy;
mod entry;
mod list;
mod show;
mod space;
mod status;

use std::cell::Cell;
use std::fmt::Display;
use std::process::ExitCode;
use std::str::FromStr;

use itertools::Itertools;
use rustix::fs::Mode;

use super::{Call, WRONG_USAGE};
use crate::error::{Error, Result, tell};
use crate::hadoop::site::{Site, refusal};
use crate::hadoop::{Hdfs, Properties, Settings};
use crate::io::output::Output;
use commands::{Command, DEPRECATED, REFUSED};
use entry::Entry;

/// One call of a command.
struct Shell<'a> {
    /// As it was called, without the dash.
    name: &'a str,
    /// Each with its value, if it has one.
    flags: Vec<(&'a str, Option<&'a str>)>,
    /// `.` stands for none.
    operands: &'a [&'a str],
    call: &'a Call,
    site: &'a Site,
    user: String,
    /// The replicas of a file that has not been given a number of its own.
    usual_replicas: u64,
    stdout: Output,
    failures: Cell<usize>,
}

pub fn main(call: &Call, mut words: &[String]) -> Result<ExitCode> {
    let site = call.site(&mut words)?;
    let words = words.iter().map(String::as_str).collect_vec();
    let Some((&first, words)) = words.split_first() else {
        tell(commands::whole_usage());
        return Ok(ExitCode::from(WRONG_USAGE));
    };
    let name = first.strip_prefix('-').unwrap_or_default();
    let Some(command) = Command::named(name) else {
        if REFUSED.contains(&name) {
            return Err(refusal(
                first,
                "mr-hadoop does not have this command; hadoop fs -help lists those that it has",
            ));
        }
        let hint = Command::named(first).map(|_| format!("Did you mean -{first}?  This command begins with a dash.\n"));
        tell(format_args!("{first}: Unknown command\n{}{}", hint.unwrap_or_default(), commands::whole_usage()));
        return Ok(ExitCode::from(WRONG_USAGE));
    };
    if let Some(mask) = site.settings.word("fs.permissions.umask-mode").and_then(|it| u16::from_str_radix(&it, 8).ok())
    {
        rustix::process::umask(Mode::from_bits_truncate(mask as _));
    }
    let mut shell = Shell {
        name,
        flags: Vec::new(),
        operands: &["."],
        call,
        site: &site,
        user: Hdfs::user(),
        usual_replicas: replicas(&site.properties),
        stdout: Output::stdout()?,
        failures: Cell::new(0),
    };
    if let Some((.., flag, replacement)) = DEPRECATED.iter().find(|(old, ..)| *old == name) {
        tell(format_args!("{name}: DEPRECATED: Please use '{replacement}' instead."));
        shell.flags.push((flag, None));
    }
    let outcome = shell.parse(command, words).and_then(|()| shell.each([()], |()| (command.run)(&shell)));
    Ok(match outcome {
        Err(Error::Usage(problem)) => {
            tell(format_args!("{first}: {problem}\n{}", command.usage()));
            ExitCode::from(WRONG_USAGE)
        }
        _ => ExitCode::from(u8::from(shell.failures.get() > 0)),
    })
}

fn replicas(properties: &Properties) -> u64 {
    properties.positive("dfs.replication").ok().flatten().unwrap_or(1)
}

fn wrong_count(fault: &str, expected: usize, given: usize) -> Error {
    Error::Usage(format!("{fault} arguments: expected {expected} but got {given}"))
}

impl<'a> Shell<'a> {
    fn parse(&mut self, command: &Command, mut words: &'a [&'a str]) -> Result<()> {
        let synopsis = command.synopsis;
        let least = synopsis.split(' ').filter(|word| word.starts_with('<')).count();
        while let [flag, rest @ ..] = words
            && flag.starts_with('-')
            && *flag != "-"
        {
            let preserves = flag.strip_prefix("-p").is_some_and(|letters| letters.chars().all(|c| "topax".contains(c)));
            if *flag == "--" {
                words = rest;
                break;
            } else if synopsis.contains(&format!("[{flag} ")) {
                let value = rest.first().filter(|value| rest.len() > least && !value.starts_with('-'));
                self.flags.push((flag, value.copied()));
                words = &rest[usize::from(value.is_some())..];
            } else if synopsis.contains(&format!("[{flag}]")) || preserves && synopsis.contains("[-p[topax]]") {
                self.flags.push((flag, None));
                words = rest;
            } else if synopsis.contains("<mode>") || synopsis.contains("<expression>") {
                break;
            } else {
                return Err(Error::Usage(format!("Illegal option {flag}")));
            }
        }
        if words.len() < least {
            return Err(wrong_count("Not enough", least, words.len()));
        } else if words.len() > least && !synopsis.contains("...") {
            return Err(wrong_count("Too many", least, words.len()));
        } else if !words.is_empty() {
            self.operands = words;
        }
        Ok(())
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(given, _)| *given == flag)
    }

    fn value(&self, flag: &str) -> Option<&'a str> {
        self.flags.iter().rfind(|(given, _)| *given == flag)?.1
    }

    /// The first operand. `expected` says what it should have been.
    fn number<N: FromStr>(&self, expected: &str) -> Result<N> {
        self.operands[0].parse().map_err(|_| {
            tell(format_args!("{}: {expected}", self.name));
            Error::Usage(format!("For input string: \"{}\"", self.operands[0]))
        })
    }

    fn size(&self, bytes: u64) -> String {
        if self.has("-h") { status::human_size(bytes) } else { bytes.to_string() }
    }

    fn fail(&self) {
        self.failures.update(|count| count + 1);
    }

    /// Reports a failure with one item, and goes on to the next.
    fn each<T>(&self, items: impl IntoIterator<Item = T>, mut act: impl FnMut(T) -> Result<()>) -> Result<()> {
        for item in items {
            match act(item) {
                Ok(()) => {}
                Err(error @ (Error::OutputClosed | Error::Usage(_))) => return Err(error),
                Err(error) => {
                    tell(format_args!("{}: {error}", self.name));
                    self.call.note_if_refused(&error);
                    self.fail();
                }
            }
        }
        Ok(())
    }

    /// What `patterns` match. One that matches nothing is a failure.
    fn matches(&self, patterns: &[&str]) -> Result<Vec<Entry<'a>>> {
        let mut all = Vec::new();
        self.each(patterns, |pattern| {
            let found = Entry::glob(pattern, &self.site.hdfs)?;
            if found.is_empty() {
                return Err(entry::fault(pattern, entry::MISSING));
            }
            all.extend(found);
            Ok(())
        })?;
        Ok(all)
    }

    fn tree_if_recursive<'e>(&self, top: Entry<'e>) -> Result<Vec<Entry<'e>>> {
        if self.has("-R") { top.tree() } else { Ok(vec![top]) }
    }

    /// Calls `act` with what `patterns` match and, after `-R`, with all that lies below it.
    fn each_in_trees(&self, patterns: &[&str], act: impl Fn(&Entry) -> Result<()>) -> Result<()> {
        self.each(self.matches(patterns)?, |top| self.each(&self.tree_if_recursive(top)?, &act))
    }

    fn print(&self, line: impl Display) -> Result<()> {
        self.stdout.write(format!("{line}\n").as_bytes())
    }

    /// Prints a line about a change. The changes go on even if nobody reads these lines any more.
    fn report(&self, line: impl Display) -> Result<()> {
        self.print(line).or_else(|error| if matches!(error, Error::OutputClosed) { Ok(()) } else { Err(error) })
    }
}
