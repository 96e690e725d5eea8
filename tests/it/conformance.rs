//! Replays the jobs in `fixtures/conformance`, whose parts and counters were recorded from Hadoop.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::BString;
use mrtools::io::codec::Codec;
use serde_json::Value;

use crate::support::{Sandbox, lacks, project};

#[test]
fn core_cases_give_hadoops_parts_and_counters() {
    replay_level("core", 121);
}

#[test]
fn format_cases_give_hadoops_parts_and_counters() {
    replay_level("formats", 16);
}

fn replay_level(level: &str, count: usize) {
    let folders = fs::read_dir(project().join("fixtures/conformance")).unwrap().map(|entry| entry.unwrap().path());
    let read =
        |case: PathBuf| Some((serde_json::from_slice::<Value>(&fs::read(case.join("case.json")).ok()?).unwrap(), case));
    let mut cases: Vec<_> = folders.filter_map(read).filter(|(spec, _)| spec["level"] == level).collect();
    assert_eq!(cases.len(), count);
    let runs_python = |spec: &Value| ["python3", ".py"].iter().any(|mark| spec["jobs"].to_string().contains(mark));
    let in_python = cases.iter().filter(|(spec, _)| runs_python(spec)).count();
    if lacks("python3", &format!("the {in_python} of {count} {level} cases whose tasks are in Python")) {
        cases.retain(|(spec, _)| !runs_python(spec));
    }
    let fault = |(spec, case): &(Value, PathBuf)| Some(format!("{}: {}", case.display(), replay(case, spec).err()?));
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{} cases failed:\n{}", faults.len(), faults.join("\n"));
}

fn replay(case: &Path, spec: &Value) -> Result<(), String> {
    let sandbox = Sandbox::new();
    assert!(sandbox.command("cp").arg("-R").arg(case.join(".")).arg(".").status().unwrap().success());
    let (jobs, mut log) = (spec["jobs"].as_array().unwrap(), String::new());
    for (number, job) in jobs.iter().enumerate() {
        let words = job.as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let output = sandbox.command("mr-run").args(words).env("LC_ALL", "C.UTF-8").output().unwrap();
        log = String::from_utf8_lossy(&output.stderr).into_owned();
        if log.contains("panicked at") || !sandbox.leftovers().is_empty() {
            return Err(format!("job {number} panicked or left scratch files:\n{log}"));
        }
        if spec["fails"] == true && number + 1 == jobs.len() {
            let failed = matches!(output.status.code(), Some(1..=5)) && !sandbox.path("out/_SUCCESS").exists();
            return if failed { Ok(()) } else { Err(format!("did not fail: {}", output.status)) };
        }
        if !output.status.success() {
            return Err(format!("job {number} failed:\n{log}"));
        }
    }
    let any_order = spec["compare"] == "lines";
    let [actual, expected] = [sandbox.path("out"), case.join("expected")].map(|folder| contents(&folder, any_order));
    if actual != expected {
        return Err(format!("wrote {:.2000}\nnot {:.2000}", format!("{actual:?}"), format!("{expected:?}")));
    }
    let counters = counters(&log);
    for (name, expected) in spec["counters"].as_object().into_iter().flatten() {
        let actual = counters.get(name).copied().unwrap_or(0);
        if *expected != actual {
            return Err(format!("{name} is {actual}, not {expected}"));
        }
    }
    Ok(())
}

/// The decompressed lines of every file under `folder`, by relative path.
fn contents(folder: &Path, any_order: bool) -> BTreeMap<PathBuf, Vec<BString>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        if path.is_dir() {
            files.extend(contents(&path, any_order).into_iter().map(|(inner, lines)| (name.join(inner), lines)));
            continue;
        }
        let mut bytes = fs::read(&path).unwrap();
        if let Some(codec) = Codec::of_path(&path) {
            let compressed = std::mem::take(&mut bytes);
            codec.decoder(&compressed[..]).unwrap().read_to_end(&mut bytes).unwrap();
        }
        let mut lines: Vec<_> = bytes.split(|&byte| byte == b'\n').map(BString::from).collect();
        if any_order {
            lines.sort();
        }
        files.insert(name, lines);
    }
    files
}

/// The last block of counters in a log, by `group/name`.
pub fn counters(log: &str) -> BTreeMap<String, i64> {
    let block = log.rsplit_once("Counters: ").map_or("", |(_, block)| block);
    let (mut counters, mut group) = (BTreeMap::new(), "");
    for line in block.lines().skip(1).map_while(|line| line.strip_prefix('\t')) {
        match line.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
            Some((name, value)) => drop(counters.insert(format!("{group}/{name}"), value.parse().unwrap())),
            None => group = line.trim(),
        }
    }
    counters
}
