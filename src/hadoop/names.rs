//! The names of Hadoop's properties: old spellings, defaults, and those that cannot be honoured.

/// Old name, new name.
#[rustfmt::skip]
const RENAMED: &[(&str, &str)] = &[
    ("dfs.block.size", "dfs.blocksize"),
    ("fs.default.name", "fs.defaultFS"),
    ("io.sort.factor", "mapreduce.task.io.sort.factor"),
    ("io.sort.mb", "mapreduce.task.io.sort.mb"),
    ("io.sort.spill.percent", "mapreduce.map.sort.spill.percent"),
    ("key.value.separator.in.input.line", "mapreduce.input.keyvaluelinerecordreader.key.value.separator"),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("map.output.key.field.separator", "mapreduce.map.output.key.field.separator"),
    ("map.output.key.value.fields.spec", "mapreduce.fieldsel.map.output.key.value.fields.spec"),
    ("mapred.cache.archives", "mapreduce.job.cache.archives"),
    ("mapred.cache.files", "mapreduce.job.cache.files"),
    ("mapred.compress.map.output", "mapreduce.map.output.compress"),
    ("mapred.data.field.separator", "mapreduce.fieldsel.data.field.separator"),
    ("mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"),
    ("mapred.input.dir.recursive", "mapreduce.input.fileinputformat.input.dir.recursive"),
    ("mapred.input.pathFilter.class", "mapreduce.input.pathFilter.class"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.map.memory.mb", "mapreduce.map.memory.mb"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.job.priority", "mapreduce.job.priority"),
    ("mapred.job.queue.name", "mapreduce.job.queuename"),
    ("mapred.job.reduce.memory.mb", "mapreduce.reduce.memory.mb"),
    ("mapred.line.input.format.linespermap", "mapreduce.input.lineinputformat.linespermap"),
    ("mapred.linerecordreader.maxlength", "mapreduce.input.linerecordreader.line.maxlength"),
    ("mapred.local.dir", "mapreduce.cluster.local.dir"),
    ("mapred.map.child.env", "mapreduce.map.env"),
    ("mapred.map.child.java.opts", "mapreduce.map.java.opts"),
    ("mapred.map.max.attempts", "mapreduce.map.maxattempts"),
    ("mapred.map.output.compression.codec", "mapreduce.map.output.compress.codec"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.map.tasks.speculative.execution", "mapreduce.map.speculative"),
    ("mapred.mapoutput.key.class", "mapreduce.map.output.key.class"),
    ("mapred.mapoutput.value.class", "mapreduce.map.output.value.class"),
    ("mapred.mapper.regex", "mapreduce.mapper.regex"),
    ("mapred.mapper.regex.group", "mapreduce.mapper.regexmapper..group"),
    ("mapred.max.map.failures.percent", "mapreduce.map.failures.maxpercent"),
    ("mapred.max.reduce.failures.percent", "mapreduce.reduce.failures.maxpercent"),
    ("mapred.max.split.size", "mapreduce.input.fileinputformat.split.maxsize"),
    ("mapred.min.split.size", "mapreduce.input.fileinputformat.split.minsize"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.output.compression.type", "mapreduce.output.fileoutputformat.compress.type"),
    ("mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"),
    ("mapred.output.key.class", "mapreduce.job.output.key.class"),
    ("mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"),
    ("mapred.output.value.class", "mapreduce.job.output.value.class"),
    ("mapred.output.value.groupfn.class", "mapreduce.job.output.group.comparator.class"),
    ("mapred.reduce.child.env", "mapreduce.reduce.env"),
    ("mapred.reduce.child.java.opts", "mapreduce.reduce.java.opts"),
    ("mapred.reduce.max.attempts", "mapreduce.reduce.maxattempts"),
    ("mapred.reduce.slowstart.completed.maps", "mapreduce.job.reduce.slowstart.completedmaps"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.reduce.tasks.speculative.execution", "mapreduce.reduce.speculative"),
    ("mapred.skip.map.max.skip.records", "mapreduce.map.skip.maxrecords"),
    ("mapred.skip.reduce.max.skip.groups", "mapreduce.reduce.skip.maxgroups"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"),
    ("mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"),
    ("mapred.textoutputformat.separator", "mapreduce.output.textoutputformat.separator"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
    ("mapred.working.dir", "mapreduce.job.working.dir"),
    ("mapreduce.combine.class", "mapreduce.job.combine.class"),
    ("mapreduce.inputformat.class", "mapreduce.job.inputformat.class"),
    ("mapreduce.job.counters.limit", "mapreduce.job.counters.max"),
    ("mapreduce.map.class", "mapreduce.job.map.class"),
    ("mapreduce.outputformat.class", "mapreduce.job.outputformat.class"),
    ("mapreduce.partitioner.class", "mapreduce.job.partitioner.class"),
    ("mapreduce.reduce.class", "mapreduce.job.reduce.class"),
    ("min.num.spills.for.combine", "mapreduce.map.combine.minspills"),
    ("reduce.output.key.value.fields.spec", "mapreduce.fieldsel.reduce.output.key.value.fields.spec"),
];

/// The defaults that Hadoop's own files set, and that tasks therefore see.
pub const DEFAULTS: &[(&str, &str)] = &[
    ("fs.defaultFS", "file:///"),
    ("mapreduce.job.counters.max", "120"),
    ("mapreduce.job.maps", "2"),
    ("mapreduce.job.name", "streamjob"),
    ("mapreduce.job.queuename", "default"),
    ("mapreduce.job.reduce.slowstart.completedmaps", "0.05"),
    ("mapreduce.job.reduces", "1"),
    ("mapreduce.job.running.map.limit", "0"),
    ("mapreduce.job.running.reduce.limit", "0"),
    ("mapreduce.input.fileinputformat.split.minsize", "0"),
    ("mapreduce.input.lineinputformat.linespermap", "1"),
    ("mapreduce.map.cpu.vcores", "1"),
    ("mapreduce.map.maxattempts", "4"),
    ("mapreduce.map.memory.mb", "-1"),
    ("mapreduce.map.output.compress", "false"),
    ("mapreduce.map.output.compress.codec", "org.apache.hadoop.io.compress.DefaultCodec"),
    ("mapreduce.map.sort.spill.percent", "0.80"),
    ("mapreduce.map.speculative", "true"),
    ("mapreduce.output.fileoutputformat.compress", "false"),
    ("mapreduce.output.fileoutputformat.compress.codec", "org.apache.hadoop.io.compress.DefaultCodec"),
    ("mapreduce.output.fileoutputformat.compress.type", "RECORD"),
    ("mapreduce.reduce.cpu.vcores", "1"),
    ("mapreduce.reduce.maxattempts", "4"),
    ("mapreduce.reduce.memory.mb", "-1"),
    ("mapreduce.reduce.speculative", "true"),
    ("mapreduce.task.io.sort.factor", "10"),
    ("mapreduce.task.io.sort.mb", "100"),
    ("mapreduce.task.timeout", "600000"),
];

/// Properties that mean something here and are in neither table above.
const OTHERS: &[&str] = &[
    "aggregate.max.num.unique.values",
    "fs.local.block.size",
    "io.seqfile.compress.blocksize",
    "mapred.child.env",
    "mapred.child.java.opts",
    "mapred.combiner.class",
    "mapred.input.format.class",
    "mapred.mapper.class",
    "mapred.output.format.class",
    "mapred.partitioner.class",
    "mapred.reducer.class",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs",
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
    "num.key.fields.for.partition",
    "stream.jobconf.truncate.limit",
    "stream.map.input",
    "stream.map.input.field.separator",
    "stream.map.input.ignoreKey",
    "stream.map.output",
    "stream.map.output.field.separator",
    "stream.minRecWrittenToEnableSkip_",
    "stream.non.zero.exit.is.failure",
    "stream.num.map.output.key.fields",
    "stream.num.reduce.output.key.fields",
    "stream.reduce.input",
    "stream.reduce.input.field.separator",
    "stream.reduce.output",
    "stream.reduce.output.field.separator",
    "stream.stderr.reporter.prefix",
    "textinputformat.record.delimiter",
];

const JAVA: &str = "mr-run runs no Java code";
const SKIPPING: &str = "mr-run never skips the records that make a task fail";

/// Properties that change a result in a way that needs Hadoop: name, harmless value, reason.
pub const REFUSED: &[(&str, &str, &str)] = &[
    ("mapred.map.runner.class", "org.apache.hadoop.streaming.PipeMapRunner", JAVA),
    ("mapred.output.committer.class", "org.apache.hadoop.mapred.FileOutputCommitter", JAVA),
    ("mapreduce.input.pathFilter.class", "", "choose the files with a glob in -input"),
    ("mapreduce.job.combine.class", "", "streaming takes -combiner instead"),
    ("mapreduce.job.combiner.group.comparator.class", "", JAVA),
    ("mapreduce.job.inputformat.class", "", "streaming takes -inputformat instead"),
    ("mapreduce.job.map.class", "", "streaming takes -mapper instead"),
    ("mapreduce.job.outputformat.class", "", "streaming takes -outputformat instead"),
    ("mapreduce.job.partitioner.class", "", "streaming takes -partitioner instead"),
    ("mapreduce.job.reduce.class", "", "streaming takes -reducer instead"),
    ("mapreduce.map.skip.maxrecords", "0", SKIPPING),
    ("mapreduce.reduce.skip.maxgroups", "0", SKIPPING),
    ("stream.io.identifier.resolver.class", "org.apache.hadoop.streaming.io.IdentifierResolver", JAVA),
];

pub fn current(name: &str) -> &str {
    RENAMED.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new)
}

pub fn old(name: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(_, new)| *new == name).map(|(old, _)| *old)
}

pub fn known() -> impl Iterator<Item = &'static str> {
    let renamed = RENAMED.iter().flat_map(|&(old, new)| [new, old]);
    renamed.chain(DEFAULTS.iter().map(|(name, _)| *name)).chain(OTHERS.iter().copied())
}

/// The known name that an unknown one is probably a slip for.
pub fn near_miss(name: &str) -> Option<&'static str> {
    if name.len() > 200 || known().any(|known| known == name) {
        return None;
    }
    // Mixing the old prefix with the new rest, or the reverse, is as common as a typing error.
    let plain = |name: &str| name.to_ascii_lowercase().replace('_', ".").replacen("mapreduce.", "mapred.", 1);
    let distances = known().map(|known| (strsim::osa_distance(&plain(name), &plain(known)), known));
    distances.min_by_key(|(distance, _)| *distance).filter(|(distance, _)| *distance <= 2).map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_told_from_other_names() {
        assert_eq!(near_miss("mapreduce.job.reduce"), Some("mapreduce.job.reduces"));
        assert_eq!(near_miss("mapreduce.reduce.tasks"), Some("mapred.reduce.tasks"));
        assert_eq!(near_miss("stream.map.input.ignorekey"), Some("stream.map.input.ignoreKey"));
        assert_eq!(near_miss("mapreduce.job.reduces"), None);
        assert_eq!(near_miss("my.threshold"), None);
    }
}
