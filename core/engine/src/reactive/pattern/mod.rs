//! The reactive pattern matcher, which keeps a set of events for each step and never lists the partial matches.
//!
//! # Terms
//!
//! The [plan] defines *path*, *step*, *role*, *loop*, *negation*, *scope* and *candidate*. In short, a path is a
//! sequence of steps, and a candidate gives each step an event that fits its role. In this module a step is always a
//! path's, and never a stamp's.
//!
//! - A *partial match* has events for the first few steps of a path.
//! - A key's *buffer* holds its events, each once. An event's *position* is its number there, in arrival order.
//! - A *step's set* has the positions of the events that a partial match may have at that step.
//! - The *frontier* is, for each step, the earliest event that a candidate can still have there.
//! - A *wait* is the time from a scope's first event to its deadline, for a path that ends in a negation or a loop.
//!
//! # Algorithm
//!
//! For each event, in the buffer of its key:
//!
//! 1. Remove the events that are too old to matter.
//! 2. Add the event to the set of each step whose role it fits, if it can follow an event in the set before. Queue a
//!    deadline for each wait that it starts ([`matcher`]).
//! 3. If it joined a path's last step, compute the frontier ([`solver`]), and remove all that is before it from the
//!    sets.
//! 4. Read candidates off the sets, best first, and test the conditions that span several events ([`search`]).
//! 5. Emit those that the selection policy picks, and remove the events that the consumption policy uses up.
//!
//! A deadline runs parts 3 to 5 for the keys that wait for it.
//!
//! The obvious incremental algorithm is an automaton with one run for each partial match. But n events at each of k
//! steps make up to nᵏ partial matches, of which most policies emit one. The sets stand for them all in nk bits. The
//! iterative matcher keeps only the events, so each search goes over the same dead ends again. Here the frontier never
//! moves back, so it passes each event at most once for each step.
//!
//! # Cost
//!
//! If every condition reads one event or is part of the key, an event costs amortised O(steps), counting the steps of
//! all paths, beside the rows that it gives. A comparison across steps, such as `B.x > A.x`, is served by an index
//! ([`step_index`]), usually in O(log n). Any other condition across events makes the search try held events one by
//! one, up to all nᵏ choices. `docs/patterns.md` lists the few other shapes whose cost grows with the scope.
//!
//! Space is the kept columns of each event that is held, and its bit in each set. A key is freed once its newest event
//! is as old as the plan's [horizon](plan::Pattern::horizon_us).
//!
//! # Interval ends
//!
//! A scope of length d covers [t, t + d), where t is the time of its first event. Its deadline at t + d runs before any
//! event of that time, which can therefore neither join the match nor block it. Steps are ordered by position, so
//! consecutive steps can have the same time.
//!
//! # Example
//!
//! For `MATCHING [10 SECONDS: A, B, C]`, with the default policy:
//!
//! | Time | Event | Position | Set of A | Set of B | Set of C |
//! |---|---|---|---|---|---|
//! | 0 | A | 0 | 0 | | |
//! | 3 | B | 1 | 0 | 1 | |
//! | 4 | A | 2 | 0, 2 | 1 | |
//! | 5 | A | 3 | 0, 2, 3 | 1 | |
//! | 6 | B | 4 | 0, 2, 3 | 1, 4 | |
//! | 12 | C | 5 | 2, 3 | 1, 4 | 5 |
//!
//! By time 12, position 0 is too old and has been removed. The first positions of the sets are then (2, 1, 5). B must
//! follow A, so it moves up to 4. The frontier is (2, 4, 5), and position 1 leaves B's set for good.
//!
//! The frontier is also the earliest candidate, so the match is the events of times 4, 6 and 12. `RESET` then empties
//! the buffer. `POLICY UNRESTRICTED` would go on to (3, 4, 5) as well. `POLICY RECENT` would search from the other end
//! of the sets, and give only that one.

mod candidate;
mod event_buffer;
mod matcher;
mod positions;
mod search;
mod set_layout;
mod snapshot;
mod solver;
mod step_index;

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use eddyline_lang::expr::select;
use eddyline_lang::plan::pattern::{self as plan, KeyedStream, Path};
use eddyline_types::data::{Cells, Frame, Rows, Stamp};
use eddyline_types::value::Value;

use self::candidate::Candidate;
use self::event_buffer::EventBuffer;
use self::matcher::Matcher;
use self::positions::Positions;
use self::set_layout::{PathSets, SetLayout};
use crate::operator::pattern::{Arrival, EventKey, RoleFilter, count_pending};
use crate::operator::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{Keyed, bytes};

/// One path's sets in one key's buffer, at one moment. [`search`] and [`candidate`] have most of its methods.
#[derive(Clone, Copy)]
struct PathView<'a> {
    layout: &'a SetLayout,
    buffer: &'a EventBuffer,
    now: i64,
    cx: &'a Context<'a>,
    /// The path's index in the plan.
    path_index: usize,
    path: &'a Path,
    path_sets: &'a PathSets,
}

