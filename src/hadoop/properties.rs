//! A job's properties, as Hadoop's `Configuration` reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::{env, fs};

use itertools::Itertools;

use super::names::{self, DEFAULTS, REFUSED};
use super::{Settings, Volume};
use crate::error::{About, Error, Result, quoted};

const MOST_EXPANSIONS: usize = 20;
const MOST_NESTED_INCLUDES: usize = 20;

/// What the user has stated, by new names and unexpanded, in front of Hadoop's defaults.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    stated: BTreeMap<String, String>,
    /// Names that a later `-conf` file cannot change.
    finals: BTreeSet<String>,
    /// Names that are no slips, however much they look like one.
    trusted: BTreeSet<String>,
}

impl Properties {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.stated.insert(names::current(name.trim()).to_owned(), value.to_string());
    }

    /// Sets properties of one rank. The last value wins, except that a new name beats an old one.
    pub fn set_all<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in pairs.into_iter().sorted_by_key(|(name, _)| names::current(name.trim()) == name.trim()) {
            self.set(name, value);
        }
    }

    /// Adds the properties of a `-conf` file or a site's file, and of the files that it includes.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        self.load_nested(path, 0)
    }

    fn load_nested(&mut self, path: &Path, depth: usize) -> Result<()> {
        let invalid = |problem: String| Error::Usage(format!("{}: {problem}", path.display()));
        let bytes = fs::read(path).about(path.display())?;
        // Old sites have comments in Latin-1.
        let text =
            String::from_utf8(bytes).unwrap_or_else(|it| it.as_bytes().iter().copied().map(char::from).collect());
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&text, options).map_err(|it| invalid(it.to_string()))?;
        if depth == 0 && !document.root_element().has_tag_name("configuration") {
            return Err(invalid("the outermost element is not <configuration>".to_owned()));
        } else if depth > MOST_NESTED_INCLUDES {
            return Err(invalid("its includes lead in a circle".to_owned()));
        }
        let mut waiting = vec![document.root_element()];
        while let Some(node) = waiting.pop() {
            match node.tag_name().name() {
                "property" => self.add_element(node),
                "include" => {
                    let (_, name) = Volume::split(node.attribute("href").unwrap_or_default());
                    let included = path.with_file_name(name);
                    match node.children().find(|child| child.tag_name().name() == "fallback") {
                        Some(fallback) if !included.exists() => waiting.push(fallback),
                        _ => self.load_nested(&included, depth + 1)?,
                    }
                }
                _ => waiting.extend(node.children().rev()),
            }
        }
        Ok(())
    }

    fn add_element(&mut self, property: roxmltree::Node) {
        let field = |name| match property.children().find(|child| child.has_tag_name(name)) {
            Some(element) => Some(element.children().filter(|it| it.is_text()).filter_map(|it| it.text()).join("")),
            None => property.attribute(name).map(str::to_owned),
        };
        let Some(name) = field("name") else { return };
        let name = names::current(name.trim());
        if let Some(value) = field("value").filter(|value| !value.is_empty() && !self.finals.contains(name)) {
            self.set(name, value);
        }
        if field("final").is_some_and(|text| text.trim() == "true") {
            self.finals.insert(name.to_owned());
        }
    }

    /// Takes the names stated so far as meant, as are those of a site, most of which are for its daemons.
    pub fn trust_names(&mut self) {
        self.trusted.extend(self.stated.keys().cloned());
    }

    pub fn unset(&mut self, name: &str) {
        self.stated.remove(name);
    }

    /// Forgets empty values, as happens on the way to a task.
    pub fn drop_empty(&mut self) {
        self.stated.retain(|_, value| !value.is_empty());
    }

    pub fn is_stated(&self, name: &str) -> bool {
        self.stated.get(name).is_some_and(|value| !value.is_empty())
    }

    /// What was stated, by name and as it was written.
    pub fn stated(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stated.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Every property that has a value, by name.
    pub fn all(&self) -> impl Iterator<Item = (&str, String)> {
        let names = self.stated.keys().map(String::as_str).chain(DEFAULTS.iter().map(|(name, _)| *name));
        names.sorted().dedup().filter_map(|name| Some((name, self.get(name)?)))
    }

    /// Refuses what cannot be expanded or honoured, and warns of names that look like slips.
    pub fn check(&self, warnings: &mut Vec<String>) -> Result<()> {
        for (name, value) in &self.stated {
            self.expand(value).map_err(|error| Error::Usage(format!("{name}: {error}")))?;
            if let Some(known) = names::near_miss(name).filter(|_| !self.trusted.contains(name)) {
                warnings.push(format!("the property {name} is only passed to the tasks; did you mean {known}?"));
            }
        }
        match REFUSED.iter().find(|(name, harmless, _)| self.word(name).is_some_and(|value| value != *harmless)) {
            Some((name, _, reason)) => Err(self.invalid(name, &format!("cannot be honoured: {reason}"))),
            None => Ok(()),
        }
    }

    /// Replaces each `${name}`, up to the first name that is unknown.
    pub fn expand(&self, written: &str) -> Result<String> {
        let mut text = written.to_owned();
        for _ in 0..=MOST_EXPANSIONS {
            let Some(reference) = first_reference(&text) else { return Ok(text) };
            let Some(value) = self.variable(&text[reference.start + 2..reference.end - 1]) else { return Ok(text) };
            if value.contains(&text[reference.clone()]) {
                return Ok(written.to_owned());
            }
            text.replace_range(reference, &value);
        }
        let written = quoted(written.as_bytes());
        Err(Error::Usage(format!("{written} needs more than {MOST_EXPANSIONS} expansions; look for a cycle of ${{}}")))
    }

    fn variable(&self, name: &str) -> Option<String> {
        if let Some(variable) = name.strip_prefix("env.").filter(|variable| !variable.is_empty()) {
            let Some((variable, fallback)) = variable.split_once('-') else { return env::var(variable).ok() };
            let value = match variable.strip_suffix(':') {
                Some(variable) => env::var(variable).ok().filter(|value| !value.is_empty()),
                None => env::var(variable).ok(),
            };
            return value.or_else(|| Some(fallback.to_owned()));
        }
        let text = |path: std::path::PathBuf| path.to_string_lossy().into_owned();
        match names::current(name) {
            "user.name" => Some(crate::os::session::user_name()),
            "user.dir" => env::current_dir().ok().map(text),
            "user.home" => env::home_dir().map(text),
            name => self.stated.get(name).map(String::as_str).or(default(name)).map(str::to_owned),
        }
    }
}

