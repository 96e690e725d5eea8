//! The commands that only look.

use std::cmp::Reverse;
use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::time::UNIX_EPOCH;

use super::Shell;
use super::entry::Entry;
use crate::error::{Error, Result};
use crate::format::sequence::SequenceReader;
use crate::format::{Form, converted};
use crate::hadoop::Hdfs;
use crate::io::content::Content;
use crate::io::file::InputFile;
use crate::io::output::Output;
use crate::os::session::local_time;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Context, Sink, Turn, drain};

/// How much `-head` and `-tail` show.
const GLIMPSE: u64 = 1024;

/// Copies all of `input` to `output`.
pub fn pour(input: impl Read, output: &Output) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 20, input);
    while let bytes @ [_, ..] = input.fill_buf()? {
        output.write(bytes).map_err(io::Error::other)?;
        let length = bytes.len();
        input.consume(length);
    }
    Ok(())
}

pub fn cat(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| file.about(pour(file.open()?, &shell.stdout)))
}

pub fn head(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| file.about(pour(file.open()?.take(GLIMPSE), &shell.stdout)))
}

pub fn tail(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| {
        let (mut input, start) = (file.open()?, file.metadata()?.len().saturating_sub(GLIMPSE));
        file.about(input.seek(SeekFrom::Start(start)).and_then(|_| pour(input, &shell.stdout)))
    })
}

pub fn text(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| {
        let input = BufReader::new(file.open()?);
        let stored = InputFile::new(file.path()?)?;
        if stored.content == Content::Sequence {
            let records = SequenceReader::open(&stored, 0..u64::MAX, &Context::default())?;
            let layout = Layout::Joined(b"\t".to_vec());
            let lines = LineWriter::new(&shell.stdout, Turn::default(), &layout, LineEnd::Newline);
            let mut lines = converted(lines, records.kinds(), Form::Printed);
            return drain(&records, &mut lines).and(lines.finish());
        }
        file.about(match stored.content.codec() {
            Some(codec) => codec.decoder(input).and_then(|text| pour(text, &shell.stdout)),
            None => pour(input, &shell.stdout),
        })
    })
}

pub fn test(shell: &Shell) -> Result<()> {
    let [flag] = shell.flags[..] else { return Err(Error::Usage("Give exactly one test flag".to_owned())) };
    let found = Entry::glob(shell.operands[0], shell.paths)?;
    let passes = |metadata: &Metadata| match flag {
        "-d" => metadata.is_dir(),
        "-f" => metadata.is_file(),
        "-s" => length(metadata) > 0,
        "-z" => length(metadata) == 0,
        "-w" => !metadata.permissions().readonly(),
        _ => true,
    };
    let all: Vec<_> = found.iter().map(Entry::metadata).collect::<Result<_>>()?;
    shell.failed.set(all.is_empty() || !all.iter().all(passes));
    Ok(())
}

/// In HDFS a folder has no length.
fn length(metadata: &Metadata) -> u64 {
    if metadata.is_dir() { 0 } else { metadata.len() }
}

fn size(shell: &Shell, bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).filter(|_| shell.has("-h")).unwrap_or(0);
    let (unit, prefix) = (1024u64.pow(power), ["", " K", " M", " G", " T", " P", " E"][power as usize]);
    format!("{:.*}{prefix}", usize::from(!bytes.is_multiple_of(unit)), bytes as f64 / unit as f64)
}

pub fn du(shell: &Shell) -> Result<()> {
    let mut rows = Vec::new();
    if shell.has("-v") {
        rows.push(["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(String::from));
    }
    shell.each(shell.matches(shell.operands)?, |entry| {
        shell.each(if entry.is_folder()? && !shell.has("-s") { entry.children()? } else { vec![entry] }, |entry| {
            let bytes = entry.tree()?.iter().map(|part| part.metadata().map(|it| length(&it))).sum::<Result<u64>>()?;
            rows.push([size(shell, bytes), size(shell, bytes), entry.shown]);
            Ok(())
        })
    })?;
    let [first, second] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter()
        .try_for_each(|[size, stored, path]| shell.print(format_args!("{size:first$}  {stored:second$}  {path}")))
}

pub fn ls(shell: &Shell) -> Result<()> {
    let user = Hdfs::user();
    shell.each(shell.matches(shell.operands)?, |entry| {
        if shell.has("-d") || !entry.is_folder()? {
            return list(shell, &entry, &entry.metadata()?, &user);
        }
        list_folder(shell, &entry, &user)
    })
}

fn list_folder(shell: &Shell, folder: &Entry, user: &str) -> Result<()> {
    let mut entries = Vec::new();
    shell.each(folder.children()?, |entry| entry.metadata().map(|metadata| entries.push((entry, metadata))))?;
    if shell.has("-t") {
        entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    } else if shell.has("-S") {
        entries.sort_by_key(|(_, metadata)| Reverse(length(metadata)));
    }
    if shell.has("-r") {
        entries.reverse();
    }
    if !entries.is_empty() && !shell.has("-R") && !shell.has("-C") {
        shell.print(format_args!("Found {} items", entries.len()))?;
    }
    shell.each(entries, |(entry, metadata)| {
        list(shell, &entry, &metadata, user)?;
        let descends = shell.has("-R") && metadata.is_dir() && !entry.place()?.is_symlink();
        if descends { list_folder(shell, &entry, user) } else { Ok(()) }
    })
}

fn list(shell: &Shell, entry: &Entry, metadata: &Metadata, user: &str) -> Result<()> {
    if shell.has("-C") {
        return shell.print(&entry.shown);
    }
    let (kind, replicas) = if metadata.is_dir() { ('d', '-') } else { ('-', '1') };
    let allowed = |(bit, letter): (usize, char)| if metadata.mode() & (0o400u32 >> bit) == 0 { '-' } else { letter };
    let mode: String = "rwxrwxrwx".chars().enumerate().map(allowed).collect();
    let (size, time) = (size(shell, length(metadata)), local_time(metadata.modified().unwrap_or(UNIX_EPOCH)));
    let minute = &time[..time.len() - ":00,000".len()];
    shell.print(format_args!("{kind}{mode} {replicas:>3} {user} supergroup {size:>10} {minute} {}", entry.shown))
}