impl<'a> PathView<'a> {
    /// A step's set.
    #[inline]
    fn step(&self, step: usize) -> &'a Positions {
        &self.buffer.sets[self.path_sets.first_step + step]
    }

    /// The same buffer and moment, for another path.
    fn for_path(&self, path_index: usize) -> PathView<'a> {
        PathView {
            path_index,
            path: &self.layout.plan.paths[path_index],
            path_sets: &self.layout.paths[path_index],
            ..*self
        }
    }
}

pub(crate) struct Pattern {
    layout: SetLayout,
    role_filter: RoleFilter,
    state: State,
    /// This and the fields below are kept only so that their memory is reused.
    arrivals: Vec<Arrival>,
    found: Vec<Candidate>,
    /// The keys that have a deadline at one time.
    due: Vec<u32>,
    /// The input rows that fit a role. Under `STRICT` it has every row, since any event can interrupt a match.
    rows: Vec<u32>,
}

#[derive(Default)]
struct State {
    buffers: Keyed<EventBuffer>,
    /// For each length of wait, the deadlines with their keys' ids. Waits of one length end in the order that they
    /// start, so a plain queue keeps them sorted.
    deadlines: Vec<VecDeque<(i64, u32)>>,
    /// The deadlines of keys that were restored, which would belong in the middle of those queues.
    ///
    /// When a key is taken out of the engine, its deadlines stay until they are due. That is harmless: its id is then
    /// free, or belongs to another key, where a needless search finds no match.
    restored_deadlines: BTreeSet<(i64, u32)>,
    /// For each key, a time at which to check whether it has gone idle. A busy key removes its old events as new ones
    /// come, but an idle one needs this timer to be freed. An entry is stale unless its time is its buffer's
    /// [`EventBuffer::idle_check`].
    idle_checks: BinaryHeap<Reverse<(i64, u32)>>,
    /// How many events the buffers hold together.
    held: usize,
}

impl State {
    #[inline(always)]
    fn next_deadline(&self) -> Option<i64> {
        let queued = self.deadlines.iter().filter_map(|queue| Some(queue.front()?.0)).min();
        if self.restored_deadlines.is_empty() {
            return queued;
        }
        self.restored_deadlines.first().map(|&(time, _)| time).into_iter().chain(queued).min()
    }
}

