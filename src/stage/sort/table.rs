//! Sorts the rows of a table by its columns.
//!
//! The mapper gives each row's key cells and the row itself. The cells are encoded once, on the way into the sort.

use std::ops::Range;
use std::path::Path;

use itertools::Itertools;

use super::contenders::{Contenders, Place};
use super::cutoffs::{MOST_KEPT, Rule};
use super::head::Grouping;
use super::parts::Parts;
use super::split::{Splitter, first_cells, folder_for};
use super::{Mode, Ordered, SortSpec, Sortable, split_parquet};
use crate::error::{Error, Result, quoted};
use crate::format::table::{Rows, TableFormat, TableWriter};
use crate::hadoop::Task;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::key::gnu::Scrutiny;
use crate::key::natural::{ColumnOrder, Ties};
use crate::key::spec::Spec;
use crate::map::{Mapper, Start};
use crate::record::cell::{self, ColumnKind};
use crate::record::text::Layout;
use crate::record::{Context, MakeSink, Record, Sink, Source, Turn, relay};
use crate::shuffle::Shuffle;
use crate::stage::query::calls::{column_named, items, result_name};
use crate::stage::query::{cell_mapper, memory_beside};
use crate::stage::{MapSpec, StageOptions};

/// One column or expression to sort by.
#[derive(Clone, Debug)]
pub struct ColumnKey {
    pub expression: String,
    pub flags: String,
}

impl ColumnKey {
    /// Whether the argument of a `-k` is meant as one of GNU's key specs, which name no column.
    pub fn is_spec(text: &str) -> bool {
        text.starts_with(|first: char| first.is_ascii_digit() || ",.".contains(first))
            && !text.contains([':', '(', '_'])
            || text.is_empty()
    }

    /// Parses a list of `NAME[:FLAGS]`, or a spec of whole fields. A key without flags takes `global_flags`.
    pub fn parse_list(list: &str, global_flags: &str) -> Result<Vec<Self>> {
        let key = |expression, flags: &str| Self {
            expression,
            flags: if flags.is_empty() { global_flags } else { flags }.to_owned(),
        };
        let invalid = |problem: &str| Error::Usage(format!("invalid key {}: {problem}", quoted(list.as_bytes())));
        if let Some(spec) = Spec::parse(list) {
            let end = spec.end.unwrap_or(spec.start);
            if spec.start.byte.is_some()
                || end.byte.is_some()
                || !(0..1000).contains(&end.field.wrapping_sub(spec.start.field))
            {
                return Err(invalid("on a table, list the columns one by one, and take a part of one with substr"));
            }
            return Ok((spec.start.field..=end.field).map(|field| key(format!("${field}"), &spec.flags())).collect());
        }
        let parse = |item: &str| {
            let flagged =
                item.rsplit_once(':').filter(|(_, flags)| flags.bytes().all(|byte| byte.is_ascii_alphabetic()));
            let (expression, flags) = flagged.unwrap_or((item, ""));
            if expression.trim().is_empty() || !flags.chars().all(|flag| "bfghnrV".contains(flag)) {
                return Err(invalid(
                    "expected NAME[:FLAGS], where the flags are b, f, g, h, n, V, and r for greatest first",
                ));
            }
            // Whoever has asked mr-reduce for sum(x) may well sort by that.
            Ok(key(result_name(expression).map_or_else(|| expression.to_owned(), |name| column_named(&name)), flags))
        };
        items(list).into_iter().map(parse).collect()
    }
}

#[derive(Debug)]
pub struct TableSortSpec {
    /// Its keys are the expressions of `keys`. Its value is the row as it came, or else the cells to be written.
    pub map: MapSpec,
    /// Those of `--split-by`, of `--per` and then of `-k`. If the last is `*`, its flags hold for all further cells.
    pub keys: Vec<ColumnKey>,
    /// How many of the keys make a group, and how many of those a folder.
    pub group_width: usize,
    pub split_width: usize,
    /// `None` for rows that stay as they came, in a format that we do not write ourselves.
    pub format: Option<TableFormat>,
}

pub struct TableSort<'a> {
    options: &'a StageOptions,
    mapper: Mapper,
    orders: Vec<ColumnOrder>,
    group_width: usize,
    split_width: usize,
    format: Option<TableFormat>,
    /// How many rows of each group are kept, if the others can be ruled out early; and each thread's memory for that.
    contest: Option<(usize, usize)>,
}

impl<'a> TableSort<'a> {
    pub fn new(spec: &'a SortSpec, table: TableSortSpec, task: Option<&Task>) -> Result<Self> {
        let TableSortSpec { map, keys, group_width, split_width, format } = table;
        let scrutiny = if spec.lenient { Scrutiny::Lenient } else { Scrutiny::Order };
        let order = |(index, key): (usize, &ColumnKey)| {
            let ties = if spec.unique || index < group_width { Ties::OnlyIfSame } else { Ties::ByValue };
            ColumnOrder::new(&key.flags, ties, scrutiny)
        };
        let orders: Vec<_> = keys.iter().enumerate().map(order).try_collect()?;
        // Under -u, nobody can tell how many of the first rows will be left.
        let can_rank = !spec.unique
            && spec.mode == Mode::Sort
            && keys.get(group_width).is_some_and(|key| key.expression != "*")
            && orders.iter().all(ColumnOrder::is_natural);
        let count = spec.head.filter(|count| can_rank && (1..=MOST_KEPT).contains(count));
        let contest = count.map(|count| (count, spec.options.memory(task) / 8 / spec.threads(task)));
        let mapper = cell_mapper(map, &spec.options, task)?;
        Ok(Self { options: &spec.options, mapper, orders, group_width, split_width, format, contest })
    }

