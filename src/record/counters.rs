//! Hadoop's counters.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::tallies::Tallies;
use crate::os::lock;

pub const FRAMEWORK_GROUP: &str = "Map-Reduce Framework";
/// The group of the counters that only this toolkit has.
pub const OWN_GROUP: &str = "mrtools";

/// The counters that the engine keeps itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    MapInputRecords,
    MapOutputRecords,
    MapOutputBytes,
    CombineInputRecords,
    CombineOutputRecords,
    ReduceInputGroups,
    ReduceInputRecords,
    ReduceOutputRecords,
    SpilledRecords,
    BadRecordsSkipped,
    BytesRead,
    BytesWritten,
}

impl Counter {
    /// Each counter with its group and name, in the order in which Hadoop prints them.
    pub const ALL: [(Self, &str, &str); 12] = [
        (Self::MapInputRecords, FRAMEWORK_GROUP, "Map input records"),
        (Self::MapOutputRecords, FRAMEWORK_GROUP, "Map output records"),
        (Self::MapOutputBytes, FRAMEWORK_GROUP, "Map output bytes"),
        (Self::CombineInputRecords, FRAMEWORK_GROUP, "Combine input records"),
        (Self::CombineOutputRecords, FRAMEWORK_GROUP, "Combine output records"),
        (Self::ReduceInputGroups, FRAMEWORK_GROUP, "Reduce input groups"),
        (Self::ReduceInputRecords, FRAMEWORK_GROUP, "Reduce input records"),
        (Self::ReduceOutputRecords, FRAMEWORK_GROUP, "Reduce output records"),
        (Self::SpilledRecords, FRAMEWORK_GROUP, "Spilled Records"),
        (Self::BadRecordsSkipped, OWN_GROUP, "Bad records skipped"),
        // The spaces at the ends of these two groups are Hadoop's.
        (Self::BytesRead, "File Input Format Counters ", "Bytes Read"),
        (Self::BytesWritten, "File Output Format Counters ", "Bytes Written"),
    ];
}

#[derive(Debug, Default)]
pub struct Counters {
    fixed: Tallies<{ Counter::ALL.len() }>,
    named: Mutex<BTreeMap<(String, String), i64>>,
}

impl Counters {
    pub fn add(&self, counter: Counter, amount: u64) {
        self.fixed.add(counter as usize, amount);
    }

    pub fn get(&self, counter: Counter) -> u64 {
        self.fixed.get(counter as usize)
    }

    /// Adds to a counter of any group and name, and returns how many of those there are now.
    pub fn add_named(&self, group: &str, name: &str, amount: i64) -> usize {
        let mut named = lock(&self.named);
        let total = named.entry((group.to_owned(), name.to_owned())).or_default();
        *total = total.wrapping_add(amount);
        named.len()
    }

    /// The named counters as ((group, name), value), in that order.
    pub fn named(&self) -> BTreeMap<(String, String), i64> {
        lock(&self.named).clone()
    }

    pub fn absorb(&self, other: &Self) {
        for (counter, ..) in Counter::ALL {
            self.add(counter, other.get(counter));
        }
        for ((group, name), amount) in other.named() {
            self.add_named(&group, &name, amount);
        }
    }

    /// (group, name, value) of the named counters, of those in `always`, and of any other above zero.
    pub fn rows(&self, always: &[Counter]) -> Vec<(String, String, i64)> {
        let shown =
            Counter::ALL.into_iter().filter(|&(counter, ..)| always.contains(&counter) || self.get(counter) > 0);
        let fixed = shown.map(|(counter, group, name)| (group.to_owned(), name.to_owned(), self.get(counter) as i64));
        let mut rows: Vec<_> =
            fixed.chain(self.named().into_iter().map(|((group, name), value)| (group, name, value))).collect();
        let rank = |group: &str| match group {
            "File System Counters" => 0,
            "Job Counters " => 1,
            FRAMEWORK_GROUP => 2,
            "File Input Format Counters " => 4,
            "File Output Format Counters " => 5,
            _ => 3,
        };
        rows.sort_by(|a, b| (rank(&a.0), &a.0).cmp(&(rank(&b.0), &b.0)));
        rows
    }

    /// The [`rows`](Self::rows) as the `Counters:` block of Hadoop's log, without a final line end.
    pub fn block(&self, always: &[Counter]) -> String {
        let rows = self.rows(always);
        let mut block = format!("Counters: {}", rows.len());
        for group in rows.chunk_by(|a, b| a.0 == b.0) {
            block += &format!("\n\t{}", group[0].0);
            block.extend(group.iter().map(|(_, name, value)| format!("\n\t\t{name}={value}")));
        }
        block
    }
}
