//! The pages of one column chunk.
//!
//! The crate is told that they are not compressed. So they are decompressed here: into a buffer that is used again,
//! with our own gzip, and without trusting a stated size.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use lz4_flex::block::DecompressError;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

use super::fault::{Decoded, Fault, damaged, guarded};
use super::file::{ParquetFile, start_of};
use crate::io::codec::Codec;
use crate::os::lock;

/// A header has 31 bits for the size of its page.
const LONGEST_PAGE: usize = i32::MAX as usize;
/// No byte of snappy's format stands for more bytes than this.
const SNAPPY_GROWTH: usize = 22;

#[derive(Default)]
pub struct Pages {
    chunk: Option<Stored>,
    /// Holds each page as it is stored.
    buffer: Arc<Mutex<Bytes>>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

struct Stored {
    reader: SerializedPageReader<Window>,
    codec: CompressionCodec,
    /// What the footer says of all pages together, once they are decompressed.
    plain_size: u64,
}

impl Pages {
    pub fn open(&mut self, file: &ParquetFile, chunk: &ColumnChunkMetaData) -> Decoded<()> {
        if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
            return Err(Fault::Unsupported(format!("its values are in another file, {path:?}; read that instead")));
        }
        let (start, size) = (start_of(chunk), chunk.compressed_size());
        if start < 0 || size < 0 || start as u64 + size as u64 > file.length {
            return Err(damaged("a column lies outside the file"));
        }
        let window = Window { file: file.stored.clone(), length: file.length, buffer: self.buffer.clone() };
        let reader = guarded(|| {
            let as_stored = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
                .set_data_page_offset(start)
                .set_total_compressed_size(size)
                .build()?;
            SerializedPageReader::new(Arc::new(window), &as_stored, 0, None)
        })?;
        let plain_size = chunk.uncompressed_size().max(0) as u64;
        self.chunk = Some(Stored { reader, codec: chunk.compression_codec(), plain_size });
        Ok(())
    }

    pub fn next(&mut self) -> Decoded<Option<Page>> {
        self.chunk.as_mut().map_or(Ok(None), |chunk| guarded(|| chunk.reader.get_next_page()))
    }

    /// Passes over the next page, unread, if it is a data page of at most `most` levels. Returns how many it had.
    pub fn skip_within(&mut self, most: usize) -> Decoded<Option<usize>> {
        let Some(Stored { reader, .. }) = &mut self.chunk else { return Ok(None) };
        guarded(|| {
            let levels = reader.peek_next_page()?.and_then(|page| page.num_levels).filter(|&levels| levels <= most);
            levels.map(|levels| reader.skip_next_page().map(|()| levels)).transpose()
        })
    }

    /// Makes `out` the bytes of `page` as they were before compression.
    pub fn decompress(&mut self, page: &Page, out: &mut Vec<u8>) -> Decoded<()> {
        let Some(Stored { codec, plain_size, .. }) = self.chunk else { return Ok(()) };
        let plain_start = match *page {
            Page::DataPageV2 { is_compressed: false, .. } => page.buffer().len(),
            Page::DataPageV2 { def_levels_byte_len: a, rep_levels_byte_len: b, .. } => a as usize + b as usize,
            _ => 0,
        };
        let (levels, packed) =
            page.buffer().split_at_checked(plain_start).ok_or_else(|| damaged("a page is shorter than its levels"))?;
        // Old bytes are overwritten where they can be, which saves setting them to zero first.
        if codec == CompressionCodec::SNAPPY && !packed.is_empty() {
            let size = snap::raw::decompress_len(packed).map_err(damaged)?;
            if size / SNAPPY_GROWTH > packed.len() {
                return Err(damaged("a page has an impossible size"));
            }
            out.resize(levels.len() + size, 0);
            out[..levels.len()].copy_from_slice(levels);
            return snap::raw::Decoder::new().decompress(packed, &mut out[levels.len()..]).map(drop).map_err(damaged);
        }
        out.clear();
        out.extend_from_slice(levels);
        match codec {
            _ if packed.is_empty() => Ok(()),
            CompressionCodec::UNCOMPRESSED => read_page(packed, out),
            CompressionCodec::GZIP => read_page(Codec::Gzip.decoder(packed)?, out),
            CompressionCodec::BROTLI => read_page(brotli_decompressor::Decompressor::new(packed, 1 << 15), out),
            CompressionCodec::ZSTD => self.unzstd(packed, plain_size, out),
            CompressionCodec::LZ4_RAW => unlz4(packed, out),
            // Writers have meant both Hadoop's blocks and a bare one by this name.
            CompressionCodec::LZ4 => unlz4_blocks(packed, out).or_else(|_| {
                out.truncate(levels.len());
                unlz4(packed, out)
            }),
            other => {
                Err(Fault::Unsupported(format!("{other} compression is not read; write the file with snappy or zstd")))
            }
        }
    }

    fn unzstd(&mut self, packed: &[u8], plain_size: u64, out: &mut Vec<u8>) -> Decoded<()> {
        // In one call is quickest, but that needs room for the whole page. A frame need not say how much.
        let stated = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
        let start = out.len();
        out.reserve(stated.filter(|&size| size <= plain_size.min(LONGEST_PAGE as u64)).unwrap_or(0) as usize);
        let mut rest = io::Cursor::new(&mut *out);
        rest.set_position(start as u64);
        if self.zstd.get_or_insert_default().decompress_to_buffer(packed, &mut rest).is_ok() {
            return Ok(());
        }
        out.truncate(start);
        read_page(Codec::Zstd.decoder(packed)?, out)
    }
}

fn read_page(plain: impl Read, out: &mut Vec<u8>) -> Decoded<()> {
    plain.take(LONGEST_PAGE as u64).read_to_end(out)?;
    Ok(())
}

/// A bare block does not say how long it is, so the room grows until it is enough.
fn unlz4(packed: &[u8], out: &mut Vec<u8>) -> Decoded<()> {
    let start = out.len();
    let mut room = packed.len() * 4;
    loop {
        out.resize(start + room, 0);
        match lz4_flex::block::decompress_into(packed, &mut out[start..]) {
            Ok(size) => {
                out.truncate(start + size);
                return Ok(());
            }
            Err(DecompressError::OutputTooSmall { .. }) if room < LONGEST_PAGE => room = LONGEST_PAGE.min(room * 4),
            Err(error) => return Err(damaged(error)),
        }
    }
}

fn unlz4_blocks(packed: &[u8], out: &mut Vec<u8>) -> Decoded<()> {
    read_page(Codec::Lz4.decoder(packed)?, out)
}

/// The crate's view of a file that threads share, and which therefore has no position.
struct Window {
    file: Arc<File>,
    length: u64,
    buffer: Arc<Mutex<Bytes>>,
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Window {
    type T = BufReader<ReadFrom>;

    fn get_read(&self, offset: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(256, ReadFrom { file: self.file.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> parquet::errors::Result<Bytes> {
        // This takes back the memory of the page before, which has been dropped.
        let mut last = lock(&self.buffer);
        let mut page = Vec::from(std::mem::take(&mut *last));
        page.resize(length, 0);
        self.file.read_exact_at(&mut page, offset)?;
        *last = page.into();
        Ok(last.clone())
    }
}

struct ReadFrom {
    file: Arc<File>,
    offset: u64,
}

impl Read for ReadFrom {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}
