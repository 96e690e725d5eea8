//! `hadoop fs`, with the output, messages and exit statuses that scripts rely on.

mod change;
mod copy;
mod entry;
mod show;

use std::cell::Cell;
use std::ffi::OsString;
use std::process::ExitCode;

use itertools::Itertools;

use crate::error::tell;
use crate::error::{Error, Result};
use crate::hadoop::Paths;
use crate::io::output::Output;
use entry::Entry;

/// A command's name, its synopsis, and its code. The synopsis is also what decides which flags,
/// and how many paths, the command takes.
struct Command(&'static str, &'static str, fn(&Shell) -> Result<()>);

const PUT: &str = "[-f] [-p] [-l] [-d] [-t N] [-q N] <localsrc> ... [<dst>]";
const GET: &str = "[-f] [-p] [-crc] [-ignoreCrc] [-t N] [-q N] <src> ... [<localdst>]";
const COMMANDS: [Command; 21] = [
    Command("cat", "[-ignoreCrc] <src> ...", show::cat),
    Command("copyFromLocal", PUT, copy::put),
    Command("copyToLocal", GET, copy::get),
    Command("cp", "[-f] [-p] [-d] [-t N] [-q N] <src> ... <dst>", copy::cp),
    Command("du", "[-s] [-h] [-v] [-x] [<path>] ...", show::du),
    Command("get", GET, copy::get),
    Command("getmerge", "[-nl] [-skip-empty-file] <src> ... <localdst>", copy::getmerge),
    Command("head", "<file>", show::head),
    Command("ls", "[-C] [-d] [-h] [-R] [-t] [-S] [-r] [<path>] ...", show::ls),
    Command("mkdir", "[-p] <path> ...", change::mkdir),
    Command("moveFromLocal", PUT, copy::put),
    Command("moveToLocal", GET, copy::get),
    Command("mv", "<src> ... <dst>", copy::mv),
    Command("put", PUT, copy::put),
    Command("rm", "[-f] [-r] [-R] [-skipTrash] [-safely] <src> ...", change::rm),
    Command("rmdir", "[--ignore-fail-on-non-empty] <dir> ...", change::rmdir),
    Command("rmr", "[-f] [-skipTrash] <src> ...", change::rm),
    Command("tail", "<file>", show::tail),
    Command("test", "[-d] [-e] [-f] [-s] [-z] [-r] [-w] <path>", show::test),
    Command("text", "[-ignoreCrc] <src> ...", show::text),
    Command("touchz", "<path> ...", change::touchz),
];

/// Hadoop's -1.
const WRONG_USAGE: u8 = 255;

/// One call of a command.
struct Shell<'a> {
    name: &'static str,
    flags: Vec<&'a str>,
    operands: &'a [&'a str],
    paths: &'a Paths,
    stdout: Output,
    failed: Cell<bool>,
}

pub fn main(words: &[OsString], paths: &Paths) -> Result<ExitCode> {
    let Some(words) = words.iter().map(|word| word.to_str()).collect::<Option<Vec<_>>>() else {
        tell("hadoop fs: an argument is not UTF-8, as every path in HDFS is");
        return Ok(ExitCode::from(WRONG_USAGE));
    };
    let mut words = &words[..];
    // Generic options set things, such as replication, that mean nothing here.
    loop {
        words = match words {
            ["-D" | "-conf", _, rest @ ..] => rest,
            ["-fs", system, rest @ ..] if system.starts_with("hdfs:") => rest,
            [property, rest @ ..] if property.starts_with("-D") => rest,
            _ => break,
        }
    }
    let name = words.split_off_first().copied().unwrap_or_default();
    let Some(command) = COMMANDS.iter().find(|command| name.strip_prefix('-') == Some(command.0)) else {
        let usage = format!("Usage: hadoop fs [generic options]\n{}", COMMANDS.iter().map(Command::usage).join("\n"));
        if ["-help", "-usage"].contains(&name) {
            return Output::stdout()?.write((usage + "\n").as_bytes()).map(|()| ExitCode::SUCCESS);
        }
        tell(if name.is_empty() { usage } else { format!("{name}: Unknown command under mr-hadoop\n{usage}") });
        return Ok(ExitCode::from(WRONG_USAGE));
    };
    Ok(match command.run(words, paths) {
        Ok(true) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(Error::Usage(problem)) => {
            tell(format_args!("{name}: {problem}\nUsage: hadoop fs [generic options]\n{}", command.usage()));
            ExitCode::from(WRONG_USAGE)
        }
        Err(error) => {
            tell(format_args!("{}: {error}", command.0));
            ExitCode::FAILURE
        }
    })
}

impl Command {
    fn usage(&self) -> String {
        format!("\t[-{} {}]", self.0, self.1)
    }

    /// Returns whether all went well.
    fn run(&self, mut words: &[&str], paths: &Paths) -> Result<bool> {
        let &Self(name, synopsis, run) = self;
        let mut flags = Vec::new();
        while let [flag, rest @ ..] = words
            && flag.starts_with('-')
            && *flag != "-"
        {
            words = rest;
            if *flag == "--" {
                break;
            } else if synopsis.contains(&format!("[{flag} N]")) {
                words.split_off_first();
            } else if synopsis.contains(&format!("[{flag}]")) {
                flags.push(*flag);
            } else {
                return Err(Error::Usage(format!("Illegal option {flag}")));
            }
        }
        let least = synopsis.split(' ').filter(|word| word.starts_with('<')).count();
        if words.len() < least || words.len() > least && !synopsis.contains("...") {
            let fault = if words.len() < least { "Not enough" } else { "Too many" };
            return Err(Error::Usage(format!("{fault} arguments: expected {least} but got {}", words.len())));
        }
        let operands = if words.is_empty() { &["."] } else { words };
        let shell = Shell { name, flags, operands, paths, stdout: Output::stdout()?, failed: Cell::new(false) };
        run(&shell).map(|()| !shell.failed.get())
    }
}

impl Shell<'_> {
    fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    /// Reports a failure with one path, after which the command goes on to the next.
    fn note<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error @ (Error::OutputClosed | Error::Usage(_))) => Err(error),
            Err(error) => {
                tell(format_args!("{}: {error}", self.name));
                self.failed.set(true);
                Ok(None)
            }
            Ok(value) => Ok(Some(value)),
        }
    }

    fn each<T>(&self, items: impl IntoIterator<Item = T>, mut act: impl FnMut(T) -> Result<()>) -> Result<()> {
        items.into_iter().try_for_each(|item| self.note(act(item)).map(drop))
    }

    /// What `patterns` match. One that matches nothing is a failure.
    fn matches(&self, patterns: &[&str]) -> Result<Vec<Entry<'_>>> {
        let mut all = Vec::new();
        self.each(patterns, |pattern| {
            let found = Entry::glob(pattern, self.paths)?;
            if found.is_empty() {
                return Err(entry::fault(pattern, entry::MISSING));
            }
            all.extend(found);
            Ok(())
        })?;
        Ok(all)
    }

    fn print(&self, line: impl std::fmt::Display) -> Result<()> {
        self.stdout.write(format!("{line}\n").as_bytes())
    }
}
