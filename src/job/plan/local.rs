//! How a job will run on this machine.

use super::steps::StepPlanner;
use super::{Difference, Limits, MapStrategy, Plan, ReduceStrategy, Sharing, Sorting, Steps, strategy};
use crate::error::{Error, Result};
use crate::hadoop::settings::{INPUTS, MAPS, OUTPUT, REDUCERS, SORT_MB};
use crate::hadoop::{AttemptId, Paths, Properties, Role, Settings, Side};
use crate::io::publish::Existing;
use crate::job::exec::Destination;
use crate::job::input::{InputFormat, MOST_TASKS, Split};
use crate::job::output::OutputFormat;
use crate::job::survey::FoundProgram;
use crate::job::{JobSpec, LocalOptions, Refusal};
use crate::os::limits;
use crate::record::Counter;
use crate::shuffle::Timing;

/// What has been found on this machine.
pub struct Survey<'a> {
    pub programs: Vec<FoundProgram>,
    pub input: InputFormat,
    /// The paths and globs of `-input`.
    pub input_patterns: &'a [&'a str],
    /// Asked last, once nothing else can refuse the job, since it uses up a piped input.
    pub find_splits: &'a dyn Fn(&InputFormat, &Destination) -> Result<Vec<Split>>,
}

#[derive(Clone, Debug)]
pub struct LocalPlan {
    pub spec: JobSpec,
    /// As every task sees them.
    pub properties: Properties,
    pub input: InputFormat,
    /// By the number of their map task.
    pub splits: Vec<Split>,
    pub steps: Steps,
    pub map: MapStrategy,
    pub reduce: ReduceStrategy,
    /// A map-only job has no reducers and no sorting.
    pub reducers: usize,
    pub sorting: Option<Sorting>,
    pub output: OutputFormat,
    pub destination: Destination,
    pub limits: Limits,
    /// How a cluster would differ.
    pub differences: Vec<Difference>,
}

impl LocalPlan {
    pub fn new(plan: &Plan, survey: Survey, options: &LocalOptions, warnings: &mut Vec<String>) -> Result<Self> {
        let Survey { programs, mut input, input_patterns, find_splits } = survey;
        let at_submission = |error| Refusal::Submission.because(error);
        let output_name = plan.spec.properties.expand(&plan.spec.output)?;
        let mut properties = plan.properties.clone();
        describe_paths(&mut properties, input_patterns, &output_name, &options.paths).map_err(at_submission)?;
        let reducers = properties.number_in(REDUCERS, 0..=MOST_TASKS)?;

        let mut differences = plan.differences.clone();
        let planner = StepPlanner { plan, input: &input, programs, warnings, differences: &mut differences };
        let steps = planner.steps()?;
        strategy::read_as_mapper_needs(&mut input, plan, &steps);
        let output = OutputFormat::new(&plan.spec, &properties, steps.gives(), steps.line_end())?;
        let steps = strategy::move_in_process(steps, plan, &input, &output, options.fusion);

        let sorting = (reducers > 0).then(|| Sorting::new(&properties, steps.mapper.gives, reducers, warnings));
        let mut sorting = sorting.transpose()?;
        let mut limits = Limits::new(&properties, options)?;
        if let Some(Sorting { spill, sharing, .. }) = &mut sorting {
            if plan.spec.extras.total_order && reducers > 1 {
                *sharing = Sharing::ByRange;
            }
            // Only another program as the combiner could tell where the buffer spills.
            if (steps.combiner.is_none() || plan.stages.has(Role::Combiner)) && !properties.is_stated(SORT_MB) {
                spill.buffer = limits.free_buffer(spill.buffer);
                spill.timing = if options.keep_scratch { Timing::Hadoops } else { Timing::Free };
            }
            spill.buffer = limits::budget(spill.buffer);
            limits.fit(spill.buffer);
        }

        let destination = destination(&output_name, &output, plan, &options.paths).map_err(at_submission)?;
        let splits = find_splits(&input, &destination)?;
        properties.set(MAPS, splits.len());
        let map = MapStrategy::choose(&steps, &splits, plan, &limits, options);
        let reduce = ReduceStrategy::choose(&steps, &plan.spec.extras);
        let spec = plan.spec.clone();
        Ok(Self {
            spec,
            properties,
            input,
            splits,
            steps,
            map,
            reduce,
            reducers,
            sorting,
            output,
            destination,
            limits,
            differences,
        })
    }

    /// The split of a map attempt.
    pub fn split_of(&self, attempt: &AttemptId) -> Option<&Split> {
        self.splits.get(attempt.task).filter(|_| attempt.side == Side::Map)
    }

    /// The counters that this job shows even if they are zero.
    pub fn shown_counters(&self) -> Vec<Counter> {
        use Counter::*;
        let of_map_only = [MapInputRecords, MapOutputRecords, SpilledRecords, BytesRead, BytesWritten];
        let all = Counter::ALL.into_iter().map(|(counter, ..)| counter).filter(|&it| it != BadRecordsSkipped);
        all.filter(|counter| self.reducers > 0 || of_map_only.contains(counter)).collect()
    }
}

/// Sets the properties that tell tasks where the job reads and writes, and for whom.
fn describe_paths(properties: &mut Properties, inputs: &[&str], output: &str, paths: &Paths) -> Result<()> {
    let uri =
        |text: &str| if text == "-" { Ok(text.to_owned()) } else { paths.data(text).map(|path| paths.uri(&path)) };
    properties.set(INPUTS, inputs.iter().map(|piece| uri(piece)).collect::<Result<Vec<_>>>()?.join(","));
    properties.set(OUTPUT, uri(output)?);
    properties.set("mapreduce.job.working.dir", uri(".")?);
    properties.set("mapreduce.job.user.name", crate::os::session::user_name());
    Ok(())
}

fn destination(name: &str, output: &OutputFormat, plan: &Plan, paths: &Paths) -> Result<Destination> {
    if name == "-" {
        if output.has_folders() {
            let problem = "makes a folder for each key, so it cannot write to standard output; name an -output folder";
            return Err(Refusal::Usage.because(Error::Usage(format!("{} {problem}", output.name))));
        }
        return Ok(Destination::Stdout);
    }
    let existing = match (plan.spec.overwrite, output.has_parts()) {
        (true, _) => Existing::Replace,
        (false, true) => Existing::Refuse,
        (false, false) => Existing::Join,
    };
    let marked = plan.properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true);
    Ok(Destination::Folder { path: paths.output(name)?, existing, marked })
}
