//! What to make of each row, and for which files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;

use super::expr::{Ambiguity, Expansion, Expr, Field, FileWord, Label, Scope, Surroundings, Uses, same_name};
use super::lookup::Lookup;
use crate::error::{Error, Result};
use crate::io::input::Input;
use crate::io::listing::{Lister, Subfolders, partition};
use crate::record::tag::{Side, Tag};

/// The path of standard input.
pub const STDIN: &str = "-";
/// The word for the input's name, unless a column has it.
pub const FILE: &str = "file";

/// A selection as the user wrote it. Each key and value is a list of expressions, and may be empty.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub keys: Vec<String>,
    pub values: Values,
    pub conditions: Vec<String>,
    pub lookups: Vec<Arc<Lookup>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Values {
    Listed(Vec<String>),
    /// The row exactly as it came, without its line end, and not escaped.
    RawRow,
}

impl Default for Values {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

/// The keys, values and condition for some or all of the inputs.
#[derive(Clone, Debug)]
pub struct Selection {
    pub side: Option<JoinSide>,
    pub keys: Vec<Expr>,
    pub values: Vec<Expr>,
    /// What each key and then each value is called.
    pub(super) labels: Vec<Label>,
    /// A list has `*`. It stands for no item until the selection is put [`within`](Self::within) an input.
    pub(super) has_star: bool,
    has_star_key: bool,
    request: Request,
    file_word: FileWord,
    pub filter: Option<Expr>,
    /// The loops, from the outermost, that make records of a row which has passed the `filter`.
    pub expansions: Vec<Expansion>,
    /// The conditions that have to wait for the expansions.
    pub late_filter: Option<Expr>,
    /// The name of each part of a JSON value that is read.
    pub(super) parts: Vec<String>,
    uses_path: bool,
    /// What [`Expr::Field`] indexes.
    pub fields: Vec<Field>,
    /// The indexes of the fields that the values read.
    pub(super) value_fields: Vec<usize>,
    /// The indexes of the fields that are compared with `""`, which a short row may lack.
    pub(super) may_be_empty: Vec<usize>,
    pub(super) uses_file: bool,
    ambiguities: Vec<Ambiguity>,
    /// If the expressions say `file`: the selection for an input that has a column of that name.
    pub(super) with_file_column: Option<Box<Selection>>,
    /// The name of a column, and the selection for the inputs that have it.
    substitute: Option<(&'static str, Box<Selection>)>,
}

impl Selection {
    pub fn new(side: Option<JoinSide>, request: Request) -> Result<Self> {
        let selection = Self::parse(side, request, FileWord::InputName, None)?;
        if selection.has_star && selection.side.is_some() {
            return Err(Error::Usage("a side of a join must know its width, so list its fields instead of *".into()));
        }
        Ok(selection)
    }

    /// Reads any input that has a column of this name with `other`. The heading stays that of this selection.
    pub fn or_for_tables_with(self, column: &'static str, other: Self) -> Self {
        Self { substitute: Some((column, Box::new(other))), ..self }
    }

    pub(super) fn substitute_among(&self, names: &[&[u8]]) -> Option<&Self> {
        self.substitute.as_ref().filter(|(column, _)| names.contains(&column.as_bytes())).map(|(_, other)| &**other)
    }

    /// What this selection means for one input.
    pub(super) fn within(&self, surroundings: &Surroundings) -> Result<Self> {
        Self::parse(self.side.clone(), self.request.clone(), self.file_word, Some(surroundings))
    }

