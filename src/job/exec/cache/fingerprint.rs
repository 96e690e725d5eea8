//! A hash of all that a map task is given, and of nothing that only the reducers are.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use crate::error::{About, Error, Result};
use crate::hadoop::environment::variable_name;
use crate::hadoop::settings::{INPUTS, MAPS, OUTPUT, REDUCERS};
use crate::hadoop::{Role, Side};
use crate::job::Job;
use crate::job::exec::attempt::Attempt;
use crate::job::exec::scripts::{ScriptText, files_outside_the_task};
use crate::job::input::{RecordReader, Split};
use crate::job::plan::{LocalPlan, MapStrategy, Step, Work};
use crate::job::survey::ShippedCopies;
use crate::record::{Context, visit};

pub type Fingerprint = u128;

/// The starts of the names of properties that have no bearing on what a map task writes.
const NEVER_OF_MAPS: [&str; 16] = [
    INPUTS,
    OUTPUT,
    REDUCERS,
    "mapreduce.reduce.",
    "mapreduce.job.reduce.",
    "mapred.reducer.class",
    "stream.reduce.streamprocessor",
    "mapreduce.job.name",
    "mapreduce.job.running.",
    "mapreduce.job.cache.",
    "mapreduce.map.maxattempts",
    "mapreduce.map.failures.maxpercent",
    "mapreduce.task.timeout",
    "mapreduce.fileoutputcommitter.",
    "mapreduce.input.fileinputformat.",
    "mapreduce.cluster.local.dir",
];
/// The same, unless the job has a combiner, which goes by the reducer's settings.
const OF_REDUCING: [&str; 3] = ["stream.reduce.", "stream.num.reduce.", "mapreduce.fieldsel.reduce."];
/// The same, unless the map tasks write the part files.
const OF_PART_FILES: [&str; 3] = ["mapreduce.output.", "mapred.output.format.class", "io.seqfile."];

/// What all map tasks of a job have in common.
pub struct MapSide {
    hasher: Xxh3,
    /// The files that tasks read in place, each as it was when it was hashed.
    unshipped: Vec<(PathBuf, Option<Version>)>,
}

type Version = (u64, SystemTime);

impl MapSide {
    pub fn of(job: &Job, shipped: &ShippedCopies) -> Result<Self> {
        let plan = &job.plan;
        let mut hasher = Xxh3::new();
        let own_version = std::env::current_exe().ok().and_then(|path| version(&path));
        (env!("CARGO_PKG_VERSION"), own_version, job.runtime.options.max_record).hash(&mut hasher);
        hash_steps(plan, &mut hasher);

        let commands = [Role::Mapper, Role::Combiner].into_iter().filter_map(|role| plan.spec.command(role)).join("\n");
        let mut text = ScriptText::of_command(&commands);
        let mut unshipped = Vec::new();
        for step in map_steps(plan) {
            if let Work::Child { program, .. } = &step.work {
                unshipped
                    .extend(files_outside_the_task(program).into_iter().map(|path| (path.clone(), version(&path))));
            }
        }
        for (path, _) in &unshipped {
            text.add_file(path);
            hash_file(path, path, &mut hasher).about(path.display())?;
        }
        for (name, copy) in shipped_to_maps(plan, shipped, &mut text) {
            let inner = if copy.is_dir() { files_in(copy).about(copy.display())? } else { Vec::new() };
            hash_file(name, copy, &mut hasher).about(name.display())?;
            for path in inner {
                hash_file(&name.join(&path), &copy.join(&path), &mut hasher).about(name.join(&path).display())?;
            }
        }
        hash_settings(plan, &text, &mut hasher)?;
        Ok(Self { hasher, unshipped })
    }

    /// The fingerprint of the task that maps `split`, from what the split holds now.
    pub fn with_split(&self, attempt: &Attempt, split: &Split) -> Result<Fingerprint> {
        if let Some((path, _)) = self.unshipped.iter().find(|(path, hashed)| version(path) != *hashed) {
            return Err(Error::Failed(format!("{} has changed during the job", path.display())));
        }
        let (input, mut hasher) = (&attempt.job.plan.input, self.hasher.clone());
        // This reading must not show in the task's counters.
        let uncounted = Context::default();
        for piece in &split.pieces {
            (piece.file.name(), piece.start, piece.length).hash(&mut hasher);
            if let RecordReader::Lines(_) = input.reader {
                let name = piece.file.name().display();
                let bytes = input.lines(piece, &uncounted)?.open_as_is(&uncounted).about(&name)?;
                hash_stream(bytes, &mut hasher, &attempt.context).about(&name)?.hash(&mut hasher);
            }
        }
        if !matches!(input.reader, RecordReader::Lines(_)) {
            format!("{:?}", input.reader.kinds_of(&split.pieces[0].file)?).hash(&mut hasher);
            visit(&*input.open(split, &uncounted)?, |_, record| {
                let _ = attempt.context.tick();
                (record.key, record.value).hash(&mut hasher);
                ControlFlow::<()>::Continue(())
            })?;
        }
        Ok(hasher.digest128())
    }
}

