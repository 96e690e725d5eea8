//! Makes any number of records of one row: one for each of its items, and for each of its partners in a lookup.

use super::Emitter;
use crate::error::{Result, quoted};
use crate::map::expr::{Expansion, Sighting};

impl Emitter<'_, '_> {
    /// Writes the records of a row for which the first `depth` expansions have been settled.
    pub(super) fn expand<'r>(
        &mut self,
        depth: usize,
        position: usize,
        field: &impl Fn(usize) -> &'r [u8],
        plain: bool,
    ) -> Result<()> {
        let selection = self.selection;
        let count = match selection.expansions.get(depth) {
            None if !self.passes(&selection.late_filter, position, field)? => return Ok(()),
            None => return self.write(position, field, plain),
            Some(Expansion::Lookup(table, keys)) => match self.evaluator.probe(table, keys, field) {
                Ok(mut partner) => loop {
                    self.evaluator.cursors[depth].partner = partner;
                    self.expand(depth + 1, position, field, plain)?;
                    partner = partner.and_then(|row| table.next(row));
                    if partner.is_none() {
                        return Ok(());
                    }
                },
                Err(problem) => Err(problem),
            },
            Some(Expansion::Pieces(text, separator)) => self.evaluator.cut_pieces(depth, text, separator, field),
            Some(Expansion::Elements(array, name)) => self.evaluator.cut_elements(depth, array, name, field),
        };
        match count {
            Ok(count) => {
                self.has_filtered |= count == 0;
                (0..count).try_for_each(|item| {
                    self.evaluator.cursors[depth].item = item;
                    self.expand(depth + 1, position, field, plain)
                })
            }
            Err(problem) => self.reject(position, || problem),
        }
    }

    /// Notes which members of elements have turned up, as one that never does is nearly always misspelled.
    pub(super) fn report_parts(&self) {
        let evidence = self.pass.context.evidence();
        for (name, sighting) in self.selection.parts.iter().zip(&self.evaluator.sightings) {
            let subject = || format!("the member {name}{}", self.selection.side_suffix());
            match sighting {
                Sighting::None => {}
                Sighting::Found => evidence.found(&subject()),
                Sighting::MissedIn(json) => evidence.missed(&subject(), || {
                    format!(
                        "no record has the member {}; it was looked for in {}",
                        quoted(name.as_bytes()),
                        quoted(json)
                    )
                }),
            }
        }
    }
}
