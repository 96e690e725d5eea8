//! Runs the small cases in `fixtures/cases`. `CASES=NAME cargo test cases::` runs only the files that start with NAME.
//!
//! A case is a `# title`, a `$ command` that `> ` lines continue, and what must come of it. That is either the lines of
//! output, in which `→` is a tab, or `! PATTERN` for a refusal whose message matches. A blank line ends a case.

use std::fs;
use std::thread;

use itertools::Itertools;
use regex::RegexBuilder;

use crate::support::{Sandbox, project};

/// What is wrong with the outcome of `case`, if anything.
fn fault(case: &str) -> Option<String> {
    let is_command = |line: &&str| line.starts_with("$ ") || line.starts_with("> ");
    let (command, wanted): (Vec<_>, Vec<_>) = case.lines().skip(1).partition(is_command);
    let script = command.iter().map(|line| &line[2..]).join("\n");
    let outcome = Sandbox::new().run(&format!("set +e; export LC_ALL=C.UTF-8\n{script}"));
    let holds = match wanted[0].strip_prefix("! ") {
        Some(pattern) => {
            let is_refusal = (1..=6).contains(&outcome.status) && !outcome.stderr.contains("unexpected argument");
            is_refusal && RegexBuilder::new(pattern).case_insensitive(true).build().unwrap().is_match(&outcome.stderr)
        }
        None => outcome.status == 0 && outcome.stdout.replace('\t', "→").lines().eq(wanted),
    };
    (!holds).then(|| format!("{case}\n{outcome:?}"))
}

#[test]
fn every_case_gives_its_result() {
    let chosen = std::env::var("CASES").unwrap_or_default();
    let files = fs::read_dir(project().join("fixtures/cases")).unwrap().map(Result::unwrap);
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(&chosen));
    let texts = files.map(|file| fs::read_to_string(file.path()).unwrap()).collect_vec();
    assert!(!texts.is_empty());
    let faults = thread::scope(|scope| {
        let faults_of = |text: &str| text.trim().split("\n\n").filter_map(fault).collect_vec();
        let runs = texts.iter().map(|text| scope.spawn(move || faults_of(text))).collect_vec();
        runs.into_iter().flat_map(|run| run.join().unwrap()).collect_vec()
    });
    assert!(faults.is_empty(), "{} failed:\n\n{}", faults.len(), faults.join("\n\n"));
}
