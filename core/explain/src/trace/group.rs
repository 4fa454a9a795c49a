//! What a trace knows of one group: its newest row at each tap, and the state of its alert.

use std::sync::Arc;

use eddyline_types::data::Stamp;

use crate::row::TracedRow;
use eddyline_engine::internals::Transition;

#[derive(Default)]
pub(crate) struct Group {
    taps: Vec<AtTap>,
    pub alert: AlertState,
    /// The steps at which it has expired.
    pub expiries: Vec<Stamp>,
    /// When its alert's last cool-down began.
    pub cool_down_us: Option<i64>,
    /// The pattern's key in its newest event or match, with the stamp of that.
    pub pattern_key: Option<(Stamp, u32)>,
}

#[derive(Default)]
pub(super) struct AtTap {
    pub newest: Option<Arc<TracedRow>>,
    /// How many of the group's rows have come to the tap since it last expired, and how often it had expired by then.
    pub count: u64,
    pub expiries: usize,
    /// During a run, the position of its last row there. The search for parents then moves it back.
    pub cursor: Option<usize>,
}

#[derive(Default)]
pub(crate) struct AlertState {
    pub is_firing: bool,
    /// When the hold that is waiting began.
    pub since_us: Option<i64>,
    /// The duration of the hold that began last, or zero if the alert has changed without one since.
    pub hold_us: i64,
    /// When it last changed, and when it last gave a reminder.
    pub changed_us: i64,
    pub reminded_us: Option<i64>,
    /// When the last broken hold began and broke, unless the alert has changed since.
    pub broken_us: Option<(i64, i64)>,
    /// When the group expired while it was firing or waiting, unless the alert has changed since.
    pub expired_us: Option<i64>,
}

impl Group {
    pub fn newest(&self, tap: usize) -> Option<&TracedRow> {
        self.taps.get(tap)?.newest.as_deref()
    }

    pub fn stamp(&self, tap: usize) -> Option<Stamp> {
        Some(self.newest(tap)?.stamp)
    }

    /// Whether its newest row before a filter came through it.
    pub fn has_passed(&self, stage: usize) -> bool {
        self.newest(stage + 1).zip(self.newest(stage)).is_some_and(|(after, before)| after.is_child_of(before))
    }

    /// Its newest row at each tap that it has reached.
    pub fn rows(&self) -> impl Iterator<Item = &TracedRow> {
        self.taps.iter().filter_map(|tap| tap.newest.as_deref())
    }

    /// The last step at which anything happened to it.
    pub fn last_stamp(&self) -> Option<Stamp> {
        self.rows().map(|row| row.stamp).max()
    }

    pub(super) fn at(&mut self, tap: usize) -> &mut AtTap {
        if self.taps.len() <= tap {
            self.taps.resize_with(tap + 1, AtTap::default);
        }
        &mut self.taps[tap]
    }

    pub(super) fn note_key(&mut self, stamp: Stamp, key: Option<u32>) {
        if self.pattern_key.is_none_or(|(known, _)| known <= stamp) {
            self.pattern_key = key.map(|key| (stamp, key)).or(self.pattern_key);
        }
    }
}

impl AlertState {
    pub(super) fn note(&mut self, transition: Transition, time_us: i64) {
        match transition {
            Transition::HoldBegan(hold_us) => (self.since_us, self.hold_us) = (Some(time_us), hold_us),
            Transition::Reminded => self.reminded_us = Some(time_us),
            Transition::HoldBroke => self.broken_us = self.since_us.take().map(|since| (since, time_us)),
            Transition::Expired => *self = AlertState { expired_us: Some(time_us), ..AlertState::default() },
            Transition::Changed => {
                let hold_us = self.since_us.map_or(0, |since| time_us - since);
                *self = AlertState {
                    is_firing: !self.is_firing,
                    hold_us,
                    changed_us: time_us,
                    reminded_us: self.reminded_us,
                    ..AlertState::default()
                };
            }
        }
    }
}
