//! The schedule of a hopping window, which reports [T − length, T) at each multiple T of the period.
//!
//! Hops overlap, so a row can be in many. A set of accumulators for each hop would add the row that many times. Instead
//! a group has one set, as in a sliding window: a row is added once, and removed once, just before the first hop that
//! does not cover it. So a row costs O(1) and one entry in a queue. Each hop sorts the groups that it reports.

use eddyline_lang::plan::{Calendar, Keep};
use eddyline_types::data::{Frame, Stamp};

use super::changes::{ChangeWriter, Group};
use super::waiting::WaitingGroups;
use crate::operator::LimitExceeded;
use crate::state::ExpiryQueue;

#[derive(Default)]
pub(super) struct Hop {
    /// The time and group of every row.
    pub rows: ExpiryQueue,
    /// The groups that have rows, or that report the next hop without any.
    pub waiting: WaitingGroups,
    /// When the next hop ends. It is `None` while no group waits, so that a long silence costs nothing.
    pub next_end: Option<i64>,
}

impl Hop {
    pub fn run(
        &mut self,
        input: &Frame<'_>,
        ids: &[u32],
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        let Keep::Hop { length, ref period } = writer.plan.keep else { return Ok(()) };
        self.rows.prepare(i64::MIN);
        for (row, (stamp, &id)) in input.stamps.iter().zip(ids).enumerate() {
            let time = stamp.batch_time();
            self.advance(time, length, period, writer)?;
            self.next_end.get_or_insert_with(|| period.bounds(time).1);
            self.rows.push(time, id);
            if writer.add_to_batch(id, row, stamp.time) {
                self.waiting.push(id);
            }
        }
        self.advance(writer.cx.until.time, length, period, writer)
    }

    /// Reports every hop that ends at `now` or earlier.
    fn advance(
        &mut self,
        now: i64,
        length: i64,
        period: &Calendar,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        while let Some(end) = self.next_end.filter(|&end| end <= now) {
            let start = period.before(end, length);
            // A row at `start` is in this hop.
            self.rows.prepare(start - 1);
            while let Some(id) = self.rows.pop_until(start - 1) {
                writer.remove(id, None);
            }
            let groups = self.waiting.ids(writer.groups, Group::is_in_batch);
            // The reports of one deadline come in key order.
            writer.groups.sort(groups);
            groups.retain(|&id| {
                if writer.groups[id].held == 0 {
                    return writer.close_batch(id, end, start);
                }
                writer.report(id, Stamp::deadline(end), start);
                true
            });
            self.next_end = (!self.waiting.is_empty()).then(|| period.bounds(end).1);
            writer.cx.check(LimitExceeded::EmittedRows, writer.change_list.reports.len())?;
        }
        Ok(())
    }

    pub fn next_due(&self, keep: &Keep, ended: bool) -> Option<Stamp> {
        // Once the input has ended, a hop reports only if it will hold a row.
        self.next_end.filter(|&end| !ended || self.rows.latest() >= keep.start(end)).map(Stamp::deadline)
    }
}
