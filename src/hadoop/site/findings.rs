//! What `mr-hadoop` must tell at the end, whatever the script has done with a command's message and status.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::{env, fmt};

use itertools::Itertools;

use super::HOME_VARIABLE;
use crate::error::Error;

/// The file in the script's home, with one line of JSON for each finding.
const FINDINGS: &str = "findings";

/// The error for something that Hadoop would do, and we do not.
pub fn refusal(subject: impl fmt::Display, reason: impl Into<String>) -> Error {
    Error::Io { subject: subject.to_string(), source: io::Error::other(Refused(reason.into())) }
}

pub fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.get_ref().is_some_and(|inner| inner.is::<Refused>()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FindingKind {
    Refusal,
    FailedCheck,
    PassedCheck,
}

impl FindingKind {
    const ALL: [Self; 3] = [Self::Refusal, Self::FailedCheck, Self::PassedCheck];
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub kind: FindingKind,
    pub command: Vec<String>,
    pub reason: String,
}

impl Finding {
    /// Leaves this for the `mr-hadoop` that runs our script, if there is one.
    pub fn note(&self) {
        let Some(home) = env::var_os(HOME_VARIABLE) else { return };
        let line = format!("{}\n", serde_json::json!([self.kind as usize, self.command, self.reason]));
        // One write, as commands may run side by side. The home is gone if the script has left us behind.
        let file = File::options().create(true).append(true).open(Path::new(&home).join(FINDINGS));
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }

    /// All that were left in the home `folder`, in order.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let parse = |line: &str| {
            let (kind, command, reason): (usize, _, _) = serde_json::from_str(line).ok()?;
            Some(Self { kind: *FindingKind::ALL.get(kind)?, command, reason })
        };
        fs::read_to_string(folder.join(FINDINGS)).unwrap_or_default().lines().filter_map(parse).collect()
    }

    /// Whether the words of `phrase` stand side by side in the command. A file may be given by its name alone.
    pub fn mentions(&self, phrase: &str) -> bool {
        let wanted = phrase.split_whitespace().collect_vec();
        let is_same = |(word, wanted): (&String, &&str)| {
            word == wanted || word.strip_prefix('-') == Some(wanted) || word.rsplit('/').next() == Some(wanted)
        };
        !wanted.is_empty() && self.command.windows(wanted.len()).any(|words| words.iter().zip(&wanted).all(is_same))
    }
}
