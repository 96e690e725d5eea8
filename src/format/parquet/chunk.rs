//! A position in the levels and values of one leaf in one row group.
//!
//! Each entry has a repetition level, a definition level and, if that is the greatest, a value.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;

use super::fault::{Decoded, Fault, cut_short, damaged};
use super::file::ParquetFile;
use super::hybrid::{Hybrid, PADDING};
use super::pages::Pages;
use super::rare;
use super::schema::Leaf;
use crate::os::simd::{are_below, prefetch};

pub struct Chunk {
    pub leaf: Leaf,
    /// The definition level of an entry that has a value.
    pub defined: u32,
    pub dictionary: StoredDictionary,
    pages: Pages,
    /// The current data page, padded.
    page: Vec<u8>,
    left_in_page: usize,
    /// The entries of the later pages.
    left_after_page: usize,
    repetitions: Hybrid,
    definitions: Hybrid,
    values: Values,
    codes: Vec<u32>,
    gathered: Vec<u8>,
}

enum Values {
    /// Those that are left, in the page.
    Plain(Range<usize>),
    Coded(Hybrid),
}

/// The values of a dictionary page.
#[derive(Default)]
pub struct StoredDictionary {
    bytes: Vec<u8>,
    entries: Vec<Range<u32>>,
}

impl StoredDictionary {
    pub fn values(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.entries.len()).map(|code| self.value(code))
    }

    #[inline]
    fn value(&self, code: usize) -> &[u8] {
        let Range { start, end } = self.entries[code];
        &self.bytes[start as usize..end as usize]
    }

    fn index(&mut self, count: usize, width: Option<usize>) -> Decoded<()> {
        let mut rest = &self.bytes[..];
        self.entries.clear();
        for _ in 0..count {
            let length = take_plain(&mut rest, width)?.len();
            let end = self.bytes.len() - rest.len();
            self.entries.push((end - length) as u32..end as u32);
        }
        Ok(())
    }

    /// Makes `out` the values of `codes`, each of which has `width` bytes.
    fn gather(&self, codes: &[u32], width: usize, out: &mut Vec<u8>) {
        fn gather_of<const WIDTH: usize>(values: &[u8], codes: &[u32], out: &mut [u8]) {
            let values = values.as_chunks::<WIDTH>().0;
            out.as_chunks_mut().0.iter_mut().zip(codes).for_each(|(value, &code)| *value = values[code as usize]);
        }
        out.resize(codes.len() * width, 0);
        match width {
            4 => gather_of::<4>(&self.bytes, codes, out),
            8 => gather_of::<8>(&self.bytes, codes, out),
            _ => {
                out.chunks_mut(width).zip(codes).for_each(|(out, &code)| out.copy_from_slice(self.value(code as usize)))
            }
        }
    }
}

/// Takes one value in the plain encoding off `bytes`.
#[inline(always)]
fn take_plain<'a>(bytes: &mut &'a [u8], width: Option<usize>) -> Decoded<&'a [u8]> {
    let (length, rest) = match (width, bytes.split_first_chunk()) {
        (Some(width), _) => (width, *bytes),
        (None, Some((length, rest))) => (u32::from_le_bytes(*length) as usize, rest),
        (None, None) => return Err(cut_short()),
    };
    let (value, rest) = rest.split_at_checked(length).ok_or_else(cut_short)?;
    *bytes = rest;
    Ok(value)
}

impl Chunk {
    pub fn new(leaf: &Leaf) -> Self {
        Self {
            leaf: leaf.clone(),
            defined: leaf.descriptor.max_def_level() as u32,
            dictionary: StoredDictionary::default(),
            pages: Pages::default(),
            page: Vec::new(),
            left_in_page: 0,
            left_after_page: 0,
            repetitions: Hybrid::zeros(),
            definitions: Hybrid::zeros(),
            values: Values::Plain(0..0),
            codes: Vec::new(),
            gathered: Vec::new(),
        }
    }

    /// Goes to the start of a row group.
    pub fn open(&mut self, file: &ParquetFile, group: usize) -> Decoded<()> {
        let chunk = file.metadata.row_group(group).column(self.leaf.index);
        (self.left_in_page, self.left_after_page) = (0, chunk.num_values().max(0) as usize);
        self.dictionary.entries.clear();
        self.pages.open(file, chunk)
    }

