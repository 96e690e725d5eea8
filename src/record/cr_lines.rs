//! Files whose lines all end in CR, as older programs on a Mac save them, are read as if they ended in LF.

use std::io::{self, Read};

use memchr::memchr;

use crate::io::input::Stream;

/// A file that has a CR but no LF in this many bytes has CR line ends.
pub const DECISIVE: usize = 1 << 20;

/// Gives the bytes of `stream` with LF for its line ends, and says whether they were CRs.
/// It reads ahead only to the first LF, so that lines which trickle in are not held up.
pub fn translate(mut stream: Stream) -> io::Result<(Stream, bool)> {
    let (mut start, mut chunk) = (Vec::new(), [0; 8 << 10]);
    let ends_in_cr = loop {
        let room = chunk.len().min(DECISIVE - start.len());
        let count = match stream.read(&mut chunk[..room]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        start.extend_from_slice(&chunk[..count]);
        if memchr(b'\n', &chunk[..count]).is_some() {
            break false;
        }
        if count == 0 || start.len() == DECISIVE {
            // A last CR may be the first half of a CRLF.
            let decided = if count == 0 { &start[..] } else { &start[..DECISIVE - 1] };
            break memchr(b'\r', decided).is_some();
        }
    };
    let whole = io::Cursor::new(start).chain(stream);
    Ok((if ends_in_cr { Box::new(CrLines(whole)) } else { Box::new(whole) }, ends_in_cr))
}

struct CrLines<R>(R);

impl<R: Read> Read for CrLines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        if memchr(b'\n', &buffer[..count]).is_some() {
            return Err(io::Error::other(
                "its first MiB has only CRs for line ends, but an LF comes later, so it is unclear where lines end; \
                 pipe it through tr '\\r' '\\n' if the CRs end lines, or else through tr -d '\\r'",
            ));
        }
        for byte in &mut buffer[..count] {
            *byte = if *byte == b'\r' { b'\n' } else { *byte };
        }
        Ok(count)
    }
}
