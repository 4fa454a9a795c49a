//! The schedule of windows that fill, report once and start again: by rows, by the clock, or after a silence.

use eddyline_lang::plan::{Calendar, Keep};
use eddyline_types::data::{Frame, Stamp};

use super::journal::ChangeWriter;
use super::journal::Group;
use super::waiting::Waiting;
use crate::operator::LimitExceeded;
use crate::state::{Keyed, Paged, Timers};

#[derive(Default)]
pub(super) struct Batches {
    /// The [start, end) of the clock batch that will report, and the groups that it will report.
    pub open: Option<(i64, i64)>,
    pub filling: Waiting,
    /// For each session, a time no later than its end.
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
            Keep::Session(gap) => self.by_silence(*gap, rows, writer),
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
            self.close_clock(calendar, stamp.batch_time(), writer)?;
            self.open.get_or_insert_with(|| calendar.bounds(stamp.batch_time()));
            if writer.join_batch(id, row, stamp.time) {
                self.filling.push(id);
            }
        }
        self.close_clock(calendar, writer.cx.until.time, writer)
    }

    #[inline]
    fn close_clock(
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

    fn close_all(
        &mut self,
        calendar: &Calendar,
        start: i64,
        end: i64,
        writer: &mut ChangeWriter<'_, '_>,
    ) -> Result<(), LimitExceeded> {
        let filling = self.filling.ids(writer.groups, Group::is_in_batch);
        writer.groups.sort(filling);
        filling.retain(|&id| writer.close_batch(id, end, start));
        self.open = (!self.filling.is_empty()).then(|| calendar.bounds(end));
        // Only empty batches can give more reports than there were rows.
        writer.cx.check(LimitExceeded::EmittedRows, if self.open.is_some() { writer.journal.reports.len() } else { 0 })
    }

    fn by_silence(
        &mut self,
        gap: i64,
        rows: impl Iterator<Item = (usize, Stamp, u32)>,
        writer: &mut ChangeWriter<'_, '_>,
    ) {
        self.ends.pad(writer.groups.capacity());
        for (row, stamp, id) in rows {
            self.close_sessions(stamp, writer);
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

/// A batch of rows or a session starts with its first row.
fn close(id: u32, stamp: Stamp, writer: &mut ChangeWriter<'_, '_>) {
    writer.report(id, stamp, writer.groups[id].since);
    writer.reset(id);
}
