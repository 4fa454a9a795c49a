//! Says which rows leave under any mix of caps and an expiry, in O(1) for each. The caller keeps the rows, in slots.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use eddyline_lang::plan::Retention;
use eddyline_types::data::Frame;
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::lists::Lists;
use crate::state::{KeyColumns, bytes};

#[derive(Default)]
pub(super) struct Retainer {
    /// All the slots in one list, if rows expire.
    by_age: Lists,
    /// By slot.
    expiries: Vec<i64>,
    /// The expiries and slots of rows that were restored among others, and so could not go at the end of `by_age`.
    inserted: BTreeSet<(i64, u32)>,
    /// For each cap, the slots by its key.
    pub caps: Vec<Lists>,
}

/// A saved row's slot, its key under a cap, and how many newer rows with that key it has seen.
pub(super) type CapPlace = (u32, SmallVec<[Value; 4]>, u64);

impl Retainer {
    pub fn new(plan: &Retention) -> Retainer {
        Retainer { caps: plan.caps.iter().map(|_| Lists::default()).collect(), ..Retainer::default() }
    }

    /// Takes a row into a slot, and gives the slots that it pushes out, which are forgotten.
    pub fn admit(&mut self, plan: &Retention, input: &Frame<'_>, row: usize, slot: u32) -> SmallVec<[u32; 2]> {
        if let Some(expiry) = &plan.expiry {
            self.by_age.push(&[], slot);
            self.set_expiry(slot, expiry.of(input.stamps[row].time));
        }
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

    #[inline]
    fn set_expiry(&mut self, slot: u32, expiry: i64) {
        self.expiries.resize(self.expiries.len().max(slot as usize + 1), 0);
        self.expiries[slot as usize] = expiry;
    }

    pub fn expiry(&self, slot: u32) -> i64 {
        self.expiries[slot as usize]
    }

    /// Takes the expiries of saved rows, each with its slot.
    pub fn restore_expiries(&mut self, mut rows: Vec<(i64, u32)>) {
        let is_first = self.oldest().is_none();
        rows.sort_unstable();
        for (expiry, slot) in rows {
            self.set_expiry(slot, expiry);
            if is_first {
                self.by_age.push(&[], slot);
            } else {
                self.inserted.insert((expiry, slot));
            }
        }
    }

    /// Takes the places of saved rows under one cap. `None` if the cap could not be holding them.
    pub fn restore_cap(&mut self, plan: &Retention, cap: usize, mut rows: Vec<CapPlace>) -> Option<()> {
        rows.sort_unstable_by_key(|(.., newer)| Reverse(*newer));
        rows.iter().try_for_each(|(slot, key, newer)| {
            self.caps[cap].restore(key, *slot, *newer).filter(|()| *newer < plan.caps[cap].rows)
        })
    }

    pub fn forget(&mut self, slot: u32) {
        if !self.expiries.is_empty() && (self.inserted.is_empty() || !self.inserted.remove(&(self.expiry(slot), slot)))
        {
            self.by_age.remove(slot);
        }
        self.caps.iter_mut().for_each(|lists| lists.remove(slot));
    }

    /// The expiry and the slot of the row that expires next.
    #[inline]
    fn oldest(&self) -> Option<(i64, u32)> {
        let listed = self.by_age.first_of_all().map(|slot| (self.expiry(slot), slot));
        if self.inserted.is_empty() { listed } else { listed.into_iter().chain(self.inserted.first().copied()).min() }
    }

    pub fn next_expiry(&self) -> Option<i64> {
        self.oldest().map(|(expiry, _)| expiry)
    }

    /// Forgets and gives the oldest slot, if it has expired by `now`.
    pub fn pop_expired(&mut self, now: i64) -> Option<u32> {
        let (_, oldest) = self.oldest().filter(|&(expiry, _)| expiry <= now)?;
        self.forget(oldest);
        Some(oldest)
    }

    pub fn bytes(&self, slots: usize) -> u64 {
        let by_age = if self.expiries.is_empty() { 0 } else { self.by_age.bytes(slots) + slots as u64 * bytes::WORD };
        by_age + self.caps.iter().map(|lists| lists.bytes(slots)).sum::<u64>()
    }
}