    /// How many entries can be read at once, which is none only at the end.
    #[inline]
    pub fn available(&mut self) -> Decoded<usize> {
        while self.left_in_page == 0 && self.left_after_page > 0 {
            self.next_page()?;
        }
        Ok(self.left_in_page)
    }

    pub fn is_at_end(&self) -> bool {
        self.left_in_page == 0 && self.left_after_page == 0
    }

    /// Whether the current page has codes in place of values.
    pub fn is_coded(&self) -> bool {
        matches!(self.values, Values::Coded(_))
    }

    /// Passes over `count` entries of a leaf that is in no list. Whole pages are not even read.
    pub fn skip(&mut self, mut count: usize) -> Decoded<()> {
        while count > 0 {
            if self.left_in_page > 0 {
                let now = count.min(self.left_in_page);
                if now < self.left_in_page {
                    let values = self.definitions.count(&self.page, now, self.defined)?;
                    self.skip_values(values)?;
                }
                self.left_in_page -= now;
                count -= now;
            } else if let Some(skipped) = self.pages.skip_within(count)? {
                self.count_page(skipped)?;
                count -= skipped;
            } else {
                self.next_page()?;
            }
        }
        Ok(())
    }

    /// Takes `count` entries of a leaf that is in no list, and returns how many values they have.
    /// `levels` is set only if that is fewer.
    #[inline]
    pub fn read_definitions(&mut self, count: usize, levels: &mut Vec<u32>) -> Decoded<usize> {
        self.left_in_page -= count;
        if self.definitions.skip_run_of(&self.page, self.defined, count)? {
            return Ok(count);
        }
        levels.resize(count, 0);
        self.definitions.read(&self.page, levels)?;
        Ok(levels.iter().filter(|&&level| level == self.defined).count())
    }

    /// Takes as many entries as the slices have room for.
    pub fn read_levels(&mut self, repetitions: &mut [u32], definitions: &mut [u32]) -> Decoded<()> {
        self.left_in_page -= definitions.len();
        self.repetitions.read(&self.page, repetitions)?;
        self.definitions.read(&self.page, definitions)
    }

    /// The next `count` codes of a page that [has them](Self::is_coded). Each is in the dictionary.
    #[inline]
    pub fn read_codes(&mut self, count: usize) -> Decoded<&mut Vec<u32>> {
        self.codes.resize(count, 0);
        if let Values::Coded(codes) = &mut self.values {
            codes.read(&self.page, &mut self.codes)?;
        }
        if !are_below(&self.codes, self.dictionary.entries.len() as u32) {
            return Err(damaged("a value is not in its dictionary"));
        }
        Ok(&mut self.codes)
    }

    /// The next `count` values, side by side, of a leaf whose values have `width` bytes each.
    #[inline]
    pub fn read_fixed(&mut self, count: usize, width: usize) -> Decoded<&[u8]> {
        if let Values::Plain(rest) = &mut self.values {
            let values = self.page[rest.clone()].get(..count * width).ok_or_else(cut_short)?;
            rest.start += values.len();
            return Ok(values);
        }
        self.read_codes(count)?;
        self.dictionary.gather(&self.codes, width, &mut self.gathered);
        Ok(&self.gathered)
    }

