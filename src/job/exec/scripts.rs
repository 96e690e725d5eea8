//! What a job's commands can be seen to use, from their words and the text of their scripts.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::child::Program;

/// A longer file is data or a compiled program.
const LONGEST_SCRIPT: u64 = 256 << 10;

/// Commands and scripts, without the lines that are comments.
#[derive(Default)]
pub struct ScriptText(Vec<u8>);

impl ScriptText {
    pub fn of_command(command: &str) -> Self {
        Self(format!("{command}\n").into_bytes())
    }

    /// Adds the file at `path` if it could be a script.
    pub fn add_file(&mut self, path: &Path) {
        let is_short = fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LONGEST_SCRIPT);
        let Some(text) = is_short.then(|| fs::read(path).ok()).flatten().filter(|text| !text.contains(&0)) else {
            return;
        };
        for line in text.lines().filter(|line| !line.trim_ascii_start().starts_with(b"#")) {
            self.0.extend_from_slice(line);
            self.0.push(b'\n');
        }
    }

    /// Whether `name` occurs, and not just as a part of a longer word.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |index: usize| self.0.get(index).is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_');
        self.0.find_iter(name).any(|start| !is_in_word(start.wrapping_sub(1)) && !is_in_word(start + name.len()))
    }

    /// Whether the file of this `name` is mentioned, or imported as a module.
    pub fn uses_file(&self, name: &Path) -> bool {
        let module = name.file_stem().unwrap_or_default().to_string_lossy();
        let is_import = |line: &&[u8]| ["import", "require"].iter().any(|word| line.contains_str(word));
        self.mentions(&name.to_string_lossy())
            || self.0.lines().filter(is_import).any(|line| Self(line.to_vec()).mentions(&module))
    }
}

/// The files that `program` names by absolute paths, also within an argument of `sh -c`. The target of a `>` is
/// only written, and is left out.
pub fn files_outside_the_task(program: &Program) -> Vec<PathBuf> {
    let mut paths = vec![program.path.clone()];
    for argument in &program.arguments {
        paths.push(argument.into());
        let mut is_written = false;
        for word in argument.split([' ', ';', '|', '=', '<', '"', '\'']).filter(|word| !word.is_empty()) {
            if !std::mem::replace(&mut is_written, word.ends_with('>')) && word != argument {
                paths.push(word.into());
            }
        }
    }
    let is_special = |path: &Path| path.starts_with("/dev") && !path.starts_with("/dev/shm");
    paths.retain(|path| path.is_absolute() && path.is_file() && !is_special(path));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_as_a_whole_word_or_an_import() {
        let text = ScriptText::of_command("python3 mapper.py\nfrom lib import x\nread -r line");
        let used = ["mapper.py", "lib.py", "per.py", "r.sh"].map(|name| text.uses_file(name.as_ref()));
        assert_eq!(used, [true, true, false, false]);
    }
}
