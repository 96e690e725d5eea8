//! Which files a job reads, by its `-input` options and its properties.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use super::InputFormat;
use crate::error::{Error, Result};
use crate::hadoop::{Paths, Properties, Settings};
use crate::io::file::InputFile;
use crate::io::glob;
use crate::io::listing::{Lister, Subfolders, is_pipe};
use crate::io::scratch::Scratch;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_FOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

/// The paths and globs in the value of one `-input`. Commas separate them, unless the whole value names something.
pub fn patterns<'t>(text: &'t str, paths: &Paths) -> Vec<&'t str> {
    let items = glob::split_at_commas(text);
    if items.len() > 1 && matches_of(text, paths).is_ok() {
        return vec![text];
    }
    items.into_iter().filter(|item| !item.is_empty()).collect()
}

/// The files and folders that `pattern` names: at least one.
fn matches_of(pattern: &str, paths: &Paths) -> Result<Vec<PathBuf>> {
    let matches = paths.matches(pattern)?;
    if !matches.is_empty() {
        return Ok(matches);
    }
    // A name such as `data[1].txt` that matches nothing as a glob means itself.
    match paths.data(pattern)? {
        path if path.exists() => Ok(vec![path]),
        path => Err(Error::Failed(format!("Input path does not exist: {}", paths.uri(&path)))),
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    /// What the patterns matched: files and folders.
    pub matches: Vec<PathBuf>,
    /// Files and pipes; `-` is standard input.
    pub files: Vec<PathBuf>,
}

impl Listing {
    pub fn new(patterns: &[&str], format: &InputFormat, properties: &Properties, paths: &Paths) -> Result<Self> {
        let lister = lister(format, properties);
        let mut listing = Self::default();
        for &pattern in patterns {
            if pattern == "-" {
                listing.files.push(pattern.into());
                continue;
            }
            for path in matches_of(pattern, paths)? {
                let mounted = if properties.flag(RECURSIVE, false) { paths.mounts_in(&path) } else { Vec::new() };
                for file in [&path].into_iter().chain(&mounted).map(|top| lister.files(top)).flatten_ok() {
                    let file = file?;
                    if file != path && is_pipe(&file) {
                        let name = file.display();
                        return Err(Error::Failed(format!("{name} is not a regular file; name it to read it")));
                    }
                    paths.confine(pattern, &file)?;
                    listing.files.push(file);
                }
                listing.matches.push(path);
            }
        }
        Ok(listing)
    }

    /// Notes what each file holds now, and copies each pipe to `scratch`.
    pub fn inspect(&self, scratch: &Scratch) -> Result<Vec<Arc<InputFile>>> {
        let inspect = |(number, path): (usize, &PathBuf)| {
            if is_pipe(path) { InputFile::of_pipe(path, number, scratch) } else { InputFile::new(path) }
        };
        self.files.iter().enumerate().map(inspect).collect()
    }
}

fn lister(format: &InputFormat, properties: &Properties) -> Lister {
    let subfolders = if properties.flag(RECURSIVE, false) {
        Subfolders::Read
    } else if format.skips_folders() || properties.flag(IGNORE_FOLDERS, false) {
        Subfolders::Skip
    } else {
        Subfolders::Refuse {
            remedy: format!("add -D {RECURSIVE}=true to read it, or -D {IGNORE_FOLDERS}=true to skip it"),
        }
    };
    Lister { subfolders, stand_in: format.reader.reads_only_sequence_files().then_some("data") }
}
