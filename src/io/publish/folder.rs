//! The draft of a folder of part files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::ownership::{self, foreign_entries, walk};
use super::{Workspace, inherit_permissions};
use crate::error::{About, Error, Result};
use crate::os::cleanup::Cleanup;
use crate::os::folder::{exchange, rename_new};

const DRAFT: &str = "output";
/// The earlier output, on a file system that cannot exchange two folders.
const REPLACED: &str = "replaced";

/// What to do about a folder that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    /// Take its place only if there is nothing in it.
    ReplaceEmpty,
    /// Replace what a job wrote there, and keep the rest.
    Replace,
    /// Add to it, as a job without part files may.
    Join,
}

impl Existing {
    /// Refuses a folder that may not be written, before any work is done. `inputs` are the paths that the work reads.
    pub fn check<'a>(self, path: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        match self {
            Self::Join if path.is_dir() => return Ok(()),
            Self::ReplaceEmpty if is_empty_folder(path) => return Ok(()),
            Self::Replace if path.is_dir() => {}
            _ => return Err(self.refusal(path)),
        }
        let real = fs::canonicalize(path).about(path.display())?;
        let foreign = foreign_entries(&real).about(path.display())?;
        // Without a record, a file of another name could as well be the earlier job's, and must not stay as data.
        if let Some(first) = foreign.first().filter(|_| !ownership::has_record(&real)) {
            return Err(ownership_unknown(first.display()));
        }
        // A folder cannot be moved without the right to write in it.
        let kept = foreign.iter().map(|name| real.join(name)).filter(|it| it.is_dir() && !it.is_symlink());
        for folder in kept.chain([real.clone()]) {
            access(&folder, Access::WRITE_OK).about(format_args!("--overwrite cannot move {}", folder.display()))?;
        }
        let is_inside = |path: &Path| fs::canonicalize(path).is_ok_and(|path| path.starts_with(&real));
        match inputs.find(|input| is_inside(input) || input.parent().is_some_and(is_inside)) {
            Some(input) => Err(would_remove_input(input.display())),
            None => Ok(()),
        }
    }

    fn refusal(self, path: &Path) -> Error {
        let path = path.display();
        Error::Failed(match self {
            Self::Replace => format!("--overwrite replaces only a job's output, and {path} is not a folder"),
            Self::ReplaceEmpty => format!("{path} already exists; remove it, or name a new folder"),
            Self::Refuse | Self::Join => format!(
                "Output directory {path} already exists; remove it, or add --overwrite to replace an earlier job's output"
            ),
        })
    }
}

pub fn would_remove_input(path: impl Display) -> Error {
    Error::Failed(format!("--overwrite would remove {path}, which is an input of this job"))
}

