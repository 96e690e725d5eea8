//! The options and the life cycle that the four stages share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clap::builder::{OsStringValueParser, RangedU64ValueParser, TypedValueParser};
use encoding_rs::Encoding;

use super::task::Task;
use super::{parse_bytes, parse_size, tell};
use crate::child::findings;
use crate::error::Result;
use crate::io::codec::Codec;
use crate::io::output::Output;
use crate::io::scratch::Scratch;
use crate::os::limits;
use crate::record::blocks::{LONGEST_RECORD, ReadOptions};
use crate::record::context::BadData;
use crate::record::counters::OWN_GROUP;
use crate::record::decode::{Decoding, Stdin};
use crate::record::evidence::Scope;
use crate::record::scan::LineEnd;
use crate::record::text::KeyCut;
use crate::record::{Context, Counter};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options of every stage")]
#[command(arg = super::manual::option())]
pub struct StageArgs {
    /// Write FILE instead of standard output; it appears whole or not at all, compressed by its suffix
    #[arg(short, long, value_name = "FILE", value_parser = output_parser())]
    pub output: Option<PathBuf>,
    /// Separate fields by SEP instead of a tab
    #[arg(short = 't', long = "field-separator", value_name = "SEP", value_parser = separator_parser(), allow_hyphen_values = true)]
    pub separator: Option<Separator>,
    /// The key is the first N fields [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=65_536))]
    pub key_fields: Option<usize>,
    /// End records at NUL instead of at line ends
    #[arg(short, long)]
    pub zero_terminated: bool,
    /// Read text that is not UTF-8, such as latin1, cp1251, shift_jis or utf-16le; the output is UTF-8
    #[arg(long, value_name = "LABEL", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Skip bad records and say how many, instead of stopping at the first
    #[arg(long)]
    pub skip_bad: bool,
    /// Refuse a record longer than SIZE [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub max_record: Option<usize>,
    /// Keep memory within SIZE, such as 100M or 10% [default: a quarter of what is available]
    #[arg(short = 'S', long, value_name = "SIZE", value_parser = parse_size)]
    pub buffer_size: Option<usize>,
    /// Spill to DIR; several are used in turn [default: $TMPDIR]
    #[arg(short = 'T', long, value_name = "DIR")]
    pub temporary_directory: Vec<PathBuf>,
    /// Use N threads [default: the cores]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub parallel: Option<usize>,
    /// Print Hadoop's counters for this stage to standard error
    #[arg(long)]
    pub stats: bool,
}

/// Bytes that separate fields; never empty.
#[derive(Clone, Debug)]
pub struct Separator(pub Vec<u8>);

/// Parses a separator. `\t`, an octal escape such as `\001` and a hex one such as `\x01` each stand for one byte.
pub fn separator_parser() -> impl TypedValueParser<Value = Separator> {
    OsStringValueParser::new().try_map(|text: OsString| match text.to_str().and_then(escaped_byte) {
        Some(byte) => Ok(Separator(vec![byte])),
        None if text.is_empty() => Err("a separator cannot be empty"),
        None => Ok(Separator(text.into_vec())),
    })
}

fn output_parser() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|path| Codec::for_output(path.as_ref()).map(|_| path.into()))
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("name an encoding as the web does, such as latin1, cp1252, iso-8859-2, shift_jis, gbk or utf-16le")
}

