//! Where events enter a job: they are read as the rules' fields, numbered, and sent to the stages that read them.
//!
//! An event's number decides its place among the events of its instant. It is made of its input, its position among the
//! events of its task, and that task. So the order does not depend on how packets overtake each other.

use eddyline_engine::Error;
use eddyline_engine::section::Binder;
use eddyline_types::Batch;
use eddyline_types::data::Stamp;
use eddyline_types::time::RANGE;

use crate::exchange::{Exchange, Post, Receivers};
use crate::job::Job;
use crate::packet::Span;
use crate::saved;

const INPUT_BITS: u32 = 6;
const POSITION_BITS: u32 = 42;
const TASK_BITS: u32 = 15;

/// The highest bits of a position count the changes in the number of tasks.
const RESCALE_SHIFT: u32 = POSITION_BITS - 6;

/// It is above that of any event.
const LAST_NUMBER: u64 = u64::MAX - 2;

pub(crate) fn task_of_event(number: u64) -> u32 {
    (number.wrapping_sub(1) % (1 << TASK_BITS)) as u32
}

pub struct Intake {
    identity: u64,
    binder: Binder,
    exchanges: Vec<Exchange>,
    /// The input and the task, in their places in an event's number.
    origin: u64,
    state: saved::Intake,
    span: Span,
}

impl Intake {
    /// The `task`th of the `tasks` that take the events of the job's `input`th source.
    pub fn new(job: &Job, [input, task, tasks]: [u32; 3], receivers: &[Receivers]) -> Result<Intake, Error> {
        if input >> INPUT_BITS > 0 || task >> TASK_BITS > 0 {
            let (inputs, tasks) = (1 << INPUT_BITS, 1 << TASK_BITS);
            return Err(Error::Input(format!("a job can have up to {inputs} inputs, of up to {tasks} tasks each")));
        }
        Ok(Intake {
            identity: job.identity(),
            binder: Binder::new(&job.rules),
            exchanges: Exchange::all(job, None, receivers)?,
            origin: u64::from(input) << (POSITION_BITS + TASK_BITS) | u64::from(task),
            state: saved::Intake { tasks, events: 0, horizon_us: None },
            span: Span::default(),
        })
    }

    /// The time before which its events are late.
    pub fn horizon_us(&self) -> Option<i64> {
        self.state.horizon_us
    }

    /// Notes that no more events before this time will come to it.
    pub fn advance(&mut self, horizon_us: i64) {
        let horizon_us = Some(horizon_us.min(*RANGE.end())).filter(|us| RANGE.contains(us));
        self.state.horizon_us = self.state.horizon_us.max(horizon_us);
        self.span.widen(Span { first: None, last: horizon_us.map(Stamp::deadline) });
    }

    /// Sends events, which may be in any order, to the tasks that need them.
    pub fn push(&mut self, events: &Batch, post: Post<'_>) -> Result<(), Error> {
        let (Some(&first), Some(&last)) = (events.times().iter().min(), events.times().iter().max()) else {
            return Ok(());
        };
        [first, last].into_iter().try_for_each(Error::check_time)?;
        self.span.widen(Span { first: Some(Stamp::deadline(first)), last: Some(Stamp::event(last, LAST_NUMBER)) });
        let Intake { binder, exchanges, origin, state, span, .. } = self;
        // Where the position wraps round, only the order within one instant can change.
        let number = |row: u64| 1 + (*origin | ((state.events + row) % (1 << POSITION_BITS)) << TASK_BITS);
        binder.bind(events, number, |stream, rows| exchanges.iter_mut().for_each(|it| it.add(stream, rows, *span)))?;
        state.events = (state.events + events.len() as u64) % (1 << POSITION_BITS);
        exchanges.iter_mut().for_each(|exchange| exchange.send(*span, false, post));
        Ok(())
    }

    /// Tells every task how far the events reach. It must come before a checkpoint, and before the end of the input.
    pub fn announce(&mut self, post: Post<'_>) {
        self.exchanges.iter_mut().for_each(|exchange| exchange.send(self.span, true, post));
    }

    pub fn save(&self) -> Vec<u8> {
        saved::write(self.identity, &self.state)
    }

    /// Goes on from its own state or, if the number of tasks has changed, from that of any.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let saved::Intake { tasks, events, horizon_us } = saved::read(self.identity, bytes)?;
        let events = events % (1 << POSITION_BITS);
        if tasks == self.state.tasks {
            self.state.events = events;
            horizon_us.into_iter().for_each(|horizon_us| self.advance(horizon_us));
        } else {
            // A key's events may now come through another task, and must still follow those that the old one numbered.
            self.state.events = ((events >> RESCALE_SHIFT) + 1) << RESCALE_SHIFT;
        }
        Ok(())
    }
}
