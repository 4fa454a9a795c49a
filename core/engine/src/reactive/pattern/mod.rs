//! A pattern matched incrementally, with its partial matches shared.
//!
//! For each step a key keeps the set of events at which some partial match stands, so n events at each of k steps stand
//! for up to nᵏ partial matches in nk bits. An event joins a step's set only if it extends one. Each time a candidate
//! could complete, the fronts of the sets move up to the earliest partial match that is still alive, and they never move
//! back. So with conditions on single events and keys, an event costs amortised O(steps) beside the rows that it gives.

mod bounds;
mod candidate;
mod matcher;
mod net;
mod positions;
mod search;
mod snapshot;
mod trail;

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use eddyline_lang::expr::select;
use eddyline_lang::plan::pattern::{self as plan, KeyedStream, Path};
use eddyline_types::data::{Cells, Frame, Rows, Stamp};
use eddyline_types::value::Value;

use self::candidate::Candidate;
use self::matcher::Matcher;
use self::net::{Net, Track};
use self::positions::Positions;
use self::trail::Trail;
use crate::operator::pattern::{Arrival, EventKey, RoleFilter, count_pending};
use crate::operator::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{Keyed, bytes};

/// One path's part of a key's trail, at one moment.
#[derive(Clone, Copy)]
struct View<'a> {
    net: &'a Net,
    trail: &'a Trail,
    now: i64,
    cx: &'a Context<'a>,
    /// The path's position in the plan.
    position: usize,
    path: &'a Path,
    track: &'a Track,
}

impl<'a> View<'a> {
    /// The events at which a partial match stands at this step.
    #[inline]
    fn step(&self, step: usize) -> &'a Positions {
        &self.trail.sets[self.track.steps + step]
    }

    fn on(&self, position: usize) -> View<'a> {
        View { position, path: &self.net.plan.paths[position], track: &self.net.tracks[position], ..*self }
    }
}

pub(crate) struct Pattern {
    net: Net,
    role_filter: RoleFilter,
    state: State,
    arrivals: Vec<Arrival>,
    found: Vec<Candidate>,
    due: Vec<u32>,
    /// The input rows that matter.
    rows: Vec<u32>,
}

#[derive(Default)]
struct State {
    trails: Keyed<Trail>,
    /// For each length of wait, the deadlines with their keys. They are set in the order that they fall.
    deadlines: Vec<VecDeque<(i64, u32)>>,
    /// The deadlines of keys that were restored, which would belong in the middle of those queues.
    ///
    /// The deadlines of a key that has been taken out stay until they fall. Its id is then free, or another key's, for
    /// which a deadline too many finds nothing to do.
    restored_deadlines: BTreeSet<(i64, u32)>,
    /// For each key, a time at which it may have gone idle. A busy key drops its old events as new ones come. An entry
    /// is stale unless it is its trail's [`Trail::review`].
    reviews: BinaryHeap<Reverse<(i64, u32)>>,
    held: usize,
}

impl State {
    #[inline]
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
        let net = Net::new(plan);
        let state = State { deadlines: vec![VecDeque::new(); net.waits_us.len()], ..State::default() };
        Pattern {
            net,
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
        if cx.ended {
            return Ok(());
        }
        while let Some(time) = self.state.next_deadline().filter(|&time| time <= now) {
            self.reach_deadline(time, cx, out)?;
        }
        let (State { trails, reviews, held, .. }, horizon_us) = (&mut self.state, self.net.plan.horizon_us);
        while let Some(mut next) = reviews.peek_mut().filter(|next| next.0.0 <= now) {
            let Reverse((time, id)) = *next;
            if trails.get(id).is_none_or(|trail| trail.review != time) {
                PeekMut::pop(next);
                continue;
            }
            let trail = &mut trails[id];
            *held -= trail.len();
            if trail.newest + horizon_us <= time {
                trails.remove(id);
                PeekMut::pop(next);
            } else {
                trail.forget(trail.at(time - horizon_us + 1));
                *held += trail.len();
                trail.review = trail.newest + horizon_us;
                *next = Reverse((trail.review, id));
            }
        }
        Ok(())
    }

    fn reach_deadline(&mut self, time: i64, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let Pattern { net, state: State { trails, deadlines, restored_deadlines, held, .. }, found, due, .. } = self;
        for queue in deadlines {
            due.extend(std::iter::from_fn(|| queue.pop_front_if(|(other, _)| *other == time)).map(|(_, id)| id));
        }
        while restored_deadlines.first().is_some_and(|&(other, _)| other == time) {
            due.extend(restored_deadlines.pop_first().map(|(_, id)| id));
        }
        due.retain(|&id| trails.get(id).is_some());
        trails.sort(due);
        due.dedup();
        for id in due.drain(..) {
            let trail = &mut trails[id];
            *held -= trail.len();
            Matcher { net, trail, stamp: Stamp::deadline(time), cx, found }.reach_deadline(out)?;
            *held += trail.len();
        }
        Ok(())
    }

