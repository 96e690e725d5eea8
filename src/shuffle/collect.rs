//! A map task's output buffer, which spills and combines exactly where Hadoop's does.

use super::buffer::SortBuffer;
use super::spill::{Pass, Spiller};
use super::wrap::Packing;
use super::{Combiner, Shuffle, Sorted};
use crate::error::Result;
use crate::record::columns::ColumnBatch;
use crate::record::{Context, Counter, Forward, Record, Relay, Sink};

/// What Hadoop's index takes for each record.
pub const METADATA: usize = 16;

/// Hadoop's settings for its sort buffer.
#[derive(Clone, Debug)]
pub struct SpillRule {
    pub buffer: usize,
    pub percent: f32,
    pub min_spills_to_combine: usize,
    pub key_size: Size,
    pub value_size: Size,
    pub timing: Timing,
}

/// When a buffer spills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Hadoops,
    /// Nobody can tell, so records that are only counted as repeats bring a spill no nearer.
    Free,
}

impl Default for SpillRule {
    fn default() -> Self {
        Self {
            buffer: 100 << 20,
            percent: 0.8,
            min_spills_to_combine: 3,
            key_size: Size::Text,
            value_size: Size::Text,
            timing: Timing::Hadoops,
        }
    }
}

impl SpillRule {
    /// The length of `record` when Hadoop serialises it.
    #[inline]
    pub fn size_of(&self, record: &Record) -> usize {
        self.key_size.of(record.key) + self.value_size.of(record.value)
    }

    fn size_of_all(&self, records: &[Record]) -> usize {
        let lengths = records.iter().map(|record| (record.key.len(), record.value.len()));
        let lengths = lengths.fold((0, 0), |(sum, bits), (key, value)| (sum + key + value, bits | key | value));
        let any_size = || records.iter().map(|record| self.size_of(record)).sum();
        self.usual_size(records.len(), lengths).unwrap_or_else(any_size)
    }

    /// The size of `count` records in the usual case, where every key and value is text with a count of one byte.
    fn usual_size(&self, count: usize, (bytes, longest): (usize, usize)) -> Option<usize> {
        (longest < 128 && [self.key_size, self.value_size] == [Size::Text; 2]).then_some(bytes + 2 * count)
    }

    /// Counts Hadoop's map output bytes for the records of a sink or a source.
    pub fn metered<'a, T>(&'a self, records: T, context: &'a Context) -> Relay<T, impl Forward + use<'a, T>> {
        Relay::new(records, Meter { rule: self, context })
    }
}

struct Meter<'a> {
    rule: &'a SpillRule,
    context: &'a Context,
}

impl Meter<'_> {
    fn measure(&self, records: &[Record]) -> Result<()> {
        self.context.count(Counter::MapOutputBytes, self.rule.size_of_all(records));
        Ok(())
    }
}

impl Forward for Meter<'_> {
    fn write(&self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        self.measure(records).and_then(|()| sink.write(records))
    }

    fn write_columns(&self, batch: &ColumnBatch, sink: &mut dyn Sink) -> Result<()> {
        match self.rule.usual_size(batch.rows, batch.lengths()) {
            Some(size) => self.context.count(Counter::MapOutputBytes, size),
            None => batch.write_records(|records| self.measure(records))?,
        }
        sink.write_columns(batch)
    }
}

/// How Hadoop serialises a key or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// A variable-length count and the bytes.
    Text,
    /// A four-byte count and the bytes.
    Counted,
    Fixed(usize),
}

impl Size {
    #[inline]
    fn of(self, bytes: &[u8]) -> usize {
        match (self, bytes.len()) {
            (Self::Text, length @ ..128) => 1 + length,
            (Self::Text, length) => 2 + length.ilog2() as usize / 8 + length,
            (Self::Counted, length) => 4 + length,
            (Self::Fixed(size), _) => size,
        }
    }
}

