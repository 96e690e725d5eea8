//! An open file and its footer.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::fault::{Decoded, Fault, damaged, guarded};
use super::schema::{self, Member};
use crate::error::{About, Result};
use crate::io::input::Input;
use crate::record::Context;

const MAGIC: &[u8; 4] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8; 4] = b"PARE";

#[derive(Debug)]
pub struct ParquetFile {
    /// What messages call it.
    pub name: String,
    pub columns: Vec<Member>,
    pub(super) stored: Arc<File>,
    pub(super) length: u64,
    pub(super) metadata: ParquetMetaData,
}

/// Rows that are stored together, column by column.
#[derive(Clone, Debug)]
pub struct RowGroup {
    pub index: usize,
    /// Their numbers in the file, from 0.
    pub rows: Range<usize>,
    /// The offset of its first byte.
    pub start: u64,
}

impl ParquetFile {
    /// Reads the footer. A pipe, or a file that is compressed as a whole, is first copied to `$TMPDIR`.
    pub fn open(input: Input) -> Result<Self> {
        let name = input.name();
        let stored = seekable(input).about(&name)?;
        let length = stored.metadata().about(&name)?.len();
        let read = read_footer(&stored, length)
            .and_then(|metadata| Ok((schema::columns(metadata.file_metadata().schema_descr())?, metadata)));
        let (columns, metadata) = read.map_err(|fault| fault.at(name.clone()))?;
        Ok(Self { name, columns, stored: Arc::new(stored), length, metadata })
    }

    /// The columns, and after them the members of structs, with names such as `user.name`.
    pub fn columns_and_members(&self) -> Vec<Member> {
        schema::with_members(&self.columns)
    }

    /// The share of the file's bytes that the rows before `row` stand for, whichever columns are read.
    pub fn bytes_before(&self, row: usize) -> usize {
        (u128::from(self.length) * row as u128 / self.metadata.file_metadata().num_rows().max(1) as u128) as usize
    }

    pub fn row_groups(&self) -> impl Iterator<Item = RowGroup> {
        self.metadata.row_groups().iter().enumerate().scan(0, |rows_before, (index, group)| {
            let first = std::mem::replace(rows_before, *rows_before + group.num_rows() as usize);
            let start = group.columns().first().map_or(0, start_of).clamp(0, self.length as i64 - 1) as u64;
            Some(RowGroup { index, rows: first..*rows_before, start })
        })
    }
}

/// Where a chunk's first page lies. Some writers say 0 for a dictionary that is not there.
pub fn start_of(chunk: &ColumnChunkMetaData) -> i64 {
    chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset())
}

fn seekable(input: Input) -> io::Result<File> {
    let in_place = match &input {
        Input::Stdin => Some(File::from(io::stdin().as_fd().try_clone_to_owned()?)),
        Input::Whole(file) | Input::Range(file, _) => Some(file.open().and_then(|_| File::open(&file.path))?),
        Input::File(path) if path.is_file() => Some(File::open(path)?),
        Input::File(_) | Input::Stream { .. } => None,
    };
    if let Some(mut file) = in_place
        && file.stream_position().is_ok_and(|position| position == 0)
        && bytes_at(&file, 0).is_ok_and(|start| start == *MAGIC)
    {
        return Ok(file);
    }
    let input = if let Input::Range(file, _) = input { Input::Whole(file) } else { input };
    let (mut stream, _) = input.decompress(&Context::default())?;
    let about_copy = |error: io::Error| match error.raw_os_error() {
        Some(_) => io::Error::other(format!("cannot make a copy in {}: {error}", std::env::temp_dir().display())),
        None => error,
    };
    let mut copy = tempfile::tempfile().map_err(about_copy)?;
    // The first bytes are enough to refuse any other format.
    io::copy(&mut io::Read::take(&mut stream, MAGIC.len() as u64), &mut copy)?;
    if bytes_at(&copy, 0).is_ok_and(|start| start == *MAGIC) {
        io::copy(&mut BufReader::with_capacity(1 << 20, stream), &mut copy).map_err(about_copy)?;
    }
    Ok(copy)
}

fn bytes_at(file: &File, offset: u64) -> io::Result<[u8; 4]> {
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}

fn read_footer(file: &File, length: u64) -> Decoded<ParquetMetaData> {
    let refusal = match bytes_at(file, 0).ok().as_ref() {
        Some(MAGIC) => None,
        Some(ENCRYPTED_MAGIC) => Some("this Parquet file is encrypted; decrypt it with the tool that wrote it"),
        _ if length == 0 => Some("this is empty, and even a Parquet file without rows has a footer"),
        _ => Some("this is not a Parquet file, which starts with PAR1; choose the cutter for its format"),
    };
    if let Some(problem) = refusal {
        return Err(Fault::Unsupported(problem.to_owned()));
    }
    if length < 12 || bytes_at(file, length - 4)? != *MAGIC {
        return Err(damaged("it has no footer, so it was cut off or is still being written"));
    }
    let size = u64::from(u32::from_le_bytes(bytes_at(file, length - 8)?));
    let start = (length - 8).checked_sub(size).ok_or_else(|| damaged("its footer is longer than the file"))?;
    let mut footer = vec![0; size as usize];
    file.read_exact_at(&mut footer, start)?;
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = guarded(|| ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options)))?;
    let rows = metadata.row_groups().iter().try_fold(0i64, |sum, group| {
        let is_possible =
            group.num_rows() >= 0 && group.num_columns() == metadata.file_metadata().schema_descr().num_columns();
        sum.checked_add(group.num_rows()).filter(|_| is_possible)
    });
    if rows != Some(metadata.file_metadata().num_rows()) {
        return Err(damaged("its row groups do not add up to its rows"));
    }
    Ok(metadata)
}
