//! Records that wait in a scratch file.

use std::fs::File;
use std::io::{BufWriter, Write};

use crate::error::{About, Result};
use crate::format::binary::Binary;
use crate::io::input::Input;
use crate::io::scratch::{Scratch, ScratchFile};
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::{Context, Record, Sink, Source};

/// Holds records as Hadoop's raw bytes: each key and each value follows its length.
pub struct RecordFile(ScratchFile);

pub struct RecordFileWriter {
    file: ScratchFile,
    writer: BufWriter<File>,
}

impl RecordFile {
    pub fn create(scratch: &Scratch) -> Result<RecordFileWriter> {
        let (file, opened) = scratch.create(&scratch.unique_name("records"), 0)?;
        Ok(RecordFileWriter { file, writer: BufWriter::with_capacity(256 << 10, opened) })
    }

    pub fn read(&self, context: &Context) -> Result<Box<dyn Source>> {
        let name = self.0.path.display().to_string();
        let stream = Box::new(File::open(&self.0.path).about(&name)?);
        // Only a start at offset 0 is searched for a byte-order mark.
        let input = Input::Stream { name, offset: 1, stream };
        Ok(Box::new(Blocks::new(vec![input], Binary::Raw, ReadOptions::default(), context)))
    }
}

impl RecordFileWriter {
    pub fn close(mut self) -> Result<RecordFile> {
        self.writer.flush().about(self.file.path.display())?;
        Ok(RecordFile(self.file))
    }
}

impl Sink for RecordFileWriter {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut parts = records.iter().flat_map(|record| [record.key, record.value]);
        let written = parts.try_for_each(|part| {
            self.writer.write_all(&(part.len() as u32).to_be_bytes())?;
            self.writer.write_all(part)
        });
        written.about(self.file.path.display())
    }
}
