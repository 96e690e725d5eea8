//! The commands that describe files one by one: `-ls`, `-stat`, `-find`, `-test` and `-getfacl`.

use std::ffi::OsStr;

use rustix::fs::{Access, access};

use super::Shell;
use super::entry::Entry;
use super::status::{Status, local_minute};
use crate::error::{Error, Result};
use crate::hadoop::site::block_size;
use crate::io::glob::name_matcher;

pub fn ls(shell: &Shell) -> Result<()> {
    let mut listing = Listing { shell, widths: [3, 0, 0, 10] };
    shell.each(shell.matches(shell.operands)?, |entry| {
        if !shell.has("-d") && entry.is_folder()? {
            return listing.folder(&entry);
        }
        let status = Status::of(&entry, shell)?;
        listing.widen(&status);
        listing.line(&entry, &status)
    })
}

struct Listing<'a> {
    shell: &'a Shell<'a>,
    /// Of replicas, owner, group and length. As in Hadoop, they only grow.
    widths: [usize; 4],
}

impl Listing<'_> {
    fn folder(&mut self, folder: &Entry) -> Result<()> {
        let shell = self.shell;
        let mut entries = Vec::new();
        shell
            .each(folder.children()?, |entry| Status::of(&entry, shell).map(|status| entries.push((entry, status))))?;
        if shell.has("-R") {
            // Hadoop keeps the name node's order, which is that of Java's signed bytes, whatever the flags.
            let signed =
                |entry: &Entry| entry.location.name().as_encoded_bytes().iter().map(|&byte| byte as i8).collect();
            entries.sort_by_cached_key::<Vec<i8>, _>(|(entry, _)| signed(entry));
        } else {
            entries.sort_by(|(a, of_a), (b, of_b)| {
                let order = match () {
                    () if shell.has("-t") => self.time(of_b).cmp(&self.time(of_a)),
                    () if shell.has("-S") => of_b.length().cmp(&of_a.length()),
                    () => as_in_uri(a.location.name()).cmp(&as_in_uri(b.location.name())),
                };
                if shell.has("-r") { order.reverse() } else { order }
            });
            if !entries.is_empty() && !shell.has("-C") {
                shell.print(format_args!("Found {} items", entries.len()))?;
            }
        }
        entries.iter().for_each(|(_, status)| self.widen(status));
        shell.each(entries, |(entry, status)| {
            self.line(&entry, &status)?;
            if shell.has("-R") && status.is_folder() && !entry.is_link()? { self.folder(&entry) } else { Ok(()) }
        })
    }

    fn time(&self, status: &Status) -> jiff::Timestamp {
        if self.shell.has("-u") { status.accessed() } else { status.modified() }
    }

    fn widen(&mut self, status: &Status) {
        let cells = [&status.replicas.to_string(), &status.owner, &status.group, &status.length().to_string()];
        for (width, cell) in self.widths.iter_mut().zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }

    fn line(&self, entry: &Entry, status: &Status) -> Result<()> {
        let shell = self.shell;
        let path = entry.shown.replace(|c: char| shell.has("-q") && c.is_control(), "?");
        if shell.has("-C") {
            return shell.print(path);
        }
        let (kind, replicas, policy) = match status.is_folder() {
            true => ('d', "-".to_owned(), "           "),
            false => ('-', status.replicas.to_string(), "Replicated "),
        };
        let policy = if shell.has("-e") { policy } else { "" };
        let (Status { owner, group, .. }, [first, second, third, fourth]) = (status, self.widths);
        let (permissions, size, time) =
            (status.permissions(), shell.size(status.length()), local_minute(self.time(status)));
        shell.print(format_args!(
            "{kind}{permissions} {replicas:>first$} {owner:second$} {group:third$} {policy}{size:>fourth$} {time} {path}"
        ))
    }
}

