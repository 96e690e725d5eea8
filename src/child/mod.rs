//! A user's program as a [`Stage`].
//!
//! Each of a child's three pipes has a thread, and so has its exit. No order of reading and writing
//! can therefore block it, and the first failure on any side stops all the others.

pub mod command;
pub mod findings;
mod group;
mod nap;
mod pace;
mod pipe;
mod stderr;
mod wire;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

pub use command::Program;
pub use group::{Exit, Group, adopt_strays};
pub use pace::Pace;
pub use pipe::PIPE_CAPACITY;
use pipe::{Ending, Pipe, SharedByPipes};
use stderr::StderrReader;
pub use stderr::{Log, printable};
pub use wire::{BlankLines, FromChild, ToChild};

use crate::error::{About, Error, Result};
use crate::io::output::Output;
use crate::os::pipe::PATIENCE;
use crate::os::threads;
use crate::record::blocks::ReadOptions;
use crate::record::{Context, Sink, Source, Stage};

/// What `--max-record` is unless it is given.
pub const DEFAULT_MAX_RECORD: usize = 256 << 20;

/// Hadoop fails a command that stops reading, unless its whole input fits this buffer.
const HADOOPS_BUFFER: u64 = 128 << 10;

/// The folder and the whole environment of a child.
#[derive(Clone, Debug)]
pub struct Surroundings {
    pub folder: PathBuf,
    /// Of several values for one name, the last counts.
    pub variables: Vec<(OsString, OsString)>,
}

/// A run whose program ended with a status other than 0.
#[derive(Clone, Debug)]
pub struct Crash {
    command: String,
    pub exit: Exit,
    /// It had read no more of its input than this.
    pub bytes_read: u64,
    /// The end of its standard error.
    pub last_words: String,
}

impl Crash {
    pub fn error(&self) -> Error {
        Error::Failed(format!("`{}` ended with {}", self.command, self.exit))
    }
}

/// What ends a run early.
enum Fault {
    Exit(Exit),
    Error(Error),
}

/// A stage that starts its program anew for each run.
#[derive(Clone)]
pub struct Child<'a> {
    pub program: &'a Program,
    pub input: ToChild,
    pub output: FromChild,
    /// If None, the child has this process's folder and environment.
    pub surroundings: Option<Surroundings>,
    /// Whether an exit status other than 0 fails the run.
    pub checks_status: bool,
    /// Whether a run without input adds to the counters. In Hadoop only a mapper's does.
    pub counts_when_idle: bool,
    pub blank_lines: BlankLines,
    /// The longest record that it may write.
    pub max_record: usize,
    pub pipe_capacity: usize,
    pub log: &'a Log,
    pub context: &'a Context,
}

impl<'a> Child<'a> {
    pub fn new(program: &'a Program, input: ToChild, output: FromChild, log: &'a Log, context: &'a Context) -> Self {
        Self {
            program,
            input,
            output,
            surroundings: None,
            checks_status: true,
            counts_when_idle: false,
            blank_lines: BlankLines::AreRecords,
            pipe_capacity: PIPE_CAPACITY,
            max_record: DEFAULT_MAX_RECORD,
            log,
            context,
        }
    }

