//! Which files in an output folder a job wrote, and which somebody else put there.
//!
//! Hadoop's own files are known by their names. Whatever else a job writes is a *side file*, and is recorded in an
//! extended attribute: a list in the folder itself would be read as data, by `hadoop fs -getmerge` for one.
//!
//! An attribute holds only a few thousand bytes, so each side file carries its own fingerprint. The folder's attribute
//! shows that there is a record, and lists the fingerprints of what can carry none, such as symbolic links.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::io::codec::Codec;
use crate::os::attribute;

pub const SUCCESS: &str = "_SUCCESS";
/// Where Hadoop's tasks write until they have succeeded.
pub const TEMPORARY: &str = "_temporary";
pub const RECORD: &str = "user.mrtools.written";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Folder,
    Other,
}

/// Whether Hadoop itself writes an entry of this kind at `path`, which starts at the output folder.
pub fn is_hadoops(path: &str, kind: EntryKind) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match path.split('/').collect::<Vec<_>>()[..] {
        [TEMPORARY] => kind == EntryKind::Folder,
        [TEMPORARY, job_attempt, ..] => is_number(job_attempt),
        [name] if kind == EntryKind::File => {
            let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
            let rest = ["part-m-", "part-r-", "part-"].iter().find_map(|prefix| name.strip_prefix(prefix));
            let is_suffix = |text: &str| text.is_empty() || Codec::ALL.iter().any(|codec| codec.suffix() == text);
            let is_part = |(number, suffix)| is_number(number) && is_suffix(suffix);
            name == SUCCESS || rest.and_then(|rest| rest.split_at_checked(5)).is_some_and(is_part)
        }
        _ => false,
    }
}

/// Sixteen hex digits that stand for `bytes`. Records outlive releases, so this is FNV-1a, which never changes.
pub fn digest(bytes: &[u8]) -> String {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step).swap_bytes())
}

/// Something in an output folder, at any depth.
pub(super) struct Entry {
    /// From the output folder on.
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Entry {
    fn is_hadoops(&self) -> bool {
        let kind = match self.metadata.file_type() {
            kind if kind.is_file() => EntryKind::File,
            kind if kind.is_dir() => EntryKind::Folder,
            _ => EntryKind::Other,
        };
        is_hadoops(&self.path.to_string_lossy(), kind)
    }

    /// Changes when the entry is edited, renamed or copied to another name, which makes it somebody else's.
    fn fingerprint(&self) -> String {
        let Self { path, metadata } = self;
        let version = if metadata.is_dir() {
            String::new()
        } else {
            format!("{} {} {}", metadata.len(), metadata.mtime(), metadata.mtime_nsec())
        };
        digest(&[path.as_os_str().as_encoded_bytes(), b"\0", version.as_bytes()].concat())
    }
}

/// What is in `folder`, and in those folders within it that `enters` chooses. A folder comes before its contents.
pub(super) fn walk(folder: &Path, enters: impl Fn(&Entry) -> bool) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut waiting = vec![PathBuf::new()];
    while let Some(inner) = waiting.pop() {
        for found in fs::read_dir(folder.join(&inner))? {
            let found = found?;
            let entry = Entry { path: inner.join(found.file_name()), metadata: found.metadata()? };
            if entry.metadata.is_dir() && enters(&entry) {
                waiting.push(entry.path.clone());
            }
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// Records that all of `folder` is a job's. Where the file system has no attributes, there is no record.
pub(super) fn record(folder: &Path) -> io::Result<()> {
    let mut unmarked = String::new();
    for entry in walk(folder, |_| true)?.iter().filter(|entry| !entry.is_hadoops()) {
        let fingerprint = entry.fingerprint();
        if attribute::set(&folder.join(&entry.path), RECORD, fingerprint.as_bytes()).is_err() {
            unmarked += &(fingerprint + " ");
        }
    }
    let _ = attribute::set(folder, RECORD, unmarked.as_bytes());
    Ok(())
}

pub(super) fn has_record(folder: &Path) -> bool {
    attribute::get(folder, RECORD).is_some()
}

/// What no job wrote in `folder`, by name. A folder among these stands for all that is in it.
pub(super) fn foreign_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let unmarked = attribute::get(folder, RECORD).unwrap_or_default();
    let is_jobs = |entry: &Entry| {
        let has_fingerprint = |record: &[u8]| record.contains_str(entry.fingerprint());
        entry.is_hadoops()
            || has_fingerprint(&unmarked)
            || attribute::get(&folder.join(&entry.path), RECORD).is_some_and(|mark| has_fingerprint(&mark))
    };
    let mut foreign: Vec<_> = walk(folder, is_jobs)?.into_iter().filter(|it| !is_jobs(it)).map(|it| it.path).collect();
    foreign.sort();
    Ok(foreign)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exact_names_are_hadoops() {
        let ours = "_SUCCESS ._SUCCESS.crc part-00000 part-r-00012.gz .part-m-00001.bz2.crc _temporary/1/x";
        assert!(ours.split(' ').all(|path| is_hadoops(path, EntryKind::File)));
        let others = "part-0000 part-202401 part-00000.csv part-00000.gz.bak .part-00000 part-00000.crc part-x-00000 \
                      part-0000é _SUCCESS.old _temporary _temporary/notes a/part-00000";
        assert_eq!(others.split(' ').find(|path| is_hadoops(path, EntryKind::File)), None);
        assert!(!is_hadoops("part-00000", EntryKind::Folder) && !is_hadoops("part-00000", EntryKind::Other));
    }

    #[test]
    fn the_digest_is_that_of_fnv() {
        assert_eq!(digest(b"a"), format!("{:016x}", 0xaf63_dc4c_8601_ec8c_u64.swap_bytes()));
    }
}
