//! A run whose events came in any order: a subscription, a recording of one, or an example with delays.
//!
//! The race, the charts and the explanations work on the sorted events. Beside them, the events go in the order of their
//! arrival through the same driver as `eddyline run`, which gives the rows and corrections that receivers were sent.

mod delayed;
mod marks;
mod recorded;
mod replay;
mod sent;

use eddyline_driver::{Command, Pending, Report};
use eddyline_lab::experiment::Experiment;

pub use self::delayed::{DELAY_FIELD, delay_us, set_delay};
pub use self::marks::{arrivals, corrections, row_note, sorted_mark, tag};
pub use self::recorded::{recording_file, recording_of};
use self::replay::Replay;
pub use self::sent::{Sent, content};
use crate::run::Run;

/// It is a trait so that the small worker, which never makes one, links none of the corrector.
pub trait LiveRun {
    fn sent(&self) -> &Sent;

    /// Whether every arrival so far has been run.
    fn is_done(&self) -> bool;

    /// Runs the next few arrivals.
    fn step(&mut self) -> Result<(), String>;

    /// Runs one more command, after all the arrivals so far.
    fn execute(&mut self, command: &Command<'_>) -> Result<Report, String>;

    fn pending(&self) -> Pending;
}

/// The live run of an experiment, if its data says when each event arrived.
pub fn start(run: &Run, experiment: &Experiment) -> Option<Box<dyn LiveRun>> {
    let replay = match recorded::Lines::of(run, experiment) {
        Some(lines) => Replay::new(run, Box::new(lines), None),
        None => {
            let delays = delayed::Delays::of(run)?;
            Replay::new(run, Box::new(delays), Some(run.setup.span().0))
        }
    };
    Some(Box::new(replay?))
}
