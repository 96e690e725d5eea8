//! What the formats have in common that write each row as one line.

use std::sync::Mutex;

use super::Encoder;
use crate::error::{Error, Result};
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::os::lock;
use crate::os::simd::append;
use crate::record::scan::LineEnd;
use crate::record::text::Layout;
use crate::record::{Record, Sink, Turn, large};

pub trait LineFormat: Send + Sync {
    /// The line above the rows, if there is one.
    fn header(&self) -> Result<Option<Vec<u8>>, String>;

    /// Appends a row without its line end, or says why this format cannot hold it.
    fn write_row(&self, layout: &Layout, record: &Record, out: &mut Vec<u8>) -> Result<(), String>;
}

/// Rows as they came.
pub struct Verbatim<'a> {
    /// Without the last byte of its line end.
    header: &'a [u8],
    has_crlf: bool,
}

impl<'a> Verbatim<'a> {
    /// Rows end as the `header` does. Returns the last byte of that end too.
    pub fn under(header: &'a [u8], usual: LineEnd) -> (Self, u8) {
        let (header, line_end) = match header {
            [header @ .., end] if usual.bytes().contains(end) || usual != LineEnd::Nul && *end == b'\r' => {
                (header, *end)
            }
            _ => (header, usual.byte()),
        };
        (Self { header, has_crlf: line_end == b'\n' && header.ends_with(b"\r") }, line_end)
    }
}

impl LineFormat for Verbatim<'_> {
    fn header(&self) -> Result<Option<Vec<u8>>, String> {
        Ok((!self.header.is_empty()).then(|| self.header.to_vec()))
    }

    #[inline(always)]
    fn write_row(&self, _: &Layout, record: &Record, out: &mut Vec<u8>) -> Result<(), String> {
        append(out, record.value);
        out.extend(self.has_crlf.then_some(b'\r'));
        Ok(())
    }
}

pub struct LineEncoder<'a, F> {
    format: F,
    layout: &'a Layout,
    line_end: u8,
    output: &'a Output,
    has_begun: Mutex<bool>,
}

impl<'a, F: LineFormat> LineEncoder<'a, F> {
    pub fn new(format: F, layout: &'a Layout, line_end: LineEnd, output: &'a Output) -> Self {
        Self::ending_in(format, layout, line_end.byte(), output)
    }

    pub fn ending_in(format: F, layout: &'a Layout, line_end: u8, output: &'a Output) -> Self {
        Self { format, layout, line_end, output, has_begun: Mutex::new(false) }
    }

    /// Writes the header, unless another thread has.
    fn begin(&self) -> Result<()> {
        let mut has_begun = lock(&self.has_begun);
        if !std::mem::replace(&mut *has_begun, true)
            && let Some(mut header) = self.format.header().map_err(Error::Failed)?
        {
            header.push(self.line_end);
            self.output.write(&header)?;
        }
        Ok(())
    }
}

impl<F: LineFormat> Encoder for LineEncoder<'_, F> {
    fn sink(&self, turn: Turn) -> Box<dyn Sink + '_> {
        Box::new(LineSink { encoder: self, outlet: Outlet::new(self.output, turn) })
    }

    fn finish(&self) -> Result<()> {
        self.begin()
    }
}

struct LineSink<'a, F> {
    encoder: &'a LineEncoder<'a, F>,
    outlet: Outlet<'a>,
}

impl<F: LineFormat> Sink for LineSink<'_, F> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let LineEncoder { format, layout, line_end, .. } = self.encoder;
        let out = &mut self.outlet.buffer;
        for record in records {
            format.write_row(layout, record, out).map_err(Error::Failed)?;
            out.push(*line_end);
        }
        self.encoder.begin()?;
        self.outlet.flush_if_full().inspect(|()| large::release(&mut self.outlet.buffer))
    }

    fn flush(&mut self) -> Result<()> {
        self.outlet.flush()
    }
}
