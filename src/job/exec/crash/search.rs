//! Runs a command that has crashed on parts of its input, until it is clear which record makes it crash.
//!
//! How much it had read is only a hint: `mawk` reads a block ahead, and some scripts read everything first.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Diagnosis, WatchedChild, reproduce};
use crate::child::{Child, Crash, Exit, Log};
use crate::error::{About, Error, Result};
use crate::hadoop::{Role, Settings};
use crate::job::exec::record_file::RecordFile;
use crate::os::pipe::PATIENCE;
use crate::os::threads;
use crate::record::{Context, Discard, Source, visit};

/// How many records before the last one read are tried by themselves, before the input is tried from its start.
const WINDOWS: [u64; 3] = [32, 2048, 65536];
/// How many records are tried in front of one that does not crash the command by itself.
const RECENT_RECORDS: u64 = 8;

/// How far back the start of a group is looked for at first.
const FIRST_REACH: u64 = 256;
/// How much of a record is shown.
const LONGEST_SHOWN: usize = 1000;

type Numbers = Range<u64>;

/// `input` is what the command was given, and `duration` how long it took to crash.
pub fn diagnose(watched: &WatchedChild, crash: &Crash, input: &RecordFile, duration: Duration) -> Result<Diagnosis> {
    Search {
        watched,
        input,
        symptom: Symptom::of(crash),
        time_for_a_run: Duration::from_secs(3) + 3 * duration,
        deadline: Instant::now() + Duration::from_secs(60) + 4 * duration,
    }
    .diagnose(crash.bytes_read)
}

/// What tells one way of crashing from another. Many scripts crash on too little input, but with another message.
#[derive(PartialEq, Eq)]
struct Symptom {
    exit: Exit,
    /// The last line of standard error, without the words that hold digits, such as line numbers and times.
    message: String,
}

impl Symptom {
    fn of(crash: &Crash) -> Self {
        let words = crash.last_words.lines().last().unwrap_or_default().split_whitespace();
        Self { exit: crash.exit, message: words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect() }
    }
}

/// Where the input may be cut.
#[derive(Clone, Copy)]
enum Unit {
    Record,
    /// A reducer that is given half a group may crash for that reason alone.
    Group,
}

struct Search<'a> {
    watched: &'a WatchedChild<'a>,
    input: &'a RecordFile,
    symptom: Symptom,
    time_for_a_run: Duration,
    deadline: Instant,
}

