//! Encodes the lines of one row group, a chunk for each column.

use std::sync::Arc;

use bytes::Bytes;
use itertools::{Itertools, izip};
use parquet::basic::TimeUnit;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{BoolType, DataType, DoubleType, FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::stored::{self, Stored};
use super::texts::TextChunk;
use super::{Typed, each_cell};
use crate::error::quoted;
use crate::format::parquet::nested::quote;
use crate::map::{STRING_MARK, is_json_literal};
use crate::record::cell;

/// Lines are cut into cells about this many bytes at a time, and at least this many for each column.
const BATCH_BYTES: usize = 32 << 10;
const BYTES_OF_COLUMN: usize = 1 << 10;

enum Encoder<'a> {
    Texts(Box<TextChunk>),
    Others(Box<ColumnWriter<'a>>),
}

/// The pages of each column, with what the footer needs to know of them.
pub fn encode(typed: &Typed, mut lines: &[u8]) -> Result<Vec<(Bytes, ColumnCloseResult)>> {
    let columns = typed.schema.columns();
    let mut chunks = columns.iter().map(|_| TrackedWrite::new(Vec::new())).collect_vec();
    let mut encoders = izip!(columns, &typed.types, &mut chunks)
        .map(|(column, stored, chunk)| match stored {
            Stored::Text | Stored::Binary | Stored::Json => Encoder::Texts(Box::default()),
            _ => {
                let pages = Box::new(SerializedPageWriter::new(chunk));
                Encoder::Others(get_column_writer(column.clone(), typed.properties.clone(), pages).into())
            }
        })
        .collect_vec();
    let mut cells = vec![Vec::new(); columns.len()];
    while !lines.is_empty() {
        let least = BATCH_BYTES.max(BYTES_OF_COLUMN * columns.len()).min(lines.len() - 1);
        let batch;
        (batch, lines) =
            lines.split_at(memchr::memchr(b'\n', &lines[least..]).map_or(lines.len(), |end| least + end + 1));
        each_cell(batch, |column, cell, ends_row| {
            cells[column].push(cell);
            if ends_row {
                cells[column + 1..].iter_mut().for_each(|lacking| lacking.push(b""));
            }
        });
        let has_escapes = cell::has_escapes(batch);
        for (encoder, &stored, cells) in izip!(&mut encoders, &typed.types, &mut cells) {
            match encoder {
                Encoder::Texts(chunk) if !has_escapes && stored != Stored::Json => {
                    chunk.write(cells, &cells.iter().copied().filter(|cell| !cell.is_empty()).collect_vec())?;
                }
                Encoder::Texts(chunk) => write_spelled(chunk, stored, cells)?,
                Encoder::Others(writer) => write_others(writer, stored, cells)?,
            }
            cells.clear();
        }
    }
    let close = |(encoder, column): (Encoder, _)| match encoder {
        Encoder::Texts(chunk) => chunk.close(Arc::clone(column)).map(|(pages, closed)| (Some(pages), closed)),
        Encoder::Others(writer) => writer.close().map(|closed| (None, closed)),
    };
    let closed: Vec<_> = izip!(encoders, columns).map(close).try_collect()?;
    izip!(chunks, closed)
        .map(|(chunk, (own, closed))| Ok((own.unwrap_or(chunk.into_inner()?.into()), closed)))
        .collect()
}

/// Writes cells that may differ from their texts.
fn write_spelled(chunk: &mut TextChunk, stored: Stored, cells: &[&[u8]]) -> Result<()> {
    let texts = cells.iter().filter(|cell| !cell.is_empty()).map(|cell| {
        let text = cell::unescape(cell.strip_suffix(&[STRING_MARK]).unwrap_or(cell));
        if stored != Stored::Json || is_json_literal(cell) {
            return text;
        }
        let mut string = Vec::new();
        quote(&text, &mut string);
        string.into()
    });
    chunk.write(cells, &texts.collect_vec().iter().map(|text| &**text).collect_vec())
}

fn write_others(writer: &mut ColumnWriter, stored: Stored, cells: &[&[u8]]) -> Result<()> {
    match stored {
        Stored::Text | Stored::Binary | Stored::Json => unreachable!("texts have their own encoder"),
        Stored::Boolean => write::<BoolType>(writer, cells, |cell| Some(cell == b"true")),
        Stored::Integer => write::<Int64Type>(writer, cells, |cell| stored::units(cell, 0)?.try_into().ok()),
        Stored::Decimal(scale) => write::<Int64Type>(writer, cells, |cell| stored::units(cell, scale)?.try_into().ok()),
        Stored::WideDecimal(scale) => write::<FixedLenByteArrayType>(writer, cells, |cell| {
            Some(stored::units(cell, scale)?.to_be_bytes().to_vec().into())
        }),
        Stored::Double => write::<DoubleType>(writer, cells, stored::double),
        Stored::Date => write::<Int32Type>(writer, cells, stored::days),
        Stored::Timestamp { unit, is_utc } => write::<Int64Type>(writer, cells, |cell| {
            let nanos = stored::nanoseconds(cell, is_utc)?;
            if unit == TimeUnit::NANOS { nanos } else { nanos / 1000 }.try_into().ok()
        }),
    }
}

#[inline]
fn write<'a, T: DataType>(
    writer: &mut ColumnWriter,
    cells: &[&'a [u8]],
    value_of: impl Fn(&'a [u8]) -> Option<T::T>,
) -> Result<()> {
    let levels: Vec<_> = cells.iter().map(|cell| i16::from(!cell.is_empty())).collect();
    let mut values = Vec::with_capacity(cells.len());
    for cell in cells.iter().filter(|cell| !cell.is_empty()) {
        let misfit = || ParquetError::General(format!("{} does not fit the type of its column", quoted(cell)));
        values.push(value_of(cell).ok_or_else(misfit)?);
    }
    parquet::column::writer::get_typed_column_writer_mut::<T>(writer)
        .write_batch(&values, Some(&levels), None)
        .map(drop)
}
