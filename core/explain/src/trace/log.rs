//! The rows that a window or a side of a join has held, each with when it came and when it left, so that the contents can
//! be listed as of an earlier moment. The log applies no `KEEP` itself: a [`ShadowWindow`] tells it when rows leave.

use std::cell::OnceCell;
use std::sync::Arc;

use eddyline_lang::plan::{Empties, Keep};
use eddyline_types::data::Frame;

use crate::row::{TracedRow, View};
use eddyline_engine::internals::Context;
use eddyline_engine::internals::{Expired, Moment, ShadowWindow};

/// When a row that is still held leaves.
pub(super) const NEVER: Moment = Moment { time_us: i64::MAX, row: u64::MAX };

pub(crate) struct RowLog {
    pub shadow: ShadowWindow,
    /// Oldest first.
    pub rows: Vec<LoggedRow>,
    by_key: KeyIndex,
    /// Whether the views of its rows are into this log. In a window over a join, they are into the join's.
    is_side: bool,
}

pub(crate) struct LoggedRow {
    pub row: Arc<TracedRow>,
    pub key: u32,
    came: Moment,
    pub left: Moment,
}

impl RowLog {
    pub fn new(keep: &Keep, group: &[usize], empties: Empties) -> RowLog {
        RowLog {
            shadow: ShadowWindow::new(keep, group, empties),
            rows: Vec::new(),
            by_key: KeyIndex::default(),
            is_side: false,
        }
    }

    /// The log of one side of a join.
    pub fn of_side(keep: &Keep) -> RowLog {
        RowLog { is_side: true, ..RowLog::new(keep, &[], Empties::Never) }
    }

    /// Logs these `rows` of a run's input, whose first row has the number `first`. `copy` gives a row's copy and key.
    pub fn add(
        &mut self,
        input: &Frame<'_>,
        rows: &[u32],
        (first, expired): (u64, &[Expired]),
        cx: &Context<'_>,
        copy: impl Fn(usize) -> (Arc<TracedRow>, u32),
    ) {
        for &position in rows {
            let (row, key) = copy(position as usize);
            let came = Moment { time_us: row.stamp.time, row: first + u64::from(position) };
            self.rows.push(LoggedRow { row, key, came, left: NEVER });
        }
        self.shadow.run(input, rows, first, expired, cx).into_iter().for_each(|(number, at)| self.leave(number, at));
    }

    /// Notes that a row is not held from a moment on. A row that sets a join off has a view, and stays in that in any case.
    pub fn leave(&mut self, number: u64, at: Moment) {
        let Some(logged) = self.position(number).map(|position| &mut self.rows[position]) else { return };
        let earliest = logged
            .row
            .view
            .filter(|_| self.is_side)
            .map_or(at, |View { moment, .. }| Moment { row: moment.row + 1, ..moment });
        logged.left = logged.left.min(at.max(earliest));
    }

    fn position(&self, number: u64) -> Option<usize> {
        self.rows.binary_search_by_key(&number, |logged| logged.came.row).ok()
    }

    /// The row with the moment's number, if it is held at that moment.
    pub fn newest(&self, at: Moment) -> Option<&Arc<TracedRow>> {
        Some(&self.rows[self.position(at.row)?]).filter(|logged| at < logged.left).map(|logged| &logged.row)
    }

    /// A key's rows, oldest first. No row may be added after this.
    pub fn of_key(&self, key: u32) -> impl DoubleEndedIterator<Item = &LoggedRow> {
        self.by_key.find(&self.rows, key, |logged| logged.key)
    }

    /// The rows in the view of a report or of a join's row, oldest first.
    pub fn held(&self, row: &TracedRow) -> Vec<&TracedRow> {
        let Some(View { key, moment }) = row.view else { return Vec::new() };
        self.of_key(key).filter(|it| (it.came..it.left).contains(&moment)).map(|logged| &*logged.row).collect()
    }

    /// Drops the rows that no answer can list. `views` are those that an answer may ask for, in order. `counts_until` is
    /// given the rows, newest first, and says when each stopped counting.
    pub fn prune(&mut self, views: &[View], mut counts_until: impl FnMut(&LoggedRow) -> Moment) {
        self.rows.reverse();
        self.rows.retain(|logged| {
            let (key, until) = (logged.key, counts_until(logged));
            let next = || views.get(views.partition_point(|view| *view < View { key, moment: logged.came }));
            until == NEVER || next().is_some_and(|view| *view < View { key, moment: until })
        });
        self.rows.reverse();
    }
}

/// The positions of each key's entries in a log. It is built on first use, which is after the last event.
#[derive(Default)]
pub(super) struct KeyIndex(OnceCell<Vec<Vec<usize>>>);

impl KeyIndex {
    pub fn find<'a, T>(
        &'a self,
        log: &'a [T],
        key: u32,
        key_of: fn(&T) -> u32,
    ) -> impl DoubleEndedIterator<Item = &'a T> {
        let index = self.0.get_or_init(|| {
            let mut index = vec![Vec::new(); log.iter().map(key_of).max().map_or(0, |last| last as usize + 1)];
            log.iter().enumerate().for_each(|(position, entry)| index[key_of(entry) as usize].push(position));
            index
        });
        index.get(key as usize).into_iter().flatten().map(|&position| &log[position])
    }
}
