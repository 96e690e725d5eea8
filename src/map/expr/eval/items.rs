//! The values that are not fields of a row: its items, the parts of its JSON, and its partners in lookups.

use std::ops::Range;

use super::{Evaluator, Problem, Row, pieces};
use crate::decimal::is_missing;
use crate::error::quoted;
use crate::map::expr::{Expr, Part};
use crate::map::json::value;
use crate::map::lookup::{self, LookupTable};

/// Where one expansion stands, for the row at hand.
#[derive(Default)]
pub struct Cursor {
    /// The row of a lookup's table; `None` if none matches.
    pub partner: Option<usize>,
    /// What the items are cut from.
    text: Vec<u8>,
    items: Vec<Range<usize>>,
    /// The index of the item at hand.
    pub item: usize,
}

impl Cursor {
    /// Makes `item` the only one.
    pub fn set_item(&mut self, item: &[u8]) {
        item.clone_into(&mut self.text);
        self.items.clear();
        self.items.push(0..item.len());
        self.item = 0;
    }

    pub(super) fn item(&self) -> &[u8] {
        &self.text[self.items[self.item].clone()]
    }
}

impl Evaluator<'_> {
    /// The first row of `table` whose key is that of `row`.
    #[inline]
    pub fn probe(&mut self, table: &LookupTable, keys: &[Expr], row: Row) -> Result<Option<usize>, Problem> {
        if let [key] = keys {
            return self.with_text(key, row, |_, key| Ok(table.first(key)));
        }
        let mut joined = self.spares.pop().unwrap_or_default();
        joined.clear();
        for key in keys {
            self.with_text(key, row, |_, key| {
                lookup::add_to_key(key, &mut joined);
                Ok::<_, Problem>(())
            })?;
        }
        let first = table.first(&joined);
        self.spares.push(joined);
        Ok(first)
    }

    /// Cuts `text` at `separator` for an expansion, and returns the number of items.
    pub fn cut_pieces(&mut self, expansion: usize, text: &Expr, separator: &Expr, row: Row) -> Result<usize, Problem> {
        self.cut(expansion, text, row, |this, text, items| {
            this.with_text(separator, row, |_, separator| {
                let mut start = 0;
                for piece in pieces(text, separator)?.filter(|_| !text.is_empty()) {
                    items.push(start..start + piece.len());
                    start += piece.len() + separator.len();
                }
                Ok(())
            })
        })
    }

    /// The same for the elements of the JSON array that is called `name`.
    pub fn cut_elements(&mut self, expansion: usize, array: &Expr, name: &str, row: Row) -> Result<usize, Problem> {
        self.cut(expansion, array, row, |_, text, items| match value::elements(text, items) {
            Some(()) => Ok(()),
            None if is_missing(text) => Ok(()),
            None => Err(format!("{name} needs a JSON array, not {}; each(text, separator) cuts text", quoted(text))),
        })
    }

    fn cut(
        &mut self,
        expansion: usize,
        source: &Expr,
        row: Row,
        find_items: impl FnOnce(&mut Self, &[u8], &mut Vec<Range<usize>>) -> Result<(), Problem>,
    ) -> Result<usize, Problem> {
        let mut cursor = std::mem::take(&mut self.cursors[expansion]);
        cursor.text.clear();
        cursor.items.clear();
        self.write(source, row, &mut cursor.text)?;
        find_items(self, &cursor.text, &mut cursor.items)?;
        let count = cursor.items.len();
        self.cursors[expansion] = cursor;
        Ok(count)
    }

    /// Lends `use_json` the JSON text of a part, which is `null` where there is none.
    pub(super) fn with_part<T>(
        &mut self,
        part: &Part,
        row: Row,
        use_json: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Problem> {
        self.with_text(&part.whole, row, |this, json| {
            let is_text = !matches!(json.trim_ascii_start(), [b'[' | b'{', ..]) && !matches!(part.whole, Expr::Item(_));
            let found = if is_text { Some(None) } else { value::find(json, &part.path) };
            let found = found.ok_or_else(|| format!("{} is not JSON", quoted(json)))?;
            let sighting = &mut this.sightings[part.index];
            if found.is_some() {
                *sighting = Sighting::Found;
            } else if matches!(sighting, Sighting::None) && value::has_other_members(json, &part.path) {
                *sighting = Sighting::MissedIn(json.to_vec());
            }
            Ok(use_json(found.unwrap_or(b"null")))
        })
    }
}

/// Whether something that is expected in some row, such as a [`Part`], has turned up.
#[derive(Clone, Default)]
pub enum Sighting {
    #[default]
    None,
    /// This text stood in its place.
    MissedIn(Vec<u8>),
    Found,
}
