//! How a job's output appears whole or not at all.
//!
//! ```text
//! .mr-run-XXXXXX/                       beside the output; locked for as long as the job lives
//!     _temporary/1/_temporary/ATTEMPT/  what an attempt writes; moved to `output` if it succeeds
//!     output/                           renamed into place if the job succeeds
//! ```

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::Ground;
use crate::error::{About, Error, Result};
use crate::io::scratch::Scratch;
use crate::os::cleanup::Cleanup;
use crate::os::folder::PrivateFolder;

pub(super) const PREFIX: &str = ".mr-run-";
const TEMPORARY: &str = "_temporary";
const DRAFT: &str = "output";
const REPLACED: &str = "replaced";
pub(super) const SUCCESS: &str = "_SUCCESS";

#[derive(Clone, Debug)]
pub enum Destination {
    Folder {
        path: PathBuf,
        existing: Existing,
        marked: bool,
    },
    /// The parts in order, once all are whole.
    Stdout,
}

/// What to do about an output folder that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
    /// Add to it, as a job without part files may.
    Join,
}

impl Destination {
    /// Refuses a folder that the job may not write. `needed` are the paths that the job reads.
    pub fn check<'a>(&self, needed: impl Iterator<Item = &'a Path>) -> Result<()> {
        let Self::Folder { path, existing, .. } = self else { return Ok(()) };
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        match existing {
            Existing::Join if path.is_dir() => return Ok(()),
            Existing::Refuse | Existing::Join => return Err(already_exists(path)),
            Existing::Replace => check_replaceable(path)?,
        }
        let real = fs::canonicalize(path).about(path.display())?;
        let is_inside = |path: &Path| fs::canonicalize(path).is_ok_and(|path| path.starts_with(&real));
        let mut needed = needed.filter(|needed| is_inside(needed) || needed.parent().is_some_and(is_inside));
        needed.next().map_or(Ok(()), |needed| Err(would_remove_input(needed.display())))
    }
}

fn already_exists(path: &Path) -> Error {
    let remedy = "remove it, or add --overwrite to replace an earlier job's output";
    Error::Failed(format!("Output directory {} already exists; {remedy}", path.display()))
}

pub(super) fn would_remove_input(path: impl Display) -> Error {
    Error::Failed(format!("--overwrite would remove {path}, which is an input of this job"))
}

pub(super) fn not_replaceable(path: impl Display) -> Error {
    let reason = format!("it has no {SUCCESS} and is not a folder of part files");
    Error::Failed(format!("--overwrite replaces only a job's output, not {path}: {reason}"))
}

/// Whether a name in an output folder is one that tasks leave there.
pub(super) fn is_written_by_jobs(name: &str) -> bool {
    let number = name.trim_start_matches('.').strip_prefix("part-").and_then(|rest| rest.get(..5));
    name == TEMPORARY || number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit()))
}

fn check_replaceable(path: &Path) -> Result<()> {
    let holds_parts = || names_in(path).is_ok_and(|names| names.iter().all(|name| is_written_by_jobs(name)));
    if path.join(SUCCESS).is_file() || holds_parts() { Ok(()) } else { Err(not_replaceable(path.display())) }
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// The output of a job that is under way. Dropping it leaves nothing behind.
pub struct Draft {
    destination: Destination,
    // The folder goes before any parents that were made for it.
    folder: PrivateFolder,
    _parents: Cleanup,
}

impl Draft {
    pub fn new(destination: &Destination, scratch: &Scratch) -> Result<Self> {
        let mut destination = destination.clone();
        let parent = match &mut destination {
            Destination::Folder { path, .. } => {
                // Behind a link, it is the folder that gets replaced.
                *path = fs::canonicalize(&path).unwrap_or(path.clone());
                path.parent().unwrap_or(path).to_owned()
            }
            Destination::Stdout => scratch.folder(0)?,
        };
        let subject = format!("cannot write the output in {}", parent.display());
        Self::create(destination, &parent).about(subject)
    }

    fn create(destination: Destination, parent: &Path) -> io::Result<Self> {
        let ((), parents) = Cleanup::after(|| {
            let missing: Vec<_> = parent.ancestors().take_while(|it| !it.exists()).map(Path::to_owned).collect();
            // Only empty folders can be removed like this, so those that hold an output stay.
            fs::create_dir_all(parent).map(|()| ((), move || missing.iter().for_each(|it| drop(fs::remove_dir(it)))))
        })?;
        let folder = PrivateFolder::new(parent, PREFIX)?;
        for step in [DRAFT, TEMPORARY, "_temporary/1", "_temporary/1/_temporary"] {
            fs::create_dir(folder.path.join(step))?;
        }
        Ok(Self { destination, folder, _parents: parents })
    }

    /// Where an attempt is to write; the folder does not exist yet.
    pub fn attempt_folder(&self, attempt: &str) -> PathBuf {
        self.folder.path.join("_temporary/1/_temporary").join(attempt)
    }

    /// Takes over all that a successful attempt wrote.
    pub fn accept(&self, attempt_folder: &Path) -> Result<()> {
        merge(attempt_folder, &self.folder.path.join(DRAFT)).about(attempt_folder.display())
    }

    /// Publishes the output, whose part files are among `parts`.
    pub fn commit(self, parts: impl Iterator<Item = String>) -> Result<()> {
        let draft = self.folder.path.join(DRAFT);
        let Destination::Folder { path, existing, marked } = &self.destination else {
            return print(parts.map(|name| draft.join(name)).filter(|part| part.exists()));
        };
        if *marked {
            File::create(draft.join(SUCCESS)).about(draft.display())?;
        }
        match rename_new(&draft, path) {
            Err(_) if path.symlink_metadata().is_ok() => match existing {
                Existing::Refuse => return Err(Ground::Submission.refuse(already_exists(path))),
                Existing::Join => merge(&draft, path),
                Existing::Replace => {
                    check_replaceable(path)?;
                    exchange(&draft, path, &self.folder)
                }
            },
            renamed => renamed,
        }
        .about(path.display())
    }
}

/// Moves what is in `from` into `to`, joining folders of the same name.
fn merge(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() && target.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            merge(&entry.path(), &target)?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}

fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS has no such flag, but even a plain rename replaces no folder that holds anything.
        Err(Errno::INVAL) => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}

fn exchange(draft: &Path, output: &Path, folder: &PrivateFolder) -> io::Result<()> {
    match renameat_with(CWD, draft, CWD, output, RenameFlags::EXCHANGE) {
        // NFS again. No signal falls between these steps, and after a crash the old output is left alone.
        Err(Errno::INVAL) => Cleanup::after(|| {
            let aside = &folder.path.join(REPLACED);
            folder.protect()?;
            fs::rename(output, aside)?;
            fs::rename(draft, output).inspect_err(|_| drop(fs::rename(aside, output))).map(|()| ((), || ()))
        })
        .map(drop),
        exchanged => Ok(exchanged?),
    }
}

fn print(mut parts: impl Iterator<Item = PathBuf>) -> Result<()> {
    use std::io::Write;
    let mut stdout = io::stdout().lock();
    match parts.try_for_each(|part| io::copy(&mut File::open(part)?, &mut stdout).map(drop)).and(stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        copied => copied.about("standard output"),
    }
}
