//! The files that travel with a job, and appear as links in each task's folder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use super::archive::Archive;
use crate::error::{About, Error, Result};
use crate::hadoop::{Paths, Properties, Settings, normal};
use crate::io::scratch::Scratch;
use crate::job::Refusal;

/// The option that named something to ship.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShipOption {
    File,
    Files,
    CacheFile,
    Archives,
    CacheArchive,
}

impl ShipOption {
    fn is_archive(self) -> bool {
        matches!(self, Self::Archives | Self::CacheArchive)
    }

    /// Cuts `PATH#NAME` in two. To `-file`, a `#` is part of the path.
    pub fn split_alias(self, text: &str) -> (&str, Option<&str>) {
        match text.split_once('#').filter(|_| self != Self::File) {
            Some((path, alias)) => (path, Some(alias).filter(|alias| !alias.is_empty())),
            None => (text, None),
        }
    }

    pub fn is_cache(self) -> bool {
        matches!(self, Self::CacheFile | Self::CacheArchive)
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub option: ShipOption,
    pub source: PathBuf,
    /// The link's path within a task's folder.
    pub name: PathBuf,
}

impl Item {
    fn new(option: ShipOption, text: &str, paths: &Paths) -> Result<Self> {
        let (path, alias) = option.split_alias(text);
        let (source, refusal) = if option.is_cache() {
            (paths.data(path), Refusal::CacheFile)
        } else {
            (paths.local(path), Refusal::Usage)
        };
        let source = source?;
        fs::metadata(&source).about(format_args!("cannot ship {path}")).map_err(|error| refusal.because(error))?;
        let name = match alias {
            None => normal(&source).file_name().unwrap_or_default().into(),
            Some(alias) => PathBuf::from(alias),
        };
        let stays_inside = name.components().all(|component| matches!(component, Component::Normal(_)));
        if !stays_inside || name.as_os_str().is_empty() || name == Path::new("tmp") {
            return Err(Error::Usage(format!("cannot ship {path} as {:?}; add another name after #", name.display())));
        }
        Ok(Self { option, source, name })
    }

    fn archive(&self) -> Option<Archive> {
        Archive::of_path(&self.source).filter(|_| self.option.is_archive() && !self.source.is_dir())
    }

