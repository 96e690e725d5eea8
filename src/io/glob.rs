//! Hadoop's globs: `*`, `?` and `[…]` within a name, `{a,b}` across names, and `\` to escape.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

use super::listing::is_hidden;
use crate::error::{About, Error, Result};

const MOST_ALTERNATIVES: usize = 100_000;

/// Each character that is not escaped, with its position and the number of braces around it.
fn structure(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut depth, mut escaped) = (0usize, false);
    text.char_indices().filter_map(move |(position, c)| {
        if std::mem::take(&mut escaped) {
            return None;
        }
        escaped = c == '\\';
        depth = depth.saturating_sub(usize::from(c == '}'));
        let around = depth;
        depth += usize::from(c == '{');
        Some((position, c, around))
    })
}

/// Cuts at the commas outside braces.
pub fn split_at_commas(text: &str) -> Vec<&str> {
    let commas = structure(text).filter(|&(_, c, depth)| c == ',' && depth == 0).map(|(position, ..)| position);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// The patterns without braces that `pattern` stands for.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(text) = open.pop() {
        let mut outermost = structure(&text).filter(|&(.., depth)| depth == 0);
        let mut next = |brace| outermost.find(|&(_, c, _)| c == brace).map(|(position, ..)| position);
        match (next('{'), next('}')) {
            (Some(start), Some(end)) => {
                let (before, after) = (&text[..start], &text[end + 1..]);
                open.extend(
                    split_at_commas(&text[start + 1..end]).iter().map(|choice| format!("{before}{choice}{after}")),
                );
            }
            _ => done.push(text.clone()),
        }
        if open.len() + done.len() > MOST_ALTERNATIVES {
            return Err(Error::Usage(format!("a glob has more than {MOST_ALTERNATIVES} alternatives")));
        }
    }
    Ok(done)
}

/// Whether `pattern` can match anything but one path.
pub fn has_wildcard(pattern: &str) -> bool {
    structure(pattern).any(|(_, c, _)| "*?[{".contains(c))
}

fn is_literal(name: &str) -> bool {
    !name.contains(['*', '?', '[', '{', '}', '\\'])
}

/// The paths under `base` that match, by name. Hidden ones count only if nothing else can be meant.
pub fn matches(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let mut found = all_matches(base, pattern)?;
    found.retain(|path| shows(pattern, path));
    Ok(found)
}

/// Whether `path`, which matches `pattern`, counts as input.
pub fn shows(pattern: &str, path: &Path) -> bool {
    !is_hidden(path) || pattern.trim_end_matches('/').rsplit('/').next().is_some_and(is_literal)
}

/// Like [`matches()`], hidden paths and all.
pub fn all_matches(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in expand(base, pattern, names)? {
        if !is_absent(&path)? {
            found.push(path);
        }
    }
    Ok(found)
}

/// The paths that `pattern` leads to in a file system whose folders hold `names`. They need not exist.
pub fn expand(base: &Path, pattern: &str, names: impl Fn(&Path) -> Result<Vec<OsString>>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for alternative in alternatives(pattern)? {
        let mut paths = vec![base.to_owned()];
        for name in alternative.split('/').filter(|name| !["", "."].contains(name)) {
            paths = step(paths, name, &names)?;
        }
        found.extend(paths);
    }
    Ok(found.into_iter().sorted().dedup().collect())
}

/// Whether one file's name matches `pattern`.
pub fn name_matcher(pattern: &str) -> Result<impl Fn(&str) -> bool + use<>> {
    let matchers: Option<Vec<_>> = alternatives(pattern)?.iter().map(|name| matcher(name)).collect();
    let matchers = matchers.ok_or_else(|| Error::Usage(format!("Illegal file pattern: {pattern}")))?;
    Ok(move |name: &str| matchers.iter().any(|matcher| matcher.is_match(name)))
}

pub fn is_absent(path: &Path) -> Result<bool> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    match fs::symlink_metadata(path) {
        Err(error) if [NotFound, NotADirectory].contains(&error.kind()) => Ok(true),
        other => other.map(|_| false).about(path.display()),
    }
}

/// The names in a local folder. What is not a folder has none.
pub fn names(folder: &Path) -> Result<Vec<OsString>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let names = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    names.about(folder.display())
}

/// The folder above `path`, by name alone. Above the top, the `..` stays in the path for the caller to judge.
pub fn climb(path: &Path) -> PathBuf {
    path.parent().filter(|_| !path.ends_with("..")).map_or_else(|| path.join(".."), Path::to_owned)
}

/// Goes from each of `folders` to its entries that match `name`.
fn step(folders: Vec<PathBuf>, name: &str, names: impl Fn(&Path) -> Result<Vec<OsString>>) -> Result<Vec<PathBuf>> {
    if name == ".." {
        return Ok(folders.iter().map(|folder| climb(folder)).collect());
    }
    let Some(matcher) = (!is_literal(name)).then(|| matcher(name)).flatten() else {
        return Ok(folders.iter().map(|folder| folder.join(name)).collect());
    };
    let mut paths = Vec::new();
    for folder in &folders {
        let matching = names(folder)?.into_iter().filter(|name| matcher.is_match(&name.to_string_lossy()));
        paths.extend(matching.map(|name| folder.join(name)));
    }
    Ok(paths)
}

/// The regular expression for one name of a glob, unless that is malformed. As in Hadoop, it matches characters, not bytes.
fn matcher(name: &str) -> Option<Regex> {
    let mut pattern = String::new();
    let mut characters = name.chars().peekable();
    let mut in_class = false;
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('*', false) => pattern.push_str(".*"),
            ('?', false) => pattern.push('.'),
            ('[', false) => {
                in_class = true;
                pattern.push('[');
                pattern.extend(characters.next_if(|&next| next == '!' || next == '^').map(|_| '^'));
            }
            (']', true) => {
                in_class = false;
                pattern.push(']');
            }
            ('-', true) => pattern.push('-'),
            ('\\', _) => pattern.push_str(&regex::escape(&characters.next()?.to_string())),
            _ => pattern.push_str(&regex::escape(&character.to_string())),
        }
    }
    Regex::new(&format!("(?s)^{pattern}$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_braces_nest_and_can_be_escaped() {
        assert_eq!(split_at_commas(r"a,{b,c},d\,e"), ["a", "{b,c}", r"d\,e"]);
        let all = alternatives(r"{a/{b,c},d}\{e{").unwrap();
        assert_eq!(all.iter().sorted().collect_vec(), [r"a/b\{e{", r"a/c\{e{", r"d\{e{"]);
        assert!(alternatives(&"{a,b}".repeat(40)).is_err());
    }
}
