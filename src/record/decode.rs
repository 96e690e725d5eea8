//! Turns an input's bytes into its text: decodes them, and drops what stands before the first line.

use std::io::{self, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::blocks::ReadOptions;
use super::scan::{LineEnd, has_lone_cr};
use super::{Context, cr_lines};
use crate::io::content::{Content, is_binary};
use crate::io::input::{Division, Input, Stream};
use crate::io::peek::Peek;

pub const UTF8_MARK: [u8; 3] = *b"\xEF\xBB\xBF";

/// The property by which `mr-run` tells its mapper that the lines are UTF-8 by now, whatever `--encoding` says.
pub const ALREADY_DECODED: &str = "stream.mrtools.input.decoded";

/// How the bytes of a file become text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decoding {
    /// A UTF-8 byte-order mark is dropped, and nothing else is touched.
    #[default]
    Hadoop,
    /// A file that is marked as UTF-16 is decoded too, and the zeros at the start of a truncated log are dropped.
    Marked,
    /// Like `Marked`, but a file without a mark is decoded from this encoding.
    Stated(&'static Encoding),
}

/// What standard input is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stdin {
    /// A file or a pipe like any other.
    #[default]
    Unknown,
    /// A map task's lines, from the start of a file. The job has decompressed them.
    FirstSplit,
    /// The same in a job that `mr-run` has submitted to a cluster, which must fail where it cannot read as `mr-run` does.
    FirstSplitOnCluster,
    /// A map task's lines, which `mr-run` has also decoded.
    Decoded,
    /// A map task's lines, from further on in a file.
    LaterSplit,
    /// What earlier steps of a job wrote, in which every byte is data.
    Shuffled,
}

/// An input's text, ready to be cut into records.
pub struct Decoded {
    pub stream: Stream,
    pub division: Division,
    /// Where `stream` starts in the decoded file.
    pub offset: u64,
    /// The first line is the first of its file.
    pub starts_file: bool,
    /// Its lines ended in CR, for which `stream` has LF.
    pub ends_in_cr: bool,
}

pub fn open(input: Input, options: &ReadOptions, context: &Context) -> io::Result<Decoded> {
    let stdin = if input.is_piped_stdin() { options.stdin } else { Stdin::Unknown };
    let offset = input.offset();
    let (stream, mut division) = match stdin {
        Stdin::Unknown => input.open_for_threads(context)?,
        _ => (input.open_as_is(context)?, Division::None),
    };
    if let Decoding::Stated(encoding) = options.decoding
        && !encoding.is_ascii_compatible()
        && !matches!(stdin, Stdin::Unknown | Stdin::Decoded)
    {
        let name = encoding.name();
        return Err(io::Error::other(format!("a task's lines cannot be {name}, as the job has cut them as bytes")));
    }
    if offset > 0 || !matches!(stdin, Stdin::Unknown | Stdin::FirstSplit | Stdin::FirstSplitOnCluster) {
        let (stream, division) = match options.decoding {
            Decoding::Stated(encoding) if stdin != Stdin::Decoded => (decoder(encoding, stream), Division::None),
            _ => (stream, division),
        };
        return Ok(Decoded { stream, division, offset, starts_file: false, ends_in_cr: false });
    }

    let mut start = Peek::new(stream);
    if let Some(problem) = damage_by_hadoop(&mut start, stdin) {
        return Err(io::Error::other(problem));
    }
    // Its mark starts like that of UTF-16.
    if options.decoding != Decoding::Hadoop
        && (start.starts_with(b"\xff\xfe\0\0") || start.starts_with(b"\0\0\xfe\xff"))
    {
        return Err(io::Error::other("the file is UTF-32; convert it with `iconv -f utf-32 -t utf-8`"));
    }
    if let Some((encoding, mark)) = encoding_of(&mut start, options.decoding) {
        division = Division::None;
        start.skip(mark);
        start = Peek::new(decoder(encoding, Box::new(start.into_reader()?)));
    }
    let mut offset = 0;
    if options.decoding != Decoding::Hadoop && options.line_end != LineEnd::Nul {
        (start, offset) = skip_hole(start)?;
    }
    if start.starts_with(&UTF8_MARK) {
        start.skip(UTF8_MARK.len());
        offset += UTF8_MARK.len() as u64;
    }
    let stream = Box::new(start.into_reader()?);
    let (stream, ends_in_cr) = match options.line_end {
        LineEnd::Newline => cr_lines::translate(stream)?,
        _ => (stream as Stream, false),
    };
    let division = if ends_in_cr { Division::None } else { division };
    Ok(Decoded { stream, division, offset, starts_file: true, ends_in_cr })
}

/// Why the lines that Hadoop has made of a file are not the file's, as far as their start shows.
fn damage_by_hadoop(start: &mut Peek<Stream>, stdin: Stdin) -> Option<&'static str> {
    if stdin != Stdin::Unknown && encoding_of(start, Decoding::Marked).is_some() {
        return Some(
            "the file is UTF-16, whose lines Hadoop cuts in the wrong places; convert it with `iconv -f utf-16 -t utf-8`",
        );
    }
    if stdin != Stdin::FirstSplitOnCluster {
        return None;
    }
    if Content::of(start, None) != Content::Text {
        return Some(
            "the file is not text; Hadoop knows a codec only by the file's suffix, so rename or decompress it",
        );
    }
    let text = start.up_to(cr_lines::DECISIVE);
    let is_one_line = memchr::memchr(b'\n', text).is_some_and(|end| end + 1 == text.len());
    (is_one_line && has_lone_cr(LineEnd::Newline.trim(&text[..text.len() - 1])))
        .then_some("the file seems to have CR line ends; if so, add -D textinputformat.record.delimiter=$'\\r'")
}

/// The encoding from which a file must be decoded, if any, and the length of the mark that says so.
pub fn encoding_of(start: &mut Peek<impl Read>, decoding: Decoding) -> Option<(&'static Encoding, usize)> {
    match decoding {
        Decoding::Hadoop => None,
        _ if start.starts_with(b"\xff\xfe") => Some((encoding_rs::UTF_16LE, 2)),
        _ if start.starts_with(b"\xfe\xff") => Some((encoding_rs::UTF_16BE, 2)),
        Decoding::Stated(encoding) if !start.starts_with(&UTF8_MARK) => Some((encoding, 0)),
        _ => None,
    }
}

fn decoder(encoding: &'static Encoding, stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_sniffing(false).build(stream))
}

/// Drops and counts the zeros that a log starts with once it was truncated while its writer kept its position.
/// A single zero, or zeros before other binary bytes, are data.
fn skip_hole(mut start: Peek<Stream>) -> io::Result<(Peek<Stream>, u64)> {
    if !start.starts_with(&[0, 0]) {
        return Ok((start, 0));
    }
    let zeros = start.skip_all(0);
    if start.byte(0).is_none_or(|next| !is_binary(&[0, next])) {
        return Ok((start, zeros));
    }
    Ok((Peek::new(Box::new(io::repeat(0).take(zeros).chain(start.into_reader()?))), 0))
}
