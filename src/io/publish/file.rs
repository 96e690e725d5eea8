//! The draft of a file.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Workspace, inherit_permissions};
use crate::os;

const DRAFT: &str = "draft";

/// A hidden file that takes the place of another once it is whole. Dropping it leaves nothing behind.
pub struct DraftFile {
    file: File,
    target: PathBuf,
    replaces: bool,
    workspace: Workspace,
}

impl DraftFile {
    /// Returns the draft, and the file to write it through. If `path` is a link, its target is replaced.
    pub fn create(path: &Path) -> io::Result<(Self, File)> {
        let target = follow_links(path)?;
        let workspace = Workspace::beside(&target)?;
        let file = File::create_new(workspace.path.join(DRAFT))?;
        Ok((Self { file: file.try_clone()?, replaces: target.exists(), target, workspace }, file))
    }

    /// Lets the disk start on what has been written, so that a sync at the end has little left to do.
    pub fn start_syncing(&self) {
        if self.replaces {
            os::start_write_back(&self.file);
        }
    }

    pub fn publish(self) -> io::Result<()> {
        let draft = self.workspace.path.join(DRAFT);
        if self.target.is_file() {
            inherit_permissions(&draft, &self.target)?;
            self.file.sync_all()?;
        }
        // A signal that is removing the workspace must not let half of it through.
        os::cleanup::uninterrupted(|| fs::rename(draft, &self.target))
    }
}

/// The file that writing to `path` would change, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.set_file_name(target);
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// Whether writing `path` would change `input`, by any name or link, or a file in the folder `input`.
pub fn would_change(path: &Path, input: &Path) -> bool {
    let (Ok(written), Ok(read)) = (fs::metadata(path), fs::metadata(input)) else { return false };
    if read.is_dir() {
        let mut entries = fs::read_dir(input).into_iter().flatten().flatten();
        // Links to folders are not followed, as they could lead in a circle.
        let is_link_to_folder = |path: &Path| path.is_symlink() && path.is_dir();
        return entries.any(|entry| !is_link_to_folder(&entry.path()) && would_change(path, &entry.path()));
    }
    written.is_file() && (written.dev(), written.ino()) == (read.dev(), read.ino())
}
