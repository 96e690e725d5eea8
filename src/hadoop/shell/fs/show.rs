//! The commands that print what files hold.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::thread;
use std::time::Duration;

use super::Shell;
use super::entry::Entry;
use crate::error::Result;
use crate::format::sequence::SequenceReader;
use crate::format::{Form, converted};
use crate::io::content::Content;
use crate::io::file::InputFile;
use crate::io::output::Output;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};
use crate::record::{Context, Sink, Turn, drain};

/// How much `-head` and `-tail` show.
const GLIMPSE: u64 = 1024;

/// Copies all of `input` to `output`.
pub fn pour(input: impl Read, output: &Output) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 20, input);
    while let bytes @ [_, ..] = input.fill_buf()? {
        output.write(bytes).map_err(io::Error::other)?;
        let length = bytes.len();
        input.consume(length);
    }
    Ok(())
}

pub fn cat(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| file.about(pour(file.open()?, &shell.stdout)))
}

/// As in Hadoop, the operand of `-head` and `-tail` is not a glob.
pub fn head(shell: &Shell) -> Result<()> {
    let file = Entry::named(shell.operands[0], &shell.site.hdfs)?;
    file.about(pour(file.open()?.take(GLIMPSE), &shell.stdout))
}

pub fn tail(shell: &Shell) -> Result<()> {
    let file = Entry::named(shell.operands[0], &shell.site.hdfs)?;
    let pause = shell.value("-s").and_then(|text| text.parse().ok()).unwrap_or(5000);
    let mut position = file.metadata()?.len().saturating_sub(GLIMPSE);
    loop {
        let mut input = file.open()?;
        file.about(input.seek(SeekFrom::Start(position)).and_then(|_| pour(&input, &shell.stdout)))?;
        if !shell.has("-f") {
            return Ok(());
        }
        position = file.about(input.stream_position())?;
        thread::sleep(Duration::from_millis(pause));
    }
}

pub fn text(shell: &Shell) -> Result<()> {
    shell.each(shell.matches(shell.operands)?, |file| {
        let input = BufReader::new(file.open()?);
        let stored = InputFile::new(&file.path()?)?;
        if stored.content == Content::Sequence {
            let records = SequenceReader::open(&stored, 0..u64::MAX, &Context::default())?;
            let layout = Layout::Joined(b"\t".to_vec());
            let lines = LineWriter::new(&shell.stdout, Turn::default(), &layout, LineEnd::Newline);
            let mut lines = converted(lines, records.kinds(), Form::Printed);
            return drain(&records, &mut lines).and(lines.finish());
        }
        file.about(match stored.content.codec() {
            Some(codec) => codec.decoder(input).and_then(|text| pour(text, &shell.stdout)),
            None => pour(input, &shell.stdout),
        })
    })
}
