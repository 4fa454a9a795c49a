//! When a sink tells its receiver again which alerts are firing.
//!
//! Rows that wait may resolve some of those alerts, so they go first. But a queue that never empties must not let the
//! receiver forget the others, so rows put a refresh off by one period at most.

use std::time::{Duration, Instant};

use eddyline_connectors::sink::{SendError, Sink};

pub struct Refresh {
    every: Duration,
    due: Instant,
    /// The pause after the last try, if that failed.
    pause: Duration,
}

impl Refresh {
    /// `None` for a sink that needs none. The first is due at once.
    pub fn of(sink: &dyn Sink) -> Option<Refresh> {
        sink.refresh_every().map(|every| Refresh { every, due: Instant::now(), pause: Duration::ZERO })
    }

    pub fn time_left(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    /// A receiver that has been down may have forgotten everything, so it is told as soon as it has taken the rows.
    pub fn after_backlog(&mut self) {
        self.due = Instant::now();
    }

    /// The sink `is_idle` if no rows wait for it.
    pub fn run_if_due(&mut self, sink: &mut dyn Sink, is_idle: bool) -> Option<Result<(), SendError>> {
        if Instant::now() < self.due + if is_idle { Duration::ZERO } else { self.every } {
            return None;
        }
        let (refreshed, backoff) = (sink.refresh(), sink.backoff());
        self.pause = match &refreshed {
            Ok(()) => Duration::ZERO,
            Err(_) => (self.pause * 2).clamp(*backoff.start(), *backoff.end()),
        };
        let wait = refreshed.as_ref().err().map(|error| self.pause.max(error.retry_after.unwrap_or_default()));
        self.due = Instant::now() + wait.unwrap_or(self.every);
        Some(refreshed)
    }
}
