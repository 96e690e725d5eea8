//! Spells a query as a pipe of records and as a job, for data that outgrows one machine.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use itertools::Itertools;

use super::Calls;
use super::calls::requoted;
use crate::aggregate::Operation;
use crate::error::{Error, Result};
use crate::io::listing::is_hidden;
use crate::io::output::Output;
use crate::record::context::BadData;
use crate::record::scan::LineEnd;
use crate::stage::{ReduceSpec, StageOptions};

type Words = Vec<Vec<u8>>;

/// A command on a table, in the terms of the stages that it is made of.
#[derive(Debug)]
pub struct Explanation {
    /// The words after `mr-map` that read the table.
    pub reading: Vec<OsString>,
    pub keys: Vec<String>,
    pub calls: Calls,
    pub reduce: ReduceSpec,
}

impl Explanation {
    pub fn print(&self, options: &StageOptions) -> Result<()> {
        if self.keys.iter().any(|key| key == "*") {
            return Err(Error::Usage(
                "records must know how many fields their key has, so list the columns of -k".into(),
            ));
        }
        let files = options.files.iter().map(|path| path.as_os_str().as_bytes());
        // A file must not look like an option.
        let files = files.map(|path| [if path.len() > 1 && path[0] == b'-' { &b"./"[..] } else { b"" }, path].concat());
        let files = files.collect_vec();
        let mapper = self.mapper(options);
        let combiner = self.aggregator("mr-combine", options);
        let reducer = self.reducer(options);

        let mut piped_reducer = reducer.clone();
        if self.keys.len() > 1 {
            piped_reducer.extend(words(["--key-fields", &self.keys.len().to_string()]));
        }
        let pipe = [for_shell(&[&mapper[..], &files].concat())?, for_shell(&piped_reducer)?].join(&b" | "[..]);

        let mut job = words(["mr-run"]);
        if options.files.iter().any(|path| has_subfolders(path)) {
            job.extend(words(["-D", "mapreduce.input.fileinputformat.input.dir.recursive=true"]));
        }
        let inputs = if files.is_empty() { words(["-"]) } else { files };
        job.extend(inputs.into_iter().flat_map(|input| ["-input".into(), as_glob(&input)]));
        job.extend(words(["-output", "-"]));
        let steps = [("-mapper", mapper), ("-combiner", combiner), ("-reducer", reducer)];
        let steps = steps.iter().map(|(option, step)| Some([option.as_bytes().to_vec(), for_hadoop(step)?]));
        let job = match steps.collect::<Option<Vec<_>>>() {
            Some(steps) => for_shell(&[job, steps.into_flattened()].concat())?,
            None => {
                b"# A job's command cannot hold a word with both kinds of quote, so put that stage in a script.".into()
            }
        };

        let lines: [&[u8]; 4] = [
            b"# The same rows as records, which have no header and come in the byte order of their keys:",
            &pipe,
            b"# As a job, which moves to a cluster with --engine hadoop and a folder for -output:",
            &job,
        ];
        let output = Output::stdout()?;
        output.write(&[&lines.join(&b'\n')[..], b"\n"].concat())?;
        output.finish()
    }

    fn mapper(&self, options: &StageOptions) -> Words {
        let mut mapper = words(["mr-map"]);
        mapper.extend(self.reading.iter().map(|word| word.as_bytes().to_vec()));
        mapper.extend(words(["-k", &if self.keys.is_empty() { "(0)".to_owned() } else { self.keys.join(",") }]));
        if !self.calls.arguments.is_empty() {
            mapper.extend(words(["-v", &self.calls.arguments.join(",")]));
        }
        if let Some(encoding) = options.encoding {
            mapper.extend(words(["--encoding", encoding.name()]));
        }
        [mapper, shared_options(options)].concat()
    }

    fn aggregator(&self, name: &str, options: &StageOptions) -> Words {
        let numbered = |operation: &Operation| Operation { argument: None, ..operation.clone() };
        [words([name, &self.calls.operations.iter().map(numbered).join(",")]), shared_options(options)].concat()
    }

    fn reducer(&self, options: &StageOptions) -> Words {
        let ReduceSpec { aggregate, top, total, .. } = &self.reduce;
        let mut reducer = self.aggregator("mr-reduce", options);
        reducer.extend(total.then(|| "--total".into()));
        reducer.extend(top.iter().flat_map(|count| words(["--top", &count.to_string()])));
        if aggregate.list_separator != b"," {
            reducer.extend(["--list-sep".into(), aggregate.list_separator.clone()]);
        }
        reducer
    }
}

fn has_subfolders(path: &Path) -> bool {
    path.read_dir()
        .is_ok_and(|entries| entries.flatten().any(|entry| entry.path().is_dir() && !is_hidden(&entry.path())))
}

/// The pattern for `-input` that matches `path` and no other.
fn as_glob(path: &[u8]) -> Vec<u8> {
    let spell = |&byte: &u8| match byte {
        b'*' | b'?' | b'[' | b']' | b'{' | b'}' | b'\\' => vec![b'\\', byte],
        _ => vec![byte],
    };
    path.iter().flat_map(spell).collect()
}

fn shared_options(options: &StageOptions) -> Words {
    let flags = [("--skip-bad", options.bad_data == BadData::Skip), ("-z", options.line_end == LineEnd::Nul)];
    let mut shared = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.into()).collect_vec();
    shared.extend(options.max_record.iter().flat_map(|size| words(["--max-record", &size.to_string()])));
    shared
}

fn words<const N: usize>(texts: [&str; N]) -> Words {
    texts.map(Into::into).into()
}

fn for_shell(words: &[Vec<u8>]) -> Result<Vec<u8>> {
    shlex::bytes::try_join(words.iter().map(Vec::as_slice)).map_err(|error| Error::Usage(error.to_string()))
}

/// A command that Hadoop cuts into these `words`, if there is one. It knows no escapes, and drops empty words.
fn for_hadoop(words: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut command = Vec::new();
    let has_both_quotes = |word: &[u8]| word.contains(&b'"') && word.contains(&b'\'');
    for (index, word) in words.iter().enumerate() {
        let is_expression = index > 0 && matches!(&words[index - 1][..], b"-k" | b"-v" | b"--where" | b"--on");
        let text = str::from_utf8(word).ok().filter(|_| is_expression && has_both_quotes(word));
        let spellings = text.into_iter().flat_map(|text| ['"', '\''].map(|quote| requoted(text, quote).into_bytes()));
        let word = &{ spellings }.find(|it| !has_both_quotes(it)).unwrap_or_else(|| word.clone());
        let quote: &[u8] = match b"\"' ".map(|byte| word.contains(&byte)) {
            [true, true, _] => return None,
            [true, ..] => b"'",
            [false, false, false] => b"",
            [false, ..] => b"\"",
        };
        // An empty word is the value of the option before it.
        command.extend([if word.is_empty() { b"=" } else { b" " }, quote, word, quote].concat());
    }
    Some(command.split_off(1))
}
