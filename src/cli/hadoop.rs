//! The command line of `mr-hadoop`.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use itertools::Itertools;

use super::{exit, parse_bytes};
use crate::error::{About, Error, Result, tell};
use crate::hadoop::Mount;
use crate::hadoop::shell::{LAUNCHERS, install, launch, script};
use crate::hadoop::site::{CONFIG_VARIABLE, Setup};

const DEFAULT_ROOT: &str = "hdfs";

const EXAMPLES: &str = "\
Examples:
  mr-hadoop ./nightly.sh
  mr-hadoop -D mapreduce.job.reduces=8 --mount s3://logs=logs ./nightly.sh
  mr-hadoop --check ./nightly.sh
  mr-hadoop python3 wordcount.py -r hadoop book.txt
  mr-hadoop --root ~/hdfs hdfs dfs -ls -R /
  mr-hadoop --root ~/hdfs --install ~/hadoop
  mr-hadoop bash

Exit status: that of the command. It is 1 instead of 0 if the script met a command that mr-hadoop
refuses, or if a job failed its check.";

/// Run a script that was written for a Hadoop cluster, on this machine
///
/// The command finds hadoop, hdfs, mapred and yarn on its PATH, and a streaming jar under
/// HADOOP_HOME. Streaming jobs run as under mr-run, and HDFS is a local folder. No Java is needed.
#[derive(Parser)]
#[command(name = "mr-hadoop", version, after_help = EXAMPLES, arg = super::manual::option())]
#[command(override_usage = "mr-hadoop [OPTIONS] COMMAND [ARGUMENT]...\n       mr-hadoop [OPTIONS] --install DIR")]
struct Arguments {
    /// The folder that stands for HDFS
    #[arg(long, value_name = "DIR", default_value = DEFAULT_ROOT)]
    root: PathBuf,

    /// Let the folder DIR stand for an HDFS folder such as /data, or a bucket such as s3://logs
    #[arg(long, value_name = "PREFIX=DIR", value_parser = parse_mount)]
    mount: Vec<(String, String)>,

    /// The folder of the site's core-site.xml and mapred-site.xml [default: $HADOOP_CONF_DIR]
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,

    /// Set a property for every job that does not set it itself
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = parse_pair)]
    define: Vec<(String, String)>,

    /// Do not fail because a command with these words was refused, as in --allow distcp
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    allow: Vec<String>,

    /// Check each job as mr-run --check does, then run it, and tell the verdicts at the end
    #[arg(long)]
    check: bool,

    /// Check each job on about this much of its input [default: 4M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes, requires = "check")]
    sample: Option<usize>,

    /// Run nothing, but make DIR a lasting Hadoop home that remembers these options
    #[arg(long, value_name = "DIR", conflicts_with_all = ["command", "allow", "check"])]
    install: Option<PathBuf>,

    /// The program to run, and its arguments
    #[arg(required_unless_present = "install", trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("it needs a name, = and a value")
}

/// Both sides may hold `=`, as in `/logs/day=1=old/day=1`, so the cut is the first that leaves a folder.
fn parse_mount(text: &str) -> Result<(String, String), &'static str> {
    let cuts = text.match_indices('=').map(|(at, _)| (text[..at].to_owned(), text[at + 1..].to_owned())).collect_vec();
    let best = cuts.iter().find(|(_, folder)| Path::new(folder).is_dir()).or(cuts.first());
    best.cloned().ok_or("it needs a prefix, = and a folder, as in /data=/mnt/disk")
}

impl Arguments {
    fn setup(&self) -> Result<Setup> {
        let absolute = |folder: &Path| path::absolute(folder).about(folder.display());
        if let Some(folder) = self.config.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::Usage(format!("--config {}: there is no such folder", folder.display())));
        }
        let inherited = env::var_os(CONFIG_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let mounts: Vec<_> =
            self.mount.iter().map(|(prefix, folder)| Mount::new(prefix, folder.as_ref())).try_collect()?;
        if let Some(point) = mounts.iter().map(|mount| mount.point.to_string()).duplicates().next() {
            return Err(Error::Usage(format!("{point} is mounted twice")));
        }
        let sample = self.sample.map(|bytes| format!("--sample={bytes}"));
        Ok(Setup {
            root: absolute(&self.root)?,
            mounts,
            config: self.config.clone().or(inherited).as_deref().map(absolute).transpose()?,
            properties: self.define.clone(),
            check: self.check.then(|| ["--check".to_owned()].into_iter().chain(sample).collect()),
        })
    }

    fn run(&self) -> Result<ExitCode> {
        let setup = self.setup()?;
        let Some(folder) = &self.install else { return script::run(&setup, &self.command, &self.allow) };
        install::furnish(folder, &setup)?;
        tell(format_args!("mr-hadoop: {} is a Hadoop home whose HDFS is {}", folder.display(), setup.root.display()));
        Ok(ExitCode::SUCCESS)
    }
}

pub fn command() -> clap::Command {
    Arguments::command()
}

pub fn main() -> ExitCode {
    let mut words = env::args_os();
    let called = PathBuf::from(words.next().unwrap_or_default());
    let (tool, outcome) = match LAUNCHERS.into_iter().find(|name| called.ends_with(name)) {
        Some(launcher) => (launcher, launch(launcher, &called, words.collect())),
        None => ("mr-hadoop", Arguments::parse().run()),
    };
    outcome.unwrap_or_else(|error| exit(tool, Err(error)))
}
