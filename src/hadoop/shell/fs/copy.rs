//! The commands that copy and move. A file appears whole or not at all.

use std::fs;
use std::io::{self, Read};

use super::Shell;
use super::entry::{EXISTS, Entry, IS_FOLDER, IS_NO_FOLDER, MISSING};
use super::show::pour;
use crate::error::{About, Result};
use crate::io::output::Output;

/// The sources and the destination, which may be left out after a single source.
fn operands<'a>(shell: &Shell<'a>) -> (&'a [&'a str], &'a str) {
    match shell.operands {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

pub fn put(shell: &Shell) -> Result<()> {
    let (names, destination) = operands(shell);
    let destination = Entry::named(destination, shell.paths)?.writable()?;
    if names == ["-"] {
        return write(shell, &destination, io::stdin(), "standard input");
    }
    let sources = names.iter().map(|name| Entry::local(name, shell.paths)).collect::<Result<_>>()?;
    transfer(shell, sources, &destination, copy)
}

pub fn get(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    transfer(shell, shell.matches(patterns)?, &Entry::local(destination, shell.paths)?, |shell, source, target| {
        if shell.name == "moveToLocal" {
            source.clone().writable()?.place()?;
        }
        copy(shell, source, target)
    })
}

pub fn cp(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    transfer(shell, shell.matches(patterns)?, &Entry::named(destination, shell.paths)?.writable()?, copy)
}

pub fn mv(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    let destination = Entry::named(destination, shell.paths)?.writable()?;
    transfer(shell, shell.matches(patterns)?, &destination, |_, source, target| {
        if target.path()?.exists() {
            return Err(target.fault(EXISTS));
        }
        source.about(fs::rename(source.clone().writable()?.place()?, target.place()?))
    })
}

/// Calls `act` with each source and its target: the destination, or a name in it if it is a folder.
fn transfer(
    shell: &Shell,
    sources: Vec<Entry>,
    destination: &Entry,
    act: impl Fn(&Shell, &Entry, &Entry) -> Result<()>,
) -> Result<()> {
    let path = destination.path()?;
    let (is_folder, needs_folder) = (path.is_dir(), sources.len() > 1 || destination.shown.ends_with('/'));
    if !is_folder && (needs_folder || !path.parent().is_some_and(|parent| parent.is_dir())) {
        return Err(destination.fault(if path.exists() { IS_NO_FOLDER } else { MISSING }));
    }
    shell.each(sources, |source| {
        let target = if is_folder { destination.child(source.name()) } else { destination.clone() };
        let (from, to) = (source.about(source.path()?.canonicalize())?, target.path()?);
        let existing = to.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        if existing.is_some_and(|real| real.starts_with(from)) {
            return Err(source.fault(&format!("Cannot be copied or moved into itself, at `{}'", target.shown)));
        }
        act(shell, &source, &target)
    })
}

fn copy(shell: &Shell, source: &Entry, target: &Entry) -> Result<()> {
    for entry in source.tree()? {
        let twin = entry.rebased(source, target);
        if entry.is_folder()? {
            twin.about(fs::create_dir_all(twin.path()?))?;
            continue;
        }
        write(shell, &twin, entry.open()?, &entry.shown)?;
        if shell.has("-p") {
            let (metadata, file) = (entry.metadata()?, twin.open()?);
            twin.about(metadata.modified().and_then(|time| file.set_modified(time)))?;
            twin.about(file.set_permissions(metadata.permissions()))?;
        }
    }
    if shell.name.starts_with("move") { source.remove() } else { Ok(()) }
}

fn write(shell: &Shell, target: &Entry, content: impl Read, name: &str) -> Result<()> {
    if target.is_folder()? {
        return Err(target.fault(IS_FOLDER));
    } else if target.path()?.exists() && !shell.has("-f") {
        return Err(target.fault(EXISTS));
    }
    let output = Output::replacing_with(target.path()?, None)?;
    pour(content, &output).about(name)?;
    output.finish()
}

pub fn getmerge(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    let (destination, mut files) = (Entry::local(destination, shell.paths)?, Vec::new());
    for source in shell.matches(patterns)? {
        files.extend(if source.is_folder()? { source.children()? } else { vec![source] });
    }
    if shell.failed.get() {
        return Ok(());
    }
    destination.about(destination.path()?.parent().map_or(Ok(()), fs::create_dir_all))?;
    let output = Output::replacing_with(destination.path()?, None)?;
    for file in files {
        let metadata = file.metadata()?;
        if !metadata.is_dir() && (metadata.len() > 0 || !shell.has("-skip-empty-file")) {
            file.about(pour(file.open()?, &output))?;
            output.write(if shell.has("-nl") { b"\n" } else { b"" })?;
        }
    }
    output.finish()
}
