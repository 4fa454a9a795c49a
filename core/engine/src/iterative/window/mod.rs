//! A window that keeps each group's rows, and scans them all for each *report*: one output row of a group's aggregates.
//!
//! | `KEEP` | Reports | Over |
//! |---|---|---|
//! | a duration, or caps | on each row, and if the plan asks, when a group only loses rows | the rows that have not left |
//! | `EVERY n ROWS` | on each n-th row | the rows since the last report |
//! | `EVERY d` | at each edge T of the calendar | the rows since the last edge |
//! | `d EVERY p`, a hop | at each edge T | the rows in [T − d, T) |
//! | `SESSION d` | once no row has come for d | the rows since the last report |

mod snapshot;

use eddyline_lang::plan::{self, Calendar, Cap, Empties, Keep, Retention, WindowProperty};
use eddyline_types::data::{Frame, Rows, Stamp};
use eddyline_types::value::Value;

use super::held::HeldRows;
use crate::aggregate::time_avg::{self, Sample};
use crate::aggregate::{Args, Family, Reader};
use crate::operator::{Context, LimitExceeded, Operator, Persistent, Stateful, Usage};
use crate::state::{KeyColumns, Keyed, Keys, Timers, bytes};

/// Takes a window's reports, and is told when rows leave. A run passes plain [`Rows`], for which `leaving` compiles to
/// nothing. Rows that leave by a cap other than a [`plain_cap`] are not reported.
pub(super) trait Listener {
    fn reports(&mut self) -> &mut Rows;

    /// Called before a group drops its oldest rows, up to the first for which `leaves` is false.
    fn leaving(&mut self, _rows: &HeldRows, _leaves: impl Fn(usize) -> bool, _why: Departure) {}
}

impl Listener for Rows {
    fn reports(&mut self) -> &mut Rows {
        self
    }
}

/// Why rows leave a window.
#[derive(Clone, Copy)]
pub(super) enum Departure {
    Expired,
    /// The input row at this position needs the room.
    PushedOut(usize),
    /// They are older than the hop that ends at this time.
    Hopped(i64),
    /// Their batch or session ends at this time.
    Closed(i64),
}

pub(crate) struct Window {
    plan: plan::Window,
    /// The input columns that rows keep.
    kept: Vec<usize>,
    carries_over: bool,
    state: State,
}

#[derive(Default)]
struct State {
    groups: Keyed<Group>,
    timers: Timers,
    /// How many rows the groups held together when each was last looked at.
    held: usize,
}

#[derive(Default)]
struct Group {
    rows: HeldRows,
    /// The carried values of the newest row.
    newest: Vec<Value>,
    /// The time of its first row.
    since: i64,
    /// When it next closes, or loses a row.
    due: Option<Stamp>,
    /// How many of its rows are included in [`State::held`].
    counted: usize,
    /// By accumulation, the last value of a `time_avg` that has left. Empty unless the window carries values over.
    left: Vec<Option<Sample>>,
}

impl Group {
    /// For each `time_avg`, remembers the last value among the rows that are about to leave. It counts until the next one.
    #[inline]
    fn note_leaving(&mut self, plan: &plan::Window, leaves: impl Fn(&HeldRows, usize) -> bool) {
        let Group { rows, left, .. } = self;
        for (left, of) in left.iter_mut().zip(&plan.accumulations) {
            if of.family == Family::TimeAvg && rows.len() > 0 {
                let args = Args::new(of, |column| rows.columns[column].cells());
                *left = time_avg::last_to_leave(&args, rows.rows(), |row| leaves(rows, row)).or(*left);
            }
        }
    }

    #[inline]
    fn drop_while(
        &mut self,
        plan: &plan::Window,
        has_left: impl Fn(i64) -> bool,
        why: Departure,
        out: &mut impl Listener,
    ) {
        out.leaving(&self.rows, |row| has_left(self.rows.time(row)), why);
        self.note_leaving(plan, |rows, row| has_left(rows.time(row)));
        self.rows.drop_while(has_left);
    }

    #[inline]
    fn drop_expired(&mut self, plan: &plan::Window, retention: &Retention, now: i64, out: &mut impl Listener) {
        if let Some(expiry) = &retention.expiry {
            self.drop_while(plan, |time| expiry.of(time) <= now, Departure::Expired, out);
        }
    }
}

