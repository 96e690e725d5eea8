//! Regular expressions over text that may or may not be UTF-8.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::backtrack::Backtracker;
use super::skipper::{LineSkipper, loosened};
use crate::error::quoted;

/// A regex that sees characters in UTF-8, and bytes in anything else, so that `.` never stops at a stray byte.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// For UTF-8 and for the rest. The second also serves ASCII, where it is faster.
    pub(super) variants: [Regex; 2],
    /// It names no character beyond ASCII, and so means the same in any usual encoding.
    is_ascii: bool,
    /// Serves in place of the second variant, where groups are wanted.
    pub(super) backtracker: Option<Box<Backtracker>>,
    loosened: OnceLock<Option<regex_automata::meta::Regex>>,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        let unicode = Regex::new(pattern)?;
        let is_ascii = pattern.is_ascii() && !["\\x{", "\\u", "\\U"].iter().any(|escape| pattern.contains(escape));
        let bytes = is_ascii.then(|| RegexBuilder::new(pattern).unicode(false).build().ok()).flatten();
        let backtracker = bytes.as_ref().and_then(|_| Backtracker::new(pattern)).map(Box::new);
        Ok(Self {
            variants: [unicode.clone(), bytes.unwrap_or(unicode)],
            is_ascii,
            backtracker,
            loosened: OnceLock::new(),
        })
    }

    /// The index of the variant that suits `text`.
    #[inline]
    pub(super) fn variant_for(text: &[u8]) -> usize {
        usize::from(text.is_ascii() || str::from_utf8(text).is_err())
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
        self.variants[Self::variant_for(text)].is_match(text)
    }

    /// The text of a group in the first match; empty if there is none.
    pub(super) fn extract<'t>(&self, text: &'t [u8], group: usize) -> &'t [u8] {
        let regex = &self.variants[Self::variant_for(text)];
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

/// Fails for text whose characters are not known.
pub fn require_utf8(text: &[u8]) -> Result<(), String> {
    match str::from_utf8(text) {
        Ok(_) => Ok(()),
        Err(_) => Err(format!("{} is not UTF-8; name the input's encoding, as in --encoding latin1", quoted(text))),
    }
}
