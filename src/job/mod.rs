//! Hadoop Streaming's jobs, run on this machine.
//!
//! ```text
//! Request -> Job::new -> tracker: map attempts -> Sorted -> reduce attempts -> commit
//!            (refuses)      `-> events
//! ```

mod archive;
mod attempt;
mod casting;
pub mod check;
pub mod cluster;
mod commit;
mod convert;
mod environment;
pub mod event;
mod fusion;
mod hdfs;
mod id;
mod in_process;
pub mod input;
pub mod library;
mod limits;
mod names;
pub mod output;
mod paths;
mod properties;
mod request;
mod role;
mod sequence_output;
mod ship;
mod slots;
pub mod sorting;
mod step;
mod tracker;

use std::path::PathBuf;
use std::sync::Arc;

use casting::Casting;
pub use commit::{Destination, Existing};
use environment::Environment;
pub use environment::variable_name;
pub use fusion::{Builtin, OwnStage};
pub use hdfs::Hdfs;
pub use id::{AttemptId, JobId, Side};
use input::{InputFormat, Listing, MOST_TASKS, Split};
use itertools::Itertools;
use limits::Limits;
pub use limits::check_counts;
use output::OutputFormat;
pub use paths::{Paths, normal};
pub use properties::Properties;
use request::format_class;
pub use request::{Ground, Named, Options, Request};
pub use role::{MAPPER_MARK, Role};
pub use ship::{ShipOption, Shipment};
use sorting::Sorting;
pub use step::{Step, Steps, Work};
pub use tracker::run;

use crate::error::{About, Result};
use crate::io::scratch::Scratch;
use crate::os::folder;
use crate::record::{Context, Counter};
use crate::shuffle::Shuffle;

pub const REDUCERS: &str = "mapreduce.job.reduces";
const INPUTS: &str = "mapreduce.input.fileinputformat.inputdir";

/// A job that has passed every check that can be made before its tasks start.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    /// As every task sees them.
    pub properties: Properties,
    pub input: InputFormat,
    /// By the number of their map task.
    pub splits: Vec<Split>,
    pub steps: Steps,
    /// The commands among the steps that are this toolkit's stages, in-process or not.
    own_stages: Vec<OwnStage>,
    /// A map-only job has no reducers and no sorting.
    pub reducers: usize,
    pub sorting: Option<Sorting>,
    pub output: OutputFormat,
    pub destination: Destination,
    pub shipment: Shipment,
    pub environment: Environment,
    pub limits: Limits,
    pub scratch: Scratch,
    pub options: Options,
    /// Set where this is one of the runs of a check.
    pub trial: Option<Arc<check::Trial>>,
}

impl Job {
    /// Checks `request`, and creates nothing but a copy of any piped input.
    pub fn new(request: &Request, options: Options, warnings: &mut Vec<String>) -> Result<Self> {
        Self::plan(request, options, warnings).map_err(|error| Ground::Configuration.refuse(error))
    }

