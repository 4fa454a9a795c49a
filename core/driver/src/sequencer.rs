//! Puts a live run's messages in time order, and decides what becomes of one that is late.

use eddyline_formats::Event;

use crate::command::{Command, Round};
use crate::reorder::{ReorderBuffer, Watermark};

#[derive(Default)]
pub struct Sequencer {
    held: ReorderBuffer<Vec<Event>>,
    /// The time that the engine has been given.
    clock_us: Option<i64>,
}

impl Sequencer {
    pub fn clock_us(&self) -> Option<i64> {
        self.clock_us
    }

    /// How many messages wait.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn first_held_us(&self) -> Option<i64> {
        self.held.first_us()
    }

    /// The round that takes new messages in and goes on to a watermark. `deadline_us` is the engine's next.
    pub fn plan(&self, messages: Vec<Event>, watermark_us: Option<i64>, deadline_us: Option<i64>) -> Round<'static> {
        // The clock moves only for a deadline, so that as few messages as possible find themselves behind it.
        let is_due = |time_us: &i64| deadline_us.is_some_and(|deadline_us| deadline_us <= *time_us);
        let commands = watermark_us.filter(is_due).map(Command::Clock).into_iter().collect();
        // Late messages wait at the clock, which may be past the watermark.
        let releases_any =
            |until_us: &i64| !messages.is_empty() || self.first_held_us().is_some_and(|first_us| first_us <= *until_us);
        let watermark_us = watermark_us.max(self.clock_us).filter(releases_any);
        Round { messages, commands, watermark_us }
    }

    /// A message that is behind the clock is taken at the clock's time. Gives how many of those had a time of their own.
    pub(crate) fn hold(&mut self, mut messages: Vec<Event>) -> u64 {
        let (clock_us, mut late) = (self.clock_us.unwrap_or(i64::MIN), 0);
        for message in messages.iter_mut().filter(|message| message.time_us < clock_us) {
            late += u64::from(!message.stamped);
            message.time_us = clock_us;
        }
        self.held.hold(0, messages);
        late
    }

    pub(crate) fn release(&mut self, until_us: i64) -> Vec<Event> {
        let mut due = Vec::new();
        self.held.release(Watermark::at(until_us), &mut due);
        self.move_clock(due.last().map(|message| message.time_us));
        due
    }

    pub(crate) fn move_clock(&mut self, time_us: Option<i64>) {
        self.clock_us = self.clock_us.max(time_us);
    }

    /// The messages that wait, in order.
    pub(crate) fn waiting(&self) -> Vec<Event> {
        let mut all = Vec::new();
        self.held.clone().release(Watermark::at(i64::MAX), &mut all);
        all
    }
}
