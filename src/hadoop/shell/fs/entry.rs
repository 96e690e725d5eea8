//! A file or folder as the shell knows it. All access goes through [`Entry::path`] or
//! [`Entry::place`], which keep HDFS within the root.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{About, Error, Result};
use crate::hadoop::{Hdfs, Paths, normal};
use crate::io::glob::all_matches;

pub const MISSING: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_FOLDER: &str = "Is a directory";
pub const IS_NO_FOLDER: &str = "Is not a directory";

pub fn fault(shown: &str, problem: &str) -> Error {
    Error::Failed(format!("`{shown}': {problem}"))
}

#[derive(Clone)]
pub struct Entry<'a> {
    /// In the style in which it was typed: relative, absolute, or a URI.
    pub shown: String,
    path: PathBuf,
    /// None for a local file.
    hdfs: Option<&'a Hdfs>,
}

impl<'a> Entry<'a> {
    /// The path `text` itself, in HDFS unless it starts with `file:`.
    pub fn named(text: &str, paths: &'a Paths) -> Result<Self> {
        let (base, rest) = paths.locate(text)?;
        Ok(Self { shown: text.to_owned(), path: normal(&base.join(rest)), hdfs: paths.hdfs_of(text) })
    }

    pub fn local(text: &str, paths: &Paths) -> Result<Self> {
        let (base, rest) = paths.locate_local(text).map_err(|_| fault(text, "Is not a local path"))?;
        Ok(Self { shown: text.to_owned(), path: base.join(rest), hdfs: None })
    }

    pub fn glob(pattern: &str, paths: &'a Paths) -> Result<Vec<Self>> {
        let (literal, (base, rest)) = (Self::named(pattern, paths)?, paths.locate(pattern)?);
        let found = all_matches(base, rest)?;
        if found.is_empty() {
            literal.place()?;
            return Ok(Vec::from_iter(literal.path.symlink_metadata().is_ok().then_some(literal)));
        }
        let start = &pattern[..pattern.len() - rest.len()];
        let entry = |path: PathBuf| {
            let shown = match path.strip_prefix(base) {
                Ok(inner) if start.is_empty() && inner.as_os_str().is_empty() => ".".to_owned(),
                Ok(inner) => format!("{start}{}", inner.display()),
                Err(_) if path == literal.path => pattern.to_owned(),
                Err(_) => paths.uri(&path),
            };
            Self { shown, path, hdfs: literal.hdfs }
        };
        Ok(found.into_iter().map(entry).collect())
    }

    /// The local path, to be followed.
    pub fn path(&self) -> Result<&Path> {
        self.hdfs.map_or(Ok(()), |hdfs| hdfs.confine(&self.shown, &self.path)).map(|()| &*self.path)
    }

    /// The local path, to be removed or renamed. It may itself be a link to anywhere.
    pub fn place(&self) -> Result<&Path> {
        match (self.hdfs, self.path.parent()) {
            (Some(hdfs), _) if self.path == hdfs.root() => Err(fault(&self.shown, "The root cannot be changed")),
            (Some(hdfs), Some(parent)) => hdfs.confine(&self.shown, parent).map(|()| &*self.path),
            _ => self.path(),
        }
    }

    /// Refuses a `file:` path.
    pub fn writable(self) -> Result<Self> {
        if self.hdfs.is_some() { Ok(self) } else { Err(Hdfs::refuse_change(&self.shown)) }
    }

    pub fn fault(&self, problem: &str) -> Error {
        fault(&self.shown, problem)
    }

    pub fn about<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.about(format_args!("`{}'", self.shown))
    }

    pub fn metadata(&self) -> Result<Metadata> {
        self.about(fs::metadata(self.path()?))
    }

    pub fn is_folder(&self) -> Result<bool> {
        Ok(self.path()?.is_dir())
    }

    pub fn open(&self) -> Result<File> {
        if self.is_folder()? { Err(self.fault(IS_FOLDER)) } else { self.about(File::open(self.path()?)) }
    }

    pub fn name(&self) -> PathBuf {
        let path = normal(&self.path);
        if self.hdfs.is_some_and(|hdfs| path == hdfs.root()) {
            PathBuf::new()
        } else {
            path.file_name().unwrap_or_default().into()
        }
    }

    pub fn child(&self, name: impl AsRef<OsStr>) -> Self {
        let folder = Path::new(if self.shown == "." { "" } else { &self.shown });
        let name = name.as_ref();
        Self { shown: folder.join(name).display().to_string(), path: self.path.join(name), hdfs: self.hdfs }
    }

    /// The entries of a folder, by name.
    pub fn children(&self) -> Result<Vec<Self>> {
        let names =
            fs::read_dir(self.path()?).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = self.about(names)?;
        names.sort();
        Ok(names.into_iter().map(|name| self.child(name)).collect())
    }

    /// This entry and all that lie below it, each folder before its entries.
    pub fn tree(&self) -> Result<Vec<Self>> {
        let (mut all, mut waiting, mut above) = (Vec::new(), vec![(0, self.clone())], Vec::new());
        while let Some((depth, entry)) = waiting.pop() {
            if entry.is_folder()? {
                let real = entry.about(entry.path.canonicalize())?;
                above.truncate(depth);
                if above.contains(&real) {
                    return Err(entry.fault("Is a link to a folder that it is in"));
                }
                above.push(real);
                waiting.extend(entry.children()?.into_iter().rev().map(|child| (depth + 1, child)));
            }
            all.push(entry);
        }
        Ok(all)
    }

    /// What this entry, which is in the tree of `from`, becomes when that is copied to `to`.
    pub fn rebased<'t>(&self, from: &Self, to: &Entry<'t>) -> Entry<'t> {
        self.path.strip_prefix(&from.path).into_iter().flatten().fold(to.clone(), |folder, name| folder.child(name))
    }

    /// Removes a file, a link, or a folder with all that it holds.
    pub fn remove(&self) -> Result<()> {
        let path = self.place()?;
        let is_folder = self.about(path.symlink_metadata())?.is_dir();
        self.about(if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) })
    }
}
