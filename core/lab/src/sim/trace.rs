//! The inputs of one run, replayed to count and to time each strategy on the same events.
//!
//! Counting and timing are separate replays, so that nothing but the engine runs between two readings of the clock.

use std::borrow::Cow;

use eddyline_engine::{Engine, Strategy};
use eddyline_types::{Batch, Output, time};
use serde::{Deserialize, Serialize};

use super::{Clock, Player, Setup};
use crate::experiment::{Digest, Digester, Error, Experiment};

/// The rows that iterative may touch in one replay before it is stopped.
pub const DEFAULT_BUDGET: u64 = 1_000_000_000;

/// The shortest length of a sample, so that the clock's resolution does not matter.
pub const MIN_SAMPLE_NS: u64 = 20_000_000;

/// Events in each batch of a timed replay.
const BATCH: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Trace {
    pub(super) setup: Setup,
    /// All but the last are full.
    batches: Vec<Batch>,
    events: u64,
    digest: Digest,
}

/// What one strategy does with a trace. All of it is counted, so it is the same on every run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub strategy: Strategy,
    /// Inputs consumed: all of the trace, unless `stopped`.
    pub events: u64,
    /// Complex events.
    pub produced: u64,
    /// Whether the budget ran out, after event number `events`.
    pub stopped: bool,
    pub digest: Digest,
    /// The digest of the recorded run, up to the same event.
    pub reference: Digest,
    /// The digest of the whole recorded run, which every runtime must share.
    pub recorded: Digest,
    /// The virtual time that these events cover.
    pub simulated_s: f64,
    /// The input that causes the last complex event, or one more than `events` if the end of input does.
    pub last_complex: Option<u64>,
    pub rows_touched: u64,
    /// Rows held, averaged over the events: the n of the cost model.
    pub history: f64,
    /// The most rows held at any point of `curve`.
    pub peak_rows: u64,
    pub peak_bytes: u64,
    /// Samples of the run. Each comes about a sixteenth more events in than the one before, and the last is at the end.
    pub curve: Vec<Work>,
}

/// The work done and the state held after some events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub events: u64,
    /// Since the first event.
    pub rows_touched: u64,
    pub rows_held: u64,
    pub bytes_held: u64,
}

/// One timed sample: the mean of as many replays as it took to fill it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub replays: u32,
    /// Engine time for one replay.
    pub replay_ns: f64,
    /// Engine time from the first input to the last complex event.
    pub turnaround_ns: Option<f64>,
}

/// One strategy's counts together with its timing, from which rates follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimedProfile {
    pub profile: Profile,
    pub trial: Trial,
}

impl Profile {
    /// Whether the replay gave the rows of the recording.
    pub fn agrees(&self) -> bool {
        self.digest == self.reference
    }
}

impl Trial {
    /// The rate of something that happens `count` times in a replay.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 * 1e9 / self.replay_ns.max(1.0)
    }
}

impl TimedProfile {
    /// Inputs per second of engine time.
    pub fn events_per_second(&self) -> f64 {
        self.trial.per_second(self.profile.events)
    }

    /// Inputs and complex events per second of engine time.
    pub fn throughput(&self) -> f64 {
        self.trial.per_second(self.profile.events + self.profile.produced)
    }
}

impl Trace {
    pub fn record(experiment: &Experiment) -> Result<Trace, Error> {
        Trace::of(&Setup::new(experiment)?)
    }

    /// Runs the closed loop once, untimed.
    pub fn of(setup: &Setup) -> Result<Trace, Error> {
        if !setup.changes().is_empty() {
            return Err(Error::invalid("a recording in which rules or tables changed cannot be timed"));
        }
        let (mut player, mut batches) = (Player::start(setup, Strategy::Reactive)?, Vec::new());
        while !player.status().done {
            batches.push(player.step(BATCH as usize)?.events);
        }
        let status = player.status();
        Ok(Trace { setup: setup.clone(), batches, events: status.consumed, digest: status.digest })
    }

