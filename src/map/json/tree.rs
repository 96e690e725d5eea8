//! Picks the wanted members out of an object, in one pass that also checks it.
//!
//! Lines mostly have the same members in the same order. So each wanted object remembers the bytes
//! that led up to its nth value last time, such as `,"status":`, and while those recur no name is
//! scanned or looked up.

use super::scan::{Fault, Scanner, unescape};
use crate::map::expr::{Field, Step, same_name};

/// How many members of an object are remembered, which bounds memory where names are data.
const REMEMBERED: usize = 512;

/// The fields of one line.
pub struct Found<'a> {
    /// A string lacks its quotes, null is empty, and anything else is its text.
    pub row: Vec<&'a [u8]>,
    /// What an absent field is: the empty slice at the line's start, where no value can be.
    absent: &'a [u8],
    /// Whether a field needs decoding or may need escaping.
    pub is_encoded: bool,
}

impl<'a> Found<'a> {
    pub fn new(fields: usize) -> Self {
        Self { row: vec![b""; fields], absent: b"", is_encoded: false }
    }

    #[inline(always)]
    pub fn begin(&mut self, line: &'a [u8]) {
        (self.absent, self.is_encoded) = (&line[..0], false);
        self.row.fill(self.absent);
    }

    pub fn has(&self, field: usize) -> bool {
        self.row[field].as_ptr() != self.absent.as_ptr()
    }

    #[inline(always)]
    fn take(&mut self, field: usize, scanner: Scanner<'a>, at: usize, depth: usize) -> Result<usize, Fault> {
        let first = scanner.byte(at);
        if first == b'"' {
            let (end, has_escape) = scanner.string(at)?;
            self.row[field] = &scanner.text[at + 1..end - 1];
            self.is_encoded |= has_escape;
            return Ok(end);
        }
        let end = scanner.value(at, depth)?;
        self.row[field] = &scanner.text[at..if first == b'n' { at } else { end }];
        self.is_encoded |= matches!(first, b'{' | b'[');
        Ok(end)
    }
}

/// A value that is wanted, or has wanted values within it.
#[derive(Default)]
pub struct Node {
    field: Option<usize>,
    /// This node's field and those of all nodes below.
    fields: Vec<usize>,
    children: Vec<(Step, Node)>,
    layout: Vec<Member>,
}

/// One member as it was last seen.
#[derive(Default)]
struct Member {
    /// From the end of the value before to the start of this one.
    lead: Vec<u8>,
    /// The first 16 bytes of `lead`, and a mask of those that it has.
    head: (u128, u128),
    /// The children that its name matches, and whether exactly.
    matches: Vec<(usize, bool)>,
    /// The field that it is, where that is all there is to it.
    field: Option<usize>,
}

impl Member {
    #[inline(always)]
    fn recurs(&self, scanner: Scanner, at: usize) -> bool {
        (u128::from_le_bytes(scanner.bytes(at)) ^ self.head.0) & self.head.1 == 0
            && (self.lead.len() <= 16 || scanner.text[at..].starts_with(&self.lead))
    }

    fn learn(&mut self, scanner: Scanner, lead: std::ops::Range<usize>, name: &[u8], children: &[(Step, Node)]) {
        // The buffer of the lead serves to decode the name first.
        self.lead.clear();
        unescape(name, &mut self.lead);
        self.matches.clear();
        for (index, (step, _)) in children.iter().enumerate() {
            if let Step::Member(wanted) = step
                && same_name(&self.lead, wanted.as_bytes())
            {
                self.matches.push((index, self.lead == wanted.as_bytes()));
            }
        }
        self.field = match self.matches[..] {
            [(child, true)] if children[child].1.children.is_empty() => children[child].1.field,
            _ => None,
        };
        let mask = !u128::MAX.unbounded_shl(8 * lead.len().min(16) as u32);
        self.head = (u128::from_le_bytes(scanner.bytes(lead.start)), mask);
        self.lead.clear();
        self.lead.extend_from_slice(&scanner.text[lead]);
    }
}

impl Node {
    pub fn new(fields: &[Field]) -> Self {
        let mut root = Self::default();
        for (index, field) in fields.iter().enumerate() {
            let Field::Name(path) = field else { continue };
            let mut node = &mut root;
            for step in path {
                let child = node.children.iter().position(|(known, _)| known == step).unwrap_or_else(|| {
                    node.children.push((step.clone(), Self::default()));
                    node.children.len() - 1
                });
                node = &mut node.children[child].1;
                node.fields.push(index);
            }
            node.field = Some(index);
        }
        root
    }

    /// Reads the object at `at`, which lies within `depth` others.
    #[inline(always)]
    pub fn object<'a>(
        &mut self,
        scanner: Scanner<'a>,
        at: usize,
        depth: usize,
        found: &mut Found<'a>,
    ) -> Result<usize, Fault> {
        let (mut at, mut count) = (at + 1, 0);
        loop {
            let index = count.min(REMEMBERED);
            let member = match self.layout.get(index) {
                Some(member) if member.recurs(scanner, at) => member,
                _ => {
                    let next = scanner.space(at);
                    if scanner.byte(next) == b'}' {
                        return Ok(next + 1);
                    }
                    self.learn(index, scanner, at)?
                }
            };
            at = scanner.space(at + member.lead.len());
            at = match member.field {
                Some(field) => found.take(field, scanner, at, depth + 1)?,
                None if member.matches.is_empty() => scanner.value(at, depth + 1)?,
                None => self.descend(index, scanner, at, depth + 1, found)?,
            };
            count += 1;
        }
    }

    #[inline(never)]
    fn learn(&mut self, index: usize, scanner: Scanner, at: usize) -> Result<&Member, Fault> {
        let (name, value) = scanner.lead(scanner.space(at), index == 0)?;
        if index == self.layout.len() {
            self.layout.push(Member::default());
        }
        self.layout[index].learn(scanner, at..value, &scanner.text[name], &self.children);
        Ok(&self.layout[index])
    }

    /// Gives a member's value to the children that it matches. An exact name replaces what was
    /// found before, and any other only fills a gap.
    #[inline(never)]
    fn descend<'a>(
        &mut self,
        member: usize,
        scanner: Scanner<'a>,
        at: usize,
        depth: usize,
        found: &mut Found<'a>,
    ) -> Result<usize, Fault> {
        let mut end = None;
        for &(child, is_exact) in &self.layout[member].matches {
            let child = &mut self.children[child].1;
            if is_exact || !child.fields.iter().any(|&field| found.has(field)) {
                child.fields.iter().for_each(|&field| found.row[field] = found.absent);
                end = Some(child.value(scanner, at, depth, found)?);
            }
        }
        end.map_or_else(|| scanner.value(at, depth), Ok)
    }

    fn value<'a>(
        &mut self,
        scanner: Scanner<'a>,
        at: usize,
        depth: usize,
        found: &mut Found<'a>,
    ) -> Result<usize, Fault> {
        let whole = self.field.map(|field| found.take(field, scanner, at, depth)).transpose()?;
        match (scanner.byte(at), self.children.is_empty()) {
            (b'{', false) => self.object(scanner, at, depth, found),
            (b'[', false) => scanner.elements(at, |index, at| {
                match self.children.iter_mut().find(|(step, _)| *step == Step::Index(index)) {
                    Some((_, child)) => child.value(scanner, at, depth + 1, found),
                    None => scanner.value(at, depth + 1),
                }
            }),
            _ => whole.map_or_else(|| scanner.value(at, depth), Ok),
        }
    }
}
