//! Plans are made from values alone, so these tests need no file.

use itertools::Itertools;

use super::*;
use crate::child::Program;
use crate::child::command::split;
use crate::hadoop::settings::{LEAST_SPLIT, MAP_KEY_FIELDS, REDUCE_KEY_FIELDS, SORT_MB};
use crate::hadoop::{Paths, Settings};
use crate::io::file::InputFile;
use crate::job::input::{FileRange, InputFormat, Split};
use crate::job::survey::{FoundProgram, Origin};
use crate::job::{Fusion, LocalOptions};
use crate::stage::Tool;

/// An empty command is left out.
fn spec(commands: [&str; 3], properties: &[(&str, &str)]) -> JobSpec {
    let [mapper, combiner, reducer] = commands.map(|command| Some(command.to_owned()).filter(|it| !it.is_empty()));
    let mut spec = JobSpec { output: "out".to_owned(), mapper, combiner, reducer, ..JobSpec::default() };
    spec.properties.set_all(properties.iter().copied());
    spec
}

fn planned(spec: JobSpec) -> Result<Plan> {
    let parse = |role| {
        let command = spec.command(role)?;
        let words = split(&command);
        Some((role, crate::cli::stage::parse(Tool::named(words[0])?, &words).unwrap()))
    };
    let stages = Role::ALL.into_iter().filter_map(parse).collect();
    plan(spec, stages)
}

fn local(spec: JobSpec, fusion: Fusion) -> LocalPlan {
    let plan = planned(spec).unwrap();
    let found = |role| {
        let program = Program::new(&plan.spec.command(role)?, |name| Ok(name.into())).unwrap();
        Some(FoundProgram { role, program, origin: Origin::Installed, tool: None, files_left_behind: Vec::new() })
    };
    let file = InputFile::new("/dev/null".as_ref()).unwrap();
    let survey = Survey {
        programs: Role::ALL.into_iter().filter_map(found).collect(),
        input: InputFormat::new(&plan.spec, &plan.properties).unwrap(),
        input_patterns: &["in"],
        find_splits: &|_, _| Ok(Split::numbered(vec![vec![FileRange::whole(&file)]])),
    };
    let options = LocalOptions {
        paths: Paths { working: "/nowhere".into(), hdfs: None },
        slots: Some(2),
        memory: Some(1 << 30),
        max_record: 1 << 20,
        jobserver: None,
        scratch_folders: Vec::new(),
        keep_scratch: false,
        fusion,
    };
    LocalPlan::new(&plan, survey, &options, &mut Vec::new()).unwrap()
}

fn submitted(spec: JobSpec) -> Result<String> {
    Ok(Submission::new(&planned(spec)?, PassedOn::default(), &mut Vec::new())?.arguments("out").join(" "))
}

const OURS: [&str; 3] = ["mr-map csv -k a,b -v c", "mr-combine sum", "mr-reduce sum"];

#[test]
fn our_stages_imply_the_properties_that_the_job_leaves_open() {
    let implied = |spec| planned(spec).unwrap().implied.stated().map(|(name, _)| name.to_owned()).collect_vec();
    assert_eq!(implied(spec(OURS, &[])), [LEAST_SPLIT, MAP_KEY_FIELDS, REDUCE_KEY_FIELDS]);
    assert_eq!(implied(spec(OURS, &[(MAP_KEY_FIELDS, "2")])), [LEAST_SPLIT, REDUCE_KEY_FIELDS]);
    assert_eq!(implied(spec(["mr-map fields -k 1,2", "", ""], &[("mapreduce.job.reduces", "0")])), [""; 0]);
    let commas = planned(spec(["mr-map words -t ,", "", "cat"], &[])).unwrap().properties;
    assert_eq!(commas.get("stream.reduce.input.field.separator").as_deref(), Some(","));
    assert!(!commas.is_stated("stream.reduce.output.field.separator"));
}

#[test]
fn the_quickest_strategy_that_nothing_can_tell_apart_is_chosen() {
    let strategies = |commands, properties| {
        let plan = local(spec(commands, properties), Fusion::InProcessIfPossible);
        (plan.map, plan.reduce)
    };
    assert!(matches!(strategies(OURS, &[]), (MapStrategy::OnePass, ReduceStrategy::InProcess(_))));
    assert!(matches!(
        strategies(OURS, &[(SORT_MB, "9")]),
        (MapStrategy::SortThenCombine(_), ReduceStrategy::InProcess(_))
    ));
    assert!(matches!(
        strategies(OURS, &[("mapreduce.job.reduces", "0")]),
        (MapStrategy::MapOnly, ReduceStrategy::None)
    ));
    let mixed = strategies(["cat", "mr-combine sum", "cat"], &[]);
    assert!(matches!(mixed, (MapStrategy::CombineThenSort(..), ReduceStrategy::Streamed(_))));
    assert!(local(spec(OURS, &[]), Fusion::AlwaysChildren).steps.iter().all(Step::is_child));
}

#[test]
fn a_stage_that_stays_a_child_says_why() {
    let reducer = |commands, properties| {
        local(spec(commands, properties), Fusion::InProcessIfPossible).steps.reducer.unwrap().to_string()
    };
    assert!(reducer(["cat", "", "mr-reduce sum - old"], &[]).contains("files or statistics"));
    assert!(reducer(["cat", "", "mr-reduce sum"], &[(MAP_KEY_FIELDS, "2")]).contains("not be given the job's records"));
    assert!(reducer(["cat", "", "mr-reduce sum"], &[]).ends_with("(in-process)"));
}

#[test]
fn a_submission_repairs_what_it_can() {
    let short = [("mapred.partitioner.class", "HashPartitioner"), ("mapreduce.map.output.compress.codec", "zstd")];
    let input_format = Some("org.apache.hadoop.mapreduce.lib.input.NLineInputFormat".to_owned());
    let words = submitted(JobSpec { input_format, ..spec(["cat", "", ""], &short) }).unwrap();
    for class in ["mapred.lib.HashPartitioner", "io.compress.ZStandardCodec", "mapred.lib.NLineInputFormat"] {
        assert!(words.contains(&format!("org.apache.hadoop.{class}")), "{words}");
    }
    assert!(submitted(spec(OURS, &[("mrtools.map.combine", "none")])).unwrap().contains("-combiner"));
    let words = submitted(spec([OURS[0], OURS[1], "cut -f 2,3"], &[])).unwrap();
    assert!(!words.contains("-combiner") && !words.contains(REDUCE_KEY_FIELDS), "{words}");
}

#[test]
fn a_submission_refuses_what_it_cannot_repair() {
    let refusal = |spec| submitted(spec).unwrap_err().to_string();
    assert!(refusal(spec(["cat", "", "mr-reduce count -z"], &[])).contains("reducer has -z"));
    assert!(refusal(spec(["cat", "cat", "cat"], &[(MAP_KEY_FIELDS, "2")])).contains(REDUCE_KEY_FIELDS));
    let variables = vec![("X".to_owned(), "${words}".to_owned())];
    assert!(refusal(JobSpec { variables, ..spec(["cat", "", ""], &[("words", "a b")]) }).contains("-cmdenv X"));
}
