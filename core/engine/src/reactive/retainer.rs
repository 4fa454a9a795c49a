//! Says which rows leave under any mix of caps and an expiry, in O(1) for each. The caller keeps the rows, in slots.

use eddyline_lang::plan::Retention;
use eddyline_types::data::Frame;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::lists::Lists;
use crate::state::{KeyColumns, bytes};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Retainer {
    /// All the slots in one list, if rows expire.
    by_age: Lists,
    /// By slot.
    expiries: Vec<i64>,
    caps: Vec<Lists>,
}

impl Retainer {
    /// Takes a row into a slot, and gives the slots that it pushes out, which are forgotten.
    pub fn admit(&mut self, plan: &Retention, input: &Frame<'_>, row: usize, slot: u32) -> SmallVec<[u32; 2]> {
        if let Some(expiry) = &plan.expiry {
            self.by_age.push(&[], slot);
            self.expiries.resize(self.expiries.len().max(slot as usize + 1), 0);
            self.expiries[slot as usize] = expiry.of(input.stamps[row].time);
        }
        self.caps.resize_with(plan.caps.len(), Lists::default);
        let mut pushed_out = SmallVec::new();
        for (cap, lists) in plan.caps.iter().zip(&mut self.caps) {
            let oldest = lists.push(&KeyColumns::new(input, &cap.key).at(row), slot);
            if lists.pushed_since(oldest) >= cap.rows && !pushed_out.contains(&oldest) {
                pushed_out.push(oldest);
            }
        }
        pushed_out.iter().for_each(|&slot| self.forget(slot));
        pushed_out
    }

    fn forget(&mut self, slot: u32) {
        if !self.expiries.is_empty() {
            self.by_age.remove(slot);
        }
        self.caps.iter_mut().for_each(|lists| lists.remove(slot));
    }

    pub fn next_expiry(&self) -> Option<i64> {
        self.by_age.first_of_all().map(|oldest| self.expiries[oldest as usize])
    }

    /// Forgets and gives the oldest slot, if it has expired by `now`.
    pub fn pop_expired(&mut self, now: i64) -> Option<u32> {
        let oldest = self.by_age.first_of_all().filter(|&oldest| self.expiries[oldest as usize] <= now)?;
        self.forget(oldest);
        Some(oldest)
    }

    pub fn bytes(&self, slots: usize) -> u64 {
        let by_age = if self.expiries.is_empty() { 0 } else { self.by_age.bytes(slots) + slots as u64 * bytes::WORD };
        by_age + self.caps.iter().map(|lists| lists.bytes(slots)).sum::<u64>()
    }
}
