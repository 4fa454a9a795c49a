//! The groups of windows.

use std::collections::BTreeMap;

use eddyline_lang::plan::{Keep, Retention, Window};
use serde::Deserialize;

use super::types::{HeldRows, Keyed, Retainer, Stamp, Strategy, Timers, Value, used_slots, values};
use super::{Migration, accumulators};
use crate::snapshot::{Accumulator, ByKey, CapRows, Column, Ordinals, WindowGroup, decode};

#[derive(Deserialize)]
struct ReactiveWindow {
    groups: Keyed<ReactiveGroup>,
    schedule: Schedule,
    /// By group, the carried columns, unless the window reported only on its rows.
    newest: Vec<Value>,
    _held: u64,
    accumulators: Vec<Vec<u8>>,
}

#[derive(Deserialize)]
struct ReactiveGroup {
    /// The ordinal of its next row.
    added: u64,
    held: u64,
    since: i64,
    /// It has lost rows since its last report.
    unreported: bool,
    /// It waits for the end of the instant, or for that of a batch in which it has no rows.
    unsettled: bool,
}

#[derive(Deserialize)]
enum Schedule {
    Sliding {
        order: Order,
        _unsettled: Vec<u32>,
        instant: i64,
    },
    /// `newest` has the time of each session's newest row.
    Batches {
        _open: Option<(i64, i64)>,
        _filling: Vec<u32>,
        _sessions: Timers,
        newest: Vec<i64>,
    },
    /// `rows` has the time and group of each.
    Hop {
        rows: Vec<(i64, u32)>,
        _groups: Vec<u32>,
        _tick: Option<i64>,
    },
}

#[derive(Deserialize)]
enum Order {
    Never,
    Count {
        _most: u64,
    },
    /// The expiry and group of every row.
    Age(Vec<(i64, u32)>),
    /// `rows` has the group and ordinal of each slot.
    Mixed {
        retainer: Retainer,
        rows: Vec<(u32, u64)>,
        free: Vec<u32>,
        _oldest_first: bool,
    },
}

#[derive(Deserialize)]
struct IterativeGroup {
    rows: HeldRows,
    newest: Vec<Value>,
    since: i64,
    due: Option<Stamp>,
    _counted: usize,
}

impl Migration {
    pub(super) fn window(self, plan: &Window, bytes: &[u8]) -> Option<ByKey<WindowGroup>> {
        // An open batch ends when today's calendar says, which differs for weeks and for zones such as `UTC+1`.
        let now = Some(self.now).filter(|now| eddyline_types::time::RANGE.contains(now))?;
        let batch_end = plan.keep.calendar().map(|calendar| calendar.bounds(now).1);
        if self.strategy == Strategy::Reactive {
            return decode::<ReactiveWindow>(bytes)?.convert(plan, batch_end);
        }
        let (groups, _, _held): (Keyed<IterativeGroup>, Timers, usize) = decode(bytes)?;
        groups.convert(|_, IterativeGroup { rows, newest, since, due, .. }| {
            let due = due.map(|due| due.time).filter(|&due| !matches!(plan.keep, Keep::Sliding(_)) || due <= now);
            let caps = plan.counted_caps().iter().enumerate();
            let accumulators = plan.accumulations.iter();
            Some(WindowGroup {
                rows: rows.times().len() as u64,
                since: *since,
                due: batch_end.or(due),
                newest: values(newest),
                times: rows.times(),
                caps: caps.map(|(at, cap)| CapRows { key: rows.columns(&cap.key), newer: rows.newer(at) }).collect(),
                accumulators: accumulators
                    .map(|of| Accumulator { arguments: rows.columns(&of.args), ..Accumulator::default() })
                    .collect(),
            })
        })
    }
}

/// What a reactive window's schedule knows of one group's rows.
#[derive(Default)]
struct ScheduledRows {
    times: Vec<i64>,
    /// The ordinal and slot of each, under a mix of caps.
    slots: BTreeMap<u64, usize>,
}

