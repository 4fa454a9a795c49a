//! What happens to a window's groups during one batch, in order, and the bookkeeping that every schedule shares.

use eddyline_lang::plan::{self, Empties, Keep, WindowProperty};
use eddyline_types::data::{Column, Stamp};
use eddyline_types::value::Value;

use crate::aggregate::{Family, Leaving};
use crate::operator::{Context, LimitExceeded};
use crate::state::Keyed;

#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    /// The ordinal of its next row.
    pub added: u64,
    pub held: u64,
    /// The time of its first row.
    pub since: i64,
    /// It has lost rows at the current instant, and no report since has shown that.
    pub unreported: bool,
    /// It waits for the end of the current instant, or for that of a batch which it reports even if empty.
    pub unsettled: bool,
}

impl Group {
    /// Whether it reports when the open batch closes.
    pub fn is_in_batch(&self) -> bool {
        self.added > 0 || self.unsettled
    }

    /// Counts a row and gives its ordinal.
    #[inline(always)]
    fn add(&mut self, time: i64) -> u64 {
        if self.added == 0 {
            self.since = time;
        }
        (self.added, self.held) = (self.added + 1, self.held + 1);
        self.added - 1
    }
}

/// Up to four things that happen to one group, in the order of these constants.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub group: u32,
    /// The input row that is added, and its ordinal.
    pub row: u32,
    pub added: u64,
    /// The ordinal of the row that is removed.
    pub removed: u64,
    pub actions: u8,
}

impl Change {
    pub const REMOVE: u8 = 1;
    pub const ADD: u8 = 2;
    pub const REPORT: u8 = 4;
    pub const RESET: u8 = 8;

    #[inline]
    pub fn does(&self, action: u8) -> bool {
        self.actions & action != 0
    }
}

pub(super) struct Journal {
    pub changes: Vec<Change>,
    /// Every change's group is below this.
    pub groups: usize,
    /// How many rows the groups held before the changes.
    pub held: u64,
    /// The step of each report, and its properties.
    pub reports: Vec<Stamp>,
    pub properties: Vec<Column>,
    /// When the window of each report begins, if it [carries values over](plan::Window::carries_over).
    pub starts: Vec<i64>,
    carries_over: bool,
    /// Whether the state grows with the rows held, so that they count against the limit.
    pub keeps_rows: bool,
    /// Groups that have been reset. Their ids stay valid until the batch ends, since later rows may have them.
    reset: Vec<u32>,
}

impl Journal {
    pub fn new(plan: &plan::Window, leaving: Leaving) -> Journal {
        let grows = plan.accumulations.iter().any(|accumulation| Family::grows(accumulation.family));
        Journal {
            changes: Vec::new(),
            groups: 0,
            held: 0,
            reports: Vec::new(),
            properties: vec![Column::default(); plan.properties.len()],
            starts: Vec::new(),
            carries_over: plan.carries_over(),
            keeps_rows: grows || leaving != Leaving::Never,
            reset: Vec::new(),
        }
    }

    #[inline]
    pub fn reset(&mut self, groups: usize, held: u64) {
        (self.groups, self.held) = (groups, held);
        self.changes.clear();
        self.reports.clear();
        self.properties.iter_mut().for_each(Column::clear);
    }

    #[inline(never)]
    fn note_starts(&mut self, keep: &Keep) {
        self.starts.clear();
        for reports in self.reports.chunk_by(|a, b| a.time == b.time) {
            self.starts.extend(keep.start(reports[0].time).into_iter().cycle().take(reports.len()));
        }
    }

    /// The change to write an action into: the last, if the action can follow what it has.
    #[inline(always)]
    fn change(&mut self, group: u32, action: u8) -> &mut Change {
        if !self.changes.last().is_some_and(|last| last.group == group && last.actions < action) {
            self.changes.push(Change { group, row: 0, added: 0, removed: 0, actions: 0 });
        }
        let last = self.changes.len() - 1;
        self.changes[last].actions |= action;
        &mut self.changes[last]
    }
}

/// A schedule's way to change the groups and write that down.
pub(super) struct ChangeWriter<'a, 'c> {
    pub plan: &'a plan::Window,
    pub groups: &'a mut Keyed<Group>,
    pub held: &'a mut u64,
    pub journal: &'a mut Journal,
    pub cx: &'a Context<'c>,
}

impl ChangeWriter<'_, '_> {
    /// Adds a row and gives its ordinal.
    #[inline(always)]
    pub fn add(&mut self, id: u32, row: usize, time: i64) -> u64 {
        let change = self.journal.change(id, Change::ADD);
        (change.row, change.added) = (row as u32, self.groups[id].add(time));
        *self.held += 1;
        self.cx.env.touch(1);
        change.added
    }