impl Settings for Properties {
    /// The expanded value, unless it is unset or empty. One that [`Properties::check`] would refuse stays as written.
    fn get(&self, name: &str) -> Option<String> {
        let written = self.stated.get(name).map(String::as_str).filter(|it| !it.is_empty()).or(default(name))?;
        Some(self.expand(written).unwrap_or_else(|_| written.to_owned())).filter(|value| !value.is_empty())
    }
}

fn default(name: &str) -> Option<&'static str> {
    DEFAULTS.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// The leftmost `${name}` with no other inside it.
fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find([' ', '$', '}']).filter(|&length| length > 0 && rest[length..].starts_with('}'))?;
        Some(start..start + length + 3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(pairs: &[(&str, &str)]) -> Properties {
        let mut properties = Properties::default();
        properties.set_all(pairs.iter().copied());
        properties
    }

    #[test]
    fn references_expand_from_the_inside() {
        let properties = with(&[("a", "b"), ("x.b", "${mapred.reduce.tasks}"), ("self", "1${self}")]);
        let expand = |text| properties.expand(text).unwrap();
        assert_eq!(expand("${x.${a}} ${a b} ${} ${a}"), "1 ${a b} ${} b");
        assert_eq!(expand("${a}${none}${a}"), "b${none}${a}");
        assert_eq!(expand("${a}${self}"), "${a}${self}");
        assert_eq!(expand("${env.MR_UNSET-x-y}${env.MR_UNSET:-z}${env.MR_UNSET}"), "x-yz${env.MR_UNSET}");
        assert!(with(&[("a", "${b}"), ("b", "${a}")]).check(&mut Vec::new()).is_err());
    }

    #[test]
    fn a_new_name_beats_an_old_one_in_either_order() {
        let properties = with(&[("mapreduce.job.reduces", " 0x10 "), ("mapred.reduce.tasks", "3")]);
        assert_eq!(properties.integer("mapreduce.job.reduces").unwrap(), Some(16));
    }
}
