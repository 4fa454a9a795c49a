//! An iterative window to and from a snapshot. It lists every row under every aggregate, and has no totals.

use eddyline_lang::plan::{self, Keep};
use eddyline_types::data::Stamp;
use eddyline_types::value::Value;

use super::{Group, HeldRows, Window, next_loss};
use crate::aggregate::time_avg::{restore_departed, save_departed};
use crate::operator::{Persistent, Restoring};
use crate::snapshot::{Accumulator, CapRows, Column, State, WindowGroup};
use crate::state::Keys;

/// When a sliding window's group loses its oldest row. That follows from the row's time, so it is not saved.
fn implied_due(plan: &plan::Window, group: &Group) -> Option<Stamp> {
    if let Keep::Sliding(retention) = &plan.keep { next_loss(retention, group) } else { None }
}

fn save_group(plan: &plan::Window, group: &Group) -> WindowGroup {
    let rows = &group.rows;
    let caps = plan.counted_caps().iter().enumerate();
    let accumulators = plan.accumulations.iter().enumerate().map(|(position, of)| Accumulator {
        arguments: rows.save_columns(&of.args),
        departed: group.left.get(position).copied().flatten().map(save_departed),
        ..Accumulator::default()
    });
    WindowGroup {
        rows: rows.len() as u64,
        since: group.since,
        due: group.due.filter(|&due| Some(due) != implied_due(plan, group)).map(|due| due.time),
        newest: group.newest[..].into(),
        times: rows.times(),
        caps: caps.map(|(at, cap)| CapRows { key: rows.save_columns(&cap.key), newer: rows.save_newer(at) }).collect(),
        accumulators: accumulators.collect(),
    }
}

/// The group, which is not yet scheduled.
fn restore_group(plan: &plan::Window, saved: &WindowGroup) -> Option<Group> {
    let (caps, no_rows) = (plan.counted_caps(), Column::default());
    let is_whole = |it: &Accumulator| it.positions.is_empty() && it.totals.is_none();
    if saved.times.len() as u64 != saved.rows || !saved.accumulators.iter().all(is_whole) {
        return None;
    }
    let arguments = plan.accumulations.iter().zip(&saved.accumulators);
    let arguments =
        arguments.flat_map(|(of, it)| of.args.iter().zip(it.arguments.iter().chain(std::iter::repeat(&no_rows))));
    let keys = caps.iter().zip(&saved.caps).flat_map(|(cap, saved)| cap.key.iter().zip(&saved.key));
    let newer = saved.caps.iter().map(|cap| cap.newer.clone()).collect();
    let left = saved.accumulators.iter().filter(|_| plan.carries_over()).map(restore_departed);
    let mut newest = saved.newest.to_vec();
    newest.resize(plan.carried.len(), Value::Null);
    Some(Group {
        rows: HeldRows::from_saved(&saved.times, arguments.chain(keys), newer, caps)?,
        newest,
        since: saved.since,
        left: left.collect::<Option<_>>()?,
        ..Group::default()
    })
}

impl Persistent for Window {
    fn save(&self, keys: Keys<'_>) -> State {
        State::Window(self.state.groups.save(keys, |group| save_group(&self.plan, group)))
    }

    fn restore(&mut self, state: &State, _: Restoring<'_>) -> Option<()> {
        let State::Window(groups) = state else { return None };
        for (key, saved) in groups {
            let group = restore_group(&self.plan, saved)?;
            let due = match self.plan.keep {
                Keep::Sliding(_) => saved.due.map(Stamp::end_of_instant).or(implied_due(&self.plan, &group)),
                _ => saved.due.map(Stamp::deadline),
            };
            let id = self.state.groups.insert_new(key, group)?;
            self.state.schedule(id, due);
        }
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.state.groups.index_by(parts, self.plan.group.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        for id in self.state.groups.select(keys) {
            self.state.schedule(id, None);
            self.state.remove(id);
        }
    }
}
