//! How far a benchmark has come, and how long it has left.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use eddyline_bench::Progress;
use eddyline_types::wording::printable;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// How often a log, which has no progress bar, gets a line.
pub const LOG_EVERY: Duration = Duration::from_secs(30);

/// A bar on a terminal, and a line now and then in a log. Dropping it clears the bar.
pub struct ProgressDisplay {
    /// What [`Progress::finished`] counts, such as "cells".
    unit: &'static str,
    /// It appears at the first report, so that it stays below the warnings that come before.
    bar: Option<ProgressBar>,
    logged: Instant,
}

impl ProgressDisplay {
    pub fn new(unit: &'static str) -> ProgressDisplay {
        ProgressDisplay { unit, bar: None, logged: Instant::now() }
    }

    pub fn show(&mut self, progress: Progress<'_>) {
        let Progress { steps_done, steps, finished, planned, label } = progress;
        let bar = self.bar.get_or_insert_with(|| progress_bar(steps));
        bar.set_position(steps_done);
        bar.set_message(printable(label).into_owned());
        if !io::stderr().is_terminal() && self.logged.elapsed() > LOG_EVERY {
            note!("{finished} of {planned} {}, {}", self.unit, time_left(bar.elapsed(), steps_done, Some(steps)));
            self.logged = Instant::now();
        }
    }
}

pub fn progress_bar(steps: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{bar:30} {percent:>3}%  {left}  {wide_msg}").expect("the template is sound");
    ProgressBar::new(steps).with_finish(ProgressFinish::AndClear).with_style(style.with_key(
        "left",
        |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = out.write_str(&time_left(state.elapsed(), state.pos(), state.len()));
        },
    ))
}

/// Extrapolates from the mean pace. Steps differ a thousandfold, so the recent pace that indicatif would use swings
/// wildly.
fn time_left(elapsed: Duration, steps: u64, all: Option<u64>) -> String {
    if steps == 0 {
        return "warming up".into();
    }
    let left = elapsed.mul_f64(all.unwrap_or(steps).saturating_sub(steps) as f64 / steps as f64);
    format!("about {} left", HumanDuration(left))
}
