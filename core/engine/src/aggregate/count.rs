//! `count` and `probability`: O(1) for each row.

use std::ops::Range;

use eddyline_exact::ratio;
use eddyline_types::data::Cells;
use eddyline_types::value::Value;

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

/// `count(*)`.
#[derive(Default)]
pub(super) struct Rows(u64);

impl Accumulator for Rows {
    fn scan(_: &Args<'_>, rows: Range<usize>, _: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        emit(Value::Int(rows.len() as i64));
    }

    #[inline]
    fn add(&mut self, _: &Args<'_>, _: Arrival) {
        self.0 += 1;
    }

    #[inline]
    fn remove(&mut self, _: u64) {
        self.0 -= 1;
    }

    #[inline]
    fn read(&mut self, _: Stat, _: Reader<'_>) -> Value {
        Value::Int(self.0 as i64)
    }

    fn save(&self, _: &mut AccumulatorWriter<'_>) {}

    fn restore(&mut self, _: &snapshot::Accumulator, rows: u64, _: Leaving) -> Option<()> {
        self.0 = rows;
        Some(())
    }

    fn bytes(&self) -> u64 {
        bytes::WORD
    }
}

#[derive(Default)]
pub(super) struct Count {
    tally: Tally,
    /// The truth of each value that is not null, if it has one.
    held: Sequence<Option<bool>>,
}

#[derive(Default)]
struct Tally {
    values: u64,
    truths: u64,
    trues: u64,
}

impl Tally {
    #[inline]
    fn change(&mut self, truth: Option<bool>, by: i64) {
        self.values = self.values.wrapping_add_signed(by);
        self.truths = self.truths.wrapping_add_signed(by * i64::from(truth.is_some()));
        self.trues = self.trues.wrapping_add_signed(by * i64::from(truth == Some(true)));
    }

    fn read(&self, stat: Stat) -> Value {
        match stat {
            Stat::Probability if self.truths == 0 => Value::Null,
            Stat::Probability => ratio(self.trues, self.truths).into(),
            _ => Value::Int(self.values as i64),
        }
    }
}

impl Accumulator for Count {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let mut tally = Tally::default();
        match args.columns[0] {
            Cells::Bool(cells) => cells[rows].iter().for_each(|&truth| tally.change(truth, truth.is_some().into())),
            Cells::Float(cells) => tally.values = cells[rows].iter().filter(|x| !x.is_nan()).count() as u64,
            _ => rows.filter_map(|row| args.value(0, row)).for_each(|value| tally.change(value.as_bool(), 1)),
        }
        reader.each(emit, |stat| tally.read(stat));
    }

    #[inline]
    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        if let Some(value) = args.value(0, arrival.row) {
            self.tally.change(value.as_bool(), 1);
            self.held.push(arrival, value.as_bool());
        }
    }

    #[inline]
    fn remove(&mut self, ordinal: u64) {
        if let Some(truth) = self.held.remove(ordinal) {
            self.tally.change(truth, -1);
        }
    }

    fn read(&mut self, stat: Stat, _: Reader<'_>) -> Value {
        self.tally.read(stat)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        // Any value that is not a boolean counts the same.
        self.held
            .entries()
            .for_each(|(ordinal, truth)| out.row(ordinal, [truth.map_or(Value::Float(0.0), Value::Bool)]));
        let Tally { values, truths, trues } = self.tally;
        out.totals(|| Totals::Counts { values, booleans: truths, trues });
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, rows: u64, _: Leaving) -> Option<()> {
        match saved.totals.as_deref() {
            Some(&Totals::Counts { values, booleans, trues }) if [trues, booleans, values, rows].is_sorted() => {
                self.tally = Tally { values, truths: booleans, trues }
            }
            Some(_) => return None,
            None => {}
        }
        Some(())
    }

    fn bytes(&self) -> u64 {
        3 * bytes::WORD + self.held.bytes(bytes::WORD)
    }
}
