//! A job as its user has put it, before anything about it is checked against this machine.

use std::path::PathBuf;

use super::library::Class;
use super::{OwnStage, Paths, Properties, Role, ShipOption};
use crate::error::{Error, Result};

/// What `mapred streaming` would be told.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// From `-conf`, `-D`, `-jobconf` and the options that stand for a property.
    pub properties: Properties,
    /// The words of `-input`, unexpanded.
    pub inputs: Vec<String>,
    pub output: String,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    /// Those of the three commands that are this toolkit's.
    pub own_stages: Vec<OwnStage>,
    /// The reduce side's key fields were set for the combiner's sake, and do not apply to the reducer.
    pub only_combiner_has_key_fields: bool,
    pub input_format: Option<String>,
    /// The class of `-inputreader`, whose settings are among the properties.
    pub input_reader: Option<String>,
    pub output_format: Option<String>,
    pub lazy_output: bool,
    pub shipped: Vec<(ShipOption, String)>,
    /// From `-cmdenv`.
    pub variables: Vec<(String, String)>,
}

/// What a `-mapper`, `-combiner` or `-reducer` stands for.
pub enum Named {
    Class(Class),
    Command(String),
}

impl Request {
    pub fn step(&self, role: Role) -> Option<Named> {
        let stated = match role {
            Role::Combiner if self.aggregates() => return Some(Named::Class(Class::AggregateCombiner)),
            Role::Reducer if self.aggregates() => return Some(Named::Class(Class::AggregateReducer)),
            Role::Mapper => &self.mapper,
            Role::Combiner => &self.combiner,
            Role::Reducer => &self.reducer,
        };
        let name = stated.clone().or_else(|| self.properties.word(&format!("mapred.{}.class", role.name())))?;
        Some(Class::named(&name).map_or(Named::Command(name), Named::Class))
    }

    pub fn aggregates(&self) -> bool {
        self.reducer.as_ref().is_some_and(|reducer| reducer.eq_ignore_ascii_case("aggregate"))
    }

    /// Sets the properties by which Hadoop's tasks learn of the commands and formats.
    pub fn describe(&self, properties: &mut Properties) {
        for (role, word) in [(Role::Mapper, "map"), (Role::Combiner, "combine"), (Role::Reducer, "reduce")] {
            if let Some(Named::Command(command)) = self.step(role) {
                properties.set(&format!("stream.{word}.streamprocessor"), url_encode(&command));
            }
        }
        for (end, class, default) in [("input", &self.input_format, "Input"), ("output", &self.output_format, "Output")]
        {
            let default = || format!("org.apache.hadoop.mapred.Text{default}Format");
            properties.set(&format!("mapred.{end}.format.class"), class.clone().unwrap_or_else(default));
        }
    }
}

/// Java's `URLEncoder`.
fn url_encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// How the job is to run here.
#[derive(Clone, Debug)]
pub struct Options {
    pub paths: Paths,
    pub overwrite: bool,
    pub slots: Option<usize>,
    pub memory: Option<usize>,
    /// The longest record of the input, or of a command's output.
    pub max_record: usize,
    /// Decides the slots, unless they are stated.
    pub jobserver: Option<jobserver::Client>,
    pub scratch_folders: Vec<PathBuf>,
    pub keep_scratch: bool,
    /// Whether this toolkit's stages may run in-process.
    pub fuse: bool,
}

/// Why a job is refused, as the exit status that Hadoop has for it.
#[derive(Clone, Copy, Debug)]
pub enum Ground {
    Usage = 1,
    CacheFile = 2,
    Configuration = 3,
    Submission = 5,
}

impl Ground {
    /// Puts `error` on this ground, unless it has one.
    pub fn refuse(self, error: Error) -> Error {
        match error {
            Error::Refused { .. } => error,
            cause => Error::Refused { status: self as u8, cause: Box::new(cause) },
        }
    }
}

/// Finds a format among the `known` ones, named bare or in any of Hadoop's packages. The first is the default.
pub fn format_class(option: &str, class: Option<&str>, known: &[&'static str]) -> Result<&'static str> {
    let Some(class) = class else { return Ok(known[0]) };
    let bare = if class.starts_with("org.apache.hadoop.") { class.rsplit('.').next().unwrap_or(class) } else { class };
    known.iter().copied().find(|name| *name == bare).ok_or_else(|| {
        let problem =
            format!("{option} {class} is a Java class that mr-run does not have; it has {}", known.join(", "));
        Ground::Usage.refuse(Error::Usage(problem))
    })
}
