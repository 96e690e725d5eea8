//! A job's mapper, combiner and reducer: what each is, and what passes between them.

use std::fmt;

use crate::aggregate::Aggregation;
use crate::child::{FromChild, Program, ToChild};
use crate::format::RecordTypes;
use crate::hadoop::library::Class;
use crate::hadoop::{Role, Side};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};
use crate::stage::Operator;

#[derive(Clone, Debug)]
pub struct Step {
    pub role: Role,
    pub work: Work,
    pub takes: RecordTypes,
    pub gives: RecordTypes,
}

#[derive(Clone, Debug)]
pub enum Work {
    Class(Class),
    Child {
        program: Program,
        input: ToChild,
        output: FromChild,
        /// For one of our own stages, why it does not run in-process.
        reason: Option<&'static str>,
    },
    /// One of our own stages.
    InProcess {
        command: String,
        operator: Operator,
    },
}

impl Step {
    pub fn is_child(&self) -> bool {
        matches!(self.work, Work::Child { .. })
    }

    pub fn in_process(&self) -> Option<&Operator> {
        if let Work::InProcess { operator, .. } = &self.work { Some(operator) } else { None }
    }

    pub fn ignores_keys(&self) -> bool {
        matches!(self.work, Work::Child { input: ToChild::Lines(Layout::ValueOnly, _), .. })
    }

    /// How a command's lines are cut into key and value.
    pub fn cut(&self) -> Option<&KeyCut> {
        match &self.work {
            Work::Child { output: FromChild::Lines(cut, _), .. } => Some(cut),
            _ => None,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.work {
            Work::Class(class) => write!(f, "{} (in-process)", class.name()),
            Work::InProcess { command, .. } => write!(f, "{command} (in-process)"),
            Work::Child { program, reason, .. } => {
                let reason = reason.map(|reason| format!(", as {reason}")).unwrap_or_default();
                write!(f, "{} (child process {}{reason})", program.command, program.path.display())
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
    /// Whether a blank line from the mapper is no record.
    pub skips_blank_lines: bool,
    /// What our own combiner or reducer computes from the mapper's values. Only the mapper's lines show whether there are any.
    pub aggregation: Option<Aggregation>,
}

impl Steps {
    pub fn iter(&self) -> impl Iterator<Item = &Step> {
        [&self.mapper].into_iter().chain(&self.combiner).chain(&self.reducer)
    }

    pub(super) fn get_mut(&mut self, role: Role) -> Option<&mut Step> {
        [&mut self.mapper].into_iter().chain(&mut self.combiner).chain(&mut self.reducer).find(|step| step.role == role)
    }

    /// What ends the lines of the last command, and so those of the part files.
    pub fn line_end(&self) -> LineEnd {
        let ends = self.iter().filter_map(|step| match step.work {
            Work::Child { output: FromChild::Lines(_, line_end), .. } => Some(line_end),
            _ => None,
        });
        ends.last().unwrap_or_default()
    }

    /// Whether the tasks of `side` start any child.
    pub fn start_children(&self, side: Side) -> bool {
        self.iter().any(|step| step.role.side() == side && step.is_child())
    }

    /// What the part files get.
    pub fn gives(&self) -> RecordTypes {
        self.reducer.as_ref().unwrap_or(&self.mapper).gives
    }
}
