//! What a name stands for in one input: a column of its own, of a folder or of a lookup.

use std::sync::Arc;

use itertools::Itertools;

use super::tokens::{Failure, fault};
use super::{Scope, Uses};
use crate::error::{Error, Result, quoted};
use crate::map::expr::{Expansion, Expr, Field, Part, Step, TypedStep, listed, nearest, same_name};
use crate::map::lookup::{Lookup, LookupTable};
use crate::record::cell::{Column, ColumnKind};

/// Each is a loop within the last, and so takes stack.
const MOST_EXPANSIONS: usize = 64;

/// What the expressions of a selection can see of one input.
pub struct Surroundings<'a> {
    pub path: &'a [u8],
    /// The input's own columns. Of JSON, the members of its first records.
    pub columns: &'a [Column],
    /// Any path can be read from the input, whether or not it is among the `columns`.
    pub is_json: bool,
    /// The name and value of each folder that gives a column.
    pub folders: &'a [(Vec<u8>, Vec<u8>)],
    /// One for each of the selection's lookups.
    pub tables: &'a [Arc<LookupTable>],
    /// The input's part of what `*` stands for: each column's name, and how to read it.
    pub every: Vec<(Vec<u8>, Field)>,
}

impl Surroundings<'_> {
    fn own_column(&self, name: &[u8]) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| !self.is_json && same_name(&column.name, name)))
    }
}