pub fn ownership_unknown(entry: impl Display) -> Error {
    let problem = format!("the folder holds {entry}, which no job is known to have written");
    Error::Failed(format!(
        "--overwrite replaces only a job's output, but {problem}; move that away, or name another folder"
    ))
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// A hidden folder that takes the place of another once it is whole. Dropping it leaves nothing behind.
pub struct DraftFolder {
    target: PathBuf,
    existing: Existing,
    // The workspace goes before any parents that were made for it.
    workspace: Workspace,
    _parents: Cleanup,
}

impl DraftFolder {
    /// Also makes the folders above `path`. If `path` is a link, its target is replaced.
    pub fn create(path: &Path, existing: Existing) -> Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).about(path.display())?;
        let parent = target.parent().unwrap_or(&target);
        let subject = format!("cannot write the output in {}", parent.display());
        let parents = create_parents(parent).about(&subject)?;
        let workspace = Workspace::beside(&target).about(&subject)?;
        // Unlike the workspace, this folder has the permissions that the user expects.
        fs::create_dir(workspace.path.join(DRAFT)).about(&subject)?;
        Ok(Self { target, existing, workspace, _parents: parents })
    }

    /// Where to write what is to be published.
    pub fn path(&self) -> PathBuf {
        self.workspace.path.join(DRAFT)
    }

    /// A private folder on the same file system, for what is not yet part of the draft.
    pub fn workspace(&self) -> &Path {
        &self.workspace.path
    }

    /// Puts the draft in place. If somebody else has taken that place, the error goes through `on_taken`.
    pub fn publish(self, on_taken: impl FnOnce(Error) -> Error) -> Result<()> {
        let (draft, target) = (self.path(), self.target.clone());
        ownership::record(&draft).about(draft.display())?;
        let renamed = self.workspace.protecting(|| rename_new(&draft, &target));
        if renamed.is_ok() || target.symlink_metadata().is_err() {
            return renamed.about(target.display());
        }
        match self.existing {
            Existing::Join if target.is_dir() => merge(&draft, &target).about(target.display()),
            Existing::ReplaceEmpty if is_empty_folder(&target) => {
                inherit_permissions(&draft, &target).about(target.display())?;
                // This fails if anything has been put there since.
                self.workspace.protecting(|| fs::rename(&draft, &target)).about(target.display())
            }
            Existing::Replace if target.symlink_metadata().is_ok_and(|it| it.is_dir()) => self.replace(),
            existing => Err(on_taken(existing.refusal(&target))),
        }
    }

    fn replace(self) -> Result<()> {
        let (draft, target) = (self.path(), &self.target);
        let foreign = foreign_entries(target).about(target.display())?;
        if let Some(name) = foreign.iter().find(|name| is_taken(&draft, name)) {
            let problem = format!("{} is not as a job left it, so it is not replaced", target.join(name).display());
            self.workspace.keep();
            return Err(Error::Failed(format!("{problem}; the new output is kept in {}", draft.display())));
        }
        sync(&draft).and_then(|()| inherit_permissions(&draft, target)).about(target.display())?;
        // The old folder is listed again once it is out of reach, so that nothing added until then is missed.
        let replaced = self.workspace.protecting(|| {
            let old = exchange(&draft, target, &self.workspace.path.join(REPLACED))?;
            foreign_entries(&old)?.iter().try_for_each(|name| move_entry(name, &old, target))
        });
        let Err(error) = replaced.about(target.display()) else { return Ok(()) };
        Err(Error::Failed(format!("{error}; what is not in its place is kept in {}", self.workspace.keep().display())))
    }
}

/// Makes `folder` and those above it. Undoing that removes the ones that are still empty.
fn create_parents(folder: &Path) -> io::Result<Cleanup> {
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).map(Path::to_owned).collect();
    let remove = move || missing.iter().for_each(|it| drop(fs::remove_dir(it)));
    Cleanup::after(|| fs::create_dir_all(folder).map(|()| ((), remove))).map(|((), cleanup)| cleanup)
}

/// Whether `folder` has something at `name`, or a file where `name` needs a folder.
fn is_taken(folder: &Path, name: &Path) -> bool {
    !folder.join(name).symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

fn move_entry(name: &Path, from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.join(name.parent().unwrap_or(name)))?;
    rename_new(&from.join(name), &to.join(name))
}

/// Waits until `folder` and all that is in it are on disk.
fn sync(folder: &Path) -> io::Result<()> {
    let entries = walk(folder, |_| true)?.into_iter().filter(|it| it.metadata.is_file() || it.metadata.is_dir());
    let paths: Vec<_> = entries.map(|entry| folder.join(entry.path)).chain([folder.to_owned()]).collect();
    // The disk works on all of them at once, and the syncs then only wait.
    paths.iter().flat_map(File::open).for_each(crate::os::start_write_back);
    paths.iter().try_for_each(|path| File::open(path)?.sync_all())
}

/// Moves what is in `from` into `to`, joining folders of the same name.
pub fn merge(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        match (entry.file_type()?, target.symlink_metadata()) {
            (kind, Ok(existing)) if kind.is_dir() && existing.is_dir() => merge(&entry.path(), &target)?,
            (kind, existing) => {
                if kind.is_file() && existing.is_ok() {
                    File::open(entry.path())?.sync_all()?;
                }
                fs::rename(entry.path(), target)?;
            }
        }
    }
    Ok(())
}
