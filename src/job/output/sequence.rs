//! `SequenceFileOutputFormat`.

use std::sync::Mutex;

use super::InTurn;
use crate::error::Result;
use crate::format::RecordTypes;
use crate::format::sequence::{Compression, SequenceWriter};
use crate::hadoop::{Properties, Settings};
use crate::io::codec::Codec;
use crate::io::output::Output;
use crate::os::lock;
use crate::record::{MakeSink, Sink};

const TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";

#[derive(Clone, Debug)]
pub struct SequenceOutput {
    compression: Compression,
    block_size: usize,
}

impl SequenceOutput {
    /// `codec` is the job's output codec, if it compresses its output.
    pub fn new(properties: &Properties, codec: Option<Codec>) -> Result<Self> {
        let compression = match (codec, properties.word(TYPE).map(|word| word.to_ascii_uppercase()).as_deref()) {
            (None, _) | (_, Some("NONE")) => Compression::None,
            (Some(codec), Some("RECORD") | None) => Compression::Record(codec),
            (Some(codec), Some("BLOCK")) => Compression::Block(codec),
            _ => return Err(properties.invalid(TYPE, "must be NONE, RECORD or BLOCK")),
        };
        let block_size = properties.positive("io.seqfile.compress.blocksize")?.unwrap_or(1_000_000) as usize;
        Ok(Self { compression, block_size })
    }

    pub fn write(&self, output: &Output, kinds: RecordTypes, fill: impl FnOnce(&MakeSink) -> Result<()>) -> Result<()> {
        // Where a sync falls depends on all that came before it, so threads share one writer.
        let writer = Mutex::new(SequenceWriter::new(output, kinds, self.compression, self.block_size));
        fill(&|turn| Box::new(InTurn { shared: &writer, turn }))?;
        lock(&writer).finish()
    }
}
