//! Finds the groups of a simple regex several times as fast as a general engine does.
//!
//! Patterns that cut up log lines are runs of a class between bits of text, and seldom need a second try. So this
//! tries the choices in order of preference, a whole run at a step. It gives up after a few steps for each byte,
//! and the general engine then keeps the time linear.

use std::ops::Range;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use crate::os::simd;

/// A longer program could nest too deep.
const MOST_STEPS: usize = 200;
const UNSET: usize = usize::MAX;

#[derive(Clone, Debug)]
pub struct Backtracker {
    steps: Vec<Step>,
    /// The index of each step that is a mark, with its bound.
    marks: Vec<(usize, usize)>,
    /// The first two steps that are no marks.
    first_steps: [Option<Step>; 2],
    /// The start and the end of each group in the last match.
    bounds: Vec<usize>,
    /// How many more bytes may be looked at in this line.
    budget: usize,
}

#[derive(Clone, Debug)]
enum Step {
    Text(Box<[u8]>),
    Run(Box<Run>),
    /// Notes the position as this one of the bounds.
    Mark(usize),
    /// Tries the next step, and then this one.
    Either(usize),
    Jump(usize),
    Start,
    End,
}

#[derive(Clone, Debug)]
struct Run {
    class: [bool; 256],
    /// The bytes outside the class, if there are one or two.
    stops: Option<[u8; 2]>,
    least: usize,
    most: usize,
    greed: Greed,
    /// The byte that the next steps must start with, if that is plain to see.
    next: Option<u8>,
}

/// The search has taken too many steps.
pub struct GaveUp;

impl Backtracker {
    /// For a pattern over bytes. `None` if it repeats anything but a class, or has another anchor than `^` and `$`.
    pub fn new(pattern: &str) -> Option<Self> {
        let hir = ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()?;
        let mut steps = Vec::new();
        compile(&hir, &mut steps)?;
        let mut next = None;
        for step in steps.iter_mut().rev() {
            next = match step {
                Step::Mark(_) => next,
                Step::Text(text) => Some(text[0]),
                Step::Run(run) => {
                    run.next = next;
                    None
                }
                _ => None,
            };
        }
        let bound =
            |(index, step): (usize, &Step)| if let Step::Mark(bound) = *step { Some((index, bound)) } else { None };
        let marks = steps.iter().enumerate().filter_map(bound).collect();
        let mut others = steps.iter().filter(|step| !matches!(step, Step::Mark(_))).cloned();
        let first_steps = [others.next(), others.next()];
        (steps.len() <= MOST_STEPS).then(|| Self { steps, marks, first_steps, bounds: Vec::new(), budget: 0 })
    }

    /// The first match that starts at `from` or later, for a pattern with this many `groups` besides the match.
    /// A line is first searched from 0.
    pub fn find(&mut self, line: &[u8], from: usize, groups: usize) -> Result<Option<Range<usize>>, GaveUp> {
        self.bounds.resize(2 * groups + 2, UNSET);
        self.bounds.fill(UNSET);
        if from == 0 {
            self.budget = 256 + 8 * line.len();
        }
        let mut start = from;
        while let Some(found) = self.next_start(line, start) {
            start = found;
            let Self { steps, marks, bounds, budget, .. } = self;
            let mut attempt = Attempt { steps, marks, line, bounds, budget };
            if let Some(end) = attempt.go_on(0, start)? {
                return Ok(Some(start..end));
            }
            start += 1;
        }
        Ok(None)
    }

    /// The first place from `start` on at which the first steps could fit.
    #[inline(always)]
    fn next_start(&self, line: &[u8], start: usize) -> Option<usize> {
        let rest = line.get(start..)?;
        let skipped = match &self.first_steps {
            [Some(Step::Start), _] if start > 0 => None,
            [Some(Step::Text(text)), Some(Step::Run(run))] if run.least > 0 => {
                let goes_on = |&at: &usize| rest.get(at + text.len()).is_some_and(|&byte| run.class[usize::from(byte)]);
                memchr::memchr_iter(text[0], rest).find(goes_on)
            }
            [Some(Step::Text(text)), _] => memchr::memchr(text[0], rest),
            [Some(Step::Run(run)), _] if run.least > 0 => rest.iter().position(|&byte| run.class[usize::from(byte)]),
            _ => Some(0),
        };
        skipped.map(|skipped| start + skipped)
    }

