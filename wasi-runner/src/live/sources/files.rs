//! Input that ends: files, a pipe or a recording. A thread reads it, so that a silent pipe holds nothing up.
//!
//! Files give the same steps each time, so a run that is taken up again passes over those that it has had.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use eddyline_connectors::files::Loaded;
use eddyline_connectors::files::Replay;
use eddyline_connectors::files::{self, Inputs, Tally, Unnamed};
use eddyline_core::{Options, Value};
use eddyline_types::wording::counted;

use super::inbox::Inbox;
use super::{PATIENCE, Position, Source, Turn};
use crate::failure::Failure;
use crate::flags::InputFlags;
use crate::live::machine::{Machine, Step};
use crate::pump::check_until;

enum Item {
    Step(Step),
    Ended(Result<Tally, Failure>),
}

/// The reading thread's end of the inbox.
struct Sender(Arc<Inbox<Item>>);

impl Sender {
    fn send(&self, step: Step) -> Result<(), Failure> {
        let bytes = match &step {
            Step::Events(rows) | Step::Table(_, rows) => rows.len() * (1 + rows.width()) * 8 + rows.heap_bytes(),
            _ => 0,
        };
        if self.0.put(Item::Step(step), bytes) { Ok(()) } else { Err(Failure::ClosedPipe) }
    }
}

pub struct Files {
    inbox: Arc<Inbox<Item>>,
    thread: JoinHandle<()>,
    until_us: Option<i64>,
    /// The time of the newest event read.
    newest_us: Option<i64>,
    /// Whether the end of the input leaves the windows open, for a later run.
    goes_on: bool,
    /// Events and other steps: how many have been read, and how many an earlier run had.
    read: u64,
    passed_over: u64,
    /// Events from a pipe that are older than an earlier run's clock.
    stale: u64,
    end: Option<Result<Tally, Failure>>,
}

impl Files {
    fn read(work: impl FnOnce(&Sender) -> Result<Tally, Failure> + Send + 'static) -> Result<Files, Failure> {
        let inbox = Arc::new(Inbox::new());
        let sender = Sender(Arc::clone(&inbox));
        let thread = thread::Builder::new().name("reader".into()).spawn(move || {
            let outcome = work(&sender);
            sender.0.put(Item::Ended(outcome), 0);
        });
        let thread = thread.map_err(|error| Failure::io("cannot start a thread", error))?;
        Ok(Files {
            inbox,
            thread,
            until_us: None,
            newest_us: None,
            goes_on: false,
            read: 0,
            passed_over: 0,
            stale: 0,
            end: None,
        })
    }

    /// Files and pipes, read as they are by a plain run.
    pub fn open(rules: &Path, flags: &InputFlags, options: Options) -> Result<(Files, Loaded), Failure> {
        let (rules, flags, (opened, loaded)) = (rules.to_owned(), flags.clone(), mpsc::channel());
        let files = Files::read(move |sender| {
            let mut inputs = Inputs::open(&rules, &flags.data()?, options, Unnamed::ReadStdin)?;
            inputs.warn();
            let (rules, tables) = (inputs.rules.clone(), inputs.read_tables()?);
            let mut feed = inputs.start()?;
            let _ = opened.send(Loaded { rules, tables });
            loop {
                match feed.step()? {
                    files::Step::Events => sender.send(Step::Events(feed.batch().clone()))?,
                    files::Step::Idle => {}
                    files::Step::End => break,
                }
            }
            let tally = feed.finish()?;
            sender.send(Step::End).map(|()| tally)
        })?;
        match loaded.recv() {
            Ok(loaded) => Ok((files, loaded)),
            Err(_) => match files.inbox.take(PATIENCE * 100).pop() {
                Some(Item::Ended(Err(failure))) => Err(failure),
                _ => Err(Failure::data("the reader has stopped")),
            },
        }
    }

    pub fn replay(replay: Replay, loaded: &Loaded) -> Result<Files, Failure> {
        let (rules, given) = (loaded.rules.clone(), loaded.table_names());
        Files::read(move |sender| {
            let events = replay.read(&rules, &given, |entry| sender.send(entry.into()))?;
            Ok(Tally { events, ..Tally::default() })
        })
    }

    pub fn start(self, until_us: Option<i64>, goes_on: bool, position: &Position) -> Files {
        Files { until_us, goes_on, passed_over: position.consumed, ..self }
    }

    /// The part of a step that is new.
    fn fresh(&mut self, step: Step, clock_us: Option<i64>) -> Option<Step> {
        let known = self.passed_over.saturating_sub(self.read) as usize;
        let Step::Events(events) = step else {
            self.read += 1;
            return (known == 0).then_some(step);
        };
        self.read += events.len() as u64;
        let stale = if self.goes_on { events.times().partition_point(|&time_us| Some(time_us) < clock_us) } else { 0 };
        self.stale += stale as u64;
        match known.max(stale) {
            0 => Some(Step::Events(events)),
            first => (first < events.len()).then(|| Step::Events(events.slice(first..events.len()))),
        }
    }
}

impl Source for Files {
    fn next(&mut self, machine: &mut Machine, wanted: bool) -> Result<Turn, Failure> {
        // The steps before a failure are sound, and have had their turn.
        if let Some(Err(failure)) = &self.end {
            return Err(failure.clone());
        }
        if !wanted {
            thread::sleep(PATIENCE / 10);
            return Ok(Turn::default());
        }
        let mut steps = Vec::new();
        for item in self.inbox.take(PATIENCE) {
            if let Item::Step(Step::Events(events)) = &item {
                self.newest_us = self.newest_us.max(events.times().last().copied());
            }
            let is_last = matches!(item, Item::Step(Step::End) | Item::Ended(Ok(_)));
            if let Some(until_us) = self.until_us.take_if(|_| is_last) {
                // An early one is a step all the same, since a saved position counts it.
                check_until(until_us, self.newest_us);
                steps.extend(self.fresh(Step::Clock(until_us), None));
            }
            match item {
                Item::Step(Step::End) if self.goes_on => {}
                Item::Step(step) => steps.extend(self.fresh(step, machine.progress.clock_us)),
                Item::Ended(end) => self.end = Some(end),
            }
        }
        if let (Some(Ok(_)), 1.., Some(clock_us)) = (&self.end, self.stale, machine.progress.clock_us) {
            let (events, clock) = (counted(self.stale, "event"), Value::Time(clock_us));
            note!("warning: {events} came before the clock of the saved state, now at {clock}, and counted as late");
        }
        Ok(Turn { steps, ended: matches!(self.end, Some(Ok(_))), ..Turn::default() })
    }

    fn position(&mut self, _: bool) -> Position {
        Position { consumed: if self.goes_on { 0 } else { self.read.max(self.passed_over) }, ..Position::default() }
    }

    fn close(&mut self) -> Result<Option<Tally>, Failure> {
        self.inbox.close();
        // A reader of files ends at once, and removes its draft of the rejects. One of a silent pipe may never end.
        for _ in (0..20).take_while(|_| !self.thread.is_finished()) {
            thread::sleep(PATIENCE / 20);
        }
        Ok(self.end.take().and_then(Result::ok).map(|tally| Tally { late: tally.late + self.stale, ..tally }))
    }
}
