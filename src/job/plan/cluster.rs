//! The ways in which plain Hadoop would run a job otherwise than `mr-run` does, and what a submission can do about each.

use super::{OwnStages, Plan};
use crate::aggregate::Aggregation;
use crate::child::findings::{LISTENER, Listener};
use crate::error::{Result, quoted};
use crate::format::WritableType;
use crate::hadoop::cluster::map_combiner;
use crate::hadoop::settings::{COMPARATOR, LIBRARY, PARTITIONER, RECORD_DELIMITER, REDUCE_KEY_FIELDS};
use crate::hadoop::{Properties, Role, Settings, Side};
use crate::io::codec::Codec;
use crate::job::JobSpec;
use crate::record::scan::LineEnd;
use crate::stage::{BoundStage, EMPTY_RECORDS, Operator};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// A submission mends it. The text says what a plain `mapred streaming` command would need instead.
    Repaired(Repair, String),
    /// Nothing can, so the job is not submitted. The text has the remedy.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Repair {
    Set(String, String),
    InputFormat(String),
    OutputFormat(String),
    DropCombiner,
    /// A submission writes its own command line.
    Respell,
}

pub fn differences(
    spec: &JobSpec,
    implied: &Properties,
    properties: &Properties,
    stages: &OwnStages,
) -> Result<Vec<Difference>> {
    let mut found: Vec<_> =
        spec.liberties.iter().map(|liberty| Difference::Repaired(Repair::Respell, liberty.clone())).collect();
    found.extend(implied.stated().map(|(name, value)| setting(name, value, "our stages need it")));
    found.extend(short_names(spec));
    found.extend(line_ends(spec, stages));
    if stages.read_parquet() {
        let remedy = "run the job with mr-run alone, or convert the input with `mr-map parquet --to json`";
        found.push(Difference::Refused(format!("Hadoop Streaming cannot give Parquet to a mapper; {remedy}")));
    }
    found.extend(combiner_cut(spec, implied, properties, stages)?);
    for (name, value) in &spec.variables {
        if properties.expand(value)?.contains(' ') {
            let value = quoted(value.as_bytes());
            found.push(Difference::Refused(format!(
                "Hadoop would cut -cmdenv {name}={value} at its blank; pass it with -D {name}={value}, which tasks also \
                 get as a variable"
            )));
        }
    }
    Ok(found)
}

/// The settings by which our stages make a submitted job fail where it would otherwise differ in silence.
pub fn safeguards(stages: &OwnStages) -> Vec<(&'static str, &'static str)> {
    let mut settings = Vec::new();
    if stages.iter().next().is_some() {
        settings.push((LISTENER, Listener::Submitter.name()));
    }
    if stages.skip_blank_lines() && !stages.has(Role::Mapper) {
        settings.push((EMPTY_RECORDS, "fail"));
    }
    settings
}

/// What `mr-map` may do to its own output on a cluster, in the combiner's place, without changing the answer.
///
/// The reducer must be ours, since only then is it known not to depend on how often its input was combined.
pub fn work_for_mapper(Plan { spec, properties, stages, .. }: &Plan) -> Option<&Aggregation> {
    let mapper = stages.get(Role::Mapper).filter(|_| stages.mapper().is_some() && stages.has(Role::Reducer))?;
    let aggregation = stages.aggregation_of_map_output(spec, &mapper.cut)?;
    let next = stages.get(Role::Combiner).or(stages.get(Role::Reducer))?;

    let is_text = |name: &str| properties.word(name).is_none_or(|id| id.eq_ignore_ascii_case("text"));
    let passes_records_as_they_are = properties.output_cut(Side::Map).is_ok_and(|cut| cut == mapper.cut)
        && ["stream.map.output", "stream.reduce.input", "stream.reduce.output"].into_iter().all(is_text)
        && [mapper, next].iter().all(|stage| stage.options.output.is_none() && stage.options.to.is_none())
        && next.options.encoding.is_none()
        && next.options.max_record.is_none();
    // A class of the user's may partition by the values.
    let partitions_by_key = properties.word(PARTITIONER).is_none()
        || ["HashPartitioner", "KeyFieldBasedPartitioner"].iter().any(|it| properties.names_class(PARTITIONER, it));
    let is_wanted = !spec.properties.is_stated(map_combiner::OPERATIONS) && !aggregation.operations.is_join();
    let notices_failure = properties.flag("stream.non.zero.exit.is.failure", true);
    (is_wanted && passes_records_as_they_are && partitions_by_key && notices_failure).then_some(aggregation)
}

fn setting(name: &str, value: &str, reason: &str) -> Difference {
    let shown = if value.contains(|c: char| c.is_control()) {
        format!("$'{}'", value.escape_debug())
    } else {
        value.to_owned()
    };
    Difference::Repaired(
        Repair::Set(name.to_owned(), value.to_owned()),
        format!("needs -D {name}={shown}, as {reason}"),
    )
}

