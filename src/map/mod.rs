//! Makes records out of text.
//!
//! ```text
//! text -> cutter -> rows of fields -> selection (--where, -k, -v) -> records
//! ```
//!
//! A [`Cutter`] finds rows and hands them to an `Emitter`, which applies the input's [`Selection`].
//! Fields stay slices of the text for as long as nothing has to be decoded, computed or escaped.

mod emit;
pub mod expr;
mod json;
mod matches;
mod pattern;
mod selection;
mod sieve;
mod table;
mod words;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use self::emit::Emitter;
use self::expr::Field;
pub use self::pattern::Pattern;
pub use self::selection::{JoinSide, Selection};
pub use self::table::{Dialect, Table};
pub use self::words::Words;
use crate::error::{Error, Result};
use crate::io::input::Input;
use crate::os::lock;
use crate::record::blocks::{Blocks, Origin, Parser, ReadOptions, Text, count_line_ends, whole_lines};
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::record::{Context, Counter, Sink};

/// The setting under which Hadoop gives each file to one task.
pub const NO_SPLITS: &str = "-D mapreduce.input.fileinputformat.split.minsize=9223372036854775807";

#[derive(Clone, Debug)]
pub enum Cutter {
    Words(Words),
    Lines,
    Table(Table),
    Regex(Pattern),
    Json,
}

impl Cutter {
    /// The column of each of `fields` in this cutter's rows; `None` if a header has to tell.
    fn columns(&self, fields: &[Field]) -> Result<Option<Vec<usize>>, String> {
        let only = |name: &str| {
            let column = |field: &Field| match field {
                Field::Number(1) => Ok(0),
                _ => field.column_among(&[name], || format!("the only field of this cutter is {name}")),
            };
            fields.iter().map(column).collect::<Result<_, _>>().map(Some)
        };
        match self {
            Self::Words(_) => only("word"),
            Self::Lines => only("line"),
            Self::Table(table) => table.columns(fields),
            Self::Regex(pattern) => matches::columns(pattern, fields).map(Some),
            Self::Json => json::columns(fields).map(Some),
        }
    }
}

/// How records are read and written.
#[derive(Clone, Debug)]
pub struct Options {
    pub read: ReadOptions,
    /// Joins the fields of a key or a value.
    pub separator: Vec<u8>,
    pub bad_data: BadData,
    /// The file that standard input stands for.
    pub stdin_file: Option<PathBuf>,
    /// The input is a task's share of a file, and may end before the file does.
    pub in_task: bool,
}

/// A cutter with its selections, and what it has noticed in all the input so far.
#[derive(Debug)]
pub struct Mapper {
    cutter: Cutter,
    selections: Vec<Selection>,
    options: Options,
    /// The inputs whose `--skip` lines and header have begun but not ended.
    within_preamble: Mutex<BTreeSet<String>>,
}

impl Mapper {
    /// `selections` is one without a side, or any number that each have one.
    pub fn new(cutter: Cutter, mut selections: Vec<Selection>, options: Options) -> Result<Self> {
        selection::tag_sides(&mut selections)?;
        for selection in &selections {
            cutter.columns(&selection.fields).map_err(Error::Usage)?;
        }
        Ok(Self { cutter, selections, options, within_preamble: Mutex::default() })
    }

    pub fn selections(&self) -> &[Selection] {
        &self.selections
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether the records of a file are those of its pieces, wherever it is cut between lines.
    pub fn is_splittable(&self) -> bool {
        let needs_whole_files = matches!(&self.cutter, Cutter::Table(table) if table.needs_whole_files());
        !needs_whole_files && self.options.read.line_end == LineEnd::Newline
    }

    /// Whether records have a value, if only a join's tag.
    pub fn has_values(&self) -> bool {
        self.selections.iter().any(|selection| selection.side.is_some() || !selection.values.is_empty())
    }

    /// Whether it matters where one file ends and the next begins.
    pub fn tells_files_apart(&self) -> bool {
        matches!(&self.cutter, Cutter::Table(table) if table.has_preamble())
            || self.selections.iter().any(|selection| selection.side.is_some() || selection.uses_file)
    }

    /// The records of `inputs`, which under `mid_file` start somewhere after their file's first line.
    pub fn source(&self, inputs: Vec<Input>, mid_file: bool, context: &Context) -> Blocks<Pass<'_>> {
        Blocks::new(
            inputs,
            Pass { mapper: self, file: None, mid_file, context: context.clone() },
            self.options.read,
            context,
        )
    }

