//! A plan, spelled for `mapred streaming`.

use std::path;

use itertools::Itertools;

use super::cluster::{safeguards, work_for_mapper};
use super::{Difference, Plan, Repair};
use crate::error::{About, Error, Result};
use crate::hadoop::cluster::map_combiner::MapCombiner;
use crate::hadoop::settings::{PARTITIONER, REDUCE_KEY_FIELDS, REDUCERS};
use crate::hadoop::{Properties, Settings, scheme};
use crate::job::JobSpec;
use crate::job::survey::ShipOption;

/// The properties that streaming has an option for.
const AS_OPTIONS: [(&str, &str); 2] = [("-numReduceTasks", REDUCERS), ("-partitioner", PARTITIONER)];

/// What matters only to a cluster, and goes to it as it was typed.
#[derive(Clone, Debug, Default)]
pub struct PassedOn {
    /// What the `-conf` files say. It may be secret, and is not repeated on a command line.
    pub configured: Properties,
    /// Generic options and their values, such as `-conf` and `-fs`.
    pub generic: Vec<String>,
    /// The same for streaming's own options, such as `-verbose`.
    pub specific: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Submission {
    /// With every repair made.
    pub spec: JobSpec,
    passed_on: PassedOn,
}

impl Submission {
    /// Fails if a cluster would give another answer, and nothing can be done about it.
    pub fn new(plan: &Plan, passed_on: PassedOn, warnings: &mut Vec<String>) -> Result<Self> {
        let mut spec = plan.spec.clone();
        let work_for_mapper = work_for_mapper(plan);
        for difference in plan.differences.iter().cloned() {
            match difference {
                Difference::Refused(reason) => return Err(Error::Usage(reason)),
                Difference::Repaired(Repair::Set(name, value), _) => spec.properties.set(&name, value),
                Difference::Repaired(Repair::InputFormat(class), _) => spec.input_format = Some(class),
                Difference::Repaired(Repair::OutputFormat(class), _) => spec.output_format = Some(class),
                Difference::Repaired(Repair::DropCombiner, note) if work_for_mapper.is_none() => {
                    drop_combiner(&mut spec, plan);
                    warnings.push(format!("Hadoop {note}"));
                }
                Difference::Repaired(Repair::DropCombiner | Repair::Respell, _) => {}
            }
        }
        if let Some(aggregation) = work_for_mapper {
            drop_combiner(&mut spec, plan);
            MapCombiner::settings(aggregation).into_iter().for_each(|(name, value)| spec.properties.set(name, value));
        }
        spec.properties.set_all(safeguards(&plan.stages));
        Ok(Self { spec, passed_on })
    }

    /// The generic options that every command about this job needs.
    pub fn settings(&self) -> Vec<String> {
        let is_wanted = |&(name, value): &(&str, &str)| {
            AS_OPTIONS.iter().all(|it| it.1 != name) && !self.passed_on.configured.stated().contains(&(name, value))
        };
        let defined = self.spec.properties.stated().filter(is_wanted);
        let defined = defined.flat_map(|(name, value)| ["-D".to_owned(), format!("{name}={value}")]);
        self.passed_on.generic.iter().cloned().chain(defined).collect()
    }

    /// The arguments of a job that writes `output`. Hadoop needs the generic options to come first.
    pub fn arguments(&self, output: &str) -> Vec<String> {
        let spec = &self.spec;
        let mut words = self.settings();
        let mut add = |option: &str, value: &str| words.extend([option, value].map(str::to_owned));
        let shipped = |option| spec.shipped.iter().filter(move |it| it.0 == option).map(|(_, item)| item);
        // Of these two, only the first occurrence counts.
        for (name, option) in [("-files", ShipOption::Files), ("-archives", ShipOption::Archives)] {
            if shipped(option).next().is_some() {
                add(name, &shipped(option).join(","));
            }
        }
        spec.inputs.iter().for_each(|input| add("-input", input));
        add("-output", output);
        let single = [
            ("-mapper", &spec.mapper),
            ("-combiner", &spec.combiner),
            ("-reducer", &spec.reducer),
            ("-inputformat", &spec.input_format),
            ("-inputreader", &spec.input_reader),
            ("-outputformat", &spec.output_format),
        ];
        single.iter().for_each(|(name, value)| value.iter().for_each(|value| add(name, value)));
        for (name, property) in AS_OPTIONS.into_iter().filter(|it| spec.properties.is_stated(it.1)) {
            spec.properties.word(property).iter().for_each(|value| add(name, value));
        }
        let repeated = [
            ("-file", ShipOption::File),
            ("-cacheFile", ShipOption::CacheFile),
            ("-cacheArchive", ShipOption::CacheArchive),
        ];
        for (name, option) in repeated {
            shipped(option).for_each(|item| add(name, &with_alias_if_needed(option, item)));
        }
        spec.variables.iter().for_each(|(name, value)| add("-cmdenv", &format!("{name}={value}")));
        words.extend(spec.lazy_output.then(|| "-lazyOutput".to_owned()));
        words.extend_from_slice(&self.passed_on.specific);
        words
    }

    /// The paths and globs that the job reads, as `hadoop fs` would be told them.
    pub fn needed(&self) -> Result<Vec<String>> {
        let properties = &self.spec.properties;
        let mut words = self.spec.input_words()?;
        words.extend(
            ["mapreduce.job.cache.files", "mapreduce.job.cache.archives"]
                .iter()
                .filter_map(|list| properties.get(list)),
        );
        let pieces = words.iter().flat_map(|word| crate::io::glob::split_at_commas(word)).filter(|it| !it.is_empty());
        let mut needed = pieces
            .flat_map(|piece| [piece, ShipOption::CacheFile.split_alias(piece).0])
            .dedup()
            .map(str::to_owned)
            .collect_vec();
        for (option, item) in &self.spec.shipped {
            let path = option.split_alias(item).0;
            let is_local = !option.is_cache() && scheme(path).is_none();
            needed.push(match is_local {
                true => format!("file:{}", path::absolute(path).about(path)?.display()),
                false => path.to_owned(),
            });
        }
        Ok(needed)
    }
}

fn drop_combiner(spec: &mut JobSpec, plan: &Plan) {
    spec.combiner = None;
    if plan.implied.is_stated(REDUCE_KEY_FIELDS) {
        spec.properties.unset(REDUCE_KEY_FIELDS);
    }
}

/// Hadoop insists on a name after `#` for `-cacheFile` and `-cacheArchive`.
fn with_alias_if_needed(option: ShipOption, item: &str) -> String {
    match option.split_alias(item) {
        (path, None) if option.is_cache() => {
            format!("{path}#{}", path.trim_end_matches('/').rsplit('/').next().unwrap_or(path))
        }
        _ => item.to_owned(),
    }
}
