//! `min` and `max`. While rows leave oldest first, a monotonic queue makes them amortised O(1); otherwise an ordered set
//! makes them O(log n). Of equal values, such as `1` and `1.0`, the newest is the result.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use eddyline_lang::expr::{Ranked, extreme};
use eddyline_types::data::Cells;
use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::AccumulatorWriter;
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Extreme<const MAX: bool, const AS_TEXT: bool> {
    /// Each value that no newer one beats, so the best is first.
    contenders: VecDeque<(u64, Ranked<MAX, AS_TEXT>)>,
    /// Every value, when rows leave in any order.
    ranking: BTreeSet<(Ranked<MAX, AS_TEXT>, u64)>,
    held: Sequence<Ranked<MAX, AS_TEXT>>,
}

impl<const MAX: bool, const AS_TEXT: bool> Accumulator for Extreme<MAX, AS_TEXT> {
    fn scan(args: &Args<'_>, rows: Range<usize>, _: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        emit(match args.columns[0] {
            Cells::Float(cells) => {
                cells[rows].iter().fold(f64::NAN, |a, &b| if MAX { a.max(b) } else { a.min(b) }).into()
            }
            other => extreme::<MAX, AS_TEXT>(rows.map(|row| other.get(row))),
        });
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(value) = args.value(0, arrival.row).map(Ranked) else { return };
        if arrival.leaving == Leaving::AnyOrder {
            self.ranking.insert((value.clone(), arrival.ordinal));
            return self.held.push(arrival, value);
        }
        while self.contenders.pop_back_if(|(_, older)| *older <= value).is_some() {}
        if arrival.leaving == Leaving::OldestFirst || self.contenders.is_empty() {
            self.contenders.push_back((arrival.ordinal, value));
        }
    }

    fn remove(&mut self, ordinal: u64) {
        self.contenders.pop_front_if(|(oldest, _)| *oldest == ordinal);
        if let Some(value) = self.held.remove(ordinal) {
            self.ranking.remove(&(value, ordinal));
        }
    }

    fn read(&mut self, _: Stat, _: Reader<'_>) -> Value {
        let best = self.contenders.front().map(|(_, best)| best).or(self.ranking.last().map(|(best, _)| best));
        best.map_or(Value::Null, |best| best.0.clone())
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        // Only one of the two is in use.
        self.contenders.iter().for_each(|(ordinal, value)| out.row(*ordinal, [value.0.clone()]));
        self.held.entries().for_each(|(ordinal, value)| out.row(ordinal, [value.0.clone()]));
    }

    fn bytes(&self) -> u64 {
        (self.contenders.len() + self.ranking.len()) as u64 * (bytes::WORD + bytes::VALUE)
            + self.held.bytes(bytes::VALUE)
    }
}
