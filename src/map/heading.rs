//! The names and kinds of the columns that a mapper writes.

use super::expr::{Expr, Field};
use super::selection::Selection;
use crate::record::cell::{Column, ColumnKind};

/// What the cells of a mapper's records are, as its first input has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heading {
    pub keys: Vec<Column>,
    /// None if the value is the row as it came.
    pub values: Vec<Column>,
    /// The input's header as it came, with its line end and any `sep=` line. Empty if it has none.
    pub header: Vec<u8>,
}

impl Heading {
    pub fn columns(&self) -> Vec<Column> {
        [&self.keys[..], &self.values].concat()
    }
}

/// What the top of one input shows of its columns.
#[derive(Debug)]
pub struct Schema {
    /// In the order of their numbers. Of JSON, only the members that were asked about.
    pub columns: Vec<Column>,
    /// The kind of any other field.
    pub other_kind: ColumnKind,
    /// What `*` stands for: each column's name, and how to read it.
    pub every: Vec<(Vec<u8>, Field)>,
    /// See [`Heading::header`].
    pub header: Vec<u8>,
}

impl Schema {
    /// Columns of one kind, of which `*` stands for none.
    pub fn of_kind(kind: ColumnKind, names: &[impl AsRef<[u8]>]) -> Self {
        let columns = names.iter().map(|name| Column { name: name.as_ref().into(), kind }).collect();
        Self { columns, other_kind: kind, every: Vec::new(), header: Vec::new() }
    }

    /// Columns of text, of which `*` stands for the first `width`.
    pub fn numbered(names: &[impl AsRef<[u8]>], width: usize) -> Self {
        let schema = Self::of_kind(ColumnKind::Text, names);
        let name = |number: usize| names.get(number - 1).map_or_else(|| numbered(number), |name| name.as_ref().into());
        Self { every: (1..=width).map(|number| (name(number), Field::Number(number))).collect(), ..schema }
    }

    pub fn names(&self) -> Vec<&[u8]> {
        self.columns.iter().map(|column| &column.name[..]).collect()
    }

    fn column_of(&self, field: &Field) -> Column {
        let (index, name) = match field {
            Field::Number(number) => (Some(number - 1), numbered(*number)),
            Field::Name(_) => (field.column_among(&self.names(), String::new).ok(), field.to_string().into()),
        };
        let known = index.and_then(|index| self.columns.get(index)).filter(|column| !column.name.is_empty());
        known.cloned().unwrap_or(Column { name, kind: self.other_kind })
    }

    pub fn heading(&self, selection: &Selection) -> Heading {
        let field = |field: usize| self.column_of(&selection.fields[field]);
        let items = selection.keys.iter().chain(&selection.values).zip(&selection.labels);
        let mut columns = items.map(|(item, label)| Column {
            name: match (item, &label.name) {
                (_, Some(name)) => name.clone(),
                (Expr::Field(index), None) => field(*index).name,
                _ => label.text.clone().into(),
            },
            kind: item.column_kind(&|index| field(index).kind),
        });
        let keys = columns.by_ref().take(selection.keys.len()).collect();
        Heading { keys, values: columns.collect(), header: self.header.clone() }
    }
}

fn numbered(number: usize) -> Vec<u8> {
    format!("column{number}").into()
}
