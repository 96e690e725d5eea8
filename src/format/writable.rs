//! Writables in their serialized form, to and from the form in which they travel.

use std::io;
use std::str::FromStr;

use super::wire::{self, damaged, read_array, read_byte};
use super::{WritableType, java};
use crate::error::quoted;

impl WritableType {
    /// Takes one serialized value from `input`, and appends it to `out` as it travels. A value of
    /// an unknown class is all of `input`.
    pub(super) fn deserialize(self, input: &mut &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let mut decimal = |number: i64| out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        match self {
            Self::Byte => decimal((read_byte(input)? as i8).into()),
            Self::Int => decimal(wire::read_int(input)?.into()),
            Self::Long => decimal(i64::from_be_bytes(read_array(input)?)),
            Self::VInt | Self::VLong => decimal(wire::read_vint(input)?),
            Self::Float => java::write_float(out, f32::from_be_bytes(read_array(input)?)),
            Self::Double => java::write_double(out, f64::from_be_bytes(read_array(input)?)),
            Self::Boolean => out.extend_from_slice(if read_byte(input)? == 0 { b"false" } else { b"true" }),
            Self::Text => out.extend_from_slice(wire::take_text(input)?),
            Self::Bytes | Self::Typed => out.extend_from_slice(wire::take_counted(input)?),
            Self::Null => {}
            Self::Other(_) => out.extend_from_slice(std::mem::take(input)),
        }
        Ok(())
    }

    /// Appends what Hadoop's `write` would for a value as it travels.
    pub(super) fn serialize(self, value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Byte => out.push(self.parse::<i8>(value)? as u8),
            Self::Int => out.extend(self.parse::<i32>(value)?.to_be_bytes()),
            Self::Long => out.extend(self.parse::<i64>(value)?.to_be_bytes()),
            Self::VInt | Self::VLong => wire::write_vint(out, self.parse(value)?),
            Self::Float => out.extend(self.parse::<f32>(value)?.to_be_bytes()),
            Self::Double => out.extend(self.parse::<f64>(value)?.to_be_bytes()),
            Self::Boolean => out.push(self.parse::<bool>(value)?.into()),
            Self::Text => wire::write_text(out, value),
            Self::Bytes | Self::Typed => wire::write_bytes(out, value)?,
            Self::Null => {}
            Self::Other(_) => out.extend_from_slice(value),
        }
        Ok(())
    }

    fn parse<T: FromStr>(self, value: &[u8]) -> io::Result<T> {
        let parsed = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| damaged(format!("{} does not fit the class {}", quoted(value), self.short_name())))
    }
}
