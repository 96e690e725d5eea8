//! Finds the matches and groups of a simple regex several times as fast as a general engine does.
//!
//! Patterns that cut up log lines are runs of a class between bits of text, and seldom need a second try. So this
//! tries the choices in order of preference, a whole run at a step. It gives up after a few steps for each byte,
//! and the general engine then keeps the time linear.

mod program;
mod run;

use std::hint::cold_path;
use std::ops::Range;

use regex_syntax::is_word_byte;

use self::program::{LEAD, MOST_STEPS, Step};
pub use self::program::{Program, Units};
use self::run::Greed;
use crate::os::simd::Padded;

const PASSED_OVER: usize = usize::MAX;

/// Working space for following programs.
pub struct Backtracker {
    /// Where in the line each step of the last match began.
    places: [usize; MOST_STEPS],
    /// What is left to try, the next one last.
    choices: Vec<Choice>,
    /// How many more bytes may be looked at in vain in this line.
    budget: usize,
}

/// A step with another way, or a run with other `ends`.
struct Choice {
    step: usize,
    ends: Range<usize>,
}

/// The search has taken too many steps, or has met characters that it cannot judge.
pub struct GaveUp;

impl Default for Backtracker {
    fn default() -> Self {
        Self { places: [0; MOST_STEPS], choices: Vec::new(), budget: 0 }
    }
}

