//! Picks the wanted members out of an object, in one pass that also checks it.
//!
//! Lines mostly have the same members in the same order. So each wanted object remembers the bytes
//! that led up to its nth value last time, such as `,"status":`, and while those recur no name is
//! scanned or looked up.
//!
//! Names match exactly. A looser match would make a line's fields depend on which names the other lines have.

use super::scan::{Fault, Scanner, unescape};
use crate::map::expr::{Field, Step};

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
    /// Fields that were found under a flat name such as `"log.level"`. They count where the nested one is absent.
    flat: Vec<(usize, &'a [u8])>,
}

impl<'a> Found<'a> {
    pub fn new(fields: usize) -> Self {
        Self { row: vec![b""; fields], absent: b"", is_encoded: false, flat: Vec::new() }
    }

    #[inline(always)]
    pub fn begin(&mut self, line: &'a [u8]) {
        self.absent = &line[..0];
        self.is_encoded = false;
        self.row.fill(self.absent);
        self.flat.clear();
    }

    /// Completes the row once its line has been read.
    #[inline(always)]
    pub fn end(&mut self) {
        while let Some((field, value)) = self.flat.pop() {
            if !self.has(field) {
                self.row[field] = value;
            }
        }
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
    /// The nodes that its name stands for, each as the indexes of the children that lead there.
    /// A name with dots may stand for a node several levels down.
    routes: Vec<Vec<usize>>,
    /// Set in the usual case, in which it is one wanted field and nothing within it is wanted.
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
        self.routes.clear();
        find_routes(children, &self.lead, &mut Vec::new(), &mut self.routes);
        self.field = match &self.routes[..] {
            [route] if route.len() == 1 && children[route[0]].1.children.is_empty() => children[route[0]].1.field,
            _ => None,
        };
        let mask = !u128::MAX.unbounded_shl(8 * lead.len().min(16) as u32);
        self.head = (u128::from_le_bytes(scanner.bytes(lead.start)), mask);
        self.lead.clear();
        self.lead.extend_from_slice(&scanner.text[lead]);
    }
}

/// Adds to `routes` the ways through `children` whose names, joined by dots, spell `name`. Each starts with `route`.
fn find_routes(children: &[(Step, Node)], name: &[u8], route: &mut Vec<usize>, routes: &mut Vec<Vec<usize>>) {
    for (index, (step, child)) in children.iter().enumerate() {
        let Step::Member(wanted) = step else { continue };
        let Some(rest) = name.strip_prefix(wanted.as_bytes()) else { continue };
        route.push(index);
        match rest {
            [] => routes.push(route.clone()),
            [b'.', rest @ ..] => find_routes(&child.children, rest, route, routes),
            _ => {}
        }
        route.pop();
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
        let mut at = at + 1;
        let mut count = 0;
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
                None if member.routes.is_empty() => scanner.value(at, depth + 1)?,
                None => self.descend(index, scanner, at, depth + 1, found)?,
            };
            count += 1;
        }
    }

    #[inline(never)]
    fn learn(&mut self, index: usize, scanner: Scanner, at: usize) -> Result<&Member, Fault> {
        let next = scanner.space(at);
        let (name, value) = scanner.name(if index == 0 { next } else { scanner.comma(next)? })?;
        if index == self.layout.len() {
            self.layout.push(Member::default());
        }
        self.layout[index].learn(scanner, at..value, &scanner.text[name], &self.children);
        Ok(&self.layout[index])
    }

    /// Gives a member's value to the nodes that its name stands for. It replaces an earlier member of the same name.
    #[inline(never)]
    fn descend<'a>(
        &mut self,
        member: usize,
        scanner: Scanner<'a>,
        at: usize,
        depth: usize,
        found: &mut Found<'a>,
    ) -> Result<usize, Fault> {
        let mut end = at;
        for route in &self.layout[member].routes {
            let node =
                route[1..].iter().fold(&mut self.children[route[0]].1, |node, &child| &mut node.children[child].1);
            // What a flat name finds is set aside, and the row gets back what it had.
            let set_aside = if route.len() > 1 { node.fields.len() } else { 0 };
            let first = found.flat.len();
            found.flat.extend(node.fields[..set_aside].iter().map(|&field| (field, found.row[field])));
            node.fields.iter().for_each(|&field| found.row[field] = found.absent);
            end = node.value(scanner, at, depth, found)?;
            for (field, value) in &mut found.flat[first..][..set_aside] {
                std::mem::swap(value, &mut found.row[*field]);
            }
        }
        Ok(end)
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