fn escaped_byte(text: &str) -> Option<u8> {
    let escape = text.strip_prefix('\\').filter(|escape| escape.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
    match escape.split_at_checked(1)? {
        ("t", "") => Some(b'\t'),
        ("x", digits) => u8::from_str_radix(digits, 16).ok(),
        ("u", digits) => u8::from_str_radix(digits, 16).ok().filter(u8::is_ascii),
        _ => u8::from_str_radix(escape, 8).ok(),
    }
}

impl StageArgs {
    pub fn line_end(&self) -> LineEnd {
        if self.zero_terminated { LineEnd::Nul } else { LineEnd::Newline }
    }

    pub fn bad_data(&self) -> BadData {
        if self.skip_bad { BadData::Skip } else { BadData::Stop }
    }

    /// `default`, with whatever the flags change.
    pub fn key_cut(&self, default: KeyCut) -> KeyCut {
        KeyCut {
            separator: self.separator.clone().map_or(default.separator, |separator| separator.0),
            fields: self.key_fields.unwrap_or(default.fields),
        }
    }

    pub fn read_options(&self, task: Option<&Task>) -> ReadOptions {
        ReadOptions {
            line_end: self.line_end(),
            max_record: self.max_record.unwrap_or(256 << 20).min(LONGEST_RECORD),
            decoding: self.encoding.map_or(Decoding::Marked, Decoding::Stated),
            stdin: task.map_or(Stdin::Unknown, Task::stdin),
            ..ReadOptions::default()
        }
    }

    pub fn memory(&self, task: Option<&Task>) -> usize {
        let of_task =
            || task.map(|task| task.number("mapreduce.task.io.sort.mb").unwrap_or(100usize).saturating_mul(1 << 20));
        self.buffer_size.or_else(of_task).unwrap_or_else(|| limits::memory() / 4)
    }

    /// A task keeps to the cores that its container was given.
    pub fn threads(&self, task: Option<&Task>) -> usize {
        let of_task = |task: &Task| {
            let side = if task.is_map() { "map" } else { "reduce" };
            task.number(&format!("mapreduce.{side}.cpu.vcores")).unwrap_or(1).clamp(1, limits::cores())
        };
        self.parallel.or_else(|| task.map(of_task)).unwrap_or_else(limits::cores)
    }

    pub fn scratch(&self) -> Scratch {
        Scratch::new(self.temporary_directory.clone(), false)
    }

    /// Does a stage's `work`, puts its output in place and reports its counters, of which those
    /// in `shown` appear under `--stats` even if they are zero.
    pub fn run(
        &self,
        tool: &str,
        task: Option<&Task>,
        shown: &[Counter],
        work: impl FnOnce(&Context, &Output) -> Result<()>,
    ) -> Result<()> {
        let output = match &self.output {
            Some(path) if path.as_os_str() != "-" => Output::replacing(path)?,
            _ => Output::stdout()?,
        };
        let context = Context::new(if task.is_some() { Scope::Share } else { Scope::WholeInput });
        thread::scope(|scope| {
            let (_working, stopped) = mpsc::channel::<()>();
            if let Some(task) = task {
                scope.spawn(|| report_progress(tool, task, &context, stopped));
            }
            work(&context, &output)
        })?;
        context.evidence().verdict()?;
        output.finish()?;

        let skipped = context.counters().get(Counter::BadRecordsSkipped);
        if let Some(prefix) = task.map(Task::reporter_prefix) {
            findings::report(context.evidence(), prefix).into_iter().for_each(tell);
            if skipped > 0 {
                tell(format_args!("{prefix}counter:{OWN_GROUP},Bad records skipped,{skipped}"));
            }
            for ((group, name), amount) in context.counters().named() {
                let [group, name] = [group, name].map(|text| text.replace([',', '\n', '\r'], " "));
                tell(format_args!("{prefix}counter:{group},{name},{amount}"));
            }
        } else if skipped > 0 {
            tell(format_args!("{tool}: skipped {skipped} bad record{}", if skipped == 1 { "" } else { "s" }));
        }
        if self.stats {
            tell(context.counters().block(shown));
        }
        Ok(())
    }
}

/// Keeps Hadoop from taking long, silent work for a hang. A stage that really is stuck stays silent.
fn report_progress(tool: &str, task: &Task, context: &Context, stopped: mpsc::Receiver<()>) {
    let timeout = task.number("mapreduce.task.timeout").filter(|&timeout| timeout > 0).unwrap_or(600_000u64);
    let interval = Duration::from_millis((timeout / 4).clamp(10, 10_000));
    let mut seen = 0;
    while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        if std::mem::replace(&mut seen, context.ticks()) != seen {
            let read = context.counters().get(Counter::BytesRead);
            tell(format_args!("{}status:{tool} has read {read} bytes", task.reporter_prefix()));
        }
    }
}