    fn parse(
        side: Option<JoinSide>,
        request: Request,
        file_word: FileWord,
        surroundings: Option<&Surroundings>,
    ) -> Result<Self> {
        let scope = Scope::new(file_word, surroundings);
        let items = |option, lists: &[String]| -> Result<Vec<Expr>> {
            lists.iter().map(|list| scope.list(option, list)).flatten_ok().collect()
        };
        request.lookups.iter().try_for_each(|lookup| scope.join(lookup))?;
        let keys = items("-k", &request.keys)?;
        let has_star_key = scope.has_star();
        let first_value_read = scope.reads();
        let values = match &request.values {
            Values::Listed(lists) => items("-v", lists)?,
            Values::RawRow => Vec::new(),
        };
        let value_reads = first_value_read..scope.reads();
        let mut conditions: Vec<_> = request.conditions.iter().map(|text| scope.condition(text)).try_collect()?;
        let late = conditions.split_off(conditions.iter().take_while(|(_, is_late)| !is_late).count());
        let [filter, late_filter] = [conditions, late].map(|conditions| {
            let mut all = conditions.into_iter().map(|(condition, _)| condition).collect_vec();
            if all.len() > 1 { Some(Expr::All(all)) } else { all.pop() }
        });
        let Uses {
            fields,
            reads,
            file_reads,
            has_file_word,
            may_be_empty,
            ambiguities,
            labels,
            has_star,
            has_path,
            expansions,
            parts,
            ..
        } = scope.finish();
        let with_file_column = match has_file_word {
            true => Some(Box::new(Self::parse(side.clone(), request.clone(), FileWord::Column, surroundings)?)),
            false => None,
        };
        Ok(Self {
            side,
            keys,
            values,
            labels,
            has_star,
            has_star_key,
            request,
            file_word,
            filter,
            expansions: expansions.into_iter().map(|(_, expansion)| expansion).collect(),
            late_filter,
            parts,
            uses_path: has_path,
            fields,
            value_fields: reads[value_reads].to_vec(),
            may_be_empty,
            uses_file: file_reads > 0,
            ambiguities,
            with_file_column,
            substitute: None,
        })
    }

    pub fn conditions(&self) -> &[String] {
        &self.request.conditions
    }

    pub fn lookups(&self) -> &[Arc<Lookup>] {
        &self.request.lookups
    }

    /// Whether a name may stand for something else than a field, or the expressions depend on the input in another way.
    pub(super) fn needs_surroundings(&self) -> bool {
        let is_alias = |name: Vec<u8>| self.labels.iter().any(|label| label.name.as_ref() == Some(&name));
        let may_use_alias =
            !self.request.conditions.is_empty() && self.fields.iter().flat_map(Field::prefixes).any(is_alias);
        self.has_star || self.uses_path || !self.lookups().is_empty() || may_use_alias
    }

    /// Whether the value is the row as it came.
    pub fn keeps_rows(&self) -> bool {
        self.request.values == Values::RawRow
    }

    pub fn has_values(&self) -> bool {
        match &self.request.values {
            Values::Listed(lists) => lists.iter().any(|list| !list.trim().is_empty()),
            Values::RawRow => true,
        }
    }

    pub fn has_keys(&self) -> bool {
        self.has_star_key || !self.keys.is_empty()
    }

    pub fn has_star_key(&self) -> bool {
        self.has_star_key
    }

    /// Whether the names of an input's columns could change or refuse this selection.
    pub(super) fn depends_on_names(&self) -> bool {
        !self.ambiguities.is_empty()
            || self.with_file_column.is_some()
            || self.substitute.is_some()
            || self.needs_surroundings()
    }

    /// What this selection means for columns of these names.
    pub(super) fn among(&self, names: &[impl AsRef<[u8]>]) -> &Self {
        match &self.with_file_column {
            Some(other) if names.iter().any(|name| same_name(name.as_ref(), FILE.as_bytes())) => other,
            _ => self,
        }
    }

    /// Fails if a constant or a field's number could have been meant as one of these names.
    pub(super) fn check_ambiguities(&self, names: &[impl AsRef<[u8]>]) -> Result<(), String> {
        self.ambiguities.iter().try_for_each(|ambiguity| ambiguity.check(names))
    }

    pub(super) fn uses_names(&self) -> bool {
        self.fields.iter().any(|field| matches!(field, Field::Name(_)))
    }

    /// Words that tell this selection from the other side's, at the end of a subject of evidence.
    pub(super) fn side_suffix(&self) -> String {
        self.side.as_ref().map(|side| format!(" for {}", side.label)).unwrap_or_default()
    }