    fn take(&mut self, input: &Frame<'_>, row: usize, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        self.role_filter.arrivals(&self.net.plan, input, row, &mut arrivals);
        for (key, roles) in &arrivals {
            if let Some(id) = self.trail(self.state.trails.find(key), || key.clone(), *roles, input.stamps[row]) {
                self.arrive(id, *roles, input, row, cx, out)?;
            }
        }
        self.arrivals = arrivals;
        Ok(())
    }

    /// The trail that an event with these roles joins, if it matters to its key. `known` is the key's trail so far.
    #[inline]
    fn trail(&mut self, known: Option<u32>, key: impl Fn() -> EventKey, roles: u64, stamp: Stamp) -> Option<u32> {
        let Pattern { net, state: State { trails, reviews, .. }, .. } = self;
        match known {
            Some(id) => (roles != 0 || net.is_strict()).then_some(id),
            None if roles & net.openers == 0 => None,
            None => {
                let id = trails.insert(&key(), Trail::new(net, stamp.time));
                reviews.push(Reverse((trails[id].review, id)));
                Some(id)
            }
        }
    }

    fn arrive(
        &mut self,
        id: u32,
        roles: u64,
        input: &Frame<'_>,
        row: usize,
        cx: &Context<'_>,
        out: &mut Rows,
    ) -> Result<(), LimitExceeded> {
        let Pattern { net, state: State { trails, deadlines, held, .. }, found, .. } = self;
        cx.check(LimitExceeded::Keys, trails.len())?;
        let (plan, stamp, trail) = (&net.plan, input.stamps[row], &mut trails[id]);
        *held -= trail.len();
        if !cx.ended {
            trail.forget(trail.at(stamp.time - plan.horizon_us + 1));
        }
        let values = plan.kept.iter().map(|&column| input.columns[column].get(row));
        let wait = |queue: usize| {
            let deadline = (stamp.time + net.waits_us[queue], id);
            if deadlines[queue].back() != Some(&deadline) {
                deadlines[queue].push_back(deadline);
            }
        };
        Matcher { net, trail, stamp, cx, found }.arrive(roles, values, wait, out)?;
        *held += trail.len();
        cx.check(LimitExceeded::PartialMatches, *held)
    }
}

impl Operator for Pattern {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.role_filter.read(input, &cx.env);
        let (mut rows, is_strict) = (std::mem::take(&mut self.rows), self.net.is_strict());
        select(&self.role_filter.passes, |roles| (roles != 0) | is_strict, &mut rows);
        // Most patterns read one stream by one name.
        let names = match &self.net.plan.keyed_streams[..] {
            [KeyedStream { present: None, key, .. }] if let [key] = key[..] => Some(input.columns[key]),
            _ => None,
        };
        for row in rows.iter().map(|&row| row as usize) {
            self.advance(input.stamps[row].time, cx, out)?;
            let Some(Cells::Text(names)) = names else {
                self.take(input, row, cx, out)?;
                continue;
            };
            let (known, roles) = (self.state.trails.find_text(&names[row]), self.role_filter.passes[row]);
            let key = || [Value::Text(names[row].clone())].into_iter().collect();
            if let Some(id) = self.trail(known, key, roles, input.stamps[row]) {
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
        let State { trails, deadlines, restored_deadlines, held, .. } = &self.state;
        let state_bytes = trails.iter().map(|(_, trail)| trail.bytes()).sum::<u64>();
        let waiting = restored_deadlines.len() + deadlines.iter().map(VecDeque::len).sum::<usize>();
        let bytes = trails.bytes(2 * bytes::WORD) + state_bytes + waiting as u64 * 2 * bytes::WORD;
        Usage { rows: *held as u64, bytes, keys: trails.len() as u64 }
    }

    fn pending(&self) -> u64 {
        let (net, State { trails, deadlines, restored_deadlines, .. }) = (&self.net, &self.state);
        let waiting = deadlines.iter().flatten().chain(restored_deadlines).filter(|(_, id)| trails.get(*id).is_some());
        let waiting = waiting.map(|&(time, id)| (id, Stamp::deadline(time))).collect();
        count_pending(&net.plan, trails, waiting, |trail, cx, out| {
            Matcher { net, trail, stamp: cx.until, cx, found: &mut Vec::new() }.reach_deadline(out)
        })
    }
}
