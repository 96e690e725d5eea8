//! Folds records whose equal keys are adjacent into results.

use super::Aggregation;
use super::column::Columns;
use super::reader::ValueReader;
use crate::error::Result;
use crate::os::simd::{append, equal};
use crate::record::{Context, Counter, Record, Records, Sink};
use crate::shuffle::Shuffle;

/// How the stretches that a reducer is given relate to its groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretches {
    /// Each holds whole groups, and other threads have those in between.
    OfWholeGroups,
    /// Each follows on from the last, and a group may span several.
    Consecutive,
}

pub struct Reducer<'a> {
    reader: ValueReader<'a>,
    /// The key of group 0, which may go on in the next batch.
    open_key: Option<Vec<u8>>,
    groups: Vec<u32>,
    stretches: Stretches,
    results: Results<'a>,
}

struct Results<'a> {
    aggregation: &'a Aggregation,
    columns: Columns<'a>,
    /// For each operation, its column.
    column_of: Vec<usize>,
    records: Records,
    output: Box<dyn Sink + 'a>,
    context: Context,
}

impl<'a> Reducer<'a> {
    pub fn new(
        aggregation: &'a Aggregation,
        stretches: Stretches,
        overflow: Shuffle,
        output: Box<dyn Sink + 'a>,
    ) -> Self {
        let context = overflow.context.clone();
        let reader = ValueReader::new(aggregation, &context);
        let mut columns = Columns::new(aggregation, Some(overflow));
        columns.resize(1);
        // A total has its one group even without records.
        let open_key = aggregation.total.then(Vec::new);
        let column_of = aggregation.operations.holder_of_each();
        let results = Results { aggregation, columns, column_of, records: Records::default(), output, context };
        Self { reader, open_key, groups: Vec::new(), stretches, results }
    }

    fn close_group(&mut self) -> Result<()> {
        if let Some(key) = self.open_key.take() {
            self.results.finish(0, &key)?;
        }
        self.results.send()
    }
}

impl Results<'_> {
    #[inline]
    fn finish(&mut self, group: usize, key: &[u8]) -> Result<()> {
        let out = &mut self.records;
        // A total has no key, so its first result stands where the key would.
        let mut columns = self.column_of.iter();
        match if self.aggregation.total { columns.next() } else { None } {
            Some(&column) => self.columns.0[column].finish(group, &mut out.bytes)?,
            None => append(&mut out.bytes, key),
        }
        out.end_key();
        for (index, &column) in columns.enumerate() {
            if index > 0 {
                append(&mut out.bytes, &self.aggregation.separator);
            }
            self.columns.0[column].finish(group, &mut out.bytes)?;
        }
        out.end_value();
        if out.is_full() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        self.context.count(Counter::ReduceInputGroups, self.records.len());
        self.records.send(&mut *self.output)
    }
}

impl Sink for Reducer<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let Self { reader, open_key, groups, results, .. } = self;
        reader.read(records, |portion| {
            let part = &records[portion.range()];
            let open_key = open_key.get_or_insert_with(|| part[0].key.to_vec());
            let mut previous = &open_key[..];
            let mut last = 0;
            groups.clear();
            groups.extend(part.iter().map(|record| {
                last += u32::from(
                    !equal(std::mem::replace(&mut previous, record.key), record.key) & !results.aggregation.total,
                );
                last
            }));
            if last == 0 {
                return results.columns.absorb(reader, &portion, records, groups);
            }
            results.columns.resize(last as usize + 1);
            results.columns.absorb(reader, &portion, records, groups)?;
            let mut keys = vec![&open_key[..]; last as usize + 1];
            part.iter().zip(&*groups).for_each(|(record, &group)| keys[group as usize] = record.key);
            keys[..last as usize].iter().enumerate().try_for_each(|(group, key)| results.finish(group, key))?;
            results.columns.0.iter_mut().for_each(|column| column.keep_only(last as usize));
            part[part.len() - 1].key.clone_into(open_key);
            Ok(())
        })
    }

    fn flush(&mut self) -> Result<()> {
        match self.stretches {
            Stretches::OfWholeGroups => self.close_group()?,
            Stretches::Consecutive => self.results.send()?,
        }
        self.results.output.flush()
    }

    fn finish(&mut self) -> Result<()> {
        // Where the input streams, this is the last chance to keep a wrong total from being printed.
        self.results.context.evidence().verdict()?;
        self.close_group()?;
        self.results.output.finish()
    }
}
