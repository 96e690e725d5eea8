//! The generic options that all of Hadoop's commands take, as far as they state settings.

use super::{DEFAULT_FILE_SYSTEM, FRAMEWORK};
use crate::error::Result;
use crate::hadoop::{Paths, Properties};

#[derive(Default)]
pub struct GenericOptions {
    /// From `-fs` and `-jt`, which are stronger than any file.
    addresses: Vec<(&'static str, String)>,
    files: Vec<String>,
    definitions: Vec<String>,
}

impl GenericOptions {
    /// Takes those at the start of `words`.
    pub fn take(words: &mut &[String]) -> Self {
        let mut options = Self::default();
        while let Some(rest) = options.add_first(words) {
            *words = rest;
        }
        options
    }

    /// Finds those that stand anywhere among the words of a streaming job.
    pub fn among(mut words: &[String]) -> Self {
        let mut options = Self::default();
        while let [_, rest @ ..] = words {
            words = options.add_first(words).unwrap_or(rest);
        }
        options
    }

    /// Returns the words after the first option, if that is a generic one.
    fn add_first<'w>(&mut self, words: &'w [String]) -> Option<&'w [String]> {
        let (first, mut rest) = words.split_first()?;
        let option = first.strip_prefix('-')?.trim_start_matches('-');
        let (name, value) = match (option.strip_prefix('D'), option.split_once('=')) {
            (Some(definition), _) if !definition.is_empty() => ("D", definition),
            (_, Some(joined)) => joined,
            _ => (option, rest.split_off_first()?.as_str()),
        };
        match name {
            "D" | "jobconf" => self.definitions.push(value.to_owned()),
            "conf" | "additionalconfspec" => self.files.push(value.to_owned()),
            "fs" | "dfs" => self.addresses.push((DEFAULT_FILE_SYSTEM, value.to_owned())),
            "jt" if value.eq_ignore_ascii_case("local") => self.addresses.push((FRAMEWORK, "local".to_owned())),
            "jt" | "libjars" | "files" | "archives" | "tokenCacheFile" => {}
            _ => return None,
        }
        Some(rest)
    }

    pub fn apply_to(&self, mut properties: Properties, paths: &Paths) -> Result<Properties> {
        self.files.iter().try_for_each(|file| properties.load(&paths.local(file)?))?;
        properties.set_all(self.addresses.iter().map(|(name, value)| (*name, value.as_str())));
        properties.set_all(self.definitions.iter().filter_map(|definition| definition.split_once('=')));
        Ok(properties)
    }
}
