//! Lets `mr-map` combine its own output within a task, so that Hadoop sorts a fraction of the records.
//!
//! The request travels in the job's properties. An `mr-map` that does not know them still gives the right answer.

use crate::aggregate::Aggregation;
use crate::error::Result;
use crate::hadoop::settings::SORT_MB;
use crate::hadoop::{Settings, Side, Task};
use crate::io::output::Output;
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Context, Source, pump};

/// The operations by which the mapper combines, or [`NONE`].
pub const OPERATIONS: &str = "mrtools.map.combine";
pub const NONE: &str = "none";
const SKIPS_BAD: &str = "mrtools.map.combine.skips.bad";
const KEY_IS_STATED: &str = "mrtools.map.combine.key.is.stated";

/// The table lies beside the JVM and its sort buffer, so it does not grow with that buffer.
const MOST_MB: usize = 100;

pub struct MapCombiner {
    aggregation: Aggregation,
    memory: usize,
}

impl MapCombiner {
    /// The properties that make a job's mappers combine as `aggregation` does.
    pub fn settings(aggregation: &Aggregation) -> Vec<(&'static str, String)> {
        let flags = [(SKIPS_BAD, aggregation.bad_data == BadData::Skip), (KEY_IS_STATED, aggregation.key_is_stated)];
        let flags = flags.into_iter().filter(|&(_, is_set)| is_set).map(|(name, _)| (name, true.to_string()));
        [(OPERATIONS, aggregation.operations.to_string())].into_iter().chain(flags).collect()
    }

    /// What the job of `task` asks of a mapper that puts `separator` between its fields.
    pub fn of_task(task: Option<&Task>, separator: &[u8]) -> Result<Option<Self>> {
        let Some(task) = task.filter(|task| task.side() == Side::Map) else { return Ok(None) };
        let Some(operations) = task.word(OPERATIONS).filter(|operations| operations != NONE) else { return Ok(None) };
        let aggregation = Aggregation {
            operations: operations.parse().map_err(|why| task.invalid(OPERATIONS, &format!("is wrong: {why}")))?,
            separator: separator.to_vec(),
            key_is_stated: task.flag(KEY_IS_STATED, false),
            bad_data: if task.flag(SKIPS_BAD, false) { BadData::Skip } else { BadData::Stop },
            // These matter only to a reducer.
            list_separator: Vec::new(),
            total: false,
            lenient: true,
        };
        Ok(Some(Self { aggregation, memory: task.count(SORT_MB).unwrap_or(MOST_MB).min(MOST_MB) << 20 }))
    }

    /// Writes the combined records of `mapped` as lines.
    pub fn run(&self, mapped: &dyn Source, context: &Context, output: &Output) -> Result<()> {
        let layout = Layout::Joined(self.aggregation.separator.clone());
        pump(mapped, 1, context, |turn| {
            let lines = LineWriter::new(output, turn, &layout, LineEnd::Newline);
            self.aggregation.combiner(self.memory, context, Box::new(lines))
        })
    }
}
