//! `--cache`: keeps the output of each finished map task, under a fingerprint of all that the task was given.
//!
//! An entry is one file that appears by a rename and never changes. Jobs that share the folder therefore need no lock.

mod entry;
mod fingerprint;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use fingerprint::{Fingerprint, MapSide};
use itertools::Itertools;

use super::Job;
use super::attempt::Attempt;
use crate::error::{About, Result};
use crate::io::publish::DraftFile;
use crate::job::CacheSpec;
use crate::job::input::Split;
use crate::job::survey::ShippedCopies;
use crate::os::lock;
use crate::shuffle::Sorted;

/// Names that start with an underscore are never a job's input.
const ENTRY_PREFIX: &str = "_map-";

pub struct Cache<'a> {
    spec: &'a CacheSpec,
    map_side: MapSide,
    /// The size of the entries, without those that other jobs have added since the folder was last listed.
    size: Mutex<u64>,
    /// Why an output could not be kept, which is no reason to fail the job.
    problem: OnceLock<String>,
}

/// The sorted records of a map task. That of a map-only job has none.
type MapOutput = Option<Sorted>;

impl<'a> Cache<'a> {
    pub fn open(spec: &'a CacheSpec, job: &Job, shipped: &ShippedCopies) -> Result<Self> {
        fs::create_dir_all(&spec.folder).about(format_args!("--cache {}", spec.folder.display()))?;
        let size = Mutex::new(trim(&spec.folder, spec.size, spec.size));
        Ok(Self { spec, map_side: MapSide::of(job, shipped)?, size, problem: OnceLock::new() })
    }

    /// Gives `attempt` the kept output for `split` if there is one, and otherwise keeps what `map` makes.
    pub fn serve(
        &self,
        attempt: &Attempt,
        split: &Split,
        map: impl FnOnce() -> Result<MapOutput>,
    ) -> Result<MapOutput> {
        // The task itself says best what is wrong with an input that cannot be read.
        let Ok(fingerprint) = self.map_side.with_split(attempt, split) else { return map() };
        let path = self.spec.folder.join(format!("{ENTRY_PREFIX}{fingerprint:032x}"));
        if let Ok(file) = File::open(&path)
            && let Some(output) = entry::restore(&file, fingerprint, attempt)?
        {
            // The entries that were used longest ago are removed first.
            let _ = file.set_modified(SystemTime::now());
            return Ok(output);
        }
        let output = map()?;
        // A log may have grown while it was mapped, and then the output is not that of the fingerprint.
        let is_unchanged = self.map_side.with_split(attempt, split).is_ok_and(|again| again == fingerprint);
        if is_unchanged && let Err(error) = self.keep(&path, fingerprint, attempt, output.as_ref()) {
            let folder = self.spec.folder.display();
            self.problem.get_or_init(|| format!("a map task's output is not kept in {folder}: {error}"));
        }
        Ok(output)
    }

    fn keep(
        &self,
        path: &Path,
        fingerprint: Fingerprint,
        attempt: &Attempt,
        sorted: Option<&Sorted>,
    ) -> std::io::Result<()> {
        let (draft, file) = DraftFile::create(path)?;
        let length = entry::write(file, fingerprint, attempt, sorted, self.spec.size)?;
        let mut size = lock(&self.size);
        if *size + length > self.spec.size {
            // Some room to spare saves listing the folder for each new entry.
            let room = self.spec.size - length;
            *size = trim(&self.spec.folder, room, room / 10 * 9);
        }
        *size += length;
        draft.publish()
    }

    /// Ends the use of the cache, and returns a warning if some output could not be kept.
    pub fn close(&self) -> Option<&str> {
        trim(&self.spec.folder, self.spec.size, self.spec.size);
        self.problem.get().map(String::as_str)
    }
}

/// If the entries in `folder` take more than `limit`, removes the oldest until they take at most `goal`.
/// Returns what they take then. No other file is touched.
fn trim(folder: &Path, limit: u64, goal: u64) -> u64 {
    let describe = |found: fs::DirEntry| -> Option<(SystemTime, u64, PathBuf)> {
        let name = found.file_name();
        let digits = name.to_str()?.strip_prefix(ENTRY_PREFIX)?;
        let is_entry = digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let metadata = found.metadata().ok().filter(|_| is_entry)?;
        Some((metadata.modified().ok()?, metadata.len(), found.path()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect_vec();
    let mut size = entries.iter().map(|(_, length, _)| length).sum();
    if size > limit {
        for (_, length, path) in entries.into_iter().sorted() {
            if size > goal {
                // Another job may have removed it already.
                let _ = fs::remove_file(path);
                size -= length;
            }
        }
    }
    size
}
