//! Reads a split of a sequence file. Threads take turns to read, and decompress side by side.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use memchr::memmem;

use super::{Compression, ESCAPE, Header};
use crate::error::{About, Error, Result};
use crate::format::RecordTypes;
use crate::format::wire::{self, damaged};
use crate::io::codec::Codec;
use crate::io::file::{CheckedFile, InputFile};
use crate::os::lock;
use crate::record::blocks::LONGEST_RECORD;
use crate::record::{Context, Counter, Reader, Records, Sink, Source};

const TRUNCATED: &str = "the sequence file is truncated, or a length in it is damaged";
const MISFIT: &str = "the sequence file is damaged: its lengths do not add up";

pub struct SequenceReader {
    name: String,
    header: Header,
    context: Context,
    cursor: Mutex<Cursor>,
}

struct Cursor {
    /// Limited to the rest of the file, and to nothing once the split has ended.
    input: io::Take<BufReader<CheckedFile>>,
    file_length: u64,
    split_end: u64,
}

impl SequenceReader {
    /// Reads from the first sync in `split`, or the header, to the first sync after `split`.
    pub fn open(file: &Arc<InputFile>, split: Range<u64>, context: &Context) -> Result<Self> {
        let name = file.name().display().to_string();
        let file_length = file.length;
        let mut file = BufReader::with_capacity(64 << 10, file.open().about(&name)?);
        let header = Header::read(&mut file)
            .map_err(|error| wire::locate(error, &name, 0, "not a sequence file, or its header is cut short"))?;
        let mut start = file.stream_position().about(&name)?;
        if split.start > 0 {
            let found = find(&mut file, &header.sync(), split.start.max(start)..split.end).about(&name)?;
            start = file.seek(SeekFrom::Start(found.unwrap_or(file_length))).about(&name)?;
        } else {
            context.count(Counter::BytesRead, start as usize);
        }
        let cursor = Cursor { input: file.take(file_length.saturating_sub(start)), file_length, split_end: split.end };
        Ok(Self { name, header, context: context.clone(), cursor: Mutex::new(cursor) })
    }

    pub fn kinds(&self) -> RecordTypes {
        self.header.kinds
    }
}

/// Where `pattern` first starts within `range`.
fn find(file: &mut (impl Read + Seek), pattern: &[u8], range: Range<u64>) -> io::Result<Option<u64>> {
    const STEP: usize = 128 << 10;
    let mut chunk = Vec::new();
    for start in range.clone().step_by(STEP) {
        file.seek(SeekFrom::Start(start))?;
        chunk.clear();
        file.take((STEP + pattern.len()) as u64).read_to_end(&mut chunk)?;
        match memmem::find(&chunk, pattern) {
            Some(at) => return Ok(Some(start + at as u64).filter(|found| range.contains(found))),
            None if chunk.is_empty() => break,
            None => {}
        }
    }
    Ok(None)
}

impl Cursor {
    fn position(&self) -> u64 {
        self.file_length - self.input.limit()
    }

