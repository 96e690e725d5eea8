//! `KeyFieldBasedComparator`, made a total order, and the order of `LongWritable`.

use super::options::{End, Options};
use crate::error::Result;
use crate::key::code::Direction;
use crate::key::fields::Fields;
use crate::key::number::Numeral;
use crate::key::{Order, code};
use crate::os::simd::append;
use crate::record::text::KeyCut;

/// Compares slices of the key in turn. Keys that Hadoop would let interleave go by their bytes.
#[derive(Clone, Debug)]
pub struct KeyFieldOrder(Options);

impl KeyFieldOrder {
    pub fn new(options: &str, separator: &[u8]) -> Result<Self> {
        Options::parse(options, separator).map(Self)
    }

    /// The words of the options that have no effect.
    pub fn ignored_words(&self) -> &[String] {
        &self.0.ignored
    }

    /// Whether records that agree up to `group` are sure to be adjacent, on a cluster too, where
    /// the job's keys have up to `key_fields` fields at the same separator.
    pub fn keeps_together(&self, group: &KeyCut, key_fields: usize) -> bool {
        let mut settled = 0;
        for slice in &self.0.slices {
            // Numbers tie where their texts differ, and then later slices interleave them.
            if slice.numeric || slice.first_byte != 1 || slice.first_field != settled {
                return false;
            }
            let same_fields = self.0.separator == group.separator;
            settled = match slice.end {
                End::OfKey if same_fields || settled == 0 => key_fields,
                End::OfField(last) if same_fields && last >= settled => key_fields.min(last + 1),
                _ => return false,
            };
            if settled >= group.fields {
                return settled == group.fields;
            }
        }
        self.0.slices.is_empty() && group.fields == key_fields
    }
}

impl Order for KeyFieldOrder {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        let fields = Fields::new(key, &self.0.separator);
        for slice in &self.0.slices {
            let start = out.len();
            match slice.find(&fields, key.len()) {
                Some(range) if slice.numeric => {
                    let number = Numeral::parse(&key[range.clone()]);
                    number.encode(Direction::Ascending, out);
                    out.push(tie_break(&number, key[range.start]));
                }
                Some(range) => code::text(&key[range], out),
                None => out.push(code::MISSING),
            }
            if slice.reversed {
                code::reverse(out, start);
            }
        }
        append(out, key);
    }
}

/// Orders numbers of equal value as Hadoop does: by the signed byte after the digits, or else by
/// the `first` of the slice. A number with a point, or a zero with a minus, stands for its plain spelling.
#[inline(always)]
fn tie_break(number: &Numeral, first: u8) -> u8 {
    let is_negative = number.has_minus && !number.is_zero();
    let byte = match number.fraction {
        None if is_negative == number.has_minus => number.rest.first().copied().unwrap_or(first),
        _ if is_negative => b'-',
        _ => number.significant_whole().first().copied().unwrap_or(b'0'),
    };
    byte ^ if is_negative { 0x7f } else { 0x80 }
}

/// The order of offsets and counts, which travel as decimal text.
#[derive(Clone, Copy, Debug)]
pub struct LongOrder;

impl Order for LongOrder {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        Numeral::parse(key).encode(Direction::Ascending, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_ascending(order: &dyn Order, keys: &[&str]) {
        let code = |key: &str| {
            let mut out = Vec::new();
            order.encode(key.as_bytes(), &mut out);
            out
        };
        for pair in keys.windows(2) {
            assert!(code(pair[0]) < code(pair[1]), "{pair:?}");
        }
    }

    fn order(options: &str) -> KeyFieldOrder {
        KeyFieldOrder::new(options, b":").unwrap()
    }

    #[test]
    fn equal_numbers_go_by_their_tie_bytes() {
        let mut keys = ["-4:", ":", " 9:", "+7:", "0:", "Zed:", "abc:", "0.5:", "1,000:", "1:", "1e3:", "007:", "7:"];
        assert_ascending(&KeyFieldOrder::new("-k1,1n", b"\t").unwrap(), &["-4", "\t", " 9", "+7", "0", "Zed"]);
        // An empty slice has the separator for its tie byte.
        keys[1..5].rotate_left(1);
        assert_ascending(&order("-k1,1n"), &keys);
        keys.reverse();
        assert_ascending(&order("-k1,1nr"), &keys);
        assert_ascending(&order("-n"), &["-2x", "-2", "-2é", "2é", "2", "2x"]);
    }

    #[test]
    fn ties_go_to_the_next_spec_and_then_to_the_bytes() {
        let order = order("-k1,1n -k2,2");
        assert_ascending(&order, &["-2:a", "-02:b", "-2.0:c", "-2:d", "0:a", "-0:b", "0.0:c", "0:d"]);
        assert_ascending(
            &order,
            &["axe:a", "abc:b", "axe:b", "1.50:a", "1.5x:b", "07:z", "7:a", "07.0:b", "7.:c", "7:d"],
        );
    }

    #[test]
    fn a_missing_slice_is_the_smallest() {
        assert_ascending(&order("-k2,2 -k1,1r"), &["b", "a:", "z::", "z:\0", "a:a"]);
        assert_ascending(&order("-k2,2nr"), &["a:1", "a:-99999999999999999999999999999999999", "a"]);
    }

    #[test]
    fn offsets_sort_as_numbers() {
        assert_ascending(&LongOrder, &["-9223372036854775808", "-1", "0", "9", "10", "9223372036854775807"]);
    }

    #[test]
    fn groups_stay_together_only_if_their_fields_come_first_as_text() {
        let keeps = |options, fields| order(options).keeps_together(&KeyCut { separator: b":".to_vec(), fields }, 3);
        for (options, fields) in [("-k1,1 -k2,2n", 1), ("-k1,1r -k2,2 -k3n", 2), ("-k1,2", 2), ("", 3), ("-r", 3)] {
            assert!(keeps(options, fields), "{options}");
        }
        for (options, fields) in [("-k2,2 -k1,1", 1), ("-k1,1n -k2,2", 1), ("-k1,1", 2), ("-k1.2,1", 1), ("", 4)] {
            assert!(!keeps(options, fields), "{options}");
        }
        assert!(!order("-k1,1").keeps_together(&KeyCut::default(), 2));
    }
}