fn line_ends(spec: &JobSpec, stages: &OwnStages) -> Vec<Difference> {
    let mut found = Vec::new();
    for (role, _) in stages.iter().filter(|(_, stage)| stage.options.line_end == LineEnd::Nul) {
        found.push(Difference::Refused(format!(
            "the {} has -z, but Hadoop carries only records that end at a line end; run the job on this machine, or \
             turn the records into lines first with `mr-map lines -z | tr '\\0' '\\n'`",
            role.name()
        )));
    }
    let reads_plain_lines = spec.input_reader.is_none()
        && spec.input_format.as_deref().is_none_or(|class| class.rsplit('.').next() == Some("TextInputFormat"));
    if stages.has(Role::Mapper) && reads_plain_lines && !spec.properties.is_stated(RECORD_DELIMITER) {
        found.push(setting(RECORD_DELIMITER, "\n", "Hadoop would otherwise end a line at every CR"));
    }
    found
}

/// Hadoop has one setting for where the key ends in the lines of both the combiner and the reducer.
fn combiner_cut(
    spec: &JobSpec,
    implied: &Properties,
    properties: &Properties,
    stages: &OwnStages,
) -> Result<Option<Difference>> {
    if spec.command(Role::Mapper).is_none() || spec.command(Role::Combiner).is_none() {
        return Ok(None);
    }
    let mapped = properties.output_cut(Side::Map)?;
    let combined = properties.output_cut(Side::Reduce)?;
    let remedy = format!("add -D {REDUCE_KEY_FIELDS}={}", mapped.fields);
    if combined.fields < mapped.fields && combined.separator == mapped.separator {
        return Ok(Some(Difference::Refused(format!(
            "Hadoop cuts the combiner's output at another key field than the mapper's, which can split groups; {remedy}"
        ))));
    }
    // A line of two or more fields, but no more than the key has, would gain a separator at its end.
    let is_unharmed = |fields: usize| fields == 1 || fields > mapped.fields;
    let harms_reducer = implied.is_stated(REDUCE_KEY_FIELDS)
        && spec.command(Role::Reducer).is_some()
        && !stages.get(Role::Reducer).and_then(fewest_fields).is_some_and(is_unharmed);
    Ok(harms_reducer.then(|| {
        let note = format!(
            "would cut the reducer's lines where it cuts the combiner's, and add a separator to those of {} fields or \
             fewer, so --engine hadoop leaves the combiner out; to keep it and accept that, {remedy}",
            mapped.fields
        );
        Difference::Repaired(Repair::DropCombiner, note)
    }))
}

fn fewest_fields(reducer: &BoundStage) -> Option<usize> {
    let Operator::Reduce(reduction) = &reducer.operator else { return None };
    let aggregation = &reduction.aggregation;
    Some(aggregation.operations.len() + if aggregation.total { 0 } else { reducer.cut.fields })
}

/// `mr-run` takes classes without their package, and codecs by their everyday names.
fn short_names(spec: &JobSpec) -> Vec<Difference> {
    let spelled = |short: &str, full: &str| format!("needs {short} spelled out as {full}");
    let mut found = Vec::new();
    for (name, short) in spec.properties.stated().map(|(name, value)| (name, value.trim())) {
        let full = match name {
            PARTITIONER | COMPARATOR | "mapreduce.job.output.group.comparator.class" => full_class(short),
            _ if name.ends_with(".compress.codec") => Codec::named(short).map(Codec::class_name),
            _ if name.ends_with(".key.class") || name.ends_with(".value.class") => {
                WritableType::named(short).map(|kind| kind.class_name().to_owned())
            }
            _ => None,
        };
        if let Some(full) = full.filter(|full| full != short && !short.starts_with("org.apache.hadoop.io.")) {
            let note = spelled(short, &full);
            found.push(Difference::Repaired(Repair::Set(name.to_owned(), full), note));
        }
    }
    let formats =
        [(&spec.input_format, Repair::InputFormat as fn(_) -> _), (&spec.output_format, Repair::OutputFormat)];
    for (short, repair) in formats {
        if let Some(short) = short
            && let Some(full) = full_class(short).filter(|full| full != short)
        {
            let note = spelled(short, &full);
            found.push(Difference::Repaired(repair(full), note));
        }
    }
    found
}

/// The class that streaming can load for one of Hadoop's own, named bare or in the package of the newer interface.
fn full_class(class: &str) -> Option<String> {
    let bare = if class.starts_with("org.apache.hadoop.mapreduce.lib.") { class.rsplit('.').next()? } else { class };
    let package = match bare {
        "TextInputFormat"
        | "KeyValueTextInputFormat"
        | "SequenceFileInputFormat"
        | "SequenceFileAsTextInputFormat"
        | "TextOutputFormat"
        | "SequenceFileOutputFormat" => "org.apache.hadoop.mapred.",
        "NLineInputFormat"
        | "CombineTextInputFormat"
        | "NullOutputFormat"
        | "HashPartitioner"
        | "KeyFieldBasedPartitioner"
        | "KeyFieldBasedComparator" => LIBRARY,
        _ => return None,
    };
    Some(format!("{package}{bare}"))
}
