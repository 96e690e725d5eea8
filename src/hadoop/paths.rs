//! The one place where a path that the user typed becomes a path on this machine.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::{Hdfs, Volume};
use crate::error::{About, Error, Result};
use crate::io::glob;

#[derive(Clone, Debug)]
pub struct Paths {
    /// The caller's folder.
    pub working: PathBuf,
    /// Under `mr-hadoop`, where data without a scheme is.
    pub hdfs: Option<Hdfs>,
}

impl Paths {
    pub fn new() -> Result<Self> {
        Ok(Self { working: env::current_dir().about("the current folder")?, hdfs: None })
    }

    /// Refuses a `path`, to which `text` has led, that has strayed out of HDFS.
    pub fn confine(&self, text: &str, path: &Path) -> Result<()> {
        self.hdfs.as_ref().map_or(Ok(()), |hdfs| hdfs.confine(text, &hdfs.volume(text), path))
    }

    /// What the glob of an `-input` matches, by name. Hidden files count only if nothing else can be meant.
    pub fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let Some(hdfs) = &self.hdfs else {
            return self.locate_local(pattern).and_then(|(base, rest)| glob::matches(base, rest));
        };
        let found = hdfs.matches(pattern)?.into_iter().filter(|found| glob::shows(pattern, &found.path));
        found.map(|location| hdfs.follow(pattern, &location)).collect()
    }

    /// The folders that are mounted below `folder`, which a walk of that folder would miss.
    pub fn mounts_in(&self, folder: &Path) -> Vec<PathBuf> {
        let Some((hdfs, top)) = self.hdfs.as_ref().and_then(|hdfs| Some((hdfs, hdfs.location_of(folder)?))) else {
            return Vec::new();
        };
        let is_visible = |inner: &Path| !inner.is_empty() && !inner.ancestors().any(crate::io::listing::is_hidden);
        let below = hdfs.mounts_within(&top).filter(|mount| mount.point.within(&top).is_some_and(is_visible));
        below.map(|mount| mount.folder.clone()).collect()
    }

    /// Where an `-input` leads, if it is not taken as a glob.
    pub fn data(&self, text: &str) -> Result<PathBuf> {
        match &self.hdfs {
            Some(hdfs) => hdfs.follow(text, &hdfs.locate(text)?),
            None => self.locate_local(text).map(|(base, rest)| normal(&base.join(rest))),
        }
    }

    /// Where an `-output` leads. Its drafts, which are beside it, are under the root or a mount too.
    pub fn output(&self, text: &str) -> Result<PathBuf> {
        if let Some(hdfs) = &self.hdfs {
            let location = hdfs.locate(text)?;
            hdfs.check_writable(text, &location)?;
            hdfs.place(text, &location)?;
        }
        self.data(text)
    }

    /// Where a file that the submitter reads, such as one to ship, is.
    pub fn local(&self, text: &str) -> Result<PathBuf> {
        if self.hdfs.is_some() && Volume::split(text).0.is_some_and(|volume| volume != Volume::Local) {
            return self.data(text);
        }
        self.locate_local(text).map(|(base, rest)| base.join(rest))
    }

    /// How a task's environment spells `path`.
    pub fn uri(&self, path: &Path) -> String {
        let local = || format!("{}{}", if path.is_absolute() { "file:" } else { "" }, path.display());
        let in_hdfs = |hdfs: &Hdfs| hdfs.location_of(path).map(|location| hdfs.uri(&location));
        self.hdfs.as_ref().and_then(in_hdfs).unwrap_or_else(local)
    }

    /// Cuts a local path into the folder that it starts from and the rest, which may be a glob.
    pub fn locate_local<'t>(&self, text: &'t str) -> Result<(&Path, &'t str)> {
        match Volume::split(text) {
            (None, "") => Err(Error::Usage("a path is empty".to_owned())),
            (None, path) if !path.starts_with('/') => Ok((&self.working, path)),
            (None | Some(Volume::Local), path) => Ok((Path::new("/"), path.trim_start_matches('/'))),
            (Some(_), _) => {
                let remedy = "submit the job with --engine hadoop, or run its script under mr-hadoop";
                Err(Error::Usage(format!("{text} is not on this machine; {remedy}")))
            }
        }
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
