//! Records in memory, as a sink and as a source.

use std::ops::Range;
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::os::lock;
use crate::record::{BATCH, Reader, Record, Records, Sink, Source};

/// Takes records for as long as it has room. The first always fits.
pub struct BoundedRecords {
    pub records: Records,
    pub overflowed: bool,
    room: usize,
}

impl BoundedRecords {
    pub fn new(room: usize) -> Self {
        Self { records: Records::default(), overflowed: false, room }
    }

    /// The bytes that the records would take as lines.
    pub fn size(&self) -> usize {
        self.records.bytes.len() + self.records.len()
    }
}

impl Sink for BoundedRecords {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for &record in records {
            if self.size() >= self.room.max(1) {
                self.overflowed = true;
                return Err(Error::Failed(
                    "a task's records outgrow the memory; lower --sample or raise --memory".into(),
                ));
            }
            self.records.push(record);
        }
        Ok(())
    }
}

/// Gives its records once.
pub struct Replay<'a> {
    records: &'a Records,
    next: Mutex<usize>,
}

impl<'a> Replay<'a> {
    pub fn new(records: &'a Records) -> Self {
        Self { records, next: Mutex::new(0) }
    }
}

impl Source for Replay<'_> {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(Stretch { replay: self, claimed: 0..0 })
    }
}

struct Stretch<'a> {
    replay: &'a Replay<'a>,
    claimed: Range<usize>,
}

impl Reader for Stretch<'_> {
    fn claim(&mut self, _: usize) -> Result<bool> {
        let mut next = lock(&self.replay.next);
        self.claimed = *next..self.replay.records.len().min(*next + BATCH);
        *next = self.claimed.end;
        Ok(!self.claimed.is_empty())
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        sink.write(&self.claimed.clone().map(|index| self.replay.records.get(index)).collect::<Vec<_>>())
    }
}
