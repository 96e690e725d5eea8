//! Finds separators a block at a time, as a bitmask whose bits are then popped.

use crate::os::simd::{self, Vectors};

/// The positions in a text of any of `N` bytes, in order.
pub struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    /// The marks not yet returned among the 64 bytes from `base`.
    mask: u64,
    base: usize,
}

impl<'a, const N: usize> Marks<'a, N> {
    #[inline]
    pub fn new(text: &'a [u8], wanted: [u8; N]) -> Self {
        Self { text, wanted, mask: mask_at(text, 0, wanted), base: 0 }
    }

    /// Goes on from `position`, which is at most the text's length.
    #[inline]
    pub fn skip_to(&mut self, position: usize) {
        (self.base, self.mask) = (position, mask_at(self.text, position, self.wanted));
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            if self.base + 64 >= self.text.len() {
                return None;
            }
            self.base += 64;
            self.mask = mask_at(self.text, self.base, self.wanted);
        }
        let position = self.base + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(position)
    }
}

/// A mask with bit `i` set where `text[start + i]` exists and is one of `wanted`.
#[inline(always)]
pub fn mask_at<const N: usize>(text: &[u8], start: usize, wanted: [u8; N]) -> u64 {
    let rest = &text[start..];
    match rest.first_chunk() {
        Some(chunk) => simd::matches(chunk, wanted),
        None => mask_of_tail(rest, wanted),
    }
}

#[cold]
pub fn mask_of_tail<const N: usize>(tail: &[u8], wanted: [u8; N]) -> u64 {
    leading_matches(tail, wanted)
}

/// A mask with bit `i` set where `bytes[i]` is one of `wanted`, for the first 64 bytes.
#[inline(always)]
pub fn leading_matches<const N: usize>(bytes: &[u8], wanted: [u8; N]) -> u64 {
    if let Some(chunk) = bytes.first_chunk() {
        return simd::matches(chunk, wanted);
    }
    // Lanes overlap at the end, so that keys of uneven length take the same branches.
    let lane = |start: usize| {
        let start = start.min(bytes.len().saturating_sub(16));
        let mut chunk = [0; 64];
        chunk[..16].copy_from_slice(&simd::first_16(&bytes[start..]));
        (simd::matches(&chunk, wanted) & 0xffff) << start
    };
    let far = if bytes.len() > 32 { lane(32) | lane(48) } else { 0 };
    (lane(0) | lane(16) | far) & ((1 << bytes.len()) - 1)
}

/// The most bytes that [`list`] takes.
pub const WINDOW: usize = 4 << 10;

/// Lists the positions of `wanted` bytes in `window`. Returns their number, and which of the `others` are there.
#[inline(always)]
pub fn list<const N: usize>(
    vectors: Vectors,
    window: &[u8],
    wanted: [u8; N],
    others: [u8; 2],
    positions: &mut [u16; WINDOW + 64],
) -> (usize, [bool; 2]) {
    let (chunks, tail) = window.as_chunks();
    let (mut count, mut seen) = (0, [0; 2]);
    for index in 0..window.len().div_ceil(64) {
        // The processor's own look ahead ends with each page.
        simd::prefetch(window.as_ptr().wrapping_add(WINDOW + 64 * index));
        let [mask, first, second] = match chunks.get(index) {
            Some(it) => {
                [vectors.matches(it, wanted), vectors.matches(it, [others[0]]), vectors.matches(it, [others[1]])]
            }
            None => [mask_of_tail(tail, wanted), mask_of_tail(tail, [others[0]]), mask_of_tail(tail, [others[1]])],
        };
        seen = [seen[0] | first, seen[1] | second];
        let Some(room) = positions[count..].first_chunk_mut() else { unreachable!("there is room for each byte") };
        count += self::positions::<4>(vectors, mask, 64 * index as u16, room);
    }
    (count, seen.map(|mask| mask != 0))
}

/// The same as [`Vectors::positions`], but quicker for masks that mostly have no more than `FEW` bits.
#[inline(always)]
pub fn positions<const FEW: usize>(vectors: Vectors, mut mask: u64, base: u16, out: &mut [u16; 64]) -> usize {
    let count = mask.count_ones() as usize;
    if count > FEW {
        return vectors.positions(mask, base, out);
    }
    for position in &mut out[..FEW] {
        (*position, mask) = (base + mask.trailing_zeros() as u16, mask & mask.wrapping_sub(1));
    }
    count
}

