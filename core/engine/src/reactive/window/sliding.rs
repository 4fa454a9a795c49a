//! The schedule of a sliding window: the newest n rows, (T − d, T], or any mix with `PER`.

use std::collections::VecDeque;

use eddyline_lang::plan::{Keep, Retention};
use eddyline_types::data::{Frame, Stamp};
use serde::{Deserialize, Serialize};

use super::journal::ChangeWriter;
use crate::aggregate::Leaving;
use crate::reactive::retainer::Retainer;
use crate::state::bytes;

#[derive(Serialize, Deserialize)]
pub(super) struct Sliding {
    order: Order,
    /// Groups that have lost rows at one instant. Once it is over they report, if asked to, and the empty ones are freed.
    unsettled: Vec<u32>,
    instant: i64,
}

/// How the next row to leave is known.
#[derive(Serialize, Deserialize)]
enum Order {
    Never,
    /// A group's oldest leaves when it has more than this many.
    Count(u64),
    /// The expiry and group of every row.
    Age(VecDeque<(i64, u32)>),
    Mixed(Box<Mixed>),
}

#[derive(Default, Serialize, Deserialize)]
struct Mixed {
    retainer: Retainer,
    /// By slot, the row's group and ordinal.
    rows: Vec<(u32, u64)>,
    free: Vec<u32>,
    oldest_first: bool,
}

impl Sliding {
    pub fn new(retention: &Retention, group: &[usize]) -> Sliding {
        let order = match (&retention.caps[..], &retention.expiry) {
            ([], None) => Order::Never,
            ([], Some(_)) => Order::Age(VecDeque::new()),
            ([cap], None) if cap.key == group => Order::Count(cap.rows),
            // A cap that does not split a group takes its oldest row.
            (caps, _) => {
                let oldest_first = caps.iter().all(|cap| cap.key.iter().all(|column| group.contains(column)));
                Order::Mixed(Mixed { oldest_first, ..Mixed::default() }.into())
            }
        };
        Sliding { order, unsettled: Vec::new(), instant: 0 }
    }

    pub fn leaving(&self) -> Leaving {
        match &self.order {
            Order::Never => Leaving::Never,
            Order::Mixed(mixed) if !mixed.oldest_first => Leaving::AnyOrder,
            _ => Leaving::OldestFirst,
        }
    }

    pub fn run(&mut self, input: &Frame<'_>, ids: &[u32], writer: &mut ChangeWriter<'_, '_>) {
        let rows = input.stamps.iter().zip(ids).enumerate();
        let most = match self.order {
            Order::Never => u64::MAX,
            Order::Count(most) => most,
            _ => {
                let Keep::Sliding(retention) = &writer.plan.keep else { return };
                for (row, (&stamp, &id)) in rows {
                    self.pass(stamp, false, writer);
                    self.admit(retention, input, row, id, writer);
                    writer.enter(id, row, stamp);
                }
                return self.pass(writer.cx.until, true, writer);
            }
        };
        if writer.plan.properties.is_empty() {
            return writer.slide(input.stamps, ids, most);
        }
        for (row, (&stamp, &id)) in rows {
            if writer.groups[id].held == most {
                writer.remove(id, None);
            }
            writer.enter(id, row, stamp);
        }
    }

    #[inline(always)]
    fn admit(
        &mut self,
        retention: &Retention,
        input: &Frame<'_>,
        row: usize,
        id: u32,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        let time = input.stamps[row].time;
        match (&mut self.order, &retention.expiry) {
            (Order::Age(queue), Some(expiry)) => queue.push_back((expiry.of(time), id)),
            (Order::Mixed(_), _) => self.admit_mixed(retention, input, row, id, writer),
            _ => {}
        }
    }

    #[inline(never)]
    fn admit_mixed(
        &mut self,
        retention: &Retention,
        input: &Frame<'_>,
        row: usize,
        id: u32,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        let Order::Mixed(mixed) = &mut self.order else { return };
        let slot = mixed.free.pop().unwrap_or(mixed.rows.len() as u32);
        mixed.rows.resize(mixed.rows.len().max(slot as usize + 1), (0, 0));
        mixed.rows[slot as usize] = (id, writer.groups[id].added);
        let mut pushed_out = mixed.retainer.admit(retention, input, row, slot);
        pushed_out.sort_unstable_by_key(|&slot| mixed.rows[slot as usize].1);
        pushed_out.into_iter().for_each(|slot| self.remove_slot(slot, input.stamps[row].time, writer));
    }

    #[inline(never)]
    fn remove_slot(&mut self, slot: u32, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        let Order::Mixed(mixed) = &mut self.order else { return };
        let (id, ordinal) = mixed.rows[slot as usize];
        mixed.free.push(slot);
        self.lose(id, Some(ordinal), now, writer);
    }

    #[inline(always)]
    fn lose(&mut self, id: u32, ordinal: Option<u64>, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        let (reports_losses, group) = (writer.plan.reports_losses, writer.remove(id, ordinal));
        group.unreported = true;
        if !group.unsettled && (reports_losses || group.held == 0) {
            group.unsettled = true;
            self.unsettled.push(id);
            self.instant = now;
        }
    }

    #[inline(always)]
    fn next_expiry(&self) -> Option<i64> {
        match &self.order {
            Order::Age(queue) => queue.front().map(|&(expiry, _)| expiry),
            Order::Mixed(mixed) => mixed.retainer.next_expiry(),
            _ => None,
        }
    }

    /// Runs the clock to a step. Its own judging runs only if the step is `over`, since rows of that step come first.
    #[inline(always)]
    fn pass(&mut self, until: Stamp, over: bool, writer: &mut ChangeWriter<'_, '_>) {
        while let Some(now) = self.next_expiry().filter(|&expiry| expiry <= until.time) {
            if !self.unsettled.is_empty() && self.instant < now {
                self.settle(writer);
            }
            match &mut self.order {
                Order::Age(queue) => {
                    let Some((_, id)) = queue.pop_front() else { break };
                    self.lose(id, None, now, writer);
                }
                Order::Mixed(mixed) => {
                    mixed.retainer.pop_expired(now).into_iter().for_each(|slot| self.remove_slot(slot, now, writer))
                }
                Order::Never | Order::Count(_) => {}
            }
        }
        let judging = Stamp::judging(self.instant);
        if !self.unsettled.is_empty() && (judging < until || (over && judging == until)) {
            self.settle(writer);
        }
    }

    #[inline(never)]
    fn settle(&mut self, writer: &mut ChangeWriter<'_, '_>) {
        let reports = writer.plan.reports_losses && !writer.cx.ended;
        if reports {
            writer.groups.sort(&mut self.unsettled);
        }
        for id in self.unsettled.drain(..) {
            writer.groups[id].unsettled = false;
            if reports && writer.groups[id].unreported {
                writer.report(id, Stamp::judging(self.instant), 0);
            }
            if writer.groups[id].held == 0 {
                writer.reset(id);
            }
        }
    }

    pub fn next_due(&self) -> Option<Stamp> {
        if self.unsettled.is_empty() { self.next_expiry() } else { Some(self.instant) }.map(Stamp::judging)
    }

    pub fn bytes(&self) -> u64 {
        match &self.order {
            Order::Age(queue) => queue.len() as u64 * 2 * bytes::WORD,
            Order::Mixed(mixed) => {
                let rows = mixed.rows.len() - mixed.free.len();
                rows as u64 * 2 * bytes::WORD + mixed.retainer.bytes(rows)
            }
            _ => 0,
        }
    }
}
