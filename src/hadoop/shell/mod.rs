//! `mr-hadoop`: runs a script that was written for a cluster.
//!
//! The script's `hadoop`, `hdfs`, `mapred` and `yarn` are links to this same program, which acts by
//! the name that it was called under.

mod fs;
pub mod home;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use crate::error::{About, Error, Result};
use crate::hadoop::Paths;

pub const LAUNCHERS: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];
/// The release whose behaviour we have.
const HADOOP_VERSION: &str = "3.5.0";
/// Tells the launchers where the root is.
const ROOT_VARIABLE: &str = "MRTOOLS_HDFS_ROOT";
/// Files are split as in HDFS, whose blocks are larger than local ones.
const HDFS_BLOCKS: &str = "fs.local.block.size=134217728";

pub fn launch(launcher: &str, mut words: &[OsString]) -> Result<ExitCode> {
    while let [option, _, rest @ ..] = words
        && (option == "--config" || option == "--loglevel")
    {
        words = rest;
    }
    let subcommand = words.split_off_first().map(|word| word.to_string_lossy()).unwrap_or_default();
    match (launcher, &*subcommand, words) {
        (_, "version", _) => version().map(|()| ExitCode::SUCCESS),
        ("hadoop", "fs" | "dfs", _) | ("hdfs", "dfs", _) => fs::main(words, &Paths::with_hdfs(Some(&root()?))?),
        ("mapred", "streaming", _) => stream(words),
        ("hadoop" | "yarn", "jar", [jar, rest @ ..]) if is_streaming_jar(jar.as_ref()) => stream(rest),
        ("hadoop" | "yarn", "jar", [jar, ..]) => Err(Error::Failed(format!(
            "mr-hadoop cannot run {}: it runs no Java, and stands in for the streaming jar only",
            jar.display()
        ))),
        _ => Err(Error::Failed(format!(
            "mr-hadoop does not have `{launcher} {subcommand}`; it has hadoop fs, hdfs dfs, hadoop version, \
             mapred streaming, and hadoop jar or yarn jar with the streaming jar"
        ))),
    }
}

fn version() -> Result<()> {
    let output = crate::io::output::Output::stdout()?;
    let text = format!("Hadoop {HADOOP_VERSION}\nStood in for by mr-hadoop {}\n", env!("CARGO_PKG_VERSION"));
    output.write(text.as_bytes())
}

/// The jar need not exist, as scripts name the cluster's copy by its path.
fn is_streaming_jar(jar: &Path) -> bool {
    let name = jar.file_name().unwrap_or_default().to_string_lossy();
    name.contains("streaming") && name.ends_with(".jar")
}

/// Becomes the `mr-run` that was installed with this program.
fn stream(words: &[OsString]) -> Result<ExitCode> {
    let program = env::current_exe().about("mr-hadoop")?.with_file_name("mr-run");
    let options = ["--log", "-D", HDFS_BLOCKS, "--hdfs-root"];
    let error = Command::new(&program).args(options).arg(root()?).args(words).exec();
    Err(error).about(format_args!("cannot run {}", program.display()))
}

fn root() -> Result<PathBuf> {
    let unset = || Error::Failed(format!("{ROOT_VARIABLE} is not set; run this under mr-hadoop"));
    env::var_os(ROOT_VARIABLE).map(PathBuf::from).ok_or_else(unset)
}
