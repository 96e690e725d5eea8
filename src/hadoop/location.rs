//! A place in one of Hadoop's file systems, before it is mapped to this machine.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::scheme;
use crate::error::{About, Error, Result};
use crate::io::glob::climb;

/// One of the file systems that a path can name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Volume {
    /// There is one HDFS, whichever name node a path names.
    Hdfs,
    Local,
    /// The start of its URIs, such as `s3a://logs`. Other spellings of the scheme become this one.
    Bucket(String),
}

impl Volume {
    /// Cuts a URI into its file system and its path. A path without a scheme has no file system of its own.
    pub fn split(text: &str) -> (Option<Self>, &str) {
        let Some((scheme, rest)) = scheme(text) else { return (None, text) };
        let (host, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let volume = match &*scheme.to_ascii_lowercase() {
            "hdfs" | "webhdfs" | "swebhdfs" | "viewfs" => Self::Hdfs,
            // Scripts write `file://tmp/x` by mistake, and no other host can be meant.
            "file" => return (Some(Self::Local), if host == "localhost" { path } else { rest }),
            "s3" | "s3a" | "s3n" => Self::Bucket(format!("s3a://{host}")),
            other => Self::Bucket(format!("{other}://{host}")),
        };
        (Some(volume), path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub volume: Volume,
    /// Absolute. It holds `..` only where that climbs above the top.
    pub path: PathBuf,
}

impl Location {
    pub fn top(volume: Volume) -> Self {
        Self { volume, path: "/".into() }
    }

    /// Goes on by a relative path. As in Hadoop, `..` is resolved by name alone.
    pub fn join(&self, relative: impl AsRef<Path>) -> Self {
        let step = |path: PathBuf, component| match component {
            Component::Normal(name) => path.join(name),
            Component::ParentDir => climb(&path),
            _ => path,
        };
        self.at(relative.as_ref().components().fold(self.path.clone(), step))
    }

    /// Another path in the same file system.
    pub fn at(&self, path: PathBuf) -> Self {
        Self { volume: self.volume.clone(), path }
    }

    pub fn parent(&self) -> Option<Self> {
        self.path.parent().map(|parent| self.at(parent.to_owned()))
    }

    /// Empty for the top.
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// The way from `folder` to here, if this is that folder or lies below it.
    pub fn within(&self, folder: &Self) -> Option<&Path> {
        self.path.strip_prefix(&folder.path).ok().filter(|_| self.volume == folder.volume)
    }

    pub fn is_above_top(&self) -> bool {
        self.path.components().any(|component| component == Component::ParentDir)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let start = match &self.volume {
            Volume::Hdfs => "",
            Volume::Local => "file://",
            Volume::Bucket(bucket) => bucket,
        };
        write!(f, "{start}{}", self.path.display())
    }
}

/// A folder of this machine that stands for a folder of one of Hadoop's file systems.
#[derive(Clone, Debug)]
pub struct Mount {
    pub point: Location,
    /// Absolute, and free of links.
    pub folder: PathBuf,
}

impl Mount {
    pub fn new(prefix: &str, folder: &Path) -> Result<Self> {
        let (volume, path) = Volume::split(prefix);
        let is_absolute = volume.is_some() || path.starts_with('/');
        let point = Location::top(volume.unwrap_or(Volume::Hdfs)).join(path);
        if !is_absolute || point.is_above_top() {
            let examples = "such as /data, or a bucket such as s3://logs";
            return Err(Error::Usage(format!("cannot mount `{prefix}': give an absolute HDFS path, {examples}")));
        } else if point == Location::top(Volume::Hdfs) {
            return Err(Error::Usage(format!("cannot mount `{prefix}': give --root for the whole of HDFS")));
        }
        let subject = format!("cannot mount {} at {prefix}", folder.display());
        match folder.canonicalize().about(&subject)? {
            folder if folder.is_dir() => Ok(Self { point, folder }),
            _ => Err(Error::Usage(format!("{subject}: it is not a folder"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_place_are_equal() {
        let place = |text| {
            let (volume, path) = Volume::split(text);
            Location::top(volume.unwrap_or(Volume::Hdfs)).join(path).to_string()
        };
        assert_eq!(["/a//b/", "hdfs:/a/./b", "HDFS://host:8020/a/c/../b"].map(place), ["/a/b"; 3]);
        assert_eq!(["s3://logs", "s3n://logs/", "s3a://logs/x/.."].map(place), ["s3a://logs/"; 3]);
        assert_eq!(["file:/a", "file:///a", "file://localhost/a"].map(place), ["file:///a"; 3]);
        assert_eq!(place("/a/../../a/b"), "/../a/b");
    }
}
