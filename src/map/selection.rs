//! What to make of each row, and for which files.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;

use super::expr::{Expr, Field, Scope};
use crate::error::{Error, Result};
use crate::record::tag::{Side, Tag};

/// The keys, values and condition for some or all of the inputs.
#[derive(Debug)]
pub struct Selection {
    pub side: Option<JoinSide>,
    pub keys: Vec<Expr>,
    pub values: Vec<Expr>,
    pub filter: Option<Expr>,
    /// What [`Expr::Field`] indexes.
    pub fields: Vec<Field>,
    pub uses_file: bool,
}

impl Selection {
    /// Parses the arguments of every `-k`, `-v` and `--where`.
    pub fn parse(side: Option<JoinSide>, keys: &[&str], values: &[&str], conditions: &[&str]) -> Result<Self> {
        let scope = Scope::default();
        let items = |option, lists: &[&str]| -> Result<Vec<Expr>> {
            let lists: Vec<_> = lists.iter().map(|list| scope.list(option, list)).collect::<Result<_>>()?;
            Ok(lists.into_iter().flatten().collect())
        };
        let (keys, values) = (items("-k", keys)?, items("-v", values)?);
        if keys.is_empty() {
            return Err(Error::Usage("-k needs at least one field".into()));
        }
        let mut conditions: Vec<_> = conditions.iter().map(|text| scope.condition(text)).collect::<Result<_>>()?;
        let filter = if conditions.len() > 1 { Some(Expr::All(conditions)) } else { conditions.pop() };
        let (fields, uses_file) = scope.finish();
        Ok(Self { side, keys, values, filter, fields, uses_file })
    }

    #[inline]
    pub fn tag(&self) -> Option<&[u8]> {
        self.side.as_ref().map(|side| side.tag.as_bytes())
    }
}

/// One side of a join: the files that belong to it, and the tag that their records get.
#[derive(Debug)]
pub struct JoinSide {
    side: Side,
    /// Set by [`tag_sides`].
    tag: String,
    /// The option as it was typed.
    pub label: String,
    glob: GlobMatcher,
}

impl JoinSide {
    pub fn new(side: Side, glob: &str) -> Result<Self> {
        let option = if side == Side::Left { "--left" } else { "--right" };
        let label = format!("{option} {glob:?}");
        // A task knows its file by an absolute address, so a glob describes only the end of a path.
        let tail = glob.trim_start_matches("./").trim_matches('/');
        match GlobBuilder::new(&format!("**/{tail}")).literal_separator(true).build() {
            Ok(glob) => Ok(Self { side, tag: String::new(), label, glob: glob.compile_matcher() }),
            Err(error) => Err(Error::Usage(format!("{label}: {}", error.kind()))),
        }
    }
}

/// Checks that the sides of a join fit together, and gives each its tag.
pub fn tag_sides(selections: &mut [Selection]) -> Result<()> {
    if !selections.iter().map(|selection| selection.keys.len()).all_equal() {
        return Err(Error::Usage("the sides of a join need the same number of -k fields".into()));
    }
    let width = |wanted| {
        let of_side =
            selections.iter().filter(|selection| selection.side.as_ref().is_some_and(|own| own.side == wanted));
        match of_side.map(|selection| selection.values.len()).dedup().at_most_one() {
            Ok(width) => Ok(width),
            Err(_) => Err(Error::Usage("all files on one side of a join need the same number of -v fields".into())),
        }
    };
    let (left, right) = (width(Side::Left)?, width(Side::Right)?);
    for JoinSide { side, tag, .. } in selections.iter_mut().filter_map(|selection| selection.side.as_mut()) {
        *tag = Tag { side: *side, other_fields: if *side == Side::Left { right } else { left } }.to_string();
    }
    Ok(())
}

/// The index of the selection for the file at `path`: that which matches it, or else its folder.
pub fn choose(selections: &[Selection], path: &Path) -> Result<usize> {
    let sides: Vec<_> = selections.iter().filter_map(|selection| selection.side.as_ref()).enumerate().collect();
    if sides.is_empty() {
        return Ok(0);
    }
    for candidate in path.ancestors().take(2).filter(|path| !path.as_os_str().is_empty()) {
        let matching: Vec<_> = sides.iter().filter(|(_, side)| side.glob.is_match(candidate)).collect();
        match matching[..] {
            [] => {}
            [(index, _)] => return Ok(*index),
            [(_, first), (_, second), ..] => {
                let (path, first, second) = (path.display(), &first.label, &second.label);
                return Err(Error::Failed(format!("{path} matches both {first} and {second}; narrow one of them")));
            }
        }
    }
    let labels: Vec<_> = sides.iter().map(|(_, side)| side.label.as_str()).collect();
    let remedy = if path.as_os_str() == "-" { "name the input files too" } else { "every input needs a side" };
    Err(Error::Failed(format!("the input {} does not match {}; {remedy}", path.display(), labels.join(" or "))))
}
