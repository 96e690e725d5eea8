//! Which files a job reads.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{InputFormat, glob};
use crate::error::{About, Error, Result};
use crate::io::input::{Input, is_descriptor, visible_entries};
use crate::io::scratch::Scratch;
use crate::job::{Paths, Properties};
use crate::record::Context;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_FOLDERS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";

#[derive(Clone, Debug)]
pub struct InputFile {
    pub path: PathBuf,
    pub length: u64,
    /// Set for standard input (`-`) or another pipe, of which `path` is a copy.
    pub pipe: Option<PathBuf>,
}

impl InputFile {
    /// The path that the user knows this file by.
    pub fn name(&self) -> &Path {
        self.pipe.as_ref().unwrap_or(&self.path)
    }

    /// Copies a pipe to scratch space, where it can be split, and read again by a retry.
    pub fn store(&mut self, number: usize, scratch: &Scratch) -> Result<()> {
        let Some(pipe) = &self.pipe else { return Ok(()) };
        let input = if pipe == Path::new("-") { Input::Stdin } else { Input::File(pipe.clone()) };
        let name = input.name();
        self.path = scratch.within("input").folder(0)?.join(number.to_string());
        let copy = fs::File::create_new(&self.path).about(self.path.display())?;
        let mut stream = io::BufReader::with_capacity(1 << 20, input.open(&Context::default()).about(&name)?);
        self.length = io::copy(&mut stream, &mut &copy).about(format!("copying {name} to {}", self.path.display()))?;
        Ok(())
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    /// What the pieces of `-input` matched: files and folders.
    pub matches: Vec<PathBuf>,
    pub files: Vec<InputFile>,
    recursive: bool,
    skips_folders: bool,
    /// Whether a folder inside an input folder stands for its `data`.
    has_map_files: bool,
}

impl Listing {
    pub fn new(pieces: &[&str], format: &InputFormat, properties: &Properties, paths: &Paths) -> Result<Self> {
        let skips_folders = format.skips_folders() || properties.flag(IGNORE_FOLDERS, false);
        let mut listing = Self { recursive: properties.flag(RECURSIVE, false), skips_folders, ..Self::default() };
        listing.has_map_files = format.reads_sequence_files();
        for &piece in pieces {
            if piece == "-" {
                listing.files.push(InputFile { path: piece.into(), length: 0, pipe: Some(piece.into()) });
                continue;
            }
            let (base, pattern) = paths.locate(piece)?;
            let mut matches = glob::matches(base, pattern)?;
            if matches.is_empty() {
                // A name such as `data[1].txt` that matches nothing as a glob means itself.
                let path = paths.data(piece)?;
                if !path.exists() {
                    return Err(Error::Failed(format!("Input path does not exist: {}", paths.uri(&path))));
                }
                matches.push(path);
            }
            let before = listing.files.len();
            matches.iter().try_for_each(|path| listing.add(path, &mut Vec::new()))?;
            listing.files[before..].iter().try_for_each(|file| paths.confine(piece, &file.path))?;
            listing.matches.append(&mut matches);
        }
        Ok(listing)
    }

    /// `above` holds the real paths of the folders that are being listed.
    fn add(&mut self, path: &Path, above: &mut Vec<PathBuf>) -> Result<()> {
        let metadata = fs::metadata(path).about(path.display())?;
        if !metadata.is_dir() {
            let pipe = (!metadata.is_file() || is_descriptor(path)).then(|| path.to_owned());
            if pipe.is_some() && !above.is_empty() {
                return Err(Error::Failed(format!("{} is not a regular file; name it to read it", path.display())));
            }
            self.files.push(InputFile { path: path.to_owned(), length: metadata.len(), pipe });
        } else if above.is_empty() || self.recursive {
            let real = fs::canonicalize(path).about(path.display())?;
            if above.contains(&real) {
                return Err(Error::Failed(format!("{} is a link to a folder that it is in", path.display())));
            }
            above.push(real);
            visible_entries(path)?.iter().try_for_each(|entry| self.add(entry, above))?;
            above.pop();
        } else if self.has_map_files && path.join("data").is_file() {
            self.add(&path.join("data"), above)?;
        } else if !self.skips_folders {
            let remedy = format!("add -D {RECURSIVE}=true to read it, or -D {IGNORE_FOLDERS}=true to skip it");
            return Err(Error::Failed(format!("Not a file: {}; {remedy}", path.display())));
        }
        Ok(())
    }
}
