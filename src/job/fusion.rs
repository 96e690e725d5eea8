//! Decides which of this toolkit's own stages run in-process instead of as children.
//!
//! A stage does so where its records are exactly those that printing and cutting its lines would give.

use std::sync::Arc;

use super::input::{InputFormat, LineParser, RecordReader, Splitter};
use super::sorting::SORT_MB;
use super::{Job, Role, Side, Step, Steps, Work};
use crate::aggregate::{Aggregation, Reduction};
use crate::child::{FromChild, ToChild};
use crate::map::Mapper;
use crate::record::scan::LineEnd;
use crate::record::text::{KeyCut, Layout};

/// A command of the job that is one of this toolkit's stages.
#[derive(Clone, Debug)]
pub struct OwnStage {
    pub role: Role,
    pub builtin: Builtin,
    /// Where the key ends in its lines.
    pub cut: KeyCut,
    pub line_end: LineEnd,
    /// It reads only standard input, writes only standard output, and has no option that needs lines of text.
    pub is_filter: bool,
}

#[derive(Clone, Debug)]
pub enum Builtin {
    Map(Arc<Mapper>),
    Combine(Aggregation),
    Reduce(Reduction),
}

impl Builtin {
    pub fn aggregation(&self) -> Option<&Aggregation> {
        match self {
            Self::Map(_) => None,
            Self::Combine(aggregation) | Self::Reduce(Reduction { aggregation, .. }) => Some(aggregation),
        }
    }
}

/// Lets the pipes of `own` stages carry what Hadoop's cannot: `-z` records, UTF-16, and a CR within a line.
pub fn widen_pipes(own: &[OwnStage], steps: &mut Steps, input: &mut InputFormat) {
    for stage in own {
        if let Some(Work::Command { input: ToChild::Lines(_, to), output: FromChild::Lines(_, from), .. }) =
            steps.get_mut(stage.role).map(|step| &mut step.work)
        {
            (*to, *from) = (stage.line_end, stage.line_end);
        }
        if let (Role::Mapper, RecordReader::Lines(parser)) = (stage.role, &mut input.reader) {
            if let Builtin::Map(mapper) = &stage.builtin {
                input.decoding = mapper.options().read.decoding;
            }
            if stage.line_end == LineEnd::Nul {
                parser.delimiter.get_or_insert(vec![0]);
            }
            input.keeps_cr = matches!(parser, LineParser { delimiter: None, too_long: usize::MAX, .. })
                && matches!(input.splitter, Splitter::Size { .. })
                && steps.mapper.ignores_keys();
        }
    }
}

impl Job {
    /// Moves in-process those of its own stages that can be.
    pub(super) fn fuse(&mut self) {
        if !self.options.fuse || !self.properties.flag("stream.non.zero.exit.is.failure", true) {
            return;
        }
        let fusable: Vec<_> = self.own_stages.iter().filter(|stage| stage.is_filter && self.can_fuse(stage)).collect();
        for OwnStage { role, builtin, .. } in fusable {
            if let Some(step) = self.steps.get_mut(*role)
                && let Work::Command { program, .. } = &step.work
            {
                step.work = Work::Builtin { command: program.command.clone(), builtin: builtin.clone() };
            }
        }
    }