    fn spawn(&self) -> io::Result<(Group, process::Child)> {
        let spawn = |command: &mut Command| {
            command.args(&self.program.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            if let Some(Surroundings { folder, variables }) = &self.surroundings {
                command.current_dir(folder).env_clear().envs(variables.iter().map(|(name, value)| (name, value)));
            }
            Group::spawn(command)
        };
        let path =
            self.surroundings.as_ref().map_or(self.program.path.clone(), |it| it.folder.join(&self.program.path));
        match spawn(&mut Command::new(&path)) {
            // A file without `#!` is a shell script.
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) => spawn(Command::new("/bin/sh").arg(&path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_file() => Err(io::Error::other(
                "the interpreter on its #! line does not exist; a script with CRLF line ends has this effect too",
            )),
            spawned => spawned,
        }
    }

    /// Returns how many bytes the child was given.
    fn feed(&self, input: &dyn Source, pipe: Pipe) -> Result<u64> {
        let output = Output::encoded(format!("the input of `{}`", self.program.command), Box::new(pipe));
        self.input.write_all(input, &output)?;
        let given = output.written();
        output.finish().map(|()| given)
    }

    /// Runs the program once, and feeds it at `pace`. An error is any failure but a crash.
    pub fn try_run(&self, input: &dyn Source, output: &mut dyn Sink, pace: Option<&Pace>) -> Result<Option<Crash>> {
        self.context.tick()?;
        let command = &self.program.command;
        let watch = SharedByPipes::new(self.context, pace.cloned());
        let started = self.spawn().and_then(|(group, process)| {
            let (Some(stdin), Some(stdout), Some(stderr)) = (process.stdin, process.stdout, process.stderr) else {
                return Err(io::ErrorKind::BrokenPipe.into());
            };
            let capacity = self.pipe_capacity;
            Ok((group, watch.pipe(stdin, capacity)?, watch.pipe(stdout, capacity)?, watch.pipe(stderr, capacity)?))
        });
        let (group, stdin, stdout, stderr) = started.about(format_args!("cannot start `{command}`"))?;

        let first_fault = OnceLock::new();
        let stop = |fault| {
            first_fault.get_or_init(|| fault);
            watch.end(Ending::Failed);
            group.kill();
        };
        let check = |outcome: Result<()>| outcome.unwrap_or_else(|error| stop(Fault::Error(error)));
        let mut listener = StderrReader::new(self.log);
        let (mut fed, mut bytes_read) = (0, 0);
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            // A pipe stays open until its failure is noted, or the child's reaction would be reported instead.
            let feed = || {
                check(self.feed(input, stdin.clone()).map(|bytes| fed = bytes));
                bytes_read = stdin.close();
            };
            let listen = || check(listener.listen(stderr.clone()));
            let wait = || {
                match group.wait().about(format_args!("waiting for `{command}`")) {
                    Ok(exit) if exit != Exit::Status(0) && self.checks_status => stop(Fault::Exit(exit)),
                    waited => check(waited.map(drop)),
                }
                drop(running);
            };
            for started in [threads::spawn(scope, feed), threads::spawn(scope, listen), threads::spawn(scope, wait)] {
                check(
                    started
                        .map(drop)
                        .about(format_args!("cannot start the threads for `{command}` (see ulimit -u and -v)")),
                );
            }
            let options = ReadOptions { max_record: self.max_record, ..ReadOptions::default() };
            let name = format!("the output of `{command}`");
            check(self.output.read(name, Box::new(stdout.clone()), self.blank_lines, options, self.context, output));
            while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                check(if self.context.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) });
            }
            // What the child left running in the background can no longer add to its output.
            group.kill();
            watch.end(Ending::Succeeded);
        });
        if watch.dropped_input() && fed > HADOOPS_BUFFER {
            self.log.note_unread_input(command);
        }
        match first_fault.into_inner() {
            Some(Fault::Exit(exit)) => {
                Ok(Some(Crash { command: command.clone(), exit, bytes_read, last_words: listener.keep_last_words() }))
            }
            Some(Fault::Error(error)) => {
                listener.keep_last_words();
                Err(error)
            }
            None if fed > 0 || self.counts_when_idle => {
                self.context.evidence().absorb(listener.evidence.findings());
                listener.add_counters_to(self.context.counters()).map(|()| None)
            }
            None => Ok(None),
        }
    }
}

impl Stage for Child<'_> {
    fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        self.try_run(input, output, None)?.map_or(Ok(()), |crash| Err(crash.error()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::input::Input;
    use crate::record::blocks::Blocks;
    use crate::record::scan::LineEnd;
    use crate::record::text::{KeyCut, KeyedLines, Layout};
    use crate::record::{Record, Records};

    fn run(command: &str, text: String, log: &Log) -> Result<Records> {
        let program = Program::find(command)?;
        let context = Context::default();
        let input = Input::Stream { name: String::new(), offset: 0, stream: Box::new(io::Cursor::new(text)) };
        let source = Blocks::new(vec![input], KeyedLines::default(), ReadOptions::default(), &context);
        let input = ToChild::Lines(Layout::Joined(b"=".to_vec()), LineEnd::Newline);
        let output = FromChild::Lines(KeyCut::default(), LineEnd::Newline);
        let mut records = Records::default();
        Child::new(&program, input, output, log, &context).run(&source, &mut records).map(|()| records)
    }

    #[test]
    fn a_child_may_write_first_and_read_only_a_part() {
        let command = "sh -c 'seq 200000; seq 200000 >&2; head -1'";
        let records = run(command, "k\tv\n".repeat(500_000), &Log::new("reporter:", 1)).unwrap();
        assert_eq!(records.len(), 200_001);
        assert_eq!(records.iter().last(), Some(Record { key: b"k=v", value: b"" }));
    }

    #[test]
    fn a_failure_does_not_wait_for_whoever_holds_the_pipes() {
        let log = Log::new("reporter:", 1);
        let error = run("sh -c 'sleep 1000 & echo why >&2; exit 3'", String::new(), &log).unwrap_err();
        assert!(error.to_string().ends_with("ended with exit status 3"), "{error}");
        assert_eq!(log.last_words(), "why");
    }
}
