//! Chooses the quickest way to run each side of a job that gives the records of its commands run as children.

use std::fmt;

use super::{Limits, Plan, Step, Steps, Work};
use crate::aggregate::{Aggregation, Reduction};
use crate::child::{FromChild, ToChild};
use crate::hadoop::settings::SORT_MB;
use crate::hadoop::{Role, Settings, Side};
use crate::job::input::{InputFormat, LineParser, RecordReader, Split, Splitter};
use crate::job::output::OutputFormat;
use crate::job::{Extras, Fusion, LocalOptions};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};
use crate::stage::{BoundStage, Operator};

/// Each strategy that has a task for each split comes with the reason why one pass will not do.
#[derive(Clone, Debug)]
pub enum MapStrategy {
    /// Each task writes a part file.
    MapOnly,
    /// `mr-map` reads all splits in one pass on all cores, with one table for each thread and not for each split.
    OnePass,
    /// Each task combines in-process before it sorts, which leaves little to sort.
    CombineThenSort(Aggregation, &'static str),
    /// Each task sorts, and runs any combiner at each spill, as in Hadoop.
    SortThenCombine(&'static str),
}

#[derive(Clone, Debug)]
pub enum ReduceStrategy {
    None,
    /// `mr-reduce` works on the sorted records themselves, on all cores.
    InProcess(Reduction),
    /// Each partition is merged into one stream for this step.
    Streamed(Step),
    /// Each partition is cut into ranges of whole groups, and each range goes to a copy of this command.
    Parallel(Step),
}

impl MapStrategy {
    pub fn choose(steps: &Steps, splits: &[Split], plan: &Plan, limits: &Limits, options: &LocalOptions) -> Self {
        let Some(reducer) = &steps.reducer else { return Self::MapOnly };
        if plan.properties.is_stated(SORT_MB) || options.keep_scratch {
            return Self::SortThenCombine("the job asks for Hadoop's spills");
        }
        let combining = steps.combiner.as_ref().and_then(aggregation);
        let reducer_combines = combining.zip(aggregation(reducer)).is_some_and(|(a, b)| a.bad_data == b.bad_data);
        let compressed = splits.iter().filter(|split| split.pieces[0].file.content.codec().is_some()).count();
        let reason = if steps.mapper.in_process().is_none() {
            "the mapper is not mr-map within mr-run"
        } else if steps.combiner.is_some() && !reducer_combines {
            "the reducer cannot do the combiner's work"
        } else if compressed > 1 {
            "tasks decompress side by side"
        } else if limits.of(Side::Map).failures_percent > 0 {
            "single tasks may fail"
        } else if plan.spec.extras.cache.is_some() {
            "the output of each is kept"
        } else if plan.spec.extras.total_order {
            "their output is cut into ranges"
        } else if splits.is_empty() {
            "there is no input"
        } else {
            return Self::OnePass;
        };
        match combining {
            Some(aggregation) => Self::CombineThenSort(aggregation.clone(), reason),
            None => Self::SortThenCombine(reason),
        }
    }
}

impl fmt::Display for MapStrategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MapOnly => write!(f, "a task and a part file for each split"),
            Self::OnePass => write!(f, "one pass over all splits, on all cores"),
            Self::CombineThenSort(_, reason) => {
                write!(f, "a task for each split that combines before it sorts, as {reason}")
            }
            Self::SortThenCombine(reason) => write!(f, "a task for each split, as {reason}"),
        }
    }
}

impl ReduceStrategy {
    pub fn choose(steps: &Steps, extras: &Extras) -> Self {
        match &steps.reducer {
            None => Self::None,
            Some(Step { work: Work::InProcess { operator: Operator::Reduce(reduction), .. }, .. }) => {
                Self::InProcess(reduction.clone())
            }
            Some(step) if step.is_child() && extras.parallel_reduce => Self::Parallel(step.clone()),
            Some(step) => Self::Streamed(step.clone()),
        }
    }
}

impl fmt::Display for ReduceStrategy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::InProcess(_) => "mr-reduce works within mr-run, on all cores",
            Self::Streamed(step) if step.is_child() => "one run of the reducer for each partition",
            Self::Streamed(_) => "one pass within mr-run over each partition",
            Self::Parallel(_) => "copies of the reducer in parallel, each on a range of whole groups",
        })
    }
}

fn aggregation(step: &Step) -> Option<&Aggregation> {
    step.in_process()?.aggregation()
}

