//! The options and the life cycle that the four stages share.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use encoding_rs::Encoding;

use super::Tool;
use super::progress::Progress;
use crate::error::{Error, Result, tell};
use crate::format::parquet::Means;
use crate::format::table::{Rows, Style, TableFormat, TableWriter};
use crate::hadoop::Task;
use crate::hadoop::settings::SORT_MB;
use crate::io::input::is_descriptor;
use crate::io::output::Output;
use crate::io::scratch::{Leftovers, Scratch};
use crate::os::limits;
use crate::record::blocks::{LONGEST_RECORD, ReadOptions};
use crate::record::context::BadData;
use crate::record::counters::OWN_GROUP;
use crate::record::decode::{Decoding, Stdin};
use crate::record::evidence::Scope;
use crate::record::scan::LineEnd;
use crate::record::text::KeyCut;
use crate::record::{Context, Counter, MakeSink};
use crate::shuffle::Shuffle;

/// Room for a thread's block of input, its decoder and its output.
const MEMORY_OF_THREAD: usize = 16 << 20;

/// What the user has stated. The rest comes from the task that the stage runs in, if any, or else from the machine.
#[derive(Clone, Debug, Default)]
pub struct StageOptions {
    /// None means standard input.
    pub files: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    pub to: Option<TableFormat>,
    pub separator: Option<Vec<u8>>,
    pub key_fields: Option<usize>,
    pub line_end: LineEnd,
    pub encoding: Option<&'static Encoding>,
    pub bad_data: BadData,
    pub max_record: Option<usize>,
    pub memory: Option<usize>,
    pub scratch_folders: Vec<PathBuf>,
    pub threads: Option<usize>,
    pub stats: bool,
}

impl StageOptions {
    /// `default`, with whatever the flags change.
    pub fn key_cut(&self, default: KeyCut) -> KeyCut {
        KeyCut {
            separator: self.separator.clone().unwrap_or(default.separator),
            fields: self.key_fields.unwrap_or(default.fields),
        }
    }

    /// Where the key ends in the lines that the stage reads.
    pub fn input_cut(&self, task: Option<&Task>) -> Result<KeyCut> {
        Ok(self.key_cut(task.map(Task::input_cut).transpose()?.unwrap_or_default()))
    }

    pub fn decoding(&self) -> Decoding {
        self.encoding.map_or(Decoding::Marked, Decoding::Stated)
    }

    pub fn read_options(&self, task: Option<&Task>) -> ReadOptions {
        ReadOptions {
            line_end: self.line_end,
            max_record: self.max_record.unwrap_or(256 << 20).min(LONGEST_RECORD),
            decoding: self.decoding(),
            stdin: task.map_or(Stdin::Unknown, Task::stdin),
            ..ReadOptions::default()
        }
    }

    pub fn memory(&self, task: Option<&Task>) -> usize {
        let of_task = || task.map(|task| task.count(SORT_MB).unwrap_or(100).saturating_mul(1 << 20));
        self.memory.or_else(of_task).unwrap_or_else(|| limits::memory() / 4)
    }

