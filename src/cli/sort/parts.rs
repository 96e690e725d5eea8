//! Which part file a line goes to, and the folder that holds them.

use std::fs::File;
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

    /// Lets `fill` write each part in a draft, which then takes this folder's place.
    pub fn write(&self, partitions: u32, fill: impl Fn(u32, &Output) -> Result<()>) -> Result<()> {
        let draft = DraftFolder::create(&self.0, Existing::ReplaceEmpty)?;
        for partition in 0..partitions {
            let name = format!("part-{partition:05}");
            let shown = self.0.join(&name).display().to_string();
            let file = File::create(draft.path().join(name)).about(&shown)?;
            let output = Output::new(shown, file, None)?;
            fill(partition, &output)?;
            output.finish()?;
        }
        draft.publish(|taken| taken)
    }
}
