//! Tells the user where a record is, and how to make the command crash on it in a shell.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use bstr::ByteSlice;
use itertools::Itertools;

use super::WatchedChild;
use crate::child::ToChild;
use crate::error::{About, Error, Result};
use crate::hadoop::Role;
use crate::io::codec::Codec;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::job::exec::attempt::Attempt;
use crate::job::exec::record_file::RecordFile;
use crate::job::exec::scripts::{ScriptText, files_outside_the_task};
use crate::job::input::{FileRange, LineParser, RecordReader, Split};
use crate::record::text::Layout;
use crate::record::{Context, Counter, Discard, Excerpt, Record, counted, drain, tap, visit};

/// The most input that a command spells out.
const LONGEST_LITERAL: usize = 2000;

/// Where a map task's record comes from.
pub enum Place {
    Line {
        file: String,
        line: u64,
    },
    /// The input has no lines. The number counts from 0.
    Record {
        split: String,
        number: u64,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{file}:{line}"),
            Self::Record { split, number } => write!(f, "record {} of {split}", number + 1),
        }
    }
}

/// The place of the record with this `number` in the split of a map attempt.
pub fn place(attempt: &Attempt, number: u64) -> Place {
    let split = &attempt.job.plan.splits[attempt.id.task];
    match line_of(attempt, split, number) {
        Some((file, line)) => Place::Line { file: shortened(attempt, Path::new(&file)), line },
        None => Place::Record { split: split.to_string(), number },
    }
}

fn line_of(attempt: &Attempt, split: &Split, mut number: u64) -> Option<(String, u64)> {
    let mut format = attempt.job.plan.input.clone();
    format.forgo_keys();
    let open = |piece: &FileRange| format.open(&Split { pieces: vec![piece.clone()], rank: 0 }, &attempt.context).ok();
    let count = |piece: &FileRange| {
        let context = Context::default();
        drain(&*open(piece)?, &mut counted(Discard, Counter::MapInputRecords, &context)).ok()?;
        Some(context.counters().get(Counter::MapInputRecords))
    };
    for piece in &split.pieces {
        // A reader of lines says where a record stood that its sink refuses.
        let refuse = |_: &[Record]| Err(Error::BadRecord { index: 0, problem: String::new() });
        let place = match drain(&Excerpt::new(open(piece)?, Some(number..number + 1)), &mut tap(Discard, refuse)) {
            Err(Error::Data { place, .. }) => place,
            Err(_) => return None,
            Ok(()) => {
                number -= count(piece)?;
                continue;
            }
        };
        let line: u64 = place.rsplit_once(':')?.1.parse().ok()?;
        // The lines of a later part of a compressed file are counted from the start of that part.
        let is_counted_apart = piece.start > 0 && piece.file.content.codec().is_some();
        let lines_before = if is_counted_apart { count(&FileRange::new(&piece.file, 0, piece.start))? } else { 0 };
        return Some((Input::named(piece.file.name()).name(), lines_before + line));
    }
    None
}

