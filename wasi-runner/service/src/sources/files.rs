//! Input that ends: files, a pipe or a recording.
//!
//! Files give the same commands each time, so a run that is taken up again passes over those that it has had.

use std::borrow::Cow;
use std::{mem, thread};

use eddyline_connectors::files::{Feed, Next, Playback, Tally};
use eddyline_driver::{Command, Rejected, Round};
use eddyline_types::Value;

use super::prefetch::{Fetched, Prefetch};
use super::source::{PATIENCE, Position, ROUND_BYTES, Source, Turn, bytes_of};
use crate::Driver;
use crate::error::Error;
use crate::identity::SourceKind;

/// What a command costs a round, beside its rows.
const COMMAND_BYTES: usize = 128;

enum Reading {
    Feed(Box<Feed>),
    Prefetched(Prefetch),
    Recording(Box<Playback>),
    Ended(Tally),
    /// The commands before the failure are sound, and get their round first.
    Failed(Error),
}

pub struct Files {
    reading: Reading,
    until_us: Option<i64>,
    /// The time of the newest event read.
    newest_us: Option<i64>,
    /// Whether each round is synced to a journal, and so should be large.
    is_journalled: bool,
    /// Whether the events cannot be read again, so that a later run gets new ones.
    is_pipe: bool,
    /// Events and other commands: how many have been read, and how many an earlier run had.
    read: u64,
    passed_over: u64,
}

impl Files {
    pub fn of_feed(feed: Feed, until_us: Option<i64>) -> Files {
        Files { newest_us: feed.clock_us(), ..Files::new(Reading::Feed(Box::new(feed)), until_us) }
    }

    /// For files that are not pipes, in a run that has threads for its sinks or waits for a disk anyway.
    pub fn prefetched(feed: Feed, until_us: Option<i64>) -> Result<Files, Error> {
        Ok(Files::new(Reading::Prefetched(Prefetch::start(feed)?), until_us))
    }

    pub fn of_recording(playback: Playback, until_us: Option<i64>) -> Files {
        Files::new(Reading::Recording(Box::new(playback)), until_us)
    }

    fn new(reading: Reading, until_us: Option<i64>) -> Files {
        Files { reading, until_us, newest_us: None, is_journalled: false, is_pipe: false, read: 0, passed_over: 0 }
    }

    /// `position` is that of the run's state, if it has one.
    pub fn for_run(self, kind: SourceKind, position: Option<&Position>) -> Files {
        let passed_over = position.map_or(0, |position| position.consumed);
        Files { is_journalled: position.is_some(), is_pipe: kind == SourceKind::Pipe, passed_over, ..self }
    }

    /// Whether the end of the input leaves the windows open, for a later run.
    fn goes_on(&self) -> bool {
        self.is_pipe && self.is_journalled
    }

    /// Reads on. The feed's new events are left in it, and any other commands are added.
    fn read(&mut self, commands: &mut Vec<Command<'static>>) -> Result<Next, Error> {
        // A recording may end without `End`, and a feed's totals come with it.
        let (command, tally) = match &mut self.reading {
            Reading::Feed(feed) => match feed.step()? {
                Next::End => (Some(Command::End), self.finish_feed()?),
                next => {
                    self.newest_us = self.newest_us.max(feed.clock_us());
                    return Ok(next);
                }
            },
            Reading::Prefetched(prefetch) => match prefetch.next()? {
                Fetched::Events(events) => (Some(Command::events(events)), None),
                Fetched::Idle => return Ok(Next::Idle),
                Fetched::End(tally) => (Some(Command::End), Some(tally)),
            },
            Reading::Recording(playback) => match playback.next().transpose()? {
                None => (None, Some(Tally::default())),
                command => (command, None),
            },
            Reading::Ended(_) => return Ok(Next::End),
            Reading::Failed(error) => return Err(error.clone()),
        };
        match &command {
            Some(Command::Events(events)) => self.newest_us = events.times().last().copied(),
            None | Some(Command::End) => self.run_on(commands),
            Some(_) => {}
        }
        command.filter(|_| !self.goes_on()).into_iter().for_each(|command| self.add(command, commands));
        let Some(tally) = tally else { return Ok(Next::Events) };
        self.reading = Reading::Ended(tally);
        Ok(Next::End)
    }