fn map_steps(plan: &LocalPlan) -> impl Iterator<Item = &Step> {
    plan.steps.iter().filter(|step| step.role.side() == Side::Map)
}

/// Hashes what the plan has decided about the map side, some of which depends on the reducer.
fn hash_steps(plan: &LocalPlan, hasher: &mut Xxh3) {
    map_steps(plan).for_each(|step| (step.to_string(), step.takes.to_string(), step.gives.to_string()).hash(hasher));
    let watched_values = plan.steps.aggregation.as_ref().map(|aggregation| aggregation.operations.to_string());
    (plan.steps.skips_blank_lines, watched_values, std::mem::discriminant(&plan.map)).hash(hasher);
    (plan.input.name, &plan.spec.input_reader, plan.reducers == 0 && plan.output.lazy).hash(hasher);
    // What a combiner writes at a spill depends on the partitions. Other output can be partitioned anew.
    if let (Some(sorting), Some(_), MapStrategy::SortThenCombine(_)) = (&plan.sorting, &plan.steps.combiner, &plan.map)
    {
        sorting.partitions(plan.reducers).hash(hasher);
    }
}

/// The shipped files, but for those that only the reducer's command names. Their scripts are added to `text`.
fn shipped_to_maps<'a>(
    plan: &LocalPlan,
    shipped: &'a ShippedCopies,
    text: &mut ScriptText,
) -> Vec<(&'a Path, &'a Path)> {
    let reducer = ScriptText::of_command(&plan.spec.command(Role::Reducer).unwrap_or_default());
    let (mut chosen, mut left_out) = (Vec::new(), shipped.iter().collect_vec());
    // A script of the mapper may use the reducer's script, and that one may use a further file.
    while let Some(index) =
        left_out.iter().position(|(name, _)| !reducer.mentions(&name.to_string_lossy()) || text.uses_file(name))
    {
        let (name, copy) = left_out.remove(index);
        text.add_file(copy);
        chosen.push((name, copy));
    }
    chosen.sort();
    chosen
}

fn hash_settings(plan: &LocalPlan, text: &ScriptText, hasher: &mut Xxh3) -> Result<()> {
    let mut left_out = NEVER_OF_MAPS.to_vec();
    left_out.extend(OF_REDUCING.iter().filter(|_| plan.steps.combiner.is_none()));
    left_out.extend(OF_PART_FILES.iter().filter(|_| plan.reducers > 0));
    for (name, value) in plan.properties.all().filter(|(name, _)| *name != MAPS) {
        if !left_out.iter().any(|start| name.starts_with(start)) || text.mentions(&variable_name(name)) {
            (name, value).hash(hasher);
        }
    }
    for (name, value) in &plan.spec.variables {
        (name, plan.properties.expand(value)?).hash(hasher);
    }
    // These change what many programs write, and few people would think of passing them with -cmdenv.
    let is_of_locale = |name: &str| name.starts_with("LC_") || ["LANG", "TZ"].contains(&name);
    let locale = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_of_locale));
    locale.sorted().for_each(|variable| variable.hash(hasher));
    Ok(())
}

fn version(path: &Path) -> Option<Version> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Hashes the `name` by which tasks know the file at `path`, with its content or the target of its link.
fn hash_file(name: &Path, path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    (name, fs::read_link(path).ok()).hash(hasher);
    if path.is_file() {
        hash_stream(File::open(path)?, hasher, &Context::default())?.hash(hasher);
    }
    Ok(())
}

/// Returns the number of bytes, and shows `context` that work goes on.
pub fn hash_stream(mut stream: impl Read, hasher: &mut Xxh3, context: &Context) -> io::Result<u64> {
    let (mut chunk, mut length) = (Vec::new(), 0);
    while stream.by_ref().take(256 << 10).read_to_end(&mut chunk)? > 0 {
        let _ = context.tick();
        hasher.update(&chunk);
        length += chunk.len() as u64;
        chunk.clear();
    }
    Ok(length)
}

/// All that is within `folder` and has nothing within itself, in order: files, links and empty folders.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for found in fs::read_dir(folder)? {
        let found = found?;
        let inner = if found.file_type()?.is_dir() { files_in(&found.path())? } else { Vec::new() };
        if inner.is_empty() {
            paths.push(found.file_name().into());
        }
        paths.extend(inner.into_iter().map(|path| Path::new(&found.file_name()).join(path)));
    }
    paths.sort();
    Ok(paths)
}
