//! A table of groups as a sink: when it is written out, and when it steps aside.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use super::Aggregation;
use super::groups::Groups;
use super::partial::Audience;
use crate::error::Result;
use crate::os::lock;
use crate::record::columns::ColumnBatch;
use crate::record::{BATCH, Context, Record, Records, Sink};
use crate::shuffle::{Front, Shuffle};

/// With this many groups, a table shows whether keys repeat often enough to pay for it.
const TRIAL_GROUPS: usize = 1 << 17;
/// How many other tables are searched for a key before it is sorted.
const NEIGHBOURS: usize = 3;
/// That search takes as long as to sort this many bytes of keys.
const SEARCH_COST: usize = 12;
/// After a search that did not pay, this many lists of states are written without one.
const PAUSE: usize = 7;

/// Keeps a table of groups, and writes it out, in the order first seen, when it is full and at the end.
pub struct Combiner<'a, 's> {
    aggregation: &'a Aggregation,
    groups: Groups<'a>,
    memory: usize,
    /// Set in front of a sort, where combining is only worth doing while it saves time.
    before_sort: Option<&'s BeforeSort<'a>>,
    /// Records in the table.
    absorbed: usize,
    /// How many more records to check and pass on as they are.
    bypass: usize,
    output: Box<dyn Sink + 's>,
    context: Context,
}

/// Makes the [`Combiner`] in front of each thread of a sort.
pub struct BeforeSort<'a> {
    aggregation: &'a Aggregation,
    shuffle: &'a Shuffle,
    /// For each thread, its table once it has run out of input; empty before.
    last_tables: Vec<Mutex<Groups<'a>>>,
    finished: AtomicUsize,
}

impl<'a> BeforeSort<'a> {
    /// The tables take as much memory again as `shuffle` has.
    pub fn new(aggregation: &'a Aggregation, shuffle: &'a Shuffle) -> Self {
        let last_tables = (0..shuffle.threads)
            .map(|_| Mutex::new(Groups::new(aggregation, Audience::ThisProcess, &shuffle.context)))
            .collect();
        Self { aggregation, shuffle, last_tables, finished: AtomicUsize::new(0) }
    }
}

impl Front for BeforeSort<'_> {
    fn before<'s>(&'s self, sink: Box<dyn Sink + 's>) -> Box<dyn Sink + 's> {
        let Shuffle { memory, threads, context, .. } = self.shuffle;
        let bypass = if self.aggregation.operations.depend_on_order() { usize::MAX } else { 0 };
        Box::new(Combiner {
            before_sort: Some(self),
            bypass,
            ..Combiner::new(self.aggregation, Audience::ThisProcess, memory / threads, context, sink)
        })
    }
}

impl<'a, 's> Combiner<'a, 's> {
    pub fn new(
        aggregation: &'a Aggregation,
        audience: Audience,
        memory: usize,
        context: &Context,
        output: Box<dyn Sink + 's>,
    ) -> Self {
        Self {
            aggregation,
            groups: Groups::new(aggregation, audience, context),
            memory: memory.min(1 << 30),
            before_sort: None,
            absorbed: 0,
            bypass: if aggregation.operations.is_join() { usize::MAX } else { 0 },
            output,
            context: context.clone(),
        }
    }

    /// Lets `absorb` add `count` records to the table, and writes that out if it is full or of no use.
    fn absorb(&mut self, count: usize, absorb: impl FnOnce(&mut Groups<'a>) -> Result<()>) -> Result<()> {
        let before = self.groups.len();
        absorb(&mut self.groups)?;
        self.absorbed += count;

        let is_full = self.groups.size() > self.memory;
        let repeats = self.absorbed - self.groups.len();
        // A young table sees few repeats even where a whole one would see many.
        let fails_trial = (before..self.groups.len()).contains(&TRIAL_GROUPS) && repeats < self.absorbed / 25;
        let is_useless = self.before_sort.is_some() && (fails_trial || is_full && repeats < self.absorbed / 3);
        if is_useless {
            self.bypass = 50 * self.absorbed;
        }
        if is_full || is_useless { self.write_groups() } else { Ok(()) }
    }

    fn take_groups(&mut self) -> Groups<'a> {
        self.absorbed = 0;
        self.groups.take(&self.context)
    }

    fn write_groups(&mut self) -> Result<()> {
        let groups = Mutex::new(self.take_groups());
        self.write_states(&groups, &[])
    }

    /// Threads often meet the same keys, and a long key is quicker to find than to sort. So threads share
    /// their last tables, and a state is merged into a neighbour's table if that has yet to write the same key.
    fn write_last_groups(&mut self, BeforeSort { last_tables, finished, .. }: &BeforeSort<'a>) -> Result<()> {
        let own = finished.fetch_add(1, Ordering::Relaxed);
        let count = last_tables.len();
        *lock(&last_tables[own]) = self.take_groups();
        // A thread that is done with its own table helps with the others.
        for first in own..own + count {
            let tables = last_tables.iter().cycle().skip(first).take(count.min(1 + NEIGHBOURS)).collect_vec();
            self.write_states(tables[0], &tables[1..])?;
        }
        Ok(())
    }

    fn write_states(&mut self, groups: &Mutex<Groups>, neighbours: &[&Mutex<Groups>]) -> Result<()> {
        let key_bytes = |states: &[Record]| states.iter().map(|state| state.key.len()).sum::<usize>();
        let mut states = Records::default();
        let mut pause = 0;
        loop {
            lock(groups).move_out(&mut states)?;
            if states.is_empty() {
                return Ok(());
            }
            self.context.tick()?;
            let mut states = states.iter().collect_vec();
            if pause > 0 {
                pause -= 1;
            } else {
                let offered = states.len();
                let before = key_bytes(&states);
                neighbours.iter().try_for_each(|neighbour| lock(neighbour).absorb_known(&mut states))?;
                if before - key_bytes(&states) < SEARCH_COST * offered {
                    pause = PAUSE;
                }
            }
            states.chunks(BATCH).try_for_each(|batch| self.output.write(batch))?;
        }
    }
}

impl Sink for Combiner<'_, '_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for (chunk, records) in records.chunks(BATCH).enumerate() {
            let written = if self.bypass == 0 {
                self.absorb(records.len(), |groups| groups.absorb(records))
            } else {
                self.bypass = self.bypass.saturating_sub(records.len());
                self.groups.reader.read(records, |portion| self.output.write(&records[portion.range()]))
            };
            written.map_err(|error| error.shifted_by(chunk * BATCH))?;
        }
        Ok(())
    }

    fn write_columns(&mut self, batch: &ColumnBatch) -> Result<()> {
        let mut printed = Vec::new();
        match self.groups.reader.read_columns(batch, &mut printed).filter(|_| !self.aggregation.operations.is_join()) {
            Some(values) if self.bypass == 0 => self.absorb(batch.rows, |groups| groups.absorb_columns(batch, &values)),
            Some(_) => {
                self.bypass = self.bypass.saturating_sub(batch.rows);
                self.output.write_columns(batch)
            }
            None => batch.write_records(|records| self.write(records)),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        match self.before_sort {
            None => {
                self.context.evidence().verdict()?;
                self.write_groups()?;
            }
            Some(before_sort) => self.write_last_groups(before_sort)?,
        }
        self.output.finish()
    }

    fn appetite(&self) -> usize {
        self.output.appetite()
    }
}
