//! A reactive window to and from a snapshot.
//!
//! A snapshot lists each group's rows by position, so restoring numbers them from 0, adds them to the accumulators
//! again, and rebuilds the schedule from their times and from when each group is due. The cost follows the state of the
//! keys that are saved, restored or removed, with a sort where rows must be put in order.
//!
//! In a tumbling or hopping window of time, the first restored group sets the deadline for all. Groups can disagree on
//! it only if they come from several engines that have finished, and then nothing more will run.

use eddyline_lang::plan::{self, Keep, Retention};
use eddyline_types::data::Stamp;

use super::batches::{Batches, SessionEnd};
use super::changes::Group;
use super::hop::Hop;
use super::sliding::{Eviction, Mixed, Sliding};
use super::{Schedule, State, Window, saved_accumulators};
use crate::aggregate::Leaving;
use crate::operator::{Persistent, Restoring};
use crate::snapshot::{self, CapRows, Ordinals, Values, WindowGroup};
use crate::state::{Keyed, Keys};

/// Saved groups, each with the id that it has been given.
type Restored<'a> = [(u32, &'a WindowGroup)];

impl Window {
    /// How many values [`State::newest`] has for each group.
    fn carried_width(&self) -> usize {
        self.carried.as_ref().map_or(0, Vec::len)
    }

    /// When a group next reports without a new row, if it is waiting to.
    fn due(&self, id: u32) -> Option<i64> {
        let group = &self.state.groups[id];
        match (&self.state.schedule, &self.plan.keep) {
            (Schedule::Sliding(sliding), _) => {
                (group.is_waiting && group.has_unreported_loss).then_some(sliding.instant)
            }
            (Schedule::Batches(batches), Keep::Session(_)) => Some(batches.ends[id as usize].due),
            (Schedule::Batches(batches), _) => batches.open.filter(|_| group.is_in_batch()).map(|(_, end)| end),
            (Schedule::Hop(hop), _) => hop.next_end.filter(|_| group.is_in_batch()),
        }
    }

    /// Restores all of a group but its place in the schedule, and gives its id.
    fn restore_group(&mut self, key: &Values, saved: &WindowGroup) -> Option<u32> {
        let &WindowGroup { rows, since, due, .. } = saved;
        let mut group = Group { added: rows, held: rows, since, has_unreported_loss: false, is_waiting: false };
        if let Keep::Sliding(_) = self.plan.keep {
            (group.has_unreported_loss, group.is_waiting) = (due.is_some(), due.is_some());
            // A group that lost its last row at this instant has not been reset yet. A count above 0 keeps `since` as
            // it is if another row comes at the same instant.
            group.added = rows.max(due.is_some().into());
        } else {
            group.is_waiting = due.is_some() && rows == 0;
        }
        let (id, width) = (self.state.groups.insert_new(key, group)?, self.carried_width());
        self.state.held = self.state.held.checked_add(rows).filter(|&held| held <= i64::MAX as u64)?;
        self.state.newest.pad((id as usize + 1) * width);
        for column in 0..width {
            self.state.newest[id as usize * width + column] = saved.newest.get(column).cloned().into();
        }
        let mut accumulators = self.plan.accumulations.iter().zip(&mut self.accumulators).zip(&saved.accumulators);
        accumulators
            .try_for_each(|((plan, all), saved)| saved_accumulators::restore(plan, &mut **all, id, saved, rows))
            .map(|()| id)
    }
}

impl Persistent for Window {
    fn save(&self, keys: Keys<'_>) -> snapshot::State {
        let State { groups, schedule, newest, .. } = &self.state;
        let (ids, width) = (groups.select(keys), self.carried_width());
        let group = |&id: &u32| {
            let Group { held, since, .. } = groups[id];
            let newest = (0..width).map(|column| newest[id as usize * width + column].clone()).collect();
            let saved = WindowGroup { rows: held, since, due: self.due(id), newest, ..WindowGroup::default() };
            (groups.key(id)[..].into(), saved)
        };
        let mut saved: Vec<(Values, WindowGroup)> = ids.iter().map(group).collect();

        // By group, the ordinals of its rows, unless those are consecutive.
        let mut listed = Vec::new();
        match (schedule, &self.plan.keep) {
            (Schedule::Hop(hop), _) => {
                saved.iter_mut().zip(hop.rows.times(&ids, keys)).for_each(|((_, group), times)| group.times = times);
            }
            (Schedule::Sliding(Sliding { eviction: Eviction::Age(queue), .. }), Keep::Sliding(retention)) => {
                for ((_, group), expiries) in saved.iter_mut().zip(queue.times(&ids, keys)) {
                    group.times = row_times(retention, expiries);
                }
            }
            (Schedule::Sliding(Sliding { eviction: Eviction::Mixed(mixed), .. }), Keep::Sliding(retention)) => {
                let mut slots: Vec<u32> = mixed.evictor.caps[0].select(keys).collect();
                // By group id and then ordinal, so that each group's rows are one run, in the order of `saved`.
                slots.sort_unstable_by_key(|&slot| mixed.rows[slot as usize]);
                let mut rest = &slots[..];
                for (_, group) in &mut saved {
                    let own;
                    (own, rest) = rest.split_at(group.rows as usize);
                    mixed.save(own, &self.plan, retention, group);
                    listed.push(own.iter().map(|&slot| mixed.rows[slot as usize].1).collect::<Vec<_>>());
                }
            }
            _ => {}
        }

        let leaving = schedule.leaving();
        for (position, (&id, (_, group))) in ids.iter().zip(&mut saved).enumerate() {
            let ordinals = match listed.get(position) {
                Some(listed) => Ordinals::Listed(listed),
                None if leaving == Leaving::Never => Ordinals::Unused,
                None => Ordinals::From(groups[id].added - groups[id].held),
            };
            let accumulators = self.plan.accumulations.iter().zip(&self.accumulators);
            group.accumulators =
                accumulators.map(|(plan, all)| saved_accumulators::save(plan, &**all, id, ordinals)).collect();
        }
        snapshot::State::Window(saved)
    }

