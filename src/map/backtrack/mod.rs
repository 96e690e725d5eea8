//! Finds the groups of a simple regex several times as fast as a general engine does.
//!
//! Patterns that cut up log lines are runs of a class between bits of text, and seldom need a second try. So this
//! tries the choices in order of preference, a whole run at a step. It gives up after a few steps for each byte,
//! and the general engine then keeps the time linear.

mod program;

use std::hint::cold_path;
use std::ops::Range;

use self::program::{Greed, LEAD, Program, Run, Step};
use crate::os::simd::Padded;

const PASSED_OVER: usize = usize::MAX;

#[derive(Clone, Debug)]
pub struct Backtracker {
    program: Program,
    /// Where in the line each step of the last match began.
    places: Vec<usize>,
    /// What is left to try, the next one last.
    choices: Vec<Choice>,
    /// How many more bytes may be looked at in this line.
    budget: usize,
}

/// A step with another way, or a run with other `ends`.
#[derive(Clone, Debug)]
struct Choice {
    step: usize,
    ends: Range<usize>,
}

/// The search has taken too many steps.
pub struct GaveUp;

impl Backtracker {
    pub fn new(pattern: &str) -> Option<Self> {
        let program = Program::new(pattern)?;
        Some(Self { places: vec![0; program.steps.len()], program, choices: Vec::new(), budget: 0 })
    }

    /// The first match that starts at `from` or later. A line is first searched from 0.
    #[inline(always)]
    pub fn find(&mut self, line: Padded, from: usize) -> Result<Option<Range<usize>>, GaveUp> {
        const STRIDE: usize = 32 + 1 - LEAD;
        if from == 0 {
            self.budget = 256 + 8 * line.end();
        }
        let Some(mut last_start) = line.end().checked_sub(self.program.shortest) else { return Ok(None) };
        if self.program.is_anchored {
            last_start = 0;
        }
        let mut base = from;
        while base <= last_start {
            let mut starts = !0;
            for (place, set) in self.program.lead.iter().enumerate() {
                starts &= line.members(set, base) >> place;
            }
            while let Some(start) = starts.lowest_one().map(|offset| base + offset as usize)
                && start <= last_start
            {
                if let Some(end) = self.attempt(line, start)? {
                    return Ok(Some(start..end));
                }
                starts &= starts - 1;
            }
            base += STRIDE;
        }
        Ok(None)
    }

    /// Where a group of the last match lies.
    #[inline(always)]
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        let [first, after] = *self.program.groups.get(group)?;
        Some(*self.places.get(first)?..self.places[after]).filter(|range| range.start != PASSED_OVER)
    }

    /// The end of the match that starts `at` this place, if there is one.
    #[inline(always)]
    fn attempt(&mut self, line: Padded, mut at: usize) -> Result<Option<usize>, GaveUp> {
        let mut first = 0;
        self.choices.clear();
        loop {
            let start = at;
            let stop = self.follow(line, first, &mut at);
            if let Step::Done = self.program.steps[stop] {
                return Ok(Some(at));
            }
            self.budget = self.budget.checked_sub(8 + at - start).ok_or(GaveUp)?;
            first = match self.program.steps[stop] {
                Step::Jump(target) => self.pass_over(stop, target),
                Step::Either(_) => {
                    self.choices.push(Choice { step: stop, ends: at..at + 1 });
                    stop + 1
                }
                ref step => {
                    if let Step::Run(run) = step {
                        self.choices.push(Choice { step: stop, ends: self.places[stop] + run.least..at + 1 });
                    }
                    let Some(choice) = self.next_choice(line) else { return Ok(None) };
                    at = choice.1;
                    choice.0
                }
            };
        }
    }

    /// Takes the steps from `first` on while they fit and leave no choice. Returns the one that it has stopped at.
    #[inline(always)]
    fn follow(&mut self, line: Padded, first: usize, at: &mut usize) -> usize {
        for (offset, (step, place)) in self.program.steps[first..].iter().zip(&mut self.places[first..]).enumerate() {
            *place = *at;
            let fits = if let Step::Text { word, mask, length } = *step {
                let found = u64::from_le_bytes(line.load(*at));
                *at += length;
                found & mask == word && *at <= line.end()
            } else if let Step::Run(run) = step {
                let shortest = *at + run.least;
                *at = line.first_of(&run.stops, *at..line.end().min(*at + run.most));
                *at >= shortest && run.greed == Greed::All
            } else {
                cold_path();
                matches!(step, Step::Start if *at == 0) || matches!(step, Step::End if *at == line.end())
            };
            if !fits {
                return first + offset;
            }
        }
        unreachable!("the last step stops every match")
    }

    /// The step and the place at which to try again.
    #[inline(always)]
    fn next_choice(&mut self, line: Padded) -> Option<(usize, usize)> {
        loop {
            let &mut Choice { step, ref mut ends } = self.choices.last_mut()?;
            match self.program.steps[step] {
                Step::Run(ref run) if let Some(end) = run.next_end(line, ends) => return Some((step + 1, end)),
                Step::Either(other) if let Some(end) = ends.next() => return Some((self.pass_over(step, other), end)),
                _ => _ = self.choices.pop(),
            }
        }
    }

    /// Leaves out the steps between these two, and returns the second.
    fn pass_over(&mut self, step: usize, target: usize) -> usize {
        self.places[step + 1..target].fill(PASSED_OVER);
        target
    }
}

