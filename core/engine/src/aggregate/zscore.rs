//! `zscore`: the newest value against the exact mean and sample deviation of the others. O(1) for each row.

use std::ops::Range;

use eddyline_exact::{Moments, Statistic, Unit};
use eddyline_types::time;
use eddyline_types::value::{Number, Value};

use super::sequence::Sequence;
use super::{Accumulator, Args, Arrival, Leaving, Reader, Stat};
use crate::snapshot::{self, AccumulatorWriter, Totals};
use crate::state::bytes;

#[derive(Default)]
pub(super) struct Zscore {
    /// All that are held but the last.
    others: Moments<true>,
    held: Sequence<Number>,
}

fn score(newest: Option<Number>, others: &Moments<true>, reader: Reader<'_>) -> Value {
    let unit = reader.plan.units[0];
    let x = newest.map(|x| if unit == Unit::Micros { x.to_f64() / time::SECOND as f64 } else { x.to_f64() });
    x.map(|x| (x - others.round(Statistic::Mean, unit)) / others.round(Statistic::VarSamp, unit).sqrt()).into()
}

impl Accumulator for Zscore {
    fn scan(args: &Args<'_>, rows: Range<usize>, reader: Reader<'_>, emit: &mut dyn FnMut(Value)) {
        let mut values = rows.filter_map(|row| args.number(0, row));
        let (newest, mut others) = (values.next_back(), Moments::default());
        values.for_each(|x| others.add(x));
        emit(score(newest, &others, reader));
    }

    fn add(&mut self, args: &Args<'_>, arrival: Arrival) {
        let Some(x) = args.number(0, arrival.row) else { return };
        if let Some(&previous) = self.held.last() {
            self.others.add(previous);
        }
        self.held.push(arrival, x);
    }

    fn remove(&mut self, ordinal: u64) {
        let Some(x) = self.held.remove(ordinal) else { return };
        match self.held.around(ordinal) {
            (_, Some(_)) => self.others.remove(x),
            (Some(&now_newest), None) => self.others.remove(now_newest),
            (None, None) => {}
        }
    }

    fn read(&mut self, _: Stat, reader: Reader<'_>) -> Value {
        score(self.held.last().copied(), &self.others, reader)
    }

    fn save(&self, out: &mut AccumulatorWriter<'_>) {
        self.held.entries().for_each(|(ordinal, &x)| out.row(ordinal, [x.into()]));
        out.totals(|| Totals::Moments(snapshot::Moments::of(&self.others)));
    }

    fn restore(&mut self, saved: &snapshot::Accumulator, _: u64, _: Leaving) -> Option<()> {
        if let Some(totals) = &saved.totals {
            self.others = totals.moments()?;
        }
        Some(())
    }

    fn bytes(&self) -> u64 {
        8 * bytes::WORD + self.others.heap_bytes() + self.held.bytes(2 * bytes::WORD)
    }
}
