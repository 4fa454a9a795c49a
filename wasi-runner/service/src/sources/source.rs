//! What the loop of a run asks of its source.

use std::time::Duration;

use eddyline_connectors::files::{KnownFiles, Tally};
use eddyline_driver::{Action, FiringAlert, Rejected, Round};
use eddyline_formats::FieldConvention;
use eddyline_types::Batch;
use serde::{Deserialize, Serialize};

use super::records::SourceRecord;
use crate::Driver;
use crate::error::Error;

/// About the most input that one round holds, when each round costs a sync.
pub const ROUND_BYTES: usize = 1 << 20;

pub fn bytes_of(rows: &Batch) -> usize {
    rows.len() * (1 + rows.width()) * 8 + rows.heap_bytes()
}

/// The longest that a source waits, and so how soon a signal or a request for metrics is seen.
pub const PATIENCE: Duration = Duration::from_millis(100);

/// Cuts a source's wait short, from any thread.
pub type Wake = Box<dyn Fn() + Send + Sync>;

pub trait Source {
    /// Its first position is saved, so it may now be known to others.
    fn start(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Waits a moment for input, and gives the next round. It is empty unless it is `wanted`.
    fn next(&mut self, driver: &mut Driver, wanted: bool) -> Result<Turn<'_>, Error>;

    /// Where it has got to: `whole` for a snapshot, and otherwise with only what is new.
    fn position(&mut self, whole: bool) -> Position;

    /// All that it has given is committed.
    fn acknowledge(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Keeps an event that is older than the history. A recording's have been kept by the run that made it.
    fn reject(&mut self, rejected: &Rejected) -> Result<(), Error> {
        log::debug!("an event is left out: {}", rejected.reason);
        Ok(())
    }

    /// Puts an action in the next round that is wanted, and gives it with its time. `alerts` are those that it names.
    /// Files take none.
    fn act(&mut self, _action: Action, _alerts: &[FiringAlert]) -> Option<Action> {
        None
    }

    /// A source that cannot be woken is waited for, which takes [`PATIENCE`] at most.
    fn wake(&self) -> Wake {
        Box::new(|| {})
    }

    fn received(&self) -> Received {
        Received::default()
    }

    /// Takes nothing new. What it has taken can still be had.
    fn stop(&mut self) {}

    /// Gives the counts of the files that were read, unless the run has broken off in the middle of them.
    fn close(&mut self) -> Result<Option<Tally>, Error>;
}

#[derive(Default)]
pub struct Turn<'a> {
    pub round: Round<'a>,
    /// Whether the next round is at hand, so that rows need not be sent on their way yet.
    pub is_busy: bool,
    /// Whether the position is to be committed, even if the round is empty.
    pub has_moved: bool,
    /// Whether it holds more that can never come again.
    pub has_more: bool,
    pub ended: bool,
}

/// How far a source has got. It is part of the format of a state folder.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// Of files, the events and other commands that have been taken. Of brokers, the messages.
    pub consumed: u64,
    /// Of brokers: the newest event's time and when it came, the last messages, and the sources if they have changed.
    pub newest: Option<(i64, i64)>,
    /// The wall clock when the rules were last told of the time that had passed.
    pub ticked_us: Option<i64>,
    pub fingerprints: Vec<u64>,
    pub sources: Option<Vec<SourceRecord>>,
    /// The units and decimal marks that the messages have settled, if they have changed.
    pub conventions: Option<Vec<FieldConvention>>,
    /// Of files beside brokers: the time of the last event that has been taken, and how many have been at that time.
    pub history: Option<(i64, u64)>,
    /// What those files held, if that has changed.
    pub known_files: Option<KnownFiles>,
}

impl Position {
    pub fn has_begun(&self) -> bool {
        self.consumed > 0
    }

    pub fn move_to(&mut self, later: Position) {
        (self.consumed, self.newest, self.history) = (later.consumed, later.newest, later.history);
        self.ticked_us = later.ticked_us;
        self.fingerprints.extend(later.fingerprints);
        self.sources = later.sources.or(self.sources.take());
        self.known_files = later.known_files.or(self.known_files.take());
        self.conventions = later.conventions.or(self.conventions.take());
    }
}

/// What has come from brokers in this process.
#[derive(Default)]
pub struct Received {
    pub sources: Vec<SourceStatus>,
    pub skipped: Skipped,
    /// Events whose own time cannot be true, and that were stamped on arrival.
    pub restamped: u64,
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
    /// How many messages wait at its broker, if that tells.
    pub lag: Option<u64>,
}
