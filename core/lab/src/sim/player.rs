//! Runs an experiment a step at a time. The rows do not depend on where the steps end.

use std::mem;
use std::ops::Range;

use eddyline_engine::{Engine, Strategy};
use eddyline_lang::Rules;
use eddyline_types::{Batch, Output, Text, Value};
use serde::{Deserialize, Serialize};

use super::charts::{self, Point};
use super::event_source::EventSource;
use super::{Setup, Ticket};
use crate::experiment::{Digest, Digester, Error, Experiment};

/// What happened in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    /// The [changes](Setup::changes) that were made, all before the inputs.
    pub changes: Range<usize>,
    /// The inputs.
    pub events: Batch,
    /// The rows, in order, those of charted streams included.
    pub outputs: Vec<Output>,
    pub tickets: Vec<Ticket>,
    /// Empty unless the player is [`Player::with_charts`].
    pub points: Vec<Point>,
    pub status: Status,
}

impl StepResult {
    /// Each input as a line of a log that `rules` could read back: `_stream`, `_time`, then every field, null or not.
    pub fn event_records<'a>(&'a self, rules: &'a Rules) -> impl Iterator<Item = Vec<(Text, Value)>> + 'a {
        let Batch { times, names, columns, .. } = &self.events;
        let only_input = rules.inputs().first().map(|input| input.name.as_str());
        times.iter().enumerate().map(move |(row, &time_us)| {
            let stream = Some(self.events.stream(row)).filter(|stream| !stream.is_empty()).or(only_input);
            let head = [("_stream".into(), stream.into()), ("_time".into(), Value::Time(time_us))];
            let cells = columns.iter().map(|column| if row < column.len() { column.get(row) } else { Value::Null });
            head.into_iter().chain(names.iter().cloned().zip(cells)).collect()
        })
    }
}

/// The run so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub time_us: i64,
    /// Input events.
    pub consumed: u64,
    /// Complex events.
    pub produced: u64,
    pub rows_touched: u64,
    pub digest: Digest,
    pub done: bool,
}

/// A call to an engine. It is a closure and not a `Command`, so that the page's first download links no code for reloads.
type Call<'a> = &'a dyn Fn(&mut Engine) -> Result<&Output, eddyline_engine::Error>;

pub struct Player {
    setup: Setup,
    source: EventSource,
    engine: Engine,
    charts: bool,
    chart_engine: Option<Engine>,
    /// How many of the setup's changes have been made.
    changed: usize,
    digester: Digester,
    status: Status,
    /// A buffer for events, which is reused to avoid allocating.
    scratch: Batch,
}

impl Player {
    pub fn new(experiment: &Experiment, strategy: Strategy) -> Result<Player, Error> {
        Player::start(&Setup::new(experiment)?, strategy)
    }

    pub fn start(setup: &Setup, strategy: Strategy) -> Result<Player, Error> {
        let digester = Digester::default();
        let (time_us, digest) = (setup.span().0, digester.digest());
        Ok(Player {
            setup: setup.clone(),
            source: setup.source.clone(),
            engine: setup.engine(strategy)?,
            charts: false,
            chart_engine: None,
            changed: 0,
            digester,
            status: Status { time_us, consumed: 0, produced: 0, rows_touched: 0, digest, done: false },
            scratch: Batch::new(),
        })
    }

