//! Passes over the lines that a regex cannot match, without a search for each.

use memchr::memrchr;
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

/// A regex that matches in a whole text wherever `pattern` does in one of its lines, and never across lines.
/// `None` where searching line by line is as fast.
pub fn loosened(pattern: &str) -> Option<Regex> {
    fn loosen(hir: Hir) -> Hir {
        let all = |parts: Vec<Hir>| parts.into_iter().map(loosen).collect();
        match hir.into_kind() {
            HirKind::Look(Look::Start | Look::StartLF | Look::StartCRLF) => Hir::look(Look::StartCRLF),
            HirKind::Look(Look::End | Look::EndLF | Look::EndCRLF) => Hir::look(Look::EndCRLF),
            // Unicode's word boundaries would rule out the fastest engine.
            HirKind::Empty | HirKind::Look(_) => Hir::empty(),
            HirKind::Literal(literal) if literal.0.contains(&b'\n') => Hir::fail(),
            HirKind::Literal(literal) => Hir::literal(literal.0),
            HirKind::Class(Class::Unicode(mut class)) => {
                class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
                Hir::class(Class::Unicode(class))
            }
            HirKind::Class(Class::Bytes(mut class)) => {
                class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
                Hir::class(Class::Bytes(class))
            }
            HirKind::Repetition(repetition) => Hir::repetition(repetition.with(loosen((*repetition.sub).clone()))),
            HirKind::Capture(capture) => loosen(*capture.sub),
            HirKind::Concat(parts) => Hir::concat(all(parts)),
            HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        }
    }
    let hir = loosen(ParserBuilder::new().utf8(false).build().parse(pattern).ok()?);
    let regex = Regex::builder().configure(Regex::config().utf8_empty(false)).build_from_hir(&hir).ok()?;
    // A look at one end of each line beats a search through all of it, unless that is for a literal.
    let is_anchored = !(hir.properties().look_set_prefix().union(hir.properties().look_set_suffix())).is_empty();
    (!is_anchored || regex.is_accelerated()).then_some(regex)
}

/// A [`loosened`] regex at work on one text.
pub struct LineSkipper<'a> {
    regex: Regex,
    text: &'a [u8],
    /// The end of the UTF-8 found so far. What is not UTF-8 is read by other rules, and so always passes.
    valid_end: usize,
}

impl<'a> LineSkipper<'a> {
    pub fn new(regex: Regex, text: &'a [u8]) -> Self {
        Self { regex, text, valid_end: 0 }
    }

    /// The start of the first line that may match, given that of a line.
    pub fn next_line(&mut self, from: usize) -> usize {
        if from >= self.valid_end {
            let rest = &self.text[from..];
            self.valid_end = from + str::from_utf8(rest).map_or_else(|error| error.valid_up_to(), str::len);
        }
        let valid = &self.text[from..self.valid_end];
        let passed = &valid[..self.regex.find(valid).map_or(valid.len(), |found| found.start())];
        from + memrchr(b'\n', passed).map_or(0, |end| end + 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::map::Pattern;
    use crate::record::scan::LineEnd;

    fn pattern() -> impl Strategy<Value = String> {
        let atom = r"a|b|é|\.|\\w|\\s|\\n|\[\^a\]|\\b|\\B|\^|\$|\\A|\\z|\(\?i:A\)|\(\?-u:\\xe9\)";
        atom.prop_recursive(3, 10, 3, |inner| {
            (prop::collection::vec(inner, 1..4), r"\|?", r"(\*|\+|\?|\{2\}|\*\?)?")
                .prop_map(|(parts, joint, repeat)| format!("({}){repeat}", parts.join(&joint)))
        })
    }

    proptest! {
        #[test]
        fn no_line_that_matches_is_passed_over(
            pattern in pattern(),
            text in prop::string::bytes_regex("([ab \n\r]|é|(?-u:\\xe9)){0,20}").unwrap(),
        ) {
            let first = loosened(&pattern).map_or(0, |regex| LineSkipper::new(regex, &text).next_line(0));
            let pattern = Pattern::new(&pattern).unwrap();
            prop_assert!(!LineEnd::Newline.lines(&text[..first]).any(|line| pattern.is_match(line)));
        }
    }

    #[test]
    fn lines_without_a_match_are_passed_over_up_to_a_stray_byte() {
        let mut skipper = LineSkipper::new(loosened(r"\ba\s*b").unwrap(), b"a\nb\nx a b\nx\n\xff\nx\n");
        assert_eq!([0, 10, 14].map(|from| skipper.next_line(from)), [4, 12, 16]);
    }
}
