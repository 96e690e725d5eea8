//! Splits of a bzip2 file. A block belongs to the split in which it starts, and lines are then
//! shared out as in a plain file: each split reads from the first line end in its own text to
//! the first line end after that text.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use memchr::{memchr2, memmem};

use crate::error::{About, Result};
use crate::io::codec::bzip2_blocks::Bzip2Blocks;
use crate::io::file::InputFile;
use crate::io::input::Input;
use crate::record::Context;

/// The whole lines of one split, or its whole records if there is a `delimiter`.
pub fn split(file: &Arc<InputFile>, split: Range<u64>, delimiter: Option<&[u8]>, context: &Context) -> Result<Input> {
    if split.start == 0 && split.end >= file.length {
        return Ok(Input::Whole(file.clone()));
    }
    let packed = Input::Range(file.clone(), split.start..u64::MAX).open(context).about(file.name().display())?;
    let lines = Lines {
        blocks: Bzip2Blocks::new(packed, split.clone()),
        delimiter: delimiter.map(Into::into),
        text: Vec::new(),
        own_end: None,
        unread: 0..0,
        drops_first: split.start > 0,
    };
    let name = format!("{} (the split at byte {})", file.name().display(), split.start);
    Ok(Input::Stream { name, offset: split.start, stream: Box::new(lines) })
}

struct Lines {
    blocks: Bzip2Blocks,
    delimiter: Option<Vec<u8>>,
    /// The latest blocks, decompressed.
    text: Vec<u8>,
    /// Where the split's own blocks end in `text`, once that is known.
    own_end: Option<usize>,
    unread: Range<usize>,
    drops_first: bool,
}

/// How far a search for a terminator may go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    OwnText,
    EndOfFile,
}

impl Lines {
    /// Appends a block to `text`; false if there is none.
    fn load(&mut self) -> io::Result<bool> {
        let before = self.text.len();
        let is_own = self.blocks.next(&mut self.text)?;
        if is_own != Some(true) {
            self.own_end.get_or_insert(before);
        }
        Ok(is_own.is_some())
    }

    /// The end of the first terminator that starts at `from` or later, or else of the file.
    fn boundary(&mut self, mut from: usize, reach: Reach) -> io::Result<Option<usize>> {
        loop {
            let rest = &self.text[from..];
            let (end, longest) = match &self.delimiter {
                Some(delimiter) => (memmem::find(rest, delimiter).map(|at| at + delimiter.len()), delimiter.len()),
                None => {
                    let end = memchr2(b'\n', b'\r', rest).and_then(|at| match rest[at..] {
                        [b'\r'] => None,
                        [b'\r', b'\n', ..] => Some(at + 2),
                        _ => Some(at + 1),
                    });
                    (end, 2)
                }
            };
            if let Some(end) = end {
                return Ok(Some(from + end));
            }
            from += rest.len().saturating_sub(longest - 1);
            if reach == Reach::OwnText && self.own_end.is_some_and(|own_end| from >= own_end) {
                return Ok(None);
            }
            if !self.load()? {
                return Ok(Some(self.text.len()));
            }
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let start = if std::mem::take(&mut self.drops_first) {
            let Some(start) = self.boundary(0, Reach::OwnText)? else { return Ok(()) };
            start
        } else {
            self.text.clear();
            self.load()?;
            0
        };
        let end = if let Some(own_end) = self.own_end { self.boundary(own_end, Reach::EndOfFile)? } else { None };
        self.unread = start..end.unwrap_or(self.text.len()).max(start);
        Ok(())
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.own_end.is_some() {
                return Ok(0);
            }
            self.refill()?;
        }
        let count = (&self.text[self.unread.clone()]).read(buffer)?;
        self.unread.start += count;
        Ok(count)
    }
}
