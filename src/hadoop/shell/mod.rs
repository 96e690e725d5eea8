//! `mr-hadoop`: runs a script that was written for a cluster.
//!
//! The script's `hadoop`, `hdfs`, `mapred` and `yarn` are links to this same program, which acts by
//! the name that it was called under.

mod admin;
mod fs;
pub mod install;
mod jobs;
pub mod script;
mod stream;
mod verdict;

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::{env, iter};

use crate::error::{About, Error, Result, tell};
use crate::hadoop::site::{Finding, FindingKind, GenericOptions, HOME_VARIABLE, Home, Site, is_refusal, refusal};
use crate::io::output::Output;

pub const LAUNCHERS: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];
/// The release whose behaviour we have.
const HADOOP_VERSION: &str = "3.5.0";
/// Hadoop's -1.
const WRONG_USAGE: u8 = 255;
const STREAMING_CLASSES: [&str; 2] =
    ["org.apache.hadoop.streaming.HadoopStreaming", "org.apache.hadoop.streaming.StreamJob"];
const SUBCOMMANDS: &str = "hadoop fs, hdfs dfs, mapred streaming, hadoop jar with the streaming jar, mapred job, \
                           yarn application, hdfs getconf, hdfs dfsadmin -safemode, classpath and version";

/// One call of a launcher.
struct Call {
    /// The launcher's name and its arguments.
    words: Vec<String>,
    /// The same arguments, as they were given.
    arguments: Vec<OsString>,
    home: Home,
    /// The folder of the site's files.
    config: PathBuf,
}

/// Acts as `launcher`, which was found at `called`.
pub fn launch(launcher: &str, called: &Path, arguments: Vec<OsString>) -> Result<ExitCode> {
    let text = arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let words: Vec<_> = iter::once(launcher.to_owned()).chain(text).collect();
    let home = Home::open(&home_of(called)?).inspect_err(|error| note_refusal(&words, error))?;
    let mut call = Call { words: words.clone(), arguments, config: home.config(), home };
    call.run(launcher, &words[1..]).inspect_err(|error| call.note_if_refused(error))
}

/// The home that holds the link by which we were called. Another link may lead to that one.
fn home_of(called: &Path) -> Result<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let on_path = || env::split_paths(&search_path).map(|folder| folder.join(called)).find(|file| file.is_file());
    let first = if called.iter().count() > 1 { Some(called.to_owned()) } else { on_path() };
    let links = iter::successors(first, |link| Some(link.with_file_name(link.read_link().ok()?)));
    let mut homes = links.take(40).filter_map(|link| link.parent()?.join("..").canonicalize().ok());
    let found =
        homes.find(|home| home.join(Home::SETUP).exists()).or_else(|| env::var_os(HOME_VARIABLE).map(Into::into));
    found.ok_or_else(|| Error::Failed("run this under mr-hadoop, or from a home that mr-hadoop --install made".into()))
}

fn note_refusal(command: &[String], error: &Error) {
    Finding { kind: FindingKind::Refusal, command: command.to_vec(), reason: error.to_string() }.note();
}

