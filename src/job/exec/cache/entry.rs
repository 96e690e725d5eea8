//! One entry of the cache. Only the build that wrote it looks for it, so this layout may change freely.
//!
//! ```text
//! a line of JSON | the files that the task wrote | its sorted runs | a checksum of the fingerprint and all this
//! ```

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use xxhash_rust::xxh3::Xxh3;

use super::MapOutput;
use super::fingerprint::{Fingerprint, files_in, hash_stream};
use crate::error::{About, Result};
use crate::job::exec::attempt::Attempt;
use crate::record::evidence::Finding;
use crate::record::{Context, Counter};
use crate::shuffle::Sorted;

const CHECKSUM_LENGTH: u64 = 16;

/// Writes the entry for what `attempt` has made, and returns its length, which is at most `limit`.
pub fn write(
    file: File,
    fingerprint: Fingerprint,
    attempt: &Attempt,
    sorted: Option<&Sorted>,
    limit: u64,
) -> io::Result<u64> {
    let mut files = Vec::new();
    for name in files_in(&attempt.output)? {
        let metadata = attempt.output.join(&name).symlink_metadata()?;
        match name.to_str().filter(|_| metadata.is_file()) {
            Some(name) => files.push((name.to_owned(), metadata.len())),
            None => return Err(io::Error::other(format!("its {} is not a plain file", name.display()))),
        }
    }
    let (counters, findings) = (attempt.context.counters(), attempt.context.evidence().findings());
    let message = |finding| if let Finding::Missed(message) = finding { Some(message) } else { None };
    let description = json!({
        "task": attempt.id.task,
        "files": files,
        "counters": Counter::ALL.map(|(counter, ..)| counters.get(counter)),
        "named counters": Vec::from_iter(counters.named()),
        "findings": Vec::from_iter(findings.into_iter().map(|(subject, finding)| (subject, message(finding)))),
    });

    let checked = Checksummed { file, hasher: hasher(fingerprint), length: 0, limit, context: &attempt.context };
    let mut out = BufWriter::with_capacity(256 << 10, checked);
    writeln!(out, "{description}")?;
    for (name, length) in files {
        if io::copy(&mut File::open(attempt.output.join(&name))?, &mut out)? != length {
            return Err(io::Error::other(format!("its {name} is still being written")));
        }
    }
    sorted.map(|sorted| sorted.save(&mut out)).transpose()?;
    let mut checked = out.into_inner()?;
    checked.write_all(&checked.hasher.digest128().to_le_bytes())?;
    Ok(checked.length)
}

/// Makes the entry in `file` the work of `attempt`. It gives nothing if the entry is damaged or does not fit.
pub fn restore(file: &File, fingerprint: Fingerprint, attempt: &Attempt) -> Result<Option<MapOutput>> {
    if !is_intact(file, fingerprint, &attempt.context).unwrap_or(false) {
        return Ok(None);
    }
    let mut entry = BufReader::new(file);
    let Some(description) = Description::read(&mut entry) else { return Ok(None) };
    let Some(names) = description.names_for(attempt) else { return Ok(None) };
    for (name, (_, length)) in names.iter().zip(&description.files) {
        let path = attempt.output.join(name);
        let mut copy = || {
            fs::create_dir_all(path.parent().unwrap_or(&attempt.output))?;
            io::copy(&mut entry.by_ref().take(*length), &mut File::create_new(&path)?)
        };
        copy().about(path.display())?;
    }
    let sorting = attempt.job.plan.sorting.as_ref();
    let sorted = sorting.map(|sorting| attempt.map_shuffle(sorting).load(&mut entry, &sorting.spill)).transpose()?;

    let (counters, evidence) = (attempt.context.counters(), attempt.context.evidence());
    for ((counter, ..), amount) in Counter::ALL.into_iter().zip(description.counters) {
        // Loading may have spilled the records again.
        counters.add(counter, amount.saturating_sub(counters.get(counter)));
    }
    for ((group, name), amount) in description.named_counters {
        counters.add_named(&group, &name, amount);
    }
    let findings = description.findings.into_iter();
    evidence.absorb(findings.map(|(subject, message)| (subject, message.map_or(Finding::Found, Finding::Missed))));
    attempt.note_cache_hit();
    Ok(Some(sorted))
}

struct Description {
    task: usize,
    /// Each with its length.
    files: Vec<(PathBuf, u64)>,
    counters: Vec<u64>,
    named_counters: Vec<((String, String), i64)>,
    findings: Vec<(String, Option<String>)>,
}

impl Description {
    fn read(entry: &mut BufReader<&File>) -> Option<Self> {
        let mut line = String::new();
        entry.rewind().and_then(|()| entry.read_line(&mut line)).ok()?;
        let mut members: Value = serde_json::from_str(&line).ok()?;
        let mut take = |name: &str| members.get_mut(name).map(Value::take);
        Some(Self {
            task: serde_json::from_value(take("task")?).ok()?,
            files: serde_json::from_value(take("files")?).ok()?,
            counters: serde_json::from_value(take("counters")?).ok()?,
            named_counters: serde_json::from_value(take("named counters")?).ok()?,
            findings: serde_json::from_value(take("findings")?).ok()?,
        })
    }

    /// What the files are called as the output of `attempt`, whose task may have another number. A part file is
    /// renamed. A command names its own files, most likely by its task, so those fit only a task of the same number.
    fn names_for(&self, attempt: &Attempt) -> Option<Vec<PathBuf>> {
        let plan = &attempt.job.plan;
        let is_part = |name: &Path| plan.reducers == 0 && name.ends_with(plan.output.part_name(self.task));
        let rename = |(name, _): &(PathBuf, u64)| {
            let stays_inside = name.components().all(|component| matches!(component, Component::Normal(_)));
            let renamed = match is_part(name) {
                true => Some(name.with_file_name(plan.output.part_name(attempt.id.task))),
                false => (self.task == attempt.id.task).then(|| name.clone()),
            };
            renamed.filter(|_| stays_inside)
        };
        self.files.iter().map(rename).collect()
    }
}

fn hasher(fingerprint: Fingerprint) -> Xxh3 {
    let mut hasher = Xxh3::new();
    hasher.update(&fingerprint.to_le_bytes());
    hasher
}

fn is_intact(mut file: &File, fingerprint: Fingerprint, context: &Context) -> io::Result<bool> {
    let (mut hasher, mut checksum) = (hasher(fingerprint), [0; CHECKSUM_LENGTH as usize]);
    hash_stream(file.take(file.metadata()?.len().saturating_sub(CHECKSUM_LENGTH)), &mut hasher, context)?;
    file.read_exact(&mut checksum)?;
    Ok(checksum == hasher.digest128().to_le_bytes())
}

struct Checksummed<'a> {
    file: File,
    hasher: Xxh3,
    length: u64,
    limit: u64,
    context: &'a Context,
}

impl Write for Checksummed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // This only shows progress. Work that is done is worth keeping even if the job has just failed.
        let _ = self.context.tick();
        if self.length + bytes.len() as u64 > self.limit {
            return Err(io::Error::other("it is larger than --cache-size"));
        }
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.length += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
