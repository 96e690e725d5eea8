//! Fits our own stages into a job: gives it the properties that they need, and refuses pairings that would give a
//! wrong answer.

use bstr::ByteSlice;

use super::task_properties;
use crate::aggregate::Aggregation;
use crate::child::command::split;
use crate::error::{Error, Result};
use crate::hadoop::library::Class;
use crate::hadoop::settings::{LEAST_SPLIT, MAP_KEY_FIELDS, REDUCE_KEY_FIELDS};
use crate::hadoop::{Properties, Role, Settings, Task};
use crate::job::{JobSpec, Refusal, StepSpec};
use crate::map::{Cutter, Mapper};
use crate::record::text::KeyCut;
use crate::stage::{BoundStage, Feed, Place, StageSpec, Tool};

/// Those of a job's commands that are our stages.
#[derive(Clone, Debug, Default)]
pub struct OwnStages([Option<BoundStage>; 3]);

impl OwnStages {
    pub fn get(&self, role: Role) -> Option<&BoundStage> {
        self.0[role as usize].as_ref()
    }

    pub fn has(&self, role: Role) -> bool {
        self.get(role).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Role, &BoundStage)> {
        Role::ALL.into_iter().filter_map(|role| Some((role, self.get(role)?)))
    }

    pub fn mapper(&self) -> Option<&Mapper> {
        self.get(Role::Mapper)?.operator.mapper()
    }

    /// Whether the job's input goes to `mr-map parquet`.
    pub fn read_parquet(&self) -> bool {
        self.mapper().is_some_and(|mapper| matches!(mapper.cutter(), Cutter::Parquet))
            && self.get(Role::Mapper).is_some_and(|stage| stage.options.files.is_empty())
    }

    /// What the step after the mapper computes, if it is ours, reads nothing else, and cuts lines as `map_cut` does.
    pub fn aggregation_of_map_output(&self, spec: &JobSpec, map_cut: &KeyCut) -> Option<&Aggregation> {
        let next = self.get(if spec.step(Role::Combiner).is_some() { Role::Combiner } else { Role::Reducer })?;
        next.operator.aggregation().filter(|_| next.options.files.is_empty() && next.cut == *map_cut)
    }

    /// Whether `mr-combine` or `mr-reduce` reads the mapper's output. As in a pipe, they take a blank line for no record.
    pub fn skip_blank_lines(&self) -> bool {
        self.has(Role::Combiner) || self.has(Role::Reducer)
    }
}

/// Binds each stage to the task that it will run in, and returns the properties that the stages imply.
pub fn bind(spec: &JobSpec, parsed: Vec<(Role, StageSpec)>) -> Result<(OwnStages, Properties)> {
    let is_ours = |role| parsed.iter().any(|(own, _)| *own == role);
    let combiner_keeps_order = is_ours(Role::Combiner) || spec.command(Role::Combiner).is_none();
    let keeps_separator =
        is_ours(Role::Combiner) || is_ours(Role::Reducer) || spec.reducer.is_none() || !spec.has_reducers();
    let has_own_combiner = is_ours(Role::Combiner);
    let mut parsed = parsed.into_iter().peekable();

    let mut stages = OwnStages::default();
    let mut implied = Implied { stated: &spec.properties, properties: Properties::default() };
    let bind = |(role, stage): (Role, StageSpec), implied: &Implied| {
        let task = Task::planned(role, &task_properties(spec, &implied.properties));
        let feed = if combiner_keeps_order && stage.options.files.is_empty() { Feed::Shuffle } else { Feed::Unknown };
        stage.bind(Place::Task(&task, feed)).map_err(in_command(role, &spec.command(role).unwrap_or_default()))
    };
    // The job's keys are the mapper's, and the other stages go by the job's.
    if let Some(mapper) = parsed.next_if(|(role, _)| *role == Role::Mapper) {
        let mapper = bind(mapper, &implied)?;
        if mapper.operator.mapper().is_some_and(|mapper| !mapper.is_splittable()) {
            implied.properties.set(LEAST_SPLIT, i64::MAX);
        }
        // Without reducers, where the key ends makes no difference to a line.
        if mapper.cut.fields > 1 && spec.has_reducers() {
            implied.unless_stated(MAP_KEY_FIELDS, mapper.cut.fields);
        }
        implied.separate_by(&mapper.cut.separator, if keeps_separator { &SEPARATORS } else { &SEPARATORS[..2] });
        stages.0[Role::Mapper as usize] = Some(mapper);
    }
    if spec.command(Role::Combiner).is_some() {
        let stated_fields = spec.properties.positive(MAP_KEY_FIELDS)?.filter(|_| has_own_combiner);
        if let Some(fields @ 2..) = implied.properties.positive(MAP_KEY_FIELDS)?.max(stated_fields) {
            implied.unless_stated(REDUCE_KEY_FIELDS, fields);
        }
    }
    for (role, stage) in parsed {
        stages.0[role as usize] = Some(bind((role, stage), &implied)?);
    }
    check_pairing(spec, &stages)
        .and_then(|()| check_values(spec, &stages))
        .map_err(|problem| Refusal::Usage.because(Error::Usage(problem)))?;
    Ok((stages, implied.properties))
}

