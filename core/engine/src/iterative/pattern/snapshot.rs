//! An iterative pattern to and from a snapshot. Its deadlines and its queue of arrivals follow from the events.

use eddyline_types::data::Stamp;

use super::{Event, KeyEvents, Pattern, State};
use crate::operator::{Persistent, Restoring, pattern};
use crate::snapshot::{self, PatternEvent, PatternKey};
use crate::state::Keys;

impl Persistent for Pattern {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        let event = |event: &Event| PatternEvent {
            time: event.stamp.time,
            roles: event.roles,
            may_join: !event.consumed,
            may_start: !event.has_led,
            values: event.values[..].into(),
        };
        let (held, ids) = (&self.state.keys, self.state.keys.select(keys));
        let key = |(&id, arrivals): (&u32, Vec<i64>)| {
            let newest = *arrivals.last().expect("a key is dropped with its last arrival");
            (held.key(id)[..].into(), PatternKey { newest, events: held[id].events.iter().map(event).collect() })
        };
        snapshot::State::Pattern(ids.iter().zip(self.state.arrivals.times(&ids, keys)).map(key).collect())
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let (snapshot::State::Pattern(saved), State { keys, deadlines, arrivals }) = (state, &mut self.state) else {
            return None;
        };
        // Only the order of a key's events matters to matching, and not which steps brought them.
        let event = |saved: &PatternEvent| Event {
            stamp: Stamp::deadline(saved.time),
            roles: saved.roles,
            consumed: !saved.may_join,
            has_led: !saved.may_start,
            values: saved.values[..].into(),
        };
        let mut times_by_id = Vec::new();
        for (key, PatternKey { newest, events }) in saved {
            // A key whose events `RESET` has dropped stays until the newest would have expired.
            let held = KeyEvents { events: events.iter().map(event).collect(), forgotten: events.is_empty().into() };
            let id = keys.insert_new(key, held)?;
            let times = events.iter().map(|event| event.time).chain(events.is_empty().then_some(*newest));
            times_by_id.push((id, times.collect()));
            let started = events.iter().flat_map(|event| pattern::deadlines(&self.plan, event.time, event.roles));
            started.filter(|&due| due > at.now).for_each(|due| deadlines.set(Stamp::deadline(due), keys.key(id), id));
        }
        arrivals.insert(times_by_id);
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.state.keys.index_by(parts, self.plan.keyed_streams[0].key.len());
        self.state.arrivals.index();
    }

    fn remove(&mut self, removed: Keys<'_>) {
        let State { keys, deadlines, arrivals } = &mut self.state;
        let ids = keys.select(removed);
        for (&id, times) in ids.iter().zip(arrivals.times(&ids, removed)) {
            // The roles of events that `RESET` has dropped are unknown, so every deadline that one could start goes.
            let started = times.into_iter().flat_map(|time| pattern::deadlines(&self.plan, time, u64::MAX));
            started.for_each(|due| deadlines.cancel(Stamp::deadline(due), keys.key(id), id));
            arrivals.cancel(id);
            keys.remove(id);
        }
    }
}
