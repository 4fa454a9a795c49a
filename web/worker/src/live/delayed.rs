//! The arrivals of a small example whose events say how long each was on its way.

use std::collections::VecDeque;

use eddyline_core::Value;
use eddyline_driver::{Arrivals, Command, Event, Message, Pending, RealTime, Retention, Tick};
use eddyline_types::time::{HOUR, SECOND};

use super::replay::Script;
use crate::events::{Fields, json, number};
use crate::plan::EDITABLE_EVENTS;
use crate::run::Run;

/// The seconds from an event's time to its arrival.
pub const DELAY_FIELD: &str = "_delay";

/// Well within the history, so that no event is rejected.
const LONGEST_DELAY_US: i64 = 12 * HOUR;

/// Between arrivals the clock takes at most this many steps over the whole example, however often rows fall due.
const MOST_TICKS: i64 = 2000;

pub fn delay_us(fields: &Fields) -> i64 {
    let seconds = fields.iter().find(|(name, _)| name == DELAY_FIELD).and_then(|(_, value)| number(value));
    ((seconds.unwrap_or(0.0) * SECOND as f64).round() as i64).clamp(0, LONGEST_DELAY_US)
}

pub fn set_delay(fields: &mut Fields, delay_us: i64) {
    fields.retain(|(name, _)| name != DELAY_FIELD);
    fields.push((DELAY_FIELD.into(), Value::Float(delay_us.clamp(0, LONGEST_DELAY_US) as f64 / SECOND as f64)));
}

pub fn has_delays(run: &Run) -> bool {
    let count = run.events.times.len();
    let has_delay = |position| run.events.fields(position).any(|(name, _)| name == DELAY_FIELD);
    run.events.is_inline() && !run.setup.is_open() && count <= EDITABLE_EVENTS && (0..count as u32).any(has_delay)
}

pub struct Delays {
    /// With their times of arrival, ascending.
    messages: VecDeque<(i64, Message)>,
    /// `None` before the first command.
    wall_us: Option<i64>,
    span_us: (i64, i64),
    has_ended: bool,
}

impl Delays {
    pub fn of(run: &Run) -> Option<Delays> {
        let message = |(position, &time_us): (u32, &i64)| {
            let (mut fields, stream) = (run.events.owned_fields(position), run.events.origin(position).1);
            let arrival_us = time_us + delay_us(&fields);
            if fields.is_empty() {
                set_delay(&mut fields, 0);
            }
            let event = Event { stream: stream.into(), time_us, stamped: false, fields: json(fields) };
            (arrival_us, Message::new(event, 0, stream))
        };
        let mut messages: Vec<_> = has_delays(run).then(|| (0..).zip(&run.events.times).map(message).collect())?;
        messages.sort_by_key(|(arrival_us, _)| *arrival_us);
        Some(Delays { messages: messages.into(), wall_us: None, span_us: run.setup.span(), has_ended: false })
    }
}

impl Script for Delays {
    fn next(&mut self, pending: Pending) -> Result<Option<Vec<Command<'static>>>, String> {
        let (start_us, end_us) = self.span_us;
        let Some(last_us) = self.wall_us else {
            self.wall_us = Some(start_us);
            return Ok(Some(vec![Command::Correct { retention: Retention::default(), rows: 0 }]));
        };
        let Some(next_us) = self.messages.front().map(|(us, _)| *us).or((last_us < end_us).then_some(end_us)) else {
            let has_ended = std::mem::replace(&mut self.has_ended, true);
            return Ok((!has_ended).then(|| vec![Command::Clock(end_us), Command::End]));
        };
        let least_us = 1 + (end_us - start_us) / MOST_TICKS;
        let due_us = pending.wait_us.map(|wait_us| last_us.saturating_add(wait_us.max(least_us)));
        let wall_us = *self.wall_us.insert(due_us.filter(|&us| us < next_us.min(end_us)).unwrap_or(next_us));
        let count = self.messages.partition_point(|(us, _)| *us <= wall_us);
        let messages = self.messages.drain(..count).map(|(_, message)| message).collect();
        // The sorted events end at `end_us`, so no clock may run on past that while an arrival is awaited.
        let elapsed_us = wall_us.min(end_us) - last_us.min(end_us);
        let real = Some(RealTime { elapsed_us, wall_us, runs_on: true, outages: Vec::new() });
        let arrivals = Arrivals { messages, tick: Tick { real, has_more: false }, ..Arrivals::default() };
        Ok(Some(vec![Command::Arrive(arrivals), Command::Settle]))
    }
}