impl Shuffle {
    /// Sorts what `fill` writes into spill files, with `combiner` run at each spill, and again at
    /// the end if there are enough of them.
    pub fn collect(
        &self,
        rule: &SpillRule,
        combiner: Option<Combiner>,
        fill: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<Sorted> {
        let mut sorted =
            Spiller::with(self, Packing::wrapped_if(self.order.is_some() || combiner.is_some()), |spiller| {
                let buffer = SortBuffer::new(self, &spiller.spares);
                let mut output =
                    MapOutput { shuffle: self, rule, combiner: combiner.as_ref(), spiller, buffer, cost: 0 };
                fill(&mut output)?;
                output.spill()
            })?;
        // Without a combiner nobody can see this merge, so it is left to the reducers.
        if let Some(combiner) = &combiner
            && sorted.runs.len() >= rule.min_spills_to_combine.max(2)
        {
            sorted = self.gather(vec![sorted])?;
            let (run, disordered) = self.write_run(
                "file.out",
                &sorted.runs,
                Packing::Wrapped,
                Pass::Combine(combiner),
                0..self.partitions,
            )?;
            sorted.runs = vec![run];
            sorted.disordered |= disordered;
        }
        Ok(sorted)
    }
}

struct MapOutput<'a, 'scope, 'env> {
    shuffle: &'env Shuffle,
    rule: &'a SpillRule,
    combiner: Option<&'env Combiner<'env>>,
    spiller: &'a mut Spiller<'scope, 'env>,
    buffer: SortBuffer,
    /// By Hadoop's accounting: what has been collected since the last spill.
    cost: usize,
}

impl MapOutput<'_, '_, '_> {
    /// The cost at which Hadoop spills.
    fn limit(&self) -> usize {
        (self.rule.buffer as f32 * self.rule.percent) as usize
    }

    fn add_and_spill(&mut self, records: &[Record]) -> Result<()> {
        let mut added = 0;
        for (index, record) in records.iter().enumerate() {
            let size = self.rule.size_of(record);
            if self.cost + METADATA >= self.limit() || self.cost + METADATA + size > self.rule.buffer {
                self.buffer.add(&records[added..index])?;
                added = index;
                self.spill()?;
                if METADATA + size > self.rule.buffer {
                    self.buffer.add(&records[index..=index])?;
                    added += 1;
                    self.spiller.held.extend(self.buffer.sort());
                    self.spiller.spill_and_wait(if self.combiner.is_some() { Pass::Wrap } else { Pass::Copy })?;
                    continue;
                }
            }
            self.cost += METADATA + size;
        }
        self.buffer.add(&records[added..])
    }

    fn spill(&mut self) -> Result<()> {
        self.spiller.held.extend(self.buffer.sort());
        self.cost = 0;
        self.spiller.spill(self.combiner.map_or(Pass::Copy, Pass::Combine))
    }
}

impl Sink for MapOutput<'_, '_, '_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let cost = self.cost + METADATA * records.len() + self.rule.size_of_all(records);
        if cost < self.limit().min(self.rule.buffer) {
            self.buffer.add(records)?;
            if self.rule.timing == Timing::Free && self.buffer.counts_repeats() {
                let size = self.buffer.size() + self.spiller.resident_size();
                return if size >= self.rule.buffer / 3 * 2 { self.spill() } else { Ok(()) };
            }
            self.cost = cost;
        } else {
            self.add_and_spill(records)?;
        }
        // The longer repeats are counted, the fewer records are sorted, and the less room the runs take.
        let for_repeats = if self.buffer.counts_repeats() { self.shuffle.memory / 3 } else { 0 };
        if self.buffer.size() >= self.shuffle.buffer_size(self.cost).max(for_repeats) {
            self.spiller.held.extend(self.buffer.sort());
            // Sort keys take memory that Hadoop's accounting knows nothing of. What then does not
            // fit waits on disk, so that the spill still falls where Hadoop's would.
            let room = self.shuffle.memory.max(1 << 20) / 8 * 7;
            if self.spiller.resident_size() > room {
                self.spiller.wait()?;
            }
            if self.spiller.resident_size() > room {
                self.shuffle.park(&mut self.spiller.held)?;
            }
        }
        Ok(())
    }
}
