//! How a file or folder appears whole or not at all.
//!
//! It is written as a draft in a hidden [`Workspace`] beside its place, and one rename publishes it. A draft that
//! replaces something is synced first, so that a crash leaves the old data or the new. One that replaces nothing
//! is not, because that would take time and protect nothing.

mod file;
mod folder;
pub mod ownership;
mod workspace;

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

pub use file::{DraftFile, would_change};
pub use folder::{DraftFolder, Existing, merge, ownership_unknown, would_remove_input};
pub use workspace::{DRAFT_PREFIX, Workspace};

use crate::os::attribute;

/// Gives `draft` the permissions of `old`, and its owner, group and access lists as far as this user may.
fn inherit_permissions(draft: &Path, old: &Path) -> io::Result<()> {
    let metadata = fs::metadata(old)?;
    let _ = chown(draft, None, Some(metadata.gid()));
    let _ = chown(draft, Some(metadata.uid()), None);
    for name in ["system.posix_acl_access", "system.posix_acl_default"] {
        let _ = match attribute::get(old, name) {
            Some(list) => attribute::set(draft, name, &list),
            None => attribute::remove(draft, name),
        };
    }
    fs::set_permissions(draft, metadata.permissions())
}
