//! Finds every field of many rows at once, where they all have the same width and their quotes are in order.
//!
//! Nearly all of a table is like that. [`Rows`](super::rows::Rows) reads whatever is not.

use std::cell::Cell;
use std::iter::zip;

use crate::os::simd::{Vectors, widest};
use crate::record::scan::positions;

/// The most bytes in one grid, whose positions then fit in 16 bits.
pub const WINDOW: usize = 60 << 10;

thread_local! {
    /// Clearing a new list for each text would take as long as reading a column.
    static SPARE_STARTS: Cell<Vec<u16>> = const { Cell::new(Vec::new()) };
}

/// The whole rows at the start of a window.
pub struct Grid<'a> {
    separator: u8,
    quote: Option<u8>,
    window: &'a [u8],
    /// Where each field starts, row after row, and then where the next row would.
    starts: Vec<u16>,
    rows: usize,
    width: usize,
    seen: Seen,
}

/// What a scan has met.
#[derive(Clone, Copy, Default)]
struct Seen {
    borders: usize,
    line_ends: usize,
    quotes: bool,
    crs: bool,
    /// A doubled quote, or a line end or a tab in quotes, which need decoding or an escape.
    specials: bool,
    quoted_line_ends: bool,
    /// A tab where the separator is another byte.
    tabs: bool,
    /// A quote in the middle of a field, or a lone CR.
    faults: bool,
}

impl<'a> Grid<'a> {
    pub fn new(separator: u8, quote: Option<u8>) -> Self {
        Self { separator, quote, window: b"", starts: SPARE_STARTS.take(), rows: 0, width: 0, seen: Seen::default() }
    }

    /// Reads the first rows of `text`, and returns whether they make a grid.
    pub fn read(&mut self, text: &'a [u8]) -> bool {
        self.window = &text[..text.len().min(WINDOW)];
        // A column is read in steps of a row, so its last step may end a row further on.
        self.starts.resize(self.starts.len().max(2 * self.window.len() + 1), 0);
        let Self { separator, quote, window, .. } = *self;
        let starts = &mut self.starts[1..];
        self.seen = widest(
            #[inline(always)]
            |vectors| scan(vectors, window, separator, quote, starts),
        );
        self.rows = self.seen.line_ends;
        let starts = &self.starts[1..=self.seen.borders];
        let ends_line = |start: &u16| window[usize::from(*start) - 1] == b'\n';
        self.width = starts.iter().position(ends_line).map_or(0, |last| last + 1);
        // There are no other line ends than those found here, so every row has the same width.
        !self.seen.faults
            && self.rows > 0
            && self.rows * self.width <= starts.len()
            && starts
                .chunks_exact(self.width)
                .take(self.rows)
                .fold(true, |all, row| all & ends_line(&row[self.width - 1]))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn has_a_line_for_each_row(&self) -> bool {
        !self.seen.quoted_line_ends
    }

    /// Where in the text a row starts. `row` may be one past the last.
    pub fn start(&self, row: usize) -> usize {
        self.starts[row * self.width].into()
    }

    /// A row as it came, without its line end.
    pub fn line(&self, row: usize) -> &'a [u8] {
        let line = &self.window[self.start(row)..self.start(row + 1) - 1];
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    /// One field of each row, as it stands between its separators.
    #[inline(always)]
    pub fn raw_column(&self, column: usize) -> impl Iterator<Item = &'a [u8]> {
        let Self { window, width, rows, .. } = *self;
        let [own, next] = [column, column + 1].map(|first| self.starts[first..][..rows * width].chunks_exact(width));
        zip(own, next).map(move |(own, next)| &window[own[0].into()..usize::from(next[0]) - 1])
    }

    /// One field of each row. A quoted one lacks its outer quotes.
    pub fn column(&self, column: usize) -> Column<'a> {
        let mut cells: Vec<_> = self.raw_column(column).collect();
        if self.seen.crs && column + 1 == self.width {
            for cell in &mut cells {
                *cell = &cell[..cell.len() - usize::from(cell.last() == Some(&b'\r'))];
            }
        }
        let quote = self.quote.filter(|_| self.seen.quotes);
        let quote = quote.filter(|quote| cells.iter().any(|cell| cell.first() == Some(quote)));
        if let Some(quote) = &quote {
            for cell in &mut cells {
                let quotes = usize::from(cell.first() == Some(quote));
                *cell = &cell[quotes..cell.len() - quotes];
            }
        }
        Column { cells, may_have_specials: self.seen.tabs || self.seen.specials && quote.is_some() }
    }
}

impl Drop for Grid<'_> {
    fn drop(&mut self) {
        SPARE_STARTS.set(std::mem::take(&mut self.starts));
    }
}

pub struct Column<'a> {
    pub cells: Vec<&'a [u8]>,
    /// Whether a cell may hold a quote, a line end or a tab.
    pub may_have_specials: bool,
}

