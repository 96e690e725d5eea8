//! Where temporary folders go, and how they are removed.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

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
