//! How an expression refers to a field, and how names are matched.

use std::fmt;

use bstr::ByteSlice;
use itertools::Itertools;

use crate::error::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// From 1.
    Number(usize),
    /// A path into JSON. To the other cutters, the path as written is one name.
    Name(Vec<Step>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Member(String),
    /// From 0.
    Index(usize),
}

/// A step of a path as it is typed. The cutters know only [`Step`]s, so the others are taken in a value's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypedStep {
    Step(Step),
    /// From 1.
    FromEnd(usize),
    Every,
}

impl fmt::Display for TypedStep {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step(Step::Member(name)) => write!(formatter, ".{name}"),
            Self::Step(Step::Index(index)) => write!(formatter, "[{index}]"),
            Self::FromEnd(count) => write!(formatter, "[-{count}]"),
            Self::Every => formatter.write_str("[]"),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "${number}"),
            Self::Name(path) => path.iter().enumerate().try_for_each(|(depth, step)| match step {
                Step::Member(name) => write!(formatter, "{}{name}", if depth == 0 { "" } else { "." }),
                Step::Index(index) => write!(formatter, "[{index}]"),
            }),
        }
    }
}

impl Field {
    pub fn named(name: &[u8]) -> Self {
        Self::Name(vec![Step::Member(String::from_utf8_lossy(name).into())])
    }

    /// The name of each start of this field's path, from the shortest.
    pub fn prefixes(&self) -> impl Iterator<Item = Vec<u8>> {
        let path = if let Self::Name(path) = self { &path[..] } else { &[] };
        (1..=path.len()).map(|length| Self::Name(path[..length].to_vec()).to_string().into_bytes())
    }

    /// The index of the one name that is this field's exactly, or else by [`same_name`].
    /// If there is none, `known` says what there is instead.
    pub fn column_among(&self, names: &[impl AsRef<[u8]>], known: impl FnOnce() -> String) -> Result<usize, String> {
        let name = self.to_string().into_bytes();
        let matching = |test: &dyn Fn(&[u8]) -> bool| names.iter().positions(|n| test(n.as_ref())).collect_vec();
        let mut found = matching(&|other| other == name);
        if found.is_empty() {
            found = matching(&|other| same_name(other, &name));
        }
        match found[..] {
            [] => Err(format!("there is no field {}{}; {}", quoted(&name), nearest(&name, names), known())),
            [column] => Ok(column),
            [first, second, ..] => {
                let (name, first, second) = (quoted(&name), first + 1, second + 1);
                Err(format!("{name} could be column {first} or {second}; use the number of the one that you mean"))
            }
        }
    }
}

/// Whether two names are equal, ignoring case and outer blanks.
pub fn same_name(a: &[u8], b: &[u8]) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.trim_ascii().eq_ignore_ascii_case(b.trim_ascii());
    }
    let folded = |name| ByteSlice::chars(ByteSlice::trim(name)).flat_map(char::to_lowercase);
    Iterator::eq(folded(a), folded(b))
}

/// Words for a message that suggest the `names` most like the unknown `name`. Empty if none is near.
pub fn nearest(name: &[u8], names: &[impl AsRef<[u8]>]) -> String {
    const SUGGESTED: usize = 3;
    const LONGEST: usize = 200;
    let folded = |name: &[u8]| name.trim()[..name.trim().len().min(LONGEST)].to_str_lossy().to_lowercase();
    let wanted = folded(name);
    let distance = |other: &[u8]| {
        let other = folded(other);
        let edits = strsim::osa_distance(&wanted, &other);
        let is_within = wanted.len().min(other.len()) >= 3
            && !other.contains([',', ';', '|', '\t', '"'])
            && (other.contains(&wanted) || wanted.contains(&other));
        (edits <= wanted.len() / 3 || is_within).then_some(edits)
    };
    let near = names.iter().map(AsRef::as_ref).unique().filter_map(|other| Some((distance(other)?, other)));
    match near.sorted_by_key(|(edits, _)| *edits).take(SUGGESTED).map(|(_, other)| quoted(other)).join(" or ") {
        none if none.is_empty() => none,
        near => format!(" (did you mean {near}?)"),
    }
}

/// Names for a message, shortened if there are very many.
pub fn listed(names: &[Vec<u8>]) -> String {
    const SHOWN: usize = 60;
    let shown = names.iter().take(SHOWN).map(|name| quoted(name)).join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}
