//! Turns the values of a page in any of the rarer encodings into plain ones, by way of the crate's readers.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::fault::{Decoded, cut_short, damaged, guarded};
use super::hybrid::varint;
use super::schema::Leaf;

/// Appends the `count` values of `encoded` in the plain encoding, but with a byte for each boolean.
pub fn make_plain(leaf: &Leaf, encoding: Encoding, encoded: Bytes, count: usize, out: &mut Vec<u8>) -> Decoded<()> {
    if count == 0 {
        return Ok(());
    }
    match encoding {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => drop(after_deltas(&encoded, count)?),
        Encoding::DELTA_BYTE_ARRAY => drop(after_deltas(after_deltas(&encoded, count)?, count)?),
        _ => {}
    }
    let page = Page::DataPage {
        buf: encoded,
        num_values: count as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let without_levels = ColumnDescriptor::new(leaf.descriptor.self_type_ptr(), 0, 0, leaf.descriptor.path().clone());
    guarded(|| match get_column_reader(Arc::new(without_levels), Box::new(OnePage(Some(page)))) {
        ColumnReader::BoolColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::Int32ColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::Int64ColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::Int96ColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::FloatColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::DoubleColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::ByteArrayColumnReader(reader) => copy(reader, count, leaf.width, out),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => copy(reader, count, leaf.width, out),
    })
}

fn copy<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    mut count: usize,
    width: Option<usize>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut values = Vec::new();
    while count > 0 {
        values.clear();
        reader.read_records(count.min(1024), None, None, &mut values)?;
        if values.is_empty() {
            return Err(ParquetError::EOF("a page has too few values".to_owned()));
        }
        count -= values.len();
        for value in values.iter().map(AsBytes::as_bytes) {
            if width.is_none() {
                out.extend((value.len() as u32).to_le_bytes());
            }
            out.extend_from_slice(value);
        }
    }
    Ok(())
}

/// What follows a list of `count` lengths in the delta encoding. The crate would allocate as many as its header says.
fn after_deltas(mut bytes: &[u8], count: usize) -> Decoded<&[u8]> {
    let (block, parts, stated) = (varint(&mut bytes)?, varint(&mut bytes)?, varint(&mut bytes)?);
    let per_part = block.checked_div(parts).filter(|&per_part| per_part > 0 && stated == count);
    let per_part = per_part.ok_or_else(|| damaged("a page has the wrong number of lengths"))?;
    varint(&mut bytes)?;
    let mut left = count - 1;
    while left > 0 {
        varint(&mut bytes)?;
        let widths = bytes.split_off(..parts).ok_or_else(cut_short)?;
        for &width in widths.iter().take(left.div_ceil(per_part)) {
            bytes = bytes.get(per_part.saturating_mul(width.into()) / 8..).unwrap_or_default();
        }
        left = left.saturating_sub(block);
    }
    Ok(bytes)
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