    /// Appends `length` bytes to `bytes`, and returns where they are.
    fn copy(&mut self, length: usize, bytes: &mut Vec<u8>) -> io::Result<Range<usize>> {
        let start = bytes.len();
        let is_whole =
            length as u64 <= self.input.limit() && (&mut self.input).take(length as u64).read_to_end(bytes)? == length;
        if is_whole { Ok(start..bytes.len()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Reads a record, a block, or a sync between records.
    fn next(&mut self, header: &Header, bytes: &mut Vec<u8>) -> io::Result<Option<Stored>> {
        let (start, size) = (self.position(), wire::read_int(&mut self.input)?);
        let is_in_blocks = matches!(header.compression, Compression::Block(_));
        if size != ESCAPE && !is_in_blocks {
            let key_size = wire::read_length(&mut self.input)?;
            let value_size = wire::length(size)?.checked_sub(key_size).ok_or_else(|| damaged(MISFIT))?;
            return Ok(Some(Stored::Record([self.copy(key_size, bytes)?, self.copy(value_size, bytes)?])));
        }
        if size != ESCAPE || wire::read_array(&mut self.input)? != header.marker {
            return Err(damaged("the sequence file is damaged: a sync marker is wrong"));
        }
        if start >= self.split_end {
            self.file_length = start;
            self.input.set_limit(0);
        } else if let Compression::Block(codec) = header.compression {
            let count = wire::read_vint_length(&mut self.input)?;
            let mut part = || wire::read_vint_length(&mut self.input).and_then(|length| self.copy(length, bytes));
            return Ok(Some(Stored::Block(codec, count, [part()?, part()?, part()?, part()?])));
        }
        Ok(None)
    }
}

/// What has been read but not decoded, as ranges of a stretch's bytes.
enum Stored {
    Record([Range<usize>; 2]),
    Block(Codec, usize, [Range<usize>; 4]),
}

impl Source for SequenceReader {
    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(Stretch { source: self, bytes: Vec::new(), stored: Vec::new(), plain: Default::default() })
    }
}

struct Stretch<'a> {
    source: &'a SequenceReader,
    bytes: Vec<u8>,
    /// Each with its offset in the file.
    stored: Vec<(u64, Stored)>,
    plain: [Vec<u8>; 4],
}

impl Reader for Stretch<'_> {
    fn claim(&mut self, size: usize) -> Result<bool> {
        let SequenceReader { name, header, context, cursor } = self.source;
        context.tick()?;
        let cursor = &mut *lock(cursor);
        self.bytes.clear();
        self.stored.clear();
        let start = cursor.position();
        while cursor.input.limit() > 0 && (self.stored.is_empty() || cursor.position() - start < size as u64) {
            let offset = cursor.position();
            let next = cursor.next(header, &mut self.bytes);
            self.stored
                .extend(next.map_err(|error| wire::locate(error, name, offset, TRUNCATED))?.map(|s| (offset, s)));
        }
        context.count(Counter::BytesRead, (cursor.position() - start) as usize);
        Ok(!self.stored.is_empty())
    }

    fn emit(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let SequenceReader { name, header, .. } = self.source;
        let mut records = Records::default();
        let mut each = |fields: [&[u8]; 2]| {
            push(&mut records, header.kinds, fields)?;
            if records.is_full() { records.send(sink).map_err(io::Error::other) } else { Ok(()) }
        };
        let outcome = self.stored.iter().try_for_each(|(offset, stored)| {
            decode(stored, &self.bytes, header.compression, &mut self.plain, &mut each)
                .map_err(|error| wire::locate(error, name, *offset, MISFIT))
        });
        outcome.and_then(|()| records.send(sink)).map_err(|error| match error {
            Error::BadRecord { problem, .. } => Error::Data { place: name.clone(), problem },
            other => other,
        })
    }
}

/// Calls `each` with every serialized key and value of `stored`.
fn decode(
    stored: &Stored,
    bytes: &[u8],
    compression: Compression,
    plain: &mut [Vec<u8>; 4],
    each: &mut impl FnMut([&[u8]; 2]) -> io::Result<()>,
) -> io::Result<()> {
    match (stored, compression) {
        (Stored::Record([key, value]), Compression::Record(codec)) => {
            decompress(codec, &bytes[value.clone()], &mut plain[0])?;
            each([&bytes[key.clone()], &plain[0]])
        }
        (Stored::Record(fields), _) => each(fields.clone().map(|field| &bytes[field])),
        (Stored::Block(codec, count, parts), _) => {
            for (part, plain) in parts.iter().zip(&mut *plain) {
                decompress(*codec, &bytes[part.clone()], plain)?;
            }
            let mut parts = plain.each_ref().map(Vec::as_slice);
            let [key_sizes, keys, value_sizes, values] = &mut parts;
            for _ in 0..*count {
                let key = wire::take(keys, wire::read_vint_length(key_sizes)?)?;
                each([key, wire::take(values, wire::read_vint_length(value_sizes)?)?])?;
            }
            if parts.iter().all(|rest| rest.is_empty()) { Ok(()) } else { Err(damaged(MISFIT)) }
        }
    }
}

fn decompress(codec: Codec, packed: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    plain.clear();
    let length = codec.decoder(packed)?.take(LONGEST_RECORD as u64 + 1).read_to_end(plain)?;
    if length > LONGEST_RECORD { Err(damaged("a record or block is longer than 2 GiB")) } else { Ok(()) }
}

fn push(records: &mut Records, kinds: RecordTypes, [mut key, mut value]: [&[u8]; 2]) -> io::Result<()> {
    kinds.key.deserialize(&mut key, &mut records.bytes)?;
    records.end_key();
    kinds.value.deserialize(&mut value, &mut records.bytes)?;
    records.end_value();
    if key.is_empty() && value.is_empty() { Ok(()) } else { Err(damaged(MISFIT)) }
}
