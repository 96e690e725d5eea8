//! `--check`: its options, and how its verdict is shown.

use std::process::ExitCode;

use super::{Display, args, plan_job, printable};
use crate::cli::parse_bytes;
use crate::error::{Error, Result, tell};
use crate::job::check::{self, CheckOptions};
use crate::os::cleanup;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Checking a job")]
#[group(id = "checking")]
pub struct Args {
    /// Test the job and write no output. The test fails if the answer changes with other splits, with more or fewer
    /// runs of the combiner, or with another order of values.
    #[arg(long, conflicts_with_all = ["dry_run", "report"])]
    pub check: bool,
    /// Check the job on about this much of the input, taken from the start of each file.
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes, default_value = "4M", requires = "check")]
    sample: usize,
    /// Check the job with other random splits and orders. Each number gives its own.
    #[arg(long, value_name = "N", default_value_t = 0, requires = "check")]
    seed: u64,
}

pub fn main(args: args::Args, jobserver: Option<jobserver::Client>) -> ExitCode {
    let mut display = CheckDisplay { quiet: args.local.quiet };
    let outcome = run(args, jobserver, &mut display);
    cleanup::yield_to_signal();
    outcome.map_or_else(
        |error| {
            display.error(&error);
            super::status(&error)
        },
        |()| ExitCode::SUCCESS,
    )
}

struct CheckDisplay {
    quiet: bool,
}

impl CheckDisplay {
    fn say(&self, text: &str) {
        if !self.quiet {
            tell(printable(&format!("mr-run: {text}")));
        }
    }
}

impl Display for CheckDisplay {
    fn warn(&mut self, warning: &str) {
        self.say(&format!("warning: {warning}"));
    }
}

fn run(mut args: args::Args, jobserver: Option<jobserver::Client>, display: &mut CheckDisplay) -> Result<()> {
    // Nothing is written, so whatever is at the job's output is of no concern.
    args.streaming.output = vec!["-".into()];
    args.local.no_fuse = true;
    // The trials give a task other records than its split holds.
    args.scripts.cache = None;
    let job = plan_job(&args, jobserver, display)?;
    let verdict = check::check(&job, CheckOptions { seed: args.check.seed, sample: args.check.sample });
    super::tell_of_kept_scratch(&args, &job);
    let verdict = verdict?;
    if !verdict.has_passed() {
        return Err(Error::Failed(verdict.describe(&job)));
    }
    display.say(&verdict.describe(&job));
    Ok(())
}
