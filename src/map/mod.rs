//! Makes records out of text.
//!
//! ```text
//! text -> cutter -> rows of fields -> selection (--where, -k, -v) -> records
//! ```
//!
//! A [`Cutter`] finds rows and hands them to an `Emitter`, which applies the input's [`Selection`].
//! Fields stay slices of the text for as long as nothing has to be decoded, computed or escaped.

mod backtrack;
mod bind;
mod emit;
pub mod expr;
mod folders;
mod heading;
mod json;
mod lookup;
mod matches;
mod parquet;
mod pattern;
mod selection;
mod skipper;
mod table;
mod words;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::bind::Binding;
use self::emit::Emitter;
use self::expr::Field;
pub use self::heading::Heading;
use self::heading::Schema;
use self::json::Framing;
pub use self::json::{STRING_MARK, is_json_literal};
pub use self::lookup::Lookup;
use self::parquet::ParquetRows;
pub use self::pattern::Pattern;
use self::selection::STDIN;
pub use self::selection::{JoinSide, Request, Selection, Values, list_files};
pub use self::table::{Dialect, HeaderRow, Syntax, Table};
pub use self::words::Words;
use crate::error::{Error, Result};
use crate::io::input::Input;
use crate::io::listing::Subfolders;
use crate::record::blocks::{Blocks, JoinedMarks, Origin, Parser, ReadOptions, Text, count_line_ends, whole_lines};
use crate::record::cell::ColumnKind;
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::record::{Context, Counter, Sink, Source};

#[derive(Clone, Debug)]
pub enum Cutter {
    Words(Words),
    Lines,
    Table(Table),
    Regex(Pattern),
    Json,
    Parquet,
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
            Self::Parquet => Ok(None),
        }
    }
}

/// How a tab or a line end within a field is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escaping {
    /// As `\t`, `\n` or `\r`, for lines that people and other programs read.
    Backslash,
    /// As a [cell](crate::record::cell), for a table.
    Lossless,
}

/// How records are read and written.
#[derive(Clone, Debug)]
pub struct Options {
    pub read: ReadOptions,
    /// Joins the fields of a key or a value.
    pub separator: Vec<u8>,
    pub escaping: Escaping,
    pub subfolders: Subfolders,
    pub bad_data: BadData,
    /// The most bytes that the tables of lookups may take.
    pub lookup_memory: usize,
    pub is_in_task: bool,
    /// The file that standard input stands for.
    pub stdin_file: Option<PathBuf>,
    /// Set where the input may be only a piece of a file: what the user can add to keep files whole.
    pub whole_files_remedy: Option<&'static str>,
}

/// Where in its file an input starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Top,
    /// After the first line, and so after any header.
    MidFile,
}

impl Start {
    pub fn at(offset: u64) -> Self {
        if offset == 0 { Self::Top } else { Self::MidFile }
    }
}

/// A cutter with its selections.
#[derive(Debug)]
pub struct Mapper {
    cutter: Cutter,
    selections: Vec<Selection>,
    options: Options,
    /// These three are set by the first input.
    heading: OnceLock<Heading>,
    /// The names of the columns that `*` stands for.
    every_name: OnceLock<Vec<Vec<u8>>>,
    json_members: OnceLock<Vec<Vec<u8>>>,
}

impl Mapper {
    /// `selections` is one without a side, or any number that each have one.
    pub fn new(cutter: Cutter, mut selections: Vec<Selection>, options: Options) -> Result<Self> {
        selection::tag_sides(&mut selections)?;
        for selection in &selections {
            // A name may turn out to be that of a folder, so it has to wait until the files are known.
            let numbers: Vec<_> =
                selection.fields.iter().filter(|field| matches!(field, Field::Number(_))).cloned().collect();
            cutter.columns(&numbers).map_err(Error::Usage)?;
        }
        let (heading, every_name, json_members) = Default::default();
        Ok(Self { cutter, selections, options, heading, every_name, json_members })
    }

