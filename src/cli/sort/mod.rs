//! `mr-sort`: the shuffle as a command, with the options of GNU sort.

mod args;
mod check;
mod lines;
mod parts;

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use clap::{CommandFactory, Parser};

use super::{exit_after_parsing, exit_after_writing};
use crate::child::{Child, FromChild, Log, Program, ToChild};
use crate::error::tell;
use crate::error::{Error, Result, quoted};
use crate::hadoop::Task;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::key::gnu::{Delimiter, Key, LineOrder, Scrutiny};
use crate::key::hadoop::KeyFieldPartitioner;
use crate::key::{HashPartitioner, Partitioner};
use crate::os::pipe_mark::OutputPromise;
use crate::os::{limits, lock};
use crate::record::blocks::Blocks;
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{Context, Counter, Record, Sink, Source, drain, pump, tap};
use crate::shuffle::{Combiner, Merge, Shuffle, Size, Sorted, SpillRule};
use crate::stage::{StageOptions, Tool};
use args::{Args, Check};
use check::{OrderCheck, Purpose, TieCheck};
use lines::{AsTheyCame, Lines, Seen, Shape};
use parts::{ByFirstKey, PartFolder};

const TOOL: &str = "mr-sort";

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    let mut promise = OutputPromise::make();
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(error) => return exit_after_parsing(&error, promise),
    };
    if args.stage.clone().options(Vec::new()).writes_to_a_file()
        || args.check().is_some()
        || args.task.output_dir.is_some()
    {
        promise.release();
    }
    let mut found_disorder = false;
    let outcome = Plan::new(&args).and_then(|plan| {
        let mut shown = vec![Counter::MapInputRecords, Counter::MapOutputRecords, Counter::SpilledRecords];
        if plan.combiner.is_some() {
            shown.extend([Counter::CombineInputRecords, Counter::CombineOutputRecords]);
        }
        plan.options.run(Tool::Sort, plan.task.as_ref(), &shown, |context, output| {
            let inputs = Input::list(&args.files)?;
            match args.check() {
                Some(_) => plan.check(inputs, context, &mut found_disorder),
                None if args.merge => plan.merge(inputs, context, output),
                None => plan.sort(inputs, context, output),
            }
        })
    });
    if found_disorder && args.check() == Some(Check::Quiet) {
        ExitCode::FAILURE
    } else {
        exit_after_writing(TOOL, promise, outcome)
    }
}

/// The arguments, validated.
struct Plan<'a> {
    args: &'a Args,
    task: Option<Task>,
    options: StageOptions,
    shape: Shape,
    partitioner: Arc<dyn Partitioner>,
    combiner: Option<Program>,
    /// Whether spills fall where a map task's do.
    spills_as_hadoop: bool,
    folder: Option<PartFolder>,
    seen: Seen,
}

impl<'a> Plan<'a> {
    fn new(args: &'a Args) -> Result<Self> {
        let task = Task::current();
        let options = args.stage.clone().options(args.files.clone());
        let cut = options.input_cut(task.as_ref())?;
        let (flags, key_spec) = (args.global_flags(), format!("1,{}", cut.fields));
        let (has_specs, has_key_fields) = (!args.keys.is_empty(), args.stage.key_fields.is_some());
        let by_whole_lines = args.unique && !has_specs && !has_key_fields;
        let keys = if has_specs {
            args.keys.iter().map(|spec| Key::parse(spec, &flags)).collect::<Result<_>>()?
        } else {
            let key = Key::parse(if by_whole_lines { "1" } else { &key_spec }, &flags)?;
            vec![if has_key_fields { key } else { key.implied() }]
        };
        let delimiter = if args.at_blanks { Delimiter::Blanks } else { Delimiter::Bytes(cut.separator.clone()) };
        let scrutiny = match (args.lenient, args.unique) {
            (true, _) => Scrutiny::Lenient,
            (false, true) => Scrutiny::Identity,
            (false, false) => Scrutiny::Order,
        };
        let order_by = |keys| LineOrder::new(keys, delimiter.clone(), scrutiny);
        let order = order_by(keys);

        let is_plain = !has_specs && flags.is_empty() && !args.at_blanks;
        let spills_as_hadoop = args.task.combiner.is_some() || args.task.spill_percent.is_some();
        let hashes_lines = args.task.partitions.is_some_and(|partitions| partitions > 1)
            && (!is_plain || by_whole_lines || !args.task.partition_key.is_empty());
        let key_fields = order_by(vec![Key::parse(&key_spec, "")?]);
        let by_slice = match key_field_partitioner(&args.task.partition_key, &cut.separator)? {
            Some(partitioner) if has_key_fields => ByFirstKey(key_fields, Box::new(partitioner)),
            Some(partitioner) => ByFirstKey(order_by(Vec::new()), Box::new(partitioner)),
            None if has_specs && !has_key_fields => ByFirstKey(order.clone(), Box::new(HashPartitioner)),
            None => ByFirstKey(key_fields, Box::new(HashPartitioner)),
        };
        let (shape, partitioner): (_, Arc<dyn Partitioner>) = if spills_as_hadoop || hashes_lines {
            (Shape::Whole(order.into()), Arc::new(by_slice))
        } else if is_plain {
            let fields = if by_whole_lines { KeyCut::WHOLE_LINE } else { cut.fields };
            (Shape::Cut(KeyCut { fields, ..cut }), Arc::new(HashPartitioner))
        } else {
            (Shape::Encoded(order.into()), Arc::new(HashPartitioner))
        };
        let combiner = args.task.combiner.as_deref().map(Program::find).transpose()?;
        let folder = args.task.output_dir.as_deref().map(PartFolder::new).transpose()?;
        Ok(Self { args, task, options, shape, partitioner, combiner, spills_as_hadoop, folder, seen: Seen::default() })
    }

