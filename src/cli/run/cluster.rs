//! `mr-run --engine hadoop`.

use std::path::Path;
use std::process::Stdio;

use super::args::{Args, Streaming};
use super::{Display, print, printable};
use crate::error::tell;
use crate::error::{Error, Result};
use crate::hadoop::cluster::map_combiner;
use crate::hadoop::{Paths, Properties};
use crate::job::plan::{PassedOn, Submission};
use crate::job::submit::{self, Audience};
use crate::job::survey;

/// Hadoop's own log shows the job, so only our warnings and errors are added to it.
pub struct ClusterDisplay;

impl Display for ClusterDisplay {
    fn warn(&mut self, warning: &str) {
        notify(&format!("warning: {warning}"));
    }
}

fn notify(message: &str) {
    tell(printable(&format!("mr-run: {message}")));
}

pub fn run(args: &Args, display: &mut dyn Display) -> Result<()> {
    let mut warnings = Vec::new();
    let submission = submission(args, &mut warnings);
    warnings.iter().for_each(|warning| display.warn(warning));
    let submission = submission?;
    if args.local.dry_run {
        return print(&(submit::command_line(&submission)? + "\n"));
    }

    let (quiet, mut withheld, mut missing) = (args.local.quiet, Vec::new(), None);
    let mut log = |line: &str| {
        missing = missing.take().or_else(|| local_input_that_is_missing(line, &args.streaming));
        match line {
            // We end with this line ourselves.
            "Streaming Command Failed!" => {}
            _ if !quiet => tell(printable(line)),
            _ if is_routine(line) => {}
            _ => withheld.push(printable(line)),
        }
    };
    let stdout = if quiet { Stdio::null() } else { Stdio::inherit() };
    submit::run(&submission, Audience { log: &mut log, stdout, notify }).inspect_err(|_| {
        withheld.iter().for_each(tell);
        if let Some(input) = missing {
            notify(&format!(
                "{input} is on this machine, but a path without a scheme is on the cluster's file system; \
                 copy it there with `hadoop fs -put`"
            ));
        }
    })
}

/// Whether a line of the log says nothing of a failure. Counters are indented.
fn is_routine(line: &str) -> bool {
    let has_level = [" INFO ", " WARN "].iter().any(|level| line.contains(level));
    line.starts_with('\t') || has_level && !line.contains("FAILED") && !line.contains("KILLED")
}

fn local_input_that_is_missing(line: &str, streaming: &Streaming) -> Option<String> {
    let (_, missing) = line.split_once("Input path does not exist: ")?;
    let is_meant = |input: &&String| Path::new(missing).ends_with(input.trim_start_matches(['.', '/']));
    streaming.input.iter().filter(is_meant).find(|input| Path::new(input).exists()).cloned()
}

fn submission(args: &Args, warnings: &mut Vec<String>) -> Result<Submission> {
    let Args { streaming, local, .. } = args;
    check_options(args)?;
    let paths = Paths::new()?;
    let mut spec = args.spec(Properties::default(), &paths, warnings)?;
    if local.no_fuse {
        spec.properties.set(map_combiner::OPERATIONS, map_combiner::NONE);
    }
    let plan = survey::cluster_plan(spec, crate::cli::stage::parse, warnings)?;
    let mut configured = Properties::default();
    streaming.conf.iter().try_for_each(|file| configured.load(&paths.local(file)?))?;

    let spelled = |options: &[(&str, &Vec<String>)]| -> Vec<String> {
        let pairs = options.iter().flat_map(|(name, values)| values.iter().map(move |value| [*name, value]));
        pairs.flatten().map(str::to_owned).collect()
    };
    let Streaming { conf, fs, jt, libjars, token_cache_file, mapdebug, reducedebug, .. } = streaming;
    let generic = spelled(&[
        ("-conf", conf),
        ("-fs", fs),
        ("-jt", jt),
        ("-libjars", libjars),
        ("-tokenCacheFile", token_cache_file),
    ]);
    let mut specific = spelled(&[("-mapdebug", mapdebug), ("-reducedebug", reducedebug)]);
    let flags = [("-background", streaming.background), ("-verbose", streaming.verbose), ("-debug", streaming.debug)];
    specific.extend(flags.into_iter().filter(|&(_, is_given)| is_given).map(|(flag, _)| flag.to_owned()));
    if local.overwrite && local.dry_run {
        warnings.push("Hadoop has no --overwrite, so this command needs the output folder to be absent".to_owned());
    }
    Submission::new(&plan, PassedOn { configured, generic, specific }, warnings)
}

/// Refuses what only a job on this machine can do.
fn check_options(Args { streaming, local, check, .. }: &Args) -> Result<()> {
    let unfit = [
        (check.check, "--check", "check the job on this machine, with a sample of its input"),
        (streaming.input.iter().any(|input| input == "-"), "-input -", "copy the data in with `hadoop fs -put - PATH`"),
        (streaming.output[0] == "-", "-output -", "name a folder, and print it with `hadoop fs -cat`"),
        (local.slots.is_some(), "--slots", "-D mapreduce.job.running.map.limit=N limits the maps that run at once"),
        (
            local.memory.is_some(),
            "--memory",
            "-D mapreduce.map.memory.mb=N and mapreduce.reduce.memory.mb size the tasks",
        ),
        (!local.temporary_directory.is_empty(), "-T", "each node has its own scratch folders"),
        (local.max_record.is_some(), "--max-record", "there a task's memory limits a record"),
        (local.keep_temp, "--keep-temp", "`yarn logs` shows the tasks' logs"),
        (
            local.overwrite && streaming.background,
            "--overwrite with -background",
            "nobody would put the output in place",
        ),
    ];
    match unfit.into_iter().find(|&(is_given, ..)| is_given) {
        Some((_, option, advice)) => Err(Error::Usage(format!("{option} does not go with --engine hadoop; {advice}"))),
        None => Ok(()),
    }
}