/// The separators on a record's way, from the mapper's output to the part file.
const SEPARATORS: [&str; 4] = [
    "stream.map.output.field.separator",
    "stream.reduce.input.field.separator",
    "stream.reduce.output.field.separator",
    "mapreduce.output.textoutputformat.separator",
];

struct Implied<'a> {
    stated: &'a Properties,
    properties: Properties,
}

impl Implied<'_> {
    fn unless_stated(&mut self, name: &str, value: impl ToString) {
        if !self.stated.is_stated(name) {
            self.properties.set(name, value);
        }
    }

    fn separate_by(&mut self, separator: &[u8], names: &[&str]) {
        if separator != b"\t" && !self.stated.is_stated(SEPARATORS[0]) {
            names.iter().for_each(|name| self.unless_stated(name, separator.as_bstr()));
        }
    }
}

/// Turns what is wrong with one of our stages into a refusal that names its option.
pub fn in_command(role: Role, command: &str) -> impl Fn(Error) -> Error + use<> {
    let is_cut_at_quotes = command.contains(['"', '\''])
        && shlex::split(command).is_some_and(|as_in_a_shell| as_in_a_shell != split(command));
    move |error| {
        let hint = "\nAs in Hadoop, every quote ends a word and empty words vanish. Put a whole expression in the \
                    other kind of quotes, and write an empty list as --value=";
        let hint = if is_cut_at_quotes { hint } else { "" };
        Refusal::Usage.because(Error::Usage(format!("-{}: {error}{hint}", role.name())))
    }
}

fn check_values(spec: &JobSpec, stages: &OwnStages) -> Result<(), String> {
    let mapper = stages.get(Role::Mapper).filter(|_| stages.mapper().is_some_and(|mapper| !mapper.has_values()));
    match mapper.and_then(|mapper| stages.aggregation_of_map_output(spec, &mapper.cut)) {
        Some(next) if next.needs_values() => {
            Err(format!("the mapper writes no value for {}; name one with its -v", next.operations))
        }
        _ => Ok(()),
    }
}

fn check_pairing(spec: &JobSpec, stages: &OwnStages) -> Result<(), String> {
    let Some(combiner) = stages.get(Role::Combiner) else { return Ok(()) };
    let Some(combining) = combiner.operator.aggregation() else { return Ok(()) };
    match (stages.get(Role::Reducer), spec.step(Role::Reducer)) {
        (Some(reducer), _) => check_own_reducer(combining, &combiner.cut, reducer),
        // The identity reducer stores the partial states.
        (None, None | Some(StepSpec::Class(Class::IdentityReducer))) => Ok(()),
        (None, _) => check_other_reducer(combining, &spec.command(Role::Reducer).unwrap_or_default()),
    }
}

fn check_own_reducer(combining: &Aggregation, cut: &KeyCut, reducer: &BoundStage) -> Result<(), String> {
    let combined = &combining.operations;
    let Some(reduced) = reducer.operator.aggregation().map(|reducing| &reducing.operations) else { return Ok(()) };
    let extra_key_fields = cut.fields.checked_sub(reducer.cut.fields);
    if extra_key_fields.is_some_and(|extra| combined.may_precede(reduced, extra)) {
        Ok(())
    } else if combined == reduced {
        Err("the combiner's and the reducer's keys differ; give both the same --key-fields".to_owned())
    } else {
        Err(format!(
            "combining by {combined} would change the reducer's {reduced}; use -combiner 'mr-combine {reduced}'"
        ))
    }
}

fn check_other_reducer(combining: &Aggregation, command: &str) -> Result<(), String> {
    let combined = &combining.operations;
    // The command may well be a script that passes the states on to one of our stages.
    let reads_states = [Tool::Combine, Tool::Reduce].iter().any(|tool| command.contains(tool.name()));
    if reads_states || combined.combine_to_numbers() || combined.is_join() {
        return Ok(());
    }
    Err(format!(
        "mr-combine {combined} writes partial states, which only mr-reduce {combined} can read; \
         use that as the reducer, or leave out the combiner"
    ))
}
