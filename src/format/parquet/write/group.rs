//! Encodes the lines of one row group, a chunk for each column.

use std::borrow::Cow;

use bytes::Bytes;
use itertools::izip;
use parquet::basic::TimeUnit;
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::stored::{self, Stored};
use super::{Typed, each_cell};
use crate::error::quoted;
use crate::format::parquet::nested::quote;
use crate::map::{STRING_MARK, is_json_literal};
use crate::record::cell;
use crate::record::columns::ROWS;

/// The pages of each column, with what the footer needs to know of them.
pub fn encode(typed: &Typed, lines: &Bytes) -> Result<Vec<(Bytes, ColumnCloseResult)>> {
    let mut chunks: Vec<_> = typed.types.iter().map(|_| TrackedWrite::new(Vec::new())).collect();
    let mut writers: Vec<_> = izip!(typed.schema.columns(), &mut chunks)
        .map(|(column, chunk)| {
            get_column_writer(column.clone(), typed.properties.clone(), Box::new(SerializedPageWriter::new(chunk)))
        })
        .collect();
    let mut cells = vec![Vec::new(); writers.len()];
    let mut rest = &lines[..];
    while !rest.is_empty() {
        let length = memchr::memchr_iter(b'\n', rest).nth(ROWS - 1).map_or(rest.len(), |end| end + 1);
        each_cell(&rest[..length], |column, cell, ends_row| {
            cells[column].push(cell);
            if ends_row {
                cells[column + 1..].iter_mut().for_each(|lacking| lacking.push(b""));
            }
        });
        for (writer, &stored, cells) in izip!(&mut writers, &typed.types, &mut cells) {
            write_cells(writer, stored, cells, lines)?;
            cells.clear();
        }
        rest = &rest[length..];
    }
    let closed: Vec<_> = writers.into_iter().map(ColumnWriter::close).collect::<Result<_>>()?;
    izip!(chunks, closed).map(|(chunk, closed)| Ok((chunk.into_inner()?.into(), closed))).collect()
}

fn write_cells(writer: &mut ColumnWriter, stored: Stored, cells: &[&[u8]], lines: &Bytes) -> Result<()> {
    let text = |cell: &[u8]| match cell::unescape(cell.strip_suffix(&[STRING_MARK]).unwrap_or(cell)) {
        Cow::Borrowed(text) => lines.slice_ref(text),
        Cow::Owned(text) => text.into(),
    };
    match stored {
        Stored::Text | Stored::Binary => write::<ByteArrayType>(writer, cells, |cell| Some(text(cell).into())),
        Stored::Json => write::<ByteArrayType>(writer, cells, |cell| {
            if is_json_literal(cell) {
                return Some(text(cell).into());
            }
            let mut string = Vec::new();
            quote(&text(cell), &mut string);
            Some(string.into())
        }),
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
