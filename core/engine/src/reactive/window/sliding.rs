//! The schedule of a sliding window: the newest n rows, (T − d, T], or any mix with `PER`.

use eddyline_lang::plan::{Keep, Retention};
use eddyline_types::data::{Frame, Stamp};

use super::journal::ChangeWriter;
use super::waiting::Waiting;
use crate::aggregate::Leaving;
use crate::reactive::retainer::Retainer;
use crate::state::{ExpiryQueue, bytes};

pub(super) struct Sliding {
    pub order: Order,
    /// Groups that have lost rows at one instant. Once it is over they report, if asked to, and the empty ones are freed.
    pub unsettled: Waiting,
    pub instant: i64,
}

/// How the next row to leave is known.
pub(super) enum Order {
    Never,
    /// A group's oldest leaves when it has more than this many.
    Count(u64),
    /// The expiry and group of every row.
    Age(ExpiryQueue),
    Mixed(Box<Mixed>),
}

pub(super) struct Mixed {
    pub retainer: Retainer,
    /// By slot, the row's group and ordinal.
    pub rows: Vec<(u32, u64)>,
    pub free: Vec<u32>,
    oldest_first: bool,
}

impl Mixed {
    /// Gives a slot to the row with this ordinal in this group.
    #[inline]
    pub fn allocate(&mut self, id: u32, ordinal: u64) -> u32 {
        let slot = self.free.pop().unwrap_or(self.rows.len() as u32);
        self.rows.resize(self.rows.len().max(slot as usize + 1), (0, 0));
        self.rows[slot as usize] = (id, ordinal);
        slot
    }
}

impl Sliding {
    pub fn new(retention: &Retention, group: &[usize]) -> Sliding {
        let order = match (&retention.caps[..], &retention.expiry) {
            ([], None) => Order::Never,
            ([], Some(_)) => Order::Age(ExpiryQueue::default()),
            ([cap], None) if cap.key == group => Order::Count(cap.rows),
            // A cap that does not split a group takes its oldest row.
            (caps, _) => {
                let oldest_first = caps.iter().all(|cap| cap.key.iter().all(|column| group.contains(column)));
                Order::Mixed(
                    Mixed { retainer: Retainer::new(retention), rows: Vec::new(), free: Vec::new(), oldest_first }
                        .into(),
                )
            }
        };
        Sliding { order, unsettled: Waiting::default(), instant: 0 }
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
                if let Order::Age(queue) = &mut self.order {
                    queue.prepare(writer.cx.until.time);
                }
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
            (Order::Age(queue), Some(expiry)) => queue.push(expiry.of(time), id),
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
        let slot = mixed.allocate(id, writer.groups[id].added);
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
            Order::Age(queue) => queue.front(),
            Order::Mixed(mixed) => mixed.retainer.next_expiry(),
            _ => None,
        }
    }

    /// Runs the clock to a step. Groups report their losses at the end of an instant, after the rows of that step, so
    /// if `until` is such an end they report only once it is `over`.
    #[inline(always)]
    fn pass(&mut self, until: Stamp, over: bool, writer: &mut ChangeWriter<'_, '_>) {
        while let Some(now) = self.next_expiry().filter(|&expiry| expiry <= until.time) {
            if !self.unsettled.is_empty() && self.instant < now {
                self.settle(writer);
            }
            match &mut self.order {
                Order::Age(queue) => {
                    let Some(id) = queue.pop_until(now) else { break };
                    self.lose(id, None, now, writer);
                }
                Order::Mixed(mixed) => {
                    mixed.retainer.pop_expired(now).into_iter().for_each(|slot| self.remove_slot(slot, now, writer))
                }
                Order::Never | Order::Count(_) => {}
            }
        }
        let end = Stamp::end_of_instant(self.instant);
        if !self.unsettled.is_empty() && (end < until || (over && end == until)) {
            self.settle(writer);
        }
    }

    #[inline(never)]
    fn settle(&mut self, writer: &mut ChangeWriter<'_, '_>) {
        let reports = writer.plan.reports_losses && !writer.cx.ended;
        let unsettled = self.unsettled.ids(writer.groups, |group| group.unsettled);
        if reports {
            writer.groups.sort(unsettled);
        }
        for id in unsettled.drain(..) {
            writer.groups[id].unsettled = false;
            if reports && writer.groups[id].unreported {
                writer.report(id, Stamp::end_of_instant(self.instant), 0);
            }
            if writer.groups[id].held == 0 {
                writer.reset(id);
            }
        }
    }

    pub fn next_due(&self) -> Option<Stamp> {
        let due = match &self.order {
            _ if !self.unsettled.is_empty() => Some(self.instant),
            Order::Age(queue) => queue.earliest(),
            _ => self.next_expiry(),
        };
        due.map(Stamp::end_of_instant)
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
