//! Finds out whether a job's answer depends on a choice that Hadoop makes for itself.
//!
//! ```text
//! sample -> reference: one split for each file, no combiner, values in input order
//!        -> trials, each of which changes one choice -> compare -> the first fault
//! ```

mod compare;
mod memory;
mod obstacles;
mod parallel;
mod sample;
mod trial;
mod verdict;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compare::Difference;
use compare::{Likeness, Tolerance, compare};
use fastrand::Rng;
use itertools::Itertools;
use sample::{FirstRecord, Sample};
use trial::Lapse;
use trial::{MapTask, Outcome, Passes, Variation};

use super::Job;
use super::input::Splitter;
use crate::error::{Error, Result};
use crate::hadoop::Role;
use crate::record::{Record, Records};

/// The most parts that a trial cuts a file, or the map output, into.
const PARTS: usize = 8;
/// How often a fault must come out the same before it is blamed on anything but chance.
const REPEATS: usize = 3;

/// The trials that need no mapper. Each relies on those before it, so the first that differs names
/// the cause: a reducer that needs the combiner, say, may well depend on the order of values too.
const REPLAYS: [(Choice, Order, Passes); 11] = [
    (Choice::CombineOnce, Order::Input, Passes::Once),
    (Choice::CombineTwice, Order::Input, Passes::Twice),
    (Choice::ReversedValues, Order::Reversed, Passes::None),
    (Choice::ShuffledValues, Order::Shuffled, Passes::None),
    (Choice::ShuffledValues, Order::Shuffled, Passes::None),
    (Choice::CombineParts, Order::Input, Passes::Once),
    (Choice::CombineParts, Order::Reversed, Passes::Once),
    (Choice::CombineParts, Order::Shuffled, Passes::Once),
    (Choice::CombineSomeParts, Order::Input, Passes::Alternate),
    (Choice::CombineSomeParts, Order::Reversed, Passes::Alternate),
    (Choice::CombineSpills, Order::Input, Passes::Spills),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Input,
    Reversed,
    Shuffled,
}

#[derive(Clone, Copy, Debug)]
pub struct CheckOptions {
    pub seed: u64,
    /// About the most bytes of input to use.
    pub sample: usize,
}

/// How a trial differs from the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
    /// In nothing.
    Again,
    CombineOnce,
    CombineTwice,
    CombineParts,
    CombineSomeParts,
    CombineSpills,
    ReversedValues,
    ShuffledValues,
    Splits(usize),
    JoinedFiles,
}

#[derive(Debug)]
enum Cause {
    Chance(Role),
    /// The combiner misbehaved in a way that could be seen.
    Lapse(Lapse),
    /// The mapper takes the first record of every split for a header.
    FirstLine,
    /// Nothing more is known than that the choice matters.
    Choice,
}

#[derive(Debug)]
enum Symptom {
    Output(Difference),
    MapOutput(Difference),
    TrialFailed(String),
    ReferenceFailed(String),
}

#[derive(Debug)]
struct Fault {
    pub cause: Cause,
    pub choice: Choice,
    pub symptom: Symptom,
}

#[derive(Debug, Default)]
pub struct Verdict {
    input_records: usize,
    output_records: usize,
    is_sampled: bool,
    /// The trials that gave the reference's answer.
    passed: Vec<(Choice, Agreement)>,
    fault: Option<Fault>,
    /// Why a cluster would not run the job, whatever its answer.
    obstacles: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Agreement {
    Exact,
    ButForRounding,
}

/// Checks `job`. It is an error if the job fails whatever Hadoop chooses.
pub fn check(job: &Job, options: CheckOptions) -> Result<Verdict> {
    let sample = Sample::read(job, options.sample)?;
    if sample.records() == 0 {
        return Err(Error::Failed("the input has no records, so there is nothing to check the job with".into()));
    }
    let variation = Variation { tasks: sample.unsplit(), mapped: false, passes: Passes::None };
    let reference = variation.run(job)?;
    let output_records = reference.output.as_ref().map_or(0, Records::len);
    let verdict = Verdict {
        input_records: sample.records(),
        output_records,
        is_sampled: sample.is_partial,
        ..Verdict::default()
    };
    let mut check = Check { job, sample, variation, reference, rng: Rng::with_seed(options.seed), verdict };
    check.note_unread_input(check.reference.stopped_reading.clone());
    check.verdict.fault = check.first_fault()?;
    if check.verdict.fault.is_none() {
        let Check { variation, reference, rng, verdict, .. } = &mut check;
        verdict.obstacles.extend(parallel::obstacle(job, &variation.tasks[0], &reference.mapped, rng)?);
    }
    let files = check.variation.tasks.iter().map(|task| &task.split.pieces[0].file);
    check.verdict.obstacles.extend(obstacles::find(&job.plan, files, &check.reference.mapped)?);
    Ok(check.verdict)
}

struct Check<'a> {
    job: &'a Job,
    sample: Sample,
    /// That of the reference.
    variation: Variation,
    reference: Outcome,
    rng: Rng,
    verdict: Verdict,
}

