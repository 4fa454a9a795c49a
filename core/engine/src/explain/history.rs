//! A pattern's recent events, each marked with what the engine's matches did to it.

use std::cell::OnceCell;
use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::pattern::{Consumption, Pattern};
use eddyline_lang::plan::{Origin, QueryInput};
use eddyline_types::data::{Frame, Stamp};
use eddyline_types::sets::set_of;
use eddyline_types::value::Value;

use super::group::positions_by;
use super::sight::{Members, Sight};
use crate::operator::pattern::RoleFilter;
use crate::state::Keyed;

pub(super) struct History {
    plan: Pattern,
    step: usize,
    role_filter: RoleFilter,
    /// The roles that can begin a match.
    pub leading: u64,
    /// For each source, the input column that identifies its rows, and the column of a match's row that lists those.
    member_lists: Vec<(usize, usize, usize)>,
    pub keys: Keyed<Recent>,
    /// Oldest first.
    events: Vec<Seen>,
    /// By key, the positions of its events. It is made for the first answer, once no more events come.
    by_key: OnceCell<Vec<Vec<usize>>>,
    prune_at: usize,
    serial: u64,
}

#[derive(Default)]
pub(super) struct Recent {
    newest_us: i64,
    /// The time of the newest event that could begin a match.
    pub anchor_us: Option<i64>,
    /// For each role, the newest event of its stream, and the newest that fits it.
    last: Vec<[u64; 2]>,
}

pub(super) struct Seen {
    serial: u64,
    pub stamp: Stamp,
    key: u32,
    pub of_stream: u64,
    pub roles: u64,
    pub sight: Arc<Sight>,
    /// The newest match that began with it: its step, and its members.
    pub led: Option<(Stamp, Members)>,
    /// The step of a match that consumed it, or that ended with it and reset the key.
    pub used: Option<Stamp>,
}

impl History {
    const SMALL: usize = 256;

    pub fn new(plan: &Pattern, step: usize, intake: &QueryInput) -> History {
        let member_list = |(position, summary): (usize, &eddyline_lang::plan::pattern::Summary)| {
            let [Expr::Column(field)] = summary.args[..] else { return None };
            let &(source, slot) = plan.fields.get(field)?;
            let is_stamp = matches!(intake.columns.get(plan.kept[slot]), Some((_, Origin::Stamp)));
            is_stamp.then_some((source, plan.kept[slot], plan.fields.len() + 2 + position))
        };
        History {
            role_filter: RoleFilter::new(plan),
            leading: set_of(plan.paths.iter().map(|path| path.steps[0])),
            member_lists: plan.summaries.iter().enumerate().filter_map(member_list).collect(),
            plan: plan.clone(),
            step,
            keys: Keyed::default(),
            events: Vec::new(),
            by_key: OnceCell::new(),
            prune_at: History::SMALL,
            serial: 0,
        }
    }

    /// Takes a frame's rows, and gives each with each of its keys, or with none if its key is null.
    pub fn add(&mut self, frame: &Frame<'_>, env: &Env<'_>) -> Vec<(Arc<Sight>, Option<u32>)> {
        self.role_filter.read(frame, env);
        let (mut arrivals, mut keyed) = (Vec::new(), Vec::new());
        for row in 0..frame.len() {
            let sight = Arc::new(Sight::of(self.step, frame.stamps[row], frame.row(row).collect()));
            self.role_filter.arrivals(&self.plan, frame, row, &mut arrivals);
            keyed.extend(arrivals.is_empty().then(|| (sight.clone(), None)));
            for (key, roles) in &arrivals {
                let lanes = self.plan.keyed_streams.iter().filter(|lane| {
                    lane.present.is_none_or(|present| frame.columns[present].truth(row).is_some())
                        && lane.key.iter().zip(key).all(|(&column, part)| frame.columns[column].get(row) == *part)
                });
                let of_stream = lanes.fold(0, |roles, lane| roles | lane.roles);
                let (id, stamp) = (self.keys.intern(key), frame.stamps[row]);
                self.serial += 1;
                self.keys[id].note(self.serial, stamp.time, [of_stream, *roles], self.leading, self.plan.roles.len());
                keyed.push((sight.clone(), Some(id)));
                let (serial, roles, sight) = (self.serial, *roles, sight.clone());
                self.events.push(Seen { serial, stamp, key: id, of_stream, roles, sight, led: None, used: None });
            }
        }
        keyed
    }

