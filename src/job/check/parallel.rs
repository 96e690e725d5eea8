//! Tests the claim of `--parallel-reduce`: that a reducer writes for consecutive ranges of groups, one after
//! another, what it writes for all of them at once.

use std::sync::Arc;

use fastrand::Rng;
use itertools::{EitherOrBoth, Itertools};

use super::compare::{Likeness, Tolerance, compare};
use super::trial::{MapTask, Passes, Variation};
use super::{PARTS, cut};
use crate::error::{Result, quoted};
use crate::job::Job;
use crate::job::plan::{LocalPlan, ReduceStrategy, Sorting};
use crate::record::{Record, Records};

const REMEDY: &str = "remedy: let the reducer carry nothing from one group to the next and write nothing of its own at \
                      its start or end, or leave out --parallel-reduce";

/// Why `job` must not run copies of its reducer, if it is to. `mapped` is the map output of `task` and its fellows.
pub fn obstacle(job: &Job, task: &MapTask, mapped: &Records, rng: &mut Rng) -> Result<Option<String>> {
    let (ReduceStrategy::Parallel(_), Some(sorting)) = (&job.plan.reduce, &job.plan.sorting) else { return Ok(None) };
    // With one partition, even a small sample has many groups in it.
    let job = Job { plan: LocalPlan { reducers: 1, ..job.plan.clone() }, ..job.clone() };
    let reduce = |groups: &[&[Record]]| {
        let task = MapTask { records: Arc::new(groups.concat().into_iter().collect()), ..task.clone() };
        Variation { tasks: vec![task], mapped: true, passes: Passes::None }.run(&job).map(|outcome| outcome.output)
    };
    let sorted = sorted(mapped, sorting);
    let grouping = sorting.partitioning.partitioner();
    let groups = sorted.chunk_by(|a, b| grouping.hash(a.key) == grouping.hash(b.key)).collect_vec();
    let (Ok(whole), Ok(again)) = (reduce(&groups)?, reduce(&groups)?) else { return Ok(None) };
    let keeps_its_order = whole.iter().eq(again.iter());

    for parts in [2, PARTS, 4 * PARTS] {
        let ranges = cut(groups.len(), parts, rng);
        let copies = ranges.len();
        let mut joined = Records::default();
        for range in ranges {
            match reduce(&groups[range])? {
                Ok(output) => output.iter().for_each(|record| joined.push(record)),
                Err(failure) => {
                    let failure = failure.replace('\n', "\n  ");
                    return Ok(Some(format!(
                        "under --parallel-reduce, the reducer crashes on a range of the groups: {failure}\n  {REMEDY}"
                    )));
                }
            }
        }
        let difference = match compare(&whole, &joined, Tolerance::Rounding) {
            Likeness::Different(difference) => Some(("answer", difference.expected, difference.found)),
            Likeness::Same if keeps_its_order => first_displaced(&whole, &joined),
            Likeness::Same | Likeness::Close => None,
        };
        if let Some((aspect, expected, found)) = difference {
            let shown = |line: Option<Vec<u8>>| line.map_or("(no such record)".to_owned(), |line| quoted(&line));
            return Ok(Some(format!(
                "--parallel-reduce changes the {aspect}, since the reducer does not treat each group by itself\n  \
                 the first differing record:\n    from one reducer: {}\n    from {copies} copies: {}\n  {REMEDY}",
                shown(expected),
                shown(found)
            )));
        }
    }
    Ok(None)
}

fn sorted<'a>(records: &'a Records, sorting: &Sorting) -> Vec<Record<'a>> {
    let order = sorting.ordering.order();
    let sort_key = |record: &Record| {
        let mut sort_key = Vec::new();
        match &order {
            Some(order) => order.encode(record.key, &mut sort_key),
            None => sort_key.extend_from_slice(record.key),
        }
        sort_key
    };
    records.iter().sorted_by_cached_key(sort_key).collect()
}

/// What differs, and the line that each side has there.
type Discrepancy = (&'static str, Option<Vec<u8>>, Option<Vec<u8>>);

fn first_displaced(expected: &Records, found: &Records) -> Option<Discrepancy> {
    let line =
        |Record { key, value }: Record| if value.is_empty() { key.to_vec() } else { [key, b"\t", value].concat() };
    let pair =
        expected.iter().zip_longest(found.iter()).find(|pair| !matches!(pair, EitherOrBoth::Both(a, b) if a == b))?;
    let (expected, found) = pair.map_any(line, line).left_and_right();
    Some(("order of the output", expected, found))
}
