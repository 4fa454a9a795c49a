//! A reactive pattern to and from a snapshot, which lists each key's events and not its sets of positions.
//!
//! Restoring puts an event into the set of every step that it fits. That may be more sets than it was in, since an
//! event leaves a set once it can be in no match there. The rows stay the same, because the search tests every
//! constraint itself, and the next search takes the event out again.

use std::cmp::Reverse;

use super::net::Net;
use super::trail::Trail;
use super::{Pattern, State};
use crate::operator::pattern::deadlines;
use crate::operator::{Persistent, Restoring};
use crate::snapshot::{self, PatternEvent, PatternKey};
use crate::state::Keys;

fn save_trail(net: &Net, trail: &Trail) -> PatternKey {
    let first = trail.end() - trail.len() as u64;
    let event = |position| {
        let (time, roles, values) = (trail.time(position), trail.roles(position), trail.values(position).into());
        PatternEvent { time, roles, may_join: false, may_start: false, values }
    };
    let mut events: Vec<PatternEvent> = (first..trail.end()).map(event).collect();
    let (steps, classes) = trail.sets.split_at(net.step_sets);
    let loops = classes.iter().zip(&net.classes).filter(|(_, class)| class.is_consumed).map(|(set, _)| set);
    for position in steps.iter().chain(loops).flat_map(|set| set.iter()) {
        events[(position - first) as usize].may_join = true;
    }
    for position in net.tracks.iter().flat_map(|track| steps[track.steps].iter()) {
        events[(position - first) as usize].may_start = true;
    }
    PatternKey { newest: trail.newest, events }
}

fn restore_trail(net: &Net, saved: &PatternKey) -> Trail {
    let mut trail = Trail::new(net, saved.newest);
    for event in &saved.events {
        let position = trail.propose(event.time, event.roles);
        trail.keep(event.values.iter().cloned());
        for (path, track) in net.plan.paths.iter().zip(&net.tracks).filter(|_| event.may_join) {
            for (step, role) in path.steps.iter().enumerate() {
                if event.roles & 1 << role != 0 && (step > 0 || event.may_start) {
                    trail.sets[track.steps + step].push(position);
                }
            }
        }
        for (class, set) in net.classes.iter().zip(&mut trail.sets[net.step_sets..]) {
            if class.has(event.roles) && (event.may_join || !class.is_consumed) {
                set.push(position);
            }
        }
    }
    trail.newest = saved.newest;
    trail
}

impl Persistent for Pattern {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        snapshot::State::Pattern(self.state.trails.save(keys, |trail| save_trail(&self.net, trail)))
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let snapshot::State::Pattern(saved) = state else { return None };
        let State { trails, restored_deadlines, reviews, held, .. } = &mut self.state;
        for (key, saved) in saved {
            let id = trails.insert_new(key, restore_trail(&self.net, saved))?;
            *held += trails[id].len();
            reviews.push(Reverse((trails[id].review, id)));
            let members = saved.events.iter().filter(|event| event.may_join);
            let started = members.flat_map(|event| deadlines(&self.net.plan, event.time, event.roles));
            restored_deadlines.extend(started.filter(|&due| due > at.now).map(|due| (due, id)));
        }
        Some(())
    }

    fn index(&mut self, part: usize) {
        self.state.trails.index_by(part, self.net.plan.keyed_streams[0].key.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        let State { trails, deadlines, restored_deadlines, reviews, held } = &mut self.state;
        trails.select(keys).into_iter().for_each(|id| *held -= trails.remove(id).len());
        // What is restored next may be from an earlier time, and its deadlines would be queued behind these.
        if trails.len() == 0 {
            deadlines.iter_mut().for_each(|queue| queue.clear());
            restored_deadlines.clear();
        }
        if reviews.len() > 2 * trails.len() {
            *reviews = trails.iter().map(|(id, trail)| Reverse((trail.review, id))).collect();
        }
    }
}
