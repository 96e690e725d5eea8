//! What must turn up somewhere in the input for a command to mean what it says.
//!
//! A sort key or a JSON member that no line has is nearly always a mistake in the command. One block, or
//! one task's share of a job, proves nothing, so each notes what it saw and the verdict waits for the end.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::os::lock;

/// How much of the input a piece of work reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    WholeInput,
    /// One task's share. The job that collects the tasks' findings gives the verdict.
    Share,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Found,
    /// Some records lacked it. If none has it, this is the message, with the remedy.
    Missed(String),
}

/// Findings by subject. A subject completes the phrase "Tasks without …", as in "the member price".
#[derive(Debug, Default)]
pub struct Evidence {
    scope: Scope,
    findings: Mutex<BTreeMap<String, Finding>>,
}

impl Evidence {
    pub fn new(scope: Scope) -> Self {
        Self { scope, findings: Mutex::default() }
    }

    /// Some record has `subject`, which settles the matter.
    pub fn found(&self, subject: &str) {
        lock(&self.findings).insert(subject.to_owned(), Finding::Found);
    }

    /// One or more records lack `subject`. The message is worked out only the first time.
    pub fn missed(&self, subject: &str, message: impl FnOnce() -> String) {
        let mut findings = lock(&self.findings);
        if !findings.contains_key(subject) {
            findings.insert(subject.to_owned(), Finding::Missed(message()));
        }
    }

    /// Whether there is no need to look for `subject` any longer. This takes a lock, so ask once for a block.
    pub fn is_found(&self, subject: &str) -> bool {
        lock(&self.findings).get(subject) == Some(&Finding::Found)
    }

    pub fn findings(&self) -> BTreeMap<String, Finding> {
        lock(&self.findings).clone()
    }

    pub fn absorb(&self, findings: impl IntoIterator<Item = (String, Finding)>) {
        for (subject, finding) in findings {
            match finding {
                Finding::Found => self.found(&subject),
                Finding::Missed(message) => self.missed(&subject, || message),
            }
        }
    }

    /// Fails for a subject that was missed and never found. Call it once all input has been read.
    pub fn verdict(&self) -> Result<()> {
        if self.scope == Scope::Share {
            return Ok(());
        }
        for finding in lock(&self.findings).values() {
            if let Finding::Missed(message) = finding {
                return Err(Error::Failed(message.clone()));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_fails_only_for_what_none_of_its_tasks_found() {
        let [first, second] = [Scope::Share; 2].map(Evidence::new);
        first.missed("a price", || "no price".to_owned());
        second.found("a price");
        assert!(first.verdict().is_ok());

        let job = Evidence::new(Scope::WholeInput);
        job.absorb(first.findings());
        assert_eq!(job.verdict().unwrap_err().to_string(), "no price");
        job.absorb(second.findings());
        job.absorb(first.findings());
        assert!(job.verdict().is_ok());
    }
}
