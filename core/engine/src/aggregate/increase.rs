//! `increase`: the exact sum of a counter's steps, a drop being a reset to zero. O(1) for each row.

use std::ops::Range;

use eddyline_exact::{Statistic, Sum};
use eddyline_types::value::{Number, Value};

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Increase {
    steps: Steps,
    held: Sequence<Number>,
}

#[derive(Default)]
struct Steps(Sum);

impl Steps {
    fn add(&mut self, from: Number, to: Number) {
        self.0.add(to);
        if to.compare(from).is_ge() {
            self.0.add_negated(from);
        }
    }

    fn remove(&mut self, from: Number, to: Number) {
        self.0.remove(to);
        if to.compare(from).is_ge() {
            self.0.remove_negated(from);
        }
    }

    fn total(&self, has_rows: bool, reader: Reader<'_>) -> Value {
        let total = || if self.0.count() == 0 { 0.0 } else { self.0.round(Statistic::Sum, reader.plan.units[0]) };
        has_rows.then(total).into()
    }
}

impl Accumulator for Increase {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let mut steps = Steps::default();
        let last = rows.filter_map(|row| args.number(0, row)).reduce(|from, to| {
            steps.add(from, to);
            to
        });
        emit(steps.total(last.is_some(), reader));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(x) = args.number(0, arrival.row) else { return };
        if let Some(&previous) = self.held.last() {
            self.steps.add(previous, x);
        }
        self.held.push(arrival, x);
    }

    fn remove(&mut self, ordinal: u64) {
        let Some(x) = self.held.remove(ordinal) else { return };
        let (before, after) = self.held.around(ordinal);
        before.into_iter().for_each(|&before| self.steps.remove(before, x));
        after.into_iter().for_each(|&after| self.steps.remove(x, after));
        before.zip(after).into_iter().for_each(|(&before, &after)| self.steps.add(before, after));
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        self.steps.total(self.held.last().is_some(), reader)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &x)| out.row(ordinal, [x.into()]));
        out.totals(|| Totals::Moments(snapshot::Moments::of(&self.steps.0)));
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, _: u64, _: Leaving) -> Option<()> {
        if let Some(totals) = &saved.totals {
            self.steps.0 = totals.moments()?;
        }
        Some(())
    }

    fn bytes(&self) -> u64 {
        5 * bytes::WORD + self.steps.0.heap_bytes() + self.held.bytes(2 * bytes::WORD)
    }
}
