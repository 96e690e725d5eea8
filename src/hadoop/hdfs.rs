//! The local folders that stand for HDFS and for buckets under `mr-hadoop`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::site::refusal;
use super::{Location, Mount, Volume, normal};
use crate::error::{About, Error, Result};
use crate::io::glob;
use crate::os::session::user_name;

/// The name node of a site that names none. A path may name any.
pub const NAME_NODE: &str = "hdfs://localhost:9000";
/// The folder in the root that holds our own records. No HDFS path leads there.
const RECORDS: &str = ".mr-hadoop";

#[derive(Clone, Debug)]
pub struct Hdfs {
    /// The root comes first.
    mounts: Vec<Mount>,
    name_node: String,
    /// Where relative paths start. Its file system is that of all paths without a scheme.
    working: Location,
}

impl Hdfs {
    /// `default` is the value of `fs.defaultFS`. The root is made if need be, unless that is the local file system.
    pub fn open(root: &Path, mounts: &[Mount], default: &str, current_folder: &Path) -> Result<Self> {
        // Old sites give a name node as `host:port`, and the local file system as `local`.
        let volume = if default == "local" { Volume::Local } else { Volume::split(default).0.unwrap_or(Volume::Hdfs) };
        let working = match volume {
            Volume::Local => Location::top(volume).join(current_folder),
            _ => {
                fs::create_dir_all(root).about(root.display())?;
                Location::top(volume).join("user").join(Self::user())
            }
        };
        let folder = root.canonicalize().unwrap_or_else(|_| normal(root));
        let root = Mount { point: Location::top(Volume::Hdfs), folder };
        let name_node = Some(default.trim_end_matches('/')).filter(|uri| uri.starts_with("hdfs://"));
        let hdfs =
            Self { mounts: [&[root], mounts].concat(), name_node: name_node.unwrap_or(NAME_NODE).into(), working };
        let parents = mounts.iter().filter_map(|mount| mount.point.parent());
        parents.filter(|parent| parent.volume != Volume::Local).for_each(|parent| hdfs.provide(&parent));
        Ok(hdfs)
    }

    /// The user as whom HDFS sees us.
    pub fn user() -> String {
        std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(user_name)
    }

    pub fn root(&self) -> &Path {
        &self.mounts[0].folder
    }

    pub fn records(&self) -> PathBuf {
        self.root().join(RECORDS)
    }

    pub fn working(&self) -> &Location {
        &self.working
    }

    /// Whether paths without a scheme are local ones, as in Hadoop's local mode.
    pub fn is_local_mode(&self) -> bool {
        self.working.volume == Volume::Local
    }

    /// The file system that `text` is in.
    pub fn volume(&self, text: &str) -> Volume {
        Volume::split(text).0.unwrap_or_else(|| self.working.volume.clone())
    }