impl Scope<'_> {
    /// Parses the keys of the next lookup, whose columns the later expressions can then use.
    pub fn join(&self, lookup: &Lookup) -> Result<()> {
        let mut keys = Vec::new();
        for (_, text) in &lookup.on {
            keys.push(super::conclude("--on", text, self.item(text))?);
        }
        let Uses { expansions, joined, .. } = &mut *self.uses.borrow_mut();
        if let Some(table) = self.surroundings.and_then(|surroundings| surroundings.tables.get(joined.len())) {
            joined.push((expansions.len(), table.clone()));
            expansions.push((String::new(), Expansion::Lookup(table.clone(), keys)));
        }
        if expansions.len() > MOST_EXPANSIONS {
            return Err(Error::Usage(format!("there can be at most {MOST_EXPANSIONS} lookups")));
        }
        Ok(())
    }

    /// What `*` stands for, with the names. A lookup's key is left out, as it repeats the input's.
    pub(super) fn every_column(&self) -> Vec<(Vec<u8>, Expr)> {
        let Some(surroundings) = self.surroundings else { return Vec::new() };
        let mut every = Vec::new();
        for (name, field) in &surroundings.every {
            let folder = self.folder(name).filter(|_| surroundings.own_column(name).is_none());
            every.push((name.clone(), folder.unwrap_or_else(|| self.field(field.clone()))));
        }
        let joined = self.uses.borrow().joined.clone();
        for (expansion, table) in joined {
            for (index, column) in table.columns().iter().enumerate().filter(|(_, column)| !table.is_key(column)) {
                let is_taken = every.iter().any(|(name, _)| same_name(name, &column.name));
                let name = if is_taken { table.full_name(&column.name) } else { column.name.clone() };
                every.push((name, self.expanded(Expr::Looked(expansion, table.clone(), index))));
            }
        }
        every
    }

    /// The value at the path that begins with `first`.
    pub(super) fn named_value<'t>(
        &self,
        start: &'t str,
        first: String,
        typed_steps: Vec<TypedStep>,
    ) -> Result<Expr, Failure<'t>> {
        let steps = typed_steps
            .iter()
            .map_while(|typed_step| if let TypedStep::Step(step) = typed_step { Some(step.clone()) } else { None });
        let steps = [Step::Member(first)].into_iter().chain(steps).collect_vec();
        let (mut whole, length) = self.resolve(&steps).map_err(|problem| fault(start, problem))?;
        let mut name = Field::Name(steps[..length].to_vec()).to_string();
        let rest = &typed_steps[length - 1..];
        let mut stretches = rest.split(|typed_step| *typed_step == TypedStep::Every).enumerate().peekable();
        while let Some((index, path)) = stretches.next() {
            name.extend(path.iter().map(TypedStep::to_string));
            // An element is JSON text until a part is made of it.
            if !path.is_empty() || index > 0 {
                whole = self.part(whole, path, &name);
            }
            if stretches.peek().is_some() {
                name += "[]";
                whole = self.item_of(start, name.clone(), Expansion::Elements(whole, name.clone()))?;
            }
        }
        Ok(whole)
    }

    fn part(&self, whole: Expr, path: &[TypedStep], name: &str) -> Expr {
        let parts = &mut self.uses.borrow_mut().parts;
        parts.push(name.to_owned());
        Expr::Part(Box::new(Part { whole, path: path.to_vec(), index: parts.len() - 1 }))
    }

    /// The item at hand of an expansion. Those that are `typed` alike are one, and so stay in step.
    pub(super) fn item_of<'t>(&self, start: &'t str, typed: String, expansion: Expansion) -> Result<Expr, Failure<'t>> {
        let mut uses = self.uses.borrow_mut();
        let index = uses.expansions.iter().position(|(known, _)| *known == typed).unwrap_or(uses.expansions.len());
        if index == MOST_EXPANSIONS {
            return Err(fault(start, format!("there can be at most {MOST_EXPANSIONS} lookups, each() and []")));
        } else if index == uses.expansions.len() {
            uses.expansions.push((typed, expansion));
        }
        drop(uses);
        Ok(self.expanded(Expr::Item(index)))
    }

    fn expanded(&self, expr: Expr) -> Expr {
        self.uses.borrow_mut().expanded_reads += 1;
        expr
    }

    /// What the longest known start of `path` stands for, and the length of that. An unknown name is left to the cutter.
    fn resolve(&self, path: &[Step]) -> Result<(Expr, usize), String> {
        let own = |length: usize| (self.field(Field::Name(path[..length].to_vec())), length);
        let Some(surroundings) = self.surroundings else { return Ok(own(path.len())) };
        for length in (1..=path.len()).rev() {
            let name = Field::Name(path[..length].to_vec()).to_string().into_bytes();
            let is_whole = length == path.len();
            match surroundings.own_column(&name) {
                Some(_) if is_whole || surroundings.is_json => return Ok(own(path.len())),
                Some(column) if column.kind == ColumnKind::Json => return Ok(own(length)),
                Some(_) => continue,
                None => {}
            }
            let folder = if is_whole { self.folder(&name) } else { None };
            let found = if folder.is_some() { folder } else { self.looked_up(&name, &path[length..])? };
            if let Some(expr) = found.or_else(|| self.aliased(&name).filter(|_| is_whole)) {
                return Ok((expr, length));
            }
        }
        self.check_unknown(surroundings, path).map(|()| own(path.len()))
    }

    fn folder(&self, name: &[u8]) -> Option<Expr> {
        let (_, value) = self.surroundings?.folders.iter().find(|(other, _)| same_name(other, name))?;
        self.uses.borrow_mut().file_reads += 1;
        Some(Expr::Folder(value.clone()))
    }

    /// The column of a lookup that has this name, or else that bare name. Only in JSON can the `rest` of a path follow.
    fn looked_up(&self, name: &[u8], rest: &[Step]) -> Result<Option<Expr>, String> {
        let joined = self.uses.borrow().joined.clone();
        let columns = joined.iter().flat_map(|(expansion, table)| {
            let usable = table
                .columns()
                .iter()
                .enumerate()
                .filter(|(_, column)| rest.is_empty() || column.kind == ColumnKind::Json);
            usable.map(move |(index, column)| {
                ([table.full_name(&column.name), column.name.clone()], *expansion, table, index)
            })
        });
        let columns = columns.collect_vec();
        for (form, is_exact) in (0..2).cartesian_product([true, false]) {
            let matches = |other: &[u8]| if is_exact { other == name } else { same_name(other, name) };
            match columns.iter().filter(|(names, ..)| matches(&names[form])).collect_vec()[..] {
                [] => {}
                [&(_, expansion, table, index)] => {
                    return Ok(Some(self.expanded(Expr::Looked(expansion, table.clone(), index))));
                }
                [([first, _], ..), ([second, _], ..), ..] => {
                    return Err(format!(
                        "{} could be {} or {}; write one of those",
                        quoted(name),
                        quoted(first),
                        quoted(second)
                    ));
                }
            }
        }
        Ok(None)
    }

    /// In a condition, the item that `as` has given this name.
    fn aliased(&self, name: &[u8]) -> Option<Expr> {
        let uses = self.uses.borrow();
        let (_, item) = uses.aliases.iter().find(|(alias, _)| self.is_in_condition.get() && alias == name)?.clone();
        let may_be_expanded = !uses.expansions.is_empty();
        drop(uses);
        self.uses.borrow_mut().file_reads += 1;
        Some(if may_be_expanded { self.expanded(item) } else { item })
    }

    /// Fails for a name that nothing has, if it was more likely meant for a lookup or a folder than for the input.
    fn check_unknown(&self, surroundings: &Surroundings, path: &[Step]) -> Result<(), String> {
        let name = Field::Name(path.to_vec()).to_string().into_bytes();
        let first = Field::Name(path[..1].to_vec()).to_string().into_bytes();
        let joined = &self.uses.borrow().joined;
        let named_table =
            joined.iter().map(|(_, table)| table).find(|table| same_name(table.name().as_bytes(), &first));
        let mut others = surroundings.folders.iter().map(|(name, _)| name.clone()).collect_vec();
        others.extend(joined.iter().flat_map(|(_, table)| table.names().iter().map(|name| table.full_name(name))));
        let is_own = surroundings.own_column(&first).is_some();
        if surroundings.is_json && (is_own || named_table.is_none()) || others.is_empty() {
            return Ok(());
        }
        let own = surroundings.columns.iter().map(|column| column.name.clone());
        let bare = joined.iter().flat_map(|(_, table)| table.names()).cloned().collect_vec();
        let known = own.chain(others).collect_vec();
        let guess = nearest(&name, &[&known[..], &bare].concat());
        if guess.is_empty() && named_table.is_none() {
            return Ok(());
        }
        Err(format!("there is no field {}{guess}; the columns are {}", quoted(&name), listed(&known)))
    }
}