impl Check<'_> {
    fn first_fault(&mut self) -> Result<Option<Fault>> {
        let started = Instant::now();
        let combines = self.job.plan.steps.combiner.is_some();
        if let Err(failure) = &self.reference.output {
            let again = self.variation.run(self.job)?;
            if let Err(symptom) = contrast(&self.reference, &again) {
                return Ok(Some(by_chance(&self.reference, &again, symptom)));
            }
            let with_combiner = Variation { passes: Passes::Once, ..self.variation.clone() };
            if !combines || with_combiner.run(self.job)?.output.is_err() {
                return Err(Error::Failed(format!("the job fails, so it cannot be checked: {failure}")));
            }
            let symptom = Symptom::ReferenceFailed(failure.clone());
            return Ok(Some(Fault { cause: Cause::Choice, choice: Choice::CombineOnce, symptom }));
        }

        for (choice, order, passes) in REPLAYS {
            if (self.job.plan.reducers > 0 && passes == Passes::None || combines)
                && let variation = self.replay(choice, order, passes)
                && let Some(fault) = self.try_out(choice, &variation)?
            {
                return Ok(Some(fault));
            }
        }
        if let Some(fault) = self.try_splits()? {
            return Ok(Some(fault));
        }
        // A program that prints the time of day gives itself away only in another second.
        std::thread::sleep(Duration::from_secs(1).saturating_sub(started.elapsed()));
        self.try_out(Choice::Again, &self.variation.clone())
    }

    /// A variation that hands on the reference's map output, so that the mapper has no say.
    fn replay(&mut self, choice: Choice, order: Order, passes: Passes) -> Variation {
        let mut records = self.reference.mapped.iter().collect_vec();
        match order {
            Order::Input => {}
            Order::Reversed => records.reverse(),
            Order::Shuffled => self.rng.shuffle(&mut records),
        }
        let mut parts = match choice {
            Choice::CombineParts | Choice::CombineSomeParts => deal(&records, &mut self.rng),
            _ => vec![records.into_iter().collect()],
        };
        if order == Order::Reversed {
            parts.reverse();
        }
        let task = |part| MapTask { split: self.variation.tasks[0].split.clone(), records: Arc::new(part) };
        Variation { tasks: parts.into_iter().map(task).collect(), mapped: true, passes }
    }

    fn try_splits(&mut self) -> Result<Option<Fault>> {
        let files = self.variation.tasks.len();
        for parts in [2, (4 * PARTS / files).clamp(3, PARTS)] {
            let seed = self.rng.u64(..);
            let variation = |sample: &Sample, first| {
                let mut rng = Rng::with_seed(seed);
                Variation {
                    tasks: sample.split(|count| cut(count, parts, &mut rng), first),
                    mapped: false,
                    passes: Passes::None,
                }
            };
            let (split, headed) = (
                variation(&self.sample, FirstRecord::InFirstSplit),
                variation(&self.sample, FirstRecord::InEverySplit),
            );
            if split.tasks.len() > files
                && let Some(fault) = self.try_split(&split, &headed)?
            {
                return Ok(Some(fault));
            }
        }
        match self.sample.joined().filter(|_| matches!(self.job.plan.input.splitter, Splitter::Combined(_))) {
            Some(task) => self.try_out(Choice::JoinedFiles, &Variation { tasks: vec![task], ..self.variation.clone() }),
            None => Ok(None),
        }
    }

    /// `headed` has the same splits, each under its file's first record. If that mends the job, its
    /// mapper expects a header in every split.
    fn try_split(&mut self, split: &Variation, headed: &Variation) -> Result<Option<Fault>> {
        let (choice, outcome) = (Choice::Splits(split.tasks.len()), split.run(self.job)?);
        if let Some(mut fault) = self.judge(choice, split, &outcome)? {
            if matches!(fault.cause, Cause::Choice) && contrast(&self.reference, &headed.run(self.job)?).is_ok() {
                fault.cause = Cause::FirstLine;
            }
            return Ok(Some(fault));
        }
        // Lost lines are a fault even where they happen not to change a maximum or a rounded mean.
        let expected = &self.reference.mapped;
        if outcome.mapped.len() < expected.len()
            && let Likeness::Different(difference) = compare(expected, &outcome.mapped, Tolerance::Rounding)
            && compare(expected, &headed.run(self.job)?.mapped, Tolerance::Rounding) == Likeness::Same
        {
            return Ok(Some(Fault { cause: Cause::FirstLine, choice, symptom: Symptom::MapOutput(difference) }));
        }
        Ok(None)
    }

    fn note_unread_input(&mut self, command: Option<String>) {
        if let Some(command) = command.filter(|_| self.verdict.obstacles.is_empty()) {
            self.verdict.obstacles.push(format!(
                "`{command}` ends before it has read all of its input, for which Hadoop fails a task; \
                 let it read to the end, as `sed -n 1,3p` does where `head -3` does not"
            ));
        }
    }

    /// Whether the combiner writes the same when it is given every record twice. It then passes on no sum or count
    /// in which noise could build up, so even a small difference is a fault: most likely a mean of means.
    fn combiner_forgets_counts(&mut self) -> Result<bool> {
        let once = self.replay(Choice::CombineOnce, Order::Input, Passes::Once);
        let records = Arc::new(self.reference.mapped.iter().flat_map(|record| [record; 2]).collect());
        let doubled = Variation { tasks: vec![MapTask { records, ..once.tasks[0].clone() }], ..once.clone() };
        let likeness = compare(&once.run(self.job)?.combined, &doubled.run(self.job)?.combined, Tolerance::Rounding);
        Ok(!matches!(likeness, Likeness::Different(_)))
    }

    fn try_out(&mut self, choice: Choice, variation: &Variation) -> Result<Option<Fault>> {
        self.judge(choice, variation, &variation.run(self.job)?)
    }

    fn judge(&mut self, choice: Choice, variation: &Variation, outcome: &Outcome) -> Result<Option<Fault>> {
        self.note_unread_input(outcome.stopped_reading.clone());
        let mut agreement = contrast(&self.reference, outcome);
        if matches!(agreement, Ok(Agreement::ButForRounding))
            && variation.passes != Passes::None
            && self.combiner_forgets_counts()?
        {
            agreement = contrast_within(&self.reference, outcome, Tolerance::Noise);
        }
        let symptom = match agreement {
            Ok(agreement) => {
                self.verdict.passed.push((choice, agreement));
                return Ok(None);
            }
            Err(symptom) => symptom,
        };
        if choice == Choice::Again {
            return Ok(Some(by_chance(&self.reference, outcome, symptom)));
        }
        for _ in 0..REPEATS {
            for (variation, first) in [(&self.variation, &self.reference), (variation, outcome)] {
                let again = variation.run(self.job)?;
                if let Err(symptom) = contrast(first, &again) {
                    return Ok(Some(by_chance(first, &again, symptom)));
                }
            }
        }
        Ok(Some(Fault { cause: outcome.lapse.clone().map_or(Cause::Choice, Cause::Lapse), choice, symptom }))
    }
}

