//! The work of `mr-sort`: the shuffle as a command, for lines and for the rows of a table.

mod check;
mod contenders;
mod cutoffs;
mod head;
mod lines;
mod parts;
mod shape;
mod split;
mod split_parquet;
mod table;

use std::path::PathBuf;
use std::sync::Mutex;

use self::check::{OrderCheck, Purpose};
use self::head::{Grouping, Head};
use self::lines::LineSort;
pub use self::lines::{LineSortSpec, MapTaskSpec};
use self::parts::{PartFolder, Parts};
use self::table::TableSort;
pub use self::table::{ColumnKey, TableSortSpec};
use super::{StageOptions, Tool};
use crate::error::Result;
use crate::hadoop::Task;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::os::{limits, lock};
use crate::record::{Context, Counter, MakeSink, Record, Sink, Source, drain, pump, tap};
use crate::shuffle::{Merge, Shuffle, Sorted};

/// A parsed command line of `mr-sort`.
#[derive(Debug)]
pub struct SortSpec {
    pub options: StageOptions,
    pub mode: Mode,
    pub unique: bool,
    /// Keys that are likely mistakes are taken as they are.
    pub lenient: bool,
    pub head: Option<usize>,
    pub output_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Sort,
    Merge,
    Check,
}

#[derive(Debug)]
pub enum SortInput {
    Lines(LineSortSpec),
    Table(Box<TableSortSpec>),
}

/// What differs between lines and the rows of a table.
trait Sortable: Sync {
    fn list_inputs(&self) -> Result<Vec<Input>>;

    /// The records of `inputs`, whose keys compare as they are to be sorted.
    fn source(&self, inputs: Vec<Input>, context: &Context) -> Box<dyn Source + '_>;

    /// The text of `record`, for a message.
    fn line(&self, record: &Record) -> Vec<u8>;

    fn grouping(&self) -> Grouping {
        Grouping::None
    }

    fn shuffle(&self, usual: Shuffle) -> Shuffle {
        usual
    }

    /// Sorts `source`, which `usual` does unless there is more to it.
    fn sort(&self, _source: &dyn Source, _shuffle: &Shuffle, usual: &dyn Fn() -> Result<Sorted>) -> Result<Sorted> {
        usual()
    }

    fn write(&self, ordered: &Ordered, output: &Output) -> Result<()>;

    fn write_part(&self, ordered: &Ordered, partition: u32, parts: &Parts) -> Result<()>;
}

impl SortSpec {
    fn threads(&self, task: Option<&Task>) -> usize {
        let wanted = self.options.threads(task);
        if self.head.is_some() { limits::threads_with_tables(wanted) } else { wanted }
    }

    /// Sets `found_disorder` if a check fails because of the order, and not for another reason.
    pub fn run(&self, input: SortInput, found_disorder: &mut bool) -> Result<()> {
        let task = Task::current();
        let mut shown = vec![Counter::MapInputRecords, Counter::MapOutputRecords, Counter::SpilledRecords];
        let input: Box<dyn Sortable> = match input {
            SortInput::Lines(lines) => {
                let counters = [Counter::CombineInputRecords, Counter::CombineOutputRecords];
                shown.extend(lines.map_task.combiner.iter().flat_map(|_| counters));
                Box::new(LineSort::new(self, lines, task.as_ref())?)
            }
            SortInput::Table(table) => Box::new(TableSort::new(self, *table, task.as_ref())?),
        };
        let folder = self.output_dir.as_deref().map(PartFolder::new).transpose()?;
        self.options.run(Tool::Sort, task.as_ref(), &shown, |context, output| {
            let shuffle = self.options.shuffle(task.as_ref(), context);
            let shuffle =
                input.shuffle(Shuffle { threads: shuffle.threads.min(self.threads(task.as_ref())), ..shuffle });
            let work = Work { spec: self, input: &*input, shuffle };
            let inputs = input.list_inputs()?;
            match self.mode {
                Mode::Check => work.check(inputs, found_disorder),
                Mode::Merge if work.can_merge(inputs.len()) => work.merge(inputs, output),
                // A stable sort of sorted inputs is their merge, and needs no descriptor or buffers for each.
                Mode::Merge | Mode::Sort => work.sort(inputs, folder.as_ref(), output),
            }
        })
    }
}

struct Work<'a> {
    spec: &'a SortSpec,
    input: &'a dyn Sortable,
    shuffle: Shuffle,
}

impl Work<'_> {
    fn source(&self, inputs: Vec<Input>) -> Box<dyn Source + '_> {
        self.input.source(inputs, &self.shuffle.context)
    }

    fn check(&self, inputs: Vec<Input>, found_disorder: &mut bool) -> Result<()> {
        let purpose = if self.spec.unique { Purpose::CheckUnique } else { Purpose::Check };
        let mut check = OrderCheck::new(self.input, purpose);
        let outcome = drain(&*self.source(inputs), &mut check);
        *found_disorder = check.found_disorder;
        outcome
    }

    fn can_merge(&self, inputs: usize) -> bool {
        inputs <= (limits::descriptors() / 2).min(self.shuffle.memory >> 19).max(16)
    }

    fn merge(&self, mut inputs: Vec<Input>, output: &Output) -> Result<()> {
        // Two readers of standard input would tear its lines apart.
        let mut has_stdin = false;
        inputs.retain(|input| !matches!(input, Input::Stdin) || !std::mem::replace(&mut has_stdin, true));
        let checked = inputs.into_iter().map(|input| {
            let check = Mutex::new(OrderCheck::new(self.input, Purpose::Merge));
            tap(self.source(vec![input]), move |records: &[Record]| lock(&check).write(records))
        });
        let sources: Vec<_> = checked.collect();
        let sources: Vec<_> = sources.iter().map(|source| source as &dyn Source).collect();
        self.input.write(&self.ordered(self.shuffle.merge(&sources)), output)
    }

    fn sort(&self, inputs: Vec<Input>, folder: Option<&PartFolder>, output: &Output) -> Result<()> {
        let Self { spec, input, shuffle } = self;
        let source = self.source(inputs);
        let mut sorted = input.sort(&*source, shuffle, &|| match spec.head {
            // Under -u, nobody can tell how many of the first records will be left.
            Some(count) if !spec.unique && input.grouping() == Grouping::None => {
                head::sort_first(count, &*source, shuffle)
            }
            _ => shuffle.sort(&*source),
        })?;
        shuffle.context.evidence().verdict()?;
        let Some(folder) = folder else { return input.write(&self.ordered(sorted.spend()), output) };
        let ordered = |partition| self.ordered(sorted.partition(partition));
        folder.write(|parts| (0..shuffle.partitions).try_for_each(|it| input.write_part(&ordered(it), it, parts)))
    }

    fn ordered<'m>(&'m self, merge: Merge<'m>) -> Ordered<'m> {
        let merge = if self.spec.unique { merge.unique() } else { merge };
        let head = self.spec.head.map(|count| Head::new(count, self.input.grouping()));
        Ordered { merge, head, shuffle: &self.shuffle }
    }
}

/// Sorted records on their way out.
struct Ordered<'a> {
    merge: Merge<'a>,
    head: Option<Head>,
    shuffle: &'a Shuffle,
}

impl Ordered<'_> {
    fn pump(&self, output: &MakeSink) -> Result<()> {
        pump(&self.merge, self.shuffle.threads, &self.shuffle.context, |turn| match &self.head {
            Some(head) => Box::new(head.before(output(turn.clone()), turn)),
            None => output(turn),
        })
    }
}
