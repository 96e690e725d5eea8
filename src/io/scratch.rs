//! Private scratch space, spread over several folders and gone when the work ends.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use super::publish::Workspace;
use crate::error::{About, Error, Result};
use crate::os::folder::temporary;
use crate::os::lock;

const PREFIX: &str = "mrtools-";

/// A handle on scratch space. Nothing is created until it is needed.
#[derive(Clone, Debug)]
pub struct Scratch {
    roots: Arc<Roots>,
    /// This handle's folder within each root.
    folder: PathBuf,
}

#[derive(Debug)]
struct Roots {
    parents: Vec<PathBuf>,
    /// Our own folder in each parent, once it is made.
    made: Mutex<Vec<Option<Root>>>,
    next: AtomicUsize,
    named: AtomicUsize,
    leftovers: Leftovers,
}

/// What becomes of scratch files that are no longer needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    Remove,
    Keep,
}

/// A folder and, unless it is kept, what removes it.
type Root = (PathBuf, Option<Workspace>);

impl Scratch {
    /// Space in `parents`, or in `$TMPDIR` if there are none.
    pub fn new(mut parents: Vec<PathBuf>, leftovers: Leftovers) -> Self {
        if parents.is_empty() {
            parents.push(temporary());
        }
        let made = Mutex::new(parents.iter().map(|_| None).collect());
        Self {
            roots: Arc::new(Roots { parents, made, next: AtomicUsize::new(0), named: AtomicUsize::new(0), leftovers }),
            folder: PathBuf::new(),
        }
    }

    /// The same space, with files in a subfolder.
    pub fn within(&self, name: impl AsRef<Path>) -> Self {
        Self { roots: self.roots.clone(), folder: self.folder.join(name) }
    }

    /// The top folders made so far.
    pub fn roots(&self) -> Vec<PathBuf> {
        lock(&self.roots.made).iter().flatten().map(|(path, _)| path.clone()).collect()
    }

    /// This handle's folder in the next root, round-robin, that has room for `size` bytes.
    pub fn folder(&self, size: u64) -> Result<PathBuf> {
        let count = self.roots.parents.len();
        let first = self.roots.next.fetch_add(1, Ordering::Relaxed);
        let mut refusals = Vec::new();
        for root in (first..first + count).map(|index| index % count) {
            match self.folder_in(root, size) {
                Ok(folder) => return Ok(folder),
                Err(refusal) => refusals.push(refusal),
            }
        }
        Err(Error::Failed(format!("no scratch folder can take {size} bytes ({})", refusals.iter().join("; "))))
    }

    /// A name such as `STEM7.out` that no other call gives.
    pub fn unique_name(&self, stem: &str) -> String {
        format!("{stem}{}.out", self.roots.named.fetch_add(1, Ordering::Relaxed))
    }

    /// Creates a file that will grow to about `size` bytes.
    pub fn create(&self, name: &str, size: u64) -> Result<(ScratchFile, File)> {
        let path = self.folder(size)?.join(name);
        let file = File::create_new(&path).about(path.display())?;
        Ok((ScratchFile { path, roots: self.roots.clone() }, file))
    }

    fn folder_in(&self, root: usize, size: u64) -> Result<PathBuf> {
        let parent = &self.roots.parents[root];
        let space = rustix::fs::statvfs(parent).about(parent.display())?;
        if space.f_bavail.saturating_mul(space.f_frsize) < size {
            return Err(rustix::io::Errno::NOSPC).about(parent.display());
        }
        let mut made = lock(&self.roots.made);
        let (top, _) = match &mut made[root] {
            Some(top) => top,
            vacant => {
                let top = Workspace::within(parent, PREFIX).about(parent.display())?;
                vacant.insert(match self.roots.leftovers {
                    Leftovers::Keep => (top.keep(), None),
                    Leftovers::Remove => (top.path.clone(), Some(top)),
                })
            }
        };
        // One level at a time: after a signal has removed the top folder, it must not come back.
        let mut folder = top.clone();
        for name in &self.folder {
            folder.push(name);
            if !folder.is_dir() {
                fs::create_dir(&folder).about(folder.display())?;
            }
        }
        Ok(folder)
    }
}

/// A file in scratch space, removed when this is dropped.
#[derive(Debug)]
pub struct ScratchFile {
    pub path: PathBuf,
    roots: Arc<Roots>,
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        if self.roots.leftovers == Leftovers::Remove {
            let _ = fs::remove_file(&self.path);
        }
    }
}
