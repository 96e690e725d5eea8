//! Finds out which members the records of JSON have.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use itertools::Itertools;

use super::scan::Scanner;
use super::{members, whole_records};
use crate::error::{Error, Result, quoted};
use crate::io::input::Input;
use crate::map::expr::{Field, Step};
use crate::map::heading::Schema;
use crate::map::{Pass, Selection, outline};
use crate::os::lock;
use crate::record::blocks::{Blocks, Parser, Text};
use crate::record::cell::ColumnKind;
use crate::record::scan::LineEnd;
use crate::record::{Context, Discard, Sink, drain};

/// Where names are data, a column for each would make every row as long as the whole input.
const MOST_COLUMNS: usize = 10_000;

/// The columns of the input that starts with `text`.
pub fn schema(pass: &Pass, text: &Text) -> Result<Schema> {
    let selections = &pass.mapper.selections;
    let is_member = |name: &&str| outline::line_with_member(text.bytes, pass.line_end(), name).is_some();
    let names: Vec<_> = selections.iter().flat_map(Selection::telling_names).filter(is_member).collect();
    let mut schema = Schema::of_kind(ColumnKind::Json, &names);
    if selections.iter().any(|selection| selection.has_star) {
        let field = |name: &Vec<u8>| Field::Name(vec![Step::Member(String::from_utf8_lossy(name).into())]);
        schema.every = every_member(pass, text)?.iter().map(|name| (name.clone(), field(name))).collect();
    }
    Ok(schema)
}

/// The members of all records in `text` and in the files that can be read twice, in the order of their first appearance.
fn every_member<'m>(pass: &Pass<'m>, text: &Text) -> Result<&'m [Vec<u8>]> {
    if let Some(names) = pass.mapper.json_members.get() {
        return Ok(names);
    }
    if pass.mapper.options.whole_files_remedy.is_some() {
        return Err(Error::Usage("a task cannot know every member of JSON, so list the members instead of *".into()));
    }
    let census = Census { line_end: pass.line_end(), names: Default::default() };
    census.parse(text, &(), &mut Discard)?;
    let files = pass.paths.iter().filter(|path| path.is_file()).cloned().map(Input::File).collect();
    let blocks = Blocks::new(files, census, pass.mapper.options.read, &Context::default());
    drain(&blocks, &mut Discard)?;
    let names = lock(&blocks.parser().names).drain().sorted_by_key(|(_, place)| *place).map(|(name, _)| name).collect();
    Ok(pass.mapper.json_members.get_or_init(|| names))
}

/// Fails if a record of `text` has a member that `*` does not stand for.
pub fn check_members(pass: &Pass, text: &Text) -> Result<()> {
    let was_counted = text.origin.path.as_ref().is_some_and(|path| path.is_file());
    let Some(known) = pass.mapper.json_members.get().filter(|_| !was_counted) else { return Ok(()) };
    let known: HashSet<_> = known.iter().collect();
    each_member(text, pass.line_end(), |name, position| match known.contains(&name) {
        true => Ok(()),
        false => Err(text.error_at(
            position,
            format!(
                "the first records lack the member {}, so it has no column; list the members that you want, \
                 or save the input to a file, which can be read twice",
                quoted(&name)
            ),
        )),
    })
}

fn each_member(text: &Text, line_end: LineEnd, mut each: impl FnMut(Vec<u8>, usize) -> Result<()>) -> Result<()> {
    let scanner = Scanner { text: text.bytes, line_end };
    let starts = line_end.lines(text.bytes).map(|line| scanner.space(text.position_of(line)));
    let mut objects = starts.filter(|&start| scanner.byte(start) == b'{' && scanner.value(start, 0).is_ok());
    objects.try_for_each(|start| members(scanner, start).into_iter().try_for_each(|(name, at)| each(name, at)))
}

/// Gathers the names of members.
struct Census {
    line_end: LineEnd,
    /// Each with its place in the order.
    names: Mutex<HashMap<Vec<u8>, usize>>,
}

impl Parser for Census {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        whole_records(bytes, self.line_end)
    }

    fn parse(&self, text: &Text, (): &(), _: &mut dyn Sink) -> Result<()> {
        let mut names = lock(&self.names);
        each_member(text, self.line_end, |name, position| {
            let place = names.len();
            names.entry(name).or_insert(place);
            let problem = || format!("there are over {MOST_COLUMNS} different members; list those that you want");
            if names.len() > MOST_COLUMNS { Err(text.error_at(position, problem())) } else { Ok(()) }
        })
    }
}