    pub fn rules(&self) -> &eddyline_lang::Rules {
        self.setup.rules()
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    /// The digest of the recorded run.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Replays once, untimed, which is also the warm-up. Iterative stops soon after it has touched `budget` rows.
    pub fn profile(&self, strategy: Strategy, budget: u64) -> Result<Profile, Error> {
        const MOST_BETWEEN_CHECKS: u64 = 256;
        let budget = if strategy == Strategy::Iterative { budget } else { u64::MAX };
        let mut engine = self.setup.engine(strategy)?;
        let (mut digester, mut produced, mut last_complex) = (Digester::default(), 0, None);
        let mut count = |output: &Output, reached: u64| {
            digester.add(output);
            for row in self.setup.monitor.complex(output) {
                (produced, last_complex) = (produced + 1, Some(row.cause().unwrap_or(reached)));
            }
        };
        let (mut events, mut stopped, mut curve) = (0, false, Vec::<Work>::new());
        while events < self.events && !stopped {
            let last_point = curve.last().map_or(0, |work| work.events);
            let next_point = (last_point + (last_point / 16).max(1)).min(self.events);
            let piece = self.piece(events, next_point.min(events + MOST_BETWEEN_CHECKS));
            events += piece.len() as u64;
            count(engine.push(&piece)?, events);
            stopped = engine.rows_touched() > budget && events < self.events;
            if events == next_point || stopped {
                let (rows_held, bytes_held) = engine.held();
                curve.push(Work { events, rows_touched: engine.rows_touched(), rows_held, bytes_held });
            }
        }
        if !stopped {
            self.end(&mut engine, |output| count(output, events + 1))?;
        }
        let (start_us, end_us) = self.setup.span();
        let reached_us = engine.clock().filter(|_| stopped).unwrap_or(end_us);
        Ok(Profile {
            strategy,
            events,
            produced,
            stopped,
            digest: digester.digest(),
            reference: if stopped { self.digest_up_to(events)? } else { self.digest },
            recorded: self.digest,
            simulated_s: time::seconds(reached_us - start_us),
            last_complex,
            rows_touched: engine.rows_touched(),
            history: mean_rows_held(&curve),
            peak_rows: curve.iter().map(|work| work.rows_held).max().unwrap_or(0),
            peak_bytes: curve.iter().map(|work| work.bytes_held).max().unwrap_or(0),
            curve,
        })
    }

    /// Replays what `profile` covers into fresh engines, at least once and until `min_sample_ns` have been measured.
    pub fn time(&self, profile: &Profile, min_sample_ns: u64, clock: Clock<'_>) -> Result<Trial, Error> {
        /// Ends the sample of a trace so short, or a clock so coarse, that no time is ever seen to pass.
        const MOST_REPLAYS: u32 = 100_000;
        let events = profile.events.min(self.events);
        let last_complex_event = profile.last_complex.unwrap_or(0).min(events);
        let (before, after) = (self.pieces(0, last_complex_event), self.pieces(last_complex_event, events));
        let (mut replays, mut total_ns, mut turnaround_ns) = (0, 0, 0);
        while replays == 0 || (total_ns < min_sample_ns && replays < MOST_REPLAYS) {
            let mut engine = self.setup.engine(profile.strategy)?;
            let started = clock();
            before.iter().try_for_each(|batch| engine.push(batch).map(drop))?;
            let at_last_complex = clock();
            after.iter().try_for_each(|batch| engine.push(batch).map(drop))?;
            if !profile.stopped {
                self.end(&mut engine, |_| {})?;
            }
            let ended = clock();
            replays += 1;
            total_ns += ended.saturating_sub(started);
            turnaround_ns +=
                if profile.last_complex > Some(events) { ended } else { at_last_complex }.saturating_sub(started);
        }
        let mean = |ns: u64| ns as f64 / f64::from(replays);
        Ok(Trial {
            replays,
            replay_ns: mean(total_ns),
            turnaround_ns: profile.last_complex.map(|_| mean(turnaround_ns)),
        })
    }

    fn digest_up_to(&self, events: u64) -> Result<Digest, Error> {
        let (mut engine, mut digester) = (self.setup.engine(Strategy::Reactive)?, Digester::default());
        for batch in self.pieces(0, events) {
            digester.add(engine.push(&batch)?);
        }
        Ok(digester.digest())
    }

    /// Runs the clock out and ends the input, as the recording did.
    fn end(&self, engine: &mut Engine, mut take: impl FnMut(&Output)) -> Result<(), Error> {
        if engine.clock().is_some_and(|clock_us| clock_us < self.setup.end_us) {
            take(engine.advance(self.setup.end_us)?);
        }
        if !self.setup.open {
            take(engine.finish()?);
        }
        Ok(())
    }

    /// The events from `from`, up to `to` or the end of their batch.
    pub(super) fn piece(&self, from: u64, to: u64) -> Cow<'_, Batch> {
        let (batch, first) = (&self.batches[(from / BATCH) as usize], (from % BATCH) as usize);
        let end = batch.len().min(first + (to - from).min(BATCH) as usize);
        if end - first == batch.len() { Cow::Borrowed(batch) } else { Cow::Owned(batch.slice(first..end)) }
    }

    fn pieces(&self, mut from: u64, to: u64) -> Vec<Cow<'_, Batch>> {
        let next = || (from < to).then(|| self.piece(from, to)).inspect(|piece| from += piece.len() as u64);
        std::iter::from_fn(next).collect()
    }
}

/// The mean, over all events, of the rows held just after each. It interpolates linearly between the curve's points.
fn mean_rows_held(curve: &[Work]) -> f64 {
    let (mut last, mut sum) = (Work::default(), 0.0);
    for &work in curve {
        let (events, from, to) = ((work.events - last.events) as f64, last.rows_held as f64, work.rows_held as f64);
        sum += events * from + (to - from) * (events + 1.0) / 2.0;
        last = work;
    }
    sum / last.events.max(1) as f64
}
