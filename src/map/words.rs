//! The cutters whose rows have one field: `words` and `lines`.

use bstr::ByteSlice;

use super::emit::{Emitter, Fields};
use super::pattern::require_utf8;
use crate::error::{Error, Result};
use crate::os::simd::append;
use crate::record::scan::{LineEnd, mask_at};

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
        if let Some(mut tally) = emitter.tally() {
            self.each(
                bytes,
                line_end,
                #[inline(always)]
                |key| tally.push(key),
            )?;
            return tally.send();
        }
        self.each(bytes, line_end, |word| {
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
        for line in line_end.lines(bytes) {
            joined.clear();
            starts.clear();
            self.each(line, line_end, |word| {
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
    fn each<'a>(self, text: &'a [u8], line_end: LineEnd, mut each: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
        if self.letters {
            each_run(text, line_end, |run| each_unicode_word(run, &mut each))
        } else {
            each_run(text, line_end, each)
        }
    }
}

/// Whether a byte of `line` is not UTF-8, and is a letter in the usual encodings of one byte. It would cut a word in two.
fn has_foreign_letter(line: &[u8]) -> bool {
    <[u8]>::utf8_chunks(line).any(|chunk| matches!(chunk.invalid(), [0xc0..=0xfd, ..]))
}

/// Calls `each` with every run of bytes between ASCII white space and line ends.
#[inline(always)]
fn each_run<'a>(text: &'a [u8], line_end: LineEnd, mut each: impl FnMut(&'a [u8]) -> Result<()>) -> Result<()> {
    let blanks = [b' ', b'\t', b'\n', b'\x0b', b'\x0c', b'\r', line_end.byte()];
    // 1 if the last 64 bytes ended within a run, which then began at `start`.
    let mut open = 0;
    let mut start = 0;
    for base in (0..=text.len()).step_by(64) {
        let beyond_text = if text.len() - base < 64 { u64::MAX << (text.len() - base) } else { 0 };
        let inside = !(mask_at(text, base, blanks) | beyond_text);
        let after_inside = inside << 1 | open;
        let mut starts = inside & !after_inside;
        let mut ends = !inside & after_inside;
        let pop = |mask: &mut u64| {
            let position = base + mask.trailing_zeros() as usize;
            *mask &= mask.wrapping_sub(1);
            position
        };
        let mut later_starts = starts;
        let fresh = (pop(&mut later_starts), later_starts);
        (start, starts) = std::hint::select_unpredictable(open == 0, fresh, (start, starts));
        while ends != 0 {
            each(&text[start..pop(&mut ends)])?;
            start = pop(&mut starts);
        }
        open = inside >> 63;
    }
    Ok(())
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
        Words { letters, ngrams: 1 }.each(text.as_bytes(), LineEnd::Newline, keep).unwrap();
        found
    }

    proptest! {
        #[test]
        fn words_are_the_runs_between_blanks(text in "([ \t\n\r\x0b\x0c]{1,3}|[a\0é]{1,9}|b{60,130}| {64}){0,40}") {
            prop_assert_eq!(words(&text, false), text.split_whitespace().map(str::as_bytes).collect::<Vec<_>>());
        }

        #[test]
        fn the_shortcuts_agree_with_unicode(text in "[ab1 _.,:'\"(é語-]{0,40}|([a1é][a1¡-ԯ]{1,3}[一-龥]? ){0,40}") {
            let expected: Vec<_> = text.as_bytes().words().map(str::as_bytes).collect();
            prop_assert_eq!(words(&text, true), expected);
        }
    }
}
