//! Looks at the machine, to find what the names in a [`JobSpec`] stand for.

mod archive;
mod programs;
mod ship;
mod stages;

use std::path::{Path, PathBuf};

use itertools::Itertools;
pub use programs::{FoundProgram, Origin};
pub use ship::{ShipOption, Shipment, ShippedCopies};
use stages::ship_stages;

use super::exec::{Destination, Runtime};
use super::input::{self, InputFormat, Listing, Split};
use super::plan::{LocalPlan, Plan, Survey, check_counts, check_extras_for_cluster, plan};
use super::{Fusion, Job, JobSpec, LocalOptions, Refusal};
use crate::error::{Error, Result};
use crate::hadoop::environment::Environment;
use crate::hadoop::{JobId, Role};
use crate::io::scratch::Scratch;
use crate::stage::{StageSpec, Tool};

/// Parses the words of a command that starts the given stage. The command lines belong to `cli`.
pub type ParseStage = fn(Tool, &[&str]) -> Result<StageSpec>;

/// Plans `spec` for this machine. It creates nothing but a copy of any piped input.
pub fn local_job(spec: JobSpec, options: LocalOptions, parse: ParseStage, warnings: &mut Vec<String>) -> Result<Job> {
    survey(spec, options, parse, warnings).map_err(|error| Refusal::Configuration.because(error))
}

fn survey(mut spec: JobSpec, mut options: LocalOptions, parse: ParseStage, warnings: &mut Vec<String>) -> Result<Job> {
    let at_submission = |error| Refusal::Submission.because(error);
    let paths = &options.paths;
    check_counts(&spec.properties)?;
    spec.properties.check(warnings)?;
    let ship = |spec: &JobSpec, warnings: &mut Vec<String>| {
        Shipment::new(&spec.shipped, &spec.properties, paths, warnings).map_err(|error| Refusal::Usage.because(error))
    };
    let mut shipment = ship(&spec, warnings)?;
    let programs = programs::find_all(&spec, &shipment, paths)?;
    let tools = programs.iter().filter_map(|found| Some((found.role, found.tool?)));
    let stages = stages::parse_all(&spec, tools, parse)?;
    if stages::ship_lookups(&mut spec, &stages)? {
        shipment = ship(&spec, &mut Vec::new())?;
    }
    // Only a task has the shipped files in its folder.
    let is_found_in_task = |file: &Path| shipment.source_of(file).is_some_and(|it| it != paths.working.join(file));
    if stages.iter().flat_map(|(_, stage)| stage.lookup_files()).any(is_found_in_task) {
        options.fusion = Fusion::AlwaysChildren;
    }
    let plan = plan(spec, stages)?;

    let words = plan.spec.input_words()?;
    let patterns = words.iter().flat_map(|word| input::patterns(word, paths)).collect_vec();
    let list = |input: &InputFormat| Listing::new(&patterns, input, &plan.properties, paths).map_err(at_submission);
    let mut input = InputFormat::new(&plan.spec, &plan.properties)?;
    input.learn_kinds(list).map_err(at_submission)?;
    let scratch = Runtime::scratch_space(&plan.properties, &options)?;
    let needed = shipment.items.iter().map(|item| item.source.clone()).collect_vec();
    let find_splits = |input: &InputFormat, destination: &Destination| {
        if let Some(cache) = plan.spec.extras.cache.as_ref().filter(|it| destination.path_within(&it.folder).is_some())
        {
            let problem = format!("--cache {} lies in the job's output; name another folder", cache.folder.display());
            return Err(Refusal::Usage.because(Error::Usage(problem)));
        }
        splits(list(input)?, input, destination, &needed, &scratch).map_err(at_submission)
    };
    let survey = Survey { programs, input, input_patterns: &patterns, find_splits: &find_splits };
    let plan = LocalPlan::new(&plan, survey, &options, warnings)?;

    let environment = Environment::new(&plan.spec.variables, &plan.properties, warnings)?;
    Ok(Job { id: JobId::fresh(), plan, runtime: Runtime { shipment, environment, scratch, options } })
}

/// The destination is checked first, so that a job which cannot write does not use up its standard input.
fn splits(
    listing: Listing,
    input: &InputFormat,
    destination: &Destination,
    shipped: &[PathBuf],
    scratch: &Scratch,
) -> Result<Vec<Split>> {
    let read = listing.matches.iter().chain(&listing.files);
    destination.check(read.chain(shipped).map(PathBuf::as_path))?;
    let files = listing.inspect(scratch)?;
    input.splits(&files)
}

/// Plans `spec` for a cluster, with the stages that it names added to its shipped files.
pub fn cluster_plan(spec: JobSpec, parse: ParseStage, warnings: &mut Vec<String>) -> Result<Plan> {
    check_counts(&spec.properties)?;
    check_extras_for_cluster(&spec)?;
    let mut spec = ship_stages(spec, warnings).map_err(|error| Refusal::Usage.because(error))?;
    let tools = Role::ALL.into_iter().filter_map(|role| Some((role, stages::shipped_tool(&spec, role)?)));
    let stages = stages::parse_all(&spec, tools, parse)?;
    stages::ship_lookups(&mut spec, &stages)?;
    plan(spec, stages)
}