    /// A task keeps to the cores that its container was given.
    pub fn threads(&self, task: Option<&Task>) -> usize {
        let of_task = |task: &Task| task.count(&task.side().property("cpu.vcores")).unwrap_or(1).min(limits::cores());
        let wanted = self.threads.or_else(|| task.map(of_task)).unwrap_or_else(limits::cores);
        wanted.min((self.memory(task) / MEMORY_OF_THREAD).max(2))
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.scratch_folders.clone(), Leftovers::Remove)
    }

    /// A sort in byte order, with this stage's means.
    pub fn shuffle(&self, task: Option<&Task>, context: &Context) -> Shuffle {
        Shuffle::new(self.memory(task), self.threads(task), self.scratch(), context)
    }

    /// The format that is asked of a stage which would otherwise write records.
    pub fn asked_format(&self) -> Option<TableFormat> {
        self.to.or(self.stated_format().filter(|&format| format == TableFormat::Parquet))
    }

    /// The format that `--to` or the output's suffix names.
    pub fn stated_format(&self) -> Option<TableFormat> {
        self.to.or_else(|| TableFormat::of_path(self.output.as_deref()?))
    }

    /// The format in which a command on a table writes its result.
    pub fn table_format(&self) -> TableFormat {
        self.stated_format().unwrap_or(if self.writes_to_terminal() { TableFormat::Table } else { TableFormat::Tsv })
    }

    /// Whether the output is a place of its own, so that whoever reads standard output depends on nothing.
    pub fn writes_to_a_file(&self) -> bool {
        self.output.as_deref().is_some_and(|path| !is_descriptor(path))
    }

    pub fn writes_to_terminal(&self) -> bool {
        self.output.is_none() && io::stdout().is_terminal()
    }

    /// What a writer of Parquet may use.
    pub fn means(&self) -> Means {
        let folder = self.scratch_folders.first().cloned().unwrap_or_else(std::env::temp_dir);
        Means { folder, threads: self.threads(None), memory: self.memory(None) }
    }

    /// Lets `fill` write `rows` to `output` as a table.
    pub fn write_table(
        &self,
        format: TableFormat,
        rows: Rows,
        output: &Output,
        fill: impl FnOnce(&MakeSink) -> Result<()>,
    ) -> Result<()> {
        if format == TableFormat::Parquet && self.writes_to_terminal() {
            return Err(Error::Usage("Parquet is not for a terminal; name a file with -o".into()));
        }
        let style = Style { format, separator: self.separator.clone(), line_end: self.line_end, means: self.means() };
        TableWriter::new(&style, &rows, output).write(fill)
    }

    /// Does a stage's `work`, puts its output in place and reports its counters, of which those
    /// in `shown` appear under `--stats` even if they are zero.
    pub fn run(
        &self,
        tool: Tool,
        task: Option<&Task>,
        shown: &[Counter],
        work: impl FnOnce(&Context, &Output) -> Result<()>,
    ) -> Result<()> {
        let output = self.output.as_deref().map_or_else(Output::stdout, Output::replacing)?;
        let progress = task.is_none().then(Progress::on_terminal).flatten();
        let output = match &progress {
            Some(progress) if !self.writes_to_a_file() => progress.ending_at_first_write(output),
            _ => output,
        };
        let context = Context::new(if task.is_some() { Scope::Share } else { Scope::WholeInput });
        thread::scope(|scope| {
            let (_working, stopped) = mpsc::channel::<()>();
            if let Some(task) = task {
                scope.spawn(|| report_progress(tool, task, &context, stopped));
            } else if let Some(progress) = &progress {
                scope.spawn(|| progress.show(tool, &self.files, &context, stopped));
            }
            work(&context, &output)
        })?;
        context.evidence().verdict()?;
        output.finish()?;

        let skipped = context.counters().get(Counter::BadRecordsSkipped);
        if let Some(task) = task {
            task.listener().reports(context.evidence()).into_iter().for_each(|report| task.report(report));
            if skipped > 0 {
                task.report(format_args!("counter:{OWN_GROUP},Bad records skipped,{skipped}"));
            }
        } else if skipped > 0 {
            tell(format_args!("{}: skipped {skipped} bad record{}", tool.name(), if skipped == 1 { "" } else { "s" }));
        }
        if self.stats {
            tell(context.counters().block(shown));
        }
        Ok(())
    }
}

/// Keeps Hadoop from taking long, silent work for a hang. A stage that really is stuck stays silent.
fn report_progress(tool: Tool, task: &Task, context: &Context, stopped: mpsc::Receiver<()>) {
    let interval = (task.timeout() / 4).clamp(Duration::from_millis(10), Duration::from_secs(10));
    let mut seen = 0;
    while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        if std::mem::replace(&mut seen, context.ticks()) != seen {
            let read = context.counters().get(Counter::BytesRead);
            task.report(format_args!("status:{} has read {read} bytes", tool.name()));
        }
    }
}