/// Lists the position after each separator and line end that stands outside quotes. It leaves out a last short chunk.
#[inline(always)]
fn scan(vectors: Vectors, window: &[u8], separator: u8, quote: Option<u8>, starts: &mut [u16]) -> Seen {
    let mut seen = Seen::default();
    let (mut faults, mut specials, mut all_quotes) = (0, 0, 0);
    // Of each mask, the last chunk's top bit is carried over.
    let (mut after_border, mut after_closing, mut after_cr, mut still_inside) = (1, 0, 0, 0u64);
    for (index, chunk) in window.as_chunks().0.iter().enumerate() {
        let mut line_ends = vectors.matches(chunk, *b"\n");
        let mut borders = line_ends | vectors.matches(chunk, [separator]);
        let others = vectors.matches(chunk, [b'\r', b'\t', quote.unwrap_or(b'\r')]) & !borders;
        if others | after_closing | after_cr | still_inside != 0 {
            let quotes = if let Some(quote) = quote { vectors.matches(chunk, [quote]) } else { 0 };
            let mut crs = 0;
            if others & !quotes | after_cr != 0 {
                crs = vectors.matches(chunk, *b"\r");
                faults |= (crs << 1 | after_cr) & !line_ends;
                after_cr = crs >> 63;
                seen.crs |= crs != 0;
                seen.tabs |= others & !quotes & !crs != 0;
            }
            let inside = vectors.prefix_xor(quotes) ^ still_inside.wrapping_neg();
            let (opening, closing) = (quotes & inside, quotes & !inside);
            let follows_closing = closing << 1 | after_closing;
            specials |= opening & follows_closing;
            if (if separator == b'\t' { borders } else { line_ends }) & inside != 0 {
                seen.quoted_line_ends |= line_ends & inside != 0;
                specials = 1;
            }
            borders &= !inside;
            line_ends &= !inside;
            faults |= opening & !(borders << 1 | after_border | follows_closing);
            faults |= follows_closing & !(borders | quotes | crs);
            after_closing = closing >> 63;
            still_inside = inside >> 63;
            all_quotes |= quotes;
        }
        after_border = borders >> 63;
        seen.line_ends += line_ends.count_ones() as usize;
        let Some(room) = starts[seen.borders..].first_chunk_mut() else { unreachable!("there is room for each byte") };
        seen.borders += positions::<8>(vectors, borders, 64 * index as u16 + 1, room);
    }
    Seen { faults: faults != 0, specials: specials != 0, quotes: all_quotes != 0, ..seen }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::super::rows::{Quoting, Rows};
    use super::super::{Dialect, Syntax};
    use super::*;
    use crate::record::scan::LineEnd;

    const SOUND: &str = "[ab\t]{0,5}|c{50,70}|\"([a,\n]|\"\"|\r\n){0,9}\"";

    fn table(cell: &'static str) -> impl Strategy<Value = String> {
        let row = (prop::collection::vec(cell, 3), "\r?\n").prop_map(|(cells, end)| cells.join(",") + &end);
        prop::collection::vec(row, 1..20).prop_map(|rows| rows.concat() + &" ".repeat(64))
    }

    proptest! {
        #[test]
        fn a_sound_table_is_a_grid(text in table(SOUND)) {
            prop_assert!(Grid::new(b',', Some(b'"')).read(text.as_bytes()));
        }

        #[test]
        fn a_grid_has_the_fields_that_are_found_row_by_row(
            mut text in table(SOUND),
            damage in prop::collection::vec((0..2000usize, "[\",\r\na]"), 0..3),
        ) {
            damage.iter().for_each(|(at, byte)| text.insert_str(at % text.len(), byte));
            let mut grid = Grid::new(b',', Some(b'"'));
            if !grid.read(text.as_bytes()) {
                return Ok(());
            }
            let columns = (0..grid.width()).map(|column| grid.column(column)).collect_vec();
            let dialect = Dialect::Quoted { separator: b',', quote: b'"' };
            let syntax = Syntax { dialect, line_end: LineEnd::Newline, escape: None, comment: None, padded: false };
            let mut rows = Rows::new(text.as_bytes(), &syntax);
            for index in 0..grid.rows() {
                let mut fields = Vec::new();
                let row = rows.next::<true>(|_, field| fields.push(field)).unwrap();
                prop_assert_eq!(&fields, &columns.iter().map(|it| it.cells[index]).collect_vec());
                prop_assert_eq!((grid.start(index), grid.line(index)), (row.start, &text.as_bytes()[row.start..row.end]));
                prop_assert_eq!(Quoting { escaped: false, multiline: false, ..row.quoting }, Quoting::default());
                for (column, field) in columns.iter().zip(fields) {
                    prop_assert!(column.may_have_specials || !field.iter().any(|byte| b"\"\t\r\n".contains(byte)));
                }
            }
        }
    }
}
