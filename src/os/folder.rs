//! Folders that last as long as their process, and are cleared away by a later one if that is killed outright.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::cleanup::Cleanup;

/// A file in the folder that is locked for as long as its process lives.
const LOCK: &str = ".in-use";

/// `$TMPDIR`, unless that is unset or empty.
pub fn temporary() -> PathBuf {
    Some(std::env::temp_dir()).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or("/tmp".into())
}

/// A folder `PREFIXxxxxxx` that only this user can enter. It is removed when this is dropped.
#[derive(Debug)]
pub struct PrivateFolder {
    pub path: PathBuf,
    // The folder goes before its lock does.
    cleanup: Cleanup,
    _lock: File,
}

impl PrivateFolder {
    /// Also removes the abandoned folders of this `prefix` from `parent`.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        remove_abandoned(parent, prefix);
        let (path, cleanup) = Cleanup::after(|| {
            // Unlike `tempdir_in`, this keeps the random name out of an error.
            let create = |path: &Path| fs::DirBuilder::new().mode(0o700).create(path);
            let ((), path) = tempfile::Builder::new().prefix(prefix).make_in(parent, create)?.keep()?;
            Ok((path.clone(), move || remove_tree(&path)))
        })?;
        // The file gets its name only once it is locked, so that no other process takes it for abandoned.
        let unnamed = path.join(LOCK).with_extension("new");
        let lock = File::create_new(&unnamed)?;
        if lock.try_lock().is_ok() { fs::rename(unnamed, path.join(LOCK)) } else { fs::remove_file(unnamed) }?;
        Ok(Self { path, cleanup, _lock: lock })
    }

    /// Keeps other processes from removing the folder, even if this one is killed.
    pub fn protect(&self) -> io::Result<()> {
        match fs::remove_file(self.path.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// Lets the folder stay for good.
    pub fn keep(self) -> io::Result<PathBuf> {
        self.protect()?;
        self.cleanup.dismiss(|| Ok(())).map(|()| self.path)
    }
}

fn remove_abandoned(parent: &Path, prefix: &str) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw())
            && let Ok(lock) = File::options().write(true).open(entry.path().join(LOCK))
            && lock.try_lock().is_ok()
        {
            remove_tree(&entry.path());
        }
    }
}

/// Removes a folder, even while threads that have not seen a signal yet still add files to it.
pub fn remove_tree(path: &Path) {
    for _ in 0..100 {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && open_up(path).is_ok() => {}
            _ => break,
        }
    }
}

/// Makes the folders of a tree writable, since a child may have left some that are not.
fn open_up(folder: &Path) -> io::Result<()> {
    if fs::symlink_metadata(folder)?.is_dir() {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        fs::read_dir(folder)?.try_for_each(|entry| open_up(&entry?.path()))?;
    }
    Ok(())
}
