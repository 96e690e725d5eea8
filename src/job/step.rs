//! A job's mapper, combiner and reducer: what each is, and what passes between them.

use std::fmt;

use super::library::Class;
use super::{Builtin, Role, Side};
use crate::child::{FromChild, Program, ToChild};
use crate::format::Kinds;
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};

#[derive(Clone, Debug)]
pub struct Step {
    pub role: Role,
    pub work: Work,
    pub takes: Kinds,
    pub gives: Kinds,
}

#[derive(Clone, Debug)]
pub enum Work {
    Class(Class),
    Command {
        program: Program,
        input: ToChild,
        output: FromChild,
    },
    /// A command that is one of our own stages, run in-process.
    Builtin {
        command: String,
        builtin: Builtin,
    },
}

impl Step {
    pub fn is_command(&self) -> bool {
        matches!(self.work, Work::Command { .. })
    }

    pub fn builtin(&self) -> Option<&Builtin> {
        if let Work::Builtin { builtin, .. } = &self.work { Some(builtin) } else { None }
    }

    pub fn ignores_keys(&self) -> bool {
        matches!(self.work, Work::Command { input: ToChild::Lines(Layout::ValueOnly, _), .. })
    }

    /// How a command's lines are cut into key and value.
    pub fn cut(&self) -> Option<&KeyCut> {
        match &self.work {
            Work::Command { output: FromChild::Lines(cut, _), .. } => Some(cut),
            _ => None,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.work {
            Work::Class(class) => write!(f, "{} (in-process)", class.name()),
            Work::Builtin { command, .. } => write!(f, "{command} (in-process)"),
            Work::Command { program, .. } => {
                write!(f, "{} (child process {})", program.command, program.path.display())
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Steps {
    pub mapper: Step,
    pub combiner: Option<Step>,
    /// A map-only job has none.
    pub reducer: Option<Step>,
    /// The mapper's cut, where the combiner's output is cut at fewer fields.
    pub recut: Option<KeyCut>,
}

impl Steps {
    pub fn iter(&self) -> impl Iterator<Item = &Step> {
        [&self.mapper].into_iter().chain(&self.combiner).chain(&self.reducer)
    }

    pub fn get_mut(&mut self, role: Role) -> Option<&mut Step> {
        [&mut self.mapper].into_iter().chain(&mut self.combiner).chain(&mut self.reducer).find(|step| step.role == role)
    }

    /// What ends the lines of the last command, and so those of the part files.
    pub fn line_end(&self) -> LineEnd {
        let ends = self.iter().filter_map(|step| match step.work {
            Work::Command { output: FromChild::Lines(_, line_end), .. } => Some(line_end),
            _ => None,
        });
        ends.last().unwrap_or_default()
    }

    /// Whether the tasks of `side` start any child.
    pub fn start_children(&self, side: Side) -> bool {
        self.iter().any(|step| step.role.side() == side && step.is_command())
    }

    /// What the part files get.
    pub fn gives(&self) -> Kinds {
        self.reducer.as_ref().unwrap_or(&self.mapper).gives
    }
}
