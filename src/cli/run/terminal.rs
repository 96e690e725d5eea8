//! For a person: progress bars, then the counters and a chart of each reducer's load.

use std::cmp::Reverse;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::{Display, printable};
use crate::error::tell;
use crate::hadoop::Side;
use crate::job::Job;
use crate::job::exec::event::{Event, State, Summary};
use crate::job::report::with_separators;

const STEPS: u64 = 1000;
const CHART_ROWS: usize = 16;
const CHART_WIDTH: u64 = 40;

pub struct Terminal {
    output: String,
    /// The bar of the side that is running.
    bar: Option<(Side, ProgressBar)>,
}

impl Terminal {
    pub fn new(output: String) -> Self {
        Self { output, bar: None }
    }

    fn say(&self, text: &str) {
        match &self.bar {
            Some((_, bar)) => bar.suspend(|| tell(printable(text))),
            None => tell(printable(text)),
        }
    }

    fn bar(&mut self, side: Side) -> &ProgressBar {
        self.bar.take_if(|(shown, _)| *shown != side);
        let new = || {
            let style = ProgressStyle::with_template("{prefix:6} {bar:40} {percent:>3}% {elapsed:>4} {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            (side, ProgressBar::new(STEPS).with_style(style).with_prefix(side.name()))
        };
        &self.bar.get_or_insert_with(new).1
    }
}

impl Display for Terminal {
    fn warn(&mut self, warning: &str) {
        self.say(&format!("mr-run: warning: {warning}"));
    }

    fn event(&mut self, job: &Job, event: Event) {
        match event {
            // The tasks' lines would run into the bar.
            Event::Progress { .. } if job.plan.spec.extras.show_stderr => {}
            Event::Progress { side, done, status } => {
                let bar = self.bar(side);
                bar.set_position((done * STEPS as f64) as u64);
                bar.set_message(printable(&status.unwrap_or_default()));
                // Parts that go to this terminal must not run into the bar.
                if done >= 1.0 {
                    self.bar = None;
                }
            }
            Event::AttemptEnded(attempt) => {
                if let State::Failed(failure) = &attempt.state {
                    let (id, most) = (attempt.id, job.plan.limits.of(attempt.id.side).attempts);
                    let (side, task, number) = (id.side.name(), id.task, id.number + 1);
                    self.say(&format!("mr-run: {side} {task}, attempt {number} of {most}: {}", failure.reason));
                }
            }
            Event::Started => {}
            Event::Warning(warning) => self.warn(warning),
        }
    }

    fn summary(&mut self, job: &Job, summary: &Summary) {
        self.bar = None;
        if summary.outcome.is_err() {
            return;
        }
        let rows = summary.counters.rows(&[]);
        let width = rows.iter().map(|(_, name, _)| name.chars().count()).max().unwrap_or(0);
        for group in rows.chunk_by(|a, b| a.0 == b.0) {
            self.say(group[0].0.trim_end());
            for (_, name, value) in group {
                self.say(&format!("  {name:width$} {:>15}", with_separators(*value)));
            }
        }
        if !summary.partitions.is_empty() {
            self.say(&chart(&summary.partitions));
        }
        let place = if self.output == "-" { "standard output" } else { &self.output };
        self.say(&format!("{} wrote {place} in {:.2} s", job.id, summary.elapsed.as_secs_f64()));
    }
}

/// One bar for each reducer, or for the busiest where there are many.
fn chart(loads: &[u64]) -> String {
    let most = loads.iter().copied().max().unwrap_or(0).max(1);
    let busiest = loads.iter().copied().enumerate().sorted_by_key(|&(_, load)| Reverse(load)).take(CHART_ROWS);
    let mut chart = "Reducer load, in records".to_owned();
    if loads.len() > CHART_ROWS {
        let mean = HumanCount(loads.iter().sum::<u64>() / loads.len() as u64);
        chart += &format!(" (the busiest {CHART_ROWS} of {}; the mean is {mean})", loads.len());
    }
    for (partition, load) in busiest.sorted() {
        let bar = "█".repeat((load * CHART_WIDTH).div_ceil(most) as usize);
        chart += &format!("\n  part-{partition:05} {bar:width$} {}", HumanCount(load), width = CHART_WIDTH as usize);
    }
    chart
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_scales_to_the_busiest_reducer() {
        let bars = |loads: &[u64]| chart(loads).lines().skip(1).map(|line| line.matches('█').count()).collect_vec();
        assert_eq!(bars(&[1000, 0, 500, 1]), [40, 0, 20, 1]);
        assert_eq!(bars(&(0..100).collect_vec()).len(), CHART_ROWS);
    }
}