    /// Where a group of the last match lies.
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        Some(self.bounds[2 * group]..self.bounds[2 * group + 1]).filter(|range| range.start != UNSET)
    }
}

struct Attempt<'a> {
    steps: &'a [Step],
    marks: &'a [(usize, usize)],
    line: &'a [u8],
    bounds: &'a mut [usize],
    budget: &'a mut usize,
}

impl Attempt<'_> {
    /// Where the match ends if the steps from `first` on fit at `at`. Otherwise their marks are unset again.
    fn go_on(&mut self, first: usize, at: usize) -> Result<Option<usize>, GaveUp> {
        let end = self.follow(first, at)?;
        if end.is_none() {
            self.spend(8)?;
            // No step leads backwards, so the marks from here on are this try's own.
            for &(_, bound) in self.marks.iter().rev().take_while(|(step, _)| *step >= first) {
                self.bounds[bound] = UNSET;
            }
        }
        Ok(end)
    }

    fn spend(&mut self, amount: usize) -> Result<(), GaveUp> {
        self.budget.checked_sub(amount).map(|left| *self.budget = left).ok_or(GaveUp)
    }

    fn follow(&mut self, mut index: usize, mut at: usize) -> Result<Option<usize>, GaveUp> {
        let Self { steps, line, .. } = *self;
        while let Some(step) = steps.get(index) {
            index += 1;
            match step {
                Step::Text(text) if starts_with(&line[at..], text) => at += text.len(),
                Step::Mark(bound) => self.bounds[*bound] = at,
                Step::Jump(target) => index = *target,
                Step::Start if at == 0 => {}
                Step::End if at == line.len() => {}
                Step::Text(_) | Step::Start | Step::End => return Ok(None),
                Step::Either(other) => match self.go_on(index, at)? {
                    None => index = *other,
                    end => return Ok(end),
                },
                Step::Run(run) => {
                    let shortest = at + run.least;
                    let length = run.length(&line[at..]);
                    self.spend(length)?;
                    at += length;
                    if at < shortest {
                        return Ok(None);
                    }
                    // Where what follows cannot be part of the run, only the whole run will do.
                    if at > shortest && run.next.is_none_or(|next| run.class[usize::from(next)]) {
                        return self.try_each_end(run, index, shortest..at + 1);
                    }
                }
            }
        }
        Ok(Some(at))
    }

    fn try_each_end(&mut self, run: &Run, index: usize, mut ends: Range<usize>) -> Result<Option<usize>, GaveUp> {
        while let Some(end) = if run.greed == Greed::Most { ends.next_back() } else { ends.next() } {
            if (run.next.is_none() || self.line.get(end) == run.next.as_ref())
                && let Some(found) = self.go_on(index, end)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

/// Most texts have a byte or two, for which a call would take longer.
#[inline(always)]
fn starts_with(bytes: &[u8], text: &[u8]) -> bool {
    bytes.len() >= text.len() && bytes.iter().zip(text).all(|(a, b)| a == b)
}

/// Which length a run tries first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Greed {
    Most,
    Least,
}

impl Run {
    fn step(hir: &Hir, least: usize, most: usize, greed: Greed) -> Option<Step> {
        let mut class = [false; 256];
        let bytes = match hir.kind() {
            HirKind::Class(Class::Bytes(bytes)) => bytes.clone(),
            HirKind::Class(Class::Unicode(characters)) => characters.to_byte_class()?,
            HirKind::Literal(literal) if literal.0.len() == 1 => {
                class[usize::from(literal.0[0])] = true;
                regex_syntax::hir::ClassBytes::empty()
            }
            _ => return None,
        };
        bytes.iter().for_each(|range| class[range.start().into()..=range.end().into()].fill(true));
        let stops = match (0..=255).filter(|&byte| !class[usize::from(byte)]).collect::<Vec<u8>>()[..] {
            [only] => Some([only; 2]),
            [first, second] => Some([first, second]),
            _ => None,
        };
        Some(Step::Run(Box::new(Self { class, stops, least, most, greed, next: None })))
    }

    #[inline(always)]
    fn length(&self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..bytes.len().min(self.most)];
        let stop = match self.stops {
            Some([first, second])
                if first == second
                    && let Some(stop) = simd::find(first, &bytes[..bytes.len().min(16)]) =>
            {
                Some(stop)
            }
            Some([first, second]) => memchr::memchr2(first, second, bytes),
            None => bytes.iter().position(|&byte| !self.class[usize::from(byte)]),
        };
        stop.unwrap_or(bytes.len())
    }
}

