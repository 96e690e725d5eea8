//! Our four stages: what each command line asks for, and the work that follows from it.
//!
//! ```text
//! command line -> StageSpec -> bind to a task, or to none -> BoundStage -> run as a program, or within mr-run
//! ```

mod combine;
mod identity;
mod input;
mod map;
mod options;
mod progress;
pub mod query;
mod records;
mod reduce;
pub mod sort;

use std::path::Path;
use std::sync::Arc;

pub use combine::AggregateSpec;
pub use identity::Tool;
pub use input::EMPTY_RECORDS;
pub use map::MapSpec;
pub use options::StageOptions;
pub use reduce::ReduceSpec;

use self::query::QuerySpec;
use crate::aggregate::{Aggregation, Reduction};
use crate::error::{Error, Result};
use crate::hadoop::Task;
use crate::map::Mapper;
use crate::record::text::KeyCut;

/// A parsed command line of `mr-map`, `mr-combine` or `mr-reduce`: the stages that a job can run in-process.
#[derive(Debug)]
pub struct StageSpec {
    pub options: StageOptions,
    pub work: WorkSpec,
}

#[derive(Debug)]
pub enum WorkSpec {
    Map(MapSpec),
    Combine(AggregateSpec),
    Reduce(ReduceSpec),
    /// `mr-combine` or `mr-reduce` on a table.
    Query(Box<QuerySpec>),
}

/// Where a stage runs.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    Shell,
    Task(&'a Task, Feed),
}

/// What a stage within a task can take for granted about its standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// Nothing: the stage is part of a script, reads files too, or comes after another program as the combiner.
    Unknown,
    /// It is all that the stage reads, and holds the shuffle's records in the job's order.
    Shuffle,
}

impl<'a> Place<'a> {
    pub fn task(self) -> Option<&'a Task> {
        match self {
            Self::Shell => None,
            Self::Task(task, _) => Some(task),
        }
    }
}

/// A stage with all its defaults filled in and checked.
#[derive(Clone, Debug)]
pub struct BoundStage {
    pub options: StageOptions,
    /// Where the key ends in the lines that `mr-map` writes, or that the others read.
    pub cut: KeyCut,
    pub operator: Operator,
}

/// What a stage does to records, apart from reading and writing them.
#[derive(Clone, Debug)]
pub enum Operator {
    Map(Arc<Mapper>),
    Combine(Aggregation),
    Reduce(Reduction),
}

impl StageSpec {
    /// Fails where the settings of a task would silently change the result.
    pub fn bind(self, place: Place) -> Result<BoundStage> {
        let (cut, operator) = match self.work {
            WorkSpec::Map(spec) => spec.bind(&self.options, place.task())?,
            WorkSpec::Combine(spec) => spec.bind_combiner(&self.options, place.task())?,
            WorkSpec::Reduce(spec) => spec.bind(&self.options, place)?,
            WorkSpec::Query(_) => {
                let remedy = "`mr-reduce … --explain` prints the job that gives the same rows";
                return Err(Error::Usage(format!("a job's records have no named columns; {remedy}")));
            }
        };
        Ok(BoundStage { options: self.options, cut, operator })
    }

    /// The files of a mapper's lookups, which a job has to ship to its tasks.
    pub fn lookup_files(&self) -> impl Iterator<Item = &Path> {
        let selections = if let WorkSpec::Map(spec) = &self.work { &spec.selections[..1] } else { &[] };
        selections.iter().flat_map(|selection| selection.lookups()).map(|lookup| lookup.path.as_path())
    }

    /// Runs the stage as this process.
    pub fn run(self) -> Result<()> {
        let task = Task::current();
        if let WorkSpec::Query(query) = self.work {
            return query.run(&self.options, task.as_ref());
        }
        let place = task.as_ref().map_or(Place::Shell, |task| Place::Task(task, identity::feed(task, &self.options)));
        let stage = self.bind(place)?;
        match &stage.operator {
            Operator::Map(mapper) => map::run(&stage, mapper, task.as_ref()),
            Operator::Combine(aggregation) => combine::run(&stage, aggregation, task.as_ref()),
            Operator::Reduce(reduction) => reduce::run(&stage, reduction, task.as_ref()),
        }
    }
}

impl Operator {
    pub fn mapper(&self) -> Option<&Mapper> {
        if let Self::Map(mapper) = self { Some(mapper) } else { None }
    }

    pub fn aggregation(&self) -> Option<&Aggregation> {
        match self {
            Self::Map(_) => None,
            Self::Combine(aggregation) | Self::Reduce(Reduction { aggregation, .. }) => Some(aggregation),
        }
    }
}
