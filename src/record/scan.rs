//! Finds separators a block at a time, as a bitmask whose bits are then popped.

use crate::os::simd;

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
fn mask_of_tail<const N: usize>(tail: &[u8], wanted: [u8; N]) -> u64 {
    let mut chunk = [0; 64];
    chunk[..tail.len()].copy_from_slice(tail);
    simd::matches(&chunk, wanted) & ((1 << tail.len()) - 1)
}

/// What ends a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineEnd {
    /// LF, CRLF or a lone CR on input, as in Hadoop; LF on output.
    #[default]
    Newline,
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
            Self::Newline => *b"\n\r",
            Self::Nul => [0, 0],
        }
    }

    /// The lines of `text`, without their ends. The last one needs none.
    #[inline]
    pub fn lines(self, text: &[u8]) -> Lines<'_> {
        Lines { text, ends: Marks::new(text, self.bytes()), start: 0 }
    }
}

/// Given a line end at `end`, where the next line starts. Consumes the LF of a CRLF from `marks`.
#[inline(always)]
pub fn after_line_end<const N: usize>(text: &[u8], end: usize, marks: &mut Marks<N>) -> usize {
    if text[end] == b'\r' && text.get(end + 1) == Some(&b'\n') {
        marks.next();
        return end + 2;
    }
    end + 1
}

pub struct Lines<'a> {
    text: &'a [u8],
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
            return Some(&self.text[start..]).filter(|rest| !rest.is_empty());
        };
        self.start = after_line_end(self.text, end, &mut self.ends);
        Some(&self.text[start..end])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lines_end_as_in_hadoop(text in "[ab\r\n\0]{0,200}") {
            let unified = text.replace("\r\n", "\n").replace('\r', "\n");
            let expected: Vec<_> = unified.split_terminator('\n').map(str::as_bytes).collect();
            prop_assert_eq!(LineEnd::Newline.lines(text.as_bytes()).collect::<Vec<_>>(), expected);
            let expected: Vec<_> = text.split_terminator('\0').map(str::as_bytes).collect();
            prop_assert_eq!(LineEnd::Nul.lines(text.as_bytes()).collect::<Vec<_>>(), expected);
        }
    }
}
