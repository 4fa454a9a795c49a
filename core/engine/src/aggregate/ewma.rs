//! `ewma`: m ← x + (m − x) · 2^(−elapsed / half-life), from the first value held.
//!
//! Adding a row is O(1). A rounded recurrence cannot be undone, so after a row has left, the next reading goes through
//! all the rows again, in O(n).
//!
//! Its second argument is the rows' time, and its setting is the half-life.

use std::ops::Range;

use eddyline_exact::Unit;
use eddyline_types::time;
use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulation, Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

/// A value or a mean, and its time.
type Sample = (f64, i64);

#[derive(Default)]
pub(super) struct Ewma {
    /// It is `None` while there is no value, and from when a row leaves until the next reading.
    mean: Option<Sample>,
    /// Empty if rows never leave.
    held: Sequence<Sample>,
}

/// A row's value, with the time that its second argument has.
pub(super) fn sample(args: &Args<'_>, row: usize) -> Option<Sample> {
    let Value::Time(at) = args.value(1, row)? else { return None };
    Some((args.number(0, row)?.to_f64(), at))
}

fn step(plan: &Accumulation, (mean, since): Sample, (x, at): Sample) -> Sample {
    let weight = libm::exp2(-(at.abs_diff(since) as f64) / plan.duration_us() as f64);
    let next = x + (mean - x) * weight;
    // The difference of two huge values can overflow, though their mean cannot.
    (if next.is_finite() { next } else { x * (1.0 - weight) + mean * weight }, at)
}

fn value(mean: Option<Sample>, plan: &Accumulation) -> Value {
    mean.map(|(mean, _)| if plan.units[0] == Unit::Micros { mean / time::SECOND as f64 } else { mean }).into()
}

impl Accumulator for Ewma {
    fn scan(args: &Args<'_>, rows: Range<usize>, _: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        emit(value(rows.filter_map(|row| sample(args, row)).reduce(|mean, x| step(args.plan, mean, x)), args.plan));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(x) = sample(args, arrival.row) else { return };
        self.mean = self.mean.map(|mean| step(args.plan, mean, x)).or(self.held.last().is_none().then_some(x));
        if arrival.leaving != Leaving::Never {
            self.held.push(arrival, x);
        }
    }

    fn remove(&mut self, ordinal: u64) {
        if self.held.remove(ordinal).is_some() {
            self.mean = None;
        }
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        self.mean = self.mean.or_else(|| self.held.iter().copied().reduce(|mean, x| step(reader.plan, mean, x)));
        value(self.mean, reader.plan)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        // The mean starts at the first value, so where rows never leave, one row that has the mean stands for them all.
        let mean = self.mean.as_ref().filter(|_| !out.rows_leave()).map(|mean| (0, mean));
        for (ordinal, &(x, at)) in self.held.entries().chain(mean) {
            out.row(ordinal, [x.into(), Value::Time(at)]);
        }
    }

    fn bytes(&self) -> u64 {
        3 * bytes::WORD + self.held.bytes(2 * bytes::WORD)
    }
}