/// A shell command that gives the records with these `numbers` to the command that crashed.
pub fn command(watched: &WatchedChild, input: &RecordFile, numbers: &[Range<u64>]) -> Result<String> {
    let WatchedChild { attempt, child, .. } = watched;
    let program = program_in_a_shell(watched);
    if numbers.is_empty() {
        return Ok(format!("{program} </dev/null"));
    }
    let records = || input.read_some(numbers, &Context::default());
    let mut bytes = Vec::new();
    let is_too_long = visit(&records()?, |_, record| {
        bytes.extend(child.input.spell(record));
        if bytes.len() > LONGEST_LITERAL { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if is_too_long.is_none() {
        return Ok(format!("printf '{}' | {program}", printf_format(&bytes)));
    }
    if attempt.job.runtime.options.keep_scratch {
        let path = attempt.scratch.folder(0)?.join("failing-input");
        let name = path.display().to_string();
        let output = Output::new(&name, File::create(&path).about(&name)?, None)?;
        child.input.write_all(&records()?, &output)?;
        return output.finish().map(|()| format!("{program} <{}", word(&name)));
    }
    Ok(match lines_of_the_file(watched, numbers) {
        Some(lines) => format!("{lines} | {program}"),
        None => format!("{program} <INPUT  # run the job with --keep-temp to get this INPUT as a file"),
    })
}

/// A command that prints these records, if they are plain lines of one file.
fn lines_of_the_file(watched: &WatchedChild, numbers: &[Range<u64>]) -> Option<String> {
    let WatchedChild { attempt, child, role, .. } = watched;
    let plan = &attempt.job.plan;
    let [FileRange { file, .. }] = &plan.split_of(&attempt.id)?.pieces[..] else { return None };
    let has_plain_lines =
        matches!(plan.input.reader, RecordReader::Lines(LineParser { delimiter: None, too_long: usize::MAX, .. }));
    let gets_lines = *role == Role::Mapper && matches!(child.input, ToChild::Lines(Layout::ValueOnly, _));
    if !has_plain_lines || !gets_lines || file.pipe.is_some() {
        return None;
    }
    let line = |number| if let Place::Line { line, .. } = place(attempt, number) { Some(line) } else { None };
    let print = |numbers: &Range<u64>| Some(format!("{},{}p", line(numbers.start)?, line(numbers.end - 1)?));
    let script = numbers.iter().map(print).collect::<Option<Vec<_>>>()?.join(";");
    let name = word(&shortened(attempt, file.name()));
    match file.content.codec() {
        None => Some(format!("sed -n '{script}' {name}")),
        Some(codec @ (Codec::Gzip | Codec::Bzip2 | Codec::Xz | Codec::Zstd)) => {
            Some(format!("{} -dc {name} | sed -n '{script}'", codec.name()))
        }
        Some(_) => None,
    }
}

/// The command as it would be typed in the job's own folder, behind the variables that it can be seen to need.
fn program_in_a_shell(watched: &WatchedChild) -> String {
    let WatchedChild { attempt, child, .. } = watched;
    let shipment = &attempt.job.runtime.shipment;
    let unshipped = |text: &str| shipment.source_of(Path::new(text)).map(|source| shortened(attempt, &source));
    let mut words = crate::child::command::split(&child.program.command).into_iter();
    let name = words.next().unwrap_or_default();
    let program = match unshipped(name) {
        Some(path) if !path.contains('/') => format!("./{path}"),
        Some(path) => path,
        None if child.program.path.parent() == Some(&attempt.job.runtime.options.paths.working) => {
            format!("./{}", shortened(attempt, &child.program.path))
        }
        None => name.to_owned(),
    };
    let arguments = words.map(|argument| unshipped(argument).unwrap_or_else(|| argument.to_owned()));

    let mut text = ScriptText::of_command(&child.program.command);
    shipment.items.iter().for_each(|item| text.add_file(&item.source));
    files_outside_the_task(child.program).iter().for_each(|path| text.add_file(path));
    let stated = &attempt.job.plan.spec.variables;
    let variables = child.surroundings.iter().flat_map(|surroundings| &surroundings.variables);
    let variables: BTreeMap<_, _> =
        variables.filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?))).collect();
    let is_needed = |(name, value): &(&str, &str)| {
        let is_of_folder = ["PWD", "TMPDIR", "LD_LIBRARY_PATH"].contains(name);
        let is_new = std::env::var(name).as_deref() != Ok(*value);
        stated.iter().any(|(stated, _)| stated == name) || is_new && !is_of_folder && text.mentions(name)
    };
    let settings = variables.into_iter().filter(is_needed).map(|(name, value)| format!("{name}={}", word(value)));
    settings.chain([program].into_iter().chain(arguments).map(|text| word(&text))).join(" ")
}

/// `path` as seen from the folder in which the job was started.
fn shortened(attempt: &Attempt, path: &Path) -> String {
    path.strip_prefix(&attempt.job.runtime.options.paths.working).unwrap_or(path).display().to_string()
}

fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), |quoted| quoted.into_owned())
}

/// The format for which `printf` prints `bytes`. It is safe between single quotes.
fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::new();
    for (start, end, character) in bytes.char_indices() {
        let would_be_an_option = start == 0 && character == '-';
        match character {
            '\n' => format += "\\n",
            '\t' => format += "\\t",
            '\\' => format += "\\\\",
            '%' => format += "%%",
            _ if would_be_an_option || character.is_control() || matches!(character, '\'' | '\u{fffd}') => {
                format.extend(bytes[start..end].iter().map(|byte| format!("\\{byte:03o}")));
            }
            _ => format.push(character),
        }
    }
    format
}
