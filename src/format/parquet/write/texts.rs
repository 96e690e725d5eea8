//! Encodes the chunk of a column of texts. The crate's writer would take a reference count for each.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::format::parquet::hybrid::write_run;
use crate::os::simd::{append, first_16};
use crate::record::key_table::KeyTable;

/// A page of plain values ends once it has this many bytes, which are compressed while they are in the cache.
const PAGE_BYTES: usize = 56 << 10;
/// A dictionary of this many texts is given up, unless most values have been repeats.
const TRIAL_TEXTS: usize = 4096;
/// Longer texts are no bounds, as they would swell the footer.
const LONGEST_BOUND: usize = 64;

#[derive(Default)]
pub struct TextChunk {
    /// The texts of the coded page, which is the first.
    dictionary: KeyTable,
    is_plain: bool,
    /// The open page has, for each row, 1 if it has a value; and either codes or plain values.
    levels: Vec<u32>,
    codes: Vec<u32>,
    values: Vec<u8>,
    pages: Vec<CompressedPage>,
    rows: usize,
    nulls: usize,
    /// The least text and the greatest.
    bounds: Option<[Vec<u8>; 2]>,
}

impl TextChunk {
    /// Adds a row for each of `cells`. Those that are not empty have the `texts`.
    pub fn write(&mut self, cells: &[&[u8]], texts: &[&[u8]]) -> Result<()> {
        self.levels.extend(cells.iter().map(|cell| u32::from(!cell.is_empty())));
        self.rows += cells.len();
        self.nulls += cells.len() - texts.len();
        if self.is_plain {
            self.add_values(texts);
            return if self.values.len() >= PAGE_BYTES { self.end_page() } else { Ok(()) };
        }
        let start = self.codes.len();
        self.codes.resize(start + texts.len(), 0);
        self.dictionary.number(texts, &mut self.codes[start..]);
        let distinct = self.dictionary.len();
        let is_useless = distinct >= TRIAL_TEXTS && distinct > self.codes.len() / 4 * 3 || self.dictionary.is_full();
        if is_useless { self.end_dictionary() } else { Ok(()) }
    }

    fn add_values(&mut self, texts: &[&[u8]]) {
        let Some(first) = texts.first() else { return };
        let bounds = self.bounds.get_or_insert_with(|| [first.to_vec(), first.to_vec()]);
        let [mut least, mut greatest] = [&bounds[0][..], &bounds[1][..]];
        let head = |text: &[u8]| u128::from_be_bytes(first_16(text));
        let mut heads = [least, greatest].map(head);
        for &text in texts {
            self.values.extend((text.len() as u32).to_le_bytes());
            append(&mut self.values, text);
            if head(text) <= heads[0] || head(text) >= heads[1] {
                (least, greatest) = (least.min(text), greatest.max(text));
                heads = [least, greatest].map(head);
            }
        }
        *bounds = [least.to_vec(), greatest.to_vec()];
    }

    fn end_dictionary(&mut self) -> Result<()> {
        let dictionary = std::mem::take(&mut self.dictionary);
        if !dictionary.is_empty() {
            self.add_values(&(0..dictionary.len()).map(|code| dictionary.key(code)).collect::<Vec<_>>());
            let (num_values, encoding) = (dictionary.len() as u32, Encoding::PLAIN);
            let page = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false };
            self.pages.push(compressed(&self.values, page)?);
            let width = (dictionary.len() - 1).bit_width().max(1);
            self.values = vec![width as u8];
            write_run(&self.codes, width, &mut self.values);
            self.end_page()?;
        }
        self.is_plain = true;
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let mut levels = Vec::new();
        write_run(&self.levels, 1, &mut levels);
        let page = |buf| Page::DataPage {
            buf,
            num_values: self.levels.len() as u32,
            encoding: if self.is_plain { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let page = compressed(&[&(levels.len() as u32).to_le_bytes(), &levels[..], &self.values].concat(), page)?;
        self.pages.push(page);
        self.levels.clear();
        self.values.clear();
        Ok(())
    }

    /// The pages, with what the footer needs to know of them.
    pub fn close(mut self, column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_dictionary()?;
        if !self.levels.is_empty() {
            self.end_page()?;
        }
        let mut encodings: Vec<_> = self.pages.iter().map(CompressedPage::encoding).collect();
        encodings.push(Encoding::RLE);
        let has_dictionary = encodings.contains(&Encoding::RLE_DICTIONARY);
        let room = self.pages.iter().map(|page| page.compressed_size() + 64).sum();
        let mut chunk = TrackedWrite::new(Vec::with_capacity(room));
        let mut writer = SerializedPageWriter::new(&mut chunk);
        let written: Vec<_> = self.pages.into_iter().map(|page| writer.write_page(page)).collect::<Result<_>>()?;
        let chunk = chunk.into_inner()?;

        let bounds = self.bounds.filter(|bounds| bounds.iter().all(|bound| bound.len() <= LONGEST_BOUND));
        let [least, greatest] = bounds.map_or([None, None], |bounds| bounds.map(|bound| Some(bound.into())));
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(written.iter().map(|page| page.uncompressed_size as i64).sum())
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(written.get(usize::from(has_dictionary)).map_or(0, |page| page.offset as i64))
            .set_statistics(Statistics::byte_array(least, greatest, None, Some(self.nulls as u64), false))
            .build()?;
        let (bytes_written, rows_written) = (chunk.len() as u64, self.rows as u64);
        let closed = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((chunk.into(), closed))
    }
}

fn compressed(bytes: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<CompressedPage> {
    let packed = snap::raw::Encoder::new().compress_vec(bytes).map_err(|error| ParquetError::External(error.into()))?;
    Ok(CompressedPage::new(page(Bytes::copy_from_slice(&packed)), bytes.len()))
}
