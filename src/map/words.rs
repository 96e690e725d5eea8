//! The cutters whose rows have one field: `words` and `lines`.

use bstr::ByteSlice;

use super::emit::{Emitter, Fields};
use super::pattern::require_utf8;
use crate::error::{Error, Result};
use crate::os::simd::{append, widest};
use crate::record::scan::{LineEnd, mask_of_tail};

#[derive(Clone, Copy, Debug)]
pub struct Words {
    /// Take Unicode's words instead of all that lies between blanks.
    pub letters: bool,
    /// How many neighbours in a line make a row; at least one.
    pub ngrams: usize,
}

impl Words {
    pub(super) fn cut<'a>(self, bytes: &'a [u8], emitter: &mut Emitter<'a, '_>) -> Result<()> {
        if !self.letters || str::from_utf8(bytes).is_ok() {
            return self.cut_lines(bytes, emitter);
        }
        for line in emitter.pass.line_end().lines(bytes) {
            match require_utf8(line) {
                Err(problem) if has_foreign_letter(line) => {
                    emitter.reject(emitter.text.position_of(line), || problem)?
                }
                _ => self.cut_lines(line, emitter)?,
            }
        }
        Ok(())
    }

    fn cut_lines<'a>(self, bytes: &'a [u8], emitter: &mut Emitter<'a, '_>) -> Result<()> {
        let text = emitter.text;
        let line_end = emitter.pass.line_end();
        if self.ngrams > 1 {
            return self.cut_ngrams(bytes, emitter);
        }
        let mut runs = Runs::new(line_end);
        if let Some(mut tally) = emitter.tally() {
            if !self.letters {
                return runs.in_lists(bytes, |words| tally.send_these(words));
            }
            return self.each(&mut runs, bytes, |key| tally.push(key)).and_then(|()| tally.send());
        }
        self.each(&mut runs, bytes, |word| {
            emitter.raw_row = word;
            emitter.row(text.position_of(word), &[word], Fields::Plain)
        })
    }

    /// N-grams stay within a line, so that they do not depend on where a file is split.
    fn cut_ngrams(self, bytes: &[u8], emitter: &mut Emitter) -> Result<()> {
        let text = emitter.text;
        let line_end = emitter.pass.line_end();
        if emitter.selection.keeps_rows() {
            return Err(Error::Usage("an n-gram is no row of the input; choose a format with --to".into()));
        }
        // The line's words with a space after each, and where each of them starts there.
        let mut joined = Vec::new();
        let mut starts = Vec::new();
        let mut runs = Runs::new(line_end);
        for line in line_end.lines(bytes) {
            joined.clear();
            starts.clear();
            self.each(&mut runs, line, |word| {
                starts.push(joined.len());
                append(&mut joined, word);
                if let Some(first) = starts.len().checked_sub(self.ngrams) {
                    emitter.build(text.position_of(line), |_| &joined[starts[first]..], Fields::Plain)?;
                }
                joined.push(b' ');
                Ok(())
            })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn each<'a>(self, runs: &mut Runs<'a>, text: &'a [u8], mut each: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
        runs.in_lists(text, |runs| match self.letters {
            true => runs.iter().try_for_each(|run| each_unicode_word(run, &mut each)),
            false => runs.iter().copied().try_for_each(&mut each),
        })
    }
}

/// Whether a byte of `line` is not UTF-8, and is a letter in the usual encodings of one byte. It would cut a word in two.
fn has_foreign_letter(line: &[u8]) -> bool {
    <[u8]>::utf8_chunks(line).any(|chunk| matches!(chunk.invalid(), [0xc0..=0xfd, ..]))
}

/// Finds the runs of bytes between ASCII white space and line ends.
struct Runs<'a> {
    blanks: [u8; 7],
    /// Where in a window runs start and end, in turn.
    edges: Vec<u16>,
    list: Vec<&'a [u8]>,
}

impl<'a> Runs<'a> {
    /// The text of one list, whose slices then take a quarter of a usual first-level cache.
    const WINDOW: usize = 3 << 10;

    fn new(line_end: LineEnd) -> Self {
        let blanks = [b' ', b'\t', b'\n', b'\x0b', b'\x0c', b'\r', line_end.byte()];
        Self { blanks, edges: vec![0; Self::WINDOW + 64], list: Vec::new() }
    }

