//! A pattern's recent events, each marked with what the engine's matches did to it.
//!
//! The attempts that an answer lists began shortly before the key's *anchor*: its newest event that could begin a match.

use std::collections::BTreeSet;
use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::Origin;
use eddyline_lang::plan::pattern::{Pattern, Summary};
use eddyline_types::data::{Frame, Stamp};
use eddyline_types::sets::set_of;
use eddyline_types::value::Value;

use super::log::KeyIndex;
use crate::context::QueryContext;
use crate::row::{Members, TracedRow};
use eddyline_engine::internals::Keyed;
use eddyline_engine::internals::RoleFilter;
use eddyline_engine::internals::used_up;

pub(crate) struct PatternLog {
    plan: Pattern,
    stage: usize,
    role_filter: RoleFilter,
    /// The roles that can begin a match.
    pub leading: u64,
    /// For each source, the input column that identifies its rows, and the column of a match's row that lists those.
    member_lists: Vec<(usize, usize, usize)>,
    /// Whether the query's groups are the pattern's keys, as they are unless it has both `ON` and `GROUP BY`.
    pub keys_are_groups: bool,
    pub keys: Keyed<KeySummary>,
    /// Oldest first.
    events: Vec<LoggedEvent>,
    by_key: KeyIndex,
    serial: u64,
}

#[derive(Default)]
pub(crate) struct KeySummary {
    newest_us: i64,
    /// The time of the newest event that could begin a match.
    pub anchor_us: Option<i64>,
    /// For each role, the serial number of the newest event of its stream, and of the newest that fits it.
    last: Vec<[u64; 2]>,
}

pub(crate) struct LoggedEvent {
    serial: u64,
    pub stamp: Stamp,
    key: u32,
    /// The roles that read its stream, and those of them whose filters it passes.
    pub stream_roles: u64,
    pub roles: u64,
    pub row: Arc<TracedRow>,
    /// The newest match that began with it: its step, and its members.
    pub led: Option<(Stamp, Members)>,
    /// The step of a match that consumed it, or that ended with it and reset the key.
    pub used: Option<Stamp>,
}

