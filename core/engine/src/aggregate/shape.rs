//! `shape_distance`: how far the newest n values are from a shape of n numbers, whatever their level. A reading is O(n).
//!
//! Its setting is the shape, as a list of floats.

use std::ops::Range;

use eddyline_exact::Unit;
use eddyline_types::time;
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::sequence::Sequence;
use super::{Accumulation, Accumulator, Args, Arrival, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Shape {
    /// If rows never leave, only as many as the shape has.
    held: Sequence<f64>,
}

fn shape(plan: &Accumulation) -> &[Value] {
    if let Some(Value::List(shape)) = plan.setting.as_ref().and_then(|it| it.constant()) { shape } else { &[] }
}

/// The standard deviation of the differences, which is the root mean square distance once both have had their means taken off.
fn distance(newest_first: impl Iterator<Item = f64>, plan: &Accumulation) -> Value {
    let (shape, unit) = (shape(plan), if plan.units[0] == Unit::Micros { time::SECOND as f64 } else { 1.0 });
    let pairs = shape.iter().rev().filter_map(Value::as_f64).zip(newest_first);
    let differences: SmallVec<[f64; 64]> = pairs.map(|(wanted, x)| x / unit - wanted).collect();
    let Some(&origin) = differences.first().filter(|_| differences.len() == shape.len()) else { return Value::Null };
    // Measured from the first, equal differences give exactly zero.
    let (count, shifted) = (shape.len() as f64, differences.iter().map(|difference| difference - origin));
    let mean = shifted.clone().sum::<f64>() / count;
    (shifted.map(|it| (it - mean) * (it - mean)).sum::<f64>() / count).sqrt().into()
}

impl Accumulator for Shape {
    fn scan(args: &Args<'_>, rows: Range<usize>, _: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        emit(distance(rows.rev().filter_map(|row| Some(args.number(0, row)?.to_f64())), args.plan));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        if let Some(x) = args.number(0, arrival.row) {
            self.held.push_keeping_newest(arrival, x.to_f64(), shape(args.plan).len());
        }
    }

    fn remove(&mut self, ordinal: u64) {
        self.held.remove(ordinal);
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        distance(self.held.iter().rev().copied(), reader.plan)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &x)| out.row(ordinal, [x.into()]));
    }

    fn bytes(&self) -> u64 {
        self.held.bytes(bytes::WORD)
    }
}
