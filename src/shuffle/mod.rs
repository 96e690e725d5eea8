//! Sorts more records than fit in memory, by partition and key, keeping ties in input order.
//!
//! ```text
//! records -> sort buffer -> runs in memory -> spillN.out (+ combiner) -> merge -> records
//!            (buffer.rs)    (run.rs, page.rs)  (spill.rs, copy.rs)        (window.rs, key_range.rs, merge.rs)
//! ```
//!
//! Two front ends decide when to spill: [`Shuffle::sort`] by the memory budget, on all cores, and
//! [`Shuffle::collect`] by Hadoop's accounting, which a combiner can see. Everything here compares
//! plain bytes (`kernel.rs`); another order is encoded into a sort key on the way in (`wrap.rs`).
//! Records that repeat are sorted once, with their count (`repeats.rs`).

mod buffer;
mod collect;
mod copy;
mod entry;
mod frame;
mod kernel;
mod key_range;
mod merge;
mod page;
mod radix;
pub mod ranges;
mod read_ahead;
mod repeats;
mod run;
mod sort;
mod sorter;
mod spill;
mod stored;
#[cfg(test)]
mod tests;
mod window;
mod wrap;

use std::sync::{Arc, Mutex};
use std::thread;

pub use collect::{METADATA, Size, SpillRule, Timing};
pub use merge::Merge;
pub use sort::{Front, TieOrder};
pub use sorter::Sorter;

use self::window::Windows;
use self::wrap::Packing;
use crate::io::scratch::Scratch;
use crate::key::{HashPartitioner, Order, Partitioner};
use crate::os::lock;
use crate::record::large::{Gate, LARGE_FOR_A_TASK};
use crate::record::text::KeyCut;
use crate::record::{Context, Stage};
use run::{Run, segments_of};

/// With less than this, the buffers that each thread has whatever the budget would exceed it.
const MEMORY_FOR_A_THREAD: usize = 48 << 20;
/// From this size on, what the system spends on removing runs is worth a thread.
const REMOVED_BY_A_THREAD: u64 = 4 << 20;

/// How records are to be sorted, and with what means.
#[derive(Clone, Debug)]
pub struct Shuffle {
    /// `None` is the order of the keys' bytes.
    pub order: Option<Arc<dyn Order>>,
    pub partitioner: Arc<dyn Partitioner>,
    pub partitions: u32,
    pub memory: usize,
    pub threads: usize,
    /// The most runs to merge at once, where the user has said so; at least two.
    pub merge_factor: Option<usize>,
    pub scratch: Scratch,
    pub context: Context,
}

impl Shuffle {
    /// Byte order and one partition. A small budget has room for fewer `threads`.
    pub fn new(memory: usize, threads: usize, scratch: Scratch, context: &Context) -> Self {
        let threads = threads.min((memory / MEMORY_FOR_A_THREAD).max(2));
        let (partitioner, context) = (Arc::new(HashPartitioner), context.clone());
        Self { order: None, partitioner, partitions: 1, memory, threads, merge_factor: None, scratch, context }
    }
}

/// A stage that may shrink one partition's sorted records on their way to disk.
#[derive(Clone)]
pub struct Combiner<'a> {
    pub stage: &'a dyn Stage,
    /// Set where the combiner's output is cut at fewer fields than the map's was. It is then
    /// ordered by the key that this cut finds in its line, which keeps the map's groups together.
    pub map_cut: Option<KeyCut>,
}

/// Sorted runs in input order, ready to be merged one partition at a time.
pub struct Sorted {
    runs: Vec<Run>,
    /// Whether records carry a sort key of their own; see `wrap.rs`.
    packing: Packing,
    disordered: bool,
    shuffle: Shuffle,
    /// Where there are large records, partitions are merged one at a time.
    large_records: Option<Gate>,
}

impl Shuffle {
    /// How its records are stored, unless a combiner has displaced some.
    fn packing(&self) -> Packing {
        Packing::wrapped_if(self.order.is_some())
    }
}

impl Sorted {
    fn new(runs: Vec<Run>, packing: Packing, disordered: bool, shuffle: &Shuffle) -> Self {
        let large_records = runs.iter().any(|run| run.largest_page > LARGE_FOR_A_TASK).then(Gate::new);
        Self { runs, packing, disordered, shuffle: shuffle.clone(), large_records }
    }

    /// The records of one partition, in order. They can be read any number of times.
    pub fn partition(&self, partition: u32) -> Merge<'_> {
        Merge::of_runs(&self.runs, partition, self.packing, &self.shuffle).behind(self.large_records.as_ref())
    }

    /// The records of a sort with one partition, to be read once. Their memory is freed on the way, and so serves the
    /// file that they are written to.
    pub fn spend(&mut self) -> Merge<'_> {
        assert_eq!(self.shuffle.partitions, 1);
        Merge::new(Windows::spending(&mut self.runs, &self.shuffle), self.packing, &self.shuffle)
    }

    pub fn records(&self, partition: u32) -> u64 {
        segments_of(&self.runs, partition).map(|segment| segment.records).sum()
    }

    /// Whether a combiner wrote its records out of order. They stay as it wrote them.
    pub fn was_disordered(&self) -> bool {
        self.disordered
    }
}

impl Drop for Sorted {
    /// To remove large runs takes up to a tenth of the time of the sort that wrote them, so threads share that too.
    fn drop(&mut self) {
        let shares = (self.runs.iter().map(Run::size).sum::<u64>() / REMOVED_BY_A_THREAD) as usize;
        let threads = shares.min(self.runs.len()).min(self.shuffle.threads);
        let runs = Mutex::new(&mut self.runs);
        let remove = || std::iter::from_fn(|| lock(&runs).pop()).for_each(drop);
        thread::scope(|scope| {
            (1..threads).for_each(|_| drop(scope.spawn(remove)));
            remove();
        });
    }
}
