//! The schedule of a hopping window: [T − length, T) at each multiple T of the period.

use std::collections::VecDeque;

use eddyline_lang::plan::{Calendar, Keep};
use eddyline_types::data::{Frame, Stamp};
use serde::{Deserialize, Serialize};

use super::journal::ChangeWriter;
use crate::operator::LimitExceeded;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Hop {
    /// The time and group of every row.
    rows: VecDeque<(i64, u32)>,
    /// The groups that have rows, or report the next hop without any.
    groups: Vec<u32>,
    /// The next multiple of the period, while there are such groups.
    tick: Option<i64>,
}

impl Hop {
    pub fn run(
        &mut self,
        input: &Frame<'_>,
        ids: &[u32],
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        let Keep::Hop { length, ref period } = writer.plan.keep else { return Ok(()) };
        for (row, (stamp, &id)) in input.stamps.iter().zip(ids).enumerate() {
            let time = stamp.batch_time();
            self.pass(time, length, period, writer)?;
            self.tick.get_or_insert_with(|| period.bounds(time).1);
            self.rows.push_back((time, id));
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
            while let Some((_, id)) = self.rows.pop_front_if(|(time, _)| *time < start) {
                writer.remove(id, None);
            }
            writer.groups.sort(&mut self.groups);
            self.groups.retain(|&id| {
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

    /// The group of each row that a later hop will hold.
    pub fn closing(&self, keep: &Keep) -> impl Iterator<Item = u32> {
        let start = self.tick.and_then(|tick| keep.start(tick)).unwrap_or(i64::MAX);
        self.rows.iter().rev().take_while(move |&&(time, _)| time >= start).map(|&(_, id)| id)
    }

    pub fn next_due(&self, keep: &Keep, ended: bool) -> Option<Stamp> {
        self.tick.filter(|_| !ended || self.closing(keep).next().is_some()).map(Stamp::deadline)
    }
}
