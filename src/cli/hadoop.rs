//! The command line of `mr-hadoop`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use super::exit;
use crate::hadoop::shell::{LAUNCHERS, home, launch};

const DEFAULT_ROOT: &str = "hdfs";

const EXAMPLES: &str = "\
Examples:
  mr-hadoop ./nightly.sh
  mr-hadoop python3 wordcount.py -r hadoop book.txt
  mr-hadoop --root ~/hdfs hdfs dfs -ls -R /
  mr-hadoop bash";

/// Run a script that was written for a Hadoop cluster, on this machine
///
/// The command finds hadoop, hdfs, mapred and yarn on its PATH, and a streaming jar under
/// HADOOP_HOME. Streaming jobs run as under mr-run, and HDFS is a local folder. The exit status is
/// that of the command.
#[derive(Parser)]
#[command(name = "mr-hadoop", version, after_help = EXAMPLES, arg = super::manual::option())]
struct Arguments {
    /// The folder that stands for HDFS
    #[arg(long, value_name = "DIR", default_value = DEFAULT_ROOT)]
    root: PathBuf,

    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn command() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    let mut words = env::args_os();
    let called = PathBuf::from(words.next().unwrap_or_default());
    let (tool, outcome) = match LAUNCHERS.into_iter().find(|name| called.ends_with(name)) {
        Some(launcher) => (launcher, launch(launcher, &words.collect::<Vec<_>>())),
        None => {
            let Arguments { root, command } = Arguments::parse();
            ("mr-hadoop", home::run(&root, &command))
        }
    };
    outcome.unwrap_or_else(|error| exit(tool, Err(error)))
}
