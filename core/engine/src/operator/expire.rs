//! `EXPIRE AFTER`: tells when a group has had no row for a time, so that the operators after it forget that group.
//!
//! It passes every row on, and lists the groups that expire during each call. A group expires at the end of an instant,
//! after all else that happens to it then. So a row that comes at that very instant keeps it.

use eddyline_lang::expr::Env;
use eddyline_lang::plan;
use eddyline_types::data::{Frame, Rows, Stamp};

use super::{Context, LimitExceeded, Operator, Persistent, Restoring, Stateful, Usage};
use crate::snapshot::{OutputGroup, State, Values};
use crate::state::{Key, KeyColumns, Keyed, Keys, Timers, bytes};

/// A group that has expired, and the step at which it did.
pub type Expired = (Stamp, Key);

pub(crate) struct Expire {
    plan: plan::Expire,
    groups: Keyed<Group>,
    timers: Timers,
    /// Those of the last call, by step and then by key.
    expired: Vec<Expired>,
}

struct Group {
    due: Stamp,
    /// When its timer goes off. A row moves only `due`, so that a busy group does not pay for a timer with each row.
    timer: Stamp,
}

impl Expire {
    pub fn new(plan: &plan::Expire) -> Expire {
        Expire { plan: plan.clone(), groups: Keyed::default(), timers: Timers::default(), expired: Vec::new() }
    }

    fn run_timers(&mut self, is_due: impl Fn(Stamp) -> bool) {
        let Expire { groups, timers, expired, .. } = self;
        while let Some((timer, id)) = timers.pop_if(|timer, _| is_due(timer)) {
            if groups[id].due > timer {
                groups[id].timer = groups[id].due;
                timers.set(groups[id].due, groups.key(id), id);
            } else {
                expired.push((timer, groups.key(id).clone()));
                groups.remove(id);
            }
        }
    }

    fn start_timer(&mut self, id: u32) {
        self.timers.set(self.groups[id].timer, self.groups.key(id), id);
    }
}

/// Cuts an operator's input wherever a group expires. `run` is given each piece, with the group that expires after it.
pub(crate) fn run_between(
    input: &Frame<'_>,
    expired: &[Expired],
    cx: &Context<'_>,
    mut run: impl FnMut(&Frame<'_>, &Context<'_>, Option<&Expired>) -> Result<(), LimitExceeded>,
) -> Result<(), LimitExceeded> {
    let mut start = 0;
    for next in expired.iter().map(Some).chain([None]) {
        let until = next.map_or(cx.until, |(stamp, _)| *stamp);
        let end = next.map_or(input.len(), |_| input.stamps.partition_point(|&stamp| stamp <= until));
        // An empty frame may have columns of any length.
        let columns = input.columns.iter().map(|&cells| if input.is_empty() { cells } else { cells.slice(start..end) });
        let piece = Frame::new(&input.stamps[start..end], columns);
        let env = Env { lookups: cx.env.lookups, ..Env::new(cx.env.zone) };
        let own = Context { until, env, ..*cx };
        run(&piece, &own, next)?;
        cx.env.touched.update(|count| count + own.env.touched.get());
        cx.env.overflows.update(|count| count + own.env.overflows.get());
        start = end;
    }
    Ok(())
}

impl Operator for Expire {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.expired.clear();
        let keys = KeyColumns::new(input, &self.plan.group);
        // The end of the input does not mean that a group went idle.
        for (row, &stamp) in input.stamps.iter().enumerate().filter(|_| !cx.ended) {
            self.run_timers(|timer| timer < stamp);
            let (key, due) = (keys.at(row), Stamp::end_of_instant(stamp.time + self.plan.after_us));
            match self.groups.find(&key) {
                Some(id) => self.groups[id].due = due.max(self.groups[id].due),
                None => {
                    let id = self.groups.insert(&key, Group { due, timer: due });
                    self.start_timer(id);
                }
            }
        }
        self.run_timers(|timer| !cx.ended && timer <= cx.until);
        if !input.is_empty() {
            out.extend(input, 0..input.len());
        }
        cx.check(LimitExceeded::Keys, self.groups.len())
    }

    fn expired(&self) -> Option<&[Expired]> {
        Some(&self.expired)
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.timers.next_due().filter(|_| !ended)
    }
}

impl Stateful for Expire {
    fn usage(&self) -> Usage {
        Usage { rows: 0, bytes: self.groups.bytes(2 * bytes::WORD), keys: self.groups.len() as u64 }
    }
}

/// It is saved as a cool-down is: a deadline for each group, and no row.
impl Persistent for Expire {
    fn save(&self, keys: Keys<'_>) -> State {
        State::Output(
            self.groups.save(keys, |group| OutputGroup { due: Some(group.due.time), row: Values::from(&[][..]) }),
        )
    }

    fn restore(&mut self, state: &State, _: Restoring<'_>) -> Option<()> {
        let State::Output(saved) = state else { return None };
        for (key, group) in saved {
            let due = Stamp::end_of_instant(group.due?);
            let id = self.groups.insert_new(key, Group { due, timer: due })?;
            self.start_timer(id);
        }
        Some(())
    }

    fn index(&mut self, parts: &[usize]) {
        self.groups.index_by(parts, self.plan.group.len());
    }

    fn remove(&mut self, keys: Keys<'_>) {
        for id in self.groups.select(keys) {
            self.timers.cancel(self.groups[id].timer, self.groups.key(id), id);
            self.groups.remove(id);
        }
    }
}
