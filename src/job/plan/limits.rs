//! How many tasks run at once, in how much memory, and how much failure a job bears.

use std::time::Duration;

use crate::child::PIPE_CAPACITY;
use crate::error::Result;
use crate::hadoop::{Properties, Settings, Side};
use crate::job::input::MOST_TASKS;
use crate::job::{LocalOptions, Refusal};
use crate::os::limits;

/// A sort buffer shrinks to this size to make room for more slots. Below it, the extra spills cost more than they gain.
const LEAST_BUFFER: usize = 16 << 20;
/// The pipes of a mapper and a combiner, with the files that they read and write.
const DESCRIPTORS_OF_TASK: usize = 20;
/// A task, the three threads for each of its two children, and those children.
const THREADS_OF_TASK: usize = 10;

/// The greatest sensible values of the properties that are counts. A greater one is a slip, which would
/// otherwise show only as a job that fills the memory or never ends.
const GREATEST_COUNTS: [(&str, i64); 12] = [
    ("stream.num.map.output.key.fields", 1 << 16),
    ("stream.num.reduce.output.key.fields", 1 << 16),
    ("num.key.fields.for.partition", 1 << 16),
    ("mapreduce.job.maps", MOST_TASKS as i64),
    ("mapreduce.job.reduces", MOST_TASKS as i64),
    ("mapreduce.task.io.sort.factor", MOST_TASKS as i64),
    ("mapreduce.map.maxattempts", 1000),
    ("mapreduce.reduce.maxattempts", 1000),
    // Hadoop reads the rest as Java's `int`.
    ("mapreduce.input.lineinputformat.linespermap", i32::MAX as i64),
    ("io.seqfile.compress.blocksize", i32::MAX as i64),
    ("stream.recordreader.maxrec", i32::MAX as i64),
    ("stream.recordreader.lookahead", i32::MAX as i64),
];

/// Refuses an absurd count. Call this before anything is sized by a property.
pub fn check_counts(properties: &Properties) -> Result<()> {
    for (name, greatest) in GREATEST_COUNTS {
        let overflows = |_| properties.word(name).is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
        if properties.integer(name).map_or_else(overflows, |count| count > Some(greatest)) {
            return Err(
                Refusal::Configuration.because(properties.invalid(name, &format!("must be at most {greatest}")))
            );
        }
    }
    Ok(())
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// The most tasks at once.
    pub slots: usize,
    /// The budget that they share.
    pub memory: usize,
    /// Each task after the first needs one of its tokens.
    pub jobserver: Option<jobserver::Client>,
    pub timeout: Option<Duration>,
    pub max_counters: usize,
    /// What each pipe to or from a command holds.
    pub pipe_capacity: usize,
    pub map: SideLimits,
    pub reduce: SideLimits,
}

#[derive(Clone, Copy, Debug)]
pub struct SideLimits {
    pub running: usize,
    pub attempts: usize,
    pub failures_percent: usize,
}

impl Limits {
    pub fn new(properties: &Properties, options: &LocalOptions) -> Result<Self> {
        let of_side = |side: Side| -> Result<_> {
            let running = properties.positive(&format!("mapreduce.job.running.{}.limit", side.name()))?;
            Ok(SideLimits {
                running: running.map_or(usize::MAX, |limit| limit as usize),
                attempts: properties.positive(&side.property("maxattempts"))?.unwrap_or(1) as usize,
                failures_percent: properties.number_in(&side.property("failures.maxpercent"), 0..=100)?,
            })
        };
        let jobserver = options.jobserver.clone().filter(|_| options.slots.is_none());
        let wanted = options.slots.unwrap_or(if jobserver.is_some() { usize::MAX } else { limits::cores() });
        let by_descriptors = limits::descriptors().min(1 << 16) / DESCRIPTORS_OF_TASK;
        let by_processes = limits::processes() / THREADS_OF_TASK;
        Ok(Self {
            slots: limits::threads(wanted.min(by_descriptors).min(by_processes)),
            memory: options.memory.unwrap_or_else(|| limits::memory() / 4),
            jobserver,
            timeout: properties.positive("mapreduce.task.timeout")?.map(Duration::from_millis),
            max_counters: properties.number_in("mapreduce.job.counters.max", 0..=usize::MAX)?,
            pipe_capacity: PIPE_CAPACITY,
            map: of_side(Side::Map)?,
            reduce: of_side(Side::Reduce)?,
        })
    }

    pub fn of(&self, side: Side) -> SideLimits {
        match side {
            Side::Map => self.map,
            Side::Reduce => self.reduce,
        }
    }

    /// The cores that are ours without asking `make`.
    pub fn sure_cores(&self) -> usize {
        if self.jobserver.is_some() { 1 } else { self.slots.min(limits::cores()) }
    }

    /// The size, up to `most`, that gives each task a sort buffer within the budget. This is for jobs whose
    /// result does not depend on where the buffer spills.
    pub fn free_buffer(&self, most: usize) -> usize {
        let tasks = if self.jobserver.is_some() { self.slots.min(limits::cores()) } else { self.slots };
        (self.memory / tasks).max(LEAST_BUFFER.min(self.memory)).clamp(1 << 20, most)
    }

    /// Lowers the slots until the budget has a sort buffer for each.
    pub fn fit(&mut self, buffer: usize) {
        self.slots = self.slots.min(self.memory / buffer).max(1);
    }
}
