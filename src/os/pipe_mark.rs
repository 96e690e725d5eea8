//! Tells the reader of a pipe that its writer has failed, without adding a byte to the stream.
//!
//! A shell without `pipefail` would otherwise let the last stage publish a result from half of the data. On Linux both
//! ends of an unnamed pipe share one inode, so the writer leaves marks in its mode, where they have no other effect.
//! A pipe of macOS has no mode to change, so there it stays an ordinary one.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::{Mode, fchmod, fstat};

/// Set while a writer is at work, so that even one that is killed leaves a mark.
const UNFINISHED: Mode = Mode::XUSR;
/// Set for good by a writer that fails. Another may share the pipe, and own the first mark.
const FAILED: Mode = Mode::XGRP;

/// A promise of whole output on standard output. Unless it is [released](Self::release), our stages after this one fail.
pub struct OutputPromise {
    owns_mark: bool,
    is_open: bool,
}

impl OutputPromise {
    pub fn make() -> Self {
        let owns_mark = marks(io::stdout()).is_some_and(|mode| !mode.contains(UNFINISHED));
        if owns_mark {
            change_marks(|mode| mode | UNFINISHED);
        }
        Self { owns_mark, is_open: true }
    }

    /// The output is whole, or goes elsewhere.
    pub fn release(&mut self) {
        if std::mem::take(&mut self.is_open) && self.owns_mark {
            change_marks(|mode| mode - UNFINISHED);
        }
    }
}

impl Drop for OutputPromise {
    fn drop(&mut self) {
        if self.is_open {
            change_marks(|mode| mode | FAILED);
        }
    }
}

/// Whether `input`, which has ended, is a pipe from one of our tools that did not finish its output.
pub fn writer_failed(input: impl AsFd) -> bool {
    marks(input).is_some_and(|mode| mode.intersects(UNFINISHED | FAILED))
}

/// Another user's pipe cannot be marked, and then stays an ordinary one.
fn change_marks(change: impl FnOnce(Mode) -> Mode) {
    if let Some(mode) = marks(io::stdout()) {
        let _ = fchmod(io::stdout(), change(mode));
    }
}

/// The mode of an unnamed pipe. That of a named one outlives the pipeline, and is the user's.
fn marks(file: impl AsFd) -> Option<Mode> {
    const PIPEFS_MAGIC: u32 = 0x5049_5045;
    let is_unnamed_pipe = cfg!(target_os = "linux") && rustix::fs::fstatfs(&file).ok()?.f_type as u32 == PIPEFS_MAGIC;
    is_unnamed_pipe.then(|| fstat(&file).ok()).flatten().map(|status| Mode::from_raw_mode(status.st_mode))
}
