//! Records that are ordered by something other than their key.
//!
//! Such a record travels through the shuffle *wrapped*: its key is the sort key, and its value is
//! `key | value | u32 key length`.

use std::sync::Arc;

use crate::error::Result;
use crate::key::Order;
use crate::os::simd::append;
use crate::record::text::KeyCut;
use crate::record::{Record, Records, Sink};

/// Marks, in the key length, a record whose sort key is a predecessor's and not its own.
const DISPLACED: u32 = 1 << 31;

/// How the records of a run are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Bare,
    Wrapped,
}

impl Packing {
    pub fn wrapped_if(holds: bool) -> Self {
        if holds { Self::Wrapped } else { Self::Bare }
    }

    pub fn is_wrapped(self) -> bool {
        self == Self::Wrapped
    }
}

/// Appends the value of the wrapped form of `record`.
#[inline(always)]
pub fn append_value(out: &mut Vec<u8>, record: Record, displaced: bool) {
    append(out, record.key);
    append(out, record.value);
    out.extend_from_slice(&(record.key.len() as u32 | if displaced { DISPLACED } else { 0 }).to_le_bytes());
}

/// The record inside a wrapped one, and whether it is displaced.
#[inline(always)]
pub fn unwrap(wrapped: Record) -> (Record, bool) {
    let (body, trailer) = wrapped.value.split_last_chunk().expect("a wrapped value ends with its key's length");
    let trailer = u32::from_le_bytes(*trailer);
    let (key, value) = body.split_at((trailer & !DISPLACED) as usize);
    (Record { key, value }, trailer & DISPLACED != 0)
}

/// Wraps records that claim to be in order: a combiner's output, or an input of `mr-sort -m`.
///
/// One that is not takes the greatest sort key so far. The run is then truly sorted, and merges
/// exactly as it would if its claim were believed.
pub struct Presorted {
    order: Option<Arc<dyn Order>>,
    /// Finds the key to order by in the record's line; see [`Combiner::map_cut`](super::Combiner).
    recut: Option<KeyCut>,
    greatest: Vec<u8>,
    pub disordered: bool,
    line: Vec<u8>,
    wrapped: Records,
}

impl Presorted {
    pub fn new(order: Option<Arc<dyn Order>>, recut: Option<KeyCut>) -> Self {
        Self { order, recut, greatest: Vec::new(), disordered: false, line: Vec::new(), wrapped: Records::default() }
    }

    pub fn wrap(&mut self, records: &[Record], sink: &mut dyn Sink) -> Result<()> {
        for &record in records {
            let mut key = record.key;
            if let Some(cut) = &self.recut {
                self.line.clear();
                [record.key, &cut.separator, record.value].iter().for_each(|part| append(&mut self.line, part));
                key = &self.line[..cut.key_length(&self.line)];
            }
            let out = &mut self.wrapped.bytes;
            let start = out.len();
            match &self.order {
                Some(order) => order.encode(key, out),
                None => append(out, key),
            }
            let displaced = out[start..] < self.greatest[..];
            if displaced {
                self.disordered = true;
                out.truncate(start);
                append(out, &self.greatest);
            } else {
                self.greatest.clear();
                append(&mut self.greatest, &out[start..]);
            }
            self.wrapped.end_key();
            append_value(&mut self.wrapped.bytes, record, displaced);
            self.wrapped.end_value();
        }
        self.wrapped.send(sink)
    }
}
