//! The options of the key-field comparator and partitioner, and the slices of a key that they name.

use std::ops::Range;

use crate::error::{Error, Result, quoted};
use crate::key::fields::Fields;
use crate::key::spec::Spec;

#[derive(Clone, Debug)]
pub struct Options {
    pub slices: Vec<Slice>,
    pub separator: Vec<u8>,
    /// The words that Hadoop passes over in silence, such as `-rn` and `-t,`.
    pub ignored: Vec<String>,
}

/// What one `-k` names. Fields count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub first_field: usize,
    /// From 1.
    pub first_byte: usize,
    pub end: End,
    pub numeric: bool,
    pub reversed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    OfKey,
    OfField(usize),
    /// This many bytes after the start of a field, even where the field is shorter.
    Bytes {
        field: usize,
        count: usize,
    },
}

impl Options {
    /// An empty `separator` stands for a tab.
    pub fn parse(options: &str, separator: &[u8]) -> Result<Self> {
        let mut specs = Vec::new();
        let mut global_flags = String::new();
        let mut ignored = Vec::new();
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            match word.strip_prefix("-k") {
                Some("") => specs.push(parse_spec(words.next().unwrap_or(""))?),
                Some(spec) => specs.push(parse_spec(spec)?),
                None if matches!(word, "-n" | "-r" | "-nr") => global_flags += word,
                None => ignored.push(word.to_owned()),
            }
        }
        if specs.is_empty() && !options.is_empty() {
            specs.push(parse_spec("1")?);
        }
        let slices = specs.iter().map(|spec| Slice::new(spec, &global_flags)).collect();
        Ok(Self { slices, separator: if separator.is_empty() { b"\t" } else { separator }.to_vec(), ignored })
    }
}

fn parse_spec(text: &str) -> Result<Spec<'_>> {
    Spec::parse(text).filter(|spec| spec.flags().chars().all(|flag| matches!(flag, 'n' | 'r'))).ok_or_else(|| {
        let form = "FIELD[.BYTE][,FIELD[.BYTE]] with the flags n and r only, such as -k2,2nr";
        Error::Usage(format!("invalid key spec {}: Hadoop takes {form}", quoted(text.as_bytes())))
    })
}

impl Slice {
    fn new(spec: &Spec, global_flags: &str) -> Self {
        let own_flags = spec.flags();
        let flags = if own_flags.is_empty() { global_flags } else { &own_flags };
        let end = match spec.end.map(|end| (end.field, end.byte)) {
            None | Some((0, _)) => End::OfKey,
            Some((field, None | Some(0))) => End::OfField(field - 1),
            Some((field, Some(count))) => End::Bytes { field: field - 1, count },
        };
        Self {
            first_field: spec.start.field.saturating_sub(1),
            first_byte: spec.start.byte.unwrap_or(1),
            end,
            numeric: flags.contains('n'),
            reversed: flags.contains('r'),
        }
    }

    /// Where this slice lies in a key of `length` bytes. One that would start past the last byte is missing.
    #[inline(always)]
    pub fn find(&self, fields: &Fields, length: usize) -> Option<Range<usize>> {
        let start = (fields.start(self.first_field)? + self.first_byte).checked_sub(1).filter(|&at| at < length)?;
        let end = match self.end {
            End::OfKey => length,
            End::OfField(field) => fields.end(field),
            End::Bytes { field, count } => fields.start(field).map_or(length, |at| length.min(at + count)),
        };
        Some(start..end.max(start))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn slices<'a>(options: &str, separator: &str, key: &'a str) -> Vec<Option<&'a str>> {
        let options = Options::parse(options, separator.as_bytes()).unwrap();
        let fields = Fields::new(key.as_bytes(), &options.separator);
        options.slices.iter().map(|slice| slice.find(&fields, key.len()).map(|range| &key[range])).collect()
    }

    #[test]
    fn slices_may_cross_fields_be_empty_or_be_missing() {
        let found = slices("-k1,1 -k 2,2 -k1.2,1.4 -k3 -k1.5,0 -k3,9 -k3,1 -k4,4 -k5", ":", "ab::cd:");
        let present = ["ab", "", "b::", "cd:", "cd:", "cd:", ""].map(Some);
        assert_eq!(found, [&present[..], &[None, None]].concat());
        assert_eq!(slices("-k2,2 -k3,3", "::", "a::b::c"), [Some("b"), Some("c")]);
    }

    #[test]
    fn only_specs_without_flags_take_the_global_ones() {
        let options = Options::parse("-k1,1 -k2r,2 -rn -t, -n", b"").unwrap();
        let flags: Vec<_> = options.slices.iter().map(|slice| (slice.numeric, slice.reversed)).collect();
        assert_eq!(flags, [(true, false), (false, true)]);
        assert_eq!(options.ignored, ["-rn", "-t,"]);
    }

    #[test]
    fn malformed_specs_are_refused() {
        for options in ["-k1,1g", "-k1,", "-k", "-kn", "-k1.,2"] {
            assert!(Options::parse(options, b"").unwrap_err().to_string().starts_with("invalid key spec"));
        }
    }

    proptest! {
        #[test]
        fn any_options_are_parsed_or_refused(options in "(-k|-k[0-2]|[-.,nrgé 0-3]|9{20}){0,8}", key in "[a:]{0,6}") {
            match Options::parse(&options, b":") {
                Ok(_) => prop_assert!(slices(&options, ":", &key).len() >= options.len().min(1)),
                Err(error) => prop_assert!(matches!(error, Error::Usage(_))),
            }
        }
    }
}
