//! A step that repeats one class of bytes or of characters.

use std::ops::Range;

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};
use regex_syntax::utf8::Utf8Sequences;

use super::GaveUp;
use crate::os::simd::{ByteSet, Padded};

/// Longer than any line, and safe to add to a place in one.
pub const UNBOUNDED: usize = usize::MAX / 2;

/// The bytes that go on with a character in UTF-8.
pub fn continuations() -> ByteSet {
    (0x80..0xc0).collect()
}

#[derive(Clone, Debug)]
pub struct Run {
    /// The bytes that a member can start with.
    pub starts: ByteSet,
    /// The bytes that are not sure to belong to a member.
    stops: ByteSet,
    /// The class, if it has characters of several bytes.
    pub wide: Option<ClassUnicode>,
    pub least: usize,
    pub most: usize,
    pub greed: Greed,
    /// What the next steps can start with.
    pub next: ByteSet,
}

/// Which length a run tries first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greed {
    Most,
    Least,
    /// The longest, as no other can do.
    All,
}

fn first_bytes(class: &ClassUnicode) -> ByteSet {
    let sequences = class.iter().flat_map(|range| Utf8Sequences::new(range.start(), range.end()));
    sequences.map(|sequence| sequence.as_slice()[0]).flat_map(|first| first.start..=first.end).collect()
}

impl Run {
    /// `None` unless `hir` is a class or a single byte.
    pub fn new(hir: &Hir, least: usize, most: usize, greed: Greed) -> Option<Self> {
        let (starts, wide) = match hir.kind() {
            HirKind::Literal(literal) if let [byte] = *literal.0 => (ByteSet::from_iter([byte]), None),
            HirKind::Class(Class::Bytes(class)) => (class.iter().flat_map(|it| it.start()..=it.end()).collect(), None),
            HirKind::Class(Class::Unicode(class)) => (first_bytes(class), (!class.is_ascii()).then(|| class.clone())),
            _ => return None,
        };
        let mut run = Self { starts, stops: starts.complement(), wide, least, most, greed, next: ByteSet::ALL };
        if let Some(mut others) = run.wide.clone() {
            others.negate();
            run.stops =
                first_bytes(&others) | if run.is_counted() { (0x80..=0xff).collect() } else { ByteSet::default() };
        }
        Some(run)
    }

    /// Whether its bytes would have to be counted as characters.
    fn is_counted(&self) -> bool {
        self.least > 1 || self.most < UNBOUNDED
    }

    /// How far the run goes from `start`, or at least to a character that its first byte leaves in doubt.
    #[inline(always)]
    pub fn sure_end(&self, line: Padded, start: usize) -> usize {
        line.first_of(&self.stops, start..line.end().min(start + self.most))
    }

    #[inline(always)]
    pub fn may_go_on(&self, line: Padded, sure_end: usize) -> bool {
        self.wide.is_some() && !line.load::<1>(sure_end)[0].is_ascii()
    }

    /// Every place at which the run could end, given where it starts and its [`sure_end`](Self::sure_end).
    #[inline(always)]
    pub fn ends(&self, line: Padded, start: usize, mut end: usize) -> Result<Range<usize>, GaveUp> {
        while end < line.end().min(start + self.most)
            && self.may_go_on(line, end)
            && let (Some(character), length) = bstr::decode_utf8(line.load::<4>(end))
            && self.has_wide(character)
        {
            if self.is_counted() {
                return Err(GaveUp);
            }
            end = self.sure_end(line, end + length);
        }
        Ok(start + self.least..end + 1)
    }

    fn has_wide(&self, character: char) -> bool {
        let ranges = self.wide.as_ref().map_or(&[][..], ClassUnicode::ranges);
        ranges.get(ranges.partition_point(|range| range.end() < character)).is_some_and(|it| it.start() <= character)
    }

    /// Takes the next of the `ends` at which the following steps could fit.
    #[inline(always)]
    pub fn next_end(&self, line: Padded, ends: &mut Range<usize>) -> Option<usize> {
        if Range::is_empty(ends) {
            return None;
        }
        // The end of the line has no byte to tell by, and so is always tried.
        if self.greed == Greed::Least {
            ends.start = line.first_of(&self.next, ends.start..ends.end.min(line.end()));
            return ends.next();
        }
        if ends.end <= line.end() {
            ends.end = line.last_of(&self.next, ends.clone())? + 1;
        }
        ends.next_back()
    }
}
