//! Which files an input stands for. Stages and jobs share these rules.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{About, Error, Result};

/// What a folder inside an input folder means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subfolders {
    Read,
    Skip,
    Refuse {
        remedy: String,
    },
    /// Read those named `name=value`, as Hive and Spark write them, and refuse the others.
    Partitions {
        remedy: String,
    },
}

impl Subfolders {
    /// The rule of a stage that reads a table, without `-r`.
    pub fn of_stage() -> Self {
        Self::Partitions { remedy: "add --recursive to read it, or name the files that you want".to_owned() }
    }

    fn enters(&self, folder: &Path) -> bool {
        match self {
            Self::Read => true,
            Self::Partitions { .. } => folder.file_name().and_then(partition).is_some(),
            Self::Skip | Self::Refuse { .. } => false,
        }
    }
}

/// The name and the value, both still escaped, of a folder that is called `name=value`.
pub fn partition(folder: &OsStr) -> Option<(&[u8], &[u8])> {
    folder.as_encoded_bytes().split_once_str("=").filter(|(name, _)| !name.is_empty())
}

/// How a folder is turned into files.
#[derive(Clone, Debug)]
pub struct Lister {
    pub subfolders: Subfolders,
    /// A subfolder that has a file of this name stands for that file, as a map file does for its `data`.
    pub stand_in: Option<&'static str>,
}

impl Lister {
    /// `path` itself or, for a folder, its files that are not hidden, by name.
    pub fn files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        self.add(path, &mut Vec::new(), &mut files)?;
        Ok(files)
    }

    /// `above` holds the real paths of the folders that are being listed.
    fn add(&self, path: &Path, above: &mut Vec<PathBuf>, files: &mut Vec<PathBuf>) -> Result<()> {
        let name = path.display();
        if !fs::metadata(path).about(&name)?.is_dir() {
            files.push(path.to_owned());
        } else if above.is_empty() || self.subfolders.enters(path) {
            let real = fs::canonicalize(path).about(&name)?;
            if above.contains(&real) {
                return Err(Error::Failed(format!("{name} is a link to a folder that it is in")));
            }
            above.push(real);
            visible_entries(path)?.iter().try_for_each(|entry| self.add(entry, above, files))?;
            above.pop();
        } else if let Some(file) = self.stand_in.map(|file| path.join(file)).filter(|file| file.is_file()) {
            files.push(file);
        } else if let Subfolders::Refuse { remedy } | Subfolders::Partitions { remedy } = &self.subfolders {
            return Err(Error::Failed(format!("Not a file: {name} is a folder inside an input folder; {remedy}")));
        }
        Ok(())
    }
}

/// Whether `path` is a name, such as `/dev/stdin`, for a file that is open already.
pub fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|place| path.starts_with(place))
}

/// Whether the bytes of `path` can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    path == Path::new("-") || is_descriptor(path) || !path.is_file()
}

/// Whether Hadoop passes over a file of this name, such as `_SUCCESS` or `.part-00000.crc`.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
}

fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.about(folder.display())?;
    entries.retain(|path| !is_hidden(path));
    entries.sort();
    Ok(entries)
}
