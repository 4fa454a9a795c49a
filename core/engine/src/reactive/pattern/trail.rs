//! One key's state: its events, each held once under a position, and the sets of positions that the net asks for.

use std::collections::VecDeque;

use eddyline_types::value::Value;

use super::net::Net;
use super::positions::Positions;
use crate::state::bytes;

#[derive(Clone)]
pub(super) struct Trail {
    /// The position of the oldest event held.
    first: u64,
    /// The time and the roles of each.
    events: VecDeque<(i64, u64)>,
    /// `width` for each event, after those of the last `spent` that were forgotten.
    values: Vec<Value>,
    width: usize,
    spent: usize,
    /// The time of the newest event, even if it has been forgotten.
    pub newest: i64,
    /// When to look next at whether the key has gone idle.
    pub review: i64,
    pub sets: Box<[Positions]>,
}

impl Trail {
    pub fn new(net: &Net, now: i64) -> Trail {
        let sets = vec![Positions::default(); net.sets()].into();
        let (width, review) = (net.plan.kept.len(), now + net.plan.horizon_us);
        Trail { first: 0, events: VecDeque::new(), values: Vec::new(), width, spent: 0, newest: now, review, sets }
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
        &self.values[(self.spent + (position - self.first) as usize) * self.width..][..self.width]
    }

    /// The position of the first event at this time or later. The search gallops from the oldest, near which scopes end.
    #[inline]
    pub fn at(&self, time: i64) -> u64 {
        if time > self.newest {
            return self.end();
        }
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

    /// Adds an event on trial: [`Trail::keep`] or [`Trail::withdraw`] must follow.
    #[inline]
    pub fn propose(&mut self, time: i64, roles: u64) -> u64 {
        self.events.push_back((time, roles));
        self.newest = time;
        self.end() - 1
    }

    #[inline]
    pub fn keep(&mut self, values: impl Iterator<Item = Value>) {
        self.values.extend(values);
    }

    #[inline]
    pub fn withdraw(&mut self) {
        self.events.pop_back();
    }

    /// Forgets the events before a position.
    #[inline]
    pub fn forget(&mut self, end: u64) {
        let count = (end - self.first) as usize;
        if count == 0 {
            return;
        }
        self.events.drain(..count);
        self.sets.iter_mut().for_each(|set| set.remove_before(end));
        (self.first, self.spent) = (end, self.spent + count);
        if self.spent >= self.events.len() {
            self.values.drain(..self.spent * self.width);
            self.spent = 0;
        }
    }

    pub fn bytes(&self) -> u64 {
        let words: usize = self.sets.iter().map(|set| 4 + 2 * set.words()).sum();
        (words + 2 * self.len() + 13) as u64 * bytes::WORD + (self.len() * self.width) as u64 * bytes::VALUE
    }
}