    /// Makes the copy at `target` that tasks see.
    fn store(&self, target: &Path, scratch: &[PathBuf]) -> Result<()> {
        if let Some(archive) = self.archive() {
            return archive.unpack(&self.source, target);
        }
        copy_tree(&self.source, target, scratch).about(format_args!("cannot ship {}", self.source.display()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Shipment {
    /// No name is another's, or lies within another.
    pub items: Vec<Item>,
}

impl Shipment {
    pub fn new(
        named: &[(ShipOption, String)],
        properties: &Properties,
        paths: &Paths,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut named = named.to_vec();
        let lists = [("files", ShipOption::CacheFile), ("archives", ShipOption::CacheArchive)];
        for (list, option) in lists {
            let list = properties.word(&format!("mapreduce.job.cache.{list}"));
            named.extend(list.iter().flat_map(|list| list.split(',')).map(|text| (option, text.trim().to_owned())));
        }
        let mut shipment = Self::default();
        for (option, text) in named {
            shipment.add(Item::new(option, &text, paths)?, warnings)?;
        }
        Ok(shipment)
    }

    fn add(&mut self, item: Item, warnings: &mut Vec<String>) -> Result<()> {
        if item.option.is_archive() && item.archive().is_none() {
            let known = ".zip, .jar, .tar, .tgz or .tar.gz";
            warnings.push(format!("{} is shipped unopened, as it is not a {known} file", item.source.display()));
        }
        let clashes = |other: &&mut Item| other.name.starts_with(&item.name) || item.name.starts_with(&other.name);
        let Some(earlier) = self.items.iter_mut().find(clashes) else {
            self.items.push(item);
            return Ok(());
        };
        if earlier.source == item.source
            && earlier.name == item.name
            && earlier.option.is_archive() == item.option.is_archive()
        {
            return Ok(());
        }
        let clash = format!(
            "{} and {} are both shipped as {}",
            earlier.source.display(),
            item.source.display(),
            item.name.display()
        );
        if earlier.option.is_cache() && item.option.is_cache() {
            return Err(Error::Usage(format!("{clash}; give them different names after #")));
        }
        // On a cluster an archive beats a file, and a later upload overwrites one of the same base name.
        let wins = match (earlier.option.is_archive(), item.option.is_archive()) {
            (false, true) => true,
            (true, false) => false,
            _ => earlier.source.file_name() == item.source.file_name() && !item.option.is_cache(),
        };
        if wins && earlier.name == item.name {
            *earlier = item;
        }
        warnings.push(format!("{clash}; tasks get {}", earlier.source.display()));
        Ok(())
    }

    /// The file of which a task finds a copy at the relative `path` in its folder. For a path into an archive,
    /// which is not unpacked yet, that is the archive.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        let path = path.strip_prefix(".").unwrap_or(path);
        self.items.iter().find_map(|item| {
            let rest = path.strip_prefix(&item.name).ok()?;
            let source =
                if item.archive().is_some() || rest.is_empty() { item.source.clone() } else { item.source.join(rest) };
            (item.option.is_archive() || source.is_file()).then_some(source)
        })
    }

    /// The name under which `-file` ships the file at `path`.
    pub fn name_of_file(&self, path: &Path) -> Option<&Path> {
        let real = fs::canonicalize(path).ok()?;
        let is_it =
            |item: &&Item| item.option == ShipOption::File && fs::canonicalize(&item.source).is_ok_and(|it| it == real);
        self.items.iter().find(is_it).map(|item| item.name.as_path())
    }

    /// Copies everything once, so that tasks cannot change the user's files or see them change.
    pub fn store(&self, scratch: &Scratch) -> Result<ShippedCopies> {
        let store = |(number, item): (usize, &Item)| {
            let folder = scratch.within(number.to_string()).folder(0)?;
            let copy = folder.join(item.source.file_name().unwrap_or(item.name.as_os_str()));
            item.store(&copy, &scratch.roots()).map(|()| (item.name.clone(), copy))
        };
        self.items.iter().enumerate().map(store).collect::<Result<_>>().map(ShippedCopies)
    }
}

/// The name and the copy of each shipped item.
pub struct ShippedCopies(Vec<(PathBuf, PathBuf)>);

impl ShippedCopies {
    pub fn iter(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().map(|(name, copy)| (name.as_path(), copy.as_path()))
    }

    pub fn link_into(&self, folder: &Path) -> io::Result<()> {
        for (name, copy) in &self.0 {
            if let Some(parent) = name.parent().filter(|parent| !parent.as_os_str().is_empty()) {
                fs::create_dir_all(folder.join(parent))?;
            }
            symlink(copy, folder.join(name))?;
        }
        Ok(())
    }
}

/// Follows links, and leaves out the folders in `excluded`. Files become read-only and executable.
fn copy_tree(source: &Path, target: &Path, excluded: &[PathBuf]) -> io::Result<()> {
    if !source.is_dir() {
        let mut copy = File::options().write(true).create_new(true).mode(0o500).open(target)?;
        return io::copy(&mut File::open(source)?, &mut copy).map(drop);
    }
    fs::create_dir(target)?;
    let real = fs::canonicalize(source)?;
    let excluded = [excluded, std::slice::from_ref(&real)].concat();
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let path = entry.path();
        // A link to a folder that is being copied, or to the copies, would never end.
        if path.is_file() || path.is_dir() && !excluded.contains(&fs::canonicalize(&path)?) {
            copy_tree(&path, &target.join(entry.file_name()), &excluded)?;
        }
    }
    Ok(())
}
