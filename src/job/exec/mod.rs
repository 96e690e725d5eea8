//! Runs a [`LocalPlan`] on this machine.
//!
//! ```text
//! tracker: map attempts -> Sorted -> reduce attempts -> commit
//!    `-> events
//! ```

mod attempt;
mod cache;
mod commit;
pub mod convert;
mod crash;
pub mod event;
mod folder;
mod hot_keys;
mod in_process;
mod record_file;
mod reduce;
mod scripts;
mod slots;
mod tracker;

use std::path::PathBuf;

pub use commit::Destination;
use itertools::Itertools;
pub use tracker::run;

use super::LocalOptions;
use super::plan::{LocalPlan, Sorting};
use super::survey::Shipment;
use crate::error::{About, Result};
use crate::hadoop::environment::Environment;
use crate::hadoop::{AttemptId, JobId, Properties, Role, Settings};
use crate::io::scratch::{Leftovers, Scratch};
use crate::os::folder::temporary;
use crate::record::{Context, Stage};
use crate::shuffle::Shuffle;

/// A plan, with all that it needs in order to run.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub plan: LocalPlan,
    pub runtime: Runtime,
}

/// What this machine gives a job's tasks.
#[derive(Clone, Debug)]
pub struct Runtime {
    pub shipment: Shipment,
    pub environment: Environment,
    pub scratch: Scratch,
    pub options: LocalOptions,
}

/// Stands around the steps of a job that stream their records, to watch them or to change what they are given.
pub trait Interposer: Sync {
    fn around<'s>(&'s self, attempt: &AttemptId, role: Role, stage: Box<dyn Stage + 's>) -> Box<dyn Stage + 's>;
}

impl Runtime {
    pub(super) fn scratch_space(properties: &Properties, options: &LocalOptions) -> Result<Scratch> {
        let mut folders = options.scratch_folders.clone();
        if folders.is_empty() {
            // A cluster's settings may well name folders that only its nodes have.
            let listed = properties.get("mapreduce.cluster.local.dir").unwrap_or_default();
            folders
                .extend(listed.split(',').map(|folder| PathBuf::from(folder.trim())).filter(|folder| folder.is_dir()));
        }
        if folders.is_empty() {
            folders.push(temporary());
        }
        // Children run in folders of their own, where a relative path would lead astray.
        let folders = folders.iter().map(|folder| std::path::absolute(folder).about(folder.display())).try_collect()?;
        Ok(Scratch::new(folders, if options.keep_scratch { Leftovers::Keep } else { Leftovers::Remove }))
    }
}

impl Job {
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
            partitions: sorting.partitions(self.plan.reducers),
            merge_factor: sorting.merge_factor,
            ..Shuffle::new(memory, threads, scratch.clone(), context)
        }
    }
}
