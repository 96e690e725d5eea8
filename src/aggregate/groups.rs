//! A table of groups: records go in, in any order, and partial states come out.

use super::Aggregation;
use super::column::Columns;
use super::reader::ValueReader;
use super::table::{ABSENT, KeyTable};
use crate::error::Result;
use crate::os::simd::append;
use crate::record::{BATCH, Context, Record, Records};

/// How many bytes of states are moved out at a time.
const PORTION: usize = 256 << 10;

pub struct Groups<'a> {
    aggregation: &'a Aggregation,
    pub reader: ValueReader<'a>,
    table: KeyTable,
    columns: Columns<'a>,
    /// The groups before this one have been moved out.
    moved: usize,
}

impl<'a> Groups<'a> {
    pub fn new(aggregation: &'a Aggregation, context: &Context) -> Self {
        let (reader, columns) = (ValueReader::new(aggregation, context), Columns::new(aggregation, None));
        Self { aggregation, reader, table: KeyTable::default(), columns, moved: 0 }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn size(&self) -> usize {
        self.table.size() + self.columns.0.iter().map(|column| column.size()).sum::<usize>()
    }

    /// Adds at most [`BATCH`] records.
    pub fn absorb(&mut self, records: &[Record]) -> Result<()> {
        let mut groups = [0; BATCH];
        self.reader.read(records, |portion| {
            // For a total, the one group is that of the empty key, whose number is 0.
            let keys = if self.aggregation.total { &[Record::default()] } else { &records[portion.range()] };
            self.table.number(keys, &mut groups[..keys.len()]);
            self.columns.resize(self.table.len());
            self.columns.absorb(&self.reader, &portion, records, &groups[..portion.range().len()])
        })
    }

    /// Takes from `states` those whose groups are still here.
    pub fn absorb_known(&mut self, states: &mut Vec<Record>) -> Result<()> {
        if self.len() == 0 {
            return Ok(());
        }
        let (mut left, mut groups, mut known) = (0, [0; BATCH], [Record::default(); BATCH]);
        for start in (0..states.len()).step_by(BATCH) {
            let (batch, mut count) = (start..states.len().min(start + BATCH), 0);
            self.table.find(&states[batch.clone()], &mut groups[..batch.len()]);
            // Each state is put in both lists and stays in one, which needs no branch.
            for index in batch {
                let (state, group) = (states[index], groups[index - start]);
                (known[count], groups[count], states[left]) = (state, group, state);
                count += usize::from(group != ABSENT);
                left += usize::from(group == ABSENT);
            }
            self.reader.read(&known[..count], |portion| {
                self.columns.absorb(&self.reader, &portion, &known, &groups[portion.range()])
            })?;
        }
        states.truncate(left);
        Ok(())
    }

    /// Fills `states` with those of the next groups, in the order first seen; false if none are left.
    /// States `for_sort` never leave the process, and the sort can use the memory that their keys held.
    pub fn move_out(&mut self, states: &mut Records, for_sort: bool) -> Result<bool> {
        states.clear();
        let first = self.moved;
        while self.moved < self.len() && states.size() < PORTION {
            append(&mut states.bytes, self.table.key(self.moved));
            states.end_key();
            let goes_on = self.write_state(&mut states.bytes, for_sort)?;
            states.end_value();
            self.moved += usize::from(!goes_on);
        }
        if self.moved < self.len() {
            self.table.forget(first..self.moved);
        } else if !states.is_empty() {
            // The thread that empties a table frees it, as others may still look into it.
            (self.table, self.columns, self.moved) = (KeyTable::default(), Columns::new(self.aggregation, None), 0);
        }
        Ok(!states.is_empty())
    }

    /// Appends the next group's state, and returns true if some of it had to stay for another line.
    #[inline]
    fn write_state(&mut self, out: &mut Vec<u8>, for_sort: bool) -> Result<bool> {
        let (start, mut goes_on) = (out.len(), false);
        let mut write_columns = |out: &mut Vec<u8>| {
            for column in &mut self.columns.0 {
                goes_on |= column.write_state(self.moved, out)?;
                out.push(b';');
            }
            out.pop();
            Ok(())
        };
        if !self.aggregation.operations.combine_to_numbers() {
            self.reader.format.write(for_sort, out, write_columns)?;
            return Ok(goes_on);
        }
        write_columns(out)?;
        if !self.reader.takes(&out[start..]) {
            let mut number = out.split_off(start);
            self.reader.format.write(for_sort, out, |out| {
                out.append(&mut number);
                Ok(())
            })?;
        }
        Ok(false)
    }
}
