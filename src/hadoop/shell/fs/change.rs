//! The commands that make, shorten and remove.

use std::fs::{self, File, FileTimes};
use std::io::ErrorKind;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::Shell;
use super::entry::{EXISTS, Entry, IS_FOLDER, IS_NO_FOLDER, MISSING, fault};
use crate::error::{Error, Result};

/// Calls `act` with each operand, or with what it matches. Such a path need not exist.
fn each_target(shell: &Shell, act: impl Fn(Entry) -> Result<()>) -> Result<()> {
    shell.each(shell.operands, |text| shell.each(Entry::glob_or_new(text, &shell.site.hdfs)?, |it| act(it.writable()?)))
}

pub fn mkdir(shell: &Shell) -> Result<()> {
    each_target(shell, |folder| {
        let is_folder = folder.is_folder()?;
        if !is_folder && folder.exists()? {
            return Err(folder.fault(IS_NO_FOLDER));
        } else if shell.has("-p") {
            return folder.make_folders();
        } else if is_folder {
            return Err(folder.fault(EXISTS));
        }
        folder.check_ancestors()?;
        match folder.parent() {
            Some(parent) if !parent.exists()? => Err(fault(&parent.uri(), MISSING)),
            // Scripts use this as a lock, so of two at once only one may succeed.
            _ => folder.about(fs::create_dir(folder.path()?)),
        }
    })
}

pub fn touchz(shell: &Shell) -> Result<()> {
    each_target(shell, |file| {
        match file.path()?.metadata() {
            Ok(metadata) if metadata.is_dir() => return Err(file.fault(IS_FOLDER)),
            Ok(metadata) if metadata.len() > 0 => return Err(file.fault("Not a zero-length file")),
            Ok(_) => file.remove()?,
            Err(_) => file.check_parent()?,
        }
        file.about(File::create_new(file.path()?)).map(drop)
    })
}

fn local_time(text: &str) -> Option<SystemTime> {
    let time = TimeZone::system().to_zoned_datetime(DateTime::strptime("%Y%m%d:%H%M%S", text).ok()?).ok()?;
    Some(UNIX_EPOCH + Duration::from_millis(time.timestamp().as_millisecond().try_into().ok()?))
}

pub fn touch(shell: &Shell) -> Result<()> {
    let parse = |text: &str| {
        let format = "The expected format is yyyyMMdd:HHmmss";
        let invalid = || Error::Usage(format!("Unable to parse the specified timestamp {text}. {format}"));
        local_time(text).ok_or_else(invalid)
    };
    let time = shell.value("-t").map_or_else(|| Ok(SystemTime::now()), parse)?;
    let times = match (shell.has("-a"), shell.has("-m")) {
        (true, false) => FileTimes::new().set_accessed(time),
        (false, true) => FileTimes::new().set_modified(time),
        _ => FileTimes::new().set_accessed(time).set_modified(time),
    };
    each_target(shell, |entry| {
        let file = if entry.exists()? {
            File::open(entry.path()?)
        } else if shell.has("-c") {
            return Ok(());
        } else {
            entry.check_parent()?;
            File::create_new(entry.path()?)
        };
        entry.about(file.and_then(|file| file.set_times(times)))
    })
}

pub fn truncate(shell: &Shell) -> Result<()> {
    let length: u64 = shell.number("Illegal length, a non-negative integer expected")?;
    let mut cut_in_a_block = Vec::new();
    shell.each(shell.matches(&shell.operands[1..])?, |file| {
        let file = file.writable()?;
        let present = file.about(file.open()?.metadata())?.len();
        if length > present {
            let sizes = format!("Current size: {present}, truncate size: {length}.");
            return Err(Error::Usage(format!("Cannot truncate to a larger file size. {sizes}")));
        }
        file.about(File::options().write(true).open(file.path()?).and_then(|file| file.set_len(length)))?;
        if shell.has("-w") && ![0, present].contains(&length) {
            cut_in_a_block.push(file.shown);
            return Ok(());
        }
        shell.print(format_args!("Truncated {} to length: {length}", file.shown))
    })?;
    let report = |file| shell.print(format_args!("Waiting for {file} ...\nTruncated {file} to length: {length}"));
    cut_in_a_block.into_iter().try_for_each(report)
}

pub fn rm(shell: &Shell) -> Result<()> {
    let is_recursive = shell.has("-r") || shell.has("-R");
    let mut found = Vec::new();
    shell.each(shell.operands, |pattern| match Entry::glob(pattern, &shell.site.hdfs)? {
        none if none.is_empty() && !shell.has("-f") => Err(fault(pattern, MISSING)),
        some => {
            found.extend(some);
            Ok(())
        }
    })?;
    shell.each(found, |entry| {
        let entry = entry.writable()?;
        if !entry.exists()? {
            return Err(Error::Failed(format!("File does not exist: {}", entry.uri())));
        } else if !is_recursive && !entry.is_link()? && entry.is_folder()? {
            return Err(entry.fault(IS_FOLDER));
        }
        entry.remove()?;
        shell.report(format_args!("Deleted {}", entry.shown))
    })
}

pub fn rmdir(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |folder| {
        let folder = folder.writable()?;
        let removed = fs::remove_dir(folder.place()?);
        match removed.as_ref().map_err(|error| error.kind()) {
            Err(ErrorKind::DirectoryNotEmpty) if shell.has("--ignore-fail-on-non-empty") => Ok(()),
            Err(ErrorKind::DirectoryNotEmpty) => Err(folder.fault("Directory is not empty")),
            Err(ErrorKind::NotADirectory) => Err(folder.fault(IS_NO_FOLDER)),
            _ => folder.about(removed),
        }
    })
}

/// `-rm` keeps no trash, so there is never anything to remove.
pub fn expunge(_: &Shell) -> Result<()> {
    Ok(())
}