    /// Cuts a path into the folder that it starts from and the rest, which may be a glob.
    pub fn start<'t>(&self, text: &'t str) -> Result<(Location, &'t str)> {
        let (start, path) = match Volume::split(text) {
            (None, "") => return Err(Error::Usage("Can not create a Path from an empty string".to_owned())),
            (None, path) if !path.starts_with('/') => (self.working.clone(), path),
            // To Hadoop, a name node without a path is the home folder.
            (Some(Volume::Hdfs), "") if self.working.volume == Volume::Hdfs => (self.working.clone(), ""),
            (_, path) => (Location::top(self.volume(text)), path.trim_start_matches('/')),
        };
        // Every cluster has these two folders, yet some scripts make them. So they come once they are used.
        let parent = start.join(path).parent();
        for folder in [&self.working, &Location::top(Volume::Hdfs).join("tmp")] {
            let is_used = start == *folder || parent.as_ref().is_some_and(|parent| parent.within(folder).is_some());
            if is_used && folder.volume == Volume::Hdfs {
                self.provide(folder);
            }
        }
        Ok((start, path))
    }

    pub fn locate(&self, text: &str) -> Result<Location> {
        self.start(text).map(|(start, rest)| start.join(rest))
    }

    /// Makes a folder that is taken for granted. Whoever then uses it reports what is wrong with it.
    fn provide(&self, folder: &Location) {
        let _ = self.follow("", folder).map(fs::create_dir_all);
    }

    /// The innermost mount that holds `location`.
    fn mount_of(&self, location: &Location) -> Option<&Mount> {
        let around = self.mounts.iter().filter(|mount| location.within(&mount.point).is_some());
        around.max_by_key(|mount| mount.point.path.as_os_str().len())
    }

    /// The mounts at `folder` and below it. The root is one of them.
    pub fn mounts_within(&self, folder: &Location) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().filter(move |mount| mount.point.within(folder).is_some())
    }

    /// The local path of `location`, to which `text` has led. Nothing is known yet of the links in it.
    pub fn map(&self, text: &str, location: &Location) -> Result<PathBuf> {
        let path = match (self.mount_of(location), &location.volume) {
            (None, Volume::Local) => return Ok(normal(&location.path)),
            _ if location.is_above_top() => return Err(self.outside(text, "")),
            (Some(mount), _) => normal(&mount.folder.join(location.within(&mount.point).unwrap_or(&location.path))),
            (None, volume) => {
                let bucket = Location::top(volume.clone()).to_string();
                let remedy =
                    format!("copy its files to a folder, and give --mount {}=FOLDER", bucket.trim_end_matches('/'));
                return Err(refusal(format!("`{text}'"), format!("mr-hadoop reaches no other file system; {remedy}")));
            }
        };
        if path.starts_with(self.records()) {
            Err(self.outside(text, ", into mr-hadoop's own records"))
        } else {
            Ok(path)
        }
    }

    /// The same, for a path that will be followed to its end.
    pub fn follow(&self, text: &str, location: &Location) -> Result<PathBuf> {
        let path = self.map(text, location)?;
        self.confine(text, &location.volume, &path).map(|()| path)
    }

    /// Refuses a `path` of HDFS or a bucket, which need not exist, unless it is really under the root or a mount.
    pub fn confine(&self, text: &str, volume: &Volume, path: &Path) -> Result<()> {
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(path);
        // In local mode the root may not exist yet, so the nearest folder that does may be above it.
        let is_inside = |real: PathBuf| {
            let real = real.join(path.strip_prefix(existing).unwrap_or(path));
            self.mounts.iter().any(|mount| real.starts_with(&mount.folder))
        };
        if *volume == Volume::Local || existing.canonicalize().is_ok_and(is_inside) {
            return Ok(());
        }
        Err(self
            .outside(text, ", or nowhere, through a symbolic link; give --mount for the folder that holds the data"))
    }

    fn outside(&self, text: &str, cause: &str) -> Error {
        refusal(format!("`{text}'"), format!("the path leads outside the root {}{cause}", self.root().display()))
    }

    /// Refuses to change a `file:` path, except in local mode or under a mount.
    pub fn check_writable(&self, text: &str, location: &Location) -> Result<()> {
        if location.volume != Volume::Local || self.is_local_mode() || self.mount_of(location).is_some() {
            return Ok(());
        }
        let remedy = "to allow it in a folder, give --mount file:///FOLDER=/FOLDER";
        Err(refusal(
            format!("`{text}'"),
            format!("mr-hadoop changes nothing outside the root and its mounts; {remedy}"),
        ))
    }

    /// The local path of something that will be made, removed or renamed. It may itself be a link to anywhere.
    pub fn place(&self, text: &str, location: &Location) -> Result<PathBuf> {
        let path = self.map(text, location)?;
        let reason = match (location.parent(), self.mounts_within(location).next()) {
            (None, _) => "the root of a file system is never removed or replaced".to_owned(),
            (_, Some(Mount { point, .. })) => {
                format!("the mount at {point} is never removed or replaced; mount a folder above it instead")
            }
            _ => return self.confine(text, &location.volume, path.parent().unwrap_or(&path)).map(|()| path),
        };
        Err(refusal(format!("`{text}'"), reason))
    }

    /// The names in `folder`, mounts included, in order. What is not a folder has none.
    pub fn names(&self, text: &str, folder: &Location) -> Result<Vec<OsString>> {
        let mounted = self.mounts.iter().filter(|mount| mount.point.parent().as_ref() == Some(folder));
        let mut names: Vec<_> = mounted.map(|mount| mount.point.name().to_owned()).collect();
        // Of a bucket, only some folders may be mounted.
        if names.is_empty() || folder.volume == Volume::Local || self.mount_of(folder).is_some() {
            let path = self.map(text, folder)?;
            if path.is_dir() {
                self.confine(text, &folder.volume, &path)?;
                names.extend(glob::names(&path)?.into_iter().filter(|name| path.join(name) != self.records()));
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// All that exists and matches the glob `text`, in order.
    pub fn matches(&self, text: &str) -> Result<Vec<Location>> {
        let (start, pattern) = self.start(text)?;
        let mut found = Vec::new();
        for path in glob::expand(&start.path, pattern, |folder| self.names(text, &start.at(folder.to_owned())))? {
            let location = start.at(path);
            if !glob::is_absent(&self.map(text, &location)?)? {
                found.push(location);
            }
        }
        Ok(found)
    }

    /// How Hadoop spells `location` in full.
    pub fn uri(&self, location: &Location) -> String {
        match location.volume {
            Volume::Hdfs => format!("{}{location}", self.name_node),
            Volume::Local => format!("file:{}", location.path.display()),
            Volume::Bucket(_) => location.to_string(),
        }
    }

    /// The location that a local path stands for, if it is under the root or a mount.
    pub fn location_of(&self, path: &Path) -> Option<Location> {
        // In local mode, a path in a mounted folder is more likely to have been named as a local one.
        let mounts = if self.is_local_mode() { &self.mounts[..1] } else { &self.mounts[..] };
        let inner = mounts.iter().filter_map(|mount| Some((mount, path.strip_prefix(&mount.folder).ok()?)));
        inner.min_by_key(|(_, inner)| inner.as_os_str().len()).map(|(mount, inner)| mount.point.join(inner))
    }
}