impl Backtracker {
    /// The first match that starts at `from` or later. A line is first searched from 0.
    /// Among [characters](Units::Characters), an empty match may be missed, unless it is at the line's start.
    #[inline(always)]
    pub fn find(&mut self, program: &Program, line: Padded, from: usize) -> Result<Option<Range<usize>>, GaveUp> {
        const STRIDE: usize = 32 + 1 - LEAD;
        if from == 0 {
            self.budget = 256 + 8 * line.end();
        }
        let Some(mut last_start) = line.end().checked_sub(program.shortest) else { return Ok(None) };
        if let [Step::Start, ..] = program.steps[..] {
            last_start = 0;
        }
        let mut base = from;
        while base <= last_start {
            let mut starts = !0;
            for (place, set) in program.lead.iter().enumerate() {
                starts &= line.members(set, base) >> place;
            }
            while let Some(start) = starts.lowest_one().map(|offset| base + offset as usize)
                && start <= last_start
            {
                if let Some(end) = self.attempt(&program.steps, line, start)? {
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
    pub fn group(&self, program: &Program, group: usize) -> Option<Range<usize>> {
        let [first, after] = (*program.groups.get(group)?)?;
        Some(self.places[first]..self.places[after]).filter(|range| range.start != PASSED_OVER)
    }

    /// The end of the match that starts `at` this place, if there is one.
    #[inline(always)]
    fn attempt(&mut self, steps: &[Step], line: Padded, mut at: usize) -> Result<Option<usize>, GaveUp> {
        let mut first = 0;
        self.choices.clear();
        loop {
            let start = at;
            let stop = self.follow(steps, line, first, &mut at);
            let next = match steps[stop] {
                Step::Done => return Ok(Some(at)),
                Step::Jump(target) => Some(self.pass_over(stop, target)),
                Step::Either(_) => {
                    self.choices.push(Choice { step: stop, ends: at..at + 1 });
                    Some(stop + 1)
                }
                Step::Run(ref run) => {
                    let ends = run.ends(line, self.places[stop], at)?;
                    at = ends.end;
                    self.choices.push(Choice { step: stop, ends });
                    None
                }
                Step::WordEdge(units) => is_word_edge(line, at, units)?.then_some(stop + 1),
                Step::Text { .. } | Step::Start | Step::End => None,
            };
            self.budget = self.budget.checked_sub(8 + at - start).ok_or(GaveUp)?;
            (first, at) = match next {
                Some(next) => (next, at),
                None if let Some(choice) = self.next_choice(steps, line) => choice,
                None => return Ok(None),
            };
        }
    }

    /// Takes the steps from `first` on while they plainly fit and leave no choice. Returns the one that it has stopped at.
    #[inline(always)]
    fn follow(&mut self, steps: &[Step], line: Padded, first: usize, at: &mut usize) -> usize {
        for (offset, (step, place)) in steps[first..].iter().zip(&mut self.places[first..]).enumerate() {
            *place = *at;
            let fits = if let Step::Text { word, mask, length } = *step {
                let found = u64::from_le_bytes(line.load(*at));
                *at += length;
                found & mask == word && *at <= line.end()
            } else if let Step::Run(run) = step {
                let shortest = *at + run.least;
                *at = run.sure_end(line, *at);
                *at >= shortest && run.greed == Greed::All && !run.may_go_on(line, *at)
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
    fn next_choice(&mut self, steps: &[Step], line: Padded) -> Option<(usize, usize)> {
        loop {
            let &mut Choice { step, ref mut ends } = self.choices.last_mut()?;
            match steps[step] {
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

#[inline(always)]
fn is_word_edge(line: Padded, at: usize, units: Units) -> Result<bool, GaveUp> {
    let sides = [at.wrapping_sub(1), at].map(|place| if place < line.end() { line.load::<1>(place)[0] } else { b' ' });
    if units == Units::Characters && !sides.is_ascii() {
        return Err(GaveUp);
    }
    Ok(is_word_byte(sides[0]) != is_word_byte(sides[1]))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;
    use regex::bytes::RegexBuilder;

    use super::*;
    use crate::os::simd::Vectors;

    type Groups = Vec<Option<Range<usize>>>;

    /// The match and so many `groups`.
    fn find(program: &Program, line: &str, from: usize, groups: usize) -> Result<Option<Groups>, GaveUp> {
        // What follows a line is no part of it.
        let (text, mut spare) = (format!("{line}{}", ["ab 1", "é"][line.len() % 2]), Vec::new());
        let mut backtracker = Backtracker { budget: 1000, ..Backtracker::default() };
        let found = backtracker.find(
            program,
            Padded::new(Vectors::detect(), text.as_bytes(), line.len(), &mut spare).unwrap(),
            from,
        )?;
        Ok(found.map(|found| {
            [Some(found)].into_iter().chain((1..=groups).map(|it| backtracker.group(program, it))).collect()
        }))
    }

    fn pattern() -> impl Strategy<Value = String> {
        let atom = r"a|b| |ab|é|a{9}||\^|\$|\\b|(a|\.|\\S|\\d|\\w|\\s|\[\^b\]|\[ab\])([*+?]|\{[02]\}|\{1,3\})?\??";
        atom.prop_recursive(3, 12, 4, |inner| {
            (prop::collection::vec(inner, 1..5), 0..7u8).prop_map(|(parts, shape)| match shape {
                0 => format!("({})", parts.join("|")),
                1 => format!("({})?", parts.concat()),
                2 => format!("({})", parts.concat()),
                3 => format!("({}){{2}}", parts.concat()),
                _ => parts.concat(),
            })
        })
    }

    const LINE: &str = "[ab 1]{1,12}|[ab 1é×я٣\u{a0}€]{1,9}|[ab 1]{0,4}(a{25,40}|я{15,35})[ab 1]{0,9}";

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(1500))]

        #[test]
        fn groups_are_those_of_the_general_engine(pattern in pattern(), lines in prop::collection::vec(LINE, 10), is_utf8: bool) {
            let Some(program) = Program::new(&pattern, if is_utf8 { Units::Characters } else { Units::Bytes }) else { return Ok(()) };
            let regex = RegexBuilder::new(&pattern).unicode(is_utf8).build().unwrap();
            for (line, from) in itertools::iproduct!(&lines, 0..2) {
                let Ok(found) = find(&program, line, from, regex.captures_len() - 1) else { continue };
                let expected = regex.captures_at(line.as_bytes(), from);
                let expected = expected.map(|groups| groups.iter().map(|group| Some(group?.range())).collect_vec());
                let is_missed = |groups: &Groups| groups[0].as_ref().is_some_and(|it| is_utf8 && it.is_empty() && it.end > 0);
                prop_assert!(found == expected || expected.as_ref().is_some_and(is_missed), "{line}: {found:?}, not {expected:?}");
            }
        }
    }

    #[test]
    fn a_log_line_needs_no_second_try() {
        let program = Program::new(r#"^(\S+) \S+ \[[^\]]+\] "(GET|POST) (.*?)" (\d+)"#, Units::Bytes).unwrap();
        let groups = find(&program, r#"h - [t z] "POST /a" 200 7"#, 0, 4).ok().flatten().unwrap();
        assert_eq!([&groups[0], &groups[3]], [&Some(0..23), &Some(16..18)]);
    }

    #[test]
    fn log_lines_are_followed_in_any_script_and_a_hard_pattern_is_given_up() {
        let pattern = r#"^(?:\d+\.){3}\d+ (\w+) \[[^\]]+\] "\b(GET|POST) (.*?)" (\d{3})"#;
        for (units, user) in [(Units::Bytes, "user"), (Units::Characters, "éя")] {
            let line = format!(r#"10.0.0.17 {user} [t +0100] "POST /вв" 200 7"#);
            let found = find(&Program::new(pattern, units).unwrap(), &line, 0, 3).ok().flatten();
            let texts = found.into_iter().flatten().flatten().map(|range| &line[range]).collect_vec();
            assert_eq!(texts, [line.trim_end_matches(" 7"), user, "POST", "/вв"]);
        }
        assert!(find(&Program::new("(a*)a*a*a*b", Units::Bytes).unwrap(), &"a".repeat(9000), 0, 1).is_err());
    }
}
