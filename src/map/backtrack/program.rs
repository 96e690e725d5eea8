//! Turns a simple regex into steps, none of which leads backwards.

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Look, Repetition};

use crate::os::simd::ByteSet;

/// The general engine is quicker with more, as in a long list of words.
const MOST_STEPS: usize = 200;

/// Longer than any line, and safe to add to a place in one.
const UNBOUNDED: usize = usize::MAX / 2;

/// How many of its first bytes tell whether a match is worth a try.
pub const LEAD: usize = 3;

/// The bytes that each of the first places may hold, if the line has that place.
type Lead = [ByteSet; LEAD];

#[derive(Clone, Debug)]
pub struct Program {
    /// The last one is [`Step::Done`].
    pub steps: Vec<Step>,
    /// For each group, the step with which it starts and the one that follows it.
    pub groups: Vec<[usize; 2]>,
    pub lead: Lead,
    /// The length of the shortest match.
    pub shortest: usize,
    pub is_anchored: bool,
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
    Done,
}

#[derive(Clone, Debug)]
pub struct Run {
    /// The bytes outside its class.
    pub stops: ByteSet,
    pub least: usize,
    pub most: usize,
    pub greed: Greed,
    /// What the next steps can start with.
    pub next: ByteSet,
}

/// Which length a run tries first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greed {
    Most,
    Least,
    /// The longest, as no other can do.
    All,
}

impl Program {
    /// For a pattern over bytes. `None` if it repeats anything but a class, or has another anchor than `^` and `$`.
    pub fn new(pattern: &str) -> Option<Self> {
        let hir = ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()?;
        let mut program = Self {
            steps: Vec::new(),
            groups: Vec::new(),
            lead: Lead::default(),
            shortest: hir.properties().minimum_len()?,
            is_anchored: false,
        };
        program.add(&hir)?;
        program.steps.push(Step::Done);
        program.is_anchored = matches!(program.steps[0], Step::Start);
        program.look_ahead();
        Some(program)
    }

    fn add(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => self.steps.extend(literal.0.chunks(8).map(Step::text)),
            HirKind::Class(_) => self.steps.push(Step::run(hir, 1, 1, Greed::All)?),
            HirKind::Look(Look::Start) => self.steps.push(Step::Start),
            HirKind::Look(Look::End) => self.steps.push(Step::End),
            HirKind::Look(_) => return None,
            HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
                let greed = if *greedy { Greed::Most } else { Greed::Least };
                match (Step::run(sub, *min as usize, max.map_or(UNBOUNDED, |max| max as usize), greed), min, max) {
                    (Some(run), ..) => self.steps.push(run),
                    (None, 0, Some(1)) if *greedy => self.add_choices(&[Hir::clone(sub), Hir::empty()])?,
                    _ => return None,
                }
            }
            HirKind::Capture(capture) => {
                let (group, first) = (capture.index as usize, self.steps.len());
                self.add(&capture.sub)?;
                // The parser drops a group that is repeated no times, but keeps the numbers of the others.
                self.groups.resize(self.groups.len().max(group + 1), [usize::MAX; 2]);
                self.groups[group] = [first, self.steps.len()];
            }
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.add(part))?,
            HirKind::Alternation(choices) => self.add_choices(choices)?,
        }
        (self.steps.len() <= MOST_STEPS).then_some(())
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

    /// Works out what the whole pattern, and what follows each run, can start with.
    fn look_ahead(&mut self) {
        let mut leads = vec![[ByteSet::ALL; LEAD]; self.steps.len()];
        let last = self.steps.len() - 1;
        for (index, step) in self.steps[..last].iter_mut().enumerate().rev() {
            let after = leads[index + 1];
            leads[index] = std::array::from_fn(|place| match *step {
                Step::Text { length, .. } if place >= length => after[place - length],
                Step::Text { word, .. } => ByteSet::from_iter([word.to_le_bytes()[place]]),
                Step::Run(Run { stops, least, most, .. }) => {
                    let within = if place < most { stops.complement() } else { ByteSet::default() };
                    (least..=most.min(place)).fold(within, |set, length| set | after[place - length])
                }
                Step::Either(other) => after[place] | leads[other][place],
                Step::Jump(target) => leads[target][place],
                Step::End => ByteSet::default(),
                Step::Start | Step::Done => after[place],
            });
            if let Step::Run(run) = step {
                run.next = after[0];
                if !run.stops.complement().overlaps(&run.next)
                    || run.least == run.most
                    || index + 1 == last && run.greed == Greed::Most
                {
                    run.greed = Greed::All;
                }
            }
        }
        self.lead = std::array::from_fn(|place| if place < self.shortest { leads[0][place] } else { ByteSet::ALL });
    }
}

impl Step {
    fn text(bytes: &[u8]) -> Self {
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        Self::Text { word, mask: !0 >> (64 - 8 * bytes.len()), length: bytes.len() }
    }

    fn run(hir: &Hir, least: usize, most: usize, greed: Greed) -> Option<Self> {
        let bytes = match hir.kind() {
            HirKind::Class(Class::Bytes(bytes)) => bytes.clone(),
            HirKind::Class(Class::Unicode(characters)) => characters.to_byte_class()?,
            HirKind::Literal(literal) if let [byte] = *literal.0 => ClassBytes::new([ClassBytesRange::new(byte, byte)]),
            _ => return None,
        };
        let class: ByteSet = bytes.iter().flat_map(|range| range.start()..=range.end()).collect();
        Some(Self::Run(Run { stops: class.complement(), least, most, greed, next: ByteSet::ALL }))
    }
}
