//! Finds the file that each of a job's commands would run on this machine.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Shipment;
use crate::child::Program;
use crate::child::command::{find_on_path, is_executable};
use crate::error::{Error, Result};
use crate::hadoop::environment::container_variables;
use crate::hadoop::{Paths, Role};
use crate::job::{JobSpec, Refusal};
use crate::stage::Tool;

#[derive(Clone, Debug)]
pub struct FoundProgram {
    pub role: Role,
    pub program: Program,
    pub origin: Origin,
    /// Which of our stages the file is, if any.
    pub tool: Option<Tool>,
    /// The arguments that name a file in the current folder which no task will find, as it is not shipped.
    pub files_left_behind: Vec<String>,
}

/// Where a program comes from, and so whether a cluster's nodes have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Shipped,
    /// It belongs to the machine, as `awk` does.
    Installed,
    /// This file is the user's own, and is not shipped.
    Unshipped(String),
}

pub fn find_all(spec: &JobSpec, shipment: &Shipment, paths: &Paths) -> Result<Vec<FoundProgram>> {
    let search = ProgramSearch { spec, shipment, paths };
    let find = |role: Role| {
        let refuse = |error| Refusal::Usage.because(Error::Usage(format!("-{}: {error}", role.name())));
        spec.command(role).map(|command| search.command(role, &command).map_err(refuse))
    };
    Role::ALL.into_iter().filter_map(find).collect()
}

struct ProgramSearch<'a> {
    spec: &'a JobSpec,
    shipment: &'a Shipment,
    paths: &'a Paths,
}

impl ProgramSearch<'_> {
    fn command(&self, role: Role, command: &str) -> Result<FoundProgram> {
        // Hadoop lets a file of `-file` be named by its path on the submitter's machine.
        let first = command.split(' ').next().unwrap_or_default();
        let command = match self.shipment.name_of_file(&self.paths.working.join(first)) {
            Some(name) => format!("{}{}", name.display(), &command[first.len()..]),
            None => command.to_owned(),
        };
        let mut origin = Origin::Shipped;
        let program = Program::new(&command, |name| {
            let path;
            (path, origin) = self.program(role, name)?;
            Ok(path)
        })?;
        let tool = Tool::of_file(&self.shipment.source_of(&program.path).unwrap_or_else(|| program.path.clone()));

        let is_script = |argument: &&String| Path::new(argument).is_file() && self.is_in_project(Path::new(argument));
        if let Some(script) = program.arguments.first().filter(is_script).filter(|_| origin == Origin::Installed) {
            origin = Origin::Unshipped(script.clone());
        }
        let is_left_behind = |argument: &&String| {
            let path = Path::new(argument);
            let looks_like_file = path.is_relative() && path.extension().is_some();
            looks_like_file && self.paths.working.join(path).is_file() && self.shipment.source_of(path).is_none()
        };
        let files_left_behind = program.arguments.iter().filter(is_left_behind).cloned().collect();
        Ok(FoundProgram { role, program, origin, tool, files_left_behind })
    }

    fn program(&self, role: Role, name: &str) -> Result<(PathBuf, Origin)> {
        if self.shipment.source_of(Path::new(name)).is_some() {
            return Ok((name.into(), Origin::Shipped));
        }
        let variables = container_variables(role.side(), &self.spec.properties);
        let on_path = find_on_path(name, variables.get(OsStr::new("PATH")).map(|path| path.as_os_str()));
        let beside_us = || Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|it| is_executable(it));
        if let Some(path) = on_path.or_else(|| name.starts_with("mr-").then(beside_us).flatten()) {
            // A virtual environment in the project puts its own `python3` first, but the nodes have one too.
            let is_users = self.is_in_project(&path) && (name.contains('/') || find_on_path(name, None).is_none());
            return Ok((path, if is_users { Origin::Unshipped(name.to_owned()) } else { Origin::Installed }));
        }
        let local = self.paths.working.join(name);
        if is_executable(&local) {
            return Ok((local, Origin::Unshipped(name.to_owned())));
        }
        let is_class = name.matches('.').count() > 1
            && name.rsplit('.').next().is_some_and(|it| it.starts_with(char::is_uppercase));
        Err(Error::Usage(if local.is_file() {
            format!("{name} is not executable; ship it with -file {name}, or use chmod +x")
        } else if is_class {
            format!("{name} is a Java class that mr-run does not have")
        } else {
            format!("the program {name} was not found: it is not shipped, on the PATH or in the current folder")
        }))
    }

    /// Whether the absolute `path` lies in the folder from which the job is started.
    fn is_in_project(&self, path: &Path) -> bool {
        let working = &self.paths.working;
        path.starts_with(working) && !Path::new("/usr/bin").starts_with(working)
    }
}
