//! Finds out which members the records of JSON have.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use itertools::Itertools;
use memchr::memchr_iter;

use super::framing::{Framing, Records, whole_records};
use super::scan::Fault;
use super::value::decoded;
use crate::error::{Error, Result, quoted};
use crate::io::input::Input;
use crate::map::expr::Field;
use crate::map::heading::Schema;
use crate::map::selection::FILE;
use crate::map::{Pass, Selection, folders};
use crate::os::lock;
use crate::record::blocks::{Blocks, Parser, Text};
use crate::record::cell::ColumnKind;
use crate::record::scan::LineEnd;
use crate::record::{Context, Discard, Sink, drain};

/// Where names are data, a column for each would make every row as long as the whole input.
const MOST_COLUMNS: usize = 10_000;

/// The columns of the input that starts with `text`.
pub fn schema(pass: &Pass, text: &Text, framing: Framing) -> Result<Schema> {
    let selections = &pass.mapper.selections;
    let mut names = Vec::new();
    if selections.iter().any(|selection| selection.has_star) {
        names = every_member(pass, text, framing)?.to_vec();
    } else if selections.iter().any(Selection::depends_on_names) || !folders::columns(pass.path_of(text)).is_empty() {
        let mut seen = HashSet::new();
        each_member(text, framing, pass.line_end(), |name, _| {
            if !seen.contains(name) {
                names.push(name.to_vec());
                seen.insert(name.to_vec());
            }
            Ok(())
        })?;
    }
    let every = names.iter().map(|name| (name.clone(), Field::named(name))).collect();
    Ok(Schema { every, ..Schema::of_kind(ColumnKind::Json, &names) })
}

/// The members of all records in `text` and in the files that can be read twice, in the order of their first appearance.
fn every_member<'m>(pass: &Pass<'m>, text: &Text, framing: Framing) -> Result<&'m [Vec<u8>]> {
    if let Some(names) = pass.mapper.json_members.get() {
        return Ok(names);
    }
    if pass.mapper.options.whole_files_remedy.is_some() {
        return Err(Error::Usage("a task cannot know every member of JSON, so list the members instead of *".into()));
    }
    let collector = MemberNames { line_end: pass.line_end(), names: Default::default() };
    collector.parse(text, &Some(framing), &mut Discard)?;
    let files = pass.paths.iter().filter(|path| path.is_file()).cloned().map(Input::File).collect();
    let blocks = Blocks::new(files, collector, pass.mapper.options.read, &Context::default());
    drain(&blocks, &mut Discard)?;
    let names = lock(&blocks.parser().names).drain().sorted_by_key(|(_, place)| *place).map(|(name, _)| name).collect();
    Ok(pass.mapper.json_members.get_or_init(|| names))
}

/// Fails if a record of `text` has a member that the selection would have taken into account, had it come earlier.
pub fn check_members(pass: &Pass, selection: &Selection, text: &Text, framing: Framing) -> Result<()> {
    let was_counted = text.origin.path.as_ref().is_some_and(|path| path.is_file());
    let known = pass.mapper.json_members.get().filter(|_| !was_counted);
    let known: Option<HashSet<_>> = known.map(|names| names.iter().map(Vec::as_slice).collect());
    let spells_file = |at: usize| {
        text.bytes[at + 1..].get(..FILE.len()).is_some_and(|name| name.eq_ignore_ascii_case(FILE.as_bytes()))
    };
    let may_have_file = selection.with_file_column.is_some() && memchr_iter(b'"', text.bytes).any(spells_file);
    if known.is_none() && !may_have_file {
        return Ok(());
    }
    each_member(text, framing, pass.line_end(), |name, position| {
        let problem = if may_have_file && name.eq_ignore_ascii_case(FILE.as_bytes()) {
            "this record has a member \"file\", which the first ones lack; \
             write col(\"file\") for the member, or file() for the input's name"
                .to_owned()
        } else if known.as_ref().is_some_and(|known| !known.contains(name)) {
            format!(
                "the first records lack the member {}, so it has no column; list the members that you want, \
                 or save the input to a file, which can be read twice",
                quoted(name)
            )
        } else {
            return Ok(());
        };
        Err(text.error_at(position, problem))
    })
}

/// Calls `each` with the name and position of every member of the good records. The bad ones are left to the cutter.
fn each_member(
    text: &Text,
    framing: Framing,
    line_end: LineEnd,
    mut each: impl FnMut(&[u8], usize) -> Result<()>,
) -> Result<()> {
    let mut records = Records::new(framing, text, line_end);
    let scanner = records.scanner;
    let mut names = Vec::new();
    while let Ok(Some(start)) = records.next() {
        names.clear();
        let end = match scanner.byte(start) {
            b'{' => scanner.members(start, |name, value| {
                names.push((text.position_of(name), name.len()));
                scanner.value(value, 1)
            }),
            _ => Err(Fault { at: start, expected: &"an object" }),
        };
        match end.and_then(|end| records.end(end)) {
            Ok(_) => names.iter().try_for_each(|&(at, length)| match &text.bytes[at..][..length] {
                name if name.contains(&b'\\') => each(&decoded(name), at),
                name => each(name, at),
            })?,
            Err(fault) if records.skip(start, fault).is_ok() => {}
            Err(_) => break,
        }
    }
    Ok(())
}

/// Gathers the names of members.
struct MemberNames {
    line_end: LineEnd,
    /// Each with its place in the order.
    names: Mutex<HashMap<Vec<u8>, usize>>,
}

impl Parser for MemberNames {
    type State = Option<Framing>;

    fn whole_records(&self, bytes: &[u8], framing: &Self::State) -> usize {
        whole_records(*framing, bytes, self.line_end)
    }

    fn prepare(&self, text: &Text, framing: &mut Self::State) -> Result<usize> {
        framing.get_or_insert_with(|| Framing::of_text(text));
        Ok(0)
    }

    fn parse(&self, text: &Text, framing: &Self::State, _: &mut dyn Sink) -> Result<()> {
        let mut names = lock(&self.names);
        each_member(text, framing.unwrap_or(Framing::Lines), self.line_end, |name, position| {
            if !names.contains_key(name) {
                let place = names.len();
                names.insert(name.to_vec(), place);
            }
            let problem = || format!("there are over {MOST_COLUMNS} different members; list those that you want");
            if names.len() > MOST_COLUMNS { Err(text.error_at(position, problem())) } else { Ok(()) }
        })
    }
}
