//! Codes: bytes that compare as the values that they stand for.
//!
//! No code is the start of another of its kind. Codes laid end to end therefore compare as a tuple
//! does, and flipping a code's bits reverses its order. Numbers have theirs in [`super::number`].

use crate::os::simd::append;
use crate::record::scan::leading_matches;

/// A whole code, below that of any text or decimal.
pub const MISSING: u8 = 0;
const END: u8 = 1;
const ESCAPE: u8 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Ascending,
    Descending,
}

/// Appends the code of `text`, which compares by unsigned bytes.
#[inline(always)]
pub fn text(text: &[u8], out: &mut Vec<u8>) {
    let is_plain = match text.len() {
        ..=64 => leading_matches(text, [MISSING, END, ESCAPE]) == 0,
        _ => memchr::memchr3(MISSING, END, ESCAPE, text).is_none(),
    };
    if is_plain {
        append(out, text);
    } else {
        escape(text, out);
    }
    out.push(END);
}

#[cold]
fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        if byte <= ESCAPE {
            out.push(ESCAPE);
        }
        out.push(byte);
    }
}

/// Reverses the order of the code from `start` to the end of `out`.
#[inline(always)]
pub fn reverse(out: &mut [u8], start: usize) {
    out[start..].iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn texts_compare_as_tuples_in_either_direction(texts in prop::array::uniform4("(a{70})?[\0-\x03a]{0,3}")) {
            let code = |first: &str, second: &str| {
                let mut out = Vec::new();
                text(first.as_bytes(), &mut out);
                reverse(&mut out, 0);
                text(second.as_bytes(), &mut out);
                out
            };
            let [a, b, c, d] = &texts;
            prop_assert_eq!(code(a, b).cmp(&code(c, d)), c.cmp(a).then(b.cmp(d)));
        }
    }
}
