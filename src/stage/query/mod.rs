//! `mr-reduce` and `mr-combine` on a table: the mapper, the combiner and the reducer of a job, in one process.
//!
//! Each distinct argument of an operation is one value field of the mapper's records.

pub mod calls;
mod explain;

use std::sync::Arc;

use itertools::Itertools;

pub use self::calls::Calls;
use self::calls::{column_named, is_bare_name, written_key};
pub use self::explain::Explanation;
use super::combine::{self, STATES};
use super::{AggregateSpec, MapSpec, ReduceSpec, StageOptions, Tool, reduce};
use crate::aggregate::{Aggregation, Operation};
use crate::error::Result;
use crate::format::table::{Rows, with_distinct_names};
use crate::hadoop::Task;
use crate::key::natural::GroupOrder;
use crate::map::expr::Expr;
use crate::map::{Escaping, Mapper, Request, Selection, Start, Values};
use crate::record::cell::{self, Column, ColumnKind};
use crate::record::text::Layout;

#[derive(Debug)]
pub enum QuerySpec {
    Combine(Table, AggregateSpec),
    Reduce(Table, ReduceSpec),
    Explain(Explanation),
}

/// What is read of a table.
#[derive(Debug)]
pub struct Table {
    pub map: MapSpec,
    pub calls: Calls,
}

impl Table {
    /// `map` has `keys`, and the arguments of `calls` for values. What `mr-combine` wrote is read by its keys and states.
    pub fn new(mut map: MapSpec, keys: &[String], calls: Calls) -> Result<Self> {
        let selection = map.selections.remove(0);
        let of_states = Request {
            keys: keys.iter().map(|key| written_key(key)).collect(),
            values: Values::Listed(vec![column_named(STATES)]),
            conditions: selection.conditions().to_vec(),
            lookups: Vec::new(),
        };
        map.selections.push(selection.or_for_tables_with(STATES, Selection::new(None, of_states)?));
        Ok(Self { map, calls })
    }
}

impl QuerySpec {
    pub(super) fn run(self, options: &StageOptions, task: Option<&Task>) -> Result<()> {
        match self {
            Self::Combine(table, spec) => run_combine(table, spec, options, task),
            Self::Reduce(table, spec) => run_reduce(table, &spec, options, task),
            Self::Explain(explanation) => explanation.print(options),
        }
    }
}

fn run_reduce(
    Table { map, calls }: Table,
    spec: &ReduceSpec,
    options: &StageOptions,
    task: Option<&Task>,
) -> Result<()> {
    let mapper = cell_mapper(map, options, task)?;
    let mut reduction = spec.reduction(aggregation(spec.aggregate.clone(), options))?;
    reduction.order = (!spec.total).then(|| Arc::new(GroupOrder) as _);
    let inputs = mapper.list_inputs(&options.files)?;
    options.run(Tool::Reduce, task, &reduce::COUNTERS, |context, output| {
        let heading = |_| {
            let keys = mapper.final_heading().keys.iter().cloned();
            with_distinct_names(keys.chain(result_columns(&mapper, &calls)).collect())
        };
        let rows = Rows { layout: reduction.layout(), heading: &heading };
        let source = mapper.source(inputs, Start::Top, context);
        let mut shuffle = options.shuffle(task, context);
        shuffle.memory = memory_beside(&mapper, shuffle.memory);
        options.write_table(options.table_format(), rows, output, |sink| {
            reduce::reduce(&reduction, &source, &shuffle, sink)
        })
    })
}

/// Writes the keys under their names, and the states in one more column.
fn run_combine(table: Table, spec: AggregateSpec, options: &StageOptions, task: Option<&Task>) -> Result<()> {
    let mapper = cell_mapper(table.map, options, task)?;
    let aggregation = aggregation(spec, options);
    let has_keys = mapper.selections()[0].has_keys();
    let layout = if has_keys { Layout::Joined(b"\t".to_vec()) } else { Layout::ValueOnly };
    let inputs = mapper.list_inputs(&options.files)?;
    options.run(Tool::Combine, task, &combine::COUNTERS, |context, output| {
        let states = Column { name: STATES.into(), kind: ColumnKind::Text };
        let heading = |_| mapper.final_heading().keys.iter().chain([&states]).cloned().collect();
        let source = mapper.source(inputs, Start::Top, context);
        options.write_table(options.table_format(), Rows { layout, heading: &heading }, output, |sink| {
            combine::combine(&aggregation, &source, memory_beside(&mapper, options.memory(task)), context, sink)
        })
    })
}

/// The mapper of a command on a table.
pub(super) fn cell_mapper(map: MapSpec, options: &StageOptions, task: Option<&Task>) -> Result<Mapper> {
    // With standard input named, the mapper waits for whole blocks of it, which suit a sort better than a trickle.
    let files = if options.files.is_empty() { vec!["-".into()] } else { options.files.clone() };
    map.mapper(&StageOptions { files, ..options.clone() }, task, b"\t", Escaping::Lossless)
}

/// What is left of a `budget` beside the lookups of `mapper`, which may take half of it.
pub(super) fn memory_beside(mapper: &Mapper, budget: usize) -> usize {
    if mapper.has_lookups() { budget / 2 } else { budget }
}

/// The aggregation of records whose fields are cells.
fn aggregation(spec: AggregateSpec, options: &StageOptions) -> Aggregation {
    let mut list_separator = Vec::new();
    cell::escape(&spec.list_separator, &mut list_separator);
    Aggregation {
        operations: spec.operations,
        separator: b"\t".to_vec(),
        key_is_stated: true,
        list_separator,
        total: false,
        bad_data: options.bad_data,
        lenient: true,
    }
}

fn result_columns(mapper: &Mapper, calls: &Calls) -> Vec<Column> {
    let column = |(operation, alias): (&Operation, &Option<String>)| {
        let index = operation.field.map(|field| field - 1);
        // A stored state has no column for the argument.
        let input =
            index.and_then(|index| mapper.final_heading().values.get(index)).filter(|it| it.name != STATES.as_bytes());
        let is_column = index.is_some_and(|index| matches!(mapper.selections()[0].values[index], Expr::Field(_)));
        let prefixed = |name: &[u8]| [format!("{}_", operation.function).as_bytes(), name].concat();
        let name = match (alias, input, &operation.argument) {
            (Some(alias), ..) => alias.clone().into(),
            (None, Some(input), _) if is_column => prefixed(&input.name),
            (None, _, Some(argument)) if is_column || is_bare_name(argument) => prefixed(argument.as_bytes()),
            _ => operation.to_string().into(),
        };
        Column { name, kind: operation.result_kind(input.map_or(ColumnKind::Text, |input| input.kind)) }
    };
    calls.operations.iter().zip(&calls.aliases).map(column).collect_vec()
}
