//! A file or folder as the shell knows it. All access goes through [`Entry::path`] or
//! [`Entry::place`], which keep HDFS within the root and its mounts.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::iter;
use std::path::{Path, PathBuf};

use crate::error::{About, Error, Result};
use crate::hadoop::settings::url_decode;
use crate::hadoop::site::Site;
use crate::hadoop::{Hdfs, Location, Volume};
use crate::io::glob;

pub const MISSING: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_FOLDER: &str = "Is a directory";
pub const IS_NO_FOLDER: &str = "Is not a directory";

pub fn fault(shown: &str, problem: &str) -> Error {
    Error::Failed(format!("`{shown}': {problem}"))
}

/// Hadoop prints a path in the style in which it was typed.
#[derive(Clone)]
enum Style {
    RelativeTo(PathBuf),
    /// The scheme and host, or nothing.
    After(String),
}

impl Style {
    fn of(text: &str, working: &Path) -> Self {
        match Volume::split(text) {
            (None, path) if !path.starts_with('/') => Self::RelativeTo(working.to_owned()),
            (None, _) => Self::After(String::new()),
            (Some(Volume::Local), _) => Self::After("file://".to_owned()),
            (Some(_), path) => {
                let start = &text[..text.len() - path.len()];
                Self::After(format!("{start}{}", if start.contains("//") { "" } else { "//" }))
            }
        }
    }

    fn show(&self, path: &Path) -> String {
        let working = match self {
            Self::After(start) => return format!("{start}{}", path.display()),
            Self::RelativeTo(working) if working == path => return ".".to_owned(),
            Self::RelativeTo(working) => working,
        };
        let shared = working.iter().zip(path).take_while(|(a, b)| a == b).count();
        let up = iter::repeat_n(OsStr::new(".."), working.iter().count() - shared);
        up.chain(path.iter().skip(shared)).collect::<PathBuf>().display().to_string()
    }
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub shown: String,
    pub location: Location,
    style: Style,
    hdfs: &'a Hdfs,
}

impl<'a> Entry<'a> {
    /// The path `text` itself, which need not exist.
    pub fn named(text: &str, hdfs: &'a Hdfs) -> Result<Self> {
        let style = Style::of(text, &hdfs.working().path);
        Ok(Self { shown: text.to_owned(), location: hdfs.locate(text)?, style, hdfs })
    }

    /// The same for an operand that is always local, as the source of `-put` is.
    pub fn local(text: &str, site: &'a Site) -> Result<Self> {
        let (_, path) = Volume::split(text);
        if text.is_empty() {
            return Self::named(text, &site.hdfs);
        }
        let start = if path.starts_with('/') { Path::new("/") } else { &site.paths.working };
        let at = |path: &str| Location::top(Volume::Local).join(start).join(path);
        let style = Style::of(text, &site.paths.working);
        let literal = Self { shown: path.to_owned(), location: at(path), style, hdfs: &site.hdfs };
        // Hadoop reads these operands as URIs, so scripts write a space as %20.
        let decoded = literal.at(at(&url_decode(&path.replace('+', "%2B"))));
        Ok(if !literal.exists()? && decoded.exists()? { decoded } else { literal })
    }

    /// All that `pattern` matches. A name such as `data[1]` that matches nothing means itself, if it exists.
    pub fn glob(pattern: &str, hdfs: &'a Hdfs) -> Result<Vec<Self>> {
        let literal = Self::named(pattern, hdfs)?;
        let mut found = hdfs.matches(pattern)?;
        if found.is_empty() && glob::has_wildcard(pattern) && literal.exists()? {
            found.push(literal.location.clone());
        } else if found.is_empty() {
            // What is missing behind a link to the outside is refused like what is there.
            literal.parent().map_or(Ok(()), |parent| hdfs.follow(pattern, &parent.location).map(drop))?;
        }
        found.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(found.into_iter().map(|location| literal.at(location)).collect())
    }

