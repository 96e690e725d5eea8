//! Tells our stages from other programs by the file that runs, since a name proves nothing.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Feed, StageOptions};
use crate::child::command::{find_on_path, is_executable, split};
use crate::hadoop::{Role, Settings, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Map,
    Combine,
    Sort,
    Reduce,
}

impl Tool {
    pub const ALL: [Self; 4] = [Self::Map, Self::Combine, Self::Sort, Self::Reduce];

    pub fn name(self) -> &'static str {
        ["mr-map", "mr-combine", "mr-sort", "mr-reduce"][self as usize]
    }

    /// The stage that `path` is named after.
    pub fn named(path: impl AsRef<Path>) -> Option<Self> {
        Self::ALL.into_iter().find(|tool| path.as_ref().ends_with(tool.name()))
    }

    /// The stages that a command names anywhere, as `sh -c './mr-map words | ./mr-combine sum'` names two.
    pub fn mentioned_in(command: &str) -> Vec<Self> {
        let words = command.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c));
        let named = |word: &str| Self::ALL.into_iter().find(|tool| tool.name() == word.trim_start_matches("./"));
        words.filter_map(named).collect()
    }

    /// The copy that was installed with this program, and so is of the same version.
    pub fn installed(self) -> Option<PathBuf> {
        Some(env::current_exe().ok()?.with_file_name(self.name())).filter(|path| is_executable(path))
    }

    /// The stage that the file at `path` is: an installed one under any name, or another build of this version.
    pub fn of_file(path: &Path) -> Option<Self> {
        let is_installed = |tool: &Self| tool.installed().is_some_and(|installed| is_same_file(path, &installed));
        let is_signed = |tool: &Self| {
            let signature = format!("\0mrtools {} {}\0", env!("CARGO_PKG_VERSION"), tool.name());
            fs::read(path).is_ok_and(|program| memchr::memmem::find(&program, signature.as_bytes()).is_some())
        };
        Self::ALL.into_iter().find(is_installed).or_else(|| Self::named(path).filter(is_signed))
    }
}

/// Leaves the text by which [`Tool::of_file`] knows a copy of this program. A stage's `main` calls it.
#[macro_export]
macro_rules! sign_as_stage {
    () => {
        std::hint::black_box(concat!("\0mrtools ", env!("CARGO_PKG_VERSION"), " ", env!("CARGO_BIN_NAME"), "\0"))
    };
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

/// The stage that the command in `role` starts, as seen from within a task: in its folder, or else on its `PATH`.
pub(super) fn tool_in_task(task: &Task, role: Role) -> Option<Tool> {
    let command = task.command(role)?;
    let program = *split(&command).first()?;
    let here = Some(PathBuf::from(program)).filter(|path| path.is_file());
    match here.or_else(|| find_on_path(program, env::var_os("PATH").as_deref())) {
        Some(path) => Tool::of_file(&path),
        // `mr-run` also looks beside itself.
        None => Tool::named(program),
    }
}

/// What this process, a stage with `options`, reads in `task`.
pub(super) fn feed(task: &Task, options: &StageOptions) -> Feed {
    let is_ours =
        |role| task.command(role).is_none() || matches!(tool_in_task(task, role), Some(Tool::Combine | Tool::Reduce));
    let is_reducer = task.states_side() && task.role() == Role::Reducer;
    // Variables that name no command were set by hand, for a file that stands in for the shuffle.
    let reads_only_shuffle = options.files.len() <= usize::from(task.command(Role::Reducer).is_none());
    // Hadoop does not sort a combiner's output, and another program may well write it in a hash table's order.
    if is_reducer && reads_only_shuffle && is_ours(Role::Reducer) && is_ours(Role::Combiner) {
        Feed::Shuffle
    } else {
        Feed::Unknown
    }
}
