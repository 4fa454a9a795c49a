//! A pipe whose events may come in any order.
//!
//! A pipe is either a log that is poured in, or a live feed. In a log, time passes with the newest event, as in a file.
//! In a live feed it passes as on a broker, so that one sender's clock moves no other's, but only up to the newest event.
//! The rows come to the same either way; the guess decides only when they come, and how many are corrected.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use eddyline_connectors::files::Tally;
use eddyline_driver::{
    Action, Arrivals, Command, FiringAlert, RealTime, Rejected, ReorderBuffer, Round, Tick, Watermark,
};
use eddyline_types::Batch;
use eddyline_types::time::{HOUR, MINUTE};

use super::files::Files;
use super::source::{PATIENCE, Position, Source, Turn};
use crate::Driver;
use crate::error::Error;
use crate::rejects::Rejects;
use crate::system::wall_clock_us;

/// A feed is live if its newest event is this near the wall clock, where the pipe pauses. It is a log again if it
/// gives this many events with no pause.
const PRESENT_US: Range<i64> = -15 * MINUTE..26 * HOUR;
const POURED_EVENTS: usize = 4096;

/// While a log that is out of order pours in, it is sorted within twice the greatest delay so far, which as a rule
/// leaves nothing to correct. That holds at most this many events.
const MOST_HELD: usize = 1 << 20;

pub struct Pipe {
    files: Files,
    order: Order,
    /// The events of the actions that wait for the next round.
    actions: Batch,
    /// `--rejects` and the state's folder, for events that prove too old once the reader has closed its file.
    rejects: (Option<PathBuf>, Option<PathBuf>),
}

struct Order {
    held: ReorderBuffer<Batch>,
    newest_us: i64,
    delay_us: i64,
    /// Events since the last pause.
    unpaused: usize,
    /// When all that was held last went on, and when time was last said to pass, if the feed is live.
    flushed: Instant,
    ticked: Option<Instant>,
    was_idle: bool,
    /// Whether the last tick has promised more.
    has_promised: bool,
    is_stopping: bool,
}

impl Pipe {
    pub fn new(files: Files, rejects: Option<PathBuf>, state: Option<PathBuf>) -> Pipe {
        let order = Order {
            held: ReorderBuffer::default(),
            newest_us: i64::MIN,
            delay_us: 0,
            unpaused: 0,
            flushed: Instant::now(),
            ticked: None,
            was_idle: false,
            has_promised: false,
            is_stopping: false,
        };
        Pipe { files, order, actions: Batch::new(), rejects: (rejects, state) }
    }
}

impl Order {
    fn note(&mut self, events: &Batch) {
        for &time_us in events.times() {
            self.newest_us = self.newest_us.max(time_us);
            self.delay_us = self.delay_us.max(self.newest_us - time_us);
        }
        self.unpaused += events.len();
        self.ticked.take_if(|_| self.unpaused >= POURED_EVENTS);
    }

    fn may_be_live(&self) -> bool {
        let is_present = PRESENT_US.contains(&self.newest_us.saturating_sub(wall_clock_us()));
        self.ticked.is_some() || (is_present && self.unpaused < POURED_EVENTS)
    }

    fn tick(&mut self, has_more: bool) -> Tick {
        let real = self.ticked.as_mut().map(|ticked| {
            let elapsed_us = ticked.elapsed().as_micros() as i64;
            *ticked += std::time::Duration::from_micros(elapsed_us.unsigned_abs());
            RealTime { elapsed_us, wall_us: wall_clock_us(), runs_on: false, outages: Vec::new() }
        });
        self.has_promised = has_more;
        Tick { real, has_more }
    }

    /// The events that go on now, and whether more are at hand.
    fn release(&mut self, is_busy: bool, ends: bool) -> (Batch, bool) {
        let (mut events, was_idle) = (Batch::new(), std::mem::replace(&mut self.was_idle, !is_busy));
        if !is_busy && !ends && self.unpaused > 0 && self.may_be_live() {
            self.ticked.get_or_insert_with(Instant::now);
        }
        // A writer that pours a log in falls behind its reader now and then, but not for long.
        let has_paused = was_idle || (self.unpaused < POURED_EVENTS && self.flushed.elapsed() > PATIENCE);
        let flushes = ends || (!is_busy && (self.ticked.is_some() || self.delay_us == 0 || has_paused));
        if flushes || self.held.len() > MOST_HELD {
            self.held.release(Watermark::at(i64::MAX), &mut events);
        } else if !self.may_be_live() {
            self.held.release(Watermark::at(self.newest_us.saturating_sub(2 * self.delay_us)), &mut events);
        }
        if flushes {
            (self.unpaused, self.flushed) = (0, Instant::now());
        }
        (events, !flushes)
    }
}

impl Source for Pipe {
    fn next(&mut self, driver: &mut Driver, wanted: bool) -> Result<Turn<'_>, Error> {
        let (order, mut turn) = (&mut self.order, self.files.next(driver, wanted)?);
        let (mut commands, mut others) = (Vec::new(), Vec::new());
        for command in turn.round.commands {
            let Command::Events(events) = command else {
                others.push(command);
                continue;
            };
            order.note(&events);
            if order.delay_us == 0 && order.held.is_empty() && !order.may_be_live() {
                commands.push(Command::Arrive(Arrivals { events, messages: Cow::default(), tick: order.tick(true) }));
            } else {
                order.held.hold(0, events.into_owned());
            }
        }
        let had_promised = order.has_promised;
        let (events, has_more) = order.release(turn.is_busy, turn.ended || order.is_stopping || !others.is_empty());
        let is_due = |(wait_us, ticked): (i64, Instant)| ticked.elapsed().as_micros() as i64 >= wait_us;
        let wait_us = driver.pending().wait_us;
        let is_owed = had_promised && !has_more && (wait_us.is_some() || !commands.is_empty());
        if !events.is_empty() || is_owed || wait_us.zip(order.ticked).is_some_and(is_due) {
            let tick = order.tick(has_more);
            commands.push(Command::Arrive(Arrivals { events: Cow::Owned(events), messages: Cow::default(), tick }));
        }
        if wanted && !self.actions.is_empty() {
            let (events, tick) = (Cow::Owned(std::mem::take(&mut self.actions)), order.tick(has_more));
            commands.push(Command::Arrive(Arrivals { events, messages: Cow::default(), tick }));
        }
        commands.extend((turn.ended && others.is_empty()).then_some(Command::Settle));
        commands.append(&mut others);
        turn.round = Round::of(commands);
        Ok(turn)
    }

    fn position(&mut self, whole: bool) -> Position {
        self.files.position(whole)
    }

    fn reject(&mut self, rejected: &Rejected) -> Result<(), Error> {
        if self.files.reject_late(rejected)? {
            return Ok(());
        }
        Rejects::new(self.rejects.0.as_deref(), self.rejects.1.as_deref())?.add_event("stdin", rejected)
    }

    /// A pipe's clocks never pass its newest event, so nor does an action.
    fn act(&mut self, action: Action, alerts: &[FiringAlert]) -> Option<Action> {
        let action = Action { time_us: self.order.newest_us.max(action.time_us).max(0), ..action };
        action.add_for(alerts, &mut self.actions);
        Some(action)
    }

    fn stop(&mut self) {
        self.order.is_stopping = true;
    }

    fn close(&mut self) -> Result<Option<Tally>, Error> {
        self.files.close()
    }
}
