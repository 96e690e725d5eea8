//! `mr-run`: the command line becomes a job, and the job's events a display.

pub mod args;
mod check;
mod cluster;
mod log;
mod terminal;

use std::env;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use args::{Args, Engine};
use clap::CommandFactory;

use crate::child::printable;
use crate::error::{About, Error, Result, tell};
use crate::hadoop::site::{History, JobRecord, Site};
use crate::hadoop::{Paths, Properties};
use crate::io::output::Output;
use crate::job::exec::event::{Event, Summary};
use crate::job::exec::{self, Destination};
use crate::job::{Job, report, survey};
use crate::os::pipe_mark::OutputPromise;
use crate::os::{cleanup, session};

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    let jobserver = session::jobserver();
    let mut promise = OutputPromise::make();
    let parsed = Args::parse_words(env::args_os());
    if parsed.as_ref().is_ok_and(|args| args.check.check || args.streaming.output[0] != "-") {
        promise.release();
    }
    let outcome = match parsed {
        Ok(args) if args.check.check && args.local.engine == Engine::Local => return check::main(args, jobserver),
        Ok(args) => {
            let mut display = display(&args);
            run(&args, jobserver, &mut *display).inspect_err(|error| {
                cleanup::yield_to_signal();
                display.error(error);
            })
        }
        Err(error) => {
            let text = args::in_hadoops_spelling(&error.render().to_string());
            if error.use_stderr() {
                tell(text.trim_end());
                Err(Error::Usage(text))
            } else {
                print(&text)
            }
        }
    };
    cleanup::yield_to_signal();
    let Err(error) = outcome else {
        promise.release();
        return ExitCode::SUCCESS;
    };
    tell("Streaming Command Failed!");
    status(&error)
}

fn status(error: &Error) -> ExitCode {
    ExitCode::from(if let Error::Refused { status, .. } = error { *status } else { 1 })
}

/// One way to show a job to whoever started it.
trait Display {
    fn warn(&mut self, _warning: &str) {}

    fn event(&mut self, _job: &Job, _event: Event) {}

    fn summary(&mut self, _job: &Job, _summary: &Summary) {}

    fn error(&mut self, error: &Error) {
        tell(printable(&format!("mr-run: {error}")));
    }
}

struct Quiet;

impl Display for Quiet {}

fn display(args: &Args) -> Box<dyn Display> {
    let output = args.streaming.output[0].clone();
    if args.local.quiet {
        Box::new(Quiet)
    } else if args.local.engine == Engine::Hadoop {
        Box::new(cluster::ClusterDisplay)
    } else if io::stderr().is_terminal() && !args.local.log {
        Box::new(terminal::Terminal::new(output))
    } else {
        Box::new(log::HadoopLog::new(output))
    }
}

fn plan_job(args: &Args, jobserver: Option<jobserver::Client>, display: &mut dyn Display) -> Result<Job> {
    let (paths, of_site) = match args.local.site_home.as_deref().map(Site::of_job).transpose()? {
        Some(site) => (site.paths, site.properties),
        None => (Paths::new()?, Properties::default()),
    };
    let mut warnings = Vec::new();
    let job = args.spec(of_site, &paths, &mut warnings).and_then(|spec| {
        survey::local_job(spec, args.local.options(paths, jobserver), super::stage::parse, &mut warnings)
    });
    warnings.iter().for_each(|warning| display.warn(warning));
    job
}

fn run(args: &Args, jobserver: Option<jobserver::Client>, display: &mut dyn Display) -> Result<()> {
    if args.local.engine == Engine::Hadoop {
        return cluster::run(args, display);
    }
    let mut job = plan_job(args, jobserver, display)
        .inspect_err(|error| args.local.site_home.iter().for_each(|home| Site::note_rejected_job(home, error)))?;
    job.id = args.local.submitted_as.unwrap_or(job.id);
    let prints_parts = matches!(job.plan.destination, Destination::Stdout);
    if args.streaming.verbose {
        let list: String = job.plan.properties.all().map(|(name, value)| format!("STREAM: {name}={value}\n")).collect();
        if prints_parts { tell(list.trim_end()) } else { print(&list)? }
    }
    if let Some(path) = &job.plan.spec.extras.report {
        report::check_place(path, &report::inputs(&job, &args.streaming.conf), &job.plan.destination)?;
    }
    if args.local.dry_run {
        return print(&job.describe());
    }
    let history = job.runtime.options.paths.hdfs.as_ref().map(History::of);
    let mut record = history.map(|history| history.submit(job.id, &job.plan.properties, job.plan.splits.len()));
    // A job on our pipes has to be seen through.
    let reads_pipe = job.plan.splits.iter().flat_map(|split| &split.pieces).any(|piece| piece.file.pipe.is_some());
    if args.streaming.background && args.local.submitted_as.is_none() && !prints_parts && !reads_pipe {
        return leave_running(&job).map(|()| display.event(&job, Event::Started));
    }

    let report_path = job.plan.spec.extras.report.as_deref();
    let report = report_path.map(Output::replacing).transpose()?;
    record.iter_mut().for_each(JobRecord::start);
    let summary = exec::run(&job, None, &mut |event| match event {
        Event::Warning(warning) => display.warn(warning),
        event => display.event(&job, event),
    })?;
    if let Some(record) = record {
        record.finish(&summary.outcome, summary.counters.rows(&job.plan.shown_counters()));
    }
    display.summary(&job, &summary);
    tell_of_kept_scratch(args, &job);
    let reported = report.zip(report_path).map_or(Ok(()), |(report, path)| {
        report.write(report::render(path, &job, &summary).as_bytes())?;
        report.finish()
    });
    summary.outcome.and(reported)
}

fn tell_of_kept_scratch(args: &Args, job: &Job) {
    for root in job.runtime.scratch.roots().iter().filter(|_| args.local.keep_temp) {
        tell(format_args!("mr-run: scratch files are kept in {}", root.display()));
    }
}

/// Starts this command again, cut off from our terminal, our pipes and our `make`.
fn leave_running(job: &Job) -> Result<()> {
    let mut command = Command::new(env::current_exe().about("mr-run")?);
    command.arg(format!("--submitted-as={}", job.id)).args(env::args_os().skip(1)).env_remove("MAKEFLAGS");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command.spawn().map(drop).about("cannot start the job in the background")
}

fn print(text: &str) -> Result<()> {
    match Output::stdout()?.write(text.as_bytes()) {
        Err(Error::OutputClosed) => Ok(()),
        written => written,
    }
}
