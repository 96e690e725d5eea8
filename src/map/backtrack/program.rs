//! Turns a simple regex into steps, none of which leads backwards.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use super::run::{Greed, Run, UNBOUNDED, continuations};
use crate::os::simd::ByteSet;

/// The general engine is quicker with more, as in a long list of words.
pub const MOST_STEPS: usize = 200;

/// How many of its first bytes tell whether a match is worth a try.
pub const LEAD: usize = 3;

/// The bytes that each of the first places may hold, if the line has that place.
type Lead = [ByteSet; LEAD];

/// What the classes of a pattern stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// The lines must be UTF-8.
    Characters,
    Bytes,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The last one is [`Step::Done`].
    pub(super) steps: Vec<Step>,
    /// For each group, the step with which it starts and the one that follows it.
    pub(super) groups: Vec<Option<[usize; 2]>>,
    pub(super) lead: Lead,
    /// The length of the shortest match.
    pub(super) shortest: usize,
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub enum Step {
    /// Up to eight bytes, the first one lowest, and a mask of their bits.
    Text {
        word: u64,
        mask: u64,
        length: usize,
    },
    Run(Run),
    /// Tries the next step, and then this one.
    Either(usize),
    Jump(usize),
    Start,
    End,
    WordEdge(Units),
    Done,
}

impl Program {
    /// `None` if the pattern has another anchor than `^`, `$` and `\b`, or repeats more than a class in varying numbers.
    pub fn new(pattern: &str, units: Units) -> Option<Self> {
        let is_utf8 = units == Units::Characters;
        let hir = ParserBuilder::new().unicode(is_utf8).utf8(is_utf8).build().parse(pattern).ok()?;
        let shortest = hir.properties().minimum_len()?;
        let mut program = Self { steps: Vec::new(), groups: Vec::new(), lead: Lead::default(), shortest };
        program.add(&hir)?;
        program.steps.push(Step::Done);
        program.look_ahead(if is_utf8 { continuations().complement() } else { ByteSet::ALL });
        // Bytes cannot tell where a `(?u)` within their pattern has its characters.
        let needs_utf8 = |step: &Step| matches!(step, Step::Run(Run { wide: Some(_), .. }));
        (is_utf8 || !program.steps.iter().any(needs_utf8)).then_some(program)
    }

    fn add(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => self.steps.extend(literal.0.chunks(8).map(Step::text)),
            HirKind::Class(_) => self.steps.push(Step::Run(Run::new(hir, 1, 1, Greed::All)?)),
            HirKind::Look(Look::Start) => self.steps.push(Step::Start),
            HirKind::Look(Look::End) => self.steps.push(Step::End),
            HirKind::Look(Look::WordAscii) => self.steps.push(Step::WordEdge(Units::Bytes)),
            HirKind::Look(Look::WordUnicode) => self.steps.push(Step::WordEdge(Units::Characters)),
            HirKind::Look(_) => return None,
            HirKind::Repetition(repetition) => self.add_repetition(repetition)?,
            HirKind::Capture(capture) => {
                let (group, first) = (capture.index as usize, self.steps.len());
                self.add(&capture.sub)?;
                self.groups.resize(self.groups.len().max(group + 1), None);
                self.groups[group] = Some([first, self.steps.len()]);
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part))?,
            HirKind::Alternation(choices) => self.add_choices(choices)?,
        }
        (self.steps.len() < MOST_STEPS).then_some(())
    }

    fn add_repetition(&mut self, &Repetition { min, max, greedy, ref sub }: &Repetition) -> Option<()> {
        let greed = if greedy { Greed::Most } else { Greed::Least };
        if let Some(run) = Run::new(sub, min as usize, max.map_or(UNBOUNDED, |max| max as usize), greed) {
            self.steps.push(Step::Run(run));
            Some(())
        } else if (min, max, greed) == (0, Some(1), Greed::Most) {
            self.add_choices(&[Hir::clone(sub), Hir::empty()])
        } else if Some(min) == max
            && sub.properties().static_explicit_captures_len() == Some(sub.properties().explicit_captures_len())
        {
            // Each round sets all its groups, so those of the last one count.
            (0..min).try_for_each(|_| self.add(sub))
        } else {
            None
        }
    }

    /// The last choice ends with a jump too, so that even an empty group in it has a step that can be passed over.
    fn add_choices(&mut self, choices: &[Hir]) -> Option<()> {
        let mut jumps = Vec::new();
        for (index, choice) in choices.iter().enumerate() {
            let either = (index + 1 < choices.len()).then_some(self.steps.len());
            self.steps.extend(either.map(Step::Either));
            self.add(choice)?;
            jumps.push(self.steps.len());
            self.steps.push(Step::Jump(0));
            if let Some(either) = either {
                self.steps[either] = Step::Either(self.steps.len());
            }
        }
        let end = self.steps.len();
        jumps.into_iter().for_each(|jump| self.steps[jump] = Step::Jump(end));
        Some(())
    }

    /// Works out what the whole pattern, and what follows each run, can start with. Nothing starts with another byte
    /// than one of `any`.
    fn look_ahead(&mut self, any: ByteSet) {
        let anything = std::array::from_fn(|place| if place == 0 { any } else { ByteSet::ALL });
        let mut leads: Vec<Lead> = vec![anything; self.steps.len()];
        let last = self.steps.len() - 1;
        for (index, step) in self.steps[..last].iter_mut().enumerate().rev() {
            let after = leads[index + 1];
            leads[index] = std::array::from_fn(|place| match *step {
                Step::Text { length, .. } if place >= length => after[place - length],
                Step::Text { word, .. } => ByteSet::from_iter([word.to_le_bytes()[place]]),
                Step::Run(Run { starts, ref wide, least, most, .. }) => {
                    let most = if wide.is_some() { UNBOUNDED } else { most };
                    let later = if wide.is_some() && place > 0 { continuations() } else { ByteSet::default() };
                    let within = if place < most { starts | later } else { ByteSet::default() };
                    (least..=most.min(place)).fold(within, |set, length| set | after[place - length])
                }
                Step::Either(other) => after[place] | leads[other][place],
                Step::Jump(target) => leads[target][place],
                Step::End => ByteSet::default(),
                Step::Start | Step::WordEdge(_) | Step::Done => after[place],
            });
            if let Step::Run(run) = step {
                run.next = after[0];
                let ends_match = index + 1 == last && run.greed == Greed::Most;
                if ends_match || run.least == run.most || !run.starts.overlaps(&run.next) {
                    run.greed = Greed::All;
                }
            }
        }
        self.lead = std::array::from_fn(|place| if place < self.shortest { leads[0][place] } else { anything[place] });
    }
}

impl Step {
    fn text(bytes: &[u8]) -> Self {
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        Self::Text { word, mask: !0 >> (64 - 8 * bytes.len()), length: bytes.len() }
    }
}