    #[inline]
    pub fn tag(&self) -> Option<&[u8]> {
        self.side.as_ref().map(|side| side.tag.as_bytes())
    }
}

/// One side of a join: the files that belong to it, and the tag that their records get.
#[derive(Clone, Debug)]
pub struct JoinSide {
    side: Side,
    /// Set by [`tag_sides`].
    tag: String,
    /// The option as it was typed.
    pub label: String,
    glob: GlobMatcher,
    /// The glob, taken as the name of a file.
    path: PathBuf,
}

impl JoinSide {
    pub fn new(side: Side, glob: &str) -> Result<Self> {
        let option = if side == Side::Left { "--left" } else { "--right" };
        let label = format!("{option} {glob:?}");
        // A task knows its file by an absolute address, so a glob describes only the end of a path.
        let tail = glob.trim_start_matches("./").trim_matches('/');
        match GlobBuilder::new(&format!("**/{tail}")).literal_separator(true).build() {
            Ok(built) => Ok(Self { side, tag: String::new(), label, glob: built.compile_matcher(), path: glob.into() }),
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
    let left = width(Side::Left)?;
    let right = width(Side::Right)?;
    for selection in selections {
        let Some(JoinSide { side, tag, .. }) = &mut selection.side else { continue };
        *tag = Tag { side: *side, other_fields: if *side == Side::Left { right } else { left } }.to_string();
        if let Some(other) = &mut selection.with_file_column {
            other.side = selection.side.clone();
        }
    }
    Ok(())
}

/// The inputs that a stage's arguments name. None, or `-`, is standard input.
pub fn list_files(files: &[PathBuf], subfolders: &Subfolders) -> Result<Vec<Input>> {
    let lister = Lister { subfolders: subfolders.clone(), stand_in: None };
    let listed = files.iter().map(|path| if path == STDIN { Ok(vec![path.clone()]) } else { lister.files(path) });
    let inputs = listed.flatten_ok().map_ok(|path| Input::named(&path));
    if files.is_empty() { Ok(vec![Input::Stdin]) } else { inputs.collect() }
}

/// The inputs that `files` stand for, and then the file or folder that a side names, if none of those is on that side.
pub fn list_inputs(selections: &[Selection], files: &[PathBuf], subfolders: &Subfolders) -> Result<Vec<Input>> {
    let mut inputs = if files.is_empty() { Vec::new() } else { list_files(files, subfolders)? };
    let mut names_any = !files.is_empty();
    let mut unserved = None;
    for selection in selections {
        let Some(JoinSide { path, label, .. }) = &selection.side else { continue };
        let is_on_side = |input: &Input| {
            let chosen = choose(selections, input.path().unwrap_or(STDIN.as_ref()));
            chosen.is_ok_and(|chosen| std::ptr::eq(chosen, selection))
        };
        if inputs.iter().any(is_on_side) {
            continue;
        }
        if path.exists() || path == STDIN {
            inputs.extend(list_files(std::slice::from_ref(path), subfolders)?);
            names_any = true;
        } else {
            unserved = Some(label);
        }
    }
    match unserved {
        Some(label) if names_any && files.is_empty() => Err(Error::Failed(format!(
            "{label} is no file, and standard input does not match it; name the input files too"
        ))),
        _ => Ok(if names_any { inputs } else { vec![Input::Stdin] }),
    }
}

/// The selection for the file at `path`: that which matches it, or else its folder.
pub fn choose<'a>(selections: &'a [Selection], path: &Path) -> Result<&'a Selection> {
    let sides = selections.iter().filter_map(|selection| Some((selection, selection.side.as_ref()?))).collect_vec();
    if sides.is_empty() {
        return Ok(&selections[0]);
    }
    let partitions = path.iter().rev().skip(1).map_while(partition).count();
    for candidate in path.ancestors().take(2 + partitions).filter(|path| !path.as_os_str().is_empty()) {
        let matching: Vec<_> = sides.iter().filter(|(_, side)| side.glob.is_match(candidate)).collect();
        match matching[..] {
            [] => {}
            [(selection, _)] => return Ok(selection),
            [(_, first), (_, second), ..] => {
                let both = format!("{} and {}", first.label, second.label);
                return Err(Error::Failed(format!("{} matches both {both}; narrow one of them", path.display())));
            }
        }
    }
    let labels: Vec<_> = sides.iter().map(|(_, side)| side.label.as_str()).collect();
    let remedy = if path == STDIN { "name the input files too" } else { "every input needs a side" };
    Err(Error::Failed(format!("the input {} does not match {}; {remedy}", path.display(), labels.join(" or "))))
}