    fn can_fuse(&self, stage: &OwnStage) -> bool {
        let pipes = |step: &'_ Step| match &step.work {
            Work::Command { input: ToChild::Lines(layout, _), output: FromChild::Lines(cut, end), .. } => {
                Some((layout.clone(), cut.clone())).filter(|_| end.byte() == stage.line_end.byte())
            }
            _ => None,
        };
        let gives_same_keys = |step: &Step| pipes(step).is_some_and(|(_, cut)| cut == stage.cut);
        let Some(step) = self.steps.iter().find(|step| step.role == stage.role) else { return false };
        let Some((layout, output_cut)) = pipes(step) else { return false };
        // A line that is cut at an earlier field and joined by the same separator is the same line.
        let is_rejoined = self.output.layout() == Some(&Layout::Joined(stage.cut.separator.clone()))
            && output_cut.separator == stage.cut.separator;
        if let Builtin::Map(mapper) = &stage.builtin {
            let plain_delimiter = (stage.line_end == LineEnd::Nul).then(|| vec![0]);
            let reads_plain_lines = matches!(self.input.splitter, Splitter::Size { .. })
                && matches!(&self.input.reader, RecordReader::Lines(LineParser { delimiter, too_long: usize::MAX, .. }) if *delimiter == plain_delimiter);
            let gives_same_records = output_cut == stage.cut
                || self.reducers == 0 && is_rejoined && mapper.has_values() && output_cut.fields < stage.cut.fields;
            return reads_plain_lines && layout == Layout::ValueOnly && gives_same_records;
        }
        // Another program's line may have too few fields, and a child would then find a longer key in it.
        let has_whole_keys =
            |step: &Step| stage.cut.fields == 1 || self.own_stages.iter().any(|stage| stage.role == step.role);
        let mut before = self.steps.iter().filter(|step| step.role != Role::Reducer);
        let takes_same_keys = layout == Layout::Joined(stage.cut.separator.clone())
            && before.all(|step| gives_same_keys(step) && has_whole_keys(step));
        let is_total = matches!(&stage.builtin, Builtin::Reduce(reduction) if reduction.aggregation.total);
        let key_fields = if is_total { 1 } else { stage.cut.fields };
        let gives_same_records = output_cut == KeyCut { fields: key_fields, ..stage.cut.clone() }
            || stage.role == Role::Reducer && is_rejoined && output_cut.fields < key_fields;
        takes_same_keys && gives_same_records
    }

    /// The mapper, if it is `mr-map` and reads the job's input.
    pub(super) fn own_mapper(&self) -> Option<&Mapper> {
        self.own_stages.iter().find_map(|stage| match &stage.builtin {
            Builtin::Map(mapper) if stage.is_filter => Some(&**mapper),
            _ => None,
        })
    }

    /// What `mr-combine` or `mr-reduce` computes, if it comes next after a mapper command and cuts lines as the job does.
    pub(super) fn aggregation_of_map_lines(&self) -> Option<&Aggregation> {
        let next = self.steps.iter().nth(1)?;
        let stage = self.own_stages.iter().find(|stage| stage.role == next.role && stage.is_filter)?;
        stage.builtin.aggregation().filter(|_| self.steps.mapper.cut() == Some(&stage.cut))
    }

    /// A mapper's blank line would reach `mr-combine` or `mr-reduce` as a lone separator, which they do not skip.
    pub(super) fn skips_blank_lines(&self) -> bool {
        self.own_stages.iter().any(|stage| stage.role != Role::Mapper)
    }

    /// Whether the user has asked for Hadoop's spills, or will look at them.
    pub(super) fn shows_spills(&self) -> bool {
        self.properties.is_stated(SORT_MB) || self.options.keep_scratch
    }

    /// The mapper, if all map tasks can be done as one pass on all cores, with one table for each
    /// thread and not each split. That is so where nothing could tell the tasks apart.
    pub fn pooled_mapper(&self) -> Option<&Mapper> {
        let Some(Builtin::Map(mapper)) = self.steps.mapper.builtin() else { return None };
        let hides_combining =
            match (self.steps.combiner.as_ref().map(Step::builtin), self.steps.reducer.as_ref()?.builtin()) {
                (None, _) => true,
                (Some(Some(Builtin::Combine(combiner))), Some(Builtin::Reduce(reducer))) => {
                    combiner.bad_data == reducer.aggregation.bad_data
                }
                _ => false,
            };
        // One pass decompresses on one thread, where tasks would each use their own.
        let compressed = self.splits.iter().filter(|split| split.pieces[0].file.content.codec().is_some()).count();
        let all_or_nothing = self.limits.of(Side::Map).failures_percent == 0;
        let is_pooled =
            hides_combining && compressed <= 1 && all_or_nothing && !self.shows_spills() && !self.splits.is_empty();
        is_pooled.then_some(mapper)
    }
}
