//! The cells of a struct, a list or a map: JSON text, put together from the levels of its leaves.

use super::chunk::{Chunk, too_few_values};
use super::column::{Batch, Printed};
use super::fault::Decoded;
use super::file::ParquetFile;
use super::meaning::Meaning;
use super::schema::{Leaf, Node, Shape};
use crate::record::BATCH;
use crate::record::cell::ColumnKind;
use crate::record::columns::OwnedCells;

pub struct Nested {
    node: Node,
    leaves: Leaves,
    printed: Printed,
}

/// The leaves of one column.
struct Leaves {
    entries: Vec<Entries>,
    /// The index of the first in the file.
    first: usize,
    text: Vec<u8>,
}

/// The entries of one leaf, one at a time.
struct Entries {
    chunk: Chunk,
    repetitions: Vec<u32>,
    definitions: Vec<u32>,
    next: usize,
}

impl Nested {
    pub fn new(node: &Node) -> Self {
        let mut leaves = Vec::new();
        node.collect_leaves(&mut leaves);
        let entries = leaves.into_iter().map(Entries::new).collect();
        let leaves = Leaves { entries, first: node.leaves.start, text: Vec::new() };
        Self { node: node.clone(), leaves, printed: Printed::default() }
    }

    pub fn open(&mut self, file: &ParquetFile, group: usize) -> Decoded<()> {
        self.leaves.entries.iter_mut().try_for_each(|entries| {
            entries.next = entries.definitions.len();
            entries.chunk.open(file, group)
        })
    }

    pub fn is_at_end(&self) -> bool {
        self.leaves.entries.iter().all(|entries| entries.next == entries.definitions.len() && entries.chunk.is_at_end())
    }

    pub fn skip(&mut self, rows: usize) -> Decoded<()> {
        for entries in &mut self.leaves.entries {
            let mut left = rows;
            while left > 0 {
                entries.skip()?;
                left -= usize::from(entries.repetition()? == 0);
            }
        }
        Ok(())
    }

    pub fn read(&mut self, rows: usize) -> Decoded<Batch<'_>> {
        self.printed.clear();
        for _ in 0..rows {
            if !self.leaves.skip_below(&self.node, self.node.defined)? {
                self.leaves.print_defined(&self.node, &mut self.printed.bytes)?;
            }
            self.printed.end_text();
        }
        Ok(Batch { cells: OwnedCells::Texts(self.printed.texts().collect()), is_plain: false })
    }
}

impl Leaves {
    fn of(&mut self, node: &Node) -> &mut [Entries] {
        &mut self.entries[node.leaves.start - self.first..node.leaves.end - self.first]
    }

    /// Passes over `node` if it is not defined up to `level`. A null or an empty list has one entry in each leaf.
    fn skip_below(&mut self, node: &Node, level: u32) -> Decoded<bool> {
        let leaves = self.of(node);
        let is_below = leaves[0].definition()? < level;
        if is_below {
            leaves.iter_mut().try_for_each(Entries::skip)?;
        }
        Ok(is_below)
    }

    fn print(&mut self, node: &Node, out: &mut Vec<u8>) -> Decoded<()> {
        if self.skip_below(node, node.defined)? {
            out.extend_from_slice(b"null");
            return Ok(());
        }
        self.print_defined(node, out)
    }

    fn print_defined(&mut self, node: &Node, out: &mut Vec<u8>) -> Decoded<()> {
        match &node.shape {
            Shape::Leaf(leaf) => self.print_leaf(leaf, out),
            Shape::Struct(members) => {
                for (index, member) in members.iter().enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    quote(member.name.as_bytes(), out);
                    out.push(b':');
                    self.print(&member.node, out)?;
                }
                out.push(b'}');
                Ok(())
            }
            Shape::List(repeated, item) => {
                self.print_items(node, *repeated, *b"[]", out, |leaves, out| leaves.print(item, out))
            }
            Shape::Map(repeated, entry) => self.print_items(node, *repeated, *b"{}", out, |leaves, out| {
                let start = out.len();
                leaves.print(&entry[0], out)?;
                if out.get(start) != Some(&b'"') {
                    let key = out.split_off(start);
                    quote(&key, out);
                }
                out.push(b':');
                leaves.print(&entry[1], out)
            }),
        }
    }

    fn print_items(
        &mut self,
        node: &Node,
        repeated: u32,
        [open, close]: [u8; 2],
        out: &mut Vec<u8>,
        print_item: impl Fn(&mut Self, &mut Vec<u8>) -> Decoded<()>,
    ) -> Decoded<()> {
        out.push(open);
        if !self.skip_below(node, node.defined + 1)? {
            print_item(self, out)?;
            while self.of(node)[0].repetition()? == repeated {
                out.push(b',');
                print_item(self, out)?;
            }
        }
        out.push(close);
        Ok(())
    }

    fn print_leaf(&mut self, leaf: &Leaf, out: &mut Vec<u8>) -> Decoded<()> {
        let (entries, text) = (&mut self.entries[leaf.index - self.first], &mut self.text);
        text.clear();
        entries.next += 1;
        let mut value = [&[][..]];
        entries.chunk.read_values(&mut value)?;
        leaf.meaning.print(value[0], text);
        let is_json = match leaf.meaning.kind() {
            // JSON has no NaN and no infinity.
            ColumnKind::Number => text.last().is_some_and(u8::is_ascii_digit),
            ColumnKind::Boolean => true,
            _ => leaf.meaning == Meaning::Json && !text.is_empty(),
        };
        if is_json {
            out.extend_from_slice(text)
        } else {
            quote(text, out)
        }
        Ok(())
    }
}

pub fn quote(text: &[u8], out: &mut Vec<u8>) {
    let _ = serde_json::to_writer(out, &String::from_utf8_lossy(text));
}

impl Entries {
    fn new(leaf: &Leaf) -> Self {
        Self { chunk: Chunk::new(leaf), repetitions: Vec::new(), definitions: Vec::new(), next: 0 }
    }

    /// Whether there is a next entry.
    #[inline]
    fn fill(&mut self) -> Decoded<bool> {
        if self.next == self.definitions.len() {
            let count = self.chunk.available()?.min(BATCH);
            self.repetitions.resize(count, 0);
            self.definitions.resize(count, 0);
            self.next = 0;
            self.chunk.read_levels(&mut self.repetitions, &mut self.definitions)?;
        }
        Ok(self.next < self.definitions.len())
    }

    fn definition(&mut self) -> Decoded<u32> {
        if self.fill()? { Ok(self.definitions[self.next]) } else { Err(too_few_values()) }
    }

    /// The end counts as the start of a row.
    fn repetition(&mut self) -> Decoded<u32> {
        Ok(if self.fill()? { self.repetitions[self.next] } else { 0 })
    }

    fn skip(&mut self) -> Decoded<()> {
        let has_value = self.definition()? == self.chunk.defined;
        self.next += 1;
        self.chunk.skip_values(usize::from(has_value))
    }
}
