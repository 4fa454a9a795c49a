//! `collect`: O(1) for each row, and the list's own length, with its sort, for each reading.

use std::ops::Range;

use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

/// Each value with what it sorts by.
#[derive(Default)]
pub(super) struct Collect(Sequence<(Value, Value)>);

fn item(args: &Args<'_>, row: usize) -> Option<(Value, Value)> {
    Some((args.value(0, row)?, args.columns.get(1).map(|order| order.get(row)).into()))
}

/// The sort is stable, so ties stay oldest first.
fn list(items: impl Iterator<Item = (Value, Value)>, stat: Stat) -> Value {
    let mut items: Vec<_> = items.collect();
    items.sort_by(|(_, a), (_, b)| if stat == Stat::Descending { b.cmp(a) } else { a.cmp(b) });
    if items.is_empty() { Value::Null } else { Value::List(items.into_iter().map(|(value, _)| value).collect()) }
}

impl Accumulator for Collect {
    const IS_COSTLY: bool = true;

    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        reader.each(emit, |stat| list(rows.clone().filter_map(|row| item(args, row)), stat));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        // The list needs every row, even where none will leave.
        let leaving = if arrival.leaving == Leaving::Never { Leaving::OldestFirst } else { arrival.leaving };
        if let Some(item) = item(args, arrival.row) {
            self.0.push(Arrival { leaving, ..arrival }, item);
        }
    }

    fn remove(&mut self, ordinal: u64) {
        self.0.remove(ordinal);
    }

    fn read(&mut self, stat: Stat, reader: Reader<'_>) -> Value {
        list(self.0.iter().inspect(|_| reader.env.touch(1)).cloned(), stat)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        // A list without `ORDER BY` has no second argument, and restoring ignores that column.
        self.0.entries().for_each(|(ordinal, (value, order))| out.row(ordinal, [value.clone(), order.clone()]));
    }

    fn bytes(&self) -> u64 {
        self.0.bytes(2 * bytes::VALUE)
    }
}
