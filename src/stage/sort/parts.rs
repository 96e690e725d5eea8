//! Which part file a line goes to, and the folder that holds them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::error::{About, Result};
use crate::io::output::Output;
use crate::io::publish::{DraftFolder, Existing};
use crate::key::Partitioner;
use crate::key::gnu::LineOrder;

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
        Existing::ReplaceEmpty.check(path, std::iter::empty())?;
        Ok(Self(path.to_owned()))
    }

    /// Lets `fill` write the parts in a draft, which then takes this folder's place.
    pub fn write(&self, fill: impl FnOnce(&Parts) -> Result<()>) -> Result<()> {
        let draft = DraftFolder::create(&self.0, Existing::ReplaceEmpty)?;
        fill(&Parts { draft: draft.path(), shown: &self.0 })?;
        draft.publish(|taken| taken)
    }
}

/// The draft of a [`PartFolder`].
pub struct Parts<'a> {
    draft: PathBuf,
    /// What messages call it.
    shown: &'a Path,
}

impl Parts<'_> {
    /// Creates the first part from `number` on that `subfolder` does not have yet.
    pub fn create(&self, subfolder: &Path, number: u32, suffix: Option<&str>) -> Result<Output> {
        let folder = self.draft.join(subfolder);
        fs::create_dir_all(&folder).about(self.shown.join(subfolder).display())?;
        let name = |number| PathBuf::from(format!("part-{number:05}")).with_extension(suffix.unwrap_or_default());
        let name = (number..).map(name).find(|name| !folder.join(name).exists()).unwrap_or_default();
        let shown = self.shown.join(subfolder).join(&name).display().to_string();
        let file = File::create_new(folder.join(name)).about(&shown)?;
        Output::new(shown, file, None)
    }
}