    fn source(&self, inputs: Vec<Input>, context: &Context) -> Blocks<Lines<'_>> {
        let stage = &self.options;
        let (line_end, bad_data) = (stage.line_end, stage.bad_data);
        let lines = Lines { shape: self.shape.clone(), line_end, bad_data, context: context.clone(), seen: &self.seen };
        Blocks::new(inputs, lines, stage.read_options(self.task.as_ref()), context)
    }

    fn shuffle(&self, context: &Context) -> Shuffle {
        let (stage, task) = (&self.options, self.task.as_ref());
        Shuffle {
            order: if let Shape::Whole(order) = &self.shape { Some(order.clone()) } else { None },
            partitioner: self.partitioner.clone(),
            partitions: self.args.task.partitions.unwrap_or(1),
            ..Shuffle::new(stage.memory(task), stage.threads(task), stage.scratch(), context)
        }
    }

    fn check(&self, inputs: Vec<Input>, context: &Context, found_disorder: &mut bool) -> Result<()> {
        let mut check =
            OrderCheck::new(&self.shape, if self.args.unique { Purpose::CheckUnique } else { Purpose::Check });
        let outcome = drain(&self.source(inputs, context), &mut check);
        *found_disorder = check.found_disorder;
        outcome
    }

    fn merge(&self, mut inputs: Vec<Input>, context: &Context, output: &Output) -> Result<()> {
        let shuffle = self.shuffle(context);
        // A stable sort of sorted inputs is their merge, and needs no descriptor or buffers for each.
        if inputs.len() > (limits::descriptors() / 2).min(shuffle.memory >> 19).max(16) {
            return self.sort(inputs, context, output);
        }
        // Two readers of standard input would tear its lines apart.
        let mut has_stdin = false;
        inputs.retain(|input| !matches!(input, Input::Stdin) || !std::mem::replace(&mut has_stdin, true));
        let sources: Vec<_> = inputs.into_iter().map(|input| self.source(vec![input], context)).collect();
        let checked = sources.iter().map(|source| {
            let check = Mutex::new(OrderCheck::new(&self.shape, Purpose::Merge));
            tap(source, move |records: &[Record]| lock(&check).write(records))
        });
        let sources: Vec<_> = checked.collect();
        let sources: Vec<_> = sources.iter().map(|source| source as &dyn Source).collect();
        self.write(shuffle.merge(&sources), &shuffle, output)
    }

    fn sort(&self, inputs: Vec<Input>, context: &Context, output: &Output) -> Result<()> {
        let (source, shuffle) = (self.source(inputs, context), self.shuffle(context));
        let sorted = if self.spills_as_hadoop { self.collect(&source, &shuffle) } else { shuffle.sort(&source) }?;
        context.evidence().verdict()?;
        if let Some(order) = self.shape.order().filter(|_| self.args.unique && self.seen.has_partial_numbers()) {
            for partition in 0..shuffle.partitions {
                drain(&sorted.partition(partition), &mut TieCheck::new(&self.shape, order))?;
            }
        }
        if sorted.was_disordered() {
            tell(format_args!("{TOOL}: warning: the combiner broke the order, so the output is not sorted"));
        }
        let write = |partition, output: &Output| self.write(sorted.partition(partition), &shuffle, output);
        match &self.folder {
            Some(folder) => folder.write(shuffle.partitions, write),
            None => write(0, output),
        }
    }

    fn collect(&self, source: &dyn Source, shuffle: &Shuffle) -> Result<Sorted> {
        let (hadoop, line_end) = (SpillRule::default(), self.options.line_end);
        let is_stated = self.options.memory.is_some() || self.task.is_some();
        let rule = SpillRule {
            buffer: shuffle.memory.min(if is_stated { 1 << 30 } else { hadoop.buffer }),
            percent: self.args.task.spill_percent.unwrap_or(hadoop.percent),
            // The separator in the line stands for the length of the value.
            value_size: Size::Fixed(0),
            ..hadoop
        };
        let log = Log::passing_on();
        let child = self.combiner.as_ref().map(|program| {
            let output = FromChild::Lines(KeyCut { fields: KeyCut::WHOLE_LINE, ..KeyCut::default() }, line_end);
            Child::new(program, ToChild::Lines(Layout::KeyOnly, line_end), output, &log, &shuffle.context)
        });
        let combiner = child.as_ref().map(|stage| Combiner { stage, map_cut: None });
        shuffle.collect(&rule, combiner, |sink| drain(source, &mut rule.metered(sink, &shuffle.context)))
    }

    fn write(&self, merge: Merge, shuffle: &Shuffle, output: &Output) -> Result<()> {
        let merge = if self.args.unique { merge.unique() } else { merge };
        let (layout, line_end) = (self.shape.layout(), self.options.line_end);
        pump(&merge, shuffle.threads, &shuffle.context, |turn| {
            Box::new(AsTheyCame { writer: LineWriter::new(output, turn, &layout, line_end), seen: &self.seen })
        })
    }
}

fn key_field_partitioner(specs: &[String], separator: &[u8]) -> Result<Option<KeyFieldPartitioner>> {
    if specs.is_empty() {
        return Ok(None);
    }
    let options: Vec<_> = specs.iter().map(|spec| format!("-k{}", spec.trim_start_matches("-k"))).collect();
    let partitioner = KeyFieldPartitioner::new(&options.join(" "), separator)?;
    match partitioner.ignored_words() {
        [] => Ok(Some(partitioner)),
        [word, ..] => Err(Error::Usage(format!("--partition-key: {} is not a key spec", quoted(word.as_bytes())))),
    }
}