    /// What the cells of the records are. It is known before the first record is sent.
    pub fn heading(&self) -> Option<&Heading> {
        self.heading.get()
    }

    /// The heading once all input has been read. If that was empty, it is what the expressions alone tell.
    pub fn final_heading(&self) -> &Heading {
        self.heading.get_or_init(|| Schema::of_kind(ColumnKind::Text, &[""; 0]).heading(&self.selections[0]))
    }

    /// Whether the rows of `inputs` gain columns that are not in their text.
    pub fn adds_columns(&self, inputs: &[Input]) -> bool {
        self.has_lookups() || inputs.iter().filter_map(Input::path).any(|path| !folders::columns(path).is_empty())
    }

    pub fn cutter(&self) -> &Cutter {
        &self.cutter
    }

    pub fn selections(&self) -> &[Selection] {
        &self.selections
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Whether the records of a file are those of its pieces, wherever it is cut between lines.
    pub fn is_splittable(&self) -> bool {
        let needs_whole_files = match &self.cutter {
            Cutter::Table(table) => table.needs_whole_files(),
            Cutter::Json => self.selections.iter().any(|selection| selection.with_file_column.is_some()),
            _ => false,
        };
        !needs_whole_files && self.options.read.line_end == LineEnd::Newline
    }

    /// Whether records have a value, if only a join's tag.
    pub fn has_values(&self) -> bool {
        self.selections.iter().any(|selection| selection.side.is_some() || selection.has_values())
    }

    /// Whether it matters where one file ends and the next begins.
    pub fn tells_files_apart(&self) -> bool {
        matches!(&self.cutter, Cutter::Table(table) if table.has_margins())
            || self.options.stdin_file.as_ref().is_some_and(|path| !folders::columns(path).is_empty())
            || self.selections.iter().any(|selection| selection.side.is_some() || selection.uses_file)
    }

    /// The inputs that `files` stand for, and any other file that a side of a join names.
    pub fn list_inputs(&self, files: &[PathBuf]) -> Result<Vec<Input>> {
        let inputs = selection::list_inputs(&self.selections, files, &self.options.subfolders)?;
        for selection in self.selections.iter().filter(|selection| !selection.needs_surroundings()) {
            if !self.adds_columns(&inputs) {
                self.cutter.columns(&selection.fields).map_err(Error::Usage)?;
            }
        }
        self.selections[0].lookups().iter().try_for_each(|lookup| lookup.table(self).map(drop))?;
        Ok(inputs)
    }

    pub fn has_lookups(&self) -> bool {
        !self.selections[0].lookups().is_empty()
    }

    /// The records of `inputs`.
    pub fn source(&self, inputs: Vec<Input>, start: Start, context: &Context) -> Box<dyn Source + '_> {
        Pass::new(self, None, start, context).records(inputs)
    }

    /// The records of `input`, which is one piece of `file`, whatever messages call it.
    pub fn split<'a>(&'a self, input: Input, file: &'a Path, start: Start, context: &Context) -> Box<dyn Source + 'a> {
        Pass::new(self, Some(file), start, context).records(vec![input])
    }

    fn path_of<'a>(&'a self, origin: &'a Origin) -> &'a Path {
        match &origin.path {
            Some(path) => path,
            None if origin.name == Input::Stdin.name() => self.options.stdin_file.as_deref().unwrap_or(STDIN.as_ref()),
            None => origin.name.as_ref(),
        }
    }
}

/// A [`Mapper`] at work on one list of inputs.
pub struct Pass<'m> {
    mapper: &'m Mapper,
    /// The file that the input is a piece of.
    file: Option<&'m Path>,
    /// The inputs that have a path.
    paths: Arc<[PathBuf]>,
    start: Start,
    /// The file is being read a second time, only to add up its columns.
    is_totals_pass: bool,
    context: Context,
}