impl Run {
    /// Takes the next of the `ends` at which the following steps could fit.
    #[inline(always)]
    fn next_end(&self, line: Padded, ends: &mut Range<usize>) -> Option<usize> {
        if Range::is_empty(ends) {
            return None;
        }
        // The end of the line has no byte to tell by, and so is always tried.
        if self.greed == Greed::Least {
            ends.start = line.first_of(&self.next, ends.start..ends.end.min(line.end()));
            return ends.next();
        }
        if ends.end <= line.end() {
            ends.end = line.last_of(&self.next, ends.clone())? + 1;
        }
        ends.next_back()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::bytes::RegexBuilder;

    use super::*;
    use crate::os::simd::Vectors;

    fn find(backtracker: &mut Backtracker, line: &[u8], from: usize) -> Result<Option<Range<usize>>, GaveUp> {
        // What follows a line is no part of it.
        let text = [line, b"ab 1"].concat();
        backtracker.find(Padded::new(Vectors::detect(), &text, line.len(), &mut Vec::new()), from)
    }

    fn pattern() -> impl Strategy<Value = String> {
        r"a|b| |ab|a{9}||\^|\$|(a|\.|\\S|\\d|\[\^b\]|\[ab\])([*+?]|\{[02]\}|\{1,3\})?\??".prop_recursive(
            3,
            12,
            4,
            |inner| {
                (prop::collection::vec(inner, 1..5), 0..5u8).prop_map(|(parts, shape)| match shape {
                    0 => format!("({})", parts.join("|")),
                    1 => format!("({})?", parts.concat()),
                    2 => format!("({})", parts.concat()),
                    _ => parts.concat(),
                })
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(1000))]

        #[test]
        fn groups_are_those_of_the_general_engine(pattern in pattern(), lines in prop::collection::vec("[ab 1]{1,12}|[ab 1]{0,4}(a{25,40}|1{25,70})[ab 1]{0,9}", 10)) {
            let regex = RegexBuilder::new(&pattern).unicode(false).build().unwrap();
            let Some(mut backtracker) = Backtracker::new(&pattern) else { return Ok(()) };
            for (line, from) in itertools::iproduct!(&lines, 0..2) {
                let Ok(found) = find(&mut backtracker, line.as_bytes(), from) else { continue };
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
        assert_eq!(find(&mut backtracker, br#"h - [t z] "POST /a" 200 7"#, 0).ok(), Some(Some(0..23)));
        assert_eq!(backtracker.group(3), Some(16..18));
        assert!(find(&mut Backtracker::new("(a*)a*a*a*b").unwrap(), &[b'a'; 9000], 0).is_err());
    }
}
