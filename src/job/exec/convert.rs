//! Gives each command its records in the form that it reads. Text passes by untouched.

use super::Job;
use crate::child::ToChild;
use crate::error::{Error, Result};
use crate::format::{Form, RecordTypes, WritableType, converted};
use crate::hadoop::{AttemptId, Role};
use crate::job::plan::{Step, Work};
use crate::record::text::Layout;
use crate::record::{Sink, Source, Stage};

/// Puts in front of `stage`, which does the work of `step` in `attempt`, whatever conversion it needs.
pub fn converting<'s>(
    job: &Job,
    attempt: &AttemptId,
    step: &Step,
    stage: Box<dyn Stage + 's>,
) -> Result<Box<dyn Stage + 's>> {
    let mapper = &job.plan.steps.mapper;
    let mut kinds = mapper.gives;
    if let (Role::Mapper, Some(split)) = (step.role, job.plan.split_of(attempt)) {
        let (file, planned) = (&split.pieces[0].file, job.plan.input.kinds());
        kinds = job.plan.input.reader.kinds_of(file)?.unwrap_or(planned);
        if kinds != planned && !step.is_child() {
            let problem = format!("holds {kinds}, but the job is set up for {planned}; only a command can map both");
            return Err(Error::Failed(format!("{} {problem}", file.name().display())));
        }
    }
    let form = match &step.work {
        Work::Child { input: ToChild::Binary(protocol), .. } => protocol.form(),
        Work::Child { input: ToChild::Lines(layout, _), .. } => {
            // The value that `keyonlytext` leaves out is empty, and not `(null)`.
            if step.role != Role::Mapper && mapper.is_child() && kinds.value == WritableType::Null {
                kinds.value = WritableType::Text;
            }
            kinds = shown(kinds, layout);
            Form::Piped
        }
        _ => return Ok(stage),
    };
    Ok(if form.suits(kinds) { stage } else { Box::new(Converting { stage, kinds, form }) })
}

/// What `layout` leaves out needs no conversion, just as text needs none.
pub fn shown(kinds: RecordTypes, layout: &Layout) -> RecordTypes {
    match layout {
        Layout::Joined(_) => kinds,
        Layout::KeyOnly => RecordTypes { value: WritableType::Text, ..kinds },
        Layout::ValueOnly => RecordTypes { key: WritableType::Text, ..kinds },
    }
}

struct Converting<'s> {
    stage: Box<dyn Stage + 's>,
    kinds: RecordTypes,
    form: Form,
}

impl Stage for Converting<'_> {
    fn run(&self, source: &dyn Source, output: &mut dyn Sink) -> Result<()> {
        self.stage.run(&converted(source, self.kinds, self.form), output)
    }
}
