//! Raw and typed bytes on the pipes of a child: a key, then a value, with nothing between records.

use std::io;

use super::{Form, RecordTypes, WritableType, typed, wire};
use crate::error::Result;
use crate::io::outlet::Outlet;
use crate::record::blocks::{Parser, Text};
use crate::record::{BATCH, Record, Sink};

/// One of the two protocols, and the parser of what a child writes in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Raw,
    Typed,
}

impl Binary {
    /// What the records that a child writes are.
    pub fn kinds(self) -> RecordTypes {
        RecordTypes::both(if self == Self::Raw { WritableType::Bytes } else { WritableType::Typed })
    }

    /// What the records that a child reads must become.
    pub fn form(self) -> Form {
        if self == Self::Raw { Form::Raw } else { Form::Typed }
    }

    fn take<'a>(self, input: &mut &'a [u8]) -> io::Result<Record<'a>> {
        let take = if self == Self::Raw { wire::take_counted } else { typed::take };
        Ok(Record { key: take(input)?, value: take(input)? })
    }
}

impl Parser for Binary {
    type State = ();

    fn whole_records(&self, bytes: &[u8], (): &()) -> usize {
        let mut rest = bytes;
        loop {
            let whole = bytes.len() - rest.len();
            match self.take(&mut rest) {
                Ok(_) => {}
                Err(error) if wire::is_cut_short(&error) => return whole,
                // More bytes cannot mend this, so let `parse` report it.
                Err(_) => return bytes.len(),
            }
        }
    }

    fn parse(&self, text: &Text, (): &(), sink: &mut dyn Sink) -> Result<()> {
        let (mut rest, mut batch) = (text.bytes, Vec::with_capacity(BATCH));
        while !rest.is_empty() {
            let offset = text.offset + text.position_of(rest) as u64;
            batch.push(self.take(&mut rest).map_err(|error| {
                let cause = if wire::is_cut_short(&error) { "a record is cut short".into() } else { error.to_string() };
                let protocol = if *self == Self::Raw { "raw" } else { "typed" };
                wire::locate(
                    wire::damaged(format!("expected {protocol} bytes, but {cause}")),
                    &text.origin.name,
                    offset,
                    "",
                )
            })?);
            if batch.len() == BATCH || rest.is_empty() {
                sink.write(&batch)?;
                batch.clear();
            }
        }
        Ok(())
    }
}

/// Writes records that have a protocol's [form](Binary::form).
pub struct BinaryWriter<'a>(pub Outlet<'a>);

impl Sink for BinaryWriter<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        for record in records {
            self.0.buffer.extend_from_slice(record.key);
            self.0.buffer.extend_from_slice(record.value);
        }
        self.0.flush_if_full()
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }
}
