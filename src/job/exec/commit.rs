//! How the work of a job's attempts becomes its output.
//!
//! ```text
//! .mr-run-XXXXXX/                       the draft's workspace, beside the output
//!     _temporary/1/_temporary/ATTEMPT/  what an attempt writes; moved to `output` if it succeeds
//!     output/                           published if the job succeeds
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{About, Result};
use crate::io::output::Output;
use crate::io::publish::Existing;
use crate::io::publish::ownership::SUCCESS;
use crate::io::publish::{DraftFolder, merge};
use crate::io::scratch::Scratch;
use crate::job::Refusal;

/// As in Hadoop, since some commands find their job's folder from their own.
const ATTEMPTS: &str = "_temporary/1/_temporary";

#[derive(Clone, Debug)]
pub enum Destination {
    Folder {
        path: PathBuf,
        existing: Existing,
        /// Whether a finished folder gets a `_SUCCESS` file.
        marked: bool,
    },
    /// The parts in order, once all are whole.
    Stdout,
}

impl Destination {
    /// Refuses a place that the job may not write. `inputs` are the paths that the job reads.
    pub fn check<'a>(&self, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        match self {
            Self::Folder { path, existing, .. } => existing.check(path, inputs),
            Self::Stdout => Output::stdout()?.check_open(),
        }
    }

    /// Where `path` lies within the output folder, if it does. Neither has to exist.
    pub fn path_within(&self, path: &Path) -> Option<PathBuf> {
        let Self::Folder { path: folder, .. } = self else { return None };
        resolved(path).strip_prefix(resolved(folder)).ok().map(Path::to_owned)
    }
}

/// `path` without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let from = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(from).unwrap_or_default()
}

/// The output of a job that is under way. Dropping it leaves nothing behind.
pub struct Draft {
    destination: Destination,
    folder: DraftFolder,
}

impl Draft {
    pub fn new(destination: &Destination, scratch: &Scratch) -> Result<Self> {
        let folder = match destination {
            Destination::Folder { path, existing, .. } => DraftFolder::create(path, *existing)?,
            Destination::Stdout => DraftFolder::create(&scratch.folder(0)?.join("stdout"), Existing::Refuse)?,
        };
        fs::create_dir_all(folder.workspace().join(ATTEMPTS)).about(folder.workspace().display())?;
        Ok(Self { destination: destination.clone(), folder })
    }

    /// Where an attempt is to write; the folder does not exist yet.
    pub fn attempt_folder(&self, attempt: &str) -> PathBuf {
        self.folder.workspace().join(ATTEMPTS).join(attempt)
    }

    /// Takes over all that a successful attempt wrote.
    pub fn accept(&self, attempt_folder: &Path) -> Result<()> {
        merge(attempt_folder, &self.folder.path()).about(attempt_folder.display())
    }

    /// Publishes the output, whose part files are among `parts`.
    pub fn commit(self, parts: impl Iterator<Item = String>) -> Result<()> {
        let draft = self.folder.path();
        let Destination::Folder { marked, .. } = self.destination else {
            return print(parts.map(|name| draft.join(name)).filter(|part| part.exists()));
        };
        if marked {
            File::create(draft.join(SUCCESS)).about(draft.display())?;
        }
        self.folder.publish(|taken| Refusal::Submission.because(taken))
    }
}

fn print(mut parts: impl Iterator<Item = PathBuf>) -> Result<()> {
    use std::io::{self, Write};
    let mut stdout = io::stdout().lock();
    match parts.try_for_each(|part| io::copy(&mut File::open(part)?, &mut stdout).map(drop)).and(stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        copied => copied.about("standard output"),
    }
}
