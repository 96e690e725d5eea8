//! Writes a sequence file, with its syncs and blocks where Hadoop puts them.

use std::hash::{BuildHasher, RandomState};
use std::io;

use super::{Compression, Header, SYNC_INTERVAL};
use crate::error::{About, Result};
use crate::format::form::bad_record;
use crate::format::{RecordTypes, wire};
use crate::io::codec::Codec;
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::record::{Record, Sink, Turn};

/// The only sink of its output. The file is whole once this has been finished.
pub struct SequenceWriter<'a> {
    outlet: Outlet<'a>,
    header: Header,
    /// The serialized bytes at which a block is closed.
    block_size: usize,
    since_sync: u64,
    /// Key sizes, keys, value sizes and values of the records that are not yet written.
    parts: [Vec<u8>; 4],
    held: i64,
}

impl<'a> SequenceWriter<'a> {
    pub fn new(output: &'a Output, kinds: RecordTypes, compression: Compression, block_size: usize) -> Self {
        let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
        let header = Header { kinds, compression, marker: (high << 64 | low).to_be_bytes() };
        let mut outlet = Outlet::new(output, Turn::default());
        header.write(&mut outlet.buffer);
        let since_sync = outlet.buffer.len() as u64;
        Self { outlet, header, block_size, since_sync, parts: Default::default(), held: 0 }
    }

    fn add(&mut self, record: &Record) -> io::Result<()> {
        let [key_sizes, keys, value_sizes, values] = &mut self.parts;
        let (keys_before, values_before) = (keys.len(), values.len());
        self.header.kinds.key.serialize(record.key, keys)?;
        self.header.kinds.value.serialize(record.value, values)?;
        let Compression::Block(codec) = self.header.compression else { return self.write_record() };
        wire::write_vint(key_sizes, (keys.len() - keys_before) as i64);
        wire::write_vint(value_sizes, (values.len() - values_before) as i64);
        self.held += 1;
        if keys.len() + values.len() >= self.block_size { self.write_block(codec) } else { Ok(()) }
    }

    fn write_record(&mut self) -> io::Result<()> {
        let (out, [_, key, _, value]) = (&mut self.outlet.buffer, &mut self.parts);
        if self.since_sync >= SYNC_INTERVAL {
            out.extend(self.header.sync());
            self.since_sync = 0;
        }
        let start = out.len();
        out.extend([0; 4]);
        wire::write_bytes(out, key)?;
        match self.header.compression {
            Compression::Record(codec) => codec.compress(value, out)?,
            _ => out.extend_from_slice(value),
        }
        let size = wire::length((out.len() - start - 8) as i64)? as u32;
        out[start..start + 4].copy_from_slice(&size.to_be_bytes());
        self.since_sync += (out.len() - start) as u64;
        key.clear();
        value.clear();
        Ok(())
    }

    fn write_block(&mut self, codec: Codec) -> io::Result<()> {
        let (out, mut packed) = (&mut self.outlet.buffer, Vec::new());
        out.extend(self.header.sync());
        wire::write_vint(out, std::mem::take(&mut self.held));
        for part in &mut self.parts {
            codec.compress(part, &mut packed)?;
            wire::write_text(out, &packed);
            packed.clear();
            part.clear();
        }
        Ok(())
    }
}

impl Sink for SequenceWriter<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for (index, record) in records.iter().enumerate() {
            self.add(record).map_err(|error| bad_record(index, &error))?;
        }
        self.outlet.flush_if_full()
    }

    fn finish(&mut self) -> Result<()> {
        if let (Compression::Block(codec), 1..) = (self.header.compression, self.held) {
            self.write_block(codec).about("compressing a block")?;
        }
        self.outlet.flush()
    }
}
