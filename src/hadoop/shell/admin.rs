//! What scripts ask of the site itself: its settings, its class path, safe mode and daemons.

use std::process::ExitCode;

use super::install::streaming_jar;
use super::{Call, WRONG_USAGE, answer, answer_on_stderr, lacking, word};
use crate::error::Result;
use crate::hadoop::site::{DEFAULT_FILE_SYSTEM, refusal};
use crate::hadoop::{Location, Settings, Volume, names};

/// The settings that scripts ask for and that jobs do not, with the values that hold here.
const DEFAULTS: [(&str, &str); 7] = [
    ("dfs.blocksize", "134217728"),
    ("dfs.permissions.superusergroup", "supergroup"),
    ("dfs.replication", "1"),
    ("fs.permissions.umask-mode", "022"),
    ("fs.trash.interval", "0"),
    ("io.file.buffer.size", "4096"),
    ("mapreduce.framework.name", "yarn"),
];

pub fn getconf(call: &Call, mut words: &[String]) -> Result<ExitCode> {
    let site = call.site(&mut words)?;
    let top = site.hdfs.uri(&Location::top(Volume::Hdfs));
    let address = top.trim_start_matches("hdfs://").trim_end_matches('/');
    match (word(words, 0).map(str::to_ascii_lowercase).as_deref(), word(words, 1)) {
        (Some("-namenodes"), _) => answer(0, address.rsplit_once(':').map_or(address, |(host, _)| host)),
        (Some("-nnrpcaddresses"), _) => answer(0, address),
        (Some("-confkey"), Some(key)) => {
            let name = names::current(key.trim());
            let default = || DEFAULTS.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
            match site.settings.word(name).or_else(default) {
                Some(value) => answer(0, value),
                None if has_default_in_hadoop(name) => {
                    let remedy = format!("state it in the site's files, or give mr-hadoop -D {name}=VALUE");
                    Err(refusal(name, format!("mr-hadoop does not know Hadoop's default for this; {remedy}")))
                }
                None => answer_on_stderr(WRONG_USAGE, format_args!("Configuration {key} is missing.")),
            }
        }
        (option, _) => Err(lacking(
            &format!("hdfs getconf {}", option.unwrap_or_default()),
            "-confKey KEY, -namenodes and -nnRpcAddresses",
        )),
    }
}

/// Whether this is one of the defaults that describe a real installation, which scripts build paths and addresses from.
fn has_default_in_hadoop(name: &str) -> bool {
    name != DEFAULT_FILE_SYSTEM
        && [".dir", "-dirs", ".address", "http-address"].iter().any(|end| name.ends_with(end))
        && ["dfs.", "hadoop.", "mapreduce.", "yarn."].iter().any(|start| name.starts_with(start))
}

pub fn dfsadmin(call: &Call, mut words: &[String]) -> Result<ExitCode> {
    call.site(&mut words)?;
    match (word(words, 0), word(words, 1).map(str::to_ascii_lowercase).as_deref()) {
        (Some("-safemode"), Some("get" | "wait" | "leave" | "forceexit")) => answer(0, "Safe mode is OFF"),
        _ => Err(lacking("hdfs dfsadmin", "hdfs dfsadmin -safemode only, with get, wait, leave or forceExit")),
    }
}

pub fn classpath(call: &Call, words: &[String]) -> Result<ExitCode> {
    let jar = streaming_jar(&call.home.folder);
    let jars = match word(words, 0) {
        None => jar.with_file_name("*"),
        Some("--glob") => jar,
        Some(option) => return Err(lacking(&format!("hadoop classpath {option}"), "hadoop classpath [--glob]")),
    };
    answer(0, format_args!("{}:{}", call.config.display(), jars.display()))
}

pub const NO_DAEMONS: &str = "mr-hadoop: there are no daemons to start or stop";

pub fn daemons() -> Result<ExitCode> {
    answer_on_stderr(0, NO_DAEMONS)
}
