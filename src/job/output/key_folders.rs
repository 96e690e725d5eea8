//! `MultipleValueOutputFormat` of nicknack and oddjob: each record's value goes to a part file in the folder that its
//! key names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{About, Error, Result, quoted};
use crate::io::codec::Codec;
use crate::io::publish::ownership::{EntryKind, TEMPORARY, is_hadoops};
use crate::record::{Context, Record, Sink};

pub const CLASSES: [&str; 2] = ["nicknack.MultipleValueOutputFormat", "oddjob.hadoop.MultipleValueOutputFormat"];

/// How much a task holds in memory before it appends to its files.
const MOST_HELD: usize = 8 << 20;
const LONGEST_NAME: usize = 255;

/// The part files of one task. At most one of them is open at a time, so there may be any number.
pub struct KeyFolders<'a> {
    /// The task's part file as it would be without folders.
    part: &'a Path,
    /// What ends each value. Without it the records have no values, and leave no lines.
    line_end: Option<u8>,
    /// By folder: the lines that are not in its file yet.
    held: BTreeMap<PathBuf, Vec<u8>>,
    held_size: usize,
    context: &'a Context,
}

impl<'a> KeyFolders<'a> {
    pub fn new(part: &'a Path, line_end: Option<u8>, context: &'a Context) -> Self {
        Self { part, line_end, held: BTreeMap::new(), held_size: 0, context }
    }

    fn file_in(part: &Path, folder: &Path) -> PathBuf {
        part.with_file_name(folder).join(part.file_name().unwrap_or_default())
    }

    fn append_held(&mut self) -> Result<()> {
        let is_due = |(_, lines): &(&PathBuf, &mut Vec<u8>)| lines.capacity() > 0;
        for (folder, lines) in self.held.iter_mut().filter(is_due) {
            self.context.tick()?;
            let path = Self::file_in(self.part, folder);
            let append = |lines: Vec<u8>| {
                fs::create_dir_all(self.part.with_file_name(folder))?;
                File::options().create(true).append(true).open(&path)?.write_all(&lines)
            };
            append(std::mem::take(lines)).about(path.display())?;
        }
        self.held_size = 0;
        Ok(())
    }

    /// Completes the files, and returns their size. They are compressed only now, as not every codec can append.
    pub fn close(&mut self, codec: Option<Codec>) -> Result<u64> {
        self.append_held()?;
        let mut size = 0;
        for folder in self.held.keys() {
            self.context.tick()?;
            let path = Self::file_in(self.part, folder);
            codec.map_or(Ok(()), |codec| compress(&path, codec)).about(path.display())?;
            size += fs::metadata(&path).about(path.display())?.len();
        }
        Ok(size)
    }
}

impl Sink for KeyFolders<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for group in records.chunk_by(|a, b| a.key == b.key) {
            let key = group[0].key;
            let folder = folder_of(key).map_err(|problem| Error::Data {
                place: format!("key {}", quoted(key)),
                problem: format!("MultipleValueOutputFormat makes a folder of each key, but this one {problem}"),
            })?;
            let lines = self.held.entry(folder).or_default();
            // Reserved room also marks a file as due whose records leave no lines.
            lines.reserve(1);
            for (record, line_end) in group.iter().zip(self.line_end.iter().cycle()) {
                lines.extend_from_slice(record.value);
                lines.push(*line_end);
                self.held_size += record.value.len() + 1;
            }
        }
        if self.held_size > MOST_HELD { self.append_held() } else { Ok(()) }
    }
}

fn compress(path: &Path, codec: Codec) -> io::Result<()> {
    let mut plain = File::open(path)?;
    fs::remove_file(path)?;
    let mut encoder = codec.encoder(File::create_new(path)?)?;
    io::copy(&mut plain, &mut encoder)?;
    encoder.finish()
}

/// The path that `key` names within the output folder, resolved as Hadoop does, or else what is wrong with it.
fn folder_of(key: &[u8]) -> Result<PathBuf, &'static str> {
    const LEAVES: &str = "would leave the output folder";
    let is_uri = key.split_once_str("/").is_some_and(|(start, _)| start.ends_with(b":"));
    if key.starts_with(b"/") || is_uri {
        return Err(LEAVES);
    }
    if key.is_empty() {
        return Err("is empty");
    }
    let mut folder = PathBuf::new();
    for name in key.split_str("/") {
        match name {
            b"" | b"." => {}
            b".." if folder.pop() => {}
            b".." => return Err(LEAVES),
            _ if name.contains(&0) || name.len() > LONGEST_NAME => return Err("cannot be the name of a folder"),
            _ if name == TEMPORARY.as_bytes() || is_hadoops(&name.to_str_lossy(), EntryKind::File) => {
                return Err("is the name of one of Hadoop's own files");
            }
            _ => folder.push(OsStr::from_bytes(name)),
        }
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_a_folder_within_the_output_or_none() {
        let inside = ["a", "2024/01//", "./a/../b", "12:30", "a..b", "."].map(|key| folder_of(key.as_bytes()).unwrap());
        assert_eq!(inside, ["a", "2024/01", "b", "12:30", "a..b", ""].map(PathBuf::from));
        for key in ["", "..", "a/../../b", "/a", "file:/a", "hdfs://a/b", "a\0", "_SUCCESS", "a/part-00000"] {
            assert!(folder_of(key.as_bytes()).is_err(), "{key}");
        }
    }
}
