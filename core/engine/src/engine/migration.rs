//! Rewrites the state in a checkpoint of version 1 as that of version 2. No operator knows of it.
//!
//! The types here are copies of the saved ones, as far as they must be read to reach what changes. Postcard names
//! nothing, so a tuple stands for a struct, and a list for a map or a set.
//!
//! What version 1 did not keep cannot be made up. `docs/compatibility.md` lists what that means for each kind of rule.

use std::collections::BTreeSet;

use eddyline_exact::Weighted;
use eddyline_lang::expr::Ranked;
use eddyline_lang::plan::{self, Expiry, Operation, Plan, Query, Retention};
use eddyline_types::data::{Column, Stamp};
use eddyline_types::sets::intern;
use eddyline_types::value::{Number, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::saved::{Saved, check_outlines, damaged};
use super::shared::group_by;
use super::sharing::{SharedWindowSlot, front_window};
use crate::aggregate::{Accumulation, Family, Stat};
use crate::state::{Key, decoded, encode};
use crate::{Error, Strategy};

type Keyed<T> = Vec<Option<(Key, T)>>;
type Timers = BTreeSet<(Stamp, Key, u32)>;
type Lists = (Keyed<(Option<u32>, Option<u32>, u64)>, Vec<(u32, Option<u32>, Option<u32>, u64)>);
/// The slots by age, their expiries, and the slots by each cap.
type Retainer = (Lists, Vec<i64>, Vec<Lists>);
/// The times and numbers of the rows, their cells, the free slots, the retainer, the indexes and the next number.
type IndexedRows = (Vec<(i64, u64)>, Vec<Value>, Vec<u32>, Retainer, Vec<Lists>, u64);
/// The groups, the schedule, their newest values, the number of rows, and the accumulators.
type ReactiveWindow = (Keyed<(u64, u64, i64, bool, bool)>, Schedule, Vec<Value>, u64, Vec<Vec<u8>>);
/// Whether it is firing, when its hold completes, and its row.
type AlertGroup = (bool, Option<Stamp>, Vec<Value>);
type Sample = (Number, i64);
/// The contenders, the ranking and the values held.
type Extreme = (Vec<(u64, Value)>, Vec<(Value, u64)>, Sequence<Value>);

#[derive(Serialize, Deserialize)]
enum Schedule {
    Sliding(Order, Vec<u32>, i64),
    Batches { open: Option<(i64, i64)>, rest: (Vec<u32>, Timers, Vec<i64>) },
    Hop { rows: Vec<(i64, u32)>, groups: Vec<u32>, tick: Option<i64> },
}

#[derive(Serialize, Deserialize)]
enum Order {
    Never,
    Count(u64),
    Age(Vec<(i64, u32)>),
    Mixed(Retainer, Vec<(u32, u64)>, Vec<u32>, bool),
}

#[derive(Serialize, Deserialize)]
enum Sequence<T> {
    Queue(Vec<(u64, T)>),
    Tree(Vec<(u64, T)>),
}

#[derive(Serialize, Deserialize)]
struct IterativeGroup {
    rows: (usize, Vec<i64>, Vec<Column>, Vec<Vec<u64>>),
    newest: Vec<Value>,
    since: i64,
    due: Option<Stamp>,
    counted: usize,
}

#[derive(Clone, Copy)]
struct Migration {
    strategy: Strategy,
    now: i64,
}

pub(super) fn from_version_1(saved: &mut Saved, plan: &Plan) -> Result<(), Error> {
    // An alert that reads the clock is given further columns, after those that it had.
    let is_clocked = |stage: &plan::Stage| matches!(&stage.operation, Operation::Alert(alert) if alert.clock.is_some());
    for (outline, query) in saved.outlines.iter_mut().zip(&plan.queries) {
        if query.stages.iter().any(is_clocked) {
            *outline = query.layout_hash();
        }
    }
    check_outlines(plan, &saved.outlines)?;
    let migration = Migration { strategy: saved.strategy, now: saved.progress.position.map_or(0, |it| it.time) };
    migration.all(saved, plan).ok_or_else(damaged)
}

fn rewrite<Old: DeserializeOwned, New: Serialize>(
    state: &mut Vec<u8>,
    change: impl FnOnce(Old) -> Option<New>,
) -> Option<()> {
    *state = encode(&change(decoded(state).ok()?)?);
    Some(())
}

impl Migration {
    fn all(self, saved: &mut Saved, plan: &Plan) -> Option<()> {
        for ((query, slot), (_, states)) in plan.queries.iter().zip(&saved.slots).zip(&mut saved.queries) {
            self.query(query, slot.is_some(), states)?;
        }
        for ((_, watch), state) in plan.named_windows.iter().zip(&mut saved.named_windows) {
            self.held(Some(&watch.retention), state)?;
        }

        // Queries that shared a window may now want different reports of it. Each kind goes on with a copy.
        let (mut kinds, earlier) = (Vec::new(), std::mem::take(&mut saved.shared));
        for (query, slot) in plan.queries.iter().zip(&mut saved.slots) {
            let Some(SharedWindowSlot { window: number, tag }) = slot else { continue };
            let mut window = front_window(query)?.0.clone();
            let place = intern(&mut kinds, (*number, window.reports_losses, window.empties));
            if place == saved.shared.len() {
                if tag.is_some() {
                    group_by(&mut window, usize::MAX);
                }
                saved.shared.push(earlier.get(*number as usize)?.clone());
                self.window(&window, &mut saved.shared[place])?;
            }
            *number = place as u32;
        }
        Some(())
    }

    fn query(self, query: &Query, shares_window: bool, states: &mut [Vec<u8>]) -> Option<()> {
        let mut states = states.iter_mut();
        for watch in &query.subqueries {
            self.held(Some(&watch.retention), states.next()?)?;
        }
        let first = if shares_window { front_window(query)?.1 } else { 0 };
        query.stages[first..].iter().zip(states).try_for_each(|(stage, state)| match &stage.operation {
            Operation::Window(window) => self.window(window, state),
            Operation::Join(join) if self.strategy == Strategy::Reactive => {
                rewrite(state, |(arrivals, mut sides): (u64, Vec<Vec<u8>>)| {
                    let mut pairs = join.sides.iter().zip(&mut sides);
                    pairs.try_for_each(|(side, held)| self.held(side.retention.as_ref(), held))?;
                    Some((arrivals, sides))
                })
            }
            Operation::Alert(alert) => self.alert(alert, state),
            _ => Some(()),
        })
    }

    /// A group gains its wake. A hold that waits is judged by the clock from now on, with null for what was not kept.
    fn alert(self, alert: &plan::Alert, state: &mut Vec<u8>) -> Option<()> {
        rewrite(state, |(groups, mut timers): (Keyed<AlertGroup>, Timers)| {
            let group = |(id, entry): (u32, Option<_>)| {
                let (key, (firing, due, mut row)): (Key, AlertGroup) = entry?;
                let wake = alert.clock.as_ref().filter(|_| due.is_some()).map(|clock| {
                    row.resize(clock.column + 1, Value::Null);
                    timers.insert((Stamp::judging(self.now), key.clone(), id));
                    self.now
                });
                Some((key, (firing, due, row, wake)))
            };
            let groups: Keyed<_> = (0..).zip(groups).map(group).collect();
            Some((groups, timers))
        })
    }

    /// Rows that are held until a batch ends leave when the calendar now says.
    fn held(self, retention: Option<&Retention>, state: &mut Vec<u8>) -> Option<()> {
        let (Some(expiry @ Expiry::Clock(_)), Strategy::Reactive) =
            (retention.and_then(|it| it.expiry.as_ref()), self.strategy)
        else {
            return Some(());
        };
        rewrite(state, |mut held: IndexedRows| {
            let (arrivals, _, _, (_, expiries, _), ..) = &mut held;
            expiries.iter_mut().zip(arrivals).for_each(|(leaves, (time, _))| *leaves = expiry.of(*time));
            Some(held)
        })
    }

    /// An open batch ends when the calendar now says, which differs for weeks and for zones such as `UTC+1`.
    fn window(self, window: &plan::Window, state: &mut Vec<u8>) -> Option<()> {
        let bounds = window.keep.calendar().map(|calendar| calendar.bounds(self.now));
        match self.strategy {
            Strategy::Reactive => rewrite(state, |old| reactive_window(window, bounds, old)),
            Strategy::Iterative => rewrite(state, |old| Some(iterative_window(window, bounds, old))),
        }
    }
}

fn reactive_window(window: &plan::Window, bounds: Option<(i64, i64)>, old: ReactiveWindow) -> Option<ReactiveWindow> {
    let (groups, mut schedule, mut newest, held, mut accumulators) = old;
    match &mut schedule {
        Schedule::Batches { open, .. } => *open = open.and(bounds),
        Schedule::Hop { tick, .. } => *tick = tick.and(bounds).map(|(_, end)| end),
        // A window that reported only on its rows kept none of their fields. Those of the key are known.
        Schedule::Sliding(..) if window.reports_losses && newest.is_empty() => {
            let field = |key: Option<&Key>, column| key?.get(window.group.iter().position(|it| it == column)?).cloned();
            for key in groups.iter().map(|entry| entry.as_ref().map(|(key, _)| key)) {
                newest.extend(window.carried.iter().map(|column| field(key, column).unwrap_or_default()));
            }
        }
        Schedule::Sliding(..) => {}
    }
    window
        .accumulations
        .iter()
        .zip(&mut accumulators)
        .try_for_each(|(of, accumulator)| rewrite_accumulators(of, accumulator))?;
    Some((groups, schedule, newest, held, accumulators))
}

fn rewrite_accumulators(of: &Accumulation, state: &mut Vec<u8>) -> Option<()> {
    match (of.family, of.readings[0]) {
        (Family::TimeAvg, _) => rewrite(state, |groups: Vec<(Weighted, Sequence<Sample>)>| {
            Some(groups.into_iter().map(|group| (group, None::<Sample>)).collect::<Vec<_>>())
        }),
        (Family::Min, Stat::Only) => rewrite(state, |groups| Some(rank_again::<false>(groups))),
        (Family::Max, Stat::Only) => rewrite(state, |groups| Some(rank_again::<true>(groups))),
        _ => Some(()),
    }
}

/// Drops each contender that a newer one beats, now that texts rank as the numbers that they spell.
fn rank_again<const MAX: bool>(mut groups: Vec<Extreme>) -> Vec<Extreme> {
    let rank = |value: &Value| Ranked::<MAX, false>(value.clone());
    for (contenders, ..) in &mut groups {
        for (ordinal, value) in std::mem::take(contenders) {
            while contenders.pop_if(|(_, older)| rank(older) <= rank(&value)).is_some() {}
            contenders.push((ordinal, value));
        }
    }
    groups
}

/// A group gains the values that have left it, of which none is known.
fn iterative_window(
    window: &plan::Window,
    bounds: Option<(i64, i64)>,
    (mut groups, mut timers, held): (Keyed<IterativeGroup>, Timers, usize),
) -> impl Serialize + use<> {
    if let Some(end) = bounds.map(|(_, end)| Stamp::deadline(end)) {
        groups.iter_mut().flatten().for_each(|(_, group)| group.due = Some(end));
        timers = timers.into_iter().map(|(_, key, id)| (end, key, id)).collect();
    }
    let left = vec![None::<Sample>; if window.carries_over() { window.accumulations.len() } else { 0 }];
    let with_left = |(key, group)| (key, (group, left.clone()));
    (groups.into_iter().map(|entry| entry.map(with_left)).collect::<Keyed<_>>(), timers, held)
}
