//! Makes any number of records of one row: one for each of its items, and for each of its partners in a lookup.

use super::{Emitter, Fields};
use crate::error::Result;
use crate::map::expr::Expansion;

impl Emitter<'_, '_> {
    /// Writes the records of a row for which the first `depth` expansions have been settled.
    pub(super) fn expand<'r>(
        &mut self,
        depth: usize,
        position: usize,
        field: &impl Fn(usize) -> &'r [u8],
        known: Fields,
    ) -> Result<()> {
        let selection = self.selection;
        let count = match selection.expansions.get(depth) {
            None if !self.passes(&selection.late_filter, position, field)? => return Ok(()),
            None => return self.write(position, field, known),
            Some(Expansion::Lookup(table, keys)) => match self.evaluator.probe(table, keys, field) {
                Ok(mut partner) => loop {
                    self.evaluator.cursors[depth].partner = partner;
                    self.expand(depth + 1, position, field, known)?;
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
                    self.expand(depth + 1, position, field, known)
                })
            }
            Err(problem) => self.reject(position, || problem),
        }
    }
}