pub fn stat(shell: &Shell) -> Result<()> {
    let (format, patterns) = match shell.operands {
        [format] if format.contains('%') => return Err(super::wrong_count("Not enough", 1, 0)),
        [format, patterns @ ..] if format.contains('%') => (*format, patterns),
        patterns => ("%y", patterns),
    };
    let block = block_size(&shell.site.properties)?;
    shell.each_in_trees(patterns, |entry| {
        let status = Status::of(entry, shell)?;
        let (mut line, mut characters) = (String::new(), format.chars());
        while let Some(character) = characters.next() {
            line += &match (character == '%').then(|| characters.next()) {
                None => character.to_string(),
                Some(None) => break,
                Some(Some('a')) => format!("{:o}", status.mode()),
                Some(Some('A')) => status.permissions(),
                Some(Some('b')) => status.length().to_string(),
                Some(Some('F')) => if status.is_folder() { "directory" } else { "regular file" }.to_owned(),
                Some(Some('g')) => status.group.clone(),
                Some(Some('n')) => entry.location.name().display().to_string(),
                Some(Some('o')) => if status.is_folder() { 0 } else { block }.to_string(),
                Some(Some('r')) => status.replicas.to_string(),
                Some(Some('u')) => status.owner.clone(),
                Some(Some('x')) => status.accessed().strftime("%F %T").to_string(),
                Some(Some('X')) => status.accessed().as_millisecond().to_string(),
                Some(Some('y')) => status.modified().strftime("%F %T").to_string(),
                Some(Some('Y')) => status.modified().as_millisecond().to_string(),
                Some(Some(other)) => other.to_string(),
            };
        }
        shell.print(line)
    })
}

/// A part of the expression of `-find`. The parts apply in turn, until a name does not match.
enum Term {
    Name(Box<dyn Fn(&str) -> bool>),
    Print { end: char },
}

pub fn find(shell: &Shell) -> Result<()> {
    let count = shell.operands.iter().take_while(|word| !word.starts_with('-')).count();
    let (patterns, mut words) = shell.operands.split_at(count);
    let mut terms = Vec::new();
    while let Some(&word) = words.split_off_first() {
        let mut pattern = || words.split_off_first().ok_or_else(|| Error::Usage(format!("{word} needs a pattern")));
        terms.push(match word {
            "-a" | "-and" => continue,
            "-print" => Term::Print { end: '\n' },
            "-print0" => Term::Print { end: '\0' },
            "-name" => Term::Name(Box::new(name_matcher(pattern()?)?)),
            "-iname" => {
                let matches = name_matcher(&pattern()?.to_lowercase())?;
                Term::Name(Box::new(move |name| matches(&name.to_lowercase())))
            }
            _ => return Err(Error::Failed(format!("Unexpected argument: {word}"))),
        });
    }
    if !terms.iter().any(|term| matches!(term, Term::Print { .. })) {
        terms.push(Term::Print { end: '\n' });
    }
    shell.each(shell.matches(if patterns.is_empty() { &["."] } else { patterns })?, |top| {
        shell.each(top.tree()?, |entry| {
            for term in &terms {
                match term {
                    Term::Name(matches) if !matches(&entry.location.name().to_string_lossy()) => break,
                    Term::Name(_) => {}
                    Term::Print { end } => shell.stdout.write(format!("{}{end}", entry.shown).as_bytes())?,
                }
            }
            Ok(())
        })
    })
}

pub fn test(shell: &Shell) -> Result<()> {
    let flag = match shell.flags[..] {
        [] => return Err(Error::Usage("No test flag given".to_owned())),
        [(flag, _)] => flag,
        _ => return Err(Error::Usage("Only one test flag is allowed".to_owned())),
    };
    for entry in Entry::glob_or_new(shell.operands[0], &shell.site.hdfs)? {
        let path = entry.path()?;
        let passes = |status: Status| match flag {
            "-d" => status.is_folder(),
            "-f" => !status.is_folder(),
            "-s" => status.length() > 0,
            "-z" => status.length() == 0,
            "-r" => access(&path, Access::READ_OK).is_ok(),
            "-w" => access(&path, Access::WRITE_OK).is_ok(),
            _ => true,
        };
        if !entry.exists()? || !passes(Status::of(&entry, shell)?) {
            shell.fail();
        }
    }
    Ok(())
}

pub fn getfacl(shell: &Shell) -> Result<()> {
    shell.each_in_trees(shell.operands, |entry| {
        let status = Status::of(entry, shell)?;
        let permissions = status.permissions();
        let flags = if permissions.ends_with(['t', 'T']) { "# flags: --t\n" } else { "" };
        let bits = permissions.replace('t', "x").replace('T', "-");
        shell.print(format_args!("# file: {}\n# owner: {}\n# group: {}", entry.shown, status.owner, status.group))?;
        shell.print(format_args!("{flags}user::{}\ngroup::{}\nother::{}\n", &bits[..3], &bits[3..6], &bits[6..]))
    })
}

/// Hadoop orders paths by their URIs, in which some characters are escaped.
fn as_in_uri(name: &OsStr) -> Vec<u8> {
    let spell = |&byte: &u8| match byte.is_ascii_control() || b" \"#%<>?[\\]^`{|}".contains(&byte) {
        true => format!("%{byte:02X}").into_bytes(),
        false => vec![byte],
    };
    name.as_encoded_bytes().iter().flat_map(spell).collect()
}