    fn restore(&mut self, state: &snapshot::State, at: Restoring<'_>) -> Option<()> {
        let snapshot::State::Window(saved) = state else { return None };
        let restored = saved.iter().map(|(key, group)| Some((self.restore_group(key, group)?, group)));
        let restored: Vec<_> = restored.collect::<Option<_>>()?;
        let State { groups, schedule, .. } = &mut self.state;
        match (schedule, &self.plan.keep) {
            (Schedule::Sliding(sliding), Keep::Sliding(retention)) => {
                sliding.restore(&restored, groups, &self.plan, retention)
            }
            (Schedule::Batches(batches), keep) => batches.restore(&restored, groups, keep, at.now),
            (Schedule::Hop(hop), _) => hop.restore(&restored),
            (Schedule::Sliding(_), _) => None,
        }
    }

    fn index(&mut self, parts: &[usize]) {
        let State { groups, schedule, .. } = &mut self.state;
        groups.index_by(parts, self.plan.group.len());
        match (schedule, &self.plan.keep) {
            (Schedule::Sliding(Sliding { eviction: Eviction::Age(rows), .. }) | Schedule::Hop(Hop { rows, .. }), _) => {
                rows.index();
            }
            // Every row is under every cap, so the first one finds all the rows of a key.
            (Schedule::Sliding(Sliding { eviction: Eviction::Mixed(mixed), .. }), Keep::Sliding(retention)) => {
                let key = &retention.caps[0].key;
                let in_cap = |&part: &usize| key.iter().position(|&column| column == self.plan.group[part]);
                let parts: Option<Vec<usize>> = parts.iter().map(in_cap).collect();
                mixed.evictor.caps[0].index_by(&parts.expect("rules split by parts of each cap's key"), key.len());
            }
            _ => {}
        }
    }

    fn remove(&mut self, keys: Keys<'_>) {
        let State { groups, schedule, held, .. } = &mut self.state;
        let ids = groups.select(keys);
        for &id in &ids {
            match schedule {
                Schedule::Sliding(Sliding { eviction: Eviction::Age(rows), .. }) | Schedule::Hop(Hop { rows, .. }) => {
                    rows.cancel(id);
                }
                Schedule::Batches(Batches { sessions, ends, .. }) if matches!(self.plan.keep, Keep::Session(_)) => {
                    sessions.cancel(Stamp::deadline(ends[id as usize].timer), groups.key(id), id);
                }
                _ => {}
            }
            *held -= groups.remove(id).held;
            self.accumulators.iter_mut().for_each(|accumulator| accumulator.forget(id));
        }
        match schedule {
            // With nothing left, no batch is open, and what is restored next may be from any time.
            _ if groups.is_empty() => *schedule = Schedule::new(&self.plan),
            Schedule::Sliding(sliding) => {
                sliding.waiting.note_removed(ids.len(), groups, |group| group.is_waiting);
                if let Eviction::Mixed(mixed) = &mut sliding.eviction {
                    let slots: Vec<u32> = mixed.evictor.caps[0].select(keys).collect();
                    slots.iter().for_each(|&slot| mixed.evictor.remove(slot));
                    mixed.free.extend(slots);
                }
            }
            Schedule::Batches(Batches { waiting, .. }) | Schedule::Hop(Hop { waiting, .. }) => {
                waiting.note_removed(ids.len(), groups, Group::is_in_batch);
            }
        }
    }
}

