//! The library's engine for events in any order.

use std::borrow::Cow;

use eddyline_engine::{Engine, Error, Stats};
use eddyline_lang::Rules;
use eddyline_types::{Batch, Output};

use crate::arrivals::{Arrivals, RealTime, Retention, Tick};
use crate::corrector::{Corrector, Rejected, Trouble};

/// Runs [`Rules`] over events that come in any order. It gives rows at once, and corrects them when a late event changes
/// them. Once the corrections are applied, the rows are those that an [`Engine`] gives for the sorted events.
///
/// Rows are numbered from 1 in the order in which they come out, corrections too. A correction names the row that it
/// replaces or withdraws by that number.
///
/// ```
/// # mod eddyline_core { pub use {eddyline_driver::*, eddyline_engine::*, eddyline_lang::*, eddyline_types::*}; }
/// use eddyline_core::{Batch, Correction, Engine, LiveEngine, Rules, Strategy};
///
/// let rules = Rules::compile("SELECT sum(x) AS total FROM r KEEP EVERY 10 SECONDS;")?;
/// let mut live = LiveEngine::new(&Engine::new(&rules, Strategy::Reactive))?;
/// let mut push = |second: i64, x: f64| {
///     let rows = live.push(Batch::new().event(second * 1_000_000).set("x", x)).unwrap().rows();
///     rows.map(|row| (row.get("total"), row.correction())).collect::<Vec<_>>()
/// };
/// assert_eq!(push(1, 5.0), []);
/// assert_eq!(push(12, 1.0), [(5.into(), None)]);
/// assert_eq!(push(3, 2.0), [(7.into(), Some(Correction::Replaces(1)))]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LiveEngine {
    corrector: Corrector,
    /// Of the last [`LiveEngine::push_at`].
    wall_us: Option<i64>,
    rejected: Vec<Rejected>,
    troubles: Vec<Trouble>,
}

impl LiveEngine {
    /// Goes on from an engine, with its rules, tables and state. It keeps a day of history, within 128 MiB.
    pub fn new(engine: &Engine) -> Result<LiveEngine, Error> {
        Corrector::new(engine, Retention::default(), 0).map(LiveEngine::of)
    }

    fn of(corrector: Corrector) -> LiveEngine {
        LiveEngine { corrector, wall_us: None, rejected: Vec::new(), troubles: Vec::new() }
    }

    /// Sets how far back a late event may lie, and how large the history may grow.
    pub fn keep_history(&mut self, age_us: i64, bytes: u64) {
        self.corrector.retain(Retention { age_us: age_us.max(0), bytes });
    }

    /// The rules that are running.
    pub fn rules(&self) -> &Rules {
        self.corrector.rules()
    }

    /// How many rows have come out, which is the number of the last.
    pub fn rows(&self) -> u64 {
        self.corrector.rows()
    }

    /// Takes events, and gives the rows and corrections that they cause. Time passes as far as the newest event.
    pub fn push(&mut self, events: &Batch) -> Result<&Output, Error> {
        self.arrive(events, None)
    }

    /// The same for events that have come at `wall_us`, by the caller's clock. Each key's clock stands at its newest
    /// event and runs on with that one, so no sender's clock moves another's. Call it now and then with no events too:
    /// the rows of a late event wait up to half a second for more of its kind.
    pub fn push_at(&mut self, events: &Batch, wall_us: i64) -> Result<&Output, Error> {
        let last_us = self.wall_us.unwrap_or(wall_us);
        let wall_us = *self.wall_us.insert(wall_us.max(last_us));
        self.arrive(
            events,
            Some(RealTime { elapsed_us: wall_us.saturating_sub(last_us), wall_us, runs_on: true, outages: Vec::new() }),
        )
    }

    fn arrive(&mut self, events: &Batch, real: Option<RealTime>) -> Result<&Output, Error> {
        let tick = Tick { real, has_more: false };
        self.corrector.arrive(&Arrivals { events: Cow::Borrowed(events), messages: Cow::default(), tick })?;
        Ok(self.output())
    }

    /// Runs every key's clock on to a time, and gives the rows that fall due.
    pub fn advance(&mut self, time_us: i64) -> Result<&Output, Error> {
        self.corrector.advance(time_us)?;
        Ok(self.output())
    }

    /// Takes every key to the newest event, and ends the input as [`Engine::finish`] does.
    pub fn finish(&mut self) -> Result<&Output, Error> {
        self.corrector.finish()?;
        Ok(self.output())
    }

    fn output(&mut self) -> &Output {
        let report = self.corrector.report();
        (self.rejected, self.troubles) = (report.rejected, report.troubles);
        self.corrector.output()
    }

    /// The events of the last call that were older than the history, and so were not taken.
    pub fn rejected(&self) -> &[Rejected] {
        &self.rejected
    }

    /// The limits that were passed in the last call. The query has started afresh, for one key where that is enough.
    pub fn troubles(&self) -> &[Trouble] {
        &self.troubles
    }

    /// Puts rows in the place of all that a table holds. Rows that have come out are not corrected for it.
    pub fn replace_table(&mut self, name: &str, rows: &Batch) -> Result<(), Error> {
        Engine::new(self.rules(), eddyline_engine::Strategy::default()).replace_table(name, &Batch::new())?;
        self.corrector.replace_table(name, rows)
    }

    /// What it has done and holds. Rows that are replayed count again.
    pub fn stats(&self) -> Stats {
        self.corrector.stats()
    }

    /// Its whole state, with the history.
    pub fn save(&mut self) -> Result<Vec<u8>, Error> {
        self.corrector.save()
    }

    /// Goes on from [`LiveEngine::save`]. The time in between does not count as silence.
    pub fn restore(saved: &[u8]) -> Result<LiveEngine, Error> {
        Corrector::restore(saved).map(LiveEngine::of)
    }
}

impl std::fmt::Debug for LiveEngine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LiveEngine").field("rows", &self.rows()).finish_non_exhaustive()
    }
}