    /// Finds and marks the members of a match, and gives its key. `is_its_key` picks among the keys that one event has.
    pub fn mark(&mut self, found: &mut Sight, is_its_key: impl Fn(&[Value]) -> bool) -> Option<u32> {
        let mut members: Vec<(usize, usize)> = Vec::new();
        for &(source, identity, column) in &self.member_lists {
            let Value::List(stamps) = &found.row[column] else { continue };
            let roles = set_of((0..self.plan.roles.len()).filter(|&role| self.plan.roles[role].source == source));
            for (member, stamp) in stamps.iter().filter_map(|member| Some((member, Stamp::from_value(member)?))) {
                let from = self.events.partition_point(|seen| seen.stamp < stamp);
                let same_step = (from..self.events.len()).take_while(|&event| self.events[event].stamp == stamp);
                let is_it = |seen: &Seen| seen.roles & roles != 0 && seen.sight.row[identity] == *member;
                let fitting = same_step.filter(|&event| is_it(&self.events[event]));
                let best = fitting.min_by_key(|&event| !is_its_key(self.keys.key(self.events[event].key)));
                members.extend(best.map(|event| (event, source)));
            }
        }
        members.sort_unstable();
        let (step, first) = (found.stamp, members.first()?.0);
        let used = match self.plan.consumption {
            Consumption::Reuse => &[][..],
            Consumption::Consume => &members,
            Consumption::Reset => &members[members.len() - 1..],
        };
        used.iter().for_each(|&(event, _)| _ = self.events[event].used.get_or_insert(step));
        found.members = members.iter().map(|&(event, source)| (source, self.events[event].sight.clone())).collect();
        self.events[first].led = Some((step, found.members.clone()));
        Some(self.events[first].key)
    }

    /// How long before a key's newest first event its attempts are told of, and their own events may lie.
    fn reach_us(&self) -> i64 {
        self.plan.horizon_us + self.plan.scope_us
    }

    fn is_told_of(&self, seen: &Seen) -> bool {
        let recent = &self.keys[seen.key];
        let is_near = |anchor: i64| (anchor - self.reach_us()..=anchor + self.plan.scope_us).contains(&seen.stamp.time);
        recent.anchor_us.is_some_and(is_near) || recent.last.as_flattened().contains(&seen.serial)
    }

    pub fn prune(&mut self) {
        if self.events.len() >= self.prune_at {
            let mut events = std::mem::take(&mut self.events);
            events.retain(|seen| {
                seen.stamp.time >= self.keys[seen.key].newest_us - self.reach_us() || self.is_told_of(seen)
            });
            (self.prune_at, self.events) = (2 * events.len() + History::SMALL, events);
        }
    }

    /// A key's events around its newest first event, and its newest of each kind.
    pub fn of(&self, key: u32) -> Vec<&Seen> {
        let by_key = self.by_key.get_or_init(|| positions_by(self.events.iter().map(|seen| seen.key)));
        let events = by_key.get(key as usize).into_iter().flatten().map(|&position| &self.events[position]);
        events.filter(|seen| self.is_told_of(seen)).collect()
    }
}

impl Recent {
    fn note(&mut self, serial: u64, time_us: i64, sets: [u64; 2], leading: u64, roles: usize) {
        self.newest_us = time_us;
        self.anchor_us = (sets[1] & leading != 0).then_some(time_us).or(self.anchor_us);
        self.last.resize(roles, [0; 2]);
        for (role, last) in self.last.iter_mut().enumerate() {
            last.iter_mut().zip(sets).filter(|(_, set)| set & 1 << role != 0).for_each(|(last, _)| *last = serial);
        }
    }
}