    /// Calls `take` with all runs of `text`, some hundreds at a time.
    #[inline(always)]
    fn in_lists(&mut self, text: &'a [u8], mut take: impl FnMut(&[&'a [u8]]) -> Result<()>) -> Result<()> {
        // The start of a run that the last window has ended in.
        let mut open = None;
        for (base, window) in (0..).step_by(Self::WINDOW).zip(text.chunks(Self::WINDOW)) {
            let count = self.find_edges(window, open.is_some());
            let mut edges = &self.edges[..count];
            self.list.clear();
            if let (Some(start), [end, later @ ..]) = (open, edges) {
                self.list.push(&text[start..base + usize::from(*end)]);
                (open, edges) = (None, later);
            }
            let (pairs, last) = edges.as_chunks();
            self.list.extend(pairs.iter().map(|&[start, end]| &window[start.into()..end.into()]));
            open = open.or(last.first().map(|&start| base + usize::from(start)));
            take(&self.list)?;
        }
        open.map_or(Ok(()), |start| take(&[&text[start..]]))
    }

    /// Returns how many `window` has. Its end is none.
    fn find_edges(&mut self, window: &[u8], starts_in_run: bool) -> usize {
        let (blanks, edges) = (self.blanks, &mut self.edges[..]);
        widest(
            #[inline(always)]
            move |vectors| {
                let (chunks, tail) = window.as_chunks();
                let (mut count, mut last_blank) = (0, u64::from(!starts_in_run));
                for index in 0..window.len().div_ceil(64) {
                    let (are_blank, in_window) = match chunks.get(index) {
                        Some(chunk) => (vectors.matches(chunk, blanks), u64::MAX),
                        None => (mask_of_tail(tail, blanks), (1 << tail.len()) - 1),
                    };
                    let changes = (are_blank ^ (are_blank << 1 | last_blank)) & in_window;
                    let Some(room) = edges[count..].first_chunk_mut() else {
                        unreachable!("there is room for each byte")
                    };
                    count += vectors.positions(changes, 64 * index as u16, room);
                    last_blank = are_blank >> 63;
                }
                count
            },
        )
    }
}

/// Calls `each` with the words of `run` by Unicode's rules (UAX 29). A byte that is not UTF-8 ends a word.
fn each_unicode_word<'a>(run: &'a [u8], each: &mut impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
    // Most runs are plain letters between marks, and the general rules are slow.
    let is_kept = |byte: &u8| !byte.is_ascii_punctuation() || *byte == b'_';
    let (Some(first), Some(last)) = (run.iter().position(is_kept), run.iter().rposition(is_kept)) else {
        return Ok(());
    };
    let core = &run[first..=last];
    if core.iter().all(u8::is_ascii_alphanumeric) {
        return each(core);
    }
    if let Ok(core) = str::from_utf8(core)
        && core.chars().all(|c| is_plain_letter(c) || is_ideograph(c))
    {
        let mut start = 0;
        for (at, ideograph) in core.match_indices(is_ideograph).chain([(core.len(), "")]) {
            [&core[start..at], ideograph]
                .iter()
                .filter(|word| !word.is_empty())
                .try_for_each(|word| each(word.as_bytes()))?;
            start = at + ideograph.len();
        }
        return Ok(());
    }
    for valid in <[u8]>::utf8_chunks(core).map(|chunk| chunk.valid().as_bytes()) {
        valid.words().try_for_each(|word| each(word.as_bytes()))?;
    }
    Ok(())
}

/// An unaccented or precomposed letter of the Latin, Greek or Cyrillic alphabet, or an ASCII digit.
fn is_plain_letter(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || matches!(c, 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ʯ' | 'Ύ'..='Ρ' | 'Σ'..='ϵ' | 'Ѐ'..='ҁ' | 'Ҋ'..='ԧ')
}

/// Each of these is a word by itself.
fn is_ideograph(c: char) -> bool {
    ('一'..='龥').contains(&c)
}

pub fn cut_lines<'a>(bytes: &'a [u8], emitter: &mut Emitter<'a, '_>) -> Result<()> {
    let text = emitter.text;
    let plain = emitter.is_plain(bytes);
    let mut lines = emitter.pass.line_end().lines(bytes).filter(|line| !line.is_empty());
    if plain && let Some(mut tally) = emitter.tally() {
        return lines.try_for_each(|line| tally.push(line)).and_then(|()| tally.send());
    }
    lines.try_for_each(|line| {
        emitter.raw_row = line;
        emitter.row(text.position_of(line), &[line], Fields::plain_if(plain))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(text: &str, letters: bool) -> Vec<&[u8]> {
        let mut found = Vec::new();
        let keep = |word| {
            found.push(word);
            Ok(())
        };
        Words { letters, ngrams: 1 }.each(&mut Runs::new(LineEnd::Newline), text.as_bytes(), keep).unwrap();
        found
    }

    proptest! {
        #[test]
        fn words_are_the_runs_between_blanks(text in "([ \t\n\r\x0b\x0c]{1,3}|[a\0é]{1,9}|b{60,130}| {64}|c{1024}| {1024}|d{7000}){0,40}") {
            prop_assert_eq!(words(&text, false), text.split_whitespace().map(str::as_bytes).collect::<Vec<_>>());
        }

        #[test]
        fn the_shortcuts_agree_with_unicode(text in "[ab1 _.,:'\"(é語-]{0,40}|([a1é][a1¡-ԯ]{1,3}[一-龥]? ){0,40}") {
            let expected: Vec<_> = text.as_bytes().words().map(str::as_bytes).collect();
            prop_assert_eq!(words(&text, true), expected);
        }
    }
}