/// How often `byte` occurs in `text`.
pub fn count(byte: u8, text: &[u8]) -> usize {
    let (chunks, tail) = text.as_chunks();
    let in_chunks = simd::widest(
        #[inline(always)]
        |vectors| {
            let mut count = 0;
            for chunk in chunks {
                count += vectors.matches(chunk, [byte]).count_ones() as usize;
            }
            count
        },
    );
    in_chunks + tail.iter().filter(|&&other| other == byte).count()
}

/// What ends a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineEnd {
    /// LF. The CRs just before it belong to the line end, and any other CR is data.
    #[default]
    Newline,
    /// LF, CRLF or a lone CR, as Hadoop reads files and the output of programs. LF is written.
    Hadoop,
    Nul,
}

impl LineEnd {
    /// The byte that is written.
    pub fn byte(self) -> u8 {
        self.bytes()[0]
    }

    /// The bytes that are looked for.
    pub fn bytes(self) -> [u8; 2] {
        match self {
            Self::Newline => *b"\n\n",
            Self::Hadoop => *b"\n\r",
            Self::Nul => [0, 0],
        }
    }

    /// Drops the CRs that end a line. Python's csv module, for one, writes two of them on Windows.
    #[inline(always)]
    pub fn trim(self, mut line: &[u8]) -> &[u8] {
        while let [rest @ .., b'\r'] = line
            && self == Self::Newline
        {
            line = rest;
        }
        line
    }

    /// The lines of `text`, without their ends. The last one needs none.
    #[inline]
    pub fn lines(self, text: &[u8]) -> Lines<'_> {
        Lines { text, line_end: self, ends: Marks::new(text, self.bytes()), start: 0 }
    }
}

/// Whether `text` has a CR that no LF follows.
pub fn has_lone_cr(text: &[u8]) -> bool {
    let Some(first) = memchr::memchr(b'\r', text) else { return false };
    (first..text.len()).step_by(64).any(|base| mask_at(text, base, *b"\r") & !mask_at(text, base + 1, *b"\n") != 0)
}

pub struct Lines<'a> {
    text: &'a [u8],
    line_end: LineEnd,
    ends: Marks<'a, 2>,
    start: usize,
}

impl Lines<'_> {
    /// The offset at which the next line starts.
    pub fn position(&self) -> usize {
        self.start
    }

    /// Goes on with the line that starts at `position`.
    pub fn skip_to(&mut self, position: usize) {
        self.start = position;
        self.ends.skip_to(position);
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.start;
        let Some(end) = self.ends.next() else {
            self.start = self.text.len();
            return Some(&self.text[start..]).filter(|rest| !rest.is_empty()).map(|line| self.line_end.trim(line));
        };
        self.start = end + 1;
        if self.line_end == LineEnd::Hadoop && self.text[end..].starts_with(b"\r\n") {
            self.ends.next();
            self.start += 1;
        }
        Some(self.line_end.trim(&self.text[start..end]))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lines_end_by_each_rule(text in "[ab\r\n\0]{0,200}") {
            let unified = text.replace("\r\n", "\n").replace('\r', "\n");
            let expected: Vec<_> = unified.split_terminator('\n').map(str::as_bytes).collect();
            prop_assert_eq!(LineEnd::Hadoop.lines(text.as_bytes()).collect::<Vec<_>>(), expected);
            let expected: Vec<_> = text.split_terminator('\n').map(|line| line.trim_end_matches('\r').as_bytes()).collect();
            prop_assert_eq!(LineEnd::Newline.lines(text.as_bytes()).collect::<Vec<_>>(), expected);
            prop_assert_eq!(has_lone_cr(text.as_bytes()), text.replace("\r\n", "").contains('\r'));
            let expected: Vec<_> = text.split_terminator('\0').map(str::as_bytes).collect();
            prop_assert_eq!(LineEnd::Nul.lines(text.as_bytes()).collect::<Vec<_>>(), expected);
        }
    }
}
