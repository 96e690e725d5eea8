//! Recognises this toolkit's stages among a job's commands, gives the job the properties that
//! they need, and refuses pairings that would give a wrong answer.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use clap::Parser;

use crate::aggregate::Aggregation;
use crate::child::command::split;
use crate::cli::stage::StageArgs;
use crate::cli::task::{MAP_KEY_FIELDS, REDUCE_KEY_FIELDS, Task};
use crate::cli::{combine, map, reduce};
use crate::error::{Error, Result};
use crate::job::{Builtin, OwnStage, Properties, REDUCERS, Request, Role, ShipOption, variable_name};
use crate::record::text::KeyCut;

/// Fills in `request.own_stages`, and adds to `request.properties`.
pub fn prepare(request: &mut Request, warnings: &mut Vec<String>) -> Result<()> {
    crate::job::check_counts(&request.properties)?;
    let reduces = request.properties.integer(REDUCERS)? != Some(0);
    // `aggregate` brings its own combiner.
    let combiner = request.combiner.clone().filter(|_| reduces && !request.aggregates());
    let reducer = request.reducer.clone().filter(|_| reduces);
    let tool = |command: &Option<String>| command.as_deref().and_then(|command| tool_of(command, &request.shipped));
    let [map_tool, combine_tool, reduce_tool] = [&request.mapper, &combiner, &reducer].map(tool);
    let has_own_combiner = matches!(combine_tool, Some("mr-combine" | "mr-reduce"));
    let properties = &mut request.properties;

    let mapper = request.mapper.as_deref().filter(|_| map_tool == Some("mr-map"));
    let mapper =
        mapper.map(|command| own_mapper(command, properties).map_err(in_role(Role::Mapper, command))).transpose()?;
    let states_key_fields = properties.is_stated(MAP_KEY_FIELDS);
    if let Some(mapper) = &mapper {
        let keeps_separator = has_own_combiner || reducer.is_none() || reduce_tool == Some("mr-reduce");
        // Without reducers, where the key ends makes no difference to a line.
        let fields = if reduces { mapper.cut.fields } else { 1 };
        follow_keys(&KeyCut { fields, ..mapper.cut.clone() }, keeps_separator, properties);
    }
    if let Some(fields) = properties.positive(MAP_KEY_FIELDS)?.filter(|&fields| fields > 1)
        && combiner.is_some()
        && (has_own_combiner || !states_key_fields)
        && !properties.is_stated(REDUCE_KEY_FIELDS)
    {
        properties.set(REDUCE_KEY_FIELDS, fields);
        request.only_combiner_has_key_fields = true;
        if states_key_fields {
            warnings.push(format!("without mr-run, a cluster needs -D {REDUCE_KEY_FIELDS}={fields} for this combiner"));
        }
    }

    let mut properties = request.properties.clone();
    request.describe(&mut properties);
    let own = |role, tool: Option<&str>, command: &Option<String>| match tool.zip(command.as_deref()) {
        Some((tool, command)) => own_aggregator(role, tool, command, &properties).map_err(in_role(role, command)),
        None => Ok(None),
    };
    let own_combiner = own(Role::Combiner, combine_tool, &combiner)?;
    let own_reducer = own(Role::Reducer, reduce_tool, &reducer)?;
    if let (Some(OwnStage { builtin: Builtin::Combine(aggregation), cut, .. }), Some(reducer)) =
        (&own_combiner, &reducer)
    {
        check_pairing(aggregation, cut, reducer, own_reducer.as_ref())?;
    }
    if let Some(OwnStage { builtin: Builtin::Map(map), cut, .. }) = &mapper
        && let Some(next) = if combiner.is_some() { &own_combiner } else { &own_reducer }
        && let Some(aggregation) = next.builtin.aggregation().filter(|_| !map.has_values() && next.cut == *cut)
        && aggregation.needs_values()
    {
        let operations = &aggregation.operations;
        return Err(Error::Usage(format!("the mapper writes no value for {operations}; name one with its -v")));
    }
    request.own_stages = [mapper, own_combiner, own_reducer].into_iter().flatten().collect();
    Ok(())
}

/// The stage that a command starts, unless the job brings a script of its own by that name.
fn tool_of(command: &str, shipped: &[(ShipOption, String)]) -> Option<&'static str> {
    let program = *split(command).first()?;
    let tool = ["mr-map", "mr-combine", "mr-reduce"].into_iter().find(|tool| Path::new(program).ends_with(tool))?;
    let shipped = shipped.iter().map(|(_, text)| text.split_once('#').unwrap_or((text, text)));
    let namesakes = shipped.filter(|(_, name)| Path::new(name).ends_with(tool)).map(|(path, _)| path);
    let is_script = |path: &str| {
        let mut start = [0; 2];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    (!namesakes.chain(program.contains('/').then_some(program)).any(is_script)).then_some(tool)
}

fn in_role(role: Role, command: &str) -> impl Fn(Error) -> Error {
    let words = split(command);
    let is_cut_at_quotes = shlex::split(command).is_some_and(|as_in_a_shell| as_in_a_shell != words);
    move |error| {
        let hint = "\nAs in Hadoop, every quote ends a word and empty words vanish. Put a whole expression in the \
                    other kind of quotes, and write an empty list as --value=";
        let hint = if is_cut_at_quotes && command.contains(['"', '\'']) { hint } else { "" };
        Error::Usage(format!("-{}: {error}{hint}", role.name()))
    }
}