/// The times of rows that expire at these times, or none if rows do not expire.
fn row_times(retention: &Retention, expiries: impl IntoIterator<Item = i64>) -> Vec<i64> {
    let Some(expiry) = &retention.expiry else { return Vec::new() };
    expiries.into_iter().map(|leaves| expiry.earliest_leaving_at(leaves)).collect()
}

/// `None` unless the group has the time of every row.
fn all_times(group: &WindowGroup) -> Option<impl Iterator<Item = i64>> {
    (group.times.len() as u64 == group.rows).then(|| group.times.iter().copied())
}

impl Sliding {
    fn restore(
        &mut self,
        restored: &Restored<'_>,
        groups: &Keyed<Group>,
        plan: &plan::Window,
        retention: &Retention,
    ) -> Option<()> {
        for &(id, group) in restored {
            if let Some(instant) = group.due {
                self.waiting.push(id);
                self.instant = instant;
            }
        }
        match (&mut self.eviction, &retention.expiry) {
            (Eviction::Count(cap), _) => restored.iter().all(|(_, group)| group.rows <= *cap).then_some(()),
            (Eviction::Age(queue), Some(expiry)) => {
                let expiries = |&(id, group)| Some((id, all_times(group)?.map(|time| expiry.of(time)).collect()));
                restored.iter().map(expiries).collect::<Option<_>>().map(|expiries| queue.insert(expiries))
            }
            (Eviction::Mixed(mixed), _) => mixed.restore(restored, groups, plan, retention),
            _ => Some(()),
        }
    }
}

impl Mixed {
    /// Writes down the times and caps of a group's rows, which are in these slots.
    fn save(&self, slots: &[u32], plan: &plan::Window, retention: &Retention, group: &mut WindowGroup) {
        group.times = row_times(retention, slots.iter().map(|&slot| self.evictor.expiry(slot)));
        for (cap, lists) in plan.counted_caps().iter().zip(&self.evictor.caps) {
            let part = |part: usize| slots.iter().map(|&slot| lists.key(slot)[part].clone()).collect();
            let newer = slots.iter().map(|&slot| lists.pushed_since(slot)).collect();
            group.caps.push(CapRows { key: (0..cap.key.len()).map(part).collect(), newer });
        }
    }

    fn restore(
        &mut self,
        restored: &Restored<'_>,
        groups: &Keyed<Group>,
        plan: &plan::Window,
        retention: &Retention,
    ) -> Option<()> {
        let (mut expiries, mut caps) = (Vec::new(), vec![Vec::new(); retention.caps.len()]);
        for &(id, group) in restored {
            let leaves = match &retention.expiry {
                Some(expiry) => all_times(group)?.map(|time| expiry.of(time)).collect(),
                None => Vec::new(),
            };
            for row in 0..group.rows as usize {
                let slot = self.allocate(id, row as u64);
                expiries.extend(leaves.get(row).map(|&leaves| (leaves, slot)));
                // A single cap on the group itself is not saved, since a row's position says how many are newer.
                if plan.counted_caps().is_empty() {
                    caps[0].push((slot, groups.key(id).iter().cloned().collect(), group.rows - 1 - row as u64));
                }
                for (cap_rows, cap) in caps.iter_mut().zip(&group.caps) {
                    cap_rows.push((slot, cap.key.iter().map(|part| part.cells().get(row)).collect(), cap.newer[row]));
                }
            }
        }
        self.evictor.restore_expiries(expiries);
        caps.into_iter().enumerate().try_for_each(|(cap, cap_rows)| self.evictor.restore_cap(retention, cap, cap_rows))
    }
}

impl Batches {
    fn restore(&mut self, restored: &Restored<'_>, groups: &Keyed<Group>, keep: &Keep, now: i64) -> Option<()> {
        for &(id, group) in restored {
            match (keep, group.due) {
                (Keep::Rows(size), None) if group.rows < *size => {}
                (Keep::Clock(_), None) if group.rows == 0 => {}
                (Keep::Clock(calendar), Some(end)) => {
                    self.open.get_or_insert_with(|| (calendar.bounds(now).0, end));
                    self.waiting.push(id);
                }
                (Keep::Session(_), Some(due)) if group.rows > 0 => {
                    self.ends.pad(id as usize + 1);
                    self.ends[id as usize] = SessionEnd { due, timer: due };
                    self.set_session_timer(id, groups);
                }
                _ => return None,
            }
        }
        Some(())
    }
}

impl Hop {
    fn restore(&mut self, restored: &Restored<'_>) -> Option<()> {
        for &(id, group) in restored {
            match group.due {
                None if group.rows == 0 => {}
                Some(end) => {
                    self.next_end.get_or_insert(end);
                    self.waiting.push(id);
                }
                None => return None,
            }
        }
        let times = |&(id, group)| Some((id, all_times(group)?.collect()));
        restored.iter().map(times).collect::<Option<_>>().map(|times| self.rows.insert(times))
    }
}