impl Window {
    pub fn new(plan: &plan::Window) -> Window {
        let mut kept: Vec<usize> = plan.accumulations.iter().flat_map(|of| of.args.clone()).collect();
        if let Keep::Sliding(retention) = &plan.keep
            && plain_cap(retention, &plan.group).is_none()
        {
            kept.extend(retention.caps.iter().flat_map(|cap| cap.key.clone()));
        }
        kept.sort_unstable();
        kept.dedup();
        Window::keeping(plan, kept)
    }

    /// A window that stores these columns of each row.
    pub(super) fn keeping(plan: &plan::Window, kept: Vec<usize>) -> Window {
        Window { plan: plan.clone(), kept, carries_over: plan.carries_over(), state: State::default() }
    }

    /// [`Operator::run`], with a listener. This and the generic methods below it are `inline`, so that a shadow's copy is
    /// compiled apart and does not change what is inlined into a run.
    #[inline]
    pub(super) fn run_with(
        &mut self,
        input: &Frame<'_>,
        cx: &Context<'_>,
        out: &mut impl Listener,
    ) -> Result<(), LimitExceeded> {
        let keys = KeyColumns::new(input, &self.plan.group);
        // A session's deadline comes before the rows of its step. Every other timer comes after them.
        let timers_first = matches!(self.plan.keep, Keep::Session(_));
        for (row, &stamp) in input.stamps.iter().enumerate() {
            self.run_timers(|due| due < stamp || (timers_first && due == stamp), cx, out)?;
            self.arrive(input, row, &keys.at(row), cx, out);
        }
        self.run_timers(|due| due <= cx.until, cx, out)?;
        if cx.flush && matches!(self.plan.keep, Keep::Rows(_)) {
            let mut partial: Vec<u32> = self.state.groups.iter().map(|(id, _)| id).collect();
            self.state.groups.sort(&mut partial);
            for id in partial {
                report(&self.plan, &self.state.groups[id], cx.until, cx, out.reports());
                out.leaving(&self.state.groups[id].rows, |_| true, Departure::Closed(cx.until.time));
                self.state.remove(id);
            }
        }
        cx.check(LimitExceeded::Keys, self.state.groups.len())?;
        cx.check(LimitExceeded::HeldRows, self.state.held)
    }

    #[inline]
    fn arrive(&mut self, input: &Frame<'_>, row: usize, key: &[Value], cx: &Context<'_>, out: &mut impl Listener) {
        let Window { plan, kept, carries_over, state } = self;
        let stamp = input.stamps[row];
        let id = state.groups.find(key).unwrap_or_else(|| {
            let left = vec![None; if *carries_over { plan.accumulations.len() } else { 0 }];
            state.groups.insert(key, Group { left, ..Group::default() })
        });
        // `is_full()` asks how long a group has had rows without a break. Losing its last row at this very instant is none.
        let group = &mut state.groups[id];
        if group.rows.len() == 0 && group.due.is_none_or(Stamp::is_deadline) {
            group.since = stamp.time;
        }
        if let Keep::Sliding(retention) = &plan.keep {
            state.make_room(id, (plan, retention), input, row, cx, out);
        }
        let time = if matches!(plan.keep, Keep::Clock(_) | Keep::Hop { .. }) { stamp.batch_time() } else { stamp.time };
        let group = &mut state.groups[id];
        group.rows.push(input, row, time, kept);
        group.newest.clear();
        group.newest.extend(plan.carried.iter().map(|&column| input.columns[column].get(row)));
        let due = match &plan.keep {
            Keep::Sliding(retention) => {
                report(plan, group, stamp, cx, out.reports());
                next_loss(retention, group)
            }
            Keep::Rows(size) if group.rows.len() as u64 == *size => {
                report(plan, group, stamp, cx, out.reports());
                out.leaving(&group.rows, |_| true, Departure::Closed(time));
                return state.remove(id);
            }
            Keep::Rows(_) => None,
            Keep::Clock(calendar) | Keep::Hop { period: calendar, .. } => {
                group.due.or_else(|| Some(Stamp::deadline(calendar.bounds(time).1)))
            }
            Keep::Session(gap) => Some(Stamp::deadline(time + gap)),
        };
        state.schedule(id, due);
    }

