//! Applies a selection to one input, once the top of that has shown its columns.

use std::borrow::Cow;
use std::path::Path;

use bstr::ByteSlice;
use itertools::Itertools;

use super::expr::{Field, Surroundings, listed, same_name};
use super::heading::Schema;
use super::json::Framing;
use super::selection::{self, Selection};
use super::{Cutter, Escaping, Pass, folders, json, matches, table};
use crate::error::{Error, Result, quoted};
use crate::record::blocks::Text;
use crate::record::cell::ColumnKind;

/// How a selection applies to one input.
pub struct Binding<'m> {
    pub selection: Cow<'m, Selection>,
    /// For each of the selection's fields, its index in a row.
    pub columns: Vec<usize>,
    /// The input's base name.
    pub file: Vec<u8>,
    /// For each key and then each value, whether it must show if it is text or other JSON.
    pub shows_type: Vec<bool>,
    /// For a table, what its first rows have shown.
    pub layout: Option<table::Layout<'m>>,
}

impl<'m> Pass<'m> {
    /// Binds the input at `path`, which messages call `name`. `find_columns` gives the column of each field.
    pub(super) fn bind(
        &self,
        (path, name): (&Path, &str),
        schema: &Schema,
        find_columns: impl FnOnce(&Selection) -> Result<Vec<usize>>,
    ) -> Result<Binding<'m>> {
        let fail = |problem| Error::Failed(format!("{name}: {problem}"));
        let names = schema.names();
        let chosen = selection::choose(&self.mapper.selections, path)?;
        let substitute = chosen.substitute_among(&names);
        let mut selection = Cow::Borrowed(substitute.unwrap_or(chosen).among(&names));
        let folders = folders::columns(path);
        let is_json = matches!(self.mapper.cutter, Cutter::Json);
        let has_nested_columns = !is_json && schema.columns.iter().any(|column| column.kind == ColumnKind::Json);
        if selection.needs_surroundings() || !folders.is_empty() || has_nested_columns {
            let every =
                if selection.has_star { self.every_column(schema, &folders).map_err(fail)? } else { Vec::new() };
            let tables: Vec<_> = selection.lookups().iter().map(|lookup| lookup.table(self.mapper)).try_collect()?;
            let path = path.as_os_str().as_encoded_bytes();
            let surroundings =
                Surroundings { path, columns: &schema.columns, is_json, folders: &folders, tables: &tables, every };
            selection = Cow::Owned(selection.within(&surroundings)?);
        }
        let columns = find_columns(&selection)?;
        selection.check_ambiguities(&names).map_err(fail)?;
        let heading = schema.heading(&selection);
        let is_lossless = self.mapper.options.escaping == Escaping::Lossless;
        let items = heading.keys.iter().chain(&heading.values);
        let shows_type = items.map(|column| is_lossless && column.kind == ColumnKind::Json).collect();
        let first =
            self.mapper.heading.get_or_init(|| if substitute.is_some() { schema.heading(chosen) } else { heading });
        if selection.keeps_rows() && !self.is_like_first_header(schema, &first.header) {
            return Err(fail(format!(
                "the header {} differs from the first, {}, so the rows cannot be kept as they came; \
                 --to matches the columns by name",
                quoted(schema.header.trim_end()),
                quoted(first.header.trim_end())
            )));
        }
        let file = path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
        Ok(Binding { selection, columns, file, shows_type, layout: None })
    }

    /// Whether the rows of this input fit under the `first` header, which may quote its names differently.
    fn is_like_first_header(&self, schema: &Schema, first: &[u8]) -> bool {
        let names = schema.every.iter().map(|(name, _)| name.clone()).collect_vec();
        let has_same_names = *self.mapper.every_name.get_or_init(|| names.clone()) == names;
        let [own, first] = [&schema.header[..], first].map(|header| header.trim_end());
        own == first || has_same_names && own.replace("\"", "") == first.replace("\"", "")
    }

    /// What `*` stands for in this input: the first input's columns, found by name.
    fn every_column(&self, schema: &Schema, folders: &[(Vec<u8>, Vec<u8>)]) -> Result<Vec<(Vec<u8>, Field)>, String> {
        let mut own = schema.every.clone();
        let added = folders.iter().filter(|(name, _)| !schema.every.iter().any(|(other, _)| same_name(name, other)));
        own.extend(added.map(|(name, _)| (name.clone(), Field::named(name))));
        let first = self.mapper.every_name.get_or_init(|| own.iter().map(|(name, _)| name.clone()).collect());
        let remedy = "list the columns that all the inputs have, or read each by itself";
        let mut take = |name: &Vec<u8>| {
            let exact = own.iter().position(|(other, _)| other == name);
            let found = exact.or_else(|| own.iter().position(|(other, _)| same_name(other, name)));
            let problem =
                || format!("the first input has the column {}, but this one lacks it; {remedy}", quoted(name));
            Ok::<_, String>(own.remove(found.ok_or_else(problem)?))
        };
        let every = first.iter().map(&mut take).try_collect()?;
        match &own.into_iter().map(|(name, _)| name).collect_vec()[..] {
            [] => Ok(every),
            extra => Err(format!("the first input has no column for {}; {remedy}", listed(extra))),
        }
    }

    /// Binds an input whose fields the cutter can find without a header.
    pub(super) fn bind_by_cutter(&self, text: &Text, schema: &Schema) -> Result<Binding<'m>> {
        self.bind((self.path_of(text), &text.origin.name), schema, |selection| {
            Ok(self.mapper.cutter.columns(&selection.fields).map_err(Error::Usage)?.unwrap_or_default())
        })
    }

    /// The columns of the input that starts with `text`, for a cutter that reads no header.
    pub(super) fn schema(&self, text: &Text, framing: Framing) -> Result<Schema> {
        Ok(match &self.mapper.cutter {
            Cutter::Words(_) => Schema::numbered(&["word"], 1),
            Cutter::Regex(pattern) => matches::schema(pattern),
            Cutter::Json => json::schema(self, text, framing)?,
            _ => Schema::numbered(&["line"], 1),
        })
    }
}