fn compile(hir: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match hir.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.push(Step::Text(literal.0.clone())),
        HirKind::Class(_) => steps.push(Run::step(hir, 1, 1, Greed::Most)?),
        HirKind::Look(Look::Start) => steps.push(Step::Start),
        HirKind::Look(Look::End) => steps.push(Step::End),
        HirKind::Look(_) => return None,
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
            let greed = if *greedy { Greed::Most } else { Greed::Least };
            match (Run::step(sub, *min as usize, max.map_or(usize::MAX, |max| max as usize), greed), min, max) {
                (Some(run), ..) => steps.push(run),
                (None, 0, Some(1)) if *greedy => compile_choices(&[Hir::clone(sub), Hir::empty()], steps)?,
                _ => return None,
            }
        }
        HirKind::Capture(capture) => {
            steps.push(Step::Mark(2 * capture.index as usize));
            compile(&capture.sub, steps)?;
            steps.push(Step::Mark(2 * capture.index as usize + 1));
        }
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| compile(part, steps))?,
        HirKind::Alternation(choices) => compile_choices(choices, steps)?,
    }
    Some(())
}

fn compile_choices(choices: &[Hir], steps: &mut Vec<Step>) -> Option<()> {
    let (last, others) = choices.split_last().filter(|_| choices.len() < MOST_STEPS)?;
    let mut jumps = Vec::new();
    for choice in others {
        let either = steps.len();
        steps.push(Step::Either(0));
        compile(choice, steps)?;
        jumps.push(steps.len());
        steps.push(Step::Jump(0));
        steps[either] = Step::Either(steps.len());
    }
    compile(last, steps)?;
    let end = steps.len();
    jumps.into_iter().for_each(|jump| steps[jump] = Step::Jump(end));
    Some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::bytes::RegexBuilder;

    use super::*;

    fn pattern() -> impl Strategy<Value = String> {
        r"a|b| |ab|\^|\$|(a|\.|\\S|\\d|\[\^b\]|\[ab\])([*+?]|\{2\}|\{1,3\})?\??".prop_recursive(3, 12, 4, |inner| {
            (prop::collection::vec(inner, 1..5), 0..5u8).prop_map(|(parts, shape)| match shape {
                0 => format!("({})", parts.join("|")),
                1 => format!("({})?", parts.concat()),
                2 => format!("({})", parts.concat()),
                _ => parts.concat(),
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(1000))]

        #[test]
        fn groups_are_those_of_the_general_engine(pattern in pattern(), lines in prop::collection::vec("[ab 1]{1,12}", 10)) {
            let regex = RegexBuilder::new(&pattern).unicode(false).build().unwrap();
            let Some(mut backtracker) = Backtracker::new(&pattern) else { return Ok(()) };
            for (line, from) in itertools::iproduct!(&lines, 0..2) {
                let Ok(found) = backtracker.find(line.as_bytes(), from, regex.captures_len() - 1) else { continue };
                let groups = found.map(|found| [Some(found)].into_iter().chain((1..regex.captures_len()).map(|group| backtracker.group(group))));
                let expected = regex.captures_at(line.as_bytes(), from);
                let expected = expected.map(|groups| groups.iter().map(|group| Some(group?.range())).collect::<Vec<_>>());
                prop_assert_eq!(groups.map(Iterator::collect), expected, "{}", line);
            }
        }
    }

    #[test]
    fn a_log_line_needs_no_second_try_and_a_hard_pattern_is_given_up() {
        let mut backtracker = Backtracker::new(r#"^(\S+) \S+ \[[^\]]+\] "(GET|POST) (.*?)" (\d+)"#).unwrap();
        assert_eq!(backtracker.find(br#"h - [t z] "POST /a" 200 7"#, 0, 4).ok(), Some(Some(0..23)));
        assert_eq!(backtracker.group(3), Some(16..18));
        assert!(Backtracker::new("(a*)a*a*a*b").unwrap().find(&[b'a'; 9000], 0, 1).is_err());
    }
}
