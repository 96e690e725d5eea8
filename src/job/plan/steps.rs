//! Turns the names of a job's steps into steps, and checks that their types fit.

use super::{Difference, Plan, Step, Steps, Work};
use crate::child::{FromChild, ToChild};
use crate::error::{Error, Result};
use crate::format::binary::Binary;
use crate::format::{RecordTypes, WritableType};
use crate::hadoop::library::Class;
use crate::hadoop::settings::REDUCE_KEY_FIELDS;
use crate::hadoop::{Role, Settings};
use crate::job::StepSpec;
use crate::job::input::InputFormat;
use crate::job::survey::{FoundProgram, Origin};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};

pub struct StepPlanner<'a> {
    pub plan: &'a Plan,
    pub input: &'a InputFormat,
    pub programs: Vec<FoundProgram>,
    pub warnings: &'a mut Vec<String>,
    pub differences: &'a mut Vec<Difference>,
}

impl StepPlanner<'_> {
    pub fn steps(mut self) -> Result<Steps> {
        let mapper = self.step(Role::Mapper, self.input.kinds())?;
        let skips_blank_lines = self.plan.stages.skip_blank_lines();
        if !self.plan.spec.has_reducers() {
            return Ok(Steps {
                mapper,
                combiner: None,
                reducer: None,
                recut: None,
                skips_blank_lines,
                aggregation: None,
            });
        }
        let combines = self.plan.spec.step(Role::Combiner).is_some();
        let combiner = combines.then(|| self.step(Role::Combiner, mapper.gives)).transpose()?;
        if self.plan.spec.aggregates() && self.plan.spec.combiner.is_some() {
            self.warnings.push("-combiner has no effect, since -reducer aggregate has its own".to_owned());
        }
        let reducer = self.step(Role::Reducer, mapper.gives)?;
        let declared = self.declared_kinds(&mapper, &reducer)?;
        for step in [&mapper].into_iter().chain(&combiner).filter(|step| step.gives != declared) {
            self.refuse_kinds(step, declared)?;
        }
        let recut = combiner.as_ref().and_then(|combiner| self.recut(&mapper, combiner));
        let aggregation =
            mapper.cut().and_then(|cut| self.plan.stages.aggregation_of_map_output(&self.plan.spec, cut)).cloned();
        Ok(Steps { mapper, combiner, reducer: Some(reducer), recut, skips_blank_lines, aggregation })
    }

    fn step(&mut self, role: Role, takes: RecordTypes) -> Result<Step> {
        if let Some(found) = self.programs.iter().find(|found| found.role == role).cloned() {
            return self.command(found, takes);
        }
        let class = match self.plan.spec.step(role) {
            Some(StepSpec::Class(class)) => class,
            _ if role == Role::Mapper => Class::IdentityMapper,
            _ => Class::IdentityReducer,
        };
        let gives = class.gives(role, &|name| self.plan.properties.get(name), takes)?;
        // Making the stage now finds a bad setting, such as a regular expression, before any task does.
        class.stage(role, &|name| self.plan.properties.get(name), takes)?;
        Ok(Step { role, work: Work::Class(class), takes, gives })
    }

    fn command(&mut self, found: FoundProgram, takes: RecordTypes) -> Result<Step> {
        self.note_unshipped(&found);
        let FoundProgram { role, program, .. } = found;
        let properties = &self.plan.properties;
        let side = role.stream_side();
        // Our own stages' pipes carry what Hadoop's cannot: `-z` records, and a CR within a line.
        let line_end = self.plan.stages.get(role).map_or(LineEnd::Hadoop, |stage| stage.options.line_end);
        let hides_keys = role == Role::Mapper && properties.flag("stream.map.input.ignoreKey", self.input.hides_keys());
        let input = match self.wire(&format!("stream.{}.input", side.name()))? {
            Wire::Binary(protocol) => ToChild::Binary(protocol),
            Wire::KeyOnlyText => ToChild::Lines(Layout::KeyOnly, line_end),
            Wire::Text if hides_keys => ToChild::Lines(Layout::ValueOnly, line_end),
            Wire::Text => ToChild::Lines(Layout::Joined(properties.input_separator(side)), line_end),
        };
        let cut = properties.output_cut(side)?;
        let lines = |fields| FromChild::Lines(KeyCut { fields, ..cut.clone() }, line_end);
        let (output, gives) = match self.wire(&format!("stream.{}.output", side.name()))? {
            Wire::Binary(protocol) => (FromChild::Binary(protocol), protocol.kinds()),
            // A combiner has to give values back if it got any.
            Wire::KeyOnlyText if role != Role::Combiner || takes.value == WritableType::Null => {
                (lines(KeyCut::WHOLE_LINE), RecordTypes { key: WritableType::Text, value: WritableType::Null })
            }
            // Key fields that were implied for the combiner's sake do not apply to the reducer.
            _ if role == Role::Reducer && self.plan.implied.is_stated(REDUCE_KEY_FIELDS) => {
                (lines(1), RecordTypes::TEXT)
            }
            Wire::Text | Wire::KeyOnlyText => (lines(cut.fields), RecordTypes::TEXT),
        };
        Ok(Step { role, work: Work::Child { program, input, output, reason: None }, takes, gives })
    }

    fn note_unshipped(&mut self, found: &FoundProgram) {
        // A submission ships our stages by itself.
        if let Origin::Unshipped(name) = &found.origin
            && found.tool.is_none()
        {
            let problem = format!("{name} was not shipped, so a cluster would not find it; add -file {name}");
            if !name.starts_with('/') {
                self.warnings.push(problem.clone());
            }
            self.differences.push(Difference::Refused(problem));
        }
        // The other arguments of our stages, the globs of a join for one, are not files that they open.
        if self.plan.stages.get(found.role).is_none_or(|stage| !stage.options.files.is_empty()) {
            let role = found.role.name();
            let warning = |file| format!("the {role} runs in a folder of its own, without {file}; ship it with -files");
            self.warnings.extend(found.files_left_behind.iter().map(warning));
        }
    }

    fn wire(&self, property: &str) -> Result<Wire> {
        match self.plan.properties.word(property).map(|id| id.to_ascii_lowercase()).as_deref() {
            None | Some("text") => Ok(Wire::Text),
            Some("keyonlytext") => Ok(Wire::KeyOnlyText),
            Some("rawbytes") => Ok(Wire::Binary(Binary::Raw)),
            Some("typedbytes") => Ok(Wire::Binary(Binary::Typed)),
            Some(_) => Err(self
                .plan
                .properties
                .invalid(property, "is not an -io format that mr-run has (text, keyonlytext, rawbytes, typedbytes)")),
        }
    }

    /// What Hadoop would expect of map output.
    fn declared_kinds(&self, mapper: &Step, reducer: &Step) -> Result<RecordTypes> {
        if mapper.is_child() {
            return Ok(mapper.gives);
        }
        let stated = |name: String| {
            let kind = |class: String| {
                WritableType::named(&class)
                    .ok_or_else(|| self.plan.properties.invalid(&name, "is not a writable that mr-run has"))
            };
            self.plan.properties.word(&name).map(kind).transpose()
        };
        let declared = |part, default| match stated(format!("mapreduce.map.output.{part}.class"))? {
            Some(kind) => Ok(kind),
            None if reducer.is_child() => Ok(WritableType::Text),
            None => stated(format!("mapreduce.job.output.{part}.class")).map(|kind| kind.unwrap_or(default)),
        };
        Ok(RecordTypes { key: declared("key", WritableType::Long)?, value: declared("value", WritableType::Text)? })
    }

    fn refuse_kinds(&self, step: &Step, declared: RecordTypes) -> Result<()> {
        let (part, given, wanted) = match step.gives.key == declared.key {
            true => ("value", step.gives.value, declared.value),
            false => ("key", step.gives.key, declared.key),
        };
        let remedy = match step.role {
            Role::Mapper => format!(
                "use a command such as -mapper cat, or add -D mapreduce.map.output.{part}.class={}",
                given.class_name()
            ),
            _ => "a combiner must give what it takes".to_owned(),
        };
        let (role, given, wanted) = (step.role.name(), given.short_name(), wanted.short_name());
        Err(Error::Usage(format!(
            "Type mismatch in {part} from the {role}: expected {wanted}, received {given}; {remedy}"
        )))
    }

    fn recut(&mut self, mapper: &Step, combiner: &Step) -> Option<KeyCut> {
        let (map, combined) = (mapper.cut()?, combiner.cut()?);
        (combined.fields < map.fields && combined.separator == map.separator).then(|| {
            let (have, want) = (combined.fields, map.fields);
            self.warnings.push(format!(
                "the mapper's keys have {want} fields, but Hadoop cuts the combiner's at {have} and can then split \
                 groups; mr-run keeps them together, a cluster needs -D stream.num.reduce.output.key.fields={want}"
            ));
            map.clone()
        })
    }
}

/// The ids of `-io`.
enum Wire {
    Text,
    KeyOnlyText,
    Binary(Binary),
}
