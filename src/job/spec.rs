//! A job as its user has put it, before anything about it is checked against this machine.

use std::path::PathBuf;

use itertools::Itertools;

use super::Refusal;
use super::survey::ShipOption;
use crate::error::{Error, Result};
use crate::hadoop::library::Class;
use crate::hadoop::settings::{INPUTS, REDUCERS};
use crate::hadoop::{Paths, Properties, Role, Settings};

/// What `mapred streaming` would be told.
#[derive(Clone, Debug, Default)]
pub struct JobSpec {
    /// From `-conf`, `-D`, `-jobconf` and the options that stand for a property.
    pub properties: Properties,
    /// The words of `-input`, unexpanded.
    pub inputs: Vec<String>,
    pub output: String,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    pub input_format: Option<String>,
    /// The class of `-inputreader`, whose settings are among the properties.
    pub input_reader: Option<String>,
    pub output_format: Option<String>,
    pub lazy_output: bool,
    pub shipped: Vec<(ShipOption, String)>,
    /// From `-cmdenv`.
    pub variables: Vec<(String, String)>,
    pub overwrite: bool,
    /// Where the stages for a cluster's nodes are, if not beside this program.
    pub stage_folder: Option<PathBuf>,
    /// What `mapred streaming` would not accept in the way that the command line was written.
    pub liberties: Vec<String>,
    pub extras: Extras,
}

/// What is asked of a job beyond what Hadoop can do.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub cache: Option<CacheSpec>,
    /// The user's claim that the reducer treats each group by itself, so that copies of it may share a partition.
    pub parallel_reduce: bool,
    /// Whether the parts are to be one sorted list together.
    pub total_order: bool,
    pub show_stderr: bool,
    pub report: Option<PathBuf>,
}

/// Where the output of map tasks is kept from job to job.
#[derive(Clone, Debug)]
pub struct CacheSpec {
    pub folder: PathBuf,
    /// The most bytes that its entries may take.
    pub size: u64,
}

/// What a `-mapper`, `-combiner` or `-reducer` stands for.
pub enum StepSpec {
    Class(Class),
    Command(String),
}

impl JobSpec {
    /// What the job names for `role`, whether or not it will run.
    pub fn step(&self, role: Role) -> Option<StepSpec> {
        let stated = match role {
            Role::Combiner if self.aggregates() => return Some(StepSpec::Class(Class::AggregateCombiner)),
            Role::Reducer if self.aggregates() => return Some(StepSpec::Class(Class::AggregateReducer)),
            Role::Mapper => &self.mapper,
            Role::Combiner => &self.combiner,
            Role::Reducer => &self.reducer,
        };
        let name = stated.clone().or_else(|| self.properties.word(&format!("mapred.{}.class", role.name())))?;
        Some(Class::named(&name).map_or(StepSpec::Command(name), StepSpec::Class))
    }

    /// The command that will run in `role`, if any.
    pub fn command(&self, role: Role) -> Option<String> {
        match self.step(role)? {
            StepSpec::Command(command) if role == Role::Mapper || self.has_reducers() => Some(command),
            _ => None,
        }
    }

    pub fn has_reducers(&self) -> bool {
        !matches!(self.properties.integer(REDUCERS), Ok(Some(0)))
    }

    pub fn aggregates(&self) -> bool {
        self.reducer.as_ref().is_some_and(|reducer| reducer.eq_ignore_ascii_case("aggregate"))
    }

    /// The words that name the input, expanded. Each may list several paths or globs.
    pub fn input_words(&self) -> Result<Vec<String>> {
        let stated = self.inputs.iter().map(|word| self.properties.expand(word));
        self.properties.get(INPUTS).map(Ok).into_iter().chain(stated).try_collect()
    }
}

/// How a job is to use this machine.
#[derive(Clone, Debug)]
pub struct LocalOptions {
    pub paths: Paths,
    pub slots: Option<usize>,
    pub memory: Option<usize>,
    /// The longest record of the input, or of a command's output.
    pub max_record: usize,
    /// Decides the slots, unless they are stated.
    pub jobserver: Option<jobserver::Client>,
    pub scratch_folders: Vec<PathBuf>,
    pub keep_scratch: bool,
    pub fusion: Fusion,
}

/// Where this toolkit's stages run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusion {
    InProcessIfPossible,
    AlwaysChildren,
}

/// Finds a format among the `known` ones, named bare or in any of Hadoop's packages. The first is the default.
pub fn format_class(option: &str, class: Option<&str>, known: &[&'static str]) -> Result<&'static str> {
    let Some(class) = class else { return Ok(known[0]) };
    let bare = if class.starts_with("org.apache.hadoop.") { class.rsplit('.').next().unwrap_or(class) } else { class };
    known.iter().copied().find(|name| *name == bare).ok_or_else(|| {
        let problem =
            format!("{option} {class} is a Java class that mr-run does not have; it has {}", known.join(", "));
        Refusal::Usage.because(Error::Usage(problem))
    })
}