    fn plan(request: &Request, options: Options, warnings: &mut Vec<String>) -> Result<Self> {
        let (mut properties, paths) = (request.properties.clone(), &options.paths);
        let at_submission = |error| Ground::Submission.refuse(error);
        properties.check(warnings)?;
        let words: Vec<_> = request.inputs.iter().map(|word| properties.expand(word)).try_collect()?;
        let words = properties.get(INPUTS).into_iter().chain(words).collect_vec();
        let pieces = words.iter().flat_map(|word| input::patterns(word, paths)).collect_vec();
        let output_name = properties.expand(&request.output)?;
        properties.drop_empty();
        request.describe(&mut properties);
        describe_paths(&mut properties, &pieces, &output_name, paths).map_err(at_submission)?;

        let reducers = properties.number_in(REDUCERS, 0..=MOST_TASKS)?;
        let shipment = Shipment::new(&request.shipped, &properties, paths, warnings);
        let shipment = shipment.map_err(|error| Ground::Usage.refuse(error))?;
        let environment = Environment::new(&request.variables, &properties, warnings)?;
        let mut input = InputFormat::new(request, &properties)?;
        let list = |input: &InputFormat| Listing::new(&pieces, input, &properties, paths).map_err(at_submission);
        input.learn_kinds(list).map_err(at_submission)?;
        let casting = Casting {
            request,
            properties: &properties,
            input: &input,
            shipment: &shipment,
            environment: &environment,
            paths,
            warnings,
        };
        let mut steps = casting.steps(reducers)?;
        fusion::widen_pipes(&request.own_stages, &mut steps, &mut input);
        if steps.mapper.ignores_keys() {
            input.forgo_keys();
        }
        let output = OutputFormat::new(request, &properties, steps.gives(), steps.line_end())?;
        let sorting = (reducers > 0).then(|| Sorting::new(&properties, steps.mapper.gives, reducers, warnings));
        let mut sorting = sorting.transpose()?;
        let mut limits = Limits::new(&properties, &options)?;
        if let Some(Sorting { spill, .. }) = &mut sorting {
            let has_own_combiner = request.own_stages.iter().any(|stage| stage.role == Role::Combiner);
            if (steps.combiner.is_none() || has_own_combiner) && !properties.is_stated(sorting::SORT_MB) {
                spill.buffer = limits.free_buffer(spill.buffer);
            }
            spill.buffer = crate::os::limits::budget(spill.buffer);
            limits.fit(spill.buffer);
        }

        let destination = destination(&output_name, &output, &properties, &options).map_err(at_submission)?;
        let listing = list(&input)?;
        let read = listing.matches.iter().chain(&listing.files);
        let needed = read.chain(shipment.items.iter().map(|item| &item.source));
        destination.check(needed.map(PathBuf::as_path)).map_err(at_submission)?;
        let scratch = scratch(&properties, &options)?;
        let splits = listing.inspect(&scratch).and_then(|files| input.splits(&files)).map_err(at_submission)?;

        properties.set("mapreduce.job.maps", splits.len());
        let id = JobId::fresh();
        let mut job = Self {
            id,
            properties,
            input,
            splits,
            steps,
            own_stages: request.own_stages.clone(),
            reducers,
            sorting,
            output,
            destination,
            shipment,
            environment,
            limits,
            scratch,
            options,
            trial: None,
        };
        job.fuse();
        Ok(job)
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

    fn shuffle(
        &self,
        sorting: &Sorting,
        memory: usize,
        threads: usize,
        scratch: &Scratch,
        context: &Context,
    ) -> Shuffle {
        Shuffle {
            order: sorting.ordering.order(),
            partitioner: sorting.partitioning.partitioner(),
            partitions: self.reducers as u32,
            merge_factor: sorting.merge_factor,
            ..Shuffle::new(memory, threads, scratch.clone(), context)
        }
    }
}

/// Sets the properties that tell tasks where the job reads and writes, and for whom.
fn describe_paths(properties: &mut Properties, inputs: &[&str], output: &str, paths: &Paths) -> Result<()> {
    let uri =
        |text: &str| if text == "-" { Ok(text.to_owned()) } else { paths.data(text).map(|path| paths.uri(&path)) };
    properties.set(INPUTS, inputs.iter().map(|piece| uri(piece)).collect::<Result<Vec<_>>>()?.join(","));
    properties.set("mapreduce.output.fileoutputformat.outputdir", uri(output)?);
    properties.set("mapreduce.job.working.dir", uri(".")?);
    properties.set("mapreduce.job.user.name", crate::os::session::user_name());
    Ok(())
}

fn destination(name: &str, output: &OutputFormat, properties: &Properties, options: &Options) -> Result<Destination> {
    if name == "-" {
        return Ok(Destination::Stdout);
    }
    let existing = match (options.overwrite, output.has_parts()) {
        (true, _) => Existing::Replace,
        (false, true) => Existing::Refuse,
        (false, false) => Existing::Join,
    };
    let marked = properties.flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true);
    Ok(Destination::Folder { path: options.paths.output(name)?, existing, marked })
}

fn scratch(properties: &Properties, options: &Options) -> Result<Scratch> {
    let mut folders = options.scratch_folders.clone();
    if folders.is_empty() {
        // A cluster's settings may well name folders that only its nodes have.
        let listed = properties.get("mapreduce.cluster.local.dir").unwrap_or_default();
        folders.extend(listed.split(',').map(|folder| PathBuf::from(folder.trim())).filter(|folder| folder.is_dir()));
    }
    if folders.is_empty() {
        folders.push(folder::temporary());
    }
    // Children run in folders of their own, where a relative path would lead astray.
    let folders = folders.iter().map(|folder| std::path::absolute(folder).about(folder.display())).try_collect()?;
    Ok(Scratch::new(folders, options.keep_scratch))
}