    /// The same, but a path without wildcards need not exist, and a glob must match.
    pub fn glob_or_new(pattern: &str, hdfs: &'a Hdfs) -> Result<Vec<Self>> {
        match Self::glob(pattern, hdfs)? {
            found if !found.is_empty() => Ok(found),
            _ if glob::has_wildcard(pattern) => Err(fault(pattern, MISSING)),
            _ => Ok(vec![Self::named(pattern, hdfs)?]),
        }
    }

    fn at(&self, location: Location) -> Self {
        Self { shown: self.style.show(&location.path), location, style: self.style.clone(), hdfs: self.hdfs }
    }

    pub fn uri(&self) -> String {
        self.hdfs.uri(&self.location)
    }

    /// The local path, to be followed.
    pub fn path(&self) -> Result<PathBuf> {
        self.hdfs.follow(&self.shown, &self.location)
    }

    /// The local path, to be removed or renamed. It may itself be a link to anywhere.
    pub fn place(&self) -> Result<PathBuf> {
        self.hdfs.place(&self.shown, &self.location)
    }

    /// Refuses a `file:` path that the site may not change.
    pub fn writable(self) -> Result<Self> {
        self.hdfs.check_writable(&self.shown, &self.location).map(|()| self)
    }

    pub fn fault(&self, problem: &str) -> Error {
        fault(&self.shown, problem)
    }

    pub fn about<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.about(format_args!("`{}'", self.shown))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(!glob::is_absent(&self.hdfs.map(&self.shown, &self.location)?)?)
    }

    pub fn is_link(&self) -> Result<bool> {
        Ok(self.hdfs.map(&self.shown, &self.location)?.is_symlink())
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

    pub fn parent(&self) -> Option<Self> {
        self.location.parent().map(|parent| self.at(parent))
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Self {
        let child = self.at(self.location.join(&name));
        // Below `..`, even the current folder is reached by that way.
        if self.shown.starts_with("..") && self.exists().is_ok_and(|exists| exists) {
            return Self { shown: Path::new(&self.shown).join(name).display().to_string(), ..child };
        }
        child
    }

    /// The entries of a folder, by name.
    pub fn children(&self) -> Result<Vec<Self>> {
        Ok(self.hdfs.names(&self.shown, &self.location)?.into_iter().map(|name| self.child(name)).collect())
    }

    /// This entry and all that lie below it, each folder before its entries.
    pub fn tree(&self) -> Result<Vec<Self>> {
        let (mut all, mut waiting, mut above) = (Vec::new(), vec![(0, self.clone())], Vec::new());
        while let Some((depth, entry)) = waiting.pop() {
            if entry.is_folder()? {
                let real = entry.about(entry.path()?.canonicalize())?;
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

    /// Fails if a file stands where a folder above this entry would have to be.
    pub fn check_ancestors(&self) -> Result<()> {
        for ancestor in iter::successors(self.parent(), Self::parent) {
            if ancestor.is_folder()? {
                break;
            } else if ancestor.exists()? {
                return Err(Error::Failed(format!("{} (is not a directory)", ancestor.location.path.display())));
            }
        }
        Ok(())
    }

    /// Fails unless the folder exists that this entry would be made in. A name that ends in `/` is that folder.
    pub fn check_parent(&self) -> Result<()> {
        self.check_ancestors()?;
        let folder = if self.shown.ends_with('/') { Some(self.clone()) } else { self.parent() };
        if folder.map_or(Ok(true), |folder| folder.is_folder())? {
            return Ok(());
        }
        Err(self.fault(&format!("{MISSING}: `{}'", self.uri())))
    }

    /// Makes this folder, and those above it.
    pub fn make_folders(&self) -> Result<()> {
        if !self.is_folder()? {
            self.check_ancestors()?;
        }
        self.about(fs::create_dir_all(self.path()?))
    }

    pub fn make_parents(&self) -> Result<()> {
        self.check_ancestors()?;
        self.parent().map_or(Ok(()), |parent| parent.make_folders())
    }

    /// Removes a file, a link, or a folder with all that it holds.
    pub fn remove(&self) -> Result<()> {
        let path = self.place()?;
        let is_folder = self.about(path.symlink_metadata())?.is_dir();
        self.about(if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) })
    }
}
