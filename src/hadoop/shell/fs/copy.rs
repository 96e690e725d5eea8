//! The commands that copy, move and join. A file appears whole or not at all.

use std::fs::{self, File, FileTimes};
use std::io::{self, ErrorKind, Read};

use itertools::Itertools;

use super::Shell;
use super::entry::{EXISTS, Entry, IS_FOLDER, IS_NO_FOLDER, MISSING, fault};
use super::show::pour;
use super::status::Label;
use crate::error::{About, Error, Result};
use crate::io::output::Output;

/// The sources and the destination, which may be left out after a single source.
fn operands<'a>(shell: &Shell<'a>) -> (&'a [&'a str], &'a str) {
    match shell.operands {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

/// A destination may be a glob that has one match.
fn destination<'a>(shell: &Shell<'a>, text: &str) -> Result<Entry<'a>> {
    let found = Entry::glob_or_new(text, &shell.site.hdfs)?;
    found.into_iter().exactly_one().map_err(|_| fault(text, "Too many matches"))?.writable()
}

pub fn put(shell: &Shell) -> Result<()> {
    let (names, text) = operands(shell);
    let destination = destination(shell, text)?;
    if names == ["-"] {
        let target = if destination.is_folder()? { destination.child("-") } else { destination };
        target.make_parents()?;
        return write(shell, &target, io::stdin(), "standard input");
    }
    let sources = names.iter().map(|name| Entry::local(name, shell.site)).try_collect()?;
    transfer(shell, sources, &destination, |source, target| {
        if shell.name != "moveFromLocal" {
            return copy(shell, source, target);
        } else if target.is_folder()? {
            return Err(target.fault(EXISTS));
        }
        copy_and_remove(shell, source, target)
    })
}

pub fn get(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    transfer(shell, shell.matches(patterns)?, &Entry::local(destination, shell.site)?, |source, target| {
        if shell.name == "moveToLocal" {
            return copy_and_remove(shell, &source.clone().writable()?, target);
        }
        copy(shell, source, target)
    })
}

pub fn cp(shell: &Shell) -> Result<()> {
    let (patterns, text) = operands(shell);
    let destination = destination(shell, text)?;
    transfer(shell, shell.matches(patterns)?, &destination, |source, target| copy(shell, source, target))
}

pub fn mv(shell: &Shell) -> Result<()> {
    let (patterns, text) = operands(shell);
    let destination = destination(shell, text)?;
    transfer(shell, shell.matches(patterns)?, &destination, |source, target| {
        if source.location.volume != target.location.volume {
            return Err(source.fault("Does not match target filesystem"));
        } else if target.exists()? {
            return Err(target.fault(EXISTS));
        }
        match fs::rename(source.clone().writable()?.place()?, target.place()?) {
            // Two mounts may be on different disks.
            Err(error) if error.kind() == ErrorKind::CrossesDevices => copy_and_remove(shell, source, target),
            renamed => source.about(renamed),
        }
    })
}

/// Calls `act` with each source and its target: the destination, or a name in it if it is a folder.
fn transfer(
    shell: &Shell,
    sources: Vec<Entry>,
    destination: &Entry,
    act: impl Fn(&Entry, &Entry) -> Result<()>,
) -> Result<()> {
    let is_folder = destination.is_folder()?;
    match (is_folder, destination.exists()?, sources.len()) {
        (true, ..) | (.., 0) => {}
        (false, false, 1) => destination.check_parent()?,
        (false, false, _) => return Err(destination.fault(MISSING)),
        (false, true, 1) if shell.has("-f") => {}
        (false, true, 1) => return Err(destination.fault(EXISTS)),
        (false, true, _) => return Err(destination.fault(IS_NO_FOLDER)),
    }
    shell.each(sources, |source| {
        let target = if is_folder { destination.child(source.location.name()) } else { destination.clone() };
        if source.metadata()?.is_dir() {
            check_apart(&source, &target)?;
        }
        act(&source, &target)
    })
}

/// Refuses to copy or move a folder into itself, by whichever names, links or mounts.
fn check_apart(folder: &Entry, target: &Entry) -> Result<()> {
    let (from, to) = (folder.about(folder.path()?.canonicalize())?, target.path()?);
    let existing = to.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
    let problem = if to.canonicalize().is_ok_and(|real| real == from) {
        format!("`{}': are identical", target.uri())
    } else if existing.is_some_and(|real| real.starts_with(from)) || target.location.within(&folder.location).is_some()
    {
        format!("`{}': is a subdirectory of itself", target.shown)
    } else {
        return Ok(());
    };
    Err(Error::Failed(format!("`{}' to {problem}", folder.shown)))
}

fn copy(shell: &Shell, source: &Entry, target: &Entry) -> Result<()> {
    let twin_of = |entry: &Entry| match entry.location.within(&source.location) {
        Some(inner) if !inner.is_empty() => target.child(inner),
        _ => target.clone(),
    };
    let mut copied = Vec::new();
    // A folder that could not be made is one failure, whatever it holds.
    let mut lost_folder = None;
    shell
        .each(source.tree()?, |entry| {
            if lost_folder.as_ref().is_some_and(|folder| entry.location.within(folder).is_some()) {
                return Ok(());
            }
            let twin = twin_of(&entry);
            if !entry.is_folder()? {
                write(shell, &twin, entry.open()?, &entry.shown)?;
            } else if twin.exists()? && !twin.is_folder()? {
                lost_folder = Some(entry.location.clone());
                return Err(twin.fault(IS_NO_FOLDER));
            } else {
                twin.make_folders()?;
            }
            copied.push(entry);
            Ok(())
        })
        .and_then(|()| shell.each(copied.iter().rev(), |entry| preserve(shell, entry, &twin_of(entry))))
}

