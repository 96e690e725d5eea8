//! The one place where a path that the user typed becomes a path on this machine.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::Hdfs;
use crate::error::{About, Error, Result};

#[derive(Clone, Debug)]
pub struct Paths {
    /// The caller's folder.
    pub working: PathBuf,
    /// Under `mr-hadoop`, where data without a scheme is.
    pub hdfs: Option<Hdfs>,
}

impl Paths {
    pub fn new() -> Result<Self> {
        Self::with_hdfs(None)
    }

    pub fn with_hdfs(root: Option<&Path>) -> Result<Self> {
        Ok(Self { working: env::current_dir().about("the current folder")?, hdfs: root.map(Hdfs::open).transpose()? })
    }

    /// The file system of the data at `text`, unless it is the local one.
    pub fn hdfs_of(&self, text: &str) -> Option<&Hdfs> {
        self.hdfs.as_ref().filter(|_| Hdfs::holds(text))
    }

    /// Refuses a `path`, to which `text` has led, that has strayed out of HDFS.
    pub fn confine(&self, text: &str, path: &Path) -> Result<()> {
        self.hdfs_of(text).map_or(Ok(()), |hdfs| hdfs.confine(text, path))
    }

    /// Cuts an `-input` or `-output` into the folder that it starts from and the rest, which may be a glob.
    pub fn locate<'t>(&self, text: &'t str) -> Result<(&Path, &'t str)> {
        self.hdfs_of(text).map_or_else(|| self.locate_local(text), |hdfs| hdfs.locate(text))
    }

    /// Where an `-input` or `-output` leads.
    pub fn data(&self, text: &str) -> Result<PathBuf> {
        let path = self.locate(text).map(|(base, rest)| normal(&base.join(rest)))?;
        self.confine(text, &path).map(|()| path)
    }

    pub fn output(&self, text: &str) -> Result<PathBuf> {
        let path = self.data(text)?;
        self.hdfs.as_ref().map_or(Ok(()), |hdfs| hdfs.check_output(text, &path)).map(|()| path)
    }

    /// Where a file that the submitter reads, such as one to ship, is.
    pub fn local(&self, text: &str) -> Result<PathBuf> {
        if scheme(text).is_some() && self.hdfs_of(text).is_some() {
            return self.data(text);
        }
        self.locate_local(text).map(|(base, rest)| base.join(rest))
    }

    /// How a task's environment spells `path`.
    pub fn uri(&self, path: &Path) -> String {
        let local = || format!("{}{}", if path.is_absolute() { "file:" } else { "" }, path.display());
        self.hdfs.as_ref().and_then(|hdfs| hdfs.uri(path)).unwrap_or_else(local)
    }

    pub fn locate_local<'t>(&self, text: &'t str) -> Result<(&Path, &'t str)> {
        let path = match scheme(text) {
            None if text.is_empty() => return Err(Error::Usage("a path is empty".to_owned())),
            None => text,
            Some(("file", rest)) => rest.strip_prefix("//localhost").filter(|it| it.starts_with('/')).unwrap_or(rest),
            Some(_) => {
                let remedy = "submit the job with --engine hadoop, or run its script under mr-hadoop";
                return Err(Error::Usage(format!("{text} is not on this machine; {remedy}")));
            }
        };
        Ok((if path.starts_with('/') { Path::new("/") } else { &self.working }, path.trim_start_matches('/')))
    }
}

/// Cuts `scheme:/rest` at the colon. Any other colon belongs to a file's name.
pub fn scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let is_name = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    (is_name && rest.starts_with('/')).then_some((scheme, rest))
}

/// Resolves `.` and `..` by name alone, as Hadoop does.
pub fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
