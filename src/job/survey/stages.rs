//! Our own stages among a job's commands: parsing them, and shipping them to a cluster.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

use itertools::Itertools;

use super::{ParseStage, ShipOption};
use crate::child::command::{find_on_path, split};
use crate::error::{About, Error, Result};
use crate::hadoop::{Role, scheme};
use crate::job::JobSpec;
use crate::job::plan::in_command;
use crate::stage::{StageSpec, Tool};

const FOR_NODES: &str = concat!(
    "unpack the Linux archive of mrtools ",
    env!("CARGO_PKG_VERSION"),
    " for the nodes' processor, and name its folder with --stages"
);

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

/// Adds the files of the mapper's lookups to the shipped ones, unless the job ships something of that name itself.
/// Returns whether it has added any.
pub fn ship_lookups(spec: &mut JobSpec, stages: &[(Role, StageSpec)]) -> Result<bool> {
    let before = spec.shipped.len();
    let files = stages.iter().flat_map(|(_, stage)| stage.lookup_files()).filter(|file| file.is_file()).unique();
    let named = files.filter_map(|file| Some((file.file_name()?.to_str()?, file))).collect_vec();
    if let Some(name) = named.iter().map(|(name, _)| name).duplicates().next() {
        let problem = format!("two lookups have files called {name}, which a task could not tell apart; rename one");
        return Err(Error::Usage(problem));
    }
    for (name, file) in named {
        if shipped_file(&spec.shipped, name).is_none() {
            spec.shipped.push((ShipOption::File, file.display().to_string()));
        }
    }
    Ok(spec.shipped.len() > before)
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
    let JobSpec { mapper, combiner, reducer, shipped, stage_folder, .. } = &mut spec;
    let folder = stage_folder.as_deref().map(StageFolder::open).transpose()?;
    for command in [mapper, combiner, reducer].into_iter().flatten() {
        let program = split(command).first().map(|&word| word.to_owned()).unwrap_or_default();
        let path = Path::new(&program);
        let is_shipped =
            shipped_file(shipped, &program).is_some() || shipped.contains(&(ShipOption::File, program.clone()));
        if path.is_file() && !is_shipped {
            match Tool::named(path).or_else(|| Tool::of_file(path)) {
                // A path on this machine means nothing to a node.
                Some(tool) if program.contains('/') => {
                    let is_replaced = folder.is_some() && Tool::of_file(path).is_some();
                    if !is_replaced && shipped_file(shipped, tool.name()).is_none() {
                        shipped.push(shipping(&path::absolute(path).about(&program)?, tool.name())?);
                    }
                    *command = command.replacen(&program, tool.name(), 1);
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
                let stage = folder.as_ref().map_or_else(|| installed(tool), |folder| folder.stage(tool))?;
                shipped.push(shipping(&stage, tool.name())?);
            }
        }
        refuse_mac_programs(command, shipped)?;
    }
    Ok(spec)
}

/// The folder that `--stages` names, or the `bin` within it.
struct StageFolder(PathBuf);

impl StageFolder {
    fn open(named: &Path) -> Result<Self> {
        let folder = path::absolute(named).about("--stages")?;
        let has_stages = |folder: &PathBuf| Tool::ALL.iter().any(|tool| folder.join(tool.name()).is_file());
        let folder = [folder.clone(), folder.join("bin")].into_iter().find(has_stages).ok_or_else(|| {
            Error::Failed(format!("--stages {} is not a folder that holds our stages; {FOR_NODES}", named.display()))
        })?;
        let mut programs = Tool::ALL.iter().filter_map(|tool| Program::at(&folder.join(tool.name())));
        if !programs.all_equal() {
            let problem = format!("the stages in {} are for different processors or systems", folder.display());
            return Err(Error::Failed(format!("{problem}; {FOR_NODES}")));
        }
        Ok(Self(folder))
    }

    /// The job is planned by the rules of this version, which another might not share.
    fn stage(&self, tool: Tool) -> Result<PathBuf> {
        let stage = self.0.join(tool.name());
        File::open(&stage).about(format_args!("cannot ship {}", stage.display()))?;
        if Tool::of_file(&stage) == Some(tool) {
            return Ok(stage);
        }
        Err(Error::Failed(format!("{} is not the {} of this version; {FOR_NODES}", stage.display(), tool.name())))
    }
}

/// What the first bytes of a compiled program say of the machine that it needs.
#[derive(PartialEq)]
enum Program {
    Linux { processor: [u8; 2] },
    Mac,
}

impl Program {
    fn at(path: &Path) -> Option<Self> {
        let mut head = [0; 20];
        // Opening a pipe would wait for its writer.
        path.is_file().then(|| File::open(path))?.ok()?.read_exact(&mut head).ok()?;
        match head {
            [0x7f, b'E', b'L', b'F', .., low, high] => Some(Self::Linux { processor: [low, high] }),
            // The second holds programs for a few processors. A Java class starts alike, but with a greater number.
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, ..20, ..] => Some(Self::Mac),
            _ => None,
        }
    }
}

/// A node would fail on such a program with a shell's syntax error, and only after every retry.
fn refuse_mac_programs(command: &str, shipped: &[(ShipOption, String)]) -> Result<()> {
    let mut programs = Tool::mentioned_in(command).into_iter().map(Tool::name).collect_vec();
    programs.extend(split(command).first());
    for program in programs {
        let is_packed = shipped.contains(&(ShipOption::File, program.to_owned()));
        let Some(source) = shipped_file(shipped, program).or(is_packed.then(|| program.into())) else { continue };
        let file = match source.to_str().and_then(scheme) {
            Some(("file", path)) => Path::new(path),
            _ => &source,
        };
        if Program::at(file) == Some(Program::Mac) {
            let remedy = if Tool::named(program).is_some() { FOR_NODES } else { "ship a build for Linux" };
            let problem = format!("{} is built for macOS, and a cluster's nodes run Linux", file.display());
            return Err(Error::Failed(format!("{problem}; {remedy}")));
        }
    }
    Ok(())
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
        Error::Failed(format!(
            "cannot ship {stage}, which is neither beside mr-run nor on PATH; name its folder with --stages"
        ))
    })
}

fn shipping(stage: &Path, name: &str) -> Result<(ShipOption, String)> {
    // Hadoop parses the path as a URI again after decoding it, so no escaping gets these through.
    let is_fit = |path: &&str| !path.contains(|c: char| c.is_whitespace() || "\"#%,<>?[\\]^`{|}".contains(c));
    let path = stage.to_str().filter(is_fit).ok_or_else(|| {
        let remedy = "copy the stages to a folder without spaces or punctuation, and name it with --stages";
        Error::Failed(format!("Hadoop cannot ship {}; {remedy}", stage.display()))
    })?;
    Ok((ShipOption::Files, if stage.ends_with(name) { path.to_owned() } else { format!("{path}#{name}") }))
}
