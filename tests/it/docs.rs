//! Runs the `console` blocks of the README and of `docs/`.
//!
//! - `$ ` starts a command, which goes on while its lines end in `\` or `|`. The lines after it are what it prints,
//!   standard error included. There `→` may stand for a tab, and a line `...` for any number of lines.
//! - A command must succeed, unless what it prints starts with a tool's `mr-NAME: `.
//! - In a `console same` block, every command prints the lines at the block's end.
//! - A `console cluster` block needs Hadoop, and runs only among the cluster's tests.
//! - A page's commands run in order in one copy of the sample files, and a `cd` lasts to the end of the page.

use std::fs;
use std::path::PathBuf;

use regex::{Match, Regex};

use crate::support::{Sandbox, lacks, project};

const SAMPLES: [&str; 5] =
    ["examples/tf-idf/Makefile", "fixtures/cookbook", "fixtures/guide", "fixtures/text", "scripts/mr.mk"];

/// Whether Hadoop's commands are at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Machine {
    Alone,
    WithCluster,
}

struct Example {
    line: usize,
    command: String,
    output: Vec<String>,
}

fn examples(page: &str, machine: Machine) -> Vec<Example> {
    let (mut all, mut lines) = (Vec::new(), page.lines().zip(1..));
    while let Some((fence, _)) = lines.next() {
        let Some((indent, mode)) = fence.split_once("```console").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let mut block: Vec<Example> = Vec::new();
        for (text, line) in lines.by_ref().take_while(|(text, _)| text.trim() != "```") {
            let text = text.strip_prefix(indent).unwrap_or(text);
            match (text.strip_prefix("$ "), block.last_mut()) {
                (Some(command), _) => block.push(Example { line, command: command.to_owned(), output: Vec::new() }),
                (None, Some(last)) if last.command.ends_with(['\\', '|']) => last.command += &format!("\n{text}"),
                (None, Some(last)) => last.output.push(text.replace('→', "\t")),
                (None, None) => panic!("line {line}: a console block starts with `$ `"),
            }
        }
        if mode.trim() == "same" {
            let output = block.last().unwrap().output.clone();
            block.iter_mut().for_each(|example| example.output.clone_from(&output));
        }
        if mode.trim() != "cluster" || machine == Machine::WithCluster {
            all.extend(block);
        }
    }
    all
}

/// White space at the end of a line does not count, as editors strip it.
fn matches(expected: &[String], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((first, rest)) if first == "..." => (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..])),
        Some((first, rest)) => {
            actual.first().is_some_and(|line| line.trim_end() == first.trim_end()) && matches(rest, &actual[1..])
        }
    }
}

/// A description of each example of `page` that does not do what it shows.
pub fn faults(name: &str, page: &str, machine: Machine) -> Vec<String> {
    if page.contains("python3") && lacks("python3", &format!("the commands of {name}")) {
        return Vec::new();
    }
    let sandbox = SAMPLES.into_iter().fold(Sandbox::new(), Sandbox::with_copy_of);
    let launcher = Regex::new(r"^\S*/mapred streaming").unwrap();
    let (mut faults, mut moves) = (Vec::new(), String::new());
    for Example { line, command, output } in examples(page, machine) {
        if command.contains("datamash ") && lacks("datamash", &format!("the command at {name}:{line}")) {
            continue;
        }
        let mut outcome = sandbox.run(&format!("exec 2>&1\n{moves}{command}"));
        // Where Hadoop is installed, a dry run names its command by a path.
        outcome.stdout = launcher.replace(&outcome.stdout, "mapred streaming").into_owned();
        let first_word = output.first().and_then(|line| line.split(' ').next());
        let may_fail = first_word.is_some_and(|word| word.starts_with("mr-") && word.ends_with(':'));
        if (outcome.status != 0 && !may_fail) || !matches(&output, &outcome.stdout.lines().collect::<Vec<_>>()) {
            let (status, printed, shown) = (outcome.status, outcome.stdout, output.join("\n"));
            faults.push(format!(
                "{name}:{line}: {command}\nexited {status} with:\n{printed}but the page shows:\n{shown}"
            ));
        }
        if command.starts_with("cd ") {
            moves += &format!("{command}\n");
        }
    }
    faults
}

/// The paths and texts of the manual's pages. `PAGE=NAME` chooses those whose names start so.
pub fn pages() -> Vec<(PathBuf, String)> {
    let chosen = std::env::var("PAGE").unwrap_or_default();
    let entries = [project().to_owned(), project().join("docs")].into_iter().flat_map(|it| fs::read_dir(it).unwrap());
    let is_page = |name: &str| name.ends_with(".md") && name.starts_with(&chosen);
    let paths = entries.map(Result::unwrap).filter(|it| is_page(&it.file_name().to_string_lossy())).map(|it| it.path());
    let pages: Vec<_> = paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
    assert!(!pages.is_empty());
    pages
}

#[test]
fn the_docs_show_what_their_commands_print() {
    let of_page = |(path, page): &(PathBuf, String)| faults(&path.display().to_string(), page, Machine::Alone);
    let faults: Vec<_> = pages().iter().flat_map(of_page).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn links_lead_to_files_and_headings() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor_of = |line: &str| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
    };
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has_heading = |anchor: Match| {
                fs::read_to_string(&target).unwrap().lines().filter_map(anchor_of).any(|it| it == anchor.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_wrong_example_is_noticed() {
    let count = |block: &str| faults("page", &format!("```console{block}\n```\n"), Machine::Alone).len();
    assert_eq!(count("\n$ seq 4 |\n  cat\n1\n...\n4\n$ cd fixtures\n$ ls -d text\ntext"), 0);
    for wrong in
        ["\n$ seq 2\n1", "\n$ seq 2\n...\n3", "\n$ false | cat", "\n$ echo a >&2", " same\n$ echo a\n$ echo b\nb"]
    {
        assert_eq!(count(wrong), 1, "{wrong}");
    }
}
