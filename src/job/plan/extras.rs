//! Checks that the options which Hadoop does not have suit the job, and the engine that is to run it.

use crate::error::{Error, Result};
use crate::hadoop::Settings;
use crate::hadoop::settings::REDUCERS;
use crate::job::{JobSpec, Refusal};

pub fn check_extras(spec: &JobSpec) -> Result<()> {
    let extras = &spec.extras;
    let of_reducers = [(extras.parallel_reduce, "--parallel-reduce"), (extras.total_order, "--total-order")];
    match of_reducers.into_iter().find(|(is_given, _)| *is_given && !spec.has_reducers()) {
        Some((_, option)) => Err(refusal(format!("{option} needs reducers, but this job is map-only"))),
        None => Ok(()),
    }
}

/// Refuses what a cluster would not do.
pub fn check_extras_for_cluster(spec: &JobSpec) -> Result<()> {
    let extras = &spec.extras;
    // A single part is one sorted list anyway.
    let has_several_parts = spec.properties.integer(REDUCERS)?.is_some_and(|reducers| reducers > 1);
    let unfit = [
        (extras.cache.is_some(), "--cache", "Hadoop keeps no map output from one job to the next"),
        (extras.parallel_reduce, "--parallel-reduce", "raise -numReduceTasks to use more cores there"),
        (
            extras.total_order && has_several_parts,
            "--total-order with several reducers",
            "use -numReduceTasks 1, or merge the parts afterwards with `mr-sort -m`",
        ),
        (extras.show_stderr, "--show-stderr", "`yarn logs` shows the tasks' standard error"),
        (extras.report.is_some(), "--report", "`mapred job -history JOB -format json` describes a finished job"),
    ];
    match unfit.into_iter().find(|(is_given, ..)| *is_given) {
        Some((_, option, advice)) => Err(refusal(format!("{option} does not go with --engine hadoop; {advice}"))),
        None => Ok(()),
    }
}

fn refusal(message: String) -> Error {
    Refusal::Usage.because(Error::Usage(message))
}