fn unparsed(error: clap::Error) -> Error {
    let text = error.render().to_string();
    Error::Usage(text.trim_start_matches("error: ").split("\n\nUsage").next().unwrap_or_default().trim_end().to_owned())
}

/// What a stage in `role` would learn from its environment.
fn task(role: Role, properties: &Properties) -> Task {
    let of_role = [("mapreduce.task.ismap", (role != Role::Reducer).to_string())].into_iter().chain(role.mark());
    Task::new(properties.all().chain(of_role).map(|(name, value)| (variable_name(name), value)))
}

fn own_stage(role: Role, builtin: Builtin, cut: KeyCut, args: &StageArgs, reads_files: bool) -> OwnStage {
    let measures_lines = role != Role::Mapper && (args.max_record.is_some() || args.encoding.is_some());
    let is_filter = !reads_files && args.output.is_none() && !args.stats && !measures_lines;
    OwnStage { role, builtin, cut, line_end: args.line_end(), is_filter }
}

fn own_mapper(command: &str, properties: &mut Properties) -> Result<OwnStage> {
    let args = map::Args::try_parse_from(split(command)).map_err(unparsed)?;
    let plan = map::Plan::new(&args, Some(&task(Role::Mapper, properties)))?;
    let (cut, mapper) = (plan.key_cut(), plan.into_mapper());
    if !mapper.is_splittable() {
        properties.set("mapreduce.input.fileinputformat.split.minsize", i64::MAX);
    }
    Ok(own_stage(Role::Mapper, Builtin::Map(Arc::new(mapper)), cut, &args.stage, !args.files().is_empty()))
}

/// Where the job has not said otherwise, its keys are those of `mr-map`.
fn follow_keys(cut: &KeyCut, keeps_separator: bool, properties: &mut Properties) {
    if cut.fields > 1 && !properties.is_stated(MAP_KEY_FIELDS) {
        properties.set(MAP_KEY_FIELDS, cut.fields);
    }
    let separators = [
        "stream.map.output.field.separator",
        "stream.reduce.input.field.separator",
        "stream.reduce.output.field.separator",
        "mapreduce.output.textoutputformat.separator",
    ];
    if cut.separator != b"\t" && !properties.is_stated(separators[0]) {
        for name in &separators[..if keeps_separator { 4 } else { 2 }] {
            if !properties.is_stated(name) {
                properties.set(name, cut.separator.as_bstr());
            }
        }
    }
}

fn own_aggregator(role: Role, tool: &str, command: &str, properties: &Properties) -> Result<Option<OwnStage>> {
    let (builtin, rows, stage, files) = match (tool, role) {
        ("mr-combine", Role::Combiner) => {
            let args = combine::Args::try_parse_from(split(command)).map_err(unparsed)?;
            let (rows, aggregation) = args.plan(Some(&task(role, properties)))?;
            (Builtin::Combine(aggregation), rows, args.stage, args.aggregate.files)
        }
        ("mr-reduce", _) => {
            let args = reduce::Args::try_parse_from(split(command)).map_err(unparsed)?;
            let (rows, reduction) = args.plan(Some(&task(role, properties)))?;
            let builtin = if role == Role::Combiner {
                Builtin::Combine(reduction.aggregation)
            } else {
                Builtin::Reduce(reduction)
            };
            (builtin, rows, args.stage, args.aggregate.files)
        }
        _ => return Ok(None),
    };
    if role == Role::Combiner && stage.encoding.is_some() {
        return Err(Error::Usage(
            "a combiner may run twice, and would decode twice; give --encoding to the mapper".into(),
        ));
    }
    Ok(Some(own_stage(role, builtin, rows.cut, &stage, !files.is_empty())))
}

fn check_pairing(combiner: &Aggregation, cut: &KeyCut, reducer: &str, own: Option<&OwnStage>) -> Result<()> {
    let combined = &combiner.operations;
    let problem = match own {
        Some(OwnStage { builtin: Builtin::Reduce(reduction), cut: reducer_cut, .. }) => {
            let reduced = &reduction.aggregation.operations;
            let extra_key_fields = cut.fields.checked_sub(reducer_cut.fields);
            if extra_key_fields.is_some_and(|extra| combined.may_precede(reduced, extra)) {
                return Ok(());
            }
            if combined == reduced {
                "the combiner's and the reducer's keys differ; give both the same --key-fields".to_owned()
            } else {
                format!(
                    "combining by {combined} would change the reducer's {reduced}; use -combiner 'mr-combine {reduced}'"
                )
            }
        }
        // Such a reducer may store the states, or pass them to mr-reduce itself.
        _ if reducer.contains("mr-reduce")
            || reducer.contains("mr-combine")
            || reducer.ends_with("IdentityReducer") =>
        {
            return Ok(());
        }
        _ if combined.combine_to_numbers() || combined.is_join() => return Ok(()),
        _ => format!(
            "mr-combine {combined} writes partial states, which only mr-reduce {combined} can read; \
             use that as the reducer, or leave out the combiner"
        ),
    };
    Err(Error::Usage(problem))
}
