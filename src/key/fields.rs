//! Finds the fields of a key, with one scan for all the specs that ask.

use memchr::memmem;

use crate::os::simd;

/// The fields of one key, which are numbered from 0.
pub struct Fields<'a> {
    key: &'a [u8],
    separator: &'a [u8],
    /// Where a separator of one byte stands among the first 64 bytes.
    head: u64,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn new(key: &'a [u8], separator: &'a [u8]) -> Self {
        let head = if let &[byte] = separator { leading_matches(key, [byte]) } else { 0 };
        Self { key, separator, head }
    }

    /// Where `field` starts, if there is one.
    #[inline(always)]
    pub fn start(&self, field: usize) -> Option<usize> {
        match field.checked_sub(1) {
            Some(previous) => self.separator_after(previous).map(|end| end + self.separator.len()),
            None => Some(0),
        }
    }

    /// Where `field` ends. One that does not exist ends with the key.
    #[inline(always)]
    pub fn end(&self, field: usize) -> usize {
        self.separator_after(field).unwrap_or(self.key.len())
    }

    #[inline(always)]
    fn separator_after(&self, field: usize) -> Option<usize> {
        if self.separator.len() != 1 {
            return self.long_separator_after(field);
        }
        let mut mask = self.head;
        let mut base = 0;
        let mut to_pass = field;
        loop {
            while mask != 0 {
                if to_pass == 0 {
                    return Some(base + mask.trailing_zeros() as usize);
                }
                mask &= mask - 1;
                to_pass -= 1;
            }
            base += 64;
            if base >= self.key.len() {
                return None;
            }
            mask = leading_matches(&self.key[base..], [self.separator[0]]);
        }
    }

    #[inline(never)]
    fn long_separator_after(&self, field: usize) -> Option<usize> {
        memmem::find_iter(self.key, self.separator).nth(field)
    }
}

/// A mask with bit `i` set where `bytes[i]` is one of `wanted`, for the first 64 bytes.
#[inline(always)]
pub fn leading_matches<const N: usize>(bytes: &[u8], wanted: [u8; N]) -> u64 {
    if let Some(chunk) = bytes.first_chunk() {
        return simd::matches(chunk, wanted);
    }
    // Lanes overlap at the end, so that keys of uneven length take the same branches.
    let lane = |start: usize| {
        let start = start.min(bytes.len().saturating_sub(16));
        let mut chunk = [0; 64];
        chunk[..16].copy_from_slice(&simd::first_16(&bytes[start..]));
        (simd::matches(&chunk, wanted) & 0xffff) << start
    };
    let far = if bytes.len() > 32 { lane(32) | lane(48) } else { 0 };
    (lane(0) | lane(16) | far) & ((1 << bytes.len()) - 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn fields_are_those_of_split(key in "[abc:\0]{0,200}", separator in ":|::|\0") {
            let fields = Fields::new(key.as_bytes(), separator.as_bytes());
            let found: Vec<_> = (0..).map_while(|field| Some(&key[fields.start(field)?..fields.end(field)])).collect();
            prop_assert_eq!(found, key.split(&separator).collect::<Vec<_>>());
        }
    }
}
