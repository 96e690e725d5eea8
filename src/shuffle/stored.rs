//! Saves sorted runs to a stream, and loads them again.
//!
//! The pages are saved as they are, so only the same build can load them, and it must know that they are undamaged.

use std::fs::File;
use std::io::{self, Read, Write};

use super::run::{Run, Segment, Store};
use super::wrap::Packing;
use super::{Shuffle, Sorted, SpillRule};
use crate::error::{About, Result};
use crate::record::drain;

impl Sorted {
    pub fn save(&self, out: &mut impl Write) -> io::Result<()> {
        let (partitions, runs) = (self.shuffle.partitions.into(), self.runs.len() as u64);
        write_numbers(out, [partitions, self.packing.is_wrapped().into(), self.disordered.into(), runs])?;
        for run in &self.runs {
            write_numbers(out, [run.size(), run.largest_page as u64, run.segments.len() as u64])?;
            for Segment { partition, bytes, records } in &run.segments {
                write_numbers(out, [u64::from(*partition), bytes.start, bytes.end, *records])?;
            }
            match &run.store {
                Store::Memory(blocks) => blocks.iter().try_for_each(|block| out.write_all(&block.bytes))?,
                Store::Disk(file) => _ = io::copy(&mut File::open(&file.path)?.take(run.size()), out)?,
            }
        }
        Ok(())
    }
}

impl Shuffle {
    /// Copies what [`Sorted::save`] wrote to scratch space. If that has another number of partitions than this
    /// shuffle, its records are collected again under `rule`.
    pub fn load(&self, saved: &mut impl Read, rule: &SpillRule) -> Result<Sorted> {
        const SUBJECT: &str = "copying a task's saved output";
        let [partitions, wrapped, disordered, run_count] = read_numbers(saved).about(SUBJECT)?;
        let runs = (0..run_count).map(|_| self.load_run(saved).about(SUBJECT)).collect::<Result<_>>()?;
        let sorted = Sorted::new(runs, Packing::wrapped_if(wrapped != 0), disordered != 0, self);
        if partitions == u64::from(self.partitions) {
            return Ok(sorted);
        }
        self.collect(rule, None, |sink| {
            (0..partitions as u32).try_for_each(|partition| drain(&sorted.partition(partition), sink))
        })
    }

    fn load_run(&self, saved: &mut impl Read) -> io::Result<Run> {
        let [size, largest_page, segment_count] = read_numbers(saved)?;
        let mut segments = Vec::new();
        for _ in 0..segment_count {
            let [partition, start, end, records] = read_numbers(saved)?;
            segments.push(Segment { partition: partition as u32, bytes: start..end, records });
        }
        let name = self.scratch.unique_name("loaded");
        let (scratch_file, mut file) = self.scratch.create(&name, size).map_err(io::Error::other)?;
        io::copy(&mut saved.take(size), &mut file)?;
        Ok(Run { store: Store::Disk(scratch_file), segments, largest_page: largest_page as usize })
    }
}

fn write_numbers<const N: usize>(out: &mut impl Write, numbers: [u64; N]) -> io::Result<()> {
    out.write_all(numbers.map(u64::to_le_bytes).as_flattened())
}

fn read_numbers<const N: usize>(input: &mut impl Read) -> io::Result<[u64; N]> {
    let mut bytes = [[0; 8]; N];
    input.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.map(u64::from_le_bytes))
}
