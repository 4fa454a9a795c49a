//! How a run is doing, in a line for a terminal and in a closing summary.

use eddyline_core::Value;
use eddyline_types::time::SECOND;
use eddyline_types::wording::counted;

use super::machine::Progress;
use super::sinks::SinkStatus;
use super::sources::{Intake, Skipped};

/// The counts are those of this process.
pub struct Status {
    pub intake: Intake,
    pub progress: Progress,
    pub held: usize,
    pub sinks: Vec<SinkStatus>,
    pub reloads: u64,
    /// Whether the rules in the file were refused.
    pub is_behind: bool,
    pub held_back: bool,
}

impl Status {
    pub fn line(&self, events_per_second: f64) -> String {
        let sources = self.intake.sources.iter().filter(|source| !source.up).map(|source| &source.name);
        let sinks = self.sinks.iter().filter(|sink| sink.health.down.is_some()).map(|sink| &sink.name);
        let mut parts: Vec<String> = sources.chain(sinks).map(|name| format!("{name} is down")).collect();
        parts.extend(self.is_behind.then(|| "old rules running".into()));
        parts.extend(self.held_back.then(|| "input held back".into()));
        parts.push(format!("{} ({events_per_second:.0}/s)", counted(self.progress.events, "event")));
        parts.push(counted(self.progress.rows, "row"));
        parts.extend(self.message_counts().chain(self.sink_counts()));
        parts.extend(self.progress.clock_us.map(|us| format!("clock {}", Value::Time(us - us.rem_euclid(SECOND)))));
        parts.join(", ")
    }

    pub fn message_counts(&self) -> impl Iterator<Item = String> + use<> {
        let Skipped { rejected, retained, repeats } = self.intake.skipped;
        named([
            (rejected, "rejected"),
            (self.progress.late, "late"),
            (retained, "retained"),
            (repeats, "repeated"),
            (self.intake.spooled, "waiting to be read"),
        ])
    }

    pub fn sink_counts(&self) -> impl Iterator<Item = String> + use<> {
        let sum = |count: fn(&SinkStatus) -> u64| self.sinks.iter().map(count).sum();
        named([
            (sum(|sink| sink.health.sent - sink.health.known), "sent"),
            (sum(|sink| sink.health.known), "there already"),
            (sum(|sink| sink.health.refused), "refused"),
            (sum(|sink| sink.waiting.items), "waiting to be sent"),
        ])
    }
}

fn named<const N: usize>(counts: [(u64, &'static str); N]) -> impl Iterator<Item = String> {
    counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}"))
}
