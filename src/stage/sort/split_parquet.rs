//! `--split-by` for Parquet. All files get the same types, as other tools go by those of the first file.

use itertools::Itertools;

use super::split::Splitter;
use crate::error::Result;
use crate::format::parquet::{Means, Writer};
use crate::io::output::Output;
use crate::record::Turn;
use crate::record::cell::Column;
use crate::record::scan::LineEnd;
use crate::record::text::{Layout, LineWriter};

/// Writes the rows of each value to the output that `create` makes for that value.
pub fn write(
    mut splitter: Splitter,
    columns: &[Column],
    means: &Means,
    create: impl Fn(&[u8]) -> Result<Output>,
) -> Result<()> {
    let writer = Writer::new(means);
    let (mut values, mut bounds) = (Vec::new(), vec![0]);
    while let Some(value) = splitter.next_value()? {
        let mut lines = LineWriter::new(writer.lines(), Turn::default(), &Layout::ValueOnly, LineEnd::Newline);
        splitter.write_rows(&value, &mut lines)?;
        values.push(value);
        bounds.push(writer.lines().written());
    }
    let typed = writer.typed(columns)?;
    values.iter().zip(bounds.iter().tuple_windows()).try_for_each(|(value, (&start, &end))| {
        let output = create(value)?;
        typed.write(start..end, &output).and_then(|()| output.finish())
    })
}