    /// Adds each row and reports its group, which first drops its oldest row if it holds `most`.
    pub fn slide(&mut self, stamps: &[Stamp], ids: &[u32], most: u64) {
        let (groups, mut evicted) = (&mut *self.groups, 0);
        self.journal.changes.extend(stamps.iter().zip(ids).enumerate().map(|(row, (stamp, &id))| {
            let group = &mut groups[id];
            let (is_full, removed) = (group.held == most, group.added - group.held);
            let actions = (u8::from(is_full) * Change::REMOVE) | Change::ADD | Change::REPORT;
            evicted += usize::from(is_full);
            group.held -= u64::from(is_full);
            Change { group: id, row: row as u32, added: group.add(stamp.time), removed, actions }
        }));
        self.journal.reports.extend_from_slice(stamps);
        *self.held += (stamps.len() - evicted) as u64;
        self.cx.env.touch(stamps.len() + evicted);
    }

    /// [`ChangeWriter::add`] and then [`ChangeWriter::report`].
    #[inline(always)]
    pub fn enter(&mut self, id: u32, row: usize, stamp: Stamp) {
        let group = &mut self.groups[id];
        let (added, actions) = (group.add(stamp.time), Change::ADD | Change::REPORT);
        group.unreported = false;
        self.journal.changes.push(Change { group: id, row: row as u32, added, removed: 0, actions });
        self.journal.reports.push(stamp);
        *self.held += 1;
        self.cx.env.touch(1);
        if !self.plan.properties.is_empty() {
            self.report_properties(id, stamp, 0);
        }
    }

    /// Removes the row with this ordinal, or else the oldest, and gives its group.
    #[inline(always)]
    pub fn remove(&mut self, id: u32, ordinal: Option<u64>) -> &mut Group {
        let group = &mut self.groups[id];
        let removed = ordinal.unwrap_or(group.added - group.held);
        self.journal.changes.push(Change { group: id, row: 0, added: 0, removed, actions: Change::REMOVE });
        group.held -= 1;
        *self.held -= 1;
        self.cx.env.touch(1);
        group
    }

    /// Reports a group. A batch runs from `start` to this step.
    #[inline(always)]
    pub fn report(&mut self, id: u32, stamp: Stamp, start: i64) {
        self.journal.change(id, Change::REPORT);
        self.journal.reports.push(stamp);
        self.groups[id].unreported = false;
        if !self.plan.properties.is_empty() {
            self.report_properties(id, stamp, start);
        }
    }

    fn report_properties(&mut self, id: u32, stamp: Stamp, start: i64) {
        let group = &self.groups[id];
        for (property, column) in self.plan.properties.iter().zip(&mut self.journal.properties) {
            column.push(match property {
                WindowProperty::Full => self.plan.keep.is_full(group.held, group.since, stamp.time).into(),
                WindowProperty::Start => Value::Time(start),
                WindowProperty::End => Value::Time(stamp.time),
            });
        }
    }

    /// Adds a row to a batch of the clock. Gives whether the group is new among those that the batch will report.
    #[inline(always)]
    pub fn join_batch(&mut self, id: u32, row: usize, time: i64) -> bool {
        self.add(id, row, time) == 0 && !std::mem::take(&mut self.groups[id].unsettled)
    }

    /// Reports and empties a group as a batch of the clock closes. Gives whether it reports the next, rows or none.
    #[inline]
    pub fn close_batch(&mut self, id: u32, end: i64, start: i64) -> bool {
        let empties = if self.cx.ended { Empties::Never } else { self.plan.empties };
        let has_rows = self.groups[id].held > 0;
        if has_rows || empties != Empties::Never {
            self.report(id, Stamp::deadline(end), start);
        }
        self.reset(id);
        self.groups[id].unsettled = empties.follow(has_rows);
        self.groups[id].unsettled
    }

    /// Empties a group.
    pub fn reset(&mut self, id: u32) {
        self.journal.change(id, Change::RESET);
        self.journal.reset.push(id);
        *self.held -= std::mem::take(&mut self.groups[id]).held;
    }

    /// Frees the groups that have had no row since their reset and have nothing to carry over, and checks the limits.
    pub fn close(self) -> Result<(), LimitExceeded> {
        if self.journal.carries_over {
            self.journal.reset.clear();
            self.journal.note_starts(&self.plan.keep);
        }
        for id in self.journal.reset.drain(..) {
            if self.groups.get(id).is_some_and(|group| group.added == 0 && !group.unsettled) {
                self.groups.remove(id);
            }
        }
        self.cx.check(LimitExceeded::Keys, self.groups.len())?;
        self.cx.check(LimitExceeded::HeldRows, if self.journal.keeps_rows { *self.held as usize } else { 0 })
    }
}
