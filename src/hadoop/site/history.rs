//! What a site remembers of its jobs, for the drivers that ask about them.
//!
//! Each job has a file of JSON in the root. While it runs it also holds a lock, so a job that was killed is seen to be.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::error::{About, Result, tell};
use crate::hadoop::settings::REDUCERS;
use crate::hadoop::{Hdfs, JobId, Properties, Settings};
use crate::io::output::Output;

/// As on Hadoop's history server.
const LONGEST_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);
/// A job that has not started by then has been lost on its way to the background.
const LONGEST_PREPARATION: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Preparing,
    Running,
    Succeeded,
    Failed,
    Killed,
}

impl JobState {
    const ALL: [Self; 5] = [Self::Preparing, Self::Running, Self::Succeeded, Self::Failed, Self::Killed];

    pub fn name(self) -> &'static str {
        ["PREP", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"][self as usize]
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Preparing | Self::Running)
    }
}

#[derive(Clone, Debug)]
pub struct JobStatus {
    pub id: JobId,
    pub name: String,
    pub user: String,
    pub queue: String,
    pub state: JobState,
    /// Why the job failed.
    pub error: String,
    pub process: u32,
    /// In milliseconds since 1970. `ended` is 0 while it is not known.
    pub started: i64,
    pub ended: i64,
    pub maps: u64,
    pub reducers: u64,
    /// Group, name and value, as the job's log shows them.
    pub counters: Vec<(String, String, i64)>,
}

impl JobStatus {
    fn to_json(&self) -> Value {
        json!({
            "id": self.id.to_string(), "name": self.name, "user": self.user, "queue": self.queue,
            "state": self.state.name(), "error": self.error, "process": self.process,
            "started": self.started, "ended": self.ended, "maps": self.maps, "reducers": self.reducers,
            "counters": self.counters,
        })
    }

    fn read(file: &Path) -> Option<Self> {
        let json: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let text = |name: &str| json[name].as_str().map(str::to_owned);
        Some(Self {
            id: JobId::parse(&text("id")?)?,
            name: text("name")?,
            user: text("user")?,
            queue: text("queue")?,
            state: JobState::ALL.into_iter().find(|state| json["state"] == state.name())?,
            error: text("error")?,
            process: json["process"].as_u64()?.try_into().ok()?,
            started: json["started"].as_i64()?,
            ended: json["ended"].as_i64()?,
            maps: json["maps"].as_u64()?,
            reducers: json["reducers"].as_u64()?,
            counters: serde_json::from_value(json["counters"].clone()).ok()?,
        })
    }
}

pub struct History {
    folder: PathBuf,
}

impl History {
    pub fn of(hdfs: &Hdfs) -> Self {
        Self { folder: hdfs.records().join("jobs") }
    }

    pub fn file(&self, id: JobId) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Records a job that has been accepted, and forgets those that ended long ago.
    pub fn submit(&self, id: JobId, properties: &Properties, maps: usize) -> JobRecord {
        for file in self.files().filter(|file| is_older(file, LONGEST_KEPT) && !is_running(file)) {
            let _ = fs::remove_file(file);
        }
        let text = |name| properties.get(name).unwrap_or_default();
        let status = JobStatus {
            id,
            name: text("mapreduce.job.name"),
            user: Hdfs::user(),
            queue: text("mapreduce.job.queuename"),
            state: JobState::Preparing,
            error: String::new(),
            process: std::process::id(),
            started: Timestamp::now().as_millisecond(),
            ended: 0,
            maps: maps as u64,
            reducers: properties.positive(REDUCERS).ok().flatten().unwrap_or(0),
            counters: Vec::new(),
        };
        let record = JobRecord { file: self.file(id), status, lock: None };
        if let Err(error) = fs::create_dir_all(&self.folder).about(self.folder.display()).and_then(|()| record.save()) {
            tell(format_args!("mr-hadoop: warning: mapred job will not know of this job: {error}"));
        }
        record
    }

    pub fn find(&self, id: JobId) -> Option<JobStatus> {
        let file = self.file(id);
        let seen = JobStatus::read(&file)?;
        let is_abandoned = match seen.state {
            JobState::Preparing => is_older(&file, LONGEST_PREPARATION),
            JobState::Running => !is_running(&file),
            _ => false,
        };
        if !is_abandoned {
            return Some(seen);
        }
        // It may have ended in good order since we looked.
        let status = JobStatus::read(&file)?;
        Some(if status.state == seen.state { JobStatus { state: JobState::Killed, ..status } } else { status })
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<JobStatus> {
        let ids = self.files().filter_map(|file| JobId::parse(file.file_name()?.to_str()?.strip_suffix(".json")?));
        ids.filter_map(|id| self.find(id)).sorted_by_key(|job| job.started).collect()
    }
}

fn is_older(file: &Path, age: Duration) -> bool {
    let changed = fs::metadata(file).and_then(|metadata| metadata.modified());
    changed.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

fn lock_file(record: &Path) -> PathBuf {
    record.with_extension("lock")
}

fn is_running(record: &Path) -> bool {
    File::open(lock_file(record)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// A job's own hold on its entry. A job does not fail for want of it; [`History::submit`] has warned.
pub struct JobRecord {
    file: PathBuf,
    status: JobStatus,
    lock: Option<File>,
}

impl JobRecord {
    /// This process runs the job.
    pub fn start(&mut self) {
        self.lock = File::create(lock_file(&self.file)).ok().filter(|file| file.lock().is_ok());
        self.status.state = JobState::Running;
        let _ = self.save();
    }

    pub fn finish<G: AsRef<str>, N: AsRef<str>>(
        mut self,
        outcome: &Result<()>,
        counters: impl IntoIterator<Item = (G, N, i64)>,
    ) {
        // A job that a signal ends has been killed, and has not failed.
        crate::os::cleanup::yield_to_signal();
        let owned = |(group, name, value): (G, N, i64)| (group.as_ref().to_owned(), name.as_ref().to_owned(), value);
        self.status.counters = counters.into_iter().map(owned).collect();
        self.status.state = if outcome.is_ok() { JobState::Succeeded } else { JobState::Failed };
        self.status.error = outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
        self.status.ended = Timestamp::now().as_millisecond();
        let _ = self.save();
        let _ = fs::remove_file(lock_file(&self.file));
    }

    fn save(&self) -> Result<()> {
        let output = Output::replacing(&self.file)?;
        output.write(format!("{}\n", self.status.to_json()).as_bytes())?;
        output.finish()
    }
}