    /// The records of `input`, which is one split of `file`, whatever messages call it.
    pub fn split<'a>(&'a self, input: Input, file: &'a Path, mid_file: bool, context: &Context) -> Blocks<Pass<'a>> {
        let pass = Pass { mapper: self, file: Some(file), mid_file, context: context.clone() };
        Blocks::new(vec![input], pass, self.options.read, context)
    }

    /// Fails if an input ended among the lines that `--skip` drops, or before the header after them.
    pub fn check_preambles(&self) -> Result<()> {
        let Some(name) = lock(&self.within_preamble).pop_first() else { return Ok(()) };
        let remedy = if self.options.in_task { format!("; if the file was split, add {NO_SPLITS}") } else { "".into() };
        Err(Error::Failed(format!("{name}: the input ends before the rows that --skip should lead to{remedy}")))
    }

    fn path_of<'a>(&'a self, origin: &'a Origin) -> &'a Path {
        match &origin.path {
            Some(path) => path,
            None if origin.name == Input::Stdin.name() => self.options.stdin_file.as_deref().unwrap_or("-".as_ref()),
            None => origin.name.as_ref(),
        }
    }
}

/// A [`Mapper`] at work on one list of inputs.
pub struct Pass<'m> {
    mapper: &'m Mapper,
    /// The file that the input is a split of.
    file: Option<&'m Path>,
    mid_file: bool,
    context: Context,
}

/// What has been read of one input before its rows.
#[derive(Clone, Default)]
pub struct InputState {
    skipped_lines: usize,
    /// Set once the rows have begun.
    binding: Option<Arc<Binding>>,
}

/// How a selection applies to one input.
struct Binding {
    selection: usize,
    /// For each of the selection's fields, its index in a row.
    columns: Vec<usize>,
    /// The fewest and the most fields that the header allows a row.
    width: Option<(usize, usize)>,
    /// The input's base name.
    file: Vec<u8>,
}

impl Pass<'_> {
    fn line_end(&self) -> LineEnd {
        self.mapper.options.read.line_end
    }

    /// Counts every line, as Hadoop's record reader does.
    fn count_lines(&self, bytes: &[u8]) {
        let is_unended = bytes.last().is_some_and(|last| !self.line_end().bytes().contains(last));
        self.context.count(Counter::MapInputRecords, count_line_ends(bytes, self.line_end()) + usize::from(is_unended));
    }
}

impl Parser for Pass<'_> {
    type State = InputState;

    fn whole_records(&self, bytes: &[u8], state: &InputState) -> usize {
        match &self.mapper.cutter {
            Cutter::Table(table) => table.whole_records(self, bytes, state),
            _ => whole_lines(bytes, self.line_end()),
        }
    }

    fn prepare(&self, text: &Text, state: &mut InputState) -> Result<usize> {
        if state.binding.is_some() {
            return Ok(0);
        }
        let Mapper { cutter, selections, .. } = self.mapper;
        let path = self.file.unwrap_or_else(|| self.mapper.path_of(text.origin));
        let selection = selection::choose(selections, path)?;
        let fields = &selections[selection].fields;
        let columns = cutter.columns(fields).map_err(Error::Usage)?;
        let file = path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
        let mut binding = Binding { selection, columns: columns.unwrap_or_default(), width: None, file };
        let (dropped, is_complete) = match cutter {
            Cutter::Table(table) => table.read_preamble(self, text, &mut state.skipped_lines, &mut binding)?,
            _ => (0, true),
        };
        state.binding = is_complete.then(|| Arc::new(binding));
        self.count_lines(&text.bytes[..dropped]);
        Ok(dropped)
    }

    fn parse(&self, text: &Text, state: &InputState, sink: &mut dyn Sink) -> Result<()> {
        let Some(binding) = &state.binding else { return Ok(()) };
        self.count_lines(text.bytes);
        let mut emitter = Emitter::new(self, binding, text, sink);
        match &self.mapper.cutter {
            Cutter::Words(words) => words.cut(&mut emitter),
            Cutter::Lines => words::cut_lines(&mut emitter),
            Cutter::Table(table) => table.cut(&mut emitter),
            Cutter::Regex(pattern) => matches::cut(pattern, &mut emitter),
            Cutter::Json => json::cut(&mut emitter),
        }?;
        self.context.count(Counter::MapOutputRecords, emitter.finish()?);
        Ok(())
    }
}
