//! A reactive pattern to and from a snapshot, which lists each key's events and not its sets of positions. Either way,
//! an event costs O(1) for each set.
//!
//! Restoring puts an event into the set of every step that it fits. That may be more sets than it was in, since an
//! event leaves a set once it can be in no match there. The rows stay the same, because the search tests every
//! constraint itself, and the next search takes the event out again.

use std::cmp::Reverse;

use super::event_buffer::EventBuffer;
use super::set_layout::SetLayout;
use super::{Pattern, State};
use crate::operator::pattern::deadlines;
use crate::operator::{Persistent, Restoring};
use crate::snapshot::{self, PatternEvent, PatternKey};
use crate::state::Keys;

fn save_buffer(layout: &SetLayout, buffer: &EventBuffer) -> PatternKey {
    let first = buffer.end() - buffer.len() as u64;
    let event = |position| {
        let (time, roles, values) = (buffer.time(position), buffer.roles(position), buffer.values(position).into());
        PatternEvent { time, roles, may_join: false, may_start: false, values }
    };
    let mut events: Vec<PatternEvent> = (first..buffer.end()).map(event).collect();
    // An event's roles do not say whether a match has used it up. Only the sets do, so two flags record that:
    // `may_join` for `CONSUME`, and `may_start` for `NEXT`.
    let (steps, classes) = buffer.sets.split_at(layout.step_sets);
    let loops = classes.iter().zip(&layout.classes).filter(|(_, class)| class.is_consumed).map(|(set, _)| set);
    for position in steps.iter().chain(loops).flat_map(|set| set.iter()) {
        events[(position - first) as usize].may_join = true;
    }
    for position in layout.paths.iter().flat_map(|path_sets| steps[path_sets.first_step].iter()) {
        events[(position - first) as usize].may_start = true;
    }
    PatternKey { newest: buffer.newest, events }
}

fn restore_buffer(layout: &SetLayout, saved: &PatternKey) -> EventBuffer {
    let mut buffer = EventBuffer::new(layout, saved.newest);
    for event in &saved.events {
        let position = buffer.push_tentative(event.time, event.roles);
        buffer.commit(event.values.iter().cloned());
        for (path, path_sets) in layout.plan.paths.iter().zip(&layout.paths).filter(|_| event.may_join) {
            for (step, role) in path.steps.iter().enumerate() {
                if event.roles & 1 << role != 0 && (step > 0 || event.may_start) {
                    buffer.sets[path_sets.first_step + step].push(position);
                }
            }
        }
        for (class, set) in layout.classes.iter().zip(&mut buffer.sets[layout.step_sets..]) {
            if class.has(event.roles) && (event.may_join || !class.is_consumed) {
                set.push(position);
            }
        }
    }
    buffer.newest = saved.newest;
    buffer
}

impl Persistent for Pattern {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        snapshot::State::Pattern(self.state.buffers.save(keys, |buffer| save_buffer(&self.layout, buffer)))
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let snapshot::State::Pattern(saved) = state else { return None };
        let State { buffers, restored_deadlines, idle_checks, held, .. } = &mut self.state;
        for (key, saved) in saved {
            let id = buffers.insert_new(key, restore_buffer(&self.layout, saved))?;
            *held += buffers[id].len();
            idle_checks.push(Reverse((buffers[id].idle_check, id)));
            let members = saved.events.iter().filter(|event| event.may_join);
            let started = members.flat_map(|event| deadlines(&self.layout.plan, event.time, event.roles));
            restored_deadlines.extend(started.filter(|&due| due > at.now).map(|due| (due, id)));
        }
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.state.buffers.index_by(parts, self.layout.plan.keyed_streams[0].key.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        let State { buffers, deadlines, restored_deadlines, idle_checks, held } = &mut self.state;
        buffers.select(keys).into_iter().for_each(|id| *held -= buffers.remove(id).len());
        // What is restored next may be from an earlier time, and its deadlines would be queued behind these.
        if buffers.is_empty() {
            deadlines.iter_mut().for_each(|queue| queue.clear());
            restored_deadlines.clear();
        }
        // The checks of the removed keys are stale. Rebuilding the heap only when they are most of it is amortised
        // O(1).
        if idle_checks.len() > 2 * buffers.len() {
            *idle_checks = buffers.iter().map(|(id, buffer)| Reverse((buffer.idle_check, id))).collect();
        }
    }
}