/// Saves the work of keys that the mapper will not see, and reads for `mr-map` as it would read the files itself.
pub fn read_as_mapper_needs(input: &mut InputFormat, plan: &Plan, steps: &Steps) {
    if steps.mapper.ignores_keys() {
        input.forgo_keys();
    }
    if let (Some(stage), RecordReader::Lines(parser)) = (plan.stages.get(Role::Mapper), &mut input.reader) {
        input.decoding = stage.options.decoding();
        if stage.options.line_end == LineEnd::Nul {
            parser.delimiter.get_or_insert(vec![0]);
        }
        input.keeps_cr = matches!(parser, LineParser { delimiter: None, too_long: usize::MAX, .. })
            && matches!(input.splitter, Splitter::Size { .. })
            && steps.mapper.ignores_keys();
        if plan.stages.read_parquet() && matches!(input.splitter, Splitter::Size { .. }) {
            input.reader = RecordReader::Parquet;
        }
    }
}

/// Moves each of our stages in-process where its records are exactly those that printing and cutting its lines gives.
pub fn move_in_process(
    as_children: Steps,
    plan: &Plan,
    input: &InputFormat,
    output: &OutputFormat,
    fusion: Fusion,
) -> Steps {
    let mut steps = as_children.clone();
    let pipes = Pipes { plan, steps: &as_children, input, output };
    for (role, stage) in plan.stages.iter() {
        let Some(step) = steps.get_mut(role) else { continue };
        let obstacle =
            if fusion == Fusion::AlwaysChildren { Some("was asked for") } else { pipes.obstacle(step, stage) };
        if let Work::Child { program, reason, .. } = &mut step.work {
            *reason = obstacle;
            if obstacle.is_none() {
                step.work = Work::InProcess { command: program.command.clone(), operator: stage.operator.clone() };
            }
        }
    }
    steps
}

/// The job with all its commands as children.
struct Pipes<'a> {
    plan: &'a Plan,
    steps: &'a Steps,
    input: &'a InputFormat,
    output: &'a OutputFormat,
}

impl Pipes<'_> {
    /// Why `stage`, which is `step`, has to stay a child.
    fn obstacle(&self, step: &Step, stage: &BoundStage) -> Option<&'static str> {
        let options = &stage.options;
        let Some((layout, output_cut)) = text_pipes(step, stage) else { return Some("its pipes do not carry lines") };
        if !self.plan.properties.flag("stream.non.zero.exit.is.failure", true) {
            Some("its exit status is ignored")
        } else if !options.files.is_empty() || options.output.is_some() || options.to.is_some() || options.stats {
            Some("it has files or statistics of its own")
        } else if step.role != Role::Mapper && (options.max_record.is_some() || options.encoding.is_some()) {
            Some("it measures or decodes its lines")
        } else if !self.takes_same_records(step, stage, layout) {
            Some("it would not be given the job's records as they are")
        } else if !self.gives_same_records(step, stage, output_cut) {
            Some("the job cuts its lines at another place")
        } else {
            None
        }
    }

    fn takes_same_records(&self, step: &Step, stage: &BoundStage, layout: &Layout) -> bool {
        if step.role == Role::Mapper {
            let plain_delimiter = (stage.options.line_end == LineEnd::Nul).then(|| vec![0]);
            let RecordReader::Lines(parser) = &self.input.reader else { return self.input.reads_parquet() };
            return *layout == Layout::ValueOnly
                && matches!(self.input.splitter, Splitter::Size { .. })
                && parser.too_long == usize::MAX
                && parser.delimiter == plain_delimiter;
        }
        let gives_its_keys = |earlier: &Step| {
            // Another program's line may have too few fields, and a child would then find a longer key in it.
            let has_whole_keys = stage.cut.fields == 1 || self.plan.stages.has(earlier.role);
            has_whole_keys && text_pipes(earlier, stage).is_some_and(|(_, cut)| *cut == stage.cut)
        };
        *layout == Layout::Joined(stage.cut.separator.clone())
            && self.steps.iter().filter(|step| step.role != Role::Reducer).all(gives_its_keys)
    }

    fn gives_same_records(&self, step: &Step, stage: &BoundStage, job_cut: &KeyCut) -> bool {
        let is_total = stage.operator.aggregation().is_some_and(|aggregation| aggregation.total);
        let key_fields = if is_total { 1 } else { stage.cut.fields };
        // A line that is cut at an earlier field and joined again for the part file is the same line.
        let writes_part = self.steps.iter().last().is_some_and(|last| last.role == step.role);
        let is_rejoined = writes_part
            && self.output.layout() == Some(&Layout::Joined(stage.cut.separator.clone()))
            && stage.operator.mapper().is_none_or(|mapper| mapper.has_values());
        job_cut.separator == stage.cut.separator
            && (job_cut.fields == key_fields || job_cut.fields < key_fields && is_rejoined)
    }
}

/// How the lines of `step` are laid out and cut, if both its pipes carry lines that end as those of `stage` do.
fn text_pipes<'a>(step: &'a Step, stage: &BoundStage) -> Option<(&'a Layout, &'a KeyCut)> {
    let Work::Child { input: ToChild::Lines(layout, _), output: FromChild::Lines(cut, end), .. } = &step.work else {
        return None;
    };
    (end.byte() == stage.options.line_end.byte()).then_some((layout, cut))
}
