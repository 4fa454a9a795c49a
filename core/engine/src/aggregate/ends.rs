//! `first` and `last`: the oldest and the newest value that is not null.

use std::ops::Range;

use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Ends(Sequence<Value>);

impl Accumulator for Ends {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let values = || rows.clone().filter_map(|row| args.value(0, row));
        reader.each(emit, |stat| if stat == Stat::First { values().next() } else { values().next_back() }.into());
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        if let Some(value) = args.value(0, arrival.row) {
            self.0.push(arrival, value);
        }
    }

    fn remove(&mut self, ordinal: u64) {
        self.0.remove(ordinal);
    }

    fn read(&mut self, stat: Stat, _: Reader<'_>) -> Value {
        if stat == Stat::First { self.0.first() } else { self.0.last() }.cloned().into()
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.0.entries().for_each(|(ordinal, value)| out.row(ordinal, [value.clone()]));
    }

    fn bytes(&self) -> u64 {
        self.0.bytes(bytes::VALUE)
    }
}
