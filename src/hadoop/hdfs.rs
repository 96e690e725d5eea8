//! A local folder that stands for HDFS, as under `mr-hadoop`.

use std::fs;
use std::path::{Path, PathBuf};

use super::paths::{normal, scheme};
use crate::error::{About, Error, Result};
use crate::os::session::user_name;

/// How tasks see the name node. A path may name any.
const NAME_NODE: &str = "hdfs://localhost:9000";

#[derive(Clone, Debug)]
pub struct Hdfs {
    /// Absolute, and free of links.
    root: PathBuf,
    /// Where relative paths start.
    home: PathBuf,
}

impl Hdfs {
    /// Makes `root` if need be.
    pub fn open(root: &Path) -> Result<Self> {
        let root = fs::create_dir_all(root).and_then(|()| root.canonicalize()).about(root.display())?;
        Ok(Self { home: normal(&root.join(format!("user/{}", Self::user()))), root })
    }

    /// The user as whom HDFS sees us.
    pub fn user() -> String {
        std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(user_name)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether `text` is a path in HDFS, where one without a scheme is.
    pub fn holds(text: &str) -> bool {
        !matches!(scheme(text), Some(("file", _)))
    }

    /// Cuts a path into the local folder that it starts from and the rest, which may be a glob.
    pub fn locate<'t>(&self, text: &'t str) -> Result<(&Path, &'t str)> {
        let (base, path) = match scheme(text) {
            None if text.is_empty() => return Err(Error::Usage("a path is empty".to_owned())),
            None => (if text.starts_with('/') { &self.root } else { &self.home }, text),
            Some(("hdfs", rest)) => match rest.strip_prefix("//") {
                Some(rest) => (&self.root, &rest[rest.find('/').unwrap_or(rest.len())..]),
                None => (&self.root, rest),
            },
            Some(_) => return Err(Error::Failed(format!("`{text}': mr-hadoop has only hdfs: and file: paths"))),
        };
        let path = path.trim_start_matches('/');
        let place = normal(&base.join(path));
        // Every cluster has these two folders, yet some scripts make them. So they come once they are used.
        for folder in [&self.home, &self.root.join("tmp")] {
            if base == folder || place.parent().is_some_and(|parent| parent.starts_with(folder)) {
                self.confine(text, folder)?;
                fs::create_dir_all(folder).about(folder.display())?;
            }
        }
        Ok((base, path))
    }

    /// Refuses `path`, to which `text` has led and which need not exist, unless it is really under the root.
    pub fn confine(&self, text: &str, path: &Path) -> Result<()> {
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path);
        let cause = if !normal(path).starts_with(&self.root) {
            String::new()
        } else if existing.canonicalize().is_ok_and(|real| real.starts_with(&self.root)) {
            return Ok(());
        } else {
            ", or nowhere, through a symbolic link; copy data in with -put".to_owned()
        };
        Err(Error::Failed(format!("`{text}': the path leads outside the root {}{cause}", self.root.display())))
    }

    /// The answer to a request to write or remove the `file:` path `text`.
    pub fn refuse_change(text: &str) -> Error {
        let remedy = "write to HDFS, and fetch the result with -get";
        Error::Failed(format!("`{text}': mr-hadoop changes nothing outside the root; {remedy}"))
    }

    /// Refuses an `-output`, which has led to `path`, unless it and the drafts beside it are under the root.
    pub fn check_output(&self, text: &str, path: &Path) -> Result<()> {
        if Self::holds(text) {
            self.confine(text, path.parent().unwrap_or(path))
        } else {
            Err(Self::refuse_change(text))
        }
    }

    /// The URI of a local path, if that is under the root.
    pub fn uri(&self, path: &Path) -> Option<String> {
        path.strip_prefix(&self.root).ok().map(|inner| format!("{NAME_NODE}/{}", inner.display()))
    }
}