    /// Completes the file of rejects, and gives the totals. `None` unless a feed is being read in this thread.
    fn finish_feed(&mut self) -> Result<Option<Tally>, Error> {
        match mem::replace(&mut self.reading, Reading::Ended(Tally::default())) {
            Reading::Feed(feed) => Ok(Some(feed.finish()?)),
            _ => Ok(None),
        }
    }

    /// Keeps an event that is older than the history with the bad rows. False if their file has been closed.
    pub fn reject_late(&mut self, rejected: &Rejected) -> Result<bool, Error> {
        let Reading::Feed(feed) = &mut self.reading else { return Ok(false) };
        Ok(feed.reject_late(&rejected.reason, &rejected.line()).map(|()| true)?)
    }

    /// Runs the clock on to `--until`.
    fn run_on(&mut self, commands: &mut Vec<Command<'static>>) {
        let Some(until_us) = self.until_us.take() else { return };
        if let Some(newest_us) = self.newest_us.filter(|&newest_us| until_us < newest_us) {
            log::warn!("`--until` has no effect, since the events run on to {}", Value::Time(newest_us));
        }
        // An early one is a command all the same, since a saved position counts it.
        self.add(Command::Clock(until_us), commands);
    }

    /// Adds the part of a command that an earlier run has not had.
    fn add(&mut self, command: Command<'static>, commands: &mut Vec<Command<'static>>) {
        let count = if let Command::Events(events) = &command { events.len() } else { 1 };
        let known = self.passed_over.saturating_sub(self.read) as usize;
        self.read += count as u64;
        match command {
            command if known == 0 => commands.push(command),
            Command::Events(events) if known < count => commands.push(Command::events(events.slice(known..count))),
            _ => {}
        }
    }

    /// Reads until the round is full, or nothing more is at hand.
    fn fill(&mut self, commands: &mut Vec<Command<'static>>) -> Result<Next, Error> {
        let mut bytes = 0;
        while bytes < ROUND_BYTES {
            let (before, next) = (commands.len(), self.read(commands)?);
            if next != Next::Events {
                return Ok(next);
            }
            if let Reading::Feed(feed) = &self.reading {
                self.add(Command::events(feed.batch().clone()), commands);
            }
            bytes += COMMAND_BYTES;
            if let [Command::Events(rows) | Command::Table(_, rows)] = &commands[before..] {
                bytes += bytes_of(rows);
            }
        }
        Ok(Next::Events)
    }
}

impl Source for Files {
    fn next(&mut self, _: &mut Driver, wanted: bool) -> Result<Turn<'_>, Error> {
        if let Reading::Failed(error) = &self.reading {
            return Err(error.clone());
        }
        if !wanted {
            thread::sleep(PATIENCE / 10);
            return Ok(Turn::default());
        }
        // Without a journal a round is cheap, so it is one batch, which is lent and not copied.
        let (lends, mut commands) = (!self.is_journalled && matches!(self.reading, Reading::Feed(_)), Vec::new());
        let next = if lends { self.read(&mut commands) } else { self.fill(&mut commands) };
        let next = next.map_err(|error| self.reading = Reading::Failed(error));
        let mut round = Round::of(commands);
        if let (true, Ok(Next::Events), Reading::Feed(feed)) = (lends, next, &self.reading) {
            round = Round::of(vec![Command::Events(Cow::Borrowed(feed.batch()))]);
        }
        Ok(Turn { round, is_busy: next == Ok(Next::Events), ended: next == Ok(Next::End), ..Turn::default() })
    }

    fn position(&mut self, _: bool) -> Position {
        Position { consumed: if self.is_pipe { 0 } else { self.read.max(self.passed_over) }, ..Position::default() }
    }

    fn close(&mut self) -> Result<Option<Tally>, Error> {
        match &self.reading {
            Reading::Ended(tally) => Ok(Some(tally.clone())),
            // The rejects of a pipe that is stopped will not come again, so their file is completed.
            _ if self.is_pipe => self.finish_feed(),
            _ => Ok(None),
        }
    }
}
