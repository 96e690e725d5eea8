//! What a stage learns from the Hadoop or `mr-run` task that it runs in.

use std::collections::HashMap;
use std::env;

use crate::job::MAPPER_MARK;
pub use crate::job::Role;
use crate::record::decode::{ALREADY_DECODED, Stdin};
use crate::record::text::KeyCut;

pub const MAP_KEY_FIELDS: &str = "stream.num.map.output.key.fields";
pub const REDUCE_KEY_FIELDS: &str = "stream.num.reduce.output.key.fields";

/// A task's properties, as its environment shows them.
#[derive(Clone, Debug, Default)]
pub struct Task {
    variables: HashMap<String, String>,
}

impl Task {
    /// The task that this process runs in, if any.
    pub fn current() -> Option<Self> {
        let text = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_property = |name: &String| {
            ["mapreduce_", "stream_num_", "stream_map_", "stream_reduce_"].iter().any(|start| name.starts_with(start))
        };
        Some(Self::new(text)).filter(|task| task.variables.keys().any(is_property))
    }

    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { variables: variables.into_iter().collect() }
    }

    /// The value of a property such as `mapreduce.job.reduces`. An empty one counts as unset.
    pub fn get(&self, property: &str) -> Option<&str> {
        self.variables.get(&property.replace(['.', '-'], "_")).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: std::str::FromStr>(&self, property: &str) -> Option<T> {
        self.get(property)?.trim().parse().ok()
    }

    /// True for a mapper, and for a combiner that runs in a map task.
    pub fn is_map(&self) -> bool {
        self.get("mapreduce.task.ismap") == Some("true")
    }

    /// A combiner has its task's environment, but for a variable that a mapper command clears as it starts.
    pub fn role(&self) -> Role {
        let only_combines =
            self.get("stream.map.streamprocessor").is_none() && self.get("stream.combine.streamprocessor").is_some();
        match self.get(MAPPER_MARK) {
            _ if !self.is_map() => Role::Reducer,
            Some("false") => Role::Combiner,
            _ if only_combines => Role::Combiner,
            _ => Role::Mapper,
        }
    }

    /// Whether the environment says outright that this is, or is part of, the mapper.
    pub fn is_surely_mapper(&self) -> bool {
        self.role() == Role::Mapper && self.get(MAPPER_MARK).is_some()
    }

    pub fn stdin(&self) -> Stdin {
        match self.role() {
            _ if self.get("mapreduce.task.ismap").is_none() => Stdin::Unknown,
            Role::Combiner | Role::Reducer => Stdin::Shuffled,
            Role::Mapper if self.get(ALREADY_DECODED).is_some() => Stdin::Decoded,
            Role::Mapper if self.number("mapreduce.map.input.start").unwrap_or(0u64) > 0 => Stdin::LaterSplit,
            Role::Mapper => Stdin::FirstSplit,
        }
    }

    /// Whether `tool` is the reducer command itself, and so reads the shuffle's output as it is.
    pub fn has_reducer(&self, tool: &str) -> bool {
        self.get("mapreduce.task.ismap") == Some("false")
            && self.program("reduce").is_none_or(|program| program.ends_with(tool))
    }

    /// The first word of the `"map"`, `"combine"` or `"reduce"` command, URL-encoded.
    pub fn program(&self, step: &str) -> Option<&str> {
        self.get(&format!("stream.{step}.streamprocessor"))?.split('+').next()
    }

    pub fn states_key_fields(&self) -> bool {
        self.get(MAP_KEY_FIELDS).is_some()
    }

    /// Where the job's key ends in the lines that a stage after the mapper reads.
    pub fn input_cut(&self) -> KeyCut {
        let map = self.output_cut("map");
        let separator = self.separator("stream.reduce.input.field.separator");
        if self.role() == Role::Mapper || separator == map.separator { map } else { KeyCut { separator, fields: 1 } }
    }

    /// The most fields of those lines that the job's key may cover.
    pub fn widest_key(&self) -> usize {
        let whole_lines = self.get("stream.map.output").is_some_and(|id| id.eq_ignore_ascii_case("keyonlytext"));
        if whole_lines { KeyCut::WHOLE_LINE } else { self.input_cut().fields }
    }

    pub fn reducers(&self) -> usize {
        self.number("mapreduce.job.reduces").unwrap_or(1)
    }

    pub fn separator(&self, property: &str) -> Vec<u8> {
        self.get(property).unwrap_or("\t").into()
    }

    /// How the job cuts the output of its `"map"` or `"reduce"` side.
    pub fn output_cut(&self, side: &str) -> KeyCut {
        KeyCut {
            separator: self.separator(&format!("stream.{side}.output.field.separator")),
            fields: self.number(&format!("stream.num.{side}.output.key.fields")).unwrap_or(1).max(1),
        }
    }

    /// What a line of standard error starts with to report a counter or a status.
    pub fn reporter_prefix(&self) -> &str {
        self.get("stream.stderr.reporter.prefix").unwrap_or("reporter:")
    }
}
