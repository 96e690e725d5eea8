//! Finds the keys that have the most records, for a report.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::reduce::Shares;
use crate::error::Result;
use crate::record::{Context, visit};

const KEYS_KEPT: usize = 20;
/// A longer key is reported by its start.
const LONGEST_KEY: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct HotKey {
    pub key: String,
    pub reducer: usize,
    /// As they reach the reducer, and so after any combiner.
    pub records: u64,
    pub bytes: u64,
}

/// The hottest keys first. This merges all shares once more, so the counts are exact.
pub fn hot_keys(shares: &Shares, context: &Context) -> Result<Vec<HotKey>> {
    let mut hottest = Vec::new();
    for reducer in (0..shares.loads.len()).filter(|&reducer| shares.loads[reducer] > 0) {
        let (mut key, mut tally) = (Vec::new(), HotKey { reducer, ..HotKey::default() });
        visit(&*shares.records(reducer, context), |_, record| {
            if record.key != key {
                enter(&mut hottest, &key, &tally);
                record.key.clone_into(&mut key);
                (tally.records, tally.bytes) = (0, 0);
            }
            tally.records += 1;
            tally.bytes += (record.key.len() + record.value.len()) as u64;
            ControlFlow::<()>::Continue(())
        })?;
        enter(&mut hottest, &key, &tally);
    }
    Ok(hottest)
}

fn enter(hottest: &mut Vec<HotKey>, key: &[u8], tally: &HotKey) {
    if tally.records > hottest.get(KEYS_KEPT - 1).map_or(0, |last| last.records) {
        let ellipsis = if key.len() > LONGEST_KEY { "…" } else { "" };
        let key = String::from_utf8_lossy(&key[..key.len().min(LONGEST_KEY)]).into_owned() + ellipsis;
        hottest.push(HotKey { key, ..tally.clone() });
        hottest.sort_by_key(|hot| Reverse(hot.records));
        hottest.truncate(KEYS_KEPT);
    }
}
