//! The rows of a join's side in order of value, for conditions such as `a.x > b.x + 200` or `abs(a.x - b.x) < 1`.
//!
//! It refines a hash index: the rows under one key are sorted by each of the side's
//! [terms](super::comparisons). A probe bisects for the range of each term that the conditions admit, and gives the
//! rows of the range that has fewest. That costs O(log n), and O(1) for each of those rows.
//!
//! A key's rows are sorted only once it has had [`LEAST_ROWS`] at a time, since a scan of fewer is quicker.

use std::collections::BTreeSet;

use eddyline_lang::expr::{Bounds, Env, Scope};
use smallvec::SmallVec;

use super::comparisons::{ANY, Comparisons, MARGIN, NULL, of_rank, rank, tighten};
use crate::state::bytes;

pub(super) const LEAST_ROWS: usize = 48;

/// The parties of the comparisons: all the sides that have a row already, and the side that is probed.
pub(super) const OTHERS: usize = 0;
pub(super) const OWN: usize = 1;

/// What the number that a row is sorted by says of its value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    Exact,
    /// The number is the lower end of the value's margin.
    Approximate,
    Unknown,
}

/// The id of a row's list in the hash index, the precision and the rank of its value, and its slot.
type Entry = (u32, Precision, i64, u32);

pub(super) struct SortedRows {
    comparisons: Comparisons,
    /// Each of the side's terms, with the rows in which it does not fail by being null.
    orders: Vec<(usize, BTreeSet<Entry>)>,
    /// By slot, the row's entry in each order. It is empty for a row that is not sorted.
    entries: Vec<SmallVec<[Option<Entry>; 1]>>,
}

impl SortedRows {
    /// `None` if the comparisons have no term of the side.
    pub fn new(comparisons: Comparisons) -> Option<SortedRows> {
        let orders: Vec<_> = comparisons.terms_of(OWN).map(|term| (term, BTreeSet::new())).collect();
        (!orders.is_empty()).then_some(SortedRows { comparisons, orders, entries: Vec::new() })
    }

    pub fn clear(&mut self) {
        self.orders.iter_mut().for_each(|(_, order)| order.clear());
        self.entries = Vec::new();
    }

    pub fn contains(&self, slot: u32) -> bool {
        self.entries.get(slot as usize).is_some_and(|entries| !entries.is_empty())
    }

    pub fn insert(&mut self, list: u32, slot: u32, row: &dyn Scope, env: &Env<'_>) {
        self.entries.resize_with(self.entries.len().max(slot as usize + 1), SmallVec::new);
        for (term, order) in &mut self.orders {
            let entry = match self.comparisons.bounds(*term, row, env) {
                NULL if !self.comparisons.has_alternatives => None,
                NULL | ANY => Some((list, Precision::Unknown, 0, slot)),
                (low, high) if low < high => Some((list, Precision::Approximate, rank(low), slot)),
                (value, _) => Some((list, Precision::Exact, rank(value), slot)),
            };
            order.extend(entry);
            self.entries[slot as usize].push(entry);
        }
    }

    pub fn remove(&mut self, slot: u32) {
        let entries = self.entries.get_mut(slot as usize).map(std::mem::take).unwrap_or_default();
        for (entry, (_, order)) in entries.iter().zip(&mut self.orders) {
            entry.inspect(|entry| _ = order.remove(entry));
        }
    }

    /// The slots of a list that may meet the conditions, given the other sides' values in `row`. They are in no order.
    pub fn find(&self, list: u32, row: &dyn Scope, env: &Env<'_>) -> Vec<u32> {
        let SortedRows { comparisons, orders, .. } = self;
        let of_term =
            |term: usize| if comparisons.terms[term].0 == OWN { ANY } else { comparisons.bounds(term, row, env) };
        let known: SmallVec<[Bounds; 8]> = (0..comparisons.terms.len()).map(of_term).collect();
        let admitted = |&(term, ref order): &(usize, BTreeSet<Entry>), precision: Precision| {
            let mut all = order.range((list, precision, i64::MIN, 0)..=(list, precision, i64::MAX, u32::MAX));
            let first = all.next()?;
            let whole = (of_rank(first.2), of_rank(all.next_back().unwrap_or(first).2));
            let admits = |(low, high): Bounds| {
                let piece = match precision {
                    Precision::Exact => (low, high),
                    Precision::Approximate => (low, high + 3.0 * MARGIN * high.abs()),
                    Precision::Unknown => ANY,
                };
                comparisons.admit(OWN, &|other| if other == term { piece } else { known[other] })
            };
            let (low, high) = tighten(whole, admits, env)?;
            Some((list, precision, rank(low), 0)..=(list, precision, rank(high), u32::MAX))
        };
        let precisions = [Precision::Exact, Precision::Approximate, Precision::Unknown];
        let mut ranges: SmallVec<[_; 2]> = SmallVec::new();
        for order in orders {
            let rows = precisions.map(|it| admitted(order, it)).into_iter().flatten().flat_map(|it| order.1.range(it));
            ranges.push((rows, Vec::new()));
        }
        // The ranges are read in turn, so that finding the shortest costs no more than its length for each.
        loop {
            for (rows, slots) in &mut ranges {
                let Some(&(.., slot)) = rows.next() else { return std::mem::take(slots) };
                slots.push(slot);
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.orders.iter().map(|(_, order)| order.len() as u64 * 6 * bytes::WORD).sum()
    }
}
