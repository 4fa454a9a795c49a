//! Deadlines by key, in the order that they run: by step, then by ascending key. Each operation is O(log keys).

use std::collections::BTreeSet;

use eddyline_types::data::Stamp;

use super::Key;

#[derive(Clone, Debug, Default)]
pub(crate) struct Timers(BTreeSet<(Stamp, Key, u32)>);

impl Timers {
    pub fn set(&mut self, due: Stamp, key: &Key, id: u32) {
        self.0.insert((due, key.clone(), id));
    }

    pub fn cancel(&mut self, due: Stamp, key: &Key, id: u32) {
        self.0.remove(&(due, key.clone(), id));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Stamp, u32)> {
        self.0.iter().map(|&(due, _, id)| (due, id))
    }

    pub fn next_due(&self) -> Option<Stamp> {
        self.0.first().map(|&(due, ..)| due)
    }

    /// Takes the first timer, if `is_due` says so of its step and key.
    #[inline]
    pub fn pop_if(&mut self, is_due: impl FnOnce(Stamp, &Key) -> bool) -> Option<(Stamp, u32)> {
        self.0.first().filter(|(due, key, _)| is_due(*due, key))?;
        self.0.pop_first().map(|(due, _, id)| (due, id))
    }
}
