//! A table of groups: records go in, in any order, and partial states come out.

use super::Aggregation;
use super::column::Written;
use super::partial::{Audience, WordWriter};
use super::reader::{Portion, ValueReader};
use super::states::States;
use super::values::Values;
use crate::error::Result;
use crate::os::simd::append;
use crate::record::columns::ColumnBatch;
use crate::record::key_columns::KeyColumns;
use crate::record::key_table::{ABSENT, KeyTable};
use crate::record::{BATCH, Context, Record, Records};

/// How many bytes of states are moved out at a time.
const STATE_BYTES: usize = 256 << 10;

pub struct Groups<'a> {
    aggregation: &'a Aggregation,
    audience: Audience,
    pub reader: ValueReader<'a>,
    table: KeyTable,
    key_columns: KeyColumns,
    states: States<'a>,
    /// The groups before this one have been moved out.
    moved: usize,
}

impl<'a> Groups<'a> {
    pub fn new(aggregation: &'a Aggregation, audience: Audience, context: &Context) -> Self {
        let reader = ValueReader::new(aggregation, context);
        let states = States::new(aggregation, &reader, audience);
        let (table, key_columns) = Default::default();
        Self { aggregation, audience, reader, table, key_columns, states, moved: 0 }
    }

    /// Swaps this for a new table. A reused one would keep its room for short keys and for long ones, up to twice the budget.
    pub fn take(&mut self, context: &Context) -> Self {
        std::mem::replace(self, Self::new(self.aggregation, self.audience, context))
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn size(&self) -> usize {
        self.table.size() + self.states.size()
    }

    /// Adds at most [`BATCH`] records.
    pub fn absorb(&mut self, records: &[Record]) -> Result<()> {
        let mut groups = [0; BATCH];
        self.reader.read(records, |portion| {
            // For a total, the one group is that of the empty key, whose number is 0.
            let keys = if self.aggregation.total { &[Record::default()] } else { &records[portion.range()] };
            self.table.number(keys, &mut groups[..keys.len()]);
            self.states.resize(self.table.len());
            let groups = &groups[..portion.range().len()];
            match portion {
                Portion::Values(_, values) => self.states.add(&self.reader, values, groups),
                Portion::States(_) => self.states.columns.absorb(&self.reader, &portion, records, groups),
            }
        })
    }

    /// Adds rows whose `values` the reader has found in `batch`.
    pub fn absorb_columns(&mut self, batch: &ColumnBatch, values: &[Values]) -> Result<()> {
        let keys = if self.aggregation.total { &[] } else { batch.keys };
        let groups = self.key_columns.number(keys, batch.rows, &mut self.table);
        self.states.resize(self.table.len());
        self.states.add(&self.reader, values, &groups)
    }

    /// Merges the `states` whose groups are still in this table, and leaves the others in the list.
    pub fn absorb_known(&mut self, states: &mut Vec<Record>) -> Result<()> {
        if self.len() == 0 {
            return Ok(());
        }
        let mut left = 0;
        let mut groups = [0; BATCH];
        let mut known = [Record::default(); BATCH];
        for start in (0..states.len()).step_by(BATCH) {
            let batch = start..states.len().min(start + BATCH);
            let mut count = 0;
            self.table.find(&states[batch.clone()], &mut groups[..batch.len()]);
            // Each state is put in both lists and stays in one, which needs no branch.
            for index in batch {
                let state = states[index];
                let group = groups[index - start];
                known[count] = state;
                groups[count] = group;
                states[left] = state;
                // The next group to be moved out may be half gone.
                let is_known = (group != ABSENT) & (group as usize != self.moved);
                count += usize::from(is_known);
                left += usize::from(!is_known);
            }
            self.reader.read(&known[..count], |portion| {
                self.states.columns.absorb(&self.reader, &portion, &known, &groups[portion.range()])
            })?;
        }
        states.truncate(left);
        Ok(())
    }

    /// Fills `states` with those of the next groups, in the order first seen, or empties it if none are left.
    /// The memory of their keys is released at once, for the sort to use.
    pub fn move_out(&mut self, states: &mut Records) -> Result<()> {
        states.clear();
        let first = self.moved;
        while self.moved < self.len() && states.size() < STATE_BYTES {
            self.states.settle(self.moved)?;
            append(&mut states.bytes, self.table.key(self.moved));
            states.end_key();
            let written = self.write_state(&mut states.bytes)?;
            states.end_value();
            self.moved += usize::from(written == Written::All);
        }
        if self.moved < self.len() {
            self.table.forget(first..self.moved);
        } else if !states.is_empty() {
            // The thread that empties a table frees it, as others may still look into it.
            self.table = KeyTable::default();
            self.states = States::new(self.aggregation, &self.reader, self.audience);
            self.moved = 0;
        }
        Ok(())
    }

    /// Appends the next group's state, which for a lone sum, minimum or maximum is a plain number if that can be read back.
    #[inline]
    fn write_state(&mut self, out: &mut Vec<u8>) -> Result<Written> {
        let (start, audience) = (out.len(), self.audience);
        let mut written = Written::All;
        let mut write_columns = |out: &mut Vec<u8>| {
            for column in &mut self.states.columns.0 {
                written = written.max(column.write_state(self.moved, &mut WordWriter::new(out, audience))?);
                out.push(b';');
            }
            out.pop();
            Ok(())
        };
        if !self.aggregation.operations.combine_to_numbers() {
            self.reader.format.write(audience, out, write_columns)?;
            return Ok(written);
        }
        write_columns(out)?;
        if !self.reader.accepts_number(&out[start..]) {
            let mut number = out.split_off(start);
            self.reader.format.write(audience, out, |out| {
                out.append(&mut number);
                Ok(())
            })?;
        }
        Ok(Written::All)
    }
}
