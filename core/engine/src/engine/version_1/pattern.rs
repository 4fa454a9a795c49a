//! The events of patterns.

use std::collections::BTreeMap;

use eddyline_lang::plan::pattern::{Pattern, Selection};
use eddyline_types::sets::{intern, set_of};
use serde::Deserialize;

use super::Migration;
use super::types::{Keyed, Stamp, Strategy, Timers, Value, values};
use crate::snapshot::{PatternEvent, PatternKey, State, decode};

/// One key of the reactive strategy.
#[derive(Deserialize)]
struct Trail {
    /// The position of the oldest event.
    first: u64,
    /// The time and the roles of each.
    events: Vec<(i64, u64)>,
    /// `width` for each event, after those of `spent` that were forgotten.
    values: Vec<Value>,
    width: usize,
    spent: usize,
    newest: i64,
    /// Bitmaps of positions, as each word's number and its bits: one for each step of each path, and then one for each
    /// class of events.
    sets: Vec<Vec<(u64, u64)>>,
}

/// Times, each with the id of a key.
type Queue = Vec<(i64, u32)>;

/// One event of the iterative strategy.
#[derive(Deserialize)]
struct Event {
    stamp: Stamp,
    roles: u64,
    consumed: bool,
    has_led: bool,
    values: Vec<Value>,
}

/// For each of a trail's sets, whether its events may be members of a match, and whether they may start one.
fn set_kinds(plan: &Pattern) -> Vec<(bool, bool)> {
    // A class was the roles that its events had, the roles that they lacked, and whether a loop took from it.
    let mut classes: Vec<(Option<u64>, u64, bool)> = Vec::new();
    let mut add = |class| _ = intern(&mut classes, class);
    for path in &plan.paths {
        path.loops.iter().for_each(|open| add((Some(1 << open.role), 0, true)));
        for negation in &path.negations {
            let inside = negation.after.map_or(0, |step| step + 1)..negation.before.unwrap_or(path.steps.len());
            if negation.conditions.is_empty() {
                add((Some(1 << negation.role), set_of(path.steps[inside].iter().copied()), false));
            }
            add((Some(1 << negation.role), 0, false));
        }
        let gaps = (0..=path.steps.len()).filter(|_| plan.selection == Selection::Strict);
        gaps.map(|gap| path.looped(gap)).filter(|&roles| roles != 0).for_each(|roles| add((None, roles, false)));
    }
    let steps = plan.paths.iter().flat_map(|path| (0..path.steps.len()).map(|step| (true, step == 0)));
    steps.chain(classes.into_iter().map(|(.., is_looped)| (is_looped, false))).collect()
}

fn reactive_key(trail: &Trail, kinds: &[(bool, bool)]) -> Option<PatternKey> {
    let kept = trail.values.get(trail.spent.checked_mul(trail.width)?..)?;
    let event = |(place, &(time, roles)): (usize, &(i64, u64))| {
        let values = values(kept.get(place.checked_mul(trail.width)?..)?.get(..trail.width)?);
        Some(PatternEvent { time, roles, may_join: false, may_start: false, values })
    };
    let mut events: Vec<PatternEvent> = trail.events.iter().enumerate().map(event).collect::<Option<_>>()?;
    for (set, &(joins, starts)) in trail.sets.iter().zip(kinds) {
        for &(word, bits) in set {
            for bit in (0..64).filter(|bit| bits >> bit & 1 == 1) {
                let place = (word.checked_mul(64)? + bit).checked_sub(trail.first)?;
                let event = events.get_mut(usize::try_from(place).ok()?)?;
                event.may_join |= joins;
                event.may_start |= starts;
            }
        }
    }
    (trail.sets.len() == kinds.len()).then_some(PatternKey { newest: trail.newest, events })
}

impl Migration {
    pub(super) fn pattern(self, plan: &Pattern, bytes: &[u8]) -> Option<State> {
        if self.strategy == Strategy::Reactive {
            let (trails, _deadlines, _reviews, _held): (Keyed<Trail>, Vec<Queue>, Queue, usize) = decode(bytes)?;
            let kinds = set_kinds(plan);
            return trails.convert(|_, trail| reactive_key(trail, &kinds)).map(State::Pattern);
        }
        let (keys, _deadlines, arrivals): (Keyed<(Vec<Event>, u64)>, Timers, Queue) = decode(bytes)?;
        let newest: BTreeMap<usize, i64> = arrivals.into_iter().map(|(time, id)| (id as usize, time)).collect();
        let event = |event: &Event| PatternEvent {
            time: event.stamp.time,
            roles: event.roles,
            may_join: !event.consumed,
            may_start: !event.has_led,
            values: values(&event.values),
        };
        let keys = keys.convert(|id, (events, _forgotten)| {
            Some(PatternKey { newest: *newest.get(&id)?, events: events.iter().map(event).collect() })
        });
        keys.map(State::Pattern)
    }
}