    /// The timers that may give a row, in order. Once the input has ended, only those that close a batch with rows, or a filled one.
    fn reporting(&self, ended: bool) -> impl Iterator<Item = (Stamp, u32)> {
        let ended = ended && self.plan.empties != Empties::Filled;
        let is_silent = matches!(self.plan.keep, Keep::Sliding(_)) && (ended || !self.plan.reports_losses);
        self.state.timers.iter().take_while(move |_| !is_silent).filter(move |&(due, id)| match &self.plan.keep {
            Keep::Hop { length, period } if ended => {
                let rows = &self.state.groups[id].rows;
                rows.rows().next_back().is_some_and(|newest| rows.time(newest) >= period.before(due.time, *length))
            }
            Keep::Clock(_) if ended => self.state.groups[id].rows.len() > 0,
            _ => true,
        })
    }

    /// Runs the timers for which `is_due` is true.
    #[inline]
    fn run_timers(
        &mut self,
        is_due: impl Fn(Stamp) -> bool,
        cx: &Context<'_>,
        out: &mut impl Listener,
    ) -> Result<(), LimitExceeded> {
        let Window { plan, carries_over, state, .. } = self;
        let empties = if cx.ended { Empties::Never } else { plan.empties };
        while let Some((stamp, id)) = state.timers.pop_if(|due, _| is_due(due)) {
            let group = &mut state.groups[id];
            group.due = None;
            let reports = match &plan.keep {
                Keep::Sliding(retention) => {
                    group.drop_expired(plan, retention, stamp.time, out);
                    plan.reports_losses && !cx.ended
                }
                Keep::Hop { length, period } => {
                    let start = period.before(stamp.time, *length);
                    group.drop_while(plan, |time| time < start, Departure::Hopped(stamp.time), out);
                    group.rows.len() > 0 || empties != Empties::Never
                }
                _ => group.rows.len() > 0 || empties != Empties::Never,
            };
            if reports || plan.fills_after_input(stamp.time, cx.last_us) {
                report(plan, group, stamp, cx, out.reports());
            }
            let has_rows = group.rows.len() > 0;
            let (lives_on, next) = match &plan.keep {
                Keep::Sliding(retention) => (has_rows, next_loss(retention, group)),
                Keep::Hop { period, .. } if has_rows || empties.follow(false) => (true, Some(next_edge(period, stamp))),
                Keep::Clock(calendar) if empties.follow(has_rows) => (true, Some(next_edge(calendar, stamp))),
                _ => (false, None),
            };
            let closed = Departure::Closed(stamp.time);
            if lives_on || *carries_over {
                if let Keep::Clock(_) = plan.keep {
                    group.drop_while(plan, |_| true, closed, out);
                }
                state.schedule(id, next);
            } else {
                out.leaving(&group.rows, |_| true, closed);
                state.remove(id);
            }
            cx.check(LimitExceeded::EmittedRows, out.reports().len())?;
        }
        Ok(())
    }
}

/// The cap of `KEEP n ROWS`, if there is no other. It always drops the oldest row of the group, so it needs no scan.
fn plain_cap<'a>(retention: &'a Retention, group: &[usize]) -> Option<&'a Cap> {
    retention.caps.first().filter(|cap| retention.caps.len() == 1 && cap.key == group)
}

fn next_edge(calendar: &Calendar, after: Stamp) -> Stamp {
    Stamp::deadline(calendar.bounds(after.time).1)
}

fn next_loss(retention: &Retention, group: &Group) -> Option<Stamp> {
    Some(Stamp::end_of_instant(retention.expiry.as_ref()?.of(group.rows.oldest_time()?)))
}

