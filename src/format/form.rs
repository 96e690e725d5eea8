//! What keys and values become on their way out of the engine.

use std::io;

use super::wire::{self, damaged};
use super::{RecordTypes, WritableType, typed};
use crate::error::Error;
use crate::record::{Forward, Records, Relay, relay};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Java's `toString`, as in a text part file.
    Printed,
    /// What a child reads in a line: as printed, but bytes stay as they are.
    Piped,
    /// A length and bytes, for a child that reads raw bytes.
    Raw,
    /// A typed value, for a child that reads typed bytes.
    Typed,
}

impl Form {
    /// Whether records of these kinds travel in this form already.
    pub fn suits(self, kinds: RecordTypes) -> bool {
        self.keeps(kinds.key) && self.keeps(kinds.value)
    }

    fn keeps(self, kind: WritableType) -> bool {
        match (self, kind) {
            (Self::Raw | Self::Typed, _) | (_, WritableType::Null | WritableType::Other(_)) => false,
            (Self::Printed, WritableType::Bytes | WritableType::Typed) => false,
            (Self::Printed | Self::Piped, _) => true,
        }
    }

    pub(super) fn write(self, kind: WritableType, value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match (self, kind) {
            (Self::Raw, WritableType::Bytes | WritableType::Typed) => wire::write_bytes(out, value)?,
            (Self::Raw, _) => wire::write_counted(out, |out| kind.serialize(value, out))?,
            (Self::Typed, _) => typed::write(kind, value, out)?,
            (Self::Printed, WritableType::Bytes) => wire::write_hex(out, value, b" "),
            (Self::Printed, WritableType::Typed) => typed::print(value, out)?,
            (_, WritableType::Null) => out.extend_from_slice(b"(null)"),
            (_, WritableType::Other(class)) => {
                let remedy = "a child can read it with -io rawbytes or -io typedbytes";
                return Err(damaged(format!("only Java can show the class {class} as text; {remedy}")));
            }
            _ => out.extend_from_slice(value),
        }
        Ok(())
    }
}

/// Blames the record at `index` of a batch for a value that could not be converted.
pub(super) fn bad_record(index: usize, error: &io::Error) -> Error {
    let problem = if wire::is_cut_short(error) { "a value is cut short".to_owned() } else { error.to_string() };
    Error::BadRecord { index, problem }
}

/// A sink or a source whose records, which are of `kinds`, pass on in `form`.
pub fn converted<T>(inner: T, kinds: RecordTypes, form: Form) -> Relay<T, impl Forward + use<T>> {
    relay(inner, move |records, sink| {
        if form.suits(kinds) {
            return sink.write(records);
        }
        let mut out = Records::default();
        for (index, record) in records.iter().enumerate() {
            form.write(kinds.key, record.key, &mut out.bytes).map_err(|error| bad_record(index, &error))?;
            out.end_key();
            form.write(kinds.value, record.value, &mut out.bytes).map_err(|error| bad_record(index, &error))?;
            out.end_value();
        }
        out.send(sink)
    })
}