impl PatternLog {
    pub(super) fn new(plan: &Pattern, stage: usize, query: QueryContext<'_>) -> PatternLog {
        let (input, written) = (&query.plan.input, query.written);
        let member_list = |(position, summary): (usize, &Summary)| {
            let [Expr::Column(field)] = summary.args[..] else { return None };
            let &(source, slot) = plan.fields.get(field)?;
            let is_stamp = matches!(input.columns.get(plan.kept[slot]), Some((_, Origin::Stamp)));
            is_stamp.then_some((source, plan.kept[slot], plan.fields.len() + 2 + position))
        };
        PatternLog {
            role_filter: RoleFilter::new(plan),
            leading: set_of(plan.paths.iter().map(|path| path.steps[0])),
            member_lists: plan.summaries.iter().enumerate().filter_map(member_list).collect(),
            plan: plan.clone(),
            stage,
            keys: Keyed::default(),
            events: Vec::new(),
            by_key: KeyIndex::default(),
            keys_are_groups: written.group.is_empty() || written.matching.as_ref().is_some_and(|it| it.on.is_empty()),
            serial: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.events.len()
    }

    /// Logs a frame's rows. Gives the position and the copy of each, once for each of its keys, or with none if that is null.
    pub fn add(&mut self, frame: &Frame<'_>, env: &Env<'_>) -> Vec<(usize, Arc<TracedRow>, Option<u32>)> {
        self.role_filter.read(frame, env);
        let (mut arrivals, mut keyed) = (Vec::new(), Vec::new());
        for row in 0..frame.len() {
            let copy = Arc::new(TracedRow::new(self.stage, frame.stamps[row], frame.row(row).collect()));
            self.role_filter.arrivals(&self.plan, frame, row, &mut arrivals);
            keyed.extend(arrivals.is_empty().then(|| (row, copy.clone(), None)));
            for (key, roles) in &arrivals {
                let streams = self.plan.keyed_streams.iter().filter(|stream| {
                    stream.present.is_none_or(|present| frame.columns[present].truth(row).is_some())
                        && stream.key.iter().zip(key).all(|(&column, part)| frame.columns[column].get(row) == *part)
                });
                let stream_roles = streams.fold(0, |roles, stream| roles | stream.roles);
                let (id, stamp) = (self.keys.intern(key), frame.stamps[row]);
                self.serial += 1;
                self.keys[id].note(
                    self.serial,
                    stamp.time,
                    [stream_roles, *roles],
                    self.leading,
                    self.plan.roles.len(),
                );
                keyed.push((row, copy.clone(), Some(id)));
                let (serial, roles, row) = (self.serial, *roles, copy.clone());
                self.events.push(LoggedEvent {
                    serial,
                    stamp,
                    key: id,
                    stream_roles,
                    roles,
                    row,
                    led: None,
                    used: None,
                });
            }
        }
        keyed
    }

    /// Marks the members of a match, which its row lists, and gives its key and those members. An event can be logged under
    /// several keys, and the one that equals the match's `group` is preferred.
    pub(super) fn mark(&mut self, matches: &Frame<'_>, row: usize, group: &[Value]) -> Option<(u32, Members)> {
        let mut members: Vec<(usize, usize)> = Vec::new();
        for &(source, identity, column) in &self.member_lists {
            let Value::List(stamps) = matches.columns[column].get(row) else { continue };
            let roles = set_of((0..self.plan.roles.len()).filter(|&role| self.plan.roles[role].source == source));
            for (member, stamp) in stamps.iter().filter_map(|member| Some((member, Stamp::from_value(member)?))) {
                let from = self.events.partition_point(|logged| logged.stamp < stamp);
                let same_step = (from..self.events.len()).take_while(|&event| self.events[event].stamp == stamp);
                let is_it = |logged: &LoggedEvent| logged.roles & roles != 0 && logged.row.values[identity] == *member;
                let fitting = same_step.filter(|&event| is_it(&self.events[event]));
                let best = fitting.min_by_key(|&event| self.keys.key(self.events[event].key)[..] != *group);
                members.extend(best.map(|event| (event, source)));
            }
        }
        members.sort_unstable();
        let (step, first) = (matches.stamps[row], members.first()?.0);
        let used = used_up(self.plan.consumption, &members);
        used.iter().for_each(|&(event, _)| _ = self.events[event].used.get_or_insert(step));
        let members: Members =
            members.iter().map(|&(event, source)| (source, self.events[event].row.clone())).collect();
        self.events[first].led = Some((step, members.clone()));
        Some((self.events[first].key, members))
    }

    /// How long before the anchor an event can matter to a listed attempt.
    fn reach_us(&self) -> i64 {
        self.plan.horizon_us + self.plan.scope_us
    }

    fn matters(&self, logged: &LoggedEvent) -> bool {
        let recent = &self.keys[logged.key];
        let is_near =
            |anchor: i64| (anchor - self.reach_us()..=anchor + self.plan.scope_us).contains(&logged.stamp.time);
        recent.anchor_us.is_some_and(is_near) || recent.last.as_flattened().contains(&logged.serial)
    }

    /// Keeps the events that matter at the key's anchor, or would at a new one.
    pub(super) fn prune(&mut self) {
        let mut events = std::mem::take(&mut self.events);
        events.retain(|logged| {
            logged.stamp.time >= self.keys[logged.key].newest_us - self.reach_us() || self.matters(logged)
        });
        self.events = events;
    }

    /// Forgets the keys whose events are too old to matter to a new attempt, but for those that are `kept`.
    pub(super) fn forget(&mut self, kept: &BTreeSet<u32>, now_us: i64) {
        let old = self.keys.iter().filter(|(id, key)| key.newest_us < now_us - self.reach_us() && !kept.contains(id));
        old.map(|(id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| drop(self.keys.remove(id)));
        self.events.retain(|logged| self.keys.get(logged.key).is_some());
    }

    /// A key's events around its anchor, and its newest for each role.
    pub fn of_key(&self, key: u32) -> Vec<&LoggedEvent> {
        self.by_key.find(&self.events, key, |logged| logged.key).filter(|logged| self.matters(logged)).collect()
    }
}

impl KeySummary {
    fn note(&mut self, serial: u64, time_us: i64, sets: [u64; 2], leading: u64, roles: usize) {
        self.newest_us = time_us;
        self.anchor_us = (sets[1] & leading != 0).then_some(time_us).or(self.anchor_us);
        self.last.resize(roles, [0; 2]);
        for (role, last) in self.last.iter_mut().enumerate() {
            last.iter_mut().zip(sets).filter(|(_, set)| set & 1 << role != 0).for_each(|(last, _)| *last = serial);
        }
    }
}
