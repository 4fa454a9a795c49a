//! `count(DISTINCT x)` and the test behind `SELECT DISTINCT`, from a count of each value: O(1) for each row.

use std::ops::Range;

use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::{Keyed, bytes};

#[derive(Default)]
pub(super) struct Distinct {
    counts: Keyed<u64>,
    held: Sequence<u32>,
    newest_is_new: bool,
}

impl Accumulator for Distinct {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        reader.each(emit, |stat| {
            let mut values = rows.clone().map(|row| args.value(0, row));
            if stat == Stat::IsNew {
                let newest = values.next_back().flatten();
                return (newest.is_some() && values.all(|older| older != newest)).into();
            }
            let mut seen = Keyed::<()>::default();
            values.flatten().for_each(|value| _ = seen.intern(&[value]));
            Value::Int(seen.len() as i64)
        });
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        self.newest_is_new = false;
        if let Some(value) = args.value(0, arrival.row) {
            let id = self.counts.intern(&[value]);
            self.counts[id] += 1;
            self.newest_is_new = self.counts[id] == 1;
            self.held.push(arrival, id);
        }
    }

    fn remove(&mut self, ordinal: u64) {
        if let Some(id) = self.held.remove(ordinal) {
            self.counts[id] -= 1;
            if self.counts[id] == 0 {
                self.counts.remove(id);
            }
        }
    }

    fn read(&mut self, stat: Stat, _: Reader<'_>) -> Value {
        if stat == Stat::IsNew { self.newest_is_new.into() } else { Value::Int(self.counts.len() as i64) }
    }

    fn preload(&self) -> u64 {
        self.counts.len() as u64
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        if out.rows_leave() {
            self.held.entries().for_each(|(ordinal, &id)| out.row(ordinal, [self.counts.key(id)[0].clone()]));
        } else {
            // How often a value has come matters only for its removal.
            self.counts.iter().for_each(|(id, _)| out.row(0, [self.counts.key(id)[0].clone()]));
        }
    }

    fn bytes(&self) -> u64 {
        self.counts.bytes(bytes::WORD) + self.held.bytes(bytes::WORD)
    }
}
