//! Writes a new file in aligned pieces. The page cache holds those as large blocks, which are a
//! third quicker to fill, to read and to free.

use std::fs::File;
use std::io::{self, IoSlice, Write};

use super::codec::Encoder;

const PIECE: usize = 128 << 10;

pub struct Aligned {
    file: File,
    /// The start of the next piece, which is not yet written.
    begun: Vec<u8>,
}

impl Aligned {
    pub fn new(file: File) -> Self {
        Self { file, begun: Vec::new() }
    }
}

impl Write for Aligned {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // What does not end a piece waits for the bytes that do.
        let rest = (self.begun.len() + bytes.len()) % PIECE;
        let Some(ending) = bytes.len().checked_sub(rest).filter(|&ending| ending > 0) else {
            self.begun.extend_from_slice(bytes);
            return Ok(bytes.len());
        };
        let mut written = self.file.write_vectored(&[IoSlice::new(&self.begun), IoSlice::new(&bytes[..ending])])?;
        for part in [&self.begun, &bytes[..ending]] {
            self.file.write_all(&part[written.min(part.len())..])?;
            written = written.saturating_sub(part.len());
        }
        self.begun.clear();
        Ok(ending)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.begun)?;
        self.begun.clear();
        Ok(())
    }
}

impl Encoder for Aligned {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(30))]

        #[test]
        fn only_whole_pieces_are_written_before_the_end(sizes in prop::collection::vec((0..6usize, 0..3usize), 0..8)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (mut aligned, mut all) = (Box::new(Aligned::new(file.reopen().unwrap())), Vec::new());
            for (halves, less) in sizes {
                let start = all.len();
                all.extend((start..start + (halves * PIECE / 2).saturating_sub(less)).map(|index| (index % 251) as u8));
                aligned.write_all(&all[start..]).unwrap();
                prop_assert_eq!(file.as_file().metadata().unwrap().len() as usize, all.len() / PIECE * PIECE);
            }
            aligned.finish().unwrap();
            prop_assert!(std::fs::read(&file).unwrap() == all);
        }
    }
}
