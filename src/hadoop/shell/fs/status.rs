//! What HDFS would know of a file, and how Hadoop prints it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Shell;
use super::entry::Entry;
use crate::error::Result;
use crate::os::attribute;

pub const STICKY: u32 = 0o1000;

/// What HDFS keeps and a local file does not. A label is only shown; it gives no right and makes no copy.
#[derive(Clone, Copy)]
pub enum Label {
    Owner,
    Group,
    Replicas,
}

impl Label {
    fn attribute(self) -> &'static str {
        ["user.mrtools.owner", "user.mrtools.group", "user.mrtools.replicas"][self as usize]
    }

    pub fn of(self, entry: &Entry) -> Option<String> {
        String::from_utf8(attribute::get(&entry.path().ok()?, self.attribute())?).ok()
    }

    /// Where the file system has no extended attributes, the label is lost and the script goes on.
    pub fn set(self, entry: &Entry, value: &str) -> Result<()> {
        let _ = attribute::set(&entry.path()?, self.attribute(), value.as_bytes());
        Ok(())
    }
}

pub struct Status {
    pub metadata: Metadata,
    pub owner: String,
    pub group: String,
    /// 0 for a folder.
    pub replicas: u64,
}

impl Status {
    pub fn of(entry: &Entry, shell: &Shell) -> Result<Self> {
        let metadata = entry.metadata()?;
        let replicas = Label::Replicas.of(entry).and_then(|text| text.parse().ok()).unwrap_or(shell.usual_replicas);
        Ok(Self {
            owner: Label::Owner.of(entry).unwrap_or_else(|| shell.user.clone()),
            group: Label::Group.of(entry).unwrap_or_else(|| "supergroup".to_owned()),
            replicas: if metadata.is_dir() { 0 } else { replicas },
            metadata,
        })
    }

    pub fn is_folder(&self) -> bool {
        self.metadata.is_dir()
    }

    /// In HDFS a folder has no length.
    pub fn length(&self) -> u64 {
        if self.is_folder() { 0 } else { self.metadata.len() }
    }

    pub fn mode(&self) -> u32 {
        self.metadata.mode() & (STICKY | 0o777)
    }

    /// Such as `rwxr-xr-x`.
    pub fn permissions(&self) -> String {
        let letter = |(bit, letter): (usize, char)| match (self.mode() & (0o400 >> bit) != 0, bit) {
            (true, 8) if self.mode() & STICKY != 0 => 't',
            (false, 8) if self.mode() & STICKY != 0 => 'T',
            (true, _) => letter,
            (false, _) => '-',
        };
        "rwxrwxrwx".chars().enumerate().map(letter).collect()
    }

    pub fn modified(&self) -> Timestamp {
        timestamp(self.metadata.modified().unwrap_or(UNIX_EPOCH))
    }

    /// HDFS keeps no such time for a folder.
    pub fn accessed(&self) -> Timestamp {
        timestamp(self.metadata.accessed().ok().filter(|_| !self.is_folder()).unwrap_or(UNIX_EPOCH))
    }
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or_default()
}

pub fn local_minute(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string()
}

/// A size such as `1023`, `1 K` or `1.3 K`. Halves are rounded up, as in Java.
pub fn human_size(bytes: u64) -> String {
    let Some(mut power) = bytes.checked_ilog(1024).filter(|&power| power > 0) else { return bytes.to_string() };
    let prefix = |power: u32| &"KMGTPE"[power as usize - 1..][..1];
    let tenths = |power: u32| (u128::from(bytes) * 10 + 1024u128.pow(power) / 2) / 1024u128.pow(power);
    if bytes.is_multiple_of(1024u64.pow(power)) {
        return format!("{} {}", tenths(power) / 10, prefix(power));
    } else if tenths(power) >= 10240 {
        power += 1;
    }
    format!("{}.{} {}", tenths(power) / 10, tenths(power) % 10, prefix(power))
}
