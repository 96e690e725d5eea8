//! Regular expressions over text that may or may not be UTF-8.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::sieve::{Sieve, loosened};

/// A regex that sees characters in UTF-8, and bytes in anything else, so that `.` never stops at a stray byte.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// For UTF-8 and for the rest. The second also serves ASCII, where it is faster.
    pub(super) variants: [Regex; 2],
    loosened: OnceLock<Option<regex_automata::meta::Regex>>,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        let unicode = Regex::new(pattern)?;
        // A pattern that names other characters than ASCII's means nothing without Unicode.
        let is_ascii = pattern.is_ascii() && !["\\x{", "\\u", "\\U"].iter().any(|escape| pattern.contains(escape));
        let bytes = is_ascii.then(|| RegexBuilder::new(pattern).unicode(false).build().ok()).flatten();
        Ok(Self { variants: [unicode.clone(), bytes.unwrap_or(unicode)], loosened: OnceLock::new() })
    }

    /// The index of the variant that suits `text`.
    #[inline]
    pub(super) fn variant_for(text: &[u8]) -> usize {
        usize::from(text.is_ascii() || str::from_utf8(text).is_err())
    }

    pub(super) fn sieve<'a>(&self, lines: &'a [u8]) -> Option<Sieve<'a>> {
        self.loosened.get_or_init(|| loosened(self.variants[0].as_str())).clone().map(|regex| Sieve::new(regex, lines))
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.variants[Self::variant_for(text)].is_match(text)
    }

    pub fn has_groups(&self) -> bool {
        self.variants[0].captures_len() > 1
    }
}
