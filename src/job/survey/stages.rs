//! Our own stages among a job's commands: parsing them, and shipping them to a cluster.

use std::env;
use std::path::{self, Path, PathBuf};

use super::{ParseStage, ShipOption};
use crate::child::command::{find_on_path, split};
use crate::error::{About, Error, Result};
use crate::hadoop::{Role, scheme};
use crate::job::JobSpec;
use crate::job::plan::in_command;
use crate::stage::{StageSpec, Tool};

/// Parses the commands that start one of `tools` in a role that it is made for. In any other role, a stage is
/// just a program.
pub fn parse_all(
    spec: &JobSpec,
    tools: impl Iterator<Item = (Role, Tool)>,
    parse: ParseStage,
) -> Result<Vec<(Role, StageSpec)>> {
    let mut stages = Vec::new();
    for (role, tool) in tools {
        let fits = matches!(
            (tool, role),
            (Tool::Map, Role::Mapper)
                | (Tool::Combine, Role::Combiner)
                | (Tool::Reduce, Role::Combiner | Role::Reducer)
        );
        if let Some(command) = spec.command(role).filter(|_| fits) {
            stages.push((role, parse(tool, &split(&command)).map_err(in_command(role, &command))?));
        }
    }
    Ok(stages)
}

/// The stage that a node would run for the command in `role`. A file that is not here is taken at its name.
pub fn shipped_tool(spec: &JobSpec, role: Role) -> Option<Tool> {
    let command = spec.command(role)?;
    let program = *split(&command).first()?;
    let file = shipped_file(&spec.shipped, program).unwrap_or_else(|| program.into());
    let is_here = file.is_file() && file.to_str().is_some_and(|file| scheme(file).is_none());
    if is_here { Tool::of_file(&file) } else { Tool::named(program) }
}

/// Adds the stages that the commands name to the shipped files, unless the job ships something of that name itself.
pub fn ship_stages(mut spec: JobSpec, warnings: &mut Vec<String>) -> Result<JobSpec> {
    let JobSpec { mapper, combiner, reducer, shipped, .. } = &mut spec;
    for command in [mapper, combiner, reducer].into_iter().flatten() {
        let program = split(command).first().map(|&word| word.to_owned()).unwrap_or_default();
        let path = Path::new(&program);
        let is_shipped =
            shipped_file(shipped, &program).is_some() || shipped.contains(&(ShipOption::File, program.clone()));
        if path.is_file() && !is_shipped {
            match Tool::named(path).or_else(|| Tool::of_file(path)).map(Tool::name) {
                // A path on this machine means nothing to a node.
                Some(stage) if program.contains('/') => {
                    if shipped_file(shipped, stage).is_none() {
                        shipped.push(shipping(&path::absolute(path).about(&program)?, stage)?);
                    }
                    *command = command.replacen(&program, stage, 1);
                }
                None if path.is_relative() => {
                    warnings
                        .push(format!("{program} is not shipped, so the nodes may not find it; add -file {program}"));
                }
                _ => {}
            }
        }
        for tool in Tool::mentioned_in(command) {
            if shipped_file(shipped, tool.name()).is_none() {
                shipped.push(shipping(&installed(tool)?, tool.name())?);
            }
        }
    }
    Ok(spec)
}

/// The path or URI behind what a task finds at the relative `path`, if that leads into something shipped.
fn shipped_file(shipped: &[(ShipOption, String)], path: &str) -> Option<PathBuf> {
    shipped.iter().find_map(|(option, item)| {
        let (source, alias) = option.split_alias(item);
        let name = alias.map(Path::new).or(Path::new(source).file_name().map(Path::new))?;
        let rest = Path::new(path.trim_start_matches("./")).strip_prefix(name).ok()?;
        Some(Path::new(source).iter().chain(rest).collect())
    })
}

fn installed(tool: Tool) -> Result<PathBuf> {
    let stage = tool.name();
    tool.installed().or_else(|| find_on_path(stage, env::var_os("PATH").as_deref())).ok_or_else(|| {
        Error::Failed(format!("cannot ship {stage}, which is neither beside mr-run nor on PATH; name it in -files"))
    })
}

fn shipping(stage: &Path, name: &str) -> Result<(ShipOption, String)> {
    // Hadoop parses the path as a URI again after decoding it, so no escaping gets these through.
    let is_fit = |path: &&str| !path.contains(|c: char| c.is_whitespace() || "\"#%,<>?[\\]^`{|}".contains(c));
    let path = stage.to_str().filter(is_fit).ok_or_else(|| {
        let remedy = "copy the stages to a path without spaces or punctuation, and name them in -files";
        Error::Failed(format!("Hadoop cannot ship {}; {remedy}", stage.display()))
    })?;
    Ok((ShipOption::Files, if stage.ends_with(name) { path.to_owned() } else { format!("{path}#{name}") }))
}
