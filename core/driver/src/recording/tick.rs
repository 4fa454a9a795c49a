//! The lines of a live run's recording that are not in one of files.

use eddyline_types::time::Zone;
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

use crate::arrivals::{Arrivals, Outage, RealTime, Retention, Tick};

/// Whether a line is the one after which events are in the order of their arrival.
pub fn begins_live(line: &[u8]) -> bool {
    line.starts_with(b"{\"_history_us\":")
}

/// From here on events are in the order of their arrival.
#[derive(Serialize, Deserialize)]
pub struct HistoryLine {
    #[serde(rename = "_history_us")]
    age_us: i64,
    bytes: u64,
}

impl From<Retention> for HistoryLine {
    fn from(Retention { age_us, bytes }: Retention) -> HistoryLine {
        HistoryLine { age_us, bytes }
    }
}

impl From<HistoryLine> for Retention {
    fn from(HistoryLine { age_us, bytes }: HistoryLine) -> Retention {
        Retention { age_us: age_us.max(0), bytes }
    }
}

/// Ends the events that came together, and says how time had passed before them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TickLine {
    /// The wall clock, or null where time passes only with the events.
    #[serde(rename = "_tick")]
    wall: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    elapsed_us: i64,
    /// Whether no clock passes the newest event, as on a pipe.
    #[serde(skip_serializing_if = "is_default")]
    piped: bool,
    #[serde(skip_serializing_if = "is_default")]
    more: bool,
    /// Each is a source, and whether it may have lost messages.
    #[serde(skip_serializing_if = "is_default")]
    out: Vec<(u32, bool)>,
    /// How many of the events, at their start, are from files or a pipe. The rest are messages.
    #[serde(skip_serializing_if = "is_default")]
    pub read: usize,
    /// Runs of messages: how many, their source, and whether they were stamped on arrival. Those that no run covers
    /// are from source 0, with times of their own.
    #[serde(skip_serializing_if = "is_default")]
    runs: Vec<(usize, u32, bool)>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TickLine {
    pub fn of(Arrivals { events, messages, tick }: &Arrivals<'_>) -> TickLine {
        let runs = messages.chunk_by(|a, b| (a.source, a.event.stamped) == (b.source, b.event.stamped));
        let mut runs: Vec<_> = runs.map(|run| (run.len(), run[0].source, run[0].event.stamped)).collect();
        runs.pop_if(|(_, source, stamped)| (*source, *stamped) == (0, false));
        let line = TickLine { more: tick.has_more, read: events.len(), runs, ..TickLine::default() };
        let Some(RealTime { elapsed_us, wall_us, runs_on, outages }) = &tick.real else { return line };
        let (wall, out) =
            (Value::Time(*wall_us).to_string(), outages.iter().map(|it| (it.source, it.is_lossy)).collect());
        TickLine { wall: Some(wall), elapsed_us: *elapsed_us, piped: !runs_on, out, ..line }
    }

    /// `None` if its time cannot be read.
    pub fn tick(&self) -> Option<Tick> {
        let Some(wall) = &self.wall else { return Some(Tick { real: None, has_more: self.more }) };
        let outages = self.out.iter().map(|&(source, is_lossy)| Outage { source, is_lossy }).collect();
        let (wall_us, elapsed_us) = (Zone::default().parse(wall)?, self.elapsed_us);
        Some(Tick { real: Some(RealTime { elapsed_us, wall_us, runs_on: !self.piped, outages }), has_more: self.more })
    }

    /// For each message, its source and whether it was stamped.
    pub fn origins(&self) -> impl Iterator<Item = (u32, bool)> {
        let runs = self.runs.iter().flat_map(|&(count, source, stamped)| std::iter::repeat_n((source, stamped), count));
        runs.chain(std::iter::repeat((0, false)))
    }
}
