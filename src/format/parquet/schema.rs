//! The tree of a file's columns, with the several ways to write a list or a map reduced to one.

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type};

use super::fault::{Decoded, Fault, damaged};
use super::meaning::Meaning;
use crate::record::cell::ColumnKind;

const DEEPEST: usize = 200;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub node: Node,
}

/// A column, or a part of one.
#[derive(Clone, Debug)]
pub struct Node {
    /// The least definition level at which it is not null.
    pub(super) defined: u32,
    /// The indexes of the leaves in it; never empty.
    pub(super) leaves: std::ops::Range<usize>,
    pub(super) shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Leaf(Leaf),
    Struct(Vec<Member>),
    /// With the repetition level that starts a further item.
    List(u32, Box<Node>),
    /// The same, and the key and the value.
    Map(u32, Box<[Node; 2]>),
}

/// A column as it is stored.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub index: usize,
    pub descriptor: ColumnDescPtr,
    pub meaning: Meaning,
    /// The bytes of each value, unless each has a length of its own.
    pub width: Option<usize>,
}

impl Node {
    pub fn kind(&self) -> ColumnKind {
        if let Shape::Leaf(leaf) = &self.shape { leaf.meaning.kind() } else { ColumnKind::Json }
    }

    pub(super) fn collect_leaves<'a>(&'a self, leaves: &mut Vec<&'a Leaf>) {
        match &self.shape {
            Shape::Leaf(leaf) => leaves.push(leaf),
            Shape::Struct(members) => members.iter().for_each(|member| member.node.collect_leaves(leaves)),
            Shape::List(_, item) => item.collect_leaves(leaves),
            Shape::Map(_, entry) => entry.iter().for_each(|part| part.collect_leaves(leaves)),
        }
    }
}

/// `columns`, and after them each member of a struct that is in no list, under its path.
pub fn with_members(columns: &[Member]) -> Vec<Member> {
    let mut all = columns.to_vec();
    let mut names: foldhash::HashSet<_> = columns.iter().map(|column| column.name.clone()).collect();
    let mut next = 0;
    while let Some(Member { name, node }) = all.get(next) {
        let members = if let Shape::Struct(members) = &node.shape { &members[..] } else { &[] };
        let members = members.iter().map(|it| Member { name: format!("{name}.{}", it.name), node: it.node.clone() });
        let members: Vec<_> = members.filter(|member| names.insert(member.name.clone())).collect();
        all.extend(members);
        next += 1;
    }
    all
}

pub fn columns(schema: &SchemaDescriptor) -> Decoded<Vec<Member>> {
    Builder { schema, next_leaf: 0 }.members(schema.root_schema(), Levels::default())
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: u32,
    repetition: u32,
    depth: usize,
}

impl Levels {
    fn within(self, field: &Type) -> Self {
        Self {
            definition: self.definition + u32::from(repetition_of(field) != Repetition::REQUIRED),
            repetition: self.repetition + u32::from(is_repeated(field)),
            depth: self.depth + 1,
        }
    }
}

fn repetition_of(field: &Type) -> Repetition {
    let info = field.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

fn is_repeated(field: &Type) -> bool {
    repetition_of(field) == Repetition::REPEATED
}

fn fields_of(field: &Type) -> &[std::sync::Arc<Type>] {
    if field.is_group() { field.get_fields() } else { &[] }
}

struct Builder<'a> {
    schema: &'a SchemaDescriptor,
    next_leaf: usize,
}

impl Builder<'_> {
    fn members(&mut self, group: &Type, levels: Levels) -> Decoded<Vec<Member>> {
        let member = |field: &std::sync::Arc<Type>| {
            Ok(Member { name: field.name().to_owned(), node: self.field(field, levels)? })
        };
        fields_of(group).iter().map(member).collect()
    }

    /// A repeated field that is not in a list or a map is a list by itself.
    fn field(&mut self, field: &Type, outer: Levels) -> Decoded<Node> {
        let levels = outer.within(field);
        let value = self.value(field, levels)?;
        Ok(match is_repeated(field) {
            true => Node {
                defined: outer.definition,
                leaves: value.leaves.clone(),
                shape: Shape::List(levels.repetition, Box::new(value)),
            },
            false => value,
        })
    }

    /// One occurrence of `field`, which `levels` include.
    fn value(&mut self, field: &Type, levels: Levels) -> Decoded<Node> {
        if levels.depth > DEEPEST {
            return Err(Fault::Unsupported(format!("its columns are nested more than {DEEPEST} deep")));
        }
        let first_leaf = self.next_leaf;
        let shape = match (field.get_basic_info().converted_type(), fields_of(field)) {
            _ if field.is_primitive() => Shape::Leaf(self.leaf()?),
            (_, []) => return Err(damaged("a struct has no members")),
            (ConvertedType::LIST | ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [repeated])
                if is_repeated(repeated) =>
            {
                self.collection(field, repeated, levels.within(repeated))?
            }
            _ => Shape::Struct(self.members(field, levels)?),
        };
        Ok(Node { defined: levels.definition, leaves: first_leaf..self.next_leaf, shape })
    }

    /// Follows the format's rules for the lists of older writers, in which `repeated` is itself the item.
    fn collection(&mut self, outer: &Type, repeated: &Type, levels: Levels) -> Decoded<Shape> {
        let is_list = outer.get_basic_info().converted_type() == ConvertedType::LIST;
        let is_item = repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(outer.name());
        let item = match fields_of(repeated) {
            [key, value] if !is_list => {
                let entry = [self.field(key, levels)?, self.field(value, levels)?];
                return Ok(Shape::Map(levels.repetition, Box::new(entry)));
            }
            [item] if !is_item && !is_repeated(item) => self.field(item, levels)?,
            _ => self.value(repeated, levels)?,
        };
        Ok(Shape::List(levels.repetition, Box::new(item)))
    }

    fn leaf(&mut self) -> Decoded<Leaf> {
        let index = self.next_leaf;
        self.next_leaf += 1;
        let descriptor = self.schema.column(index);
        let width = match descriptor.physical_type() {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::INT96 => Some(12),
            Physical::BYTE_ARRAY => None,
            Physical::FIXED_LEN_BYTE_ARRAY if descriptor.type_length() > 0 => Some(descriptor.type_length() as usize),
            Physical::FIXED_LEN_BYTE_ARRAY => return Err(damaged("a column's values have no bytes")),
        };
        Ok(Leaf { index, meaning: Meaning::of(&descriptor)?, descriptor, width })
    }
}
