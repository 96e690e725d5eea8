//! Records that wait in a scratch file.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::error::{About, Result};
use crate::format::binary::Binary;
use crate::io::input::Input;
use crate::io::scratch::{Scratch, ScratchFile};
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::{Context, Excerpt, Record, Sink, Source};

const BYTES_BETWEEN_MARKS: u64 = 64 << 10;

/// Holds records as Hadoop's raw bytes: each key and each value follows its length.
pub struct RecordFile {
    file: ScratchFile,
    /// Where reading can start. The first is the start of the file.
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u64,
    records_before: u64,
}

pub struct RecordFileWriter {
    written: RecordFile,
    end: Mark,
    writer: BufWriter<File>,
}

impl RecordFile {
    pub fn create(scratch: &Scratch) -> Result<RecordFileWriter> {
        let (file, opened) = scratch.create(&scratch.unique_name("records"), 0)?;
        let written = Self { file, marks: vec![Mark::default()] };
        Ok(RecordFileWriter { written, end: Mark::default(), writer: BufWriter::with_capacity(256 << 10, opened) })
    }

    pub fn read(&self, context: &Context) -> Result<Box<dyn Source>> {
        self.read_from(Mark::default(), context)
    }

    /// The records with these `numbers`, which are in ascending order, for one thread to read.
    pub fn read_some(&self, numbers: &[Range<u64>], context: &Context) -> Result<impl Source + use<>> {
        let first = numbers.first().map_or(0, |numbers| numbers.start);
        let mark = self.marks[self.marks.partition_point(|mark| mark.records_before <= first) - 1];
        let after_mark = |numbers: &Range<u64>| numbers.start - mark.records_before..numbers.end - mark.records_before;
        Ok(Excerpt::new(self.read_from(mark, context)?, numbers.iter().map(after_mark).collect::<Vec<_>>()))
    }

    fn read_from(&self, mark: Mark, context: &Context) -> Result<Box<dyn Source>> {
        let name = self.file.path.display().to_string();
        let mut file = File::open(&self.file.path).about(&name)?;
        file.seek(SeekFrom::Start(mark.offset)).about(&name)?;
        // Only a start at offset 0 is searched for a byte-order mark.
        let input = Input::Stream { name, offset: 1, stream: Box::new(file) };
        Ok(Box::new(Blocks::new(vec![input], Binary::Raw, ReadOptions::default(), context)))
    }
}

impl RecordFileWriter {
    pub fn close(mut self) -> Result<RecordFile> {
        self.writer.flush().about(self.written.file.path.display())?;
        Ok(self.written)
    }
}

impl Sink for RecordFileWriter {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        if self.end.offset >= self.written.marks.len() as u64 * BYTES_BETWEEN_MARKS {
            self.written.marks.push(self.end);
        }
        self.end.records_before += records.len() as u64;
        let mut parts = records.iter().flat_map(|record| [record.key, record.value]);
        let written = parts.try_for_each(|part| {
            let length = (part.len() as u32).to_be_bytes();
            self.end.offset += (length.len() + part.len()) as u64;
            self.writer.write_all(&length)?;
            self.writer.write_all(part)
        });
        written.about(self.written.file.path.display())
    }
}
