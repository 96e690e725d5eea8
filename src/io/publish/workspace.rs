//! Folders that last as long as their process, and that a later process clears away if that one is killed outright.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::ownership::digest;
use crate::os::cleanup::Cleanup;
use crate::os::folder::remove_tree;
use crate::os::lock;

pub const DRAFT_PREFIX: &str = ".mr-run-";
/// A file in the workspace that is locked for as long as its process lives.
const LOCK: &str = ".in-use";
/// The same file while no other process may remove the workspace.
const HIDDEN_LOCK: &str = ".in-use.hidden";
/// How many entries beside an output are searched for abandoned drafts. A huge folder takes seconds to list.
const ENTRIES_SEARCHED: usize = 2000;

/// A folder that only this user can enter. It is removed when this is dropped.
#[derive(Debug)]
pub struct Workspace {
    pub path: PathBuf,
    cleanup: Cleanup,
}

impl Workspace {
    /// Makes `PREFIXxxxxxx` in `parent`, and removes the abandoned workspaces of this `prefix` there.
    pub fn within(parent: &Path, prefix: &str) -> io::Result<Self> {
        sweep(parent, prefix, usize::MAX);
        Self::create_unique(parent, prefix)
    }

    /// Makes a hidden workspace for a draft of `target`, and removes the abandoned ones beside it.
    pub fn beside(target: &Path) -> io::Result<Self> {
        // A command that writes many files into one folder searches it once.
        static LAST_SWEPT: Mutex<Option<PathBuf>> = Mutex::new(None);
        let parent = target.parent().unwrap_or(target);
        if lock(&LAST_SWEPT).replace(parent.to_owned()).as_deref() != Some(parent) {
            sweep(parent, DRAFT_PREFIX, ENTRIES_SEARCHED);
        }
        // The name follows from the target's, so the next run finds this draft in a folder of any size.
        let hash = digest(target.file_name().unwrap_or_default().as_encoded_bytes());
        let usual = parent.join(format!("{DRAFT_PREFIX}{}", &hash[..6]));
        remove_if_abandoned(&usual);
        match Self::create(usual) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Self::create_unique(parent, DRAFT_PREFIX),
            created => created,
        }
    }

    fn create_unique(parent: &Path, prefix: &str) -> io::Result<Self> {
        // Unlike `tempdir_in`, this keeps the random name out of an error.
        let named = tempfile::Builder::new().prefix(prefix).make_in(parent, |path| Self::create(path.to_owned()))?;
        Ok(named.keep()?.0)
    }

    fn create(path: PathBuf) -> io::Result<Self> {
        let (is_locked, cleanup) = Cleanup::after(|| {
            fs::DirBuilder::new().mode(0o700).create(&path)?;
            let lock = File::create_new(path.join(HIDDEN_LOCK)).inspect_err(|_| remove_tree(&path))?;
            let path = path.clone();
            Ok((lock.try_lock().is_ok(), move || remove(&path, lock)))
        })?;
        // The file gets its name only once it is locked, so that no other process takes it for abandoned.
        if is_locked {
            fs::rename(path.join(HIDDEN_LOCK), path.join(LOCK))?;
        }
        Ok(Self { path, cleanup })
    }

    /// Runs `work`, during which the workspace holds something that must not be lost. No signal interrupts it,
    /// and if the process is killed meanwhile, no later one removes the workspace.
    pub fn protecting<T>(&self, work: impl FnOnce() -> T) -> T {
        crate::os::cleanup::uninterrupted(|| {
            let was_locked = fs::rename(self.path.join(LOCK), self.path.join(HIDDEN_LOCK)).is_ok();
            let outcome = work();
            if was_locked {
                let _ = fs::rename(self.path.join(HIDDEN_LOCK), self.path.join(LOCK));
            }
            outcome
        })
    }

    /// Lets the folder stay for good.
    pub fn keep(self) -> PathBuf {
        for name in [LOCK, HIDDEN_LOCK] {
            let _ = fs::remove_file(self.path.join(name));
        }
        let _ = self.cleanup.dismiss(|| Ok(()));
        self.path
    }
}

fn sweep(parent: &Path, prefix: &str, most_entries: usize) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten().take(most_entries) {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            remove_if_abandoned(&entry.path());
        }
    }
}

fn remove_if_abandoned(path: &Path) {
    if path.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
        && let Ok(lock) = File::options().write(true).open(path.join(LOCK))
        && lock.try_lock().is_ok()
        // Since it was opened, another process may have removed this workspace and made its own in that place.
        && lock.metadata().is_ok_and(|it| it.nlink() > 0)
    {
        remove(path, lock);
    }
}

/// The lock goes last, so that a process that is killed halfway leaves a workspace that is known to be abandoned.
fn remove(path: &Path, lock: File) {
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_name() != LOCK && fs::remove_file(entry.path()).is_err() {
            remove_tree(&entry.path());
        }
    }
    let _ = fs::remove_file(path.join(LOCK));
    // NFS cannot remove a folder in which a file is still open.
    drop(lock);
    remove_tree(path);
}
