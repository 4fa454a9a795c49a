//! The schedule of a sliding window: the newest n rows, the rows of (T − d, T], or any mix of those with `PER`.
//!
//! Each input row evicts the rows that it must, enters its group and reports it. That costs O(1) for each row that
//! enters or leaves. [`Eviction`] has the four ways to know which row leaves next, of which a window uses the cheapest
//! that serves its `KEEP`.
//!
//! A group that loses rows is not reported or freed at once. It waits for the end of the instant, since a new row may
//! still come at the same time. Otherwise a sensor that sends exactly every d would look silent for a moment.

use eddyline_lang::plan::{Keep, Retention};
use eddyline_types::data::{Frame, Stamp};

use super::changes::ChangeWriter;
use super::waiting::WaitingGroups;
use crate::aggregate::Leaving;
use crate::reactive::evictor::Evictor;
use crate::state::{ExpiryQueue, bytes};

pub(super) struct Sliding {
    pub eviction: Eviction,
    /// The groups that have lost rows at `instant`, and have something to do at its end: to report, if the plan asks
    /// for that, or to be freed.
    pub waiting: WaitingGroups,
    pub instant: i64,
}

/// How the next row to leave is known.
pub(super) enum Eviction {
    /// `KEEP ALL`.
    Never,
    /// `KEEP n ROWS`: a group's oldest row leaves when it would have more than this many. Nothing is kept for each row.
    Count(u64),
    /// `KEEP d`: the expiry and group of every row. Rows expire in arrival order, so one queue serves all the groups.
    Age(ExpiryQueue),
    /// Several clauses, or a cap whose key is not the group's.
    Mixed(Box<Mixed>),
}

