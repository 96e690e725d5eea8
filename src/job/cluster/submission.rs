//! A request, spelled for `mapred streaming`.

use std::env;
use std::path::{self, Path, PathBuf};

use itertools::Itertools;

use crate::child::command::{find_on_path, is_executable, split};
use crate::error::{About, Error, Result};
use crate::job::paths::scheme;
use crate::job::{Properties, REDUCERS, Request, ShipOption};
use crate::key::hadoop::settings::PARTITIONER;

const STAGES: [&str; 4] = ["mr-map", "mr-combine", "mr-sort", "mr-reduce"];

/// The properties that streaming has an option for.
const AS_OPTIONS: [(&str, &str); 2] = [("-numReduceTasks", REDUCERS), ("-partitioner", PARTITIONER)];

#[derive(Clone, Debug)]
pub struct Submission {
    pub request: Request,
    /// What the `-conf` files say. It may be secret, and is not repeated on a command line.
    pub configured: Properties,
    /// Generic options and their values that a request has no place for, such as `-conf` and `-fs`.
    pub generic: Vec<String>,
    /// The same for streaming's own options, such as `-verbose`.
    pub specific: Vec<String>,
    pub overwrite: bool,
}

impl Submission {
    /// The generic options that every command about this job needs.
    pub(super) fn settings(&self) -> Vec<String> {
        let is_wanted = |&(name, value): &(&str, &str)| {
            AS_OPTIONS.iter().all(|it| it.1 != name) && !self.configured.stated().contains(&(name, value))
        };
        let defined = self.request.properties.stated().filter(is_wanted);
        let defined = defined.flat_map(|(name, value)| ["-D".to_owned(), format!("{name}={value}")]);
        self.generic.iter().cloned().chain(defined).collect()
    }

    /// The arguments of a job that writes `output`. Hadoop needs the generic options to come first.
    pub fn arguments(&self, output: &str) -> Vec<String> {
        let (request, mut words) = (&self.request, self.settings());
        let mut add = |option: &str, value: &str| words.extend([option, value].map(str::to_owned));
        let shipped = |option| request.shipped.iter().filter(move |it| it.0 == option).map(|(_, item)| item);
        // Of these two, only the first occurrence counts.
        for (name, option) in [("-files", ShipOption::Files), ("-archives", ShipOption::Archives)] {
            if shipped(option).next().is_some() {
                add(name, &shipped(option).join(","));
            }
        }
        request.inputs.iter().for_each(|input| add("-input", input));
        add("-output", output);
        let single = [
            ("-mapper", &request.mapper),
            ("-combiner", &request.combiner),
            ("-reducer", &request.reducer),
            ("-inputformat", &request.input_format),
            ("-inputreader", &request.input_reader),
            ("-outputformat", &request.output_format),
        ];
        single.iter().for_each(|(name, value)| value.iter().for_each(|value| add(name, value)));
        for (name, property) in AS_OPTIONS.into_iter().filter(|it| request.properties.is_stated(it.1)) {
            request.properties.word(property).iter().for_each(|value| add(name, value));
        }
        let repeated = [
            ("-file", ShipOption::File),
            ("-cacheFile", ShipOption::CacheFile),
            ("-cacheArchive", ShipOption::CacheArchive),
        ];
        repeated.into_iter().for_each(|(name, option)| shipped(option).for_each(|item| add(name, item)));
        request.variables.iter().for_each(|(name, value)| add("-cmdenv", &format!("{name}={value}")));
        words.extend(request.lazy_output.then(|| "-lazyOutput".to_owned()));
        words.extend_from_slice(&self.specific);
        words
    }

