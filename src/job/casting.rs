//! Turns the names of a job's steps into steps: finds each program, and checks that their types fit.

use std::path::{Path, PathBuf};

use super::input::InputFormat;
use super::library::Class;
use super::request::Named;
use super::{Environment, Ground, Paths, Properties, Request, Role, Shipment, Step, Steps, Work};
use crate::child::command::{find_on_path, is_executable};
use crate::child::{FromChild, Program, ToChild};
use crate::error::{Error, Result};
use crate::format::binary::Binary;
use crate::format::{Kind, Kinds};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};

/// All that decides what a name stands for.
pub struct Casting<'a> {
    pub request: &'a Request,
    pub properties: &'a Properties,
    pub input: &'a InputFormat,
    pub shipment: &'a Shipment,
    pub environment: &'a Environment,
    pub paths: &'a Paths,
    pub warnings: &'a mut Vec<String>,
}

impl Casting<'_> {
    pub fn steps(mut self, reducers: usize) -> Result<Steps> {
        let mapper = self.step(Role::Mapper, self.input.kinds())?;
        if reducers == 0 {
            return Ok(Steps { mapper, combiner: None, reducer: None, recut: None });
        }
        let combines = self.request.step(Role::Combiner).is_some();
        let combiner = combines.then(|| self.step(Role::Combiner, mapper.gives)).transpose()?;
        if self.request.aggregates() && self.request.combiner.is_some() {
            self.warnings.push("-combiner has no effect, since -reducer aggregate has its own".to_owned());
        }
        let reducer = self.step(Role::Reducer, mapper.gives)?;
        let declared = self.declared_kinds(&mapper, &reducer)?;
        for step in [&mapper].into_iter().chain(&combiner).filter(|step| step.gives != declared) {
            self.refuse_kinds(step, declared)?;
        }
        let recut = combiner.as_ref().and_then(|combiner| self.recut(&mapper, combiner));
        Ok(Steps { mapper, combiner, reducer: Some(reducer), recut })
    }

    fn step(&mut self, role: Role, takes: Kinds) -> Result<Step> {
        let class = match self.request.step(role) {
            Some(Named::Command(command)) => return self.command(role, &command, takes),
            Some(Named::Class(class)) => class,
            None if role == Role::Mapper => Class::IdentityMapper,
            None => Class::IdentityReducer,
        };
        let gives = class.gives(role, &|name| self.properties.get(name), takes)?;
        // Making the stage now finds a bad setting, such as a regular expression, before any task does.
        class.stage(role, &|name| self.properties.get(name), takes)?;
        Ok(Step { role, work: Work::Class(class), takes, gives })
    }

    fn command(&mut self, role: Role, command: &str, takes: Kinds) -> Result<Step> {
        let program = self.program(role, command);
        let program = program.map_err(|it| Ground::Usage.refuse(Error::Usage(format!("-{}: {it}", role.name()))))?;
        let (properties, side) = (self.properties, role.stream_side());
        let separator = |end| properties.separator(&format!("stream.{side}.{end}.field.separator"));
        let hides_keys = properties.flag("stream.map.input.ignoreKey", self.input.hides_keys());
        let input = match self.wire(&format!("stream.{side}.input"))? {
            Wire::Binary(protocol) => ToChild::Binary(protocol),
            Wire::KeyOnlyText => ToChild::Lines(Layout::KeyOnly, LineEnd::Hadoop),
            Wire::Text if role == Role::Mapper && hides_keys => ToChild::Lines(Layout::ValueOnly, LineEnd::Hadoop),
            Wire::Text => ToChild::Lines(Layout::Joined(separator("input")), LineEnd::Hadoop),
        };
        let lines = |fields| FromChild::Lines(KeyCut { separator: separator("output"), fields }, LineEnd::Hadoop);
        let (output, gives) = match self.wire(&format!("stream.{side}.output"))? {
            Wire::Binary(protocol) => (FromChild::Binary(protocol), protocol.kinds()),
            // A combiner has to give values back if it got any.
            Wire::KeyOnlyText if role != Role::Combiner || takes.value == Kind::Null => {
                (lines(KeyCut::WHOLE_LINE), Kinds { key: Kind::Text, value: Kind::Null })
            }
            Wire::Text | Wire::KeyOnlyText => {
                let fields = properties.positive(&format!("stream.num.{side}.output.key.fields"))?;
                let fields = fields.filter(|_| role != Role::Reducer || !self.request.only_combiner_has_key_fields);
                (lines(fields.unwrap_or(1) as usize), Kinds::TEXT)
            }
        };
        Ok(Step { role, work: Work::Command { program, input, output }, takes, gives })
    }

    fn wire(&self, property: &str) -> Result<Wire> {
        match self.properties.word(property).map(|id| id.to_ascii_lowercase()).as_deref() {
            None | Some("text") => Ok(Wire::Text),
            Some("keyonlytext") => Ok(Wire::KeyOnlyText),
            Some("rawbytes") => Ok(Wire::Binary(Binary::Raw)),
            Some("typedbytes") => Ok(Wire::Binary(Binary::Typed)),
            Some(_) => Err(self
                .properties
                .invalid(property, "is not an -io format that mr-run has (text, keyonlytext, rawbytes, typedbytes)")),
        }
    }

    fn program(&mut self, role: Role, command: &str) -> Result<Program> {
        let first = command.split(' ').next().unwrap_or_default();
        let command = match self.shipment.name_of_file(&self.paths.working.join(first)) {
            Some(name) => format!("{}{}", name.display(), &command[first.len()..]),
            None => command.to_owned(),
        };
        let program = Program::new(&command, |name| self.find(role, name))?;
        // Such a stage's arguments, the globs of a join for one, are not files that it opens.
        if self.request.own_stages.iter().any(|stage| stage.role == role && stage.is_filter) {
            return Ok(program);
        }
        for argument in
            program.arguments.iter().map(Path::new).filter(|it| it.is_relative() && it.extension().is_some())
        {
            if self.paths.working.join(argument).is_file() && !self.shipment.provides(argument) {
                let (role, file) = (role.name(), argument.display());
                self.warnings
                    .push(format!("the {role} runs in a folder of its own, without {file}; ship it with -files"));
            }
        }
        Ok(program)
    }

    fn find(&mut self, role: Role, name: &str) -> Result<PathBuf> {
        if self.shipment.provides(Path::new(name)) {
            return Ok(name.into());
        }
        let container = self.environment.of_container(role.side(), self.properties);
        let on_path = find_on_path(name, container.get(std::ffi::OsStr::new("PATH")).map(|path| path.as_os_str()));
        let beside_us = || Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|it| is_executable(it));
        if let Some(path) = on_path.or_else(|| name.starts_with("mr-").then(beside_us).flatten()) {
            return Ok(path);
        }
        let local = self.paths.working.join(name);
        if is_executable(&local) {
            self.warnings.push(format!("{name} was not shipped, so a cluster would not find it; add -file {name}"));
            return Ok(local);
        }
        let is_class = name.matches('.').count() > 1
            && name.rsplit('.').next().is_some_and(|it| it.starts_with(char::is_uppercase));
        Err(Error::Usage(match () {
            () if local.is_file() => format!("{name} is not executable; ship it with -file {name}, or use chmod +x"),
            () if is_class => format!("{name} is a Java class that mr-run does not have"),
            () => format!("the program {name} was not found: it is not shipped, on the PATH or in the current folder"),
        }))
    }

    /// What Hadoop would expect of map output.
    fn declared_kinds(&self, mapper: &Step, reducer: &Step) -> Result<Kinds> {
        if mapper.is_command() {
            return Ok(mapper.gives);
        }
        let stated = |name: String| {
            let kind = |class: String| {
                Kind::named(&class).ok_or_else(|| self.properties.invalid(&name, "is not a writable that mr-run has"))
            };
            self.properties.word(&name).map(kind).transpose()
        };
        let declared = |part, default| match stated(format!("mapreduce.map.output.{part}.class"))? {
            Some(kind) => Ok(kind),
            None if reducer.is_command() => Ok(Kind::Text),
            None => stated(format!("mapreduce.job.output.{part}.class")).map(|kind| kind.unwrap_or(default)),
        };
        Ok(Kinds { key: declared("key", Kind::Long)?, value: declared("value", Kind::Text)? })
    }

    fn refuse_kinds(&self, step: &Step, declared: Kinds) -> Result<()> {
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