    /// Makes each step return the points of the charts too.
    pub fn with_charts(mut self) -> Result<Player, Error> {
        if self.status.consumed > 0 {
            return Err(Error::invalid("charts begin with the first event"));
        }
        self.chart_engine = self.source.network().and_then(|_| charts::chart_engine(&self.setup));
        Ok(Player { charts: true, ..self })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// Continues with this player's own setup after more events have been [added](Setup::extend) to it.
    pub fn follow(&mut self, setup: &Setup) {
        if let (EventSource::Inline(events, _), EventSource::Inline(more, _)) = (&mut self.source, &setup.source) {
            events.clone_from(more);
            (self.setup, self.status.done) = (setup.clone(), false);
        }
    }

    /// Plays until `max_events` inputs have gone in, a change is next, or the run is done.
    pub fn step(&mut self, max_events: usize) -> Result<StepResult, Error> {
        let (changes, status) = (self.changed..self.changed, self.status);
        let mut step =
            StepResult { changes, events: Batch::new(), outputs: vec![], tickets: vec![], points: vec![], status };
        while !self.status.done {
            let change_is_next = self.events_before_change() == 0;
            let next_us = match self.setup.changes().get(self.changed).filter(|_| change_is_next) {
                Some(change) => Some(change.time_us.unwrap_or(i64::MIN)),
                None => self.source.next_time(),
            };
            match next_us {
                Some(_) if change_is_next && !step.events.is_empty() => break,
                Some(time_us) if change_is_next => self.change(time_us, &mut step)?,
                Some(_) if step.events.len() >= max_events => break,
                Some(time_us) => self.play(time_us, max_events, &mut step)?,
                None => {
                    self.advance(self.setup.end_us, &mut step)?;
                    if !self.setup.open {
                        self.call(&Batch::new(), &Engine::finish, &mut step)?;
                    }
                    self.status.done = true;
                }
            }
        }
        (self.status.rows_touched, self.status.digest) = (self.engine.rows_touched(), self.digester.digest());
        Ok(StepResult { status: self.status, ..step })
    }

    fn events_before_change(&self) -> usize {
        let next = self.setup.changes().get(self.changed);
        next.map_or(usize::MAX, |change| change.after_events.saturating_sub(self.status.consumed as usize))
    }

    fn change(&mut self, time_us: i64, step: &mut StepResult) -> Result<(), Error> {
        self.advance(time_us, step)?;
        self.setup.change(self.changed, &mut self.engine)?;
        self.changed += 1;
        step.changes.end = self.changed;
        Ok(())
    }

    /// Lets the source act at `time_us`, and for as long after as it can without seeing the rows.
    fn play(&mut self, time_us: i64, max_events: usize, step: &mut StepResult) -> Result<(), Error> {
        const LARGEST_BATCH: usize = 4096;
        // Deadlines up to this time fire first, so that their rows affect the network before it acts.
        self.advance(time_us, step)?;
        let mut events = mem::take(&mut self.scratch);
        events.clear();
        let most = (max_events - step.events.len()).min(LARGEST_BATCH).min(self.events_before_change());
        self.source.emit(&mut events, most);
        if let Some(&last_us) = events.times().last() {
            self.call(&events, &|engine| engine.push(&events), step)?;
            step.events.append(&events, 0..events.len());
            self.status.consumed += events.len() as u64;
            self.status.time_us = last_us;
        }
        if let Some(network) = self.source.network().filter(|_| self.charts) {
            charts::plot_conditions(network.now, time_us, &mut step.points);
        }
        self.scratch = events;
        Ok(())
    }

    fn advance(&mut self, time_us: i64, step: &mut StepResult) -> Result<(), Error> {
        if time_us > self.status.time_us {
            self.status.time_us = time_us;
            // The engine's clock starts with the first event, as it does in a replay.
            if self.status.consumed > 0 {
                self.call(&Batch::new(), &|engine| engine.advance(time_us), step)?;
            }
        }
        Ok(())
    }

    /// `events` are those that the call gives the engine.
    fn call(&mut self, events: &Batch, call: Call<'_>, step: &mut StepResult) -> Result<(), Error> {
        let (output, monitor) = (call(&mut self.engine)?, &self.setup.monitor);
        monitor.issue(events, self.status.consumed, output, &mut step.tickets);
        if !output.is_empty() {
            self.digester.add(output);
            self.status.produced += monitor.complex(output).count() as u64;
            if let Some(network) = self.source.network() {
                output.rows().for_each(|row| network.react(row.stream()));
            }
            if self.charts {
                charts::plot_charted(output, monitor, &mut step.points);
            }
            step.outputs.push(output.clone());
        }
        self.chart_engine
            .as_mut()
            .map_or(Ok(()), |chart_engine| charts::plot_chart_engine(call(chart_engine), &mut step.points))
    }
}
