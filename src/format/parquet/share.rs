//! How a map task that is a child process gets its rows: not through its standard input, but from the file itself.

use std::path::PathBuf;

use crate::error::Result;
use crate::hadoop::{Settings, Task};
use crate::io::file::InputFile;
use crate::io::input::Input;

/// The path by which `mr-run` tells `mr-map parquet` of its task's file.
pub const FILE_OF_TASK: &str = "mrtools.parquet.file";

/// What `mr-map parquet` reads in `task`, given the `files` of its command line.
pub fn inputs_of(task: &Task, files: &[PathBuf]) -> Result<Vec<Input>> {
    let Some(path) = task.get(FILE_OF_TASK).filter(|_| files.is_empty()) else { return Input::list(files) };
    let start = task.number_in("mapreduce.map.input.start", 0..=i64::MAX as usize)? as u64;
    let length = task.number_in("mapreduce.map.input.length", 0..=i64::MAX as usize)? as u64;
    Ok(vec![Input::Range(InputFile::new(path.as_ref())?, start..start + length)])
}
