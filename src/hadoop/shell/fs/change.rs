//! The commands that make and remove.

use std::fs::{self, File};
use std::io::ErrorKind;

use super::Shell;
use super::entry::{Entry, IS_FOLDER, IS_NO_FOLDER, MISSING, fault};
use crate::error::Result;

pub fn mkdir(shell: &Shell) -> Result<()> {
    shell.each(shell.operands, |text| {
        let folder = Entry::named(text, shell.paths)?.writable()?;
        let path = folder.path()?;
        if path.exists() && !path.is_dir() {
            return Err(folder.fault(IS_NO_FOLDER));
        }
        folder.about(if shell.has("-p") { fs::create_dir_all(path) } else { fs::create_dir(path) })
    })
}

pub fn touchz(shell: &Shell) -> Result<()> {
    shell.each(shell.operands, |text| {
        let file = Entry::named(text, shell.paths)?.writable()?;
        match file.path()?.metadata() {
            Ok(metadata) if metadata.is_dir() => return Err(file.fault(IS_FOLDER)),
            Ok(metadata) if metadata.len() > 0 => return Err(file.fault("Not a zero-length file")),
            Ok(_) => file.remove()?,
            Err(_) => {}
        }
        file.about(File::create_new(file.path()?)).map(drop)
    })
}

pub fn rm(shell: &Shell) -> Result<()> {
    let is_recursive = shell.name == "rmr" || shell.has("-r") || shell.has("-R");
    shell.each(shell.operands, |pattern| {
        let found = Entry::glob(pattern, shell.paths)?;
        if found.is_empty() && !shell.has("-f") {
            return Err(fault(pattern, MISSING));
        }
        shell.each(found, |entry| {
            let entry = entry.writable()?;
            if !is_recursive && entry.about(entry.place()?.symlink_metadata())?.is_dir() {
                return Err(entry.fault(IS_FOLDER));
            }
            entry.remove()?;
            shell.print(format_args!("Deleted {}", entry.shown))
        })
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
