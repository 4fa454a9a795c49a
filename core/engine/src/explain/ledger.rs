//! The rows that a window or a side of a join has held, each with when it left, so that its contents can be told as of
//! an earlier moment. Rows that no question can reach are pruned whenever the ledger has doubled.

use std::collections::VecDeque;
use std::sync::Arc;

use eddyline_lang::plan::Retention;
use eddyline_types::data::Stamp;
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::sight::Sight;
use crate::state::Keyed;

/// A step, and how far it has got.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub step: Stamp,
    within: u64,
}

impl Moment {
    /// As this row comes in.
    pub fn of(row: &Sight) -> Moment {
        Moment { step: row.stamp, within: row.serial }
    }

    /// Once all the step's rows have come in.
    pub fn end_of(step: Stamp) -> Moment {
        Moment { step, within: u64::MAX - 1 }
    }

    /// Just after the step. A query sees its own writes to a window only then.
    pub fn after(step: Stamp) -> Moment {
        Moment { step, within: u64::MAX }
    }
}

pub(super) struct Ledger {
    retention: Retention,
    /// For each cap and key, the serial numbers of the rows that the cap holds.
    capped: Vec<Keyed<VecDeque<u64>>>,
    /// Oldest first.
    pub rows: Vec<Kept>,
    serial: u64,
    prune_at: usize,
}

pub(super) struct Kept {
    serial: u64,
    pub came: Moment,
    /// When a cap let go of it, or its table was replaced.
    pushed_out: Option<Moment>,
    pub sight: Arc<Sight>,
    /// In a window, whose it is.
    pub group: u32,
}

impl Ledger {
    const SMALL: usize = 256;

    pub fn new(retention: Retention) -> Ledger {
        let capped = retention.caps.iter().map(|_| Keyed::default()).collect();
        Ledger { retention, capped, rows: Vec::new(), serial: 0, prune_at: Ledger::SMALL }
    }

    pub fn add(&mut self, sight: Arc<Sight>, came: Moment, group: u32) {
        self.serial += 1;
        for (cap, queues) in self.retention.caps.iter().zip(&mut self.capped) {
            let key: SmallVec<[Value; 4]> = cap.key.iter().map(|&column| sight.row[column].clone()).collect();
            let id = queues.intern(&key);
            queues[id].push_back(self.serial);
            if queues[id].len() as u64 > cap.rows
                && let Some(oldest) = queues[id].pop_front()
                && let Ok(position) = self.rows.binary_search_by_key(&oldest, |kept| kept.serial)
            {
                self.rows[position].pushed_out.get_or_insert(came);
            }
        }
        self.rows.push(Kept { serial: self.serial, came, pushed_out: None, sight, group });
    }

    /// Lets go of every row just after a step.
    pub fn vacate(&mut self, now: Stamp) {
        self.rows.iter_mut().for_each(|kept| _ = kept.pushed_out.get_or_insert(Moment::after(now)));
    }

    pub fn has_left(&self, kept: &Kept, at: Moment) -> bool {
        kept.pushed_out.is_some_and(|pushed| pushed <= at)
            || self.retention.expiry.as_ref().is_some_and(|expiry| expiry.of(kept.came.step.time) <= at.step.time)
    }

    pub fn holds(&self, kept: &Kept, at: Moment) -> bool {
        kept.came <= at && !self.has_left(kept, at)
    }

    pub fn wants_pruning(&self) -> bool {
        self.rows.len() >= self.prune_at
    }

    pub fn prune(&mut self, is_needed: impl Fn(&Ledger, &Kept) -> bool) {
        let mut rows = std::mem::take(&mut self.rows);
        rows.retain(|kept| is_needed(self, kept));
        (self.prune_at, self.rows) = (2 * rows.len() + Ledger::SMALL, rows);
    }
}