impl Pattern {
    pub fn new(plan: &plan::Pattern) -> Pattern {
        let layout = SetLayout::new(plan);
        let state = State { deadlines: vec![VecDeque::new(); layout.waits_us.len()], ..State::default() };
        Pattern {
            layout,
            role_filter: RoleFilter::new(plan),
            state,
            arrivals: Vec::new(),
            found: Vec::new(),
            due: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Runs the deadlines up to a time, and then frees the keys that have gone idle.
    #[inline]
    fn advance(&mut self, now: i64, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        // The end of the input does not show that an event failed to come, so the waits stay pending.
        if cx.ended {
            return Ok(());
        }
        while let Some(time) = self.state.next_deadline().filter(|&time| time <= now) {
            self.reach_deadline(time, cx, out)?;
        }
        let (State { buffers, idle_checks, held, .. }, horizon_us) = (&mut self.state, self.layout.plan.horizon_us);
        while let Some(mut next) = idle_checks.peek_mut().filter(|next| next.0.0 <= now) {
            let Reverse((time, id)) = *next;
            if buffers.get(id).is_none_or(|buffer| buffer.idle_check != time) {
                PeekMut::pop(next);
                continue;
            }
            let buffer = &mut buffers[id];
            *held -= buffer.len();
            if buffer.newest + horizon_us <= time {
                buffers.remove(id);
                PeekMut::pop(next);
            } else {
                // The key has had events since this check was set. Moving the check only here saves a heap operation
                // for each of them.
                buffer.remove_before(buffer.position_at(time - horizon_us + 1));
                *held += buffer.len();
                buffer.idle_check = buffer.newest + horizon_us;
                *next = Reverse((buffer.idle_check, id));
            }
        }
        Ok(())
    }

    /// Completes the matches of every key that has a deadline at this time.
    #[inline(never)]
    fn reach_deadline(&mut self, time: i64, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let Pattern { layout, state: State { buffers, deadlines, restored_deadlines, held, .. }, found, due, .. } =
            self;
        for queue in deadlines {
            due.extend(std::iter::from_fn(|| queue.pop_front_if(|(other, _)| *other == time)).map(|(_, id)| id));
        }
        while restored_deadlines.first().is_some_and(|&(other, _)| other == time) {
            due.extend(restored_deadlines.pop_first().map(|(_, id)| id));
        }
        due.retain(|&id| buffers.get(id).is_some());
        // The rows of one deadline come in key order.
        buffers.sort(due);
        due.dedup();
        for id in due.drain(..) {
            let buffer = &mut buffers[id];
            *held -= buffer.len();
            Matcher { layout, buffer, stamp: Stamp::deadline(time), cx, found }.reach_deadline(out)?;
            *held += buffer.len();
        }
        Ok(())
    }

    /// Gives a row to each of its keys. It has several if sources read its stream by different keys.
    fn arrive_at_keys(
        &mut self,
        input: &Frame<'_>,
        row: usize,
        cx: &Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        self.role_filter.arrivals(&self.layout.plan, input, row, &mut arrivals);
        for (key, roles) in &arrivals {
            if let Some(id) = self.buffer_for(self.state.buffers.find(key), || key.clone(), *roles, input.stamps[row]) {
                self.arrive(id, *roles, input, row, cx, out)?;
            }
        }
        self.arrivals = arrivals;
        Ok(())
    }

    /// The id of the buffer that an event with these roles goes to, or `None` if the event cannot matter. `known` is
    /// the key's buffer, if it has one. A buffer is made only for an event with one of the
    /// [`SetLayout::opening_roles`].
    #[inline]
    fn buffer_for(&mut self, known: Option<u32>, key: impl Fn() -> EventKey, roles: u64, stamp: Stamp) -> Option<u32> {
        let Pattern { layout, state: State { buffers, idle_checks, .. }, .. } = self;
        match known {
            Some(id) => (roles != 0 || layout.is_strict()).then_some(id),
            None if roles & layout.opening_roles == 0 => None,
            None => {
                let id = buffers.insert(&key(), EventBuffer::new(layout, stamp.time));
                idle_checks.push(Reverse((buffers[id].idle_check, id)));
                Some(id)
            }
        }
    }

    /// Runs the algorithm for one event in one buffer.
    fn arrive(
        &mut self,
        id: u32,
        roles: u64,
        input: &Frame<'_>,
        row: usize,
        cx: &Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let Pattern { layout, state: State { buffers, deadlines, held, .. }, found, .. } = self;
        cx.check(LimitExceeded::Keys, buffers.len())?;
        let (plan, stamp, buffer) = (&layout.plan, input.stamps[row], &mut buffers[id]);
        *held -= buffer.len();
        if !cx.ended {
            buffer.remove_before(buffer.position_at(stamp.time - plan.horizon_us + 1));
        }
        let values = plan.kept.iter().map(|&column| input.columns[column].get(row));
        let wait = |queue: usize| {
            let deadline = (stamp.time + layout.waits_us[queue], id);
            // Several steps, or several events of one instant, can start the same wait.
            if deadlines[queue].back() != Some(&deadline) {
                deadlines[queue].push_back(deadline);
            }
        };
        Matcher { layout, buffer, stamp, cx, found }.arrive(roles, values, wait, out)?;
        *held += buffer.len();
        cx.check(LimitExceeded::PartialMatches, *held)
    }
}

impl Operator for Pattern {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.role_filter.read(input, &cx.env);
        let (mut rows, is_strict) = (std::mem::take(&mut self.rows), self.layout.is_strict());
        select(&self.role_filter.passes, |roles| (roles != 0) | is_strict, &mut rows);
        // Most patterns read one stream by one text field. Such a key is looked up in place, without being copied.
        let text_keys = match &self.layout.plan.keyed_streams[..] {
            [KeyedStream { present: None, key, .. }] if let [key] = key[..] => Some(input.columns[key]),
            _ => None,
        };
        for row in rows.iter().map(|&row| row as usize) {
            self.advance(input.stamps[row].time, cx, out)?;
            let Some(Cells::Text(text_keys)) = text_keys else {
                self.arrive_at_keys(input, row, cx, out)?;
                continue;
            };
            let (known, roles) = (self.state.buffers.find_text(&text_keys[row]), self.role_filter.passes[row]);
            let key = || [Value::Text(text_keys[row].clone())].into_iter().collect();
            if let Some(id) = self.buffer_for(known, key, roles, input.stamps[row]) {
                self.arrive(id, roles, input, row, cx, out)?;
            }
        }
        self.rows = rows;
        self.advance(cx.until.time, cx, out)
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.state.next_deadline().filter(|_| !ended).map(Stamp::deadline)
    }
}

impl Stateful for Pattern {
    fn usage(&self) -> Usage {
        let State { buffers, deadlines, restored_deadlines, held, .. } = &self.state;
        let state_bytes = buffers.iter().map(|(_, buffer)| buffer.bytes()).sum::<u64>();
        let waiting = restored_deadlines.len() + deadlines.iter().map(VecDeque::len).sum::<usize>();
        let bytes = buffers.bytes(2 * bytes::WORD) + state_bytes + waiting as u64 * 2 * bytes::WORD;
        Usage { rows: *held as u64, bytes, keys: buffers.len() as u64 }
    }

    fn pending(&self) -> u64 {
        let (layout, State { buffers, deadlines, restored_deadlines, .. }) = (&self.layout, &self.state);
        let waiting = deadlines.iter().flatten().chain(restored_deadlines).filter(|(_, id)| buffers.get(*id).is_some());
        let waiting = waiting.map(|&(time, id)| (id, Stamp::deadline(time))).collect();
        count_pending(&layout.plan, buffers, waiting, |buffer, cx, out| {
            Matcher { layout, buffer, stamp: cx.until, cx, found: &mut Vec::new() }.reach_deadline(out)
        })
    }
}
