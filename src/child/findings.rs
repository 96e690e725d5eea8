//! How one of our stages, run as a child, tells its job what it has found in its share of the input.

use crate::record::counters::OWN_GROUP;
use crate::record::evidence::{Evidence, Finding};

/// Set by `mr-run`, which reads `finding:` reports. Hadoop knows only counters.
pub const LISTENING: &str = "MRTOOLS_FINDINGS";

/// The lines for standard error, each of which starts with the task's reporter `prefix`.
pub fn report(evidence: &Evidence, prefix: &str) -> Vec<String> {
    let job_listens = std::env::var_os(LISTENING).is_some();
    let line = |(subject, finding): (String, Finding)| match finding {
        Finding::Found if job_listens => Some(format!("{prefix}finding:{}", serde_json::json!([subject]))),
        Finding::Missed(message) if job_listens => {
            Some(format!("{prefix}finding:{}", serde_json::json!([subject, message])))
        }
        Finding::Found => None,
        Finding::Missed(_) => {
            Some(format!("{prefix}counter:{OWN_GROUP},Tasks without {},1", subject.replace([',', '\n', '\r'], " ")))
        }
    };
    evidence.findings().into_iter().filter_map(line).collect()
}

/// Reads what follows the prefix in a line of [`report`].
pub(super) fn parse(report: &str) -> Option<(String, Finding)> {
    let mut words = serde_json::from_str::<Vec<String>>(report.strip_prefix("finding:")?).ok()?.into_iter();
    Some((words.next()?, words.next().map_or(Finding::Found, Finding::Missed)))
}