impl ReactiveWindow {
    fn convert(&self, plan: &Window, batch_end: Option<i64>) -> Option<ByKey<WindowGroup>> {
        let mut scheduled = self.scheduled_rows(plan)?;
        let converters = plan.accumulations.iter().zip(&self.accumulators);
        let converters: Vec<_> = converters.map(|(of, old)| accumulators::read(of, old)).collect::<Option<_>>()?;
        self.groups.convert(|id, group| {
            let ScheduledRows { times, slots } = scheduled.remove(&(id as u32)).unwrap_or_default();
            let listed: Vec<u64> = slots.keys().copied().collect();
            let ordinals = match &self.schedule {
                Schedule::Sliding { order: Order::Never, .. } | Schedule::Batches { .. } => Ordinals::Unused,
                Schedule::Sliding { order: Order::Mixed { .. }, .. } => Ordinals::Listed(&listed),
                _ => Ordinals::From(group.added.checked_sub(group.held)?),
            };
            let due = match (&self.schedule, &plan.keep) {
                (Schedule::Sliding { instant, .. }, _) => (group.unsettled && group.unreported).then_some(*instant),
                (Schedule::Batches { newest, .. }, Keep::Session(gap)) => Some(newest.get(id)?.checked_add(*gap)?),
                _ => batch_end,
            };
            let mut caps = Vec::new();
            if let Schedule::Sliding { order: Order::Mixed { retainer, .. }, .. } = &self.schedule {
                for (cap, lists) in plan.counted_caps().iter().zip(&retainer.caps) {
                    let places: Vec<_> = slots.values().map(|&slot| lists.place(slot)).collect::<Option<_>>()?;
                    let part = |at| places.iter().map(|(key, _)| key.get(at).cloned()).collect::<Option<Column>>();
                    let key = (0..cap.key.len()).map(part).collect::<Option<_>>()?;
                    caps.push(CapRows { key, newer: places.iter().map(|(_, newer)| *newer).collect() });
                }
            }
            let accumulators = converters.iter().map(|convert| convert(id, ordinals)).collect::<Option<_>>()?;
            let (rows, since, newest) = (group.held, group.since, self.newest(plan, id)?);
            Some(WindowGroup { rows, since, due, newest, times, caps, accumulators })
        })
    }

    fn newest(&self, plan: &Window, id: usize) -> Option<crate::snapshot::Values> {
        let width = plan.carried.len();
        if !self.newest.is_empty() {
            return self.newest.get(id * width..(id + 1) * width).map(values);
        }
        // The window reported only on its rows, and kept none of their fields. Those of the key are known.
        let key = self.groups.get(id as u32)?.0.current();
        let field = |column| key.get(plan.group.iter().position(|it| it == column)?).cloned();
        Some(plan.carried.iter().map(|column| field(column).unwrap_or_default()).collect())
    }

    /// By group.
    fn scheduled_rows(&self, plan: &Window) -> Option<BTreeMap<u32, ScheduledRows>> {
        let mut groups = BTreeMap::<u32, ScheduledRows>::new();
        let expiry = if let Keep::Sliding(Retention { expiry, .. }) = &plan.keep { expiry.as_ref() } else { None };
        let time =
            |leaves: i64| expiry.filter(|_| leaves.abs_diff(0) < 1 << 58).map(|it| it.earliest_leaving_at(leaves));
        match &self.schedule {
            Schedule::Hop { rows, .. } => {
                rows.iter().for_each(|&(time, id)| groups.entry(id).or_default().times.push(time))
            }
            Schedule::Sliding { order: Order::Age(rows), .. } => {
                for &(leaves, id) in rows {
                    groups.entry(id).or_default().times.push(time(leaves)?);
                }
            }
            Schedule::Sliding { order: Order::Mixed { retainer, rows, free, .. }, .. } => {
                for slot in used_slots(rows.len(), free) {
                    groups.entry(rows[slot].0).or_default().slots.insert(rows[slot].1, slot);
                }
                for ScheduledRows { times, slots } in groups.values_mut().filter(|_| expiry.is_some()) {
                    *times = slots.values().map(|&slot| time(*retainer.expiries.get(slot)?)).collect::<Option<_>>()?;
                }
            }
            _ => {}
        }
        Some(groups)
    }
}
