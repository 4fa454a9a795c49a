//! The schedule of tumbling and session windows, which fill, report once and start again.
//!
//! | `KEEP` | Closes | Cost beside O(1) a row |
//! |---|---|---|
//! | `EVERY n ROWS` | a group, at its nth row | none until the input ends |
//! | `EVERY d`, `UNTIL` | all groups, at the end of [start, end) | a sort of the groups that report |
//! | `SESSION d` | a group, d after its last row | O(log groups) each time that a timer is set |
//!
//! Rows never leave one by one, since a reset drops them all. So the schedule keeps nothing for each row.

use eddyline_lang::plan::{Calendar, Keep};
use eddyline_types::data::{Frame, Stamp};

use super::changes::ChangeWriter;
use super::changes::Group;
use super::waiting::WaitingGroups;
use crate::operator::LimitExceeded;
use crate::state::{Keyed, Paged, Timers};

#[derive(Default)]
pub(super) struct Batches {
    /// The [start, end) of the open batch of time. It is `None` while no group waits, so that a long silence costs
    /// nothing.
    pub open: Option<(i64, i64)>,
    /// The groups that report when that batch closes.
    pub waiting: WaitingGroups,
    /// A timer for each session, which is no later than its end.
    pub sessions: Timers,
    /// By group.
    pub ends: Paged<SessionEnd>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SessionEnd {
    /// When the session ends, unless another row comes.
    pub due: i64,
    /// The time of its entry in [`Batches::sessions`].
    pub timer: i64,
}

impl Batches {
    pub fn run(
        &mut self,
        input: &Frame<'_>,
        ids: &[u32],
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        let rows = input.stamps.iter().zip(ids).enumerate().map(|(row, (&stamp, &id))| (row, stamp, id));
        match &writer.plan.keep {
            Keep::Rows(size) => self.by_rows(*size, rows, writer),
            Keep::Clock(calendar) => self.by_clock(calendar, rows, writer)?,
            Keep::Session(gap) => self.by_session(*gap, rows, writer),
            Keep::Sliding(_) | Keep::Hop { .. } => {}
        }
        Ok(())
    }

    fn by_rows(
        &mut self,
        size: u64,
        rows: impl Iterator<Item = (usize, Stamp, u32)>,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        for (row, stamp, id) in rows {
            writer.add(id, row, stamp.time);
            if writer.groups[id].held == size {
                close(id, stamp, writer);
            }
        }
        // No more rows can come, so the incomplete batches report too.
        if writer.cx.flush {
            let mut partial: Vec<u32> = writer.groups.iter().filter(|(_, it)| it.held > 0).map(|(id, _)| id).collect();
            writer.groups.sort(&mut partial);
            partial.into_iter().for_each(|id| close(id, writer.cx.until, writer));
        }
    }

    fn by_clock(
        &mut self,
        calendar: &Calendar,
        rows: impl Iterator<Item = (usize, Stamp, u32)>,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        for (row, stamp, id) in rows {
            self.close_due(calendar, stamp.batch_time(), writer)?;
            self.open.get_or_insert_with(|| calendar.bounds(stamp.batch_time()));
            if writer.add_to_batch(id, row, stamp.time) {
                self.waiting.push(id);
            }
        }
        self.close_due(calendar, writer.cx.until.time, writer)
    }

    /// Closes every batch that ends at `now` or earlier. There can be several only if empty batches report.
    #[inline]
    fn close_due(
        &mut self,
        calendar: &Calendar,
        now: i64,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        while let Some((start, end)) = self.open.filter(|&(_, end)| end <= now) {
            self.close_all(calendar, start, end, writer)?;
        }
        Ok(())
    }

    /// Closes one batch for all the waiting groups, in key order.
    fn close_all(
        &mut self,
        calendar: &Calendar,
        start: i64,
        end: i64,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        let waiting = self.waiting.ids(writer.groups, Group::is_in_batch);
        writer.groups.sort(waiting);
        waiting.retain(|&id| writer.close_batch(id, end, start));
        self.open = (!self.waiting.is_empty()).then(|| calendar.bounds(end));
        // Only empty batches can give more reports than there were rows.
        writer
            .cx
            .check(LimitExceeded::EmittedRows, if self.open.is_some() { writer.change_list.reports.len() } else { 0 })
    }

    fn by_session(
        &mut self,
        gap: i64,
        rows: impl Iterator<Item = (usize, Stamp, u32)>,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        self.ends.pad(writer.groups.capacity());
        for (row, stamp, id) in rows {
            self.close_sessions(stamp, writer);
            // Moving the timer would cost O(log groups) for every row. It stays where it is, and is set again if it
            // fires before the session's end.
            self.ends[id as usize].due = stamp.time + gap;
            if writer.add(id, row, stamp.time) == 0 {
                self.set_session_timer(id, writer.groups);
            }
        }
        self.close_sessions(writer.cx.until, writer);
    }

    fn close_sessions(&mut self, until: Stamp, writer: &mut ChangeWriter<'_, '_>) {
        while let Some((due, id)) = self.sessions.pop_if(|due, _| due <= until) {
            if self.ends[id as usize].due > due.time {
                self.set_session_timer(id, writer.groups);
            } else {
                close(id, due, writer);
            }
        }
    }

    pub fn set_session_timer(&mut self, id: u32, groups: &Keyed<Group>) {
        let end = &mut self.ends[id as usize];
        end.timer = end.due;
        self.sessions.set(Stamp::deadline(end.due), groups.key(id), id);
    }

    pub fn next_due(&self) -> Option<Stamp> {
        self.open.map(|(_, end)| Stamp::deadline(end)).or(self.sessions.next_due())
    }
}

/// Reports and resets a batch of rows or a session. Its `window_start()` is the time of its first row.
fn close(id: u32, stamp: Stamp, writer: &mut ChangeWriter<'_, '_>) {
    writer.report(id, stamp, writer.groups[id].since);
    writer.reset(id);
}