/// How well two runs agree, or else how they disagree.
fn contrast(expected: &Outcome, found: &Outcome) -> Result<Agreement, Symptom> {
    contrast_within(expected, found, Tolerance::Rounding)
}

fn contrast_within(expected: &Outcome, found: &Outcome, tolerance: Tolerance) -> Result<Agreement, Symptom> {
    match (&expected.output, &found.output) {
        (Ok(expected), Ok(found)) => match compare(expected, found, tolerance) {
            Likeness::Different(difference) => Err(Symptom::Output(difference)),
            Likeness::Same => Ok(Agreement::Exact),
            Likeness::Close => Ok(Agreement::ButForRounding),
        },
        (Ok(_), Err(failure)) => Err(Symptom::TrialFailed(failure.clone())),
        (Err(failure), Ok(_)) => Err(Symptom::ReferenceFailed(failure.clone())),
        (Err(_), Err(_)) => Ok(Agreement::Exact),
    }
}

/// The fault of a variation that came out in two ways. It lies with the first stage whose output differs.
fn by_chance(first: &Outcome, again: &Outcome, symptom: Symptom) -> Fault {
    let role = match () {
        () if !first.mapped.iter().eq(again.mapped.iter()) => Role::Mapper,
        () if !first.combined.iter().eq(again.combined.iter()) => Role::Combiner,
        () => Role::Reducer,
    };
    Fault { cause: Cause::Chance(role), choice: Choice::Again, symptom }
}

/// Cuts `0..count` at random into up to `parts` ranges, none of them empty.
fn cut(count: usize, parts: usize, rng: &mut Rng) -> Vec<Range<usize>> {
    let inner = rng.choose_multiple(1..count, parts - 1).into_iter().sorted();
    [0].into_iter().chain(inner).chain([count]).tuple_windows().map(|(start, end)| start..end).collect()
}

/// Shares `records` out so that even a key with two or three of them is in several parts, and
/// unevenly: with parts of equal size, a mean of means would be right.
fn deal(records: &[Record], rng: &mut Rng) -> Vec<Records> {
    let (mut parts, mut seen) = ([(); PARTS].map(|()| Records::default()), foldhash::HashMap::default());
    for &record in records {
        let part = match *seen.entry(record.key).and_modify(|count| *count += 1).or_insert(0usize) {
            0 => 0,
            1 | 2 => 1,
            _ => 1 + rng.u8(..).leading_zeros() as usize,
        };
        parts[part.min(PARTS - 1)].push(record);
    }
    parts.into_iter().filter(|part| !part.is_empty()).collect()
}