/// What has been read of one input before its rows.
#[derive(Clone, Default)]
pub struct InputState<'m> {
    skipped_lines: usize,
    /// How JSON is laid out, once a text has shown it.
    framing: Option<Framing>,
    /// Set once the rows have begun.
    binding: Option<Arc<Binding<'m>>>,
}

impl<'m> Pass<'m> {
    fn new(mapper: &'m Mapper, file: Option<&'m Path>, start: Start, context: &Context) -> Self {
        Self { mapper, file, paths: Arc::default(), start, is_totals_pass: false, context: context.clone() }
    }

    fn records(self, inputs: Vec<Input>) -> Box<dyn Source + 'm> {
        match self.mapper.cutter {
            Cutter::Parquet => Box::new(ParquetRows::new(self, inputs)),
            _ => Box::new(self.over(inputs)),
        }
    }

    fn over(self, inputs: Vec<Input>) -> Blocks<Self> {
        let mut options = self.mapper.options.read;
        if matches!(self.mapper.cutter, Cutter::Table(_)) {
            // A mark shows that the row after it is the header of a joined file, so the cutter has to see it.
            options.joined_marks = JoinedMarks::Keep;
        }
        let context = self.context.clone();
        let paths = inputs.iter().filter_map(Input::path).map(Into::into).collect();
        Blocks::new(inputs, Self { paths, ..self }, options, &context)
    }

    fn path_of<'a>(&'a self, text: &Text<'a>) -> &'a Path {
        self.file.unwrap_or_else(|| self.mapper.path_of(text.origin))
    }

    fn line_end(&self) -> LineEnd {
        self.mapper.options.read.line_end
    }

    /// Counts every line, as Hadoop's record reader does.
    fn count_lines(&self, bytes: &[u8]) {
        let is_unended = bytes.last().is_some_and(|last| !self.line_end().bytes().contains(last));
        self.context.count(Counter::MapInputRecords, count_line_ends(bytes, self.line_end()) + usize::from(is_unended));
    }
}

impl<'m> Parser for Pass<'m> {
    type State = InputState<'m>;

    fn whole_records(&self, bytes: &[u8], state: &InputState) -> usize {
        match &self.mapper.cutter {
            Cutter::Table(table) => table.whole_records(self, bytes, state),
            Cutter::Json => json::whole_records(state.framing, bytes, self.line_end()),
            _ => whole_lines(bytes, self.line_end()),
        }
    }

    fn prepare(&self, text: &Text, state: &mut InputState<'m>) -> Result<usize> {
        match &self.mapper.cutter {
            Cutter::Table(table) => table.prepare(self, text, state),
            _ if state.binding.is_some() => Ok(0),
            _ => {
                let framing = *state.framing.insert(Framing::of_text(text));
                state.binding = Some(Arc::new(self.bind_by_cutter(text, &self.schema(text, framing)?)?));
                Ok(0)
            }
        }
    }

    fn parse(&self, text: &Text, state: &InputState, sink: &mut dyn Sink) -> Result<()> {
        let Some(binding) = &state.binding else { return Ok(()) };
        // A table counts its lines as it finds its rows.
        if !matches!(self.mapper.cutter, Cutter::Table(_)) {
            self.count_lines(text.bytes);
        }
        let mut emitter = Emitter::new(self, binding, text, sink);
        match &self.mapper.cutter {
            Cutter::Words(words) => words.cut(text.bytes, &mut emitter),
            Cutter::Lines => words::cut_lines(text.bytes, &mut emitter),
            Cutter::Regex(pattern) => matches::cut(pattern, text.bytes, &mut emitter),
            Cutter::Table(_) => binding.layout.iter().try_for_each(|layout| layout.cut(&mut emitter)),
            Cutter::Json => state.framing.into_iter().try_for_each(|framing| json::cut(framing, &mut emitter)),
            // It reads no text, and has a source of its own.
            Cutter::Parquet => Ok(()),
        }?;
        self.context.count(Counter::MapOutputRecords, emitter.finish()?);
        Ok(())
    }
}
