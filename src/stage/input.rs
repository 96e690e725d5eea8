//! The records that `mr-combine` and `mr-reduce` read.

use super::BoundStage;
use crate::error::{Error, Result};
use crate::hadoop::{Settings, Task};
use crate::io::input::Input;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::text::KeyedLines;
use crate::record::{Context, Record, Source, tap};

/// Set to `fail` for a submitted job whose mapper is another program. `mr-run` skips that mapper's blank lines, as a pipe
/// does, but Hadoop passes each on as a record with an empty key and value.
pub const EMPTY_RECORDS: &str = "mrtools.empty.records";

impl BoundStage {
    pub(super) fn records(&self, read: ReadOptions, task: Option<&Task>, context: &Context) -> Result<impl Source> {
        let lines =
            KeyedLines { cut: self.cut.clone(), line_end: self.options.line_end, skip_blank: true, pads_keys: true };
        let source = Blocks::new(Input::list(&self.options.files)?, lines, read.without_joined_marks(), context);
        let refuses_empty = task.is_some_and(|task| task.word(EMPTY_RECORDS).as_deref() == Some("fail"));
        let empty_key = self.cut.separator.repeat(self.cut.fields - 1);
        Ok(tap(Box::new(source), move |records: &[Record]| {
            if refuses_empty && records.contains(&Record { key: &empty_key, value: b"" }) {
                return Err(Error::Failed(
                    "the mapper wrote a blank line or a lone separator, which Hadoop does not tell apart; \
                     make it leave out blank lines, as `grep .` does"
                        .to_owned(),
                ));
            }
            Ok(())
        }))
    }
}
