//! Writes runs to disk: spills on a thread of their own, and the merges that keep their number down.

use std::thread::{self, Scope, ScopedJoinHandle};

use itertools::Itertools;

use super::merge::Merge;
use super::page::PageBuilder;
use super::run::{Run, Segment, Spares, Store, resident_size, segments_of};
use super::window::Wrapping;
use super::wrap::Packing;
use super::wrap::Presorted;
use super::{Combiner, Shuffle, Sorted};
use crate::error::{Result, both};
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::record::{Counter, Discard, Record, Sink, Turn, drain, large};

/// The most runs that are merged at once, whatever the memory.
const MOST_MERGED: usize = 1024;

/// What happens to records on their way to disk.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    Copy,
    Combine(&'a Combiner<'a>),
    /// They are not combined, but stored like those that are.
    Wrap,
}

/// A run on disk, and whether a combiner broke its order.
type Written = Result<(Run, bool)>;

/// Holds runs in memory, and spills them while collecting goes on.
pub struct Spiller<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    shuffle: &'env Shuffle,
    pub held: Vec<Run>,
    pub spares: Spares,
    /// The memory that the spill under way holds, and its thread.
    in_flight: Option<(usize, ScopedJoinHandle<'scope, Written>)>,
    spills: Vec<Run>,
    disordered: bool,
}

impl<'scope, 'env> Spiller<'scope, 'env> {
    /// Lends `work` a spiller, and returns its spills followed by the runs that it still holds.
    pub fn with(
        shuffle: &'env Shuffle,
        packing: Packing,
        work: impl for<'s> FnOnce(&mut Spiller<'s, 'env>) -> Result<()>,
    ) -> Result<Sorted> {
        thread::scope(|scope| {
            let mut spiller = Spiller {
                scope,
                shuffle,
                held: Vec::new(),
                spares: Spares::default(),
                in_flight: None,
                spills: Vec::new(),
                disordered: false,
            };
            let worked = work(&mut spiller).inspect_err(|_| shuffle.context.cancel());
            both(worked, spiller.wait())?;
            let Spiller { spills: mut runs, held, disordered, .. } = spiller;
            runs.extend(held);
            Ok(Sorted::new(runs, packing, disordered, shuffle))
        })
    }

    /// The memory taken by the held runs and by those being spilled.
    pub fn resident_size(&self) -> usize {
        resident_size(&self.held) + self.in_flight.as_ref().map_or(0, |(size, _)| *size)
    }

    /// Starts writing the held runs as the next spill, once the last one is written.
    pub fn spill(&mut self, pass: Pass<'env>) -> Result<()> {
        self.wait()?;
        if !self.held.is_empty() {
            let (shuffle, spares, runs) = (self.shuffle, self.spares.clone(), std::mem::take(&mut self.held));
            let (name, size) = (format!("spill{}.out", self.spills.len()), resident_size(&runs));
            let write = move || {
                let written = shuffle.write_run(&name, &runs, shuffle.packing(), pass, occupied(&runs));
                spares.keep(runs);
                written
            };
            self.in_flight = Some((size, self.scope.spawn(write)));
        }
        Ok(())
    }

    /// Spills the held runs, and returns once their memory has been given back.
    pub fn spill_and_wait(&mut self, pass: Pass<'env>) -> Result<()> {
        self.spill(pass)?;
        self.wait()?;
        self.spares.keep(Vec::new());
        Ok(())
    }

    pub fn wait(&mut self) -> Result<()> {
        if let Some((_, thread)) = self.in_flight.take() {
            let (run, disordered) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.spills.push(run);
            self.disordered |= disordered;
        }
        Ok(())
    }
}

/// The partitions in which any of `runs` has records.
fn occupied(runs: &[Run]) -> Vec<u32> {
    runs.iter().flat_map(|run| &run.segments).map(|segment| segment.partition).sorted_unstable().dedup().collect()
}

