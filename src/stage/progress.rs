//! A progress bar for work that takes long, where a person is watching.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use rustix::fs::FileType;

use super::Tool;
use crate::io::codec::Encoder;
use crate::io::listing::is_hidden;
use crate::io::output::Output;
use crate::os::lock;
use crate::record::{Context, Counter};

/// Work that is done sooner shows no bar.
const PATIENCE: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Progress(Arc<Mutex<Bar>>);

enum Bar {
    NotYet,
    Shown(ProgressBar),
    Ended,
}

impl Progress {
    /// `None` unless standard error is the terminal, and this is no background job.
    pub fn on_terminal() -> Option<Self> {
        let is_in_front = || rustix::termios::tcgetpgrp(io::stderr()) == Ok(rustix::process::getpgrp());
        (io::stderr().is_terminal() && is_in_front()).then(|| Self(Arc::new(Mutex::new(Bar::NotYet))))
    }

    /// What goes to standard output may turn up on the terminal, even through a pipe, so the bar makes way for it.
    pub fn ending_at_first_write(&self, output: Output) -> Output {
        let is_file = rustix::fs::fstat(io::stdout()).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file());
        if is_file {
            return output;
        }
        Output::encoded("standard output".to_owned(), Box::new(EndsBar { progress: self.clone(), output }))
    }

    /// Shows how much of `files` has been read, until the sender of `stopped` is dropped.
    pub fn show(&self, tool: Tool, files: &[PathBuf], context: &Context, stopped: Receiver<()>) {
        let start = Instant::now();
        while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let read = context.counters().get(Counter::BytesRead);
            let mut bar = lock(&self.0);
            match &*bar {
                // Lines that are being typed are no long work.
                Bar::NotYet if start.elapsed() < PATIENCE || read < 1 << 20 => {}
                Bar::NotYet => *bar = Bar::Shown(new_bar(tool, files).with_elapsed(start.elapsed())),
                Bar::Shown(bar) => bar.set_position(read),
                Bar::Ended => return,
            }
        }
        self.end();
    }

    fn end(&self) {
        if let Bar::Shown(bar) = std::mem::replace(&mut *lock(&self.0), Bar::Ended) {
            bar.finish_and_clear();
        }
    }
}

fn new_bar(tool: Tool, files: &[PathBuf]) -> ProgressBar {
    let total =
        if files.is_empty() { size_of("/dev/stdin".as_ref()) } else { files.iter().map(|it| size_of(it)).sum() };
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {bytes} of {total_bytes} read, {elapsed}"),
        None => (ProgressBar::no_length(), "{prefix} {bytes} read, {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_prefix(tool.name())
}

/// The bytes in a file or in the files of a folder, unless some are still to come.
fn size_of(path: &Path) -> Option<u64> {
    let metadata = fs::metadata(path).ok()?;
    if !metadata.is_dir() {
        return metadata.is_file().then_some(metadata.len());
    }
    let entries = fs::read_dir(path).ok()?.flatten().map(|entry| entry.path());
    entries.filter(|entry| !is_hidden(entry)).map(|entry| size_of(&entry)).sum()
}

struct EndsBar {
    progress: Progress,
    output: Output,
}

impl Write for EndsBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.progress.end();
        self.output.write(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder for EndsBar {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.output.finish().map_err(io::Error::other)
    }
}
