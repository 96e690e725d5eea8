//! What a stage learns from the Hadoop or `mr-run` task that it runs in.

use std::collections::HashMap;
use std::env;
use std::time::Duration;

use super::environment::variable_name;
use super::role::MAPPER_MARK;
use super::settings::{MAP_KEY_FIELDS, REDUCERS};
use super::{Properties, Role, Settings, Side};
use crate::child::findings::{LISTENER, Listener};
use crate::error::{Result, tell};
use crate::record::decode::{ALREADY_DECODED, Stdin};
use crate::record::text::KeyCut;

const IS_MAP: &str = "mapreduce.task.ismap";

/// A task's properties, as its environment shows them.
#[derive(Clone, Debug, Default)]
pub struct Task {
    variables: HashMap<String, String>,
}

impl Settings for Task {
    fn get(&self, name: &str) -> Option<String> {
        self.variables.get(&variable_name(name)).filter(|value| !value.is_empty()).cloned()
    }
}

impl Task {
    /// The task that this process runs in, if any.
    pub fn current() -> Option<Self> {
        let text = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_property = |name: &String| {
            ["mapreduce_", "stream_num_", "stream_map_", "stream_reduce_"].iter().any(|start| name.starts_with(start))
        };
        Some(Self { variables: text.collect() }).filter(|task| task.variables.keys().any(is_property))
    }

    /// What the command in `role` will learn, in a job with these properties.
    pub fn planned(role: Role, properties: &Properties) -> Self {
        let of_role = [(IS_MAP, (role != Role::Reducer).to_string())].into_iter().chain(role.mark());
        Self { variables: properties.all().chain(of_role).map(|(name, value)| (variable_name(name), value)).collect() }
    }

    /// A combiner that runs in a map task is on the map side.
    pub fn side(&self) -> Side {
        if self.flag(IS_MAP, false) { Side::Map } else { Side::Reduce }
    }

    /// Whether the variables say which side this is. A person may have set only a few by hand.
    pub fn states_side(&self) -> bool {
        self.get(IS_MAP).is_some()
    }

    /// A combiner has its task's environment, but for a variable that a mapper command clears as it starts.
    pub fn role(&self) -> Role {
        let only_combines = self.command(Role::Mapper).is_none() && self.command(Role::Combiner).is_some();
        match self.side() {
            Side::Reduce => Role::Reducer,
            Side::Map if only_combines || !self.flag(MAPPER_MARK, true) => Role::Combiner,
            Side::Map => Role::Mapper,
        }
    }

    /// Whether the environment says outright that this is, or is part of, the mapper.
    pub fn is_surely_mapper(&self) -> bool {
        self.role() == Role::Mapper && self.get(MAPPER_MARK).is_some()
    }

    /// Whether this is a map task whose split starts after its file's first line.
    pub fn is_later_split(&self) -> bool {
        self.side() == Side::Map && self.count("mapreduce.map.input.start").is_some()
    }

    pub fn stdin(&self) -> Stdin {
        match self.role() {
            _ if !self.states_side() => Stdin::Unknown,
            Role::Combiner | Role::Reducer => Stdin::Shuffled,
            Role::Mapper if self.get(ALREADY_DECODED).is_some() => Stdin::Decoded,
            Role::Mapper if self.is_later_split() => Stdin::LaterSplit,
            Role::Mapper if self.listener() == Listener::Submitter => Stdin::FirstSplitOnCluster,
            Role::Mapper => Stdin::FirstSplit,
        }
    }

    /// Who has started the job, and reads what its stages find.
    pub fn listener(&self) -> Listener {
        Listener::named(self.word(LISTENER).as_deref())
    }

    pub fn states_key_fields(&self) -> bool {
        self.get(MAP_KEY_FIELDS).is_some()
    }

    /// Where the job's key ends in the lines that a stage after the mapper reads.
    pub fn input_cut(&self) -> Result<KeyCut> {
        let map = self.output_cut(Side::Map)?;
        let separator = self.input_separator(Side::Reduce);
        Ok(if self.role() == Role::Mapper || separator == map.separator {
            map
        } else {
            KeyCut { separator, fields: 1 }
        })
    }

    /// The most fields of those lines that the job's key may cover.
    pub fn widest_key(&self) -> Result<usize> {
        let whole_lines = self.get("stream.map.output").is_some_and(|id| id.eq_ignore_ascii_case("keyonlytext"));
        Ok(if whole_lines { KeyCut::WHOLE_LINE } else { self.input_cut()?.fields })
    }

    pub fn reducers(&self) -> Result<usize> {
        Ok(self.integer(REDUCERS)?.unwrap_or(1).max(0) as usize)
    }

    /// A number above zero that only tunes the work, so that a malformed one is as good as none.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.positive(name).ok().flatten().map(|number| number as usize)
    }

    /// How long the task may be silent.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.count("mapreduce.task.timeout").unwrap_or(600_000) as u64)
    }

    /// Sends a report such as `status:TEXT` to whoever runs the task.
    pub fn report(&self, report: impl std::fmt::Display) {
        tell(format_args!("{}{report}", self.reporter_prefix()));
    }
}