    /// Writes `records` with the codes of their keys in place of the cells. Given the place of the `first`, ties
    /// are settled in the codes.
    fn encode(&self, records: &[Record], first: Option<Place>, context: &Context, sink: &mut dyn Sink) -> Result<()> {
        let Some(last_order) = self.orders.last() else { return sink.write(records) };
        let columns = self.mapper.final_heading().keys.iter().enumerate();
        let columns =
            columns.map(|(index, column)| (column, self.orders.get(index).unwrap_or(last_order))).collect_vec();
        let grouping = self.grouping();
        let mut codes = Vec::with_capacity(32 * records.len());
        let mut places: Vec<(Range<usize>, usize)> = Vec::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            let start = codes.len();
            let mut rest = record.key;
            let encoded = columns.iter().enumerate().try_for_each(|(place, (column, order))| {
                let cell = if place + 1 == columns.len() { rest } else { take_cell(&mut rest) };
                // Without its Z, a whole second precedes its fractions.
                let cell =
                    if column.kind == ColumnKind::Instant { cell.strip_suffix(b"Z").unwrap_or(cell) } else { cell };
                order.encode(cell, &mut codes).map_err(|problem| format!("column {}: {problem}", quoted(&column.name)))
            });
            if let Err(problem) = encoded {
                self.options.bad_data.reject(context, || Error::BadRecord { index, problem })?;
                continue;
            }
            first.inspect(|first| codes.extend((first + index as Place).to_be_bytes()));
            if grouping == Grouping::ByCells {
                grouping.end_key(first_cells(record.key, self.group_width), &mut codes);
            }
            places.push((start..codes.len(), index));
        }
        let batch =
            places.iter().map(|(code, index)| Record { key: &codes[code.clone()], value: records[*index].value });
        sink.write(&batch.collect_vec()).map_err(|error| match error {
            Error::BadRecord { index, problem } => Error::BadRecord { index: places[index].1, problem },
            other => other,
        })
    }

    fn keeps_rows(&self) -> bool {
        self.mapper.selections()[0].keeps_rows()
    }

    fn write_rows(&self, output: &Output, fill: impl FnOnce(&MakeSink) -> Result<()>) -> Result<()> {
        match self.format.filter(|_| !self.keeps_rows()) {
            Some(format) => {
                let rows = Rows { layout: Layout::ValueOnly, heading: &|_| self.mapper.final_heading().values.clone() };
                self.options.write_table(format, rows, output, fill)
            }
            None => {
                TableWriter::verbatim(|| &self.mapper.final_heading().header, self.options.line_end, output).write(fill)
            }
        }
    }
}

/// Takes the first of `cells` off them.
#[inline(always)]
fn take_cell<'c>(cells: &mut &'c [u8]) -> &'c [u8] {
    let end = crate::os::simd::find(b'\t', cells).unwrap_or(cells.len());
    let cell = &cells[..end];
    *cells = cells.get(end + 1..).unwrap_or_default();
    cell
}

impl Sortable for TableSort<'_> {
    fn list_inputs(&self) -> Result<Vec<Input>> {
        self.mapper.list_inputs(&self.options.files)
    }

    fn source(&self, inputs: Vec<Input>, context: &Context) -> Box<dyn Source + '_> {
        let (rows, context) = (self.mapper.source(inputs, Start::Top, context), context.clone());
        let Some((count, memory)) = self.contest else {
            return Box::new(relay(rows, move |records, sink| self.encode(records, None, &context, sink)));
        };
        let rule = Rule { count, group_width: self.group_width, order: &self.orders[self.group_width], memory };
        let encode =
            move |records: &[Record], first, sink: &mut dyn Sink| self.encode(records, Some(first), &context, sink);
        Box::new(Contenders::new(rows, rule, Box::new(encode)))
    }

    fn line(&self, record: &Record) -> Vec<u8> {
        if self.keeps_rows() { record.value.to_vec() } else { cell::unescape(record.value).into() }
    }

    fn grouping(&self) -> Grouping {
        if self.group_width == 0 { Grouping::None } else { Grouping::ByCells }
    }

    fn shuffle(&self, usual: Shuffle) -> Shuffle {
        let for_ranks = if self.contest.is_some() { usual.memory / 4 } else { 0 };
        Shuffle { memory: memory_beside(&self.mapper, usual.memory - for_ranks), ..usual }
    }

    fn write(&self, ordered: &Ordered, output: &Output) -> Result<()> {
        self.write_rows(output, |sink| ordered.pump(sink))
    }

    fn write_part(&self, ordered: &Ordered, partition: u32, parts: &Parts) -> Result<()> {
        let suffix = Some(self.format.map_or("txt", TableFormat::suffix));
        if self.split_width == 0 {
            let output = parts.create(Path::new(""), partition, suffix)?;
            return self.write(ordered, &output).and_then(|()| output.finish());
        }
        let mut splitter = Splitter::new(ordered, self.split_width);
        let heading = self.mapper.final_heading();
        let create = |value: &[u8]| parts.create(&folder_for(&heading.keys, value)?, partition, suffix);
        if self.format == Some(TableFormat::Parquet) {
            return split_parquet::write(splitter, &heading.values, &self.options.means(), create);
        }
        while let Some(value) = splitter.next_value()? {
            let output = create(&value)?;
            self.write_rows(&output, |sink| splitter.write_rows(&value, &mut *sink(Turn::default())))?;
            output.finish()?;
        }
        Ok(())
    }
}