pub(super) struct Mixed {
    pub evictor: Evictor,
    /// By slot, the row's group and ordinal.
    pub rows: Vec<(u32, u64)>,
    pub free: Vec<u32>,
    /// Whether each group's rows leave in the order that they came.
    oldest_first: bool,
    /// A buffer.
    evicted: Vec<u32>,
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
        let eviction = match (&retention.caps[..], &retention.expiry) {
            ([], None) => Eviction::Never,
            ([], Some(_)) => Eviction::Age(ExpiryQueue::default()),
            ([cap], None) if cap.key == group => Eviction::Count(cap.rows),
            (caps, _) => {
                // If a cap's key is part of the group's, all of a group's rows are in one of its lists, and leave that
                // oldest first. Any other cap can evict a row from the middle of a group.
                let oldest_first = caps.iter().all(|cap| cap.key.iter().all(|column| group.contains(column)));
                Eviction::Mixed(
                    Mixed {
                        evictor: Evictor::new(retention),
                        rows: Vec::new(),
                        free: Vec::new(),
                        oldest_first,
                        evicted: Vec::new(),
                    }
                    .into(),
                )
            }
        };
        Sliding { eviction, waiting: WaitingGroups::default(), instant: 0 }
    }

    pub fn leaving(&self) -> Leaving {
        match &self.eviction {
            Eviction::Never => Leaving::Never,
            Eviction::Mixed(mixed) if !mixed.oldest_first => Leaving::AnyOrder,
            _ => Leaving::OldestFirst,
        }
    }

    pub fn run(&mut self, input: &Frame<'_>, ids: &[u32], writer: &mut ChangeWriter<'_, '_>) {
        let rows = input.stamps.iter().zip(ids).enumerate();
        // Without an expiry or a `PER`, the clock does not matter, and a row can only evict the oldest of its own
        // group.
        let cap = match self.eviction {
            Eviction::Never => u64::MAX,
            Eviction::Count(cap) => cap,
            _ => {
                let Keep::Sliding(retention) = &writer.plan.keep else { return };
                if let Eviction::Age(queue) = &mut self.eviction {
                    queue.prepare(writer.cx.until.time);
                }
                for (row, (&stamp, &id)) in rows {
                    self.advance(stamp, false, writer);
                    self.track(retention, input, row, id, writer);
                    writer.add_and_report(id, row, stamp);
                }
                return self.advance(writer.cx.until, true, writer);
            }
        };
        if writer.plan.properties.is_empty() {
            return writer.slide(input.stamps, ids, cap);
        }
        for (row, (&stamp, &id)) in rows {
            if writer.groups[id].held == cap {
                writer.remove(id, None);
            }
            writer.add_and_report(id, row, stamp);
        }
    }

    /// Notes a new row so that it can leave later, and evicts the rows that it pushes over a cap.
    #[inline(always)]
    fn track(
        &mut self,
        retention: &Retention,
        input: &Frame<'_>,
        row: usize,
        id: u32,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        let time = input.stamps[row].time;
        match (&mut self.eviction, &retention.expiry) {
            (Eviction::Age(queue), Some(expiry)) => queue.push(expiry.of(time), id),
            (Eviction::Mixed(_), _) => self.track_mixed(retention, input, row, id, writer),
            _ => {}
        }
    }

    #[inline(never)]
    fn track_mixed(
        &mut self,
        retention: &Retention,
        input: &Frame<'_>,
        row: usize,
        id: u32,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        let Eviction::Mixed(mixed) = &mut self.eviction else { return };
        // The row enters its group after the evictions, and gets this ordinal then.
        let slot = mixed.allocate(id, writer.groups[id].added);
        let mut evicted = std::mem::take(&mut mixed.evicted);
        mixed.evictor.insert(retention, input, row, slot, &mut evicted);
        // The accumulators may rely on a group's rows leaving oldest first.
        evicted.sort_unstable_by_key(|&slot| mixed.rows[slot as usize].1);
        evicted.drain(..).for_each(|slot| self.evict_slot(slot, input.stamps[row].time, writer));
        if let Eviction::Mixed(mixed) = &mut self.eviction {
            mixed.evicted = evicted;
        }
    }

    #[inline(never)]
    fn evict_slot(&mut self, slot: u32, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        let Eviction::Mixed(mixed) = &mut self.eviction else { return };
        let (id, ordinal) = mixed.rows[slot as usize];
        mixed.free.push(slot);
        self.evict(id, Some(ordinal), now, writer);
    }

    /// Removes the row with this ordinal, or else the group's oldest.
    #[inline(always)]
    fn evict(&mut self, id: u32, ordinal: Option<u64>, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        let (reports_losses, group) = (writer.plan.reports_losses, writer.remove(id, ordinal));
        group.has_unreported_loss = true;
        if !group.is_waiting && (reports_losses || group.held == 0) {
            group.is_waiting = true;
            self.waiting.push(id);
            self.instant = now;
        }
    }

    #[inline(always)]
    fn next_expiry(&self) -> Option<i64> {
        match &self.eviction {
            Eviction::Age(queue) => queue.front(),
            Eviction::Mixed(mixed) => mixed.evictor.next_expiry(),
            _ => None,
        }
    }

    /// Runs the clock to a step: evicts the rows that have expired, and ends the instants that have passed.
    ///
    /// `until` may itself be the end of an instant, and have input rows, such as an earlier query's alerts. Losses are
    /// reported after those rows, so that instant ends only if `is_step_over`.
    #[inline(always)]
    fn advance(&mut self, until: Stamp, is_step_over: bool, writer: &mut ChangeWriter<'_, '_>) {
        while let Eviction::Age(queue) = &mut self.eviction
            && let Some((now, id)) = queue.front().zip(queue.pop_until(until.time))
        {
            self.end_instant_before(now, writer);
            self.evict(id, None, now, writer);
        }
        while let Eviction::Mixed(mixed) = &self.eviction
            && let Some(now) = mixed.evictor.next_expiry().filter(|&expiry| expiry <= until.time)
        {
            self.expire_mixed(now, writer);
        }
        let end = Stamp::end_of_instant(self.instant);
        if !self.waiting.is_empty() && (end < until || (is_step_over && end == until)) {
            self.end_instant(writer);
        }
    }

    #[inline(never)]
    fn expire_mixed(&mut self, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        self.end_instant_before(now, writer);
        let Eviction::Mixed(mixed) = &mut self.eviction else { return };
        mixed.evictor.pop_expired(now).into_iter().for_each(|slot| self.evict_slot(slot, now, writer));
    }

    /// The reports of an earlier instant must not see an eviction at `now`.
    #[inline(always)]
    fn end_instant_before(&mut self, now: i64, writer: &mut ChangeWriter<'_, '_>) {
        if !self.waiting.is_empty() && self.instant < now {
            self.end_instant(writer);
        }
    }

    /// Reports the losses that no new row has reported already, in key order, and resets the groups that are empty.
    #[inline(never)]
    fn end_instant(&mut self, writer: &mut ChangeWriter<'_, '_>) {
        let reports = writer.plan.reports_losses && !writer.cx.ended;
        let waiting = self.waiting.ids(writer.groups, |group| group.is_waiting);
        if reports {
            writer.groups.sort(waiting);
        }
        for id in waiting.drain(..) {
            writer.groups[id].is_waiting = false;
            if reports && writer.groups[id].has_unreported_loss {
                writer.report(id, Stamp::end_of_instant(self.instant), 0);
            }
            if writer.groups[id].held == 0 {
                writer.reset(id);
            }
        }
    }

    pub fn next_due(&self) -> Option<Stamp> {
        let due = match &self.eviction {
            _ if !self.waiting.is_empty() => Some(self.instant),
            Eviction::Age(queue) => queue.earliest(),
            _ => self.next_expiry(),
        };
        due.map(Stamp::end_of_instant)
    }

    pub fn bytes(&self) -> u64 {
        match &self.eviction {
            Eviction::Age(queue) => queue.len() as u64 * 2 * bytes::WORD,
            Eviction::Mixed(mixed) => {
                let rows = mixed.rows.len() - mixed.free.len();
                rows as u64 * 2 * bytes::WORD + mixed.evictor.bytes(rows)
            }
            _ => 0,
        }
    }
}
