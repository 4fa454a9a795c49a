//! A pattern by its definition: each key holds its events, and whenever a candidate could complete they are searched.
//!
//! A *candidate* is a choice of events that meets the pattern (`candidate`). It completes when its last event arrives, or
//! at a deadline if it must wait out a scope. Of the candidates that complete together, the selection policy picks the
//! *matches* (`search`), and the consumption policy then says which events later candidates may not use (`event`).

pub mod attempt;
mod candidate;
mod event;
mod search;
mod snapshot;

use std::collections::VecDeque;

use eddyline_lang::plan::pattern::{self as plan, Consumption, Selection};
use eddyline_types::data::{Frame, Rows, Stamp};
use eddyline_types::value::Value;

use self::candidate::Matcher;
pub use self::event::{Event, used_up};
use crate::operator::pattern::{self, RoleFilter, count_pending};
use crate::operator::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{ExpiryQueue, Keyed, Timers, bytes};

pub(crate) struct Pattern {
    plan: plan::Pattern,
    role_filter: RoleFilter,
    state: State,
}

#[derive(Default)]
struct State {
    keys: Keyed<KeyEvents>,
    /// Each moment at which a scope that is waited for may end.
    deadlines: Timers,
    /// The time and key of every event within the horizon, oldest first.
    arrivals: ExpiryQueue,
}

#[derive(Clone, Default)]
struct KeyEvents {
    events: VecDeque<Event>,
    /// How many earlier events `RESET` has dropped that still have an entry in [`State::arrivals`].
    forgotten: u64,
}

impl KeyEvents {
    /// Emits what the policy picks among the candidates that complete with the newest event, or at a deadline.
    fn complete(
        &mut self,
        plan: &plan::Pattern,
        stamp: Stamp,
        at_deadline: bool,
        cx: &Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        loop {
            let matcher = Matcher { plan, events: self.events.make_contiguous(), now: stamp.time, at_deadline, cx };
            let picked = matcher.select()?;
            picked.iter().for_each(|candidate| matcher.row(&candidate.members).emit(stamp, out));
            cx.check(LimitExceeded::EmittedRows, out.len())?;
            for members in picked.iter().map(|candidate| &candidate.members) {
                if plan.consumption == Consumption::Reuse {
                    self.events[members[0].event].has_led = plan.selection == Selection::Next;
                }
                for member in used_up(plan.consumption, members) {
                    match plan.consumption {
                        Consumption::Reset => self.forgotten += self.events.drain(..=member.event).len() as u64,
                        _ => self.events[member.event].consumed = true,
                    }
                }
            }
            // Several matches can share a deadline, each made of what the one before has left.
            if picked.is_empty() || !at_deadline || plan.consumption == Consumption::Reuse {
                return Ok(());
            }
        }
    }
}

impl Pattern {
    pub fn new(plan: &plan::Pattern) -> Pattern {
        Pattern { plan: plan.clone(), role_filter: RoleFilter::new(plan), state: State::default() }
    }

    /// Runs the deadlines up to a step, and then drops what is too old to matter.
    fn advance(&mut self, to: Stamp, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let State { keys, deadlines, arrivals } = &mut self.state;
        if cx.ended {
            return Ok(());
        }
        while let Some((due, id)) = deadlines.pop_if(|due, _| due <= to) {
            keys[id].complete(&self.plan, due, true, cx, out)?;
        }
        let too_old = to.time - self.plan.horizon_us;
        arrivals.prepare(too_old);
        while let Some(id) = arrivals.pop_until(too_old) {
            let held = &mut keys[id];
            match held.forgotten {
                0 => drop(held.events.pop_front()),
                _ => held.forgotten -= 1,
            }
            if held.events.is_empty() && held.forgotten == 0 {
                keys.remove(id);
            }
        }
        Ok(())
    }

    fn admit(&mut self, key: &[Value], event: Event, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let (plan, State { keys, deadlines, arrivals }) = (&self.plan, &mut self.state);
        let (id, stamp) = (keys.intern(key), event.stamp);
        for due in pattern::deadlines(plan, stamp.time, event.roles) {
            deadlines.set(Stamp::deadline(due), keys.key(id), id);
        }
        cx.env.touch(1);
        keys[id].events.push_back(event);
        arrivals.push(stamp.time, id);
        cx.check(LimitExceeded::Keys, keys.len())?;
        cx.check(LimitExceeded::PartialMatches, arrivals.len())?;
        keys[id].complete(plan, stamp, false, cx, out)
    }
}

impl Operator for Pattern {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.role_filter.read(input, &cx.env);
        let mut arrivals = Vec::new();
        for (row, &stamp) in input.stamps.iter().enumerate() {
            self.advance(stamp, cx, out)?;
            self.role_filter.arrivals(&self.plan, input, row, &mut arrivals);
            for &(ref key, roles) in &arrivals {
                if roles != 0 || self.plan.selection == Selection::Strict {
                    let values = self.plan.kept.iter().map(|&column| input.columns[column].get(row)).collect();
                    self.admit(key, Event { stamp, roles, consumed: false, has_led: false, values }, cx, out)?;
                }
            }
        }
        self.advance(cx.until, cx, out)
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.state.deadlines.next_due().filter(|_| !ended)
    }
}

impl Stateful for Pattern {
    fn usage(&self) -> Usage {
        let State { keys, deadlines, arrivals } = &self.state;
        let rows: u64 = keys.iter().map(|(_, held)| held.events.len() as u64).sum();
        let row_bytes = 6 * bytes::WORD + self.plan.kept.len() as u64 * bytes::VALUE;
        let clock_bytes = (2 * arrivals.len() as u64 + 6 * deadlines.len() as u64) * bytes::WORD;
        let bytes = keys.bytes(5 * bytes::WORD) + rows * row_bytes + clock_bytes;
        Usage { rows, bytes, keys: keys.len() as u64 }
    }

    fn pending(&self) -> u64 {
        let waiting = self.state.deadlines.iter().map(|(due, id)| (id, due)).collect();
        count_pending(&self.plan, &self.state.keys, waiting, |held, cx, out| {
            held.complete(&self.plan, cx.until, true, cx, out)
        })
    }
}
