//! Sequence files.
//!
//! ```text
//! file     header, then records with syncs between some, or else blocks
//! header   "SEQ" 6, key class, value class, is compressed, is in blocks, [codec class], metadata, marker
//! sync     int -1, marker
//! record   int size of the next two, int key size, key, value (compressed on its own, if at all)
//! block    sync, vint records, then compressed and sized: key sizes, keys, value sizes, values
//! ```

mod reader;
mod writer;

use std::io::{self, Read};

pub use reader::SequenceReader;
pub use writer::SequenceWriter;

use super::wire::{self, damaged};
use super::{RecordTypes, WritableType};
use crate::error::quoted;
use crate::io::codec::Codec;

const MAGIC: &[u8; 3] = b"SEQ";
const VERSION: u8 = 6;
/// Stands in the place of a record's size where a marker follows.
const ESCAPE: i32 = -1;
/// The least distance between syncs among records, and so the smallest useful split.
pub const SYNC_INTERVAL: u64 = 102_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Record(Codec),
    Block(Codec),
}

struct Header {
    kinds: RecordTypes,
    compression: Compression,
    /// Random bytes by which a reader finds a record from anywhere in the file.
    marker: [u8; 16],
}

impl Header {
    fn sync(&self) -> Vec<u8> {
        [&ESCAPE.to_be_bytes()[..], &self.marker].concat()
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        match wire::read_array::<4>(input)?.strip_prefix(MAGIC) {
            Some([VERSION]) => {}
            Some([old @ ..VERSION]) => return Err(damaged(format!("sequence files of version {old} are too old"))),
            _ => return Err(damaged("not a sequence file; AutoInputFormat reads both these and text")),
        }
        let kind = |class: String| WritableType::named(&class).unwrap_or_else(|| WritableType::Other(class.leak()));
        let kinds = RecordTypes { key: kind(read_class(input)?), value: kind(read_class(input)?) };
        let compression = match wire::read_array(input)? {
            [0, 0] => Compression::None,
            [1, 0] => Compression::Record(read_codec(input)?),
            [1, 1] => Compression::Block(read_codec(input)?),
            _ => return Err(damaged("the sequence file's header is damaged")),
        };
        for _ in 0..2 * wire::read_length(input)? {
            let length = wire::read_vint_length(input)?;
            io::copy(&mut input.take(length as u64), &mut io::sink())?;
        }
        Ok(Self { kinds, compression, marker: wire::read_array(input)? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(MAGIC);
        out.push(VERSION);
        wire::write_text(out, self.kinds.key.class_name().as_bytes());
        wire::write_text(out, self.kinds.value.class_name().as_bytes());
        match self.compression {
            Compression::None => out.extend([0, 0]),
            Compression::Record(codec) | Compression::Block(codec) => {
                out.extend([1, u8::from(self.compression == Compression::Block(codec))]);
                wire::write_text(out, codec.class_name().as_bytes());
            }
        }
        out.extend(0i32.to_be_bytes());
        out.extend(self.marker);
    }
}

fn read_class(input: &mut impl Read) -> io::Result<String> {
    let length = wire::read_vint_length(input)?;
    let mut name = vec![0; length.min(1024)];
    input.read_exact(&mut name)?;
    let is_class = |name: &String| name.len() == length && !name.contains(char::is_control);
    String::from_utf8(name).ok().filter(is_class).ok_or_else(|| damaged("the sequence file's header is damaged"))
}

fn read_codec(input: &mut impl Read) -> io::Result<Codec> {
    let class = read_class(input)?;
    Codec::named(&class).ok_or_else(|| damaged(format!("the codec {} is not supported", quoted(class.as_bytes()))))
}