fn report(plan: &plan::Window, group: &Group, stamp: Stamp, cx: &Context<'_>, out: &mut Rows) {
    out.stamps.push(stamp);
    let mut columns = out.columns.iter_mut();
    let mut emit = |value: Value| columns.next().into_iter().for_each(|column| column.push(value.clone()));
    group.newest.iter().cloned().for_each(&mut emit);
    for (at, accumulation) in plan.accumulations.iter().enumerate() {
        let args = Args::new(accumulation, |column| group.rows.columns[column].cells());
        if let Some(&left @ Some(_)) = group.left.get(at) {
            let reader =
                Reader { plan: accumulation, now: stamp.time, start: plan.keep.start(stamp.time), env: &cx.env };
            emit(time_avg::scan_after(left, &args, group.rows.rows(), reader));
        } else {
            crate::aggregate::scan(&args, group.rows.rows(), stamp.time, &cx.env, &mut emit);
        }
    }
    let scans = plan.accumulations.iter().any(|accumulation| !accumulation.args.is_empty());
    cx.env.touch(if scans { group.rows.len() } else { 1 });
    for fact in &plan.properties {
        emit(match fact {
            WindowProperty::Full => plan.keep.is_full(group.rows.len() as u64, group.since, stamp.time).into(),
            WindowProperty::Start => Value::Time(plan.keep.start(stamp.time).unwrap_or(group.since)),
            WindowProperty::End => Value::Time(stamp.time),
        });
    }
}

impl State {
    /// Drops the rows that have expired from a group, and those that an input row pushes out of any group.
    #[inline]
    fn make_room(
        &mut self,
        id: u32,
        (plan, retention): (&plan::Window, &Retention),
        input: &Frame<'_>,
        row: usize,
        cx: &Context<'_>,
        out: &mut impl Listener,
    ) {
        let (now, by, group) = (input.stamps[row].time, &plan.group, &mut self.groups[id]);
        group.drop_expired(plan, retention, now, out);
        if let Some(cap) = plain_cap(retention, by) {
            if group.rows.len() as u64 == cap.rows {
                out.leaving(&group.rows, |held| held == group.rows.rows().start, Departure::PushedOut(row));
                group.note_leaving(plan, |rows, row| row == rows.rows().start);
                group.rows.drop_oldest(1);
            }
            return;
        }
        let within_group = retention.caps.iter().all(|cap| by.iter().all(|column| cap.key.contains(column)));
        let reached: Vec<u32> = match (retention.caps.is_empty(), within_group) {
            (true, _) => Vec::new(),
            (_, true) => vec![id],
            _ => self.groups.iter().map(|(id, _)| id).collect(),
        };
        for other in reached {
            let group = &mut self.groups[other];
            group.drop_expired(plan, retention, now, out);
            let rows = &mut group.rows;
            retention
                .caps
                .iter()
                .enumerate()
                .for_each(|(position, cap)| rows.count_newer(position, cap, input, row, &cx.env));
            group.note_leaving(plan, |rows, row| rows.is_capped(&retention.caps, row));
            if group.rows.drop_capped(&retention.caps, 0) && other != id {
                self.schedule(other, Some(Stamp::end_of_instant(now)));
            }
        }
    }

    fn schedule(&mut self, id: u32, due: Option<Stamp>) {
        let group = &mut self.groups[id];
        self.held = self.held + group.rows.len() - group.counted;
        group.counted = group.rows.len();
        let before = std::mem::replace(&mut group.due, due);
        if before != due {
            before.into_iter().for_each(|before| self.timers.cancel(before, self.groups.key(id), id));
            due.into_iter().for_each(|due| self.timers.set(due, self.groups.key(id), id));
        }
    }

    fn remove(&mut self, id: u32) {
        self.held -= self.groups.remove(id).counted;
    }
}

impl Operator for Window {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.run_with(input, cx, out)
    }

    fn forget(&mut self, group: &[Value], _: &Context<'_>, _: &mut Rows) -> Result<(), LimitExceeded> {
        self.state.groups.index_by_start(group.len(), self.plan.group.len());
        self.remove(Keys::Within(group));
        Ok(())
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        self.reporting(ended).next().map(|(due, _)| due)
    }
}

impl Stateful for Window {
    fn usage(&self) -> Usage {
        let groups = &self.state.groups;
        let each = 4 * bytes::WORD + self.plan.carried.len() as u64 * bytes::VALUE;
        let bytes = groups.bytes(each) + groups.iter().map(|(_, group)| group.rows.bytes()).sum::<u64>();
        Usage { rows: self.state.held as u64, bytes, keys: groups.len() as u64 }
    }
}
