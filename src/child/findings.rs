//! How one of our stages, run as a child, tells its job what it has found in its share of the input.

use crate::record::counters::OWN_GROUP;
use crate::record::evidence::{Evidence, Finding};

/// The property that names a job's [`Listener`].
pub const LISTENER: &str = "mrtools.findings";

const WITH: &str = "Tasks with ";
const WITHOUT: &str = "Tasks without ";

/// Who reads the findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    /// `mr-run` reads a task's standard error, where a `finding:` report carries the whole message.
    Driver,
    /// `mr-run --engine hadoop` sees only the job's counters.
    Submitter,
    /// In a plain streaming job, a person may look at the counters for what went amiss.
    Person,
}

impl Listener {
    pub fn name(self) -> &'static str {
        ["driver", "submitter", "person"][self as usize]
    }

    pub fn named(name: Option<&str>) -> Self {
        [Self::Driver, Self::Submitter]
            .into_iter()
            .find(|listener| name == Some(listener.name()))
            .unwrap_or(Self::Person)
    }

    /// The reports for a task's standard error, less their prefix.
    pub fn reports(self, evidence: &Evidence) -> Vec<String> {
        let report = |(subject, finding): (String, Finding)| match (self, finding) {
            (Self::Driver, Finding::Found) => Some(format!("finding:{}", serde_json::json!([subject]))),
            (Self::Driver, Finding::Missed(message)) => {
                Some(format!("finding:{}", serde_json::json!([subject, message])))
            }
            (Self::Person, Finding::Found) => None,
            (_, Finding::Found) => Some(format!("counter:{OWN_GROUP},{WITH}{},1", fit_for_counter(&subject))),
            (_, Finding::Missed(_)) => Some(format!("counter:{OWN_GROUP},{WITHOUT}{},1", fit_for_counter(&subject))),
        };
        evidence.findings().into_iter().filter_map(report).collect()
    }
}

/// Reads a `finding:` report.
pub(super) fn parse_report(report: &str) -> Option<(String, Finding)> {
    let mut words = serde_json::from_str::<Vec<String>>(report.strip_prefix("finding:")?).ok()?.into_iter();
    Some((words.next()?, words.next().map_or(Finding::Found, Finding::Missed)))
}

/// Reads the name of a counter in [`OWN_GROUP`].
pub fn parse_counter(name: &str) -> Option<(String, Finding)> {
    if let Some(subject) = name.strip_prefix(WITH) {
        return Some((subject.to_owned(), Finding::Found));
    }
    let subject = name.strip_prefix(WITHOUT)?;
    let message =
        format!("no task found {subject}; for the cause and the remedy, run the job here on a sample of its input");
    Some((subject.to_owned(), Finding::Missed(message)))
}

/// Hadoop cuts a counter's name at commas and at 63 characters. A checksum keeps long subjects apart.
fn fit_for_counter(subject: &str) -> String {
    const ROOM: usize = 63 - WITHOUT.len();
    let is_fit = |c: char| c != ',' && (c == ' ' || c.is_ascii_graphic());
    if subject.len() <= ROOM && subject.chars().all(is_fit) {
        return subject.to_owned();
    }
    let mut checksum = flate2::Crc::new();
    checksum.update(subject.as_bytes());
    let start: String = subject.chars().map(|c| if is_fit(c) { c } else { '?' }).take(ROOM - 9).collect();
    format!("{start} {:08x}", checksum.sum())
}
