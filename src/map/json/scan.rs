//! Checks JSON values (RFC 8259) and finds their ends, without building them.
//! It also takes `NaN`, `Infinity` and `-Infinity`, which Python writes by default.

use memchr::memchr;

use crate::os::simd::append;
use crate::record::scan::LineEnd;

/// The deepest nesting that is read, which bounds the stack.
const DEEPEST: usize = 512;
const ONES: u64 = u64::from_ne_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

/// What should have stood at a position.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub at: usize,
    pub expected: &'static &'static str,
}

/// Each method takes the position where something starts, and returns that of its end.
/// None passes `line_end`, so lines need not be found first. Under [`LineEnd::Nul`], LF is a blank.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub line_end: LineEnd,
}

impl Scanner<'_> {
    /// Zero beyond the end.
    #[inline(always)]
    pub fn byte(self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// Zeros beyond the end.
    #[inline(always)]
    pub fn bytes<const N: usize>(self, at: usize) -> [u8; N] {
        #[cold]
        fn near_end<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
            std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0))
        }
        match self.text.get(at..).and_then(<[u8]>::first_chunk) {
            Some(bytes) => *bytes,
            None => near_end(self.text, at),
        }
    }

    /// Eight bytes, the first in the low bits.
    #[inline(always)]
    pub fn word(self, at: usize) -> u64 {
        u64::from_le_bytes(self.bytes(at))
    }

    #[inline(always)]
    pub fn space(self, at: usize) -> usize {
        if self.byte(at) > b' ' { at } else { self.more_space(at) }
    }

    #[inline(never)]
    fn more_space(self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' {
            match self.byte(at) {
                b' ' | b'\t' | b'\r' => at += 1,
                b'\n' if self.line_end == LineEnd::Nul => at += 1,
                _ => break,
            }
        }
        at
    }

    /// Any value that lies within `depth` objects and arrays.
    #[inline(always)]
    pub fn value(self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.byte(at) {
            b'"' => self.string(at).map(|(end, _)| end),
            b'-' | b'0'..=b'9' => self.number(at),
            _ => self.other_value(at, depth),
        }
    }

    fn other_value(self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.text[at..] {
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
            [b'N', b'a', b'N', ..] => Ok(at + 3),
            [b'I', ..] if self.text[at..].starts_with(b"Infinity") => Ok(at + 8),
            [b'{' | b'[', ..] if depth >= DEEPEST => Err(Fault { at, expected: &"at most 512 levels of nesting" }),
            [b'{', ..] => self.members(at, |_, value| self.value(value, depth + 1)),
            [b'[', ..] => self.elements(at, |_, value| self.value(value, depth + 1)),
            _ => Err(Fault { at, expected: &"a value" }),
        }
    }

    /// An object. `value` gets each member's undecoded name and the start of its value.
    pub fn members(
        self,
        at: usize,
        mut value: impl FnMut(&[u8], usize) -> Result<usize, Fault>,
    ) -> Result<usize, Fault> {
        let mut at = self.space(at + 1);
        let first = at;
        while self.byte(at) != b'}' {
            let (name, start) = self.name(if at == first { at } else { self.comma(at)? })?;
            at = self.space(value(&self.text[name], start)?);
        }
        Ok(at + 1)
    }

    /// The comma between two members, and the space after it.
    #[inline(always)]
    pub fn comma(self, at: usize) -> Result<usize, Fault> {
        Ok(self.space(self.mark(at, b',', &"a comma or }")?))
    }

    /// A member's name and colon. Returns where the name lies, and where the value starts.
    #[inline(always)]
    pub fn name(self, at: usize) -> Result<(std::ops::Range<usize>, usize), Fault> {
        let name_start = self.mark(at, b'"', &"a name in double quotes")?;
        let (end, _) = self.string(at)?;
        Ok((name_start..end - 1, self.space(self.mark(self.space(end), b':', &"a colon")?)))
    }

    /// An array. `value` gets each element's index and start.
    pub fn elements(
        self,
        at: usize,
        mut value: impl FnMut(usize, usize) -> Result<usize, Fault>,
    ) -> Result<usize, Fault> {
        let mut at = self.space(at + 1);
        let mut index = 0;
        while self.byte(at) != b']' {
            if index > 0 {
                at = self.space(self.mark(at, b',', &"a comma or ]")?);
            }
            at = self.space(value(index, at)?);
            index += 1;
        }
        Ok(at + 1)
    }

    #[inline(always)]
    fn mark(self, at: usize, byte: u8, expected: &'static &'static str) -> Result<usize, Fault> {
        if self.byte(at) == byte { Ok(at + 1) } else { Err(Fault { at, expected }) }
    }

    /// A string, and whether it holds an escape.
    #[inline(always)]
    pub fn string(self, at: usize) -> Result<(usize, bool), Fault> {
        let mut at = at + 1;
        let mut has_escape = false;
        loop {
            // Subtracting borrows in the first byte that is below the limit; later bytes do not matter.
            let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
            let word = self.word(at);
            // Flipping one bit puts the quote right after the control characters.
            let special = (below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * u64::from(b'\\')), 1)) & HIGH_BITS;
            if special == 0 {
                at += 8;
                continue;
            }
            at += special.trailing_zeros() as usize / 8;
            match self.byte(at) {
                b'"' => return Ok((at + 1, has_escape)),
                b'\\' => (at, has_escape) = (self.escape(at)?, true),
                _ => return Err(Fault { at, expected: &"a closing quote, or an escape for a control character" }),
            }
        }
    }

    #[inline(always)]
    fn escape(self, at: usize) -> Result<usize, Fault> {
        match self.byte(at + 1) {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 2),
            b'u' if code_unit(&self.text[at..]).is_some() => Ok(at + 6),
            _ => Err(Fault { at, expected: &"an escape such as \\\\, \\n or \\u00e9" }),
        }
    }

    #[inline(always)]
    fn number(self, at: usize) -> Result<usize, Fault> {
        let start = at + usize::from(self.byte(at) == b'-');
        let mut end = match self.digits(start) {
            Ok(end) => end,
            Err(fault) => return self.negative_infinity(at).ok_or(fault),
        };
        if self.byte(start) == b'0' && end > start + 1 {
            return Err(Fault { at, expected: &"a number without a leading zero" });
        }
        if self.byte(end) == b'.' {
            end = self.digits(end + 1)?;
        }
        if self.byte(end) | 0x20 == b'e' {
            end = self.digits(end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-')))?;
        }
        Ok(end)
    }

    #[cold]
    fn negative_infinity(self, at: usize) -> Option<usize> {
        self.text[at..].starts_with(b"-Infinity").then_some(at + 9)
    }

    #[inline(always)]
    fn digits(self, start: usize) -> Result<usize, Fault> {
        let leading_digits = |at: usize| {
            let values = self.word(at) ^ (ONES * u64::from(b'0'));
            ((values.wrapping_add(ONES * (0x80 - 10)) | values) & HIGH_BITS).trailing_zeros() as usize / 8
        };
        let mut end = match leading_digits(start) {
            0 => return Err(Fault { at: start, expected: &"a digit" }),
            8 => start + 8 + leading_digits(start + 8),
            count => return Ok(start + count),
        };
        if end == start + 16 {
            std::hint::cold_path();
            end += self.text[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        }
        Ok(end)
    }
}

/// The UTF-16 code unit of the `\uXXXX` that `bytes` start with.
fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Decodes what stood between the quotes of a checked string. Half a surrogate pair becomes U+FFFD.
pub fn unescape(mut string: &[u8], out: &mut Vec<u8>) {
    while let Some(backslash) = memchr(b'\\', string) {
        append(out, &string[..backslash]);
        string = &string[backslash..];
        if string[1] == b'u' {
            let units = std::iter::from_fn(|| code_unit(string).inspect(|_| string = &string[6..]));
            for decoded in char::decode_utf16(units) {
                append(out, decoded.unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(&mut [0; 4]).as_bytes());
            }
            continue;
        }
        out.push(match string[1] {
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        });
        string = &string[2..];
    }
    append(out, string);
}
