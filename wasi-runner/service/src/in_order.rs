//! A pipe whose events have all been in order so far runs as a file does, on `--jobs` threads too.
//!
//! Its recent events are kept beside a checkpoint from before them. At the first event that is out of order, a
//! corrector starts from that checkpoint and takes those events again. It gives the same rows, which are not sent twice.

use std::borrow::Cow;
use std::collections::VecDeque;

use eddyline_driver::{
    AlertList, AlertQuestion, Arrivals, Backend, Command, Emitted, Error, Executor, Report, Retention, Start,
};
use eddyline_engine::Stats;
use eddyline_types::Batch;

use crate::runtime::Runtime;
use crate::sources::bytes_of;

/// What an event takes in a corrector's history beside its fields, which these events must fit in.
const EVENT_BYTES: usize = 160;

pub struct InOrder {
    backend: Box<dyn Backend>,
    runtime: Runtime,
    /// `None` before [`Command::Correct`], and once a corrector has taken over.
    retention: Option<Retention>,
    stretches: VecDeque<Stretch>,
    newest_us: i64,
    rows: u64,
}

struct Stretch {
    checkpoint: Vec<u8>,
    /// The rows before it.
    rows: u64,
    commands: Vec<Command<'static>>,
    bytes: u64,
}

impl InOrder {
    pub fn new(backend: Box<dyn Backend>, runtime: Runtime) -> InOrder {
        InOrder { backend, runtime, retention: None, stretches: VecDeque::new(), newest_us: i64::MIN, rows: 0 }
    }

    /// The command for an engine that does the same, if there is one.
    fn ordered<'c>(&self, command: &'c Command<'_>) -> Option<Command<'c>> {
        let is_in_order = |events: &Batch| {
            events.times().first().is_none_or(|&us| us >= self.newest_us) && events.times().is_sorted()
        };
        match command {
            Command::Arrive(Arrivals { events, messages, tick }) => {
                let is_plain = messages.is_empty() && tick.real.is_none() && is_in_order(events);
                is_plain.then(|| Command::Events(Cow::Borrowed(&**events)))
            }
            other => Some(other.borrowed()),
        }
    }

    fn run(
        &mut self,
        command: Command<'_>,
        retention: Retention,
        emit: &mut dyn FnMut(Emitted<'_>),
    ) -> Result<(), Error> {
        // Checkpoints of a large state are further apart, so that they take a bounded share of the time.
        let is_full = |last: &Stretch| last.bytes > (retention.bytes / 2).max(8 * last.checkpoint.len() as u64);
        if self.stretches.back().is_none_or(is_full) {
            let drained = self.counting(emit, |backend, emit| backend.drain(emit));
            // Whoever takes over after a failure must be given this command too.
            self.stretches
                .back_mut()
                .filter(|_| drained.is_err())
                .into_iter()
                .for_each(|last| last.commands.push(command.borrowed().into_owned()));
            let checkpoint = drained.and_then(|()| self.backend.save())?;
            self.stretches.drain(..self.stretches.len().saturating_sub(1));
            self.stretches.push_back(Stretch { checkpoint, rows: self.rows, commands: Vec::new(), bytes: 0 });
        }
        self.newest_us = self.newest_us.max(command.newest_us().unwrap_or(i64::MIN));
        if let Some(last) = self.stretches.back_mut() {
            let events =
                if let Command::Events(events) = &command { bytes_of(events) + EVENT_BYTES * events.len() } else { 0 };
            last.bytes += (EVENT_BYTES + events) as u64;
            last.commands.push(command.borrowed().into_owned());
        }
        self.counting(emit, |backend, emit| backend.execute(command, emit))
    }

    fn counting(
        &mut self,
        emit: &mut dyn FnMut(Emitted<'_>),
        work: impl FnOnce(&mut dyn Backend, &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let rows = &mut self.rows;
        work(&mut *self.backend, &mut |emitted| {
            *rows += emitted.output.len() as u64;
            emit(emitted);
        })
    }

    /// A corrector confines a limit that is passed, so it takes over then too.
    fn or_take_over(&mut self, outcome: Result<(), Error>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        match outcome {
            Err(Error::Engine(eddyline_engine::Error::Limit { .. })) if self.retention.is_some() => {
                self.take_over(emit)
            }
            other => other,
        }
    }

    /// Rows that threads have yet to give come from the corrector instead.
    fn take_over(&mut self, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        let Some(retention) = self.retention.take() else { return Ok(()) };
        let (checkpoint, mut rows) = match self.stretches.front_mut() {
            Some(first) => (std::mem::take(&mut first.checkpoint), first.rows),
            None => (self.backend.save()?, self.rows),
        };
        self.backend = self.runtime.for_corrections().launch(Start::Saved(&checkpoint))?;
        let commands = std::mem::take(&mut self.stretches).into_iter().flat_map(|stretch| stretch.commands);
        for command in [Command::Correct { retention, rows }].into_iter().chain(commands) {
            self.backend.execute(command, &mut |emitted| {
                rows += emitted.output.len() as u64;
                if rows > self.rows {
                    emit(emitted);
                }
            })?;
        }
        Ok(())
    }
}

impl Executor for InOrder {
    fn execute(&mut self, command: Command<'_>, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        if let Command::Correct { retention, rows } = command {
            (self.retention, self.rows) = (Some(retention), rows);
            return Ok(());
        }
        let Some((retention, ordered)) = self.retention.zip(self.ordered(&command)) else {
            return self.take_over(emit).and_then(|()| self.backend.execute(command, emit));
        };
        let outcome = self.run(ordered, retention, emit);
        self.or_take_over(outcome, emit)
    }

    fn drain(&mut self, emit: &mut dyn FnMut(Emitted<'_>)) -> Result<(), Error> {
        let outcome = self.counting(emit, |backend, emit| backend.drain(emit));
        self.or_take_over(outcome, emit)
    }

    fn report(&mut self) -> Result<Report, Error> {
        if self.retention.is_some() { Ok(Report::default()) } else { self.backend.report() }
    }
}

impl Backend for InOrder {
    fn stats(&mut self) -> Result<Stats, Error> {
        self.backend.stats()
    }

    fn save(&mut self) -> Result<Vec<u8>, Error> {
        self.backend.save()
    }

    fn alerts(&mut self, question: &AlertQuestion) -> Result<Option<AlertList>, Error> {
        self.backend.alerts(question)
    }
}
