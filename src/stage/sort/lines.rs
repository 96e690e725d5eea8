//! Sorts lines as GNU sort does, or as the output buffer of a map task does.

use std::path::Path;
use std::sync::Arc;

use super::check::TieCheck;
use super::parts::{ByFirstKey, Parts};
use super::shape::{AsTheyCame, Lines, Seen, Shape};
use super::{Ordered, SortSpec, Sortable};
use crate::child::{Child, FromChild, Log, Program, ToChild};
use crate::error::{Error, Result, quoted, tell};
use crate::format::table::TableFormat;
use crate::hadoop::Task;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::key::gnu::{Delimiter, Key, LineOrder, Scrutiny};
use crate::key::hadoop::KeyFieldPartitioner;
use crate::key::{HashPartitioner, Partitioner};
use crate::record::blocks::Blocks;
use crate::record::text::{KeyCut, Layout, LineWriter};
use crate::record::{Context, Record, Source, drain};
use crate::shuffle::{Combiner, Shuffle, Size, Sorted, SpillRule};
use crate::stage::records::Fields;

#[derive(Debug)]
pub struct LineSortSpec {
    /// GNU's key specs.
    pub keys: Vec<String>,
    /// The flags for a key that has none of its own.
    pub flags: String,
    pub at_blanks: bool,
    pub map_task: MapTaskSpec,
}

#[derive(Debug)]
pub struct MapTaskSpec {
    pub partitions: Option<u32>,
    pub partition_key: Vec<String>,
    pub combiner: Option<String>,
    pub spill_percent: Option<f32>,
}

impl MapTaskSpec {
    /// Whether spills fall where a map task's do.
    fn spills_as_hadoop(&self) -> bool {
        self.combiner.is_some() || self.spill_percent.is_some()
    }
}

pub struct LineSort<'a> {
    spec: &'a SortSpec,
    task: Option<&'a Task>,
    map_task: MapTaskSpec,
    separator: Vec<u8>,
    shape: Shape,
    partitioner: Arc<dyn Partitioner>,
    combiner: Option<Program>,
    seen: Seen,
}

impl<'a> LineSort<'a> {
    pub fn new(spec: &'a SortSpec, lines: LineSortSpec, task: Option<&'a Task>) -> Result<Self> {
        let LineSortSpec { keys, flags, at_blanks, map_task } = lines;
        let cut = spec.options.input_cut(task)?;
        let separator = cut.separator.clone();
        let key_spec = format!("1,{}", cut.fields);
        let has_specs = !keys.is_empty();
        let has_key_fields = spec.options.key_fields.is_some();
        let by_whole_lines = spec.unique && !has_specs && !has_key_fields;
        let keys = if has_specs {
            keys.iter().map(|spec| Key::parse(spec, &flags)).collect::<Result<_>>()?
        } else {
            let key = Key::parse(if by_whole_lines { "1" } else { &key_spec }, &flags)?;
            vec![if has_key_fields { key } else { key.implied() }]
        };
        let delimiter = if at_blanks { Delimiter::Blanks } else { Delimiter::Bytes(cut.separator.clone()) };
        let scrutiny = match (spec.lenient, spec.unique) {
            (true, _) => Scrutiny::Lenient,
            (false, true) => Scrutiny::Identity,
            (false, false) => Scrutiny::Order,
        };
        let order_by = |keys| LineOrder::new(keys, delimiter.clone(), scrutiny);
        let order = order_by(keys);

        let is_plain = !has_specs && flags.is_empty() && !at_blanks;
        let hashes_lines = map_task.partitions.is_some_and(|partitions| partitions > 1)
            && (!is_plain || by_whole_lines || !map_task.partition_key.is_empty());
        let key_fields = order_by(vec![Key::parse(&key_spec, "")?]);
        let by_slice = match key_field_partitioner(&map_task.partition_key, &cut.separator)? {
            Some(partitioner) if has_key_fields => ByFirstKey(key_fields, Box::new(partitioner)),
            Some(partitioner) => ByFirstKey(order_by(Vec::new()), Box::new(partitioner)),
            None if has_specs && !has_key_fields => ByFirstKey(order.clone(), Box::new(HashPartitioner)),
            None => ByFirstKey(key_fields, Box::new(HashPartitioner)),
        };
        let (shape, partitioner): (_, Arc<dyn Partitioner>) = if map_task.spills_as_hadoop() || hashes_lines {
            (Shape::Whole(order.into()), Arc::new(by_slice))
        } else if is_plain {
            let fields = if by_whole_lines { KeyCut::WHOLE_LINE } else { cut.fields };
            (Shape::Cut(KeyCut { fields, ..cut }), Arc::new(HashPartitioner))
        } else {
            (Shape::Encoded(order.into()), Arc::new(HashPartitioner))
        };
        let combiner = map_task.combiner.as_deref().map(Program::find).transpose()?;
        Ok(Self { spec, task, map_task, separator, shape, partitioner, combiner, seen: Seen::default() })
    }