impl Call {
    fn run(&mut self, launcher: &str, mut words: &[String]) -> Result<ExitCode> {
        loop {
            words = match (word(words, 0), word(words, 1)) {
                (Some("--config"), Some(folder)) if !Path::new(folder).is_dir() => {
                    return Err(refusal(folder, "Cannot find configuration directory"));
                }
                (Some("--config"), Some(folder)) => {
                    self.config = path::absolute(folder).about(folder)?;
                    &words[2..]
                }
                (Some("--daemon"), Some("start" | "stop" | "status")) => return admin::daemons(),
                (Some("--loglevel"), Some(_)) => &words[2..],
                (Some("--debug" | "--workers"), _) => &words[1..],
                _ => break,
            }
        }
        let subcommand = words.split_off_first().map_or("", String::as_str);
        match (launcher, subcommand, word(words, 0)) {
            (_, "", _) => {
                answer_on_stderr(1, format_args!("Usage: {launcher} SUBCOMMAND\nmr-hadoop has {SUBCOMMANDS}"))
            }
            (_, "-h" | "-help" | "--help" | "help", _) => answer(0, format_args!("mr-hadoop has {SUBCOMMANDS}")),
            (_, "version", _) => answer(
                0,
                format_args!("Hadoop {HADOOP_VERSION}\nStood in for by mr-hadoop {}", env!("CARGO_PKG_VERSION")),
            ),
            (_, "classpath", _) => admin::classpath(self, words),
            ("hadoop", "fs" | "dfs" | "org.apache.hadoop.fs.FsShell", _) | ("hdfs", "dfs", _) => {
                if self.arguments.iter().map(OsString::as_os_str).map(OsStr::to_str).any(|text| text.is_none()) {
                    return answer_on_stderr(
                        WRONG_USAGE,
                        "hadoop fs: an argument is not UTF-8, as every path in HDFS is",
                    );
                }
                fs::main(self, words)
            }
            ("hadoop" | "mapred", "streaming", _) => stream::run(self, words),
            (_, class, _) if STREAMING_CLASSES.contains(&class) => stream::run(self, words),
            ("hadoop" | "yarn", "jar", _) if word(words, 1).is_some_and(|class| STREAMING_CLASSES.contains(&class)) => {
                stream::run(self, &words[2..])
            }
            ("hadoop" | "yarn", "jar", Some(jar)) if is_streaming_jar(jar) => stream::run(self, &words[1..]),
            ("hadoop" | "yarn", "jar", Some(jar)) => {
                Err(refusal(jar, "mr-hadoop runs no Java, and stands in for the streaming jar only"))
            }
            ("hadoop" | "mapred", "job", _) => jobs::job(self, words),
            ("yarn", "application" | "app", _) => jobs::application(self, words),
            ("hdfs", "getconf", _) => admin::getconf(self, words),
            ("hadoop" | "hdfs", "dfsadmin", _) => admin::dfsadmin(self, words),
            ("hadoop" | "hdfs", "namenode", Some("-format")) => {
                answer_on_stderr(0, "mr-hadoop: there is no name node to format; the files in the root are kept")
            }
            _ => Err(lacking(&format!("{launcher} {subcommand}"), SUBCOMMANDS)),
        }
    }

    /// Takes the generic options from the start of `words`, and opens the site with them.
    fn site(&self, words: &mut &[String]) -> Result<Site> {
        // A script must not take a site that cannot be read for an answer.
        Site::open(&self.home, &self.config, &GenericOptions::take(words))
            .inspect_err(|it| note_refusal(&self.words, it))
    }

    fn note_if_refused(&self, error: &Error) {
        if is_refusal(error) {
            note_refusal(&self.words, error);
        }
    }
}

fn word(words: &[String], index: usize) -> Option<&str> {
    words.get(index).map(String::as_str)
}

/// The jar need not exist, as scripts name the cluster's copy by its path.
fn is_streaming_jar(jar: &str) -> bool {
    let name = jar.rsplit('/').next().unwrap_or(jar).to_ascii_lowercase();
    name.contains("streaming") && (name.ends_with(".jar") || name.ends_with('*'))
}

/// The refusal of `command`, with the list of what there is instead.
fn lacking(command: &str, present: &str) -> Error {
    refusal(format!("`{command}`"), format!("mr-hadoop does not have this; it has {present}"))
}

/// Prints `text`, and ends with `status`.
fn answer(status: u8, text: impl std::fmt::Display) -> Result<ExitCode> {
    Output::stdout()?.write(format!("{text}\n").as_bytes()).map(|()| ExitCode::from(status))
}

fn answer_on_stderr(status: u8, text: impl std::fmt::Display) -> Result<ExitCode> {
    tell(text);
    Ok(ExitCode::from(status))
}

/// This program. The path by which it was called may be a launcher's link.
fn own_file() -> Result<PathBuf> {
    env::current_exe().and_then(|file| file.canonicalize()).about("mr-hadoop")
}