impl Shuffle {
    /// Joins sorted outputs, given in input order, and merges neighbouring runs until all that
    /// remain can be merged at once.
    pub fn gather(&self, outputs: Vec<Sorted>) -> Result<Sorted> {
        let packing = Packing::wrapped_if(outputs.iter().any(|output| output.packing.is_wrapped()));
        let disordered = outputs.iter().any(|output| output.disordered);
        let mut runs = outputs.into_iter().flat_map(|mut output| std::mem::take(&mut output.runs)).collect_vec();
        let (room, most) = ((self.memory / 4).max(2 << 20), self.merge_factor.unwrap_or(usize::MAX).min(MOST_MERGED));
        let fits = |count: usize, size: usize| count <= 2 || count <= most && size <= room;
        let (mut count, mut size) = (runs.len(), runs.iter().map(Run::merging_size).sum());
        while !fits(count, size) {
            let mut unmerged = std::mem::take(&mut runs).into_iter().peekable();
            // A pass ends as soon as the rest can wait for the last merge.
            while !fits(count, size) && unmerged.len() > 1 {
                let (mut members, mut group_size) = (0, 0);
                let joins = |run: &Run| {
                    (members, group_size) = (members + 1, group_size + run.merging_size());
                    fits(members, group_size)
                };
                let group = unmerged.peeking_take_while(joins).collect_vec();
                let (merged, _) =
                    self.write_run(&self.scratch.unique_name("merge"), &group, packing, Pass::Copy, occupied(&group))?;
                count -= group.len() - 1;
                size = size + merged.merging_size() - group.iter().map(Run::merging_size).sum::<usize>();
                runs.push(merged);
            }
            runs.extend(unmerged);
        }
        Ok(Sorted::new(runs, packing, disordered, self))
    }

    /// Replaces those of `runs` that are in memory, which are the last, by one on disk.
    pub(super) fn park(&self, runs: &mut Vec<Run>) -> Result<()> {
        let held = runs.split_off(runs.partition_point(Run::is_on_disk));
        let name = self.scratch.unique_name("parked");
        runs.push(self.write_run(&name, &held, self.packing(), Pass::Copy, occupied(&held))?.0);
        Ok(())
    }

    /// Merges `partitions` of `runs` into a scratch file.
    pub(super) fn write_run(
        &self,
        name: &str,
        runs: &[Run],
        packing: Packing,
        pass: Pass,
        partitions: impl IntoIterator<Item = u32>,
    ) -> Written {
        let size = runs.iter().map(Run::size).sum();
        let (scratch_file, file) = self.scratch.create(name, size)?;
        let output = Output::new(scratch_file.path.display().to_string(), file, None)?;
        let (mut segments, mut disordered, mut largest_page) = (Vec::new(), false, 0);
        for partition in partitions {
            let start = output.written();
            let given: u64 = segments_of(runs, partition).map(|segment| segment.records).sum();
            let merge = || Merge::of_runs(runs, partition, packing, self);
            let mut write_wrapped = |recut, send: &dyn Fn(&mut dyn Sink) -> Result<()>| {
                let mut presorted = Presorted::new(self.order.clone(), recut);
                let outlet = Outlet::new(&output, Turn::default());
                let mut writer = PageWriter { outlet, pages: PageBuilder::default(), records: 0 };
                send(&mut Wrapping { presorted: &mut presorted, sink: &mut writer })?;
                disordered |= presorted.disordered;
                writer.finish().map(|()| (writer.records, writer.pages.largest_page))
            };
            let (records, page) = match pass {
                Pass::Copy => (given, self.copy(runs, partition, &output)?),
                Pass::Wrap => write_wrapped(None, &|sink| drain(&merge(), sink))?,
                // Hadoop starts the combiner even for an empty partition, and drops what it writes.
                Pass::Combine(combiner) if given == 0 => combiner.stage.run(&merge(), &mut Discard).map(|()| (0, 0))?,
                Pass::Combine(combiner) => {
                    write_wrapped(combiner.map_cut.clone(), &|sink| combiner.stage.run(&merge(), sink))?
                }
            };
            largest_page = largest_page.max(page);
            if let Pass::Combine(_) = pass {
                self.context.counters().add(Counter::CombineInputRecords, given);
                self.context.counters().add(Counter::CombineOutputRecords, records);
            }
            self.context.counters().add(Counter::SpilledRecords, records);
            if records > 0 {
                segments.push(Segment { partition, bytes: start..output.written(), records });
            }
        }
        output.finish()?;
        Ok((Run { store: Store::Disk(scratch_file), segments, largest_page }, disordered))
    }
}

struct PageWriter<'a> {
    outlet: Outlet<'a>,
    pages: PageBuilder,
    records: u64,
}

impl Sink for PageWriter<'_> {
    fn write(&mut self, mut records: &[Record]) -> Result<()> {
        self.records += records.len() as u64;
        while !records.is_empty() {
            self.pages.fill(&mut self.outlet.buffer, &mut records);
            if !self.pages.is_open() {
                self.outlet.flush_if_full()?;
                large::release(&mut self.outlet.buffer);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.pages.close(&mut self.outlet.buffer);
        self.outlet.flush()
    }
}
