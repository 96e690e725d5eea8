//! Finds the fields of a key, with one scan for all the specs that ask.

use memchr::memmem;

use crate::record::scan::leading_matches;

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
