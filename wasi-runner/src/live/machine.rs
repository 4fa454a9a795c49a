//! The engine, and the events that wait for their turn. The same [`Step`]s give the same rows under the same numbers,
//! which is all that recovery rests on.

use std::collections::BTreeMap;

use eddyline_core::{Batch, Options, Output, Rules, Strategy};
use eddyline_driver::recording::{self, Entry, Event, Program};
use eddyline_formats::Gatherer;
use eddyline_host::Session;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;

#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    /// Events in any order. One that is behind the clock is taken at the clock's time.
    Hold(Vec<Event>),
    /// Gives the engine the held events up to a time.
    Release(i64),
    /// Events in order.
    Events(Batch),
    Clock(i64),
    Table(String, Batch),
    Reload(String, Box<Options>),
    End,
}

impl Step {
    pub fn reload(rules: &Rules) -> Step {
        Step::Reload(rules.text().into(), Box::new(rules.options().clone()))
    }

    /// The new rules, if it is a reload.
    pub fn rules_text(&self) -> Option<&str> {
        if let Step::Reload(text, _) = self { Some(text) } else { None }
    }
}

impl From<Entry> for Step {
    fn from(entry: Entry) -> Step {
        match entry {
            Entry::Events(events) => Step::Events(events),
            Entry::Clock(time_us) => Step::Clock(time_us),
            Entry::Table(name, rows) => Step::Table(name, rows),
            Entry::Reload(rules) => Step::reload(&rules),
            Entry::End => Step::End,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub clock_us: Option<i64>,
    /// Events that have been taken in, held ones too.
    pub events: u64,
    /// Those of them that were behind the clock.
    pub late: u64,
    /// Also the number of the last row.
    pub rows: u64,
    pub ended: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    engine: Vec<u8>,
    progress: Progress,
    /// By time, then by arrival.
    held: BTreeMap<(i64, u64), Event>,
}

/// Takes rows, with the number of the row before them.
pub type Emit<'a> = &'a mut dyn FnMut(&Output, u64);

pub struct Machine {
    pub session: Session,
    pub rules: Rules,
    pub progress: Progress,
    held: BTreeMap<(i64, u64), Event>,
    gatherer: Gatherer,
    /// The lines of the recording that are yet to be written, if there is one.
    pub recorded: Option<String>,
    /// Whether the clock has moved on from where the recording leaves it.
    clock_unrecorded: bool,
}

impl Machine {
    pub fn new(mut session: Session, rules: &Rules, strategy: Strategy) -> Result<Machine, Failure> {
        session.open(rules, strategy)?;
        Ok(Machine::of(session, rules, Progress::default(), BTreeMap::new()))
    }

    pub fn restore(mut session: Session, rules: &Rules, saved: Saved) -> Result<Machine, Failure> {
        session.restore(&saved.engine)?;
        Ok(Machine::of(session, rules, saved.progress, saved.held))
    }

    fn of(session: Session, rules: &Rules, progress: Progress, held: BTreeMap<(i64, u64), Event>) -> Machine {
        let (gatherer, clock_unrecorded) = (Gatherer::new(rules), progress.clock_us.is_some() && !progress.ended);
        Machine { session, rules: rules.clone(), progress, held, gatherer, recorded: None, clock_unrecorded }
    }

    pub fn save(&mut self) -> Result<Saved, Failure> {
        Ok(Saved { engine: self.session.save()?, progress: self.progress, held: self.held.clone() })
    }

    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn first_held_us(&self) -> Option<i64> {
        self.held.first_key_value().map(|(&(time_us, _), _)| time_us)
    }

    /// A reload that fails changes nothing. After any other failure the machine must not be saved.
    pub fn apply(&mut self, step: &Step, emit: Emit<'_>) -> Result<(), Failure> {
        match step {
            Step::Hold(events) => events.iter().for_each(|event| self.hold(event)),
            Step::Release(until_us) => self.release(*until_us, emit)?,
            Step::Events(events) => {
                self.progress.pass(self.session.push(events)?, events.times().last().copied(), emit);
                self.progress.events += events.len() as u64;
                self.recorded.iter_mut().for_each(|out| recording::write_batch(out, events));
                self.clock_unrecorded = false;
            }
            Step::Clock(time_us) => {
                let rows = self.progress.rows;
                self.progress.pass(self.session.advance(*time_us)?, Some(*time_us), emit);
                self.clock_unrecorded = true;
                if self.progress.rows > rows {
                    self.record_clock();
                }
            }
            Step::Table(name, rows) => {
                self.session.replace_table(name, rows)?;
                self.record(|out| recording::write_table(out, name, rows));
            }
            Step::Reload(text, options) => {
                let rules = Rules::compile_with(text, options).map_err(Failure::usage)?;
                self.session.update(&rules)?;
                self.record(|out| recording::write_reload(out, &Program::of(&rules)));
                (self.gatherer, self.rules) = (Gatherer::new(&rules), rules);
            }
            Step::End => {
                self.progress.pass(self.session.finish()?, None, emit);
                self.progress.ended = true;
                self.record(recording::write_end);
            }
        }
        Ok(())
    }

    fn hold(&mut self, event: &Event) {
        let time_us = event.time_us.max(self.progress.clock_us.unwrap_or(i64::MIN));
        self.progress.late += u64::from(time_us > event.time_us && !event.stamped);
        self.progress.events += 1;
        self.held.insert((time_us, self.progress.events), Event { time_us, ..event.clone() });
    }

    fn release(&mut self, until_us: i64, emit: Emit<'_>) -> Result<(), Failure> {
        let is_due =
            |held: &BTreeMap<(i64, u64), Event>| held.first_key_value().is_some_and(|(key, _)| key.0 <= until_us);
        while is_due(&self.held)
            && let Some((_, event)) = self.held.pop_first()
        {
            self.gatherer.add(&event);
            self.recorded.iter_mut().for_each(|out| recording::write_event(out, &event));
            self.clock_unrecorded = false;
            if self.gatherer.is_full() || !is_due(&self.held) {
                self.progress.pass(self.session.push(self.gatherer.batch())?, Some(event.time_us), emit);
                self.gatherer.clear();
            }
        }
        Ok(())
    }

    fn record(&mut self, write: impl FnOnce(&mut String)) {
        self.record_clock();
        self.recorded.as_mut().map(write);
    }

    pub fn record_clock(&mut self) {
        if let (Some(out), Some(clock_us)) = (&mut self.recorded, self.progress.clock_us)
            && std::mem::take(&mut self.clock_unrecorded)
        {
            recording::write_clock(out, clock_us);
        }
    }
}

impl Progress {
    fn pass(&mut self, output: &Output, reached_us: Option<i64>, emit: Emit<'_>) {
        self.clock_us = self.clock_us.max(reached_us);
        if !output.is_empty() {
            emit(output, self.rows);
            self.rows += output.len() as u64;
        }
    }
}