    fn collect(&self, source: &dyn Source, shuffle: &Shuffle) -> Result<Sorted> {
        let (hadoop, line_end) = (SpillRule::default(), self.spec.options.line_end);
        let is_stated = self.spec.options.memory.is_some() || self.task.is_some();
        let rule = SpillRule {
            buffer: shuffle.memory.min(if is_stated { 1 << 30 } else { hadoop.buffer }),
            percent: self.map_task.spill_percent.unwrap_or(hadoop.percent),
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
}

impl Sortable for LineSort<'_> {
    fn list_inputs(&self) -> Result<Vec<Input>> {
        Input::list(&self.spec.options.files)
    }

    fn source(&self, inputs: Vec<Input>, context: &Context) -> Box<dyn Source + '_> {
        let options = &self.spec.options;
        let (line_end, bad_data) = (options.line_end, options.bad_data);
        let lines = Lines { shape: self.shape.clone(), line_end, bad_data, context: context.clone(), seen: &self.seen };
        Box::new(Blocks::new(inputs, lines, options.read_options(self.task), context))
    }

    fn line(&self, record: &Record) -> Vec<u8> {
        self.shape.line(record)
    }

    fn shuffle(&self, usual: Shuffle) -> Shuffle {
        Shuffle {
            order: if let Shape::Whole(order) = &self.shape { Some(order.clone()) } else { None },
            partitioner: self.partitioner.clone(),
            partitions: self.map_task.partitions.unwrap_or(1),
            ..usual
        }
    }

    fn sort(&self, source: &dyn Source, shuffle: &Shuffle, usual: &dyn Fn() -> Result<Sorted>) -> Result<Sorted> {
        let sorted = if self.map_task.spills_as_hadoop() { self.collect(source, shuffle) } else { usual() }?;
        shuffle.context.evidence().verdict()?;
        if let Some(order) = self.shape.order().filter(|_| self.spec.unique && self.seen.has_partial_numbers()) {
            for partition in 0..shuffle.partitions {
                drain(&sorted.partition(partition), &mut TieCheck::new(&self.shape, order))?;
            }
        }
        if sorted.was_disordered() {
            tell("mr-sort: warning: the combiner broke the order, so the output is not sorted");
        }
        Ok(sorted)
    }

    fn write(&self, ordered: &Ordered, output: &Output) -> Result<()> {
        let options = &self.spec.options;
        let layout = &self.shape.layout();
        if options.format_for_records().is_some() {
            let fields = Fields { layout, separator: &self.separator, columns: &Vec::new };
            return options.write_records(&fields, output, |sink| ordered.pump(sink));
        }
        ordered.pump(&|turn| {
            Box::new(AsTheyCame { writer: LineWriter::new(output, turn, layout, options.line_end), seen: &self.seen })
        })
    }

    fn write_part(&self, ordered: &Ordered, partition: u32, parts: &Parts) -> Result<()> {
        let suffix = self.spec.options.format_for_records().map(TableFormat::suffix);
        let output = parts.create(Path::new(""), partition, suffix)?;
        self.write(ordered, &output).and_then(|()| output.finish())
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