    /// Fills `values` with the next ones, and returns bytes that all of them lie within.
    #[inline]
    pub fn read_values<'a>(&'a mut self, values: &mut [&'a [u8]]) -> Decoded<&'a [u8]> {
        let Values::Plain(rest) = &mut self.values else {
            self.read_codes(values.len())?;
            values.iter_mut().zip(&self.codes).for_each(|(value, &code)| *value = self.dictionary.value(code as usize));
            return Ok(&self.dictionary.bytes);
        };
        let (all, width) = (&self.page[rest.clone()], self.leaf.width);
        let mut bytes = all;
        for value in values {
            prefetch(bytes.as_ptr().wrapping_add(2048));
            *value = take_plain(&mut bytes, width)?;
        }
        rest.start = rest.end - bytes.len();
        Ok(&all[..all.len() - bytes.len()])
    }

    pub fn skip_values(&mut self, count: usize) -> Decoded<()> {
        match (&mut self.values, self.leaf.width) {
            (Values::Coded(codes), _) => codes.skip(&self.page, count),
            (Values::Plain(_), Some(width)) => self.read_fixed(count, width).map(drop),
            (Values::Plain(_), None) => (0..count).try_for_each(|_| self.read_values(&mut [b""]).map(drop)),
        }
    }

    fn count_page(&mut self, entries: usize) -> Decoded<()> {
        let left = self.left_after_page.checked_sub(entries);
        self.left_after_page = left.ok_or_else(|| damaged("a column has more values than the footer says"))?;
        Ok(())
    }

    fn next_page(&mut self) -> Decoded<()> {
        let page = self.pages.next()?.ok_or_else(too_few_values)?;
        let entries = page.num_values() as usize;
        if page.is_dictionary_page() {
            if !self.dictionary.entries.is_empty() {
                return Err(damaged("a column has two dictionaries"));
            }
            self.pages.decompress(&page, &mut self.dictionary.bytes)?;
            if self.leaf.descriptor.physical_type() == Physical::BOOLEAN {
                let bits = std::mem::take(&mut self.dictionary.bytes).into();
                rare::make_plain(&self.leaf, Encoding::PLAIN, bits, entries, &mut self.dictionary.bytes)?;
            }
            return self.dictionary.index(entries, self.leaf.width);
        }
        self.count_page(entries)?;
        self.pages.decompress(&page, &mut self.page)?;
        let mut rest = 0..self.page.len();
        self.page.extend([0; PADDING]);
        let [repetitions, definitions] = level_layouts(&page);
        self.repetitions = self.take_levels(&mut rest, repetitions, self.leaf.descriptor.max_rep_level() as u32)?;
        self.definitions = self.take_levels(&mut rest, definitions, self.defined)?;
        self.values = self.values_in(rest, page.encoding(), entries)?;
        self.left_in_page = entries;
        Ok(())
    }

    /// Takes levels of at most `greatest` off the `rest` of the page.
    fn take_levels(&self, rest: &mut Range<usize>, layout: LevelLayout, greatest: u32) -> Decoded<Hybrid> {
        let length = match layout {
            LevelLayout::OfLength(length) => Some(length),
            _ if greatest == 0 => Some(0),
            LevelLayout::AfterLength => None,
            LevelLayout::Obsolete => {
                let problem =
                    "its nulls are in the obsolete encoding BIT_PACKED; write the file again with a newer tool";
                return Err(Fault::Unsupported(problem.to_owned()));
            }
        };
        let mut bytes = &self.page[rest.clone()];
        let length = take_plain(&mut bytes, length)?.len();
        rest.start = rest.end - bytes.len();
        Hybrid::new(rest.start - length..rest.start, (u32::BITS - greatest.leading_zeros()) as usize)
    }

    fn values_in(&mut self, bytes: Range<usize>, encoding: Encoding, entries: usize) -> Decoded<Values> {
        Ok(match encoding {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY if bytes.is_empty() => Values::Plain(bytes),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                Values::Coded(Hybrid::new(bytes.start + 1..bytes.end, self.page[bytes.start].into())?)
            }
            Encoding::PLAIN if self.leaf.descriptor.physical_type() != Physical::BOOLEAN => Values::Plain(bytes),
            _ => {
                let count = self.definitions.clone().count(&self.page, entries, self.defined)?;
                let (encoded, start) = (Bytes::copy_from_slice(&self.page[bytes]), self.page.len());
                rare::make_plain(&self.leaf, encoding, encoded, count, &mut self.page)?;
                Values::Plain(start..self.page.len())
            }
        })
    }
}

pub fn too_few_values() -> Fault {
    damaged("a column has fewer values than the footer says")
}

#[derive(Clone, Copy)]
enum LevelLayout {
    OfLength(usize),
    AfterLength,
    Obsolete,
}

/// How a data page stores its repetition levels and its definition levels.
fn level_layouts(page: &Page) -> [LevelLayout; 2] {
    match *page {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => [rep_level_encoding, def_level_encoding]
            .map(|encoding| if encoding == Encoding::RLE { LevelLayout::AfterLength } else { LevelLayout::Obsolete }),
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            [rep_levels_byte_len, def_levels_byte_len].map(|length| LevelLayout::OfLength(length as usize))
        }
        Page::DictionaryPage { .. } => [LevelLayout::OfLength(0); 2],
    }
}
