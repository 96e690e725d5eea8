//! The variables that a task's children see.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use itertools::Itertools;

use super::{Properties, Settings, Side, names};
use crate::error::Result;

/// Lists the variables that a job has set, so that a job started by one of its tasks can drop them.
const OWN_VARIABLES: &str = "MRTOOLS_JOB_VARIABLES";
/// Linux's limit for one `NAME=value`.
const LONGEST_VARIABLE: usize = (128 << 10) - 1;

type Variables = BTreeMap<OsString, OsString>;

#[derive(Clone, Debug)]
pub struct Environment {
    inherited: Variables,
    /// The `-cmdenv` pairs, unexpanded.
    stated: Vec<(String, String)>,
    /// Properties that do not fit.
    omitted: BTreeSet<String>,
    /// In UTF-16 units.
    longest_value: usize,
}

impl Environment {
    pub fn new(stated: &[(String, String)], properties: &Properties, warnings: &mut Vec<String>) -> Result<Self> {
        for (_, value) in stated {
            properties.expand(value)?;
        }
        let limit = properties.integer("stream.jobconf.truncate.limit")?;
        let longest_value = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
        let inherited = inherited();

        // A quarter of the room stays free for arguments and for what differs from task to task.
        let taken: usize = inherited.iter().map(|(name, value)| name.len() + value.len()).sum();
        let mut room = (crate::os::limits::argument_bytes() / 4 * 3).saturating_sub(taken);
        let mut omitted = BTreeSet::new();
        let sizes =
            properties.all().map(|(name, value)| (name.len() + 1 + truncate(&value, longest_value).len(), name));
        for (size, name) in sizes.sorted() {
            if size > room.min(LONGEST_VARIABLE) {
                warnings.push(format!("the property {name} is too large for the tasks' environment, and is left out"));
                omitted.insert(name.to_owned());
            } else {
                room = room.saturating_sub(size + 1 + size_of::<usize>());
            }
        }
        Ok(Self { inherited, stated: stated.to_vec(), omitted, longest_value })
    }

    /// All variables of a task that runs in `folder`. `of_task` are the properties that only it has.
    pub fn of_task(
        &self,
        side: Side,
        properties: &Properties,
        of_task: &[&str],
        folder: &Path,
    ) -> Result<Vec<(OsString, OsString)>> {
        let mut variables = container_variables(side, properties);
        let libraries = variables.entry("LD_LIBRARY_PATH".into()).or_default();
        *libraries =
            [folder.as_os_str(), libraries].into_iter().filter(|it| !it.is_empty()).collect_vec().join(OsStr::new(":"));
        variables.insert("PWD".into(), folder.into());

        let mut own = Vec::new();
        for (name, value) in properties.all().filter(|(name, _)| !self.omitted.contains(*name)) {
            let old_name = of_task.contains(&name).then(|| names::old(name)).flatten();
            let value = truncate(&value, self.longest_value);
            own.extend([name].into_iter().chain(old_name).map(|name| (variable_name(name), value.to_owned())));
        }
        let unusual = own.iter().map(|(name, _)| name).filter(|name| !has_hadoops_prefix(name));
        let unusual = unusual.filter(|name| !self.inherited.contains_key(OsStr::new(name))).join(" ");
        own.extend((unusual.len() < LONGEST_VARIABLE / 2).then(|| (OWN_VARIABLES.to_owned(), unusual)));
        own.push(("HADOOP_ROOT_LOGGER".to_owned(), String::new()));
        variables.insert("TMPDIR".into(), folder.join("tmp").into());
        for (name, value) in &self.stated {
            own.push((name.clone(), properties.expand(value)?));
        }
        Ok(variables.into_iter().chain(own.into_iter().map(|(name, value)| (name.into(), value.into()))).collect())
    }
}

/// What a task of `side` has before the job's properties are added.
pub fn container_variables(side: Side, properties: &Properties) -> Variables {
    let property = side.property("env");
    let list = properties.get(&property).or_else(|| properties.get("mapred.child.env")).unwrap_or_default();
    let listed =
        list.split(',').filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.trim(), value.to_owned()));
    let prefix = property + ".";
    let single = properties.all().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value)));
    let mut variables = inherited();
    for (name, value) in listed.chain(single).filter(|(name, _)| !name.is_empty()) {
        let value = substitute(&value, &variables);
        variables.insert(name.into(), value);
    }
    variables
}

/// Our own variables, less those of a job that we run in.
fn inherited() -> Variables {
    let listed = env::var(OWN_VARIABLES).unwrap_or_default();
    let known = names::known().filter(|name| !name.starts_with("mapred")).map(variable_name);
    let of_job: BTreeSet<_> = listed.split(' ').chain([OWN_VARIABLES]).map(str::to_owned).chain(known).collect();
    let is_of_job = |name: &str| has_hadoops_prefix(name) || of_job.contains(name);
    env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(is_of_job)).collect()
}

fn has_hadoops_prefix(variable: &str) -> bool {
    ["mapreduce_", "mapred_", "stream_"].iter().any(|prefix| variable.starts_with(prefix))
}

pub fn variable_name(property: &str) -> String {
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('_', char::from);
    property.encode_utf16().map(plain).collect()
}

fn truncate(value: &str, units: usize) -> &str {
    let mut used = 0;
    let end = value.char_indices().find(|(_, c)| {
        used += c.len_utf16();
        used > units
    });
    end.map_or(value, |(end, _)| &value[..end])
}

/// Replaces each `$NAME` by that variable, or by nothing.
fn substitute(text: &str, variables: &Variables) -> OsString {
    let mut parts = text.split('$');
    let mut result = OsString::from(parts.next().unwrap_or_default());
    for part in parts {
        let (name, rest) =
            part.split_at(part.find(|c: char| c != '_' && !c.is_ascii_alphanumeric()).unwrap_or(part.len()));
        match name {
            "" => result.push("$"),
            name => result.extend(variables.get(OsStr::new(name)).map(OsString::as_os_str)),
        }
        result.push(rest);
    }
    result
}
