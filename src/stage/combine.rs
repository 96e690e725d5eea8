//! The work of `mr-combine`.

use bstr::ByteSlice;

use super::records::{Fields, key_columns};
use super::{BoundStage, Operator, StageOptions, Tool};
use crate::aggregate::{Aggregation, LinesOf, Operations};
use crate::error::{Error, Result};
use crate::hadoop::settings::{MAP_KEY_FIELDS, REDUCE_KEY_FIELDS};
use crate::hadoop::{Role, Settings, Side, Task};
use crate::record::cell::{Column, ColumnKind};
use crate::record::text::{KeyCut, Layout};
use crate::record::{Context, Counter, MakeSink, Source, counted, pump};

/// The name of the column that holds partial states.
pub const STATES: &str = "%partial";
pub(super) const COUNTERS: [Counter; 2] = [Counter::CombineInputRecords, Counter::CombineOutputRecords];

/// What `mr-combine` and `mr-reduce` have in common.
#[derive(Clone, Debug)]
pub struct AggregateSpec {
    pub operations: Operations,
    pub list_separator: Vec<u8>,
    pub lenient: bool,
}

impl AggregateSpec {
    pub(super) fn bind(self, options: &StageOptions, task: Option<&Task>) -> Result<(KeyCut, Aggregation)> {
        if options.encoding.is_some() && task.is_some_and(|task| task.role() == Role::Combiner) {
            return Err(Error::Usage(
                "a combiner may run twice, and would decode twice; give --encoding to the mapper".into(),
            ));
        }
        let cut = options.input_cut(task)?;
        let aggregation = Aggregation {
            operations: self.operations,
            separator: cut.separator.clone(),
            key_is_stated: options.key_fields.is_some() || task.is_some_and(Task::states_key_fields),
            list_separator: self.list_separator,
            total: false,
            bad_data: options.bad_data,
            lenient: self.lenient,
        };
        Ok((cut, aggregation))
    }

    pub(super) fn bind_combiner(self, options: &StageOptions, task: Option<&Task>) -> Result<(KeyCut, Operator)> {
        let (cut, aggregation) = self.bind(options, task)?;
        if let Some(task) = task.filter(|task| !task.is_surely_mapper()) {
            check_combiner_cut(&cut, task)?;
        }
        Ok((cut, Operator::Combine(aggregation)))
    }
}

pub(super) fn run(stage: &BoundStage, aggregation: &Aggregation, task: Option<&Task>) -> Result<()> {
    let options = &stage.options;
    let layout = Layout::Joined(stage.cut.separator.clone());
    let states = Column { name: STATES.into(), kind: ColumnKind::Text };
    let columns = || key_columns(&stage.cut).chain([states.clone()]).collect();
    let fields = Fields { layout: &layout, separator: &stage.cut.separator, columns: &columns };
    options.run(Tool::Combine, task, &COUNTERS, |context, output| {
        let source = stage.records(options.read_options(task), task, context)?;
        let source = aggregation.watch_values(&source, LinesOf::Stage, context);
        let memory = options.memory(task);
        options.write_records(&fields, output, |sink| combine(aggregation, &source, memory, context, sink))
    })
}

pub(super) fn combine(
    aggregation: &Aggregation,
    source: &dyn Source,
    memory: usize,
    context: &Context,
    output: &MakeSink,
) -> Result<()> {
    let [read, written] = COUNTERS;
    // One thread, as one table gives one order.
    pump(&counted(source, read, context), 1, context, |turn| {
        aggregation.combiner(memory, context, Box::new(counted(output(turn), written, context)))
    })
}

/// Hadoop cuts a combiner's output by the reduce side's settings, and merges it as if the keys were the map's.
pub(super) fn check_combiner_cut(ours: &KeyCut, task: &Task) -> Result<()> {
    let given = task.input_cut()?;
    let taken = task.output_cut(Side::Reduce)?;
    let (problem, setting) = if ours.separator != given.separator {
        let separator = ours.separator.as_bstr();
        (
            "this stage's separator is not the job's",
            format!("stream.map.output.field.separator={separator:?} and likewise for reduce.input and reduce.output"),
        )
    } else if ours.fields < given.fields {
        ("this stage would drop fields from the job's keys", format!("{MAP_KEY_FIELDS}={}", ours.fields))
    } else if taken.separator != given.separator {
        (
            "Hadoop would cut a combiner's output at another separator",
            format!("stream.reduce.output.field.separator={:?}", given.separator.as_bstr()),
        )
    } else if taken.fields != given.fields {
        (
            "Hadoop would cut a combiner's output at another field than the map's",
            format!("{REDUCE_KEY_FIELDS}={}", given.fields),
        )
    } else {
        return Ok(());
    };
    Err(Error::Failed(format!("{problem}, which can split groups; add -D {setting}")))
}