impl Search<'_> {
    fn diagnose(&self, bytes_read: u64) -> Result<Diagnosis> {
        let role = self.watched.role.name();
        let nobody = |reason: &str| {
            Ok(Diagnosis::without_record(format!("no single record is to blame, since the {role} {reason}")))
        };
        let without_input = |diagnosis| -> Result<_> {
            Ok(Diagnosis { reproduction: Some(reproduce::command(self.watched, self.input, &[])?), ..diagnosis })
        };
        let Some(last_read) = self.last_record_within(bytes_read)? else {
            return nobody("fails before it has read any").and_then(without_input);
        };
        if self.crashes_on(&[])? {
            return nobody("fails in the same way without any input").and_then(without_input);
        }
        let unit = if self.watched.role == Role::Mapper { Unit::Record } else { Unit::Group };
        let found =
            self.first_crashing_unit(last_read, unit).and_then(|unit| unit.map(|it| self.blame(it)).transpose());
        match found {
            Ok(Some(diagnosis)) => Ok(diagnosis),
            Ok(None) => nobody("did not fail in the same way when it was given the same records again"),
            Err(error) => {
                let finding =
                    format!("the {role} fails on this record or on an earlier one; the search ended: {error}");
                self.describe(last_read, finding)
            }
        }
    }

    /// The unit whose addition to the records before it first makes the command crash.
    fn first_crashing_unit(&self, last_read: u64, unit: Unit) -> Result<Option<Numbers>> {
        let end = self.unit_around(last_read, unit)?.end;
        for window in WINDOWS.into_iter().filter(|&window| window < last_read) {
            let start = self.unit_around(last_read - window, unit)?.start;
            if !self.crashes_on_range(start..end)? {
                continue;
            }
            let suspect = self.bisect(start, start..end, unit)?;
            // The lockstep and the window agree, which spares two runs on nearly all of the input.
            if suspect.end == end {
                return Ok(Some(suspect));
            }
            if self.crashes_on_range(0..suspect.end)? {
                return self.bisect(0, 0..suspect.end, unit).map(Some);
            }
            break;
        }
        self.crashes_on_range(0..end)?.then(|| self.bisect(0, 0..end, unit)).transpose()
    }

    /// Narrows `suspects` down to one unit by halves. Every run begins at the record `start`. It must crash if it
    /// goes on to the end of `suspects`, and not if it stops before them.
    fn bisect(&self, start: u64, suspects: Numbers, unit: Unit) -> Result<Numbers> {
        let mut cleared = suspects.start;
        let mut suspect = self.unit_around(suspects.end - 1, unit)?;
        // The last unit is by far the likeliest, so the first run leaves out only that.
        let mut end = suspect.start;
        while cleared < suspect.start {
            if self.crashes_on_range(start..end)? {
                suspect = self.unit_around(end - 1, unit)?;
            } else {
                cleared = end;
            }
            end = self.unit_around(cleared.midpoint(suspect.start), unit)?.end;
        }
        Ok(suspect)
    }

    /// Finds the record within `suspect`, and the least input that makes the command crash on it.
    fn blame(&self, suspect: Numbers) -> Result<Diagnosis> {
        let role = self.watched.role.name();
        let is_group = suspect.end - suspect.start > 1;
        let fails_alone = self.crashes_on_range(suspect.clone())?;
        let start = if fails_alone { suspect.start } else { 0 };
        let record = self.bisect(start, suspect.clone(), Unit::Record)?;

        let is_mapper = self.watched.role == Role::Mapper;
        let with_history =
            format!("no single record is to blame: the {role} fails here, but only after earlier records");
        let from = |first: u64| first..record.end;
        let recent = from(record.start.saturating_sub(RECENT_RECORDS));
        let (finding, input) = if fails_alone && (!is_group || self.crashes_on_range(record.clone())?) {
            (format!("the {role} fails on this record alone"), vec![record.clone()])
        } else if fails_alone {
            (format!("the {role} fails on the records of this key together"), vec![from(start)])
        } else if is_mapper && record.start > 0 && self.crashes_on(&[0..1, record.clone()])? {
            (
                format!("the {role} fails on this record after the first one, such as a header"),
                vec![0..1, record.clone()],
            )
        } else if self.crashes_on_range(recent.clone())? {
            (with_history, vec![recent])
        } else {
            (with_history, vec![from(0)])
        };

        let reproduction = Some(reproduce::command(self.watched, self.input, &input)?);
        Ok(Diagnosis { reproduction, ..self.describe(record.start, finding)? })
    }

    fn describe(&self, number: u64, finding: String) -> Result<Diagnosis> {
        let is_mapper = self.watched.role == Role::Mapper;
        let (key, text) = visit(&self.records_from(number)?, |_, record| {
            ControlFlow::Break((shown(record.key), shown(&self.watched.child.input.spell_without_end(record))))
        })?
        .unwrap_or_default();
        Ok(Diagnosis {
            finding,
            place: is_mapper.then(|| reproduce::place(self.watched.attempt, number).to_string()),
            key: (!is_mapper).then_some(key),
            record: Some(text),
            reproduction: None,
        })
    }

    fn records_from(&self, first: u64) -> Result<impl Source> {
        self.input.read_some(std::slice::from_ref(&(first..u64::MAX)), &self.watched.attempt.context)
    }

    /// The number of the last record that starts within the first `bytes` of the command's input.
    fn last_record_within(&self, bytes: u64) -> Result<Option<u64>> {
        let (mut offset, mut last) = (0, None);
        visit(&self.records_from(0)?, |number, record| {
            if offset >= bytes {
                return ControlFlow::Break(());
            }
            offset += self.watched.child.input.length_of(record) as u64;
            last = Some(number);
            ControlFlow::Continue(())
        })?;
        Ok(last)
    }

    fn unit_around(&self, wanted: u64, unit: Unit) -> Result<Numbers> {
        let (Unit::Group, Some(sorting)) = (unit, &self.watched.attempt.job.plan.sorting) else {
            return Ok(wanted..wanted + 1);
        };
        let grouping = sorting.partitioning.partitioner();
        let mut reach = FIRST_REACH;
        loop {
            let first = wanted.saturating_sub(reach);
            let (mut numbers, mut group) = (0..0, None);
            visit(&self.records_from(first)?, |offset, record| {
                let current = grouping.hash(record.key);
                if group.replace(current) != Some(current) {
                    if first + offset > wanted {
                        return ControlFlow::Break(());
                    }
                    numbers.start = first + offset;
                }
                numbers.end = first + offset + 1;
                ControlFlow::Continue(())
            })?;
            if numbers.start > first || first == 0 {
                return Ok(numbers);
            }
            reach *= 16;
        }
    }

    fn crashes_on_range(&self, numbers: Numbers) -> Result<bool> {
        self.crashes_on(&[numbers])
    }

    /// Runs the command on these records in a fresh folder. Its output and its counters are dropped.
    fn crashes_on(&self, numbers: &[Numbers]) -> Result<bool> {
        let WatchedChild { attempt, child, role, .. } = self.watched;
        if Instant::now() > self.deadline {
            return Err(Error::Failed("it took too long".to_owned()));
        }
        let folder = attempt.new_folder("search")?.never_kept();
        let (log, context) = (Log::new(&attempt.properties.reporter_prefix(), usize::MAX), Context::default());
        let child =
            Child { surroundings: Some(folder.surroundings(*role)), log: &log, context: &context, ..child.clone() };
        let input = self.input.read_some(numbers, &context)?;
        let started = Instant::now();
        let outcome = thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let context = &context;
            // On other input than its own, a command may hang and not crash.
            let stop_if_late = move || {
                while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    if attempt.context.tick().is_err() || started.elapsed() > self.time_for_a_run {
                        context.cancel();
                    }
                }
            };
            threads::spawn(scope, stop_if_late).about("cannot start a thread")?;
            let outcome = child.try_run(&input, &mut Discard, None);
            drop(running);
            outcome
        });
        attempt.context.tick()?;
        match outcome {
            Err(Error::Cancelled) => Ok(false),
            outcome => Ok(outcome?.is_some_and(|crash| Symptom::of(&crash) == self.symptom)),
        }
    }
}

fn shown(bytes: &[u8]) -> String {
    let ellipsis = if bytes.len() > LONGEST_SHOWN { "…" } else { "" };
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_SHOWN)]).into_owned() + ellipsis
}