/// Carries over what `-p` asks for: times, ownership and permissions, or those of them that its letters name.
fn preserve(shell: &Shell, source: &Entry, target: &Entry) -> Result<()> {
    let letters = match shell.flags.iter().find_map(|(flag, _)| flag.strip_prefix("-p")) {
        None if shell.name != "mv" => return Ok(()),
        None | Some("") => "top",
        Some(letters) => letters,
    };
    let (metadata, file) = (source.metadata()?, target.about(File::open(target.path()?))?);
    for label in [Label::Owner, Label::Group].into_iter().filter(|_| letters.contains('o')) {
        label.of(source).map_or(Ok(()), |value| label.set(target, &value))?;
    }
    if letters.contains('t') {
        let (accessed, modified) = (source.about(metadata.accessed())?, source.about(metadata.modified())?);
        target.about(file.set_times(FileTimes::new().set_accessed(accessed).set_modified(modified)))?;
    }
    if letters.contains('p') { target.about(file.set_permissions(metadata.permissions())) } else { Ok(()) }
}

/// The source goes only once all of it has arrived.
fn copy_and_remove(shell: &Shell, source: &Entry, target: &Entry) -> Result<()> {
    let (from, failures) = (source.place()?, shell.failures.get());
    if target.path()?.canonicalize().is_ok_and(|to| from.canonicalize().is_ok_and(|from| from == to)) {
        return Err(Error::Failed(format!("`{}' to `{}': are identical", source.shown, target.uri())));
    }
    copy(shell, source, target)?;
    if shell.failures.get() == failures { source.remove() } else { Ok(()) }
}

fn write(shell: &Shell, target: &Entry, content: impl Read, name: &str) -> Result<()> {
    if target.is_folder()? {
        return Err(target.fault(IS_FOLDER));
    } else if target.exists()? && !shell.has("-f") {
        return Err(target.fault(EXISTS));
    }
    let output = Output::replacing_with(&target.path()?, None)?;
    pour(content, &output).about(name)?;
    output.finish()?;
    match super::replicas(&shell.site.settings) {
        replicas if replicas != shell.usual_replicas => Label::Replicas.set(target, &replicas.to_string()),
        _ => Ok(()),
    }
}

pub fn getmerge(shell: &Shell) -> Result<()> {
    let (patterns, destination) = operands(shell);
    let (destination, mut files) = (Entry::local(destination, shell.site)?, Vec::new());
    if destination.is_folder()? {
        return Err(destination.fault(IS_FOLDER));
    }
    for source in shell.matches(patterns)? {
        files.extend(if source.is_folder()? { source.children()? } else { vec![source] });
    }
    if shell.failures.get() > 0 {
        return Ok(());
    }
    destination.make_parents()?;
    let output = Output::replacing_with(&destination.path()?, None)?;
    for file in files {
        let metadata = file.metadata()?;
        if !metadata.is_dir() && (metadata.len() > 0 || !shell.has("-skip-empty-file")) {
            file.about(pour(file.open()?, &output))?;
            output.write(if shell.has("-nl") { b"\n" } else { b"" })?;
        }
    }
    output.finish()
}

pub fn append_to_file(shell: &Shell) -> Result<()> {
    let failure = |message: &str| Err(Error::Failed(message.to_owned()));
    let (names, target) = match shell.operands {
        [names @ .., text] if !names.is_empty() => (names, destination(shell, text)?),
        _ => return failure("missing destination argument"),
    };
    if target.is_folder()? {
        return failure(&format!("Cannot append to directory {}; already exists as a directory.", target.location));
    } else if names == ["-"] {
        return append(&target, |file| io::copy(&mut io::stdin(), file).map(drop).about("standard input"));
    } else if names.contains(&"-") {
        return failure("stdin (-) must be the sole input argument when present");
    }
    let sources: Vec<_> = names.iter().map(|name| Entry::local(name, shell.site)).try_collect()?;
    append_all(&target, &sources)
}

pub fn concat(shell: &Shell) -> Result<()> {
    let entries = shell.matches(shell.operands)?;
    let Some((target, sources)) = entries.split_first().filter(|_| shell.failures.get() == 0) else { return Ok(()) };
    let places: Vec<_> = entries.iter().map(|entry| entry.about(entry.path()?.canonicalize())).try_collect()?;
    let problem = if sources.len() < 2 {
        "The number of source paths is less than 2. <target path> <src path> <src path> ...".to_owned()
    } else if let Some(far) = sources.iter().find(|source| source.location.parent() != target.location.parent()) {
        format!("Source file {} is not in the same directory with the target {}", far.location, target.location)
    } else if !places.iter().all_unique() {
        "A file is named twice".to_owned()
    } else {
        append_all(&target.clone().writable()?, sources)?;
        return sources.iter().try_for_each(Entry::remove);
    };
    Err(Error::Failed(problem))
}

fn append_all(target: &Entry, sources: &[Entry]) -> Result<()> {
    // A source counts as long as it is now, since it may be the target.
    let length = |source: &Entry| source.metadata().map(|it| if it.is_file() { it.len() } else { u64::MAX });
    let lengths: Vec<_> = sources.iter().map(length).try_collect()?;
    append(target, |file| {
        let mut pieces = sources.iter().zip(lengths);
        pieces.try_for_each(|(source, length)| source.about(io::copy(&mut source.open()?.take(length), file)).map(drop))
    })
}

/// If `fill` fails, the target keeps the length that it had.
fn append(target: &Entry, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    target.make_parents()?;
    let mut file = target.about(File::options().create(true).append(true).open(target.path()?))?;
    // As in HDFS, a file has one writer at a time.
    let _ = file.lock();
    let length = target.about(file.metadata())?.len();
    fill(&mut file).inspect_err(|_| drop(file.set_len(length)))
}
