//! Runs rounds on an executor: merges held messages with ordered events, numbers the rows, and writes the recording.

use std::borrow::Cow;

use eddyline_formats::{Event, Gatherer};
use eddyline_lang::Rules;
use eddyline_types::Batch;
use serde::{Deserialize, Serialize};

use crate::command::{Command, Round};
use crate::executor::{Backend, Emitted, Error, Executor};
use crate::recording;
use crate::sequencer::Sequencer;

/// Takes rows, and the number of the row before the first of them.
pub type Emit<'a> = &'a mut dyn FnMut(Emitted<'_>, u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

/// A driver and its engine between two rounds. It is part of the format of a state folder.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(with = "serde_bytes")]
    pub engine: Vec<u8>,
    pub progress: Progress,
    /// The messages that wait for the watermark, in order.
    pub held: Vec<Event>,
}

pub struct Driver<E> {
    executor: E,
    rules: Rules,
    sequencer: Sequencer,
    /// Decodes the fields of messages that the rules read. That waits for their release, since rules can be reloaded.
    gatherer: Gatherer,
    progress: Progress,
    recording: Option<recording::Writer>,
}

impl<E: Executor> Driver<E> {
    /// `executor` runs `rules`, and has had no events.
    pub fn new(executor: E, rules: &Rules) -> Driver<E> {
        Driver::resume(executor, rules, Progress::default(), Vec::new())
    }

    /// Goes on from a [`Checkpoint`], whose engine `executor` has started from.
    pub fn resume(executor: E, rules: &Rules, progress: Progress, held: Vec<Event>) -> Driver<E> {
        let mut sequencer = Sequencer::default();
        sequencer.move_clock(progress.clock_us);
        sequencer.hold(held);
        Driver { executor, rules: rules.clone(), sequencer, gatherer: Gatherer::new(rules), progress, recording: None }
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Decodes messages for other rules, which the caller has given the executor itself. Nothing is recorded.
    pub fn adopt(&mut self, rules: &Rules) {
        (self.rules, self.gatherer) = (rules.clone(), Gatherer::new(rules));
    }

    pub fn executor(&mut self) -> &mut E {
        &mut self.executor
    }

    pub fn sequencer(&self) -> &Sequencer {
        &self.sequencer
    }

    pub fn progress(&self) -> Progress {
        Progress { clock_us: self.sequencer.clock_us(), ..self.progress }
    }

    /// Starts to record all that the engine is given.
    pub fn record(&mut self) -> &mut recording::Writer {
        let clock_us = self.sequencer.clock_us().filter(|_| !self.progress.ended);
        self.recording.get_or_insert_with(|| recording::Writer::at(clock_us))
    }

    pub fn recording(&mut self) -> Option<&mut recording::Writer> {
        self.recording.as_mut()
    }

    /// A reload that fails changes nothing. After any other failure the driver must not be saved.
    pub fn run(&mut self, round: &Round<'_>, emit: Emit<'_>) -> Result<(), Error> {
        self.progress.events += round.messages.len() as u64;
        self.progress.late += self.sequencer.hold(round.messages.clone());
        round.commands.iter().try_for_each(|command| self.execute(command, emit))?;
        round.watermark_us.map_or(Ok(()), |watermark_us| self.release(watermark_us, emit))
    }

    /// Runs a command, after the held messages that are older than it.
    pub fn execute(&mut self, command: &Command<'_>, emit: Emit<'_>) -> Result<(), Error> {
        match command {
            Command::Events(events) => {
                self.progress.events += events.len() as u64;
                self.merge(events, emit)
            }
            Command::Clock(time_us) => self.release(*time_us, emit).and_then(|()| self.advance(*time_us, emit)),
            Command::Table(..) => self.send(command, emit),
            Command::Reload(text, options) => {
                let rules = Rules::compile_with(text, options)?;
                self.send(command, emit).map(|()| self.adopt(&rules))
            }
            Command::End => {
                self.release(i64::MAX, emit).and_then(|()| self.send(command, emit))?;
                self.progress.ended = true;
                Ok(())
            }
        }
    }

    /// Waits for the rows of every command so far.
    pub fn drain(&mut self, emit: Emit<'_>) -> Result<(), Error> {
        self.executor.drain(&mut numbering(&mut self.progress.rows, emit))
    }

    /// Sends ordered events, and the held messages that fall between them. At one instant, the events go first.
    fn merge(&mut self, events: &Batch, emit: Emit<'_>) -> Result<(), Error> {
        let (times, mut start) = (events.times(), 0);
        while let Some(&next_us) = times.get(start) {
            self.release(next_us.saturating_sub(1), emit)?;
            let held_us = self.sequencer.first_held_us().unwrap_or(i64::MAX);
            let end = (start + 1..times.len()).find(|&event| times[event] > held_us).unwrap_or(times.len());
            let part =
                if end - start == times.len() { Cow::Borrowed(events) } else { Cow::Owned(events.slice(start..end)) };
            self.send(&Command::Events(part), emit)?;
            self.sequencer.move_clock(Some(times[end - 1]));
            start = end;
        }
        Ok(())
    }

    fn release(&mut self, until_us: i64, emit: Emit<'_>) -> Result<(), Error> {
        let due = self.sequencer.release(until_us);
        for (count, message) in (1..).zip(&due) {
            self.gatherer.add(message);
            self.recording.iter_mut().for_each(|recording| recording.message(message));
            if self.gatherer.is_full() || count == due.len() {
                let events = Command::Events(Cow::Borrowed(self.gatherer.batch()));
                self.executor.execute(events, &mut numbering(&mut self.progress.rows, emit))?;
                self.gatherer.clear();
            }
        }
        Ok(())
    }

    fn advance(&mut self, time_us: i64, emit: Emit<'_>) -> Result<(), Error> {
        self.drain(emit)?;
        let rows = self.progress.rows;
        self.executor.execute(Command::Clock(time_us), &mut numbering(&mut self.progress.rows, emit))?;
        self.drain(emit)?;
        self.sequencer.move_clock(Some(time_us));
        if let (Some(recording), Some(clock_us)) = (&mut self.recording, self.sequencer.clock_us()) {
            recording.command(&Command::Clock(clock_us));
            // Were the run killed now, its replay would otherwise lack these rows.
            if self.progress.rows > rows {
                recording.catch_up();
            }
        }
        Ok(())
    }

    fn send(&mut self, command: &Command<'_>, emit: Emit<'_>) -> Result<(), Error> {
        self.executor.execute(command.borrowed(), &mut numbering(&mut self.progress.rows, emit))?;
        self.recording.iter_mut().for_each(|recording| recording.command(command));
        Ok(())
    }
}

impl Driver<Box<dyn Backend>> {
    /// The driver must have been drained.
    pub fn save(&mut self) -> Result<Checkpoint, Error> {
        Ok(Checkpoint { engine: self.executor.save()?, progress: self.progress(), held: self.sequencer.waiting() })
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
