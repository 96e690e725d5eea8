//! Regular expressions over text that may or may not be UTF-8.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::backtrack::{Backtracker, GaveUp, Program, Units};
use super::skipper::{LineSkipper, loosened};
use crate::error::quoted;
use crate::os::simd::{Padded, widest};

/// A regex that sees characters in UTF-8, and bytes in anything else, so that `.` never stops at a stray byte.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// For UTF-8 and for the rest. The second also serves ASCII, where it is faster.
    pub(super) variants: [Regex; 2],
    /// It names no character beyond ASCII, and so means the same in any usual encoding.
    is_ascii: bool,
    /// The variant for ASCII, which is the first if the pattern cannot be read as bytes.
    pub(super) ascii_variant: usize,
    /// Each finds the matches of its variant, if the pattern is simple.
    pub(super) programs: Arc<[Option<Program>; 2]>,
    loosened: OnceLock<Option<regex_automata::meta::Regex>>,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        let unicode = Regex::new(pattern)?;
        let is_ascii = pattern.is_ascii() && !["\\x{", "\\u", "\\U"].iter().any(|escape| pattern.contains(escape));
        let bytes = is_ascii.then(|| RegexBuilder::new(pattern).unicode(false).build().ok()).flatten();
        let for_bytes = bytes.as_ref().and_then(|_| Program::new(pattern, Units::Bytes));
        Ok(Self {
            ascii_variant: usize::from(bytes.is_some()),
            programs: Arc::new([Program::new(pattern, Units::Characters), for_bytes]),
            variants: [unicode.clone(), bytes.unwrap_or(unicode)],
            is_ascii,
            loosened: OnceLock::new(),
        })
    }

    /// The index of the variant that suits `text`.
    #[inline]
    pub(super) fn variant_for(&self, text: &[u8]) -> usize {
        if text.is_ascii() { self.ascii_variant } else { usize::from(str::from_utf8(text).is_err()) }
    }

    /// Fails if `text` could have this pattern's characters in an encoding in which they would not be found.
    #[inline]
    pub(super) fn check_encoding(&self, text: &[u8]) -> Result<(), String> {
        if self.is_ascii { Ok(()) } else { require_utf8(text) }
    }

    pub(super) fn skipper<'a>(&self, lines: &'a [u8]) -> Option<LineSkipper<'a>> {
        self.loosened
            .get_or_init(|| loosened(self.variants[0].as_str()))
            .clone()
            .map(|regex| LineSkipper::new(regex, lines))
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.variants[self.variant_for(text)].is_match(text)
    }

    /// The text of a group in the first match; empty if there is none.
    pub(super) fn extract<'t>(&self, text: &'t [u8], group: usize) -> &'t [u8] {
        let variant = self.variant_for(text);
        if let Some(Ok(range)) = self.programs[variant].as_ref().map(|program| first_group(program, text, group)) {
            return &text[range.unwrap_or_default()];
        }
        let regex = &self.variants[variant];
        let found = if group == 0 { regex.find(text) } else { regex.captures(text).and_then(|all| all.get(group)) };
        found.map_or(b"", |found| found.as_bytes())
    }

    pub(super) fn has_group(&self, number: usize) -> bool {
        number < self.variants[0].captures_len()
    }

    pub(super) fn group_named(&self, name: &str) -> Option<usize> {
        self.variants[0].capture_names().position(|other| other == Some(name))
    }

    pub fn has_groups(&self) -> bool {
        self.has_group(1)
    }
}

/// Where a `group` of the first match lies.
fn first_group(program: &Program, text: &[u8], group: usize) -> Result<Option<Range<usize>>, GaveUp> {
    thread_local!(static SPACE: RefCell<(Backtracker, Vec<u8>)> = RefCell::default());
    SPACE.with_borrow_mut(|(backtracker, copy)| {
        let found = widest(
            #[inline(always)]
            |vectors| backtracker.find(program, Padded::new(vectors, text, text.len(), copy).ok_or(GaveUp)?, 0),
        )?;
        Ok(if group == 0 { found } else { found.and(backtracker.group(program, group)) })
    })
}

/// Fails for text whose characters are not known.
pub fn require_utf8(text: &[u8]) -> Result<(), String> {
    match str::from_utf8(text) {
        Ok(_) => Ok(()),
        Err(_) => Err(format!("{} is not UTF-8; name the input's encoding, as in --encoding latin1", quoted(text))),
    }
}
