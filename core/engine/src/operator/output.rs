//! `OUTPUT`: changes only, cool-down and debounce, for each group.
//!
//! An alert's cool-down never leaves a receiver with the wrong state for longer than it lasts. Only `firing` rows start
//! it. One that comes while it runs is held back: it goes out when the cool-down ends, unless its `resolved` comes
//! first, and then neither does. Every other `resolved` goes out at once.

use eddyline_lang::plan::{self, OutputRule};
use eddyline_types::data::{Alert, Frame, Rows, Stamp};
use eddyline_types::value::Value;
use serde::{Deserialize, Serialize};

use super::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{Key, KeyColumns, Keyed, Timers, bytes, decode, encode};

pub(crate) struct OutputControl {
    plan: plan::OutputControl,
    state: State,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    groups: Keyed<Group>,
    timers: Timers,
}

#[derive(Serialize, Deserialize)]
struct Group {
    /// When the cool-down or the debounce ends.
    due: Stamp,
    /// What was last emitted, for `ON CHANGE`; what will be, for a debounce and for an alert that is held back.
    values: Vec<Value>,
}

impl OutputControl {
    pub fn new(plan: &plan::OutputControl) -> OutputControl {
        OutputControl { plan: plan.clone(), state: State::default() }
    }

    fn debounces(&self) -> bool {
        matches!(self.plan.rule, OutputRule::Debounce(_))
    }

    fn gives_rows_later(&self) -> bool {
        matches!(self.plan.rule, OutputRule::Debounce(_) | OutputRule::AlertCoolDown(_))
    }

    /// Runs the timers up to a step, or up to the row of a `next` key in that step.
    fn pass(&mut self, until: Stamp, next: Option<&[Value]>, ended: bool, out: &mut Rows) {
        if let OutputRule::AlertCoolDown(us) = self.plan.rule {
            // An alert that resolves just as its cool-down ends is not still firing, so a group's own row comes first.
            let is_before = |key: &Key| next.is_none_or(|next| key[..] < *next);
            let is_due = |due: Stamp, key: &Key| !ended && (due < until || (due == until && is_before(key)));
            return self.state.end_alerts_cool_downs(us, is_due, out);
        }
        let debounces = self.debounces();
        let State { groups, timers } = &mut self.state;
        while let Some((due, id)) = timers.pop_if(|due, _| due <= until && !(ended && debounces)) {
            // A debounce that is put off leaves its timer alone, so that a burst costs one timer and not one a row.
            if groups[id].due > due {
                timers.set(groups[id].due, groups.key(id), id);
                continue;
            }
            let group = groups.remove(id);
            if debounces {
                out.push(due, group.values);
            }
        }
    }

    /// Whether the row goes out now.
    fn take(&mut self, input: &Frame<'_>, row: usize, key: &[Value]) -> bool {
        let State { groups, timers } = &mut self.state;
        let (known, stamp) = (groups.find(key), input.stamps[row]);
        match &self.plan.rule {
            OutputRule::AlertCoolDown(us) => self.state.take_alert(input, row, key, known, *us),
            OutputRule::OnChange(columns) => {
                let values = || columns.iter().map(|&column| input.columns[column].get(row));
                if known.is_some_and(|id| groups[id].values.iter().cloned().eq(values())) {
                    return false;
                }
                let id = known.unwrap_or_else(|| groups.insert(key, Group { due: stamp, values: Vec::new() }));
                groups[id].values.clear();
                groups[id].values.extend(values());
                true
            }
            OutputRule::CoolDown(us) | OutputRule::Debounce(us) => {
                let due = Stamp::deadline(stamp.time + us);
                let id = known.unwrap_or_else(|| {
                    let id = groups.insert(key, Group { due, values: Vec::new() });
                    timers.set(due, groups.key(id), id);
                    id
                });
                if let OutputRule::CoolDown(_) = self.plan.rule {
                    return known.is_none();
                }
                let group = &mut groups[id];
                group.due = group.due.max(due);
                group.values.clear();
                group.values.extend(input.row(row));
                false
            }
        }
    }
}

impl State {
    fn start_cool_down(&mut self, id: u32, due: Stamp) {
        self.groups[id].due = due;
        self.timers.set(due, self.groups.key(id), id);
    }

    /// Whether an alert's row goes out now.
    fn take_alert(&mut self, input: &Frame<'_>, row: usize, key: &[Value], known: Option<u32>, us: i64) -> bool {
        let (stamp, alert) = (input.stamps[row], input.columns[input.columns.len() - 1].get(row));
        if alert.as_str() == Some(Alert::Resolved.as_str()) {
            return known.is_none_or(|id| std::mem::take(&mut self.groups[id].values).is_empty());
        }
        let id = match known {
            Some(id) if stamp < self.groups[id].due => {
                self.groups[id].values = input.row(row).collect();
                return false;
            }
            Some(id) => {
                self.timers.cancel(self.groups[id].due, self.groups.key(id), id);
                id
            }
            None => self.groups.insert(key, Group { due: stamp, values: Vec::new() }),
        };
        self.start_cool_down(id, Stamp::deadline(stamp.time + us));
        true
    }

    fn end_alerts_cool_downs(&mut self, us: i64, is_due: impl Fn(Stamp, &Key) -> bool, out: &mut Rows) {
        while let Some((due, id)) = self.timers.pop_if(&is_due) {
            let held_back = std::mem::take(&mut self.groups[id].values);
            if held_back.is_empty() {
                self.groups.remove(id);
            } else {
                out.push(due, held_back);
                self.start_cool_down(id, Stamp::deadline(due.time + us));
            }
        }
    }
}

impl Operator for OutputControl {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        let keys = KeyColumns::new(input, &self.plan.group);
        for (row, &stamp) in input.stamps.iter().enumerate() {
            let key = keys.at(row);
            self.pass(stamp, Some(&key), cx.ended, out);
            if self.take(input, row, &key) {
                out.push(stamp, input.row(row));
            }
        }
        self.pass(cx.until, None, cx.ended, out);
        cx.check(LimitExceeded::Keys, self.state.groups.len())
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.state.timers.next_due().filter(|_| !ended && self.gives_rows_later())
    }
}

impl Stateful for OutputControl {
    fn save(&self) -> Vec<u8> {
        encode(&self.state)
    }

    fn restore(&mut self, saved: &[u8]) -> postcard::Result<()> {
        decode(&mut self.state, saved)
    }

    fn usage(&self) -> Usage {
        let groups = &self.state.groups;
        let values: usize = groups.iter().map(|(_, group)| group.values.len()).sum();
        let bytes = groups.bytes(2 * bytes::WORD) + values as u64 * bytes::VALUE;
        Usage { rows: 0, bytes, keys: groups.len() as u64 }
    }

    fn pending(&self) -> u64 {
        match self.plan.rule {
            OutputRule::Debounce(_) => self.state.groups.len() as u64,
            OutputRule::AlertCoolDown(_) => {
                self.state.groups.iter().filter(|(_, it)| !it.values.is_empty()).count() as u64
            }
            OutputRule::OnChange(_) | OutputRule::CoolDown(_) => 0,
        }
    }
}
