//! The schedule of a hopping window: [T − length, T) at each multiple T of the period.

use eddyline_lang::plan::{Calendar, Keep};
use eddyline_types::data::{Frame, Stamp};

use super::journal::{ChangeWriter, Group};
use super::waiting::Waiting;
use crate::operator::LimitExceeded;
use crate::state::ExpiryQueue;

#[derive(Default)]
pub(super) struct Hop {
    /// The time and group of every row.
    pub rows: ExpiryQueue,
    /// The groups that have rows, or report the next hop without any.
    pub groups: Waiting,
    /// The next multiple of the period, while there are such groups.
    pub tick: Option<i64>,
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
            self.pass(time, length, period, writer)?;
            self.tick.get_or_insert_with(|| period.bounds(time).1);
            self.rows.push(time, id);
            if writer.join_batch(id, row, stamp.time) {
                self.groups.push(id);
            }
        }
        self.pass(writer.cx.until.time, length, period, writer)
    }

    fn pass(
        &mut self,
        now: i64,
        length: i64,
        period: &Calendar,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        while let Some(tick) = self.tick.filter(|&tick| tick <= now) {
            let start = period.before(tick, length);
            self.rows.prepare(start - 1);
            while let Some(id) = self.rows.pop_until(start - 1) {
                writer.remove(id, None);
            }
            let groups = self.groups.ids(writer.groups, Group::is_in_batch);
            writer.groups.sort(groups);
            groups.retain(|&id| {
                if writer.groups[id].held == 0 {
                    return writer.close_batch(id, tick, start);
                }
                writer.report(id, Stamp::deadline(tick), start);
                true
            });
            self.tick = (!self.groups.is_empty()).then(|| period.bounds(tick).1);
            writer.cx.check(LimitExceeded::EmittedRows, writer.journal.reports.len())?;
        }
        Ok(())
    }

    pub fn next_due(&self, keep: &Keep, ended: bool) -> Option<Stamp> {
        // Once the input has ended, a hop reports only if it will hold a row.
        self.tick.filter(|&tick| !ended || self.rows.latest() >= keep.start(tick)).map(Stamp::deadline)
    }
}
