//! The commands of an installed Hadoop.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::child::command::{find_on_path, is_executable};
use crate::error::{Error, Result};
use crate::io::glob::all_matches;

const JAR_VARIABLE: &str = "HADOOP_STREAMING_JAR";
const JAR_IN_HOME: &str = "share/hadoop/tools/lib/hadoop-streaming*.jar";

pub struct Client {
    mapred: Option<PathBuf>,
    hadoop: Option<PathBuf>,
    /// The generic options that say which cluster is meant, and who asks.
    settings: Vec<String>,
}

impl Client {
    pub fn find(settings: Vec<String>) -> Self {
        let find = |name| {
            let in_home = || variable("HADOOP_HOME").map(|home| home.join("bin").join(name));
            find_on_path(name, env::var_os("PATH").as_deref()).or_else(|| in_home().filter(|it| is_executable(it)))
        };
        Self { mapred: find("mapred"), hadoop: find("hadoop"), settings }
    }

    /// `mapred streaming`, or else `hadoop jar` with the streaming jar.
    pub fn streaming(&self) -> Result<Command> {
        match (&self.mapred, &self.hadoop, variable(JAR_VARIABLE)) {
            (_, Some(hadoop), Some(jar)) => Ok(jar_command(hadoop, &jar)),
            (Some(mapred), ..) => Ok(command(mapred, "streaming")),
            (None, Some(hadoop), None) => streaming_jar(hadoop).map(|jar| jar_command(hadoop, &jar)).ok_or_else(|| {
                let problem = format!("{} has no mapred command and no {JAR_IN_HOME} with it", hadoop.display());
                Error::Failed(format!("{problem}; set {JAR_VARIABLE} to the streaming jar"))
            }),
            (None, None, _) => Err(not_installed("mapred or hadoop")),
        }
    }

    /// `hadoop fs`.
    pub fn files(&self) -> Result<Command> {
        let hadoop = self.hadoop.as_deref().ok_or_else(|| not_installed("hadoop"))?;
        Ok(self.configured(hadoop, "fs"))
    }

    /// `mapred job`.
    pub fn jobs(&self) -> Result<Command> {
        let program = self.mapred.as_deref().or(self.hadoop.as_deref()).ok_or_else(|| not_installed("mapred"))?;
        Ok(self.configured(program, "job"))
    }

    fn configured(&self, program: &Path, subcommand: &str) -> Command {
        let mut command = command(program, subcommand);
        command.args(&self.settings);
        command
    }
}

fn command(program: &Path, subcommand: &str) -> Command {
    let mut command = Command::new(program);
    command.arg(subcommand).stdin(Stdio::null());
    command
}

fn jar_command(hadoop: &Path, jar: &Path) -> Command {
    let mut command = command(hadoop, "jar");
    command.arg(jar);
    command
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn streaming_jar(hadoop: &Path) -> Option<PathBuf> {
    let installation = fs::canonicalize(hadoop).ok().and_then(|real| real.ancestors().nth(2).map(Path::to_owned));
    let mut homes = variable("HADOOP_HOME").into_iter().chain(installation);
    homes.find_map(|home| all_matches(&home, JAR_IN_HOME).ok()?.pop())
}

fn not_installed(commands: &str) -> Error {
    Error::Failed(format!(
        "--engine hadoop found no {commands} command on PATH or in $HADOOP_HOME/bin; install Hadoop's client and \
         set HADOOP_HOME, or leave out --engine hadoop to run the job on this machine"
    ))
}