    /// The paths and globs that the job reads, as `hadoop fs` would be told them.
    pub(super) fn needed(&self) -> Result<Vec<String>> {
        let properties = &self.request.properties;
        let lists = [crate::job::INPUTS, "mapreduce.job.cache.files", "mapreduce.job.cache.archives"];
        let mut words: Vec<_> = self.request.inputs.iter().map(|word| properties.expand(word)).try_collect()?;
        words.extend(lists.iter().filter_map(|list| properties.get(list)));
        let pieces = words.iter().flat_map(|word| crate::io::glob::split_at_commas(word)).filter(|it| !it.is_empty());
        let mut needed =
            pieces.flat_map(|piece| [piece, without_alias(piece)]).dedup().map(str::to_owned).collect_vec();
        for (option, item) in &self.request.shipped {
            let path = if *option == ShipOption::File { item } else { without_alias(item) };
            let is_local = !option.is_cache() && scheme(path).is_none();
            needed.push(match is_local {
                true => format!("file:{}", path::absolute(path).about(path)?.display()),
                false => path.to_owned(),
            });
        }
        Ok(needed)
    }
}

fn without_alias(item: &str) -> &str {
    item.split_once('#').map_or(item, |(path, _)| path)
}

/// Ships the stages that the commands name, unless the job ships something of that name itself.
pub fn ship_stages(request: &mut Request, warnings: &mut Vec<String>) -> Result<()> {
    let Request { mapper, combiner, reducer, shipped, .. } = request;
    for command in [mapper, combiner, reducer].into_iter().flatten() {
        let program = split(command).first().map(|&word| word.to_owned()).unwrap_or_default();
        let (path, is_here) = (Path::new(&program), Path::new(&program).is_file());
        let is_provided = is_shipped(shipped, &program) || shipped.contains(&(ShipOption::File, program.clone()));
        match STAGES.into_iter().find(|stage| path.ends_with(stage)) {
            // A path on this machine means nothing to a node.
            Some(stage) if is_here && !is_provided && program.contains('/') => {
                if !is_shipped(shipped, stage) {
                    shipped.push(shipping(&path::absolute(path).about(&program)?)?);
                }
                *command = command.replacen(&program, stage, 1);
            }
            None if is_here && !is_provided && path.is_relative() => {
                warnings.push(format!("{program} is not shipped, so the nodes may not find it; add -file {program}"));
            }
            _ => {}
        }
        // A stage may also be a part of a command, as in `sh -c './mr-map words | ./mr-combine sum'`.
        let words = command.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c));
        for stage in words.map(|word| word.trim_start_matches("./")).filter(|word| STAGES.contains(word)) {
            if !is_shipped(shipped, stage) {
                shipped.push(shipping(&installed(stage)?)?);
            }
        }
    }
    Ok(())
}

/// Whether the relative `path` leads into something that is linked in a task's folder.
fn is_shipped(shipped: &[(ShipOption, String)], path: &str) -> bool {
    shipped.iter().any(|(option, item)| {
        let alias = item.split_once('#').filter(|_| *option != ShipOption::File).map(|(_, alias)| alias.as_ref());
        alias
            .or(Path::new(item).file_name())
            .is_some_and(|name| Path::new(path.trim_start_matches("./")).starts_with(name))
    })
}

/// The stage that was installed with this program, and so is of the same version.
fn installed(stage: &str) -> Result<PathBuf> {
    let beside = env::current_exe().ok().map(|own| own.with_file_name(stage)).filter(|path| is_executable(path));
    beside.or_else(|| find_on_path(stage, env::var_os("PATH").as_deref())).ok_or_else(|| {
        Error::Failed(format!("cannot ship {stage}, which is neither beside mr-run nor on PATH; name it in -files"))
    })
}

fn shipping(stage: &Path) -> Result<(ShipOption, String)> {
    // Hadoop parses the path as a URI again after decoding it, so no escaping gets these through.
    let is_fit = |path: &&str| !path.contains(|c: char| c.is_whitespace() || "\"#%,<>?[\\]^`{|}".contains(c));
    let path = stage.to_str().filter(is_fit).ok_or_else(|| {
        let remedy = "copy the stages to a path without spaces or punctuation, and name them in -files";
        Error::Failed(format!("Hadoop cannot ship {}; {remedy}", stage.display()))
    })?;
    Ok((ShipOption::Files, path.to_owned()))
}
