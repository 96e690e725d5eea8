//! Where temporary folders go, and how folders are moved and removed.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// `$TMPDIR`, unless that is unset or empty.
pub fn temporary() -> PathBuf {
    Some(std::env::temp_dir()).filter(|folder| !folder.as_os_str().is_empty()).unwrap_or("/tmp".into())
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

/// A rename that replaces nothing.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS has no such flag, but even a plain rename replaces no folder that holds anything.
        Err(error) if lacks_flag(error) && to.symlink_metadata().is_err() => fs::rename(from, to),
        renamed => Ok(renamed?),
    }
}

/// Puts `draft` in the place of `target`, and returns where the old folder now is.
pub fn exchange(draft: &Path, target: &Path, aside: &Path) -> io::Result<PathBuf> {
    match renameat_with(CWD, draft, CWD, target, RenameFlags::EXCHANGE) {
        // NFS cannot do it in one step.
        Err(error) if lacks_flag(error) => {
            fs::rename(target, aside)?;
            fs::rename(draft, target).inspect_err(|_| drop(fs::rename(aside, target)))?;
            Ok(aside.to_owned())
        }
        exchanged => Ok(exchanged.map(|()| draft.to_owned())?),
    }
}

/// How Linux, macOS and old kernels say that they cannot rename in the way that was asked.
fn lacks_flag(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOTSUP, Errno::NOSYS].contains(&error)
}
