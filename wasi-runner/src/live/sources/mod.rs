//! Where a live run's steps come from: brokers, or input that ends.

mod backlog;
mod brokers;
mod decoder;
mod files;
mod inbox;
mod pace;
mod records;
mod repeats;
mod spool;
mod topic;

use std::time::{Duration, SystemTime};

pub use brokers::{Brokers, Policy};
use eddyline_formats::FieldConvention;
pub use files::Files;
use records::SourceRecord;
use serde::{Deserialize, Serialize};
pub use topic::Topic;

use super::machine::{Machine, Step};
use crate::failure::Failure;
use eddyline_connectors::files::Tally;

/// The longest that a source waits, and so how soon a signal or a request for metrics is seen.
pub const PATIENCE: Duration = Duration::from_millis(100);

pub trait Source {
    /// Its first position is saved, so it may now be known to others.
    fn start(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    /// Waits a moment for input, and says what the machine is to do next. There are no steps unless they are `wanted`.
    fn next(&mut self, machine: &mut Machine, wanted: bool) -> Result<Turn, Failure>;

    /// Where it has got to: `whole` for a snapshot, and otherwise with only what is new.
    fn position(&mut self, whole: bool) -> Position;

    /// All that it has given is committed.
    fn acknowledge(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn intake(&self) -> Intake {
        Intake::default()
    }

    /// Takes nothing new. What it has taken can still be had.
    fn stop(&mut self) {}

    /// If the input had come to its end, says what reading came to.
    fn close(&mut self) -> Result<Option<Tally>, Failure>;
}

#[derive(Default)]
pub struct Turn {
    pub steps: Vec<Step>,
    /// Whether the position is to be committed, even without steps.
    pub has_moved: bool,
    /// Whether it holds more that can never come again.
    pub has_more: bool,
    pub ended: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// Of files, the events and other steps that have been taken. Of brokers, the messages.
    pub consumed: u64,
    /// Of brokers: the newest event's time and when it came, the last messages, and the sources if they have changed.
    pub newest: Option<(i64, i64)>,
    pub fingerprints: Vec<u64>,
    pub sources: Option<Vec<SourceRecord>>,
    /// The units and decimal marks that the messages have settled, if they have changed.
    pub conventions: Option<Vec<FieldConvention>>,
}

impl Position {
    pub fn has_begun(&self) -> bool {
        self.consumed > 0
    }

    pub fn move_to(&mut self, later: Position) {
        (self.consumed, self.newest) = (later.consumed, later.newest);
        self.fingerprints.extend(later.fingerprints);
        self.sources = later.sources.or(self.sources.take());
        self.conventions = later.conventions.or(self.conventions.take());
    }
}

/// What has come from brokers in this process.
#[derive(Default)]
pub struct Intake {
    pub sources: Vec<SourceStatus>,
    pub skipped: Skipped,
    /// Messages that wait on disk.
    pub spooled: u64,
}

/// Messages that gave no event, by the reason.
#[derive(Clone, Copy, Default)]
pub struct Skipped {
    pub rejected: u64,
    pub retained: u64,
    pub repeats: u64,
}

#[derive(Clone, Default)]
pub struct SourceStatus {
    pub name: String,
    pub up: bool,
    pub messages: u64,
    /// How often its broker is known to have lost messages.
    pub losses: u64,
}

pub fn wall_clock_us() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
}
