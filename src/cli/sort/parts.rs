//! Which part file a line goes to, and the folder that holds them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{About, Error, Result};
use crate::io::output::Output;
use crate::key::Partitioner;
use crate::key::gnu::LineOrder;
use crate::os::folder::PrivateFolder;

/// Partitions whole lines by the first key of an order.
#[derive(Debug)]
pub struct ByFirstKey(pub LineOrder, pub Box<dyn Partitioner>);

impl Partitioner for ByFirstKey {
    fn hash(&self, line: &[u8]) -> i32 {
        self.1.hash(self.0.first_key(line))
    }
}

/// A folder of part files that does not exist yet, or is empty.
pub struct PartFolder(PathBuf);

impl PartFolder {
    pub fn new(path: &Path) -> Result<Self> {
        if path.symlink_metadata().is_ok() && !fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Error::Failed(format!("{} already exists; remove it, or name a new folder", path.display())));
        }
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map(Self).about(path.display())
    }

    /// Lets `fill` write each part in a hidden folder, which then takes this one's place.
    pub fn write(&self, partitions: u32, fill: impl Fn(u32, &Output) -> Result<()>) -> Result<()> {
        let (parent, subject) = (self.0.parent().unwrap_or(&self.0), format!("cannot write {}", self.0.display()));
        fs::create_dir_all(parent).about(&subject)?;
        let hidden = PrivateFolder::new(parent, ".mr-sort-").about(&subject)?;
        // Unlike the private one, this folder has the permissions that the user expects.
        let draft = hidden.path.join("parts");
        fs::create_dir(&draft).about(&subject)?;
        for partition in 0..partitions {
            let name = format!("part-{partition:05}");
            let file = File::create(draft.join(&name)).about(&subject)?;
            let output = Output::new(self.0.join(name).display().to_string(), file, None)?;
            fill(partition, &output)?;
            output.finish()?;
        }
        // A rename replaces no folder that holds anything.
        fs::rename(draft, &self.0).about(subject)
    }
}
