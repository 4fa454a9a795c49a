//! One key's state: its events, each held once, and the sets of their positions that the [`SetLayout`] asks for.
//!
//! Positions count up from the key's first event and are not renumbered, so the sets stay valid as old events go.
//! Adding an event and reading one by position are O(1). Removing the oldest is amortised O(1) for each set. Finding a
//! position by time is O(log i), where i is its distance from the oldest event.

use std::collections::VecDeque;

use eddyline_types::value::Value;

use super::positions::Positions;
use super::set_layout::SetLayout;
use super::step_index::StepIndex;
use crate::state::bytes;

#[derive(Clone)]
pub(super) struct EventBuffer {
    /// The position of the oldest event held.
    first: u64,
    /// The time and the roles of each event.
    events: VecDeque<(i64, u64)>,
    /// The kept columns, `width` for each event. It is a vector so that an event's values are one slice. It starts with
    /// the values of `removed` events that have gone.
    values: Vec<Value>,
    width: usize,
    removed: usize,
    /// The time of the newest event, even if that is not held.
    pub newest: i64,
    /// When to look next at whether the key has gone idle.
    pub idle_check: i64,
    pub sets: Box<[Positions]>,
    /// By path, or empty if no path has one.
    pub indexes: Vec<Option<StepIndex>>,
}

impl EventBuffer {
    pub fn new(layout: &SetLayout, now: i64) -> EventBuffer {
        let sets = vec![Positions::default(); layout.sets()].into();
        let (width, idle_check) = (layout.plan.kept.len(), now + layout.plan.horizon_us);
        EventBuffer {
            first: 0,
            events: VecDeque::new(),
            values: Vec::new(),
            width,
            removed: 0,
            newest: now,
            idle_check,
            sets,
            indexes: Vec::new(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// The position of the next event to come.
    #[inline]
    pub fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    #[inline]
    pub fn time(&self, position: u64) -> i64 {
        self.events[(position - self.first) as usize].0
    }

    #[inline]
    pub fn roles(&self, position: u64) -> u64 {
        self.events[(position - self.first) as usize].1
    }

    #[inline]
    pub fn values(&self, position: u64) -> &[Value] {
        &self.values[(self.removed + (position - self.first) as usize) * self.width..][..self.width]
    }

    /// The position of the first event at this time or later, or [`EventBuffer::end`] if there is none.
    #[inline]
    pub fn position_at(&self, time: i64) -> u64 {
        if time > self.newest {
            return self.end();
        }
        // This is an exponential search from the oldest event, because most calls ask where a scope starts, which is
        // near it.
        let is_earlier = |index: usize| self.events.get(index).is_some_and(|&(other, _)| other < time);
        let (mut earlier, mut stride) = (0, 1);
        while is_earlier(earlier + stride - 1) {
            (earlier, stride) = (earlier + stride, stride * 2);
        }
        while stride > 1 {
            stride /= 2;
            earlier += if is_earlier(earlier + stride - 1) { stride } else { 0 };
        }
        self.first + earlier as u64
    }

    /// Adds an event without its values, and gives its position. [`EventBuffer::commit`] or [`EventBuffer::roll_back`]
    /// must follow. The matcher needs the event in place to tell whether it is of use, and copies its values only if
    /// so.
    #[inline]
    pub fn push_tentative(&mut self, time: i64, roles: u64) -> u64 {
        self.events.push_back((time, roles));
        self.newest = time;
        self.end() - 1
    }

    #[inline]
    pub fn commit(&mut self, values: impl Iterator<Item = Value>) {
        self.values.extend(values);
    }

    #[inline]
    pub fn roll_back(&mut self) {
        self.events.pop_back();
    }

    /// Removes the events before a position, from the sets too.
    #[inline(always)]
    pub fn remove_before(&mut self, end: u64) {
        let count = (end - self.first) as usize;
        if count == 0 {
            return;
        }
        self.events.drain(..count);
        self.sets.iter_mut().for_each(|set| set.remove_before(end));
        (self.first, self.removed) = (end, self.removed + count);
        // The values are moved down only once half of them are unused, so that the move is amortised O(1).
        if self.removed >= self.events.len() {
            self.values.drain(..self.removed * self.width);
            self.removed = 0;
            if self.events.is_empty() {
                self.indexes.clear();
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        let words: usize = self.sets.iter().map(|set| 4 + 2 * set.words()).sum();
        let indexes: u64 = self.indexes.iter().flatten().map(StepIndex::bytes).sum();
        (words + 2 * self.len() + 13) as u64 * bytes::WORD + (self.len() * self.width) as u64 * bytes::VALUE + indexes
    }
}
