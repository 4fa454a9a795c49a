//! Runs rounds on an executor: holds the messages that must wait, numbers the rows, and writes the recording.

use std::borrow::Cow;

use eddyline_lang::Rules;
use serde::{Deserialize, Serialize};

use crate::arrivals::{Arrivals, Message, Retention, Tick};
use crate::command::{Command, Round};
use crate::corrector::Report;
use crate::executor::{Backend, Emitted, Error, Executor};
use crate::reception::Pending;
use crate::recording;
use crate::reorder::{ReorderBuffer, Watermark};

/// Takes rows, and the number of the row before the first of them.
pub type Emit<'a> = &'a mut dyn FnMut(Emitted<'_>, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The newest time that the executor has been given.
    pub clock_us: Option<i64>,
    /// Events that have been taken in, held ones too.
    pub events: u64,
    /// Those of them that were [late](Report::late).
    pub late: u64,
    /// Also the number of the last row.
    pub rows: u64,
    pub ended: bool,
}

/// A driver and its executor between two rounds. It is part of the format of a state folder.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(with = "serde_bytes")]
    pub engine: Vec<u8>,
    pub progress: Progress,
    /// The messages that wait for the watermark, in order.
    pub held: Vec<Message>,
}

pub struct Driver<E> {
    executor: E,
    rules: Rules,
    held: ReorderBuffer<Vec<Message>>,
    /// The last one, with no time passing in it.
    tick: Tick,
    progress: Progress,
    report: Report,
    recording: Option<recording::Writer>,
    gives_pieces: bool,
}

impl<E: Executor> Driver<E> {
    /// `executor` runs `rules`, and has had no events.
    pub fn new(executor: E, rules: &Rules) -> Driver<E> {
        Driver::resume(executor, rules, Progress::default(), Vec::new())
    }

    /// Goes on from a [`Checkpoint`], whose engine `executor` has started from.
    pub fn resume(executor: E, rules: &Rules, progress: Progress, waiting: Vec<Message>) -> Driver<E> {
        let (mut held, tick, report) = (ReorderBuffer::default(), Tick::default(), Report::default());
        held.hold(0, waiting);
        Driver { executor, rules: rules.clone(), held, tick, progress, report, recording: None, gives_pieces: false }
    }

