//! Folds records, in any order, into partial states.

use std::ops::Range;

use super::Aggregation;
use super::column::Columns;
use super::intake::Intake;
use super::table::KeyTable;
use crate::error::Result;
use crate::record::{BATCH, Context, Record, Records, Sink};
use crate::shuffle::Front;

/// With this many groups, a table shows whether keys repeat often enough to pay for it.
const TRIAL_GROUPS: usize = 1 << 17;
/// A table that is written out gives back its memory after every so many groups.
const RELEASED_GROUPS: usize = 1 << 15;

/// Keeps a table of groups, and writes it out, in the order first seen, when it is full and at the end.
pub struct Combiner<'a> {
    aggregation: &'a Aggregation,
    intake: Intake<'a>,
    table: KeyTable,
    columns: Columns<'a>,
    memory: usize,
    /// Set in front of a sort, where combining is only worth doing while it saves time.
    before_sort: bool,
    /// Records in the table.
    absorbed: usize,
    /// How many more records to check and pass on as they are.
    bypass: usize,
    output: Box<dyn Sink + 'a>,
    context: Context,
}

/// Makes the [`Combiner`] in front of each thread of a sort.
pub struct BeforeSort<'a> {
    pub aggregation: &'a Aggregation,
    pub memory: usize,
    pub context: &'a Context,
}

impl Front for BeforeSort<'_> {
    fn before<'s>(&'s self, sink: Box<dyn Sink + 's>) -> Box<dyn Sink + 's> {
        let bypass = if self.aggregation.operations.have_small_states() { 0 } else { usize::MAX };
        Box::new(Combiner {
            before_sort: true,
            bypass,
            ..Combiner::new(self.aggregation, self.memory, self.context, sink)
        })
    }
}

impl<'a> Combiner<'a> {
    pub fn new(aggregation: &'a Aggregation, memory: usize, context: &Context, output: Box<dyn Sink + 'a>) -> Self {
        Self {
            aggregation,
            intake: Intake::new(aggregation, context),
            table: KeyTable::default(),
            columns: Columns::new(aggregation, None),
            memory: memory.min(1 << 30),
            before_sort: false,
            absorbed: 0,
            bypass: if aggregation.operations.is_join() { usize::MAX } else { 0 },
            output,
            context: context.clone(),
        }
    }

    fn absorb(&mut self, records: &[Record]) -> Result<()> {
        let (before, mut groups) = (self.table.len(), [0; BATCH]);
        self.intake.read(records, |taken| {
            // For a total, the one group is that of the empty key, whose number is 0.
            let keys = if self.aggregation.total { &[Record::default()] } else { &records[taken.range()] };
            self.table.number(keys, &mut groups[..keys.len()]);
            self.columns.resize(self.table.len());
            self.columns.absorb(&self.intake, &taken, records, &groups[..taken.range().len()])
        })?;
        self.absorbed += records.len();

        let is_full =
            self.table.size() + self.columns.0.iter().map(|column| column.size()).sum::<usize>() > self.memory;
        let repeats = self.absorbed - self.table.len();
        // A young table sees few repeats even where a whole one would see many.
        let fails_trial = (before..self.table.len()).contains(&TRIAL_GROUPS) && repeats < self.absorbed / 25;
        let is_useless = self.before_sort && (fails_trial || is_full && repeats < self.absorbed / 3);
        if is_useless {
            self.bypass = 50 * self.absorbed;
        }
        if is_full || is_useless { self.write_groups() } else { Ok(()) }
    }

    fn write_groups(&mut self) -> Result<()> {
        for start in (0..self.table.len()).step_by(RELEASED_GROUPS) {
            // The sort that takes these keys can then do with the memory that held them.
            self.table.release_before(start);
            self.write_states(start..self.table.len().min(start + RELEASED_GROUPS))?;
        }
        // Room that is kept for short keys and for long ones would add up to twice the budget.
        (self.table, self.columns) = (KeyTable::default(), Columns::new(self.aggregation, None));
        self.absorbed = 0;
        Ok(())
    }

    fn write_states(&mut self, groups: Range<usize>) -> Result<()> {
        // The keys stay in the table, and `states` has only values.
        let (mut keys, mut states) = (Vec::new(), Records::default());
        for group in groups.clone() {
            let key = self.table.key(group);
            let mut goes_on = true;
            while std::mem::take(&mut goes_on) {
                keys.push(key);
                states.end_key();
                let mut write_columns = |out: &mut Vec<u8>| {
                    for column in &mut self.columns.0 {
                        goes_on |= column.write_state(group, out)?;
                        out.push(b';');
                    }
                    out.pop();
                    Ok(())
                };
                if self.aggregation.operations.combine_to_numbers() {
                    write_columns(&mut states.bytes)?;
                } else {
                    self.intake.format.write(self.before_sort, &mut states.bytes, write_columns)?;
                }
                states.end_value();
                // A long key ends its batch, so that no batch is large.
                if states.is_full() || key.len() > 4 << 10 || group + 1 == groups.end {
                    self.context.tick()?;
                    let records = keys.drain(..).zip(states.iter()).map(|(key, state)| Record { key, ..state });
                    self.output.write(&records.collect::<Vec<_>>())?;
                    states.clear();
                }
            }
        }
        Ok(())
    }
}

impl Sink for Combiner<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for (chunk, records) in records.chunks(BATCH).enumerate() {
            let written = if self.bypass == 0 {
                self.absorb(records)
            } else {
                self.bypass = self.bypass.saturating_sub(records.len());
                self.intake.read(records, |taken| self.output.write(&records[taken.range()]))
            };
            written.map_err(|error| error.shifted_by(chunk * BATCH))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        self.write_groups()?;
        self.output.finish()
    }

    fn appetite(&self) -> usize {
        self.output.appetite()
    }
}