    /// Lets a command's rows come [in pieces](Executor::execute_in_pieces). The limit `rows` then bounds each piece, so
    /// the caller must pass each on, and not gather them.
    pub fn give_pieces(&mut self) {
        self.gives_pieces = true;
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub fn executor(&mut self) -> &mut E {
        &mut self.executor
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn pending(&self) -> Pending {
        Pending { wait_us: self.report.wait_us, held: self.held.len(), first_held_us: self.held.first_us() }
    }

    /// What there has been to say since the last call.
    pub fn take_report(&mut self) -> Report {
        let Report { wait_us, history_bytes, .. } = self.report;
        std::mem::replace(&mut self.report, Report { wait_us, history_bytes, ..Report::default() })
    }

    /// The command from which on events may come in any order.
    pub fn correct(&self, retention: Retention) -> Command<'static> {
        Command::Correct { retention, rows: self.progress.rows }
    }

    /// Starts to record all that the executor is given.
    pub fn record(&mut self) -> &mut recording::Writer {
        let clock_us = self.progress.clock_us.filter(|_| !self.progress.ended);
        self.recording.get_or_insert_with(|| recording::Writer::at(clock_us))
    }

    pub fn recording(&mut self) -> Option<&mut recording::Writer> {
        self.recording.as_mut()
    }

    /// A reload that fails changes nothing. After any other failure the driver must not be saved.
    pub fn run(&mut self, round: &Round<'_>, emit: Emit<'_>) -> Result<(), Error> {
        round.commands.iter().try_for_each(|command| self.execute(command, emit))?;
        let Some(arrivals) = &round.arrivals else { return Ok(()) };
        if round.watermark_us.is_none() && self.held.is_empty() {
            return self.execute(&Command::Arrive(arrivals.borrowed()), emit);
        }
        self.progress.events += (arrivals.events.len() + arrivals.messages.len()) as u64;
        self.held.hold(0, arrivals.messages.to_vec());
        let mut due = Vec::new();
        self.held.release(Watermark::at(round.watermark_us.unwrap_or(i64::MAX)), &mut due);
        self.send(&Command::Arrive(Arrivals { messages: due.into(), ..arrivals.borrowed() }), emit)
    }

    pub fn execute(&mut self, command: &Command<'_>, emit: Emit<'_>) -> Result<(), Error> {
        match command {
            Command::Events(events) => self.progress.events += events.len() as u64,
            Command::Arrive(it) => self.progress.events += (it.events.len() + it.messages.len()) as u64,
            Command::Correct { retention, .. } => {
                return self.drain(emit).and_then(|()| self.send(&self.correct(*retention), emit));
            }
            Command::Clock(_) => return self.advance(command, emit),
            Command::Reload(text, options) => {
                let rules = Rules::compile_with(text, options)?;
                return self.send(command, emit).map(|()| self.rules = rules);
            }
            Command::End => {
                return self.release(emit).and_then(|()| self.send(command, emit)).map(|()| self.progress.ended = true);
            }
            _ => {}
        }
        self.send(command, emit)
    }

    /// Lets go of every message that is held.
    pub fn release(&mut self, emit: Emit<'_>) -> Result<(), Error> {
        let mut due = Vec::new();
        self.held.release(Watermark::at(i64::MAX), &mut due);
        if due.is_empty() {
            return Ok(());
        }
        self.send(
            &Command::Arrive(Arrivals { events: Cow::default(), messages: due.into(), tick: self.tick.clone() }),
            emit,
        )
    }

    /// Waits for the rows of every command so far.
    pub fn drain(&mut self, emit: Emit<'_>) -> Result<(), Error> {
        self.executor.drain(&mut numbering(&mut self.progress.rows, emit))
    }

    fn advance(&mut self, command: &Command<'_>, emit: Emit<'_>) -> Result<(), Error> {
        self.drain(emit)?;
        let rows = self.progress.rows;
        self.send(command, emit).and_then(|()| self.drain(emit))?;
        // Were the run killed now, its replay would otherwise lack these rows.
        if let Some(recording) = self.recording.as_mut().filter(|_| self.progress.rows > rows) {
            recording.catch_up();
        }
        Ok(())
    }

    fn send(&mut self, command: &Command<'_>, emit: Emit<'_>) -> Result<(), Error> {
        let execute = if self.gives_pieces { E::execute_in_pieces } else { E::execute };
        execute(&mut self.executor, command.borrowed(), &mut numbering(&mut self.progress.rows, emit))?;
        self.progress.clock_us = self.progress.clock_us.max(command.newest_us());
        if let Some(recording) = &mut self.recording {
            match (command, self.progress.clock_us) {
                (Command::Clock(_), Some(clock_us)) if !recording.is_live() => {
                    recording.command(&Command::Clock(clock_us))
                }
                _ => recording.command(command),
            }
        }
        if let Command::Arrive(Arrivals { tick, .. }) = command {
            self.tick.clone_from(tick);
            self.tick.real.iter_mut().for_each(|real| real.elapsed_us = 0);
        }
        let report = self.executor.report()?;
        if let Some(recording) = &mut self.recording {
            report.rejected.iter().for_each(|rejected| recording.rejected(rejected));
        }
        self.progress.late += report.late;
        self.report.add(report);
        Ok(())
    }
}

impl<E: Backend> Driver<E> {
    /// The driver must have been drained.
    pub fn save(&mut self) -> Result<Checkpoint, Error> {
        self.executor.save().map(|engine| self.checkpoint(engine))
    }

    /// [`Driver::save`], for a caller that saves the executor itself.
    pub fn checkpoint(&self, engine: Vec<u8>) -> Checkpoint {
        let mut held = Vec::new();
        self.held.clone().release(Watermark::at(i64::MAX), &mut held);
        Checkpoint { engine, progress: self.progress, held }
    }
}

/// Counts the rows that go to `emit`.
fn numbering<'a>(rows: &'a mut u64, emit: Emit<'a>) -> impl FnMut(Emitted<'_>) + 'a {
    move |emitted| {
        if !emitted.output.is_empty() {
            emit(emitted, *rows);
            *rows += emitted.output.len() as u64;
        }
    }
}
